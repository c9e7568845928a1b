//! Specializes a top-level function on the known closures that a call gives it.
//!
//! The caller gets a nested copy, which captures those closures and no longer takes them. So its calls of
//! them are known calls. A recursive function must pass them on to itself as they are.
//!
//! ```text
//! fun %f(%x: i64) -> i64 { … }      fun %f(%x: i64) -> i64 { … }
//! call @map(%f, %list)              fun %map(%list: $list) -> $list { … call %f(%head) … call %map(%tail) … }
//!                                   call %map(%list)
//! ```

use super::Budget;
use super::redirection::{Closure, Redirection, target};
use super::tree::Tree;
use crate::nest::{Fun, Nest, Origin};
use rustc_hash::{FxHashMap, FxHashSet};
use xlower_ir::{Builder, Function, HeapType, Inst, Module, Opcode, Replacements, Symbol, Value};

/// The most instructions of a function that is copied.
const MOST_COPIED: usize = 400;

struct Original {
    tree: Tree,
    size: usize,
    /// The parameters that it is worth a copy to know.
    positions: Vec<usize>,
}

pub fn specialize_closures(module: &mut Module, budget: &mut Budget) -> bool {
    let nests = super::modest_nests(module);
    let originals = originals(module, &nests);
    let mut chosen = Vec::new();
    for (nest, (fun, node)) in nests.iter().flat_map(|nest| nest.funs.iter().map(move |fun| (nest, fun))) {
        let function = node.code.get(module);
        for call in function.terminators() {
            let Some(original) = target(function, call).and_then(|callee| originals.get(&callee)) else {
                continue;
            };
            let is_known =
                |&position: &usize| is_known_closure(module, nest, fun, function.args(call)[position]);
            let known: Vec<usize> = original.positions.iter().copied().filter(is_known).collect();
            if !known.is_empty() && budget.spend(original.size) {
                chosen.push((node.code, call, original, known));
            }
        }
    }
    for (code, call, original, known) in &chosen {
        code.edit(module, |caller, module| specialize(module, caller, *call, original.tree.clone(), known));
    }
    !chosen.is_empty()
}

fn is_known_closure(module: &Module, nest: &Nest, fun: Fun, value: Value) -> bool {
    let function = nest[fun].code.get(module);
    function.def_inst(value).is_some_and(|inst| function.data(inst).opcode == Opcode::Closure)
        || nest.origin(fun, value).closure().is_some()
}

fn originals(module: &Module, nests: &[Nest]) -> FxHashMap<Symbol, Original> {
    let original = |nest: &Nest| {
        let positions =
            Some(steady_closure_params(module, nest)).filter(|positions| !positions.is_empty())?;
        let tree = Tree::of_root(module, nest, MOST_COPIED)?;
        Some((nest.root(), Original { size: tree.size(), tree, positions }))
    };
    let mut originals: FxHashMap<Symbol, Original> = nests.iter().filter_map(original).collect();
    // Copies of functions that pass closures round a cycle would never end.
    let calls = originals.iter().flat_map(|(&caller, original)| {
        let functions = original.tree.functions(&|_| true).into_iter();
        functions.flat_map(move |function| {
            function.terminators().filter_map(move |last| Some((caller, target(function, last)?)))
        })
    });
    for cycle in xlower_opt::graph::components(module.symbol_limit(), calls)
        .into_iter()
        .filter(|cycle| cycle.len() > 1)
    {
        cycle.iter().for_each(|symbol| _ = originals.remove(symbol));
    }
    originals
}

/// Those that it calls or hands to another function, and that its calls of itself leave as they are.
fn steady_closure_params(module: &Module, nest: &Nest) -> Vec<usize> {
    let (root, node) = nest.funs.iter().next().expect("a nest has a root");
    let function = node.code.get(module);
    let is_closure = |&(_, &param): &(usize, &Value)| {
        matches!(module.types.get(function.value_type(param)), Some(HeapType::Closure(_)))
    };
    let mut steady: Vec<(usize, Origin)> = function
        .params(function.entry())
        .iter()
        .enumerate()
        .filter(is_closure)
        .map(|(position, &param)| (position, Origin::Value(root, param)))
        .collect();
    if steady.is_empty() {
        return Vec::new();
    }
    let mut used = FxHashSet::default();
    for (fun, node) in &nest.funs {
        let function = node.code.get(module);
        for call in function.terminators() {
            let args = function.args(call);
            match function.data(call).opcode {
                Opcode::Call | Opcode::TailCall if target(function, call) == Some(nest.root()) => {
                    steady.retain(|&(position, param)| nest.origin(fun, args[position]) == param)
                }
                Opcode::Call | Opcode::TailCall => used.extend(args.iter().map(|&arg| nest.origin(fun, arg))),
                Opcode::Apply | Opcode::TailApply => _ = used.insert(nest.origin(fun, args[0])),
                _ => {}
            }
        }
    }
    steady.into_iter().filter(|(_, param)| used.contains(param)).map(|(position, _)| position).collect()
}

fn specialize(module: &mut Module, caller: &mut Function, call: Inst, mut tree: Tree, known: &[usize]) {
    let (callee, args) = (tree.function.symbol(), caller.args(call).to_vec());
    let takes = |position| !known.contains(&position);
    let mut signature = module.signature(tree.function.signature()).clone();
    signature.params = (0..)
        .zip(&signature.params)
        .filter(|&(position, _)| takes(position))
        .map(|(_, &param)| param)
        .collect();
    let (signature, name) = (module.intern_signature(&signature), module.symbol(callee).name().to_owned());
    let copy = Closure::declare(module, &mut Builder::before(caller, call), signature, &name);

    let closures = FxHashMap::from_iter([(callee, copy)]);
    let how = Redirection { closures: &closures, enters: &|_| true, takes: &takes };
    let mut captured: Vec<Value> = tree.redirect(&how).iter().map(|closure| closure.value).collect();
    let mut function = tree.plant(module, caller.symbol());
    let (entry, mut replacements) = (function.entry(), Replacements::default());
    let dropped: Vec<Value> = known.iter().map(|&position| function.params(entry)[position]).collect();
    for (&param, &position) in dropped.iter().zip(known) {
        let (capture, ty) =
            (function.append_param(entry, caller.value_type(args[position])), function.value_type(param));
        let start = function.first_inst(entry).expect("a block is not empty");
        replacements.insert(param, Builder::before(&mut function, start).with_type(capture, ty));
        captured.push(args[position]);
    }
    replacements.apply(&mut function);
    function.retain_params(|param| !dropped.contains(&param));
    function.move_to(caller.symbol(), signature);
    how.call(caller, call, copy.value);
    copy.define(module, caller, function, &captured);
}
