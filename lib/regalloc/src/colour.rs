//! Picks a register for each stay, in one walk over the blocks.
//!
//! The spiller has made sure that one is always free. Before an instruction that fixes or clobbers
//! registers, one parallel copy brings its fixed operands in and moves the survivors out of the
//! way. [`edges`] chooses each block's starting registers and reconciles the two ends of each edge.

mod edges;
mod hoist;
mod stack_maps;

use crate::liveness::Liveness;
use crate::parallel::{ParallelCopy, Transfer, Workspace};
use crate::preferences::{Site, Stay};
use crate::spill::{self, DEAD, Eviction, Plan};
use crate::table::Table;
use smallvec::SmallVec;
use xlower_ir::{List, Pool};
use xlower_machine::{
    Allocation, Isa, Location, MachineFunction, Move, Operand, Reg, RegSet, Role, Traits, VReg, Width,
};

#[derive(Default)]
pub struct Colourer {
    reg_of: Table<VReg, Option<Reg>>,
    copy: ParallelCopy,
    references: stack_maps::References,
    spare_moves: Pool<Move>,
}

/// A colourer at work on one function.
struct Run<'a> {
    function: &'a mut MachineFunction,
    isa: &'a Isa,
    liveness: &'a Liveness,
    plan: &'a mut Plan,
    out: &'a mut Allocation,
    reg_of: &'a mut Table<VReg, Option<Reg>>,
    copy: &'a mut ParallelCopy,
    references: &'a mut stack_maps::References,
    occupants: [Option<(VReg, Stay)>; Reg::LIMIT],
    free: RegSet,
    next_eviction: usize,
    site: Site,
}

/// How far ahead to look for values that have their eye on a register.
const LOOKAHEAD: usize = 6;

impl Colourer {
    pub fn colour(
        &mut self,
        function: &mut MachineFunction,
        isa: &Isa,
        liveness: &Liveness,
        plan: &mut Plan,
        out: &mut Allocation,
    ) {
        self.reg_of.reset(function.vregs.len(), None);
        self.copy.start_function();
        let mut run = Run {
            free: function.allocatable,
            site: Site { block: function.entry(), frequency: 1.0 },
            occupants: [None; Reg::LIMIT],
            next_eviction: 0,
            reg_of: &mut self.reg_of,
            copy: &mut self.copy,
            references: &mut self.references,
            function,
            isa,
            liveness,
            plan,
            out,
        };
        run.start_stack_maps();
        for block in run.function.blocks.keys() {
            run.site = Site { block, frequency: run.function.blocks[block].frequency };
            run.enter_block();
            run.find_live_references();
            run.function.positions(block).for_each(|position| run.step(position));
            run.leave_block();
        }
        run.resolve_edges();
        run.hoist_edge_moves(&mut self.spare_moves);
    }
}

