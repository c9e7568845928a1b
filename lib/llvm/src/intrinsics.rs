//! The intrinsics that are known, sorted by name into families that share an expansion.

use crate::emit::{Extreme, Sign};
use xlower_ir::{Opcode, Type};

#[derive(Clone, Copy)]
pub enum Intrinsic {
    /// It only informs LLVM's optimizer or a debugger, or takes no code on x86-64.
    Hint,
    /// Its first argument.
    Identity,
    Expect,
    IsConstant,
    ObjectSize,
    Trap,
    Integer(IntegerOp),
    Float(FloatOp),
    Memory(MemoryOp),
    Reduce(Combine),
    /// The index of a mask's first true lane.
    FirstLane,
    /// Adds the lanes of a long vector to those of a short one, whichever to which.
    PartialSum,
    /// A load or a gather, and a store or a scatter, of the lanes that a mask picks.
    MaskedLoad,
    MaskedStore,
}

/// What a reduction does to two lanes.
#[derive(Clone, Copy)]
pub enum Combine {
    Integers(Opcode),
    /// In order, from a first argument on.
    Floats(Opcode),
    Like(FloatOp),
}

#[derive(Clone, Copy)]
pub enum IntegerOp {
    Binary(Opcode),
    Abs,
    Count(Opcode),
    /// Reverses groups of this many bits.
    Reverse(u64),
    Funnel(Opcode),
    Overflow(Opcode, Sign),
    Saturate(Opcode, Sign),
    ThreeWay(Sign),
}

#[derive(Clone, Copy)]
pub enum FloatOp {
    Native(Opcode),
    MulAdd,
    Canonicalize,
    Extreme(Extreme),
    Class,
    ToInt(Sign),
    /// A function of libm from this many floats to one.
    Math(&'static str, usize),
    /// A function of libm that rounds to a `long`.
    Round(&'static str),
    Powi,
    Ldexp,
    Frexp,
    Modf,
    SinCos,
}

#[derive(Clone, Copy)]
pub enum MemoryOp {
    /// `memcpy`, `memmove` or `memset`.
    Bulk(Opcode),
    /// An operation on one pointer, with no result.
    OnPointer(Opcode),
    StackSave,
    Prefetch,
    VaCopy,
    LoadRelative,
    PointerMask,
}

/// Looks a name up without `llvm.`, and without the types that end it.
pub fn lookup(mut name: &str) -> Option<Intrinsic> {
    let is_type = |suffix: &str| {
        let digits = suffix.trim_start_matches(|letter: char| letter.is_ascii_lowercase());
        suffix.len() - digits.len() <= 2 && digits.starts_with(|digit: char| digit.is_ascii_digit())
    };
    while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, suffix)| is_type(suffix)) {
        name = stem;
    }
    Some(match name {
        "lifetime.start" | "lifetime.end" | "invariant.start" | "invariant.end" => Intrinsic::Hint,
        "dbg.value" | "dbg.declare" | "dbg.label" | "dbg.assign" | "fake.use" => Intrinsic::Hint,
        "assume" | "experimental.noalias.scope.decl" | "var.annotation" => Intrinsic::Hint,
        "donothing" | "sideeffect" | "va_end" | "clear_cache" => Intrinsic::Hint,
        "threadlocal.address" | "ssa.copy" | "annotation" | "ptr.annotation" => Intrinsic::Identity,
        "launder.invariant.group" | "strip.invariant.group" | "arithmetic.fence" => Intrinsic::Identity,
        "expect" | "expect.with.probability" => Intrinsic::Expect,
        "is.constant" => Intrinsic::IsConstant,
        "objectsize" => Intrinsic::ObjectSize,
        "trap" | "ubsantrap" => Intrinsic::Trap,
        "experimental.cttz.elts" => Intrinsic::FirstLane,
        "vector.partial.reduce.add" => Intrinsic::PartialSum,
        "masked.load" | "masked.gather" => Intrinsic::MaskedLoad,
        "masked.store" | "masked.scatter" => Intrinsic::MaskedStore,
        _ if let Some(name) = name.strip_prefix("vector.reduce.") => Intrinsic::Reduce(combine(name)?),
        _ => {
            let memory = memory_op(name).map(Intrinsic::Memory);
            memory
                .or_else(|| integer_op(name).map(Intrinsic::Integer))
                .or_else(|| float_op(name).map(Intrinsic::Float))?
        }
    })
}

