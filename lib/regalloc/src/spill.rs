//! Decides which values are in registers at each point, so that colouring cannot fail.
//!
//! Within a block this is Belady's rule: when registers run short, the value whose next use is
//! furthest leaves. A use of a value that has left reloads it, which splits its life into stays.
//! [`boundary`] decides what a block starts with. A value has one slot and never changes, so it
//! needs storing at most once on any path: either where it is defined or wherever it first leaves,
//! whichever runs less often.
//!
//! The guarantee: at each instruction, the values that stay in registers, its operands and its
//! results all fit in the registers that it neither fixes nor clobbers; and any live value that is
//! not in a register is a constant or is in its slot.

mod boundary;

use crate::liveness::{self, Liveness};
use crate::preferences::{Preferences, Stay};
use crate::table::Table;
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::{List, Pool};
use xlower_machine::{
    Class, EdgeId, Isa, MBlock, MInst, MachineFunction, Operand, Reg, RegSet, Role, Traits, VReg, Width,
};

/// A value that is in a register at the start or end of a block.
#[derive(Clone, Copy)]
pub struct Resident {
    pub vreg: VReg,
    pub stay: Stay,
    /// Its slot does not hold it yet.
    pub dirty: bool,
    /// Cleared if the spiller later takes the value out after all.
    pub present: bool,
    /// Filled in by colouring.
    pub reg: Option<Reg>,
}

#[derive(Clone, Copy, Default)]
pub struct Boundary {
    pub entry: List,
    pub exit: List,
}

/// A value leaves its register before the instruction at `position`.
#[derive(Clone, Copy)]
pub struct Eviction {
    pub position: u32,
    pub vreg: VReg,
    pub dirty: bool,
}

#[derive(Clone, Copy)]
pub struct OperandPlan {
    /// The position of the value's next use, which past the block's end is an estimate; or [`DEAD`].
    pub next_use: u32,
    /// The stay that starts here: for a result, or for a use that reloads.
    pub starts: PackedOption<Stay>,
}

pub const DEAD: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub struct ValuePlan {
    pub has_slot: bool,
    /// Stored once, as it is defined, and so never as it leaves a register.
    pub stored_early: bool,
    /// How often it would be stored otherwise.
    late_stores: f32,
}

#[derive(Default)]
pub struct Plan {
    pub residents: Pool<Resident>,
    pub boundaries: Table<MBlock, Boundary>,
    /// In order of position.
    pub evictions: Vec<Eviction>,
    /// Parallel to the function's operands.
    pub operands: Vec<OperandPlan>,
    pub values: Table<VReg, ValuePlan>,
    /// The values that have a slot.
    pub spilled: Vec<VReg>,
    /// The dirty values that each edge's target expects in their slots, in `stores`.
    pub edge_stores: Table<EdgeId, List>,
    pub stores: Pool<VReg>,
    pub preferences: Preferences,
}

impl Plan {
    #[inline]
    pub fn entry(&self, block: MBlock) -> impl Iterator<Item = &Resident> {
        self.residents[self.boundaries[block].entry].iter().filter(|resident| resident.present)
    }

    #[inline]
    pub fn exit(&self, block: MBlock) -> impl Iterator<Item = &Resident> {
        self.residents[self.boundaries[block].exit].iter().filter(|resident| resident.present)
    }

    #[inline]
    fn give_slot(&mut self, vreg: VReg) {
        if !std::mem::replace(&mut self.values[vreg].has_slot, true) {
            self.spilled.push(vreg);
        }
    }

    fn note_store(&mut self, vreg: VReg, frequency: f32) {
        self.give_slot(vreg);
        self.values[vreg].late_stores += frequency;
    }
}

/// A value that is in a register now.
#[derive(Clone, Copy)]
struct Held {
    vreg: VReg,
    stay: Stay,
    next_use: u32,
    dirty: bool,
}

#[derive(Clone, Copy)]
struct ValueState {
    /// The next use as seen by the backward scan, if `scanned_in` is the current block.
    next_use: u32,
    urgency: f32,
    scanned_in: PackedOption<MBlock>,
    /// One past the position of the latest instruction that named it.
    last_touch: u32,
    /// How often it has been evicted since then, or since the last loop header.
    evictions: f32,
    /// Its place among the held values of its class.
    held_at: u8,
}

const NOT_HELD: u8 = u8::MAX;
/// A use this near is worth a register even where the instruction could read the slot.
const SOON: u32 = 24;

