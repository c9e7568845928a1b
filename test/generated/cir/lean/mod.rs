//! Lean programs: small and closed, with few features, so that the optimizer can see through them.
//!
//! They have numbers, one data type and one type of closure. What a piece of code computes goes into its
//! result, and not into a call. A function calls only those that were finished before it, or itself with a
//! smaller count, and no closure is ever assigned, so they end. Nothing in them can be undefined, but a
//! closure may outlive the prompt that it sends to, and a one-shot may be resumed twice: both trap.

mod closures;
mod data;
mod prompts;

use super::types::{I64, Ty};
use super::writer::{Context, Label, Named, Writer, declarations};
use crate::values::Choose;

/// It gets a size, which may be zero.
pub type Statement = fn(&mut Writer, usize);

const COMMON: &[Statement] = &[
    Writer::lean_effect,
    Writer::lean_choice,
    Writer::lean_loop,
    Writer::call_top_level,
    Writer::call_nested,
];
const FEATURES: [&[Statement]; 3] = [
    &[Writer::construct_early, Writer::take_apart, Writer::take_apart, Writer::change_field],
    &[Writer::define_closure, Writer::call_closure, Writer::call_closure, Writer::call_higher_order],
    &[Writer::lean_prompt, Writer::lean_prompt, Writer::lean_send, Writer::lean_send],
];

/// What one program is made of.
#[derive(Default)]
pub struct Diet {
    statements: Vec<Statement>,
    /// Of parameters and joins.
    types: Vec<Ty>,
    handlers: Vec<prompts::Manner>,
    writes_memory: bool,
    /// Prompts lie in each other, and their handlers send further out.
    has_layers: bool,
}

impl Writer {
    pub fn lean_program(&mut self) {
        let main_feature = self.rng.pick(&[0, 1, 1, 2, 2, 2]);
        let has = [0, 1, 2].map(|feature| feature == main_feature || self.rng.one_in(4));
        let features = FEATURES.iter().zip(has).filter(|(_, has)| *has).flat_map(|(kinds, _)| *kinds);
        let types = [(data::SHAPE, has[0]), (closures::closure_type(), has[1]), (I64, true)];
        self.diet = Diet {
            statements: features.chain(COMMON.iter().filter(|_| self.rng.bool())).copied().collect(),
            types: types.into_iter().filter_map(|(ty, has)| has.then_some(ty)).collect(),
            handlers: prompts::random_manners(&mut self.rng),
            writes_memory: self.rng.bool(),
            has_layers: self.rng.bool(),
        };
        self.declare_shape();
        self.declare_lean_tags();

        let size = self.rng.usize(2..9);
        let first = self.lean_top_level(&[I64, I64], |writer, _| {
            let from = writer.scope.len();
            if writer.rng.bool() {
                writer.declare_number_variable();
            }
            writer.lean_statements(size / 3);
            writer.rng.pick(FEATURES[main_feature])(writer, size);
            writer.lean_statements(size / 3);
            writer.lean_finish(from);
        });
        self.top_level(|writer| {
            writer.body("fun @round()", &[], |writer| {
                writer.context = Context::default();
                writer.line("ccall @refuel()");
                let (a, b) = (writer.draw(), writer.draw());
                let result = writer.value(&I64, format!("call {first}({a}, {b})"));
                writer.observe(&result);
                writer.print();
            });
        });
    }

    fn lean_statements(&mut self, mut size: usize) {
        while size > 0 {
            let share = self.rng.usize(1..=size);
            self.rng.pick(&self.diet.statements)(self, share - 1);
            size -= share;
        }
    }

    /// Goes on to the end of a function, whose names start at `from`.
    fn lean_body(&mut self, from: usize, size: usize) {
        self.lean_statements(size);
        self.lean_finish(from);
    }

    fn lean_finish(&mut self, from: usize) {
        let result = self.digest(from);
        match self.find(|named| named.ty == closures::closure_type()).filter(|_| self.rng.one_in(5)) {
            Some(closure) => self.in_tail_position(&format!("call {closure}({result})")),
            None => self.line(format!("return {result}")),
        }
    }

    /// A number that depends on those named from this index on, and on a variable.
    fn digest(&mut self, from: usize) -> String {
        if let Some(variable) = self.find(|named| matches!(named.ty, Ty::Var(_))).filter(|_| self.rng.bool())
        {
            self.value(&I64, format!("get {variable}"));
        }
        let numbers: Vec<_> = self.scope[from..].iter().filter(|named| named.ty == I64).cloned().collect();
        let first = self.number();
        numbers.iter().fold(first, |digest, number| {
            let scaled = self.temporary(format!("mul i64 {digest}, 37"));
            self.temporary(format!("add i64 {scaled}, {number}"))
        })
    }

