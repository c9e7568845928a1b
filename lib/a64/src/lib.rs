//! The AArch64 target, for Linux and AAPCS64. It assumes nothing newer than Armv8.0.

mod abi;
mod assembler;
mod disassemble;
mod encode;
mod immediates;
mod ops;
mod registers;
mod rules;
mod vector;
mod words;

use ops::Op;
use xlower_codegen::{CommonOps, Target, expand};
use xlower_ir::Opcode::*;
use xlower_machine::{Isa, RelocationKind};
use xlower_object::{Architecture, Platform, elf_constants as elf};

pub const TARGET: Target = Target {
    isa: Isa {
        ops: &ops::INFO,
        register_name: registers::name,
        cond_name: words::cond::name,
        stores_directly: |bits| bits == 0,
    },
    ops: CommonOps {
        load: Op::Load.id(),
        store: Op::Store.id(),
        zero_extend: Op::ZeroExtend.id(),
        sign_extend: Op::SignExtend32.id(),
        sign_extend_bit: Op::SignExtendBit.id(),
        address: Op::Address.id(),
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
    frame_pointer: registers::FP,
    callee: abi::CALLEE,
    float_count: None,
    structs: abi::STRUCTS,
    has_link_register: true,
    largest_scale: 128,
    addresses_symbols: false,
    has_wide_vectors: false,
    features: 0,
    costs: &[],
    lower_vector: vector::lower,
    expansions: &[
        (expand::WIDENED, expand::widen),
        (&[SMin, SMax, UMin, UMax], expand::min_max),
        (&[Abs], expand::abs),
        (&[Shl], expand::shift_count),
        (&[SMulHigh, UMulHigh], expand::narrow_multiply),
        (&[SMulOverflow, UMulOverflow], expand::overflowing_multiply),
        (&[Bswap], expand::short_bswap),
        (&[Copysign], expand::copysign),
        (&[VaArg], abi::va_arg),
        (&[DescriptorWord], encode::descriptor_word),
    ],
    rules: &[rules::integer::RULES, rules::float::RULES, rules::memory::RULES, rules::control::RULES],
    flag_rules: rules::flags::RULES,
    zero_extends: rules::zero_extends,
    new_encoder: || Box::<encode::Encoder>::default(),
};

pub static PLATFORM: Platform = Platform {
    architecture: Architecture::Aarch64,
    code_relocations: |kind| match kind {
        RelocationKind::Direct => &[elf::R_AARCH64_ADR_PREL_PG_HI21, elf::R_AARCH64_ADD_ABS_LO12_NC],
        RelocationKind::Call => &[elf::R_AARCH64_CALL26],
        RelocationKind::Jump => &[elf::R_AARCH64_JUMP26],
        RelocationKind::GotLoad | RelocationKind::GotCall => {
            &[elf::R_AARCH64_ADR_GOT_PAGE, elf::R_AARCH64_LD64_GOT_LO12_NC]
        }
        RelocationKind::ThreadLocal => &[
            elf::R_AARCH64_TLSDESC_ADR_PAGE21,
            elf::R_AARCH64_TLSDESC_LD64_LO12,
            elf::R_AARCH64_TLSDESC_ADD_LO12,
            elf::R_AARCH64_TLSDESC_CALL,
        ],
    },
    resolve: assembler::resolve,
    code_marker: Some("$x"),
    absolute_32: elf::R_AARCH64_ABS32,
    absolute_64: elf::R_AARCH64_ABS64,
    relative_32: elf::R_AARCH64_PREL32,
    relative_64: elf::R_AARCH64_PREL64,
    filler: 0,
    stack_pointer: registers::dwarf(registers::SP),
    return_address: registers::dwarf(registers::LR),
    return_address_size: 0,
    disassemble: disassemble::disassemble,
    comment: "//",
};
