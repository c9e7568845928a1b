//! Writes an image as a relocatable ELF object.

use crate::data::{Field, Target};
use crate::dwarf::{Dwarf, Link};
use crate::image::{Contents, Definition, Image, Kind, Name, Piece, PieceId, Section, SectionId};
use crate::{Platform, sections, unwind};
use object::elf::{self, RelocationType};
use object::write::{self, Object, StandardSection, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationFlags, SectionFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope,
};
use rustc_hash::FxHashMap;
use std::io;
use xlower_ir::Linkage;
use xlower_ir::entity::PrimaryMap;
use xlower_machine::{CompiledFunction, Literal, Reference};

/// A place in the object file.
#[derive(Clone, Copy)]
struct Spot {
    section: write::SectionId,
    offset: u64,
}

impl Spot {
    fn plus(self, bytes: impl Into<u64>) -> Spot {
        Spot { offset: self.offset + bytes.into(), ..self }
    }
}

/// What a relocation refers to.
#[derive(Clone, Copy)]
enum Goal {
    Spot(Spot, i64),
    Symbol(write::SymbolId),
}

struct Writer<'a> {
    image: &'a Image<'a>,
    platform: &'a Platform,
    object: Object<'a>,
    spots: PrimaryMap<PieceId, Spot>,
    symbols: PrimaryMap<Name, Option<write::SymbolId>>,
    literals: FxHashMap<Literal, Spot>,
}

pub fn write_elf(image: &Image, platform: &Platform, out: &mut dyn io::Write) -> io::Result<()> {
    sections::check(image)?;
    let object = Object::new(BinaryFormat::Elf, platform.architecture, Endianness::Little);
    let mut writer = Writer {
        image,
        platform,
        object,
        spots: PrimaryMap::new(),
        symbols: PrimaryMap::new(),
        literals: FxHashMap::default(),
    };
    writer.place_pieces();
    writer.add_symbols();
    for (id, piece) in image.pieces.iter() {
        match &piece.contents {
            Contents::Code(function, scope) => writer.link_code(function, *scope, writer.spots[id]),
            Contents::Data(bytes) => {
                bytes.fields.iter().for_each(|field| writer.link_field(field, writer.spots[id]))
            }
        }
    }
    writer.add_unwind_tables();
    image.dwarf.iter().for_each(|dwarf| writer.add_debug_sections(dwarf));
    // Without this, linkers make the stack executable.
    writer.object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    out.write_all(&writer.object.write().map_err(io::Error::other)?)
}

impl<'a> Writer<'a> {
    fn add_section(&mut self, section: &Section) -> write::SectionId {
        let kind = if section.is_zero { SectionKind::UninitializedData } else { SectionKind::Data };
        let id = self.object.add_section(Vec::new(), section.name.into(), kind);
        let optional = [
            (section.writable, elf::SHF_WRITE),
            (section.executable, elf::SHF_EXECINSTR),
            (section.thread_local, elf::SHF_TLS),
        ];
        let sh_flags = optional
            .into_iter()
            .filter(|&(has, _)| has)
            .fold(elf::SHF_ALLOC, |flags, (_, flag)| flags | flag);
        self.object.section_mut(id).flags = SectionFlags::Elf { sh_type: section.elf_type().1, sh_flags };
        if let Some(marker) = self.platform.code_marker.filter(|_| section.executable) {
            self.object.add_symbol(write::Symbol {
                name: marker.into(),
                value: 0,
                size: 0,
                kind: SymbolKind::Label,
                scope: SymbolScope::Compilation,
                weak: false,
                section: SymbolSection::Section(id),
                flags: SymbolFlags::None,
            });
        }
        id
    }

