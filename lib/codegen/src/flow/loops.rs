//! Finds loops, irreducible ones too, after Havlak.
//!
//! A header is the target of an edge from its own subtree of the depth-first search. Its loop is
//! whatever in that subtree reaches such an edge. Headers are taken innermost first, and a finished
//! loop is collapsed into its header by union-find, so each edge is walked about once.

use super::Flow;
use xlower_ir::entity::EntityRef;
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::{Block, Cfg, Function};
use xlower_machine::{Loop, LoopId, MBlock};

#[derive(Clone, Copy)]
struct Node {
    /// The header of the outermost finished loop that holds the block, by way of other blocks.
    collapsed_into: Block,
    /// The header of the nearest loop around the block, or around its loop if it is a header.
    parent: PackedOption<Block>,
    is_header: bool,
    /// The members of a loop, and the blocks outside all loops, are linked in reverse postorder.
    first_member: PackedOption<Block>,
    next_sibling: PackedOption<Block>,
}

#[derive(Default)]
pub struct LoopFinder {
    nodes: Vec<Node>,
    pending: Vec<Block>,
    /// Edges that enter a loop elsewhere than at its header: the header, and where they come from.
    side_entries: rustc_hash::FxHashMap<Block, Vec<Block>>,
}

/// How many side entries a loop hands on to the loop around it. Missing some only blunts estimates.
const MOST_SIDE_ENTRIES: usize = 64;

impl LoopFinder {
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
                let none = PackedOption::default();
                let lone = |block| Node {
                    collapsed_into: block,
                    parent: none,
                    is_header: false,
                    first_member: none,
                    next_sibling: none,
                };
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

    /// Places the blocks in reverse postorder, except that a header is followed by its whole loop.
    pub fn order(&mut self, flow: &mut Flow) {
        let mut outermost = PackedOption::default();
        for &block in flow.cfg.postorder() {
            let list = match self.nodes[block.index()].parent.expand() {
                Some(header) => &mut self.nodes[header.index()].first_member,
                None => &mut outermost,
            };
            self.nodes[block.index()].next_sibling = std::mem::replace(list, block.into());
        }
        let mut next = outermost.expand();
        let mut open: Option<LoopId> = None;
        loop {
            match (next, open) {
                (Some(block), _) => {
                    let node = self.nodes[block.index()];
                    if node.is_header {
                        let header = flow.order.next_key();
                        open = Some(flow.loops.push(Loop { header, last: header, parent: open.into() }));
                    }
                    flow.place(block, open);
                    next = if node.is_header { node.first_member } else { node.next_sibling }.expand();
                }
                (None, Some(id)) => {
                    let finished = &mut flow.loops[id];
                    finished.last = MBlock::new(flow.order.len() - 1);
                    next = self.nodes[flow.order[finished.header].block.index()].next_sibling.expand();
                    open = finished.parent.expand();
                }
                (None, None) => return,
            }
        }
    }
}
