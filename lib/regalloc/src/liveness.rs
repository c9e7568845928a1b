//! Which values are live into each block, and how urgently each is wanted there.
//!
//! A value's *urgency* is the chance that it is used again, discounted by how far off the use is:
//! it is 1 at a use, halves every [`HALF_LIFE`] instructions before that, and at a branch is the
//! successors' urgencies weighted by their probabilities. This is next-use distance made to add
//! up, so that a value which every arm of a switch wants beats one that a single arm wants sooner.
//!
//! The sets are sparse lists, iterated backward to a fixed point. To keep that linear, a list that
//! outgrows [`MOST_LIVE`] *demotes* its least urgent values: they are stored where they are
//! defined, own a slot for the whole function, and so need no liveness at all. Constants need none
//! either, and are listed only inside small loops, to be kept in a register there.

use crate::table::Table;
use std::collections::BinaryHeap;
use xlower_ir::{List, Pool};
use xlower_machine::{EdgeId, Isa, LoopId, MBlock, MachineFunction, Traits, VReg};

pub const HALF_LIFE: f32 = 128.0;
const MOST_LIVE: usize = 384;
/// A call counts as this many instructions, since it is likely to evict what waits.
const CALL_LENGTH: usize = 48;
/// Leaving a loop discounts more than its probability says, so that the loop's own values win.
const LOOP_EXIT_DISCOUNT: f32 = 1.0 / 16.0;
const LEAST_URGENCY: f32 = 1e-20;
/// Constants stay in registers around loops of at most this many instructions.
const SMALL_LOOP: usize = 200;

#[derive(Clone, Copy)]
pub struct Live {
    pub vreg: VReg,
    pub urgency: f32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Tracked,
    Demoted,
    Constant,
}

#[derive(Clone, Copy)]
struct ValueInfo {
    home: MBlock,
    /// Its place among its home block's parameters.
    param: u32,
    kind: Kind,
    /// Its place in the list being built, if that entry names it.
    listed_at: u32,
}

const NOT_PARAM: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct BlockInfo {
    /// What the block uses before defining it.
    exposed: List,
    /// The discount for passing through.
    discount: f32,
    live_in: List,
    stale: bool,
}

#[derive(Default)]
pub struct Liveness {
    values: Table<VReg, ValueInfo>,
    blocks: Table<MBlock, BlockInfo>,
    /// How often each loop calls, for each time round.
    call_rates: Table<LoopId, f32>,
    lists: Pool<Live>,
    building: Vec<Live>,
    any_demoted: bool,
    demoted_param: bool,
    wanted: Vec<Live>,
}

impl Liveness {
    pub fn compute(&mut self, function: &MachineFunction, isa: &Isa) {
        let unknown =
            ValueInfo { home: function.entry(), param: NOT_PARAM, kind: Kind::Tracked, listed_at: 0 };
        self.values.reset(function.vregs.len(), unknown);
        self.blocks.reset(function.blocks.len(), BlockInfo::default());
        self.call_rates.reset(function.loops.len(), 0.0);
        self.lists.clear();
        self.any_demoted = false;
        self.measure_call_rates(function, isa);
        function.blocks.keys().for_each(|block| self.summarize(function, isa, block));
        self.iterate(function);
        // A demoted parameter wants its arguments though no list shows it, so blocks that
        // were already settled may have missed them.
        while std::mem::take(&mut self.demoted_param) {
            function.blocks.keys().for_each(|block| self.blocks[block].stale = true);
            self.iterate(function);
        }
    }

    /// The tracked values and constants that are live into a block, its own parameters among them.
    #[inline]
    pub fn live_in(&self, block: MBlock) -> impl Iterator<Item = Live> {
        let list = self.lists[self.blocks[block].live_in].iter().copied();
        list.filter(|live| !(self.any_demoted && self.is_demoted(live.vreg)))
    }

