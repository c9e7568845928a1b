//! The `%` names of one function. Values and blocks share them, and either may be used first.

use super::Operand;
use crate::cursor::Ident;
use crate::emit::{Parts, copy_parts};
use crate::types::{TypeId, Types};
use crate::{Result, fail};
use rustc_hash::FxHashMap;
use xlower_ir::entity::EntityRef;
use xlower_ir::{Block, Function, List, Loc, Name, Pool, Replacements, Value};

#[derive(Clone, Copy, Default)]
enum Local {
    #[default]
    Unseen,
    Value {
        ty: TypeId,
        parts: List,
    },
    /// A value that is used but not defined yet. Its parts are placeholders.
    Awaited {
        ty: TypeId,
        parts: List,
    },
    /// It is defined once it is placed.
    Block(Block),
    /// The first block, which nothing may lead to.
    Entry,
}

#[derive(Default)]
pub struct Locals<'t> {
    numbered: Vec<Local>,
    named: FxHashMap<Ident<'t>, Local>,
    /// Numbers may be sparse. Those from here on are hashed like names.
    dense_limit: usize,
    /// What the next value or block without a name is called.
    next_number: u32,
    parts: Pool<Value>,
    early_uses: Vec<(Ident<'t>, Loc)>,
    replacements: Replacements,
}

impl<'t> Locals<'t> {
    /// Starts on a body of `length` bytes.
    pub fn reset(&mut self, length: usize) {
        self.numbered.clear();
        // Clearing takes time for each slot, which a small function after a large one must not pay.
        self.named.clear();
        self.named.shrink_to(length.max(1024));
        self.parts.clear();
        (self.dense_limit, self.next_number) = (length, 0);
    }

    #[inline]
    fn slot(&mut self, name: Ident<'t>) -> &mut Local {
        match name {
            Ident::Number(number) if (number as usize) < self.dense_limit => {
                if self.numbered.len() <= number as usize {
                    self.numbered.resize(number as usize + 32, Local::Unseen);
                }
                &mut self.numbered[number as usize]
            }
            _ => self.named.entry(name).or_default(),
        }
    }

