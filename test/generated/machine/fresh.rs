//! New objects: runs of them, which may share one allocation, and stores that may need no write barrier.

use xlower_ir::Type;

use super::statements::MOST_DEPTH;
use super::writer::{Named, Writer};
use crate::values::Choose;

impl Writer<'_> {
    /// Each may hold those before it, and nothing else comes between them.
    pub fn allocate_run(&mut self) {
        let (value, mut next) = (self.operand(Type::I64), self.operand(Type::Ref));
        let mut made = Vec::new();
        for _ in 0..self.program.rng.usize(2..7) {
            let node = if self.program.rng.one_in(4) {
                let layout = self.program.rng.pick(&["$node", "$node", "$long", "$half", "$large"]);
                self.zeroed_node(layout, &value, &next)
            } else {
                let (tag, types) = (self.program.rng.u16(..), self.program.random_types());
                let more = self.operands(&types);
                self.value(Type::Ref, format!("make_tagged {tag}({value}, {next}, {more})"))
            };
            match self.program.rng.u32(..10) {
                0 => self.line(format!("store ref [{next} + 8], {node}")),
                1 => self.line(format!("set_global @shared, {node}")),
                2 => self.observe(&node),
                3 => self.may_collect(),
                4 => self.line("collect"),
                _ => {}
            }
            made.push(node);
            next = self.program.rng.pick(&made);
        }
        self.line(format!("set_global @shared, {}", made[made.len() - 1]));
        self.may_collect();
        made.iter().for_each(|node| self.observe(node));
    }

    /// Stores into a new object, some blocks after it was made. It may have grown old on one way there.
    pub fn fill_later(&mut self) {
        let (value, next) = (self.operand(Type::I64), self.operand(Type::Ref));
        let mut young = self.kept_node(&value, &next);
        let owner = match self.program.rng.pick(&[None, None, None, Some("$long"), Some("$large")]) {
            Some(layout) => (self.zeroed_node(layout, &value, &next), format!("offset_of({layout}, last)")),
            None => {
                (self.value(Type::Ref, format!("make_tagged 2({value}, {next}, ref 1)")), "16".to_owned())
            }
        };
        let (place, owner) = (format!("[{} + {}]", owner.0, owner.1), owner.0);
        for _ in 0..self.program.rng.usize(..3) {
            young = self.either_reference(&young, |writer| {
                match writer.program.rng.u32(..6) {
                    0 => writer.may_collect(),
                    1 if writer.depth < MOST_DEPTH => writer.statements(1),
                    _ => writer.observe(&value),
                }
                if writer.program.rng.one_in(3) { young.clone() } else { writer.kept_node(&value, &next) }
            });
        }
        let fill = |writer: &mut Self, young: &str| {
            let stored = writer.any_reference(young);
            writer.line(format!("store ref {place}, {stored}"));
            writer.line(format!("set_global @shared, {owner}"));
            writer.may_collect();
            writer.observe_any_reference(&place);
        };
        if !self.program.rng.one_in(4) {
            return fill(self, &young);
        }
        self.repeat(|writer| {
            let young = writer.kept_node(&value, &next);
            fill(writer, &young);
        });
    }

    /// Joins `usual` with what `other` computes on a way of its own.
    fn either_reference(&mut self, usual: &str, other: impl FnOnce(&mut Self) -> String) -> String {
        let (condition, join) = (self.coin(), self.program.fresh("^b"));
        self.branch(&condition, |writer, _| {
            let reference = other(writer);
            writer.line(format!("jump {join}({reference})"));
        });
        self.line(format!("jump {join}({usual})"));
        self.block(&join, &[Type::Ref]);
        self.scope.pop().expect("it is a parameter").name
    }

    /// Reads the fields of an object that nothing writes, though what they lead to may change.
    pub fn use_tuple(&mut self) {
        let types = self.program.random_types();
        let fields = self.operands(&types);
        let tuple = self.temporary(format!("make_tagged immutable 3({fields})"));
        if self.program.rng.bool() {
            self.line(format!("set_global @litter, {tuple}"));
        }
        let read = |writer: &mut Self| {
            writer.statements(1);
            for (index, &ty) in types.iter().enumerate().take(4) {
                let promise = writer.program.rng.pick(&["", "immutable "]);
                let field = writer.value(ty, format!("load {promise}{ty} [{tuple} + {}]", 8 * index));
                writer.observe(&field);
            }
        };
        if self.program.rng.one_in(3) { self.repeat(read) } else { read(self) }
    }

    /// It is not in scope, so that only its maker keeps it alive.
    fn kept_node(&mut self, value: &Named, next: &Named) -> String {
        self.temporary(format!("make_tagged 1({value}, {next})"))
    }

    /// An allocation that is not removed. Now and then it fills the nursery: under stress, a large object
    /// never meets a young one.
    fn may_collect(&mut self) {
        if self.program.rng.one_in(8) {
            return self.resume_from("call @fill_nursery()", &[]);
        }
        let array = self.temporary("alloc_array i8 1");
        self.line(format!("set_global @litter, {array}"));
    }

    /// The object, a static one or an integer, which a `select` or a join may hide.
    fn any_reference(&mut self, object: &str) -> String {
        match self.program.rng.u32(..8) {
            0 => self.temporary("static_ref @static"),
            1 => {
                let number = self.operand(Type::I64);
                let doubled = self.temporary(format!("shl i64 {number}, 1"));
                let (opcode, low) = (self.program.rng.pick(&["or", "add"]), self.program.rng.pick(&[1, 3]));
                let odd = self.temporary(format!("{opcode} i64 {doubled}, {low}"));
                self.temporary(format!("bitcast i64 {odd} to ref"))
            }
            2 => {
                let (condition, a, b) = (self.coin(), self.any_reference(object), self.any_reference(object));
                self.temporary(format!("select ref {condition}, {a}, {b}"))
            }
            3 => {
                let usual = self.any_reference(object);
                self.either_reference(&usual, |writer| writer.any_reference(object))
            }
            _ => object.to_owned(),
        }
    }

    fn observe_any_reference(&mut self, place: &str) {
        let (reference, join) = (self.temporary(format!("load ref {place}")), self.program.fresh("^b"));
        let bits = self.temporary(format!("bitcast ref {reference} to i64"));
        let is_integer = self.temporary(format!("trunc i64 {bits} to i1"));
        self.branch(&is_integer, |writer, _| writer.line(format!("jump {join}({bits})")));
        let first = self.temporary(format!("load i64 [{reference}]"));
        self.line(format!("jump {join}({first})"));
        let word = self.block(&join, &[Type::I64]).remove(0);
        self.observe(&word);
    }
}
