//! What is known of an object from the instruction that made it.

use xlower_ir::{Attr, Function, InstData, Linkage, Module, Opcode, Value};

/// How many casts in a row are looked through. `simplify` leaves one.
const MOST_CASTS: usize = 4;

pub fn without_casts(function: &Function, value: Value) -> Value {
    let operand = |&value: &Value| {
        let cast = function.def_inst(value).filter(|&inst| function.data(inst).opcode == Opcode::Cast)?;
        Some(function.args(cast)[0])
    };
    std::iter::successors(Some(value), operand).take(1 + MOST_CASTS).last().unwrap_or(value)
}

pub fn known_tag(module: &Module, function: &Function, object: Value) -> Option<u16> {
    let data = function.data(function.def_inst(without_casts(function, object))?);
    match (data.opcode, data.attr) {
        (_, Attr::Variant(tag)) => Some(tag),
        (_, Attr::Constructor(constructor)) => Some(module.types.constructor(constructor).tag),
        (Opcode::StaticRef, Attr::Symbol(symbol)) => {
            let data = module.symbol(symbol);
            data.object_tag.filter(|_| data.linkage != Linkage::Weak)
        }
        _ => None,
    }
}

/// What CIR's `field` reads of the object.
pub fn known_field(module: &Module, function: &Function, object: Value, field: InstData) -> Option<Value> {
    let (Opcode::Field, Attr::Member(member)) = (field.opcode, field.attr) else { return None };
    let (member, made) = (module.types.member(member), function.def_inst(without_casts(function, object))?);
    let is_known =
        function.data(made).attr == Attr::Constructor(member.constructor) && !member.declared.mutable;
    is_known.then(|| function.args(made)[member.index as usize])
}
