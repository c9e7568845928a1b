//! Registers at the starts and ends of blocks, and the copies on the edges between.

use super::Run;
use crate::liveness::Live;
use crate::spill::Resident;
use xlower_ir::List;
use xlower_machine::{EdgeId, Location, MBlock, Reg, RegSet, VReg};

impl Run<'_> {
    pub(super) fn enter_block(&mut self) {
        let block = self.site.block;
        let entry = self.plan.boundaries[block].entry;
        if entry.is_empty() {
            return;
        }
        let function = &*self.function;
        let earlier = function.preds(block).iter().filter(|&&edge| function.edges[edge].from < block);
        let busiest =
            earlier.max_by(|&&a, &&b| function.edge_frequency(a).total_cmp(&function.edge_frequency(b)));
        let edge = *busiest.expect("a block follows one of its predecessors");
        let inherits = self.inherits(block);

        // Note where each value arrives from the busiest edge. It stays there if it can.
        self.load_exit(edge);
        for index in entry.range() {
            let source = self.liveness.across(self.function, edge, self.plan.residents.items()[index].vreg);
            self.plan.residents.items_mut()[index].reg = self.reg_of[source];
        }
        self.unload_exit(edge);
        if inherits {
            self.place(entry, |_, resident| resident.reg);
            return;
        }

        let heads = self.function.loop_headed_by(block);
        if heads.is_none() {
            self.place(entry, |run, resident| run.plan.preferences.promised(resident.stay, block));
        }
        for params_too in [false, true] {
            self.place(entry, |run, resident| {
                let arriving = RegSet::EMPTY.with(resident.reg?);
                let is_param = run.liveness.param_index(resident.vreg, block).is_some();
                run.plan
                    .preferences
                    .lasting(resident.stay, arriving, run.site)
                    .first()
                    .filter(|_| params_too || !is_param)
            });
        }
        self.place(entry, |run, resident| {
            let free = run.free.in_class(run.function.vregs[resident.vreg].class);
            let lasting = run.plan.preferences.lasting(resident.stay, free, run.site);
            resident.reg.filter(|_| lasting.is_empty())
        });
        self.place(entry, |run, resident| {
            let position = run.function.positions(block).start;
            Some(run.choose(resident.vreg, resident.stay, run.free, RegSet::EMPTY, (position, 0)))
        });

        for index in entry.range() {
            let Resident { vreg, stay, present: true, .. } = self.plan.residents.items()[index] else {
                continue;
            };
            let reg = self.reg_of[vreg].expect("every resident is placed");
            self.plan.residents.items_mut()[index].reg = Some(reg);
            match heads {
                Some(id) => self.plan.preferences.promise(stay, reg, self.function.loops[id].last),
                None => self.plan.preferences.give(stay, reg, block),
            }
            if self.plan.values[vreg].stored_early && self.liveness.param_index(vreg, block).is_some() {
                self.store(vreg, reg);
            }
        }
    }

    fn inherits(&self, block: MBlock) -> bool {
        self.function.preds(block).len() == 1 && self.function.params(block).is_empty()
    }

    /// Gives each resident that has no register yet the one that it `wants`, if that is free.
    #[inline]
    fn place(&mut self, entry: List, mut wants: impl FnMut(&mut Self, Resident) -> Option<Reg>) {
        for index in entry.range() {
            let resident = self.plan.residents.items()[index];
            if resident.present
                && self.reg_of[resident.vreg].is_none()
                && let Some(reg) = wants(self, resident).filter(|&reg| self.free.contains(reg))
            {
                self.occupy(reg, resident.vreg, resident.stay);
            }
        }
    }

    pub(super) fn leave_block(&mut self) {
        for resident in &mut self.plan.residents[self.plan.boundaries[self.site.block].exit] {
            resident.reg = self.reg_of[resident.vreg].take();
            debug_assert_eq!(resident.reg.is_some(), resident.present);
        }
        self.free = self.function.allocatable;
    }

    /// Makes `reg_of` say where values are at the start of an edge.
    #[inline]
    fn load_exit(&mut self, edge: EdgeId) {
        self.plan
            .exit(self.function.edges[edge].from)
            .for_each(|resident| self.reg_of[resident.vreg] = resident.reg);
    }

    #[inline]
    fn unload_exit(&mut self, edge: EdgeId) {
        self.plan.exit(self.function.edges[edge].from).for_each(|resident| self.reg_of[resident.vreg] = None);
    }

    pub(super) fn resolve_edges(&mut self) {
        for edge in self.function.edges.keys() {
            let target = self.function.edges[edge].target;
            let is_bare = self.inherits(target) || self.function.blocks[target].is_shared_landing;
            let moves = if is_bare { List::EMPTY } else { self.resolve_edge(edge, target) };
            self.out.edge_moves.push(moves);
        }
    }

    fn resolve_edge(&mut self, edge: EdgeId, target: MBlock) -> List {
        self.load_exit(edge);
        for index in self.plan.edge_stores[edge].range() {
            let vreg = self.plan.stores.items()[index];
            if !self.plan.values[vreg].stored_early {
                self.transfer(vreg, self.location(vreg), Location::Slot(self.out.spill_slot(vreg)));
            }
        }
        let mut unused = self.function.allocatable;
        let mut params_in_regs = 0;
        for index in self.plan.boundaries[target].entry.range() {
            let Resident { vreg, present: true, reg: Some(reg), .. } = self.plan.residents.items()[index]
            else {
                continue;
            };
            let source = self.liveness.across(self.function, edge, vreg);
            self.transfer(source, self.location(source), Location::Reg(reg));
            unused.remove(reg);
            params_in_regs += usize::from(self.liveness.param_index(vreg, target).is_some());
        }
        if params_in_regs < self.function.params(target).len() {
            self.fill_slot_params(edge, target);
        }
        self.unload_exit(edge);
        self.resolve_transfers(unused)
    }

    /// Passes the arguments of the live parameters that start out in memory.
    fn fill_slot_params(&mut self, edge: EdgeId, target: MBlock) {
        let liveness = self.liveness;
        for Live { vreg, .. } in liveness.live_in(target) {
            if let Some(index) = liveness.param_index(vreg, target)
                && !self.plan.entry(target).any(|resident| resident.vreg == vreg)
            {
                self.fill_slot_param(edge, vreg, index);
            }
        }
        for index in 0..self.function.params(target).len() {
            let param = self.function.params(target)[index];
            if liveness.is_demoted(param) {
                self.fill_slot_param(edge, param, index);
            }
        }
    }

    fn fill_slot_param(&mut self, edge: EdgeId, param: VReg, index: usize) {
        let (arg, slot) = (self.function.args(edge)[index], self.out.spill_slot(param));
        let plan = self.plan.values[arg];
        let is_there = plan.has_slot
            && self.out.spill_slot(arg) == slot
            && (plan.stored_early
                || !self
                    .plan
                    .exit(self.function.edges[edge].from)
                    .any(|resident| resident.vreg == arg && resident.dirty));
        if !is_there {
            self.transfer(arg, self.location(arg), Location::Slot(slot));
        }
    }
}
