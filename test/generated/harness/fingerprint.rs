//! Tells whether a pass has changed a module, for much less than printing it costs.
//!
//! A change that this misses would leave a stage unchecked, so thorough seeds hold it to the printed text.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use rustc_hash::FxHasher;
use xlower_ir::{Function, Module, Role};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(module: &Module) -> Fingerprint {
        let mut state = FxHasher::default();
        module.level.hash(&mut state);
        for (symbol, declared) in module.symbols() {
            (symbol, declared.signature(), discriminant(&declared.linkage)).hash(&mut state);
        }
        module.functions().for_each(|function| hash_function(function, &mut state));
        for nested in module.nested.values() {
            hash_function(&nested.function, &mut state);
            match nested.role {
                Role::Function => {}
                Role::Body { multi } => multi.hash(&mut state),
                Role::Handler { tag, kind } => (tag, kind).hash(&mut state),
            }
        }
        for prompt in module.prompts.values() {
            (prompt.body, prompt.environment, prompt.multi, &prompt.handlers).hash(&mut state);
        }
        Fingerprint(state.finish())
    }
}

fn hash_function(function: &Function, state: &mut FxHasher) {
    function.signature().hash(state);
    for block in function.blocks() {
        block.hash(state);
        function.params(block).iter().for_each(|&param| (param, function.value_type(param)).hash(state));
        for inst in function.insts(block) {
            (function.data(inst), function.args(inst), function.alias_class(inst)).hash(state);
            function.results(inst).for_each(|result| (result, function.value_type(result)).hash(state));
        }
        for &edge in function.edges(block) {
            (edge.target, discriminant(&edge.likelihood), function.edge_args(edge)).hash(state);
        }
    }
}
