//! Turns copies that happen all at once into moves that happen one at a time.
//!
//! A copy can go as soon as no other still needs what its destination holds. What is then left is
//! cycles, each broken by setting one value aside. No register is reserved for that, nor for
//! copying between slots: a spare one is used if there is one, and otherwise one is borrowed and
//! put back. The time is linear in the number of copies.

use xlower_ir::Pool;
use xlower_ir::entity::{EntityRef, PrimaryMap};
use xlower_machine::{
    Class, Constant, Isa, Location, MachineFunction, Move, Reg, RegSet, SlotData, SlotId, VReg, Width,
};

#[derive(Clone, Copy)]
pub struct Transfer {
    pub from: Location,
    pub to: Location,
    pub class: Class,
    pub width: Width,
    /// Whether, if `to` is a slot, the value must pass through a register.
    pub needs_register: bool,
}

impl Transfer {
    #[inline]
    pub fn of(function: &MachineFunction, isa: &Isa, vreg: VReg, from: Location, to: Location) -> Transfer {
        let data = &function.vregs[vreg];
        let needs_register = match from {
            Location::Reg(_) => false,
            Location::Slot(_) => true,
            Location::Constant(_) => !matches!(
                function.constant(vreg),
                Some(Constant::Bits(bits)) if data.width <= Width::W64 && (isa.stores_directly)(bits as i64)
            ),
        };
        Transfer { from, to, class: data.class, width: data.width, needs_register }
    }
}

#[derive(Clone, Copy, Default)]
struct Usage {
    readers: u32,
    /// One more than the index of the pending transfer that writes here.
    writer: u32,
}

#[derive(Default)]
pub struct ParallelCopy {
    transfers: Vec<Transfer>,
    usage: Vec<Usage>,
    /// Slots for a borrowed register, and for a value set aside.
    emergency: [Option<SlotId>; 2],
}

/// What a resolution may use and add to.
pub struct Workspace<'a> {
    /// Registers that may be overwritten, unless a transfer involves them.
    pub spare: RegSet,
    /// Registers that may be borrowed.
    pub allocatable: RegSet,
    /// How much of a float register may be in use.
    pub float_width: Width,
    pub slots: &'a mut PrimaryMap<SlotId, SlotData>,
    pub moves: &'a mut Pool<Move>,
}

impl<'a> Workspace<'a> {
    /// `unused` registers hold nothing that is wanted afterwards.
    #[inline]
    pub fn new(
        function: &'a mut MachineFunction,
        unused: RegSet,
        moves: &'a mut Pool<Move>,
    ) -> Workspace<'a> {
        Workspace {
            spare: unused - function.preserved,
            allocatable: function.allocatable,
            float_width: function.widest.max(Width::W128),
            slots: &mut function.slots,
            moves,
        }
    }
}

fn key(location: Location) -> Option<usize> {
    match location {
        Location::Reg(reg) => Some(reg.index()),
        Location::Slot(slot) => Some(Reg::LIMIT + slot.index()),
        Location::Constant(_) => None,
    }
}

impl ParallelCopy {
    pub fn start_function(&mut self) {
        self.emergency = [None; 2];
    }

    /// No two transfers may have the same destination.
    #[inline]
    pub fn add(&mut self, transfer: Transfer) {
        if transfer.from != transfer.to {
            self.transfers.push(transfer);
        }
    }

    #[inline]
    pub fn resolve(&mut self, space: Workspace) {
        if !self.transfers.is_empty() {
            self.resolve_some(space);
        }
    }

    /// Whether the copies can simply go in order, each as one move. Most can.
    #[inline]
    fn is_in_order(&self) -> bool {
        // Slots may share a bit, which only costs the short way.
        let bit = |location| match location {
            Location::Reg(reg) => 1u128 << reg.index(),
            Location::Slot(slot) => 1 << (Reg::LIMIT + slot.index() % 64),
            Location::Constant(_) => 0,
        };
        let mut written = 0;
        self.transfers.iter().all(|transfer| {
            let is_intact = written & bit(transfer.from) == 0;
            written |= bit(transfer.to);
            is_intact && (!transfer.needs_register || matches!(transfer.to, Location::Reg(_)))
        })
    }

    fn resolve_some(&mut self, mut space: Workspace) {
        if self.is_in_order() {
            space.moves.add(self.transfers.drain(..).map(|Transfer { from, to, width, .. }| Move {
                from,
                to,
                width,
            }));
            return;
        }
        self.usage.resize(
            self.usage.len().max(Reg::LIMIT + space.slots.len() + self.emergency.len()),
            Usage::default(),
        );
        for (index, transfer) in self.transfers.iter().enumerate() {
            for location in [transfer.from, transfer.to] {
                if let Location::Reg(reg) = location {
                    space.spare.remove(reg);
                }
            }
            key(transfer.from).into_iter().for_each(|from| self.usage[from].readers += 1);
            key(transfer.to).into_iter().for_each(|to| self.usage[to].writer = index as u32 + 1);
        }
        for index in 0..self.transfers.len() {
            self.drain_from(self.transfers[index].to, &mut space);
        }
        for index in 0..self.transfers.len() {
            self.break_cycle(index, &mut space);
        }
        self.transfers.clear();
    }

