//! Passes that improve a function without changing what it does. Each runs on BIR and LIR alike.

pub mod dce;
pub mod remove_unreachable;