    fn place_pieces(&mut self) {
        let image = self.image;
        let ids: PrimaryMap<SectionId, _> =
            image.sections.values().map(|section| self.add_section(section)).collect();
        // The size and alignment of each section so far.
        let mut extents: PrimaryMap<SectionId, (u64, u64)> = ids.values().map(|_| (0, 1)).collect();
        for piece in image.pieces.values() {
            let (size, align) = &mut extents[piece.section];
            let offset = size.next_multiple_of(piece.align.into());
            (*size, *align) = (offset + piece.size(), (*align).max(piece.align.into()));
            self.spots.push(Spot { section: ids[piece.section], offset });
        }
        let blank = |(id, section): (SectionId, &Section)| match section {
            Section { is_zero: true, .. } => Vec::new(),
            Section { executable: true, writable: false, .. } => {
                vec![self.platform.filler; extents[id].0 as usize]
            }
            _ => vec![0; extents[id].0 as usize],
        };
        let mut contents: PrimaryMap<SectionId, Vec<u8>> = image.sections.iter().map(blank).collect();
        for (id, Piece { section, contents: piece, .. }) in
            image.pieces.iter().filter(|(_, piece)| !image.sections[piece.section].is_zero)
        {
            let place = &mut contents[*section][self.spots[id].offset as usize..];
            match piece {
                Contents::Code(function, _) => place[..function.code.len()].copy_from_slice(&function.code),
                Contents::Data(bytes) => {
                    place[..bytes.start.len()].copy_from_slice(&bytes.start);
                    if image.sections[*section].executable {
                        place[bytes.start.len()..bytes.size as usize].fill(0);
                    }
                }
            }
        }
        for (id, bytes) in contents {
            let (size, align) = extents[id];
            match image.sections[id].is_zero {
                true => _ = self.object.append_section_bss(ids[id], size, align),
                false => self.object.set_section_data(ids[id], bytes, align),
            }
        }
    }

    fn add_symbols(&mut self) {
        for data in self.image.names.values() {
            let Some(text) = data.text else {
                self.symbols.push(None);
                continue;
            };
            let (section, value, size) = match data.definition {
                Definition::Elsewhere => (SymbolSection::Undefined, 0, 0),
                Definition::Common { size, align } => (SymbolSection::Common, align.into(), size),
                Definition::At(piece, offset) => {
                    let (spot, size) = (self.spots[piece], self.image.pieces[piece].size());
                    (
                        SymbolSection::Section(spot.section),
                        spot.offset.wrapping_add_signed(offset),
                        size.saturating_sub(offset as u64),
                    )
                }
            };
            let kind = match data.kind {
                Kind::Function => SymbolKind::Text,
                Kind::Data => SymbolKind::Data,
                Kind::ThreadLocal => SymbolKind::Tls,
            };
            let scope = match data.linkage {
                Linkage::Local => SymbolScope::Compilation,
                _ if data.hidden => SymbolScope::Linkage,
                _ => SymbolScope::Dynamic,
            };
            let (name, weak, flags) = (text.into(), data.linkage == Linkage::Weak, SymbolFlags::None);
            self.symbols.push(Some(self.object.add_symbol(write::Symbol {
                name,
                value,
                size,
                kind,
                scope,
                weak,
                section,
                flags,
            })));
        }
    }

    /// What is local needs no symbol, and often no relocation.
    fn goal(&self, name: Name) -> Goal {
        let data = &self.image.names[name];
        match (data.definition, self.symbols[name]) {
            (Definition::At(piece, offset), _)
                if data.linkage == Linkage::Local && data.kind != Kind::ThreadLocal =>
            {
                Goal::Spot(self.spots[piece], offset)
            }
            (_, symbol) => Goal::Symbol(symbol.expect("an anonymous object is local")),
        }
    }

    fn patch(&mut self, at: Spot, bytes: &[u8]) {
        self.object.section_mut(at.section).data_mut()[at.offset as usize..][..bytes.len()]
            .copy_from_slice(bytes);
    }

    fn relocate(&mut self, at: Spot, r_type: RelocationType, goal: Goal, addend: i64) {
        let (symbol, addend) = match goal {
            Goal::Symbol(symbol) => (symbol, addend),
            Goal::Spot(spot, offset) => {
                let addend = (spot.offset as i64).wrapping_add(offset).wrapping_add(addend);
                if r_type == self.platform.relative_32 && spot.section == at.section {
                    return self.patch(at, &(addend.wrapping_sub(at.offset as i64) as i32).to_le_bytes());
                }
                (self.object.section_symbol(spot.section), addend)
            }
        };
        let relocation =
            write::Relocation { offset: at.offset, symbol, addend, flags: RelocationFlags::Elf { r_type } };
        self.object.add_relocation(at.section, relocation).expect("ELF takes any relocation");
    }

    fn append_constant(&mut self, bytes: &[u8], align: u64) -> Spot {
        let section = self.object.section_id(StandardSection::ReadOnlyData);
        Spot { section, offset: self.object.append_section_data(section, bytes, align) }
    }

    fn literal(&mut self, literal: Literal) -> Spot {
        if let Some(&spot) = self.literals.get(&literal) {
            return spot;
        }
        let spot = self.append_constant(literal.bytes(), literal.width.bytes().into());
        self.literals.insert(literal, spot);
        spot
    }

