//! Finds the encodings of one instruction, by trying every form of its mnemonic.

use crate::LineResult;
use crate::names::{self, Forms};
use crate::operand::{Memory, Operand, signed};
use crate::parse::Prefix;
use iced_x86::OpCodeOperandKind::{self as Kind};
use iced_x86::{Code, Decoder, DecoderOptions, Encoder, Instruction, Mnemonic, OpKind, Register};

pub struct Encoding {
    pub bytes: Vec<u8>,
    /// What the bytes decode as.
    pub instruction: Instruction,
    /// How many of the last bytes are to hold the distance to a label.
    pub distance_size: usize,
}

/// Every way to encode the instruction, best first. There is at least one.
pub fn encodings(prefix: Option<Prefix>, name: &str, operands: &[Operand]) -> LineResult<Vec<Encoding>> {
    if prefix == Some(Prefix::Rep) && name.eq_ignore_ascii_case("nop") {
        return encodings(None, "pause", operands);
    }
    let forms = names::forms(name).ok_or_else(|| format!("unknown instruction `{name}`"))?;
    let readings = readings(forms, operands);
    let mut matches = Vec::new();
    for operands in &readings {
        matches
            .extend(forms.codes.iter().filter(|&&code| takes(code, operands)).map(|&code| (code, operands)));
    }
    let Some(&(first, _)) = matches.first() else { return Err(explain_mismatch(name, operands)) };
    let has_memory = operands.iter().any(|operand| matches!(operand, Operand::Memory(_)));
    if has_memory && matches.iter().any(|&(code, _)| memory_size(code) != memory_size(first)) {
        return Err("the size of the memory operand is ambiguous: write one, as in `dword ptr`".to_owned());
    }

    let (mut found, mut refusal) = (Vec::new(), String::new());
    for (code, operands) in matches {
        match build(code, operands).and_then(|built| with_prefix(built, prefix, name)).and_then(encode) {
            Ok(encoding) => found.push(encoding),
            Err(message) if refusal.is_empty() || refusal == TOO_LARGE => refusal = message,
            Err(_) => {}
        }
    }
    // Between equals, the choice is that of GNU as.
    found.sort_by_key(|Encoding { bytes, instruction, .. }| {
        let form = instruction.op_code();
        (bytes.len(), form.op_kinds().contains(&Kind::imm16), form.operand_size() == 64 || form.w() == 1)
    });
    if found.is_empty() { Err(refusal) } else { Ok(found) }
}

const TOO_LARGE: &str = "the immediate does not fit the instruction";

/// The operand lists that the written one may be short for.
fn readings<'t>(forms: &Forms, written: &[Operand<'t>]) -> Vec<Vec<Operand<'t>>> {
    use Mnemonic::*;
    let predicate = forms.predicate.map(|predicate| Operand::Immediate(predicate.into()));
    let whole = written.iter().copied().chain(predicate).collect();
    match (forms.codes[0].mnemonic(), written) {
        (Xchg | Test, &[a, b @ (Operand::Register(_) | Operand::Memory(_))]) => vec![whole, vec![b, a]],
        (Imul, &[a, b @ Operand::Immediate(_)]) => vec![vec![a, a, b]],
        (Shl | Shr | Sar | Rol | Ror | Rcl | Rcr, &[a]) => vec![vec![a, Operand::Immediate(1)]],
        (Blendvps | Blendvpd | Pblendvb | Sha256rnds2, &[a, b, Operand::Register(Register::XMM0)]) => {
            vec![vec![a, b]]
        }
        _ => vec![whole],
    }
}

fn explain_mismatch(name: &str, operands: &[Operand]) -> String {
    let label = operands.iter().find_map(|operand| match operand {
        Operand::Label(label) => Some(label),
        _ => None,
    });
    match label {
        Some(label) => format!("`{label}` is not a register, and `{name}` takes no label there"),
        None => format!("no form of `{name}` takes these operands"),
    }
}

fn memory_size(code: Code) -> usize {
    code.op_code().memory_size().size()
}

