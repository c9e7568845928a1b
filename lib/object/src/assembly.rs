//! Writes an image as text for the GNU assembler.

use crate::costs::Tally;
use crate::data::{Bytes, Target};
use crate::dwarf::{self, Dwarf, Link};
use crate::image::{Contents, Definition, Image, Kind, Name, NameData, PieceId, Section};
use crate::{Platform, refusal, sections, unwind};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::fmt::{Display, from_fn};
use std::io::{self, BufWriter, Write};
use xlower_ir::entity::EntityRef;
use xlower_ir::{Linkage, SourcePos};
use xlower_machine::{CompiledFunction, LineRow, Literal, Mention, Reference, Unwind};

const BYTES_PER_LINE: usize = 64;
/// A run of this many zeros gets a line of its own.
const LEAST_ZEROS: usize = 16;

struct Writer<'a> {
    image: &'a Image<'a>,
    platform: &'a Platform,
    /// Starts each label of our own, and no symbol.
    prefix: String,
    costs: &'a [u32],
    shows_costs: bool,
    /// Functions share equal literals, which the first to use one writes.
    literals: FxHashMap<Literal, (PieceId, u32)>,
}

pub fn write_assembly(
    image: &Image,
    platform: &Platform,
    costs: &[u32],
    shows_costs: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    sections::check(image)?;
    check_names(image)?;
    let out = &mut BufWriter::new(out);
    let underscores =
        |text: &str| Some(text.strip_prefix(".L")?.bytes().take_while(|&byte| byte == b'_').count() + 1);
    let taken = image.names.values().filter_map(|name| underscores(name.text?)).max();
    let mut literals = FxHashMap::default();
    for (id, piece) in image.pieces.iter() {
        let Contents::Code(function, _) = piece.contents else { continue };
        for (index, &literal) in (0..).zip(&function.literals) {
            literals.entry(literal).or_insert((id, index));
        }
    }
    let writer = Writer {
        literals,
        image,
        platform,
        costs,
        shows_costs,
        prefix: format!(".L{}", "_".repeat(taken.unwrap_or(0))),
    };
    for (name, number) in image.dwarf.iter().flat_map(|dwarf| &dwarf.files).zip(1..) {
        writeln!(out, "\t.file {number} {}", quoted(name.as_bytes()))?;
    }
    let mut current = None;
    for (id, piece) in image.pieces.iter() {
        if current.replace(piece.section) != Some(piece.section) {
            write_section(out, &image.sections[piece.section])?;
        }
        writeln!(out, "\t.p2align {}", piece.align.ilog2())?;
        writer.declare(out, piece.name)?;
        writeln!(out, "{}:", writer.name(piece.name))?;
        match &piece.contents {
            Contents::Code(function, _) => writer.write_code(out, id, function)?,
            Contents::Data(bytes) => writer.write_data(out, bytes)?,
        }
        if image.names[piece.name].text.is_some() {
            writeln!(out, "\t.size {0}, .-{0}", writer.name(piece.name))?;
        }
        if let Contents::Code(function, _) = piece.contents {
            writer.write_constants(out, id, function)?;
        }
        writeln!(out)?;
    }
    image.names.keys().try_for_each(|name| writer.write_other_symbol(out, name))?;
    image.dwarf.iter().try_for_each(|dwarf| writer.write_debug_sections(out, dwarf))?;
    writeln!(out, "\t.section .note.GNU-stack,\"\",@progbits")?;
    out.flush()
}

/// Even between quotes, the assembler reads some characters as syntax, and some names as its own.
fn can_spell(image: &Image, name: &str) -> bool {
    let is_taken = [".", ".text", ".rodata", ".data", ".bss", ".eh_frame", "_GLOBAL_OFFSET_TABLE_"]
        .contains(&name)
        || image.section_ids.contains_key(name)
        || (image.dwarf.is_some() && dwarf::SECTIONS.contains(&name));
    !is_taken && !name.starts_with('%') && !name.contains(['"', '\\', '@', ';', ','])
}

