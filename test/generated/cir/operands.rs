//! Makes values of any type, and mixes them into the checksum.

use std::rc::Rc;

use xlower_ir::Type;

use super::types::{BOX, Ty};
use super::writer::{Named, Origin, Writer};
use crate::list;
use crate::values::Choose;

impl Writer {
    pub fn scalar_type(&mut self) -> Ty {
        Ty::Scalar(if self.rng.one_in(3) { Type::I64 } else { self.rng.pick(Type::ALL) })
    }

    pub fn any_type(&mut self) -> Ty {
        if self.rng.one_in(3) { self.rng.pick(&self.types) } else { self.scalar_type() }
    }

    /// Now and then, more than there are registers for.
    pub fn some_types(&mut self, most: usize) -> Vec<Ty> {
        let count = if self.rng.one_in(30) { self.rng.usize(7..20) } else { self.rng.usize(..=most) };
        (0..count).map(|_| self.any_type()).collect()
    }

    pub fn operands(&mut self, types: &[Ty]) -> String {
        list(&types.iter().map(|ty| self.operand(ty)).collect::<Vec<_>>())
    }

    pub fn operand(&mut self, ty: &Ty) -> String {
        let may_escape = self.style.lets_names_escape;
        let found = self.find(|named| named.ty == *ty && (may_escape || named.origin == Origin::Computed));
        match (found, ty) {
            (_, Ty::Scalar(scalar)) if scalar.is_int() && self.rng.one_in(10) => {
                (self.rng.u64(..) & scalar.mask()).to_string()
            }
            (_, Ty::Scalar(Type::Ref)) if self.rng.one_in(3) => self.operand(&BOX),
            (Some(named), _) if !self.rng.one_in(6) => named.name,
            _ => self.make(ty),
        }
    }

    pub fn make(&mut self, ty: &Ty) -> String {
        let operation = match ty {
            Ty::Scalar(Type::Ref) if self.rng.bool() => format!("select ref 1, {}, null", self.operand(&BOX)),
            Ty::Scalar(scalar) => self.make_scalar(*scalar),
            Ty::Data(index) => {
                // Only the first constructor is sure not to need another of its type.
                let constructors = &self.data_types[*index];
                let chosen =
                    if self.rng.bool() { constructors[0].clone() } else { self.rng.pick(constructors) };
                format!("construct {}({})", chosen.name, self.operands(&chosen.field_types()))
            }
            Ty::Array(element) => {
                let length = self.rng.pick(&[1, 2, 3, 5, 8, 300]);
                format!("make_array {ty} {length}, {}", self.operand(element))
            }
            Ty::Var(held) => return self.declare_variable(held).name,
            Ty::Fun(signature) if self.style.spend_on_closure() => return self.lambda(signature),
            Ty::Fun(_) => {
                let fitting = self.functions.iter().filter(|function| function.ty == *ty);
                format!("closure {}", self.rng.pick(&fitting.collect::<Vec<_>>()))
            }
            Ty::Cont { .. } => return "null".to_owned(),
        };
        self.value(ty, operation).name
    }

    fn make_scalar(&mut self, ty: Type) -> String {
        match ty {
            Type::Ref => format!("cast ref {}", self.operand(&BOX)),
            Type::Ptr => format!("offset [{} + {}]", self.temporary("address @fuel"), self.rng.u8(..)),
            Type::V128 | Type::V256 if self.rng.one_in(8) => format!("{ty} repeat({:#x})", self.rng.u64(..)),
            Type::V128 => format!("vector i64x2 {}, {}", self.draw(), self.rng.u8(..)),
            Type::V256 => format!("vector i64x4 1, {}, 2, {}", self.draw(), self.draw()),
            _ if self.rng.one_in(8) => format!("{ty} {}", u64::from(self.rng.u16(..)) & ty.mask()),
            Type::I64 => format!("rotl i64 {}, 17", self.draw()),
            Type::F32 | Type::F64 => format!("sitofp i64 {} to {ty}", self.draw()),
            _ => format!("trunc i64 {} to {ty}", self.draw()),
        }
    }

    pub fn declare_variable(&mut self, held: &Ty) -> Named {
        let first = self.operand(held);
        self.declare_variable_as(held, &first)
    }

    pub fn declare_variable_as(&mut self, held: &Ty, first: &str) -> Named {
        let variable =
            Named { name: self.fresh("%x"), ty: Ty::Var(Rc::new(held.clone())), origin: Origin::Declared };
        self.line(format!("var {variable}: {held} = {first}"));
        self.scope.push(variable.clone());
        variable
    }

    /// A function or a continuation shows only when it is called.
    pub fn observe(&mut self, value: &Named) {
        match &value.ty {
            Ty::Scalar(Type::Ref) if self.rng.one_in(4) => {
                let tag = self.temporary(format!("tag_of {value}"));
                self.line(format!("call @observe.i32({tag})"));
            }
            Ty::Scalar(ty) => self.line(format!("call @observe.{ty}({value})")),
            Ty::Data(index) => self.line(format!("call @observe.data{index}({value})")),
            Ty::Array(element) => {
                let index = self.index_into(value);
                let element = self.value(element, format!("array_get {value}, {index}"));
                self.observe(&element);
            }
            Ty::Var(held) if value.ty.as_slot().is_none() => {
                let contents = self.value(held, format!("get {value}"));
                self.observe(&contents);
            }
            Ty::Var(_) | Ty::Fun(_) | Ty::Cont { .. } => {}
        }
    }

    /// Puts them in scope too.
    pub fn observe_new(&mut self, values: &[Named]) {
        self.scope.extend_from_slice(values);
        values.iter().for_each(|value| self.observe(value));
    }

    /// Records that this place was reached.
    pub fn leave_mark(&mut self) {
        let mark = self.rng.u16(..);
        self.line(format!("call @observe.i64({mark})"));
    }

    pub fn index_into(&mut self, array: &Named) -> String {
        let (number, length) = (self.draw(), self.temporary(format!("array_length {array}")));
        self.temporary(format!("urem i64 {number}, {length}"))
    }
}
