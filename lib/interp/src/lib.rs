//! The reference interpreter for all three levels. It does what the manual says in the most direct way,
//! and shares nothing with the runtime or the lowerings, so that each is a check on the other.
//!
//! The program lives in this process, at real addresses, and calls real C. So running it is like
//! `exec`: it owns the process from then on, and can do whatever C can. That is also the limit of
//! what the `unsafe` blocks here promise. They are all in `memory`, `foreign` and `process`.

mod calls;
mod control;
mod execute;
mod foreign;
mod heap;
mod lexical;
mod machine;
mod memory;
mod process;
mod stack;
mod symbols;
mod variadic;
mod vectors;

pub use process::{run, run_and_return};

use std::ffi::{CString, OsString};
use std::fmt;
use xlower_ir::{Loc, SourcePos, TrapCause};

pub struct Options {
    /// For `main`, starting with the program's name.
    pub arguments: Vec<CString>,
    /// Where to look for `extern` symbols, before the C library.
    pub libraries: Vec<OsString>,
    /// The most bytes of live objects.
    pub heap_limit: u64,
    /// Tells the user why the program stopped. It cannot be given back, as C frames may be in the way.
    pub report: Box<dyn Fn(&Stop) + Sync>,
}

impl Options {
    pub const DEFAULT_HEAP_LIMIT: u64 = 4 << 30;
}

/// Why the program cannot go on, and where.
#[derive(Debug)]
pub struct Stop {
    pub fault: Fault,
    /// Of the instruction or the symbol at fault, if one is.
    pub loc: Option<Loc>,
    pub position: Option<SourcePos>,
}

#[derive(Debug)]
pub enum Fault {
    Trap(TrapCause),
    /// The trap of a `capture_cont` whose tag, named here, nothing handles.
    NoPrompt(&'static str),
    /// The program did something that the manual leaves undefined.
    Undefined(String),
    /// The program may be right, but the interpreter cannot run it.
    Refused(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Fault::Trap(cause) => write!(f, "trap: {}", cause.message()),
            Fault::NoPrompt(tag) => write!(f, "trap: no prompt handles {tag}"),
            Fault::Undefined(what) => write!(f, "undefined behavior: {what}"),
            Fault::Refused(why) => write!(f, "error: {why}"),
        }
    }
}

type Result<T = ()> = std::result::Result<T, Fault>;

/// Values, each as its bits, zero-extended.
type Words = smallvec::SmallVec<[u64; 8]>;

fn undefined<T>(what: impl Into<String>) -> Result<T> {
    Err(Fault::Undefined(what.into()))
}

fn unsupported<T>(what: impl fmt::Display) -> Result<T> {
    Err(Fault::Refused(format!("the interpreter does not support {what}")))
}