/// A local symbol that cannot be spelled gets a label in its place, but the linker must see the others.
fn check_names(image: &Image) -> io::Result<()> {
    let linked = image.names.values().filter(|name| name.linkage != Linkage::Local);
    match linked.filter_map(|name| name.text).find(|text| !can_spell(image, text)) {
        Some(text) => {
            Err(refusal(format!("assembly cannot name the symbol {text:?}, though an object file can")))
        }
        None => Ok(()),
    }
}

/// The bytes as a string literal.
fn quoted(bytes: &[u8]) -> impl Display {
    from_fn(move |f| {
        f.write_str("\"")?;
        bytes.iter().try_for_each(|&byte| match byte {
            b'"' | b'\\' => write!(f, "\\{}", char::from(byte)),
            b' '..=b'~' => char::from(byte).fmt(f),
            _ => write!(f, "\\{byte:03o}"),
        })?;
        f.write_str("\"")
    })
}

fn is_plain(name: &str) -> bool {
    name != "."
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
}

fn write_section(out: &mut impl Write, section: &Section) -> io::Result<()> {
    let letters =
        [(true, 'a'), (section.writable, 'w'), (section.executable, 'x'), (section.thread_local, 'T')];
    let flags: String = letters.into_iter().filter_map(|(has, letter)| has.then_some(letter)).collect();
    let name = if is_plain(section.name) {
        section.name.to_owned()
    } else {
        quoted(section.name.as_bytes()).to_string()
    };
    writeln!(out, "\t.section {name},\"{flags}\",@{}", section.elf_type().0)
}

fn write_unwind(out: &mut impl Write, step: Unwind) -> io::Result<()> {
    match step {
        Unwind::Frame { register, offset } => writeln!(out, "\t.cfi_def_cfa {register}, {offset}"),
        Unwind::FrameThrough { register, slot, offset } => {
            let expression = unwind::through(register, slot, offset);
            let bytes = expression.map(|byte| byte.to_string()).join(", ");
            writeln!(
                out,
                "\t.cfi_escape {}, {}, {bytes}",
                gimli::DW_CFA_def_cfa_expression.0,
                expression.len()
            )
        }
        Unwind::Saved { register, depth } => writeln!(out, "\t.cfi_offset {register}, -{depth}"),
        Unwind::Restored { register } => writeln!(out, "\t.cfi_restore {register}"),
    }
}

fn write_row(out: &mut impl Write, dwarf: &Dwarf, row: &LineRow) -> io::Result<()> {
    let SourcePos { file, line, column } = row.position;
    let (file, is_statement) = (dwarf.file_number(file), u8::from(row.is_statement));
    let prologue_end = if row.ends_prologue { " prologue_end" } else { "" };
    writeln!(out, "\t.loc {file} {line} {column}{prologue_end} is_stmt {is_statement}")
}

fn write_text(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    bytes.chunks(BYTES_PER_LINE).try_for_each(|line| writeln!(out, "\t.ascii {}", quoted(line)))
}

fn write_bytes(out: &mut impl Write, bytes: &Bytes, mut range: std::ops::Range<u64>) -> io::Result<()> {
    while !range.is_empty() {
        let rest = bytes
            .start
            .get(range.start as usize..bytes.start.len().min(range.end as usize))
            .unwrap_or_default();
        let zeros =
            rest.iter().position(|&byte| byte != 0).map_or(range.end - range.start, |zeros| zeros as u64);
        if zeros >= LEAST_ZEROS as u64 || rest.is_empty() {
            writeln!(out, "\t.zero {zeros}")?;
            range.start += zeros;
        } else {
            let line = &rest[..rest.len().min(BYTES_PER_LINE)];
            write_text(out, line)?;
            range.start += line.len() as u64;
        }
    }
    Ok(())
}

