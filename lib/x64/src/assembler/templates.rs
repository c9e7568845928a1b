//! Turns instructions into bytes.
//!
//! iced encodes each *shape* once: a code with its registers, and the size of its displacement. Code repeats a few
//! thousand shapes, so nearly every instruction is a remembered one with its displacement and immediate filled in.

use super::{Arg, Mem};
use iced_x86::{Code, Encoder, Instruction, OpKind, Register};
use rustc_hash::FxHashMap;

/// The bytes of a shape, lowest first, with zeros in its two fields. Places count bits.
#[derive(Clone, Copy)]
struct Template {
    bytes: u128,
    immediate_mask: u64,
    displacement_mask: u32,
    immediate_at: u8,
    displacement_at: u8,
    length: u8,
}

pub struct Templates {
    encoder: Encoder,
    known: FxHashMap<u64, Template>,
}

impl Default for Templates {
    fn default() -> Templates {
        Templates { encoder: Encoder::new(64), known: FxHashMap::default() }
    }
}

/// What varies among the instructions of a shape.
#[derive(Clone, Copy, Default)]
struct Fields {
    displacement: i32,
    immediate: Option<i64>,
}

impl Templates {
    /// Appends an instruction, with zeros for an address that is relative to it. Gives how many bytes it has from its
    /// displacement on.
    #[inline(always)]
    pub fn append(&mut self, out: &mut Vec<u8>, code: Code, args: impl Iterator<Item = Arg> + Clone) -> u32 {
        // A code says which operand may be in memory, and which is an immediate.
        let (mut operands, mut address, mut fields) = (0, 0, Fields::default());
        for arg in args.clone() {
            let register = match arg {
                Arg::Reg(register) => register,
                Arg::Imm(value, _) => {
                    fields.immediate = Some(value);
                    continue;
                }
                Arg::Mem(Mem::Registers { base, index, scale, offset }) => {
                    let size = 1 + u64::from(offset != 0) + u64::from(i8::try_from(offset).is_err());
                    (address, fields.displacement) =
                        ((index as u64) << 6 | u64::from(scale) << 2 | size, offset);
                    base
                }
                Arg::Mem(_) => {
                    address = 1;
                    Register::RIP
                }
            };
            operands = operands << 8 | register as u64;
        }
        let shape = operands << 30 | address << 16 | code as u64;
        self.fill_in(out, shape, fields, &|| instruction(code, args.clone()))
    }

    #[inline(never)]
    fn fill_in(
        &mut self,
        out: &mut Vec<u8>,
        shape: u64,
        fields: Fields,
        whole: &dyn Fn() -> Instruction,
    ) -> u32 {
        let template = match self.known.get(&shape) {
            Some(&template) => template,
            None => self.learn(shape, fields, &whole()),
        };
        let displacement = u128::from(fields.displacement as u32 & template.displacement_mask);
        let immediate = u128::from(fields.immediate.unwrap_or(0) as u64 & template.immediate_mask);
        let bytes =
            template.bytes | displacement << template.displacement_at | immediate << template.immediate_at;
        let start = out.len();
        out.extend_from_slice(&bytes.to_le_bytes());
        out.truncate(start + usize::from(template.length));
        debug_assert!(is_relative(&whole()) || out[start..] == self.encode(&whole()), "{:?}", whole().code());
        u32::from(template.length - template.displacement_at / 8)
    }

    #[cold]
    fn learn(&mut self, shape: u64, fields: Fields, instruction: &Instruction) -> Template {
        let (encoded, places) = (self.encode(instruction), self.encoder.get_constant_offsets());
        let mask = |bytes: usize| !u64::MAX.unbounded_shl(8 * bytes as u32);
        let immediate_mask = fields.immediate.map_or(0, |_| mask(places.immediate_size()));
        let displacement_mask = mask(places.displacement_size());
        let [immediate_at, displacement_at] =
            [places.immediate_offset(), places.displacement_offset()].map(|offset| 8 * offset as u8);
        let variable =
            u128::from(immediate_mask) << immediate_at | u128::from(displacement_mask) << displacement_at;
        let template = Template {
            bytes: encoded.iter().rev().fold(0, |bytes, &byte| bytes << 8 | u128::from(byte)) & !variable,
            immediate_mask,
            displacement_mask: displacement_mask as u32,
            immediate_at,
            displacement_at,
            length: encoded.len() as u8,
        };
        *self.known.entry(shape).or_insert(template)
    }

    fn encode(&mut self, instruction: &Instruction) -> Vec<u8> {
        match self.encoder.encode(instruction, 0) {
            Ok(_) => self.encoder.take_buffer(),
            Err(error) => panic!("cannot encode {:?}: {error}", instruction.code()),
        }
    }
}

fn is_relative(instruction: &Instruction) -> bool {
    instruction.is_ip_rel_memory_operand() || instruction.op0_kind() == OpKind::NearBranch64
}

fn instruction(code: Code, args: impl Iterator<Item = Arg>) -> Instruction {
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    for (index, arg) in (0..).zip(args) {
        match arg {
            Arg::Reg(register) => instruction.set_op_register(index, register),
            Arg::Imm(_, OpKind::NearBranch64) => instruction.set_op_kind(index, OpKind::NearBranch64),
            Arg::Imm(value, kind) => {
                instruction.set_op_kind(index, kind);
                instruction.set_immediate_i64(index, value);
            }
            Arg::Mem(memory) => {
                instruction.set_op_kind(index, OpKind::Memory);
                set_memory(&mut instruction, memory);
            }
        }
    }
    instruction
}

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
