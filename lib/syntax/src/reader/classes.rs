//! Alias classes: their declarations, and their mentions on accesses.

use super::{Reader, Result, fail};
use crate::lexer::Span;
use crate::scope::Scope;
use crate::syntax_error;
use xlower_ir::limits::CLASS_DEPTH;
use xlower_ir::{AliasClass, Inst, Loc, Opcode};

pub type Classes<'t> = Scope<'t, (AliasClass, Loc)>;

impl Reader<'_> {
    pub fn declare_class(&mut self, token: Span, parent: Option<Span>) -> Result {
        let (name, parent) = (self.name(token)?, parent.map(|parent| self.class(parent)).transpose()?);
        let Some(class) = self.module.alias_classes.declare(name.to_owned(), parent) else {
            return fail(token.loc(), format!("classes nest more than {CLASS_DEPTH} deep"));
        };
        let defined = self.classes.define(self.key(token)?, (class, token.loc()));
        defined.or_else(|(_, first)| self.defined_twice(token, first))
    }

    pub(super) fn classify(&mut self, access: Inst, token: Span) -> Result {
        let (opcode, class) = (self.body.function.data(access).opcode, self.class(token)?);
        if !matches!(opcode, Opcode::Load | Opcode::Store) {
            return fail(token.loc(), format!("`{opcode}` has no class; only `load` and `store` do"));
        }
        self.body.function.set_alias_class(access, class);
        Ok(())
    }

    fn class(&self, token: Span) -> Result<AliasClass> {
        self.classes.get(self.key(token)?).map(|(class, _)| Ok(class)).unwrap_or_else(|| {
            let known = self.module.alias_classes.iter().map(|(_, class)| class.name.as_str());
            let hint = syntax_error::suggestion("#", self.name(token)?, known);
            fail(token.loc(), format!("`{}` is not declared{hint}", self.written(token)))
        })
    }
}
