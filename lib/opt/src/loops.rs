//! What each loop may write.

use crate::alias::{Aliases, Location, Touch};
use smallvec::SmallVec;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Dominators, Function, Loops};

/// A loop with more writes than this is taken to write anything.
const MOST_WRITES: usize = 24;

#[derive(Clone, Default)]
struct Writes {
    touches: SmallVec<[Touch; 1]>,
    is_shared: bool,
    is_anything: bool,
}

pub struct LoopWrites {
    pub loops: Loops,
    /// Whether every loop is entered only at its header. Otherwise nothing is known of any.
    pub is_reducible: bool,
    by_header: SecondaryMap<Block, Writes>,
}

impl Writes {
    fn add(&mut self, touch: Touch) {
        match touch {
            Touch::Nothing => {}
            Touch::Shared => self.is_shared = true,
            Touch::Just(_) if self.touches.len() == MOST_WRITES => self.is_anything = true,
            Touch::Just(_) => self.touches.push(touch),
        }
    }
}

impl LoopWrites {
    pub fn new(function: &Function, cfg: &Cfg, dominators: &Dominators, aliases: &Aliases) -> LoopWrites {
        let (mut loops, mut by_header) = (Loops::default(), SecondaryMap::<Block, Writes>::new());
        if !loops.find(function, cfg) {
            return LoopWrites { loops, is_reducible: true, by_header };
        }
        let mut is_reducible = true;
        // A header comes after all the members of its loop.
        for &block in cfg.preorder().iter().rev() {
            let mut back_edges = cfg.preds(block).iter().filter(|&&pred| cfg.is_ancestor(block, pred));
            is_reducible &= back_edges.all(|&pred| dominators.dominates(block, pred));
            let Some(header) = loops.innermost(block) else { continue };
            for inst in function.insts(block) {
                by_header[header].add(aliases.writes(function, inst));
            }
            if let Some(outer) = loops.parent(header).filter(|_| header == block) {
                let Writes { touches, is_shared, is_anything } = by_header[header].clone();
                touches.into_iter().for_each(|touch| by_header[outer].add(touch));
                by_header[outer].is_shared |= is_shared;
                by_header[outer].is_anything |= is_anything;
            }
        }
        LoopWrites { loops, is_reducible, by_header }
    }

    /// For a location whose address is computed outside the loop.
    pub fn may_write(&self, aliases: &Aliases, header: Block, at: Location) -> bool {
        let writes = &self.by_header[header];
        let mut touches = writes.touches.iter().chain(writes.is_shared.then_some(&Touch::Shared));
        !self.is_reducible || writes.is_anything || touches.any(|touch| aliases.may_touch(touch, at))
    }
}
