//! Folds address arithmetic, stack slots and symbols into memory operands.

use super::Selector;
use xlower_ir::{Address, Inst, Opcode, Value};
use xlower_machine::{Base, Constant, Memory, VReg};

/// A machine address with the registers that it names.
#[derive(Clone, Copy)]
pub struct MemoryOperand {
    pub memory: Memory,
    pub base: Option<VReg>,
    pub index: Option<VReg>,
}

impl MemoryOperand {
    pub fn fixed(base: Base, offset: i32) -> MemoryOperand {
        MemoryOperand { memory: Memory::at(base, offset), base: None, index: None }
    }

    pub fn based(base: VReg, offset: i32) -> MemoryOperand {
        MemoryOperand { base: Some(base), ..MemoryOperand::fixed(Base::Operand, offset) }
    }

    pub fn indexed(mut self, index: VReg, scale: u8) -> MemoryOperand {
        (self.index, self.memory.scale) = (Some(index), scale);
        self
    }

    /// `bytes` further on. Folded offsets leave room for the size of any value.
    pub fn plus(mut self, bytes: u32) -> MemoryOperand {
        self.memory.offset += bytes as i32;
        self
    }

    pub(super) fn registers(self) -> impl Iterator<Item = VReg> {
        self.base.into_iter().chain(self.index)
    }
}

/// Offsets are folded only while they stay this small, so that the frame's or the linker's own fit too.
const FOLDED_OFFSETS: std::ops::Range<i64> = -(1 << 24)..1 << 24;
/// How many instructions in a row an operand looks through, for its base and for its index.
const FOLDING_DEPTH: usize = 4;

fn folded_sum(a: i32, b: i64) -> Option<i32> {
    b.checked_add(a.into()).filter(|sum| FOLDED_OFFSETS.contains(sum)).map(|sum| sum as i32)
}

impl Selector<'_> {
    /// The memory operand of the root.
    #[inline]
    pub fn address(&self) -> Address {
        self.function.address(self.root).expect("the root has a memory operand")
    }

    /// The cheapest machine address for an address of the IR.
    pub fn memory(&mut self, mut address: Address) -> MemoryOperand {
        for _ in 0..FOLDING_DEPTH {
            self.fold_index(&mut address);
            if !self.fold_base(&mut address) {
                break;
            }
        }
        let operand = self.based(address);
        match address.index {
            Some((index, scale)) => operand.indexed(self.vreg(index), scale as u8),
            None => operand,
        }
    }

    /// The address without its index.
    fn based(&mut self, address: Address) -> MemoryOperand {
        let base = self.vreg(address.base);
        match self.out.constant(base) {
            Some(Constant::Address(base, offset))
                if let Some(offset) = folded_sum(offset, address.offset.into())
                    && (matches!(base, Base::Slot(_) | Base::Incoming | Base::Reserved(_))
                        || address.index.is_none()
                            && matches!(base, Base::Symbol(_))
                            && self.unit.target.addresses_symbols) =>
            {
                MemoryOperand::fixed(base, offset)
            }
            _ => MemoryOperand::based(base, address.offset),
        }
    }

    /// Absorbs the `offset` that computes the base, if nothing else needs it computed.
    #[inline]
    fn fold_base(&self, address: &mut Address) -> bool {
        let function = self.function;
        let base = self.info(address.base).same_as;
        let Some(inst) = function.def_inst(base).filter(|&inst| function.data(inst).opcode == Opcode::Offset)
        else {
            return false;
        };
        let Some(inner) = function.address(inst).filter(|_| !self.info(base).is_used_as_value) else {
            return false;
        };
        if inner.index.is_some() && (address.index.is_some() || !self.is_no_hotter_than(inst)) {
            return false;
        }
        let Some(offset) = folded_sum(address.offset, inner.offset.into()) else { return false };
        *address = Address { base: inner.base, index: address.index.or(inner.index), offset };
        true
    }

    /// Whether the root is in the same loop as `inst`, so that two registers in place of one cost little.
    fn is_no_hotter_than(&self, inst: Inst) -> bool {
        let block = self.function.block_of(inst).expect("a used value is in the function");
        self.flow.of(block).innermost_loop == self.flow.order[self.place].innermost_loop
    }

    #[inline]
    fn fold_index(&self, address: &mut Address) {
        for _ in 0..FOLDING_DEPTH {
            let Some((index, scale)) = address.index else { return };
            let shift = |amount: i64| folded_sum(address.offset, amount.checked_mul(scale.into())?);
            let (rest, opcode, amount) = match (self.function.signed(index), self.with_constant(index)) {
                (Some(amount), _) => (None, Opcode::Add, amount),
                (_, Some((opcode, rest, amount))) => (Some(rest), opcode, amount),
                _ => return,
            };
            let scaled = |factor: i64| {
                u16::try_from(factor * i64::from(scale))
                    .ok()
                    .filter(|&scale| scale <= self.unit.target.largest_scale)
            };
            let (scale, offset) = match (opcode, amount) {
                (Opcode::Add, _) => (Some(scale), shift(amount)),
                (Opcode::Shl, 1..=3) => (scaled(1 << amount), Some(address.offset)),
                (Opcode::Mul, 2 | 4 | 8) => (scaled(amount), Some(address.offset)),
                _ => return,
            };
            let (Some(scale), Some(offset)) = (scale, offset) else { return };
            (address.index, address.offset) = (rest.map(|rest| (rest, scale)), offset);
        }
    }

    /// The parts of an absorbable operation whose second operand is a constant.
    #[inline]
    fn with_constant(&self, value: Value) -> Option<(Opcode, Value, i64)> {
        let inst = self.inner(value)?;
        let &[rest, constant] = self.function.args(inst) else { return None };
        Some((self.function.data(inst).opcode, rest, self.function.signed(constant)?))
    }

    /// The constant that an `offset` from a slot or a local symbol amounts to.
    pub(super) fn constant_offset(&mut self, mut inst: Inst) -> Option<Constant> {
        let function = self.function;
        let mut total = 0;
        for _ in 0..FOLDING_DEPTH {
            let Address { base, index: None, offset } = function.address(inst)? else { return None };
            if function.data(inst).opcode != Opcode::Offset {
                return None;
            }
            total = folded_sum(total, offset.into())?;
            inst = function.def_inst(base)?;
            let is_fixed = match function.data(inst).attr {
                xlower_ir::Attr::Symbol(symbol) if function.data(inst).opcode == Opcode::Address => {
                    self.unit.is_near(symbol) && !self.unit.module.symbol(symbol).is_thread_local()
                }
                attr => matches!(attr, xlower_ir::Attr::Slot { .. } | xlower_ir::Attr::Layout(_)),
            };
            if is_fixed {
                let vreg = self.vreg(base);
                let Constant::Address(base, _) = self.out.constant(vreg)? else { return None };
                return Some(Constant::Address(base, total));
            }
        }
        None
    }
}

impl Selector<'_> {
    /// Whether two addresses are surely equal.
    pub fn is_same_address(&self, a: Address, b: Address) -> bool {
        let symbol_of = |base| {
            let data = self.function.data(self.function.def_inst(base)?);
            (data.opcode == Opcode::Address).then_some(data.attr)
        };
        (a.index, a.offset) == (b.index, b.offset)
            && (a.base == b.base || symbol_of(a.base).is_some_and(|symbol| symbol_of(b.base) == Some(symbol)))
    }
}
