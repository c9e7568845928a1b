//! Defines functions and calls them.

use std::rc::Rc;

use xlower_ir::Type;

use super::types::{Channel, I64, Reach, Signature, Ty, reach_of, within_reach};
use super::writer::{Context, Named, Origin, Writer, binding, declarations};
use crate::list;
use crate::values::Choose;

impl Writer {
    /// `head` is what precedes the parameters. `write` must not go on.
    pub fn define(&mut self, head: &str, signature: &Signature, write: impl FnOnce(&mut Self)) {
        let params = self.names(&signature.params);
        let is_c = head.contains("\"c\"");
        let head = format!("{head}({}) -> ({})", declarations(&params), list(&signature.results));
        self.body(head, &params, |writer| {
            let (results, handled) = (signature.results.clone(), signature.sends.clone());
            writer.context = Context { results, handled, is_c, ..Context::default() };
            writer.start(&params);
            write(writer);
        });
    }

    /// Begins a function or a handler.
    pub fn start(&mut self, params: &[Named]) {
        self.leave_mark();
        let is_spent = self.fuel("is_spent");
        self.only_if(&is_spent, Self::finish_at_once);
        for param in params {
            match param.ty {
                Ty::Fun(_) if self.can_call(param) => self.call(param),
                _ if self.rng.one_in(4) => {}
                _ => self.observe(param),
            }
        }
    }

    pub fn random_body(&mut self, size: usize) {
        let outer = self.scope.len();
        for _ in 0..self.rng.usize(..=size.min(2)) {
            self.new_variable();
        }
        self.statements(size);
        // Whatever ran meanwhile, the outer names must still be those of the right activation.
        self.observe_any();
        self.update_any_variable();
        self.revisit(outer.saturating_sub(2));
        self.finish();
    }

    fn declare_nested(&mut self, signature: Rc<Signature>) -> Named {
        let function = Named { name: self.fresh("%f"), ty: Ty::Fun(signature), origin: Origin::Declared };
        self.scope.push(function.clone());
        function
    }

    pub fn lambda(&mut self, signature: &Rc<Signature>) -> String {
        let (function, size) = (self.declare_nested(signature.clone()), self.rng.usize(1..6));
        self.define(&format!("fun {function}"), signature, |writer| writer.random_body(size));
        function.name
    }

    /// Often it has the results of the function around it, so that each can tail-call the other.
    fn nested_signature(&mut self) -> Rc<Signature> {
        if let Ty::Fun(shared) = self.rng.pick(&self.types)
            && self.style.lets_names_escape
        {
            return shared;
        }
        let results = if self.rng.one_in(3) { self.some_types(2) } else { self.context.results.clone() };
        Rc::new(Signature { params: self.some_types(3), results, sends: self.some_handled() })
    }

    /// A nested function without parameters or results. `write` may go on.
    pub fn procedure(&mut self, sends: Vec<Channel>, write: impl FnOnce(&mut Self)) -> Named {
        let function =
            self.declare_nested(Rc::new(Signature { params: Vec::new(), results: Vec::new(), sends }));
        self.define(&format!("fun {function}"), function.signature(), write);
        function
    }

    pub fn define_and_call(&mut self, size: usize) {
        self.define_run(size, &[]);
    }

    /// Gives nested functions more free values than are cheap to lift, or than can be lifted.
    pub fn crowd(&mut self, size: usize) {
        let count = if self.rng.one_in(3) { self.rng.usize(62..90) } else { self.rng.usize(6..14) };
        let mut crowd = Vec::new();
        for _ in 0..count {
            let ty = self.scalar_type();
            crowd.push(if self.rng.one_in(6) {
                self.declare_variable(&ty)
            } else {
                Named { name: self.make(&ty), ty, origin: Origin::Computed }
            });
        }
        self.define_run(size, &crowd);
    }

    /// The functions share out `crowd`, and observe it.
    fn define_run(&mut self, size: usize, crowd: &[Named]) {
        let count = self.rng.pick(&[1, 1, 1, 2, 2, 3]).min(size);
        let signatures: Vec<_> = (0..count).map(|_| self.nested_signature()).collect();
        let run: Vec<_> = signatures.into_iter().map(|signature| self.declare_nested(signature)).collect();
        for (index, function) in run.iter().enumerate() {
            self.define(&format!("fun {function}"), function.signature(), |writer| {
                let step = if writer.rng.bool() { 1 } else { count };
                crowd.iter().skip(index).step_by(step).for_each(|named| writer.observe(named));
                let sibling = writer.rng.pick(&run);
                if writer.can_call(&sibling) && writer.rng.one_in(3) {
                    writer.call_sometimes(&sibling);
                }
                writer.random_body(size / count);
            });
        }
        // One call alone makes a continuation of the function.
        for function in &run {
            for _ in 0..self.rng.pick(&[1, 2, 2]) {
                if self.is_tail_callable(function) && self.style.makes_tail_calls && self.rng.one_in(4) {
                    let condition = self.chance(3);
                    self.only_if(&condition, |writer| writer.tail_call(function));
                } else {
                    self.call_shielded(function, 1);
                }
                self.update_any_variable();
            }
        }
    }

