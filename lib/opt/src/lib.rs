//! Passes that improve a function without changing what it does, and the analyses that they share.

pub mod aggregates;
mod alias;
pub mod cfg;
pub mod constants;
pub mod dce;
pub mod dead_params;
pub mod dead_symbols;
pub mod divisions;
pub mod graph;
pub mod inline;
pub mod loops;
pub mod objects;
pub mod recursion;
pub mod redefine;
pub mod remove_unreachable;
pub mod resumptions;
pub mod simplify;
pub mod ssa;
pub mod tail_loops;
mod traits;
