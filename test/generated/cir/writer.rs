//! Writes lines and bodies, and keeps track of what is in scope.

use std::fmt::{self, Display};
use std::mem;

use fastrand::Rng;

use super::lean::Diet;
use super::module::Scale;
use super::statements::Style;
use super::types::{Channel, Constructor, I1, Signature, Ty};
use crate::list;
use crate::values::Choose;

#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub ty: Ty,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// A `fun` or `var` statement. To use such a name as a value sends it to the heap.
    Declared,
    Computed,
}

impl Named {
    pub fn signature(&self) -> &Signature {
        let Ty::Fun(signature) = &self.ty else { unreachable!("it is a function") };
        signature
    }
}

impl Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(Clone)]
pub struct Label {
    pub name: String,
    pub params: Vec<Ty>,
}

/// What holds at one point of one function.
#[derive(Clone, Default)]
pub struct Context {
    pub results: Vec<Ty>,
    /// What can be sent from here without a trap.
    pub handled: Vec<Channel>,
    /// The joins ahead.
    pub labels: Vec<Label>,
    /// Those of the open `with` scopes, each with the type that it points to.
    pub addresses: Vec<Named>,
    /// In an in-place handler: its continuation, and the tag that it answers.
    pub in_place: Option<(String, Channel)>,
    pub is_c: bool,
}

#[derive(Default)]
pub struct Writer {
    pub seed: u64,
    pub rng: Rng,
    pub scale: Scale,
    /// The top-level items that are complete.
    pub module: String,
    text: String,
    indent: usize,
    names: usize,
    pub fuel_tanks: usize,
    pub may_trap: bool,
    /// The types that signatures, fields and globals are made of. Each refers only to those before it.
    pub types: Vec<Ty>,
    pub data_types: Vec<Vec<Constructor>>,
    pub channels: Vec<Channel>,
    pub functions: Vec<Named>,
    pub globals: Vec<Named>,
    pub style: Style,
    pub diet: Diet,
    pub scope: Vec<Named>,
    pub context: Context,
}

impl Writer {
    pub fn new(seed: u64) -> Writer {
        Writer { seed, rng: Rng::with_seed(seed), ..Writer::default() }
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn line(&mut self, statement: impl Display) {
        self.text += &format!("{:1$}{statement}\n", "", 2 * self.indent);
    }

    /// A result that only its maker uses.
    pub fn temporary(&mut self, operation: impl Display) -> String {
        let name = self.fresh("%t");
        self.line(format!("{name} = {operation}"));
        name
    }

    pub fn value(&mut self, ty: &Ty, operation: impl Display) -> Named {
        let value = self.name(ty);
        self.line(format!("{value} = {operation}"));
        self.scope.push(value.clone());
        value
    }

    /// It is not in scope yet.
    pub fn name(&mut self, ty: &Ty) -> Named {
        Named { name: self.fresh("%v"), ty: ty.clone(), origin: Origin::Computed }
    }

    pub fn names(&mut self, types: &[Ty]) -> Vec<Named> {
        types.iter().map(|ty| self.name(ty)).collect()
    }

    /// Writes `head { … }`, with `bound` in scope.
    pub fn body(&mut self, head: impl Display, bound: &[Named], write: impl FnOnce(&mut Self)) {
        let (outer, context) = (self.scope.len(), self.context.clone());
        self.line(format!("{head} {{"));
        self.indent += 1;
        self.scope.extend_from_slice(bound);
        write(self);
        self.scope.truncate(outer);
        self.context = context;
        self.indent -= 1;
        self.line("}");
    }

    /// The same for an `else` or a `handle`, which goes on the line of the last brace.
    pub fn further_body(&mut self, head: impl Display, bound: &[Named], write: impl FnOnce(&mut Self)) {
        self.text.truncate(self.text.len() - "}\n".len() - 2 * self.indent);
        self.body(format!("}} {head}"), bound, write);
    }

    pub fn only_if(&mut self, condition: &str, then: impl FnOnce(&mut Self)) {
        self.body(format!("if {condition}"), &[], then);
    }

    /// Writes a top-level item, even from the middle of another.
    pub fn top_level(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = (mem::take(&mut self.text), mem::take(&mut self.scope), mem::take(&mut self.indent));
        write(self);
        self.module += &format!("\n{}", self.text);
        (self.text, self.scope, self.indent) = outer;
    }

    /// A condition that changes the first few times that it is reached in a round, and never after.
    /// With a tank for each place, no recursion can starve the rest of the program.
    pub fn fuel(&mut self, question: &str) -> String {
        let (tank, capacity) =
            (self.fuel_tanks, self.rng.u32(if self.scale == Scale::Large { 3..12 } else { 2..6 }));
        self.fuel_tanks += 1;
        self.temporary(format!("call @{question}({tank}, {capacity})"))
    }

    /// A condition that holds about once in `count` times.
    pub fn chance(&mut self, count: u64) -> String {
        let number = self.draw();
        self.value(&I1, format!("icmp ult i64 {number}, {}", u64::MAX / count)).name
    }

    /// An `i64` that depends on all that has been observed.
    pub fn draw(&mut self) -> String {
        let (trace, factor) = (self.temporary("address @trace"), self.rng.u64(..) | 1);
        let hash = self.temporary(format!("load i64 [{trace}]"));
        self.temporary(format!("mul i64 {hash}, {factor:#x}"))
    }

    pub fn in_scope(&self, suits: impl Fn(&Named) -> bool) -> Vec<Named> {
        self.scope.iter().filter(|named| suits(named)).cloned().collect()
    }

    /// More often a recent one, so that many names have few users.
    pub fn find(&mut self, suits: impl Fn(&Named) -> bool) -> Option<Named> {
        let suitable = self.in_scope(suits);
        let first = if self.rng.one_in(3) { suitable.len().saturating_sub(2) } else { 0 };
        self.rng.choice(&suitable[first..]).cloned()
    }
}

pub fn declarations(params: &[Named]) -> String {
    list(&params.iter().map(|param| format!("{param}: {}", param.ty)).collect::<Vec<_>>())
}

/// What goes before an operation to name its results.
pub fn binding(results: &[Named]) -> String {
    if results.is_empty() { String::new() } else { format!("{} = ", list(results)) }
}
