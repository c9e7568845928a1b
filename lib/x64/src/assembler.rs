//! Collects encoded instructions, then sizes the jumps between them.
//!
//! Jumps and padding are kept out of the byte stream, as *gaps*. Every jump starts short and grows
//! if its target is out of reach, until none does; only then are the bytes copied to their place.

use crate::registers;
use iced_x86::{Code, Instruction, OpKind, Register};
use xlower_codegen::Label;
use xlower_ir::entity::PrimaryMap;
use xlower_machine::{CompiledFunction, Cond, Reference, Reg, Relocation, RelocationKind, Unwind, Width};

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
    /// An immediate, and how the instruction holds it.
    Imm(i64, OpKind),
}

/// A place in the byte stream, and how many gaps come before it.
#[derive(Clone, Copy, Default)]
struct Mark {
    offset: u32,
    gaps: u32,
}

#[derive(Clone, Copy)]
enum GapKind {
    Jump(Option<Cond>, Label),
    Padding,
}

#[derive(Clone, Copy)]
struct Gap {
    offset: u32,
    size: u32,
    kind: GapKind,
}

const SHORT_JUMP: u32 = 2;
const ALIGNMENT: u32 = 16;
/// After this many rounds every jump is made long, which keeps relaxation linear.
const MOST_ROUNDS: usize = 16;

pub struct Assembler {
    encoder: iced_x86::Encoder,
    offset: u32,
    gaps: Vec<Gap>,
    /// The total size of the first `n` gaps.
    shifts: Vec<u32>,
    labels: PrimaryMap<Label, Mark>,
    relocations: Vec<(Mark, Relocation)>,
    /// Each 32-bit field that holds the distance from its own end to a label.
    label_uses: Vec<(Mark, Label)>,
    unwind: Vec<(Mark, Unwind)>,
}

impl Default for Assembler {
    fn default() -> Assembler {
        Assembler {
            encoder: iced_x86::Encoder::new(64),
            offset: 0,
            gaps: Vec::new(),
            shifts: Vec::new(),
            labels: PrimaryMap::new(),
            relocations: Vec::new(),
            label_uses: Vec::new(),
            unwind: Vec::new(),
        }
    }
}

/// The member for `cond` of a family of instructions whose codes run in the hardware's order.
#[inline]
pub fn conditional(first: Code, stride: usize, cond: Cond) -> Code {
    Code::try_from(first as usize + stride * usize::from(cond.0)).expect("the family has sixteen members")
}

impl Assembler {
    /// Starts a function whose first `labels` labels are the layout's.
    pub fn start(&mut self, labels: usize) {
        self.offset = 0;
        self.gaps.clear();
        self.label_uses.clear();
        self.labels.clear();
        self.labels.extend((0..labels).map(|_| Mark::default()));
    }

    #[inline]
    fn here(&self) -> Mark {
        Mark { offset: self.offset, gaps: self.gaps.len() as u32 }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(Mark::default())
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.labels[label] = self.here();
    }

    #[inline]
    pub fn jump(&mut self, cond: Option<Cond>, to: Label) {
        self.gaps.push(Gap { offset: self.offset, size: SHORT_JUMP, kind: GapKind::Jump(cond, to) });
    }

    pub fn align(&mut self) {
        self.gaps.push(Gap { offset: self.offset, size: 0, kind: GapKind::Padding });
    }

    #[inline]
    pub fn unwind(&mut self, step: Unwind) {
        self.unwind.push((self.here(), step));
    }

