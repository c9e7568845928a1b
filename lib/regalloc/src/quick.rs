//! The allocator of `-O0`: one walk to find last uses, and one to hand out registers.
//!
//! A *stretch* is a run of blocks in which each is entered only from the one before. A value that is used only in its
//! own stretch lives in a register, and is stored if that is wanted for something else. Any other is stored where it
//! is defined, and block parameters are in slots. So every stretch starts with all registers free, and nothing has to
//! agree where blocks meet. The function must hold no references.

use crate::parallel::{ParallelCopy, Transfer, Workspace};
use crate::slots::new_slot;
use crate::spill::blocked_by;
use crate::table::Table;
use xlower_ir::entity::EntityRef;
use xlower_ir::{List, Pool};
use xlower_machine::{
    Allocation, Class, EdgeId, Isa, Location, MBlock, MachineFunction, Move, Operand, Reg, RegSet, Role,
    SlotId, Traits, VReg, Width,
};

#[derive(Clone, Copy, Default)]
struct ValueState {
    /// An edge uses its arguments at the position after its block.
    last_use: u32,
    /// The first block of the stretch that defines it.
    stretch: u32,
    /// How many calls come before its last use.
    calls_before: u32,
    /// The register that its last use must have it in.
    hint: Option<Reg>,
    reg: Option<Reg>,
    leaves_stretch: bool,
}

#[derive(Default)]
pub struct QuickAllocator {
    values: Table<VReg, ValueState>,
    copy: ParallelCopy,
    edge_moves: Pool<Move>,
    /// Slots of one word whose values are dead.
    idle_slots: Vec<SlotId>,
}

struct Run<'a> {
    tables: &'a mut QuickAllocator,
    function: &'a mut MachineFunction,
    isa: &'a Isa,
    out: &'a mut Allocation,
    occupants: [VReg; Reg::LIMIT],
    free: RegSet,
    /// The registers whose values are nowhere else.
    dirty: RegSet,
    position: u32,
    calls: u32,
}

fn starts_stretch(function: &MachineFunction, block: MBlock) -> bool {
    let follows = |edge: EdgeId| function.edges[edge].from.index() + 1 == block.index();
    !matches!(*function.preds(block), [edge] if follows(edge) && function.params(block).is_empty())
}

impl QuickAllocator {
    pub fn allocate(&mut self, function: &mut MachineFunction, isa: &Isa, out: &mut Allocation) {
        self.find_uses(function, isa);
        self.copy.start_function();
        self.edge_moves.clear();
        self.idle_slots.clear();
        out.clear();
        out.spill_slots.resize(function.vregs.len(), None.into());
        out.edge_moves.extend(function.edges.keys().map(|_| List::EMPTY));
        let (occupants, free) = ([VReg::new(0); Reg::LIMIT], function.allocatable);
        let mut run = Run {
            tables: self,
            function,
            isa,
            out,
            occupants,
            free,
            dirty: RegSet::EMPTY,
            position: 0,
            calls: 0,
        };
        for block in run.function.blocks.keys() {
            if starts_stretch(run.function, block) {
                (run.function.allocatable - run.free).iter().for_each(|reg| run.vacate(reg));
            }
            run.function.positions(block).for_each(|position| run.step(position));
            if run.function.succs(block).any(|edge| !run.function.args(edge).is_empty()) {
                run.function.succs(block).for_each(|edge| run.pass_arguments(edge));
            }
        }
        for list in out.edge_moves.values_mut().filter(|list| !list.is_empty()) {
            *list = out.moves.add(self.edge_moves[*list].iter().copied());
        }
    }

    fn find_uses(&mut self, function: &MachineFunction, isa: &Isa) {
        self.values.reset(function.vregs.len(), ValueState::default());
        let (mut stretch, mut calls) = (0, 0);
        for block in function.blocks.keys() {
            if starts_stretch(function, block) {
                stretch = block.as_u32();
                function.params(block).iter().for_each(|&param| self.values[param].leaves_stretch = true);
            }
            let note_use = |value: &mut ValueState, position: usize, calls: u32, hint: Option<Reg>| {
                (value.last_use, value.calls_before, value.hint) = (position as u32, calls, hint);
                value.leaves_stretch |= value.stretch != stretch;
            };
            for position in function.positions(block) {
                let inst = &function.insts[position];
                for operand in &function.operands[inst.operands] {
                    match operand.role.is_use() {
                        true => note_use(&mut self.values[operand.vreg], position, calls, operand.fixed),
                        false => self.values[operand.vreg].stretch = stretch,
                    }
                }
                calls += u32::from(isa.info(inst.op).traits.contains(Traits::CALL));
            }
            for &arg in function.succs(block).flat_map(|edge| function.args(edge)) {
                note_use(&mut self.values[arg], function.positions(block).end, calls, None);
            }
        }
    }
}

