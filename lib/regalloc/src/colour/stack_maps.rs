//! Records where the live references are at each safepoint.
//!
//! The collector changes a reference where it finds it, so a map lists every copy that may be read
//! again: the register, and the slot too if that already holds the value.

use super::Run;
use crate::spill::DEAD;
use crate::table::Table;
use xlower_machine::{RegSet, StackMap, VReg};

#[derive(Clone, Copy, Default)]
struct Reference {
    /// Its place in the list, if that entry names it.
    listed_at: u32,
    /// It is in a register, and not yet in its slot.
    dirty: bool,
}

#[derive(Default)]
pub struct References {
    /// The live references that have a slot of which liveness keeps track.
    live: Vec<VReg>,
    values: Table<VReg, Reference>,
}

impl References {
    fn insert(&mut self, vreg: VReg, dirty: bool) {
        self.values[vreg] = Reference { listed_at: self.live.len() as u32, dirty };
        self.live.push(vreg);
    }

    fn remove(&mut self, vreg: VReg) {
        let at = self.values[vreg].listed_at as usize;
        if self.live.get(at) == Some(&vreg) {
            self.live.swap_remove(at);
            self.live.get(at).into_iter().for_each(|&moved| self.values[moved].listed_at = at as u32);
        }
    }
}

impl Run<'_> {
    pub(super) fn start_stack_maps(&mut self) {
        if !self.function.has_traced_values {
            return;
        }
        self.references.values.reset(self.function.vregs.len(), Reference::default());
        for &vreg in &self.plan.spilled {
            if self.function.vregs[vreg].is_traced && self.liveness.is_demoted(vreg) {
                self.out.cleared_slots.push(self.out.spill_slot(vreg));
            }
        }
    }

    fn has_mapped_slot(&self, vreg: VReg) -> bool {
        self.function.vregs[vreg].is_traced
            && self.plan.values[vreg].has_slot
            && !self.liveness.is_demoted(vreg)
    }

    #[inline]
    pub(super) fn find_live_references(&mut self) {
        if !self.function.has_traced_values {
            return;
        }
        self.references.live.clear();
        for live in self.liveness.live_in(self.site.block) {
            if self.has_mapped_slot(live.vreg) {
                self.references.insert(live.vreg, false);
            }
        }
        self.plan
            .entry(self.site.block)
            .for_each(|resident| self.references.values[resident.vreg].dirty = resident.dirty);
    }

    /// Call this between an instruction's uses and its results.
    pub(super) fn follow_references(&mut self, position: usize, is_safepoint: bool) {
        let operands = self.function.insts[position].operands.range();
        for index in operands.clone() {
            let (operand, plan) = (self.operand(index), self.plan.operands[index]);
            if operand.role.is_use() && plan.next_use == DEAD {
                self.references.remove(operand.vreg);
            } else if operand.role.is_use() && plan.starts.is_some() {
                self.references.values[operand.vreg].dirty = false;
            }
        }
        if is_safepoint {
            self.add_stack_map(position);
        }
        for index in operands {
            let operand = self.operand(index);
            if !operand.role.is_use()
                && self.plan.operands[index].next_use != DEAD
                && self.has_mapped_slot(operand.vreg)
            {
                self.references.insert(operand.vreg, true);
            }
        }
    }

    fn add_stack_map(&mut self, position: usize) {
        let is_traced = |vreg: VReg| self.function.vregs[vreg].is_traced;
        let held = (self.function.allocatable - self.free).iter();
        let regs = held
            .filter(|reg| self.occupants[reg.index()].is_some_and(|(vreg, _)| is_traced(vreg)))
            .fold(RegSet::EMPTY, RegSet::with);
        let start = self.out.mapped_slots.len();
        for &vreg in &self.references.live {
            if self.reg_of[vreg].is_none()
                || self.plan.values[vreg].stored_early
                || !self.references.values[vreg].dirty
            {
                self.out.mapped_slots.push(self.out.spill_slot(vreg));
            }
        }
        self.out.stack_maps.push(StackMap {
            position: position as u32,
            regs,
            slots: self.out.mapped_slots.since(start),
        });
    }
}