impl Run<'_> {
    #[inline]
    fn occupy(&mut self, reg: Reg, vreg: VReg, stay: Stay) {
        debug_assert!(self.free.contains(reg));
        self.free.remove(reg);
        self.occupants[reg.index()] = Some((vreg, stay));
        self.reg_of[vreg] = Some(reg);
    }

    #[inline]
    fn release(&mut self, vreg: VReg) {
        if let Some(reg) = self.reg_of[vreg].take() {
            self.free.insert(reg);
        }
    }

    #[inline]
    fn location(&self, vreg: VReg) -> Location {
        match self.reg_of[vreg] {
            Some(reg) => Location::Reg(reg),
            None if self.function.is_constant(vreg) => Location::Constant(vreg),
            None => Location::Slot(self.out.spill_slot(vreg)),
        }
    }

    #[inline]
    fn width(&self, vreg: VReg) -> Width {
        self.function.vregs[vreg].width
    }

    #[inline]
    fn transfer(&mut self, vreg: VReg, from: Location, to: Location) {
        self.copy.add(Transfer::of(self.function, self.isa, vreg, from, to));
    }

    /// Emits the pending transfers. `unused` registers hold nothing that is wanted afterwards.
    #[inline]
    fn resolve_transfers(&mut self, unused: RegSet) -> List {
        let start = self.out.moves.len();
        self.copy.resolve(Workspace::new(self.function, unused, &mut self.out.moves));
        self.out.moves.since(start)
    }

    #[inline]
    fn store(&mut self, vreg: VReg, reg: Reg) {
        let to = Location::Slot(self.out.spill_slot(vreg));
        self.out.moves.push(Move { from: Location::Reg(reg), to, width: self.width(vreg) });
    }

    /// Chooses among `allowed` for a stay that starts at `position` and is next used at `until`.
    #[inline]
    fn choose(&mut self, vreg: VReg, stay: Stay, allowed: RegSet, tied: RegSet, span: (usize, u32)) -> Reg {
        let allowed = allowed.in_class(self.function.vregs[vreg].class);
        let mut best = self.plan.preferences.best(stay, allowed, tied, self.site);
        if best.len() > 1 {
            let cheap = (best - self.function.preserved).or(best);
            best = (cheap - self.coveted(span)).or(cheap);
        }
        let reg = best.first().expect("the spiller left a register free");
        self.plan.preferences.give(stay, reg, self.site.block);
        reg
    }

    /// The registers that values defined just after `position`, and before `until`, would like.
    fn coveted(&mut self, (position, until): (usize, u32)) -> RegSet {
        let block_end = self.function.positions(self.site.block).end;
        let mut coveted = RegSet::EMPTY;
        for later in position + 1..block_end.min(until as usize).min(position + LOOKAHEAD) {
            for index in self.function.insts[later].operands.range() {
                let starts = self.plan.operands[index].starts.expand();
                if let Some(reg) = starts.and_then(|stay| self.plan.preferences.favourite(stay)) {
                    coveted.insert(reg);
                }
            }
        }
        coveted
    }

    #[inline]
    fn operand(&self, index: usize) -> Operand {
        self.function.operands.items()[index]
    }

    #[inline]
    fn assign(&mut self, index: usize, reg: Option<Reg>) {
        self.function.operands.items_mut()[index].reg = reg;
    }

    fn step(&mut self, position: usize) {
        let inst = &self.function.insts[position];
        let (all, info) = (inst.operands.range(), self.isa.info(inst.op));
        let operands = &self.function.operands[inst.operands];
        let blocked = spill::blocked_by(inst, operands, self.isa);
        let first_use = all.start + operands.iter().take_while(|operand| !operand.role.is_use()).count();
        let (defs, uses) = (all.start..first_use, first_use..all.end);

        let mut fixed_uses = RegSet::EMPTY;
        if !blocked.is_empty() {
            for index in uses.clone() {
                let Operand { vreg, fixed: Some(reg), .. } = self.operand(index) else { continue };
                self.transfer(vreg, self.location(vreg), Location::Reg(reg));
                fixed_uses.insert(reg);
            }
        }
        self.evict(position);
        if !blocked.is_empty() {
            self.clear_the_way(position, blocked, info.clobbers);
        }
        for index in uses.clone() {
            let Operand { vreg, fixed, .. } = self.operand(index);
            if let Some(stay) = self.plan.operands[index].starts.expand() {
                let reg = self.choose(vreg, stay, self.free - blocked, RegSet::EMPTY, (position, 0));
                self.transfer(vreg, self.location(vreg), Location::Reg(reg));
                self.occupy(reg, vreg, stay);
            }
            self.assign(index, fixed.or(self.reg_of[vreg]));
        }
        self.resolve_transfers(self.free - fixed_uses);
        self.out.move_starts.push(self.out.moves.len() as u32);

        let free_before = self.free;
        let (mut late, mut tied) = (RegSet::EMPTY, RegSet::EMPTY);
        for index in uses.clone() {
            let Operand { vreg, role, reg: Some(reg), .. } = self.operand(index) else { continue };
            if role == Role::LateUse {
                late.insert(reg);
            } else if info.traits.contains(Traits::TIED)
                && (index == first_use || info.traits.contains(Traits::COMMUTES))
            {
                tied.insert(reg);
            }
            if self.plan.operands[index].next_use == DEAD {
                self.release(vreg);
            }
        }
        if self.function.has_traced_values {
            self.follow_references(position, info.traits.contains(Traits::SAFEPOINT));
        }
        // Scratch registers go first: they have fewer to choose from.
        for role in [Role::Temp, Role::Def] {
            for index in defs.clone() {
                if self.operand(index).role == role {
                    let allowed = if role == Role::Temp { self.free & free_before } else { self.free - late };
                    self.define(position, index, allowed - blocked, tied);
                }
            }
        }
        for index in defs {
            let Operand { vreg, reg, .. } = self.operand(index);
            if let (Some(reg), true) = (reg, self.plan.values[vreg].stored_early) {
                self.store(vreg, reg);
            }
            if self.plan.operands[index].next_use == DEAD {
                self.release(vreg);
            }
        }
    }

    #[inline]
    fn define(&mut self, position: usize, index: usize, allowed: RegSet, tied: RegSet) {
        let Operand { vreg, fixed, .. } = self.operand(index);
        let plan = self.plan.operands[index];
        let stay = plan.starts.expect("a result starts a stay");
        let reg = fixed.unwrap_or_else(|| self.choose(vreg, stay, allowed, tied, (position, plan.next_use)));
        self.occupy(reg, vreg, stay);
        self.assign(index, Some(reg));
    }

    #[inline]
    fn evict(&mut self, position: usize) {
        while let Some(&Eviction { position: at, vreg, dirty }) = self.plan.evictions.get(self.next_eviction)
            && at as usize == position
        {
            self.next_eviction += 1;
            // It has no register if the spiller withdrew it from the loop afterwards.
            if let (Some(reg), true) = (self.reg_of[vreg], dirty && !self.plan.values[vreg].stored_early) {
                self.store(vreg, reg);
            }
            self.release(vreg);
        }
    }

    /// Moves what must survive the instruction out of the registers that it blocks.
    fn clear_the_way(&mut self, position: usize, blocked: RegSet, clobbers: RegSet) {
        let list = self.function.insts[position].operands;
        let operands = &self.function.operands[list];
        let fixed_defs =
            operands.iter().filter(|operand| !operand.role.is_use()).filter_map(|operand| operand.fixed);
        let destroyed = fixed_defs.fold(clobbers, RegSet::with);
        let mut in_place = RegSet::EMPTY;
        for index in list.range() {
            let Operand { vreg, fixed: Some(reg), role: Role::Use, .. } = self.operand(index) else {
                continue;
            };
            let is_free_use = |other: &Operand| other.vreg == vreg && other.fixed.is_none();
            if self.reg_of[vreg] == Some(reg) && !destroyed.contains(reg) {
                in_place.insert(reg);
            }
            if self.plan.operands[index].next_use == DEAD
                && !self.function.operands[list].iter().any(is_free_use)
            {
                self.release(vreg);
            }
        }
        let in_the_way = (blocked - in_place - self.free) & self.function.allocatable;
        let mut displaced: SmallVec<[_; 8]> = SmallVec::new();
        for reg in in_the_way.iter() {
            let (vreg, stay) =
                self.occupants[reg.index()].expect("a register that is not free has an occupant");
            self.release(vreg);
            displaced.push((reg, vreg, stay));
        }
        // Those with a register in mind choose first.
        displaced.sort_by_key(|&(_, _, stay)| self.plan.preferences.favourite(stay).is_none());
        for (from, vreg, stay) in displaced {
            let to = self.choose(vreg, stay, self.free - blocked, RegSet::EMPTY, (position, 0));
            self.transfer(vreg, Location::Reg(from), Location::Reg(to));
            self.occupy(to, vreg, stay);
        }
    }
}
