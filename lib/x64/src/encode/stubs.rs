//! The three parts of the runtime that cannot be written in IR, because they must keep every
//! argument or result register as it is.

use super::collector::context_field;
use super::{reg, whole};
use crate::abi::{self, CALLEE, CONTEXT, HEAP_POINTER};
use crate::assembler::{Arg, Assembler, Mem};
use crate::ops::{AND, CMP, MOV, SUB, cond};
use crate::registers::{self, RBP, RCX, RDI, RDX, RSI, RSP, XMM, dwarf};
use iced_x86::Code;
use xlower_ir::object::LENGTH;
use xlower_machine::Width::*;
use xlower_machine::{Class, CompiledFunction, Reference, Unwind};
use xlower_runtime::{Helper, Helpers, context, continuation, descriptor};

const LOAD: Code = Code::Mov_r64_rm64;
const STORE: Code = Code::Mov_rm64_r64;

pub fn stub(asm: &mut Assembler, helper: Helper, helpers: &Helpers) -> Option<CompiledFunction> {
    asm.buffer.start(0);
    match helper {
        Helper::Enter => enter(asm),
        Helper::SaveRegisters => save_registers(asm, helpers),
        Helper::Underflow => underflow(asm, helpers),
        _ => return None,
    }
    Some(asm.finish())
}

fn push_frame_pointer(asm: &mut Assembler) {
    asm.emit(Code::Push_r64, [whole(RBP)]);
    asm.frame_at(RSP, 16);
    asm.buffer.unwind(Unwind::Saved { register: dwarf(RBP), depth: 16 });
    asm.emit(LOAD, [whole(RBP), whole(RSP)]);
    asm.frame_at(RBP, 16);
}

fn leave(asm: &mut Assembler) {
    asm.emit(Code::Leaveq, []);
    asm.frame_at(RSP, 8);
    asm.emit(Code::Retnq, []);
}

/// Builds an `$entry_frame` on the context's stack, or on this one if Cbx code is already running.
fn enter(asm: &mut Assembler) {
    let [idle_stack, heap_pointer, exit, prompt] =
        [context::IDLE_STACK, context::HEAP_POINTER, context::EXIT, context::PROMPT].map(context_field);
    push_frame_pointer(asm);
    asm.alu_imm(&CMP, W64, idle_stack, 0);
    asm.emit(Code::Cmovne_r64_rm64, [whole(RSP), idle_stack]);

    asm.emit(Code::Push_rm64, [prompt]);
    asm.lea(HEAP_POINTER, CONTEXT, context::C_BARRIER);
    asm.emit(Code::Push_r64, [whole(HEAP_POINTER)]);
    asm.emit(Code::Pushq_imm8, [Arg::Imm(0, iced_x86::OpKind::Immediate8to64)]);
    asm.emit(STORE, [prompt, whole(RSP)]);
    asm.emit(Code::Push_rm64, [exit]);
    asm.emit(Code::Push_rm64, [idle_stack]);
    asm.emit(Code::Push_r64, [whole(RBP)]);
    asm.buffer.unwind(Unwind::FrameThrough { register: dwarf(RSP), slot: 0, offset: 16 });
    asm.alu_imm(&MOV, W64, idle_stack, 0);
    asm.emit(LOAD, [whole(HEAP_POINTER), heap_pointer]);

    asm.emit(Code::Call_rm64, [whole(CALLEE)]);
    asm.data_word(descriptor::ENTRY);

    asm.emit(STORE, [heap_pointer, whole(HEAP_POINTER)]);
    asm.emit(Code::Pop_r64, [whole(RBP)]);
    asm.frame_at(RBP, 16);
    asm.emit(Code::Pop_rm64, [idle_stack]);
    asm.emit(Code::Pop_rm64, [exit]);
    asm.emit(LOAD, [whole(CALLEE), Arg::Mem(Mem::at(RSP, 16))]);
    asm.emit(STORE, [prompt, whole(CALLEE)]);
    leave(asm);
}

