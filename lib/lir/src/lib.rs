//! LIR, the input of the code generator. It adds the rules of frames to the shared checks: a Cbx
//! call or return is a pair of instructions, the first of which pushes or pops a frame.

use xlower_ir::{Block, Diagnostic, Module, Opcode};
use xlower_verify::{Check, Context, LevelRules, fail, require};

/// Everything that is wrong with a LIR module.
pub fn verify(module: &Module) -> Vec<Diagnostic> {
    xlower_verify::verify(module, &LevelRules { replacement, check_exit })
}

fn replacement(opcode: Opcode) -> &'static str {
    match opcode {
        Opcode::TailCall => "`pop_frame` and then `jump @f(...)`",
        _ => "`push_frame ^resume` and then `jump @f(...)`, or `ccall` for a C function",
    }
}

fn check_exit(cx: &Context, block: Block) -> Check {
    frame_operations_lead_to_transfers(cx, block)?;
    transfers_follow_frame_operations(cx, block)
}

fn frame_operations_lead_to_transfers(cx: &Context, block: Block) -> Check {
    let function = cx.function;
    let mut following = None;
    for inst in function.insts_backward(block) {
        let opcode = function.data(inst).opcode;
        match (opcode, following) {
            (Opcode::PushFrame | Opcode::PopFrame, Some(Opcode::JumpFunction)) => {}
            (Opcode::PopFrame, Some(Opcode::ReturnDispatch)) => {}
            (Opcode::PushFrame, _) => {
                fail!(function.loc(inst), "`push_frame` must stand right before `jump @f(...)`")
            }
            (Opcode::PopFrame, _) => {
                fail!(
                    function.loc(inst),
                    "`pop_frame` must stand right before `return_dispatch` or `jump @f(...)`"
                )
            }
            _ => {}
        }
        following = Some(opcode);
    }
    Ok(())
}

fn transfers_follow_frame_operations(cx: &Context, block: Block) -> Check {
    let function = cx.function;
    let terminator = function.terminator(block);
    let (loc, resume_blocks) = (function.loc(terminator), function.edges(block).len());
    let before = function.prev_inst(terminator).map(|inst| function.data(inst).opcode);
    match (before, function.data(terminator).opcode) {
        (_, Opcode::Return) => require!(
            cx.is_c_function(),
            loc,
            "in LIR only a C function has `return`; in {}, write `pop_frame` and then `return_dispatch`",
            cx.function_name()
        ),
        (_, Opcode::ReturnDispatch) => {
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
        (Some(Opcode::PushFrame), Opcode::JumpFunction) => {
            require!(resume_blocks == 1, loc, "a pushed frame has one resume block, not {resume_blocks}");
        }
        (Some(Opcode::PopFrame), Opcode::JumpFunction) => {
            require!(resume_blocks == 0, loc, "a tail call has no resume block");
            cx.may_tail_call(terminator)?;
        }
        (_, Opcode::JumpFunction) => {
            fail!(loc, "a `jump` to a function needs `push_frame ^resume` or `pop_frame` right before it")
        }
        _ => {}
    }
    Ok(())
}