    /// Prefixes for the next instruction, or whole instructions that refer to nothing outside them.
    pub fn bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.offset += bytes.len() as u32;
    }

    #[inline]
    pub fn emit<const N: usize>(&mut self, code: Code, args: [Arg; N]) {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        let (mut relative, mut trailing) = (None, 0);
        for (index, arg) in (0..).zip(args) {
            match arg {
                Arg::Reg(register) => instruction.set_op_register(index, register),
                Arg::Imm(value, kind) => {
                    instruction.set_op_kind(index, kind);
                    instruction.set_immediate_i64(index, value);
                    trailing = match kind {
                        OpKind::Immediate16 => 2,
                        OpKind::Immediate32 | OpKind::Immediate32to64 => 4,
                        _ => 1,
                    };
                }
                Arg::Mem(memory) => {
                    instruction.set_op_kind(index, OpKind::Memory);
                    set_memory(&mut instruction, memory);
                    relative = Some(memory).filter(|memory| !matches!(memory, Mem::Registers { .. }));
                }
            }
        }
        self.encode(&instruction);
        if let Some(memory) = relative {
            self.note_field(memory, trailing);
        }
    }

    /// A call or jump to a symbol.
    pub fn transfer(&mut self, code: Code, target: Reference) {
        self.encode(&branch(code, 0));
        self.note_field(Mem::Linked { target, kind: RelocationKind::Call, addend: 0 }, 0);
    }

    fn encode(&mut self, instruction: &Instruction) {
        match self.encoder.encode(instruction, self.offset.into()) {
            Ok(length) => self.offset += length as u32,
            Err(error) => panic!("cannot encode {:?}: {error}", instruction.code()),
        }
    }

    /// Records the 32-bit field that ends `trailing` bytes before the end of the last instruction.
    fn note_field(&mut self, memory: Mem, trailing: u32) {
        let field = Mark { offset: self.offset - trailing - 4, ..self.here() };
        match memory {
            Mem::Linked { target, kind, addend } => {
                self.relocations.push((
                    field,
                    Relocation { offset: 0, kind, target, addend: addend - trailing as i32 - 4 },
                ));
            }
            Mem::Label(label) => self.label_uses.push((field, label)),
            Mem::Registers { .. } => {}
        }
    }

    #[inline]
    fn resolve(&self, mark: Mark) -> u32 {
        mark.offset + self.shifts[mark.gaps as usize]
    }

    /// Where a label ended up, once the function is finished.
    pub fn offset_of(&self, label: Label) -> u32 {
        self.resolve(self.labels[label])
    }

    fn relax(&mut self) {
        for round in 0.. {
            self.shifts.clear();
            let mut total = 0;
            for gap in &mut self.gaps {
                self.shifts.push(total);
                if let GapKind::Padding = gap.kind {
                    gap.size = (gap.offset + total).wrapping_neg() % ALIGNMENT;
                }
                total += gap.size;
            }
            self.shifts.push(total);
            let mut grew = false;
            for index in 0..self.gaps.len() {
                let Gap { offset, size: SHORT_JUMP, kind: GapKind::Jump(cond, to) } = self.gaps[index] else {
                    continue;
                };
                let distance = i64::from(self.offset_of(to)) - i64::from(offset + self.shifts[index + 1]);
                if i8::try_from(distance).is_err() || round == MOST_ROUNDS {
                    (self.gaps[index].size, grew) = (if cond.is_some() { 6 } else { 5 }, true);
                }
            }
            if !grew {
                break;
            }
        }
    }

    pub fn finish(&mut self) -> CompiledFunction {
        self.relax();
        let mut stream = self.encoder.take_buffer();
        let mut compiled = CompiledFunction::default();
        let mut code = Vec::with_capacity(self.resolve(self.here()) as usize);
        let mut copied = 0;
        for &Gap { offset, size, kind } in &self.gaps {
            code.extend_from_slice(&stream[copied..offset as usize]);
            copied = offset as usize;
            let start = code.len() as u32;
            let GapKind::Jump(cond, to) = kind else {
                compiled.padding.push(start..start + size);
                pad(&mut code, size as usize);
                continue;
            };
            let opcode = match (cond, size) {
                (None, SHORT_JUMP) => Code::Jmp_rel8_64,
                (None, _) => Code::Jmp_rel32_64,
                (Some(cond), SHORT_JUMP) => conditional(Code::Jo_rel8_64, 3, cond),
                (Some(cond), _) => conditional(Code::Jo_rel32_64, 3, cond),
            };
            let jump = branch(opcode, self.labels[to].offset + self.shifts[self.labels[to].gaps as usize]);
            self.encoder.set_buffer(code);
            self.encoder.encode(&jump, start.into()).expect("relaxation put the target within reach");
            code = self.encoder.take_buffer();
        }
        code.extend_from_slice(&stream[copied..]);
        stream.clear();
        self.encoder.set_buffer(stream);

        for &(field, label) in &self.label_uses {
            let at = self.resolve(field);
            code[at as usize..][..4]
                .copy_from_slice(&self.offset_of(label).wrapping_sub(at + 4).to_le_bytes());
        }
        for &(field, relocation) in &self.relocations {
            let offset = self.resolve(field);
            code[offset as usize..][..4].fill(0);
            compiled.relocations.push(Relocation { offset, ..relocation });
        }
        compiled.unwind.extend(self.unwind.iter().map(|&(mark, step)| (self.resolve(mark), step)));
        self.relocations.clear();
        self.unwind.clear();
        CompiledFunction { code, ..compiled }
    }
}

#[inline]
fn set_memory(instruction: &mut Instruction, memory: Mem) {
    let Mem::Registers { base, index, scale, offset } = memory else {
        instruction.set_memory_base(Register::RIP);
        return instruction.set_memory_displ_size(8);
    };
    instruction.set_memory_base(base);
    instruction.set_memory_index(index);
    instruction.set_memory_index_scale(scale.into());
    instruction.set_memory_displacement64(i64::from(offset) as u64);
    // One means "as short as will do".
    instruction.set_memory_displ_size(if base == Register::None { 8 } else { (offset != 0).into() });
}

#[inline]
fn branch(code: Code, target: u32) -> Instruction {
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    instruction.set_op0_kind(OpKind::NearBranch64);
    instruction.set_near_branch64(target.into());
    instruction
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
