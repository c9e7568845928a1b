//! What register allocation adds to a function, besides the register of each operand.

use crate::{EdgeId, Reg, RegSet, SlotId, VReg, Width};
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::entity::{EntityRef, PrimaryMap};
use xlower_ir::{List, Pool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Reg(Reg),
    Slot(SlotId),
    /// Only a source: the [`crate::Constant`] of this virtual register.
    Constant(VReg),
}

/// A copy that one instruction can make: never from slot to slot, and a constant goes to a slot
/// only if the target stores it directly. It leaves live condition flags alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: Location,
    pub to: Location,
    pub width: Width,
}

/// Where the live references are during the instruction at `position`.
#[derive(Clone, Copy, Debug)]
pub struct StackMap {
    pub position: u32,
    pub regs: RegSet,
    /// In [`Allocation::mapped_slots`].
    pub slots: List,
}

#[derive(Default)]
pub struct Allocation {
    pub moves: Pool<Move>,
    /// The moves before instruction `i` are `moves[move_starts[i]..move_starts[i + 1]]`.
    pub move_starts: Vec<u32>,
    pub edge_moves: PrimaryMap<EdgeId, List>,
    pub spill_slots: Vec<PackedOption<SlotId>>,
    /// In order of position. A function without references has none.
    pub stack_maps: Vec<StackMap>,
    pub mapped_slots: Pool<SlotId>,
    /// Spill slots that are in no map because they are always traced. The prologue clears them.
    pub cleared_slots: Vec<SlotId>,
}

impl Allocation {
    /// Keeps the memory.
    pub fn clear(&mut self) {
        self.moves.clear();
        self.move_starts.clear();
        self.move_starts.push(0);
        self.edge_moves.clear();
        self.spill_slots.clear();
        self.stack_maps.clear();
        self.mapped_slots.clear();
        self.cleared_slots.clear();
    }

    /// The moves that run before the instructions at `positions`.
    #[inline]
    pub fn moves_within(&self, positions: std::ops::Range<usize>) -> &[Move] {
        &self.moves.items()
            [self.move_starts[positions.start] as usize..self.move_starts[positions.end] as usize]
    }

    #[inline]
    pub fn moves_before(&self, position: usize) -> &[Move] {
        self.moves_within(position..position + 1)
    }

    #[inline]
    pub fn moves_on(&self, edge: EdgeId) -> &[Move] {
        &self.moves[self.edge_moves[edge]]
    }

    /// The registers and spill slots that hold references at a safepoint.
    pub fn traced_at(&self, position: usize) -> (RegSet, impl Iterator<Item = SlotId>) {
        let found = self.stack_maps.binary_search_by_key(&(position as u32), |map| map.position);
        let (regs, slots) = found.map_or((RegSet::EMPTY, List::EMPTY), |index| {
            (self.stack_maps[index].regs, self.stack_maps[index].slots)
        });
        (regs, self.mapped_slots[slots].iter().chain(&self.cleared_slots).copied())
    }

    #[inline]
    pub fn spill_slot(&self, vreg: VReg) -> SlotId {
        self.spill_slots[vreg.index()].expect("a value that leaves its register has a slot")
    }
}
