//! Has one `heap_alloc` take the room for those that follow it, so that the heap's limit is checked once.
//!
//! Nothing between them may collect, so the room is filled before anything looks at it.

use xlower_ir::Opcode::*;
use xlower_ir::{Attr, Builder, Effects, Function, Inst, InstData, Type, limits};

pub fn merge_allocations(function: &mut Function) {
    let mut first: Option<Inst> = None;
    for inst in function.all_insts().collect::<Vec<_>>() {
        let size =
            |function: &Function, inst| function.bits(function.args(inst)[0]).expect("the size is a literal");
        match (function.data(inst), first) {
            (InstData { opcode: HeapAlloc, .. }, Some(first))
                if size(function, first) + size(function, inst) <= limits::SMALL_OBJECT_BYTES =>
            {
                let (taken, own) = (size(function, first), size(function, inst));
                function.args_mut(first)[0] = function.constant(Type::I64, taken + own);
                let (object, mut build) = (function.result(first), Builder::before(function, inst));
                let start = build.convert(Bitcast, object, Type::I64);
                let place = build.binary_with(Add, start, taken);
                function.rewrite_inst(
                    inst,
                    InstData::new(Bitcast, Type::Ref).with(Attr::From(Type::I64)),
                    &[place],
                );
            }
            (InstData { opcode: HeapAlloc, .. }, _) => first = Some(inst),
            _ if !is_quiet(function, inst) => first = None,
            _ => {}
        }
    }
}

/// Whether it neither collects, nor looks at the heap pointer, nor goes elsewhere.
fn is_quiet(function: &Function, inst: Inst) -> bool {
    let data = function.data(inst);
    match data.opcode {
        Store => !crate::remove_barriers::has_barrier(function, inst),
        Load | MemSet | Bitcast => true,
        _ => data.effects() == Effects::empty(),
    }
}
