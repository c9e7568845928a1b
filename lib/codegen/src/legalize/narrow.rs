//! For hardware that works only on whole registers, of 32 or 64 bits: the operations that would read the
//! garbage above a narrower value.

use super::{Expander, Outcome, integer};
use smallvec::smallvec;
use xlower_ir::Opcode::*;
use xlower_ir::{Attr, Builder, Inst, InstData, IntCond, Opcode, Type, Value};

/// Extends to 32 bits.
fn word(build: &mut Builder, value: Value, is_signed: bool) -> Value {
    let ty = build.function.ty(value);
    match build.function.bits(value) {
        Some(bits) if is_signed => build.constant(Type::I32, ty.sign_extend(bits) as u64 & Type::I32.mask()),
        Some(bits) => build.constant(Type::I32, bits),
        None => build.convert(if is_signed { SExt } else { ZExt }, value, Type::I32),
    }
}

fn count(build: &mut Builder, count: Value) -> Value {
    let mask = u64::from(build.function.ty(count).bits() - 1);
    let wrapped = match build.function.bits(count) {
        Some(bits) => return build.constant(Type::I32, bits & mask),
        None => build.binary_with(And, count, mask),
    };
    word(build, wrapped, false)
}

/// Takes any of [`WIDENED`] that is narrower than 32 bits.
pub fn widen(e: &mut Expander, inst: Inst) -> Outcome {
    let data @ InstData { opcode, ty, .. } = e.data(inst);
    let [a] = e.args(inst);
    let operand_bits = e.build.function.ty(a).bits();
    if if matches!(opcode, FpToSi | FpToUi) { ty.bits() } else { operand_bits } >= 32 {
        return Outcome::Kept;
    }
    let b = e.build.function.args(inst).last().copied().unwrap_or(a);
    let build = &mut e.build;
    let result = match (opcode, data.attr) {
        (Clz | Ctz, _) => return integer::count_zeros(e, inst),
        (_, Attr::IntCond(cond)) => {
            let [a, b] = [a, b].map(|value| word(build, value, cond.is_signed()));
            return build.icmp(cond, a, b).into();
        }
        (SiToFp | UiToFp, _) => {
            let a = word(build, a, opcode == SiToFp);
            return build.convert(opcode, a, ty).into();
        }
        (LShr | AShr, _) => {
            let (a, count) = (word(build, a, opcode == AShr), count(build, b));
            build.binary(opcode, a, count)
        }
        (Rotl | Rotr, _) => {
            // Among copies of itself, the value turns as the whole word does.
            let (a, count) = (word(build, a, false), count(build, b));
            let copies = build.binary_with(Mul, a, Type::I32.mask() / ty.mask());
            build.binary(opcode, copies, count)
        }
        (Popcount, _) => {
            let a = word(build, a, false);
            build.unary(Popcount, a)
        }
        (FpToSi | FpToUi, _) => clamped(build, opcode, a, ty),
        _ => return overflowing(build, opcode, a, b),
    };
    build.convert(Trunc, result, ty).into()
}

/// The operations for [`widen`].
pub const WIDENED: &[Opcode] = &[
    ICmp,
    LShr,
    AShr,
    Rotl,
    Rotr,
    Clz,
    Ctz,
    Popcount,
    SiToFp,
    UiToFp,
    FpToSi,
    FpToUi,
    SAddOverflow,
    UAddOverflow,
    SSubOverflow,
    USubOverflow,
];

fn clamped(build: &mut Builder, opcode: Opcode, a: Value, ty: Type) -> Value {
    let converted = build.convert(opcode, a, Type::I32);
    if opcode == FpToUi {
        return build.binary_with(UMin, converted, ty.mask());
    }
    let capped = build.binary_with(SMin, converted, ty.sign_bit() - 1);
    build.binary_with(SMax, capped, ty.sign_bit().wrapping_neg())
}

fn overflowing(build: &mut Builder, opcode: Opcode, a: Value, b: Value) -> Outcome {
    let (ty, is_signed) = (build.function.ty(a), matches!(opcode, SAddOverflow | SSubOverflow));
    let [a, b] = [a, b].map(|value| word(build, value, is_signed));
    let exact = build.binary(if matches!(opcode, SAddOverflow | UAddOverflow) { Add } else { Sub }, a, b);
    let low = build.convert(Trunc, exact, ty);
    let restored = word(build, low, is_signed);
    Outcome::Replaced(smallvec![low, build.icmp(IntCond::Ne, restored, exact)])
}
