//! What a `push_prompt` installs.

use crate::Symbol;

crate::id_types! {
    /// A [`Prompt`] in [`crate::Module::prompts`].
    PromptId "prompt";
}

/// The instruction's arguments are the key, then the environment, then the body's arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prompt {
    /// The function that runs under the prompt. Its results are the prompt's answer.
    pub body: Symbol,
    /// How many values each handler is given ahead of its other arguments.
    pub environment: usize,
    /// Whether a continuation captured up to this prompt may be resumed more than once.
    pub multi: bool,
    pub handlers: Vec<Handler>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handler {
    pub tag: Symbol,
    pub kind: HandlerKind,
    pub function: Symbol,
}

crate::keyword_enum! {
    HandlerKind {
        /// `(environment…, sent…) -> answer`, after the frames up to the prompt are dropped.
        Abort "abort",
        /// `(environment…, sent…) -> what the tag gets back`, on top of the stack, like a call.
        InPlace "in_place",
        /// `(environment…, continuation: ref, sent…) -> answer`, outside the prompt.
        Capture "capture",
    }
}
