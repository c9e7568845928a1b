//! Removes the addressable frames that are no barriers and that nothing uses, with their `leave_frame`s.

use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Function, Inst, Opcode, Promises};

pub fn remove_unused(function: &mut Function, cfg: &Cfg) {
    let is_optional = |function: &Function, inst| {
        let data = function.data(inst);
        data.opcode == Opcode::EnterFrame && data.promises.contains(Promises::NOCONTROL)
    };
    if !function.all_insts().any(|inst| is_optional(function, inst)) {
        return;
    }
    let (used, mut dead) = (function.used_values(), Vec::new());
    // The innermost open frame at the start of each block, and the one around each frame.
    let (mut at_start, mut around) =
        (SecondaryMap::<Block, Option<Inst>>::new(), SecondaryMap::<Inst, Option<Inst>>::new());
    for &block in cfg.postorder().iter().rev() {
        let mut open = at_start[block];
        for inst in function.insts(block) {
            let frame = match (function.data(inst).opcode, open) {
                (Opcode::EnterFrame, _) => {
                    around[inst] = open.replace(inst);
                    inst
                }
                (Opcode::LeaveFrame, Some(frame)) => {
                    open = around[frame];
                    frame
                }
                _ => continue,
            };
            dead.extend(
                (is_optional(function, frame) && !used.contains(function.result(frame))).then_some(inst),
            );
        }
        function.edges(block).iter().for_each(|edge| at_start[edge.target] = open);
    }
    dead.into_iter().for_each(|inst| function.erase_inst(inst));
}
