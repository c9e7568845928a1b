//! Addresses, loads, stores, atomics and the stack.

use crate::abi::{HEAP_POINTER, va_list};
use crate::ops::Op;
use xlower_codegen::parts::{alignment, exact, order, symbol};
use xlower_codegen::{MemoryOperand, Rule, Selector, emit, rules};
use xlower_ir::{Address, InstData, Opcode, Order, Value};
use xlower_machine::Width::*;
use xlower_machine::{Base, Constant, VReg};

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    offset:        Offset []                                    => 1, emit!(s, Op::Address, W64, s.result(), s.address());
    thread_local:  Address []                                   => 7, emit!(s, Op::ThreadLocal, W64, s.result(), MemoryOperand::fixed(Base::Symbol(symbol(d)), 0));
    load:          Load [] if !is_ordered(d)                    => 2, emit!(s, Op::Load, exact(d), s.result(), s.address());
    load_acquire:  Load [] if is_ordered(d)                     => 2, emit!(s, Op::LoadAcquire, exact(d), s.result(), s.address());
    store_zero:    Store [(is 0)] if !is_ordered(d)             => 2, emit!(s, Op::Store, exact(d), 0, s.address());
    store:         Store [(reg a)] if !is_ordered(d)            => 2, emit!(s, Op::Store, exact(d), a, s.address());
    store_release: Store [(reg a)] if is_ordered(d)             => 2, emit!(s, Op::StoreRelease, exact(d), a, s.address());
    prefetch:      Prefetch []                                  => 2, emit!(s, Op::Prefetch, W64, s.address());

    atomic:        AtomicSwap | AtomicAdd | AtomicAnd | AtomicOr | AtomicXor [(reg a)] => 6, emit!(s, atomic(d), exact(d), s.result(), a, pointer(s));
    compare_swap:  AtomicCas [(reg old) (reg new)]              => 7, emit!(s, Op::CompareSwap, exact(d), s.result(), new, pointer(s), old);
    fence:         Fence [] if is_ordered(d)                    => 1, emit!(s, if order(d) == Order::Acquire { Op::FenceLoads } else { Op::Fence }, W64);
    fence_implied: Fence [] if !is_ordered(d)                   => 0, ();

    stack_alloc:   StackAlloc [(reg size)]                      => 8, {
        s.out.has_dynamic_stack = true;
        emit!(s, Op::StackAlloc, W64, s.result(), size, alignment(d));
    };
    stack_save:    StackSave []                                 => 1, emit!(s, Op::StackSave, W64, s.result());
    stack_restore: StackRestore [(reg saved)]                   => 1, {
        // Without this the frame might be set up between the save and the restore.
        s.out.has_dynamic_stack = true;
        emit!(s, Op::StackRestore, W64, saved);
    };
    heap_alloc:    HeapAlloc [(int size)]                       => 6, emit!(s, Op::HeapAlloc, W64, s.result(), size);
    heap_pointer:  HeapPointer []                               => 1, emit!(s, Op::Address, W64, s.result(), MemoryOperand::fixed(Base::Reserved(HEAP_POINTER), 0));
    set_heap_pointer: SetHeapPointer [(reg pointer)]            => 1, emit!(s, Op::SetHeapPointer, W64, pointer);
    va_start:      VaStart [(reg list)]                         => 15, va_start(s, list);
};

fn is_ordered(d: InstData) -> bool {
    matches!(order(d), Order::Acquire | Order::Release | Order::AcqRel | Order::SeqCst)
}

fn atomic(d: InstData) -> Op {
    match d.opcode {
        Opcode::AtomicSwap => Op::Swap,
        Opcode::AtomicAdd => Op::FetchAdd,
        Opcode::AtomicAnd => Op::FetchAnd,
        Opcode::AtomicOr => Op::FetchOr,
        _ => Op::FetchXor,
    }
}

/// The root's address, in a register.
fn pointer(s: &mut Selector) -> VReg {
    let pointer = s.temp();
    emit!(s, Op::Address, W64, pointer, s.address());
    pointer
}

fn va_start(s: &mut Selector, list: Value) {
    let variadic = s.variadic();
    let stack = s.constant(Constant::Address(Base::Incoming, variadic.stack as i32));
    emit!(s, Op::Store, W64, stack, Address::new(list, va_list::STACK));
    for class in 0..2 {
        let top = s.constant(Constant::Address(Base::Slot(variadic.save_area), va_list::END[class]));
        emit!(s, Op::Store, W64, top, Address::new(list, va_list::TOP[class]));
        let next = (variadic.taken[class] as i32 - 8) * va_list::STRIDE[class];
        let next = s.constant(Constant::Bits((next as u32).into()));
        emit!(s, Op::Store, W32, next, Address::new(list, va_list::NEXT[class]));
    }
}
