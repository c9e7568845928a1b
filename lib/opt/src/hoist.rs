//! Moves what a loop computes the same each time round to just before the loop.
//!
//! Only what runs on every round goes, or the rare paths of a large loop would take all the registers. A
//! load goes if the loop cannot write it, and if it runs before the loop can be left or do anything else.

use crate::alias::Aliases;
use crate::loops::LoopWrites;
use crate::redefine::home;
use crate::traits::{can_speculate, has_hidden_edges, is_cbx, moves_with_frame};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Dominators, Function, Inst, Module, Opcode};

#[derive(Clone, Copy)]
struct Loop {
    /// The deepest block that dominates every latch.
    last_of_every_round: Block,
    /// The only edge into the loop, by its source and index.
    way_in: (Block, usize),
}

pub fn run(function: &mut Function, module: &Module) {
    if has_hidden_edges(module, function) {
        return;
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(function, &cfg);
    let aliases = Aliases::new(module, function, cfg.postorder());
    let writes = LoopWrites::new(function, &cfg, &dominators, &aliases);
    if !writes.is_reducible {
        return;
    }
    let mut loops = SecondaryMap::<Block, Option<Loop>>::new();
    for &header in cfg.postorder().iter().filter(|&&block| writes.loops.is_header(block)) {
        loops[header] = describe(function, &cfg, &dominators, header);
    }
    let (frame_may_move, mut preheaders) =
        (is_cbx(module, function), SecondaryMap::<Block, Option<Block>>::new());
    // By preheader: a block that the same blocks dominate, since the tree does not know the new ones.
    let mut stand_ins = SecondaryMap::<Block, Option<Block>>::new();
    for &block in cfg.postorder().iter().rev() {
        let Some(header) = writes.loops.innermost(block) else { continue };
        let Some(Loop { way_in, .. }) =
            loops[header].filter(|it| dominators.dominates(block, it.last_of_every_round))
        else {
            continue;
        };
        let mut is_sure_to_run = block == header;
        for inst in function.insts(block).collect::<Vec<_>>() {
            let is_invariant = |&value: &_| {
                let is_inside = home(function, value)
                    .is_some_and(|home| dominators.dominates(header, stand_ins[home].unwrap_or(home)));
                !(is_inside || frame_may_move && moves_with_frame(function, value))
            };
            let is_steady_load = || {
                let at = aliases
                    .plain_access(function, inst)
                    .filter(|_| function.data(inst).opcode == Opcode::Load);
                is_sure_to_run && at.is_some_and(|at| !writes.may_write(&aliases, header, at))
            };
            if function.args(inst).iter().all(is_invariant)
                && (is_worth_a_register(function, inst) || is_steady_load())
            {
                let preheader =
                    *preheaders[header].get_or_insert_with(|| preheader(function, way_in, &mut stand_ins));
                function.erase_inst(inst);
                function.insert_inst(inst, function.terminator(preheader));
            }
            is_sure_to_run &= !function.data(inst).is_observable();
        }
    }
}

fn describe(function: &Function, cfg: &Cfg, dominators: &Dominators, header: Block) -> Option<Loop> {
    let (latches, outside): (Vec<Block>, Vec<Block>) =
        cfg.preds(header).iter().partition(|&&pred| dominators.dominates(header, pred));
    let (&[from], mut common) = (&outside[..], *latches.first()?) else { return None };
    for latch in latches {
        while !dominators.dominates(common, latch) {
            common = dominators.immediate_dominator(common);
        }
    }
    let index = function.edges(from).iter().position(|edge| edge.target == header)?;
    (function.data(function.terminator(from)).opcode != Opcode::JumpIndirect)
        .then_some(Loop { last_of_every_round: common, way_in: (from, index) })
}

fn preheader(
    function: &mut Function,
    (from, index): (Block, usize),
    stand_ins: &mut SecondaryMap<Block, Option<Block>>,
) -> Block {
    if function.data(function.terminator(from)).opcode == Opcode::Jump {
        return from;
    }
    let block = function.split_edge(from, index);
    stand_ins[block] = Some(from);
    block
}

/// A comparison is best beside its branch, and a field's address is free in its access.
fn is_worth_a_register(function: &Function, inst: Inst) -> bool {
    let is_free = match function.data(inst).opcode {
        Opcode::ICmp | Opcode::FCmp => true,
        Opcode::Offset => function.args(inst).len() == 1,
        _ => false,
    };
    can_speculate(function, inst) && !is_free
}
