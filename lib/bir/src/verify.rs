//! What BIR adds to the shared checks.

use xlower_ir::{Block, Diagnostic, Module, Opcode};
use xlower_verify::{Check, Context, LevelRules, require};

/// Everything that is wrong with a BIR module.
pub fn verify(module: &Module) -> Vec<Diagnostic> {
    xlower_verify::verify(module, &LevelRules { replacement, check_exit: calls_name_their_resume_blocks })
}

fn replacement(opcode: Opcode) -> &'static str {
    match opcode {
        Opcode::ReturnDispatch => "`return`",
        Opcode::PopFrame => "`return` or `tail_call`",
        _ => "`call @f(...) -> ^resume` or `tail_call @f(...)`",
    }
}

fn calls_name_their_resume_blocks(cx: &Context, block: Block) -> Check {
    let terminator = cx.function.terminator(block);
    let (loc, resume_blocks) = (cx.function.loc(terminator), cx.function.edges(block).len());
    match cx.function.data(terminator).opcode {
        Opcode::Call => require!(resume_blocks == 1, loc, "`call` needs a resume block, as in `-> ^resume`"),
        Opcode::TailCall => {
            require!(resume_blocks == 0, loc, "`tail_call` never comes back, so it has no resume block");
            cx.may_tail_call(terminator)?;
        }
        _ => {}
    }
    Ok(())
}
