//! What is known about the module being read. Each part of the grammar adds its methods in its own file.

use crate::abi::Prototype;
use crate::attributes::FunctionAttributes;
use crate::classes::Classes;
use crate::cursor::{Cursor, Ident};
use crate::layouts::LayoutCache;
use crate::outline::Weights;
use crate::positions::Positions;
use crate::type_syntax::NamedType;
use crate::types::Types;
use crate::{Result, refuse};
use rustc_hash::FxHashMap;
use xlower_ir::entity::{EntityRef, SecondaryMap};
use xlower_ir::{Block, Loc, Symbol, Target};

/// How deeply types and constants may nest. Everything that recurses on them relies on this.
pub const MAX_DEPTH: u32 = 100;

pub struct Reader<'t> {
    pub cursor: Cursor<'t>,
    pub target: Option<(Target, Loc)>,
    pub types: Types<'t>,
    pub layouts: LayoutCache,
    pub named_types: FxHashMap<Ident<'t>, NamedType>,
    pub attribute_groups: FxHashMap<&'t str, FunctionAttributes>,
    /// The metadata nodes that hold branch weights.
    pub weights: FxHashMap<&'t str, Weights>,
    pub classes: Classes<'t>,
    /// `None` if they are not wanted.
    pub positions: Option<Positions<'t>>,
    /// Whether an `i8`, `i16` or `i32` has been frozen.
    pub has_narrow_freeze: bool,
    pub symbols: FxHashMap<Ident<'t>, Symbol>,
    pub prototypes: SecondaryMap<Symbol, Option<Prototype>>,
    pub taken_labels: FxHashMap<Symbol, TakenLabels<'t>>,
    depth: u32,
}

/// The blocks of one function that data names with `blockaddress`, before its body is read.
/// They will be the first blocks that it creates, so their ids are known.
#[derive(Default)]
pub struct TakenLabels<'t> {
    pub in_order: Vec<(Ident<'t>, Loc)>,
    blocks: FxHashMap<Ident<'t>, Block>,
}

impl<'t> TakenLabels<'t> {
    pub fn block(&mut self, label: Ident<'t>, loc: Loc) -> Block {
        *self.blocks.entry(label).or_insert_with(|| {
            self.in_order.push((label, loc));
            Block::new(self.in_order.len() - 1)
        })
    }
}

impl<'t> Reader<'t> {
    /// Without a triple, a module is read as one for x86-64.
    pub fn is_for_aarch64(&self) -> bool {
        matches!(self.target, Some((Target::AArch64, _)))
    }

    pub fn new(text: &'t str, positions: Option<Positions<'t>>) -> Reader<'t> {
        Reader {
            cursor: Cursor::new(text),
            target: None,
            types: Types::new(),
            layouts: LayoutCache::default(),
            named_types: FxHashMap::default(),
            attribute_groups: FxHashMap::default(),
            weights: FxHashMap::default(),
            classes: Classes::default(),
            positions,
            has_narrow_freeze: false,
            symbols: FxHashMap::default(),
            prototypes: SecondaryMap::new(),
            taken_labels: FxHashMap::default(),
            depth: 0,
        }
    }

    /// Reads something that may contain more of its kind.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return too_deep(self.cursor.loc());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Checks that an entity stops where the outline found the next one.
    pub fn expect_end(&self, end: Loc) -> Result<()> {
        if self.cursor.loc() == end { Ok(()) } else { self.cursor.expected("the next definition") }
    }
}

pub fn too_deep<T>(loc: Loc) -> Result<T> {
    refuse(loc, format_args!("nesting more than {MAX_DEPTH} deep"))
}
