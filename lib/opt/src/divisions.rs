//! Division by a constant, as multiplication and shifts. The code generator does the same to what is left.
//!
//! The multipliers are those of Granlund and Montgomery, "Division by Invariant Integers using
//! Multiplication".

use xlower_ir::Opcode::*;
use xlower_ir::{Builder, Function, Inst, InstData, IntCond, Promises, Replacements, Type, Value};

pub fn run(function: &mut Function) {
    let mut replacements = Replacements::default();
    let divisions = function.all_insts().filter_map(|inst| Some((inst, harmless_divisor(function, inst)?)));
    for (inst, divisor) in divisions.collect::<Vec<_>>() {
        let (data, dividend) = (function.data(inst), function.args(inst)[0]);
        let value = expand(&mut Builder::before(function, inst), data, dividend, divisor);
        replacements.insert(function.result(inst), value);
        function.erase_inst(inst);
    }
    replacements.apply(function);
}

/// The divisor of a division or a remainder, if it is a constant with which that never traps.
pub fn harmless_divisor(function: &Function, inst: Inst) -> Option<u64> {
    let InstData { opcode: opcode @ (SDiv | UDiv | SRem | URem), ty, .. } = function.data(inst) else {
        return None;
    };
    function
        .bits(function.args(inst)[1])
        .filter(|&bits| bits != 0 && (matches!(opcode, UDiv | URem) || bits != ty.mask()))
}

/// For a [harmless](harmless_divisor) divisor.
pub fn expand(build: &mut Builder, data: InstData, a: Value, divisor: u64) -> Value {
    let (ty, signed) = (data.ty, matches!(data.opcode, SDiv | SRem));
    if ty.bits() < 32 {
        let a = build.convert(if signed { SExt } else { ZExt }, a, Type::I32);
        let divisor = if signed { ty.sign_extend(divisor) as u64 & Type::I32.mask() } else { divisor };
        let wide = expand(build, InstData { ty: Type::I32, ..data }, a, divisor);
        return build.convert(Trunc, wide, ty);
    }
    let quotient = match data.opcode {
        URem if divisor.is_power_of_two() => return build.binary_with(And, a, divisor - 1),
        _ if data.promises.contains(Promises::EXACT) => exact_quotient(build, a, divisor, signed),
        _ if signed => signed_quotient(build, a, ty.sign_extend(divisor)),
        _ => unsigned_quotient(build, a, divisor),
    };
    if matches!(data.opcode, SDiv | UDiv) {
        return quotient;
    }
    let product = build.binary_with(Mul, quotient, divisor);
    build.binary(Sub, a, product)
}

fn shift(build: &mut Builder, opcode: xlower_ir::Opcode, value: Value, count: u32) -> Value {
    if count == 0 { value } else { build.binary_with(opcode, value, count.into()) }
}

/// With no remainder, dividing by an odd number is multiplying by its inverse.
fn exact_quotient(build: &mut Builder, a: Value, divisor: u64, signed: bool) -> Value {
    let zeros = divisor.trailing_zeros();
    let odd =
        if signed { (build.function.ty(a).sign_extend(divisor) >> zeros) as u64 } else { divisor >> zeros };
    // Each round of Newton's method doubles the number of right bits, from three.
    let inverse = (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
    let shifted = shift(build, if signed { AShr } else { LShr }, a, zeros);
    if inverse == 1 { shifted } else { build.binary_with(Mul, shifted, inverse) }
}

/// The least `shift`, and its multiplier, such that `n * multiplier >> (bits + shift)` is
/// `n / divisor` for every `n` of `precision` bits. The divisor is below half the range.
fn multiplier(divisor: u64, bits: u32, precision: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let candidate = |shift: u32| {
        let power = 1u128 << (bits + shift);
        let multiplier = power.div_ceil(divisor);
        (multiplier * divisor - power <= power >> precision).then_some((multiplier, shift))
    };
    (0..bits).find_map(candidate).expect("a shift of the divisor's length always works")
}

/// The high half of `a * multiplier`, shifted right by `count`.
fn scaled(build: &mut Builder, a: Value, multiplier: u64, count: u32) -> Value {
    if build.function.ty(a) == Type::I64 {
        let high = build.binary_with(UMulHigh, a, multiplier);
        return shift(build, LShr, high, count);
    }
    let wide = build.convert(ZExt, a, Type::I64);
    let product = build.binary_with(Mul, wide, multiplier);
    let high = shift(build, LShr, product, 32 + count);
    build.convert(Trunc, high, Type::I32)
}

fn unsigned_quotient(build: &mut Builder, a: Value, divisor: u64) -> Value {
    let ty = build.function.ty(a);
    if divisor.is_power_of_two() {
        return shift(build, LShr, a, divisor.ilog2());
    }
    if divisor > ty.sign_bit() {
        let fits = build.icmp_with(IntCond::Uge, a, divisor);
        return build.convert(ZExt, fits, ty);
    }
    let (factor, count) = multiplier(divisor, ty.bits(), ty.bits());
    if factor <= ty.mask().into() {
        return scaled(build, a, factor as u64, count);
    }
    // The multiplier is one bit too long. Its top bit adds `a` itself, in halves so as not to overflow.
    let high = scaled(build, a, factor as u64 & ty.mask(), 0);
    let rest = build.binary(Sub, a, high);
    let half = shift(build, LShr, rest, 1);
    let sum = build.binary(Add, half, high);
    shift(build, LShr, sum, count - 1)
}

fn signed_quotient(build: &mut Builder, a: Value, divisor: i64) -> Value {
    let ty = build.function.ty(a);
    let (bits, magnitude) = (ty.bits(), divisor.unsigned_abs());
    let quotient = if magnitude == 1 {
        a
    } else if magnitude.is_power_of_two() {
        // A negative dividend is first raised by `magnitude - 1`, to round toward zero.
        let count = magnitude.ilog2();
        let sign = shift(build, AShr, a, count - 1);
        let bias = shift(build, LShr, sign, bits - count);
        let raised = build.binary(Add, a, bias);
        shift(build, AShr, raised, count)
    } else {
        let (factor, count) = multiplier(magnitude, bits, bits - 1);
        let floor = if ty == Type::I64 {
            let high = build.binary_with(SMulHigh, a, factor as u64);
            let high = if factor >> 63 != 0 { build.binary(Add, high, a) } else { high };
            shift(build, AShr, high, count)
        } else {
            let wide = build.convert(SExt, a, Type::I64);
            let product = build.binary_with(Mul, wide, factor as u64);
            let high = shift(build, AShr, product, 32 + count);
            build.convert(Trunc, high, ty)
        };
        let is_negative = shift(build, LShr, a, bits - 1);
        build.binary(Add, floor, is_negative)
    };
    if divisor > 0 {
        return quotient;
    }
    let zero = build.constant(ty, 0);
    build.binary(Sub, zero, quotient)
}
