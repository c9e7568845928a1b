//! Dominance frontiers, in near-linear space.
//!
//! Written out they can be quadratic, as in a deep nest of loops. But a block's frontier is made of those of
//! its children and of its own successors, less the deepest few. So each is a leftist heap, deepest block on
//! top, that shares its nodes with the others. A search for the blocks below some depth stops there.

use std::mem::replace;
use xlower_ir::entity::{PrimaryMap, SecondaryMap};
use xlower_ir::{Block, Cfg, Dominators, Function};

xlower_ir::id_types! {
    NodeId "node";
}

type Heap = Option<NodeId>;

#[derive(Clone, Copy)]
struct Node {
    /// The block's depth in the dominator tree, and the block.
    key: (u32, Block),
    /// The length of the way down by the second child, which is the shortest.
    rank: u32,
    children: [Heap; 2],
    /// The latest search that has been here.
    search: u32,
}

pub struct Frontiers {
    depths: SecondaryMap<Block, u32>,
    heaps: SecondaryMap<Block, Heap>,
    nodes: PrimaryMap<NodeId, Node>,
    /// The latest search that has found each block.
    found_by: SecondaryMap<Block, u32>,
    searches: u32,
}

impl Frontiers {
    pub fn new(function: &Function, cfg: &Cfg, dominators: &Dominators) -> Frontiers {
        let mut this = Frontiers {
            depths: crate::graph::depths(cfg, dominators),
            heaps: SecondaryMap::new(),
            nodes: PrimaryMap::new(),
            found_by: SecondaryMap::new(),
            searches: 0,
        };
        for &block in cfg.postorder().iter().filter(|&&block| block != function.entry()) {
            let (depth, mut heap) = (this.depths[block], this.heaps[block]);
            while let Some(Node { children, .. }) =
                heap.map(|top| this.nodes[top]).filter(|top| top.key.0 > depth)
            {
                heap = this.merge(children[0], children[1]);
            }
            for edge in function.edges(block) {
                let key = (this.depths[edge.target], edge.target);
                if key.0 <= depth {
                    let single = this.nodes.push(Node { key, rank: 1, children: [None; 2], search: 0 });
                    heap = this.merge(heap, Some(single));
                }
            }
            let parent = dominators.immediate_dominator(block);
            (this.heaps[block], this.heaps[parent]) = (heap, this.merge(this.heaps[parent], heap));
        }
        this.heaps[function.entry()] = None;
        this
    }

    /// The recursion is as deep as the ranks, which are logarithmic.
    fn merge(&mut self, a: Heap, b: Heap) -> Heap {
        let (Some(first), Some(second)) = (a, b) else { return a.or(b) };
        let (higher, other) =
            if self.nodes[first].key >= self.nodes[second].key { (first, second) } else { (second, first) };
        let (top, below) = (self.nodes[higher], self.nodes[other]);
        if top.key == below.key && below.children == [None; 2] {
            return Some(higher);
        }
        let mut children = [top.children[0], self.merge(top.children[1], Some(other))];
        let rank = |heap: Heap| heap.map_or(0, |node| self.nodes[node].rank);
        children.sort_by_key(|&heap| std::cmp::Reverse(rank(heap)));
        Some(self.nodes.push(Node { rank: 1 + rank(children[1]), children, ..top }))
    }

    /// The iterated frontier of `blocks` among those that are wanted, as far as `home`, which dominates them,
    /// strictly dominates it. `None` if that takes more than `limit` steps.
    pub fn search(
        &mut self,
        blocks: &[Block],
        home: Block,
        mut limit: usize,
        is_wanted: impl Fn(Block) -> bool,
    ) -> Option<Vec<Block>> {
        self.searches += 1;
        let (mut found, mut work) =
            (Vec::new(), Vec::from_iter(blocks.iter().filter_map(|&block| self.heaps[block])));
        while let Some(id) = work.pop() {
            let Node { key: (depth, block), children, .. } = self.nodes[id];
            if depth <= self.depths[home]
                || replace(&mut self.nodes[id].search, self.searches) == self.searches
            {
                continue;
            }
            limit = limit.checked_sub(1)?;
            work.extend(children.into_iter().flatten());
            if is_wanted(block) && replace(&mut self.found_by[block], self.searches) != self.searches {
                found.push(block);
                work.extend(self.heaps[block]);
            }
        }
        Some(found)
    }
}
