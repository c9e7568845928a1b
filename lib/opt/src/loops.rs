//! The passes on loops, and what they know of a loop's shape.
//!
//! They work on loops that one edge enters, in functions without irreducible ones.

mod counters;
pub mod hoist;
pub mod reduce_strength;
pub mod rotate;
pub mod unroll;
pub mod widen;
pub(crate) mod writes;

use crate::redefine::home;
use crate::traits::has_hidden_edges;
use rustc_hash::FxHashMap;
use std::ops::Range;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Dominators, Effects, Function, Inst, Loops, Module, Opcode, Value};

pub(crate) struct LoopNest {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    /// Each after those around it.
    pub headers: Vec<Block>,
    /// Whether every loop is entered only at its header.
    pub is_reducible: bool,
    /// By header: the numbers of its loop and of those inside it.
    spans: SecondaryMap<Block, Range<u32>>,
}

/// A loop with a *preheader*: a block that jumps to its header, and by which alone it is entered.
#[derive(Clone, Copy)]
struct Loop {
    header: Block,
    preheader: Block,
    /// The deepest block that dominates every edge back to the header.
    last_of_every_round: Block,
}

impl LoopNest {
    pub fn new(function: &Function) -> LoopNest {
        let (cfg, mut loops) = (Cfg::new(function), Loops::default());
        loops.find(function, &cfg);
        LoopNest::with(function, cfg, loops)
    }

    fn with(function: &Function, cfg: Cfg, loops: Loops) -> LoopNest {
        let dominators = Dominators::new(function, &cfg);
        let headers: Vec<Block> =
            cfg.preorder().iter().copied().filter(|&block| loops.is_header(block)).collect();
        let is_reducible = headers.iter().all(|&header| {
            cfg.preds(header)
                .iter()
                .all(|&pred| !cfg.is_ancestor(header, pred) || dominators.dominates(header, pred))
        });
        let mut counts = SecondaryMap::<Block, u32>::with_default(1);
        for &header in headers.iter().rev() {
            loops.parent(header).into_iter().for_each(|parent| counts[parent] += counts[header]);
        }
        // By the loop around them, if any: the next number for a loop.
        let (mut next, mut spans) = (FxHashMap::<Option<Block>, u32>::default(), SecondaryMap::new());
        for &header in &headers {
            let start = next.get(&loops.parent(header)).copied().unwrap_or(0);
            spans[header] = start..start + counts[header];
            next.extend([(loops.parent(header), spans[header].end), (Some(header), start + 1)]);
        }
        LoopNest { cfg, dominators, loops, headers, is_reducible, spans }
    }

    /// Gives the loops that one edge enters a preheader. `None` if there are no such loops.
    fn prepare(function: &mut Function, module: &Module) -> Option<(LoopNest, Vec<Loop>)> {
        let (cfg, mut loops) = (Cfg::new(function), Loops::default());
        if !loops.find(function, &cfg) || has_hidden_edges(module, function) {
            return None;
        }
        // They may have edges to a header too.
        if cfg.postorder().len() < function.blocks().count() {
            crate::remove_unreachable::run(function);
        }
        let (mut nest, block_count) = (LoopNest::with(function, cfg, loops), function.block_limit());
        let is_entered_from = |nest: &LoopNest, header| {
            let mut outside = nest.cfg.preds(header).iter().filter(|&&pred| !nest.contains(header, pred));
            outside.next().filter(|_| outside.next().is_none() && nest.is_reducible).copied()
        };
        let mut entered: Vec<(Block, Block)> = nest
            .headers
            .iter()
            .filter_map(|&header| Some((is_entered_from(&nest, header)?, header)))
            .collect();
        entered.sort_unstable();
        for from in entered.chunk_by(|a, b| a.0 == b.0).map(|edges| edges[0].0) {
            // A jump needs no block of its own, and the edges of an indirect one cannot be split.
            if !matches!(function.data(function.terminator(from)).opcode, Opcode::Jump | Opcode::JumpIndirect)
            {
                for index in 0..function.edges(from).len() {
                    if entered.binary_search(&(from, function.edges(from)[index].target)).is_ok() {
                        function.split_edge(from, index);
                    }
                }
            }
        }
        if function.block_limit() > block_count {
            nest = LoopNest::new(function);
        }
        let describe = |&header: &Block| {
            let preheader = is_entered_from(&nest, header)?;
            let last_of_every_round =
                nest.latches(header).reduce(|a, b| nest.dominators.common_dominator(a, b))?;
            let jumps = function.data(function.terminator(preheader)).opcode == Opcode::Jump;
            jumps.then_some(Loop { header, preheader, last_of_every_round })
        };
        let prepared: Vec<Loop> = nest.headers.iter().filter_map(describe).collect();
        (!prepared.is_empty()).then_some((nest, prepared))
    }

    fn contains(&self, header: Block, block: Block) -> bool {
        self.loops.innermost(block).is_some_and(|inner| self.spans[header].contains(&self.spans[inner].start))
    }

    /// The blocks that go back to the header.
    fn latches(&self, header: Block) -> impl Iterator<Item = Block> {
        self.cfg
            .preds(header)
            .chunk_by(|a, b| a == b)
            .map(|same| same[0])
            .filter(move |&pred| self.contains(header, pred))
    }

    fn is_invariant(&self, function: &Function, header: Block, value: Value) -> bool {
        function.bits(value).is_some()
            || home(function, value).is_some_and(|home| !self.contains(header, home))
    }

    /// The blocks that run on every round of their innermost loop, each after its dominators.
    fn steady_blocks(&self, loops: &[Loop]) -> impl Iterator<Item = (Block, Loop)> {
        let by_header: FxHashMap<Block, Loop> = loops.iter().map(|&it| (it.header, it)).collect();
        self.cfg.postorder().iter().rev().filter_map(move |&block| {
            let &around = by_header.get(&self.loops.innermost(block)?)?;
            self.dominators.dominates(block, around.last_of_every_round).then_some((block, around))
        })
    }
}

impl Loop {
    /// What the header's parameters start as.
    fn first_values(self, function: &Function) -> &[Value] {
        function.edge_args(function.edges(self.preheader)[0])
    }
}

/// The instructions of a block but its terminator, if there are at most `most` and each may be copied.
fn copyable_body(function: &Function, block: Block, most: usize) -> Option<Vec<Inst>> {
    let mut body: Vec<Inst> = function.insts(block).take(most + 2).collect();
    body.pop();
    let is_plain = |&inst: &Inst| {
        let data = function.data(inst);
        matches!(data.opcode, Opcode::Load | Opcode::Store)
            || (data.effects() - Effects::MAY_TRAP - Effects::READS).is_empty()
    };
    (body.len() <= most && body.iter().all(is_plain)).then_some(body)
}

/// What the values of a block are in a copy of it.
struct Round(FxHashMap<Value, Value>);

impl Round {
    /// Copies `body`, of the header, to the end of the preheader.
    fn peel(function: &mut Function, around: Loop, body: &[Inst]) -> Round {
        let params = function.params(around.header).iter().copied();
        let mut round = Round(params.zip(around.first_values(function).iter().copied()).collect());
        for &inst in body {
            let args = round.translate(function.args(inst));
            let copy = function.copy_inst(inst, &args, function.terminator(around.preheader));
            round.0.extend(function.results(inst).zip(function.results(copy)));
        }
        round
    }

    fn translate(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|value| *self.0.get(value).unwrap_or(value)).collect()
    }
}
