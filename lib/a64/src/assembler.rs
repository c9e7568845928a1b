//! Emits instructions, with as many more as a large constant or a far label takes.

use crate::immediates::{arithmetic, bitmask};
use crate::registers::{SCRATCH, SP, ZR, dwarf};
use crate::words::*;
use xlower_codegen::{Buffer, Filling, Stretchy};
use xlower_machine::Width::{self, *};
use xlower_machine::{Class, CompiledFunction, Cond, Reference, Reg, Relocation, RelocationKind, Unwind};

const FOR_ADDRESS: Reg = SCRATCH[0];
const FOR_CONSTANT: Reg = SCRATCH[1];

/// An instruction that refers to a label.
#[derive(Clone, Copy)]
pub enum Jump {
    Always,
    /// A `b.cond`, `cbz` or `tbz`. From afar its opposite skips a `b`.
    If(Word),
    /// Only finds the address. From afar it changes the second scratch register.
    Address(Reg),
}

impl Jump {
    pub fn when(cond: Cond) -> Jump {
        Jump::If(B_COND.with(cond.0.into(), 0))
    }

    fn distance_bits(self) -> u32 {
        match self {
            Jump::Always => 26,
            Jump::If(word) if word.field(25, 6) == TBZ.field(25, 6) => 14,
            Jump::If(_) | Jump::Address(_) => 19,
        }
    }
}

impl Stretchy for Jump {
    #[inline]
    fn sizes(self) -> [u32; 2] {
        match self {
            Jump::Always => [4, 4],
            Jump::If(_) => [4, 8],
            Jump::Address(_) => [4, 16],
        }
    }

    #[inline]
    fn reaches(self, distance: i64) -> bool {
        in_words(distance, self.distance_bits()).is_some()
    }
}

#[inline]
fn in_words(distance: i64, bits: u32) -> Option<u32> {
    (-(2 << bits)..2 << bits).contains(&distance).then_some((distance >> 2) as u32 & ((1 << bits) - 1))
}

/// Fills in a call or a jump that is near enough. A page is known only to the linker.
pub fn resolve(kind: RelocationKind, code: &mut [u8], distance: i64) -> bool {
    let word = match kind {
        RelocationKind::Call => BL,
        RelocationKind::Jump => B,
        _ => return false,
    };
    in_words(distance, 26)
        .inspect(|&field| code[..4].copy_from_slice(&word.with(field, 0).0.to_le_bytes()))
        .is_some()
}

/// `base + (index << shift) + offset`, which may be more than one instruction can reach.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: Reg,
    pub index: Option<(Reg, u32)>,
    pub offset: i64,
}

impl Place {
    #[inline]
    pub fn at(base: Reg, offset: impl Into<i64>) -> Place {
        Place { base, index: None, offset: offset.into() }
    }
}

#[derive(Default)]
pub struct Assembler {
    stream: Vec<u8>,
    pub buffer: Buffer<Jump>,
}

impl Assembler {
    #[inline]
    pub fn emit(&mut self, word: Word) {
        self.stream.extend_from_slice(&word.0.to_le_bytes());
        self.buffer.length += 4;
    }

    /// Leaves the next instructions for the linker to complete.
    pub fn link(&mut self, kind: RelocationKind, target: Reference, addend: i32, words: &[Word]) {
        self.buffer.relocate(Relocation { offset: self.buffer.length, kind, target, addend });
        words.iter().for_each(|&word| self.emit(word));
    }

    pub fn frame_at(&mut self, base: Reg, offset: u32) {
        self.buffer.unwind(Unwind::Frame { register: dwarf(base), offset });
    }

    /// Neither is the stack pointer.
    #[inline]
    pub fn copy(&mut self, to: Reg, from: Reg, width: Width) {
        match (to.class(), width) {
            _ if to == from => {}
            (Class::Int, _) => self.emit(MOV.sized(width).reg(to, D).reg(from, M)),
            (Class::Float, W128) => self.emit(VORR.regs([to, from, from])),
            (Class::Float, _) => self.emit(FMOV.float_sized(width).regs([to, from])),
        }
    }

    pub fn constant(&mut self, to: Reg, bits: u64) {
        let (width, count) = if bits >> 32 == 0 { (W32, 2) } else { (W64, 4) };
        let halves = (0..count).map(|place| (place, (bits >> (16 * place)) as u32 & 0xffff));
        let others = |background| halves.clone().filter(move |&(_, half)| half != background);
        let background = if others(0xffff).count() < others(0).count() { 0xffff } else { 0 };
        if let Some(fields) = others(background).nth(1).and_then(|_| bitmask(bits as i64, width)) {
            return self.emit(ORR_IMM.sized(width).regs([to, ZR]).with(fields, 10));
        }
        let mut rest = others(background);
        let (place, half) = rest.next().unwrap_or((0, background));
        let first = if background == 0 { MOVZ } else { MOVN };
        self.emit(first.sized(width).reg(to, D).with(half ^ background, 5).with(place, 21));
        rest.for_each(|(place, half)| self.emit(MOVK.sized(width).reg(to, D).with(half, 5).with(place, 21)));
    }

    /// `op` is `ADD`, `SUB` or either with flags, and the value is one that it or its opposite can hold.
    #[inline]
    pub fn arithmetic(&mut self, op: Word, width: Width, [to, from]: [Reg; 2], value: i64) {
        let fields = arithmetic(value.unsigned_abs()).expect("the constant fits");
        let kind = op.field(29, 2) ^ u32::from(value < 0) << 1;
        self.emit(ADD_IMM.with(kind, 29).sized(width).regs([to, from]).with(fields, 10));
    }

