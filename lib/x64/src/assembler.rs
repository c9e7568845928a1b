//! Encodes instructions one after another.

mod templates;

use crate::registers;
use iced_x86::{Code, OpKind, Register};
use templates::Templates;
use xlower_codegen::{Buffer, Filling, Label, Stretchy};
use xlower_machine::{CompiledFunction, Cond, Reference, Reg, Relocation, RelocationKind, Width};

/// A memory operand.
#[derive(Clone, Copy)]
pub enum Mem {
    Registers {
        base: Register,
        index: Register,
        scale: u8,
        offset: i32,
    },
    /// Relative to the instruction, for the linker to fill in.
    Linked {
        target: Reference,
        kind: RelocationKind,
        addend: i32,
    },
    Label(Label),
}

impl Mem {
    #[inline]
    pub fn at(base: Reg, offset: i32) -> Mem {
        Mem::Registers { base: registers::part(base, Width::W64), index: Register::None, scale: 1, offset }
    }
}

#[derive(Clone, Copy)]
pub enum Arg {
    Reg(Register),
    Mem(Mem),
    /// An immediate, and how the instruction holds it. A branch's is the distance from its end.
    Imm(i64, OpKind),
}

/// A jump, with its condition if it has one.
#[derive(Clone, Copy)]
pub struct Jump(Option<Cond>);

impl Stretchy for Jump {
    #[inline]
    fn sizes(self) -> [u32; 2] {
        [2, if self.0.is_some() { 6 } else { 5 }]
    }

    #[inline]
    fn reaches(self, distance: i64) -> bool {
        i8::try_from(distance - 2).is_ok()
    }
}

#[derive(Default)]
pub struct Assembler {
    templates: Templates,
    stream: Vec<u8>,
    pub buffer: Buffer<Jump>,
    /// The end of each 32-bit field that holds the distance from there to a label.
    label_uses: Vec<(Label, Label)>,
}

/// The member for `cond` of a family of instructions whose codes run in the hardware's order.
#[inline]
pub fn conditional(first: Code, stride: usize, cond: Cond) -> Code {
    Code::try_from(first as usize + stride * usize::from(cond.0)).expect("the family has sixteen members")
}

impl Assembler {
    #[inline]
    pub fn jump(&mut self, cond: Option<Cond>, to: Label) {
        self.buffer.refer(Jump(cond), to);
    }

    /// Prefixes for the next instruction, or whole instructions that refer to nothing outside them.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.stream.extend_from_slice(bytes);
        self.buffer.length = self.stream.len() as u32;
    }

    #[inline(always)]
    pub fn emit(&mut self, code: Code, args: impl IntoIterator<Item = Arg, IntoIter: Clone>) {
        let mut args = args.into_iter();
        let from_displacement = self.templates.append(&mut self.stream, code, args.clone());
        self.buffer.length = self.stream.len() as u32;
        let is_relative = |arg: &Arg| matches!(arg, Arg::Mem(Mem::Linked { .. } | Mem::Label(_)));
        if let Some(Arg::Mem(memory)) = args.find(is_relative) {
            self.note_field(memory, from_displacement - 4);
        }
    }

    /// A call or jump to a symbol.
    pub fn transfer(&mut self, code: Code, target: Reference) {
        self.emit(code, [Arg::Imm(0, OpKind::NearBranch64)]);
        self.note_field(Mem::Linked { target, kind: RelocationKind::Call, addend: 0 }, 0);
    }

    /// Records the 32-bit field that ends `trailing` bytes before the end of the last instruction.
    fn note_field(&mut self, memory: Mem, trailing: u32) {
        match memory {
            Mem::Linked { target, kind, addend } => {
                let (offset, addend) = (self.buffer.length - trailing - 4, addend - trailing as i32 - 4);
                self.buffer.relocate(Relocation { offset, kind, target, addend });
            }
            Mem::Label(label) => self.label_uses.push((self.buffer.here(), label)),
            Mem::Registers { .. } => {}
        }
    }

    pub fn finish(&mut self) -> CompiledFunction {
        let Assembler { templates, stream, buffer, label_uses } = self;
        let mut compiled = buffer.finish(stream, |code, filling| match filling {
            Filling::Padding(size) => pad(code, size as usize),
            Filling::Use { inst: Jump(cond), is_long, target } => {
                let opcode = match (cond, is_long) {
                    (None, false) => Code::Jmp_rel8_64,
                    (None, true) => Code::Jmp_rel32_64,
                    (Some(cond), false) => conditional(Code::Jo_rel8_64, 3, cond),
                    (Some(cond), true) => conditional(Code::Jo_rel32_64, 3, cond),
                };
                let end = code.len() as i64 + i64::from(Jump(cond).sizes()[usize::from(is_long)]);
                let distance = Arg::Imm(i64::from(target) - end, OpKind::NearBranch64);
                templates.append(code, opcode, [distance].into_iter());
            }
        });
        stream.clear();
        for (end, label) in label_uses.drain(..) {
            let end = buffer.offset_of(end);
            let distance = buffer.offset_of(label).wrapping_sub(end);
            compiled.code[end as usize - 4..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        compiled
    }
}

/// Appends the fewest of the multi-byte no-ops that Intel's manual recommends.
fn pad(code: &mut Vec<u8>, mut size: usize) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while size > 0 {
        let nop = NOPS[size.min(NOPS.len()) - 1];
        code.extend_from_slice(nop);
        size -= nop.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::cond;

    #[test]
    fn conditional_families_run_in_the_hardwares_order() {
        let families =
            [(Code::Jo_rel8_64, 3), (Code::Jo_rel32_64, 3), (Code::Cmovo_r32_rm32, 3), (Code::Seto_rm8, 1)];
        for (first, stride) in families {
            for test in (0..16).map(Cond) {
                let expected = format!("{first:?}").replacen("o_", &format!("{}_", cond::name(test)), 1);
                assert_eq!(format!("{:?}", conditional(first, stride, test)), expected);
            }
        }
    }
}
