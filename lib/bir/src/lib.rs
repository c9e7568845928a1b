//! BIR, the abstract machine: a call is a terminator that names its resume block, and frames are implicit.

mod lower_calls;
mod verify;

pub use lower_calls::lower_calls;
pub use verify::verify;
