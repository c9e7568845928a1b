//! Bodies, and the statements that work on the heap and the frame.

use xlower_ir::Type;

use super::Barrier;
use super::writer::{Named, Writer};
use crate::values::Choose;

pub const MOST_DEPTH: usize = 3;

impl Writer<'_> {
    /// `more` writes what follows the random statements.
    pub fn body(&mut self, more: impl FnOnce(&mut Self)) {
        let is_empty = self.fuel_is("slt");
        self.branch(&is_empty, |writer, _| writer.finish());
        self.statements(if self.depth == 0 { 7 } else { 2 });
        more(self);
        if self.results == self.program.answer && !self.is_leaf() && self.program.rng.one_in(3) {
            let callee = self.callee();
            let call = self.call_text(&callee);
            return self.line(format!("tail_call {call}"));
        }
        self.finish();
    }

    /// Writes code that runs about half of the time, and that ends its block.
    pub fn sometimes(&mut self, then: impl FnOnce(&mut Self)) {
        let condition = self.coin();
        self.branch(&condition, |writer, _| then(writer));
    }

    pub fn is_leaf(&self) -> bool {
        self.first_callee == self.program.callees.len()
    }

    pub fn coin(&mut self) -> String {
        let number = self.operand(Type::I64);
        self.temporary(format!("icmp slt i64 {number}, 0"))
    }

    pub fn statements(&mut self, most: usize) {
        self.depth += 1;
        for _ in 0..self.program.rng.usize(1..=most) {
            let kinds = if self.depth > MOST_DEPTH || self.is_leaf() { 9 } else { 25 };
            match self.program.rng.u32(..kinds) {
                6 | 9 | 14 if self.program.tags.is_empty() => self.allocate_run(),
                7 | 8 | 10 | 11 if self.program.tags.is_empty() => self.fill_later(),
                0 | 1 => self.allocate(),
                2 | 3 => self.mutate(),
                4 => self.follow(),
                5 => self.use_root(),
                6..=8 => self.send(),
                9..=11 => self.push_prompt(),
                12 | 13 => {
                    let callee = self.callee();
                    self.call(&callee);
                }
                14 => self.resume_stashed(),
                15 => self.call_through_c(),
                16 => self.use_frame(),
                17 => self.use_slot(),
                18 => self.use_array(),
                19 => self.repeat(|writer| writer.statements(2)),
                20 => self.allocate_run(),
                21 => self.fill_later(),
                22 => self.use_tuple(),
                _ => {
                    let condition = self.coin();
                    self.only_if(&condition, |writer| writer.statements(3));
                }
            }
        }
        // What is still used here was live across all of that.
        for value in self.scope.clone() {
            if self.program.rng.usize(..self.scope.len()) < 3 {
                self.observe(&value);
            }
        }
        self.depth -= 1;
    }

    fn allocate(&mut self) {
        let (value, next) = (self.operand(Type::I64), self.operand(Type::Ref));
        if self.program.rng.one_in(3) {
            let layout = self.program.rng.pick(&["$node", "$node", "$long", "$large"]);
            let node = self.zeroed_node(layout, &value, &next);
            if layout != "$node" {
                let last = format!("[{node} + offset_of({layout}, last)]");
                self.keep_across(&last, |writer| writer.line("alloc_array i8 1"));
            }
            return;
        }
        let (tag, types) = (self.program.rng.u16(..), self.program.random_types());
        let fixed = self.temporary("static_ref @static");
        let more = self.operands(&types);
        let node =
            self.value(Type::Ref, format!("make_tagged {tag}({value}, {next}, {fixed}, ref 5, {more})"));
        if let Some(&ty) = types.last() {
            self.line("alloc_array i8 1");
            let last = self.value(ty, format!("get_field {ty} {node}, {}", 3 + types.len()));
            self.observe(&last);
        }
    }

    pub fn zeroed_node(&mut self, layout: &str, value: &Named, next: &Named) -> Named {
        let node = self.value(Type::Ref, format!("bump_alloc {layout}"));
        self.line(format!("store i64 [{node}], {value}"));
        self.line(format!("store ref [{node} + 8], {next}"));
        node
    }

    fn mutate(&mut self) {
        let (node, other, value) =
            (self.operand(Type::Ref), self.operand(Type::Ref), self.operand(Type::I64));
        match self.program.rng.u32(..8) {
            0 => self.line("collect"),
            1 | 2 => self.line(format!("set_global @shared, {node}")),
            3 | 4 => self.line(format!("store i64 [{node}], {value}")),
            _ => self.line(format!("store ref [{node} + 8], {other}")),
        }
    }

    fn follow(&mut self) {
        let node = self.operand(Type::Ref);
        let next = self.value(Type::Ref, format!("load ref [{node} + 8]"));
        let is_same = self.temporary(format!("icmp eq ref {node}, {next}"));
        let flag = self.value(Type::I32, format!("zext i1 {is_same} to i32"));
        self.observe(&flag);
    }

    /// Leaves the only reference to a new node in a place, and observes it after `meanwhile`.
    fn keep_across(&mut self, place: &str, meanwhile: impl FnOnce(&mut Self)) {
        let (value, next) = (self.operand(Type::I64), self.operand(Type::Ref));
        let young = self.temporary(format!("make_tagged 1({value}, {next})"));
        self.line(format!("store ref {place}, {young}"));
        meanwhile(self);
        let kept = self.value(Type::Ref, format!("load ref {place}"));
        self.observe(&kept);
    }

    /// No control passes in between, which could free it twice.
    fn use_root(&mut self) {
        let root = self.temporary("make_root null");
        self.keep_across(&format!("[{root}]"), Self::allocate);
        self.line(format!("free_root {root}"));
    }

    fn use_array(&mut self) {
        let length = self.program.rng.pick(&[1, 3, 70, 1500]);
        let array = self.temporary(format!("alloc_array ref {length}"));
        let place = format!("[{array} + {}]", 8 * self.program.rng.usize(..length));
        self.statements(1);
        self.keep_across(&place, |writer| writer.statements(2));
    }

    fn use_frame(&mut self) {
        let fields = self.operands(&[Type::I64, Type::Ref]);
        let frame = self.temporary(format!("enter_frame $long({fields})"));
        let outer = self.barrier;
        self.barrier = outer.max(Barrier::Frame);
        self.statements(1);
        self.keep_across(&format!("[{frame} + offset_of($long, last)]"), |writer| writer.statements(2));
        let next = self.value(Type::Ref, format!("load ref [{frame} + 8]"));
        self.observe(&next);
        self.barrier = outer;
        self.line("leave_frame");
    }

    /// A run of a continuation must not see what an earlier run left there.
    fn use_slot(&mut self) {
        let (slot, value) = (self.temporary("stack_slot [3 x i64]"), self.operand(Type::I64));
        self.line(format!("store i64 [{slot} + 16], {value}"));
        self.statements(2);
        let kept = self.value(Type::I64, format!("load i64 [{slot} + 16]"));
        self.observe(&kept);
        self.line(format!("store i64 [{slot} + 16], 0"));
    }

    /// A loop with its test at the top, or at the bottom.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self)) {
        let [head, rest, after] = ["^b"; 3].map(|stem| self.program.fresh(stem));
        let (first, factor, any) =
            (self.operand(Type::Ref), self.operand(Type::I64), self.operand(Type::I32));
        let (tests_first, limit) = (self.program.rng.bool(), self.temporary(format!("and i32 {any}, 3")));
        self.line(format!("jump {head}(0, {first})"));
        let count = &self.block(&head, &[Type::I32, Type::Ref])[0];
        let (again, at_head) = (self.temporary(format!("icmp slt i32 {count}, {limit}")), self.scope.len());
        if tests_first {
            self.line(format!("branch {again}, {rest}, {after}"));
            self.block(&rest, &[]);
        }
        let wide = self.temporary(format!("sext i32 {count} to i64"));
        self.value(Type::I64, format!("mul i64 {wide}, {factor}"));
        body(self);
        let (next, carried) = (self.temporary(format!("add i32 {count}, 1")), self.operand(Type::Ref));
        if tests_first {
            self.line(format!("jump {head}({next}, {carried})"));
            self.scope.truncate(at_head);
        } else {
            self.line(format!("branch {again}, {head}({next}, {carried}), {after}"));
        }
        self.block(&after, &[]);
    }
}