    /// Visits what must be available at the end of an edge's source, for the sake of that edge.
    #[inline]
    pub fn for_each_wanted(&self, function: &MachineFunction, edge: EdgeId, mut visit: impl FnMut(Live)) {
        let data = function.edges[edge];
        let around = function.blocks[data.from].innermost_loop;
        let exits = around.expand().is_some_and(|id| !function.loops[id].contains(data.target));
        let weight = data.probability * if exits { LOOP_EXIT_DISCOUNT } else { 1.0 };
        let same_loop = around == function.blocks[data.target].innermost_loop;
        let args = function.args(edge);
        for Live { vreg, urgency } in self.live_in(data.target) {
            let info = &self.values[vreg];
            if let Some(index) = self.param_index(vreg, data.target) {
                if !function.is_constant(args[index]) {
                    visit(Live { vreg: args[index], urgency: urgency * weight });
                }
            } else if info.kind != Kind::Constant || same_loop {
                visit(Live { vreg, urgency: urgency * weight });
            }
        }
        if self.any_demoted {
            for (&param, &vreg) in function.params(data.target).iter().zip(args) {
                if self.is_demoted(param) && !function.is_constant(vreg) {
                    visit(Live { vreg, urgency: weight });
                }
            }
        }
    }

    #[inline]
    pub fn is_demoted(&self, vreg: VReg) -> bool {
        self.values[vreg].kind == Kind::Demoted
    }

    /// The block that defines a value.
    #[inline]
    pub fn home(&self, vreg: VReg) -> MBlock {
        self.values[vreg].home
    }

    /// Which parameter of `block` the value is, if it is one.
    #[inline]
    pub fn param_index(&self, vreg: VReg, block: MBlock) -> Option<usize> {
        let info = &self.values[vreg];
        (info.home == block && info.param != NOT_PARAM).then_some(info.param as usize)
    }

    /// The value at the source of `edge` that `vreg` is at its target.
    #[inline]
    pub fn across(&self, function: &MachineFunction, edge: EdgeId, vreg: VReg) -> VReg {
        self.param_index(vreg, function.edges[edge].target).map_or(vreg, |index| function.args(edge)[index])
    }

    pub fn call_rate(&self, id: LoopId) -> f32 {
        self.call_rates[id]
    }

    fn define_params(&mut self, function: &MachineFunction, block: MBlock, kind: Kind) {
        for (index, &param) in function.params(block).iter().enumerate() {
            self.values[param] = ValueInfo { home: block, param: index as u32, kind, listed_at: 0 };
        }
    }

    fn measure_call_rates(&mut self, function: &MachineFunction, isa: &Isa) {
        for (block, data) in function.blocks.iter() {
            let Some(id) = data.innermost_loop.expand() else { continue };
            let insts = &function.insts[function.positions(block)];
            if insts.iter().any(|inst| isa.info(inst.op).traits.contains(Traits::CALL)) {
                self.call_rates[id] += data.frequency;
            }
        }
        for (id, data) in function.loops.iter().rev() {
            if let Some(parent) = data.parent.expand() {
                self.call_rates[parent] += self.call_rates[id];
            }
            self.call_rates[id] /= function.blocks[data.header].frequency;
        }
    }

    fn keeps_constants(&self, function: &MachineFunction, block: MBlock) -> bool {
        let data = &function.blocks[block];
        data.innermost_loop.expand().is_some_and(|id| {
            let (header, last) = (function.loops[id].header, function.loops[id].last);
            let length = function.positions(last).end - function.positions(header).start;
            length <= SMALL_LOOP
                && self.call_rates[id] < 0.05
                && data.frequency > function.blocks[header].frequency / 4.0
        })
    }

    /// Records what the block defines, and what it uses from elsewhere.
    fn summarize(&mut self, function: &MachineFunction, isa: &Isa, block: MBlock) {
        // Parameters that feed one another round a loop would be found live one sweep at a time.
        let is_crowded = function.params(block).len() > MOST_LIVE;
        self.any_demoted |= is_crowded;
        self.define_params(function, block, if is_crowded { Kind::Demoted } else { Kind::Tracked });
        let keeps_constants = self.keeps_constants(function, block);
        let mut length = 0;
        self.building.clear();
        for inst in &function.insts[function.positions(block)] {
            for operand in &function.operands[inst.operands] {
                let vreg = operand.vreg;
                if !operand.role.is_use() {
                    self.values[vreg].home = block;
                } else if function.is_constant(vreg) {
                    self.values[vreg].kind = Kind::Constant;
                    if keeps_constants && operand.fixed.is_none() {
                        self.expose(vreg, length);
                    }
                } else if self.comes_from_before(vreg, block) {
                    self.expose(vreg, length);
                }
            }
            length += if isa.info(inst.op).traits.contains(Traits::CALL) { CALL_LENGTH } else { 1 };
        }
        let exposed = self.lists.add(self.building.iter().copied());
        self.blocks[block] =
            BlockInfo { exposed, discount: discount(length), live_in: List::EMPTY, stale: true };
    }

