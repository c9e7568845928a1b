//! Drops the parameters that a local function does not use, if every call of it is in sight.

use crate::dead_symbols::{Reference, for_each_reference, is_root};
use rustc_hash::FxHashMap;
use xlower_ir::entity::EntitySet;
use xlower_ir::{Attr, Function, Module, Passing, Symbol, SymbolKind, Value};

pub fn run(module: &mut Module) {
    let mut is_exposed = EntitySet::new();
    for (from, data) in module.symbols() {
        is_exposed.extend(is_root(data).then_some(from));
        for_each_reference(module, from, |to, how| {
            is_exposed.extend((how == Reference::Other).then_some(to))
        });
    }
    let private = module.functions().filter(|function| !is_exposed.contains(function.symbol()));
    let narrowed: Vec<(Symbol, Vec<bool>)> =
        private.filter_map(|function| Some((function.symbol(), params_to_keep(module, function)?))).collect();
    if narrowed.is_empty() {
        return;
    }
    narrowed.iter().for_each(|(symbol, kept)| narrow(module, *symbol, kept));
    let narrowed: FxHashMap<Symbol, Vec<bool>> = narrowed.into_iter().collect();
    module.edit_functions(|function, _| {
        for call in
            function.all_insts().filter(|&inst| function.data(inst).opcode.is_call()).collect::<Vec<_>>()
        {
            if let Attr::Symbol(callee) = function.data(call).attr
                && let Some(kept) = narrowed.get(&callee)
            {
                function.rewrite_inst(call, function.data(call), &only(kept, function.args(call)));
            }
        }
    });
}

fn only<T: Copy>(kept: &[bool], items: &[T]) -> Vec<T> {
    items.iter().zip(kept).filter(|(_, is_kept)| **is_kept).map(|(&item, _)| item).collect()
}

/// `None` if that is all of them.
fn params_to_keep(module: &Module, function: &Function) -> Option<Vec<bool>> {
    let (signature, used) = (module.signature(function.signature()), function.used_values());
    let is_kept = |(&param, declared): (&Value, &xlower_ir::Param)| {
        used.contains(param) || declared.passing == Passing::ResultPointer
    };
    let kept: Vec<bool> =
        function.params(function.entry()).iter().zip(&signature.params).map(is_kept).collect();
    (signature.variadic_from.is_none() && kept.contains(&false)).then_some(kept)
}

fn narrow(module: &mut Module, symbol: Symbol, kept: &[bool]) {
    let mut function = module.take_function(symbol).expect("it is defined here");
    let mut signature = module.signature(function.signature()).clone();
    signature.params = only(kept, &signature.params);
    let signature = module.intern_signature(&signature);
    let params = function.params(function.entry()).iter().zip(kept);
    let mut dropped = EntitySet::new();
    dropped.extend(params.filter(|(_, is_kept)| !**is_kept).map(|(&param, _)| param));
    function.retain_params(|param| !dropped.contains(param));
    function.move_to(symbol, signature);
    module.define_function(function);
    let flags = module.symbol(symbol).function_flags();
    module.symbol_mut(symbol).kind = SymbolKind::Function { signature, flags };
}
