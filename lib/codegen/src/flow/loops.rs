//! Orders the blocks so that each loop is one range.

use super::Flow;
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::entity::{EntityRef, SecondaryMap};
use xlower_ir::{Block, Cfg, Function, Loops};
use xlower_machine::{Loop, LoopId, MBlock};

/// The members of a loop, and the blocks outside all loops, are linked in reverse postorder.
#[derive(Clone, Copy, Default)]
struct Links {
    first_member: PackedOption<Block>,
    next_sibling: PackedOption<Block>,
}

#[derive(Default)]
pub struct LoopFinder {
    loops: Loops,
    links: SecondaryMap<Block, Links>,
}

impl LoopFinder {
    /// Says whether there are any loops.
    pub fn find(&mut self, function: &Function, cfg: &Cfg) -> bool {
        self.loops.find(function, cfg)
    }

    /// Places the blocks in reverse postorder, except that a header is followed by its whole loop.
    pub fn order(&mut self, flow: &mut Flow) {
        self.links.clear();
        let mut outermost = PackedOption::default();
        for &block in flow.cfg.postorder() {
            let list = match self.loops.parent(block) {
                Some(header) => &mut self.links[header].first_member,
                None => &mut outermost,
            };
            self.links[block].next_sibling = std::mem::replace(list, block.into());
        }
        let mut next = outermost.expand();
        let mut open: Option<LoopId> = None;
        loop {
            match (next, open) {
                (Some(block), _) => {
                    let (node, is_header) = (self.links[block], self.loops.is_header(block));
                    if is_header {
                        let header = flow.order.next_key();
                        open = Some(flow.loops.push(Loop { header, last: header, parent: open.into() }));
                    }
                    flow.place(block, open);
                    next = if is_header { node.first_member } else { node.next_sibling }.expand();
                }
                (None, Some(id)) => {
                    let finished = &mut flow.loops[id];
                    finished.last = MBlock::new(flow.order.len() - 1);
                    next = self.links[flow.order[finished.header].block].next_sibling.expand();
                    open = finished.parent.expand();
                }
                (None, None) => return,
            }
        }
    }
}
