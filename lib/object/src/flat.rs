//! Links an image of one module for two stretches of memory: code and constants, and variables.
//!
//! The two are within reach of each other. Whatever else the code refers to may be anywhere, and is reached
//! through a word beside the code that holds its address, or a jump through that word.

use crate::data::{Field, Target};
use crate::image::{Contents, Definition, Image, Name, PieceId};
use crate::{Platform, refusal, sections, unwind};
use rustc_hash::FxHashMap;
use std::io;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Linkage, Symbol};
use xlower_machine::{CompiledFunction, Reference, RelocationKind};

#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub size: u64,
    pub align: u64,
}

impl Extent {
    fn take(&mut self, size: u64, align: u64) -> u64 {
        let start = self.size.next_multiple_of(align);
        *self = Extent { size: start + size, align: self.align.max(align) };
        start
    }
}

/// One of a thing for code and constants, and one for variables.
#[derive(Clone, Copy, Debug, Default)]
pub struct Segments<T> {
    pub code: T,
    pub data: T,
}

/// Where a symbol is.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub address: u64,
    /// A word that holds where calls are to go at the moment, if that may change.
    pub slot: Option<u64>,
}

/// A trampoline, and then the word that it jumps through.
const LINK_BYTES: u64 = 16;

/// Writes at most eight bytes, for an address, that jump through the word at another.
type Trampoline = fn(&mut [u8], u64, u64);

pub struct Flat<'a> {
    image: &'a Image<'a>,
    trampoline: Trampoline,
    pub extents: Segments<Extent>,
    /// Each piece's offset, and whether that is among the variables.
    places: SecondaryMap<PieceId, (u64, bool)>,
    /// By function: the offsets of its literals, and then of its tables.
    constants: SecondaryMap<PieceId, Vec<u64>>,
    links: FxHashMap<Name, u64>,
    unwind: Option<Unwind>,
}

struct Unwind {
    offset: u64,
    bytes: Vec<u8>,
    /// Each field that holds the distance to a function, or else to the first link.
    starts: Vec<(u64, Option<PieceId>)>,
    first_link: u64,
}

impl<'a> Flat<'a> {
    /// The image has no common symbols, and each relocation of its code is one field of 32 bits.
    pub fn new(image: &'a Image<'a>, platform: &Platform, trampoline: Trampoline) -> io::Result<Flat<'a>> {
        sections::check(image)?;
        let (mut extents, mut places) = (Segments::<Extent>::default(), SecondaryMap::new());
        let mut order: Vec<PieceId> = image.pieces.keys().collect();
        order.sort_by_key(|&id| image.pieces[id].section);
        for id in order {
            let (piece, section) = (&image.pieces[id], &image.sections[image.pieces[id].section]);
            let varies = section.writable && section.name != sections::RELOCATED_CONSTANTS;
            if varies && section.executable {
                return Err(refusal(format!(
                    "section {:?} cannot hold both code and variables in memory",
                    section.name
                )));
            }
            let extent = if varies { &mut extents.data } else { &mut extents.code };
            places[id] = (extent.take(piece.size(), piece.align.into()), varies);
        }

        let (mut constants, mut links, mut functions) =
            (SecondaryMap::<_, Vec<u64>>::new(), FxHashMap::default(), Vec::new());
        for (id, function, scope) in image.functions() {
            let literals = function
                .literals
                .iter()
                .map(|literal| (literal.width.bytes().into(), literal.width.bytes().into()));
            let sizes = literals.chain(function.tables.iter().map(|table| (4 * table.0.len() as u64, 4)));
            constants[id] = sizes.map(|(size, align)| extents.code.take(size, align)).collect();
            for relocation in &function.relocations {
                let Reference::Symbol(symbol) = relocation.target else { continue };
                let name = image.name_in(scope, symbol);
                let is_beside = image.names[name].linkage == Linkage::Local
                    && matches!(image.names[name].definition, Definition::At(..));
                if relocation.kind.uses_table() || relocation.kind == RelocationKind::Call && !is_beside {
                    let next = links.len() as u64 * LINK_BYTES;
                    links.entry(name).or_insert(next);
                }
            }
            functions.push(id);
        }
        let links_size = links.len() as u64 * LINK_BYTES;
        let first_link = extents.code.take(links_size, 8);
        links.values_mut().for_each(|offset| *offset += first_link);
        let unwind = (!functions.is_empty()).then(|| {
            // To an unwinder, the trampolines are one function without a frame.
            let described = functions.iter().map(|&id| unwind::Described::of(image.code_of(id)));
            let trampolines = unwind::Described { size: links_size as u32, steps: &[] };
            let (mut bytes, starts) =
                unwind::eh_frame(platform, described.chain((links_size > 0).then_some(trampolines)));
            // An entry of no length ends the table.
            bytes.extend([0; 4]);
            let starts =
                starts.into_iter().map(|(field, index)| (field, functions.get(index).copied())).collect();
            Unwind { first_link, offset: extents.code.take(bytes.len() as u64, 8), bytes, starts }
        });
        Ok(Flat { image, trampoline, extents, places, constants, links, unwind })
    }

    /// The symbols that the image refers to and does not define.
    pub fn undefined(&self) -> impl Iterator<Item = Symbol> {
        let names = self.image.names.values();
        names.filter(|name| matches!(name.definition, Definition::Elsewhere)).filter_map(|name| name.symbol)
    }

    /// Those that it defines, each with its address and the size of what it lies in.
    pub fn definitions(&self, starts: Segments<u64>) -> impl Iterator<Item = (Symbol, u64, u64)> {
        self.image.names.values().filter_map(move |name| {
            let Definition::At(piece, offset) = name.definition else { return None };
            Some((
                name.symbol?,
                self.address(piece, starts).wrapping_add_signed(offset),
                self.image.pieces[piece].size(),
            ))
        })
    }

    /// Where the `.eh_frame` table is, from the start of the code.
    pub fn unwind_offset(&self) -> Option<u64> {
        self.unwind.as_ref().map(|unwind| unwind.offset)
    }

    fn address(&self, piece: PieceId, starts: Segments<u64>) -> u64 {
        let (offset, varies) = self.places[piece];
        offset + if varies { starts.data } else { starts.code }
    }

    /// Fills in memory that is zero, for the given addresses. `bind` knows every symbol, defined here or not.
    pub fn link(
        &self,
        memory: Segments<&mut [u8]>,
        starts: Segments<u64>,
        bind: impl Fn(Symbol) -> Binding,
    ) -> io::Result<()> {
        let mut linker = Linker { flat: self, memory, starts, bind };
        for (id, piece) in self.image.pieces.iter() {
            let start = self.address(id, starts);
            match &piece.contents {
                Contents::Code(function, scope) => linker.link_code(id, function, *scope)?,
                Contents::Data(bytes) => {
                    linker.write(start, &bytes.start);
                    bytes.fields.iter().try_for_each(|field| linker.link_field(field, start))?;
                }
            }
        }
        for (&name, &offset) in &self.links {
            let (link, cell) = (starts.code + offset, starts.code + offset + LINK_BYTES - 8);
            (self.trampoline)(&mut linker.memory.code[offset as usize..], link, cell);
            linker.write(cell, &linker.binding(name).address.to_le_bytes());
        }
        if let Some(Unwind { offset, bytes, starts: fields, first_link }) = &self.unwind {
            let table = starts.code + offset;
            linker.write(table, bytes);
            fields.iter().try_for_each(|&(field, piece)| {
                let code = piece.map_or(starts.code + first_link, |piece| self.address(piece, starts));
                linker.write_distance(table + field, code, table + field)
            })?;
        }
        Ok(())
    }
}

