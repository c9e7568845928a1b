//! What the collector needs from code: frame descriptors, and inline allocation.
//!
//! A descriptor is data in the instruction stream, right at the resume address: each of its words
//! is the immediate of a `test eax, …`, which changes only the flags. So it is found in constant
//! time, needs no table, and moves with the code.

use super::{Run, reg, whole};
use crate::abi::{CONTEXT, HEAP_POINTER};
use crate::assembler::{Arg, Assembler, Mem};
use crate::ops::{CMP, MOV, SUB, cond};
use crate::registers::{RAX, RSP};
use iced_x86::{Code, OpKind};
use xlower_codegen::{Expander, Label, Landmark, Outcome};
use xlower_ir::object::HEADER;
use xlower_ir::{Address, Inst, Type};
use xlower_machine::Width::*;
use xlower_machine::{Reference, Reg};
use xlower_runtime::{Helper, context, descriptor};

/// The way round an allocation that finds the nursery full.
pub struct SlowAllocation {
    start: Label,
    resume: Label,
    position: usize,
    size: u32,
    is_framed: bool,
}

/// Reads word `index` of the descriptor at a resume address.
pub fn descriptor_word(e: &mut Expander, inst: Inst) -> Outcome {
    let [base, index] = e.args(inst);
    let address = match e.build.function.bits(index).and_then(|index| u16::try_from(index).ok()) {
        Some(index) => Address::new(base, 5 * i32::from(index) + 1),
        None => Address { base, index: Some((index, 5)), offset: 1 },
    };
    e.build.load(Type::I32, address).into()
}

pub fn context_field(offset: i32) -> Arg {
    Arg::Mem(Mem::at(CONTEXT, offset))
}

impl Assembler {
    pub(super) fn data_word(&mut self, word: u32) {
        self.emit(Code::Test_EAX_imm32, [reg(RAX, W32), Arg::Imm((word as i32).into(), OpKind::Immediate32)]);
    }
}

impl Run<'_> {
    /// Describes the frame as it is during the current instruction.
    pub(super) fn descriptor(&mut self) {
        let words = match self.frame.is_up {
            true => self.code.descriptor(self.position, 0),
            false => descriptor::encode(self.depth(), std::iter::empty()),
        };
        words.into_iter().for_each(|word| self.asm.data_word(word));
    }

    /// Lets the C function that `call` calls find this stack and this heap, should it call back.
    pub(super) fn publishing(&mut self, call: impl FnOnce(&mut Self)) {
        self.store(context_field(context::EXIT), RSP, W64);
        self.store(context_field(context::HEAP_POINTER), HEAP_POINTER, W64);
        call(self);
        self.descriptor();
        self.asm.emit(MOV.reg_rm[W64 as usize], [whole(HEAP_POINTER), context_field(context::HEAP_POINTER)]);
    }

    pub(super) fn allocate(&mut self, result: Reg, size: i64) {
        let (start, resume) = (self.asm.buffer.new_label(), self.asm.buffer.new_label());
        self.asm.alu_imm(&SUB, W64, whole(HEAP_POINTER), size);
        self.asm.emit(CMP.reg_rm[W64 as usize], [whole(HEAP_POINTER), context_field(context::HEAP_LIMIT)]);
        self.asm.jump(Some(cond::BELOW), start);
        self.asm.buffer.bind(resume);
        self.asm.lea(result, HEAP_POINTER, -HEADER);
        let (position, is_framed) = (self.position, self.frame.is_up);
        self.slow_allocations.push(SlowAllocation { start, resume, position, size: size as u32, is_framed });
    }

    /// The word before each call gives the size, and the registers that hold references.
    pub(super) fn slow_paths(&mut self) {
        for slow in std::mem::take(&mut self.slow_allocations) {
            self.position = slow.position;
            self.asm.buffer.bind(slow.start);
            self.asm.buffer.mark(Landmark::SlowPath(slow.position));
            self.describe_frame(slow.is_framed);
            self.clear_upper_halves();
            let registers = self.code.allocation.traced_at(slow.position).0.iter();
            self.asm.data_word(registers.fold(slow.size << 16, |word, reg| word | 1 << reg.number()));
            self.asm.transfer(
                Code::Call_rel32_64,
                Reference::Symbol(self.code.unit.helpers.symbol(Helper::SaveRegisters)),
            );
            self.descriptor();
            self.asm.jump(None, slow.resume);
        }
    }
}
