//! Scalar literals, which keep their written value until their place gives them a type.

use super::{Reader, Result, fail};
use crate::lexer::Span;
use crate::scope;
use xlower_ir::entity::PrimaryMap;
use xlower_ir::limits::MAX_ALIGN;
use xlower_ir::{Lanes, Loc, Type};

const REPEAT: &str = "repeat(0x";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Plus,
    Minus,
}

/// An integer that some 64-bit type, signed or not, may hold.
#[derive(Clone, Copy, Debug)]
pub struct Int {
    magnitude: u64,
    sign: Sign,
    pub loc: Loc,
}

impl Int {
    #[inline]
    pub fn new(magnitude: u64, loc: Loc) -> Int {
        Int { magnitude, sign: Sign::Plus, loc }
    }

    #[inline]
    pub fn signed(self, sign: Sign) -> Int {
        Int { sign: if sign == self.sign { Sign::Plus } else { Sign::Minus }, ..self }
    }

    #[inline]
    pub fn value(self) -> i128 {
        if self.sign == Sign::Minus { -i128::from(self.magnitude) } else { self.magnitude.into() }
    }

    #[inline]
    pub fn add(self, sign: Sign, term: Int) -> Result<Int> {
        let sum = self.value() + term.signed(sign).value();
        let Ok(magnitude) = u64::try_from(sum.unsigned_abs()) else {
            return fail(term.loc, "this sum does not fit in 64 bits");
        };
        Ok(Int { magnitude, sign: if sum < 0 { Sign::Minus } else { Sign::Plus }, loc: self.loc })
    }

    /// The value as a `T`. `role` says what it is for.
    #[inline]
    pub fn to<T: TryFrom<i128>>(self, role: &str) -> Result<T> {
        T::try_from(self.value())
            .or_else(|_| fail(self.loc, format!("{} is out of range for {role}", self.value())))
    }

    pub fn object_tag(self) -> Result<u16> {
        self.to("an object's tag, which is from 0 to 65535")
    }

    pub fn alignment(self) -> Result<u32> {
        match u32::try_from(self.value()) {
            Ok(align) if align.is_power_of_two() && align <= MAX_ALIGN => Ok(align),
            _ => fail(
                self.loc,
                format!("an alignment is a power of two up to {MAX_ALIGN}, not {}", self.value()),
            ),
        }
    }

    #[inline]
    pub fn scale(self) -> Result<u16> {
        match u16::try_from(self.value()) {
            Ok(scale @ 1..) => Ok(scale),
            _ => fail(self.loc, format!("a scale is from 1 to {}, not {}", u16::MAX, self.value())),
        }
    }

    /// Integers are signless, so either reading of the type will do.
    #[inline]
    fn bits(self, ty: Type) -> Result<u64> {
        if ty.is_float() {
            return self.float_bits(ty);
        }
        if ty.is_vector() {
            let message = || format!("with no lanes named, a `{ty}` literal is 0, -1 or `repeat(0x...)`");
            return if matches!(self.value(), 0 | -1) {
                Ok(self.value() as u64)
            } else {
                fail(self.loc, message())
            };
        }
        if self.magnitude > if self.sign == Sign::Minus { ty.sign_bit() } else { ty.mask() } {
            return fail(self.loc, format!("{} does not fit in `{ty}`", self.value()));
        }
        if ty == Type::Ref && self.magnitude != 0 && self.magnitude.is_multiple_of(2) {
            return fail(self.loc, "a `ref` literal is `null` or an odd integer");
        }
        Ok(self.value() as u64 & ty.mask())
    }

    fn float_bits(self, ty: Type) -> Result<u64> {
        let (bits, rounded) = match ty {
            Type::F32 => ((self.magnitude as f32).to_bits().into(), self.magnitude as f32 as u128),
            _ => ((self.magnitude as f64).to_bits(), self.magnitude as f64 as u128),
        };
        if rounded != self.magnitude.into() {
            return fail(
                self.loc,
                format!("`{ty}` cannot hold {0} exactly; write {0}.0 to round", self.value()),
            );
        }
        Ok(with_sign(self.sign, ty, bits))
    }
}

xlower_ir::id_types! {
    /// An [`Int`] that waits in the reader for the rule that takes it.
    IntId "int";
}

pub type Ints = PrimaryMap<IntId, Int>;

#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Int(Int),
    /// A float with its sign, `null`, `true`, `false` or `repeat(0x…)`.
    Word(Span),
}

