//! What BIR adds to the shared checks.

use xlower_ir::{Diagnostic, Inst, Level, Module, Opcode};
use xlower_verify::{Check, Context, LevelRules, require};

/// Everything that is wrong with a BIR module.
pub fn verify(module: &Module) -> Vec<Diagnostic> {
    let rules =
        LevelRules { replacement, check_own_operation: resume_block_fits, cbx_return: Opcode::Return };
    xlower_verify::verify(module, &rules)
}

fn replacement(opcode: Opcode) -> &'static str {
    match opcode {
        Opcode::InlineAsm => "`asm`",
        Opcode::ReturnDispatch => "`return`",
        Opcode::PopFrame => "`return` or `tail_call`",
        _ if opcode.is_legal_at(Level::Cir) => "what `xopt -to=bir` makes of it",
        _ => "`call @f(...) -> ^resume` or `tail_call @f(...)`",
    }
}

fn resume_block_fits(cx: &Context, call: Inst) -> Check {
    let (loc, resume_blocks) = (cx.function.loc(call), cx.resume_blocks(call));
    match cx.function.data(call).opcode {
        opcode @ (Opcode::Call | Opcode::RestoreCont) => {
            require!(resume_blocks == 1, loc, "`{opcode}` needs a resume block, as in `-> ^resume`");
        }
        opcode @ (Opcode::TailCall | Opcode::TailRestoreCont | Opcode::Escape) => {
            require!(resume_blocks == 0, loc, "`{opcode}` never comes back, so it has no resume block");
            if opcode != Opcode::Escape {
                cx.may_tail_call(call)?;
            }
        }
        _ => {}
    }
    Ok(())
}
