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
use xlower_codegen::{Finished, Label, Landmark};
use xlower_ir::object::HEADER;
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
        let Finished { function, allocation, frame, .. } = *self.code;
        let spilled = allocation.traced_at(self.position).1.map(|slot| (slot, 0));
        let traced = spilled.chain(function.traced_words.iter().copied()).filter(|_| self.frame.is_up);
        let words =
            descriptor::encode(self.depth(), traced.map(|(slot, offset)| frame.offsets[slot] + offset));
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
        let (start, resume) = (self.asm.new_label(), self.asm.new_label());
        self.asm.alu_imm(&SUB, W64, whole(HEAP_POINTER), size);
        self.asm.emit(CMP.reg_rm[W64 as usize], [whole(HEAP_POINTER), context_field(context::HEAP_LIMIT)]);
        self.asm.jump(Some(cond::BELOW), start);
        self.asm.bind(resume);
        self.asm.lea(result, HEAP_POINTER, -HEADER);
        let (position, is_framed) = (self.position, self.frame.is_up);
        self.slow_allocations.push(SlowAllocation { start, resume, position, size: size as u32, is_framed });
    }

    /// The word before each call gives the size, and the registers that hold references.
    pub(super) fn slow_paths(&mut self) {
        for slow in std::mem::take(&mut self.slow_allocations) {
            self.position = slow.position;
            self.asm.bind(slow.start);
            self.mark(Landmark::SlowPath(slow.position));
            self.describe_frame(slow.is_framed);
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