    /// Either register may be the stack pointer.
    pub fn add(&mut self, to: Reg, from: Reg, value: i64) {
        let (high, low) = (value / 0x1000 * 0x1000, value % 0x1000);
        if value.unsigned_abs() >= 1 << 24 {
            self.constant(FOR_CONSTANT, value as u64);
            self.emit(ADD_EXT.sized(W64).regs([to, from, FOR_CONSTANT]).with(extension(W64, false), 0));
        } else if high != 0 {
            self.arithmetic(ADD, W64, [to, from], high);
            self.add(to, to, low);
        } else if low == 0 && to != SP && from != SP {
            self.copy(to, from, W64);
        } else if low != 0 || to != from {
            self.arithmetic(ADD, W64, [to, from], low);
        }
    }

    /// The same place, without an index.
    fn flatten(&mut self, into: Reg, mut place: Place) -> Place {
        let Some((index, shift)) = place.index else { return place };
        if place.base == SP {
            self.add(FOR_ADDRESS, SP, std::mem::take(&mut place.offset));
            place.base = FOR_ADDRESS;
        }
        self.emit(ADD.sized(W64).regs([into, place.base, index]).with(Shift::Left.by(shift), 0));
        Place::at(into, place.offset)
    }

    pub fn address(&mut self, to: Reg, place: Place) {
        let Place { base, offset, .. } = self.flatten(to, place);
        self.add(to, base, offset);
    }

    /// A register that holds the address. The other two scratch registers are then free.
    pub fn pointer(&mut self, place: Place) -> Reg {
        if place.index.is_none() && place.offset == 0 {
            return place.base;
        }
        self.address(FOR_ADDRESS, place);
        FOR_ADDRESS
    }

    #[inline]
    pub fn access(&mut self, access: Access, data: Reg, place: Place) {
        let (size, with) =
            (access.width as u32, |mode: Word, base| mode.with(access.bits.0, 0).regs([data, base]));
        if let Some((index, shift)) = place.index.filter(|&(_, shift)| shift == 0 || shift == size) {
            let base = self.pointer(Place { index: None, ..place });
            return self.emit(with(INDEXED, base).reg(index, M).with((shift != 0).into(), 12));
        }
        let Place { base, offset, .. } = self.flatten(FOR_ADDRESS, place);
        if offset & !(0xfff << size) == 0 {
            self.emit(with(SCALED, base).with(offset as u32 >> size, 10));
        } else if (-256..256).contains(&offset) {
            self.emit(with(UNSCALED, base).with(offset as u32 & 0x1ff, 12));
        } else {
            self.constant(FOR_CONSTANT, offset as u64);
            self.emit(with(INDEXED, base).reg(FOR_CONSTANT, M));
        }
    }

    #[inline]
    pub fn load(&mut self, to: Reg, from: Place, width: Width) {
        self.access(Access::load(to.class(), width), to, from);
    }

    #[inline]
    pub fn store(&mut self, from: Reg, to: Place, width: Width) {
        self.access(Access::store(from.class(), width), from, to);
    }

    /// `LDP` or `STP` of whole words, or of whole vectors, near the stack pointer.
    pub fn pair(&mut self, op: Word, width: Width, [low, high]: [Reg; 2], offset: i32, update: Update) {
        let size = if low.class() == Class::Float && width == W64 { 1 } else { 2 };
        let word = op.with(size, 30).with(low.class() as u32, 26).with(update as u32, 23);
        self.emit(word.regs([low, SP]).reg(high, A).with((offset / width.bytes() as i32) as u32 & 0x7f, 15));
    }

    /// Compares the stack pointer, or another register, with `other`.
    pub fn compare_addresses(&mut self, one: Reg, other: Reg) {
        self.emit(CMP_EXT.sized(W64).reg(one, N).reg(other, M).with(extension(W64, false), 0));
    }

    pub fn finish(&mut self) -> CompiledFunction {
        let compiled = self.buffer.finish(&self.stream, fill);
        self.stream.clear();
        compiled
    }
}

fn fill(code: &mut Vec<u8>, filling: Filling<Jump>) {
    let start = code.len() as i64;
    let mut emit = |word: Word| code.extend_from_slice(&word.0.to_le_bytes());
    let (jump, is_long, distance) = match filling {
        Filling::Padding(size) => return (0..size / 4).for_each(|_| emit(NOP)),
        Filling::Use { inst, is_long, target } => (inst, is_long, i64::from(target) - start),
    };
    let field = |distance, bits| in_words(distance, bits).expect("no function has 128 MiB of code");
    match (jump, is_long) {
        (Jump::Always, _) => emit(B.with(field(distance, 26), 0)),
        (Jump::If(word), false) => emit(word.with(field(distance, jump.distance_bits()), 5)),
        (Jump::If(word), true) => {
            let opposite = if word.field(24, 8) == B_COND.field(24, 8) { 1 } else { 1 << 24 };
            emit(Word(word.0 ^ opposite).with(2, 5));
            emit(B.with(field(distance - 4, 26), 0));
        }
        (Jump::Address(to), false) => emit(ADR.reg(to, D).with(field(distance, 19), 5)),
        (Jump::Address(to), true) => {
            emit(ADR.reg(to, D));
            emit(MOVZ.reg(FOR_CONSTANT, D).with(distance as u32 & 0xffff, 5));
            emit(MOVK.reg(FOR_CONSTANT, D).with(distance as u32 >> 16, 5).with(1, 21));
            emit(ADD_EXT.sized(W64).regs([to, to, FOR_CONSTANT]).with(extension(W32, true), 0));
        }
    }
}
