//! Checks that data literals fit their layouts, and that the linker can fill in their addresses.

use crate::context::symbol_name;
use crate::references::References;
use crate::{Check, Errors, blocks, fail, objects, require};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::limits::{DATA_BYTES, MAX_NESTING, RECORD_BYTES};
use xlower_ir::{
    Body, Layout, LayoutId, Layouts, Literal, Loc, Module, Place, StructKind, Symbol, SymbolKind, Type,
};

pub fn check(module: &Module, references: &SecondaryMap<LayoutId, References>, errors: &mut Errors) {
    let mut stored_bytes = 0;
    for (symbol, declared) in module.symbols() {
        let Body::Data(data) = &declared.body else { continue };
        let mut checker = Checker { module, symbol, loc: declared.loc, stored_bytes };
        let is_writable = matches!(declared.kind, SymbolKind::Data { constant: false, .. });
        if declared.object_tag.is_some() {
            if !errors.record(objects::may_be_tagged(module, symbol, data.layout, references[data.layout])) {
                continue;
            }
            checker.stored_bytes += object_overhead(module.layouts.size(data.layout));
        }
        // Writable zeros take no room in the object file.
        if declared.object_tag.is_some()
            || !(is_writable && declared.section.is_none() && data.init.is_zero())
        {
            checker.store(data.layout, declared.min_align);
        }
        errors.record(checker.literal(&data.init, data.layout, Nesting { depth: 0, is_anonymous: false }));
        stored_bytes = checker.stored_bytes;
        if !errors.record(checker.data_is_within_limit()) {
            return;
        }
    }
}

/// An upper bound on the header, bitmap and padding of a static object of this size.
fn object_overhead(size: u64) -> u64 {
    32 + size.min(RECORD_BYTES) / 64
}

struct Checker<'m> {
    module: &'m Module,
    symbol: Symbol,
    loc: Loc,
    /// By this symbol and those before it.
    stored_bytes: u64,
}

#[derive(Clone, Copy)]
struct Nesting {
    depth: usize,
    /// Whether the literal is inside a `pointer(…)`.
    is_anonymous: bool,
}

impl Checker<'_> {
    fn store(&mut self, layout: LayoutId, min_align: Option<u32>) {
        let layouts = &self.module.layouts;
        let align = layouts.align(layout).max(min_align.unwrap_or(1));
        let start = self.stored_bytes.min(DATA_BYTES).next_multiple_of(align.into());
        self.stored_bytes = start + layouts.size(layout);
    }

    fn data_is_within_limit(&self) -> Check {
        require!(
            self.stored_bytes < DATA_BYTES,
            self.loc,
            "with {}, the module's initialized data no longer stays under {} GiB",
            symbol_name(self.module, self.symbol),
            DATA_BYTES >> 30
        );
        Ok(())
    }

    fn literal(&mut self, literal: &Literal, layout: LayoutId, nesting: Nesting) -> Check {
        require!(nesting.depth <= MAX_NESTING, self.loc, "this literal nests more than {MAX_NESTING} deep");
        let inner = Nesting { depth: nesting.depth + 1, ..nesting };
        let layouts = &self.module.layouts;
        match (literal, layouts.get(layout)) {
            (Literal::Zero, _) => Ok(()),
            (Literal::Bits(bits), Layout::Scalar(ty)) if *bits <= ty.mask() => Ok(()),
            (Literal::Bytes(bytes), &Layout::Array { element, count })
                if element == Layouts::scalar(Type::I8) && bytes.len() as u64 <= count =>
            {
                Ok(())
            }
            (Literal::Array(elements), &Layout::Array { element, count })
                if elements.len() as u64 <= count =>
            {
                elements.iter().try_for_each(|literal| self.literal(literal, element, inner))
            }
            (Literal::Struct(fields), Layout::Struct(declared))
                if fields.is_sorted_by(|first, second| first.0 < second.0)
                    && fields.last().is_none_or(|last| (last.0 as usize) < declared.fields.len())
                    && (declared.kind != StructKind::Union || fields.len() <= 1) =>
            {
                let layout = |index: u32| declared.fields[index as usize].layout;
                fields.iter().try_for_each(|(index, literal)| self.literal(literal, layout(*index), inner))
            }
            (&Literal::Address { place, .. }, Layout::Scalar(Type::Ptr | Type::I64)) => {
                self.has_an_address(place)
            }
            (&Literal::Address { place, addend }, Layout::Scalar(Type::Ref)) => match (place, addend) {
                (Place::Symbol(symbol), 0) => objects::is_static_object(self.module, symbol, self.loc),
                _ => fail!(self.loc, "a `ref` names a whole static object, with no offset"),
            },
            (&Literal::Distance { to, from, .. }, Layout::Scalar(Type::I32 | Type::I64)) => {
                self.has_an_address(to)?;
                self.has_an_address(from)?;
                self.distance_is_known(to, from, nesting)
            }
            (Literal::Pointer(object), Layout::Scalar(Type::Ptr)) => {
                self.store(object.layout, None);
                self.literal(&object.init, object.layout, Nesting { is_anonymous: true, ..inner })
            }
            _ => {
                let name = symbol_name(self.module, self.symbol);
                fail!(self.loc, "a literal in {name} does not fit `{}`", layouts.describe(layout))
            }
        }
    }

    fn has_an_address(&self, place: Place) -> Check {
        match place {
            Place::Symbol(symbol) => {
                require!(
                    !self.module.symbol(symbol).is_thread_local(),
                    self.loc,
                    "{} is thread-local, so data cannot hold its address",
                    symbol_name(self.module, symbol)
                );
                objects::has_an_address(self.module, symbol, self.loc)
            }
            Place::Block(symbol, block) => match self.module.symbol(symbol).function() {
                Some(function) => blocks::address_may_be_taken(function, block, self.loc),
                None => {
                    fail!(self.loc, "{} is not a function defined here", symbol_name(self.module, symbol))
                }
            },
        }
    }

    /// An object file can express the distance from the place that it fills in, and no other.
    fn distance_is_known(&self, to: Place, from: Place, nesting: Nesting) -> Check {
        let is_known = match (to, from) {
            (Place::Block(first, _), Place::Block(second, _)) => first == second,
            _ => {
                let is_object = self.module.symbol(self.symbol).object_tag.is_some();
                require!(!is_object, self.loc, "a static object holds no distances to symbols");
                from == Place::Symbol(self.symbol) && !nesting.is_anonymous
            }
        };
        require!(
            is_known,
            self.loc,
            "a distance must start at the symbol that holds it, or join two blocks of one function"
        );
        Ok(())
    }
}
