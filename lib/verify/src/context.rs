//! The function under check, and how messages name its parts.

use crate::references::References;
use crate::{Check, require};
use std::fmt::Display;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{
    Attr, Block, Convention, Function, Inst, LayoutId, Level, Loc, Module, Param, Role, Signature, Spelling,
    Symbol, SymbolKind, Type, Value, ValueDef, ValueType, counted,
};

pub struct Context<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub signature: &'a Signature,
    /// For a nested function, its parent and the `fun` there.
    pub(crate) definition: Option<(&'a Function, Inst)>,
    pub(crate) references: &'a SecondaryMap<LayoutId, References>,
}

impl Context<'_> {
    #[inline]
    pub fn is_c_function(&self) -> bool {
        self.signature.convention == Convention::C
    }

    pub fn function_name(&self) -> String {
        match self.definition {
            Some((parent, definition)) => nested_name(self.module, parent, definition),
            None => symbol_name(self.module, self.function.symbol()),
        }
    }

    pub fn function_loc(&self) -> Loc {
        match self.definition {
            Some((parent, definition)) => parent.loc(definition),
            None => self.module.symbol(self.function.symbol()).loc,
        }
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
            Spelling::Unnamed
                if self.module.level == Level::Cir
                    && matches!(self.function.def(value), ValueDef::Param(block) if block != self.function.entry()) =>
            {
                "the call's result".to_owned()
            }
            Spelling::Unnamed => "an unnamed value".to_owned(),
            name => format!("`%{name}`"),
        }
    }

    pub fn callee_name(&self, call: Inst) -> String {
        match self.function.data(call).attr {
            Attr::Symbol(callee) => symbol_name(self.module, callee),
            Attr::Prompt(prompt) => symbol_name(self.module, self.module.prompts[prompt].body),
            Attr::Type(_) if let Some(&callee) = self.function.args(call).first() => self.value_name(callee),
            Attr::None => "the prompt".to_owned(),
            _ if self.function.data(call).opcode.callee_type() == Type::Ref => "the continuation".to_owned(),
            _ => "the callee".to_owned(),
        }
    }

    /// Checks a value's type. `user` names what takes it, and runs only for an error.
    #[inline]
    pub fn expect_type<D: Display>(
        &self,
        loc: Loc,
        value: Value,
        ty: impl Into<ValueType>,
        user: impl Fn() -> D,
    ) -> Check {
        let ty = ty.into();
        require!(
            self.module.fits(self.function, value, ty),
            loc,
            "{} has type `{}`, but {} needs `{}`",
            self.value_name(value),
            self.module.describe(self.function.value_type(value)),
            user(),
            self.module.describe(ty)
        );
        Ok(())
    }

    /// Checks the number and types of a list of arguments.
    #[inline]
    pub fn expect_types<D: Display>(
        &self,
        loc: Loc,
        values: &[Value],
        types: impl ExactSizeIterator<Item: Into<ValueType>>,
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

/// For the function that a `fun` defines.
pub fn nested_name(module: &Module, parent: &Function, definition: Inst) -> String {
    match parent.nested(definition).map(|id| module.nested[id].role) {
        Some(Role::Body { .. }) => "the prompt's body".to_owned(),
        Some(Role::Handler { tag, .. }) => format!("the handler of {}", symbol_name(module, tag)),
        _ => format!("`%{}`", parent.value_name(parent.result(definition))),
    }
}

#[inline]
pub fn types(params: &[Param]) -> impl ExactSizeIterator<Item = ValueType> {
    params.iter().map(|param| param.value_type())
}

pub fn type_list(module: &Module, types: impl Iterator<Item = ValueType>) -> String {
    format!("`({})`", types.map(|ty| module.describe(ty)).collect::<Vec<_>>().join(", "))
}
