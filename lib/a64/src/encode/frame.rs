//! Code that moves the stack pointer, and the unwind steps that describe it.
//!
//! The return address is in its register while there is no frame, and in the frame's top word while there is.

use super::Run;
use crate::abi::{CONTEXT, HEAP_POINTER};
use crate::assembler::{Assembler, Jump, Place};
use crate::immediates::bitmask;
use crate::registers::{FP, LR, SCRATCH, SP, X, ZR, dwarf};
use crate::words::*;
use smallvec::SmallVec;
use xlower_codegen::{Finished, Landmark, PROBE_INTERVAL};
use xlower_ir::{Convention, TrapCause};
use xlower_machine::Width::*;
use xlower_machine::{Reference, Reg, RelocationKind, STACK_ALIGN, Unwind};
use xlower_runtime::{Helper, Helpers, context};

/// How far above the stack pointer `stp` and `ldp` reach, whichever way they update it.
const PAIR_REACH: u32 = 496;

impl Assembler {
    pub(super) fn saved(&mut self, reg: Reg, depth: u32) {
        self.buffer.unwind(Unwind::Saved { register: dwarf(reg), depth });
    }

    pub(super) fn restored(&mut self, reg: Reg) {
        self.buffer.unwind(Unwind::Restored { register: dwarf(reg) });
    }

    /// Makes a frame of the return address and one word below it.
    pub(super) fn push_link(&mut self, other: Reg) {
        self.pair(STP, W64, [other, LR], -16, Update::Before);
        self.frame_at(SP, 16);
        self.saved(LR, 8);
    }

    pub(super) fn pop_link(&mut self, other: Reg) {
        self.pair(LDP, W64, [other, LR], 16, Update::After);
        self.frame_at(SP, 0);
        self.restored(LR);
    }

    /// Sets the flags of "lower" if `bottom` is past the limit.
    pub(super) fn compare_with_limit(&mut self, bottom: Reg) {
        self.load(SCRATCH[1], Place::at(CONTEXT, context::STACK_LIMIT), W64);
        self.compare_addresses(bottom, SCRATCH[1]);
    }

    /// Traps. There must be no frame.
    pub(super) fn overflow(&mut self, helpers: &Helpers) {
        // A host may go on with the heap.
        self.store(HEAP_POINTER, Place::at(CONTEXT, context::HEAP_POINTER), W64);
        self.push_link(ZR);
        self.constant(X[0], TrapCause::StackOverflow as u64);
        self.link(RelocationKind::Call, Reference::Symbol(helpers.symbol(Helper::Trap)), 0, &[BL]);
        self.emit(UDF);
    }

    pub(super) fn align_down(&mut self, to: Reg, from: Reg, align: i64) {
        match bitmask(-align, W64) {
            Some(fields) => self.emit(AND_IMM.sized(W64).regs([to, from]).with(fields, 10)),
            None => self.add(to, from, 0),
        }
    }

    /// Moves the stack pointer down to `bottom`, touching each page on the way.
    fn lower_stack_to(&mut self, bottom: Reg) {
        let again = self.buffer.here();
        // The frame may reach almost a page below the last touch, so the first comes before any step.
        self.load(ZR, Place::at(SP, 0), W64);
        self.add(SP, SP, -i64::from(PROBE_INTERVAL));
        self.compare_addresses(SP, bottom);
        self.buffer.refer(Jump::when(cond::HIGHER), again);
        self.add(SP, bottom, 0);
        self.load(ZR, Place::at(SP, 0), W64);
    }
}

/// One register, or two that one instruction moves, and how far below the frame's address the lower is kept.
#[derive(Clone, Copy)]
struct Save {
    low: Reg,
    high: Option<Reg>,
    depth: u32,
}

