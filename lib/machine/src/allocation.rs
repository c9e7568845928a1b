//! What register allocation adds to a function, besides the register of each operand.

use crate::{EdgeId, Reg, SlotId, VReg, Width};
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
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: Location,
    pub to: Location,
    pub width: Width,
}

#[derive(Default)]
pub struct Allocation {
    pub moves: Pool<Move>,
    /// The moves before instruction `i` are `moves[move_starts[i]..move_starts[i + 1]]`.
    pub move_starts: Vec<u32>,
    pub edge_moves: PrimaryMap<EdgeId, List>,
    pub spill_slots: Vec<PackedOption<SlotId>>,
}

impl Allocation {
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

    #[inline]
    pub fn spill_slot(&self, vreg: VReg) -> SlotId {
        self.spill_slots[vreg.index()].expect("a value that leaves its register has a slot")
    }
}