#[derive(Default)]
pub struct Spiller {
    plan: Plan,
    values: Table<VReg, ValueState>,
    held: [Vec<Held>; 2],
    candidates: Vec<boundary::Candidate>,
}

/// A spiller at work on one function.
struct Run<'a> {
    function: &'a MachineFunction,
    isa: &'a Isa,
    liveness: &'a Liveness,
    plan: &'a mut Plan,
    values: &'a mut Table<VReg, ValueState>,
    held: &'a mut [Vec<Held>; 2],
    candidates: &'a mut Vec<boundary::Candidate>,
    /// The number of registers of each class.
    capacity: [usize; 2],
    block: MBlock,
    frequency: f32,
}

impl Spiller {
    pub fn plan(&mut self, function: &MachineFunction, isa: &Isa, liveness: &Liveness) -> &mut Plan {
        self.reset(function);
        let Spiller { plan, values, held, candidates } = self;
        let capacity = Class::ALL.map(|class| function.allocatable.in_class(class).len());
        let block = function.entry();
        let mut run =
            Run { function, isa, liveness, plan, values, held, candidates, capacity, block, frequency: 1.0 };
        for (block, data) in function.blocks.iter() {
            (run.block, run.frequency) = (block, data.frequency);
            run.find_next_uses();
            run.enter_block();
            function.positions(block).for_each(|position| run.step(position as u32));
            run.leave_block();
        }
        run.connect_edges();
        run.place_stores();
        &mut self.plan
    }

    fn reset(&mut self, function: &MachineFunction) {
        let plan = &mut self.plan;
        plan.residents.clear();
        plan.boundaries.reset(function.blocks.len(), Boundary::default());
        plan.evictions.clear();
        plan.operands.clear();
        plan.operands.resize(function.operands.len(), OperandPlan { next_use: DEAD, starts: None.into() });
        plan.values.reset(function.vregs.len(), ValuePlan::default());
        plan.spilled.clear();
        plan.edge_stores.reset(function.edges.len(), List::EMPTY);
        plan.stores.clear();
        plan.preferences.reset(function.preserved);
        let scanned_in = None.into();
        let unseen = ValueState {
            next_use: DEAD,
            urgency: 0.0,
            scanned_in,
            last_touch: 0,
            evictions: 0.0,
            held_at: NOT_HELD,
        };
        self.values.reset(function.vregs.len(), unseen);
    }
}

/// The registers that an instruction fixes or clobbers. Its other operands keep out of them.
#[inline]
pub fn blocked_by(inst: &MInst, operands: &[Operand], isa: &Isa) -> RegSet {
    operands.iter().filter_map(|operand| operand.fixed).fold(isa.info(inst.op).clobbers, RegSet::with)
}

