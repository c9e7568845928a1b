//! The algebraic rules. Each holds for every value of its operands, so none leans on a promise, and what a
//! rule rewrites keeps none. A constant operand goes on the right, and a subtraction of one is an addition.

use super::Simplifier;
use crate::traits::moves_with_frame;
use xlower_ir::Opcode::{self, *};
use xlower_ir::{
    Address, Attr, Body, Inst, InstData, IntCond, Linkage, Literal, Order, Place, SymbolKind, Type, Value,
};

pub enum Change {
    To(Value),
    InPlace,
}

type Rule = fn(&mut Match) -> Option<Change>;

/// The rules for each operation, in the order that they are tried.
#[rustfmt::skip]
fn rules(opcode: Opcode) -> &'static [Rule] {
    match opcode {
        Add => &[constant_right, identity, regroup_constants, undo_subtraction],
        Sub => &[identity, same_operands, subtract_constant, undo_addition],
        Mul => &[constant_right, identity, absorbing, regroup_constants, power_of_two],
        UDiv | URem => &[identity, power_of_two],
        SDiv => &[identity],
        And => &[constant_right, identity, absorbing, same_operands, regroup_constants, needless_mask],
        Or => &[constant_right, identity, absorbing, same_operands, regroup_constants, rotation],
        Xor => &[constant_right, identity, same_operands, regroup_constants, negate_comparison],
        Shl | LShr | AShr => &[identity, add_shifts],
        Rotl | Rotr => &[identity],
        SMin | SMax | UMin | UMax => &[constant_right, same_operands],
        ICmp => &[compare_constant_right, compare_same, compare_extended, compare_truth, compare_difference, compare_choice],
        Select => &[choose_known, choose_truth, choose_by_negation],
        Trunc => &[truncate_conversion, truncate_arithmetic],
        ZExt | SExt => &[extend_twice],
        Bitcast => &[cast_back],
        Branch => &[branch_on_negation],
        Offset => &[fold_address, no_offset],
        Load => &[fold_address, load_constant],
        Store => &[fold_address],
        GetField => &[field_as_load],
        TagOf | ArrayLength => &[header_of_new_object],
        CCall | Call | TailCall => &[call_directly],
        _ => &[],
    }
}

pub(super) fn apply(simplifier: &mut Simplifier, inst: Inst) -> Option<Change> {
    let data = simplifier.function.data(inst);
    let mut found = Match { simplifier, inst, data, ty: data.ty };
    rules(data.opcode).iter().find_map(|rule| rule(&mut found))
}

/// The instruction that a rule is tried on.
struct Match<'a, 'b> {
    simplifier: &'a mut Simplifier<'b>,
    inst: Inst,
    data: InstData,
    ty: Type,
}

impl Match<'_, '_> {
    fn arg(&self, position: usize) -> Value {
        self.simplifier.function.args(self.inst)[position]
    }

    fn bits(&self, value: Value) -> Option<u64> {
        self.simplifier.function.bits(value)
    }

    fn type_of(&self, value: Value) -> Type {
        self.simplifier.function.ty(value)
    }

    /// The operation whose only result the value is, if its operands are still what they were.
    fn operation(&self, value: Value) -> Option<(InstData, &[Value])> {
        let function = &*self.simplifier.function;
        let inst = function.def_inst(value).filter(|&inst| function.results(inst).len() == 1)?;
        let may_move = |&arg: &Value| self.simplifier.frame_may_move && moves_with_frame(function, arg);
        (!function.args(inst).iter().any(may_move)).then(|| (function.data(inst), function.args(inst)))
    }

