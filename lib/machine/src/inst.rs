//! One machine instruction. It is three-address on every target: where the hardware overwrites a
//! source, the allocator tries to make the two agree and the encoder adds a copy if it could not.

use crate::{MBlock, Reg, SlotId, TableId, VReg};
use xlower_ir::{List, Symbol, Type};

/// A row of the target's [`crate::Isa::ops`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MOp(pub u8);

/// A test of the condition flags, in the target's own numbering. Opposite tests differ in the low bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub u8);

impl std::ops::Not for Cond {
    type Output = Cond;

    fn not(self) -> Cond {
        Cond(self.0 ^ 1)
    }
}

/// An operand size, in bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    #[default]
    W8,
    W16,
    W32,
    W64,
    W128,
    W256,
}

impl Width {
    #[inline]
    pub fn of(ty: Type) -> Width {
        match ty {
            Type::I1 | Type::I8 => Width::W8,
            Type::I16 => Width::W16,
            Type::I32 | Type::F32 => Width::W32,
            Type::I64 | Type::F64 | Type::Ptr | Type::Ref => Width::W64,
            Type::V128 => Width::W128,
            Type::V256 => Width::W256,
        }
    }

    /// The widest that every target has and that fits in `bytes`, which is not zero.
    pub fn within(bytes: u32) -> Width {
        [Width::W8, Width::W16, Width::W32, Width::W64, Width::W128][bytes.ilog2().min(4) as usize]
    }

    #[inline]
    pub fn bytes(self) -> u32 {
        1 << self as u32
    }
}

/// What an instruction does with a register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read before any result is written, so a result may share its register.
    Use,
    /// Read after a result is written.
    LateUse,
    Def,
    /// Scratch space: shares a register with no other operand.
    Temp,
}

impl Role {
    #[inline]
    pub fn is_use(self) -> bool {
        matches!(self, Role::Use | Role::LateUse)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: VReg,
    pub role: Role,
    /// The instruction can read this operand straight from its spill slot.
    pub accepts_slot: bool,
    /// The one register that will do.
    pub fixed: Option<Reg>,
    /// Set by the allocator. A use that is left without one is read from its spill slot.
    pub reg: Option<Reg>,
}

impl Operand {
    /// A pattern for the rows of an operation table, to be completed by [`Operand::of`].
    pub const fn pattern(role: Role) -> Operand {
        Operand { vreg: VReg::PATTERN, role, accepts_slot: false, fixed: None, reg: None }
    }

    pub const fn or_slot(self) -> Operand {
        Operand { accepts_slot: true, ..self }
    }

    #[inline]
    pub const fn in_reg(self, reg: Reg) -> Operand {
        Operand { fixed: Some(reg), ..self }
    }

    /// The register of an operand that cannot be in its slot, once it is allocated.
    #[inline]
    pub fn held(&self) -> Reg {
        self.reg.expect("the operand is in a register")
    }

    #[inline]
    pub const fn of(self, vreg: VReg) -> Operand {
        Operand { vreg, ..self }
    }
}

/// Where an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// Zero.
    None,
    /// A register operand.
    Operand,
    /// A register that the convention reserves.
    Reserved(Reg),
    Slot(SlotId),
    /// The arguments that our caller put on the stack.
    Incoming,
    /// The arguments that we put on the stack for a callee.
    Outgoing,
    Symbol(Symbol),
    /// The entry of the global offset table that holds a symbol's address.
    Got(Symbol),
    Block(MBlock),
    Table(TableId),
}

/// `base + index*scale + offset`. The base register and then the index, where there are any, are the
/// instruction's last operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub base: Base,
    /// Zero if there is no index.
    pub scale: u8,
    pub offset: i32,
}

impl Memory {
    #[inline]
    pub fn at(base: Base, offset: i32) -> Memory {
        Memory { base, scale: 0, offset }
    }

    /// How many of the instruction's operands belong to the address.
    #[inline]
    pub fn operand_count(self) -> usize {
        usize::from(self.base == Base::Operand) + usize::from(self.scale != 0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct MInst {
    pub op: MOp,
    pub width: Width,
    pub cond: Option<Cond>,
    /// Results first, then sources in the order of the operation's row, then the address.
    pub operands: List,
    pub memory: Option<Memory>,
    pub immediate: Option<i64>,
}

impl MInst {
    /// The symbol that it calls, or that its address starts from.
    pub fn symbol(&self) -> Option<Symbol> {
        let Base::Symbol(symbol) = self.memory?.base else { return None };
        Some(symbol)
    }
}
