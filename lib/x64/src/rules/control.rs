//! The users of conditions, and the jumps that go to more than one place.

use super::flags::condition;
use super::wide;
use crate::ops::Op;
use xlower_codegen::{MemoryOperand, Rule, Selector, emit, rules};
use xlower_ir::Value;
use xlower_machine::Width::*;
use xlower_machine::{Base, Constant};

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    set:           ICmp | FCmp []                                      => 2, {
        let test = s.flags_of(inst).expect("every comparison has a flag rule");
        emit!(s, Op::Set, W8, s.result(), test);
    };
    select:        Select [(any c) (reg a) (reg b)] if !d.ty.is_float() => 2, {
        let test = condition(s, c);
        emit!(s, Op::Cmov, wide(d), s.result(), b, a, test);
    };
    branch:        Branch [(any c)]                                    => 2, emit!(s, Op::Branch, W64, condition(s, c));
    branch_not:    Branch [(Xor (any c) (is 1))]                       => 1, emit!(s, Op::Branch, W64, !condition(s, c));
    jump_table:    Switch [(reg index)]                                => 5, jump_table(s, index);
    jump_indirect: JumpIndirect [(reg address)]                        => 1, emit!(s, Op::JumpIndirect, W64, address);
    jump_loaded:   JumpIndirect [(load m)]                             => 2, emit!(s, Op::JumpIndirect, W64, m);
};

fn jump_table(s: &mut Selector, index: Value) {
    let id = s.jump_table();
    let (table, distance, address) = (s.constant(Constant::Address(Base::Table(id), 0)), s.temp(), s.temp());
    emit!(s, Op::SignExtend64, W32, distance, MemoryOperand::based(table, 0).indexed(s.vreg(index), 4));
    emit!(s, Op::Add, W64, address, distance, table);
    emit!(s, Op::JumpTable, W64, address);
}
