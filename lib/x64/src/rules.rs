//! The selection rules. A rule's cost is its instructions plus its memory accesses. Where rules differ in the kind of
//! instruction, the processor's table decides.
//!
//! A value narrower than its register has garbage above it, so most narrow arithmetic is done at 32
//! bits, and only what reads upward (comparisons, right shifts, extensions) uses the true width.

pub mod asm;
pub mod control;
pub mod flags;
pub mod float;
pub mod integer;
pub mod memory;
pub mod vector;

use xlower_ir::{Function, Inst, Opcode, Type};

#[inline]
pub fn is_i32(value: i64) -> bool {
    i32::try_from(value).is_ok()
}

/// Writing 32 bits of a register clears the rest.
pub fn zero_extends(function: &Function, inst: Inst) -> bool {
    use Opcode::*;
    let data = function.data(inst);
    match data.opcode {
        Load | ZExt => true,
        And if function.signed(function.args(inst)[1]).is_some_and(|mask| mask >= 0) => true,
        Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | Rotl | Rotr | UDiv | SDiv | URem | SRem
        | Select | SExt | Bswap => data.ty == Type::I32,
        _ => false,
    }
}
