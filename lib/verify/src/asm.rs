//! Checks a block of inline assembly by assembling it, so that whatever verifies compiles.

use crate::{Check, Context, require};
use xlower_ir::{AsmId, Inst};

#[cold]
pub fn check(cx: &Context, inst: Inst, block: AsmId) -> Check {
    let function = cx.function;
    let (args, results, loc) = (function.args(inst), function.results(inst), function.loc(inst));
    let asm = &cx.module.asm_blocks[block];
    require!(
        (args.len(), results.len()) == (asm.inputs.len(), asm.outputs.len()),
        loc,
        "each argument and result of inline assembly needs one register"
    );
    let type_of = |value| function.ty(value);
    xlower_asm::check(asm, args.iter().copied().map(type_of), results.map(type_of)).map_err(Box::new)
}
