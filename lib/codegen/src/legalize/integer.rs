//! Integer operations in terms of simpler ones.

use super::{Expander, Outcome};
use smallvec::smallvec;
use xlower_ir::Opcode::*;
use xlower_ir::{Attr, Inst, InstData, IntCond, Promises, Type};

/// An `i1` is held as 0 or 1, so its arithmetic is logic, and as a signed number true is the lesser.
pub fn single_bit(e: &mut Expander, inst: Inst) -> Outcome {
    let data = e.data(inst);
    if data.ty != Type::I1 {
        return Outcome::Kept;
    }
    let rewritten = match data.attr {
        Attr::IntCond(IntCond::Slt) => data.with(Attr::IntCond(IntCond::Ugt)),
        Attr::IntCond(IntCond::Sle) => data.with(Attr::IntCond(IntCond::Uge)),
        Attr::IntCond(IntCond::Sgt) => data.with(Attr::IntCond(IntCond::Ult)),
        Attr::IntCond(IntCond::Sge) => data.with(Attr::IntCond(IntCond::Ule)),
        Attr::IntCond(_) => data,
        _ => InstData::new(if data.opcode == Mul { And } else { Xor }, Type::I1),
    };
    e.build.function.set_data(inst, rewritten);
    Outcome::Kept
}

/// `smin`, `smax`, `umin` and `umax` as a comparison and a select.
pub fn min_max(e: &mut Expander, inst: Inst) -> Outcome {
    let [a, b] = e.args(inst);
    let cond = match e.data(inst).opcode {
        SMin => IntCond::Slt,
        SMax => IntCond::Sgt,
        UMin => IntCond::Ult,
        _ => IntCond::Ugt,
    };
    let keeps_a = e.build.icmp(cond, a, b);
    e.build.select(keeps_a, a, b).into()
}

pub fn abs(e: &mut Expander, inst: Inst) -> Outcome {
    let [a] = e.args(inst);
    let zero = e.build.constant(e.data(inst).ty, 0);
    let negated = e.build.binary(Sub, zero, a);
    let is_negative = e.build.icmp(IntCond::Slt, a, zero);
    e.build.select(is_negative, negated, a).into()
}

/// For hardware that wraps shift counts at 32 bits or more: narrower shifts wrap them first.
pub fn shift_count(e: &mut Expander, inst: Inst) -> Outcome {
    let (data, [_, count]) = (e.data(inst), e.args(inst));
    if data.ty.bits() < 32
        && !data.promises.contains(Promises::UNCHECKED)
        && e.build.function.bits(count).is_none()
    {
        e.build.function.args_mut(inst)[1] = e.build.binary_with(And, count, (data.ty.bits() - 1).into());
        e.build.function.set_data(inst, data.promising(Promises::UNCHECKED));
    }
    Outcome::Kept
}

/// High halves below 64 bits, and overflowing products below 32, from a wider product.
pub fn narrow_multiply(e: &mut Expander, inst: Inst) -> Outcome {
    let InstData { opcode, ty, .. } = e.data(inst);
    let least = if matches!(opcode, SMulHigh | UMulHigh) { 64 } else { 32 };
    if ty.bits() >= least { Outcome::Kept } else { from_wider_product(e, inst) }
}

/// Any overflowing product, for hardware whose multiplication sets no flags.
pub fn overflowing_multiply(e: &mut Expander, inst: Inst) -> Outcome {
    let (InstData { opcode, ty, .. }, [a, b]) = (e.data(inst), e.args(inst));
    if ty.bits() < 64 {
        return from_wider_product(e, inst);
    }
    let low = e.build.binary(Mul, a, b);
    let (high, fitting) = match opcode {
        SMulOverflow => (e.build.binary(SMulHigh, a, b), e.build.binary_with(AShr, low, 63)),
        _ => (e.build.binary(UMulHigh, a, b), e.build.constant(ty, 0)),
    };
    Outcome::Replaced(smallvec![low, e.build.icmp(IntCond::Ne, high, fitting)])
}

fn from_wider_product(e: &mut Expander, inst: Inst) -> Outcome {
    let (InstData { opcode, ty, .. }, [a, b]) = (e.data(inst), e.args(inst));
    let is_high = matches!(opcode, SMulHigh | UMulHigh);
    let extend = if matches!(opcode, SMulHigh | SMulOverflow) { SExt } else { ZExt };
    let (a, b) = (e.build.convert(extend, a, Type::I64), e.build.convert(extend, b, Type::I64));
    let product = e.build.binary(Mul, a, b);
    if is_high {
        let high = e.build.binary_with(LShr, product, ty.bits().into());
        return e.build.convert(Trunc, high, ty).into();
    }
    let low = e.build.convert(Trunc, product, ty);
    let restored = e.build.convert(extend, low, Type::I64);
    Outcome::Replaced(smallvec![low, e.build.icmp(IntCond::Ne, restored, product)])
}

/// `clz` and `ctz`, for hardware that counts in 32 or 64 bits and has no answer for zero.
pub fn count_zeros(e: &mut Expander, inst: Inst) -> Outcome {
    let (data, [a]) = (e.data(inst), e.args(inst));
    let (bits, unchecked) =
        (data.ty.bits(), |ty| InstData::new(data.opcode, ty).promising(Promises::UNCHECKED));
    if bits >= 32 && data.promises.contains(Promises::UNCHECKED) {
        return Outcome::Kept;
    }
    if bits == 64 {
        let count = e.build.value(unchecked(Type::I64), &[a]);
        let (is_zero, all) = (e.build.icmp_with(IntCond::Eq, a, 0), e.build.constant(Type::I64, 64));
        return e.build.select(is_zero, all, count).into();
    }
    // In a wider word, one bit just past the value stops the count.
    let mut wide = e.build.convert(ZExt, a, Type::I64);
    if data.opcode == Clz {
        wide = e.build.binary_with(Shl, wide, (64 - bits).into());
    }
    let fenced = e.build.binary_with(Or, wide, 1 << if data.opcode == Clz { 63 - bits } else { bits });
    let count = e.build.value(unchecked(Type::I64), &[fenced]);
    e.build.convert(Trunc, count, data.ty).into()
}

/// Adds neighbouring fields of 1, 2 and 4 bits, then all the bytes with one multiplication.
pub fn popcount(e: &mut Expander, inst: Inst) -> Outcome {
    let (ty, [a]) = (e.data(inst).ty, e.args(inst));
    let each_byte = |byte: u64| byte * (u64::MAX / 0xff);
    let build = &mut e.build;
    let odd = build.binary_with(LShr, a, 1);
    let odd = build.binary_with(And, odd, each_byte(0x55));
    let pairs = build.binary(Sub, a, odd);
    let high = build.binary_with(LShr, pairs, 2);
    let (high, low) =
        (build.binary_with(And, high, each_byte(0x33)), build.binary_with(And, pairs, each_byte(0x33)));
    let nibbles = build.binary(Add, high, low);
    let high = build.binary_with(LShr, nibbles, 4);
    let sum = build.binary(Add, high, nibbles);
    let bytes = build.binary_with(And, sum, each_byte(0x0f));
    let total = build.binary_with(Mul, bytes, each_byte(1));
    build.binary_with(LShr, total, (ty.bits() - 8).into()).into()
}

/// Swapping one or two bytes.
pub fn short_bswap(e: &mut Expander, inst: Inst) -> Outcome {
    let [a] = e.args(inst);
    match e.data(inst).ty {
        Type::I8 => a.into(),
        Type::I16 => e.build.binary_with(Rotl, a, 8).into(),
        _ => Outcome::Kept,
    }
}
