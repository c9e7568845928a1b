//! Gives an address to each variable that needs one but cannot be in a frame, by making it an object
//! that never moves. The scope of the address stays a barrier, and keeps the object alive.

use crate::nest::{Nest, Variable};
use xlower_ir::{
    Address, Attr, Builder, Function, Inst, InstData, Layouts, Module, Opcode, StructKind, Type,
};

/// Every value stays, so the nest still finds their origins. Returns whether there was any.
pub fn pin(module: &mut Module, nest: &Nest, is_on_heap: impl Fn(&Variable) -> bool) -> bool {
    let is_pinned = |variable: &Variable| variable.is_address_taken && is_on_heap(variable);
    if !nest.variables.iter().any(is_pinned) {
        return false;
    }
    let field = [("variable".to_owned(), Layouts::scalar(Type::Ref))];
    let scope = module
        .layouts
        .define_struct("scope".to_owned(), StructKind::Plain, None, field)
        .expect("it is small");
    for (fun, node) in &nest.funs {
        node.code.edit(module, |function, _| {
            let names_one = |value| nest.variable(nest.origin(fun, value)).is_some_and(is_pinned);
            for inst in function.all_insts().collect::<Vec<_>>() {
                match function.data(inst).opcode {
                    Opcode::Var if names_one(function.result(inst)) => allocate(function, inst),
                    Opcode::AddressOf if names_one(function.args(inst)[0]) => {
                        let (variable, mut build) = (function.args(inst)[0], Builder::before(function, inst));
                        build.inst(
                            InstData::untyped(Opcode::EnterFrame).with(Attr::Layout(scope)),
                            &[variable],
                        );
                        let bits = build.convert(Opcode::Bitcast, variable, Type::I64);
                        function.rewrite_inst(
                            inst,
                            InstData::new(Opcode::Bitcast, Type::Ptr).with(Attr::From(Type::I64)),
                            &[bits],
                        );
                    }
                    _ => {}
                }
            }
        });
    }
    true
}

fn allocate(function: &mut Function, declaration: Inst) {
    let (data, first) = (function.data(declaration), function.args(declaration)[0]);
    let mut build = Builder::before(function, declaration);
    let one = build.constant(Type::I64, 1);
    let object = build.value(InstData::new(Opcode::AllocPinned, build.function.ty(first)), &[one]);
    build.store(Address::new(object, 0), first);
    function.rewrite_inst(declaration, InstData { opcode: Opcode::Cast, ..data }, &[object]);
}
