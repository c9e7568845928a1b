//! The users of conditions, and the jumps that go to more than one place.

use super::flags::condition;
use crate::ops::Op;
use xlower_codegen::parts::wide;
use xlower_codegen::{Rule, emit, rules};
use xlower_machine::Width::*;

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
    jump_table:    Switch [(reg index)]                                => 5, {
        let address = s.jump_table_entry(index, Op::SignExtend64.id(), Op::Add.id());
        emit!(s, Op::JumpTable, W64, address);
    };
    jump_indirect: JumpIndirect [(reg address)]                        => 1, emit!(s, Op::JumpIndirect, W64, address);
    jump_loaded:   JumpIndirect [(load m)]                             => 2, emit!(s, Op::JumpIndirect, W64, m);
};