impl Writer<'_> {
    fn name(&self, name: Name) -> String {
        match self.image.names[name].text.filter(|text| can_spell(self.image, text)) {
            Some(text) if is_plain(text) => text.to_owned(),
            Some(text) => format!("\"{text}\""),
            None => format!("{}object{}", self.prefix, name.index()),
        }
    }

    fn code_label(&self, piece: PieceId, offset: u32) -> String {
        format!("{}{}_{offset:x}", self.prefix, piece.index())
    }

    fn reference(&self, piece: PieceId, reference: Reference) -> String {
        match (reference, &self.image.pieces[piece].contents) {
            (Reference::Symbol(symbol), &Contents::Code(_, scope)) => {
                self.name(self.image.name_in(scope, symbol))
            }
            (Reference::Literal(index), Contents::Code(function, _)) => {
                let (piece, index) = self.literals[&function.literals[index as usize]];
                format!("{}literal{}_{index}", self.prefix, piece.index())
            }
            (Reference::Table(index), _) => format!("{}table{}_{index}", self.prefix, piece.index()),
            (_, Contents::Data(_)) => unreachable!("only code has references"),
        }
    }

    fn target(&self, Target { name, block }: Target) -> String {
        let Some(block) = block else { return self.name(name) };
        let piece = self.image.piece_of(name);
        self.code_label(piece, self.image.code_of(piece).block_offset(block))
    }

    fn declare(&self, out: &mut impl Write, name: Name) -> io::Result<()> {
        let NameData { text: Some(_), linkage, hidden, kind, definition, .. } = self.image.names[name] else {
            return Ok(());
        };
        let (name, is_defined) = (self.name(name), matches!(definition, Definition::At(..)));
        match linkage {
            Linkage::Global if is_defined => writeln!(out, "\t.globl {name}")?,
            Linkage::Weak => writeln!(out, "\t.weak {name}")?,
            _ => {}
        }
        if hidden {
            writeln!(out, "\t.hidden {name}")?;
        }
        if is_defined {
            writeln!(out, "\t.type {name}, @{}", if kind == Kind::Function { "function" } else { "object" })?;
        }
        Ok(())
    }

    /// Aliases, common symbols, and those defined elsewhere.
    fn write_other_symbol(&self, out: &mut impl Write, name: Name) -> io::Result<()> {
        if matches!(self.image.names[name].definition, Definition::At(piece, _) if self.image.pieces[piece].name == name)
        {
            return Ok(());
        }
        self.declare(out, name)?;
        match self.image.names[name].definition {
            Definition::At(piece, offset) => {
                writeln!(
                    out,
                    "\t.set {}, {}{offset:+}",
                    self.name(name),
                    self.name(self.image.pieces[piece].name)
                )
            }
            Definition::Common { size, align } => {
                writeln!(out, "\t.comm {}, {size}, {align}", self.name(name))
            }
            Definition::Elsewhere => Ok(()),
        }
    }

    fn write_code(
        &self,
        out: &mut impl Write,
        piece: PieceId,
        function: &CompiledFunction,
    ) -> io::Result<()> {
        let mut labelled: BTreeSet<u32> =
            function.tables.iter().flat_map(|table| table.0.iter().copied()).collect();
        labelled.extend(function.block_offsets.iter().map(|&(_, offset)| offset).chain([0]));
        let copies = function.lines.iter().flat_map(|table| table.copies(function.code.len() as u32));
        labelled.extend(copies.flat_map(|copy| [copy.start, copy.end]));
        let mut rows = function.lines.iter().flat_map(|table| &table.rows).peekable();
        let lines = (self.platform.disassemble)(function, self.costs, &mut |mention| match mention {
            Mention::Reference(reference) => self.reference(piece, reference),
            Mention::Code(offset) => {
                labelled.insert(offset);
                self.code_label(piece, offset)
            }
        });
        writeln!(out, "\t.cfi_startproc")?;
        let (mut unwind, mut padding) =
            (function.unwind.iter().peekable(), function.padding.iter().peekable());
        let mut padded_until = 0;
        let (mut tally, comment) = (self.shows_costs.then(|| Tally::new(function)), self.platform.comment);
        for (index, line) in lines.iter().enumerate() {
            while let Some(range) = padding.next_if(|range| range.start <= line.offset) {
                writeln!(out, "\t.p2align 4")?;
                padded_until = range.end;
            }
            if labelled.contains(&line.offset) {
                writeln!(out, "{}:", self.code_label(piece, line.offset))?;
            }
            while let Some(&(_, step)) = unwind.next_if(|&&(offset, _)| offset <= line.offset) {
                write_unwind(out, step)?;
            }
            if let Some(dwarf) = &self.image.dwarf
                && let Some(row) = rows.next_if(|row| row.offset <= line.offset)
            {
                write_row(out, dwarf, row)?;
            }
            match &mut tally {
                _ if line.offset < padded_until => {}
                None => writeln!(out, "\t{}", line.text)?,
                Some(tally) => {
                    let end = lines.get(index + 1).map_or(function.code.len() as u32, |next| next.offset);
                    let padded_end =
                        padding.peek().filter(|range| range.start == end).map_or(end, |range| range.end);
                    let (cost, block) = tally.count(line, padded_end);
                    writeln!(out, "\t{:<40} {comment} {cost}", line.text)?;
                    block.iter().try_for_each(|total| writeln!(out, "\t{comment} {total}"))?;
                }
            }
        }
        if let Some(tally) = &mut tally {
            let totals = tally.end_block().into_iter().chain([tally.summary()]);
            totals.into_iter().try_for_each(|total| writeln!(out, "\t{comment} {total}"))?;
        }
        if self.image.dwarf.is_some() {
            writeln!(out, "{}:", self.code_label(piece, function.code.len() as u32))?;
        }
        writeln!(out, "\t.cfi_endproc")
    }

    fn write_debug_sections(&self, out: &mut impl Write, dwarf: &Dwarf) -> io::Result<()> {
        for section in &dwarf.sections {
            writeln!(out, "\t.section {0},\"\",@progbits\n{1}{0}:", section.name, self.prefix)?;
            if section.name == dwarf::LINE_SECTION {
                continue;
            }
            let mut written = 0;
            for &(offset, link) in &section.links {
                write_text(out, &section.bytes[written..offset])?;
                let (size, field) = match link {
                    Link::Code(piece, offset) => (8, format!(".quad {}", self.code_label(piece, offset))),
                    Link::Section(name, offset) => (4, format!(".long {}{name}+{offset}", self.prefix)),
                };
                writeln!(out, "\t{field}")?;
                written = offset + size;
            }
            write_text(out, &section.bytes[written..])?;
        }
        Ok(())
    }

    fn write_constants(
        &self,
        out: &mut impl Write,
        piece: PieceId,
        function: &CompiledFunction,
    ) -> io::Result<()> {
        if function.literals.is_empty() && function.tables.is_empty() {
            return Ok(());
        }
        writeln!(out, "\t.pushsection .rodata")?;
        let literals = (0..).zip(&function.literals);
        for (index, literal) in literals.filter(|&(index, literal)| self.literals[literal] == (piece, index))
        {
            writeln!(
                out,
                "\t.p2align {}\n{}:",
                literal.width.bytes().ilog2(),
                self.reference(piece, Reference::Literal(index))
            )?;
            let mut words = literal.bytes().as_chunks().0.iter();
            words.try_for_each(|&word| writeln!(out, "\t.quad {:#x}", u64::from_le_bytes(word)))?;
        }
        for (index, table) in (0..).zip(&function.tables) {
            let label = self.reference(piece, Reference::Table(index));
            writeln!(out, "\t.p2align 2\n{label}:")?;
            table.0.iter().try_for_each(|&offset| {
                writeln!(out, "\t.long {}-{label}", self.code_label(piece, offset))
            })?;
        }
        writeln!(out, "\t.popsection")
    }

    fn write_data(&self, out: &mut impl Write, bytes: &Bytes) -> io::Result<()> {
        let mut written = 0;
        for field in &bytes.fields {
            write_bytes(out, bytes, written..field.offset)?;
            let from = match field.from {
                Some(from @ Target { block: Some(_), .. }) => format!("-{}", self.target(from)),
                Some(_) => format!("-.+{}", field.offset),
                None => String::new(),
            };
            let addend = if field.addend == 0 { String::new() } else { format!("{:+}", field.addend) };
            writeln!(
                out,
                "\t{} {}{from}{addend}",
                if field.size == 4 { ".long" } else { ".quad" },
                self.target(field.to)
            )?;
            written = field.offset + u64::from(field.size);
        }
        write_bytes(out, bytes, written..bytes.size)
    }
}
