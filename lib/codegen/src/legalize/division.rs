//! Division: the checks that make it trap, and multiplication in its place when the divisor is known.
//! What is left for the target is unchecked, and 32 or 64 bits wide.

use super::{Expander, Outcome};
use xlower_ir::Opcode::*;
use xlower_ir::{Inst, InstData, IntCond, Promises, TrapCause, Type};
use xlower_opt::divisions;

pub fn divide(e: &mut Expander, inst: Inst) -> Outcome {
    let (data, [a, b]) = (e.data(inst), e.args(inst));
    let (ty, signed) = (data.ty, matches!(data.opcode, SDiv | SRem));
    if let Some(divisor) = divisions::harmless_divisor(e.build.function, inst) {
        return divisions::expand(&mut e.build, data, a, divisor).into();
    }
    if !data.promises.contains(Promises::UNCHECKED) {
        let is_zero = e.build.icmp_with(IntCond::Eq, b, 0);
        e.trap_if(inst, is_zero, TrapCause::DivisionByZero);
        if signed {
            let (least, minus_one) =
                (e.build.binary_with(Xor, a, ty.sign_bit()), e.build.binary_with(Add, b, 1));
            let either = e.build.binary(Or, least, minus_one);
            let overflows = e.build.icmp_with(IntCond::Eq, either, 0);
            e.trap_if(inst, overflows, TrapCause::Overflow);
        }
        return e.build.value(data.promising(Promises::UNCHECKED), &[a, b]).into();
    }
    let build = &mut e.build;
    if ty.bits() < 32 {
        let [a, b] = [a, b].map(|value| build.convert(if signed { SExt } else { ZExt }, value, Type::I32));
        let wide = build.value(InstData { ty: Type::I32, ..data }.promising(Promises::UNCHECKED), &[a, b]);
        return build.convert(Trunc, wide, ty).into();
    }
    Outcome::Kept
}
