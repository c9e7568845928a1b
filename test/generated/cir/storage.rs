//! Statements on variables, their addresses, fields, arrays and globals.

use super::types::{I64, Reach, Ty, reach_of, within_reach};
use super::writer::{Named, Origin, Writer};
use crate::values::Choose;

impl Writer {
    pub fn new_variable(&mut self) {
        let held = self.any_type();
        self.declare_variable(&held);
    }

    pub fn update_any_variable(&mut self) {
        match self.find(|named| matches!(named.ty, Ty::Var(_))) {
            Some(variable) => self.update_variable(&variable),
            None => self.new_variable(),
        }
    }

    pub fn update_variable(&mut self, variable: &Named) {
        if !self.rng.one_in(6) {
            self.observe(variable);
        }
        if variable.ty.as_slot().is_none() && !self.rng.one_in(4) {
            let new = self.replacement(variable.ty.contents().expect("it is a variable"));
            self.line(format!("set {variable}, {new}"));
        }
    }

    /// A variable that is out of scope, so that nothing but its maker decides where it may live.
    pub fn private_variable(&mut self) -> Named {
        self.declare_variable(&I64);
        self.scope.pop().expect("it was just declared")
    }

    pub fn advance(&mut self, variable: &Named) {
        self.observe(variable);
        let new = self.draw();
        self.line(format!("set {variable}, {new}"));
    }

    /// Now and then keeps a variable across just this call, which shows if it wrongly counts as one-shot.
    pub fn witness(&mut self, call: impl FnOnce(&mut Self)) {
        let may_return_twice = reach_of(&self.context.handled) == Reach::CapturesMany;
        let variable = (may_return_twice && self.rng.bool()).then(|| self.private_variable());
        call(self);
        match variable {
            Some(variable) => self.advance(&variable),
            None => self.leave_mark(),
        }
    }

    /// A value that is unlikely to be the one that it overwrites.
    fn replacement(&mut self, ty: &Ty) -> String {
        if self.rng.one_in(3) { self.operand(ty) } else { self.make(ty) }
    }

    pub fn with_address(&mut self, size: usize) {
        let has_address = |named: &Named| {
            named.origin == Origin::Declared && named.ty.contents().is_some_and(Ty::is_plain_scalar)
        };
        let (source, ty) = match self.find(has_address).filter(|_| !self.rng.one_in(5)) {
            Some(variable) => (format!("address_of {variable}"), variable.ty.contents().cloned()),
            None => ("enter_frame $scratch".to_owned(), None),
        };
        let address = self.name(&ty.unwrap_or(I64));
        self.body(format!("with {address} = {source}"), &[], |writer| {
            writer.context.handled = within_reach(&writer.context.handled, Reach::Drops);
            writer.context.addresses.push(address);
            writer.use_address();
            writer.statements(size);
            if writer.rng.one_in(3) {
                writer.leave_early();
            }
            writer.use_address();
        });
    }

    pub fn use_address(&mut self) {
        let Some(address) = self.rng.choice(self.context.addresses.clone()) else { return };
        let ty = &address.ty;
        let old = self.value(ty, format!("load {ty} [{address}]"));
        self.observe(&old);
        let new = self.replacement(ty);
        self.line(format!("store {ty} [{address}], {new}"));
    }

    /// A value of one of the module's types that suit, with that type.
    pub fn object(&mut self, suits: impl Fn(&Ty) -> bool) -> Named {
        self.find(|named| suits(&named.ty)).unwrap_or_else(|| {
            let ty = self.rng.pick(&self.types.iter().filter(|ty| suits(ty)).cloned().collect::<Vec<_>>());
            Named { name: self.make(&ty), ty, origin: Origin::Computed }
        })
    }

    pub fn use_field(&mut self) {
        let object = self.object(|ty| matches!(ty, Ty::Data(_)));
        let Ty::Data(index) = object.ty else { unreachable!("it suits") };
        let tag = self.rng.usize(..self.data_types[index].len());
        let constructor = self.data_types[index][tag].clone();
        let actual = self.temporary(format!("tag_of {object}"));
        let matches = self.temporary(format!("icmp eq i32 {actual}, {tag}"));
        self.only_if(&matches, |writer| {
            for (number, field) in constructor.fields.iter().enumerate().take(5) {
                let old = writer.value(&field.ty, format!("field {} {object}, {number}", constructor.name));
                writer.observe(&old);
                if field.is_mut {
                    let new = writer.replacement(&field.ty);
                    writer.line(format!("set_field {} {object}, field{number}, {new}", constructor.name));
                }
            }
            writer.call_any();
        });
    }

    pub fn use_array(&mut self) {
        let array = self.object(|ty| matches!(ty, Ty::Array(_)));
        let (element, index) = (array.ty.contents().expect("it suits"), self.index_into(&array));
        if self.rng.one_in(4) {
            let source = Named { name: self.operand(&array.ty), ..array.clone() };
            let start = self.index_into(&source);
            self.line(format!("array_copy {array}, {index}, {source}, {start}, 1"));
        } else {
            let (new, promise) = (self.replacement(element), self.rng.pick(&["", "unchecked "]));
            self.line(format!("array_set {promise}{array}, {index}, {new}"));
        }
        self.observe(&array);
    }

    /// Keeps a heap value in a variable of type `ref`, as polymorphic code does, and casts it back.
    pub fn pass_as_ref(&mut self) {
        let may_escape = self.style.lets_names_escape;
        let Some(value) = self.find(|named| {
            !matches!(named.ty, Ty::Scalar(_) | Ty::Cont { .. })
                && (may_escape || named.origin == Origin::Computed)
        }) else {
            return;
        };
        let variable = self.fresh("%x");
        self.line(format!("var {variable}: ref = {value}"));
        let take_back = |writer: &mut Self| {
            let erased = writer.temporary(format!("get {variable}"));
            let typed = writer.value(&value.ty, format!("cast {} {erased}", value.ty));
            writer.exercise(&typed);
        };
        if self.rng.bool() {
            return take_back(self);
        }
        let user = self.procedure(self.context.handled.clone(), take_back);
        self.call(&user);
        self.call(&user);
    }

    pub fn publish(&mut self) {
        let global = self.rng.pick(&self.globals);
        let value = self.operand(&global.ty);
        self.line(format!("set_global {global}, {value}"));
    }

    pub fn use_global(&mut self, size: usize) {
        let global = self.rng.pick(&self.globals);
        let contents = self.temporary(format!("get_global {global}"));
        let is_set = self.temporary(format!("icmp ne ref {contents}, null"));
        self.only_if(&is_set, |writer| {
            let value = writer.value(&global.ty, format!("cast {} {contents}", global.ty));
            writer.exercise(&value);
            writer.statements(size);
        });
    }

    /// Does with a value what its type is for.
    pub fn exercise(&mut self, value: &Named) {
        match &value.ty {
            Ty::Fun(_) => self.call_shielded(value, 0),
            ty if let Some((signature, _)) = ty.as_slot() => {
                self.shield(&signature.sends, 0, &mut |writer| writer.resume_from_slot(value));
            }
            _ => self.observe(value),
        }
    }
}
