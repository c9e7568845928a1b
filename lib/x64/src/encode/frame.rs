//! Code that moves the stack pointer, and the unwind steps that describe it.

use super::{Run, reg, whole};
use crate::abi::{CALLEE, CONTEXT, HEAP_POINTER};
use crate::assembler::{Arg, Assembler, Mem};
use crate::ops::{ADD, AND, CMP, MOV, SUB, TEST, cond};
use crate::registers::{RAX, RBP, RDI, RSP, dwarf};
use iced_x86::Code;
use xlower_codegen::{Finished, Label, Landmark, PROBE_INTERVAL};
use xlower_ir::{Convention, TrapCause};
use xlower_machine::Width::*;
use xlower_machine::{Reference, Reg, STACK_ALIGN, Unwind};
use xlower_runtime::{Helper, Helpers, context};

/// Where the code emitted last has left things.
#[derive(Default)]
pub struct State {
    pub is_up: bool,
    /// The unwind table says that the callee-saved registers are in the frame. An epilogue leaves
    /// that alone, since what it has popped stays intact in the red zone.
    saves_are_described: bool,
    overflow: Option<Label>,
}

impl Assembler {
    pub(super) fn frame_at(&mut self, base: Reg, offset: u32) {
        self.buffer.unwind(Unwind::Frame { register: dwarf(base), offset });
    }

    pub(super) fn lea(&mut self, to: Reg, base: Reg, offset: i32) {
        self.emit(Code::Lea_r64_m, [whole(to), Arg::Mem(Mem::at(base, offset))]);
    }

    /// Traps. The stack pointer must be as on entry to a function.
    pub(super) fn overflow(&mut self, helpers: &Helpers) {
        // A host may go on with the heap.
        self.emit(
            Code::Mov_rm64_r64,
            [Arg::Mem(Mem::at(CONTEXT, context::HEAP_POINTER)), whole(HEAP_POINTER)],
        );
        self.emit(Code::Push_r64, [whole(RAX)]);
        self.frame_at(RSP, 16);
        self.alu_imm(&MOV, W32, reg(RDI, W32), TrapCause::StackOverflow as i64);
        self.transfer(Code::Call_rel32_64, Reference::Symbol(helpers.symbol(Helper::Trap)));
        self.emit(Code::Ud2, []);
    }

    fn probe(&mut self) {
        self.emit(TEST.rm_reg[W32 as usize], [Arg::Mem(Mem::at(RSP, 0)), reg(RAX, W32)]);
    }
}

