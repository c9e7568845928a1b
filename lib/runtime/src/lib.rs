//! The runtime, which is written in LIR and compiled into each object that needs it, and what
//! generated code must know about it.

pub mod descriptor;
mod helpers;

pub use helpers::{Helper, Helpers};

/// The runtime's text. Each entry point is weak, so the copies in separate objects merge.
pub const SOURCE: &str = concat!(
    include_str!("trap.lir"),
    include_str!("context.lir"),
    include_str!("frames.lir"),
    include_str!("trace.lir"),
    include_str!("heap.lir"),
    include_str!("roots.lir"),
    include_str!("loans.lir"),
    include_str!("prompts.lir"),
    include_str!("capture.lir"),
    include_str!("host.lir"),
);

/// Starts the name of each symbol that the runtime defines.
pub const PREFIX: &str = "xlower.";

/// Declares the offsets of those fields of a runtime struct that generated code touches, and lists
/// them for a test to compare with the struct.
macro_rules! fields {
    ($($name:ident = $offset:literal,)*) => {
        $(pub const $name: i32 = $offset;)*
        pub const FIELDS: &[(&str, i32)] = &[$((stringify!($name), $offset)),*];
    };
}

/// What a host that runs code in its own process uses. `host.lir` says what each is.
pub mod host {
    pub const TRY: &str = "xlower.v1.try";
    pub const NO_CODE_TRAP: &str = "xlower.v1.no_code";
    pub const SETTLE: &str = "xlower.v1.settle";
    pub const FREE_IDLE: &str = "xlower.v1.free_idle";
    pub const FREE_LATER: &str = "xlower.v1.free_later";
    pub const CURRENT: &str = "xlower.v1.current";

    /// The causes that `try` reports besides those of [`xlower_ir::TrapCause`].
    pub const NO_PROMPT: i32 = -1;
    pub const NO_CODE: i32 = -2;
}

pub mod context {
    fields! {
        STACK_LIMIT = 8,
        IDLE_STACK = 16,
        EXIT = 24,
        PROMPT = 32,
        HEAP_POINTER = 40,
        HEAP_LIMIT = 48,
        REMEMBERED = 56,
        REMEMBERED_LIMIT = 64,
        HIDING_MARKER = 72,
        FRAME_BARRIER = 80,
        C_BARRIER = 88,
        BUFFER = 96,
        GLOBALS = 8288,
    }

    /// An object is young if it lies less than this far above the context.
    pub const YOUNG_SPAN: u64 = (1 << 31) - 1;
}

/// The start of a prompt, a hiding marker or a barrier on the stack.
pub mod record {
    fields! {
        LINK = 0,
        END = 4,
        HANDLERS = 8,
        EXTRA = 16,
    }
}

/// An entry of a prompt's table.
pub mod handler {
    fields! {
        TAG = 0,
        CODE = 8,
        IN_PLACE = 16,
    }

    pub const WORDS: usize = 3;
}

pub mod continuation {
    fields! {
        INNERMOST = 0,
        OUTERMOST = 4,
        FRAMES = 8,
    }

    /// The tag of a continuation object.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum State {
        Multi,
        OneShot,
        Used,
    }
}
