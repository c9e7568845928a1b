//! The rules for arithmetic and conversions.

use super::{Change, Match};
use xlower_ir::Opcode::*;
use xlower_ir::{InstData, Promises, Type};

pub(super) fn constant_right(m: &mut Match) -> Option<Change> {
    m.bits(m.arg(0))?;
    m.rewrite(m.data, &[m.arg(1), m.arg(0)])
}

pub(super) fn identity(m: &mut Match) -> Option<Change> {
    let neutral = match m.data.opcode {
        Mul | UDiv | SDiv => 1,
        And => m.ty.mask(),
        URem => return None,
        _ => 0,
    };
    (m.bits(m.arg(1))? == neutral).then(|| Change::To(m.arg(0)))
}

pub(super) fn absorbing(m: &mut Match) -> Option<Change> {
    let absorbing = if m.data.opcode == Or { m.ty.mask() } else { 0 };
    (m.bits(m.arg(1))? == absorbing).then(|| Change::To(m.arg(1)))
}

pub(super) fn same_operands(m: &mut Match) -> Option<Change> {
    match m.data.opcode {
        _ if m.arg(0) != m.arg(1) => None,
        Sub | Xor => m.fold_to(m.ty, 0),
        _ => Some(Change::To(m.arg(0))),
    }
}

/// `(x + 1) + 2` is `x + 3`.
pub(super) fn regroup_constants(m: &mut Match) -> Option<Change> {
    let (outer, (x, inner)) = (m.bits(m.arg(1))?, m.with_constant(m.arg(0), m.data.opcode)?);
    let xlower_ir::Outcome::Value(both) = xlower_ir::evaluate(m.data, &[inner, outer])? else { return None };
    m.rewrite_with(m.data.opcode, x, both)
}

pub(super) fn subtract_constant(m: &mut Match) -> Option<Change> {
    let bits = m.bits(m.arg(1))?;
    let kept = if bits == m.ty.sign_bit() { Promises::empty() } else { Promises::NSW };
    m.rewrite_keeping(kept, Add, m.arg(0), bits.wrapping_neg())
}

/// `(x - y) + y` is `x`.
pub(super) fn undo_subtraction(m: &mut Match) -> Option<Change> {
    [(m.arg(0), m.arg(1)), (m.arg(1), m.arg(0))].into_iter().find_map(|(difference, other)| {
        m.operands(difference, Sub).filter(|&[_, y]| y == other).map(|[x, _]| Change::To(x))
    })
}

/// `(x + y) - y` is `x`.
pub(super) fn undo_addition(m: &mut Match) -> Option<Change> {
    let [x, y] = m.operands(m.arg(0), Add)?;
    [(x, y), (y, x)].into_iter().find(|&(_, gone)| gone == m.arg(1)).map(|(kept, _)| Change::To(kept))
}

pub(super) fn power_of_two(m: &mut Match) -> Option<Change> {
    let power = m.bits(m.arg(1)).filter(|bits| bits.is_power_of_two() && m.ty != Type::I1)?;
    match m.data.opcode {
        Mul if power == m.ty.sign_bit() => m.rewrite_with(Shl, m.arg(0), power.ilog2().into()),
        Mul => m.rewrite_keeping(Promises::NSW | Promises::NUW, Shl, m.arg(0), power.ilog2().into()),
        UDiv => m.rewrite_with(LShr, m.arg(0), power.ilog2().into()),
        _ => m.rewrite_with(And, m.arg(0), power - 1),
    }
}

/// A division that cannot trap may go if it is unused.
pub(super) fn harmless_divisor(m: &mut Match) -> Option<Change> {
    crate::divisions::harmless_divisor(m.simplifier.function, m.inst)?;
    let unchecked = m.data.promising(m.data.promises | Promises::UNCHECKED);
    (unchecked != m.data).then(|| m.rewrite(unchecked, &[m.arg(0), m.arg(1)]))?
}

/// A mask that keeps every bit that may be set.
pub(super) fn needless_mask(m: &mut Match) -> Option<Change> {
    let (mask, (data, args)) = (m.bits(m.arg(1))?, m.operation(m.arg(0))?);
    let possible = match data.opcode {
        ZExt => m.type_of(args[0]).mask(),
        LShr => m.ty.mask() >> (m.bits(args[1])? % u64::from(m.ty.bits())),
        _ => return None,
    };
    (possible & !mask == 0).then(|| Change::To(m.arg(0)))
}

pub(super) fn add_shifts(m: &mut Match) -> Option<Change> {
    let (outer, (x, inner)) = (m.bits(m.arg(1))?, m.with_constant(m.arg(0), m.data.opcode)?);
    let both = outer.checked_add(inner).filter(|&both| both < m.ty.bits().into())?;
    m.rewrite_with(m.data.opcode, x, both)
}

/// `x << k | x >> (width - k)`.
pub(super) fn rotation(m: &mut Match) -> Option<Change> {
    let halves = |(left, right)| Some((m.with_constant(left, Shl)?, m.with_constant(right, LShr)?));
    let ((x, up), (y, down)) = [(m.arg(0), m.arg(1)), (m.arg(1), m.arg(0))].into_iter().find_map(halves)?;
    let width = u64::from(m.ty.bits());
    (x == y && (1..width).contains(&up) && down == width - up).then(|| m.rewrite_with(Rotl, x, up))?
}

pub(super) fn truncate_conversion(m: &mut Match) -> Option<Change> {
    let (data, &[x]) =
        m.operation(m.arg(0)).filter(|(data, _)| matches!(data.opcode, Trunc | ZExt | SExt))?
    else {
        return None;
    };
    m.convert(if m.type_of(x).bits() > m.ty.bits() { Trunc } else { data.opcode }, x)
}

/// The low bits of these depend only on the low bits of their operands. Narrower arithmetic than 32 bits is slow.
pub(super) fn truncate_arithmetic(m: &mut Match) -> Option<Change> {
    let (data, &[a, b]) =
        m.operation(m.arg(0)).filter(|(data, _)| matches!(data.opcode, Add | Sub | Mul | And | Or | Xor))?
    else {
        return None;
    };
    let is_narrow = |value| {
        m.bits(value).is_some() || m.extension(value).is_some_and(|(_, from)| m.type_of(from) == m.ty)
    };
    (m.ty == Type::I32 && is_narrow(a) && is_narrow(b)).then(|| {
        let args = [a, b].map(|value| m.make(m.data, &[value]));
        m.rewrite(InstData::new(data.opcode, m.ty), &args)
    })?
}

pub(super) fn extend_twice(m: &mut Match) -> Option<Change> {
    let (first, x) = m.extension(m.arg(0)).filter(|&(first, _)| first == ZExt || m.data.opcode == SExt)?;
    m.convert(first, x)
}

/// The bits of a `ref` are good only for the moment, so its casts stay.
pub(super) fn cast_back(m: &mut Match) -> Option<Change> {
    let [x] = m.operands(m.arg(0), Bitcast)?;
    let is_stable = ![m.ty, m.type_of(m.arg(0))].contains(&Type::Ref);
    (is_stable && m.type_of(x) == m.ty).then_some(Change::To(x))
}
