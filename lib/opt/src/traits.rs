//! What keeps a pass from touching a function, or from moving an instruction.

use xlower_ir::{
    Attr, Convention, Effects, Function, FunctionFlags, Inst, InstData, Module, Opcode, Order, Promises,
    Value,
};

/// Whether it calls `setjmp` or the like, whose second return follows no edge. Such a function is left as it is.
pub fn has_hidden_edges(module: &Module, function: &Function) -> bool {
    function.all_insts().map(|inst| function.data(inst)).any(|data| match (data.opcode, data.attr) {
        (Opcode::CCall, Attr::Symbol(callee)) => {
            module.symbol(callee).function_flags().contains(FunctionFlags::RETURNS_TWICE)
        }
        _ => false,
    })
}

pub fn is_cbx(module: &Module, function: &Function) -> bool {
    module.signature(function.signature()).convention == Convention::Cbx
}

/// Whether the value is the address of memory that moves when a continuation captures a Cbx frame. Only
/// the value itself stays right then, so what is computed from it must not be kept for longer than it was.
pub fn moves_with_frame(function: &Function, value: Value) -> bool {
    function.def_inst(value).is_some_and(|inst| match function.data(inst).opcode {
        Opcode::StackSlot | Opcode::FrameSlot => true,
        Opcode::CCall => function.ty(value) == xlower_ir::Type::Ptr,
        _ => false,
    })
}

/// Whether it may run where it did not before. A promise holds only where it was made, so none is trusted.
pub fn can_speculate(function: &Function, inst: Inst) -> bool {
    let data = function.data(inst);
    (data.effects() | data.opcode.info().effects) == Effects::empty()
}

/// Whether all it does is read what never changes.
pub fn reads_immutable(module: &Module, data: InstData) -> bool {
    match (data.opcode, data.attr) {
        (Opcode::TagOf | Opcode::ArrayLength, _) => true,
        (Opcode::Load, Attr::Memory { order: Order::Plain, .. }) => {
            data.promises.contains(Promises::IMMUTABLE)
        }
        (Opcode::Field, Attr::Member(member)) => !module.types.member(member).declared.mutable,
        _ => false,
    }
}

/// The one result of an operation that has no effects, if all its operands are known.
pub fn fold(data: InstData, operands: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    let operands: smallvec::SmallVec<[u64; 3]> = operands.collect::<Option<_>>()?;
    let is_pure = data.effects().is_empty() && !operands.is_empty();
    match is_pure.then(|| xlower_ir::evaluate(data, &operands))?? {
        xlower_ir::Outcome::Value(bits) => Some(bits),
        _ => None,
    }
}
