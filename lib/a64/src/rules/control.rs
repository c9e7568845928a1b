//! The users of conditions, the jumps that go to more than one place, and the intrinsics.

use super::flags::{condition, test};
use crate::ops::Op;
use crate::words::cond;
use xlower_codegen::parts::{count_mask, exact, int_cond, is_equality, wide};
use xlower_codegen::{Rule, Selector, emit, rules};
use xlower_ir::{IntCond, Value};
use xlower_machine::Width::*;

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    set:             ICmp | FCmp []                              => 2, {
        let test = s.flags_of(inst).expect("every comparison has a flag rule");
        emit!(s, Op::Set, W32, s.result(), test);
    };
    select:          Select [(any c) (reg a) (reg b)]            => 2, {
        let test = condition(s, c);
        emit!(s, if d.ty.is_float() { Op::FSelect } else { Op::Select }, wide(d), s.result(), a, b, test);
    };
    branch:          Branch [(any c)]                            => 3, branch(s, c, false);
    branch_not:      Branch [(Xor (any c) (is 1))]               => 2, branch(s, c, true);
    branch_bit:      Branch [(ICmp @ c (And (any a) (int k)) (is 0))] if is_equality(c) && (k as u64 & c.ty.mask()).is_power_of_two() => 1, {
        emit!(s, Op::BranchBit, exact(c), a, i64::from(k.trailing_zeros()), test(c))
    };
    branch_zero:     Branch [(ICmp @ c (any a) (is 0))] if is_equality(c)             => 2, emit!(s, Op::BranchZero, exact(c), a, test(c));
    branch_negative: Branch [(ICmp @ c (any a) (is 0))] if int_cond(c) == IntCond::Slt => 2, emit!(s, Op::BranchBit, exact(c), a, count_mask(c), !cond::EQUAL);
    jump_table:      Switch [(reg index)]                        => 6, {
        let address = s.jump_table_entry(index, Op::SignExtend64.id(), Op::Add.id());
        emit!(s, Op::JumpTable, W64, address);
    };
    jump_indirect:   JumpIndirect [(reg address)]                => 1, emit!(s, Op::JumpIndirect, W64, address);

    syscall:         Syscall [(reg number) (reg a) (reg b) (reg c) (reg e) (reg f) (reg g)] => 1, emit!(s, Op::Syscall, W64, s.result(), number, a, b, c, e, f, g);
    cycle_counter:   CycleCounter []                             => 1, emit!(s, Op::CycleCounter, W64, s.result());
    execution_fence: ExecutionFence []                           => 1, emit!(s, Op::ExecutionFence, W64);
    pause:           Pause []                                    => 1, emit!(s, Op::Pause, W64);
};

fn branch(s: &mut Selector, value: Value, is_inverted: bool) {
    let wanted = |test: xlower_machine::Cond| if is_inverted { !test } else { test };
    match s.flags(value) {
        Some(test) => emit!(s, Op::Branch, W64, wanted(test)),
        None => emit!(s, Op::BranchBit, W32, value, 0, wanted(!cond::EQUAL)),
    }
}
