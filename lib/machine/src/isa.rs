//! What shared code knows about a target's instructions and registers.

use crate::{Cond, MOp, Operand, Reg, RegSet, Width};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// The hardware overwrites the first source, so the result is best in its register.
        const TIED = 1;
        /// The second source serves as well as the first for that.
        const COMMUTES = 2;
        const READS_FLAGS = 4;
        const WRITES_FLAGS = 8;
        /// Calls a function, so it needs an aligned stack.
        const CALL = 16;
        /// Ends a block by taking its only edge. Layout decides whether that takes any code.
        const JUMP = 32;
        /// Ends a block by taking its first edge if the condition holds, else its second.
        const BRANCH = 64;
        /// Leaves the function, so the frame is taken down first.
        const LEAVES = 128;
        /// Ends a block by jumping to an address that the program itself worked out.
        const INDIRECT = 256;
        /// The collector may run during it.
        const SAFEPOINT = 512;
        /// It may clear what any register holds above 128 bits.
        const NARROWS = 1024;
    }
}

impl Traits {
    /// The widest value that a register keeps through such an instruction. C preserves no more than a word of any
    /// register, and the way into the collector no more than 128 bits.
    #[inline]
    pub fn widest_kept(self) -> Width {
        match self {
            _ if self.contains(Traits::CALL) => Width::W64,
            _ if self.intersects(Traits::SAFEPOINT | Traits::NARROWS) => Width::W128,
            _ => Width::W256,
        }
    }
}

/// One row of a target's table of operations.
#[derive(Clone, Copy, Debug)]
pub struct MOpInfo {
    pub name: &'static str,
    /// The register operands. An immediate or an address may take the place of the last ones.
    pub operands: &'static [Operand],
    /// The registers that it destroys.
    pub clobbers: RegSet,
    pub traits: Traits,
}

pub struct Isa {
    pub ops: &'static [MOpInfo],
    pub register_name: fn(Reg) -> &'static str,
    pub cond_name: fn(Cond) -> &'static str,
    /// Whether a word with these bits can be stored without first going through a register.
    pub stores_directly: fn(i64) -> bool,
}

impl Isa {
    #[inline]
    pub fn info(&self, op: MOp) -> &'static MOpInfo {
        &self.ops[op.0 as usize]
    }
}

/// The operands that rows are made of.
pub mod roles {
    use crate::{Operand, Role};

    pub const DEF: Operand = Operand::pattern(Role::Def);
    pub const TEMP: Operand = Operand::pattern(Role::Temp);
    pub const USE: Operand = Operand::pattern(Role::Use);
    pub const LATE: Operand = Operand::pattern(Role::LateUse);
}

/// Declares a target's `Op`, and the table `INFO` for its [`Isa`]. The first line names the type that says how
/// each is encoded. Each row is `Variant "name" operands, [TRAITS] clobbers registers => form;`.
#[macro_export]
macro_rules! operations {
    ($form_type:ty; $($op:ident $name:literal $operands:expr, [$($trait:ident)*] $(clobbers $clobbers:expr)? => $form:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op { $($op,)* }

        const OPS: &[Op] = &[$(Op::$op),*];
        pub static INFO: [$crate::MOpInfo; OPS.len()] = [$($crate::MOpInfo {
            name: $name,
            operands: &$operands,
            clobbers: [$($clobbers,)? $crate::RegSet::EMPTY][0],
            traits: $crate::Traits::empty()$(.union($crate::Traits::$trait))*,
        },)*];
        static FORMS: [$form_type; OPS.len()] = [$($form,)*];

        impl Op {
            pub const fn id(self) -> $crate::MOp {
                $crate::MOp(self as u8)
            }

            #[inline]
            pub fn of(id: $crate::MOp) -> Op {
                OPS[usize::from(id.0)]
            }

            #[inline]
            pub fn form(self) -> $form_type {
                FORMS[self as usize]
            }
        }

        impl ::std::convert::From<Op> for $crate::MOp {
            #[inline]
            fn from(op: Op) -> $crate::MOp {
                op.id()
            }
        }
    };
}
