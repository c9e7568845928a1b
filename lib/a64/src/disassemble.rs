//! Prints compiled code as assembly. It decodes the finished bytes, so the text cannot differ from the object
//! file, and an assembler can check the table that both come from.

use crate::immediates::{from_bitmask, from_float};
use crate::words::{A, D, M, Mode, N, Operand, ROWS, Row, Word, cond};
use xlower_machine::{CompiledFunction, Cond, Line, Mention, RelocationKind};

/// One line for each instruction. `name` spells what the code mentions.
pub fn disassemble(
    function: &CompiledFunction,
    _: &[u32],
    name: &mut dyn FnMut(Mention) -> String,
) -> Vec<Line> {
    let rows: Vec<(u32, &Row)> = ROWS
        .iter()
        .map(|row| (!row.operands.iter().fold(0, |free, operand| free | operand.bits()), row))
        .collect();
    let (mut relocations, mut linked) = (function.relocations.iter().peekable(), Vec::new());
    let line = |(offset, bytes): (u32, &[u8; 4])| {
        if let Some(relocation) = relocations.next_if(|next| next.offset == offset) {
            let addend =
                if relocation.addend == 0 { String::new() } else { format!("{:+}", relocation.addend) };
            let target = name(Mention::Reference(relocation.target)) + &addend;
            linked =
                prefixes(relocation.kind).iter().rev().map(|prefix| format!("{prefix}{target}")).collect();
        }
        let word = Word(u32::from_le_bytes(*bytes));
        let mut inst = Inst { word, offset, linked: linked.pop(), name };
        let mut fitting = rows.iter().filter(|(fixed, row)| word.0 & fixed == row.bits.0);
        let (text, row) =
            fitting.find_map(|&(_, row)| Some((inst.text(row)?, row))).expect("the table made it");
        Line { offset, text, cost: 1 + row.operands.iter().map(|operand| operand.accesses()).sum::<u32>() }
    };
    (0..).step_by(4).zip(function.code.as_chunks().0).map(line).collect()
}

/// What each instruction of a reference puts before the name.
fn prefixes(kind: RelocationKind) -> &'static [&'static str] {
    match kind {
        RelocationKind::Direct => &["", ":lo12:"],
        RelocationKind::Call | RelocationKind::Jump => &[""],
        RelocationKind::GotLoad | RelocationKind::GotCall => &[":got:", ":got_lo12:"],
        RelocationKind::ThreadLocal => &[":tlsdesc:", ":tlsdesc_lo12:", ":tlsdesc_lo12:", ".tlsdesccall "],
    }
}

impl Operand {
    /// Those that it is free to set.
    fn bits(self) -> u32 {
        const SIZE: u32 = 1 << 31;
        match self {
            Operand::R(at) | Operand::RSp(at) => 31 << at | SIZE,
            Operand::W(at) | Operand::X(at) | Operand::V(_, at, _) => 31 << at,
            Operand::F(at) => 31 << at | 1 << 22,
            Operand::Text(_) | Operand::Page => 0,
            Operand::Imm12 | Operand::Bitmask => 0x1fff << 10,
            Operand::LeftShift | Operand::RightShift | Operand::Extracted => 0x1fff << 10,
            Operand::Half | Operand::Moved => 0x3_ffff << 5,
            Operand::FloatImm => 0xff << 13,
            Operand::Shifted => 3 << 22 | 0x7ff << 10,
            Operand::Extended => 0x7ff << 10,
            Operand::Rotated => 1 << 22 | 0xffff << 5,
            Operand::Condition | Operand::OppositeCondition => 15 << 12,
            Operand::Flags | Operand::DotCondition => 15,
            Operand::Bit => SIZE | 31 << 19 | 31,
            Operand::Distance(at, bits) => ((1 << bits) - 1) << at,
            Operand::NearAddress => 3 << 29 | 0x7_ffff << 5,
            Operand::SizeSuffix => 3 << 30,
            Operand::Ordered => 0x3ff,
            Operand::Single(Mode::Scaled) => 0xc4ff_ffff,
            Operand::Single(Mode::Unscaled) => 0xc4df_f3ff,
            Operand::Single(Mode::Indexed) => 0xc4df_13ff,
            Operand::Pair => 0xc5bf_ffff,
            Operand::L(at) | Operand::Wider(at) | Operand::OneLane(at) => 31 << at | 3 << 22,
            Operand::Floats(at) => 31 << at | 1 << 22,
            Operand::Bytes(at) | Operand::Table(at) | Operand::ShiftedLanes(at) => 31 << at,
            Operand::Skipped => 15 << 11,
            Operand::LeftCount | Operand::RightCount => 127 << 16,
            Operand::Elements(at)
            | Operand::Element(at)
            | Operand::FirstElement(at)
            | Operand::ElementInteger(at) => 31 << at | 31 << 16,
        }
    }

