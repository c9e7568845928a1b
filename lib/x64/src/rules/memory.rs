//! Addresses, loads, stores, atomics and the stack.

use super::is_i32;
use crate::abi::{HEAP_POINTER, va_list};
use crate::ops::Op;
use xlower_codegen::parts::{alignment, exact, order, symbol};
use xlower_codegen::{Arg, MemoryOperand, Rule, Selector, emit, rules};
use xlower_ir::{Address, Attr, InstData, Opcode, Order, Value};
use xlower_machine::Width::*;
use xlower_machine::{Base, Constant, Memory};

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    offset:        Offset []                                                 => 1, offset(s);
    thread_local:  Address []                                                => 2, emit!(s, Op::ThreadLocal, W64, s.result(), MemoryOperand::fixed(Base::Symbol(symbol(d)), 0));
    load:          Load []                                                   => 2, emit!(s, Op::Load, exact(d), s.result(), s.address());
    store_imm:     Store [(int k)] if is_i32(k) && order(d) != Order::SeqCst => 2, emit!(s, Op::Store, exact(d), k, s.address());
    store_reg:     Store [(reg a)] if order(d) != Order::SeqCst              => 2, emit!(s, Op::Store, exact(d), a, s.address());
    store_bits:    Store [(Bitcast (reg a))] if order(d) == Order::Plain && s.function.ty(a).is_float() != d.ty.is_float() => 2, emit!(s, Op::Store, exact(d), a, s.address());
    store_fenced:  Store [(reg a)] if order(d) == Order::SeqCst              => 3, {
        emit!(s, Op::Store, exact(d), a, s.address());
        emit!(s, Op::Fence, W64);
    };
    update:        Store [(any a)] if update(s, d, a).is_some()              => 2, {
        let (op, operand) = update(s, d, a).unwrap();
        emit!(s, op, exact(d), s.int(operand).filter(|&k| is_i32(k)).map_or(Arg::Value(operand), Arg::Immediate), s.address());
    };
    prefetch:      Prefetch []                                               => 2, emit!(s, Op::Prefetch, W8, s.address());

    swap:          AtomicSwap [(reg a)]                                      => 3, emit!(s, Op::Swap, exact(d), s.result(), a, s.address());
    fetch_add:     AtomicAdd [(reg a)]                                       => 3, emit!(s, Op::FetchAdd, exact(d), s.result(), a, s.address());
    compare_swap:  AtomicCas [(reg old) (reg new)]                           => 3, emit!(s, Op::CompareSwap, exact(d), s.result(), old, new, s.address());
    // Only a store followed by a load is ever seen out of order.
    fence:         Fence [] if d.attr == Attr::Order(Order::SeqCst)          => 1, emit!(s, Op::Fence, W64);
    fence_implied: Fence [] if d.attr != Attr::Order(Order::SeqCst)          => 0, ();

    stack_alloc:   StackAlloc [(reg size)]                                   => 8, stack_alloc(s, d, size);
    stack_save:    StackSave []                                              => 1, emit!(s, Op::StackSave, W64, s.result());
    stack_restore: StackRestore [(reg saved)]                                => 1, {
        // Without this the frame might be set up between the save and the restore.
        s.out.has_dynamic_stack = true;
        emit!(s, Op::StackRestore, W64, saved);
    };
    heap_alloc:    HeapAlloc [(int size)]                                    => 4, emit!(s, Op::HeapAlloc, W64, s.result(), size);
    heap_pointer:  HeapPointer []                                            => 1, emit!(s, Op::Lea, W64, s.result(), MemoryOperand::fixed(Base::Reserved(HEAP_POINTER), 0));
    set_heap_pointer: SetHeapPointer [(reg pointer)]                         => 1, emit!(s, Op::SetHeapPointer, W64, pointer);
    va_start:      VaStart [(reg list)]                                      => 10, va_start(s, list);
};

/// A sum of two terms is an `add`, which the encoder makes a `lea` if that saves a copy.
fn offset(s: &mut Selector) {
    let operand = s.memory(s.address());
    match (operand.base, operand.index, operand.memory) {
        (Some(base), None, Memory { offset, .. }) => {
            emit!(s, Op::Add, W64, s.result(), base, i64::from(offset))
        }
        (Some(base), Some(index), Memory { scale: 1, offset: 0, .. }) => {
            emit!(s, Op::Add, W64, s.result(), base, index)
        }
        _ => emit!(s, Op::Lea, W64, s.result(), operand),
    }
}

/// If `stored` is what the store's address holds, combined with something: the operation, and that.
#[inline]
fn update(s: &Selector, store: InstData, stored: Value) -> Option<(Op, Value)> {
    let inst = s.inner(stored)?;
    let op = match s.function.data(inst).opcode {
        Opcode::Add => Op::AddTo,
        Opcode::Sub => Op::SubFrom,
        Opcode::And => Op::AndTo,
        Opcode::Or => Op::OrTo,
        Opcode::Xor => Op::XorTo,
        _ => return None,
    };
    let is_target = |value| {
        order(store) == Order::Plain
            && s.inner_load(value).is_some_and(|from| s.is_same_address(from, s.address()))
    };
    match *s.function.args(inst) {
        [a, b] if is_target(a) => Some((op, b)),
        [a, b] if is_target(b) && op != Op::SubFrom => Some((op, a)),
        _ => None,
    }
}

fn stack_alloc(s: &mut Selector, d: InstData, size: Value) {
    s.out.has_dynamic_stack = true;
    emit!(s, Op::StackAlloc, W64, s.result(), s.temp(), size, alignment(d));
}

fn va_start(s: &mut Selector, list: Value) {
    let variadic = s.variadic();
    for class in 0..2 {
        let next = va_list::START[class] + va_list::STRIDE[class] * variadic.taken[class] as i64;
        emit!(s, Op::Store, W32, next, Address::new(list, va_list::NEXT[class]));
    }
    let stack = s.constant(Constant::Address(Base::Incoming, variadic.stack as i32));
    emit!(s, Op::Store, W64, stack, Address::new(list, va_list::STACK));
    let save_area = s.constant(Constant::Address(Base::Slot(variadic.save_area), 0));
    emit!(s, Op::Store, W64, save_area, Address::new(list, va_list::SAVE_AREA));
}
