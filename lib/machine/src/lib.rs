//! The code generator's own representations, which serve every target: machine instructions over
//! virtual registers, what the allocator adds to them, and the finished code.

mod allocation;
mod compiled;
mod function;
mod inst;
mod isa;
mod lines;
mod print;
mod register;

pub use allocation::{Allocation, Location, Move, StackMap};
pub use compiled::{
    CompiledFunction, JumpTable, Line, Literal, Mention, Note, Reference, Relocation, RelocationKind, Unwind,
};
pub use function::{
    Constant, EdgeId, Loop, LoopId, MBlock, MBlockData, MEdge, MachineFunction, RETURN_ADDRESS, STACK_ALIGN,
    SlotData, SlotId, TableId, VReg, VRegData,
};
pub use inst::{Base, Cond, MInst, MOp, Memory, Operand, Role, Width};
pub use isa::{Isa, MOpInfo, Traits, roles};
pub use lines::{LineRow, LineTable};
pub use print::Listing;
pub use register::{Class, Reg, RegSet};
