//! Inline x86-64 assembly in Intel syntax: an assembler, and the rules that a block must keep.
//!
//! No instruction is listed here. [`names`] indexes iced's tables when the first block needs them,
//! [`parse`] reads a line, [`encode`] tries each form of its mnemonic and keeps the shortest, and
//! [`layout`] sizes the jumps. Every encoding is decoded again, and [`contract`] and the callers work
//! from that, so they reason about what the processor will run.

mod contract;
mod encode;
mod layout;
mod names;
mod operand;
mod parse;

pub use contract::{Contract, check};
pub use layout::{Assembled, Step, assemble};

/// The error is a message about the current line.
type LineResult<T> = Result<T, String>;
