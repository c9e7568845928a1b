//! What BIR adds to the shared checks.

use xlower_ir::{Diagnostic, Inst, Module, Opcode};
use xlower_verify::{Check, Context, LevelRules, require};

/// Everything that is wrong with a BIR module.
pub fn verify(module: &Module) -> Vec<Diagnostic> {
    let rules = LevelRules {
        replacement,
        check_own_operation: call_names_its_resume_block,
        cbx_return: Opcode::Return,
    };
    xlower_verify::verify(module, &rules)
}

fn replacement(opcode: Opcode) -> &'static str {
    match opcode {
        Opcode::ReturnDispatch => "`return`",
        Opcode::PopFrame => "`return` or `tail_call`",
        _ => "`call @f(...) -> ^resume` or `tail_call @f(...)`",
    }
}

fn call_names_its_resume_block(cx: &Context, call: Inst) -> Check {
    let (loc, resume_blocks) = (cx.function.loc(call), cx.resume_blocks(call));
    if cx.function.data(call).opcode == Opcode::Call {
        require!(resume_blocks == 1, loc, "`call` needs a resume block, as in `-> ^resume`");
        return Ok(());
    }
    require!(resume_blocks == 0, loc, "`tail_call` never comes back, so it has no resume block");
    cx.may_tail_call(call)
}
