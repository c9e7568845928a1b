//! Integer arithmetic and conversions.

use super::is_i32;
use crate::ops::{Op, cond};
use crate::processor::{Features, Work};
use xlower_codegen::parts::{count_mask, exact, from, is_from_bit, wide};
use xlower_codegen::{Arg, Cost, MemoryOperand, Rule, Selector, emit, rules};
use xlower_ir::{Inst, InstData, Opcode, Promises, Type, Value};
use xlower_machine::Width::{self, *};
use xlower_machine::{Base, Cond};

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    alu_imm:       Add | And | Or | Xor [(reg a) (int k)] if is_i32(k)          => 1, binary(s, d, a, k);
    alu_reg:       Add | Sub | And | Or | Xor | Mul [(reg a) (reg b)]           => alu_cost(s, d), binary(s, d, a, b);
    alu_load:      Add | Sub | And | Or | Xor | Mul [(reg a) (load m)] if exact(d) >= W32 => alu_cost(s, d) + 1, binary(s, d, a, m);
    alu_load_left: Add | And | Or | Xor | Mul [(load m) (reg b)] if exact(d) >= W32 && s.int(b).is_none() => alu_cost(s, d) + 1, binary(s, d, b, m);
    sub_imm:       Sub [(reg a) (int k)] if is_i32(k.wrapping_neg())            => 1, emit!(s, Op::Add, wide(d), s.result(), a, -k);
    neg:           Sub [(is 0) (reg a)]                                         => 1, emit!(s, Op::Neg, wide(d), s.result(), a);
    not:           Xor [(reg a) (is -1)]                                        => 0, emit!(s, Op::Not, wide(d), s.result(), a);
    and_extend:    And [(reg a) (int k)] if mask_width(k).is_some()             => 0, emit!(s, Op::ZeroExtend, mask_width(k).unwrap(), s.result(), a);
    and_low_half:  And [(reg a) (int k)] if k >> 31 == 1                        => 1, emit!(s, Op::And, W32, s.result(), a, i64::from(k as i32));
    and_not:       And [(Xor (reg a) (is -1)) (reg b)] if has(s, Features::BMI1) && s.int(b).is_none() => 0, emit!(s, Op::Andn, wide(d), s.result(), a, b);
    and_not_right: And [(reg b) (Xor (reg a) (is -1))] if has(s, Features::BMI1) => 0, emit!(s, Op::Andn, wide(d), s.result(), a, b);
    clear_lowest:  And [] if with_own(s, inst, Opcode::Add, 1, -1).is_some()    => 1, emit!(s, Op::Blsr, wide(d), s.result(), with_own(s, inst, Opcode::Add, 1, -1).unwrap());
    keep_lowest:   And [] if with_own(s, inst, Opcode::Sub, 0, 0).is_some()     => 1, emit!(s, Op::Blsi, wide(d), s.result(), with_own(s, inst, Opcode::Sub, 0, 0).unwrap());
    keep_low_bits: And [(reg a) (Add (Shl @ shl (is 1) (reg n)) (is -1))] if has(s, Features::BMI2) && exact(d) >= W32 && shl.promises.contains(Promises::UNCHECKED) => 1, emit!(s, Op::Bzhi, exact(d), s.result(), a, n);

    lea_scaled:      Add | Or [(reg a) (Shl (reg b) (int k))] if adds(d) && (1..=3).contains(&k) => 1, lea(s, d, Some(a), b, 1 << k, 0);
    lea_scaled_left: Add | Or [(Shl (reg b) (int k)) (reg a)] if adds(d) && (1..=3).contains(&k) => 1, lea(s, d, Some(a), b, 1 << k, 0);
    lea_scaled_imm:  Add | Or [(Shl (reg b) (int k)) (int c)] if adds(d) && (1..=3).contains(&k) && is_i32(c) => 1, lea(s, d, None, b, 1 << k, c);
    lea_sum_imm:     Add [(Add (reg a) (reg b)) (int c)] if is_i32(c)           => 1, lea(s, d, Some(a), b, 1, c);
    lea_imm_sum:     Add [(Add (reg a) (int c)) (reg b)] if is_i32(c)           => 1, lea(s, d, Some(a), b, 1, c);

    mul_power:     Mul [(reg a) (int k)] if k > 1 && k & (k - 1) == 0           => 0, emit!(s, Op::Shl, wide(d), s.result(), a, i64::from(k.ilog2()));
    mul_lea:       Mul [(reg a) (int k)] if matches!(k, 3 | 5 | 9)              => price(s, Work::ScaledSum), lea(s, d, Some(a), a, k - 1, 0);
    mul_imm:       Mul [(reg a) (int k)] if is_i32(k)                           => price(s, Work::Multiply), emit!(s, Op::MulImm, wide(d), s.result(), a, k);
    mul_lea_shift: Mul [(reg a) (int k)] if k > 0 && matches!(k >> k.trailing_zeros(), 3 | 5 | 9) && k >> count_mask(d) == 0 => price(s, Work::ScaledSum) + 1, {
        let (odd, whole) = (s.temp(), s.vreg(a));
        emit!(s, Op::Lea, wide(d), odd, MemoryOperand::based(whole, 0).indexed(whole, (k >> k.trailing_zeros()) as u8 - 1));
        emit!(s, Op::Shl, wide(d), s.result(), odd, i64::from(k.trailing_zeros()));
    };
    mul_shift_add: Mul [(reg a) (int k)] if next_to_power(k).is_some()          => 2 + price(s, Work::Move), {
        let ((op, count), shifted) = (next_to_power(k).unwrap(), s.temp());
        emit!(s, Op::Shl, wide(d), shifted, a, count);
        emit!(s, op, wide(d), s.result(), shifted, a);
    };
    mul_high:      SMulHigh | UMulHigh [(reg a) (reg b)]                        => 1, emit!(s, wide_op(d), W64, s.temp(), s.result(), b, a);
    divide:        SDiv | UDiv [(reg a) (reg b)]                                => 2, emit!(s, wide_op(d), wide(d), s.result(), s.temp(), a, b);
    remainder:     SRem | URem [(reg a) (reg b)]                                => 2, emit!(s, wide_op(d), wide(d), s.temp(), s.result(), a, b);

    overflow_imm:  SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow [(reg a) (int k)] if is_i32(k) => 2, overflowing(s, d, a, k);
    overflow_reg:  SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow [(reg a) (reg b)] => 2, overflowing(s, d, a, b);

    shift_imm:     Shl | LShr | AShr | Rotl | Rotr [(reg a) (int k)]            => 1, shift_by(s, d, a, k);
    shift_reg:     Shl | LShr | AShr | Rotl | Rotr [(reg a) (reg b)]            => 1, shift(s, d, a, b);
    shift_masked:  Shl | LShr | AShr | Rotl | Rotr [(reg a) (And (reg b) (int k))] if exact(d) >= W32 && k == count_mask(d) => 1, shift(s, d, a, b);
    bswap:         Bswap [(reg a)]                                              => 1, emit!(s, Op::Bswap, wide(d), s.result(), a);
    ctz:           Ctz [(reg a)]                                                => 1, emit!(s, Op::Tzcnt, wide(d), s.result(), a);
    popcount:      Popcount [(reg a)]                                           => price(s, Work::BitCount), emit!(s, Op::Popcnt, wide(d), s.result(), a);
    lzcnt:         Clz [(reg a)] if has(s, Features::LZCNT)                     => price(s, Work::BitCount), emit!(s, Op::Lzcnt, wide(d), s.result(), a);
    clz:           Clz [(reg a)] if !has(s, Features::LZCNT)                    => price(s, Work::BitScan) + 1, {
        let top = s.temp();
        emit!(s, Op::Bsr, wide(d), top, a);
        emit!(s, Op::Xor, W32, s.result(), top, count_mask(d));
    };

    trunc_bit:     Trunc [(reg a)]                                              => 1, emit!(s, Op::And, W32, s.result(), a, 1);
    zext:          ZExt [(reg a)]                                               => 1, emit!(s, Op::ZeroExtend, from(d), s.result(), a);
    sext:          SExt [(reg a)] if !is_from_bit(d)                            => 1, emit!(s, sign_extension(d), from(d), s.result(), a);
    sext_load:     SExt [(load m)] if !is_from_bit(d)                           => 2, emit!(s, sign_extension(d), from(d), s.result(), m);
    sext_bit:      SExt [(reg a)] if is_from_bit(d)                             => 2, emit!(s, Op::SignExtendBit, wide(d), s.result(), a);
};

