//! The rules for addresses, objects and calls.

use super::{Change, Match};
use crate::objects::{known_tag, without_casts};
use xlower_ir::Opcode::{self, *};
use xlower_ir::{
    Address, Attr, Body, InstData, Linkage, Literal, Order, Place, Promises, SymbolKind, Type, Value,
};

/// Moves constants, and a scale, from the base and the index into the operand.
pub(super) fn fold_address(m: &mut Match) -> Option<Change> {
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
pub(super) fn load_constant(m: &mut Match) -> Option<Change> {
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

pub(super) fn no_offset(m: &mut Match) -> Option<Change> {
    (m.simplifier.function.address(m.inst)? == Address::new(m.arg(0), 0)).then(|| Change::To(m.arg(0)))
}

pub(super) fn field_as_load(m: &mut Match) -> Option<Change> {
    let attr = Attr::Memory { order: Order::Plain, scale: 8, offset: 0 };
    m.rewrite(InstData::new(Load, m.ty).with(attr), &[m.arg(0), m.arg(1)])
}

pub(super) fn header_of_new_object(m: &mut Match) -> Option<Change> {
    if m.data.opcode == TagOf {
        return m.fold_to(Type::I32, known_tag(m.simplifier.module, m.simplifier.function, m.arg(0))?.into());
    }
    let (data, args) = m.operation(without_casts(m.simplifier.function, m.arg(0)))?;
    matches!(data.opcode, AllocArray | AllocPinned | MakeArray).then(|| Change::To(args[0]))
}

pub(super) fn load_from_immutable_object(m: &mut Match) -> Option<Change> {
    let Attr::Memory { order: Order::Plain, scale: 0, offset } = m.data.attr else { return None };
    m.operation(m.arg(0))
        .filter(|(data, _)| data.opcode == MakeTagged && data.promises.contains(Promises::IMMUTABLE))?;
    let function = &*m.simplifier.function;
    let (_, field) =
        function.fields(function.def_inst(m.arg(0))?).find(|&(at, _)| at as i64 == offset.into())?;
    (m.type_of(field) == m.ty).then_some(Change::To(field))
}

pub(super) fn field_of_new_object(m: &mut Match) -> Option<Change> {
    let (module, function) = (m.simplifier.module, &*m.simplifier.function);
    crate::objects::known_field(module, function, m.arg(0), m.data).map(Change::To)
}

pub(super) fn cast_once(m: &mut Match) -> Option<Change> {
    let function = &*m.simplifier.function;
    match without_casts(function, m.arg(0)) {
        value if Attr::Type(function.value_type(value)) == m.data.attr => Some(Change::To(value)),
        value => (value != m.arg(0)).then(|| m.rewrite(m.data, &[value]))?,
    }
}

/// Calls a closure as what it was before any casts, and that of a top-level function by its name.
pub(super) fn apply_directly(m: &mut Match) -> Option<Change> {
    let (module, function) = (m.simplifier.module, &*m.simplifier.function);
    let closure = without_casts(function, m.arg(0));
    let ty = function.value_type(closure);
    let mut args =
        module.is_subtype(ty, function.value_type(m.arg(0))).then(|| function.args(m.inst).to_vec())?;
    if let Some((InstData { opcode: Closure, attr, .. }, _)) = m.operation(closure) {
        let opcode = if m.data.opcode == Apply { Call } else { TailCall };
        return m.rewrite(InstData { opcode, attr, ..m.data }, &args[1..]);
    }
    (std::mem::replace(&mut args[0], closure) != closure)
        .then(|| m.rewrite(m.data.with(Attr::Type(ty)), &args))?
}

pub(super) fn call_directly(m: &mut Match) -> Option<Change> {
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
