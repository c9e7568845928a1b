//! Float operations, for hardware that converts only signed integers of 32 and 64 bits.

use super::{Expander, Outcome};
use xlower_ir::Opcode::*;
use xlower_ir::{Attr, Builder, FloatCond, Inst, InstData, IntCond, Opcode, Promises, Type, Value};

fn to_bits(build: &mut Builder, value: Value) -> Value {
    let ty =
        Type::int_with_bits(build.function.ty(value).bits()).expect("each float has an integer of its size");
    match build.function.bits(value) {
        Some(bits) => build.constant(ty, bits),
        None => build.convert(Bitcast, value, ty),
    }
}

fn select_bits(build: &mut Builder, condition: Value, then: Value, otherwise: Value) -> Value {
    let ty = build.function.ty(then);
    let (then, otherwise) = (to_bits(build, then), to_bits(build, otherwise));
    let chosen = build.select(condition, then, otherwise);
    build.convert(Bitcast, chosen, ty)
}

/// Selects between floats by way of their bits, except in `a < b ? a : b` and `a > b ? a : b`.
pub fn float_select(e: &mut Expander, inst: Inst) -> Outcome {
    if !e.data(inst).ty.is_float() {
        return Outcome::Kept;
    }
    let ([condition, then, otherwise], function) = (e.args(inst), &*e.build.function);
    let is_extreme = function.def_inst(condition).is_some_and(|compare| {
        let is_strict =
            matches!(function.data(compare).attr, Attr::FloatCond(FloatCond::Olt | FloatCond::Ogt));
        is_strict
            && (function.args(compare) == [then, otherwise] || function.args(compare) == [otherwise, then])
    });
    if is_extreme { Outcome::Kept } else { select_bits(&mut e.build, condition, then, otherwise).into() }
}

pub fn copysign(e: &mut Expander, inst: Inst) -> Outcome {
    let (ty, [magnitude, sign]) = (e.data(inst).ty, e.args(inst));
    let build = &mut e.build;
    let (magnitude, sign) = (to_bits(build, magnitude), to_bits(build, sign));
    let (magnitude, sign) =
        (build.binary_with(And, magnitude, !ty.sign_bit()), build.binary_with(And, sign, ty.sign_bit()));
    let joined = build.binary(Or, magnitude, sign);
    build.convert(Bitcast, joined, ty).into()
}

pub fn int_to_float(e: &mut Expander, inst: Inst) -> Outcome {
    let (InstData { opcode, ty, .. }, [a]) = (e.data(inst), e.args(inst));
    let build = &mut e.build;
    let signed = match (opcode, build.function.ty(a).bits()) {
        (SiToFp, 32..) => return Outcome::Kept,
        (SiToFp, _) => build.convert(SExt, a, Type::I32),
        (_, ..64) => build.convert(ZExt, a, Type::I64),
        _ => {
            // Halve a value that would read as negative, keeping its low bit for the rounding.
            let (half, low) = (build.binary_with(LShr, a, 1), build.binary_with(And, a, 1));
            let halved = build.binary(Or, half, low);
            let is_large = build.icmp_with(IntCond::Slt, a, 0);
            let fitting = build.select(is_large, halved, a);
            let converted = build.convert(SiToFp, fitting, ty);
            let doubled = build.binary(FAdd, converted, converted);
            return build.select(is_large, doubled, converted).into();
        }
    };
    build.convert(SiToFp, signed, ty).into()
}

fn unchecked(build: &mut Builder, opcode: Opcode, value: Value, to: Type) -> Value {
    let data = InstData::new(opcode, to).with(Attr::From(build.function.ty(value)));
    build.value(data.promising(Promises::UNCHECKED), &[value])
}

pub fn float_to_int(e: &mut Expander, inst: Inst) -> Outcome {
    let (InstData { opcode, ty, promises, .. }, [a]) = (e.data(inst), e.args(inst));
    let build = &mut e.build;
    if !promises.contains(Promises::UNCHECKED) {
        return saturate(build, opcode, a, ty).into();
    }
    match (opcode, ty.bits()) {
        (FpToSi, 32..) => Outcome::Kept,
        (_, ..64) => {
            let wide = unchecked(build, FpToSi, a, Type::I64);
            build.convert(Trunc, wide, ty).into()
        }
        _ => {
            let half_range = build.float(build.function.ty(a), 2f64.powi(63));
            let lowered = build.binary(FSub, a, half_range);
            let (small, large) = (unchecked(build, FpToSi, a, ty), unchecked(build, FpToSi, lowered, ty));
            let large = build.binary_with(Xor, large, ty.sign_bit());
            let is_large = build.fcmp(FloatCond::Oge, a, half_range);
            build.select(is_large, large, small).into()
        }
    }
}

fn saturate(build: &mut Builder, opcode: Opcode, a: Value, ty: Type) -> Value {
    let range = 2f64.powi(ty.bits() as i32);
    let limits: &[_] = match opcode {
        FpToSi => &[
            (FloatCond::Oge, range / 2.0, ty.sign_bit() - 1),
            (FloatCond::Ole, -range / 2.0, ty.sign_bit()),
            (FloatCond::Uno, 0.0, 0),
        ],
        _ => &[(FloatCond::Oge, range, ty.mask()), (FloatCond::Ule, 0.0, 0)],
    };
    let converted = unchecked(build, opcode, a, ty);
    limits.iter().fold(converted, |within, &(cond, bound, limit)| {
        let (bound, limit) = (build.float(build.function.ty(a), bound), build.constant(ty, limit));
        let is_beyond = build.fcmp(cond, a, bound);
        build.select(is_beyond, limit, within)
    })
}
