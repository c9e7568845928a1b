//! The shape of a function's control flow: its loops, an order for its blocks, and a guess at how
//! often each runs.
//!
//! The order is a reverse postorder in which each loop is one unbroken range, so a block follows its
//! dominators. The index of a block in it is the id of the machine block that it becomes.

mod frequency;
mod loops;

use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::entity::{EntityRef, PrimaryMap};
use xlower_ir::{Block, Cfg, Function, List, Module, Pool};
use xlower_machine::{Loop, LoopId, MBlock};

#[derive(Clone, Copy)]
pub struct FlowBlock {
    pub block: Block,
    pub innermost_loop: PackedOption<LoopId>,
    pub frequency: f32,
    probabilities: List,
}

#[derive(Default)]
pub struct Flow {
    pub cfg: Cfg,
    pub order: PrimaryMap<MBlock, FlowBlock>,
    pub loops: PrimaryMap<LoopId, Loop>,
    places: Vec<PackedOption<MBlock>>,
    probabilities: Pool<f32>,
    finder: loops::LoopFinder,
    estimator: frequency::Estimator,
}

impl Flow {
    /// Orders the blocks, and takes each to run once. [`Flow::cfg`] must be up to date.
    pub fn order_plainly(&mut self, function: &Function) {
        self.start(function);
        for index in (0..self.cfg.postorder().len()).rev() {
            self.place(self.cfg.postorder()[index], None);
        }
    }

    /// Finds the loops and the frequencies too. [`Flow::cfg`] must be up to date.
    pub fn analyze(&mut self, module: &Module, function: &Function) {
        let mut finder = std::mem::take(&mut self.finder);
        if finder.find(function, &self.cfg) {
            self.start(function);
            finder.order(self);
        } else {
            self.order_plainly(function);
        }
        self.finder = finder;
        let mut estimator = std::mem::take(&mut self.estimator);
        estimator.estimate(self, module, function);
        self.estimator = estimator;
    }

    fn start(&mut self, function: &Function) {
        self.order.clear();
        self.loops.clear();
        self.probabilities.clear();
        self.places.clear();
        self.places.resize(function.block_limit(), None.into());
    }

    fn place(&mut self, block: Block, innermost_loop: Option<LoopId>) {
        let data = FlowBlock {
            block,
            innermost_loop: innermost_loop.into(),
            frequency: 1.0,
            probabilities: List::EMPTY,
        };
        self.places[block.index()] = self.order.push(data).into();
    }

    /// The place of a reachable block.
    #[inline]
    pub fn place_of(&self, block: Block) -> MBlock {
        self.places[block.index()].expect("the block is reachable")
    }

    #[inline]
    pub fn of(&self, block: Block) -> &FlowBlock {
        &self.order[self.place_of(block)]
    }

    /// The chance that a block leaves by its edge `index`.
    #[inline]
    pub fn probability(&self, place: MBlock, index: usize) -> f32 {
        self.probabilities[self.order[place].probabilities].get(index).copied().unwrap_or(1.0)
    }
}
