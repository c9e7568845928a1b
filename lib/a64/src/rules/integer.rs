//! Integer arithmetic and conversions.

use crate::immediates::{bitmask, is_addable};
use crate::ops::Op;
use crate::words::{Shift, cond, extension};
use xlower_codegen::parts::{count_mask, exact, from, is_from_bit, wide};
use xlower_codegen::{Arg, Rule, Selector, emit, rules};
use xlower_ir::{InstData, Opcode, Type, Value};
use xlower_machine::Cond;
use xlower_machine::Width::*;

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    add_imm:       Add | Sub [(reg a) (int k)] if is_addable(k)                  => 1, emit!(s, binary(d), wide(d), s.result(), a, k);
    logic_imm:     And | Or | Xor [(reg a) (int k)] if bitmask(k, wide(d)).is_some() => 1, emit!(s, binary(d), wide(d), s.result(), a, k);
    alu_reg:       Add | Sub | And | Or | Xor | Mul | SDiv | UDiv [(reg a) (reg b)] => 1, emit!(s, binary(d), wide(d), s.result(), a, b);
    neg:           Sub [(is 0) (reg a)]                                          => 1, emit!(s, Op::Neg, wide(d), s.result(), a);
    not:           Xor [(reg a) (is -1)]                                         => 1, emit!(s, Op::Not, wide(d), s.result(), a);
    and_not:       And [(reg a) (Xor (reg b) (is -1))]                           => 1, emit!(s, Op::AndNot, wide(d), s.result(), a, b);

    alu_shl:       Add | Sub | And | Or | Xor [(reg a) (Shl (reg b) (int k))]    => 1, shifted(s, d, a, b, Shift::Left, k);
    alu_lshr:      Add | Sub | And | Or | Xor [(reg a) (LShr (reg b) (int k))]   => 1, shifted(s, d, a, b, Shift::Right, k);
    alu_ashr:      Add | Sub | And | Or | Xor [(reg a) (AShr (reg b) (int k))]   => 1, shifted(s, d, a, b, Shift::RightSigned, k);
    alu_shl_left:  Add | And | Or | Xor [(Shl (reg b) (int k)) (reg a)] if s.int(a).is_none()  => 1, shifted(s, d, a, b, Shift::Left, k);
    alu_lshr_left: Add | And | Or | Xor [(LShr (reg b) (int k)) (reg a)] if s.int(a).is_none() => 1, shifted(s, d, a, b, Shift::Right, k);
    add_extended:  Add [(reg a) (SExt @ e (reg b))] if !is_from_bit(e)           => 1, {
        emit!(s, Op::AddExtended, wide(d), s.result(), a, b, i64::from(extension(from(e), true)))
    };

    mul_power:     Mul [(reg a) (int k)] if k > 1 && k & (k - 1) == 0            => 1, emit!(s, Op::ShlImm, wide(d), s.result(), a, i64::from(k.ilog2()));
    mul_add_shl:   Mul [(reg a) (int k)] if k > 2 && (k - 1) & (k - 2) == 0      => 1, {
        emit!(s, Op::Add, wide(d), s.result(), a, a, i64::from(Shift::Left.by(k.ilog2())))
    };
    madd:          Add [(reg c) (Mul (reg a) (reg b))]                           => 1, emit!(s, Op::MulAdd, wide(d), s.result(), a, b, c);
    madd_left:     Add [(Mul (reg a) (reg b)) (reg c)] if s.int(c).is_none()     => 1, emit!(s, Op::MulAdd, wide(d), s.result(), a, b, c);
    msub:          Sub [(reg c) (Mul (reg a) (reg b))]                           => 1, emit!(s, Op::MulSub, wide(d), s.result(), a, b, c);
    mul_high:      SMulHigh | UMulHigh [(reg a) (reg b)]                         => 1, emit!(s, binary(d), W64, s.result(), a, b);
    remainder:     SRem | URem [(reg a) (reg b)]                                 => 2, {
        let quotient = s.temp();
        emit!(s, binary(d), wide(d), quotient, a, b);
        emit!(s, Op::MulSub, wide(d), s.result(), quotient, b, a);
    };

    overflow_imm:  SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow [(reg a) (int k)] if is_addable(k) => 2, overflowing(s, d, a, k);
    overflow_reg:  SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow [(reg a) (reg b)] => 2, overflowing(s, d, a, b);

    shift_imm:     Shl | LShr | AShr | Rotl | Rotr [(reg a) (int k)]             => 1, shift_by(s, d, a, k & count_mask(d));
    shift_reg:     Shl | LShr | AShr | Rotr [(reg a) (reg b)]                    => 1, emit!(s, binary(d), wide(d), s.result(), a, b);
    shift_masked:  Shl | LShr | AShr | Rotr [(reg a) (And (reg b) (int k))] if exact(d) >= W32 && k == count_mask(d) => 1, {
        emit!(s, binary(d), wide(d), s.result(), a, b)
    };
    rotate_left:   Rotl [(reg a) (reg b)]                                        => 2, {
        let rightward = s.temp();
        emit!(s, Op::Neg, W32, rightward, b);
        emit!(s, Op::Ror, wide(d), s.result(), a, rightward);
    };
    extract:       And [(LShr (reg a) (int k)) (int mask)] if mask > 0 && mask & mask.wrapping_add(1) == 0 => 1, {
        emit!(s, Op::Extract, wide(d), s.result(), a, mask << (k & count_mask(d)))
    };
    bswap:         Bswap [(reg a)]                                               => 1, emit!(s, if wide(d) == W64 { Op::Bswap64 } else { Op::Bswap32 }, wide(d), s.result(), a);
    clz:           Clz [(reg a)]                                                 => 1, emit!(s, Op::Clz, wide(d), s.result(), a);
    ctz:           Ctz [(reg a)]                                                 => 2, {
        let reversed = s.temp();
        emit!(s, Op::ReverseBits, wide(d), reversed, a);
        emit!(s, Op::Clz, wide(d), s.result(), reversed);
    };
    popcount:      Popcount [(reg a)]                                            => 4, emit!(s, Op::Popcount, wide(d), s.result(), a);

    trunc_bit:     Trunc [(reg a)]                                               => 1, emit!(s, Op::And, W32, s.result(), a, 1);
    zext:          ZExt [(reg a)]                                                => 1, emit!(s, Op::ZeroExtend, from(d), s.result(), a);
    sext:          SExt [(reg a)] if !is_from_bit(d)                             => 1, emit!(s, sign_extension(d), from(d), s.result(), a);
    sext_load:     SExt [(load m)] if !is_from_bit(d)                            => 2, emit!(s, sign_extension(d), from(d), s.result(), m);
    sext_bit:      SExt [(reg a)] if is_from_bit(d)                              => 1, emit!(s, Op::SignExtendBit, wide(d), s.result(), a);
};

