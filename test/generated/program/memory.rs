//! Pointers, and accesses through them in every addressing form.

use xlower_ir::{Address, Attr, Convention, InstData, IntCond, Opcode, Order, Promises, Type, Value};

use super::Generator;
use crate::values::Choose;

/// Every pointer in scope is aligned to 8, and has this many initialized bytes after it.
pub const ROOM: u32 = 320;
/// The size of a global or a slot, into whose start pointers point.
pub const REGION_SIZE: u32 = ROOM + 32;

impl Generator<'_> {
    pub(super) fn new_pointer(&mut self) -> Value {
        if self.rng.one_in(4) {
            let args = [Type::I1, Type::Ptr, Type::Ptr].map(|ty| self.variable(ty));
            return self.builder.select(args[0], args[1], args[2]);
        }
        self.global_pointer()
    }

    /// One that outlives the function.
    pub(super) fn global_pointer(&mut self) -> Value {
        let region = self.program.regions[self.rng.pick(&[0, 0, 0, 0, 0, 0, 1, 1, 2])];
        let base = self.builder.address(region);
        self.pointer_into(base)
    }

    fn pointer_into(&mut self, region: Value) -> Value {
        match self.rng.u32(..=(REGION_SIZE - ROOM) / 8) {
            1 | 2 => region,
            words => self.builder.offset(Address::new(region, 8 * words as i32)),
        }
    }

    /// An address within a pointer's room, for `size` bytes aligned to `align`.
    fn address(&mut self, size: u32, align: u32) -> Address {
        let base = self.variable(Type::Ptr);
        let mut address = Address::new(base, (self.rng.u32(..=24.min(ROOM - size) / align) * align) as i32);
        if self.rng.bool() && size <= 32 {
            let scale = self
                .rng
                .pick(&[1, 2, 4, 8, 1, 2, 4, 8, 3, 5, 9, 12, 16, 24])
                .max(align)
                .next_multiple_of(align);
            let (index, least) = self.index();
            address.index = Some((index, scale as u16));
            address.offset -= least * scale as i32;
        }
        if self.rng.one_in(5) {
            // The same place in two steps, the first of which may lead far away.
            let step = self.rng.pick(&[0, 8, -8, 128, -129, 1 << 30, -(1 << 30)]);
            let base = self.builder.offset(Address { offset: address.offset - step, ..address });
            address = Address::new(base, step);
        }
        address
    }

    /// An `i64` within 7 of the least value that it can have, and that value.
    fn index(&mut self) -> (Value, i32) {
        let ty = self.random_int_type();
        let any = self.variable(ty);
        let mut index = self.builder.binary_with(Opcode::And, any, 3);
        if self.rng.one_in(4) {
            index = self.builder.binary_with(self.rng.pick(&[Opcode::Shl, Opcode::Mul]), index, 1);
        }
        let least = self.rng.pick(&[0, 0, 0, 1, -2, -100, 100, 1 << 24, -(1 << 24)]);
        let least = if least == 0 || ty.sign_extend(least as u64) != least { 0 } else { least };
        if least != 0 {
            index = self.builder.binary_with(Opcode::Add, index, least as u64);
        }
        let extension = if least < 0 || self.rng.bool() { Opcode::SExt } else { Opcode::ZExt };
        (self.builder.convert(extension, index, Type::I64), least as i32)
    }

    /// An order that the opcode allows, usually the weakest, and an address that suits it.
    fn place(&mut self, opcode: Opcode, ty: Type) -> (Order, Address) {
        let order = if self.rng.one_in(6) { self.rng.pick(opcode.orders()) } else { opcode.orders()[0] };
        let align = if order == Order::Plain && self.rng.one_in(4) { 1 } else { ty.bytes() };
        (order, self.address(ty.bytes(), align))
    }

    pub(super) fn load(&mut self, ty: Type) -> Value {
        // An index needs an integer, and the first one must come from somewhere.
        let (order, address) = if self.scope.iter().any(|&value| self.ty(value).is_int()) && self.rng.bool() {
            self.place(Opcode::Load, ty)
        } else {
            (Order::Plain, Address::new(self.global_pointer(), 8 * self.rng.i32(0..8)))
        };
        let load = self.builder.access(InstData::new(Opcode::Load, ty), order, address, &[]);
        self.builder.function.result(load)
    }

    pub(super) fn store(&mut self) {
        let ty = Some(self.random_type()).filter(|&ty| ty != Type::Ptr).unwrap_or(Type::I16);
        let value = self.operand(ty);
        let value = self.with_known_bits(value);
        let (order, address) = self.place(Opcode::Store, ty);
        self.builder.access(InstData::new(Opcode::Store, ty), order, address, &[value]);
    }

    /// A load, an operation and a store to the same place, at times with other statements between.
    pub(super) fn read_modify_write(&mut self) {
        use Opcode::*;
        let ty = self.random_int_type();
        let address = self.address(ty.bytes(), ty.bytes());
        let mut args = [self.operand(ty), self.builder.load(ty, address)];
        self.maybe_interrupt();
        if !self.rng.one_in(4) {
            args.reverse();
        }
        let opcode = self.rng.pick(&[Add, Add, Sub, And, Or, Xor, Shl, LShr, AShr, Rotl, Mul]);
        let new = self.builder.binary(opcode, args[0], args[1]);
        self.maybe_interrupt();
        self.builder.store(address, new);
        if self.rng.one_in(4) {
            let reused = self.rng.pick(&[args[0], new]);
            self.offer([reused]);
        }
    }

    /// Two accesses to one place, with others between that may or may not overlap it.
    pub(super) fn access_again(&mut self) {
        let ty = self.random_int_type();
        let address = self.address(ty.bytes(), ty.bytes());
        let mut known = self.operand(ty);
        if self.rng.bool() {
            self.builder.store(address, known);
        } else {
            known = self.builder.load(ty, address);
            self.offer([known]);
        }
        match self.rng.u32(..6) {
            0 => self.nested_statements(),
            1 => self.assignment(),
            _ => self.store(),
        }
        match self.rng.u32(..4) {
            0 => self.builder.store(address, known),
            1 => {
                let other = self.operand(ty);
                self.builder.store(address, other);
            }
            _ => {
                let again = self.builder.load(ty, address);
                self.observe(&[again]);
            }
        }
    }

    /// Writes a word unless that has been done. Only from then on may a load say that it never changes.
    pub(super) fn settle(&mut self) {
        let (base, any) = (self.builder.address(self.program.settled), self.operand(Type::I64));
        let address =
            Address { base, index: Some((self.builder.binary_with(Opcode::And, any, 3), 8)), offset: 0 };
        let old = self.builder.load(Type::I64, address);
        let is_unset = self.builder.icmp_with(IntCond::Eq, old, 0);
        let [write, read] = [(); 2].map(|()| self.builder.new_block());
        self.terminate(Opcode::Branch, &[is_unset], &[(write, Vec::new()), (read, Vec::new())]);
        self.builder.move_to_end(write);
        let new = self.builder.binary_with(Opcode::Or, any, 0x100);
        self.builder.store(address, new);
        self.builder.jump(read, &[]);

        self.builder.move_to_end(read);
        let look = |generator: &mut Self| {
            let load = InstData::new(Opcode::Load, Type::I64).promising(Promises::IMMUTABLE);
            let load = generator.builder.access(load, Order::Plain, address, &[]);
            generator.observe(&[generator.builder.function.result(load)]);
        };
        if self.rng.bool() {
            look(self);
        }
        self.nested_statements();
        if self.rng.bool() {
            look(self)
        } else {
            self.counted_loop(Type::I32, 2, &[], |generator, _| look(generator))
        }
    }

    fn maybe_interrupt(&mut self) {
        match self.rng.u32(..8) {
            0 => self.store(),
            1 => self.nested_statements(),
            _ => {}
        }
    }

    pub(super) fn atomic(&mut self) {
        use Opcode::*;
        let opcode =
            self.rng.pick(&[AtomicSwap, AtomicAdd, AtomicAnd, AtomicOr, AtomicXor, AtomicCas, Fence]);
        if opcode == Fence {
            self.builder.inst(InstData::untyped(Fence).with(Attr::Order(self.rng.pick(Fence.orders()))), &[]);
            return;
        }
        let ty = self.random_int_type();
        let (order, address) = self.place(opcode, ty);
        let mut args: Vec<_> = opcode.info().args.iter().map(|_| self.operand(ty)).collect();
        if opcode == AtomicCas && self.rng.bool() {
            args[0] = self.builder.load(ty, address);
        }
        let inst = self.builder.access(InstData::new(opcode, ty), order, address, &args);
        self.offer(self.builder.function.results(inst));
    }

    pub(super) fn bulk_memory(&mut self) {
        let limit = self.rng.pick(&[9, 33, 70, 140]);
        let most = self.rng.u32(..=limit);
        let size = if self.rng.one_in(4) {
            let any = self.variable(Type::I64);
            self.builder.binary_with(Opcode::And, any, most.into())
        } else {
            self.builder.constant(Type::I64, most.into())
        };
        let opcode = self.rng.pick(&[Opcode::MemCopy, Opcode::MemMove, Opcode::MemSet]);
        let [mut to, mut from] = [(); 2].map(|()| self.address(most, 1));
        if opcode == Opcode::MemCopy {
            // Any two pointers may be into one region, so one end goes beyond the other's reach.
            [to, from] = [to, from].map(|_| Address::new(self.variable(Type::Ptr), self.rng.i32(0..4)));
            (if self.rng.bool() { &mut to } else { &mut from }).offset = (ROOM - most) as i32;
        }
        let to = self.builder.offset(to);
        let from = if opcode == Opcode::MemSet { self.operand(Type::I8) } else { self.builder.offset(from) };
        self.builder.inst(InstData::untyped(opcode), &[to, from, size]);
    }

    /// A slot for one value, read back after other statements.
    pub(super) fn cell(&mut self) {
        let ty = self.random_type();
        let cell = Address::new(self.builder.stack_slot(ty.bytes(), ty.bytes()), 0);
        let value = self.operand(ty);
        let value = self.with_known_bits(value);
        self.builder.store(cell, value);
        self.nested_statements();
        let value = self.builder.load(ty, cell);
        self.offer([value]);
    }

    /// A region in the frame. A few are large enough to need probes, or more aligned than the stack.
    pub(super) fn slot(&mut self) {
        let size = REGION_SIZE + self.rng.pick(&[0, 0, 0, 0, 3, 40, 5000, 70_000]);
        let most_aligned = if self.signature.convention == Convention::C { 6 } else { 4 };
        let align = 1 << if self.rng.one_in(3) { self.rng.u32(3..=most_aligned) } else { 3 };
        let slot = self.builder.stack_slot(size, align);
        self.initialize(slot, align);
    }

    /// A region that lasts for a few statements, and moves the stack pointer.
    pub(super) fn dynamic_slot(&mut self) {
        if self.signature.convention != Convention::C {
            return self.slot();
        }
        let saved = self.builder.value(InstData::untyped(Opcode::StackSave), &[]);
        let any = self.operand(Type::I64);
        let extra = self.builder.binary_with(Opcode::And, any, self.rng.pick(&[0xff, 0x3fff]));
        let size = self.builder.binary_with(Opcode::Add, extra, REGION_SIZE.into());
        let log2 = self.rng.u8(3..=6);
        let memory =
            self.builder.value(InstData::untyped(Opcode::StackAlloc).with(Attr::Align { log2 }), &[size]);
        self.scoped(|generator| {
            generator.initialize(memory, 1 << log2);
            generator.nested_statements();
        });
        self.builder.inst(InstData::untyped(Opcode::StackRestore), &[saved]);
    }

    fn initialize(&mut self, region: Value, align: u32) {
        let size = self.builder.constant(Type::I64, REGION_SIZE.into());
        let source = self.builder.address(self.program.regions[0]);
        self.builder.inst(InstData::untyped(Opcode::MemCopy), &[region, source, size]);
        if align > 8 {
            let address = self.builder.convert(Opcode::Bitcast, region, Type::I64);
            let misalignment = self.builder.binary_with(Opcode::And, address, (align - 1).into());
            self.offer([misalignment]);
        }
        let pointer = self.pointer_into(region);
        self.offer([region, pointer]);
    }
}
