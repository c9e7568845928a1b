//! Where a call that returns twice keeps a location from becoming an SSA value.
//!
//! All resumptions share the location, but each has its own values. It is enough that an access follows the
//! call: even one that writes first is not safe, since another resumption may run during any later call.
//!
//! A path from the call must not pass the location's home again, which makes a new one. So it must stay
//! deeper than that in the dominator tree. One search finds how deep a path to each block can stay.

use std::collections::BinaryHeap;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Dominators, Function, Inst, Promises};

pub struct Resumptions {
    depths: SecondaryMap<Block, u32>,
    deepest: SecondaryMap<Block, Option<(u32, Inst)>>,
}

impl Resumptions {
    /// `None` if every call promises to return at most once.
    pub fn new(function: &Function) -> Option<Resumptions> {
        let returns_twice = |&block: &Block| {
            let data = function.data(function.terminator(block));
            data.opcode.is_call()
                && !function.edges(block).is_empty()
                && !data.promises.intersects(Promises::CONTROL)
        };
        let callers: Vec<Block> = function.blocks().filter(returns_twice).collect();
        callers.first()?;
        let cfg = Cfg::new(function);
        let depths = crate::graph::depths(&cfg, &Dominators::new(function, &cfg));

        let onward = |block: Block, depth: u32, call: Inst| {
            let depths = &depths;
            function.edges(block).iter().map(move |edge| (depth.min(depths[edge.target]), edge.target, call))
        };
        let mut paths: BinaryHeap<_> = callers
            .into_iter()
            .flat_map(|block| onward(block, u32::MAX, function.terminator(block)))
            .collect();
        let mut deepest = SecondaryMap::<Block, Option<(u32, Inst)>>::new();
        while let Some((depth, block, call)) = paths.pop() {
            if deepest[block].is_none() {
                deepest[block] = Some((depth, call));
                paths.extend(onward(block, depth, call));
            }
        }
        Some(Resumptions { depths, deepest })
    }

    /// A call that may return twice on the way from a location's `home` to an access that it dominates.
    pub fn between(&self, home: Block, access: Block) -> Option<Inst> {
        self.deepest[access].filter(|&(depth, _)| depth > self.depths[home]).map(|(_, call)| call)
    }
}
