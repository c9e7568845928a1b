//! Control flow within one function, and the ways to leave it.

use super::types::{I64, Reach, Ty};
use super::writer::{Label, Named, Writer, binding, declarations};
use crate::list;
use crate::values::Choose;

impl Writer {
    pub fn conditional(&mut self, size: usize) {
        let (condition, hint) = (self.chance(2), self.rng.pick(&["", "", " likely", " unlikely"]));
        let share = self.rng.usize(1..=size);
        self.only_if(&format!("{condition}{hint}"), |writer| writer.statements(share));
        if share < size {
            self.further_body("else", &[], |writer| writer.statements(size - share));
        }
    }

    pub fn match_any(&mut self, size: usize) {
        let object = self.object(|ty| matches!(ty, Ty::Data(_)));
        let has_else = self.rng.one_in(3);
        self.match_on(&object, has_else, |writer, fields| {
            if let Some(field) = writer.rng.choice(fields) {
                writer.exercise(field);
            }
            writer.statements(size / 2);
        });
    }

    /// `arm` gets the fields. With `has_else`, the last constructor has no case of its own.
    pub fn match_on(&mut self, object: &Named, has_else: bool, arm: impl Fn(&mut Self, &[Named])) {
        let Ty::Data(index) = object.ty else { unreachable!("only data is matched") };
        let constructors = self.data_types[index].clone();
        self.body(format!("match {object}"), &[], |writer| {
            for (tag, constructor) in constructors.iter().enumerate() {
                let (head, fields) = if has_else && tag > 0 && tag + 1 == constructors.len() {
                    ("else".to_owned(), Vec::new())
                } else {
                    let fields = writer.names(&constructor.field_types());
                    (format!("case {}({})", constructor.name, list(&fields)), fields)
                };
                writer.body(head, &fields, |writer| {
                    writer.leave_mark();
                    arm(writer, &fields);
                });
            }
        });
    }

    fn new_label(&mut self) -> Label {
        Label { name: self.fresh("^k"), params: self.some_types(3) }
    }

    fn edge(&mut self, label: &Label) -> String {
        format!("{}({})", label.name, self.operands(&label.params))
    }

    fn jump(&mut self, label: &Label) {
        let edge = self.edge(label);
        self.line(format!("jump {edge}"));
    }

    fn up_to(&mut self, label: &Label, write: impl FnOnce(&mut Self)) {
        let params = self.params_at(label, write);
        self.observe_new(&params);
    }

    /// `write` must not go on. What it binds is out of scope at the label, since jumps may skip it.
    pub fn params_at(&mut self, label: &Label, write: impl FnOnce(&mut Self)) -> Vec<Named> {
        let outer = self.scope.len();
        self.context.labels.push(label.clone());
        write(self);
        self.context.labels.pop();
        self.scope.truncate(outer);
        let params = self.names(&label.params);
        self.line(format!("cont {}({}):", label.name, declarations(&params)));
        params
    }

    pub fn join(&mut self, size: usize) {
        let end = self.new_label();
        self.up_to(&end, |writer| {
            writer.statements(size / 2);
            let condition = writer.chance(2);
            writer.only_if(&condition, |writer| writer.jump(&end));
            writer.statements(size - size / 2);
            writer.jump(&end);
        });
    }

    /// An arm may go on into an earlier one.
    pub fn switch(&mut self, size: usize) {
        let (end, count) = (self.new_label(), self.rng.usize(2..5));
        self.up_to(&end, |writer| {
            let mut targets = vec![end.clone()];
            for _ in 0..count {
                let (arm, next) = (writer.new_label(), writer.rng.pick(&targets));
                let params = writer.names(&arm.params);
                writer.body(format!("cont {}({})", arm.name, declarations(&params)), &[], |writer| {
                    writer.observe_new(&params);
                    writer.statements(size.div_ceil(count));
                    writer.jump(&next);
                });
                targets.push(arm);
            }
            let edges: Vec<_> = targets.iter().map(|target| writer.edge(target)).collect();
            let cases: Vec<_> = (0..count).map(|case| format!("{case}: {}", edges[case + 1])).collect();
            let number = writer.draw();
            let choice = writer.temporary(format!("urem i64 {number}, {}", count + 1));
            writer.line(format!("switch i64 {choice}, {}, {}", edges[0], list(&cases)));
        });
    }

