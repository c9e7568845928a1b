//! Folding, algebraic rules, value numbering and load forwarding, in one walk down the dominator tree.
//!
//! Each instruction is first rewritten by the [rules] until none applies. If it is pure, an equal one that
//! dominates it replaces it. A branch tells the blocks that it alone leads to what its condition was.
//! [Memory](memory) is followed along the same walk. The control flow is left as it is.

mod memory;
mod rules;

use crate::alias::Aliases;
use crate::loops::LoopNest;
use crate::loops::writes::LoopWrites;
use crate::traits::{has_hidden_edges, is_cbx, moves_with_frame, reads_immutable};
use memory::Memory;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use xlower_ir::entity::packed_option::{PackedOption, ReservedValue};
use xlower_ir::entity::{EntitySet, SecondaryMap};
use xlower_ir::{
    Attr, Block, Builder, Cfg, Dominators, Effects, Function, Inst, InstData, IntCond, Module, Opcode,
    Outcome, Promises, Replacements, Value, evaluate,
};

/// How deep the instructions that rules make are simplified in turn, and how often one is rewritten.
const MOST_DEPTH: usize = 6;
const MOST_REWRITES: usize = 8;

pub fn run(function: &mut Function, module: &Module) {
    if has_hidden_edges(module, function) {
        return;
    }
    let nest = LoopNest::new(function);
    let (cfg, dominators) = (&nest.cfg, &nest.dominators);
    let aliases = Aliases::new(module, function, cfg.postorder());
    let mut memory =
        Memory::new(LoopWrites::new(function, &nest, &aliases), aliases, is_cbx(module, function));
    let mut dominated = SecondaryMap::<Block, Vec<Block>>::new();
    for &block in cfg.postorder().iter().filter(|&&block| block != function.entry()) {
        dominated[dominators.immediate_dominator(block)].push(block);
    }

    let mut steps = vec![Step::Enter(function.entry())];
    let mut simplifier = Simplifier {
        frame_may_move: is_cbx(module, function),
        numbers: FxHashMap::with_capacity_and_hasher(function.inst_limit().min(1 << 12), Default::default()),
        function,
        module,
        dominators,
        replacements: Replacements::default(),
        known: SecondaryMap::new(),
        learnt: Vec::new(),
        visited: EntitySet::new(),
        depth: 0,
    };
    // Siblings go in reverse postorder, so a block comes after all its predecessors but the latches of loops.
    while let Some(step) = steps.pop() {
        match step {
            Step::Enter(block) => {
                steps.push(Step::Forget(simplifier.learnt.len()));
                simplifier.visit_block(block, cfg, &mut memory);
                steps.extend(dominated[block].iter().map(|&inner| Step::Enter(inner)));
            }
            Step::Forget(count) => {
                simplifier.learnt.drain(count..).for_each(|value| simplifier.known[value] = None.into())
            }
        }
    }
    simplifier.replacements.apply(simplifier.function);
}

enum Step {
    Enter(Block),
    /// All but this many of the values that were learnt.
    Forget(usize),
}

/// An operation without its promises, and its operands.
type Expression = (InstData, [Value; 3]);

struct Simplifier<'a> {
    function: &'a mut Function,
    module: &'a Module,
    dominators: &'a Dominators,
    frame_may_move: bool,
    replacements: Replacements,
    /// The latest instruction for each. If it does not dominate a block, it dominates no later one.
    numbers: FxHashMap<Expression, Inst>,
    /// The constant that a value is in the current block, and the values that have one.
    known: SecondaryMap<Value, PackedOption<Value>>,
    learnt: Vec<Value>,
    visited: EntitySet<Block>,
    depth: usize,
}

