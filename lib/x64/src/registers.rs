//! The registers, numbered in the order that they are best used: those that need no saving and
//! no prefix first.

use iced_x86::Register;
use xlower_machine::{Class, Reg, RegSet, Width};

struct Row {
    name: &'static str,
    dwarf: u16,
    /// Its parts of 8, 16, 32 and 64 bits.
    parts: [Register; 4],
}

macro_rules! integer_registers {
    ($($reg:ident $name:literal $dwarf:literal $byte:ident $word:ident $dword:ident;)*) => {
        #[allow(clippy::upper_case_acronyms, reason = "these are the registers' names")]
        enum Number { $($reg,)* }
        $(pub const $reg: Reg = Reg::new(Class::Int, Number::$reg as u8);)*
        static ROWS: [Row; 16] = [$(Row {
            name: $name,
            dwarf: $dwarf,
            parts: [Register::$byte, Register::$word, Register::$dword, Register::$reg],
        },)*];
    };
}

integer_registers! {
    RAX "rax" 0  AL   AX   EAX;
    RCX "rcx" 2  CL   CX   ECX;
    RDX "rdx" 1  DL   DX   EDX;
    RSI "rsi" 4  SIL  SI   ESI;
    RDI "rdi" 5  DIL  DI   EDI;
    R8  "r8"  8  R8L  R8W  R8D;
    R9  "r9"  9  R9L  R9W  R9D;
    R10 "r10" 10 R10L R10W R10D;
    R11 "r11" 11 R11L R11W R11D;
    RBX "rbx" 3  BL   BX   EBX;
    RBP "rbp" 6  BPL  BP   EBP;
    R14 "r14" 14 R14L R14W R14D;
    R15 "r15" 15 R15L R15W R15D;
    R12 "r12" 12 R12L R12W R12D;
    R13 "r13" 13 R13L R13W R13D;
    RSP "rsp" 7  SPL  SP   ESP;
}

pub const XMM: [Reg; 16] = {
    let mut regs = [RAX; 16];
    let mut number = 0;
    while number < regs.len() {
        regs[number] = Reg::new(Class::Float, number as u8);
        number += 1;
    }
    regs
};

/// Every register that can hold a value.
pub const ALL: RegSet = RegSet::first_of(Class::Int, 16).without(RSP).union(RegSet::of(&XMM));

#[rustfmt::skip]
static XMM_ROWS: [(&str, Register); 16] = {
    use Register::*;
    [
        ("xmm0", XMM0), ("xmm1", XMM1), ("xmm2", XMM2), ("xmm3", XMM3),
        ("xmm4", XMM4), ("xmm5", XMM5), ("xmm6", XMM6), ("xmm7", XMM7),
        ("xmm8", XMM8), ("xmm9", XMM9), ("xmm10", XMM10), ("xmm11", XMM11),
        ("xmm12", XMM12), ("xmm13", XMM13), ("xmm14", XMM14), ("xmm15", XMM15),
    ]
};

pub fn name(reg: Reg) -> &'static str {
    match reg.class() {
        Class::Int => ROWS[reg.number()].name,
        Class::Float => XMM_ROWS[reg.number()].0,
    }
}

/// The register that the encoder calls this, if it is a whole one.
pub fn from_whole(register: Register) -> Option<Reg> {
    ALL.iter().find(|&reg| part(reg, Width::W64) == register)
}

/// The number of an integer register in unwind tables.
pub fn dwarf(reg: Reg) -> u16 {
    ROWS[reg.number()].dwarf
}

/// The encoder's name for the low `width` of a register.
#[inline]
pub fn part(reg: Reg, width: Width) -> Register {
    match reg.class() {
        Class::Int => ROWS[reg.number() % 16].parts[width.min(Width::W64) as usize],
        Class::Float if width == Width::W256 => Register::YMM0 + reg.number() as u32,
        Class::Float => XMM_ROWS[reg.number() % 16].1,
    }
}
