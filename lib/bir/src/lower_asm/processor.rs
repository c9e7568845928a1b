//! The symbolic registers, and how a line's operands are read and written.

use super::flags::Flags;
use iced_x86::{Instruction, OpKind, Register};
use xlower_asm::Step;
use xlower_ir::{Address, Builder, InstData, Opcode, Order, Type, Value};

pub struct Processor<'f> {
    pub build: Builder<'f>,
    pub line: Instruction,
    /// The flags before the line, and those that its rule has defined.
    pub flags: Flags,
    pub defined: Flags,
    /// A register is its value zero-extended, so work at 32 bits needs no conversions. `None` is
    /// something that only the hardware knows.
    registers: [Option<Value>; 16],
    /// The line's memory operand, as it was before the line changed any register.
    address: Option<Address>,
}

impl<'f> Processor<'f> {
    /// What the other registers hold is unspecified, so zero will do.
    pub fn new(mut build: Builder<'f>, inputs: impl Iterator<Item = (Register, Value)>) -> Processor<'f> {
        let mut registers = [Some(build.constant(Type::I8, 0)); 16];
        inputs.for_each(|(register, value)| registers[register.number()] = Some(value));
        let (flags, defined) = Default::default();
        Processor { build, line: Instruction::default(), flags, defined, registers, address: None }
    }

    pub fn run(&mut self, step: Step, rule: fn(&mut Processor) -> Option<()>) -> Option<()> {
        (self.line, self.build.loc) = (step.instruction, step.loc);
        self.address = self.memory_operand();
        rule(self)?;
        self.commit_flags();
        Some(())
    }

    pub fn ty(&self, value: Value) -> Type {
        self.build.function.ty(value)
    }

    /// Truncates or zero-extends. A `ptr` counts as its 64 bits.
    pub fn resize(&mut self, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        match self.build.function.bits(value) {
            _ if from == to => value,
            Some(bits) => self.build.constant(to, bits),
            None if from == Type::Ptr || to == Type::Ptr => {
                let widen = if from == Type::Ptr { Opcode::Bitcast } else { Opcode::ZExt };
                let bits = self.build.convert(widen, value, Type::I64);
                self.build.convert(if to == Type::Ptr { Opcode::Bitcast } else { Opcode::Trunc }, bits, to)
            }
            None => self.build.convert(
                if from.bits() < to.bits() { Opcode::ZExt } else { Opcode::Trunc },
                value,
                to,
            ),
        }
    }

    /// The low bits of the whole register that `register` is part of.
    pub fn contents(&mut self, register: Register, ty: Type) -> Option<Value> {
        Some(self.resize(self.held(register)?, ty))
    }

    fn held(&self, register: Register) -> Option<Value> {
        self.registers[number(register)?]
    }

    pub fn forget(&mut self, register: Register) {
        self.registers[register.number()] = None;
    }

    pub fn get(&mut self, register: Register) -> Option<Value> {
        if !is_high_byte(register) {
            return self.contents(register, int_of_size(register.size())?);
        }
        let word = self.contents(register, Type::I16)?;
        let lowered = self.build.binary_with(Opcode::LShr, word, 8);
        Some(self.resize(lowered, Type::I8))
    }

    /// A write of 32 bits clears the rest of the register, and a narrower one keeps it.
    pub fn set(&mut self, register: Register, value: Value) -> Option<()> {
        let merged = if register.size() >= 4 { value } else { self.merged(register, value)? };
        self.registers[number(register)?] = Some(merged);
        Some(())
    }

    /// Where the condition fails, not even the upper half of a 32-bit register changes.
    pub fn set_if(&mut self, condition: Value, register: Register, value: Value) -> Option<()> {
        let old = self.held(register)?;
        self.set(register, value)?;
        let new = self.held(register)?;
        let ty = int_of_size(self.ty(old).bytes().max(self.ty(new).bytes()) as usize)?;
        let (old, new) = (self.resize(old, ty), self.resize(new, ty));
        self.registers[number(register)?] = Some(self.build.select(condition, new, old));
        Some(())
    }

    fn merged(&mut self, register: Register, part: Value) -> Option<Value> {
        let (old, shift) = (self.held(register)?, if is_high_byte(register) { 8 } else { 0 });
        let (old_type, mask) = (self.ty(old), self.ty(part).mask() << shift);
        let ty = int_of_size(old_type.bytes().max(self.ty(part).bytes() + shift / 8) as usize)?;
        let keeps_nothing = self.build.function.bits(old).unwrap_or(old_type.mask()) & !mask == 0;
        if keeps_nothing && shift == 0 {
            return Some(part);
        }
        let (old, mut part) = (self.resize(old, ty), self.resize(part, ty));
        if shift > 0 {
            part = self.build.binary_with(Opcode::Shl, part, shift.into());
        }
        let kept = self.build.binary_with(Opcode::And, old, !mask);
        Some(self.build.binary(Opcode::Or, kept, part))
    }

    /// Segments and 32-bit addresses have no portable form.
    fn memory_operand(&mut self) -> Option<Address> {
        let line = self.line;
        let (base, index) = (line.memory_base(), line.memory_index());
        let is_whole = |register: Register| register == Register::None || register.is_gpr64();
        let has_one = line.op_kinds().any(|kind| kind == OpKind::Memory);
        if !has_one || line.has_segment_prefix() || !is_whole(base) || !is_whole(index) {
            return None;
        }
        Some(Address {
            base: match base {
                Register::None => self.build.constant(Type::Ptr, 0),
                _ => self.contents(base, Type::Ptr)?,
            },
            index: match index {
                Register::None => None,
                _ => Some((self.get(index)?, line.memory_index_scale() as u16)),
            },
            offset: line.memory_displacement64() as i32,
        })
    }

    pub fn is_memory(&self, position: u32) -> bool {
        self.line.op_kind(position) == OpKind::Memory
    }

    /// An immediate has the type of the first operand.
    pub fn operand_type(&self, position: u32) -> Option<Type> {
        match self.line.op_kind(position) {
            OpKind::Register => int_of_size(self.line.op_register(position).size()),
            OpKind::Memory => int_of_size(self.line.memory_size().size()),
            _ if position > 0 => self.operand_type(0),
            _ => None,
        }
    }

    pub fn read(&mut self, position: u32) -> Option<Value> {
        let ty = self.operand_type(position)?;
        match self.line.op_kind(position) {
            OpKind::Register => self.get(self.line.op_register(position)),
            OpKind::Memory => self.access(InstData::new(Opcode::Load, ty), Order::Volatile, &[])?,
            _ => Some(self.build.constant(ty, self.line.try_immediate(position).ok()?)),
        }
    }

    /// A locked line is one atomic operation or nothing, so it cannot be written this way.
    pub fn write(&mut self, position: u32, value: Value) -> Option<()> {
        match self.is_memory(position) {
            false => self.set(self.line.op_register(position), value),
            true if self.line.has_lock_prefix() => None,
            true => {
                self.access(InstData::new(Opcode::Store, self.ty(value)), Order::Volatile, &[value]).map(drop)
            }
        }
    }

    /// Applies an atomic operation to the memory operand, and returns what that held.
    pub fn atomic(&mut self, opcode: Opcode, values: &[Value]) -> Option<Value> {
        self.access(InstData::new(opcode, self.ty(values[0])), Order::SeqCst, values)?
    }

    /// Accesses the memory operand, and returns the result if there is one.
    pub fn access(&mut self, data: InstData, order: Order, values: &[Value]) -> Option<Option<Value>> {
        let inst = self.build.access(data, order, self.address?, values);
        Some(self.build.function.results(inst).next())
    }
}

fn number(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number())
}

fn is_high_byte(register: Register) -> bool {
    (Register::AH..=Register::BH).contains(&register)
}

fn int_of_size(bytes: usize) -> Option<Type> {
    Type::int_with_bits(8 * bytes as u32)
}
