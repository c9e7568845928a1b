//! What an instruction holds besides its arguments.

use crate::{
    AsmId, Block, Constructor, Detail, Effects, Lanes, LayoutId, Member, NestedId, Opcode, PromptId, SigId,
    Slot, Symbol, Type, Value, ValueType,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstData {
    pub opcode: Opcode,
    /// `T` in the opcode table. An operation that is written without a type holds `ptr`.
    pub ty: Type,
    pub promises: Promises,
    pub attr: Attr,
}

const _: () = assert!(size_of::<InstData>() == 12);

impl InstData {
    #[inline]
    pub fn new(opcode: Opcode, ty: Type) -> InstData {
        InstData { opcode, ty, promises: Promises::empty(), attr: Attr::None }
    }

    #[inline]
    pub fn untyped(opcode: Opcode) -> InstData {
        InstData::new(opcode, Type::Ptr)
    }

    #[inline]
    pub fn with(self, attr: Attr) -> InstData {
        InstData { attr, ..self }
    }

    #[inline]
    pub fn promising(self, promises: Promises) -> InstData {
        InstData { promises, ..self }
    }

    /// The type that a slot of the opcode table stands for here.
    #[inline]
    pub fn slot_type(self, slot: Slot) -> Type {
        match (slot, self.attr) {
            (Slot::Is(ty), _) | (Slot::From, Attr::From(ty)) => ty,
            (Slot::From, Attr::Lanes(_, Detail::From(from))) => from.ty(),
            (Slot::Lane, Attr::Lanes(lanes, _)) => lanes.lane(),
            _ => self.ty,
        }
    }

    /// The opcode's effects, refined: an ordered access counts as a write, so that nothing
    /// moves across it, and an unchecked operation does not trap.
    #[inline]
    pub fn effects(self) -> Effects {
        let mut effects = self.opcode.info().effects;
        if matches!(self.attr, Attr::Memory { order, .. } if order != Order::Plain) {
            effects |= Effects::READS | Effects::WRITES;
        }
        // The bits of a reference change whenever the collector runs.
        if self.opcode == Opcode::Bitcast && (self.ty == Type::Ref || self.attr == Attr::From(Type::Ref)) {
            effects |= Effects::PINNED;
        }
        if self.promises.contains(Promises::UNCHECKED) {
            effects -= Effects::MAY_TRAP;
        }
        effects
    }

    /// Whether it must run even if nothing uses its results.
    #[inline]
    pub fn is_observable(self) -> bool {
        self.effects().intersects(Effects::WRITES | Effects::MAY_TRAP | Effects::TERMINATOR)
    }
}

/// The part of an instruction that its [`crate::Shape`] adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Attr {
    None,
    IntCond(IntCond),
    FloatCond(FloatCond),
    From(Type),
    /// A scale of zero means that there is no index.
    Memory {
        order: Order,
        scale: u16,
        offset: i32,
    },
    Order(Order),
    Symbol(Symbol),
    Signature(SigId),
    Block(Block),
    Slot {
        size: u32,
        align_log2: u8,
    },
    Align {
        log2: u8,
    },
    Cause(TrapCause),
    Variant(u16),
    Layout(LayoutId),
    Prompt(PromptId),
    Asm(AsmId),
    Type(ValueType),
    Constructor(Constructor),
    Member(Member),
    Nested(NestedId),
    Lanes(Lanes, Detail),
    /// A row of the target's operations. The lanes give its size.
    Native {
        row: u8,
        lanes: Lanes,
        immediate: Option<u8>,
    },
}

/// A memory operand: `[base + index*scale + offset]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Value,
    /// An `i64`, and its scale, which is not zero.
    pub index: Option<(Value, u16)>,
    pub offset: i32,
}

impl Address {
    pub fn new(base: Value, offset: i32) -> Address {
        Address { base, index: None, offset }
    }
}

bitflags::bitflags! {
    /// What the front end guarantees about an instruction's operands.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Promises: u16 {
        /// No signed wrap.
        const NSW = 1;
        /// No unsigned wrap.
        const NUW = 2;
        /// The edge case never arises: a division that would trap, a shift count past the
        /// width, a bit count of zero, a float out of the integer's range, an index out of bounds.
        const UNCHECKED = 4;
        /// The division leaves no remainder.
        const EXACT = 8;
        /// No bit is set in both operands.
        const DISJOINT = 16;
        /// The callee does not touch this function's stack.
        const TAIL = 32;
        /// The stored reference needs no write barrier: the object is new, or the barrier is spelled out.
        const NO_BARRIER = 64;
        /// A hint that the call will be resumed by a jump, so the processor should expect no return.
        const SUSPENDS = 128;
        /// No continuation that is captured across the call is resumed twice.
        const ONESHOT = 256;
        /// No continuation is captured across the call, or the frame.
        const NOCONTROL = 512;
        /// Not a promise: CIR does not make a tail call of it, whatever its continuation does.
        const NO_TAIL = 1024;
        /// The bytes that are loaded, or the fields of the new object, never change from here on.
        const IMMUTABLE = 2048;
        /// What a call may promise about continuations.
        const CONTROL = Promises::ONESHOT.bits() | Promises::NOCONTROL.bits();
    }
}