fn combine(name: &str) -> Option<Combine> {
    Some(match name {
        "fadd" | "fmul" => Combine::Floats(Opcode::from_name(name)?),
        "fmin" | "fmax" => Combine::Like(float_op(&format!("{}num", &name[1..]))?),
        "fminimum" | "fmaximum" => Combine::Like(float_op(&name[1..])?),
        _ => Combine::Integers(Opcode::from_name(name).filter(|opcode| opcode.reduces(Type::I32))?),
    })
}

fn integer_op(name: &str) -> Option<IntegerOp> {
    use IntegerOp::*;
    use Sign::*;
    Some(match name {
        "smin" => Binary(Opcode::SMin),
        "smax" => Binary(Opcode::SMax),
        "umin" => Binary(Opcode::UMin),
        "umax" => Binary(Opcode::UMax),
        "abs" => Abs,
        "ctlz" => Count(Opcode::Clz),
        "cttz" => Count(Opcode::Ctz),
        "ctpop" => Count(Opcode::Popcount),
        "bswap" => Reverse(8),
        "bitreverse" => Reverse(1),
        "fshl" => Funnel(Opcode::Shl),
        "fshr" => Funnel(Opcode::LShr),
        "sadd.with.overflow" => Overflow(Opcode::Add, Signed),
        "uadd.with.overflow" => Overflow(Opcode::Add, Unsigned),
        "ssub.with.overflow" => Overflow(Opcode::Sub, Signed),
        "usub.with.overflow" => Overflow(Opcode::Sub, Unsigned),
        "smul.with.overflow" => Overflow(Opcode::Mul, Signed),
        "umul.with.overflow" => Overflow(Opcode::Mul, Unsigned),
        "sadd.sat" => Saturate(Opcode::Add, Signed),
        "uadd.sat" => Saturate(Opcode::Add, Unsigned),
        "ssub.sat" => Saturate(Opcode::Sub, Signed),
        "usub.sat" => Saturate(Opcode::Sub, Unsigned),
        "sshl.sat" => Saturate(Opcode::Shl, Signed),
        "ushl.sat" => Saturate(Opcode::Shl, Unsigned),
        "scmp" => ThreeWay(Signed),
        "ucmp" => ThreeWay(Unsigned),
        _ => return None,
    })
}

fn float_op(name: &str) -> Option<FloatOp> {
    use FloatOp::*;
    const UNARY: [&str; 22] = [
        "floor",
        "ceil",
        "trunc",
        "rint",
        "nearbyint",
        "round",
        "roundeven",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "exp",
        "exp2",
        "exp10",
        "log",
        "log2",
        "log10",
    ];
    Some(match name {
        "fabs" => Native(Opcode::FAbs),
        "sqrt" => Native(Opcode::Sqrt),
        "copysign" => Native(Opcode::Copysign),
        "fmuladd" => MulAdd,
        "canonicalize" => Canonicalize,
        "minimum" => Extreme(self::Extreme::Least),
        "maximum" => Extreme(self::Extreme::Greatest),
        "is.fpclass" => Class,
        "fptosi.sat" => ToInt(Sign::Signed),
        "fptoui.sat" => ToInt(Sign::Unsigned),
        "pow" => Math("pow", 2),
        "atan2" => Math("atan2", 2),
        "minnum" => Math("fmin", 2),
        "maxnum" => Math("fmax", 2),
        "minimumnum" => Math("fminimum_num", 2),
        "maximumnum" => Math("fmaximum_num", 2),
        "fma" => Math("fma", 3),
        "lround" | "llround" => Round("lround"),
        "lrint" | "llrint" => Round("lrint"),
        "powi" => Powi,
        "ldexp" => Ldexp,
        "frexp" => Frexp,
        "modf" => Modf,
        "sincos" => SinCos,
        _ => Math(UNARY.iter().find(|&&known| known == name)?, 1),
    })
}

fn memory_op(name: &str) -> Option<MemoryOp> {
    use MemoryOp::*;
    Some(match name {
        "memcpy" | "memcpy.inline" => Bulk(Opcode::MemCopy),
        "memmove" => Bulk(Opcode::MemMove),
        "memset" | "memset.inline" => Bulk(Opcode::MemSet),
        "va_start" => OnPointer(Opcode::VaStart),
        "stackrestore" => OnPointer(Opcode::StackRestore),
        "stacksave" => StackSave,
        "prefetch" => Prefetch,
        "va_copy" => VaCopy,
        "load.relative" => LoadRelative,
        "ptrmask" => PointerMask,
        _ => return None,
    })
}
