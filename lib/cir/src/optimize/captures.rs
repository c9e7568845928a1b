//! Lets a nested function use one more value from outside, by adding captures on the way to it.

use crate::nest::{Fun, Nest, Origin};
use rustc_hash::FxHashMap;
use xlower_ir::{Module, Value};

pub struct Captures<'a> {
    nest: &'a Nest,
    added: FxHashMap<(Fun, Origin), Value>,
}

impl<'a> Captures<'a> {
    pub fn new(nest: &'a Nest) -> Captures<'a> {
        Captures { nest, added: FxHashMap::default() }
    }

    /// The origin must be in scope where `fun` is defined, or be its own. `tidy` merges any that it had.
    pub fn obtain(&mut self, module: &mut Module, fun: Fun, origin: Origin) -> Value {
        let (nest, code) = (self.nest, self.nest[fun].code);
        match origin {
            Origin::Constant(ty, bits) => {
                return code.edit(module, |function, _| function.constant(ty.erased(), bits));
            }
            Origin::Value(owner, value) if owner == fun => return value,
            Origin::Closure(child)
                if let Some((parent, definition)) = nest[child].definition
                    && parent == fun =>
            {
                return code.get(module).result(definition);
            }
            _ if let Some(&capture) = self.added.get(&(fun, origin)) => return capture,
            _ => {}
        }
        let (parent, definition) = nest[fun].definition.expect("the origin is further out");
        let outer = self.obtain(module, parent, origin);
        let ty = nest[parent].code.edit(module, |function, _| {
            function.rewrite_inst(
                definition,
                function.data(definition),
                &[function.args(definition), &[outer]].concat(),
            );
            function.value_type(outer)
        });
        let capture = code.edit(module, |function, _| function.append_param(function.entry(), ty));
        self.added.insert((fun, origin), capture);
        capture
    }
}

/// What a value of `fun` stands for, be it a constant.
pub fn origin_of(module: &Module, nest: &Nest, fun: Fun, value: Value) -> Origin {
    let function = nest[fun].code.get(module);
    function
        .bits(value)
        .map_or_else(|| nest.origin(fun, value), |bits| Origin::Constant(function.value_type(value), bits))
}