impl Run<'_> {
    /// The registers that the prologue stores, each with its depth. A C function that calls nothing keeps its link.
    fn saved(&self) -> impl Iterator<Item = (Reg, u32)> + use<> {
        let Finished { function, frame, convention, .. } = *self.code;
        let keeps_link = convention == Convention::C && !frame.makes_calls && !function.has_frame_pointer;
        let all = [LR].into_iter().chain(function.has_frame_pointer.then_some(FP)).chain(frame.saved.iter());
        all.zip((8..).step_by(8)).skip(keeps_link.into())
    }

    /// The lowest comes last. Also gives how far the stack pointer is down while they are moved.
    fn saves(&self) -> (SmallVec<[Save; 10]>, u32) {
        let (mut saves, depth) = (SmallVec::<[Save; 10]>::new(), self.code.frame.depth);
        for (reg, depth) in self.saved() {
            match saves.last_mut() {
                Some(last) if last.high.is_none() && last.low.class() == reg.class() => {
                    *last = Save { low: reg, high: Some(last.low), depth }
                }
                _ => saves.push(Save { low: reg, high: None, depth }),
            }
        }
        let own = saves.last().map_or(0, |lowest| lowest.depth.next_multiple_of(STACK_ALIGN));
        (saves, if depth <= PAIR_REACH { depth } else { own })
    }

    /// Brings the unwind table in line with a place that is reached with or without the frame.
    #[inline]
    pub(super) fn describe_frame(&mut self, is_framed: bool) {
        if std::mem::replace(&mut self.is_framed, is_framed) == is_framed {
            return;
        }
        match is_framed && self.code.function.has_frame_pointer {
            true => self.asm.frame_at(FP, 16),
            false => self.asm.frame_at(SP, if is_framed { self.code.frame.depth } else { 0 }),
        }
        for (reg, depth) in self.saved() {
            if is_framed { self.asm.saved(reg, depth) } else { self.asm.restored(reg) }
        }
    }

    pub(super) fn set_up_frame(&mut self) {
        let Finished { function, frame, convention, .. } = *self.code;
        if convention == Convention::Cbx && (frame.makes_calls || frame.is_large) {
            self.check_limit();
        }
        let (mut saves, first) = self.saves();
        match saves.last() {
            Some(&Save { low, high: Some(high), depth }) if depth == first => {
                self.asm.pair(STP, W64, [low, high], -(first as i32), Update::Before);
                saves.pop();
            }
            _ => self.asm.add(SP, SP, -i64::from(first)),
        }
        self.asm.frame_at(SP, first);
        for &Save { low, high, depth } in saves.iter().rev() {
            match high {
                Some(high) => self.asm.pair(STP, W64, [low, high], (first - depth) as i32, Update::Never),
                None => self.asm.store(low, Place::at(SP, first - depth), W64),
            }
        }
        self.saved().for_each(|(reg, depth)| self.asm.saved(reg, depth));
        if function.has_frame_pointer {
            self.asm.add(FP, SP, i64::from(first) - 16);
            self.asm.frame_at(FP, 16);
        }
        self.make_room(first);
        for &slot in &self.code.allocation.cleared_slots {
            self.asm.store(ZR, self.slot(slot, 0), W64);
        }
        self.is_framed = true;
    }

    /// Takes the rest of the frame, of which `taken` bytes are there.
    fn make_room(&mut self, taken: u32) {
        let Finished { function, frame, convention, .. } = *self.code;
        let (bottom, is_realigned) = (SCRATCH[0], function.outgoing_align > STACK_ALIGN);
        if taken == frame.depth && !is_realigned {
            return;
        }
        let is_direct = !frame.is_large && !is_realigned;
        self.asm.add(if is_direct { SP } else { bottom }, SP, i64::from(taken) - i64::from(frame.depth));
        if is_realigned {
            self.asm.align_down(bottom, bottom, function.outgoing_align.into());
        }
        if frame.is_large && convention == Convention::C {
            if !function.has_frame_pointer {
                self.asm.frame_at(bottom, frame.depth);
            }
            self.asm.lower_stack_to(bottom);
        } else if !is_direct {
            self.asm.add(SP, bottom, 0);
        }
        if !function.has_frame_pointer {
            self.asm.frame_at(SP, frame.depth);
        }
    }

    /// The limit leaves headroom, so only a large frame need count its own size.
    fn check_limit(&mut self) {
        let bottom = if self.code.frame.is_large { SCRATCH[0] } else { SP };
        self.asm.add(bottom, SP, if bottom == SP { 0 } else { -i64::from(self.code.frame.depth) });
        self.asm.compare_with_limit(bottom);
        let overflow = *self.overflow.get_or_insert_with(|| self.asm.buffer.new_label());
        self.asm.buffer.refer(Jump::when(!cond::CARRY), overflow);
    }

    pub(super) fn overflow_handler(&mut self) {
        let Some(label) = self.overflow else { return };
        self.asm.buffer.bind(label);
        self.asm.buffer.mark(Landmark::StackOverflow);
        self.describe_frame(false);
        self.asm.overflow(self.code.unit.helpers);
    }

    pub(super) fn epilogue(&mut self) {
        if !self.is_framed {
            return;
        }
        let Finished { function, frame, .. } = *self.code;
        let (mut saves, first) = self.saves();
        if function.needs_frame_pointer() {
            self.asm.add(SP, FP, 16 - i64::from(first));
        } else if frame.depth - first >= PROBE_INTERVAL {
            // The stack pointer moves in one step, as the unwind table says.
            self.asm.add(SCRATCH[0], SP, (frame.depth - first).into());
            self.asm.add(SP, SCRATCH[0], 0);
        } else {
            self.asm.add(SP, SP, (frame.depth - first).into());
        }
        if function.has_frame_pointer || first != frame.depth {
            self.asm.frame_at(SP, first);
        }
        let last = saves.last().copied().filter(|lowest| lowest.high.is_some() && lowest.depth == first);
        saves.truncate(saves.len() - usize::from(last.is_some()));
        for Save { low, high, depth } in saves {
            match high {
                Some(high) => self.asm.pair(LDP, W64, [low, high], (first - depth) as i32, Update::Never),
                None => self.asm.load(low, Place::at(SP, first - depth), W64),
            }
        }
        match last {
            Some(Save { low, high: Some(high), .. }) => {
                self.asm.pair(LDP, W64, [low, high], first as i32, Update::After)
            }
            _ => self.asm.add(SP, SP, first.into()),
        }
        self.describe_frame(false);
    }

    /// The new memory takes the place of the outgoing arguments, which move down below it.
    pub(super) fn stack_alloc(&mut self, result: Reg, size: Reg, align: i64) {
        let (function, bottom) = (self.code.function, SCRATCH[0]);
        self.asm.add(bottom, SP, function.outgoing_size.into());
        self.asm.emit(SUB.sized(W64).regs([bottom, bottom, size]));
        self.asm.align_down(result, bottom, align);
        self.asm.add(bottom, result, -i64::from(function.outgoing_size));
        self.asm.align_down(bottom, bottom, function.outgoing_align.into());
        self.asm.lower_stack_to(bottom);
    }
}
