//! What the rules of any target ask about an instruction.

use super::Selector;
use xlower_ir::{Attr, FloatCond, Inst, InstData, IntCond, Opcode, Order, Slot, Symbol, Type};
use xlower_machine::Width;

/// The instruction's true width.
#[inline]
pub fn exact(data: InstData) -> Width {
    Width::of(data.ty)
}

/// The width to work at when garbage above the result does no harm.
#[inline]
pub fn wide(data: InstData) -> Width {
    exact(data).max(Width::W32)
}

/// The width that a conversion starts from.
#[inline]
pub fn from(data: InstData) -> Width {
    Width::of(data.slot_type(Slot::From))
}

#[inline]
pub fn is_from_bit(data: InstData) -> bool {
    data.attr == Attr::From(Type::I1)
}

#[inline]
pub fn involves_ref(data: InstData) -> bool {
    data.ty == Type::Ref || data.attr == Attr::From(Type::Ref)
}

/// The bits of a shift's count that matter.
#[inline]
pub fn count_mask(data: InstData) -> i64 {
    (data.ty.bits() - 1).into()
}

#[inline]
pub fn int_cond(data: InstData) -> IntCond {
    let Attr::IntCond(cond) = data.attr else { unreachable!("`icmp` has a condition") };
    cond
}

pub fn float_cond(data: InstData) -> FloatCond {
    let Attr::FloatCond(cond) = data.attr else { unreachable!("`fcmp` has a condition") };
    cond
}

#[inline]
pub fn is_equality(data: InstData) -> bool {
    matches!(int_cond(data), IntCond::Eq | IntCond::Ne)
}

#[inline]
pub fn order(data: InstData) -> Order {
    let (Attr::Memory { order, .. } | Attr::Order(order)) = data.attr else {
        unreachable!("it has an ordering")
    };
    order
}

pub fn symbol(data: InstData) -> Symbol {
    let Attr::Symbol(symbol) = data.attr else { unreachable!("`address` names a symbol") };
    symbol
}

/// That of a `stack_alloc`.
pub fn alignment(data: InstData) -> i64 {
    let Attr::Align { log2 } = data.attr else { unreachable!("`stack_alloc` has an alignment") };
    1 << log2
}

/// Whether the flags that `inst` sets are still there for the root to test.
pub fn is_just_before_user(selector: &Selector, inst: Inst) -> bool {
    selector.function.next_inst(inst) == Some(selector.root())
        && matches!(selector.function.data(selector.root()).opcode, Opcode::Branch | Opcode::Select)
}
