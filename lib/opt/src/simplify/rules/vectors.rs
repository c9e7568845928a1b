//! The rules for vectors.

use super::{Change, Match};
use smallvec::SmallVec;
use xlower_ir::Opcode::{self, *};
use xlower_ir::{Builder, Lanes, Type, evaluate_vector};

pub(super) fn fold_vector(m: &mut Match) -> Option<Change> {
    let function = &mut *m.simplifier.function;
    let args: SmallVec<[_; 3]> =
        function.args(m.inst).iter().map(|&arg| function.contents(arg)).collect::<Option<_>>()?;
    let (contents, ty) = (evaluate_vector(m.data, &args).ok()?, function.ty(function.result(m.inst)));
    if !ty.is_vector() {
        return m.fold_to(ty, contents.first_word());
    }
    let words = Lanes::new(Type::I64, ty);
    if m.data.opcode == Opcode::Vector && contents.uniform(words).is_none() {
        return None;
    }
    let lanes = m.data.lanes().unwrap_or(words);
    Some(Change::To(Builder::before(function, m.inst).known_vector(lanes, contents.lanes(lanes))))
}

/// A lane that has just been put there, or that an `insert` has left alone.
pub(super) fn extract_known_lane(m: &mut Match) -> Option<Change> {
    let lanes = m.data.lanes()?;
    let position = |index| Some(m.bits(index)? as usize % lanes.count());
    let (data, args) = m.operation(m.arg(0)).filter(|(data, _)| data.lanes() == Some(lanes))?;
    match data.opcode {
        Splat => Some(Change::To(args[0])),
        Opcode::Vector => Some(Change::To(args[position(m.arg(1))?])),
        Insert if position(args[2])? == position(m.arg(1))? => Some(Change::To(args[1])),
        Insert => m.rewrite(m.data, &[args[0], m.arg(1)]),
        _ => None,
    }
}

pub(super) fn half_of_concat(m: &mut Match) -> Option<Change> {
    let halves: [_; 2] = m.operands(m.arg(0), Concat)?;
    Some(Change::To(halves[usize::from(m.data.opcode == HighHalf)]))
}
