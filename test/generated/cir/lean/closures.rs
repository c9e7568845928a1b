//! Closures whose functions are known, and the top-level functions that take them.

use std::rc::Rc;

use crate::cir::types::{I64, Signature, Ty};
use crate::cir::writer::{Context, Named, Origin, Writer, declarations};
use crate::list;
use crate::values::Choose;

/// It does not say what a closure sends, which is whatever was handled where it was made.
pub fn closure_type() -> Ty {
    Ty::Fun(Rc::new(Signature { params: vec![I64], results: vec![I64], sends: Vec::new() }))
}

impl Writer {
    /// `write` gets the parameters, and must not go on.
    fn lean_function(&mut self, name: &str, types: &[Ty], write: impl FnOnce(&mut Self, &[Named])) {
        let (params, handled) = (self.names(types), self.context.handled.clone());
        self.body(format!("fun {name}({}) -> i64", declarations(&params)), &params, |writer| {
            writer.context = Context { results: vec![I64], handled, ..Context::default() };
            write(writer, &params);
        });
    }

    /// A function that may send whatever is handled here. `write` gets its name.
    pub(super) fn lean_top_level(&mut self, params: &[Ty], write: impl FnOnce(&mut Self, &str)) -> Named {
        let name = self.fresh("@f");
        self.top_level(|writer| writer.lean_function(&name, params, |writer, _| write(writer, &name)));
        let signature =
            Signature { params: params.to_vec(), results: vec![I64], sends: self.context.handled.clone() };
        let function = Named { name, ty: Ty::Fun(Rc::new(signature)), origin: Origin::Computed };
        self.functions.push(function.clone());
        function
    }

    /// Now and then it is called more than once, or from elsewhere.
    fn earlier_function(&mut self, suits: impl Fn(&[Ty]) -> bool) -> Option<Named> {
        let fits = |named: &&Named| self.can_call(named) && suits(&named.signature().params);
        let fitting: Vec<_> = self.functions.iter().filter(fits).cloned().collect();
        self.rng.choice(fitting).filter(|_| self.rng.bool())
    }

    pub(super) fn lean_operands(&mut self, types: &[Ty], size: usize) -> Vec<String> {
        types.iter().map(|ty| self.lean_operand(ty, size / types.len())).collect()
    }

    pub(super) fn lean_call(&mut self, callee: &Named, size: usize) {
        let arguments = self.lean_operands(&callee.signature().params, size);
        self.value(&I64, format!("call {callee}({})", list(&arguments)));
    }

    /// It is not in scope in its own body.
    pub(super) fn nested_closure(&mut self, write: impl FnOnce(&mut Self)) -> Named {
        let (name, from) = (self.fresh("%f"), self.scope.len());
        self.lean_function(&name, &[I64], |writer, _| {
            write(writer);
            writer.lean_finish(from);
        });
        Named { name, ty: closure_type(), origin: Origin::Declared }
    }

    pub(super) fn new_closure(&mut self, size: usize) -> String {
        let write = |writer: &mut Self| {
            if writer.rng.bool() {
                writer.lean_effect(0);
            }
            if writer.rng.one_in(3) {
                writer.lean_send(0);
            }
            writer.lean_statements(size);
        };
        if self.rng.one_in(3) {
            let function = self.earlier_function(|params| params == [I64]).unwrap_or_else(|| {
                self.lean_top_level(&[I64], |writer, _| {
                    write(writer);
                    writer.lean_finish(0);
                })
            });
            return self.value(&closure_type(), format!("closure {function}")).name;
        }
        let closure = self.nested_closure(write);
        self.scope.push(closure.clone());
        closure.name
    }

    pub(super) fn define_closure(&mut self, size: usize) {
        self.new_closure(size / 2);
        match self.rng.u32(..3) {
            0 => self.call_nested_with(|writer| writer.call_closure(0)),
            1 => self.call_higher_order(size / 2),
            _ => self.lean_statements(size / 2),
        }
    }

    pub(super) fn call_closure(&mut self, size: usize) {
        let closure = Named { name: self.lean_operand(&closure_type(), size), ..self.name(&closure_type()) };
        self.lean_call(&closure, 0);
    }

    pub(super) fn call_nested(&mut self, size: usize) {
        self.call_nested_with(|writer| writer.lean_statements(size));
    }

    /// One call alone makes a continuation of the function.
    pub(super) fn call_nested_with(&mut self, write: impl FnOnce(&mut Self)) {
        let function = self.nested_closure(write);
        for _ in 0..self.rng.pick(&[1, 2, 2]) {
            self.lean_call(&function, 0);
        }
    }

    pub(super) fn call_top_level(&mut self, size: usize) {
        let params: Vec<_> = (0..self.rng.usize(..3)).map(|_| self.rng.pick(&self.diet.types)).collect();
        let callee = self.earlier_function(|_| true);
        let callee = callee.unwrap_or_else(|| self.helper(&params, |writer| writer.lean_statements(size)));
        self.lean_call(&callee, 0);
    }

    pub(super) fn call_higher_order(&mut self, size: usize) {
        let mut params = vec![closure_type(); self.rng.pick(&[1, 1, 2])];
        params.extend(self.rng.bool().then(|| self.rng.pick(&self.diet.types)));
        self.rng.shuffle(&mut params);
        let callee = self.earlier_function(|params| params.contains(&closure_type())).unwrap_or_else(|| {
            self.helper(&params, |writer| {
                for closure in writer.in_scope(|named| named.ty == closure_type()) {
                    if !writer.rng.one_in(4) {
                        writer.lean_call(&closure, 0);
                    }
                }
                writer.lean_statements(size / 2);
            })
        });
        for _ in 0..self.rng.pick(&[1, 1, 2]) {
            self.lean_call(&callee, size / 2);
        }
    }

    /// A top-level function that takes a count before `params`. It may do its work once for each of a few
    /// levels of recursion.
    pub(super) fn helper(&mut self, params: &[Ty], work: impl FnOnce(&mut Self)) -> Named {
        self.lean_top_level(&[&[I64], params].concat(), |writer, name| {
            if writer.rng.bool() {
                work(writer);
                return writer.lean_finish(0);
            }
            let own = writer.scope.clone();
            let left = writer.temporary(format!("and i64 {}, 3", own[0]));
            let is_done = writer.temporary(format!("icmp eq i64 {left}, 0"));
            writer.only_if(&is_done, |writer| writer.lean_finish(0));
            work(writer);
            let mut arguments = vec![writer.temporary(format!("sub i64 {left}, 1"))];
            for param in &own[1..] {
                arguments.push(match param.ty {
                    Ty::Scalar(_) if !writer.rng.one_in(3) => writer.digest(0),
                    Ty::Fun(_) if writer.rng.one_in(4) => writer.new_closure(1),
                    _ if writer.rng.one_in(4) => writer.lean_operand(&param.ty, 1),
                    _ => param.name.clone(),
                });
            }
            let call = format!("call {name}({})", list(&arguments));
            if writer.rng.bool() {
                return writer.in_tail_position(&call);
            }
            writer.value(&I64, call);
            writer.lean_finish(0);
        })
    }
}