    fn operands<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        self.operation(value).filter(|(data, _)| data.opcode == opcode)?.1.try_into().ok()
    }

    /// `x` and `k`, if the value is `opcode x, k` for a constant.
    fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
        let [x, k] = self.operands(value, opcode)?;
        Some((x, self.bits(k)?))
    }

    /// How the value was extended, and from what.
    fn extension(&self, value: Value) -> Option<(Opcode, Value)> {
        self.operation(value)
            .filter(|(data, _)| matches!(data.opcode, ZExt | SExt))
            .map(|(data, args)| (data.opcode, args[0]))
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.simplifier.function.constant(ty, bits)
    }

    fn fold_to(&mut self, ty: Type, bits: u64) -> Option<Change> {
        Some(Change::To(self.constant(ty, bits)))
    }

    fn make(&mut self, data: InstData, args: &[Value]) -> Value {
        self.simplifier.make(self.inst, data, args)
    }

    fn rewrite(&mut self, data: InstData, args: &[Value]) -> Option<Change> {
        self.simplifier.function.rewrite_inst(self.inst, data, args);
        Some(Change::InPlace)
    }

    fn rewrite_with(&mut self, opcode: Opcode, x: Value, bits: u64) -> Option<Change> {
        let args = [x, self.constant(self.type_of(x), bits)];
        self.rewrite(InstData::new(opcode, self.type_of(x)), &args)
    }

    fn compare(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Change> {
        self.rewrite(InstData::new(ICmp, self.type_of(a)).with(Attr::IntCond(cond)), &[a, b])
    }

    fn convert(&mut self, opcode: Opcode, value: Value) -> Option<Change> {
        match self.type_of(value) {
            from if from == self.ty => Some(Change::To(value)),
            from => self.rewrite(InstData::new(opcode, self.ty).with(Attr::From(from)), &[value]),
        }
    }

    /// An `i1`, or its negation.
    fn truth(&mut self, value: Value, is_kept: bool) -> Option<Change> {
        if is_kept { Some(Change::To(value)) } else { self.rewrite_with(Xor, value, 1) }
    }

    fn cond(&self) -> IntCond {
        let Attr::IntCond(cond) = self.data.attr else { unreachable!("it is an `icmp`") };
        cond
    }

    /// For an `eq` or a `ne`: which of them it is.
    fn is_eq(&self) -> Option<bool> {
        matches!(self.cond(), IntCond::Eq | IntCond::Ne).then(|| self.cond() == IntCond::Eq)
    }
}

// ---- Arithmetic

fn constant_right(m: &mut Match) -> Option<Change> {
    m.bits(m.arg(0))?;
    m.rewrite(m.data, &[m.arg(1), m.arg(0)])
}

fn identity(m: &mut Match) -> Option<Change> {
    let neutral = match m.data.opcode {
        Mul | UDiv | SDiv => 1,
        And => m.ty.mask(),
        URem => return None,
        _ => 0,
    };
    (m.bits(m.arg(1))? == neutral).then(|| Change::To(m.arg(0)))
}

fn absorbing(m: &mut Match) -> Option<Change> {
    let absorbing = if m.data.opcode == Or { m.ty.mask() } else { 0 };
    (m.bits(m.arg(1))? == absorbing).then(|| Change::To(m.arg(1)))
}

fn same_operands(m: &mut Match) -> Option<Change> {
    match m.data.opcode {
        _ if m.arg(0) != m.arg(1) => None,
        Sub | Xor => m.fold_to(m.ty, 0),
        _ => Some(Change::To(m.arg(0))),
    }
}

/// `(x + 1) + 2` is `x + 3`.
fn regroup_constants(m: &mut Match) -> Option<Change> {
    let (outer, (x, inner)) = (m.bits(m.arg(1))?, m.with_constant(m.arg(0), m.data.opcode)?);
    let xlower_ir::Outcome::Value(both) = xlower_ir::evaluate(m.data, &[inner, outer])? else { return None };
    m.rewrite_with(m.data.opcode, x, both)
}

fn subtract_constant(m: &mut Match) -> Option<Change> {
    m.rewrite_with(Add, m.arg(0), m.bits(m.arg(1))?.wrapping_neg())
}

