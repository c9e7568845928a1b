//! Lays out the stack frame, and finds the blocks that can run without it.
//!
//! ```text
//! incoming arguments
//! return address
//! saved registers        the frame pointer first, if there is one
//! slots                  the smallest lowest, where offsets are short
//! dynamic allocations
//! outgoing arguments     <- stack pointer
//! ```
//!
//! The frame is set up on the edges into the first blocks that need it, so a fast path that makes
//! no call and spills nothing pays for no prologue.

use crate::target::Target;
use xlower_ir::Convention;
use xlower_ir::entity::{EntityRef, PrimaryMap};
use xlower_machine::{
    Allocation, Base, EdgeId, Location, MBlock, MachineFunction, Memory, Move, RETURN_ADDRESS, RegSet,
    STACK_ALIGN, SlotId, Traits,
};

/// A frame of this size or more touches each page in turn, so as not to step over the stack's guard.
pub const PROBE_INTERVAL: u32 = 4096;
/// A function with more places to set up its frame than this does so on entry instead.
const MOST_PROLOGUES: usize = 3;

#[derive(Default)]
pub struct Frame {
    /// The callee-saved registers that the function uses, apart from the frame pointer.
    pub saved: RegSet,
    /// The bytes below the saved registers.
    pub size: u32,
    /// All its bytes, with the return address.
    pub depth: u32,
    pub makes_calls: bool,
    /// Setting it up, and aligning it, may move the stack pointer by [`PROBE_INTERVAL`] or more.
    pub is_large: bool,
    /// Each slot's distance above the lowest address of `size`.
    pub offsets: PrimaryMap<SlotId, u32>,
    framed: Vec<bool>,
    /// The short blocks that return, and work as well with the frame as without.
    bare_returns: Vec<bool>,
    pending: Vec<MBlock>,
    by_size: Vec<SlotId>,
}

/// What a stretch of code asks of the frame.
#[derive(Default)]
struct Needs {
    written: RegSet,
    touches_slots: bool,
    calls: bool,
}

impl Needs {
    #[inline]
    fn add_memory(&mut self, memory: Option<Memory>) {
        self.touches_slots |= matches!(memory, Some(Memory { base: Base::Slot(_) | Base::Outgoing, .. }));
    }

    #[inline]
    fn add_moves(&mut self, moves: &[Move], function: &MachineFunction) {
        for step in moves {
            match step.to {
                Location::Reg(reg) => self.written.insert(reg),
                _ => self.touches_slots = true,
            }
            match step.from {
                Location::Reg(_) => {}
                Location::Slot(_) => self.touches_slots = true,
                Location::Constant(vreg) => {
                    self.add_memory(function.constant(vreg).and_then(|constant| constant.memory()))
                }
            }
        }
    }

    #[inline]
    fn any(&self, callee_saved: RegSet) -> bool {
        self.calls || self.touches_slots || !(self.written & callee_saved).is_empty()
    }
}

impl Frame {
    pub fn compute(
        &mut self,
        target: &Target,
        convention: Convention,
        function: &MachineFunction,
        allocation: &Allocation,
        shrink_wrap: bool,
    ) {
        let callee_saved = target.abi(convention).callee_saved;
        (self.saved, self.makes_calls) = (RegSet::EMPTY, false);
        self.framed.clear();
        self.bare_returns.clear();
        for block in function.blocks.keys() {
            let needs = block_needs(target, function, allocation, block);
            self.saved |= needs.written & callee_saved;
            self.makes_calls |= needs.calls;
            self.framed.push(needs.any(callee_saved));
            let is_short_return =
                function.terminator(block).op == target.ops.ret && function.positions(block).len() <= 3;
            self.bare_returns.push(is_short_return && !needs.any(callee_saved));
        }
        for (edge, data) in function.edges.iter().filter(|&(edge, _)| !allocation.moves_on(edge).is_empty()) {
            let mut needs = Needs::default();
            needs.add_moves(allocation.moves_on(edge), function);
            self.saved |= needs.written & callee_saved;
            // A return is copied onto the edges that have no frame, so one that does must say so itself.
            let block = if self.is_bare_return(data.target) { data.from } else { data.target };
            self.framed[block.index()] |= needs.any(callee_saved);
        }
        self.place_slots(target, function);
        let is_needed_at_once =
            function.has_frame_pointer || target.has_link_register && function.exposes_return_address;
        if is_needed_at_once || self.framed.contains(&true) {
            let is_simple = !is_needed_at_once && !self.is_large;
            if !(shrink_wrap && is_simple && self.confine(function)) {
                self.framed.fill(true);
            }
        }
    }

