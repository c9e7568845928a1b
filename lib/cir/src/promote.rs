//! Turns variables into SSA values.
//!
//! One that is never set is its first value, in nested functions too. Any other must be used by its own
//! function alone, and not after a call that may return twice: each resumption would have its own copy.
//! Writing it first is no help, since another resumption may run, and write it, during any later call.

use crate::Remarks;
use crate::nest::{self, Fun, Nest, Variable};
use rustc_hash::FxHashMap;
use xlower_ir::entity::{PrimaryMap, SecondaryMap};
use xlower_ir::{Block, Builder, Diagnostic, Function, Inst, Module, Opcode, Replacements, Value};
use xlower_opt::resumptions::Resumptions;
use xlower_opt::ssa;

pub fn promote_variables(module: &mut Module, remarks: &mut Remarks) {
    let mut has_captures = false;
    for root in nest::roots(module) {
        let nest = Nest::new(module, root);
        has_captures |= !nest.variables.is_empty() && nest.funs.len() > 1;
        let mut candidates = SecondaryMap::<Fun, Vec<Inst>>::new();
        for variable in &nest.variables {
            if variable.is_set && !variable.escapes() {
                candidates[variable.owner].push(variable.declaration);
            }
        }
        for (fun, node) in nest.funs.iter().filter(|_| !nest.variables.is_empty()) {
            node.code.edit(module, |function, module| {
                forward_constants(module, &nest, fun, function);
                promote(module, function, &candidates[fun], remarks);
            });
        }
    }
    if has_captures {
        crate::tidy::tidy(module);
    }
}

/// Only the part that needs no promises about calls.
pub fn forward_constant_variables(module: &mut Module) {
    for nest in nest::all(module).iter().filter(|nest| nest.variables.iter().any(is_constant)) {
        for (fun, node) in &nest.funs {
            node.code.edit(module, |function, module| forward_constants(module, nest, fun, function));
        }
    }
}

fn is_constant(variable: &Variable) -> bool {
    !variable.is_set && !variable.is_address_taken && variable.used_as_value.is_none()
}

/// Makes each name for a variable that is never set stand for its value.
fn forward_constants(module: &Module, nest: &Nest, fun: Fun, function: &mut Function) {
    let names_one = |value| nest.variable(nest.origin(fun, value)).is_some_and(is_constant);
    let held = |function: &Function, value| module.types.contents(function.value_type(value));
    let mut replacements = Replacements::default();
    for inst in function.all_insts().collect::<Vec<_>>() {
        let (opcode, args) = (function.data(inst).opcode, function.args(inst));
        let value = match opcode {
            Opcode::Get if names_one(args[0]) => args[0],
            Opcode::Var if names_one(function.result(inst)) => {
                let (first, ty) = (args[0], held(function, function.result(inst)).expect("it is a variable"));
                Builder::before(function, inst).with_type(first, ty)
            }
            _ => continue,
        };
        replacements.insert(function.result(inst), value);
        function.erase_inst(inst);
    }
    for capture in module.split_params(function).1.to_vec().into_iter().filter(|&capture| names_one(capture))
    {
        let ty = held(function, capture).expect("a variable that is only accessed keeps its type");
        function.set_type(capture, ty);
    }
    replacements.apply(function);
}

fn promote(module: &Module, function: &mut Function, declarations: &[Inst], remarks: &mut Remarks) {
    if declarations.is_empty() {
        return;
    }
    let mut shared = shared_by_resumptions(function, declarations);
    let (mut variables, mut ids) = (PrimaryMap::new(), FxHashMap::default());
    for &declaration in declarations {
        let value = function.result(declaration);
        if let Some(call) = shared.remove(&value) {
            let message = format!(
                "`%{}` goes on the heap, since every resumption must share it",
                function.value_name(value)
            );
            let remark = Diagnostic::new(function.loc(declaration), message);
            remarks
                .push(remark.with_note(function.loc(call), "it is used after this, which may return twice"));
            continue;
        }
        let ty = module.types.contents(function.value_type(value)).expect("it is a variable");
        let home = function.block_of(declaration).expect("it is in the function");
        ids.insert(
            value,
            variables.push(ssa::Variable { ty, name: function.name_of(value), home: Some(home) }),
        );
    }
    ssa::promote(function, &variables, |function, inst| {
        let (variable, written) = access(function, inst)?;
        Some((*ids.get(&variable)?, written))
    });
}

/// The variable that an instruction accesses, and what it writes there if it does not read.
fn access(function: &Function, inst: Inst) -> Option<(Value, Option<Value>)> {
    match (function.data(inst).opcode, function.args(inst)) {
        (Opcode::Var, &[first]) => Some((function.result(inst), Some(first))),
        (Opcode::Set, &[variable, value]) => Some((variable, Some(value))),
        (Opcode::Get, &[variable]) => Some((variable, None)),
        _ => None,
    }
}

/// Those of the variables that a call which may return twice can separate from an access, each with such a call.
fn shared_by_resumptions(function: &Function, declarations: &[Inst]) -> FxHashMap<Value, Inst> {
    let Some(resumptions) = Resumptions::new(function) else { return FxHashMap::default() };
    let home = |&declaration: &Inst| Some((function.result(declaration), function.block_of(declaration)?));
    let homes: FxHashMap<Value, Block> = declarations.iter().filter_map(home).collect();
    let shared = |inst: Inst| {
        let (variable, _) = access(function, inst)?;
        Some((variable, resumptions.between(*homes.get(&variable)?, function.block_of(inst)?)?))
    };
    function.all_insts().filter_map(shared).collect()
}
