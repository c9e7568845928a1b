//! Finds the references in a frame that nothing will read again, at the calls that they would outlive.
//!
//! The collector traces the whole frame, so without clearing them a recursion would keep one of each for
//! every level. Two searches each carry a bit for every reference: which are needed later, and which are set.

use crate::nest::{Fun, Nest, Origin};
use rustc_hash::FxHashMap;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Function, Inst, Opcode, Value};

type Bits = u64;

/// Each block whose call a reference is dead at for the first time, and that reference's offset.
pub fn find(nest: &Nest, fun: Fun, function: &Function, references: &[(Origin, i32)]) -> Vec<(Block, i32)> {
    let mut found = Vec::new();
    for chunk in references.chunks(Bits::BITS as usize) {
        let bits = chunk.iter().enumerate().map(|(index, &(origin, _))| (origin, 1 << index)).collect();
        for (block, dead) in Search::new(nest, fun, function, bits).run() {
            found.extend(
                (0..)
                    .zip(chunk)
                    .filter(|(index, _)| dead >> index & 1 == 1)
                    .map(|(_, &(_, offset))| (block, offset)),
            );
        }
    }
    found
}

struct Search<'a> {
    nest: &'a Nest,
    fun: Fun,
    function: &'a Function,
    bits: FxHashMap<Origin, Bits>,
    /// What each child may read or write, or have a sibling do.
    needs: FxHashMap<Fun, Bits>,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    defined: Bits,
    used: Bits,
    live_at_end: Bits,
    set_at_start: Bits,
}

impl<'a> Search<'a> {
    fn new(nest: &'a Nest, fun: Fun, function: &'a Function, bits: FxHashMap<Origin, Bits>) -> Search<'a> {
        let (mut needs, mut users) =
            (FxHashMap::<Fun, Bits>::default(), FxHashMap::<Fun, Vec<Fun>>::default());
        let mut work = Vec::new();
        for &child in &nest[fun].children {
            work.extend(nest[child].free.iter().filter_map(|origin| Some((child, *bits.get(origin)?))));
            nest[child].mentioned().for_each(|other| users.entry(other).or_default().push(child));
        }
        while let Some((child, more)) = work.pop() {
            let needed = needs.entry(child).or_default();
            if more & !*needed != 0 {
                *needed |= more;
                work.extend(users.get(&child).into_iter().flatten().map(|&user| (user, more)));
            }
        }
        Search { nest, fun, function, bits, needs }
    }

    fn bit(&self, value: Value) -> Bits {
        self.bits.get(&self.nest.origin(self.fun, value)).copied().unwrap_or(0)
    }

    fn used_by(&self, inst: Inst) -> Bits {
        let args = self.function.args(inst).iter();
        match self.function.data(inst).opcode {
            Opcode::Get | Opcode::Set => self.bit(self.function.args(inst)[0]),
            Opcode::Apply | Opcode::TailApply | Opcode::Prompt => {
                let children = args.filter_map(|&arg| self.nest.origin(self.fun, arg).closure());
                children.filter_map(|child| self.needs.get(&child)).fold(0, |all, needed| all | needed)
            }
            _ => 0,
        }
    }

    fn run(self) -> Vec<(Block, Bits)> {
        let (function, cfg) = (self.function, Cfg::new(self.function));
        let mut facts = SecondaryMap::<Block, Facts>::new();
        for block in function.blocks() {
            let values = function.insts(block).flat_map(|inst| function.results(inst));
            let defined = values
                .chain(function.params(block).iter().copied())
                .fold(0, |all, value| all | self.bit(value));
            let used = function.insts(block).fold(0, |all, inst| all | self.used_by(inst));
            facts[block] = Facts { defined, used, ..Facts::default() };
        }

        let mut work: Vec<Block> = cfg.preorder().to_vec();
        while let Some(block) = work.pop() {
            let live = (facts[block].used | facts[block].live_at_end) & !facts[block].defined;
            for &pred in cfg.preds(block) {
                if live & !facts[pred].live_at_end != 0 {
                    facts[pred].live_at_end |= live;
                    work.push(pred);
                }
            }
        }

        // What is set at the end of a block, and what of that its call is to find cleared.
        let at_end = |block: Block, facts: Facts| {
            let (last, set) = (function.terminator(block), facts.set_at_start | facts.defined | facts.used);
            let returns = function.data(last).opcode.is_call() && !function.edges(block).is_empty();
            (
                set,
                if returns && !function.is_tail_prompt(last) {
                    set & !facts.live_at_end & !self.used_by(last)
                } else {
                    0
                },
            )
        };
        work.extend(cfg.postorder());
        while let Some(block) = work.pop() {
            let (set, cleared) = at_end(block, facts[block]);
            for edge in function.edges(block) {
                if set & !cleared & !facts[edge.target].set_at_start != 0 {
                    facts[edge.target].set_at_start |= set & !cleared;
                    work.push(edge.target);
                }
            }
        }
        function
            .blocks()
            .map(|block| (block, at_end(block, facts[block]).1))
            .filter(|&(_, dead)| dead != 0)
            .collect()
    }
}
