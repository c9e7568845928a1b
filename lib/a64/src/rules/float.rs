//! Float arithmetic, conversions and vectors. The hardware saturates as the IR does.

use crate::ops::Op;
use xlower_codegen::parts::{exact, from, involves_ref};
use xlower_codegen::{Rule, emit, rules};
use xlower_ir::{Attr, InstData, Opcode};
use xlower_machine::Width::{self, *};

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    float_binary:     FAdd | FSub | FMul | FDiv [(reg a) (reg b)] => 1, emit!(s, operation(d), exact(d), s.result(), a, b);
    float_unary:      FNeg | FAbs | Sqrt | FpExt | FpTrunc [(reg a)] => 1, emit!(s, operation(d), exact(d), s.result(), a);
    int_to_float:     SiToFp | UiToFp [(reg a)]                   => 1, emit!(s, operation(d), from(d), s.result(), a);
    float_to_int:     FpToSi | FpToUi [(reg a)]                   => 1, emit!(s, operation(d), exact(d), s.result(), a);
    reinterpret:      Bitcast [(reg a)] if !involves_ref(d)       => 1, emit!(s, Op::Reinterpret, exact(d), s.result(), a);
    copy_ref:         Bitcast [(reg a)] if involves_ref(d)        => 1, emit!(s, Op::Add, W64, s.result(), a, 0);
    native:           Native []                                   => 1, s.emit_native(lane_width(d), s.function.args(inst).iter().copied());
    reinterpret_load: Bitcast [(load m)]                          => 2, emit!(s, Op::Load, exact(d), s.result(), m);
};

fn lane_width(d: InstData) -> Width {
    let Attr::Native { lanes, .. } = d.attr else { unreachable!("it is a native instruction") };
    Width::of(lanes.lane())
}

fn operation(d: InstData) -> Op {
    match d.opcode {
        Opcode::FAdd => Op::FAdd,
        Opcode::FSub => Op::FSub,
        Opcode::FMul => Op::FMul,
        Opcode::FDiv => Op::FDiv,
        Opcode::FNeg => Op::FNeg,
        Opcode::FAbs => Op::FAbs,
        Opcode::Sqrt => Op::Sqrt,
        Opcode::FpExt => Op::FExtend,
        Opcode::FpTrunc => Op::FRound,
        Opcode::SiToFp if exact(d) == W32 => Op::SignedToF32,
        Opcode::SiToFp => Op::SignedToF64,
        Opcode::UiToFp if exact(d) == W32 => Op::UnsignedToF32,
        Opcode::UiToFp => Op::UnsignedToF64,
        Opcode::FpToSi if from(d) == W32 => Op::F32ToSigned,
        Opcode::FpToSi => Op::F64ToSigned,
        _ if from(d) == W32 => Op::F32ToUnsigned,
        _ => Op::F64ToUnsigned,
    }
}
