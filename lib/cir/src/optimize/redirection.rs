//! Makes calls of closures of what were calls of top-level functions, or `control`s.

use super::tree::Tree;
use crate::nest::Fun;
use rustc_hash::FxHashMap;
use xlower_ir::{
    Attr, Builder, Function, HeapType, Inst, InstData, Module, Nested, Opcode, Promises, Role, Symbol, Value,
    ValueType,
};

/// Has a call, or a `control`, that names a symbol call a closure instead.
pub struct Redirection<'a> {
    pub closures: &'a FxHashMap<Symbol, Closure>,
    /// Whether to do so in a nested function too.
    pub enters: &'a dyn Fn(Fun) -> bool,
    /// Whether the closure takes this argument of a call.
    pub takes: &'a dyn Fn(usize) -> bool,
}

impl Tree {
    /// Gives the closures that it has come to capture, in order.
    pub fn redirect(&mut self, how: &Redirection) -> Vec<Closure> {
        let (mut captures, mut captured) = (FxHashMap::default(), Vec::new());
        self.redirect_with(how, &mut |function, closure| {
            *captures.entry(closure.value).or_insert_with(|| {
                captured.push(closure);
                function.append_param(function.entry(), closure.ty)
            })
        });
        captured
    }

    /// `obtain` gives this function's own value for a closure.
    pub fn redirect_with(
        &mut self,
        how: &Redirection,
        obtain: &mut dyn FnMut(&mut Function, Closure) -> Value,
    ) {
        let function = &mut self.function;
        for last in function.terminators().collect::<Vec<_>>() {
            if let Some(&closure) = target(function, last).and_then(|target| how.closures.get(&target)) {
                let closure = obtain(function, closure);
                how.call(function, last, closure);
            }
        }
        for (definition, child) in self.children.iter_mut().filter(|(_, child)| (how.enters)(child.fun)) {
            let mut operands = function.args(*definition).to_vec();
            operands.extend(child.redirect(how).into_iter().map(|closure| obtain(function, closure)));
            function.rewrite_inst(*definition, function.data(*definition), &operands);
        }
    }
}

impl Redirection<'_> {
    pub fn call(&self, function: &mut Function, last: Inst, closure: Value) {
        let data = function.data(last);
        // A `control` starts with its key.
        let is_taken =
            |position| if data.opcode == Opcode::Control { position > 0 } else { (self.takes)(position) };
        let args = function.args(last).iter().enumerate().filter(|&(position, _)| is_taken(position));
        let args: Vec<Value> = args.map(|(_, &arg)| arg).collect();
        let opcode = if data.opcode == Opcode::TailCall { Opcode::TailApply } else { Opcode::Apply };
        call_closure(function, last, opcode, data.promises, closure, &args);
    }
}

/// The function of a direct call, or the tag of a `control` without a key.
pub fn target(function: &Function, last: Inst) -> Option<Symbol> {
    match (function.data(last).opcode, function.data(last).attr) {
        (Opcode::Call | Opcode::TailCall, Attr::Symbol(callee)) => Some(callee),
        (Opcode::Control, Attr::Symbol(tag)) if !crate::control::has_key(function, last) => Some(tag),
        _ => None,
    }
}

/// Rewrites a terminator that has the closure's results.
pub fn call_closure(
    function: &mut Function,
    last: Inst,
    opcode: Opcode,
    promises: Promises,
    closure: Value,
    args: &[Value],
) {
    let data = InstData::untyped(opcode).with(Attr::Type(function.value_type(closure)));
    function.rewrite_inst(last, data.promising(promises & Promises::CONTROL), &[&[closure], args].concat());
}

/// The result of a `fun`.
#[derive(Clone, Copy)]
pub struct Closure {
    pub value: Value,
    pub ty: ValueType,
}

impl Closure {
    /// Adds a `fun` that has no function yet, since that may have to capture it.
    pub fn declare(
        module: &mut Module,
        build: &mut Builder,
        signature: xlower_ir::SigId,
        name: &str,
    ) -> Closure {
        let ty = module.types.intern(HeapType::Closure(signature));
        let value = build.typed_value(InstData::untyped(Opcode::Fun), &[], ty);
        let name = build.function.add_name(name.trim_start_matches('!'));
        build.function.set_value_name(value, name);
        Closure { value, ty }
    }

    pub fn define(self, module: &mut Module, parent: &mut Function, function: Function, captured: &[Value]) {
        let (id, definition) =
            (module.nested.push(Nested { function, role: Role::Function }), parent.def_inst(self.value));
        parent.rewrite_inst(
            definition.expect("it is a `fun`"),
            InstData::untyped(Opcode::Fun).with(Attr::Nested(id)),
            captured,
        );
    }
}
