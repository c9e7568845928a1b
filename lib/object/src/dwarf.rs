//! Debug information: one unit of DWARF 4, with a line table and an entry for each function.

use crate::image::{Image, PieceId, SectionId};
use crate::recorder::Recorder;
use crate::refusal;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList, RelocationTarget,
    Sections, Unit, UnitEntryId,
};
use gimli::{DwAt, DwTag};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::io;
use xlower_ir::entity::{EntityRef, PrimaryMap, SecondaryMap};
use xlower_ir::{Linkage, Module, Passing, SourceFile, SourcePos, Symbol, Type};
use xlower_machine::{CompiledFunction, LineTable};

const ENCODING: gimli::Encoding =
    gimli::Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 8 };

/// The assembler makes this section itself, from directives.
pub const LINE_SECTION: &str = ".debug_line";
pub const SECTIONS: [&str; 4] = [LINE_SECTION, ".debug_info", ".debug_abbrev", ".debug_ranges"];

/// Finished sections, whose addresses are still to be filled in.
pub struct Dwarf {
    pub sections: Vec<Section>,
    /// The names of the files, by their number less one.
    pub files: Vec<String>,
    file_indices: SecondaryMap<SourceFile, usize>,
}

pub struct Section {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// In order of offset.
    pub links: Vec<(usize, Link)>,
}

/// What a field refers to.
#[derive(Clone, Copy)]
pub enum Link {
    /// The 64-bit address of an offset in a function.
    Code(PieceId, u32),
    /// A 32-bit offset in another of the sections.
    Section(&'static str, u32),
}

impl Dwarf {
    pub fn file_number(&self, file: SourceFile) -> usize {
        self.file_indices[file] + 1
    }
}

struct Builder<'a> {
    module: &'a Module,
    unit: Unit,
    files: Vec<String>,
    file_ids: PrimaryMap<SourceFile, (usize, FileId)>,
    types: FxHashMap<Type, UnitEntryId>,
}

impl Image<'_> {
    /// Adds debug information for functions of the module that was added last. `directory` is what relative
    /// file names start from, and `name_of` gives what a user calls a function.
    pub fn describe<'m>(
        &mut self,
        module: &'m Module,
        functions: &[(Symbol, CompiledFunction)],
        directory: &[u8],
        name_of: impl Fn(Symbol) -> &'m str,
    ) -> io::Result<()> {
        if let Some(name) = SECTIONS.into_iter().find(|name| self.section_ids.contains_key(name)) {
            return Err(refusal(format!("section {name:?} is reserved for debug information")));
        }
        if functions.is_empty() {
            return Ok(());
        }
        let mut builder = Builder::new(module, functions, directory);
        // The functions of one section lie side by side.
        let mut spans = BTreeMap::<SectionId, (Address, Address)>::new();
        for (symbol, function) in functions {
            let piece = self.piece_of(self.name_in(self.last_scope(), *symbol));
            let (start, end) = (address(piece, 0), address(piece, function.code.len() as u32));
            spans.entry(self.pieces[piece].section).or_insert((start, end)).1 = end;
            builder.add_function(*symbol, name_of(*symbol), piece, function);
        }
        self.dwarf = Some(builder.finish(spans.into_values()).map_err(io::Error::other)?);
        Ok(())
    }
}

fn address(piece: PieceId, offset: u32) -> Address {
    Address::Symbol { symbol: piece.index(), addend: offset.into() }
}

fn string(bytes: impl AsRef<[u8]>) -> AttributeValue {
    AttributeValue::String(without_zeros(bytes.as_ref()))
}

/// A zero byte would end the string.
fn without_zeros(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|&byte| if byte == 0 { b'?' } else { byte }).collect()
}

/// An empty name would end the list of files, and so would what the assembler makes of a directory's.
fn file_name(name: &str) -> String {
    match name.trim_end_matches('/') {
        "" => "<unnamed>".into(),
        name => name.replace('\0', "?"),
    }
}

