//! A function of machine instructions, still in SSA form.
//!
//! Blocks are numbered so that each follows its dominators and a loop is a range of blocks, and
//! the instructions lie in that order in one array. Edges are never split: code that belongs on
//! one is attached to it.

use crate::{Base, Class, MInst, Memory, Operand, RegSet, Width};
use std::ops::Range;
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::entity::{EntityRef, PrimaryMap};
use xlower_ir::{Inst, List, Pool, Vector};

xlower_ir::id_types! {
    /// A virtual register.
    VReg "%";
    MBlock "^";
    EdgeId "edge";
    LoopId "loop";
    /// A piece of the stack frame.
    SlotId "slot";
    /// A jump table.
    TableId "table";
    /// The contents of a constant vector.
    VectorId "vector";
}

impl VReg {
    pub(crate) const PATTERN: VReg = VReg(0);
}

/// A value that can be made anywhere from nothing. It has no defining instruction and is never
/// spilled: the allocator makes it again wherever it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A vector has them in each word.
    Bits(u64),
    Vector(VectorId),
    Address(Base, i32),
    /// The word at an address whose contents never change.
    Contents(Base, i32),
}

impl Constant {
    /// The address that making it involves, if any.
    pub fn memory(self) -> Option<Memory> {
        match self {
            Constant::Bits(_) | Constant::Vector(_) => None,
            Constant::Address(base, offset) | Constant::Contents(base, offset) => {
                Some(Memory::at(base, offset))
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VRegData {
    pub class: Class,
    /// How much of the register a copy must carry.
    pub width: Width,
    /// It holds a reference, which the collector must find and may change.
    pub is_traced: bool,
    /// Its index in [`MachineFunction::constants`].
    constant: u32,
}

const NOT_CONSTANT: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub struct MBlockData {
    /// Ends with the terminator.
    pub insts: Range<u32>,
    /// In [`MachineFunction::vreg_lists`].
    pub params: List,
    pub edges: Range<u32>,
    /// In [`MachineFunction::pred_lists`], ordered by source block.
    pub preds: List,
    /// Estimated runs for each run of the function.
    pub frequency: f32,
    pub innermost_loop: PackedOption<LoopId>,
    /// Several indirect jumps land here, so no code can go on its incoming edges. It has no parameters.
    pub is_shared_landing: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct MEdge {
    pub from: MBlock,
    pub target: MBlock,
    /// In [`MachineFunction::vreg_lists`].
    pub args: List,
    pub probability: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: MBlock,
    pub last: MBlock,
    pub parent: PackedOption<LoopId>,
}

impl Loop {
    /// How many times a loop is assumed to go round.
    pub const TRIPS: f32 = 12.0;

    #[inline]
    pub fn contains(self, block: MBlock) -> bool {
        self.header <= block && block <= self.last
    }
}

/// The alignment of the stack pointer at a call on every target, and the most that a slot can have.
pub const STACK_ALIGN: u32 = 16;

/// The bytes at the top of every frame.
pub const RETURN_ADDRESS: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub size: u32,
    pub align: u32,
}

#[derive(Default)]
pub struct MachineFunction {
    pub blocks: PrimaryMap<MBlock, MBlockData>,
    pub insts: Vec<MInst>,
    /// The IR instruction that each of `insts` was selected for, if a line table is wanted.
    pub causes: Vec<PackedOption<Inst>>,
    pub operands: Pool<Operand>,
    pub edges: PrimaryMap<EdgeId, MEdge>,
    pub vreg_lists: Pool<VReg>,
    pub pred_lists: Pool<EdgeId>,
    /// Outer loops come before those that they contain.
    pub loops: PrimaryMap<LoopId, Loop>,
    pub vregs: PrimaryMap<VReg, VRegData>,
    constants: Vec<Constant>,
    pub vectors: PrimaryMap<VectorId, Vector>,
    /// The width of the widest value.
    pub widest: Width,
    pub slots: PrimaryMap<SlotId, SlotData>,
    /// The words of slots that hold references for as long as the frame exists.
    pub traced_words: Vec<(SlotId, u32)>,
    pub has_traced_values: bool,
    /// The edge that each index of a table takes.
    pub tables: PrimaryMap<TableId, Vec<EdgeId>>,
    /// The registers that the convention leaves to the allocator.
    pub allocatable: RegSet,
    /// The registers that survive this function's calls, or that it must preserve: the costly ones.
    pub preserved: RegSet,
    /// The most bytes of arguments that one call puts on the stack. Where calls push nothing, a Cbx function that
    /// calls C has one more word here, for the resume address.
    pub outgoing_size: u32,
    /// The alignment that those arguments need.
    pub outgoing_align: u32,
    /// The stack pointer moves while the function runs.
    pub has_dynamic_stack: bool,
    /// It sets up a frame pointer on entry, and finds its slots from there.
    pub has_frame_pointer: bool,
    /// It calls something like `setjmp`, so a slot that looks dead may be read again.
    pub has_second_returns: bool,
    /// It has the address of its own return address, which must then be there.
    pub exposes_return_address: bool,
}

impl MachineFunction {
    /// Empties the function but keeps its memory.
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.insts.clear();
        self.causes.clear();
        self.operands.clear();
        self.edges.clear();
        self.vreg_lists.clear();
        self.pred_lists.clear();
        self.loops.clear();
        self.vregs.clear();
        self.constants.clear();
        self.vectors.clear();
        self.widest = Width::default();
        self.slots.clear();
        self.tables.clear();
        self.traced_words.clear();
        self.has_traced_values = false;
        (self.outgoing_size, self.outgoing_align) = (0, STACK_ALIGN);
        (self.has_dynamic_stack, self.has_second_returns, self.exposes_return_address) =
            (false, false, false);
    }

    /// Whether slots cannot be found from the stack pointer.
    #[inline]
    pub fn needs_frame_pointer(&self) -> bool {
        self.has_dynamic_stack || self.outgoing_align > STACK_ALIGN
    }

    #[inline]
    pub fn new_vreg(&mut self, class: Class, width: Width) -> VReg {
        self.widest = self.widest.max(width);
        self.vregs.push(VRegData { class, width, is_traced: false, constant: NOT_CONSTANT })
    }

    pub fn new_traced(&mut self) -> VReg {
        self.has_traced_values = true;
        self.vregs.push(VRegData {
            class: Class::Int,
            width: Width::W64,
            is_traced: true,
            constant: NOT_CONSTANT,
        })
    }

    pub fn new_constant(&mut self, class: Class, width: Width, constant: Constant) -> VReg {
        let vreg = self.new_vreg(class, width);
        self.make_constant(vreg, constant);
        vreg
    }

    /// Defines `vreg` as a constant, in place of an instruction.
    pub fn make_constant(&mut self, vreg: VReg, constant: Constant) {
        self.vregs[vreg].constant = self.constants.len() as u32;
        self.constants.push(constant);
    }

    #[inline]
    pub fn is_constant(&self, vreg: VReg) -> bool {
        self.vregs[vreg].constant != NOT_CONSTANT
    }

    #[inline]
    pub fn constant(&self, vreg: VReg) -> Option<Constant> {
        self.constants.get(self.vregs[vreg].constant as usize).copied()
    }

    #[inline]
    pub fn entry(&self) -> MBlock {
        MBlock(0)
    }

    /// The positions of a block's instructions.
    #[inline]
    pub fn positions(&self, block: MBlock) -> Range<usize> {
        let insts = &self.blocks[block].insts;
        insts.start as usize..insts.end as usize
    }

    #[inline]
    pub fn terminator(&self, block: MBlock) -> &MInst {
        &self.insts[self.positions(block).end - 1]
    }

    #[inline]
    pub fn params(&self, block: MBlock) -> &[VReg] {
        &self.vreg_lists[self.blocks[block].params]
    }

    #[inline]
    pub fn succs(&self, block: MBlock) -> impl ExactSizeIterator<Item = EdgeId> + Clone + use<> {
        self.blocks[block].edges.clone().map(EdgeId)
    }

    #[inline]
    pub fn preds(&self, block: MBlock) -> &[EdgeId] {
        &self.pred_lists[self.blocks[block].preds]
    }

    #[inline]
    pub fn args(&self, edge: EdgeId) -> &[VReg] {
        &self.vreg_lists[self.edges[edge].args]
    }

    #[inline]
    pub fn edge_frequency(&self, edge: EdgeId) -> f32 {
        let edge = &self.edges[edge];
        self.blocks[edge.from].frequency * edge.probability
    }

    /// The loop that this block heads, if any.
    #[inline]
    pub fn loop_headed_by(&self, block: MBlock) -> Option<LoopId> {
        self.blocks[block].innermost_loop.expand().filter(|&id| self.loops[id].header == block)
    }

    /// Fills in every block's `preds` from the edges.
    pub fn collect_preds(&mut self, counts: &mut Vec<u32>) {
        counts.clear();
        counts.resize(self.blocks.len(), 0);
        for edge in self.edges.values() {
            counts[edge.target.index()] += 1;
        }
        for (block, count) in self.blocks.values_mut().zip(counts.iter_mut()) {
            block.preds = self.pred_lists.add(std::iter::repeat_n(EdgeId(0), std::mem::take(count) as usize));
        }
        for block in self.blocks.keys() {
            for edge in self.succs(block) {
                let target = self.edges[edge].target;
                let filled = &mut counts[target.index()];
                self.pred_lists[self.blocks[target].preds][*filled as usize] = edge;
                *filled += 1;
            }
        }
    }
}
