//! The model machine: the three-address load/store machine of textbooks, on which costs can be added up by hand.
//!
//! It has an instruction for each operation of the IR, at every width, and as many registers as one asks for. Nothing
//! runs its code, so it has no runtime, and checks no stack.

mod encode;
mod ops;
mod rules;
mod text;

use ops::Op;
use std::ops::RangeInclusive;
use xlower_codegen::{Abi, CommonOps, Structs, Target, Way};
use xlower_ir::{Layouts, Opcode};
use xlower_machine::{Class, Isa, Reg, RegSet};
use xlower_object::{Architecture, Platform, elf_constants as elf};

/// How many registers of each class it can have. No instruction needs more than three at once.
pub const REGISTER_COUNTS: RangeInclusive<u8> = 3..=MOST_REGISTERS;
const MOST_REGISTERS: u8 = 24;

/// These hold no values: what an instruction needs for a moment, the context, and the four pointers of their names.
const TEMPORARY: Reg = Reg::new(Class::Int, 26);
const CONTEXT: Reg = Reg::new(Class::Int, 27);
const HP: Reg = Reg::new(Class::Int, 28);
const FP: Reg = Reg::new(Class::Int, 29);
const LINK: Reg = Reg::new(Class::Int, 30);
const SP: Reg = Reg::new(Class::Int, 31);

const fn first(count: u8) -> RegSet {
    RegSet::first_of(Class::Int, count).union(RegSet::first_of(Class::Float, count))
}

const fn arguments(class: Class) -> [Reg; 4] {
    [Reg::new(class, 0), Reg::new(class, 1), Reg::new(class, 2), Reg::new(class, 3)]
}

/// Both conventions pass values in the first four registers, and preserve none.
const fn abi(count: u8) -> Abi {
    const ARGUMENTS: [[Reg; 4]; 2] = [arguments(Class::Int), arguments(Class::Float)];
    let used = if count < 4 { count as usize } else { 4 };
    let values = [ARGUMENTS[0].split_at(used).0, ARGUMENTS[1].split_at(used).0];
    Abi { args: values, results: values, allocatable: first(count), callee_saved: RegSet::EMPTY }
}

/// `count` is one of [`REGISTER_COUNTS`].
pub const fn target(count: u8) -> Target {
    Target {
        isa: Isa {
            ops: &ops::INFO,
            register_name: text::register_name,
            cond_name: ops::cond_name,
            stores_directly: |_| false,
        },
        ops: CommonOps {
            load: Op::Load.id(),
            store: Op::Store.id(),
            zero_extend: Op::ZExt.id(),
            sign_extend: Op::SExt.id(),
            sign_extend_bit: Op::SExtBit.id(),
            address: Op::Address.id(),
            and: Op::And.id(),
            params: Op::Params.id(),
            jump: Op::Jump.id(),
            unreachable: Op::Unreachable.id(),
            call_c: Op::Call.id(),
            call_c_from_cbx: Op::Call.id(),
            call_cbx: Op::Call.id(),
            suspend: Op::Call.id(),
            switch: Op::Switch.id(),
            enter_cbx: Op::Call.id(),
            tail_call_c: Op::TailCall.id(),
            tail_call_cbx: Op::TailCall.id(),
            ret: Op::Return.id(),
        },
        c: abi(count),
        cbx: abi(count),
        context: CONTEXT,
        frame_pointer: FP,
        callee: TEMPORARY,
        float_count: None,
        structs: Structs {
            classify: |_, _| Way::OnStack,
            stack_align: Layouts::align,
            result_pointer: None,
            backfills: true,
        },
        has_link_register: true,
        largest_scale: 1,
        addresses_symbols: true,
        has_wide_vectors: false,
        features: 0,
        costs: &[],
        expansions: &[],
        lower_vector: |_, _, _| None,
        rules: &[rules::RULES],
        flag_rules: rules::FLAG_RULES,
        zero_extends: |function, inst| matches!(function.data(inst).opcode, Opcode::Load | Opcode::ZExt),
        new_encoder: || Box::<encode::Encoder>::default(),
    }
}

/// It is only for assembly, and so has no relocations.
pub static PLATFORM: Platform = Platform {
    architecture: Architecture::Unknown,
    code_relocations: |_| &[],
    resolve: |_, _, _| false,
    code_marker: None,
    absolute_32: elf::R_X86_64_NONE,
    absolute_64: elf::R_X86_64_NONE,
    relative_32: elf::R_X86_64_NONE,
    relative_64: elf::R_X86_64_NONE,
    filler: 0,
    stack_pointer: SP.number() as u16,
    return_address: LINK.number() as u16,
    return_address_size: 0,
    disassemble: text::disassemble,
    comment: "#",
};