/// `(x - y) + y` is `x`.
fn undo_subtraction(m: &mut Match) -> Option<Change> {
    [(m.arg(0), m.arg(1)), (m.arg(1), m.arg(0))].into_iter().find_map(|(difference, other)| {
        m.operands(difference, Sub).filter(|&[_, y]| y == other).map(|[x, _]| Change::To(x))
    })
}

/// `(x + y) - y` is `x`.
fn undo_addition(m: &mut Match) -> Option<Change> {
    let [x, y] = m.operands(m.arg(0), Add)?;
    [(x, y), (y, x)].into_iter().find(|&(_, gone)| gone == m.arg(1)).map(|(kept, _)| Change::To(kept))
}

fn power_of_two(m: &mut Match) -> Option<Change> {
    let power = m.bits(m.arg(1)).filter(|bits| bits.is_power_of_two() && m.ty != Type::I1)?;
    match m.data.opcode {
        Mul => m.rewrite_with(Shl, m.arg(0), power.ilog2().into()),
        UDiv => m.rewrite_with(LShr, m.arg(0), power.ilog2().into()),
        _ => m.rewrite_with(And, m.arg(0), power - 1),
    }
}

/// A mask that keeps every bit that may be set.
fn needless_mask(m: &mut Match) -> Option<Change> {
    let (mask, (data, args)) = (m.bits(m.arg(1))?, m.operation(m.arg(0))?);
    let possible = match data.opcode {
        ZExt => m.type_of(args[0]).mask(),
        LShr => m.ty.mask() >> (m.bits(args[1])? % u64::from(m.ty.bits())),
        _ => return None,
    };
    (possible & !mask == 0).then(|| Change::To(m.arg(0)))
}

fn add_shifts(m: &mut Match) -> Option<Change> {
    let (outer, (x, inner)) = (m.bits(m.arg(1))?, m.with_constant(m.arg(0), m.data.opcode)?);
    let both = outer.checked_add(inner).filter(|&both| both < m.ty.bits().into())?;
    m.rewrite_with(m.data.opcode, x, both)
}

/// `x << k | x >> (width - k)`.
fn rotation(m: &mut Match) -> Option<Change> {
    let halves = |(left, right)| Some((m.with_constant(left, Shl)?, m.with_constant(right, LShr)?));
    let ((x, up), (y, down)) = [(m.arg(0), m.arg(1)), (m.arg(1), m.arg(0))].into_iter().find_map(halves)?;
    let width = u64::from(m.ty.bits());
    (x == y && (1..width).contains(&up) && down == width - up).then(|| m.rewrite_with(Rotl, x, up))?
}

// ---- Comparisons and choices

fn negate_comparison(m: &mut Match) -> Option<Change> {
    let (data, &[a, b]) = m.operation(m.arg(0)).filter(|_| m.bits(m.arg(1)) == Some(1))? else { return None };
    let Attr::IntCond(cond) = data.attr else { return None };
    m.compare(cond.negated(), a, b)
}

fn compare_constant_right(m: &mut Match) -> Option<Change> {
    m.bits(m.arg(0))?;
    m.compare(m.cond().swapped(), m.arg(1), m.arg(0))
}

fn compare_same(m: &mut Match) -> Option<Change> {
    use IntCond::*;
    (m.arg(0) == m.arg(1))
        .then(|| m.fold_to(Type::I1, matches!(m.cond(), Eq | Sle | Sge | Ule | Uge).into()))?
}

