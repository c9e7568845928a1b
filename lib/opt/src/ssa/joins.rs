//! Where a variable may need a block parameter: the iterated dominance frontier of its writes.
//!
//! That may be far larger than the part of the function where the variable is live, or far smaller. So the two
//! are searched in turns, with a limit that grows, and the cost is that of the smaller.

use super::frontiers::Frontiers;
use rustc_hash::FxHashSet;
use xlower_ir::{Block, Cfg};

/// The blocks that access one variable.
#[derive(Clone, Default)]
pub struct Accesses {
    pub writers: Vec<Block>,
    pub readers: Vec<Block>,
}

const FIRST_LIMIT: usize = 64;

pub fn find(frontiers: &mut Frontiers, cfg: &Cfg, accesses: &Accesses, home: Block) -> Vec<Block> {
    let mut limit = FIRST_LIMIT + accesses.writers.len();
    loop {
        if let Some(joins) = frontiers.search(&accesses.writers, home, limit, |_| true) {
            return joins;
        }
        if let Some(live) = live_blocks(cfg, accesses, limit) {
            let joins = frontiers.search(&accesses.writers, home, usize::MAX, |block| live.contains(&block));
            return joins.expect("there is no limit");
        }
        limit *= 4;
    }
}

/// Those at whose start the variable may be live, unless finding them takes more than `limit` steps.
fn live_blocks(cfg: &Cfg, accesses: &Accesses, mut limit: usize) -> Option<FxHashSet<Block>> {
    let writers: FxHashSet<Block> = accesses.writers.iter().copied().collect();
    let (mut live, mut work) = (FxHashSet::default(), accesses.readers.clone());
    while let Some(block) = work.pop() {
        if live.insert(block) {
            limit = limit.checked_sub(cfg.preds(block).len())?;
            work.extend(cfg.preds(block).iter().filter(|pred| !writers.contains(pred)));
        }
    }
    Some(live)
}
