//! Float arithmetic and conversions. A constant operand is read from a literal in memory.

use crate::ops::Op;
use xlower_codegen::parts::{exact, from, involves_ref};
use xlower_codegen::{Rule, Selector, emit, rules};
use xlower_ir::{Attr, FloatCond, InstData, Opcode, Type, Value};
use xlower_machine::Width::W64;

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    float_literal:   FAdd | FSub | FMul | FDiv [(reg a) (int k)]  => 1, emit!(s, arithmetic(d), exact(d), s.result(), a, k);
    float_reg:       FAdd | FSub | FMul | FDiv [(reg a) (reg b)]  => 1, emit!(s, arithmetic(d), exact(d), s.result(), a, b);
    float_load:      FAdd | FSub | FMul | FDiv [(reg a) (load m)] => 2, emit!(s, arithmetic(d), exact(d), s.result(), a, m);
    float_load_left: FAdd | FMul [(load m) (reg b)] if s.int(b).is_none() => 2, emit!(s, arithmetic(d), exact(d), s.result(), b, m);
    fneg:            FNeg [(reg a)]                               => 2, emit!(s, Op::FXor, exact(d), s.result(), a, d.ty.sign_bit() as i64);
    fabs:            FAbs [(reg a)]                               => 2, emit!(s, Op::FAnd, exact(d), s.result(), a, !d.ty.sign_bit() as i64);
    sqrt:            Sqrt [(reg a)]                               => 1, emit!(s, Op::Sqrt, exact(d), s.result(), a);
    float_extreme:   Select [(any c) (reg a) (reg b)] if d.ty.is_float() => 1, emit!(s, extreme(s, c, a), exact(d), s.result(), a, b);

    float_resize:    FpExt | FpTrunc [(reg a)]                    => 1, emit!(s, Op::FResize, from(d), s.result(), a);
    int_to_float:    SiToFp [(reg a)]                             => 2, emit!(s, if d.ty == Type::F32 { Op::IntToF32 } else { Op::IntToF64 }, from(d), s.result(), a);
    float_to_int:    FpToSi [(reg a)]                             => 1, emit!(s, if d.ty == Type::I32 { Op::FloatToI32 } else { Op::FloatToI64 }, from(d), s.result(), a);
    reinterpret:     Bitcast [(reg a)] if !involves_ref(d)        => 1, emit!(s, Op::Reinterpret, exact(d), s.result(), a);
    copy_ref:        Bitcast [(reg a)] if involves_ref(d)         => 1, emit!(s, Op::Add, W64, s.result(), a, 0);
    reinterpret_load: Bitcast [(load m)]                          => 2, emit!(s, Op::Load, exact(d), s.result(), m);
};

fn arithmetic(d: InstData) -> Op {
    match d.opcode {
        Opcode::FAdd => Op::FAdd,
        Opcode::FSub => Op::FSub,
        Opcode::FMul => Op::FMul,
        _ => Op::FDiv,
    }
}

/// The only float selects that legalization leaves pick one of the two values that they strictly compare.
fn extreme(s: &Selector, condition: Value, then: Value) -> Op {
    let compare = s.function.def_inst(condition).expect("the condition is a comparison");
    let is_less = s.function.data(compare).attr == Attr::FloatCond(FloatCond::Olt);
    if is_less == (s.function.args(compare)[0] == then) { Op::FMin } else { Op::FMax }
}