/// The operand that a form has without its being written, as all of a string instruction's are.
fn implied(code: Code, kind: Kind) -> Option<Implied> {
    Some(match kind {
        Kind::seg_rSI => Implied::Pointer(OpKind::MemorySegRSI),
        Kind::es_rDI => Implied::Pointer(OpKind::MemoryESRDI),
        Kind::seg_rDI => Implied::Pointer(OpKind::MemorySegRDI),
        Kind::seg_rBX_al => {
            let entry = Memory { base: Register::RBX, index: Register::AL, scale: 1, ..Memory::default() };
            Implied::Operand(Operand::Memory(entry))
        }
        _ if code.is_string_instruction() => Implied::Operand(Operand::Register(fixed_register(kind)?)),
        _ => return None,
    })
}

enum Implied {
    Pointer(OpKind),
    Operand(Operand<'static>),
}

/// Whether the operands are of the form's kinds. How large an immediate is does not count, or it
/// would decide the size of a memory operand.
fn takes(code: Code, operands: &[Operand]) -> bool {
    let mut kinds = code.op_code().op_kinds().iter().filter(|&&kind| implied(code, kind).is_none());
    let fits = |kind: Kind, operand: Operand| match operand {
        Operand::Register(register) => takes_register(kind, register),
        Operand::Immediate(_) => immediate_field(kind).is_some(),
        Operand::Label(_) => distance_size(kind) > 0,
        Operand::Memory(memory) => {
            let size = memory_size(code);
            takes_memory(kind, memory.index) && memory.size.is_none_or(|written| written == size || size == 0)
        }
    };
    operands.iter().all(|&operand| kinds.next().is_some_and(|&kind| fits(kind, operand)))
        && kinds.next().is_none()
}

fn fixed_register(kind: Kind) -> Option<Register> {
    Some(match kind {
        Kind::al => Register::AL,
        Kind::cl => Register::CL,
        Kind::ax => Register::AX,
        Kind::dx => Register::DX,
        Kind::eax => Register::EAX,
        Kind::rax => Register::RAX,
        _ => return None,
    })
}

fn takes_register(kind: Kind, register: Register) -> bool {
    use Kind::*;
    match kind {
        r8_or_mem | r8_reg | r8_opcode => register.is_gpr8(),
        r16_or_mem | r16_reg | r16_rm | r16_opcode => register.is_gpr16(),
        r32_or_mem | r32_reg | r32_rm | r32_opcode | r32_vvvv => register.is_gpr32(),
        r64_or_mem | r64_reg | r64_reg_mem | r64_rm | r64_opcode | r64_vvvv => register.is_gpr64(),
        xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmm_is4 => register.is_xmm(),
        ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 => register.is_ymm(),
        seg_reg => register.is_segment_register(),
        _ => fixed_register(kind) == Some(register),
    }
}

fn takes_memory(kind: Kind, index: Register) -> bool {
    use Kind::*;
    match kind {
        mem_vsib32x | mem_vsib64x => index.is_xmm(),
        mem_vsib32y | mem_vsib64y => index.is_ymm(),
        mem | r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | mm_or_mem | xmm_or_mem | ymm_or_mem => {
            !index.is_vector_register()
        }
        _ => false,
    }
}

/// How an immediate is held, its bits in the instruction, and the bits that those are extended to.
fn immediate_field(kind: Kind) -> Option<(OpKind, u32, u32)> {
    Some(match kind {
        Kind::imm8 | Kind::imm8_const_1 => (OpKind::Immediate8, 8, 8),
        Kind::imm8sex16 => (OpKind::Immediate8to16, 8, 16),
        Kind::imm8sex32 => (OpKind::Immediate8to32, 8, 32),
        Kind::imm8sex64 => (OpKind::Immediate8to64, 8, 64),
        Kind::imm16 => (OpKind::Immediate16, 16, 16),
        Kind::imm32 => (OpKind::Immediate32, 32, 32),
        Kind::imm32sex64 => (OpKind::Immediate32to64, 32, 64),
        Kind::imm64 => (OpKind::Immediate64, 64, 64),
        _ => return None,
    })
}

fn distance_size(kind: Kind) -> usize {
    match kind {
        Kind::br64_1 => 1,
        Kind::br64_4 | Kind::xbegin_4 => 4,
        _ => 0,
    }
}

/// The form must take the operands.
fn build(code: Code, operands: &[Operand]) -> LineResult<Instruction> {
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    let (mut written, mut has_immediate) = (operands.iter(), false);
    for (&kind, position) in code.op_code().op_kinds().iter().zip(0..) {
        let operand = match implied(code, kind) {
            Some(Implied::Pointer(pointer)) => {
                instruction.set_op_kind(position, pointer);
                continue;
            }
            Some(Implied::Operand(operand)) => operand,
            None => *written.next().expect("the form takes these operands"),
        };
        match operand {
            Operand::Register(register) => instruction.set_op_register(position, register),
            Operand::Label(_) => instruction.set_op_kind(position, OpKind::NearBranch64),
            Operand::Memory(memory) => set_memory(&mut instruction, position, memory),
            Operand::Immediate(value) => {
                let (held_as, bits, extended) = immediate_field(kind).expect("the form takes an immediate");
                let fits = |&value: &i64| signed(value.into(), bits) == Some(value);
                let value = signed(value, extended).filter(fits).ok_or(TOO_LARGE)?;
                if kind == Kind::imm8_const_1 && value != 1 {
                    return Err(TOO_LARGE.to_owned());
                }
                instruction
                    .set_op_kind(position, if has_immediate { OpKind::Immediate8_2nd } else { held_as });
                instruction.set_immediate_i64(position, value);
                has_immediate = true;
            }
        }
    }
    Ok(instruction)
}

fn set_memory(instruction: &mut Instruction, position: u32, memory: Memory) {
    instruction.set_op_kind(position, OpKind::Memory);
    instruction.set_segment_prefix(memory.segment);
    instruction.set_memory_base(memory.base);
    instruction.set_memory_index(memory.index);
    instruction.set_memory_index_scale(memory.scale);
    instruction.set_memory_displacement64(i64::from(memory.displacement) as u64);
    // One means "as short as will do", and anything larger gives the size of the address.
    instruction.set_memory_displ_size(match memory.base {
        Register::None if memory.index.is_gpr32() => 4,
        Register::None => 8,
        _ => (memory.displacement != 0).into(),
    });
}

fn with_prefix(mut instruction: Instruction, prefix: Option<Prefix>, name: &str) -> LineResult<Instruction> {
    let form = instruction.op_code();
    match prefix {
        None => {}
        Some(Prefix::Lock) if !form.can_use_lock_prefix() || instruction.op0_kind() != OpKind::Memory => {
            return Err("`lock` needs an instruction that reads and then writes memory".to_owned());
        }
        Some(Prefix::Lock) => instruction.set_has_lock_prefix(true),
        Some(_) if !instruction.is_string_instruction() => {
            return Err(format!("only a string instruction can repeat, and `{name}` is not one"));
        }
        Some(Prefix::Rep) => instruction.set_has_rep_prefix(true),
        Some(Prefix::Repne) if matches!(names::spell(form.mnemonic()).get(..4), Some("cmps" | "scas")) => {
            instruction.set_has_repne_prefix(true)
        }
        Some(Prefix::Repne) => return Err(format!("`{name}` compares nothing, so it repeats with `rep`")),
    }
    Ok(instruction)
}

fn encode(built: Instruction) -> LineResult<Encoding> {
    let mut encoder = Encoder::new(64);
    encoder.encode(&built, 0).map_err(|_| explain_refusal(&built))?;
    let bytes = encoder.take_buffer();
    let instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
    // The short form of `xchg eax, eax` is `nop`, for one, which leaves the top of `rax` alone.
    if instruction.code() != built.code() {
        return Err(explain_refusal(&built));
    }
    Ok(Encoding { bytes, instruction, distance_size: distance_size(built.op_code().op0_kind()) })
}

fn explain_refusal(instruction: &Instruction) -> String {
    let is_high_byte = |position| (Register::AH..=Register::BH).contains(&instruction.op_register(position));
    match (0..instruction.op_count()).find(|&position| is_high_byte(position)) {
        Some(position) => {
            let name = names::register_name(instruction.op_register(position));
            format!("`{name}` cannot be encoded beside an operand that needs a REX prefix")
        }
        None => format!("`{}` cannot be encoded with these operands", names::spell(instruction.mnemonic())),
    }
}