fn binary(d: InstData) -> Op {
    match d.opcode {
        Opcode::Add => Op::Add,
        Opcode::Sub => Op::Sub,
        Opcode::And => Op::And,
        Opcode::Or => Op::Or,
        Opcode::Xor => Op::Xor,
        Opcode::Mul => Op::Mul,
        Opcode::SMulHigh => Op::SMulHigh,
        Opcode::UMulHigh => Op::UMulHigh,
        Opcode::SDiv | Opcode::SRem => Op::SDiv,
        Opcode::UDiv | Opcode::URem => Op::UDiv,
        Opcode::Shl => Op::Shl,
        Opcode::LShr => Op::Shr,
        Opcode::AShr => Op::Sar,
        Opcode::SAddOverflow | Opcode::UAddOverflow => Op::AddForFlags,
        Opcode::SSubOverflow | Opcode::USubOverflow => Op::SubForFlags,
        _ => Op::Ror,
    }
}

fn shifted(s: &mut Selector, d: InstData, a: Value, b: Value, shift: Shift, count: i64) {
    emit!(s, binary(d), wide(d), s.result(), a, b, i64::from(shift.by((count & count_mask(d)) as u32)));
}

fn shift_by(s: &mut Selector, d: InstData, a: Value, count: i64) {
    let (op, immediate) = match d.opcode {
        Opcode::Shl => (Op::ShlImm, count),
        Opcode::LShr => (Op::Extract, -1 << count),
        Opcode::AShr => (Op::SarImm, count),
        Opcode::Rotl => (Op::RorImm, -count & count_mask(d)),
        _ => (Op::RorImm, count),
    };
    emit!(s, op, wide(d), s.result(), a, immediate);
}

/// The test that says whether an overflow-reporting operation overflowed.
pub fn overflow_cond(opcode: Opcode) -> Cond {
    match opcode {
        Opcode::UAddOverflow => cond::CARRY,
        Opcode::USubOverflow => !cond::CARRY,
        _ => cond::OVERFLOW,
    }
}

fn overflowing(s: &mut Selector, d: InstData, a: Value, b: impl Into<Arg>) {
    emit!(s, binary(d), exact(d), s.result(), a, b.into());
    let overflowed = s.function.results(s.root()).last().expect("there are two results");
    if s.is_wanted(overflowed) {
        emit!(s, Op::Set, W32, overflowed, overflow_cond(d.opcode));
    }
}

fn sign_extension(d: InstData) -> Op {
    if d.ty == Type::I64 { Op::SignExtend64 } else { Op::SignExtend32 }
}