    fn link_code(&mut self, function: &CompiledFunction, scope: usize, start: Spot) {
        let mut tables = Vec::new();
        for table in &function.tables {
            let spot = self.append_constant(&vec![0; 4 * table.0.len()], 4);
            for (distance, &entry) in (0u32..).step_by(4).zip(&table.0) {
                self.relocate(
                    spot.plus(distance),
                    self.platform.relative_32,
                    Goal::Spot(start, entry.into()),
                    distance.into(),
                );
            }
            tables.push(spot);
        }
        for relocation in &function.relocations {
            let goal = match relocation.target {
                Reference::Symbol(symbol) if relocation.kind.uses_table() => Goal::Symbol(
                    self.symbols[self.image.name_in(scope, symbol)].expect("code refers to named symbols"),
                ),
                Reference::Symbol(symbol) => self.goal(self.image.name_in(scope, symbol)),
                Reference::Literal(index) => Goal::Spot(self.literal(function.literals[index as usize]), 0),
                Reference::Table(index) => Goal::Spot(tables[index as usize], 0),
            };
            let (at, addend) = (start.plus(relocation.offset), i64::from(relocation.addend));
            if let Goal::Spot(spot, offset) = goal
                && spot.section == at.section
            {
                let code = &mut self.object.section_mut(at.section).data_mut()[at.offset as usize..];
                let distance =
                    (spot.offset as i64).wrapping_add(offset).wrapping_add(addend - at.offset as i64);
                if (self.platform.resolve)(relocation.kind, code, distance) {
                    continue;
                }
            }
            for (&r_type, step) in
                (self.platform.code_relocations)(relocation.kind).iter().zip((0u32..).step_by(4))
            {
                self.relocate(at.plus(step), r_type, goal, addend);
            }
        }
    }

    fn link_field(&mut self, field: &Field, start: Spot) {
        let at = start.plus(field.offset);
        let block_spot = |target: Target| {
            let (block, piece) = (target.block?, self.image.piece_of(target.name));
            Some(self.spots[piece].plus(self.image.code_of(piece).block_offset(block)))
        };
        let goal = block_spot(field.to).map_or_else(|| self.goal(field.to.name), |spot| Goal::Spot(spot, 0));
        match (field.from.map(block_spot), goal) {
            (None, _) => self.relocate(at, self.platform.absolute_64, goal, field.addend),
            (Some(Some(from)), Goal::Spot(to, _)) => {
                let distance = to.offset as i64 - from.offset as i64 + field.addend;
                self.patch(at, &distance.to_le_bytes()[..field.size.into()]);
            }
            (Some(_), _) => {
                let r_type =
                    if field.size == 4 { self.platform.relative_32 } else { self.platform.relative_64 };
                self.relocate(at, r_type, goal, field.addend + field.offset as i64);
            }
        }
    }

    fn add_debug_sections(&mut self, dwarf: &'a Dwarf) {
        let mut starts = FxHashMap::default();
        for described in &dwarf.sections {
            let section = self.object.add_section(Vec::new(), described.name.into(), SectionKind::Debug);
            self.object.set_section_data(section, &described.bytes, 1);
            starts.insert(described.name, Spot { section, offset: 0 });
        }
        for section in &dwarf.sections {
            for &(offset, link) in &section.links {
                let (r_type, spot) = match link {
                    Link::Code(piece, offset) => (self.platform.absolute_64, self.spots[piece].plus(offset)),
                    Link::Section(name, offset) => (self.platform.absolute_32, starts[name].plus(offset)),
                };
                self.relocate(starts[section.name].plus(offset as u64), r_type, Goal::Spot(spot, 0), 0);
            }
        }
    }

    fn add_unwind_tables(&mut self) {
        let functions: Vec<PieceId> = self.image.functions().map(|(id, ..)| id).collect();
        if functions.is_empty() {
            return;
        }
        let (bytes, starts) = unwind::eh_frame(
            self.platform,
            functions.iter().map(|&id| unwind::Described::of(self.image.code_of(id))),
        );
        let section = self.object.add_section(Vec::new(), b".eh_frame".to_vec(), SectionKind::ReadOnlyData);
        self.object.set_section_data(section, bytes, 8);
        for (offset, index) in starts {
            self.relocate(
                Spot { section, offset },
                self.platform.relative_32,
                Goal::Spot(self.spots[functions[index]], 0),
                0,
            );
        }
    }
}
