//! The rules for comparisons and choices.

use super::{Change, Match};
use xlower_ir::Opcode::*;
use xlower_ir::{Attr, InstData, IntCond, Type};

pub(super) fn negate_comparison(m: &mut Match) -> Option<Change> {
    let (data, &[a, b]) = m.operation(m.arg(0)).filter(|_| m.bits(m.arg(1)) == Some(1))? else { return None };
    let Attr::IntCond(cond) = data.attr else { return None };
    m.compare(cond.negated(), a, b)
}

pub(super) fn compare_constant_right(m: &mut Match) -> Option<Change> {
    m.bits(m.arg(0))?;
    m.compare(m.cond().swapped(), m.arg(1), m.arg(0))
}

pub(super) fn compare_same(m: &mut Match) -> Option<Change> {
    use IntCond::*;
    (m.arg(0) == m.arg(1))
        .then(|| m.fold_to(Type::I1, matches!(m.cond(), Eq | Sle | Sge | Ule | Uge).into()))?
}

/// Compares values as they were before they were extended alike. A constant counts if it is such an extension.
pub(super) fn compare_extended(m: &mut Match) -> Option<Change> {
    use IntCond::*;
    let (how, a) = m.extension(m.arg(0))?;
    let narrow = m.type_of(a);
    let extended = |bits: u64| {
        if how == SExt { narrow.sign_extend(bits) as u64 & m.ty.mask() } else { bits & narrow.mask() }
    };
    let b = match m.bits(m.arg(1)) {
        Some(bits) if extended(bits) == bits => m.constant(narrow, bits),
        Some(_) => return m.fold_to(Type::I1, (!m.is_eq()?).into()),
        None => m.extension(m.arg(1)).filter(|&(other, b)| other == how && m.type_of(b) == narrow)?.1,
    };
    let cond = match (how, m.cond()) {
        (ZExt, Slt) => Ult,
        (ZExt, Sle) => Ule,
        (ZExt, Sgt) => Ugt,
        (ZExt, Sge) => Uge,
        (_, cond) => cond,
    };
    m.compare(cond, a, b)
}

pub(super) fn compare_truth(m: &mut Match) -> Option<Change> {
    let truth = m.bits(m.arg(1)).filter(|_| m.ty == Type::I1)?;
    m.truth(m.arg(0), m.is_eq()? == (truth == 1))
}

/// `a - b == 0` is `a == b`.
pub(super) fn compare_difference(m: &mut Match) -> Option<Change> {
    m.is_eq().filter(|_| m.bits(m.arg(1)) == Some(0))?;
    let [a, b] = m.operands(m.arg(0), Sub).or_else(|| m.operands(m.arg(0), Xor))?;
    m.compare(m.cond(), a, b)
}

/// Comparing a choice between two constants with a third only tells the choice.
pub(super) fn compare_choice(m: &mut Match) -> Option<Change> {
    let ([condition, first, second], other) = (m.operands(m.arg(0), Select)?, m.bits(m.arg(1))?);
    let holds =
        |arm| Some(xlower_ir::evaluate(m.data, &[m.bits(arm)?, other])? == xlower_ir::Outcome::Value(1));
    match (holds(first)?, holds(second)?) {
        (first, second) if first == second => m.fold_to(Type::I1, first.into()),
        (first, _) => m.truth(condition, first),
    }
}

pub(super) fn choose_known(m: &mut Match) -> Option<Change> {
    let takes_first = if m.arg(1) == m.arg(2) { 1 } else { m.bits(m.arg(0))? };
    Some(Change::To(m.arg(if takes_first == 1 { 1 } else { 2 })))
}

pub(super) fn choose_truth(m: &mut Match) -> Option<Change> {
    match (m.ty, m.bits(m.arg(1)), m.bits(m.arg(2))) {
        (ty, Some(1), Some(0)) if ty.is_int() => m.convert(ZExt, m.arg(0)),
        (Type::I1, _, Some(0)) => m.rewrite(InstData::new(And, m.ty), &[m.arg(0), m.arg(1)]),
        (Type::I1, Some(1), _) => m.rewrite(InstData::new(Or, m.ty), &[m.arg(0), m.arg(2)]),
        (ty, Some(0), Some(1)) if ty.is_int() => {
            let args = [m.arg(0), m.constant(Type::I1, 1)];
            let negation = m.make(InstData::new(Xor, Type::I1), &args);
            m.convert(ZExt, negation)
        }
        _ => None,
    }
}

pub(super) fn choose_by_negation(m: &mut Match) -> Option<Change> {
    let (condition, 1) = m.with_constant(m.arg(0), Xor)? else { return None };
    m.rewrite(m.data, &[condition, m.arg(2), m.arg(1)])
}

pub(super) fn branch_on_negation(m: &mut Match) -> Option<Change> {
    let (condition, 1) = m.with_constant(m.arg(0), Xor)? else { return None };
    m.simplifier.function.swap_edges(m.simplifier.function.block_of(m.inst)?);
    m.rewrite(m.data, &[condition])
}