impl Run<'_> {
    #[inline]
    fn operand(&self, index: usize) -> Operand {
        self.function.operands.items()[index]
    }

    #[inline]
    fn slot(&mut self, vreg: VReg) -> SlotId {
        if let Some(slot) = self.out.spill_slots[vreg.index()].expand() {
            return slot;
        }
        let idle = self.shares_slots(vreg).then(|| self.tables.idle_slots.pop()).flatten();
        let slot = idle.unwrap_or_else(|| new_slot(self.function, self.function.vregs[vreg].width));
        self.out.spill_slots[vreg.index()] = slot.into();
        slot
    }

    #[inline]
    fn shares_slots(&self, vreg: VReg) -> bool {
        !self.tables.values[vreg].leaves_stretch
            && self.function.vregs[vreg].width <= Width::W64
            && !self.function.has_second_returns
    }

    #[inline]
    fn location(&mut self, vreg: VReg) -> Location {
        match self.tables.values[vreg].reg {
            Some(reg) => Location::Reg(reg),
            None if self.function.is_constant(vreg) => Location::Constant(vreg),
            None => Location::Slot(self.slot(vreg)),
        }
    }

    #[inline]
    fn transfer(&mut self, vreg: VReg, to: Location) {
        let from = self.location(vreg);
        self.tables.copy.add(Transfer::of(self.function, self.isa, vreg, from, to));
    }

    #[inline]
    fn occupy(&mut self, reg: Reg, vreg: VReg) {
        self.free.remove(reg);
        (self.occupants[reg.index()], self.tables.values[vreg].reg) = (vreg, Some(reg));
    }

    #[inline]
    fn vacate(&mut self, reg: Reg) {
        self.free.insert(reg);
        self.dirty.remove(reg);
        self.tables.values[self.occupants[reg.index()]].reg = None;
    }

    #[inline]
    fn store(&mut self, reg: Reg) {
        let vreg = self.occupants[reg.index()];
        let (to, width) = (Location::Slot(self.slot(vreg)), self.function.vregs[vreg].width);
        self.out.moves.push(Move { from: Location::Reg(reg), to, width });
    }

    /// The value is not one that the current instruction has yet to fetch.
    #[inline]
    fn evict(&mut self, reg: Reg) {
        if self.dirty.contains(reg)
            && self.tables.values[self.occupants[reg.index()]].last_use > self.position
        {
            self.store(reg);
        }
        self.vacate(reg);
    }

    /// A register outside `taken`, which is free or has been freed. `liked` are best.
    #[inline]
    fn choose(&mut self, vreg: VReg, taken: RegSet, liked: RegSet) -> Reg {
        let (value, preserved) = (self.tables.values[vreg], self.function.preserved);
        let allowed = (self.function.allocatable - taken).in_class(self.function.vregs[vreg].class);
        let free = allowed & self.free;
        let outlasts_call =
            value.calls_before > self.calls && !value.leaves_stretch && !self.function.is_constant(vreg);
        let suitable = if outlasts_call { free & preserved } else { free - preserved }.or(free);
        let hinted = value.hint.map_or(RegSet::EMPTY, |reg| suitable & RegSet::EMPTY.with(reg));
        (suitable & liked).or(hinted).or(suitable).first().unwrap_or_else(|| self.make_room(allowed))
    }

    #[cold]
    fn make_room(&mut self, allowed: RegSet) -> Reg {
        let candidates = (allowed - self.dirty).or(allowed).iter();
        let victim = candidates.max_by_key(|reg| self.tables.values[self.occupants[reg.index()]].last_use);
        victim.inspect(|&reg| self.evict(reg)).expect("the operands alone fit")
    }

    #[inline]
    fn step(&mut self, position: usize) {
        self.position = position as u32;
        let inst = &self.function.insts[position];
        let (all, traits, operands) =
            (inst.operands.range(), self.isa.info(inst.op).traits, &self.function.operands[inst.operands]);
        let blocked = blocked_by(inst, operands, self.isa);
        let first_use = all.start + operands.iter().take_while(|operand| !operand.role.is_use()).count();
        let (defs, uses) = (all.start..first_use, first_use..all.end);
        let read = match blocked.is_empty() && self.function.widest <= traits.widest_kept() {
            true => self.fetch::<false>(uses.clone(), blocked),
            false => self.fetch_around(uses.clone(), blocked, traits.widest_kept()),
        };
        self.calls += u32::from(traits.contains(Traits::CALL));

        let (mut taken, mut tied) = (blocked, RegSet::EMPTY);
        for index in uses.clone() {
            let Operand { vreg, role, reg, .. } = self.operand(index);
            let value = self.tables.values[vreg];
            let ends = value.last_use == self.position;
            if let Some(held) = value.reg.filter(|_| ends) {
                self.vacate(held);
            }
            match reg {
                Some(reg) if role == Role::LateUse || !ends => taken.insert(reg),
                Some(reg) if index == first_use || traits.contains(Traits::COMMUTES) => tied.insert(reg),
                _ => {}
            }
        }
        for index in defs.clone() {
            let Operand { vreg, role, fixed, .. } = self.operand(index);
            let taken_here = if role == Role::Temp { taken | read } else { taken };
            let reg = fixed.unwrap_or_else(|| self.choose(vreg, taken_here, tied));
            taken.insert(reg);
            self.occupy(reg, vreg);
            self.function.operands.items_mut()[index].reg = Some(reg);
        }
        self.out.move_starts.push(self.out.moves.len() as u32);
        self.retire_slots(uses);
        for index in defs {
            let (value, reg) = (self.tables.values[self.operand(index).vreg], self.operand(index).held());
            match () {
                _ if value.leaves_stretch => self.store(reg),
                _ if value.last_use > self.position => self.dirty.insert(reg),
                _ => self.vacate(reg),
            }
        }
    }

    #[inline]
    fn retire_slots(&mut self, uses: std::ops::Range<usize>) {
        for (count, index) in uses.clone().enumerate() {
            let vreg = self.operand(index).vreg;
            if let Some(slot) = self.out.spill_slots[vreg.index()].expand()
                && self.tables.values[vreg].last_use == self.position
                && self.shares_slots(vreg)
                && !uses.clone().take(count).any(|earlier| self.operand(earlier).vreg == vreg)
            {
                self.tables.idle_slots.push(slot);
            }
        }
    }

    /// Gives each source that may be anywhere a register outside `blocked`, or leaves it in its slot. Returns those
    /// registers. The loads are transfers if there are others `IN_PARALLEL`.
    #[inline]
    fn fetch<const IN_PARALLEL: bool>(&mut self, uses: std::ops::Range<usize>, blocked: RegSet) -> RegSet {
        let operands = &self.function.operands.items()[uses.clone()];
        let held = operands
            .iter()
            .filter(|operand| operand.fixed.is_none())
            .filter_map(|operand| self.tables.values[operand.vreg].reg);
        let mut read = held.fold(RegSet::EMPTY, RegSet::with);
        for index in uses.clone() {
            let Operand { vreg, fixed, accepts_slot, .. } = self.operand(index);
            let value = self.tables.values[vreg];
            let is_alone = || uses.clone().all(|other| other == index || self.operand(other).vreg != vreg);
            let reg = match value.reg {
                _ if fixed.is_some() => fixed,
                Some(reg) if !blocked.contains(reg) => Some(reg),
                None if accepts_slot && !self.function.is_constant(vreg) && is_alone() => None,
                old => {
                    let reg = self.choose(vreg, read | blocked, RegSet::EMPTY);
                    if IN_PARALLEL {
                        self.transfer(vreg, Location::Reg(reg));
                    } else {
                        let (from, width) = (self.location(vreg), self.function.vregs[vreg].width);
                        self.out.moves.push(Move { from, to: Location::Reg(reg), width });
                    }
                    if let Some(old) = old {
                        self.dirty = if self.dirty.contains(old) { self.dirty.with(reg) } else { self.dirty };
                        self.vacate(old);
                    }
                    self.occupy(reg, vreg);
                    read.insert(reg);
                    Some(reg)
                }
            };
            self.function.operands.items_mut()[index].reg = reg;
        }
        read
    }

    /// The same, for an instruction that fixes or destroys registers.
    #[inline(never)]
    fn fetch_around(&mut self, uses: std::ops::Range<usize>, blocked: RegSet, widest_kept: Width) -> RegSet {
        for index in uses.clone() {
            if let Operand { vreg, fixed: Some(reg), .. } = self.operand(index) {
                self.transfer(vreg, Location::Reg(reg));
            }
        }
        let read = self.fetch::<true>(uses, blocked);
        let occupied = self.function.allocatable - self.free;
        let floats = occupied.in_class(Class::Float).iter();
        let too_wide =
            floats.filter(|reg| self.function.vregs[self.occupants[reg.index()]].width > widest_kept);
        too_wide.fold(occupied & blocked, RegSet::with).iter().for_each(|reg| self.evict(reg));
        self.tables.copy.resolve(Workspace::new(self.function, self.free - blocked, &mut self.out.moves));
        read
    }

    fn pass_arguments(&mut self, edge: EdgeId) {
        for index in 0..self.function.args(edge).len() {
            let (arg, param) = (
                self.function.args(edge)[index],
                self.function.params(self.function.edges[edge].target)[index],
            );
            let slot = self.slot(param);
            self.transfer(arg, Location::Slot(slot));
        }
        let (QuickAllocator { copy, edge_moves, .. }, all) = (&mut *self.tables, self.function.allocatable);
        let start = edge_moves.len();
        copy.resolve(Workspace::new(self.function, all, edge_moves));
        self.out.edge_moves[edge] = edge_moves.since(start);
    }
}
