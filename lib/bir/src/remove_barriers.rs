//! Marks the stores of references that the collector need not be told of: the value is no young object, or
//! the object that is written is one.
//!
//! An object is known to be young from its allocation until something may collect. That includes the next
//! allocation, so one object at most is *fresh*.

use xlower_ir::Opcode::*;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Attr, Block, Cfg, Effects, Function, Inst, Module, Promises, Type, Value, limits};

pub fn remove_barriers(function: &mut Function, module: &Module) {
    if !function.all_insts().any(|inst| has_barrier(function, inst)) {
        return;
    }
    let (cfg, mut at_end) = (Cfg::new(function), SecondaryMap::<Block, Option<Value>>::new());
    for &block in cfg.postorder().iter().rev() {
        let ends = cfg.preds(block).iter().map(|&pred| at_end[pred]);
        let mut fresh = ends.reduce(|a, b| a.filter(|_| a == b)).flatten();
        for inst in function.insts(block).collect::<Vec<_>>() {
            let data = function.data(inst);
            if has_barrier(function, inst) {
                let (value, object) = (function.args(inst)[0], function.args(inst)[1]);
                if fresh == Some(object) || value == object || is_never_young(function, value) {
                    function.set_data(inst, data.promising(data.promises | Promises::NO_BARRIER));
                } else {
                    // A barrier may collect too.
                    fresh = None;
                }
            } else if data.opcode != Store && data.effects().intersects(Effects::WRITES | Effects::ALLOCATES)
            {
                fresh = makes_young_object(function, module, inst).then(|| function.result(inst));
            }
        }
        at_end[block] = fresh;
    }
}

pub(crate) fn has_barrier(function: &Function, inst: Inst) -> bool {
    let data = function.data(inst);
    (data.opcode, data.ty) == (Store, Type::Ref)
        && function.ty(function.args(inst)[1]) == Type::Ref
        && !data.promises.contains(Promises::NO_BARRIER)
}

fn makes_young_object(function: &Function, module: &Module, inst: Inst) -> bool {
    match (function.data(inst).opcode, function.data(inst).attr) {
        // With its header and any bitmap, it is still small.
        (BumpAlloc, Attr::Layout(layout)) => module.layouts.size(layout) <= limits::SMALL_OBJECT_BYTES / 2,
        (opcode, _) => matches!(opcode, MakeTagged | HeapAlloc),
    }
}

/// A constant, a static object, or an integer that has just had its low bit set.
fn is_never_young(function: &Function, value: Value) -> bool {
    let operation =
        |value| function.def_inst(value).map(|inst| (function.data(inst).opcode, function.args(inst)));
    let is_odd = |value| function.bits(value).is_some_and(|bits| bits & 1 == 1);
    let is_doubled =
        |value| matches!(operation(value), Some((Shl, &[_, count])) if function.bits(count) == Some(1));
    match operation(value) {
        Some((StaticRef, _)) => true,
        Some((Bitcast, &[bits])) => match operation(bits) {
            Some((Or, &[_, low])) => is_odd(low),
            Some((Add, &[high, low])) => is_doubled(high) && is_odd(low),
            _ => is_odd(bits),
        },
        _ => function.bits(value).is_some(),
    }
}
