//! The meaning of every scalar operation, for whatever folds, interprets or tests them.
//!
//! A value is its bits, zero-extended to 64. An integer operation is worked out exactly, in 128
//! bits, and then cut to its type.

mod vector;

pub use vector::evaluate_vector;

use std::cmp::Ordering;

use crate::{Attr, FloatCond, InstData, IntCond, Opcode, Promises, Slot, TrapCause, Type};

/// What a scalar operation gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Value(u64),
    /// A wrapped result, and whether it overflowed.
    Checked(u64, bool),
    Trap(TrapCause),
}

/// Evaluates a verified instruction, whatever it promises. Gives `None` if it is not a scalar
/// operation: one whose results depend on its arguments alone.
pub fn evaluate(inst: InstData, args: &[u64]) -> Option<Outcome> {
    use Opcode::*;
    let ty = inst.ty;
    let [a, b] = operands(inst, args);
    let wrap = |exact: i128| exact as u64 & ty.mask();
    let signed = |exact| Outcome::Checked(wrap(exact), !fits_signed(ty, exact));
    let unsigned = |exact| Outcome::Checked(wrap(exact), !fits_unsigned(ty, exact));
    let count = b.shift_count();
    let bits = match inst.opcode {
        SDiv | UDiv | SRem | URem if b.bits == 0 => return Some(Outcome::Trap(TrapCause::DivisionByZero)),
        SDiv | SRem if !fits_signed(ty, a.signed() / b.signed()) => {
            return Some(Outcome::Trap(TrapCause::Overflow));
        }
        SAddOverflow => return Some(signed(a.signed() + b.signed())),
        SSubOverflow => return Some(signed(a.signed() - b.signed())),
        SMulOverflow => return Some(signed(a.signed() * b.signed())),
        UAddOverflow => return Some(unsigned(a.unsigned() + b.unsigned())),
        USubOverflow => return Some(unsigned(a.unsigned() - b.unsigned())),
        UMulOverflow => return Some(unsigned(unsigned_product(a, b))),

        Add => wrap(a.signed() + b.signed()),
        Sub => wrap(a.signed() - b.signed()),
        Mul => wrap(a.signed() * b.signed()),
        SDiv => wrap(a.signed() / b.signed()),
        SRem => wrap(a.signed() % b.signed()),
        UDiv => a.bits / b.bits,
        URem => a.bits % b.bits,
        SMulHigh => wrap((a.signed() * b.signed()) >> ty.bits()),
        UMulHigh => wrap(unsigned_product(a, b) >> ty.bits()),
        And => a.bits & b.bits,
        Or => a.bits | b.bits,
        Xor => a.bits ^ b.bits,
        Shl => wrap(a.unsigned() << count),
        LShr => a.bits >> count,
        AShr => wrap(a.signed() >> count),
        Rotl => wrap(a.unsigned() << count | a.unsigned() >> (ty.bits() - count)),
        Rotr => wrap(a.unsigned() >> count | a.unsigned() << (ty.bits() - count)),
        SMin => wrap(a.signed().min(b.signed())),
        SMax => wrap(a.signed().max(b.signed())),
        UMin => a.bits.min(b.bits),
        UMax => a.bits.max(b.bits),
        Abs => wrap(a.signed().abs()),
        Clz => (a.bits.leading_zeros() - (64 - ty.bits())).into(),
        Ctz => a.bits.trailing_zeros().min(ty.bits()).into(),
        Popcount => a.bits.count_ones().into(),
        Bswap => a.bits.swap_bytes() >> (64 - ty.bits()),

        // An f64 has over twice the digits of an f32, so rounding twice does no harm.
        FAdd => round(ty, a.float() + b.float()),
        FSub => round(ty, a.float() - b.float()),
        FMul => round(ty, a.float() * b.float()),
        FDiv => round(ty, a.float() / b.float()),
        Sqrt => round(ty, a.float().sqrt()),
        FNeg => a.bits ^ ty.sign_bit(),
        FAbs => a.bits & !ty.sign_bit(),
        Copysign => a.bits & !ty.sign_bit() | b.bits & ty.sign_bit(),

        ICmp | FCmp => compare(inst.attr, a, b).into(),
        Select => args[if a.bits == 1 { 1 } else { 2 }] & ty.mask(),

        Trunc | ZExt | Bitcast => wrap(a.unsigned()),
        SExt => wrap(a.signed()),
        FpTrunc | FpExt => round(ty, a.float()),
        SiToFp => round_integer(ty, a.signed()),
        UiToFp => round_integer(ty, a.unsigned()),
        FpToSi => wrap((a.float() as i128).clamp(-i128::from(ty.sign_bit()), i128::from(ty.mask() >> 1))),
        FpToUi => wrap((a.float() as i128).clamp(0, ty.mask().into())),

        VAdd | VSub | VMul | VSDiv | VUDiv | VSRem | VURem | VSMulHigh | VUMulHigh | VAnd | VOr | VXor
        | VShl | VLShr | VAShr | VRotl | VRotr | VSMin | VSMax | VUMin | VUMax | VAbs | VClz | VCtz
        | VPopcount | VBswap | VFAdd | VFSub | VFMul | VFDiv | VFNeg | VFAbs | VSqrt | VCopysign | VICmp
        | VFCmp | VSelect | VTrunc | VZExt | VSExt | VFpTrunc | VFpExt | VSiToFp | VUiToFp | VFpToSi
        | VFpToUi | SAddSat | UAddSat | SSubSat | USubSat | Splat | Vector | Extract | Insert | Shuffle
        | Bitmask | Reduce | LowHalf | HighHalf | Concat | Native => return None,

        Address | BlockAddress | Offset | Load | Store | AtomicSwap | AtomicAdd | AtomicAnd | AtomicOr
        | AtomicXor | AtomicCas | Fence | Prefetch | MemCopy | MemMove | MemSet | StackSlot | StackAlloc
        | Context | HeapPointer | SetHeapPointer | HeapAlloc | FrameSlot | FrameBase | SetFrameBase
        | DescriptorWord | PushPrompt | CaptureCont | RestoreCont | TailRestoreCont | Escape | EnterFrame
        | LeaveFrame | MakeTagged | BumpAlloc | AllocArray | TagOf | GetField | ArrayLength | StaticRef
        | GetGlobal | SetGlobal | MakeRoot | FreeRoot | Collect | StackSave | StackRestore | VaStart
        | VaArg | CCall | Jump | Branch | Switch | JumpIndirect | Return | Halt | Trap | Unreachable
        | Call | TailCall | PushFrame | PopFrame | JumpFunction | ReturnDispatch | Syscall | CycleCounter
        | ExecutionFence | Pause | Asm | InlineAsm | AllocPinned | Lend | TakeBack | Var | Get | Set
        | AddressOf | Cast | Construct | Field | SetField | MakeArray | ArrayGet | ArraySet | ArrayCopy
        | NotNull | Fun | Closure | Apply | TailApply | Prompt | Control | Resume | TailResume => {
            return None;
        }
    };
    Some(Outcome::Value(bits))
}

