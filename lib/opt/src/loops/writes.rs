//! What each loop may write.

use super::LoopNest;
use crate::alias::{Aliases, Location, Touch};
use smallvec::SmallVec;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Function};

/// A loop with more writes than this is taken to write anything.
const MOST_WRITES: usize = 24;

#[derive(Clone, Default)]
struct Writes {
    touches: SmallVec<[Touch; 1]>,
    is_shared: bool,
    is_anything: bool,
}

pub struct LoopWrites {
    /// Otherwise nothing is known of any loop.
    is_reducible: bool,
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
    pub fn new(function: &Function, nest: &LoopNest, aliases: &Aliases) -> LoopWrites {
        let mut by_header = SecondaryMap::<Block, Writes>::new();
        // A header comes after all the members of its loop.
        for &block in nest.cfg.preorder().iter().rev() {
            let Some(header) = nest.loops.innermost(block) else { continue };
            for inst in function.insts(block) {
                by_header[header].add(aliases.writes(function, inst));
            }
            if let Some(outer) = nest.loops.parent(header).filter(|_| header == block) {
                let Writes { touches, is_shared, is_anything } = by_header[header].clone();
                touches.into_iter().for_each(|touch| by_header[outer].add(touch));
                by_header[outer].is_shared |= is_shared;
                by_header[outer].is_anything |= is_anything;
            }
        }
        LoopWrites { is_reducible: nest.is_reducible, by_header }
    }

    /// For a location whose address is computed outside the loop.
    pub fn may_write(&self, aliases: &Aliases, header: Block, at: Location) -> bool {
        let writes = &self.by_header[header];
        let mut touches = writes.touches.iter().chain(writes.is_shared.then_some(&Touch::Shared));
        !self.is_reducible || writes.is_anything || touches.any(|touch| aliases.may_touch(touch, at))
    }
}