    fn number(&mut self) -> String {
        match self.find(|named| named.ty == I64) {
            Some(named) if !self.rng.one_in(6) => named.name,
            _ => self.rng.u8(..).to_string(),
        }
    }

    fn lean_operand(&mut self, ty: &Ty, size: usize) -> String {
        match (self.find(|named| named.ty == *ty), ty) {
            (_, Ty::Scalar(_)) => self.number(),
            (Some(named), _) if self.rng.one_in(6) => {
                let erased = self.temporary(format!("cast ref {named}"));
                self.value(ty, format!("cast {ty} {erased}")).name
            }
            (Some(named), _) if !self.rng.one_in(3) => named.name,
            _ if size > 0 && self.rng.one_in(4) => self.either(ty, size - 1).name,
            (_, Ty::Fun(_)) => self.new_closure(size),
            _ => self.new_shape(size),
        }
    }

    fn lean_condition(&mut self) -> String {
        let (number, bit) = (self.number(), 1 << self.rng.u32(..6));
        let masked = self.temporary(format!("and i64 {number}, {bit}"));
        self.temporary(format!("icmp eq i64 {masked}, 0"))
    }

    /// Joins the ways on which `write` calls the function that it is given, which ends each.
    fn lean_join(&mut self, ty: &Ty, write: impl FnOnce(&mut Self, &dyn Fn(&mut Self, usize))) -> Named {
        let (label, from) = (Label { name: self.fresh("^k"), params: vec![ty.clone()] }, self.scope.len());
        let leave = |writer: &mut Self, size| {
            let value = if *ty == I64 {
                writer.lean_statements(size);
                writer.digest(from)
            } else {
                writer.lean_operand(ty, size)
            };
            writer.line(format!("jump {}({value})", label.name));
        };
        let value = self.params_at(&label, |writer| write(writer, &leave)).remove(0);
        self.scope.push(value.clone());
        value
    }

    fn either(&mut self, ty: &Ty, size: usize) -> Named {
        let condition = self.lean_condition();
        self.lean_join(ty, |writer, leave| {
            writer.only_if(&condition, |writer| leave(writer, size.div_ceil(2)));
            leave(writer, size / 2);
        })
    }

    fn lean_choice(&mut self, size: usize) {
        let ty = self.rng.pick(&self.diet.types);
        self.either(&ty, size);
    }

    /// It carries a value of any of the program's types.
    fn lean_loop(&mut self, size: usize) {
        let (ty, head, any) = (self.rng.pick(&self.diet.types), self.fresh("^k"), self.number());
        let (first, limit) = (self.lean_operand(&ty, 0), self.temporary(format!("and i64 {any}, 3")));
        self.line(format!("jump {head}(0, {first})"));
        let (params, end) =
            (self.names(&[I64, ty.clone()]), Label { name: self.fresh("^k"), params: Vec::new() });
        self.line(format!("cont {head}({}):", declarations(&params)));
        let from = self.scope.len();
        self.scope.extend_from_slice(&params);
        self.params_at(&end, |writer| {
            let is_done = writer.temporary(format!("icmp sge i64 {}, {limit}", params[0]));
            writer.only_if(&is_done, |writer| writer.line(format!("jump {}", end.name)));
            writer.lean_statements(size);
            let carried = if ty == I64 { writer.digest(from) } else { writer.lean_operand(&ty, 0) };
            let next = writer.temporary(format!("add i64 {}, 1", params[0]));
            writer.line(format!("jump {head}({next}, {carried})"));
        });
    }

    fn declare_number_variable(&mut self) {
        let first = self.number();
        self.declare_variable_as(&I64, &first);
    }

    /// Does something whose order shows, without a call.
    fn lean_effect(&mut self, _: usize) {
        let number = self.number();
        let mix = |writer: &mut Self, read: String| {
            let old = writer.value(&I64, read);
            let scaled = writer.temporary(format!("mul i64 {old}, 0x9e3779b97f4a7c15"));
            writer.temporary(format!("add i64 {scaled}, {number}"))
        };
        match self.find(|named| matches!(named.ty, Ty::Var(_))) {
            _ if self.diet.writes_memory && self.rng.bool() => {
                let trace = self.temporary("address @trace");
                let new = mix(self, format!("load i64 [{trace}]"));
                self.line(format!("store i64 [{trace}], {new}"));
            }
            Some(variable) => {
                let new = mix(self, format!("get {variable}"));
                self.line(format!("set {variable}, {new}"));
            }
            None => self.declare_number_variable(),
        }
    }
}
