//! The three parts of the runtime that cannot be written in IR, because they must keep every
//! argument or result register as it is.

use super::collector::context_field;
use crate::abi::{self, CALLEE, CONTEXT, HEAP_POINTER};
use crate::assembler::{Assembler, Jump, Place};
use crate::registers::{FLOAT_SCRATCH, FP, LR, SCRATCH, SP, V, X, ZR, dwarf};
use crate::words::*;
use xlower_ir::object::LENGTH;
use xlower_machine::Width::*;
use xlower_machine::{Class, CompiledFunction, Reference, Reg, RelocationKind, Unwind};
use xlower_runtime::{Helper, Helpers, context, continuation, descriptor};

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
    asm.push_link(FP);
    asm.saved(FP, 16);
    asm.add(FP, SP, 0);
    asm.frame_at(FP, 16);
}

fn leave(asm: &mut Assembler) {
    asm.add(SP, FP, 0);
    asm.pop_link(FP);
    asm.restored(FP);
    asm.emit(RET);
}

/// Builds an `$entry_frame` on the context's stack, or on this one if Cbx code is already running.
fn enter(asm: &mut Assembler) {
    let [idle_stack, heap_pointer, exit, prompt] =
        [context::IDLE_STACK, context::HEAP_POINTER, context::EXIT, context::PROMPT].map(context_field);
    let [first, second, _] = SCRATCH;
    push_frame_pointer(asm);
    asm.load(first, idle_stack, W64);
    asm.arithmetic(SUBS, W64, [ZR, first], 0);
    asm.emit(CSEL.sized(W64).regs([second, FP, first]).cond(cond::EQUAL));
    asm.add(SP, second, -48);

    asm.pair(STP, W64, [FP, first], 0, Update::Never);
    asm.load(first, exit, W64);
    asm.pair(STP, W64, [first, ZR], 16, Update::Never);
    asm.add(first, CONTEXT, context::C_BARRIER.into());
    asm.load(second, prompt, W64);
    asm.pair(STP, W64, [first, second], 32, Update::Never);
    asm.add(first, SP, 24);
    asm.store(first, prompt, W64);
    asm.buffer.unwind(Unwind::FrameThrough { register: dwarf(SP), slot: 0, offset: 16 });
    asm.store(ZR, idle_stack, W64);
    asm.load(HEAP_POINTER, heap_pointer, W64);

    asm.emit(BLR.reg(CALLEE, N));
    asm.descriptor(&[descriptor::ENTRY]);

    asm.store(HEAP_POINTER, heap_pointer, W64);
    asm.load(FP, Place::at(SP, 0), W64);
    asm.frame_at(FP, 16);
    for (offset, field) in [(8, idle_stack), (16, exit), (40, prompt)] {
        asm.load(first, Place::at(SP, offset), W64);
        asm.store(first, field, W64);
    }
    leave(asm);
}

/// Calls [`Helper::Allocate`] with the integer registers in an array, in the order of their numbers.
fn save_registers(asm: &mut Assembler, helpers: &Helpers) {
    const INTEGERS: i32 = 8 * 32;
    let integers = abi::CBX.allocatable.in_class(Class::Int).without(FP);
    let word = |register: Reg| Place::at(SP, 8 * register.number() as i32);
    let vectors = |asm: &mut Assembler, op| {
        let pairs = V.as_chunks().0.iter().zip((INTEGERS..).step_by(32));
        pairs.for_each(|(&pair, offset)| asm.pair(op, W128, pair, offset, Update::Never));
    };
    let (pushed_frame_pointer, [scratch, _, request]) = (Place::at(FP, 0), SCRATCH);
    push_frame_pointer(asm);
    asm.add(SP, SP, -i64::from(INTEGERS + 16 * V.len() as i32));
    integers.iter().for_each(|register| asm.store(register, word(register), W64));
    vectors(asm, STP);
    asm.load(scratch, pushed_frame_pointer, W64);
    asm.store(scratch, word(FP), W64);

    asm.add(scratch, FP, 16);
    asm.store(scratch, context_field(context::EXIT), W64);
    asm.store(HEAP_POINTER, context_field(context::HEAP_POINTER), W64);
    asm.copy(X[0], CONTEXT, W64);
    asm.add(X[1], SP, 0);
    asm.emit(ORR.sized(W64).regs([X[2], ZR, request]).with(Shift::Right.by(32), 0));
    asm.copy(X[3], request, W32);
    asm.link(RelocationKind::Call, Reference::Symbol(helpers.symbol(Helper::Allocate)), 0, &[BL]);
    asm.load(HEAP_POINTER, context_field(context::HEAP_POINTER), W64);

    asm.load(scratch, word(FP), W64);
    asm.store(scratch, pushed_frame_pointer, W64);
    integers.iter().for_each(|register| asm.load(register, word(register), W64));
    vectors(asm, LDP);
    leave(asm);
}

/// An underflow frame is a resume address four bytes into this, and a fragment. Returning to it
/// puts the fragment's frames in its place, and returns to the first.
fn underflow(asm: &mut Assembler, helpers: &Helpers) {
    let (frames, left, top) = (SCRATCH[2], CALLEE, SCRATCH[0]);
    let at = |base| Place { base, index: Some((left, 0)), offset: 0 };
    let (overflow, again) = (asm.buffer.new_label(), asm.buffer.new_label());
    // An unwinder looks up the byte before a resume address.
    asm.frame_at(SP, 16);
    asm.saved(LR, 8);
    asm.emit(NOP);
    asm.descriptor(&descriptor::encode(16, [0].into_iter()));
    asm.load(frames, Place::at(SP, 0), W64);
    asm.load(left, Place::at(frames, LENGTH), W32);
    asm.add(frames, frames, continuation::FRAMES.into());
    asm.emit(ORR.sized(W64).regs([left, ZR, left]).with(Shift::Left.by(3), 0));
    asm.add(left, left, (-continuation::FRAMES).into());
    asm.add(top, SP, 8);
    asm.emit(SUB.sized(W64).regs([top, top, left]));
    asm.compare_with_limit(top);
    asm.buffer.refer(Jump::when(!cond::CARRY), overflow);

    // Until the frames are there, the caller is the one that this frame had.
    asm.add(SCRATCH[1], SP, 0);
    asm.frame_at(SCRATCH[1], 16);
    asm.add(SP, top, -8);
    asm.buffer.bind(again);
    asm.arithmetic(SUBS, W64, [left, left], 16);
    asm.load(FLOAT_SCRATCH, at(frames), W128);
    asm.store(FLOAT_SCRATCH, at(top), W128);
    asm.buffer.refer(Jump::when(cond::HIGHER), again);
    asm.pop_link(top);
    asm.emit(BR.reg(LR, N));

    asm.buffer.bind(overflow);
    asm.frame_at(SP, 16);
    asm.saved(LR, 8);
    asm.pop_link(top);
    asm.overflow(helpers);
}
