//! What the collector needs from code: frame descriptors, and inline allocation.
//!
//! A descriptor is data in the instruction stream, right at the resume address. Each of its words is a `movz` and
//! a `movk` of its two halves into the zero register, which does nothing. One short word goes without its `movk`.

use super::Run;
use crate::abi::{CONTEXT, HEAP_POINTER};
use crate::assembler::{Assembler, Jump, Place};
use crate::registers::{SCRATCH, SP, ZR};
use crate::words::*;
use xlower_codegen::{Expander, Label, Landmark, Outcome};
use xlower_ir::object::HEADER;
use xlower_ir::{Address, Inst, IntCond, Opcode, Type};
use xlower_machine::Width::*;
use xlower_machine::{RETURN_ADDRESS, Reference, Reg, RelocationKind};
use xlower_runtime::{Helper, context, descriptor};

const LOW_HALF: Word = MOVZ.reg(ZR, D);
const HIGH_HALF: Word = MOVK.reg(ZR, D).with(1, 21);
const HALF_AT: u32 = 5;

/// The way round an allocation that finds the nursery full.
pub struct SlowAllocation {
    start: Label,
    resume: Label,
    position: usize,
    size: i64,
    is_framed: bool,
}

/// Reads word `index` of the descriptor at a resume address. Some instruction always follows a descriptor.
pub fn descriptor_word(e: &mut Expander, inst: Inst) -> Outcome {
    let ([base, index], build) = (e.args(inst), &mut e.build);
    let [first, second] =
        [0, 4].map(|offset| build.load(Type::I32, Address { base, index: Some((index, 8)), offset }));
    let [low, high] = [first, second].map(|word| {
        let lowered = build.binary_with(Opcode::LShr, word, HALF_AT.into());
        build.binary_with(Opcode::And, lowered, 0xffff)
    });
    let (raised, kind) = (
        build.binary_with(Opcode::Shl, high, 16),
        build.binary_with(Opcode::And, second, (!(0xffff_u32 << HALF_AT)).into()),
    );
    let (has_high, whole) =
        (build.icmp_with(IntCond::Eq, kind, HIGH_HALF.0.into()), build.binary(Opcode::Or, low, raised));
    build.select(has_high, whole, low).into()
}

pub fn context_field(offset: i32) -> Place {
    Place::at(CONTEXT, offset)
}

impl Assembler {
    pub(super) fn descriptor(&mut self, words: &[u32]) {
        for &word in words {
            self.emit(LOW_HALF.with(word & 0xffff, HALF_AT));
            if words.len() > 1 || word >> 16 != 0 {
                self.emit(HIGH_HALF.with(word >> 16, HALF_AT));
            }
        }
    }
}

impl Run<'_> {
    /// Describes the frame as it is during the current instruction.
    pub(super) fn descriptor(&mut self, bottom: u32) {
        self.asm.descriptor(&self.code.descriptor(self.position, bottom));
    }

    /// Lets the C function that `call` calls find this stack and this heap, should it call back.
    /// That function keeps the resume address where it likes, so the frame gets a copy above the arguments.
    pub(super) fn publishing(&mut self, call: impl FnOnce(&mut Self)) {
        let (bottom, resume, [_, _, scratch]) =
            (self.code.function.outgoing_size, self.asm.buffer.new_label(), SCRATCH);
        self.asm.buffer.refer(Jump::Address(scratch), resume);
        self.asm.store(scratch, Place::at(SP, bottom - RETURN_ADDRESS), W64);
        self.asm.add(scratch, SP, bottom.into());
        self.asm.store(scratch, context_field(context::EXIT), W64);
        self.asm.store(HEAP_POINTER, context_field(context::HEAP_POINTER), W64);
        call(self);
        self.asm.buffer.bind(resume);
        self.descriptor(bottom);
        self.asm.load(HEAP_POINTER, context_field(context::HEAP_POINTER), W64);
    }

    pub(super) fn allocate(&mut self, result: Reg, size: i64) {
        let (start, resume) = (self.asm.buffer.new_label(), self.asm.buffer.new_label());
        self.asm.load(SCRATCH[0], context_field(context::HEAP_LIMIT), W64);
        self.asm.add(HEAP_POINTER, HEAP_POINTER, -size);
        self.asm.emit(SUBS.sized(W64).regs([ZR, HEAP_POINTER, SCRATCH[0]]));
        self.asm.buffer.refer(Jump::when(!cond::CARRY), start);
        self.asm.buffer.bind(resume);
        self.asm.add(result, HEAP_POINTER, (-HEADER).into());
        let (position, is_framed) = (self.position, self.is_framed);
        self.slow_allocations.push(SlowAllocation { start, resume, position, size, is_framed });
    }

    /// The third scratch register gives the size in its upper half, and the registers that hold references.
    pub(super) fn slow_paths(&mut self) {
        let stub = Reference::Symbol(self.code.unit.helpers.symbol(Helper::SaveRegisters));
        for slow in std::mem::take(&mut self.slow_allocations) {
            self.position = slow.position;
            self.asm.buffer.bind(slow.start);
            self.asm.buffer.mark(Landmark::SlowPath(slow.position));
            self.describe_frame(slow.is_framed);
            let registers = self.code.allocation.traced_at(slow.position).0.iter();
            self.asm.constant(
                SCRATCH[2],
                registers.fold((slow.size as u64) << 32, |bits, reg| bits | 1 << reg.number()),
            );
            if slow.is_framed {
                self.asm.link(RelocationKind::Call, stub, 0, &[BL]);
                self.descriptor(0);
            } else {
                self.asm.push_link(ZR);
                self.asm.link(RelocationKind::Call, stub, 0, &[BL]);
                self.asm.descriptor(&descriptor::encode(16, std::iter::empty()));
                self.asm.pop_link(SCRATCH[0]);
            }
            self.asm.buffer.refer(Jump::Always, slow.resume);
        }
    }
}
