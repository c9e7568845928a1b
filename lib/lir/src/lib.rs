//! LIR, the input of the code generator. It adds the rules of frames to the shared checks: a Cbx
//! call or return is a pair of instructions, the first of which pushes or pops a frame.

use xlower_ir::{Diagnostic, Inst, Module, Opcode};
use xlower_verify::{Check, Context, LevelRules, fail, require};

pub static RULES: LevelRules =
    LevelRules { replacement, check_own_operation, cbx_return: Opcode::ReturnDispatch };

/// Everything that is wrong with a LIR module.
pub fn verify(module: &Module) -> Vec<Diagnostic> {
    xlower_verify::verify(module, &RULES)
}

fn replacement(opcode: Opcode) -> &'static str {
    match opcode {
        Opcode::Asm => "`inline_asm`",
        Opcode::Return => "`pop_frame` and then `return_dispatch`",
        Opcode::TailCall => "`pop_frame` and then `jump @f(...)`",
        Opcode::Call => "`push_frame ^resume` and then `jump @f(...)`, or `ccall` for a C function",
        _ => "what `xopt -pass=lower-calls` makes of it",
    }
}

fn check_own_operation(cx: &Context, inst: Inst) -> Check {
    let function = cx.function;
    let opcode_of = |inst| function.data(inst).opcode;
    let (before, after) = (function.prev_inst(inst).map(opcode_of), function.next_inst(inst).map(opcode_of));
    let loc = function.loc(inst);
    match opcode_of(inst) {
        Opcode::PushFrame => {
            require!(
                after == Some(Opcode::JumpFunction),
                loc,
                "`push_frame` must stand right before `jump @f(...)`"
            );
        }
        Opcode::PopFrame => {
            let leaves = matches!(after, Some(Opcode::JumpFunction | Opcode::ReturnDispatch));
            require!(leaves, loc, "`pop_frame` must stand right before `return_dispatch` or `jump @f(...)`");
        }
        Opcode::ReturnDispatch => {
            require!(
                !cx.is_c_function(),
                loc,
                "{} is a C function, so it ends with `return`",
                cx.function_name()
            );
            require!(
                before == Some(Opcode::PopFrame),
                loc,
                "`return_dispatch` needs `pop_frame` right before it"
            );
        }
        Opcode::JumpFunction => jump_has_a_frame(cx, inst, before)?,
        _ => {}
    }
    Ok(())
}

fn jump_has_a_frame(cx: &Context, jump: Inst, before: Option<Opcode>) -> Check {
    let (loc, resume_blocks) = (cx.function.loc(jump), cx.resume_blocks(jump));
    match before {
        Some(Opcode::PushFrame) => {
            require!(resume_blocks == 1, loc, "a pushed frame has one resume block, not {resume_blocks}");
            Ok(())
        }
        Some(Opcode::PopFrame) => {
            require!(resume_blocks == 0, loc, "a tail call has no resume block");
            cx.may_tail_call(jump)
        }
        _ => fail!(loc, "a `jump` to a function needs `push_frame ^resume` or `pop_frame` right before it"),
    }
}
