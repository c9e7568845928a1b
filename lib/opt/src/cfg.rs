//! Simplifies control flow, by a few rounds of small steps that each take one walk.

mod choices;
mod threading;

use crate::remove_unreachable;
use crate::traits::has_hidden_edges;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Function, Module, Opcode, Replacements, Value};

/// A step makes work for the others, but rarely more than this often.
const MOST_ROUNDS: usize = 4;

/// Decides known branches, threads jumps, and drops needless parameters and blocks.
pub fn simplify(function: &mut Function, module: &Module) {
    if has_hidden_edges(module, function) {
        return;
    }
    for _ in 0..MOST_ROUNDS {
        decide_branches(function);
        remove_unreachable::run(function);
        forward_parameters(function);
        merge_blocks(function);
        if !threading::run(function, module) {
            return;
        }
    }
    remove_unreachable::run(function);
}

/// Turns small branches that only choose values into `select`.
pub fn convert_branches(function: &mut Function, module: &Module) {
    if !has_hidden_edges(module, function) && choices::run(function) {
        simplify(function, module);
    }
}

/// The edge that a `jump`, `branch` or `switch` takes when its first operand has these bits.
pub(crate) fn edge_taken(function: &Function, block: Block, selector: Option<u64>) -> Option<usize> {
    let last = function.terminator(block);
    match function.data(last).opcode {
        Opcode::Jump => Some(0),
        Opcode::Branch => Some(usize::from(selector? == 0)),
        Opcode::Switch => {
            let (selector, cases) = (Some(selector?), &function.args(last)[1..]);
            Some(cases.iter().position(|&case| function.bits(case) == selector).map_or(0, |case| case + 1))
        }
        _ => None,
    }
}

fn decide_branches(function: &mut Function) {
    let mut next = Some(function.entry());
    while let Some(block) = next {
        next = function.next_block(block);
        let last = function.terminator(block);
        if !matches!(function.data(last).opcode, Opcode::Branch | Opcode::Switch) {
            continue;
        }
        let edges = function.edges(block);
        let are_alike = || {
            edges.iter().all(|&edge| {
                edge.target == edges[0].target && function.edge_args(edge) == function.edge_args(edges[0])
            })
        };
        if let Some(index) = edge_taken(function, block, function.bits(function.args(last)[0]))
            .or_else(|| are_alike().then_some(0))
        {
            let (target, args) = (edges[index].target, function.edge_args(edges[index]).to_vec());
            function.redirect_block(block, target, &args);
        }
    }
}

/// What the edges into a block pass for one parameter, besides the parameter itself.
#[derive(Clone, Copy, Default, PartialEq)]
enum Passed {
    #[default]
    Nothing,
    Only(Value),
    Several,
}

/// Replaces each parameter that always gets one value.
fn forward_parameters(function: &mut Function) {
    for _ in 0..MOST_ROUNDS {
        let mut passed = SecondaryMap::<Value, Passed>::new();
        for block in function.blocks() {
            // A call's results exist only on its edge. In CIR a value stands only for one of its very type.
            let results = function.results(function.terminator(block)).len();
            for &edge in function.edges(block) {
                for (position, (&param, &arg)) in
                    function.params(edge.target).iter().zip(function.edge_args(edge)).enumerate()
                {
                    passed[param] = match passed[param] {
                        _ if position < results || function.value_type(arg) != function.value_type(param) => {
                            Passed::Several
                        }
                        same if arg == param || same == Passed::Only(arg) => same,
                        Passed::Nothing => Passed::Only(arg),
                        _ => Passed::Several,
                    };
                }
            }
        }
        let (mut replacements, mut has_changed) = (Replacements::default(), false);
        for (param, &passed) in passed.iter() {
            if let Passed::Only(value) = passed {
                replacements.insert(param, value);
                has_changed = true;
            }
        }
        if !has_changed {
            return;
        }
        replacements.apply(function);
        function.retain_params(|param| !matches!(passed[param], Passed::Only(_)));
    }
}

/// Joins each block to the one whose `jump` alone leads to it.
fn merge_blocks(function: &mut Function) {
    let cfg = Cfg::new(function);
    for &head in cfg.postorder().iter().rev() {
        while function.is_placed(head) && function.data(function.terminator(head)).opcode == Opcode::Jump {
            let tail = function.edges(head)[0].target;
            if cfg.preds(tail).len() > 1
                || function.is_address_taken(tail)
                || !function.params(tail).is_empty()
            {
                break;
            }
            function.merge_blocks(head, tail);
        }
    }
}