#[inline]
fn has(s: &Selector, features: Features) -> bool {
    features.are_in(s.unit.target)
}

#[inline]
fn price(s: &Selector, work: Work) -> Cost {
    work.on(s.unit.target)
}

#[inline]
fn alu_cost(s: &Selector, d: InstData) -> Cost {
    if d.opcode == Opcode::Mul { price(s, Work::Multiply) } else { 1 }
}

/// How to get the product from a shift by this count.
fn next_to_power(factor: i64) -> Option<(Op, i64)> {
    let factor = u32::try_from(factor).ok().filter(|factor| (3..=1 << 30).contains(factor))?;
    let ways = [(Op::Add, factor - 1), (Op::Sub, factor + 1)];
    ways.into_iter().find(|(_, power)| power.is_power_of_two()).map(|(op, power)| (op, power.ilog2().into()))
}

/// With BMI1, the `x` of an operation on `x` and `opcode x, constant`, or with the constant at position 0.
#[inline]
fn with_own(s: &Selector, inst: Inst, opcode: Opcode, position: usize, constant: i64) -> Option<Value> {
    let args = has(s, Features::BMI1).then(|| s.function.args(inst))?;
    let is_derived = |derived, x| {
        s.inner(derived).filter(|&inner| s.function.data(inner).opcode == opcode).is_some_and(|inner| {
            s.function.args(inner)[1 - position] == x
                && s.int(s.function.args(inner)[position]) == Some(constant)
        })
    };
    [(args[0], args[1]), (args[1], args[0])]
        .into_iter()
        .find(|&(derived, x)| is_derived(derived, x))
        .map(|(_, x)| x)
}