impl Scalar {
    pub fn loc(self) -> Loc {
        match self {
            Scalar::Int(int) => int.loc,
            Scalar::Word(token) => token.loc(),
        }
    }
}

impl Reader<'_> {
    #[inline]
    pub fn keep(&mut self, int: Int) -> IntId {
        self.ints.push(int)
    }

    #[inline]
    pub fn int(&self, id: IntId) -> Int {
        self.ints[id]
    }

    pub fn add(&mut self, sum: IntId, sign: Sign, term: Int) -> Result<IntId> {
        self.ints[sum] = self.ints[sum].add(sign, term)?;
        Ok(sum)
    }

    #[inline]
    pub fn integer(&self, token: Span) -> Result<Int> {
        let small = scope::number(&self.text.as_bytes()[token.range()]);
        Ok(Int::new(small.map_or_else(|| self.large_integer(token), |small| Ok(small.into()))?, token.loc()))
    }

    #[inline(never)]
    fn large_integer(&self, token: Span) -> Result<u64> {
        let written = self.written(token);
        let parsed =
            written.strip_prefix("0x").map_or_else(|| written.parse(), |hex| u64::from_str_radix(hex, 16));
        parsed.or_else(|_| fail(token.loc(), "this integer does not fit in 64 bits"))
    }

    /// The type of a literal whose place gives it none.
    pub(super) fn natural_type(&self, scalar: Scalar) -> Type {
        let Scalar::Word(token) = scalar else { return Type::I64 };
        match self.written(token) {
            "null" => Type::Ptr,
            "true" | "false" => Type::I1,
            word if word.starts_with(REPEAT) => Type::V128,
            _ => Type::F64,
        }
    }

    /// In an operation on lanes, a scalar stands for the vector that has it in every lane.
    pub(super) fn word_of_lanes(&self, scalar: Scalar, lanes: Lanes) -> Result<u64> {
        match self.natural_type(scalar).is_vector() {
            true => self.bits(scalar, lanes.ty()),
            false => self.bits(scalar, lanes.lane()).map(|bits| lanes.repeat(bits)),
        }
    }

    #[inline]
    pub(super) fn bits(&self, scalar: Scalar, ty: Type) -> Result<u64> {
        let token = match scalar {
            Scalar::Int(int) => return int.bits(ty),
            Scalar::Word(token) => token,
        };
        match (self.written(token), ty) {
            ("null", Type::Ptr | Type::Ref) | ("false", Type::I1) => Ok(0),
            ("true", Type::I1) => Ok(1),
            (written, Type::V128 | Type::V256) if let Some(digits) = written.strip_prefix(REPEAT) => {
                u64::from_str_radix(digits.trim_end_matches(')'), 16)
                    .or_else(|_| fail(token.loc(), "what `repeat` repeats has at most 64 bits"))
            }
            (written, Type::F32 | Type::F64) if self.natural_type(scalar) == Type::F64 => {
                let sign = if written.starts_with('-') { Sign::Minus } else { Sign::Plus };
                // Only space and comments can stand between the sign and the number, which is last.
                let unsigned =
                    written.split_ascii_whitespace().next_back().unwrap_or(written).trim_start_matches('-');
                let bits = float_bits(unsigned, ty).map(|bits| Ok(with_sign(sign, ty, bits)));
                bits.unwrap_or_else(|| fail(token.loc(), format!("this float does not fit in `{ty}`")))
            }
            (written, _) => {
                fail(token.loc(), format!("expected a literal of type `{ty}`, found `{written}`"))
            }
        }
    }
}

fn with_sign(sign: Sign, ty: Type, bits: u64) -> u64 {
    if sign == Sign::Minus { bits | ty.sign_bit() } else { bits }
}

/// `None` if a number overflows, or a NaN's payload is zero or too wide.
fn float_bits(written: &str, ty: Type) -> Option<u64> {
    let fraction = ty.fraction_mask();
    let infinity = ty.sign_bit() - 1 - fraction;
    match written {
        "inf" => Some(infinity),
        "nan" => Some(infinity | ty.quiet_bit()),
        _ if let Some(payload) = written.strip_prefix("nan(0x") => {
            let payload = u64::from_str_radix(payload.trim_end_matches(')'), 16).ok()?;
            (1..=fraction).contains(&payload).then_some(infinity | payload)
        }
        _ => {
            let bits = match ty {
                Type::F32 => written.parse::<f32>().ok()?.to_bits().into(),
                _ => written.parse::<f64>().ok()?.to_bits(),
            };
            (bits != infinity).then_some(bits)
        }
    }
}
