//! Moves what a loop computes the same each time round to just before the loop.
//!
//! Only what runs on every round goes, or the rare paths of a large loop would take all the registers. A
//! load goes if the loop cannot write it, and if it runs before the loop can be left or do anything else.

use super::LoopNest;
use super::writes::LoopWrites;
use crate::alias::Aliases;
use crate::traits::{can_speculate, is_cbx, moves_with_frame, reads_immutable};
use xlower_ir::{Function, Inst, Module, Opcode};

pub fn run(function: &mut Function, module: &Module) {
    let Some((nest, loops)) = LoopNest::prepare(function, module) else { return };
    let aliases = Aliases::new(module, function, nest.cfg.postorder());
    let (writes, frame_may_move) = (LoopWrites::new(function, &nest, &aliases), is_cbx(module, function));
    for (block, around) in nest.steady_blocks(&loops) {
        let mut is_sure_to_run = block == around.header;
        for inst in function.insts(block).collect::<Vec<_>>() {
            let data = function.data(inst);
            let is_invariant = |&value: &_| {
                nest.is_invariant(function, around.header, value)
                    && !(frame_may_move && moves_with_frame(function, value))
            };
            let is_steady_load = || {
                let at = aliases.plain_access(function, inst).filter(|_| data.opcode == Opcode::Load);
                reads_immutable(module, data)
                    || at.is_some_and(|at| !writes.may_write(&aliases, around.header, at))
            };
            if function.args(inst).iter().all(is_invariant)
                && (is_worth_a_register(function, inst) || is_sure_to_run && is_steady_load())
            {
                function.erase_inst(inst);
                function.forget_position(inst);
                function.insert_inst(inst, function.terminator(around.preheader));
            }
            is_sure_to_run &= !data.is_observable();
        }
    }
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
