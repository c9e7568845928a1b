//! Removes unreachable blocks, and the captures that nothing uses. The other passes count on both.

use crate::nest::Code;
use rustc_hash::FxHashMap;
use xlower_ir::entity::EntitySet;
use xlower_ir::{Function, Inst, Module, NestedId, Replacements};

pub fn tidy(module: &mut Module) {
    for code in Code::innermost_first(module) {
        code.edit(module, tidy_function);
    }
}

/// The functions nested in it must be tidy already.
pub fn tidy_function(function: &mut Function, module: &mut Module) {
    xlower_opt::remove_unreachable::run(function);
    for (definition, id) in function.definitions().collect::<Vec<_>>() {
        drop_unused_captures(module, function, definition, id);
    }
}

/// Also merges captures of one value, which a pass makes by finding two values to be equal.
fn drop_unused_captures(module: &mut Module, parent: &mut Function, definition: Inst, id: NestedId) {
    let function = &module.nested[id].function;
    let used = function.used_values();
    let mut first_captures = FxHashMap::default();
    let mut operands = Vec::new();
    let (mut dropped, mut merged) = (EntitySet::new(), Replacements::default());
    for (&capture, &operand) in module.split_params(function).1.iter().zip(parent.args(definition)) {
        if !used.contains(capture) {
            dropped.insert(capture);
            continue;
        }
        let first = *first_captures.entry((operand, function.value_type(capture))).or_insert(capture);
        if first == capture {
            operands.push(operand);
        } else {
            merged.insert(capture, first);
            dropped.insert(capture);
        }
    }
    if !dropped.is_empty() {
        let function = &mut module.nested[id].function;
        merged.apply(function);
        function.retain_params(|param| !dropped.contains(param));
        parent.rewrite_inst(definition, parent.data(definition), &operands);
    }
}