/// Compares values as they were before they were extended alike. A constant counts if it is such an extension.
fn compare_extended(m: &mut Match) -> Option<Change> {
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

fn compare_truth(m: &mut Match) -> Option<Change> {
    let truth = m.bits(m.arg(1)).filter(|_| m.ty == Type::I1)?;
    m.truth(m.arg(0), m.is_eq()? == (truth == 1))
}

/// `a - b == 0` is `a == b`.
fn compare_difference(m: &mut Match) -> Option<Change> {
    m.is_eq().filter(|_| m.bits(m.arg(1)) == Some(0))?;
    let [a, b] = m.operands(m.arg(0), Sub).or_else(|| m.operands(m.arg(0), Xor))?;
    m.compare(m.cond(), a, b)
}

/// Comparing a choice between two constants with a third only tells the choice.
fn compare_choice(m: &mut Match) -> Option<Change> {
    let ([condition, first, second], other) = (m.operands(m.arg(0), Select)?, m.bits(m.arg(1))?);
    let holds =
        |arm| Some(xlower_ir::evaluate(m.data, &[m.bits(arm)?, other])? == xlower_ir::Outcome::Value(1));
    match (holds(first)?, holds(second)?) {
        (first, second) if first == second => m.fold_to(Type::I1, first.into()),
        (first, _) => m.truth(condition, first),
    }
}

fn choose_known(m: &mut Match) -> Option<Change> {
    let takes_first = if m.arg(1) == m.arg(2) { 1 } else { m.bits(m.arg(0))? };
    Some(Change::To(m.arg(if takes_first == 1 { 1 } else { 2 })))
}

fn choose_truth(m: &mut Match) -> Option<Change> {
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

fn choose_by_negation(m: &mut Match) -> Option<Change> {
    let (condition, 1) = m.with_constant(m.arg(0), Xor)? else { return None };
    m.rewrite(m.data, &[condition, m.arg(2), m.arg(1)])
}

fn branch_on_negation(m: &mut Match) -> Option<Change> {
    let (condition, 1) = m.with_constant(m.arg(0), Xor)? else { return None };
    m.simplifier.function.swap_edges(m.simplifier.function.block_of(m.inst)?);
    m.rewrite(m.data, &[condition])
}

// ---- Conversions

fn truncate_conversion(m: &mut Match) -> Option<Change> {
    let (data, &[x]) =
        m.operation(m.arg(0)).filter(|(data, _)| matches!(data.opcode, Trunc | ZExt | SExt))?
    else {
        return None;
    };
    m.convert(if m.type_of(x).bits() > m.ty.bits() { Trunc } else { data.opcode }, x)
}

/// The low bits of these depend only on the low bits of their operands. Narrower arithmetic than 32 bits is slow.
fn truncate_arithmetic(m: &mut Match) -> Option<Change> {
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

fn extend_twice(m: &mut Match) -> Option<Change> {
    let (first, x) = m.extension(m.arg(0)).filter(|&(first, _)| first == ZExt || m.data.opcode == SExt)?;
    m.convert(first, x)
}

/// The bits of a `ref` are good only for the moment, so its casts stay.
fn cast_back(m: &mut Match) -> Option<Change> {
    let [x] = m.operands(m.arg(0), Bitcast)?;
    let is_stable = ![m.ty, m.type_of(m.arg(0))].contains(&Type::Ref);
    (is_stable && m.type_of(x) == m.ty).then_some(Change::To(x))
}

// ---- Addresses, objects and calls

/// Moves constants, and a scale, from the base and the index into the operand.
fn fold_address(m: &mut Match) -> Option<Change> {
    let (function, Attr::Memory { order, .. }) = (&*m.simplifier.function, m.data.attr) else { return None };
    let old = function.address(m.inst)?;
    let moved = |by: i64, scale: u16| {
        i32::try_from(by.checked_mul(scale.into())?.checked_add(old.offset.into())?).ok()
    };
    let inner = function
        .def_inst(old.base)
        .filter(|&inst| function.data(inst).opcode == Offset)
        .and_then(|inst| function.address(inst));
    let new = match (inner, old.index) {
        (Some(Address { base, index: None, offset }), _) => {
            Address { base, offset: moved(offset.into(), 1)?, ..old }
        }
        (_, Some((index, scale))) if let Some(by) = function.signed(index) => {
            Address::new(old.base, moved(by, scale)?)
        }
        (_, Some((index, scale))) if let Some((x, by)) = m.with_constant(index, Add) => {
            Address { index: Some((x, scale)), offset: moved(by as i64, scale)?, ..old }
        }
        (_, Some((index, scale @ ..=4))) if let Some((x, count @ ..=3)) = m.with_constant(index, Shl) => {
            Address {
                index: Some((x, Some(scale << count).filter(|scale| [2, 4, 8].contains(scale))?)),
                ..old
            }
        }
        _ => return None,
    };
    let stored = &function.args(m.inst)[..m.data.opcode.info().args.len()];
    let args: smallvec::SmallVec<[Value; 3]> =
        stored.iter().copied().chain([new.base]).chain(new.index.map(|(index, _)| index)).collect();
    m.rewrite(
        m.data.with(Attr::Memory {
            order,
            scale: new.index.map_or(0, |(_, scale)| scale),
            offset: new.offset,
        }),
        &args,
    )
}

/// Reads a `const` datum or static object, which is how a static closure's function becomes known.
fn load_constant(m: &mut Match) -> Option<Change> {
    let (module, at) =
        (m.simplifier.module, m.simplifier.function.address(m.inst).filter(|at| at.index.is_none())?);
    let (InstData { opcode: Opcode::Address | StaticRef, attr: Attr::Symbol(symbol), .. }, _) =
        m.operation(at.base)?
    else {
        return None;
    };
    let declared = module.symbol(symbol);
    let (Body::Data(data), SymbolKind::Data { constant: true, .. }) = (&declared.body, declared.kind) else {
        return None;
    };
    if declared.linkage == Linkage::Weak || !matches!(m.data.attr, Attr::Memory { order: Order::Plain, .. }) {
        return None;
    }
    match data.scalar_at(&module.layouts, at.offset.try_into().ok()?, m.ty)? {
        Literal::Bits(bits) => m.fold_to(m.ty, bits),
        Literal::Address { place: Place::Symbol(target), addend: 0 } if m.ty == Type::Ptr => {
            m.rewrite(InstData::untyped(Opcode::Address).with(Attr::Symbol(target)), &[])
        }
        _ => None,
    }
}

fn no_offset(m: &mut Match) -> Option<Change> {
    (m.simplifier.function.address(m.inst)? == Address::new(m.arg(0), 0)).then(|| Change::To(m.arg(0)))
}

fn field_as_load(m: &mut Match) -> Option<Change> {
    let attr = Attr::Memory { order: Order::Plain, scale: 8, offset: 0 };
    m.rewrite(InstData::new(Load, m.ty).with(attr), &[m.arg(0), m.arg(1)])
}

fn header_of_new_object(m: &mut Match) -> Option<Change> {
    let (data, args) = m.operation(m.arg(0))?;
    let tag = match (m.data.opcode, data.opcode, data.attr) {
        (ArrayLength, AllocArray | AllocPinned, _) => return Some(Change::To(args[0])),
        (TagOf, _, Attr::Variant(tag)) => tag,
        (TagOf, StaticRef, Attr::Symbol(symbol)) => {
            let data = m.simplifier.module.symbol(symbol);
            data.object_tag.filter(|_| data.linkage != Linkage::Weak)?
        }
        _ => return None,
    };
    m.fold_to(Type::I32, tag.into())
}

fn call_directly(m: &mut Match) -> Option<Change> {
    let Attr::Signature(signature) = m.data.attr else { return None };
    let (InstData { opcode: Opcode::Address, attr: attr @ Attr::Symbol(callee), .. }, _) =
        m.operation(m.arg(0))?
    else {
        return None;
    };
    let callee = m.simplifier.module.symbol(callee);
    let is_same = callee.signature() == Some(signature)
        && !callee.function_flags().contains(xlower_ir::FunctionFlags::RETURNS_TWICE);
    let args = m.simplifier.function.args(m.inst)[1..].to_vec();
    is_same.then(|| m.rewrite(m.data.with(attr), &args))?
}