/// The promises that a scalar operation could truthfully make about these arguments.
pub fn promises_kept(inst: InstData, args: &[u64]) -> Promises {
    use Opcode::*;
    let ty = inst.ty;
    let [a, b] = operands(inst, args);
    let given = |promise, holds| if holds { promise } else { Promises::empty() };
    let no_wrap = |signed, unsigned| {
        given(Promises::NSW, fits_signed(ty, signed)) | given(Promises::NUW, fits_unsigned(ty, unsigned))
    };
    let unchecked = |holds| given(Promises::UNCHECKED, holds);
    let count_in_range = unchecked(b.bits < ty.bits().into());
    let kept = match inst.opcode {
        Add => no_wrap(a.signed() + b.signed(), a.unsigned() + b.unsigned()),
        Sub => no_wrap(a.signed() - b.signed(), a.unsigned() - b.unsigned()),
        Mul => no_wrap(a.signed() * b.signed(), unsigned_product(a, b)),
        Shl => no_wrap(a.signed() << b.shift_count(), a.unsigned() << b.shift_count()) | count_in_range,
        LShr | AShr => count_in_range,
        Or => given(Promises::DISJOINT, a.bits & b.bits == 0),
        SDiv | UDiv | SRem | URem if matches!(evaluate(inst, args), Some(Outcome::Trap(_))) => {
            Promises::empty()
        }
        SDiv | SRem => Promises::UNCHECKED | given(Promises::EXACT, a.signed() % b.signed() == 0),
        UDiv | URem => Promises::UNCHECKED | given(Promises::EXACT, a.bits % b.bits == 0),
        Clz | Ctz => unchecked(a.bits != 0),
        FpToSi => unchecked(!a.float().is_nan() && fits_signed(ty, a.float() as i128)),
        FpToUi => unchecked(!a.float().is_nan() && fits_unsigned(ty, a.float() as i128)),
        _ => Promises::empty(),
    };
    kept & inst.opcode.info().promises
}

/// An argument, which the operation reads in one of these ways.
#[derive(Clone, Copy)]
struct Operand {
    ty: Type,
    bits: u64,
}

impl Operand {
    fn signed(self) -> i128 {
        self.ty.sign_extend(self.bits).into()
    }

    fn unsigned(self) -> i128 {
        self.bits.into()
    }

    fn shift_count(self) -> u32 {
        self.bits as u32 & (self.ty.bits() - 1)
    }

