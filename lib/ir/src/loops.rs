//! Finds loops, irreducible ones too, after Havlak.
//!
//! A header is the target of an edge from its own subtree of the depth-first search. Its loop is
//! whatever in that subtree reaches such an edge. Headers are taken innermost first, and a finished
//! loop is collapsed into its header by union-find, so each edge is walked about once.

use crate::{Block, Cfg, Function};
use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;

#[derive(Clone, Copy)]
struct Node {
    /// The header of the outermost finished loop that holds the block, by way of other blocks.
    collapsed_into: Block,
    /// The header of the nearest loop around the block, or around its loop if it is a header.
    parent: PackedOption<Block>,
    is_header: bool,
}

#[derive(Default)]
pub struct Loops {
    nodes: Vec<Node>,
    pending: Vec<Block>,
    /// Edges that enter a loop elsewhere than at its header: the header, and where they come from.
    side_entries: rustc_hash::FxHashMap<Block, Vec<Block>>,
}

/// How many side entries a loop hands on to the loop around it. So an irreducible loop may lack members.
const MOST_SIDE_ENTRIES: usize = 64;

impl Loops {
    /// Says whether there are any loops.
    pub fn find(&mut self, function: &Function, cfg: &Cfg) -> bool {
        self.nodes.clear();
        self.side_entries.clear();
        for &header in cfg.preorder().iter().rev() {
            self.pending.extend(cfg.preds(header).iter().filter(|&&pred| cfg.is_ancestor(header, pred)));
            if self.pending.is_empty() {
                continue;
            }
            if self.nodes.is_empty() {
                let lone = |block| Node { collapsed_into: block, parent: None.into(), is_header: false };
                self.nodes.extend((0..function.block_limit()).map(Block::new).map(lone));
            }
            self.collapse(header, cfg);
        }
        !self.nodes.is_empty()
    }

    fn collapse(&mut self, header: Block, cfg: &Cfg) {
        self.nodes[header.index()].is_header = true;
        while let Some(block) = self.pending.pop() {
            let member = self.representative(block);
            if member == header {
                continue;
            }
            if !cfg.is_ancestor(header, member) {
                let entries = self.side_entries.entry(header).or_default();
                entries.extend((entries.len() < MOST_SIDE_ENTRIES).then_some(member));
                continue;
            }
            let node = &mut self.nodes[member.index()];
            (node.collapsed_into, node.parent) = (header, header.into());
            if node.is_header {
                self.pending.extend(self.side_entries.remove(&member).unwrap_or_default());
            }
            self.pending.extend(cfg.preds(member));
        }
    }

    fn representative(&mut self, mut block: Block) -> Block {
        while self.nodes[block.index()].collapsed_into != block {
            let next = self.nodes[self.nodes[block.index()].collapsed_into.index()].collapsed_into;
            self.nodes[block.index()].collapsed_into = next;
            block = next;
        }
        block
    }

    /// Whether the block heads a loop.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.nodes.get(block.index()).is_some_and(|node| node.is_header)
    }

    /// The header of the nearest loop around the block, or around its loop if it is a header.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes.get(block.index())?.parent.expand()
    }

    /// The header of the innermost loop that holds the block.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Block> {
        if self.is_header(block) { Some(block) } else { self.parent(block) }
    }
}
