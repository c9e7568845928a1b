//! What each recognized instruction does. Operands are numbered as they are written.

use super::fence;
use super::processor::Processor;
use iced_x86::Register::{self, AH, AL, AX, DX, EAX, EDX, R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
use iced_x86::{Mnemonic as M, OpKind};
use xlower_ir::Opcode::{self, *};
use xlower_ir::{InstData, IntCond, Order, Type, Value};

pub fn translate(cpu: &mut Processor) -> Option<()> {
    match cpu.line.mnemonic() {
        M::Nop => Some(()),
        M::Mov => unary(cpu, 1, |_, value| value),
        M::Movzx => extend(cpu, ZExt),
        M::Movsx | M::Movsxd => extend(cpu, SExt),
        M::Cbw => extend_accumulator(cpu, AL, AX),
        M::Cwde => extend_accumulator(cpu, AX, EAX),
        M::Cdqe => extend_accumulator(cpu, EAX, RAX),
        M::Cwd => spread_sign(cpu, AX, DX),
        M::Cdq => spread_sign(cpu, EAX, EDX),
        M::Cqo => spread_sign(cpu, RAX, RDX),
        M::Lea => lea(cpu),
        M::Xchg => exchange(cpu),

        M::Add => arithmetic(cpu, Add),
        M::Sub => arithmetic(cpu, Sub),
        M::And => arithmetic(cpu, And),
        M::Or => arithmetic(cpu, Or),
        M::Xor => arithmetic(cpu, Xor),
        M::Cmp => compare(cpu, Sub),
        M::Test => compare(cpu, And),
        M::Adc => with_carry(cpu, Add, [UAddOverflow, SAddOverflow]),
        M::Sbb => with_carry(cpu, Sub, [USubOverflow, SSubOverflow]),
        M::Inc => with_constant(cpu, Add, 1),
        M::Dec => with_constant(cpu, Add, u64::MAX),
        M::Not => with_constant(cpu, Xor, u64::MAX),
        M::Neg => negate(cpu),
        M::Andn => and_not(cpu),
        M::Mul => multiply_wide(cpu, UMulHigh, UMulOverflow),
        M::Imul if cpu.line.op_count() == 1 => multiply_wide(cpu, SMulHigh, SMulOverflow),
        M::Imul => multiply(cpu),

        M::Shl | M::Shlx => shift(cpu, Shl),
        M::Shr | M::Shrx => shift(cpu, LShr),
        M::Sar | M::Sarx => shift(cpu, AShr),
        M::Rol => shift(cpu, Rotl),
        M::Ror | M::Rorx => shift(cpu, Rotr),
        M::Popcnt => count(cpu, Popcount),
        M::Lzcnt => count(cpu, Clz),
        M::Tzcnt => count(cpu, Ctz),
        M::Bsf => scan(cpu, Ctz),
        M::Bsr => scan(cpu, Clz),
        M::Bt => bit(cpu, None),
        M::Bts => bit(cpu, Some(Or)),
        M::Btr => bit(cpu, Some(And)),
        M::Btc => bit(cpu, Some(Xor)),
        M::Bswap => unary(cpu, 0, |cpu, a| cpu.build.unary(Bswap, a)),
        M::Movbe => unary(cpu, 1, |cpu, a| cpu.build.unary(Bswap, a)),

        M::Clc | M::Stc => Some(()),
        M::Cmc => complement_carry(cpu),
        M::Seto | M::Setno | M::Setb | M::Setae | M::Sete | M::Setne | M::Setbe => set(cpu),
        M::Seta | M::Sets | M::Setns | M::Setl | M::Setge | M::Setle | M::Setg => set(cpu),
        M::Cmovo | M::Cmovno | M::Cmovb | M::Cmovae | M::Cmove | M::Cmovne | M::Cmovbe => cmov(cpu),
        M::Cmova | M::Cmovs | M::Cmovns | M::Cmovl | M::Cmovge | M::Cmovle | M::Cmovg => cmov(cpu),

        M::Xadd => exchange_and_add(cpu),
        M::Cmpxchg if cpu.line.has_lock_prefix() => compare_and_swap(cpu),
        // No weaker fence orders non-temporal stores, which another block may have made.
        M::Mfence | M::Sfence => effect(cpu, fence(Order::SeqCst)),
        M::Lfence => effect(cpu, InstData::untyped(ExecutionFence)),
        M::Pause => effect(cpu, InstData::untyped(Pause)),
        M::Prefetcht0 => cpu.access(InstData::untyped(Prefetch), Order::Plain, &[]).map(drop),
        M::Rdtsc => cycle_counter(cpu),
        M::Syscall => syscall(cpu),
        _ => None,
    }
}

/// Writes the first operand with a function of the one at `source`.
fn unary(cpu: &mut Processor, source: u32, compute: impl Fn(&mut Processor, Value) -> Value) -> Option<()> {
    let operand = cpu.read(source)?;
    let result = compute(cpu, operand);
    cpu.write(0, result)
}

/// The last two operands, which are the sources whether or not the first of them is the destination.
fn sources(cpu: &mut Processor) -> Option<(Value, Value)> {
    let last = cpu.line.op_count() - 1;
    Some((cpu.read(last - 1)?, cpu.read(last)?))
}

fn extend(cpu: &mut Processor, opcode: Opcode) -> Option<()> {
    let to = cpu.operand_type(0)?;
    unary(cpu, 1, |cpu, value| cpu.build.convert(opcode, value, to))
}

fn extend_accumulator(cpu: &mut Processor, from: Register, to: Register) -> Option<()> {
    let narrow = cpu.get(from)?;
    let wide = cpu.build.convert(SExt, narrow, Type::int_with_bits(2 * cpu.ty(narrow).bits())?);
    cpu.set(to, wide)
}

fn spread_sign(cpu: &mut Processor, from: Register, to: Register) -> Option<()> {
    let value = cpu.get(from)?;
    let sign = cpu.build.binary_with(AShr, value, (cpu.ty(value).bits() - 1).into());
    cpu.set(to, sign)
}

/// The sum wraps at the narrower of the address and the destination.
fn lea(cpu: &mut Processor) -> Option<()> {
    let (line, destination) = (cpu.line, cpu.operand_type(0)?);
    let is_short = line.memory_base().is_gpr32() || line.memory_index().is_gpr32();
    let ty = if is_short && destination == Type::I64 { Type::I32 } else { destination };
    let mut terms = Vec::new();
    for (register, scale) in [(line.memory_base(), 1), (line.memory_index(), line.memory_index_scale())] {
        if register != Register::None {
            let value = cpu.contents(register, ty)?;
            terms.push(if scale == 1 {
                value
            } else {
                cpu.build.binary_with(Shl, value, scale.ilog2().into())
            });
        }
    }
    if terms.is_empty() || line.memory_displacement64() != 0 {
        terms.push(cpu.build.constant(ty, line.memory_displacement64()));
    }
    let sum = terms.into_iter().reduce(|sum, term| cpu.build.binary(Add, sum, term))?;
    cpu.write(0, sum)
}

/// With memory it is locked, prefix or not.
fn exchange(cpu: &mut Processor) -> Option<()> {
    let second = cpu.read(1)?;
    if cpu.is_memory(0) {
        let old = cpu.atomic(AtomicSwap, &[second])?;
        return cpu.write(1, old);
    }
    let first = cpu.read(0)?;
    cpu.write(0, second)?;
    cpu.write(1, first)
}

/// Does `first op= operand`, atomically if the line is locked. Returns the old value and the new.
fn update(cpu: &mut Processor, opcode: Opcode, operand: Value) -> Option<(Value, Value)> {
    let is_locked = cpu.line.has_lock_prefix();
    let old = match opcode {
        _ if !is_locked => cpu.read(0),
        Add => cpu.atomic(AtomicAdd, &[operand]),
        And => cpu.atomic(AtomicAnd, &[operand]),
        Or => cpu.atomic(AtomicOr, &[operand]),
        Xor => cpu.atomic(AtomicXor, &[operand]),
        Sub => {
            let zero = cpu.build.constant(cpu.ty(operand), 0);
            let negated = cpu.build.binary(Sub, zero, operand);
            cpu.atomic(AtomicAdd, &[negated])
        }
        _ => None,
    }?;
    let new = cpu.build.binary(opcode, old, operand);
    if !is_locked {
        cpu.write(0, new)?;
    }
    cpu.define_flags(opcode, old, operand, new);
    Some((old, new))
}

fn arithmetic(cpu: &mut Processor, opcode: Opcode) -> Option<()> {
    let line = cpu.line;
    let is_on_itself =
        line.op_kinds().all(|kind| kind == OpKind::Register) && line.op0_register() == line.op1_register();
    if is_on_itself && matches!(opcode, Xor | Sub) {
        let zero = cpu.build.constant(cpu.operand_type(0)?, 0);
        return cpu.write(0, zero);
    }
    let operand = cpu.read(1)?;
    update(cpu, opcode, operand).map(drop)
}

fn with_constant(cpu: &mut Processor, opcode: Opcode, bits: u64) -> Option<()> {
    let operand = cpu.build.constant(cpu.operand_type(0)?, bits);
    update(cpu, opcode, operand).map(drop)
}

fn compare(cpu: &mut Processor, opcode: Opcode) -> Option<()> {
    let (a, b) = sources(cpu)?;
    let result = if opcode == And && a == b { a } else { cpu.build.binary(opcode, a, b) };
    cpu.define_flags(opcode, a, b, result);
    Some(())
}

/// Of the two steps, at most one carries. If both overflow, the second undoes the first.
fn with_carry(cpu: &mut Processor, opcode: Opcode, checks: [Opcode; 2]) -> Option<()> {
    let (a, b) = sources(cpu)?;
    let carry = cpu.resize(cpu.flags.carry?, cpu.ty(a));
    let partial = cpu.build.binary(opcode, a, b);
    let result = cpu.build.binary(opcode, partial, carry);
    [cpu.defined.carry, cpu.defined.overflow] = checks.map(|check| {
        let (first, second) = (cpu.overflows(check, a, b), cpu.overflows(check, partial, carry));
        Some(cpu.build.binary(Xor, first, second))
    });
    cpu.define_zero_and_sign(result);
    cpu.write(0, result)
}

fn negate(cpu: &mut Processor) -> Option<()> {
    unary(cpu, 0, |cpu, value| {
        let zero = cpu.build.constant(cpu.ty(value), 0);
        let result = cpu.build.binary(Sub, zero, value);
        cpu.define_flags(Sub, zero, value, result);
        result
    })
}

fn and_not(cpu: &mut Processor) -> Option<()> {
    let (a, b) = sources(cpu)?;
    let inverted = cpu.not(a);
    let result = cpu.build.binary(And, inverted, b);
    cpu.define_zero_and_sign(result);
    cpu.write(0, result)
}

fn product(cpu: &mut Processor, check: Opcode, a: Value, b: Value) -> Value {
    let overflow = Some(cpu.overflows(check, a, b));
    (cpu.defined.carry, cpu.defined.overflow) = (overflow, overflow);
    cpu.build.binary(Mul, a, b)
}

fn multiply(cpu: &mut Processor) -> Option<()> {
    let (a, b) = sources(cpu)?;
    let result = product(cpu, SMulOverflow, a, b);
    cpu.write(0, result)
}

/// The accumulator of the operand's size, and the register that extends it.
fn accumulator(cpu: &Processor) -> Option<(Register, Register)> {
    Some([(AL, AH), (AX, DX), (EAX, EDX), (RAX, RDX)][cpu.operand_type(0)?.bytes().ilog2() as usize])
}

fn multiply_wide(cpu: &mut Processor, high_half: Opcode, check: Opcode) -> Option<()> {
    let (low_register, high_register) = accumulator(cpu)?;
    let (a, b) = (cpu.get(low_register)?, cpu.read(0)?);
    let (low, high) = (product(cpu, check, a, b), cpu.build.binary(high_half, a, b));
    cpu.set(low_register, low)?;
    cpu.set(high_register, high)
}

/// The count wraps at 32 even for a narrower operand. One in a register may be zero, which keeps the
/// flags, so only an immediate defines any.
fn shift(cpu: &mut Processor, opcode: Opcode) -> Option<()> {
    let (value, count) = sources(cpu)?;
    let (ty, is_rotation) = (cpu.ty(value), matches!(opcode, Rotl | Rotr));
    let working = if ty.bits() < 32 && !is_rotation { Type::I32 } else { ty };
    let (wide, count) = (
        cpu.build.convert(if opcode == AShr { SExt } else { ZExt }, value, working),
        cpu.resize(count, working),
    );
    let shifted = cpu.build.binary(opcode, wide, count);
    let result = cpu.resize(shifted, ty);
    let width = u64::from(ty.bits());
    if let Ok(count) = cpu.line.try_immediate(1).map(|count| count % width.max(32)) {
        cpu.define_zero_and_sign(result);
        cpu.defined.carry = match opcode {
            Rotl => Some(has_bit(cpu, result, 0)),
            Rotr => Some(cpu.is_negative(result)),
            _ if !(1..width).contains(&count) => None,
            Shl => Some(has_bit(cpu, value, width - count)),
            _ => Some(has_bit(cpu, value, count - 1)),
        };
    }
    cpu.write(0, result)
}

fn has_bit(cpu: &mut Processor, value: Value, position: u64) -> Value {
    let masked = cpu.build.binary_with(And, value, 1 << position);
    cpu.build.icmp_with(IntCond::Ne, masked, 0)
}

fn count(cpu: &mut Processor, opcode: Opcode) -> Option<()> {
    unary(cpu, 1, |cpu, value| {
        let result = cpu.build.unary(opcode, value);
        (cpu.defined.carry, cpu.defined.zero) = (Some(cpu.is_zero(value)), Some(cpu.is_zero(result)));
        result
    })
}

/// A scan of zero leaves the destination as it was.
fn scan(cpu: &mut Processor, opcode: Opcode) -> Option<()> {
    let value = cpu.read(1)?;
    let mut position = cpu.build.unary(opcode, value);
    if opcode == Clz {
        position = cpu.build.binary_with(Xor, position, (cpu.ty(value).bits() - 1).into());
    }
    cpu.defined.zero = Some(cpu.is_zero(value));
    let is_found = cpu.build.icmp_with(IntCond::Ne, value, 0);
    cpu.set_if(is_found, cpu.line.op0_register(), position)
}

fn bit(cpu: &mut Processor, change: Option<Opcode>) -> Option<()> {
    // A position in a register reaches beyond a memory operand.
    if cpu.is_memory(0) && cpu.line.op1_kind() == OpKind::Register {
        return None;
    }
    let position = cpu.read(1)?;
    let one = cpu.build.constant(cpu.ty(position), 1);
    let mask = cpu.build.binary(Shl, one, position);
    let old = match change {
        None => cpu.read(0)?,
        Some(opcode) => {
            let operand = if opcode == And { cpu.not(mask) } else { mask };
            update(cpu, opcode, operand)?.0
        }
    };
    let masked = cpu.build.binary(And, old, mask);
    cpu.defined.carry = Some(cpu.build.icmp_with(IntCond::Ne, masked, 0));
    Some(())
}

fn complement_carry(cpu: &mut Processor) -> Option<()> {
    cpu.defined.carry = Some(cpu.not(cpu.flags.carry?));
    Some(())
}

fn set(cpu: &mut Processor) -> Option<()> {
    let holds = cpu.condition()?;
    let byte = cpu.resize(holds, Type::I8);
    cpu.write(0, byte)
}

/// It loads and it writes whether or not the condition holds.
fn cmov(cpu: &mut Processor) -> Option<()> {
    let (holds, (old, new)) = (cpu.condition()?, sources(cpu)?);
    let result = cpu.build.select(holds, new, old);
    cpu.write(0, result)
}

fn exchange_and_add(cpu: &mut Processor) -> Option<()> {
    let addend = cpu.read(1)?;
    let (old, _) = update(cpu, Add, addend)?;
    // If the two operands are one register, the sum is written last.
    let is_on_itself = !cpu.is_memory(0) && cpu.line.op0_register() == cpu.line.op1_register();
    if is_on_itself { Some(()) } else { cpu.write(1, old) }
}

fn compare_and_swap(cpu: &mut Processor) -> Option<()> {
    let (register, _) = accumulator(cpu)?;
    let (expected, new) = (cpu.get(register)?, cpu.read(1)?);
    let old = cpu.atomic(AtomicCas, &[expected, new])?;
    let difference = cpu.build.binary(Sub, expected, old);
    cpu.define_flags(Sub, expected, old, difference);
    // Success does not write the accumulator, which shows only where a write would clear its upper half.
    if register == EAX {
        let failed = cpu.build.icmp(IntCond::Ne, expected, old);
        return cpu.set_if(failed, EAX, old);
    }
    cpu.set(register, old)
}

fn effect(cpu: &mut Processor, data: InstData) -> Option<()> {
    cpu.build.inst(data, &[]);
    Some(())
}

fn cycle_counter(cpu: &mut Processor) -> Option<()> {
    let cycles = cpu.build.value(InstData::untyped(CycleCounter), &[]);
    let (low, high) = (cpu.resize(cycles, Type::I32), cpu.build.binary_with(LShr, cycles, 32));
    cpu.set(EAX, low)?;
    cpu.set(RDX, high)
}

fn syscall(cpu: &mut Processor) -> Option<()> {
    let args: Option<Vec<Value>> =
        [RAX, RDI, RSI, RDX, R10, R8, R9].into_iter().map(|register| cpu.get(register)).collect();
    let result = cpu.build.value(InstData::untyped(Syscall), &args?);
    cpu.forget(RCX);
    cpu.forget(R11);
    cpu.set(RAX, result)
}