impl<'a> Builder<'a> {
    fn new(module: &'a Module, functions: &[(Symbol, CompiledFunction)], directory: &[u8]) -> Builder<'a> {
        let first = functions.iter().find_map(|(_, function)| function.lines.as_ref());
        let name = file_name(first.map_or("", |lines| &module.source_files[lines.declared.file]));
        let (mut program, mut files, mut file_ids) = (LineProgram::none(), Vec::new(), PrimaryMap::new());
        if first.is_some() {
            let [directory, name] =
                [directory, name.as_bytes()].map(|text| LineString::String(without_zeros(text)));
            program = LineProgram::new(ENCODING, Default::default(), directory, None, name, None);
            let mut known = FxHashMap::default();
            for name in module.source_files.values() {
                file_ids.push(*known.entry(file_name(name)).or_insert_with_key(|name| {
                    files.push(name.clone());
                    let name = LineString::String(name.as_bytes().into());
                    (files.len() - 1, program.add_file(name, program.default_directory(), None))
                }));
            }
        }
        let mut unit = Unit::new(ENCODING, program);
        let root = unit.get_mut(unit.root());
        root.set(gimli::DW_AT_producer, string(concat!("xlower ", env!("CARGO_PKG_VERSION"))));
        // Debuggers know no closer language, and with this one they take C's expressions.
        root.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C99));
        root.set(gimli::DW_AT_name, string(name));
        if !directory.is_empty() {
            root.set(gimli::DW_AT_comp_dir, string(directory));
        }
        Builder { module, unit, files, file_ids, types: FxHashMap::default() }
    }

    fn add(
        &mut self,
        parent: UnitEntryId,
        tag: DwTag,
        attributes: impl IntoIterator<Item = (DwAt, AttributeValue)>,
    ) -> UnitEntryId {
        let id = self.unit.add(parent, tag);
        attributes.into_iter().for_each(|(name, value)| self.unit.get_mut(id).set(name, value));
        id
    }

    fn add_function(&mut self, symbol: Symbol, name: &str, piece: PieceId, function: &CompiledFunction) {
        let (declared, size) = (self.module.symbol(symbol), function.code.len() as u32);
        let mut attributes = vec![(gimli::DW_AT_name, string(name))];
        attributes.extend(extent(piece, 0..size));
        if declared.linkage != Linkage::Local {
            attributes.push((gimli::DW_AT_external, AttributeValue::FlagPresent));
        }
        // With this, a debugger shows the result when the function returns.
        let signature = self.module.signature(declared.signature().expect("the symbol is a function"));
        if let [result] = signature.results[..]
            && result.ty != Type::I1
            && !matches!(result.passing, Passing::Struct(_))
        {
            attributes.push((gimli::DW_AT_type, AttributeValue::UnitRef(self.type_entry(result.ty))));
        }
        let entry = self.add(self.unit.root(), gimli::DW_TAG_subprogram, attributes);
        let Some(lines) = &function.lines else { return };
        let SourcePos { file, line, .. } = lines.declared;
        let described = self.unit.get_mut(entry);
        described.set(gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(self.file_ids[file].1)));
        described.set(gimli::DW_AT_decl_line, AttributeValue::Udata(line.into()));
        // gdb breaks at one address of a line in each scope, and keeps only the scopes that declare something.
        for copy in lines.copies(size) {
            let scope = self.add(entry, gimli::DW_TAG_lexical_block, extent(piece, copy.clone()));
            let start = AttributeValue::Address(address(piece, copy.start));
            self.add(
                scope,
                gimli::DW_TAG_label,
                [(gimli::DW_AT_name, string("copy")), (gimli::DW_AT_low_pc, start)],
            );
        }
        self.add_rows(lines, piece, size);
    }

    fn type_entry(&mut self, ty: Type) -> UnitEntryId {
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let (root, size) =
            (self.unit.root(), (gimli::DW_AT_byte_size, AttributeValue::Udata(ty.bytes().into())));
        let entry = if ty.is_int() || ty.is_float() || ty.is_vector() {
            let encoding = AttributeValue::Encoding(if !ty.is_float() {
                gimli::DW_ATE_signed
            } else {
                gimli::DW_ATE_float
            });
            self.add(
                root,
                gimli::DW_TAG_base_type,
                [(gimli::DW_AT_name, string(ty.name())), (gimli::DW_AT_encoding, encoding), size],
            )
        } else {
            self.add(root, gimli::DW_TAG_pointer_type, [size])
        };
        self.types.insert(ty, entry);
        entry
    }

    fn add_rows(&mut self, lines: &LineTable, piece: PieceId, size: u32) {
        let program = &mut self.unit.line_program;
        program.begin_sequence(Some(address(piece, 0)));
        for row in &lines.rows {
            let (next, SourcePos { file, line, column }) = (program.row(), row.position);
            (next.address_offset, next.file) = (row.offset.into(), self.file_ids[file].1);
            (next.line, next.column) = (line.into(), column.into());
            (next.is_statement, next.prologue_end) = (row.is_statement, row.ends_prologue);
            program.generate_row();
        }
        program.end_sequence(size.into());
    }

    fn finish(mut self, spans: impl Iterator<Item = (Address, Address)>) -> gimli::write::Result<Dwarf> {
        let spans = self
            .unit
            .ranges
            .add(RangeList(spans.map(|(begin, end)| Range::StartEnd { begin, end }).collect()));
        let root = self.unit.get_mut(self.unit.root());
        root.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        root.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(spans));

        let (mut written, mut sections) = (Sections::new(Recorder::new()), Vec::new());
        DwarfUnit { unit: self.unit, ..DwarfUnit::new(ENCODING) }.write(&mut written)?;
        written.for_each_mut(|id, recorder| {
            let (bytes, relocations) = std::mem::replace(recorder, Recorder::new()).finish();
            let links = relocations.into_iter().map(|relocation| {
                let offset = relocation.addend as u32;
                let link = match relocation.target {
                    RelocationTarget::Symbol(piece) => Link::Code(PieceId::new(piece), offset),
                    RelocationTarget::Section(section) => Link::Section(section.name(), offset),
                };
                (relocation.offset, link)
            });
            if !bytes.is_empty() {
                sections.push(Section { name: id.name(), bytes, links: links.collect() });
            }
            gimli::write::Result::Ok(())
        })?;
        let file_indices = self.file_ids.iter().map(|(file, &(index, _))| (file, index)).collect();
        Ok(Dwarf { sections, files: self.files, file_indices })
    }
}

/// The end is an address and not a length, since the assembler may choose other encodings.
fn extent(piece: PieceId, code: std::ops::Range<u32>) -> [(DwAt, AttributeValue); 2] {
    [(gimli::DW_AT_low_pc, code.start), (gimli::DW_AT_high_pc, code.end)]
        .map(|(name, offset)| (name, AttributeValue::Address(address(piece, offset))))
}
