//! Finished machine code, which an object writer or a loader can place anywhere.

use crate::{LineTable, Width};
use std::ops::Range;
use xlower_ir::{Block, Symbol, Type, Vector};

#[derive(Clone, Debug, Default)]
pub struct CompiledFunction {
    pub code: Vec<u8>,
    /// In order of offset.
    pub relocations: Vec<Relocation>,
    pub literals: Vec<Literal>,
    pub tables: Vec<JumpTable>,
    /// Each change in how to unwind, after the code offset where it takes effect.
    pub unwind: Vec<(u32, Unwind)>,
    /// Where each block whose address is taken starts, in order of block.
    pub block_offsets: Vec<(Block, u32)>,
    /// The stretches of code that only align what follows.
    pub padding: Vec<Range<u32>>,
    pub lines: Option<Box<LineTable>>,
    /// In order of offset, if they were asked for.
    pub notes: Vec<(u32, Note)>,
}

/// What a reader of the assembly may want to know.
#[derive(Clone, Copy, Debug)]
pub enum Note {
    /// A block starts here, which is estimated to run this often for each run of the function.
    Block(f32),
    /// The instruction that ends here has moved a value to its spill slot, or back.
    Spill,
    Reload,
}

impl CompiledFunction {
    /// A block that no jump can reach has no code, and borrows the function's own address.
    pub fn block_offset(&self, block: Block) -> u32 {
        let found = self.block_offsets.binary_search_by_key(&block, |&(block, _)| block);
        found.map_or(0, |index| self.block_offsets[index].1)
    }
}

/// Read-only bytes that code refers to, aligned to their size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    pub contents: Vector,
    /// At least a word.
    pub width: Width,
}

impl Literal {
    /// These bits, in each word.
    pub fn repeating(bits: u64, width: Width) -> Literal {
        Literal { contents: Vector::of_constant(Type::V256, bits), width: width.max(Width::W64) }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.contents.0[..self.width.bytes() as usize]
    }
}

/// Code offsets. In memory each is 32 bits, and relative to the start of the table.
#[derive(Clone, Debug)]
pub struct JumpTable(pub Vec<u32>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    Symbol(Symbol),
    /// An index into [`CompiledFunction::literals`].
    Literal(u32),
    /// An index into [`CompiledFunction::tables`].
    Table(u32),
}

/// How code refers to something, relative to its own address. That may take several instructions in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    Direct,
    /// A call, which may go through the procedure linkage table.
    Call,
    /// A jump that may too, where a target tells it from a call.
    Jump,
    /// A load of the symbol's entry in the global offset table.
    GotLoad,
    /// A call or jump through that entry.
    GotCall,
    /// The argument that asks the dynamic linker for a thread-local's address.
    ThreadLocal,
}

impl RelocationKind {
    /// Whether it refers to an entry that the linker makes for the symbol, and not to the symbol's own address.
    pub fn uses_table(self) -> bool {
        !matches!(self, RelocationKind::Direct | RelocationKind::Call | RelocationKind::Jump)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub target: Reference,
    pub addend: i32,
}

/// A step of DWARF call frame information. Registers have their DWARF numbers, and the frame's
/// address is the stack pointer before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwind {
    /// The frame's address is `register + offset`.
    Frame { register: u16, offset: u32 },
    /// The frame's address is `[register + slot] + offset`.
    FrameThrough { register: u16, slot: u8, offset: u8 },
    /// The caller's `register` is saved `depth` bytes below the frame's address.
    Saved { register: u16, depth: u32 },
    /// The caller's `register` is in place.
    Restored { register: u16 },
}

/// Something that disassembled code needs a name for.
#[derive(Clone, Copy, Debug)]
pub enum Mention {
    Reference(Reference),
    /// An offset in the same function.
    Code(u32),
}

/// The text of the instruction at an offset.
#[derive(Clone, Debug)]
pub struct Line {
    pub offset: u32,
    pub text: String,
    /// One, and one more for each access of memory, unless the processor's table knows better.
    pub cost: u32,
}
