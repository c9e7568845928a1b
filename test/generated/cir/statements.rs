//! Chooses statements, in a mix that differs from one top-level function to the next.
//!
//! A `size` is about how many simple statements a piece of code is to have, those nested in it included.

use fastrand::Rng;

use super::module::Scale;
use super::types::Ty;
use super::writer::Writer;
use crate::values::Choose;

type Simple = fn(&mut Writer);
type Compound = fn(&mut Writer, usize);

/// Each with its usual weight.
const SIMPLE: [(Simple, usize); 15] = [
    (Writer::compute, 3),
    (Writer::observe_any, 4),
    (Writer::new_variable, 5),
    (Writer::update_any_variable, 8),
    (Writer::use_field, 2),
    (Writer::use_array, 2),
    (Writer::use_address, 4),
    (Writer::pass_as_ref, 2),
    (Writer::publish, 2),
    (Writer::call_any, 8),
    (Writer::send, 8),
    (Writer::resume_any, 4),
    (Writer::leave_early, 2),
    (Writer::print, 1),
    (Writer::collect, 1),
];
const COMPOUND: [(Compound, usize); 13] = [
    (Writer::define_and_call, 14),
    (Writer::crowd, 1),
    (Writer::any_prompt, 6),
    (Writer::generator, 4),
    (Writer::shielded_call, 3),
    (Writer::conditional, 2),
    (Writer::match_any, 1),
    (Writer::switch, 1),
    (Writer::join, 1),
    (Writer::repeat, 2),
    (Writer::with_address, 4),
    (Writer::through_c, 1),
    (Writer::use_global, 1),
];

/// Leaving features out matters as much as putting them in: one escaping closure or one capture sends
/// most of what is around it to the heap.
#[derive(Default)]
pub struct Style {
    simple: Vec<Simple>,
    compound: Vec<Compound>,
    pub lets_names_escape: bool,
    pub makes_tail_calls: bool,
    closures_left: usize,
}

impl Style {
    pub fn random(rng: &mut Rng) -> Style {
        let lets_names_escape = rng.one_in(3);
        Style {
            simple: weighted(&SIMPLE, rng),
            compound: weighted(&COMPOUND, rng),
            lets_names_escape,
            makes_tail_calls: !rng.one_in(3),
            closures_left: if lets_names_escape { 8 } else { 0 },
        }
    }

    pub fn spend_on_closure(&mut self) -> bool {
        self.closures_left.checked_sub(1).inspect(|&left| self.closures_left = left).is_some()
    }
}

/// Repeats each choice by its weight, scaled at random. The first is never left out.
fn weighted<T: Copy>(choices: &[(T, usize)], rng: &mut Rng) -> Vec<T> {
    let scaled = |&(choice, weight): &(T, usize)| vec![choice; weight * rng.pick(&[0, 1, 1, 1, 3])];
    choices.iter().flat_map(scaled).chain(vec![choices[0].0; choices[0].1 / 2]).collect()
}

impl Writer {
    pub fn statements(&mut self, mut size: usize) {
        let outer = self.scope.len();
        while size > 0 {
            if size < 3 || self.rng.one_in(2) {
                self.rng.pick(&self.style.simple)(self);
                self.risk_trap();
                size -= 1;
            } else {
                let share = self.rng.usize(size.div_ceil(3).max(2)..=size);
                self.rng.pick(&self.style.compound)(self, share - 1);
                size -= share;
            }
        }
        self.revisit(outer);
    }

    /// Uses some of the names from this index on, which so were live across all that came between.
    pub fn revisit(&mut self, first: usize) {
        let names = self.scope[first..].to_vec();
        for named in &names {
            if matches!(named.ty, Ty::Var(_)) && !self.rng.one_in(4) {
                self.update_variable(named);
            } else if self.rng.usize(..names.len()) < 2 {
                self.observe(named);
            }
        }
    }

    pub fn observe_any(&mut self) {
        match self.find(|_| true) {
            Some(named) => self.observe(&named),
            None => self.leave_mark(),
        }
    }

    fn compute(&mut self) {
        let ty = self.any_type();
        let (left, right) = (self.make(&ty), self.operand(&ty));
        match ty {
            Ty::Scalar(scalar) if scalar.is_int() => {
                let opcode = self.rng.pick(&["add", "sub", "mul", "xor"]);
                self.value(&ty, format!("{opcode} {ty} {left}, {right}"));
            }
            Ty::Scalar(_) => {
                let condition = self.chance(2);
                self.value(&ty, format!("select {ty} {condition}, {left}, {right}"));
            }
            _ => {
                let erased = self.temporary(format!("cast ref {right}"));
                self.value(&ty, format!("cast {ty} {erased}"));
            }
        }
    }

    /// A C call counts as an interruption, so `@observe` makes none.
    pub fn print(&mut self) {
        self.line("ccall @print()");
    }

    fn collect(&mut self) {
        let has_fuel = self.fuel("has_fuel");
        self.only_if(&has_fuel, |writer| writer.line("collect"));
    }

    fn risk_trap(&mut self) {
        if !self.may_trap || !self.rng.one_in(if self.scale == Scale::Small { 3 } else { 16 }) {
            return;
        }
        let condition = self.chance(if self.scale == Scale::Small { 4 } else { 20 });
        self.only_if(&condition, |writer| {
            writer.print();
            match writer.rng.u32(..8) {
                0 => writer.line("trap abort"),
                1 => writer.line("halt 3"),
                2 => _ = writer.temporary("make_array [i8] -1, 0"),
                3 => {
                    let text = writer.temporary("\"four\"");
                    let byte = writer.temporary(format!("array_get {text}, 4"));
                    writer.line(format!("call @observe.i8({byte})"));
                }
                _ => writer.send_blindly(),
            }
        });
    }
}