struct Linker<'f, 'm, F> {
    flat: &'f Flat<'f>,
    memory: Segments<&'m mut [u8]>,
    starts: Segments<u64>,
    bind: F,
}

fn distance(to: u64, from: u64) -> Option<i32> {
    i32::try_from(to.wrapping_sub(from) as i64).ok()
}

impl<F: Fn(Symbol) -> Binding> Linker<'_, '_, F> {
    fn write(&mut self, address: u64, bytes: &[u8]) {
        let in_code =
            address.checked_sub(self.starts.code).filter(|&offset| offset < self.memory.code.len() as u64);
        match in_code {
            _ if bytes.is_empty() => {}
            Some(offset) => self.memory.code[offset as usize..][..bytes.len()].copy_from_slice(bytes),
            None => self.memory.data[(address - self.starts.data) as usize..][..bytes.len()]
                .copy_from_slice(bytes),
        }
    }

    fn write_distance(&mut self, field: u64, to: u64, from: u64) -> io::Result<()> {
        let distance = distance(to, from)
            .ok_or_else(|| refusal("a distance to a symbol does not fit in 32 bits".into()))?;
        self.write(field, &distance.to_le_bytes());
        Ok(())
    }

    fn binding(&self, name: Name) -> Binding {
        let own = || Binding {
            address: self.flat.address(self.flat.image.piece_of(name), self.starts),
            slot: None,
        };
        self.flat.image.names[name].symbol.map_or_else(own, &self.bind)
    }

    fn link_code(&mut self, id: PieceId, function: &CompiledFunction, scope: usize) -> io::Result<()> {
        let (flat, code) = (self.flat, self.starts.code);
        let (start, (literals, tables)) =
            (flat.address(id, self.starts), flat.constants[id].split_at(function.literals.len()));
        self.write(start, &function.code);
        for (literal, offset) in function.literals.iter().zip(literals) {
            self.write(code + offset, literal.bytes());
        }
        for (table, offset) in function.tables.iter().zip(tables) {
            for (field, &entry) in (code + offset..).step_by(4).zip(&table.0) {
                self.write_distance(field, start + u64::from(entry), code + offset)?;
            }
        }
        for relocation in &function.relocations {
            let field = start + u64::from(relocation.offset);
            let from = field.wrapping_add_signed(-i64::from(relocation.addend));
            let to = match relocation.target {
                Reference::Literal(index) => code + literals[index as usize],
                Reference::Table(index) => code + tables[index as usize],
                Reference::Symbol(symbol) => {
                    let name = flat.image.name_in(scope, symbol);
                    let (binding, link) = (self.binding(name), || code + flat.links[&name]);
                    let is_near = |&to: &u64| distance(to, from).is_some();
                    match relocation.kind {
                        RelocationKind::Direct => binding.address,
                        RelocationKind::Call => Some(binding.address).filter(is_near).unwrap_or_else(link),
                        RelocationKind::GotCall if let Some(slot) = binding.slot.filter(is_near) => slot,
                        _ => link() + LINK_BYTES - 8,
                    }
                }
            };
            self.write_distance(field, to, from)?;
        }
        Ok(())
    }

    fn link_field(&mut self, field: &Field, start: u64) -> io::Result<()> {
        let image = self.flat.image;
        let locate = |target: Target| match target.block {
            Some(block) => {
                let piece = image.piece_of(target.name);
                self.flat.address(piece, self.starts) + u64::from(image.code_of(piece).block_offset(block))
            }
            None => self.binding(target.name).address,
        };
        let (to, from) = (locate(field.to).wrapping_add_signed(field.addend), field.from.map_or(0, locate));
        match field.size {
            4 => return self.write_distance(start + field.offset, to, from),
            _ => self.write(start + field.offset, &to.wrapping_sub(from).to_le_bytes()),
        }
        Ok(())
    }
}