    #[inline]
    fn name_or_next(&mut self, name: Option<Ident<'t>>) -> Ident<'t> {
        let name = name.unwrap_or(Ident::Number(self.next_number));
        if let Ident::Number(number) = name {
            self.next_number = number.wrapping_add(1);
        }
        name
    }

    #[inline]
    pub fn value(
        &mut self,
        name: Ident<'t>,
        ty: TypeId,
        loc: Loc,
        types: &Types,
        function: &mut Function,
    ) -> Result<Parts> {
        let parts = match *self.slot(name) {
            Local::Value { ty: own, parts } | Local::Awaited { ty: own, parts } if own == ty => parts,
            Local::Value { ty: own, .. } | Local::Awaited { ty: own, .. } => {
                let (own, wanted) = (types.show(own), types.show(ty));
                return fail(loc, format_args!("`%{name}` has type `{own}`, but is used as `{wanted}`"));
            }
            Local::Unseen => {
                let parts =
                    self.parts.add(types.part_types(ty).into_iter().map(|ty| function.placeholder(ty)));
                *self.slot(name) = Local::Awaited { ty, parts };
                self.early_uses.push((name, loc));
                parts
            }
            Local::Block(_) | Local::Entry => {
                return fail(loc, format_args!("`%{name}` is a block, not a value"));
            }
        };
        Ok(copy_parts(&self.parts[parts]))
    }

    /// Binds a name. Those parts whose ids are from `first_new` on were made for it, and take the name.
    #[inline]
    pub fn define(
        &mut self,
        name: Option<Ident<'t>>,
        operand: &Operand,
        first_new: usize,
        loc: Loc,
        function: &mut Function,
    ) -> Result<()> {
        let name = self.name_or_next(name);
        let parts = self.parts.add(operand.parts.iter().copied());
        match std::mem::replace(self.slot(name), Local::Value { ty: operand.ty, parts }) {
            Local::Unseen => {}
            Local::Awaited { ty, parts: placeholders } if ty == operand.ty => {
                for (&placeholder, &part) in self.parts[placeholders].iter().zip(&operand.parts) {
                    // Unreachable code may define a value as itself.
                    let is_circular = self.replacements.resolve(part) == placeholder;
                    let part = if is_circular { function.constant(function.ty(part), 0) } else { part };
                    self.replacements.insert(placeholder, part);
                }
            }
            Local::Awaited { .. } => {
                return fail(loc, format_args!("`%{name}` is used above with another type"));
            }
            Local::Block(block) if !function.is_placed(block) => {
                return fail(loc, format_args!("`%{name}` is used above as a block"));
            }
            _ => return defined_twice(name, loc),
        }
        let name = lir_name(name, function);
        for &part in operand.parts.iter().filter(|part| part.index() >= first_new) {
            if function.bits(part).is_none() {
                function.set_value_name(part, name);
            }
        }
        Ok(())
    }

    /// The block that a branch or a `blockaddress` names.
    pub fn block(&mut self, name: Ident<'t>, loc: Loc, function: &mut Function) -> Result<Block> {
        match *self.slot(name) {
            Local::Block(block) => Ok(block),
            Local::Unseen => {
                let block = function.create_block();
                *self.slot(name) = Local::Block(block);
                self.early_uses.push((name, loc));
                Ok(block)
            }
            Local::Entry => fail(loc, "nothing may lead to the entry block"),
            _ => fail(loc, format_args!("`%{name}` is a value, not a block")),
        }
    }

    /// The block that a `phi` names.
    pub fn predecessor(&mut self, name: Ident<'t>, loc: Loc, function: &mut Function) -> Result<Block> {
        if matches!(self.slot(name), Local::Entry) {
            Ok(function.entry())
        } else {
            self.block(name, loc, function)
        }
    }

    pub fn define_entry(&mut self, name: Option<Ident<'t>>, loc: Loc, function: &mut Function) -> Result<()> {
        let name = self.name_or_next(name);
        match std::mem::replace(self.slot(name), Local::Entry) {
            Local::Unseen => {}
            Local::Block(_) => return fail(loc, "the entry block cannot have its address taken"),
            _ => return defined_twice(name, loc),
        }
        label(function.entry(), name, loc, function);
        Ok(())
    }

    /// Places a block at the end of the function.
    pub fn define_block(
        &mut self,
        name: Option<Ident<'t>>,
        loc: Loc,
        function: &mut Function,
    ) -> Result<Block> {
        let name = self.name_or_next(name);
        let block = self.predecessor(name, loc, function)?;
        if function.is_placed(block) {
            return defined_twice(name, loc);
        }
        function.append_block(block);
        label(block, name, loc, function);
        Ok(block)
    }

    /// Checks that every name that was used got its definition.
    pub fn check_defined(&mut self, function: &Function) -> Result<()> {
        for index in 0..self.early_uses.len() {
            let (name, loc) = self.early_uses[index];
            match *self.slot(name) {
                Local::Value { .. } => {}
                Local::Block(block) if function.is_placed(block) => {}
                _ => return fail(loc, format_args!("`%{name}` is not defined")),
            }
        }
        self.early_uses.clear();
        Ok(())
    }

    /// Swaps out the placeholders.
    pub fn finish(&mut self, function: &mut Function) -> Result<()> {
        self.check_defined(function)?;
        self.replacements.apply(function);
        Ok(())
    }
}

fn label(block: Block, name: Ident, loc: Loc, function: &mut Function) {
    let name = lir_name(name, function);
    function.set_block_name(block, name);
    function.set_block_loc(block, loc);
}

#[inline]
fn lir_name(name: Ident, function: &mut Function) -> Name {
    match name {
        Ident::Number(number) => Name::number(number).unwrap_or(Name::NONE),
        Ident::Text("") => Name::NONE,
        Ident::Text(text) => function.add_name(text),
    }
}

fn defined_twice<T>(name: Ident, loc: Loc) -> Result<T> {
    fail(loc, format_args!("`%{name}` is defined twice"))
}