impl Promises {
    const KEYWORDS: [(Promises, &str); 12] = [
        (Promises::NSW, "nsw"),
        (Promises::NUW, "nuw"),
        (Promises::UNCHECKED, "unchecked"),
        (Promises::EXACT, "exact"),
        (Promises::DISJOINT, "disjoint"),
        (Promises::TAIL, "tail"),
        (Promises::NO_BARRIER, "no_barrier"),
        (Promises::SUSPENDS, "suspends"),
        (Promises::ONESHOT, "oneshot"),
        (Promises::NOCONTROL, "nocontrol"),
        (Promises::NO_TAIL, "no_tail"),
        (Promises::IMMUTABLE, "immutable"),
    ];

    /// These, and what follows from them.
    #[inline]
    pub fn with_implied(self) -> Promises {
        if self.contains(Promises::NOCONTROL) { self | Promises::ONESHOT } else { self }
    }

    #[inline]
    pub fn from_keyword(word: &str) -> Option<Promises> {
        Promises::KEYWORDS.iter().find(|(_, keyword)| *keyword == word).map(|&(promise, _)| promise)
    }

    /// How each promise in the set is written.
    #[inline]
    pub fn keywords(self) -> impl Iterator<Item = &'static str> {
        Promises::KEYWORDS.iter().filter(move |(promise, _)| self.contains(*promise)).map(|&(_, word)| word)
    }
}

crate::keyword_enum! {
    /// How a memory access is ordered against others. From `Relaxed` on it is atomic, as in C11.
    Order {
        Plain "plain",
        Volatile "volatile",
        Relaxed "relaxed",
        Acquire "acquire",
        Release "release",
        AcqRel "acq_rel",
        SeqCst "seq_cst",
    }
}

crate::keyword_enum! {
    /// Why a program stops.
    TrapCause {
        Abort "abort",
        DivisionByZero "division_by_zero",
        Overflow "overflow",
        OutOfBounds "out_of_bounds",
        StackOverflow "stack_overflow",
        OutOfMemory "out_of_memory",
        SecondResumption "second_resumption",
        CaptureAcrossC "capture_across_c",
        CaptureAcrossFrame "capture_across_frame",
        AbortAcrossC "abort_across_c",
        StrayEscape "stray_escape",
        Null "null_reference",
        NegativeLength "negative_length",
    }
}

impl TrapCause {
    /// What the program prints as it stops.
    pub fn message(self) -> &'static str {
        match self {
            TrapCause::Abort => "aborted",
            TrapCause::DivisionByZero => "division by zero",
            TrapCause::Overflow => "integer overflow",
            TrapCause::OutOfBounds => "index out of bounds",
            TrapCause::StackOverflow => "stack overflow",
            TrapCause::OutOfMemory => "out of memory",
            TrapCause::SecondResumption => "a one-shot continuation was resumed a second time",
            TrapCause::CaptureAcrossC => "cannot capture a continuation across a C frame",
            TrapCause::CaptureAcrossFrame => "cannot capture a continuation across an addressable frame",
            TrapCause::AbortAcrossC => "cannot abort across a C frame",
            TrapCause::StrayEscape => "escape is not directly inside an in-place handler",
            TrapCause::Null => "null reference",
            TrapCause::NegativeLength => "an array's length is negative",
        }
    }
}

crate::keyword_enum! {
    IntCond {
        Eq "eq",
        Ne "ne",
        Slt "slt",
        Sle "sle",
        Sgt "sgt",
        Sge "sge",
        Ult "ult",
        Ule "ule",
        Ugt "ugt",
        Uge "uge",
    }
}

impl IntCond {
    /// The condition that holds of `b, a` when this one holds of `a, b`.
    pub fn swapped(self) -> IntCond {
        use IntCond::*;
        match self {
            Eq | Ne => self,
            Slt => Sgt,
            Sle => Sge,
            Sgt => Slt,
            Sge => Sle,
            Ult => Ugt,
            Ule => Uge,
            Ugt => Ult,
            Uge => Ule,
        }
    }

    /// The condition that holds when this one does not.
    pub fn negated(self) -> IntCond {
        use IntCond::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Slt => Sge,
            Sle => Sgt,
            Sgt => Sle,
            Sge => Slt,
            Ult => Uge,
            Ule => Ugt,
            Ugt => Ule,
            Uge => Ult,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, IntCond::Slt | IntCond::Sle | IntCond::Sgt | IntCond::Sge)
    }
}

crate::keyword_enum! {
    /// With a NaN operand, the `o` (ordered) conditions are false and the `u` ones true.
    FloatCond {
        Oeq "oeq",
        One "one",
        Olt "olt",
        Ole "ole",
        Ogt "ogt",
        Oge "oge",
        Ord "ord",
        Ueq "ueq",
        Une "une",
        Ult "ult",
        Ule "ule",
        Ugt "ugt",
        Uge "uge",
        Uno "uno",
    }
}