    fn accesses(self) -> u32 {
        match self {
            Operand::Single(_) | Operand::Ordered => 1,
            Operand::Pair => 2,
            _ => 0,
        }
    }
}

struct Inst<'a> {
    word: Word,
    offset: u32,
    /// The text for the field that is left to the linker.
    linked: Option<String>,
    name: &'a mut dyn FnMut(Mention) -> String,
}

impl Inst<'_> {
    /// `None` if the row is not the way to spell it after all.
    fn text(&mut self, row: &Row) -> Option<String> {
        let (mut text, mut separator) = (row.mnemonic.to_owned(), " ");
        for &operand in row.operands {
            if !matches!(operand, Operand::DotCondition | Operand::SizeSuffix | Operand::Single(_)) {
                text += std::mem::replace(&mut separator, ", ");
            }
            text += &self.operand(operand)?;
        }
        // What no operand has taken is a directive.
        Some(self.linked.take().map_or(String::new(), |directive| directive + "\n\t") + &text)
    }

    fn is_long(&self) -> bool {
        self.word.field(31, 1) == 1
    }

    fn integer(&self, at: u32, is_long: bool) -> String {
        let prefix = if is_long { 'x' } else { 'w' };
        match self.word.field(at, 5) {
            31 => format!("{prefix}zr"),
            number => format!("{prefix}{number}"),
        }
    }

    fn base(&self, at: u32, is_long: bool) -> String {
        if self.word.field(at, 5) == 31 { "sp".to_owned() } else { self.integer(at, is_long) }
    }

    fn label(&mut self, distance: i32) -> String {
        self.linked
            .take()
            .unwrap_or_else(|| (self.name)(Mention::Code(self.offset.wrapping_add_signed(distance))))
    }

    fn operand(&mut self, operand: Operand) -> Option<String> {
        let (word, is_long) = (self.word, self.is_long());
        let (size, start, end) = (if is_long { 64 } else { 32 }, word.field(16, 6), word.field(10, 6));
        let condition = |at, flip: u32| cond::name(Cond((word.field(at, 4) ^ flip) as u8));
        let shifted =
            |name: &str, count| if count == 0 { String::new() } else { format!(", {name} #{count}") };
        Some(match operand {
            Operand::R(at) => self.integer(at, is_long),
            Operand::RSp(at) => self.base(at, is_long),
            Operand::W(at) => self.integer(at, false),
            Operand::X(at) => self.integer(at, true),
            Operand::F(at) => format!("{}{}", ['s', 'd'][word.field(22, 1) as usize], word.field(at, 5)),
            Operand::V(before, at, after) => format!("{before}{}{after}", word.field(at, 5)),
            Operand::Text(text) => text.to_owned(),
            Operand::Imm12 | Operand::Page if self.linked.is_some() => self.linked.take()?,
            Operand::Page => return None,
            Operand::Imm12 => format!("#{}{}", word.field(10, 12), shifted("lsl", 12 * word.field(22, 1))),
            Operand::Bitmask => format!("#{:#x}", from_bitmask(word.field(10, 13)) & u64::MAX >> (64 - size)),
            Operand::Half => format!("#{:#x}{}", word.field(5, 16), shifted("lsl", 16 * word.field(21, 2))),
            Operand::Moved
                if word.field(21, 2) != 0 || word.field(5, 16) == 0xffff || word.field(D, 5) == 31 =>
            {
                return None;
            }
            Operand::Moved if word.field(30, 1) == 1 => format!("#{}", word.field(5, 16)),
            Operand::Moved => format!("#{}", !(word.field(5, 16) as i32)),
            Operand::FloatImm => format!("#{:?}", from_float(word.field(13, 8))),
            Operand::Shifted => {
                let (kind, register) = (word.field(22, 2), self.integer(M, is_long));
                let name = ["lsl", "lsr", "asr", "ror"][kind as usize];
                if kind == 0 { register + &shifted(name, end) } else { format!("{register}, {name} #{end}") }
            }
            Operand::Extended => {
                let kind = ["uxtb", "uxth", "uxtw", "uxtx", "sxtb", "sxth", "sxtw", "sxtx"]
                    [word.field(13, 3) as usize];
                format!("{}, {kind} #{}", self.integer(M, word.field(13, 2) == 3), word.field(10, 3))
            }
            Operand::LeftShift => (end + 1 == start).then(|| format!("#{}", size - start))?,
            Operand::RightShift => (end + 1 == size).then(|| format!("#{start}"))?,
            Operand::Extracted => format!("#{start}, #{}", end.checked_sub(start)? + 1),
            Operand::Rotated => format!("{}, #{end}", self.integer(N, is_long)),
            Operand::Condition => condition(12, 0).to_owned(),
            Operand::OppositeCondition => condition(12, 1).to_owned(),
            Operand::Flags => format!("#{}", word.field(0, 4)),
            Operand::Bit => format!("{}, #{}", self.integer(D, is_long), size - 32 + word.field(19, 5)),
            Operand::Distance(at, bits) => self.label(4 * word.signed(at, bits)),
            Operand::NearAddress => self.label(4 * word.signed(5, 19)),
            Operand::DotCondition => format!(".{}", condition(0, 0)),
            Operand::SizeSuffix => ["b", "h", "", ""][word.field(30, 2) as usize].to_owned(),
            Operand::Ordered => {
                format!("{}, [{}]", self.integer(D, word.field(30, 2) == 3), self.base(N, true))
            }
            Operand::Single(mode) => self.single(mode),
            Operand::Pair => self.pair(),
            _ => self.vector_operand(operand),
        })
    }

    fn vector_operand(&self, operand: Operand) -> String {
        let word = self.word;
        let (size, shift, element) = (word.field(22, 2), word.field(16, 7), word.field(16, 5));
        let lanes =
            |at, size: u32| format!("v{}.{}", word.field(at, 5), ["16b", "8h", "4s", "2d"][size as usize]);
        let letter = |size: u32| ['b', 'h', 's', 'd'][size as usize];
        let lane =
            |at, index| format!("v{}.{}[{index}]", word.field(at, 5), letter(element.trailing_zeros()));
        match operand {
            Operand::L(at) => lanes(at, size),
            Operand::Wider(at) => lanes(at, size + 1),
            Operand::OneLane(at) => format!("{}{}", letter(size), word.field(at, 5)),
            Operand::Floats(at) => lanes(at, 2 | size),
            Operand::Bytes(at) => lanes(at, 0),
            Operand::Table(at) => format!("{{ {} }}", lanes(at, 0)),
            Operand::Skipped => format!("#{}", word.field(11, 4)),
            Operand::ShiftedLanes(at) => lanes(at, shift.ilog2() - 3),
            Operand::LeftCount => format!("#{}", shift - (1 << shift.ilog2())),
            Operand::RightCount => format!("#{}", (2 << shift.ilog2()) - shift),
            Operand::Elements(at) => lanes(at, element.trailing_zeros()),
            Operand::Element(at) => lane(at, element >> (element.trailing_zeros() + 1)),
            Operand::FirstElement(at) => lane(at, 0),
            Operand::ElementInteger(at) => self.integer(at, element.trailing_zeros() == 3),
            _ => unreachable!("the rest are not for vectors"),
        }
    }

    fn single(&mut self, mode: Mode) -> String {
        let (word, base) = (self.word, self.base(N, true));
        let (size, kind, is_float) = (word.field(30, 2), word.field(22, 2), word.field(26, 1) == 1);
        let size = if is_float && kind >= 2 { 4 } else { size };
        let (verb, letter) = (if kind == 0 || is_float && kind == 2 { "st" } else { "ld" }, size as usize);
        let (verb, suffix, register) = match (kind, size) {
            _ if is_float => {
                (verb, "r", format!("{}{}", ['b', 'h', 's', 'd', 'q'][letter], word.field(D, 5)))
            }
            (2, 3) => ("prf", "m", "pldl1keep".to_owned()),
            (2.., _) => (verb, ["rsb", "rsh", "rsw"][letter], self.integer(D, kind == 2)),
            _ => (verb, ["rb", "rh", "r", "r"][letter], self.integer(D, size == 3)),
        };
        let rest = match mode {
            _ if self.linked.is_some() => format!(", {}", self.linked.take().unwrap_or_default()),
            Mode::Scaled if word.field(10, 12) == 0 => String::new(),
            Mode::Scaled => format!(", #{}", word.field(10, 12) << size),
            Mode::Unscaled => format!(", #{}", word.signed(12, 9)),
            Mode::Indexed if word.field(12, 1) == 0 => format!(", {}", self.integer(M, true)),
            Mode::Indexed => format!(", {}, lsl #{size}", self.integer(M, true)),
        };
        let unscaled = if matches!(mode, Mode::Unscaled) { "u" } else { "" };
        format!("{verb}{unscaled}{suffix} {register}, [{base}{rest}]")
    }

    fn pair(&self) -> String {
        let (word, base) = (self.word, self.base(N, true));
        let is_wide = word.field(26, 1) == 1 && self.is_long();
        let register = |at| match word.field(26, 1) {
            0 => self.integer(at, true),
            _ => format!("{}{}", if is_wide { 'q' } else { 'd' }, word.field(at, 5)),
        };
        let (both, offset) =
            (format!("{}, {}", register(D), register(A)), word.signed(15, 7) * if is_wide { 16 } else { 8 });
        match word.field(23, 2) {
            1 => format!("{both}, [{base}], #{offset}"),
            2 => format!("{both}, [{base}, #{offset}]"),
            _ => format!("{both}, [{base}, #{offset}]!"),
        }
    }
}
