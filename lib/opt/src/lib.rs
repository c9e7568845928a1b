//! Passes that improve a function without changing what it does. Each runs at every level.

pub mod dce;
pub mod remove_unreachable;
pub mod ssa;
