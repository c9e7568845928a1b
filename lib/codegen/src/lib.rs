//! The code generator: one pipeline for every target.
//!
//! A function is legalized, selected, allocated, given a frame and a block order, and encoded. What
//! differs between machines comes from a [`Target`]'s tables, and nothing here asks which it has.

mod encode;
mod flow;
mod frame;
mod layout;
mod legalize;
mod lines;
mod notes;
mod pipeline;
mod prepare;
mod queue;
mod select;

mod target;

pub use encode::{Buffer, Emit, Encode, Filling, Finished, Stretchy};
pub use frame::{Frame, PROBE_INTERVAL};
pub use layout::{Label, Layout, Step};
pub use legalize::{Expander, Expansion, Outcome, expand, vector};
pub use lines::{Landmark, Locate};
pub use pipeline::{Compiler, Options, Output, Stage, Unit};
pub use queue::Queue;
pub use select::{Arg, Cost, MemoryOperand, Rule, Selector, Variadic, parts};
pub use target::{Abi, CommonOps, Piece, Pieces, Structs, Target, Way, scalars};
