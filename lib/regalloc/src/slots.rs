//! Gives each spilled value a stack slot.
//!
//! A block parameter and its arguments share a slot if their lives do not overlap, so that a
//! variable which stays in memory is not copied from slot to slot at every join. The resulting
//! webs then reuse each other's slots by a linear scan.

use crate::liveness::Liveness;
use crate::spill::Plan;
use crate::table::Table;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::entity::{EntityRef, PrimaryMap};
use xlower_machine::{MachineFunction, STACK_ALIGN, SlotData, SlotId, VReg, Width};

xlower_ir::id_types! {
    Web "web";
}

/// From `start` up to but not including `end`, counting two points to each instruction: one where
/// it reads and one where it writes.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

struct WebData {
    parent: Web,
    width: Width,
    /// In order, and apart.
    spans: SmallVec<[Span; 2]>,
    slot: PackedOption<SlotId>,
}

/// Webs with more spans than this are not merged, which keeps merging linear.
const MOST_SPANS: usize = 1024;

#[derive(Default)]
pub struct SlotAssigner {
    web_of: Table<VReg, PackedOption<Web>>,
    webs: PrimaryMap<Web, WebData>,
}

pub fn new_slot(function: &mut MachineFunction, width: Width) -> SlotId {
    let size = width.max(Width::W64).bytes();
    function.slots.push(SlotData { size, align: size.min(STACK_ALIGN) })
}

impl SlotAssigner {
    pub fn assign(
        &mut self,
        function: &mut MachineFunction,
        liveness: &Liveness,
        plan: &Plan,
        slots: &mut Vec<PackedOption<SlotId>>,
    ) {
        if plan.spilled.is_empty() {
            return;
        }
        slots.resize(function.vregs.len(), None.into());
        self.web_of.reset(function.vregs.len(), None.into());
        self.webs.clear();
        for &vreg in &plan.spilled {
            let width = function.vregs[vreg].width.max(Width::W64);
            if liveness.is_demoted(vreg) || function.has_second_returns {
                slots[vreg.index()] = new_slot(function, width).into();
            } else {
                let web = WebData {
                    parent: self.webs.next_key(),
                    width,
                    spans: SmallVec::new(),
                    slot: None.into(),
                };
                self.web_of[vreg] = self.webs.push(web).into();
            }
        }
        if self.webs.len() > 1 {
            self.find_spans(function, liveness);
            self.merge_params(function);
        }
        self.scan(function);
        for &vreg in &plan.spilled {
            if let Some(web) = self.web_of[vreg].expand() {
                let root = self.root(web);
                slots[vreg.index()] = self.webs[root].slot;
            }
        }
    }

    fn find_spans(&mut self, function: &MachineFunction, liveness: &Liveness) {
        for block in function.blocks.keys() {
            let positions = function.positions(block);
            let (start, end) = (2 * positions.start as u32, 2 * positions.end as u32);
            liveness.live_in(block).for_each(|live| self.begin(live.vreg, start));
            for position in positions {
                for operand in &function.operands[function.insts[position].operands] {
                    if operand.role.is_use() {
                        self.extend(operand.vreg, 2 * position as u32 + 1);
                    } else {
                        self.begin(operand.vreg, 2 * position as u32 + 1);
                    }
                }
            }
            for edge in function.succs(block) {
                liveness.for_each_wanted(function, edge, |live| self.extend(live.vreg, end));
            }
        }
    }

    #[inline]
    fn begin(&mut self, vreg: VReg, start: u32) {
        let Some(web) = self.web_of[vreg].expand() else { return };
        let spans = &mut self.webs[web].spans;
        match spans.last_mut() {
            Some(last) if last.end == start => last.end += 1,
            _ => spans.push(Span { start, end: start + 1 }),
        }
    }

    #[inline]
    fn extend(&mut self, vreg: VReg, end: u32) {
        if let Some(web) = self.web_of[vreg].expand() {
            self.webs[web].spans.last_mut().expect("a value is live before it is used").end = end;
        }
    }

    fn root(&mut self, mut web: Web) -> Web {
        while self.webs[web].parent != web {
            self.webs[web].parent = self.webs[self.webs[web].parent].parent;
            web = self.webs[web].parent;
        }
        web
    }

    /// Tries the pairs on the most frequent edges first.
    fn merge_params(&mut self, function: &MachineFunction) {
        let mut pairs = Vec::new();
        for (edge, data) in function.edges.iter() {
            for (&param, &arg) in function.params(data.target).iter().zip(function.args(edge)) {
                if let (Some(a), Some(b)) = (self.web_of[param].expand(), self.web_of[arg].expand()) {
                    pairs.push((function.edge_frequency(edge), a, b));
                }
            }
        }
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, a, b) in pairs {
            let (a, b) = (self.root(a), self.root(b));
            if a != b
                && self.webs[a].width == self.webs[b].width
                && let Some(spans) = disjoint_union(&self.webs[a].spans, &self.webs[b].spans)
            {
                self.webs[a].spans = spans;
                (self.webs[b].parent, self.webs[b].spans) = (a, SmallVec::new());
            }
        }
    }

    fn scan(&mut self, function: &mut MachineFunction) {
        let roots = self.webs.iter().filter(|&(web, data)| data.parent == web);
        let hull = |spans: &[Span]| {
            (spans.first().map_or(0, |span| span.start), spans.last().map_or(0, |span| span.end))
        };
        let mut order: Vec<_> = roots.map(|(web, data)| (hull(&data.spans), web)).collect();
        order.sort_unstable();
        let mut busy_until = [const { BinaryHeap::new() }; 3];
        for ((start, end), web) in order {
            let width = self.webs[web].width;
            let busy = &mut busy_until[width as usize - Width::W64 as usize];
            let slot = match busy.peek() {
                Some(&Reverse((until, slot))) if until <= start => {
                    busy.pop();
                    slot
                }
                _ => new_slot(function, width),
            };
            busy.push(Reverse((end, slot)));
            self.webs[web].slot = slot.into();
        }
    }
}

fn disjoint_union<'a>(mut a: &'a [Span], mut b: &'a [Span]) -> Option<SmallVec<[Span; 2]>> {
    if a.len() + b.len() > MOST_SPANS {
        return None;
    }
    let mut union = SmallVec::<[Span; 2]>::with_capacity(a.len() + b.len());
    loop {
        if a.is_empty() || b.first().is_some_and(|first| first.start < a[0].start) {
            std::mem::swap(&mut a, &mut b);
        }
        let Some(&span) = a.split_off_first() else { return Some(union) };
        match union.last_mut() {
            Some(last) if last.end > span.start => return None,
            Some(last) if last.end == span.start => last.end = span.end,
            _ => union.push(span),
        }
    }
}
