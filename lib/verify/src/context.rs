//! The function under check, and how messages name its parts.

use crate::references::References;
use crate::{Check, require};
use std::fmt::Display;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{
    Attr, Block, Convention, Function, Inst, LayoutId, Loc, Module, Param, Signature, Spelling, Symbol,
    SymbolKind, Type, Value, counted,
};

pub struct Context<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub signature: &'a Signature,
    pub(crate) references: &'a SecondaryMap<LayoutId, References>,
}

impl Context<'_> {
    #[inline]
    pub fn is_c_function(&self) -> bool {
        self.signature.convention == Convention::C
    }

    pub fn function_name(&self) -> String {
        symbol_name(self.module, self.function.symbol())
    }

    pub fn function_loc(&self) -> Loc {
        self.module.symbol(self.function.symbol()).loc
    }

    pub fn block_name(&self, block: Block) -> String {
        match self.function.block_name(block) {
            Spelling::Unnamed if block == self.function.entry() => "the entry block".to_owned(),
            Spelling::Unnamed => "an unnamed block".to_owned(),
            name => format!("`^{name}`"),
        }
    }

    pub fn value_name(&self, value: Value) -> String {
        match self.function.value_name(value) {
            Spelling::Unnamed if self.function.bits(value).is_some() => "a literal".to_owned(),
            Spelling::Unnamed => "an unnamed value".to_owned(),
            name => format!("`%{name}`"),
        }
    }

    pub fn callee_name(&self, call: Inst) -> String {
        match self.function.data(call).attr {
            Attr::Symbol(callee) => symbol_name(self.module, callee),
            Attr::Prompt(prompt) => symbol_name(self.module, self.module.prompts[prompt].body),
            _ if self.function.data(call).opcode.callee_type() == Type::Ref => "the continuation".to_owned(),
            _ => "the callee".to_owned(),
        }
    }

    /// Checks a value's type. `user` names what takes it, and runs only for an error.
    #[inline]
    pub fn expect_type<D: Display>(&self, loc: Loc, value: Value, ty: Type, user: impl Fn() -> D) -> Check {
        let actual = self.function.ty(value);
        require!(
            actual == ty,
            loc,
            "{} has type `{actual}`, but {} needs `{ty}`",
            self.value_name(value),
            user()
        );
        Ok(())
    }

    /// Checks the number and types of a list of arguments.
    #[inline]
    pub fn expect_types<D: Display>(
        &self,
        loc: Loc,
        values: &[Value],
        types: impl ExactSizeIterator<Item = Type>,
        noun: &str,
        user: impl Fn() -> D,
    ) -> Check {
        let (given, needed) = (values.len(), types.len());
        require!(given == needed, loc, "{} takes {}, not {given}", user(), counted(needed, noun));
        values.iter().zip(types).try_for_each(|(&value, ty)| self.expect_type(loc, value, ty, &user))
    }
}

pub fn symbol_name(module: &Module, symbol: Symbol) -> String {
    let data = module.symbol(symbol);
    let sigil = if matches!(data.kind, SymbolKind::Tag { .. }) { "" } else { "@" };
    format!("`{sigil}{}`", data.name())
}

#[inline]
pub fn types(params: &[Param]) -> impl ExactSizeIterator<Item = Type> {
    params.iter().map(|param| param.ty)
}

pub fn type_list(types: impl Iterator<Item = Type>) -> String {
    format!("`({})`", types.map(Type::name).collect::<Vec<_>>().join(", "))
}
