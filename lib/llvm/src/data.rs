//! Defines variables, aliases and the lists of constructors and destructors.

use crate::constants::{Constant, sign_extend};
use crate::globals::{Initializer, StartupList};
use crate::reader::Reader;
use crate::types::{Kind, TypeId};
use crate::{Result, fail, refuse};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use xlower_ir::{
    Body, Data, Layouts, Linkage, Literal, Loc, Module, Opcode, Place, Symbol, SymbolKind, Type,
};

/// `plus - minus + addend`: all that a relocation can express.
#[derive(Default)]
struct Relocatable {
    plus: Option<Place>,
    minus: Option<Place>,
    addend: i64,
}

impl Relocatable {
    fn number(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.addend)
    }

    fn negated(self) -> Relocatable {
        Relocatable { plus: self.minus, minus: self.plus, addend: self.addend.wrapping_neg() }
    }

    fn sum(self, other: Relocatable) -> Option<Relocatable> {
        let either = |a: Option<Place>, b: Option<Place>| (a.is_none() || b.is_none()).then(|| a.or(b));
        let (plus, minus) = (either(self.plus, other.plus)?, either(self.minus, other.minus)?);
        let addend = self.addend.wrapping_add(other.addend);
        Some(if plus == minus { addend.into() } else { Relocatable { plus, minus, addend } })
    }
}

impl From<i64> for Relocatable {
    fn from(addend: i64) -> Relocatable {
        Relocatable { addend, ..Relocatable::default() }
    }
}

/// The variable whose initializer is being translated.
#[derive(Clone, Copy)]
struct Owner {
    symbol: Symbol,
    loc: Loc,
}

impl<'t> Reader<'t> {
    pub fn define_variable(&mut self, variable: &Initializer, module: &mut Module) -> Result<()> {
        let &Initializer { symbol, ty, extent } = variable;
        self.cursor.seek(extent.start);
        let constant = self.constant(ty)?;
        let (section, align) = self.variable_properties(extent.end)?;
        let init = self.literal(ty, constant, Owner { symbol, loc: extent.start })?;
        let layout = self.layouts.of_type(ty, &self.types, &mut module.layouts);
        let data = module.symbol_mut(symbol);
        data.section = section;
        let align = align.unwrap_or_else(|| self.types.preferred_align(ty));
        data.min_align = (align > self.types[ty].align).then_some(align);
        data.body = Body::Data(Data { layout, init });
        Ok(())
    }

    /// The literal for the layout that [`crate::layouts`] gives `ty`.
    fn literal(&mut self, ty: TypeId, constant: Constant<'t>, owner: Owner) -> Result<Literal> {
        let wrapped = |elements| Literal::Struct(vec![(0, Literal::Array(elements))]);
        Ok(match constant {
            Constant::Zero => Literal::Zero,
            Constant::Bits(digits) if digits.len() == 1 => Literal::Bits(digits[0]),
            Constant::Bits(digits) => wrapped(digits.into_iter().map(Literal::Bits).collect()),
            Constant::Bytes(bytes) => Literal::Bytes(bytes),
            Constant::Aggregate(members) => {
                self.types.check_addressable(ty, owner.loc)?;
                let mut literals = Vec::with_capacity(members.len());
                for (index, constant) in (0..).zip(members) {
                    let member = self.types.member(ty, index).expect("the members were counted");
                    literals.push(self.literal(member.ty, constant, owner)?);
                }
                literals.truncate(
                    literals.iter().rposition(|last| *last != Literal::Zero).map_or(0, |last| last + 1),
                );
                match self.types[ty].kind {
                    _ if literals.is_empty() => Literal::Zero,
                    Kind::Array { .. } => Literal::Array(literals),
                    Kind::Vector { .. } => wrapped(literals),
                    _ => Literal::Struct(
                        (0..).zip(literals).filter(|(_, field)| *field != Literal::Zero).collect(),
                    ),
                }
            }
            _ => match self.relocated(ty, &constant, owner) {
                Some(literal) => literal,
                None => return refuse(owner.loc, "an initializer that no relocation can express"),
            },
        })
    }

    fn relocated(&mut self, ty: TypeId, constant: &Constant<'t>, owner: Owner) -> Option<Literal> {
        let bits = self.types[ty].bits;
        let Relocatable { plus, minus, addend } = self.evaluate(constant, bits, owner.loc)?;
        match (plus, minus, ty) {
            (None, None, _) => Some(Literal::Bits(addend as u64 & u64::MAX >> (64 - bits))),
            (Some(place), None, TypeId::PTR | TypeId::I64) => Some(Literal::Address { place, addend }),
            (Some(to), Some(from), TypeId::I32 | TypeId::I64) => {
                let is_known = match (to, from) {
                    (Place::Block(to, _), Place::Block(from, _)) => to == from,
                    _ => from == Place::Symbol(owner.symbol),
                };
                let addend = sign_extend(addend as u64, bits).try_into().ok()?;
                is_known.then_some(Literal::Distance { to, from, addend })
            }
            _ => None,
        }
    }

