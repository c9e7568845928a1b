//! The step from BIR to LIR, which spells out what calls and returns do to frames.
//!
//! ```text
//! call @f(%x) -> ^resume    push_frame ^resume; jump @f(%x)
//! tail_call @f(%x)          pop_frame; jump @f(%x)
//! return %x                 pop_frame; return_dispatch %x
//! ```
//!
//! A C function keeps its `return`. Edges belong to blocks, so the control-flow graph stays as it is.

use crate::lower_asm::mark_raw;
use crate::lower_entries::lower_entries;
use xlower_ir::{Builder, Convention, Function, InstData, Level, Module, Opcode, Promises};

/// First runs the other lowerings, which change nothing if they have run before.
pub fn lower_calls(module: &mut Module) {
    if module.level == Level::Bir {
        for lower in [
            crate::lower_asm,
            mark_raw,
            crate::lower_data,
            crate::lower_control,
            crate::lower_frames,
            lower_entries,
        ] {
            lower(module);
        }
        module.edit_functions(|function, module| {
            lower(function, module.signature(function.signature()).convention)
        });
        module.level = Level::Lir;
    }
}

fn lower(function: &mut Function, convention: Convention) {
    let mut next = Some(function.entry());
    while let Some(block) = next {
        next = function.next_block(block);
        let terminator = function.terminator(block);
        let data = function.data(terminator);
        let (frame_operation, transfer) = match data.opcode {
            Opcode::Call => (Opcode::PushFrame, Opcode::JumpFunction),
            Opcode::TailCall => (Opcode::PopFrame, Opcode::JumpFunction),
            Opcode::Return if convention == Convention::Cbx => (Opcode::PopFrame, Opcode::ReturnDispatch),
            _ => continue,
        };
        Builder::before(function, terminator).inst(InstData::untyped(frame_operation), &[]);
        let promises = data.promises & Promises::SUSPENDS;
        function.set_data(terminator, InstData { opcode: transfer, promises, ..data });
    }
}
