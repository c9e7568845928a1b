//! Legalization has chosen the instructions for vectors. What is left is to fold loads into them.

use crate::ops::Op;
use crate::processor::Features;
use xlower_codegen::{Arg, Rule, Selector, emit, rules};
use xlower_ir::{Address, Attr, Inst, InstData, Value};
use xlower_machine::{MOp, Traits, Width};

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    native:           Native []                                      => 1 + cost_of(s, args(s, inst)), s.emit_native(width(d), args(s, inst).iter().copied());
    native_load:      Native [] if loads_last(s, inst).is_some()     => 2 + cost_of(s, loads_last(s, inst).unwrap().0), {
        let (rest, address) = loads_last(s, inst).unwrap();
        s.emit_native(width(d), rest.iter().map(|&arg| Arg::from(arg)).chain([address.into()]));
    };
    native_load_left: Native [(load m)] if takes_memory(s, d) && op(d).info().traits.contains(Traits::COMMUTES)
                                                                     => 2 + cost_of(s, &args(s, inst)[1..]), s.emit_native(width(d), [Arg::from(args(s, inst)[1]), m.into()]);
    lane_load:        Native [(load m)] if scalar_width(s, inst).is_some() => 2, emit!(s, Op::Load, scalar_width(s, inst).unwrap(), s.result(), m);
    broadcast_load:   Native [(Native (load m))] if broadcasts_loaded(s, inst) => 2, s.emit_native(width(d), [m]);
};

fn op(d: InstData) -> Op {
    let Attr::Native { row, .. } = d.attr else { unreachable!("it is a native instruction") };
    Op::of(MOp(row))
}

fn width(d: InstData) -> Width {
    let Attr::Native { lanes, .. } = d.attr else { unreachable!("it is a native instruction") };
    Width::of(lanes.ty())
}

fn args<'a>(s: &Selector<'a>, inst: Inst) -> &'a [Value] {
    s.function.args(inst)
}

fn cost_of(s: &Selector, values: &[Value]) -> u32 {
    values.iter().map(|&value| s.cost_of(value)).sum()
}

/// Without VEX an operand in memory must be aligned, which only a spill slot is known to be.
fn takes_memory(s: &Selector, d: InstData) -> bool {
    Features::AVX2.are_in(s.unit.target) && op(d).info().operands.last().is_some_and(|last| last.accepts_slot)
}

/// The other operands, and where the last is loaded from.
fn loads_last<'a>(s: &Selector<'a>, inst: Inst) -> Option<(&'a [Value], Address)> {
    let (&last, rest) = args(s, inst).split_last().filter(|_| takes_memory(s, s.function.data(inst)))?;
    Some((rest, s.inner_load(last)?))
}

/// The width of the scalar that this puts in a vector's first lane, if a load can do the same.
fn scalar_width(s: &Selector, inst: Inst) -> Option<Width> {
    let width = Width::of(s.function.ty(args(s, inst)[0]));
    let enters = matches!(op(s.function.data(inst)), Op::MovdIn | Op::MovqIn | Op::Retype);
    (enters && (Width::W32..=Width::W64).contains(&width)).then_some(width)
}

fn broadcasts_loaded(s: &Selector, inst: Inst) -> bool {
    let inner = s.function.def_inst(args(s, inst)[0]).expect("the pattern has matched");
    let read = match op(s.function.data(inst)) {
        Op::Vpbroadcastd => Width::W32,
        Op::Vpbroadcastq => Width::W64,
        _ => return false,
    };
    scalar_width(s, inner) == Some(read)
}
