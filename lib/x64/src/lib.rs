//! The x86-64 target, for the System V ABI. Unless it is told the processor, it assumes nothing newer than SSE2.

mod abi;
mod assembler;
mod disassemble;
mod encode;
mod ops;
pub mod patching;
mod processor;
mod registers;
mod rules;
mod vector;

pub use abi::{classify, va_list};

use ops::Op;
use processor::Features;
use xlower_codegen::{CommonOps, Expander, Target, expand};
use xlower_ir::Opcode::*;
use xlower_ir::{Cpu, Inst};
use xlower_machine::{Isa, RelocationKind};
use xlower_object::{Architecture, Platform, elf_constants as elf};

pub fn target(cpu: Cpu) -> Target {
    with_features(cpu, Features::of(cpu))
}

/// For code that is to run in this process: it uses nothing that this processor lacks.
pub fn target_here(cpu: Cpu) -> Target {
    with_features(cpu, Features::of(cpu) & Features::of(Cpu::Native))
}

fn with_features(cpu: Cpu, features: Features) -> Target {
    let has_avx2 = features.contains(Features::AVX2);
    Target {
        isa: Isa { ops: if has_avx2 { &ops::VEX_INFO } else { &ops::INFO }, ..GENERIC.isa },
        has_wide_vectors: has_avx2,
        features: features.bits(),
        costs: processor::costs(cpu),
        ..GENERIC
    }
}

/// Whether the processor has an instruction for this count, zero included.
fn counts_bits(e: &Expander, inst: Inst) -> bool {
    let feature = match e.data(inst).opcode {
        Clz => Features::LZCNT,
        Ctz => Features::BMI1,
        _ => Features::POPCNT,
    };
    feature.are_in(e.unit.target)
}

const GENERIC: Target = Target {
    isa: Isa {
        ops: &ops::INFO,
        register_name: registers::name,
        cond_name: ops::cond::name,
        stores_directly: rules::is_i32,
    },
    ops: CommonOps {
        load: Op::Load.id(),
        store: Op::Store.id(),
        zero_extend: Op::ZeroExtend.id(),
        sign_extend: Op::SignExtend32.id(),
        sign_extend_bit: Op::SignExtendBit.id(),
        address: Op::Lea.id(),
        and: Op::And.id(),
        params: Op::Params.id(),
        jump: Op::Jump.id(),
        unreachable: Op::Unreachable.id(),
        call_c: Op::CallC.id(),
        call_c_from_cbx: Op::CallCFromCbx.id(),
        call_cbx: Op::CallCbx.id(),
        suspend: Op::Suspend.id(),
        switch: Op::Switch.id(),
        enter_cbx: Op::EnterCbx.id(),
        tail_call_c: Op::TailCallC.id(),
        tail_call_cbx: Op::TailCallCbx.id(),
        ret: Op::Return.id(),
    },
    c: abi::C,
    cbx: abi::CBX,
    context: abi::CONTEXT,
    frame_pointer: registers::RBP,
    callee: abi::CALLEE,
    float_count: Some(registers::RAX),
    structs: abi::STRUCTS,
    has_link_register: false,
    largest_scale: 8,
    addresses_symbols: true,
    has_wide_vectors: false,
    features: 0,
    costs: &[],
    lower_vector: vector::lower,
    expansions: &[
        (&[SMin, SMax, UMin, UMax], expand::min_max),
        (&[Abs], expand::abs),
        (&[Shl, LShr, AShr], expand::shift_count),
        (&[SMulHigh, UMulHigh, SMulOverflow, UMulOverflow], expand::narrow_multiply),
        (&[Clz, Ctz], |e, inst| {
            if counts_bits(e, inst) { expand::widen(e, inst) } else { expand::count_zeros(e, inst) }
        }),
        (
            &[Popcount],
            |e, inst| if counts_bits(e, inst) { expand::widen(e, inst) } else { expand::popcount(e, inst) },
        ),
        (&[Bswap], expand::short_bswap),
        (&[Select], expand::float_select),
        (&[Copysign], expand::copysign),
        (&[SiToFp, UiToFp], expand::int_to_float),
        (&[FpToSi, FpToUi], expand::float_to_int),
        (&[AtomicAnd, AtomicOr, AtomicXor], expand::atomic_loop),
        (&[VaArg], abi::va_arg),
        (&[DescriptorWord], encode::descriptor_word),
    ],
    rules: &[
        rules::integer::RULES,
        rules::float::RULES,
        rules::memory::RULES,
        rules::control::RULES,
        rules::asm::RULES,
        rules::vector::RULES,
    ],
    flag_rules: rules::flags::RULES,
    zero_extends: rules::zero_extends,
    new_encoder: || Box::<encode::Encoder>::default(),
};

pub static PLATFORM: Platform = Platform {
    architecture: Architecture::X86_64,
    code_relocations: |kind| match kind {
        RelocationKind::Direct => &[elf::R_X86_64_PC32],
        RelocationKind::Call | RelocationKind::Jump => &[elf::R_X86_64_PLT32],
        RelocationKind::GotLoad => &[elf::R_X86_64_REX_GOTPCRELX],
        RelocationKind::GotCall => &[elf::R_X86_64_GOTPCRELX],
        RelocationKind::ThreadLocal => &[elf::R_X86_64_TLSGD],
    },
    resolve: |_, code, distance| {
        code[..4].copy_from_slice(&(distance as i32).to_le_bytes());
        true
    },
    code_marker: None,
    absolute_32: elf::R_X86_64_32,
    absolute_64: elf::R_X86_64_64,
    relative_32: elf::R_X86_64_PC32,
    relative_64: elf::R_X86_64_PC64,
    filler: 0xcc,
    stack_pointer: 7,
    return_address: 16,
    return_address_size: 8,
    disassemble: disassemble::disassemble,
    comment: "#",
};
