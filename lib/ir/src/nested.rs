//! CIR's nested functions, among which are the bodies and handlers of prompts.
//!
//! Each is a [`Function`] of its own, which one `fun` instruction of its parent defines. What it uses
//! from outside, its *captures*, are that instruction's operands, and the parameters of its entry
//! block beyond those of its signature. The text leaves both out, and says the same by scope.
//!
//! The operands of a `fun` may be the results of any in its run of consecutive ones, which is recursion.

use crate::{Attr, Function, HandlerKind, Inst, Module, Symbol, Value};

crate::id_types! {
    /// A [`Nested`] function in [`Module::nested`].
    NestedId "nested";
}

#[derive(Clone, Debug)]
pub struct Nested {
    /// Its symbol is that of the top-level function around it.
    pub function: Function,
    pub role: Role,
}

/// A body or a handler is used once, by its `prompt`, whose operands are the key, the body and the handlers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Function,
    Body {
        multi: bool,
    },
    /// It takes the continuation, and then what was sent. Its kind may be left to the text.
    Handler {
        tag: Symbol,
        kind: Option<HandlerKind>,
    },
}

impl Function {
    /// The function that an instruction defines, if it is a `fun`.
    #[inline]
    pub fn nested(&self, inst: Inst) -> Option<NestedId> {
        match self.data(inst).attr {
            Attr::Nested(id) => Some(id),
            _ => None,
        }
    }

    /// Each `fun` instruction, and what it defines.
    pub fn definitions(&self) -> impl Iterator<Item = (Inst, NestedId)> {
        self.all_insts().filter_map(|inst| Some((inst, self.nested(inst)?)))
    }

    /// The body of a verified `prompt`, and then its handlers.
    pub fn prompt_parts(&self, prompt: Inst) -> impl Iterator<Item = NestedId> {
        let part = |&value| self.nested(self.def_inst(value)?);
        self.args(prompt)[1..].iter().map(move |value| part(value).expect("a verified prompt has its parts"))
    }
}

impl Module {
    /// The parameters of a function's signature, and its captures.
    pub fn split_params<'f>(&self, function: &'f Function) -> (&'f [Value], &'f [Value]) {
        function.params(function.entry()).split_at(self.signature(function.signature()).params.len())
    }
}
