//! Every scalar operation at every type, read off the opcode table.

use xlower_ir::{Attr, FloatCond, InstData, IntCond, Opcode, Shape, Slot, Type, evaluate};

pub fn scalar_opcodes() -> impl Iterator<Item = Opcode> {
    let is_scalar =
        |&opcode: &Opcode| instances(opcode).iter().any(|&inst| evaluate(inst, &[0; 3]).is_some());
    Opcode::ALL.iter().copied().filter(is_scalar)
}

/// The opcode with each type, condition and conversion that it allows.
pub fn instances(opcode: Opcode) -> Vec<InstData> {
    let info = opcode.info();
    let attrs = |ty| -> Vec<Attr> {
        match info.shape {
            Shape::IntCompare => conditions(ty).iter().copied().map(Attr::IntCond).collect(),
            Shape::FloatCompare => FloatCond::ALL.iter().copied().map(Attr::FloatCond).collect(),
            Shape::Convert => types(|from| opcode.converts(from, ty)).into_iter().map(Attr::From).collect(),
            _ => vec![Attr::None],
        }
    };
    let at_type = |ty| attrs(ty).into_iter().map(move |attr| InstData::new(opcode, ty).with(attr));
    types(|ty| info.class.contains(ty)).into_iter().flat_map(at_type).collect()
}

/// A `ref` may move, so it has no order.
pub fn conditions(ty: Type) -> &'static [IntCond] {
    if ty == Type::Ref { &[IntCond::Eq, IntCond::Ne] } else { IntCond::ALL }
}

/// Only scalars.
pub fn types(keep: impl Fn(Type) -> bool) -> Vec<Type> {
    Type::ALL.iter().copied().filter(|&ty| !ty.is_vector() && keep(ty)).collect()
}

pub fn arg_types(inst: InstData) -> Vec<Type> {
    slot_types(inst, inst.opcode.info().args)
}

pub fn result_types(inst: InstData) -> Vec<Type> {
    slot_types(inst, inst.opcode.info().results)
}

fn slot_types(inst: InstData, slots: &[Slot]) -> Vec<Type> {
    slots.iter().map(|&slot| inst.slot_type(slot)).collect()
}

/// Whether the manual leaves open which NaN the operation gives.
pub fn may_give_any_nan(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, FAdd | FSub | FMul | FDiv | Sqrt | FpTrunc | FpExt)
}