    pub fn can_call(&self, callee: &Named) -> bool {
        matches!(&callee.ty, Ty::Fun(signature) if self.handles(&signature.sends))
    }

    fn is_tail_callable(&self, callee: &Named) -> bool {
        self.can_call(callee) && callee.signature().results == self.context.results && !self.must_resume()
    }

    /// More often one in scope than one at the top level.
    fn callee(&mut self, suits: impl Fn(&Self, &Named) -> bool) -> Option<Named> {
        let mut candidates = self.in_scope(|named| suits(self, named));
        if candidates.is_empty() || self.rng.one_in(5) {
            candidates.extend(self.functions.iter().filter(|named| suits(self, named)).cloned());
        }
        self.rng.choice(candidates)
    }

    pub fn tail_callee(&mut self) -> Option<Named> {
        self.callee(Self::is_tail_callable)
    }

    pub fn call_any(&mut self) {
        match self.callee(Self::can_call) {
            Some(callee) if self.rng.bool() => self.call(&callee),
            Some(callee) => self.call_sometimes(&callee),
            None => {}
        }
    }

    pub fn shielded_call(&mut self, size: usize) {
        let callee = self.callee(|_, named| matches!(named.ty, Ty::Fun(_))).expect("there are functions");
        self.call_shielded(&callee, size.min(6));
        self.statements(size.saturating_sub(6));
    }

    pub fn call_shielded(&mut self, callee: &Named, size: usize) {
        self.shield(&callee.signature().sends, size, &mut |writer| writer.call(callee));
    }

    fn call_sometimes(&mut self, callee: &Named) {
        let condition = self.chance(2);
        self.only_if(&condition, |writer| writer.call(callee));
    }

    fn call_text(&mut self, callee: &Named) -> String {
        let signature = callee.signature();
        let promise = match reach_of(&signature.sends) {
            _ if !self.rng.one_in(6) => "",
            Reach::Returns | Reach::Drops => "nocontrol ",
            Reach::CapturesOnce => "oneshot ",
            Reach::CapturesMany => "",
        };
        // A blind `control` would break it.
        let promise = if self.may_trap { "" } else { promise };
        let is_indirect = callee.name.starts_with('@') && self.rng.one_in(3);
        let callee =
            if is_indirect { self.temporary(format!("closure {callee}")) } else { callee.name.clone() };
        format!("call {promise}{callee}({})", self.operands(&signature.params))
    }

    pub fn call(&mut self, callee: &Named) {
        let call = self.call_text(callee);
        self.take_results(&call, &callee.signature().results);
    }

    pub fn tail_call(&mut self, callee: &Named) {
        let call = self.call_text(callee);
        self.in_tail_position(&call);
    }

    /// Goes on after a `call`, a `control` or a `resume`.
    pub fn take_results(&mut self, operation: &str, types: &[Ty]) {
        let results = self.names(types);
        self.witness(|writer| {
            if writer.rng.one_in(6) {
                writer.go_on_at_label(operation, &results);
            } else {
                writer.line(format!("{}{operation}", binding(&results)));
            }
        });
        self.observe_new(&results);
    }

    /// Calls a new C function, directly or as the callback of a search among one element.
    pub fn through_c(&mut self, size: usize) {
        let (name, is_callback) = (self.fresh("@c"), self.rng.one_in(3));
        let (params, results) = if is_callback {
            (vec![Ty::Scalar(Type::Ptr); 2], vec![Ty::Scalar(Type::I32)])
        } else {
            let is_passed = |ty: &Ty| ty.is_plain_scalar() && !matches!(ty, Ty::Scalar(Type::V256));
            (self.some_types(4).into_iter().filter(is_passed).collect(), vec![I64])
        };
        let mut sends = within_reach(&self.context.handled, Reach::Returns);
        // The key of a lexical handler is out of scope there.
        sends.retain(|channel| self.channels.contains(channel));
        let signature = Signature { params, results, sends };
        self.top_level(|writer| {
            writer.define(&format!("fun \"c\" {name}"), &signature, |writer| writer.random_body(size));
        });
        if is_callback {
            let (callback, element) =
                (self.temporary(format!("address {name}")), self.temporary("address @fuel"));
            self.line(format!("ccall @bsearch({element}, {element}, 1, 1, {callback})"));
            self.leave_mark();
        } else {
            let arguments = self.operands(&signature.params);
            let result = self.value(&I64, format!("ccall {name}({arguments})"));
            self.observe(&result);
        }
    }
}