impl Run<'_> {
    /// The registers that the prologue pushes, each with its depth below the frame's address.
    fn pushed(&self) -> impl Iterator<Item = (Reg, u32)> + use<> {
        let frame_pointer = self.code.function.has_frame_pointer.then_some(RBP);
        frame_pointer.into_iter().chain(self.code.frame.saved.iter()).zip((16..).step_by(8))
    }

    /// How far the stack pointer is below the frame's address, when there is no frame pointer.
    pub(super) fn depth(&self) -> u32 {
        if self.frame.is_up { self.code.frame.depth } else { 8 }
    }

    pub(super) fn incoming(&self, offset: i32) -> Mem {
        match self.code.function.has_frame_pointer {
            true => Mem::at(RBP, 16 + offset),
            false => Mem::at(RSP, self.depth() as i32 + offset),
        }
    }

    /// Brings the unwind table in line with a label that is reached with or without the frame.
    #[inline]
    pub(super) fn describe_frame(&mut self, is_up: bool) {
        if std::mem::replace(&mut self.frame.is_up, is_up) != is_up {
            match is_up && self.code.function.has_frame_pointer {
                true => self.asm.frame_at(RBP, 16),
                false => self.asm.frame_at(RSP, self.depth()),
            }
        }
        if std::mem::replace(&mut self.frame.saves_are_described, is_up) != is_up {
            for (saved, depth) in self.pushed() {
                let register = dwarf(saved);
                self.asm.buffer.unwind(if is_up {
                    Unwind::Saved { register, depth }
                } else {
                    Unwind::Restored { register }
                });
            }
        }
    }

    pub(super) fn set_up_frame(&mut self) {
        let Finished { function, frame, convention, .. } = *self.code;
        let (has_frame_pointer, is_large) = (function.has_frame_pointer, frame.is_large);
        if convention == Convention::Cbx && (frame.makes_calls || is_large) {
            self.check_limit(is_large);
        }
        let mut depth = 8;
        for (saved, saved_depth) in self.pushed() {
            depth = saved_depth;
            self.asm.emit(Code::Push_r64, [whole(saved)]);
            if !has_frame_pointer || saved == RBP {
                self.asm.frame_at(RSP, depth);
            }
            self.asm.buffer.unwind(Unwind::Saved { register: dwarf(saved), depth });
            if has_frame_pointer && saved == RBP {
                self.mov(RBP, RSP, W64);
                self.asm.frame_at(RBP, depth);
            }
        }
        if is_large && convention == Convention::C {
            self.asm.lea(CALLEE, RSP, -(frame.size as i32));
            if !has_frame_pointer {
                self.asm.frame_at(CALLEE, depth + frame.size);
            }
            self.align_for_arguments(CALLEE);
            self.lower_stack_to(CALLEE);
        } else {
            if frame.size > 0 {
                self.asm.alu_imm(&SUB, W64, whole(RSP), frame.size.into());
            }
            self.align_for_arguments(RSP);
        }
        if !has_frame_pointer && frame.size > 0 {
            self.asm.frame_at(RSP, depth + frame.size);
        }
        for &slot in &self.code.allocation.cleared_slots {
            self.asm.alu_imm(&MOV, W64, Arg::Mem(self.slot(slot, 0)), 0);
        }
        (self.frame.is_up, self.frame.saves_are_described, self.zero_flag) = (true, true, None);
    }

    fn align_for_arguments(&mut self, bottom: Reg) {
        let align = self.code.function.outgoing_align;
        if align > STACK_ALIGN {
            self.asm.alu_imm(&AND, W64, whole(bottom), -i64::from(align));
        }
    }

    /// The limit leaves headroom, so only a large frame need count its own size.
    fn check_limit(&mut self, is_large: bool) {
        if is_large {
            self.asm.lea(CALLEE, RSP, -(self.code.frame.size as i32));
        }
        let limit = Arg::Mem(Mem::at(CONTEXT, context::STACK_LIMIT));
        self.asm.emit(CMP.reg_rm[W64 as usize], [whole(if is_large { CALLEE } else { RSP }), limit]);
        let overflow = *self.frame.overflow.get_or_insert_with(|| self.asm.buffer.new_label());
        self.asm.jump(Some(cond::BELOW), overflow);
    }

    pub(super) fn overflow_handler(&mut self) {
        let Some(label) = self.frame.overflow else { return };
        self.asm.buffer.bind(label);
        self.asm.buffer.mark(Landmark::StackOverflow);
        self.describe_frame(false);
        self.asm.overflow(self.code.unit.helpers);
    }

    pub(super) fn epilogue(&mut self) {
        let Finished { function, frame, .. } = *self.code;
        if !std::mem::take(&mut self.frame.is_up) {
            return;
        }
        let (has_frame_pointer, saved_size) = (function.has_frame_pointer, 8 * frame.saved.len() as u32);
        if has_frame_pointer && (frame.size > 0 || function.needs_frame_pointer()) {
            self.asm.lea(RSP, RBP, -(saved_size as i32));
        } else if frame.size > 0 {
            self.asm.alu_imm(&ADD, W64, whole(RSP), frame.size.into());
            self.asm.frame_at(RSP, 8 + saved_size);
        }
        let pushed: smallvec::SmallVec<[_; 8]> = self.pushed().collect();
        for &(saved, depth) in pushed.iter().rev() {
            self.asm.emit(Code::Pop_r64, [whole(saved)]);
            if !has_frame_pointer || saved == RBP {
                self.asm.frame_at(RSP, depth - 8);
            }
        }
    }

    /// Moves the stack pointer down to `bottom`, touching each page on the way.
    fn lower_stack_to(&mut self, bottom: Reg) {
        let again = self.asm.buffer.here();
        // The frame may reach almost a page below the last touch, so the first comes before any step.
        self.asm.probe();
        self.asm.alu_imm(&SUB, W64, whole(RSP), PROBE_INTERVAL.into());
        self.asm.emit(CMP.reg_rm[W64 as usize], [whole(RSP), whole(bottom)]);
        self.asm.jump(Some(cond::ABOVE), again);
        self.mov(RSP, bottom, W64);
        self.asm.probe();
    }

    /// The new memory takes the place of the outgoing arguments, which move down below it.
    pub(super) fn stack_alloc(&mut self, result: Reg, bottom: Reg, size: Reg, align: i64) {
        let function = self.code.function;
        let outgoing = function.outgoing_size as i32;
        self.asm.lea(result, RSP, outgoing);
        self.asm.emit(SUB.reg_rm[W64 as usize], [whole(result), whole(size)]);
        self.asm.alu_imm(&AND, W64, whole(result), -align);
        self.asm.lea(bottom, result, -outgoing);
        self.asm.alu_imm(&AND, W64, whole(bottom), -i64::from(function.outgoing_align));
        self.lower_stack_to(bottom);
    }
}
