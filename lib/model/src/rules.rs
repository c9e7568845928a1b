//! The selection rules. A rule's cost is its instructions plus its memory accesses.

use crate::ops::{NOT_EQUAL, OVERFLOW, Op, cond, named};
use crate::{HP, SP};
use xlower_codegen::parts::{alignment, exact, from, is_from_bit, symbol};
use xlower_codegen::{MemoryOperand, Rule, Selector, emit, rules};
use xlower_ir::{Inst, Opcode, Value};
use xlower_machine::Width::*;
use xlower_machine::{Base, Cond};

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    immediate:  Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr [(reg a) (int k)] if i16::try_from(k).is_ok()
                                                      => 1, emit!(s, named(d.opcode), exact(d), s.result(), a, k);
    binary:     Add | Sub | Mul | SDiv | UDiv | SRem | URem | SMulHigh | UMulHigh | And | Or | Xor | Shl | LShr | AShr
                | Rotl | Rotr | SMin | SMax | UMin | UMax | FAdd | FSub | FMul | FDiv | Copysign [(reg a) (reg b)]
                                                      => 1, emit!(s, named(d.opcode), exact(d), s.result(), a, b);
    overflow:   SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow [(reg a) (reg b)]
                                                      => 2, {
        emit!(s, named(d.opcode), exact(d), s.result(), a, b);
        emit!(s, Op::Set, W64, OVERFLOW, last_result(s, inst));
    };
    unary:      Abs | Clz | Ctz | Popcount | Bswap | FNeg | FAbs | Sqrt | VaArg [(reg a)]
                                                      => 1, emit!(s, named(d.opcode), exact(d), s.result(), a);
    trunc_bit:  Trunc [(reg a)]                       => 1, emit!(s, Op::And, W8, s.result(), a, 1);
    sext_bit:   SExt [(reg a)] if is_from_bit(d)      => 1, emit!(s, Op::SExtBit, W64, s.result(), a);
    resize:     ZExt | SExt | FpTrunc | FpExt [(reg a)] => 1, emit!(s, named(d.opcode), from(d), s.result(), a);
    convert:    SiToFp | UiToFp | FpToSi | FpToUi [(reg a)] => 1, emit!(s, named(d.opcode), from(d), s.result(), a, i64::from(d.ty.bits()));
    bitcast:    Bitcast [(reg a)]                     => 1, emit!(s, Op::Move, W64, s.result(), a);

    set:        ICmp | FCmp []                        => 2, emit!(s, Op::Set, W64, s.flags_of(inst).expect("it has a flag rule"), s.result());
    select:     Select [(any c) (reg a) (reg b)]      => 2, emit!(s, Op::Select, W64, condition(s, c), s.result(), a, b);
    branch:     Branch [(any c)]                      => 2, emit!(s, Op::Branch, W64, condition(s, c));
    jump_table: Switch [(reg index)]                  => 6, jump_table(s, index);
    indirect:   JumpIndirect [(reg address)]          => 1, emit!(s, Op::JumpIndirect, W64, address);

    offset:     Offset []                             => 1, emit!(s, Op::Address, W64, s.result(), s.address());
    thread_local: Address []                          => 1, emit!(s, Op::ThreadLocal, W64, s.result(), at(Base::Symbol(symbol(d))));
    load:       Load []                               => 2, emit!(s, Op::Load, exact(d), s.result(), s.address());
    store:      Store [(reg a)]                       => 2, emit!(s, Op::Store, exact(d), a, s.address());
    prefetch:   Prefetch []                           => 2, emit!(s, Op::Prefetch, W64, s.address());
    atomic:     AtomicSwap | AtomicAdd | AtomicAnd | AtomicOr | AtomicXor [(reg a)]
                                                      => 4, emit!(s, named(d.opcode), exact(d), s.result(), a, unindexed(s));
    atomic_cas: AtomicCas [(reg old) (reg new)]       => 4, emit!(s, Op::AtomicCas, exact(d), s.result(), old, new, unindexed(s));

    pointer:    StackSave | HeapPointer []            => 1, emit!(s, Op::Address, W64, s.result(), at(Base::Reserved(if d.opcode == Opcode::StackSave { SP } else { HP })));
    effect:     StackRestore | SetHeapPointer | VaStart [(reg a)] => 1, {
        s.out.has_dynamic_stack |= d.opcode == Opcode::StackRestore;
        emit!(s, named(d.opcode), W64, a);
    };
    stack_alloc: StackAlloc [(reg size)]              => 1, {
        s.out.has_dynamic_stack = true;
        emit!(s, Op::StackAlloc, W64, s.result(), size, alignment(d));
    };
    heap_alloc: HeapAlloc [(int size)]                => 1, emit!(s, Op::HeapAlloc, W64, s.result(), size);
    descriptor: DescriptorWord [(reg a) (reg b)]      => 2, emit!(s, Op::DescriptorWord, W32, s.result(), a, b);
    syscall:    Syscall []                            => 22, syscall(s, inst);
    counter:    CycleCounter []                       => 1, emit!(s, Op::CycleCounter, W64, s.result());
    bare:       Fence | ExecutionFence | Pause []     => 1, emit!(s, named(d.opcode), W64);
};

pub const FLAG_RULES: &[Rule<Cond>] = rules! { s, inst, d;
    cmp_imm: ICmp [(reg a) (int k)] if i16::try_from(k).is_ok() => 1, (emit!(s, Op::Cmp, exact(d), a, k), cond(d.attr)).1;
    cmp:     ICmp | FCmp [(reg a) (reg b)]                      => 1, (emit!(s, Op::Cmp, exact(d), a, b), cond(d.attr)).1;
};

fn at(base: Base) -> MemoryOperand {
    MemoryOperand::fixed(base, 0)
}

/// The root's address, in one register.
fn unindexed(s: &mut Selector) -> MemoryOperand {
    let pointer = s.temp();
    emit!(s, Op::Address, W64, pointer, s.address());
    MemoryOperand::based(pointer, 0)
}

fn last_result(s: &Selector, inst: Inst) -> Value {
    s.function.results(inst).last().expect("there are two results")
}

/// Sets the flags from any `i1`.
fn condition(s: &mut Selector, value: Value) -> Cond {
    s.flags(value).unwrap_or_else(|| {
        emit!(s, Op::Cmp, W8, value, 0);
        NOT_EQUAL
    })
}

fn jump_table(s: &mut Selector, index: Value) {
    let (table, offset, entry, distance, address) = (s.jump_table(), s.temp(), s.temp(), s.temp(), s.temp());
    emit!(s, Op::Shl, W64, offset, index, 2);
    emit!(s, Op::Load, W32, entry, MemoryOperand::based(table, 0).indexed(offset, 1));
    emit!(s, Op::SExt, W32, distance, entry);
    emit!(s, Op::Add, W64, address, table, distance);
    emit!(s, Op::JumpTable, W64, address);
}

/// Its seven operands go on the stack, since there may be fewer registers.
fn syscall(s: &mut Selector, inst: Inst) {
    for (&arg, offset) in s.function.args(inst).iter().zip((0..).step_by(8)) {
        emit!(s, Op::Store, W64, arg, at(Base::Outgoing).plus(offset));
        s.out.outgoing_size = s.out.outgoing_size.max(offset + 8);
    }
    emit!(s, Op::Syscall, W64, s.result());
}