    /// A loop with two heads is irreducible.
    pub fn repeat(&mut self, size: usize) {
        let (end, count) = (self.new_label(), if self.rng.one_in(4) { 2 } else { 1 });
        let heads: Vec<_> = (0..count).map(|_| self.new_label()).collect();
        let enter = |writer: &mut Self, head: &Label, turn: &str| {
            format!("{}({turn}, {})", head.name, writer.operands(&[&head.params[..], &[I64]].concat()))
        };
        self.up_to(&end, |writer| {
            let condition = writer.chance(2);
            let [first, last] = [0, count - 1].map(|index| enter(writer, &heads[index], "0"));
            writer.line(format!("branch {condition}, {first}, {last}"));
            for (index, head) in heads.iter().enumerate() {
                let params = writer.names(&[&[I64], &head.params[..], &[I64]].concat());
                writer.body(format!("cont {}({})", head.name, declarations(&params)), &params, |writer| {
                    writer.statements(size.div_ceil(count));
                    let next = writer.temporary(format!("add i64 {}, 1", params[0]));
                    let again = writer.temporary(format!("icmp ult i64 {next}, 3"));
                    let (back, out) = (enter(writer, &heads[(index + 1) % count], &next), writer.edge(&end));
                    writer.line(format!("branch {again}, {back}, {out}"));
                });
            }
        });
    }

    pub fn leave_early(&mut self) {
        let label = self.rng.choice(self.context.labels.clone()).filter(|_| !self.rng.one_in(3));
        if label.is_none() && self.must_resume() && !self.context.addresses.is_empty() {
            return;
        }
        let condition = self.chance(4);
        self.only_if(&condition, |writer| match label {
            Some(label) => writer.jump(&label),
            None => writer.finish(),
        });
    }

    pub fn must_resume(&self) -> bool {
        self.context.in_place.as_ref().is_some_and(|(_, channel)| channel.tag.reach == Reach::Returns)
    }

    /// Leaves the function in any way.
    pub fn finish(&mut self) {
        let resumes = self.must_resume() || self.context.in_place.is_some() && !self.rng.one_in(4);
        if resumes && self.context.addresses.is_empty() {
            return self.finish_at_once();
        }
        match self.tail_callee().filter(|_| self.style.makes_tail_calls && self.rng.bool()) {
            Some(callee) => self.tail_call(&callee),
            None => self.give_results(),
        }
    }

    /// Leaves the function without running anything else.
    pub fn finish_at_once(&mut self) {
        let Some((continuation, channel)) = self.context.in_place.clone() else { return self.give_results() };
        let reply = self.operands(&channel.tag.reply);
        self.in_tail_position(&format!("resume {continuation}({reply})"));
    }

    fn give_results(&mut self) {
        let results = self.operands(&self.context.results.clone());
        self.line(format!("return {results}"));
    }

    pub fn go_on_at_label(&mut self, operation: &str, results: &[Named]) {
        let label = self.fresh("^k");
        self.line(format!("{operation} -> {label}"));
        self.line(format!("cont {label}({}):", declarations(results)));
    }

    /// Returns the results of a `call` or a `resume`, in one of the ways to spell that.
    pub fn in_tail_position(&mut self, operation: &str) {
        let results = self.names(&self.context.results.clone());
        let has_memory = self.context.is_c || !self.context.addresses.is_empty();
        match self.rng.u32(..4) {
            0 | 1 if !has_memory => return self.line(format!("tail_{operation}")),
            2 if operation.starts_with("call") && self.rng.bool() => {
                self.line(format!("{}{}", binding(&results), operation.replacen("call", "call no_tail", 1)));
            }
            2 => self.go_on_at_label(operation, &results),
            _ => self.line(format!("{}{operation}", binding(&results))),
        }
        self.line(format!("return {}", list(&results)));
    }
}
