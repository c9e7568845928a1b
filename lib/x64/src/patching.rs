//! The code by which a function in memory is reached, so that it can be compiled late or replaced.

use crate::abi::{CONTEXT, HEAP_POINTER};
use crate::assembler::{Arg, Assembler, Mem};
use crate::encode::whole;
use crate::registers::{self, RAX, RBP, RDI, RDX, RSI, RSP, XMM};
use iced_x86::{Code, Encoder, Instruction, MemoryOperand, OpKind, Register};
use xlower_machine::Class;

/// The room that an [`entry`] takes.
pub const ENTRY_BYTES: usize = 32;
/// Where in it the way to the resolver starts.
pub const UNRESOLVED: u64 = 6;

/// Writes, at `address`, instructions that each take a word from memory.
fn through_words(code: &mut [u8], address: u64, steps: &[(Code, u64)]) {
    let (mut encoder, mut next) = (Encoder::new(64), address);
    for &(opcode, word) in steps {
        let operand = MemoryOperand::with_base_displ(Register::RIP, word as i64);
        let instruction = Instruction::with1(opcode, operand).expect("it takes a memory operand");
        next += encoder.encode(&instruction, next).expect("the word is within reach") as u64;
    }
    let bytes = encoder.take_buffer();
    code[..bytes.len()].copy_from_slice(&bytes);
}

/// Jumps to where the word at `cell` says, and changes no register.
pub fn trampoline(code: &mut [u8], address: u64, cell: u64) {
    through_words(code, address, &[(Code::Jmp_rm64, cell)]);
}

/// Jumps to where the first of three words says. From [`UNRESOLVED`] on, it pushes the second and jumps to
/// the third, which is a [`resolver`].
pub fn entry(code: &mut [u8], address: u64, words: u64) {
    through_words(
        code,
        address,
        &[(Code::Jmp_rm64, words), (Code::Push_rm64, words + 8), (Code::Jmp_rm64, words + 16)],
    );
}

/// Calls the C function at `resolve` with the pushed word and the registers of the context and the heap
/// pointer. Then it goes to the address that this gives, with all registers as they were. It can go anywhere.
pub fn resolver(resolve: u64) -> Vec<u8> {
    const LOAD: Code = Code::Mov_r64_rm64;
    let integers = registers::ALL.in_class(Class::Int).without(RBP);
    let (pushed, vectors) =
        (Arg::Mem(Mem::at(RBP, 8)), (0..).step_by(16).map(|offset| Arg::Mem(Mem::at(RSP, offset))).zip(XMM));
    let saved =
        (1..).map(|index| Arg::Mem(Mem::at(RBP, -8 * index))).zip(integers.iter().collect::<Vec<_>>());
    let mut asm = Assembler::default();
    asm.buffer.start(0);
    asm.emit(Code::Push_r64, [whole(RBP)]);
    asm.emit(LOAD, [whole(RBP), whole(RSP)]);
    asm.emit(
        Code::Sub_rm64_imm32,
        [whole(RSP), Arg::Imm(8 * 16 + 16 * XMM.len() as i64, OpKind::Immediate32to64)],
    );
    asm.emit(Code::And_rm64_imm8, [whole(RSP), Arg::Imm(-16, OpKind::Immediate8to64)]);
    saved.clone().for_each(|(place, register)| asm.emit(Code::Mov_rm64_r64, [place, whole(register)]));
    vectors
        .clone()
        .for_each(|(place, register)| asm.emit(Code::Movaps_xmmm128_xmm, [place, whole(register)]));

    // The compiler runs with the default rounding, and its float exceptions are not the program's.
    let [status, default] = [-8 * 16, -8 * 16 + 4].map(|offset| Arg::Mem(Mem::at(RBP, offset)));
    asm.emit(Code::Stmxcsr_m32, [status]);
    asm.emit(Code::Mov_rm32_imm32, [default, Arg::Imm(0x1f80, OpKind::Immediate32)]);
    asm.emit(Code::Ldmxcsr_m32, [default]);
    for (argument, value) in [(RDI, pushed), (RSI, whole(CONTEXT)), (RDX, whole(HEAP_POINTER))] {
        asm.emit(LOAD, [whole(argument), value]);
    }
    asm.emit(Code::Mov_r64_imm64, [whole(RAX), Arg::Imm(resolve as i64, OpKind::Immediate64)]);
    asm.emit(Code::Call_rm64, [whole(RAX)]);
    asm.emit(Code::Mov_rm64_r64, [pushed, whole(RAX)]);
    asm.emit(Code::Ldmxcsr_m32, [status]);

    vectors.for_each(|(place, register)| asm.emit(Code::Movaps_xmm_xmmm128, [whole(register), place]));
    saved.for_each(|(place, register)| asm.emit(LOAD, [whole(register), place]));
    asm.emit(Code::Leaveq, []);
    asm.emit(Code::Retnq, []);
    asm.finish().code
}