    /// Whether the frame is in place while the block runs.
    #[inline]
    pub fn is_framed(&self, block: MBlock) -> bool {
        self.framed[block.index()]
    }

    #[inline]
    pub fn is_bare_return(&self, block: MBlock) -> bool {
        self.bare_returns[block.index()]
    }

    fn place_slots(&mut self, target: &Target, function: &MachineFunction) {
        self.by_size.clear();
        self.by_size.extend(function.slots.keys());
        self.by_size.sort_by_key(|&slot| function.slots[slot].size.max(8));
        self.offsets.clear();
        self.offsets.extend(function.slots.keys().map(|_| 0));
        let mut end = function.outgoing_size;
        for &slot in &self.by_size {
            self.offsets[slot] = end.next_multiple_of(function.slots[slot].align);
            end = self.offsets[slot] + function.slots[slot].size;
        }
        let is_aligned = self.makes_calls
            || target.has_link_register
            || function.has_frame_pointer
            || function.slots.values().any(|slot| slot.align > 8);
        if function.has_frame_pointer {
            self.saved.remove(target.frame_pointer);
        }
        let above = RETURN_ADDRESS + 8 * (self.saved.len() as u32 + u32::from(function.has_frame_pointer));
        self.size = (above + end).next_multiple_of(if is_aligned { STACK_ALIGN } else { 8 }) - above;
        self.depth = above + self.size;
        self.is_large = self.size + function.outgoing_align - STACK_ALIGN >= PROBE_INTERVAL;
    }

    /// Extends the frame to whatever can follow a block that needs it. Says whether that leaves a
    /// way through the function without it, at the price of only a few prologues.
    fn confine(&mut self, function: &MachineFunction) -> bool {
        if self.framed[0] || function.blocks.values().any(|block| block.is_shared_landing) {
            return false;
        }
        self.pending.extend(function.blocks.keys().filter(|block| self.framed[block.index()]));
        while let Some(block) = self.pending.pop() {
            for next in function.succs(block).map(|edge| function.edges[edge].target) {
                if !std::mem::replace(&mut self.framed[next.index()], true) {
                    self.pending.push(next);
                }
            }
        }
        let entering = function.edges.keys().filter(|&edge| self.enters(function, edge));
        let (count, frequency) =
            entering.fold((0, 0.0), |(count, sum), edge| (count + 1, sum + function.edge_frequency(edge)));
        count <= MOST_PROLOGUES && frequency < 0.95
    }

    /// Whether an edge goes from no frame to a block that has one, and cannot just return instead.
    #[inline]
    pub fn enters(&self, function: &MachineFunction, edge: EdgeId) -> bool {
        let edge = function.edges[edge];
        !self.is_framed(edge.from) && self.is_framed(edge.target) && !self.is_bare_return(edge.target)
    }
}

fn block_needs(target: &Target, function: &MachineFunction, allocation: &Allocation, block: MBlock) -> Needs {
    let mut needs = Needs::default();
    needs.add_moves(allocation.moves_within(function.positions(block)), function);
    for inst in &function.insts[function.positions(block)] {
        let info = target.isa.info(inst.op);
        needs.add_memory(inst.memory);
        needs.calls |= info.traits.contains(Traits::CALL);
        needs.written |= if info.traits.contains(Traits::LEAVES) { RegSet::EMPTY } else { info.clobbers };
        for operand in &function.operands[inst.operands] {
            match operand.reg {
                Some(reg) => needs.written.insert(reg),
                None => needs.touches_slots = true,
            }
        }
    }
    needs
}
