//! CIR's heap types, and the declarations of data types.

use super::{Reader, Result, fail};
use crate::lexer::Span;
use crate::scope;
use crate::syntax_error::suggestion;
use rustc_hash::FxHashMap;
use xlower_ir::limits::MAX_NESTING;
use xlower_ir::{
    Constructor, DataField, DataType, HeapType, HeapTypes, Level, Loc, Member, Promises, Signature, ValueType,
};

#[derive(Default)]
pub struct WrittenTypes<'t> {
    by_name: FxHashMap<&'t str, Mention>,
    /// Whether the outline has been read, so that every type is known.
    is_complete: bool,
    constructors: FxHashMap<&'t str, Constructor>,
    members: FxHashMap<(Constructor, &'t str), Member>,
    /// The type being declared, and the fields of its next constructor.
    declaring: Option<DataType>,
    fields: Vec<(Option<Span>, DataField)>,
    /// The parameters and results of the function types that are open.
    listed: Vec<ValueType>,
    depth: usize,
}

/// A type may be used before its declaration.
#[derive(Clone, Copy)]
struct Mention {
    id: DataType,
    /// Of its declaration, or else of its first use.
    token: Span,
    is_declared: bool,
}

impl Reader<'_> {
    pub(super) fn require_cir(&self, loc: Loc, what: impl std::fmt::Display) -> Result {
        match self.module.level {
            Level::Cir => Ok(()),
            level => fail(loc, format!("{what} belongs to CIR, not to {}", level.name().to_uppercase())),
        }
    }

    /// Types nest without brackets, so the lexer's limit does not bound the parser's recursion in them.
    pub fn open_type(&mut self, token: Span) -> Result {
        self.require_cir(token.loc(), "this type")?;
        self.types.depth += 1;
        if self.types.depth > MAX_NESTING {
            return fail(token.loc(), format!("types nest more than {MAX_NESTING} deep"));
        }
        Ok(())
    }

    pub fn close_type(&mut self, ty: HeapType) -> ValueType {
        self.types.depth -= 1;
        self.module.types.intern(ty)
    }

    pub fn list_type(&mut self, ty: ValueType) {
        self.types.listed.push(ty);
    }

    /// Takes the last types that were listed.
    pub fn listed_signature(
        &mut self,
        promise: Option<Span>,
        params: u32,
        results: u32,
    ) -> Result<xlower_ir::SigId> {
        let listed = &mut self.types.listed;
        let mut types = listed.split_off(listed.len() - (params + results) as usize);
        let results = types.split_off(params as usize);
        let signature = Signature { promises: self.promise(promise)?, ..Signature::cbx(types, results) };
        Ok(self.module.intern_signature(&signature))
    }

    /// The word after `fun`.
    pub(super) fn promise(&self, word: Option<Span>) -> Result<Promises> {
        let Some(word) = word else { return Ok(Promises::empty()) };
        let written = self.written(word);
        match Promises::from_keyword(written).filter(|&promise| Promises::CONTROL.contains(promise)) {
            Some(promise) => self.require_cir(word.loc(), "a function's promise").map(|()| promise),
            None => {
                fail(word.loc(), format!("a function may be `oneshot` or `nocontrol`, but not `{written}`"))
            }
        }
    }

    pub fn named_type(&mut self, token: Span) -> Result<ValueType> {
        self.require_cir(token.loc(), "a data type")?;
        let mention = self.mention(token)?;
        if self.types.is_complete && !mention.is_declared {
            return self.undeclared_type(token);
        }
        Ok(self.module.types.intern(HeapType::Data(mention.id)))
    }

    fn mention(&mut self, token: Span) -> Result<Mention> {
        let (name, types) = (self.name(token)?, &mut self.module.types);
        let first = || Mention { id: types.declare(name.to_owned()), token, is_declared: false };
        Ok(*self.types.by_name.entry(name).or_insert_with(first))
    }

    fn undeclared_type<T>(&self, token: Span) -> Result<T> {
        let (name, written) = (self.name(token)?, self.written(token));
        if self.structs.find(name).is_some() {
            let message =
                format!("`{written}` is a struct, which only a later C signature can have as a type");
            return fail(token.loc(), message);
        }
        let declared = self.types.by_name.iter().filter(|(_, mention)| mention.is_declared);
        let hint = suggestion("$", name, declared.map(|(&name, _)| name));
        fail(token.loc(), format!("the type `{written}` is not declared{hint}"))
    }

    /// Comes after the outline.
    pub(super) fn complete_types(&mut self) -> Result {
        self.types.is_complete = true;
        let mut mentions: Vec<_> = self.types.by_name.iter().collect();
        mentions.sort_by_key(|(_, mention)| mention.token.loc());
        mentions.into_iter().try_for_each(|(name, mention)| match self.structs.find(name) {
            _ if !mention.is_declared => self.undeclared_type(mention.token),
            Some((_, other)) => self.defined_twice(mention.token, other),
            None => Ok(()),
        })
    }

    pub fn declare_type(&mut self, token: Span) -> Result<Span> {
        self.require_cir(token.loc(), "`type`")?;
        let Mention { id, token: first, is_declared } = self.mention(token)?;
        if is_declared {
            return self.defined_twice(token, first.loc());
        }
        self.types.by_name.insert(self.name(token)?, Mention { id, token, is_declared: true });
        self.types.declaring = Some(id);
        Ok(token)
    }

    pub fn add_data_field(&mut self, mutable: Option<Span>, token: Option<Span>, ty: ValueType) -> Result {
        let name = token.map(|token| self.name(token)).transpose()?;
        if let Some(token) =
            token.filter(|_| name.is_some_and(|name| name.bytes().all(|c| c.is_ascii_digit())))
        {
            return fail(token.loc(), "a field's name cannot be a number, which would mean its position");
        }
        self.types
            .fields
            .push((token, DataField { name: name.map(str::to_owned), ty, mutable: mutable.is_some() }));
        Ok(())
    }

    pub fn add_constructor(&mut self, token: Span) -> Result {
        let (name, of) = (self.name(token)?, self.types.declaring.expect("the grammar opened a type"));
        if let Some(&first) = self.types.constructors.get(name) {
            return self.defined_twice(token, self.module.types.constructor(first).loc);
        }
        if self.module.types.data_type(of).constructors.len() == HeapTypes::MOST_CONSTRUCTORS {
            return fail(
                token.loc(),
                format!("a type has at most {} constructors", HeapTypes::MOST_CONSTRUCTORS),
            );
        }
        let (tokens, fields): (Vec<_>, Vec<_>) = self.types.fields.drain(..).unzip();
        let constructor = self.module.types.add_constructor(of, name.to_owned(), token.loc(), fields);
        self.types.constructors.insert(name, constructor);
        for (&token, &member) in tokens.iter().zip(&self.module.types.constructor(constructor).members) {
            let Some(token) = token else { continue };
            if let Some(first) = self.types.members.insert((constructor, self.name(token)?), member) {
                let first = tokens[self.module.types.member(first).index as usize].unwrap_or(token);
                return self.defined_twice(token, first.loc());
            }
        }
        Ok(())
    }

    pub(super) fn constructor(&self, token: Span) -> Result<Constructor> {
        let name = self.name(token)?;
        self.types.constructors.get(name).copied().map(Ok).unwrap_or_else(|| {
            let hint = suggestion("$", name, self.types.constructors.keys().copied());
            fail(token.loc(), format!("`{}` is not a constructor{hint}", self.written(token)))
        })
    }

    /// A field, by name or by number.
    pub(super) fn member(&self, constructor: Span, field: Span) -> Result<Member> {
        let (of, name) = (self.constructor(constructor)?, self.name(field)?);
        let found = match scope::number(name.as_bytes()) {
            Some(index) => self.module.types.constructor(of).members.get(index as usize),
            None => self.types.members.get(&(of, name)),
        };
        found.copied().map(Ok).unwrap_or_else(|| {
            let hint =
                suggestion("", name, self.module.types.fields(of).filter_map(|field| field.name.as_deref()));
            fail(
                field.loc(),
                format!("`{}` has no field `{}`{hint}", self.written(constructor), self.written(field)),
            )
        })
    }
}
