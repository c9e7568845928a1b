//! Rules that set the condition flags from an `i1`, and give the test that reads them.

use super::integer::overflow_cond;
use crate::immediates::{bitmask, is_addable};
use crate::ops::Op;
use crate::words::cond;
use xlower_codegen::parts::{exact, float_cond, int_cond, is_equality, is_just_before_user};
use xlower_codegen::{Arg, Rule, Selector, emit, rules};
use xlower_ir::{FloatCond, InstData, IntCond, Value};
use xlower_machine::Cond;
use xlower_machine::Width::W32;

pub const RULES: &[Rule<Cond>] = rules! { s, inst, d;
    cmp_imm:      ICmp [(reg a) (int k)] if is_addable(k)               => 1, compare(s, Op::Cmp, d, a, k);
    cmp_reg:      ICmp [(reg a) (reg b)]                                => 1, compare(s, Op::Cmp, d, a, b);
    test_imm:     ICmp [(And (reg a) (int k)) (is 0)] if is_equality(d) && bitmask(k, exact(d)).is_some() => 1, compare(s, Op::Test, d, a, k);
    test_reg:     ICmp [(And (reg a) (reg b)) (is 0)] if is_equality(d) => 1, compare(s, Op::Test, d, a, b);
    test_low_bit: Trunc [(reg a)]                                       => 1, test_low_bit(s, a);
    fcmp:         FCmp [(reg a) (reg b)]                                => 1, compare_floats(s, d, a, b);
    overflowed:   SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow [] if is_just_before_user(s, inst) => 0, {
        // Asking for the sum makes sure that the operation is there to set the flags.
        s.vreg(s.function.result(inst));
        overflow_cond(d.opcode)
    };
};

/// Sets the flags from any `i1`.
pub fn condition(s: &mut Selector, value: Value) -> Cond {
    s.flags(value).unwrap_or_else(|| test_low_bit(s, value))
}

fn test_low_bit(s: &mut Selector, value: Value) -> Cond {
    emit!(s, Op::Test, W32, value, 1);
    !cond::EQUAL
}

pub fn test(d: InstData) -> Cond {
    match int_cond(d) {
        IntCond::Eq => cond::EQUAL,
        IntCond::Ne => !cond::EQUAL,
        IntCond::Slt => cond::LESS,
        IntCond::Sge => !cond::LESS,
        IntCond::Sgt => cond::GREATER,
        IntCond::Sle => !cond::GREATER,
        IntCond::Ult => !cond::CARRY,
        IntCond::Uge => cond::CARRY,
        IntCond::Ugt => cond::HIGHER,
        IntCond::Ule => !cond::HIGHER,
    }
}

fn compare(s: &mut Selector, op: Op, d: InstData, a: Value, b: impl Into<Arg>) -> Cond {
    emit!(s, op, exact(d), a, b.into());
    test(d)
}

/// An unordered comparison sets the flags of "carry" and "overflow", and no others.
fn compare_floats(s: &mut Selector, d: InstData, a: Value, b: Value) -> Cond {
    let (op, test) = match float_cond(d) {
        FloatCond::Oeq => (Op::FCmp, cond::EQUAL),
        FloatCond::Une => (Op::FCmp, !cond::EQUAL),
        FloatCond::Ogt => (Op::FCmp, cond::GREATER),
        FloatCond::Ule => (Op::FCmp, !cond::GREATER),
        FloatCond::Ult => (Op::FCmp, cond::LESS),
        FloatCond::Oge => (Op::FCmp, !cond::LESS),
        FloatCond::Olt => (Op::FCmp, cond::MINUS),
        FloatCond::Uge => (Op::FCmp, !cond::MINUS),
        FloatCond::Ugt => (Op::FCmp, cond::HIGHER),
        FloatCond::Ole => (Op::FCmp, !cond::HIGHER),
        FloatCond::Uno => (Op::FCmp, cond::OVERFLOW),
        FloatCond::Ord => (Op::FCmp, !cond::OVERFLOW),
        FloatCond::Ueq => (Op::FCmpLoosely, cond::EQUAL),
        FloatCond::One => (Op::FCmpLoosely, !cond::EQUAL),
    };
    emit!(s, op, exact(d), a, b);
    test
}