impl Simplifier<'_> {
    fn visit_block(&mut self, block: Block, cfg: &Cfg, memory: &mut Memory) {
        if let &[pred] = cfg.preds(block) {
            self.learn_from_edge(pred, block);
        }
        memory.enter(block, cfg, &self.visited);
        let mut next = self.function.first_inst(block);
        while let Some(inst) = next {
            next = self.function.next_inst(inst);
            self.resolve_operands(inst);
            if self.simplify(inst).is_none()
                && let Some(value) = memory.visit(self.function, inst)
            {
                self.replace(inst, value);
            }
        }
        for index in 0..self.function.edges(block).len() {
            for position in 0..self.function.edge_args(self.function.edges(block)[index]).len() {
                let arg = self.function.edge_args_mut(block, index)[position];
                self.function.edge_args_mut(block, index)[position] = self.current(arg);
            }
        }
        memory.leave(block);
        self.visited.insert(block);
    }

    /// For the only edge into `block`.
    fn learn_from_edge(&mut self, pred: Block, block: Block) {
        let (last, function) = (self.function.terminator(pred), &mut *self.function);
        if function.data(last).opcode != Opcode::Branch {
            return;
        }
        let (condition, holds) = (function.args(last)[0], function.edges(pred)[0].target == block);
        let truth = function.constant(xlower_ir::Type::I1, holds.into());
        self.learn(condition, truth);
        let equal = Attr::IntCond(if holds { IntCond::Eq } else { IntCond::Ne });
        if let Some(test) =
            self.function.def_inst(condition).filter(|&test| self.function.data(test).attr == equal)
            && let &[value, constant] = self.function.args(test)
            && self.function.bits(constant).is_some()
            && self.function.ty(value).is_int()
        {
            self.learn(value, constant);
        }
    }

    fn learn(&mut self, value: Value, constant: Value) {
        if self.function.bits(value).is_none() && self.known[value].is_none() {
            self.known[value] = constant.into();
            self.learnt.push(value);
        }
    }

    fn current(&mut self, value: Value) -> Value {
        let value = self.replacements.resolve(value);
        self.known[value].expand().unwrap_or(value)
    }

    fn resolve_operands(&mut self, inst: Inst) {
        for position in 0..self.function.args(inst).len() {
            self.function.args_mut(inst)[position] = self.current(self.function.args(inst)[position]);
        }
    }

    fn replace(&mut self, inst: Inst, value: Value) -> Option<Value> {
        let result = self.function.result(inst);
        let ty = self.function.value_type(result);
        let value = Builder::before(self.function, inst).with_type(value, ty);
        self.replacements.insert(result, value);
        self.function.erase_inst(inst);
        Some(value)
    }

    /// Gives the value that has replaced its first result, if it is gone.
    fn simplify(&mut self, inst: Inst) -> Option<Value> {
        for _ in 0..MOST_REWRITES {
            if let Some(value) = self.fold(inst) {
                return Some(value);
            }
            match rules::apply(self, inst) {
                Some(rules::Change::To(value)) => return self.replace(inst, value),
                Some(rules::Change::InPlace) => {}
                None => break,
            }
        }
        self.number(inst)
    }

    fn fold(&mut self, inst: Inst) -> Option<Value> {
        let (data, args, mut bits) = (self.function.data(inst), self.function.args(inst), [0; 3]);
        if !(1..=bits.len()).contains(&args.len()) || data.effects().contains(Effects::PINNED) {
            return None;
        }
        for (bits, &arg) in bits.iter_mut().zip(args) {
            *bits = self.function.bits(arg)?;
        }
        let (first, flag) = match evaluate(data, &bits[..args.len()])? {
            Outcome::Value(bits) => (bits, None),
            Outcome::Checked(bits, overflowed) => (bits, Some(overflowed)),
            Outcome::Trap(_) => return None,
        };
        let mut results = self.function.results(inst);
        let first = self.function.constant(self.function.ty(results.next()?), first);
        if let (Some(result), Some(flag)) = (results.next(), flag) {
            self.replacements.insert(result, self.function.constant(xlower_ir::Type::I1, flag.into()));
        }
        self.replace(inst, first)
    }

    fn number(&mut self, inst: Inst) -> Option<Value> {
        let (data, args) = (self.function.data(inst), self.function.args(inst));
        let is_pure = (data.effects() - Effects::MAY_TRAP).is_empty() || reads_immutable(self.module, data);
        let mut operands = [Value::reserved_value(); 3];
        operands
            .get_mut(..args.len())
            .filter(|_| is_pure && self.function.results(inst).len() > 0)?
            .copy_from_slice(args);
        if self.frame_may_move && args.iter().any(|&arg| moves_with_frame(self.function, arg)) {
            return None;
        }
        let block = self.function.block_of(inst)?;
        let earlier = match self.numbers.entry((data.promising(Promises::empty()), operands)) {
            Entry::Occupied(entry)
                if self
                    .function
                    .block_of(*entry.get())
                    .is_some_and(|home| self.dominators.dominates(home, block)) =>
            {
                *entry.get()
            }
            entry => {
                entry.insert_entry(inst);
                return None;
            }
        };
        // It now stands for both, so it keeps only what both have promised.
        let kept = self.function.data(earlier);
        self.function.set_data(earlier, kept.promising(kept.promises & data.promises));
        for (old, new) in self.function.results(inst).zip(self.function.results(earlier)).skip(1) {
            self.replacements.insert(old, new);
        }
        self.replace(inst, self.function.result(earlier))
    }

    /// Adds a pure instruction before another, and gives what it simplifies to.
    fn make(&mut self, before: Inst, data: InstData, args: &[Value]) -> Value {
        let inst = Builder::before(self.function, before).inst(data, args);
        self.depth += 1;
        let simpler = if self.depth < MOST_DEPTH { self.simplify(inst) } else { None };
        self.depth -= 1;
        self.current(simpler.unwrap_or(self.function.result(inst)))
    }
}