fn binary(s: &mut Selector, d: InstData, a: Value, b: impl Into<Arg>) {
    let b = b.into();
    let op = match d.opcode {
        Opcode::Add => Op::Add,
        Opcode::Sub => Op::Sub,
        Opcode::And => Op::And,
        Opcode::Or => Op::Or,
        Opcode::Xor => Op::Xor,
        _ => Op::Mul,
    };
    // A mask that clears the upper half needs no prefix.
    let is_short = op == Op::And && matches!(b, Arg::Immediate(0..));
    emit!(s, op, if is_short { W32 } else { wide(d) }, s.result(), a, b);
}

fn adds(d: InstData) -> bool {
    d.opcode == Opcode::Add || d.promises.contains(Promises::DISJOINT)
}

fn lea(s: &mut Selector, d: InstData, base: Option<Value>, index: Value, scale: i64, offset: i64) {
    let (base, scale) = if base.is_none() && scale == 2 { (Some(index), 1) } else { (base, scale) };
    let start = match base {
        Some(base) => MemoryOperand::based(s.vreg(base), offset as i32),
        None => MemoryOperand::fixed(Base::None, offset as i32),
    };
    emit!(s, Op::Lea, wide(d), s.result(), start.indexed(s.vreg(index), scale as u8));
}

/// The width whose every bit, and no other, is set in `mask`.
fn mask_width(mask: i64) -> Option<Width> {
    match mask {
        0xff => Some(W8),
        0xffff => Some(W16),
        0xffff_ffff => Some(W32),
        _ => None,
    }
}

fn wide_op(d: InstData) -> Op {
    match d.opcode {
        Opcode::SMulHigh => Op::SMulWide,
        Opcode::SDiv | Opcode::SRem => Op::SDiv,
        Opcode::UDiv | Opcode::URem => Op::UDiv,
        _ => Op::UMulWide,
    }
}

/// The test that says whether an overflow-reporting operation overflowed.
pub fn overflow_cond(opcode: Opcode) -> Cond {
    if matches!(opcode, Opcode::UAddOverflow | Opcode::USubOverflow) { cond::BELOW } else { cond::OVERFLOW }
}

fn overflowing(s: &mut Selector, d: InstData, a: Value, b: impl Into<Arg>) {
    let b = b.into();
    match d.opcode {
        Opcode::SAddOverflow | Opcode::UAddOverflow => emit!(s, Op::AddForFlags, exact(d), s.result(), a, b),
        Opcode::SSubOverflow | Opcode::USubOverflow => emit!(s, Op::Sub, exact(d), s.result(), a, b),
        Opcode::SMulOverflow => emit!(s, Op::Mul, exact(d), s.result(), a, b),
        _ => emit!(s, Op::UMulWide, exact(d), s.result(), s.temp(), a, b),
    }
    let overflowed = s.function.results(s.root()).last().expect("there are two results");
    if s.is_wanted(overflowed) {
        emit!(s, Op::Set, W8, overflowed, overflow_cond(d.opcode));
    }
}

fn shift_by(s: &mut Selector, d: InstData, a: Value, count: i64) {
    match count & count_mask(d) {
        0 => emit!(s, Op::And, wide(d), s.result(), a, -1),
        count => shift(s, d, a, count),
    }
}

fn shift(s: &mut Selector, d: InstData, a: Value, count: impl Into<Arg>) {
    let (op, width) = match d.opcode {
        Opcode::Shl => (Op::Shl, wide(d)),
        Opcode::LShr => (Op::Shr, if s.is_zero_extended(a) { wide(d) } else { exact(d) }),
        Opcode::AShr => (Op::Sar, exact(d)),
        Opcode::Rotl => (Op::Rol, exact(d)),
        _ => (Op::Ror, exact(d)),
    };
    let (op, count) = match (op, count.into()) {
        (op, count) if width < W32 || !has(s, Features::BMI2) => (op, count),
        (Op::Shl, count @ Arg::Value(_)) => (Op::Shlx, count),
        (Op::Shr, count @ Arg::Value(_)) => (Op::Shrx, count),
        (Op::Sar, count @ Arg::Value(_)) => (Op::Sarx, count),
        (Op::Rol, Arg::Immediate(count)) => (Op::Rorx, Arg::Immediate(-count & count_mask(d))),
        (Op::Ror, count @ Arg::Immediate(_)) => (Op::Rorx, count),
        unchanged => unchanged,
    };
    emit!(s, op, width, s.result(), a, count);
}

fn sign_extension(d: InstData) -> Op {
    if d.ty == Type::I64 { Op::SignExtend64 } else { Op::SignExtend32 }
}
