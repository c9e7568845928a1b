//! What can go wrong in adding code, and in running it.

use xlower_ir::{Loc, TrapCause};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JitError {
    /// The code trapped. The JIT is as usable as before.
    #[error("trap: {}", .0.message())]
    Trap(TrapCause),
    /// The trap of a `control` whose tag, named here, nothing handles.
    #[error("trap: no prompt handles {0}")]
    NoPrompt(String),
    #[error("no module or library defines `@{name}`")]
    Undefined { name: String, loc: Option<Loc> },
    /// The name is taken, or what has it is of another kind or signature.
    #[error("`@{name}` {problem}")]
    Conflict { name: String, problem: &'static str, loc: Option<Loc> },
    /// What was to give a function on demand has failed.
    #[error("there is no code for `@{name}`: {cause}")]
    Generator { name: String, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("the module has been removed")]
    Removed,
    /// The call that is waiting for the generator has left the heap where no other code can use it.
    #[error("a generator cannot run code, or remove any")]
    InGenerator,
    /// The system has refused, or memory cannot hold the module as it is.
    #[error(transparent)]
    System(#[from] std::io::Error),
}

impl JitError {
    /// Where the module names the symbol at fault.
    pub fn loc(&self) -> Option<Loc> {
        match *self {
            JitError::Undefined { loc, .. } | JitError::Conflict { loc, .. } => loc,
            _ => None,
        }
    }

    pub(crate) fn undefined(name: &str) -> JitError {
        JitError::Undefined { name: name.to_owned(), loc: None }
    }

    pub(crate) fn conflict(name: &str, problem: &'static str) -> JitError {
        JitError::Conflict { name: name.to_owned(), problem, loc: None }
    }

    pub(crate) fn of_c(name: &str) -> JitError {
        JitError::conflict(name, "belongs to C, and is not declared so")
    }

    pub(crate) fn at(mut self, place: Loc) -> JitError {
        if let JitError::Undefined { loc, .. } | JitError::Conflict { loc, .. } = &mut self {
            *loc = Some(place);
        }
        self
    }
}
