//! Random CIR programs. Whatever the passes and the code generator make of one must end as its text does
//! in the interpreter.
//!
//! Every function and resumption burns fuel, so they all end. The type of a function says which tags it
//! may send, and a caller that lacks a prompt for one makes it. So only a program that is meant to traps.
//! Half of the programs are [`lean`] instead.

mod control;
mod flow;
mod functions;
mod handlers;
mod lean;
mod module;
mod operands;
mod statements;
mod storage;
mod types;
mod writer;

pub use self::module::generate;
