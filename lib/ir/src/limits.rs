//! The sizes that a valid module stays within, so that later stages need no checks of their own.

/// How deep brackets, layouts and data literals may nest.
pub const MAX_NESTING: usize = 256;

pub const MAX_ALIGN: u32 = 1 << 16;

/// The most that a Cbx function can align the arguments of a C call, since its frame has a fixed size.
pub const CBX_ARGUMENT_ALIGN: u32 = 16;

/// One function's stack slots and by-value structs take less than this.
pub const FRAME_BYTES: u64 = 1 << 30;

/// The data that one module stores in its object file takes less than this.
pub const DATA_BYTES: u64 = 1 << 31;
