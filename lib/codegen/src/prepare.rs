//! Reshapes a function so that selection, which sees one block at a time, finds better code.
//! Nothing here is needed for correctness, and `-O0` skips it all.

mod branches;
mod sink;

pub use branches::BranchShaper;
pub use sink::Sinker;
