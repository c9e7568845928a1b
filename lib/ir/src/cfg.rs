//! The control-flow graph: which blocks can be reached, in what order, and from where.

use crate::{Block, Function};
use cranelift_entity::EntityRef;

/// A depth-first search from the entry, and the predecessors of each block that it reached.
/// Keep one and call [`Cfg::compute`] again to reuse its tables.
#[derive(Default)]
pub struct Cfg {
    preorder: Vec<Block>,
    postorder: Vec<Block>,
    visits: Vec<Visit>,
    /// Block `b`'s predecessors are `preds[pred_starts[b]..pred_starts[b + 1]]`.
    pred_starts: Vec<u32>,
    preds: Vec<Block>,
    stack: Vec<(Block, usize)>,
}

#[derive(Clone, Copy)]
struct Visit {
    /// The block's subtree is `preorder[first..end]`.
    first: u32,
    end: u32,
    parent: Block,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let mut cfg = Cfg::default();
        cfg.compute(function);
        cfg
    }

    pub fn compute(&mut self, function: &Function) {
        self.search(function);
        self.collect_preds(function);
    }

    /// Takes each block's last edge first, so that reverse postorder follows the written order.
    fn search(&mut self, function: &Function) {
        let entry = function.entry();
        self.preorder.clear();
        self.postorder.clear();
        self.visits.clear();
        self.visits.resize(function.block_limit(), Visit { first: UNREACHED, end: 0, parent: entry });
        self.enter(function, entry, entry);
        while let Some((block, edges_left)) = self.stack.last_mut() {
            let block = *block;
            if *edges_left == 0 {
                self.visits[block.index()].end = self.preorder.len() as u32;
                self.postorder.push(block);
                self.stack.pop();
                continue;
            }
            *edges_left -= 1;
            let target = function.edges(block)[*edges_left].target;
            if !self.is_reachable(target) {
                self.enter(function, target, block);
            }
        }
    }

    #[inline]
    fn enter(&mut self, function: &Function, block: Block, parent: Block) {
        self.visits[block.index()] = Visit { first: self.preorder.len() as u32, end: 0, parent };
        self.preorder.push(block);
        self.stack.push((block, function.edges(block).len()));
    }

    /// A counting sort of the edges by target.
    fn collect_preds(&mut self, function: &Function) {
        self.pred_starts.clear();
        self.pred_starts.resize(function.block_limit() + 1, 0);
        for edge in self.postorder.iter().flat_map(|&block| function.edges(block)) {
            self.pred_starts[edge.target.index()] += 1;
        }
        let mut total = 0;
        for end in &mut self.pred_starts {
            total += *end;
            *end = total;
        }
        self.preds.clear();
        self.preds.resize(total as usize, function.entry());
        for &block in &self.postorder {
            for edge in function.edges(block) {
                let start = &mut self.pred_starts[edge.target.index()];
                *start -= 1;
                self.preds[*start as usize] = block;
            }
        }
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.visits[block.index()].first != UNREACHED
    }

    /// The reachable predecessors in reverse postorder, one for each edge.
    #[inline]
    pub fn preds(&self, block: Block) -> &[Block] {
        &self.preds[self.pred_starts[block.index()] as usize..self.pred_starts[block.index() + 1] as usize]
    }

    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    pub fn postorder(&self) -> &[Block] {
        &self.postorder
    }

    /// A reachable block's place in [`Cfg::preorder`].
    #[inline]
    pub fn preorder_index(&self, block: Block) -> usize {
        self.visits[block.index()].first as usize
    }

    /// The block from which the search reached this one. The entry is its own.
    #[inline]
    pub fn search_parent(&self, block: Block) -> Block {
        self.visits[block.index()].parent
    }

    /// Whether `ancestor` is `block`, or above it in the search tree. An edge to an ancestor closes a cycle.
    #[inline]
    pub fn is_ancestor(&self, ancestor: Block, block: Block) -> bool {
        let subtree = self.visits[ancestor.index()];
        (subtree.first..subtree.end).contains(&self.visits[block.index()].first)
    }
}