    fn float(self) -> f64 {
        match self.ty {
            Type::F32 => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }
}

/// The first two arguments, with zero for any that the operation lacks.
fn operands(inst: InstData, args: &[u64]) -> [Operand; 2] {
    [0, 1].map(|index| {
        let ty = inst.slot_type(inst.opcode.info().args.get(index).copied().unwrap_or(Slot::T));
        Operand { ty, bits: args.get(index).map_or(0, |bits| bits & ty.mask()) }
    })
}

/// All 128 bits are right. It reads as negative only if it is far too large for any type.
fn unsigned_product(a: Operand, b: Operand) -> i128 {
    a.unsigned().wrapping_mul(b.unsigned())
}

fn fits_signed(ty: Type, exact: i128) -> bool {
    exact == ty.sign_extend(exact as u64).into()
}

fn fits_unsigned(ty: Type, exact: i128) -> bool {
    exact == (exact as u64 & ty.mask()).into()
}

fn round(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// In one step, because an integer can have more digits than an f64.
fn round_integer(ty: Type, value: i128) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { (value as f64).to_bits() }
}

fn compare(condition: Attr, a: Operand, b: Operand) -> bool {
    match condition {
        Attr::IntCond(cond) if cond.is_signed() => integers_satisfy(cond, a.signed().cmp(&b.signed())),
        Attr::IntCond(cond) => integers_satisfy(cond, a.bits.cmp(&b.bits)),
        Attr::FloatCond(cond) => floats_satisfy(cond, a.float().partial_cmp(&b.float())),
        _ => unreachable!("a comparison has a condition"),
    }
}

fn integers_satisfy(cond: IntCond, order: Ordering) -> bool {
    use IntCond::*;
    match cond {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Slt | Ult => order.is_lt(),
        Sle | Ule => order.is_le(),
        Sgt | Ugt => order.is_gt(),
        Sge | Uge => order.is_ge(),
    }
}

fn floats_satisfy(cond: FloatCond, order: Option<Ordering>) -> bool {
    use FloatCond::*;
    let Some(order) = order else {
        return matches!(cond, Ueq | Une | Ult | Ule | Ugt | Uge | Uno);
    };
    match cond {
        Oeq | Ueq => order.is_eq(),
        One | Une => order.is_ne(),
        Olt | Ult => order.is_lt(),
        Ole | Ule => order.is_le(),
        Ogt | Ugt => order.is_gt(),
        Oge | Uge => order.is_ge(),
        Ord => true,
        Uno => false,
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Checked, Trap, Value};
    use super::*;
    use crate::Opcode::*;
    use crate::Type::*;

    fn convert(opcode: Opcode, from: Type, to: Type) -> InstData {
        InstData::new(opcode, to).with(Attr::From(from))
    }

    #[test]
    fn edge_cases_follow_the_manual() {
        let op = InstData::new;
        let nan = f64::NAN.to_bits();
        let cases: &[(InstData, &[u64], Outcome)] = &[
            (op(Shl, I32), &[1, 33], Value(2)),
            (op(AShr, I8), &[0x80, 15], Value(0xff)),
            (op(Rotl, I64), &[u64::MAX - 1, 64], Value(u64::MAX - 1)),
            (op(URem, I16), &[1, 0], Trap(TrapCause::DivisionByZero)),
            (op(SRem, I8), &[0x80, 0xff], Trap(TrapCause::Overflow)),
            (op(SRem, I8), &[0xf9, 4], Value(0xfd)),
            (op(Clz, I16), &[0], Value(16)),
            (op(Ctz, I8), &[0], Value(8)),
            (op(UMulHigh, I64), &[u64::MAX, u64::MAX], Value(u64::MAX - 1)),
            (op(UMulOverflow, I64), &[u64::MAX, u64::MAX], Checked(1, true)),
            (op(SSubOverflow, I8), &[0, 0x80], Checked(0x80, true)),
            (op(ICmp, I1).with(Attr::IntCond(IntCond::Slt)), &[1, 0], Value(1)),
            (op(FCmp, F64).with(Attr::FloatCond(FloatCond::One)), &[nan, 0], Value(0)),
            (convert(FpToSi, F64, I8), &[(-1e9f64).to_bits()], Value(0x80)),
            (convert(FpToUi, F64, I64), &[nan], Value(0)),
            (convert(UiToFp, I64, F32), &[(1 << 63) + (1 << 39) + 1], Value(0x5f00_0001)),
        ];
        for &(inst, args, expected) in cases {
            assert_eq!(evaluate(inst, args), Some(expected), "{inst:?} of {args:?}");
        }
    }

    #[test]
    fn promises_hold_only_within_their_bounds() {
        let op = InstData::new;
        let cases: &[(InstData, &[u64], Promises)] = &[
            (op(Add, I8), &[0x7f, 1], Promises::NUW),
            (op(Sub, I8), &[0, 1], Promises::NSW),
            (op(Shl, I8), &[0x40, 9], Promises::NUW),
            (op(SDiv, I8), &[0x80, 0xff], Promises::empty()),
            (op(UDiv, I8), &[9, 3], Promises::UNCHECKED | Promises::EXACT),
            (convert(FpToUi, F64, I8), &[(-0.5f64).to_bits()], Promises::UNCHECKED),
            (convert(FpToUi, F64, I8), &[256f64.to_bits()], Promises::empty()),
        ];
        for &(inst, args, expected) in cases {
            assert_eq!(promises_kept(inst, args), expected, "{inst:?} of {args:?}");
        }
    }
}