    /// The value of a scalar constant, of which only the low `bits` bits count.
    fn evaluate(&mut self, constant: &Constant<'t>, bits: u64, loc: Loc) -> Option<Relocatable> {
        let place = |place, addend| Some(Relocatable { plus: Some(place), minus: None, addend });
        match *constant {
            _ if bits > 64 => None,
            Constant::Address { symbol, addend } => place(Place::Symbol(symbol), addend),
            Constant::BlockAddress { function, label } => place(
                Place::Block(function, self.taken_labels.entry(function).or_default().block(label, loc)),
                0,
            ),
            Constant::Resize { from, ref operand } => {
                let operand = self.evaluate(operand, from.into(), loc)?;
                if u64::from(from) > bits {
                    Some(operand)
                } else {
                    Some((operand.number()? & !(-1 << from)).into())
                }
            }
            Constant::Binary(opcode, ref operands) => {
                let (a, b) =
                    (self.evaluate(&operands[0], bits, loc)?, self.evaluate(&operands[1], bits, loc)?);
                match opcode {
                    Opcode::Add => a.sum(b),
                    Opcode::Sub => a.sum(b.negated()),
                    Opcode::Mul if b.number() == Some(1) => Some(a),
                    Opcode::Mul => Some(a.number()?.wrapping_mul(b.number()?).into()),
                    Opcode::Xor => Some((a.number()? ^ b.number()?).into()),
                    _ => None,
                }
            }
            _ => constant.number().map(|number| (number as i64).into()),
        }
    }

    /// Points each alias at the function or variable that its chain of aliases ends in.
    pub fn define_aliases(&mut self, aliases: &[Initializer], module: &mut Module) -> Result<()> {
        let mut unresolved = FxHashMap::default();
        for alias in aliases {
            self.cursor.seek(alias.extent.start);
            let Constant::Address { symbol, addend } = self.constant(alias.ty)? else {
                return refuse(alias.extent.start, "an alias for anything but a symbol plus an offset");
            };
            self.variable_properties(alias.extent.end)?;
            unresolved.insert(alias.symbol, (symbol, addend));
        }
        for alias in aliases {
            let (mut chain, mut target) = (Vec::new(), alias.symbol);
            while let Some((next, addend)) = unresolved.remove(&target) {
                chain.push((target, addend));
                target = next;
            }
            if chain.iter().any(|&(link, _)| link == target) {
                return fail(alias.extent.start, "this alias leads back to itself");
            }
            let (target, mut offset) = match module.symbol(target).body {
                Body::Alias { target, offset } => (target, offset),
                _ => (target, 0),
            };
            let kind = module.symbol(target).kind;
            for (link, addend) in chain.into_iter().rev() {
                offset = offset.wrapping_add(addend);
                let data = module.symbol_mut(link);
                (data.kind, data.body) = (kind, Body::Alias { target, offset });
            }
        }
        Ok(())
    }

    /// Makes an array of function pointers for each priority, in the section that the linker sorts it by.
    pub fn define_startup_list(&mut self, list: &StartupList, module: &mut Module) -> Result<()> {
        const DEFAULT_PRIORITY: u64 = 65535;
        let loc = list.extent.start;
        let malformed = || fail(loc, "expected an array of priorities and functions");
        self.cursor.seek(loc);
        let entries = match self.constant(list.ty)? {
            Constant::Aggregate(entries) => entries,
            Constant::Zero => Vec::new(),
            _ => return malformed(),
        };
        self.variable_properties(list.extent.end)?;
        let mut by_priority = BTreeMap::<u64, Vec<Literal>>::new();
        for entry in entries {
            let Constant::Aggregate(fields) = entry else { return malformed() };
            let [priority, Constant::Address { symbol, addend }, ..] = &fields[..] else {
                return malformed();
            };
            let Some(priority) = priority.number() else { return malformed() };
            let function = Literal::Address { place: Place::Symbol(*symbol), addend: *addend };
            by_priority.entry(priority).or_default().push(function);
        }
        for (priority, functions) in by_priority {
            let section = match priority {
                DEFAULT_PRIORITY => list.section.to_owned(),
                _ => format!("{}.{priority:05}", list.section),
            };
            let layout = module.layouts.array(Layouts::scalar(Type::Ptr), functions.len() as u64);
            let layout = layout.expect("the input has fewer entries than that");
            let kind = SymbolKind::Data { constant: false, thread_local: false };
            let symbol = module.declare(&module.unused_name(&format!("llvm{section}")), kind, loc);
            let data = module.symbol_mut(symbol);
            (data.linkage, data.section) = (Linkage::Local, Some(section));
            data.body = Body::Data(Data { layout, init: Literal::Array(functions) });
        }
        Ok(())
    }
}
