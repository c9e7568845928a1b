//! Addresses, accesses to integers of any width, and atomic updates.

use super::{Emitter, Extreme, Int, Sign, limb_type};
use xlower_ir::{Address, Attr, InstData, IntCond, Likelihood, Opcode, Order, Type, Value};

/// What an `atomicrmw` does to the value in memory.
#[derive(Clone, Copy)]
pub enum Update {
    /// One of LIR's own atomic operations.
    Atomic(Opcode),
    Subtract,
    Nand,
    /// An ordinary binary operation.
    Apply(Opcode),
    /// A function of libm.
    Math(&'static str),
    Extreme(Extreme),
}

impl Update {
    /// Whether it can update a value of this type.
    pub fn accepts(self, ty: Type) -> bool {
        match self {
            Update::Atomic(Opcode::AtomicSwap) => true,
            Update::Atomic(opcode) | Update::Apply(opcode) => opcode.info().class.contains(ty),
            Update::Subtract | Update::Nand => ty.is_int(),
            Update::Math(_) | Update::Extreme(_) => ty.is_float(),
        }
    }
}

/// The accesses that cover exactly the bytes of one limb of a `bits`-bit integer: the type of
/// each, and its offset in the limb.
fn pieces(bits: u32, limb: usize) -> impl Iterator<Item = (Type, u32)> {
    let bytes = (bits.div_ceil(8) - limb as u32 * 8).min(8);
    let present =
        [Type::I64, Type::I32, Type::I16, Type::I8].into_iter().filter(move |ty| bytes & ty.bytes() != 0);
    present.map(move |ty| (ty, bytes & !(ty.bytes() * 2 - 1)))
}

impl Emitter<'_> {
    /// `base + index * scale + offset`, in one instruction where that fits, and none for zero.
    pub fn offset(&mut self, base: Value, index: Option<(Value, u64)>, offset: i64) -> Value {
        let index = index.map(|(index, scale)| match u16::try_from(scale) {
            Ok(scale) => (index, scale),
            Err(_) => (self.op_with(Opcode::Mul, index, scale), 1),
        });
        match (self.known(base), index, i32::try_from(offset)) {
            (_, None, Ok(0)) => base,
            (Some(address), None, _) => self.build.constant(Type::Ptr, address.wrapping_add_signed(offset)),
            (_, _, Ok(offset)) => self.build.offset(Address { base, index, offset }),
            (_, _, Err(_)) => {
                let near = self.as_integer(base);
                let far = self.op_with(Opcode::Add, near, offset as u64);
                let base = self.cast(Opcode::Bitcast, far, Type::Ptr);
                self.offset(base, index.map(|(index, scale)| (index, scale.into())), 0)
            }
        }
    }

    /// An access that has a result.
    #[inline]
    pub fn read(&mut self, opcode: Opcode, ty: Type, order: Order, at: Address, values: &[Value]) -> Value {
        let inst = self.build.access(InstData::new(opcode, ty), order, at, values);
        self.build.function.result(inst)
    }

    #[inline]
    pub fn write(&mut self, order: Order, at: Address, value: Value) {
        self.build.access(InstData::new(Opcode::Store, self.ty(value)), order, at, &[value]);
    }

    pub fn fence(&mut self, order: Order) {
        self.build.inst(InstData::untyped(Opcode::Fence).with(Attr::Order(order)), &[]);
    }

    pub fn load_int(&mut self, bits: u32, order: Order, at: Address) -> Int {
        let mut int = self.int_constant(bits.next_multiple_of(8), &[]);
        for (index, limb) in int.limbs.iter_mut().enumerate() {
            for (ty, start) in pieces(bits, index) {
                let offset = at.offset + index as i32 * 8 + start as i32;
                let piece = self.read(Opcode::Load, ty, order, Address { offset, ..at }, &[]);
                let extended = self.cast(Opcode::ZExt, piece, limb_type(int.bits));
                let placed = self.op_with(Opcode::Shl, extended, u64::from(start) * 8);
                *limb = self.op(Opcode::Or, *limb, placed);
            }
        }
        self.resize(&int, bits, Sign::Unsigned)
    }

    pub fn store_int(&mut self, int: &Int, order: Order, at: Address) {
        for (index, &limb) in int.limbs.iter().enumerate() {
            for (ty, start) in pieces(int.bits, index) {
                let lowered = self.op_with(Opcode::LShr, limb, u64::from(start) * 8);
                let piece = self.cast(Opcode::Trunc, lowered, ty);
                self.write(
                    order,
                    Address { offset: at.offset + index as i32 * 8 + start as i32, ..at },
                    piece,
                );
            }
        }
    }

    /// Updates memory atomically and returns what it held. This may end the block and begin another.
    pub fn atomic_update(&mut self, update: Update, order: Order, at: Address, operand: Value) -> Value {
        let ty = self.ty(operand);
        let old =
            match update {
                Update::Atomic(opcode) => {
                    let operand = if ty.is_float() { self.as_integer(operand) } else { operand };
                    self.read(opcode, self.ty(operand), order, at, &[operand])
                }
                Update::Subtract => {
                    let negated = match self.known(operand) {
                        Some(bits) => self.build.constant(ty, bits.wrapping_neg()),
                        None => self.negate(&self.int(operand)).limbs[0],
                    };
                    self.read(Opcode::AtomicAdd, ty, order, at, &[negated])
                }
                Update::Nand => self.retry_until_swapped(ty, order, at, |emit, old| {
                    let both = emit.op(Opcode::And, old, operand);
                    emit.op_with(Opcode::Xor, both, u64::MAX)
                }),
                Update::Apply(opcode) => self
                    .retry_until_swapped(ty, order, at, |emit, old| emit.build.binary(opcode, old, operand)),
                Update::Math(name) => self.retry_until_swapped(ty, order, at, |emit, old| {
                    emit.call_math(name, &[old, operand], &[ty])[0]
                }),
                Update::Extreme(which) => self
                    .retry_until_swapped(ty, order, at, |emit, old| emit.float_extreme(which, old, operand)),
            };
        self.cast(Opcode::Bitcast, old, ty)
    }

    /// A compare-and-swap loop. Returns the bits that were replaced.
    fn retry_until_swapped(
        &mut self,
        ty: Type,
        order: Order,
        at: Address,
        compute: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let word = limb_type(ty.bits());
        let first = self.read(Opcode::Load, word, Order::Relaxed, at, &[]);
        let retry = self.build.new_block();
        self.build.jump(retry, &[first]);
        self.build.move_to_end(retry);
        let expected = self.build.function.append_param(retry, word);
        let old = self.cast(Opcode::Bitcast, expected, ty);
        let new = compute(self, old);
        let new = self.as_integer(new);
        let found = self.read(Opcode::AtomicCas, word, order, at, &[expected, new]);
        let swapped = self.build.icmp(IntCond::Eq, found, expected);
        let done = self.build.new_block();
        self.build.inst(InstData::untyped(Opcode::Branch), &[swapped]);
        self.build.edge(done, &[], Likelihood::Unknown);
        self.build.edge(retry, &[found], Likelihood::Unlikely);
        self.build.move_to_end(done);
        found
    }
}