impl Run<'_> {
    /// Scans the block backward. Afterwards [`Run::next_use`] is as seen from its start.
    fn find_next_uses(&mut self) {
        let (function, block) = (self.function, self.block);
        let positions = function.positions(block);
        for edge in function.succs(block) {
            self.liveness.for_each_wanted(function, edge, |live| {
                let state = &mut self.values[live.vreg];
                let before = if state.scanned_in == block.into() { state.urgency } else { 0.0 };
                (state.scanned_in, state.urgency) = (block.into(), before + live.urgency);
                state.next_use = positions.end as u32 + liveness::distance(state.urgency);
            });
        }
        for position in positions.rev() {
            let list = function.insts[position].operands;
            let operands = &function.operands[list];
            for (operand, plan) in operands.iter().zip(&mut self.plan.operands[list.range()]) {
                let state = &self.values[operand.vreg];
                plan.next_use = if state.scanned_in == block.into() { state.next_use } else { DEAD };
            }
            for operand in operands {
                let state = &mut self.values[operand.vreg];
                (state.scanned_in, state.next_use) = (block.into(), position as u32);
            }
        }
    }

    #[inline]
    fn next_use(&self, vreg: VReg) -> u32 {
        let state = &self.values[vreg];
        if state.scanned_in == self.block.into() { state.next_use } else { DEAD }
    }

    #[inline]
    fn class(&self, vreg: VReg) -> usize {
        self.function.vregs[vreg].class as usize
    }

    #[inline]
    fn held(&mut self, vreg: VReg) -> Option<&mut Held> {
        let class = self.class(vreg);
        self.held[class].get_mut(usize::from(self.values[vreg].held_at))
    }

    #[inline]
    fn hold(&mut self, held: Held) {
        let list = &mut self.held[self.class(held.vreg)];
        self.values[held.vreg].held_at = list.len() as u8;
        list.push(held);
    }

    #[inline]
    fn release(&mut self, vreg: VReg) -> Option<Held> {
        let list = &mut self.held[self.class(vreg)];
        let index = std::mem::replace(&mut self.values[vreg].held_at, NOT_HELD);
        if index == NOT_HELD {
            return None;
        }
        let released = list.swap_remove(index.into());
        if let Some(moved) = list.get(usize::from(index)) {
            self.values[moved.vreg].held_at = index;
        }
        Some(released)
    }

    fn step(&mut self, position: u32) {
        let inst = &self.function.insts[position as usize];
        let operands = &self.function.operands[inst.operands];
        let first = inst.operands.range().start;
        let blocked = blocked_by(inst, operands, self.isa);
        let traits = self.isa.info(inst.op).traits;

        // An operand that needs a register is marked by a next use of `position`, so it cannot be evicted.
        for (index, operand) in operands.iter().enumerate() {
            self.values[operand.vreg].last_touch = position + 1;
            self.values[operand.vreg].evictions = 0.0;
            if operand.role.is_use() {
                self.prepare_use(position, operands, index, first + index);
            }
        }
        let mut capacity = self.capacity;
        if !blocked.is_empty() {
            capacity = Class::ALL.map(|class| (self.function.allocatable - blocked).in_class(class).len());
            self.pass_fixed_uses(operands, first);
        }
        if traits.contains(Traits::CALL) {
            self.drop_for_call(position, traits.contains(Traits::SAFEPOINT));
        }
        if self.function.widest > Width::W64 && self.function.widest > traits.widest_kept() {
            self.drop_wider_than(position, traits.widest_kept());
        }
        for (class, capacity) in capacity.into_iter().enumerate() {
            if self.held[class].len() + operands.len() > capacity {
                self.make_room(position, class, capacity, operands, first);
            }
        }

        let mut bequeathed = None;
        for (index, operand) in operands.iter().enumerate().rev().filter(|(_, operand)| operand.role.is_use())
        {
            match self.plan.operands[first + index].next_use {
                DEAD => {
                    let stay = self.release(operand.vreg).map(|held| held.stay);
                    bequeathed = stay.filter(|_| operand.role == Role::Use).or(bequeathed);
                }
                next_use => self.held(operand.vreg).into_iter().for_each(|held| held.next_use = next_use),
            }
        }
        if !blocked.is_empty() {
            self.note_survivors(blocked, traits);
        }
        for (index, operand) in operands.iter().enumerate().take_while(|(_, operand)| !operand.role.is_use())
        {
            let stay = self.define(operand.vreg, first + index);
            if let Some(source) = bequeathed.take().filter(|_| traits.contains(Traits::TIED)) {
                self.plan.preferences.note_heir(source, stay);
            }
        }
    }

    /// Reloads a source, unless it is in a register or can be read from where it is.
    #[inline]
    fn prepare_use(&mut self, position: u32, operands: &[Operand], index: usize, planned: usize) {
        let Operand { vreg, fixed, accepts_slot, .. } = operands[index];
        if fixed.is_some() {
            return;
        }
        if let Some(held) = self.held(vreg) {
            held.next_use = position;
            return;
        }
        if accepts_slot && !self.function.is_constant(vreg) {
            let class = self.class(vreg);
            let is_tight = self.held[class].len() + 2 > self.capacity[class];
            let is_far =
                self.plan.operands[planned].next_use - position > if is_tight { SOON } else { 4 * SOON };
            if is_far && operands.iter().filter(|other| other.vreg == vreg).count() == 1 {
                return;
            }
        }
        let stay = self.plan.preferences.new_stay();
        self.plan.operands[planned].starts = stay.into();
        self.hold(Held { vreg, stay, next_use: position, dirty: false });
    }

    /// A fixed use is copied to its register from wherever it is, so it needs no other.
    fn pass_fixed_uses(&mut self, operands: &[Operand], first: usize) {
        for (index, operand) in operands.iter().enumerate() {
            let (Some(reg), true) = (operand.fixed, operand.role.is_use()) else { continue };
            let next_use = self.plan.operands[first + index].next_use;
            let is_free_use = |other: &Operand| other.vreg == operand.vreg && other.fixed.is_none();
            let Some(held) = self.held(operand.vreg) else { continue };
            let stay = held.stay;
            if !operands.iter().any(is_free_use) {
                held.next_use = next_use;
                if next_use == DEAD {
                    self.release(operand.vreg);
                }
            }
            self.plan.preferences.note_hint(stay, reg, self.frequency);
        }
    }

    /// Making a constant again costs less than a preserved register does. And the collector could
    /// not find a reference in one, since a callee may have saved it anywhere.
    fn drop_for_call(&mut self, position: u32, may_collect: bool) {
        for class in 0..2 {
            for index in (0..self.held[class].len()).rev() {
                let Held { vreg, next_use, .. } = self.held[class][index];
                let is_hidden = may_collect && self.function.vregs[vreg].is_traced;
                if (is_hidden || self.function.is_constant(vreg)) && next_use != position {
                    self.evict(position, vreg);
                }
            }
        }
    }

    fn drop_wider_than(&mut self, position: u32, kept: Width) {
        for index in (0..self.held[Class::Float as usize].len()).rev() {
            let vreg = self.held[Class::Float as usize][index].vreg;
            if self.function.vregs[vreg].width > kept {
                self.evict(position, vreg);
            }
        }
    }

    fn make_room(
        &mut self,
        position: u32,
        class: usize,
        capacity: usize,
        operands: &[Operand],
        first: usize,
    ) {
        let (mut temps, mut defs, mut freed) = (0, 0usize, 0);
        for (index, operand) in operands.iter().enumerate() {
            if operand.fixed.is_some() || self.class(operand.vreg) != class {
                continue;
            }
            match operand.role {
                Role::Temp => temps += 1,
                Role::Def => defs += 1,
                Role::LateUse => {}
                Role::Use => {
                    let dies = self.plan.operands[first + index].next_use == DEAD;
                    let keeps_it = |(at, other): (usize, &Operand)| {
                        other.vreg == operand.vreg && (other.role == Role::LateUse || at < index)
                    };
                    let is_held = self.values[operand.vreg].held_at != NOT_HELD;
                    freed += usize::from(dies && is_held && !operands.iter().enumerate().any(keeps_it));
                }
            }
        }
        while self.held[class].len() + temps + defs.saturating_sub(freed) > capacity {
            let victim = self.held[class].iter().max_by_key(|held| self.eviction_rank(position, held));
            let victim = victim.filter(|held| held.next_use != position).expect("the operands alone fit");
            self.evict(position, victim.vreg);
        }
    }

    /// Distance to the next use, stretched for values that are cheaper to get back.
    #[inline]
    fn eviction_rank(&self, position: u32, held: &Held) -> u64 {
        let stretch = if self.function.is_constant(held.vreg) { 8 } else { 3 - u64::from(held.dirty) };
        u64::from(held.next_use - position) * stretch
    }

    fn evict(&mut self, position: u32, vreg: VReg) {
        let Held { dirty, .. } = self.release(vreg).expect("only a held value is evicted");
        if !self.withdraw_from_loops(vreg, self.frequency) {
            self.plan.evictions.push(Eviction { position, vreg, dirty });
            if dirty {
                self.plan.note_store(vreg, self.frequency);
            }
        }
    }

    fn note_survivors(&mut self, blocked: RegSet, traits: Traits) {
        for held in self.held.iter().flatten() {
            if traits.contains(Traits::CALL) {
                self.plan.preferences.note_call(held.stay, self.frequency);
            } else {
                self.plan.preferences.note_disturbance(held.stay, blocked);
            }
        }
    }

    #[inline]
    fn define(&mut self, vreg: VReg, planned: usize) -> Stay {
        let stay = self.plan.preferences.new_stay();
        let demoted = self.liveness.is_demoted(vreg);
        if demoted {
            self.plan.note_store(vreg, f32::INFINITY);
        }
        let plan = &mut self.plan.operands[planned];
        plan.starts = stay.into();
        if plan.next_use != DEAD {
            let next_use = plan.next_use;
            self.hold(Held { vreg, stay, next_use, dirty: !demoted });
        }
        stay
    }

    fn place_stores(&mut self) {
        for &vreg in &self.plan.spilled {
            let value = &mut self.plan.values[vreg];
            value.stored_early =
                value.late_stores >= 0.9 * self.function.blocks[self.liveness.home(vreg)].frequency;
        }
    }
}
