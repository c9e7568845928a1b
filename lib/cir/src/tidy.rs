//! Removes unreachable blocks, and the captures that nothing uses. The other passes count on both.

use crate::nest::Code;
use xlower_ir::entity::EntitySet;
use xlower_ir::{Function, Inst, Module, Replacements, Value};

pub fn tidy(module: &mut Module) {
    for code in Code::innermost_first(module) {
        code.edit(module, |function, module| {
            xlower_opt::remove_unreachable::run(function);
            let definitions: Vec<Inst> =
                function.all_insts().filter(|&inst| function.nested(inst).is_some()).collect();
            definitions.into_iter().for_each(|definition| drop_unused_captures(module, function, definition));
        });
    }
}

/// The values that an instruction or an edge takes.
pub fn used_values(function: &Function) -> EntitySet<Value> {
    let mut used = EntitySet::with_capacity(function.value_limit());
    for block in function.blocks() {
        let by_insts = function.insts(block).flat_map(|inst| function.args(inst));
        let by_edges = function.edges(block).iter().flat_map(|&edge| function.edge_args(edge));
        by_insts.chain(by_edges).for_each(|&value| _ = used.insert(value));
    }
    used
}

/// Also merges captures of one value, which a pass makes by finding two values to be equal.
fn drop_unused_captures(module: &mut Module, parent: &mut Function, definition: Inst) {
    Code::Nested(parent.nested(definition).expect("it is a `fun`")).edit(module, |function, module| {
        let (used, mut merged) = (used_values(function), Replacements::default());
        let (mut first_with, mut operands, mut dropped) =
            (rustc_hash::FxHashMap::default(), Vec::new(), EntitySet::new());
        for (&capture, &operand) in module.split_params(function).1.iter().zip(parent.args(definition)) {
            let key = (operand, function.value_type(capture));
            match used.contains(capture).then(|| *first_with.entry(key).or_insert(capture)) {
                Some(first) if first == capture => operands.push(operand),
                first => {
                    first.inspect(|&first| merged.insert(capture, first));
                    dropped.insert(capture);
                }
            }
        }
        if !dropped.is_empty() {
            merged.apply(function);
            function.retain_params(|param| !dropped.contains(param));
            parent.rewrite_inst(definition, parent.data(definition), &operands);
        }
    });
}
