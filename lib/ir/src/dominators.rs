//! Dominators, by the Semi-NCA method.
//!
//! Blocks are handled by their preorder numbers in the [`Cfg`]'s search. A backward pass finds
//! each block's semidominator: the earliest block with a path to it through later blocks only. A
//! forward pass then finds the immediate dominator, which is the nearest dominator of the block's
//! search parent that is no later than the semidominator. Path compression in the first pass, and
//! skip links in the second, keep the whole within O(n log n) for any graph.

use crate::{Block, Cfg, Function};
use cranelift_entity::EntityRef;

/// The dominator tree. Keep one and call [`Dominators::compute`] again to reuse its tables.
#[derive(Default)]
pub struct Dominators {
    /// By block.
    subtrees: Vec<Subtree>,
    /// By preorder number.
    nodes: Vec<Node>,
    path: Vec<usize>,
}

/// A block's place in the tree, numbered so that it dominates exactly `first..first + size`.
#[derive(Clone, Copy)]
struct Subtree {
    first: u32,
    size: u32,
    parent: Block,
}

#[derive(Clone, Copy, Default)]
struct Node {
    semi: u32,
    /// An ancestor in the search tree, and the least semidominator on the way up to it.
    ancestor: u32,
    least: u32,
    /// The search parent at first, and the immediate dominator in the end.
    parent: u32,
    /// A dominator further up, at distances that make any search upward logarithmic.
    skip: u32,
    depth: u32,
    size: u32,
    /// The first number in its subtree that no child has taken yet.
    free: u32,
}

impl Dominators {
    pub fn new(function: &Function, cfg: &Cfg) -> Dominators {
        let mut dominators = Dominators::default();
        dominators.compute(function, cfg);
        dominators
    }

    pub fn compute(&mut self, function: &Function, cfg: &Cfg) {
        self.nodes.clear();
        self.nodes.extend(cfg.preorder().iter().zip(0..).map(|(&block, number)| {
            let parent = cfg.preorder_index(cfg.search_parent(block)) as u32;
            Node { semi: number, ancestor: parent, least: number, parent, size: 1, ..Node::default() }
        }));
        self.find_semidominators(cfg);
        self.find_immediate_dominators();
        self.number_subtrees(function, cfg);
    }

    fn find_semidominators(&mut self, cfg: &Cfg) {
        for (number, &block) in cfg.preorder().iter().enumerate().skip(1).rev() {
            let mut semi = self.nodes[number].parent;
            for &pred in cfg.preds(block) {
                semi = semi.min(self.least_above(cfg.preorder_index(pred), number));
            }
            (self.nodes[number].semi, self.nodes[number].least) = (semi, semi);
        }
    }

    /// The least semidominator of `start` and its ancestors after `current`, or `start` itself if it is earlier.
    #[inline]
    fn least_above(&mut self, start: usize, current: usize) -> u32 {
        let mut top = start;
        while self.nodes[top].ancestor as usize > current {
            self.path.push(top);
            top = self.nodes[top].ancestor as usize;
        }
        let Node { ancestor, mut least, .. } = self.nodes[top];
        while let Some(below) = self.path.pop() {
            let node = &mut self.nodes[below];
            least = least.min(node.least);
            (node.ancestor, node.least) = (ancestor, least);
        }
        least
    }

    fn find_immediate_dominators(&mut self) {
        for number in 1..self.nodes.len() {
            let Node { semi, mut parent, .. } = self.nodes[number];
            while parent > semi {
                let above = self.nodes[parent as usize];
                parent = if above.skip > semi { above.skip } else { above.parent };
            }
            let first = self.nodes[parent as usize];
            let second = self.nodes[first.skip as usize];
            let third = self.nodes[second.skip as usize];
            let equal_spans = first.depth - second.depth == second.depth - third.depth;
            let node = &mut self.nodes[number];
            (node.parent, node.depth) = (parent, first.depth + 1);
            node.skip = if equal_spans { second.skip } else { parent };
        }
    }

    /// A dominator precedes what it dominates, so sizes add up backward and numbers are dealt forward.
    fn number_subtrees(&mut self, function: &Function, cfg: &Cfg) {
        for number in (1..self.nodes.len()).rev() {
            let Node { parent, size, .. } = self.nodes[number];
            self.nodes[parent as usize].size += size;
        }
        self.subtrees.clear();
        let unreachable = Subtree { first: u32::MAX, size: 0, parent: function.entry() };
        self.subtrees.resize(function.block_limit(), unreachable);
        for (number, block) in cfg.preorder().iter().enumerate() {
            let Node { parent, size, .. } = self.nodes[number];
            let first = self.nodes[parent as usize].free;
            self.nodes[parent as usize].free += size;
            self.nodes[number].free = first + 1;
            self.subtrees[block.index()] = Subtree { first, size, parent: cfg.preorder()[parent as usize] };
        }
    }

    /// Whether every path from the entry to `block` passes through `dominator`, which may be
    /// `block` itself. False if either is unreachable.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let Subtree { first, size, .. } = self.subtrees[dominator.index()];
        self.subtrees[block.index()].first.wrapping_sub(first) < size
    }

    /// A reachable block's nearest dominator besides itself. The entry is its own.
    #[inline]
    pub fn immediate_dominator(&self, block: Block) -> Block {
        self.subtrees[block.index()].parent
    }

    /// The deepest that dominates both. It takes time for the way up from the first.
    pub fn common_dominator(&self, mut first: Block, second: Block) -> Block {
        while !self.dominates(first, second) {
            first = self.immediate_dominator(first);
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Likelihood, SigId, Symbol};

    /// The blocks that the entry reaches without entering `avoided`.
    fn reached_avoiding(function: &Function, avoided: Block) -> Vec<Block> {
        let (mut reached, mut work) = (Vec::new(), vec![function.entry()]);
        while let Some(block) = work.pop() {
            if block != avoided && !reached.contains(&block) {
                reached.push(block);
                work.extend(function.edges(block).iter().map(|edge| edge.target));
            }
        }
        reached
    }

    #[test]
    fn agrees_with_the_definition_on_random_graphs() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut dominators = Dominators::default();
        for _ in 0..2000 {
            let mut function = Function::new(Symbol::new(0), SigId::new(0));
            let blocks: Vec<Block> = (0..random.usize(2..40)).map(|_| function.create_block()).collect();
            for (index, &block) in blocks.iter().enumerate() {
                function.append_block(block);
                for _ in 0..random.usize(1..3) {
                    // Mostly near edges, which make deep trees.
                    let target =
                        if random.u8(..4) == 0 { random.usize(..40) } else { index + random.usize(1..3) };
                    function.append_edge(block, blocks[target % blocks.len()], &[], Likelihood::Unknown);
                }
            }
            let cfg = Cfg::new(&function);
            dominators.compute(&function, &cfg);
            for &dominator in &blocks {
                let bypassing = reached_avoiding(&function, dominator);
                for &block in &blocks {
                    let expected = cfg.is_reachable(block) && !bypassing.contains(&block);
                    assert_eq!(dominators.dominates(dominator, block), expected);
                    if expected && dominator != block {
                        let immediate = dominators.immediate_dominator(block);
                        assert!(immediate != block && dominators.dominates(dominator, immediate));
                    }
                }
            }
        }
    }
}