/// Calls [`Helper::Allocate`] with the integer registers in an array, in the order of their numbers.
fn save_registers(asm: &mut Assembler, helpers: &Helpers) {
    const INTEGERS: i32 = 8 * 16;
    let integers = abi::CBX.allocatable.in_class(Class::Int).without(RBP);
    let word = |register: xlower_machine::Reg| Arg::Mem(Mem::at(RSP, 8 * register.number() as i32));
    let vector =
        |register: xlower_machine::Reg| Arg::Mem(Mem::at(RSP, INTEGERS + 16 * register.number() as i32));
    let pushed_frame_pointer = Arg::Mem(Mem::at(RBP, 0));
    push_frame_pointer(asm);
    asm.alu_imm(&SUB, W64, whole(RSP), (INTEGERS + 16 * XMM.len() as i32).into());
    asm.alu_imm(&AND, W64, whole(RSP), -16);
    integers.iter().for_each(|register| asm.emit(STORE, [word(register), whole(register)]));
    XMM.into_iter()
        .for_each(|register| asm.emit(Code::Movaps_xmmm128_xmm, [vector(register), whole(register)]));
    asm.emit(LOAD, [whole(RDI), pushed_frame_pointer]);
    asm.emit(STORE, [word(RBP), whole(RDI)]);

    asm.lea(RDI, RBP, 16);
    asm.emit(STORE, [context_field(context::EXIT), whole(RDI)]);
    asm.emit(STORE, [context_field(context::HEAP_POINTER), whole(HEAP_POINTER)]);
    asm.emit(LOAD, [whole(RDI), whole(CONTEXT)]);
    asm.emit(LOAD, [whole(RSI), whole(RSP)]);
    // The word before the call holds the size, and says which registers are references.
    asm.emit(LOAD, [whole(RCX), Arg::Mem(Mem::at(RBP, 8))]);
    asm.emit(Code::Movzx_r32_rm16, [reg(RDX, W32), Arg::Mem(Mem::at(RCX, -7))]);
    asm.emit(Code::Movzx_r32_rm16, [reg(RCX, W32), Arg::Mem(Mem::at(RCX, -9))]);
    asm.transfer(Code::Call_rel32_64, Reference::Symbol(helpers.symbol(Helper::Allocate)));
    asm.emit(LOAD, [whole(HEAP_POINTER), context_field(context::HEAP_POINTER)]);

    asm.emit(LOAD, [whole(RDI), word(RBP)]);
    asm.emit(STORE, [pushed_frame_pointer, whole(RDI)]);
    integers.iter().for_each(|register| asm.emit(LOAD, [whole(register), word(register)]));
    XMM.into_iter()
        .for_each(|register| asm.emit(Code::Movaps_xmm_xmmm128, [whole(register), vector(register)]));
    leave(asm);
}

/// An underflow frame is a resume address four bytes into this, and a fragment. Returning to it
/// puts the fragment's frames in its place, and returns to the first.
fn underflow(asm: &mut Assembler, helpers: &Helpers) {
    let (fragment, left, carrier) = (CALLEE, RBP, whole(XMM[15]));
    let at = |base, offset| {
        Arg::Mem(Mem::Registers {
            base: registers::part(base, W64),
            index: registers::part(left, W64),
            scale: 8,
            offset,
        })
    };
    // An unwinder looks up the byte before a resume address.
    asm.frame_at(RSP, 16);
    (0..4).for_each(|_| asm.emit(Code::Nopd, []));
    descriptor::encode(16, [0].into_iter()).into_iter().for_each(|word| asm.data_word(word));
    asm.emit(Code::Pop_r64, [whole(fragment)]);
    asm.frame_at(RSP, 8);
    let (overflow, again) = (asm.buffer.new_label(), asm.buffer.new_label());
    asm.emit(Code::Mov_r32_rm32, [reg(left, W32), Arg::Mem(Mem::at(fragment, LENGTH))]);
    asm.alu_imm(&SUB, W32, reg(left, W32), (continuation::FRAMES / 8).into());
    asm.emit(Code::Neg_rm64, [whole(left)]);
    asm.emit(Code::Lea_r64_m, [whole(RSP), at(RSP, 0)]);
    asm.emit(Code::Neg_rm64, [whole(left)]);
    asm.emit(CMP.reg_rm[W64 as usize], [whole(RSP), context_field(context::STACK_LIMIT)]);
    asm.jump(Some(cond::BELOW), overflow);
    asm.buffer.bind(again);
    asm.emit(Code::Movups_xmm_xmmm128, [carrier, at(fragment, continuation::FRAMES - 16)]);
    asm.emit(Code::Movups_xmmm128_xmm, [at(RSP, -16), carrier]);
    asm.alu_imm(&SUB, W32, reg(left, W32), 2);
    asm.jump(Some(cond::ABOVE), again);
    asm.emit(Code::Pop_r64, [whole(CALLEE)]);
    asm.emit(Code::Jmp_rm64, [whole(CALLEE)]);
    asm.buffer.bind(overflow);
    asm.emit(Code::Lea_r64_m, [whole(RSP), at(RSP, 0)]);
    asm.overflow(helpers);
}