    #[inline]
    fn comes_from_before(&self, vreg: VReg, block: MBlock) -> bool {
        let info = &self.values[vreg];
        info.home != block || info.param != NOT_PARAM
    }

    #[inline]
    fn expose(&mut self, vreg: VReg, distance: usize) {
        if listed(&mut self.building, &self.values[vreg], vreg).is_none() {
            self.values[vreg].listed_at = self.building.len() as u32;
            self.building.push(Live { vreg, urgency: discount(distance) });
        }
    }

    /// Sweeps backward over every block, and then over those that have gone stale, until none has.
    fn iterate(&mut self, function: &MachineFunction) {
        let mut wanted = std::mem::take(&mut self.wanted);
        let mut unvisited = function.blocks.keys().rev();
        let (mut this_sweep, mut next_sweep) = (BinaryHeap::new(), BinaryHeap::new());
        while let Some(block) = unvisited.next().or_else(|| {
            if this_sweep.is_empty() {
                std::mem::swap(&mut this_sweep, &mut next_sweep);
            }
            this_sweep.pop()
        }) {
            self.blocks[block].stale = false;
            if !self.update(function, block, &mut wanted) {
                continue;
            }
            for pred in function.preds(block).iter().map(|&edge| function.edges[edge].from) {
                if !std::mem::replace(&mut self.blocks[pred].stale, true) {
                    if pred < block { &mut this_sweep } else { &mut next_sweep }.push(pred);
                }
            }
        }
        self.wanted = wanted;
    }

    /// Recomputes a block's list, and says whether its predecessors must look again.
    fn update(&mut self, function: &MachineFunction, block: MBlock, wanted: &mut Vec<Live>) -> bool {
        let info = self.blocks[block];
        self.building.clear();
        for &live in &self.lists[info.exposed] {
            if !self.is_demoted(live.vreg) {
                self.values[live.vreg].listed_at = self.building.len() as u32;
                self.building.push(live);
            }
        }
        let exposed_count = self.building.len();
        for edge in function.succs(block) {
            wanted.clear();
            self.for_each_wanted(function, edge, |live| wanted.push(live));
            for &Live { vreg, urgency } in wanted.iter() {
                let value = &mut self.values[vreg];
                if value.kind == Kind::Demoted || (value.home == block && value.param == NOT_PARAM) {
                    continue;
                }
                let urgency = (urgency * info.discount).max(LEAST_URGENCY);
                match listed(&mut self.building, value, vreg) {
                    Some(live) if value.listed_at as usize >= exposed_count => live.urgency += urgency,
                    Some(_) => {}
                    None => {
                        value.listed_at = self.building.len() as u32;
                        self.building.push(Live { vreg, urgency });
                    }
                }
            }
        }
        let grew = self.building.len() > self.live_in(block).count();
        if self.building.len() > MOST_LIVE {
            self.demote_least_urgent();
        }
        self.blocks[block].live_in = self.lists.add(self.building.iter().copied());
        grew
    }

    #[cold]
    fn demote_least_urgent(&mut self) {
        self.any_demoted = true;
        self.building.sort_by(|a, b| b.urgency.total_cmp(&a.urgency));
        for live in self.building.split_off(MOST_LIVE / 2) {
            let info = &mut self.values[live.vreg];
            if info.kind == Kind::Constant {
                self.building.push(live);
            } else {
                info.kind = Kind::Demoted;
                self.demoted_param |= info.param != NOT_PARAM;
            }
        }
    }
}

#[inline]
fn listed<'a>(list: &'a mut [Live], info: &ValueInfo, vreg: VReg) -> Option<&'a mut Live> {
    list.get_mut(info.listed_at as usize).filter(|live| live.vreg == vreg)
}

/// A float's bits are nearly its logarithm, which is exact enough for ranking.
const BITS_PER_INSTRUCTION: u32 = ((1 << 23) as f32 / HALF_LIFE) as u32;

/// The urgency of a use that is `distance` instructions away.
#[inline]
fn discount(distance: usize) -> f32 {
    f32::from_bits(1f32.to_bits() - distance.min(30 * HALF_LIFE as usize) as u32 * BITS_PER_INSTRUCTION)
}

/// The inverse of [`discount`].
#[inline]
pub fn distance(urgency: f32) -> u32 {
    1f32.to_bits().saturating_sub(urgency.to_bits()) / BITS_PER_INSTRUCTION
}
