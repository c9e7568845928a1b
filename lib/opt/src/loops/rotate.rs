//! Moves a loop's test from its top to its bottom, and puts a copy of it in front.
//!
//! ```text
//! ^test(%i):                        branch 0 < %n, ^body(0), ^done
//!   branch %i < %n, ^body, ^done  ^body(%i):
//! ^body:                            …
//!   …                               branch %next < %n, ^body(%next), ^done
//!   jump ^test(%next)
//! ```
//!
//! The body is then sure to run once the loop is entered, so that its loads may be hoisted.

use super::{Loop, LoopNest, Round, copyable_body};
use crate::redefine::{Redefinitions, used_outside_their_blocks};
use xlower_ir::{Block, Function, Inst, Module, Opcode, Value};

/// The most instructions, and parameters, of a header that is copied.
const MOST_INSTS: usize = 12;
const MOST_PARAMS: usize = 32;

pub fn run(function: &mut Function, module: &Module) {
    let Some((nest, loops)) = LoopNest::prepare(function, module) else { return };
    let chosen: Vec<(Loop, Vec<Inst>)> = loops
        .into_iter()
        .filter_map(|around| Some((around, test_at_top(function, &nest, around)?)))
        .collect();
    if chosen.is_empty() {
        return;
    }
    let (outliving, mut redefinitions) = (used_outside_their_blocks(function), Redefinitions::default());
    for (around @ Loop { header, preheader, .. }, body) in chosen {
        let round = Round::peel(function, around, &body);
        let (branch, jump) = (function.terminator(header), function.terminator(preheader));
        function.copy_inst(branch, &round.translate(function.args(branch)), jump);
        function.erase_inst(jump);
        function.clear_edges(preheader);
        for edge in function.edges(header).to_vec() {
            let args = round.translate(function.edge_args(edge));
            function.append_edge(preheader, edge.target, &args, edge.likelihood);
        }
        let results = body.iter().flat_map(|&inst| function.results(inst));
        let defined: Vec<Value> = function.params(header).iter().copied().chain(results).collect();
        for (&value, copy) in defined.iter().zip(round.translate(&defined)) {
            if outliving.contains(value) {
                redefinitions.add(value, preheader, copy);
            }
        }
    }
    redefinitions.apply(function);
    crate::cfg::simplify(function, module);
}

/// The instructions before the header's branch, if that may leave the loop and its bottom cannot.
fn test_at_top(function: &Function, nest: &LoopNest, around: Loop) -> Option<Vec<Inst>> {
    let header = around.header;
    // A check that traps is not the loop's test.
    let traps = |block| function.data(function.terminator(block)).opcode == Opcode::Trap;
    let exits = |block: Block| {
        let targets = function.edges(block).iter().map(|edge| edge.target);
        targets.filter(|&to| !nest.contains(header, to) && (block == header || !traps(to))).count()
    };
    // The other edge leads to the new header, which must not be another loop's already.
    let is_inner_header = |block| nest.contains(header, block) && nest.loops.is_header(block);
    let suits = matches!(function.data(function.terminator(header)).opcode, Opcode::Branch | Opcode::Switch)
        && function.edges(header).len() == 2
        && exits(header) == 1
        && nest.latches(header).all(|latch| function.edges(latch).len() <= 2 && exits(latch) == 0)
        && !function.is_address_taken(header)
        && function.params(header).len() <= MOST_PARAMS
        && !function.edges(header).iter().any(|edge| is_inner_header(edge.target));
    suits.then(|| copyable_body(function, header, MOST_INSTS))?
}