    /// Writes `location` if nothing needs it, then the source of that copy if that frees it, and so on.
    #[inline]
    fn drain_from(&mut self, mut location: Location, space: &mut Workspace) {
        while let Some(to) = key(location)
            && let Usage { readers: 0, writer: writer @ 1.. } = self.usage[to]
        {
            let transfer = self.transfers[writer as usize - 1];
            self.usage[to].writer = 0;
            self.emit(transfer, space);
            key(transfer.from).into_iter().for_each(|from| self.usage[from].readers -= 1);
            location = transfer.from;
        }
    }

    #[inline]
    fn break_cycle(&mut self, index: usize, space: &mut Workspace) {
        let transfer = self.transfers[index];
        let (Some(from), Some(to)) = (key(transfer.from), key(transfer.to)) else { return };
        if self.usage[to].writer == 0 {
            return;
        }
        let spare = space.spare;
        let aside = match spare.in_class(transfer.class).first() {
            Some(reg) => {
                space.spare.remove(reg);
                Location::Reg(reg)
            }
            None => Location::Slot(self.emergency_slot(1, space)),
        };
        self.emit(Transfer { to: aside, ..transfer }, space);
        (self.usage[from].readers, self.usage[to].writer) = (0, 0);
        self.drain_from(transfer.from, space);
        self.emit(
            Transfer { from: aside, needs_register: matches!(aside, Location::Slot(_)), ..transfer },
            space,
        );
        space.spare = spare;
    }

    #[inline]
    fn emit(&mut self, transfer: Transfer, space: &mut Workspace) {
        let Transfer { from, to, class, width, needs_register } = transfer;
        if !needs_register || matches!(to, Location::Reg(_)) {
            return space.moves.push(Move { from, to, width });
        }
        // Any register that is wide enough can carry a slot's bytes.
        let carrier = if matches!(from, Location::Slot(_)) { Class::Float } else { class };
        let spare = space.spare.in_class(class).or(space.spare.in_class(carrier)).first();
        let through = Location::Reg(
            spare.or(space.allocatable.in_class(class).first()).expect("a class has registers"),
        );
        let width = width.max(Width::W64);
        let steps = [Move { from, to: through, width }, Move { from: through, to, width }];
        if spare.is_some() {
            space.moves.add(steps);
            return;
        }
        let keep = Location::Slot(self.emergency_slot(0, space));
        let whole = if class == Class::Float { space.float_width } else { Width::W64 };
        space.moves.push(Move { from: through, to: keep, width: whole });
        space.moves.add(steps);
        space.moves.push(Move { from: keep, to: through, width: whole });
    }

    fn emergency_slot(&mut self, which: usize, space: &mut Workspace) -> SlotId {
        *self.emergency[which]
            .get_or_insert_with(|| space.slots.push(SlotData { size: space.float_width.bytes(), align: 16 }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashMap;

    /// Every way for five places to copy from one another, with and without spare registers.
    #[test]
    fn every_small_copy_is_resolved() {
        let reg = |number| Location::Reg(Reg::new(Class::Int, number));
        let places = [reg(0), reg(1), Location::Slot(SlotId::new(0)), Location::Slot(SlotId::new(1)), reg(2)];
        for spares in 0..3 {
            for choice in 0..5usize.pow(5) {
                let source = |index: usize| places[choice / 5usize.pow(index as u32) % 5];
                let mut copy = ParallelCopy::default();
                for (index, &to) in places.iter().enumerate() {
                    let from = source(index);
                    let needs_register = matches!(from, Location::Slot(_));
                    copy.add(Transfer { from, to, class: Class::Int, width: Width::W64, needs_register });
                }
                let allocatable = RegSet::first_of(Class::Int, 3 + spares);
                let mut slots = [SlotData { size: 8, align: 8 }; 2].into_iter().collect();
                let mut moves = Pool::default();
                let spare = allocatable - RegSet::first_of(Class::Int, 3);
                copy.resolve(Workspace {
                    spare,
                    allocatable,
                    float_width: Width::W128,
                    slots: &mut slots,
                    moves: &mut moves,
                });

                let mut contents: HashMap<_, _> = places.iter().map(|&place| (place, place)).collect();
                for step in moves.items() {
                    assert!(matches!(step.from, Location::Reg(_)) || matches!(step.to, Location::Reg(_)));
                    contents.insert(step.to, contents[&step.from]);
                }
                for (index, place) in places.iter().enumerate() {
                    assert_eq!(contents[place], source(index), "choice {choice} with {spares} spare");
                }
            }
        }
    }
}
