//! Rules that set the condition flags from an `i1`, and give the test that reads them.

use super::integer::overflow_cond;
use super::is_i32;
use crate::ops::{Op, cond};
use xlower_codegen::parts::{exact, float_cond, int_cond, is_equality, is_just_before_user, wide};
use xlower_codegen::{Arg, Rule, Selector, emit, rules};
use xlower_ir::{FloatCond, InstData, IntCond, Value};
use xlower_machine::Cond;
use xlower_machine::Width::{self, *};

pub const RULES: &[Rule<Cond>] = rules! { s, inst, d;
    cmp_imm:        ICmp [(reg a) (int k)] if is_i32(k)                     => 1, compare_with(s, d, a, k);
    cmp_reg:        ICmp [(reg a) (reg b)]                                  => 1, compare(s, d, int_cond(d), a, b);
    cmp_load_imm:   ICmp [(load m) (int k)] if is_i32(k)                    => 2, flags(s, Op::CmpImm, exact(d), [m.into(), k.into()], test(int_cond(d)));
    cmp_load:       ICmp [(reg a) (load m)]                                 => 2, compare(s, d, int_cond(d), a, m);
    cmp_load_left:  ICmp [(load m) (reg b)]                                 => 2, compare(s, d, int_cond(d).swapped(), b, m);
    test_imm:       ICmp [(And (reg a) (int k)) (is 0)] if is_equality(d) && is_i32(k)  => 1, test_mask(s, d, a.into(), k);
    test_load_imm:  ICmp [(And (load m) (int k)) (is 0)] if is_equality(d) && is_i32(k) => 2, test_mask(s, d, m.into(), k);
    test_reg:       ICmp [(And (reg a) (reg b)) (is 0)] if is_equality(d)   => 1, flags(s, Op::Test, exact(d), [a.into(), b.into()], test(int_cond(d)));
    test_bit:       ICmp [(And (LShr (reg a) (reg b)) (is 1)) (is 0)] if is_equality(d) && exact(d) >= W32 => 1, test_bit(s, d, a, b);
    test_bit_mask:  ICmp [(And (Shl (is 1) (reg b)) (reg a)) (is 0)] if is_equality(d) && exact(d) >= W32  => 1, test_bit(s, d, a, b);
    test_low_bit:   Trunc [(reg a)]                                         => 1, flags(s, Op::TestImm, W8, [a.into(), 1.into()], !cond::EQUAL);
    test_loaded:    Load [] if s.inner_load(s.function.result(inst)).is_some() => 2, {
        let address = s.function.address(inst).unwrap();
        flags(s, Op::CmpImm, W8, [address.into(), 0.into()], !cond::EQUAL)
    };
    fcmp:           FCmp [(reg a) (reg b)]                                  => 1, compare_floats(s, d, a, b);
    overflowed:     SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow [] if is_just_before_user(s, inst) => 0, {
        // Asking for the sum makes sure that the operation is there to set the flags.
        s.vreg(s.function.result(inst));
        overflow_cond(d.opcode)
    };
};

/// Sets the flags from any `i1`.
pub fn condition(s: &mut Selector, value: Value) -> Cond {
    s.flags(value).unwrap_or_else(|| flags(s, Op::CmpImm, W8, [value.into(), 0.into()], !cond::EQUAL))
}

/// The instruction records the test, so that the encoder can tell when it need not run at all.
fn flags(s: &mut Selector, op: Op, width: Width, [a, b]: [Arg; 2], test: Cond) -> Cond {
    emit!(s, op, width, a, b, test);
    test
}

fn test(cond: IntCond) -> Cond {
    match cond {
        IntCond::Eq => cond::EQUAL,
        IntCond::Ne => !cond::EQUAL,
        IntCond::Slt => cond::LESS,
        IntCond::Sge => !cond::LESS,
        IntCond::Sgt => cond::GREATER,
        IntCond::Sle => !cond::GREATER,
        IntCond::Ult => cond::BELOW,
        IntCond::Uge => !cond::BELOW,
        IntCond::Ugt => cond::ABOVE,
        IntCond::Ule => !cond::ABOVE,
    }
}

fn compare(s: &mut Selector, d: InstData, cond: IntCond, a: Value, b: impl Into<Arg>) -> Cond {
    flags(s, Op::Cmp, exact(d), [a.into(), b.into()], test(cond))
}

fn compare_with(s: &mut Selector, d: InstData, a: Value, constant: i64) -> Cond {
    // Comparing with zero is shorter.
    let (cond, constant) = match (int_cond(d), constant) {
        (IntCond::Sgt, -1) => (IntCond::Sge, 0),
        (IntCond::Slt, 1) => (IntCond::Sle, 0),
        unchanged => unchanged,
    };
    // A 16-bit immediate stalls the decoder.
    if exact(d) == W16 && !cond.is_signed() && s.is_zero_extended(a) {
        return flags(s, Op::CmpImm, wide(d), [a.into(), (constant & 0xffff).into()], test(cond));
    }
    flags(s, Op::CmpImm, exact(d), [a.into(), constant.into()], test(cond))
}

/// Tests no more bytes than the mask covers.
fn test_mask(s: &mut Selector, d: InstData, operand: Arg, mask: i64) -> Cond {
    let (width, mask) = match mask {
        0..=0xff => (W8, i64::from(mask as i8)),
        _ if exact(d) == W16 && matches!(operand, Arg::Value(_)) => (W32, mask & 0xffff),
        0x100.. => (exact(d).min(W32), mask),
        _ => (exact(d), mask),
    };
    flags(s, Op::TestImm, width, [operand, mask.into()], test(int_cond(d)))
}

fn test_bit(s: &mut Selector, d: InstData, bits: Value, index: Value) -> Cond {
    let test = if int_cond(d) == IntCond::Ne { cond::BELOW } else { !cond::BELOW };
    flags(s, Op::BitTest, exact(d), [bits.into(), index.into()], test)
}

/// An unordered comparison sets the flags of "below", "equal" and "parity" all at once.
fn compare_floats(s: &mut Selector, d: InstData, a: Value, b: Value) -> Cond {
    let wanted = float_cond(d);
    let (a, b, test) = match wanted {
        FloatCond::Ogt => (a, b, cond::ABOVE),
        FloatCond::Oge => (a, b, !cond::BELOW),
        FloatCond::Olt => (b, a, cond::ABOVE),
        FloatCond::Ole => (b, a, !cond::BELOW),
        FloatCond::Ult => (a, b, cond::BELOW),
        FloatCond::Ule => (a, b, !cond::ABOVE),
        FloatCond::Ugt => (b, a, cond::BELOW),
        FloatCond::Uge => (b, a, !cond::ABOVE),
        FloatCond::One => (a, b, !cond::EQUAL),
        FloatCond::Ueq | FloatCond::Oeq | FloatCond::Une => (a, b, cond::EQUAL),
        FloatCond::Uno => (a, b, cond::PARITY),
        FloatCond::Ord => (a, b, !cond::PARITY),
    };
    flags(s, Op::FCmp, exact(d), [a.into(), b.into()], test);
    if !matches!(wanted, FloatCond::Oeq | FloatCond::Une) {
        return test;
    }
    let (equal, ordered) = (s.temp(), s.temp());
    emit!(s, Op::Set, W8, equal, cond::EQUAL);
    emit!(s, Op::Set, W8, ordered, !cond::PARITY);
    flags(
        s,
        Op::Test,
        W8,
        [equal.into(), ordered.into()],
        if wanted == FloatCond::Oeq { !cond::EQUAL } else { cond::EQUAL },
    )
}
