//! The sizes that a valid module stays within, so that later stages need no checks of their own.

/// How deep brackets, layouts and data literals may nest.
pub const MAX_NESTING: usize = 256;

pub const MAX_ALIGN: u32 = 1 << 16;

/// One function's stack slots and by-value structs take less than this.
pub const FRAME_BYTES: u64 = 1 << 30;

/// The data that one module stores in its object file takes less than this.
pub const DATA_BYTES: u64 = 1 << 31;

/// The most references in one function's addressable frames.
pub const FRAME_REFERENCES: usize = 1024;

/// The most bytes of a heap object that is allocated inline. A larger one is never moved.
pub const SMALL_OBJECT_BYTES: u64 = 8192;

/// The most fields of a `make_tagged`, so that its object is a small one.
pub const TAGGED_FIELDS: usize = 1000;

/// The most bytes of a heap record, which is anything but an array of one scalar type.
pub const RECORD_BYTES: u64 = 1 << 20;

/// How deep CIR's functions, prompts and handlers may nest. It leaves the printer some brackets for `if`.
pub const NESTED_FUNCTIONS: usize = 200;

/// The most parameters, and results, of a closure or a tag in CIR, and of a top-level function.
/// Lowering adds more.
pub const CLOSURE_VALUES: usize = 512;
pub const CIR_FUNCTION_VALUES: usize = 1000;

/// The most handlers of a prompt in CIR.
pub const HANDLERS: usize = 256;

/// The most fields of a constructor, and the most values that one function's nested ones capture.
/// So any of them, and any closure, is a record within [`RECORD_BYTES`].
pub const CIR_FIELDS: usize = 100_000;

/// How deep alias classes lie within each other.
pub const CLASS_DEPTH: usize = 64;
