//! Integers of any width.
//!
//! An integer is held in *limbs*, least significant first: in the narrowest LIR type that has
//! room, or past 64 bits in as many `i64` as it takes. **The bits above its width are zero.**
//! An operation that LIR lacks at some width is done at the next whole width and cut back.

use super::{Emitter, Parts};
use crate::Result;
use smallvec::smallvec;
use xlower_ir::{IntCond, Opcode, Promises, Type, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Int {
    pub bits: u32,
    pub limbs: Parts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Int {
    /// Its one value, if LIR has this type and every operation on it.
    #[inline]
    pub fn native(&self) -> Option<Value> {
        matches!(self.bits, 8 | 16 | 32 | 64).then(|| self.limbs[0])
    }

    pub fn top(&self) -> Value {
        self.limbs[self.limbs.len() - 1]
    }

    /// How many bits of the top limb count.
    fn top_bits(&self) -> u32 {
        (self.bits - 1) % 64 + 1
    }
}

#[inline]
pub const fn limb_type(bits: u32) -> Type {
    match bits {
        1 => Type::I1,
        ..=8 => Type::I8,
        9..=16 => Type::I16,
        17..=32 => Type::I32,
        _ => Type::I64,
    }
}

/// The least width from `bits` up that fills its limbs and is whole bytes.
#[inline]
pub fn whole_bits(bits: u32) -> u32 {
    if bits <= 64 { bits.next_power_of_two().max(8) } else { bits.next_multiple_of(64) }
}

impl Emitter<'_> {
    /// A LIR integer as an [`Int`].
    #[inline]
    pub fn int(&self, value: Value) -> Int {
        Int { bits: self.ty(value).bits(), limbs: smallvec![value] }
    }

    /// A constant from its low digits, which must fit.
    pub fn int_constant(&mut self, bits: u32, digits: &[u64]) -> Int {
        let limb = |index| self.build.constant(limb_type(bits), digits.get(index).copied().unwrap_or(0));
        Int { bits, limbs: (0..bits.div_ceil(64) as usize).map(limb).collect() }
    }

    /// The constant that has the bits in `range` set.
    pub fn int_mask(&mut self, bits: u32, range: std::ops::Range<u32>) -> Int {
        let mut digits: crate::constants::Digits = smallvec![0; bits.div_ceil(64) as usize];
        range.for_each(|bit| digits[bit as usize / 64] |= 1 << (bit % 64));
        self.int_constant(bits, &digits)
    }

    /// Truncates or extends.
    pub fn resize(&mut self, int: &Int, bits: u32, sign: Sign) -> Int {
        if bits == int.bits {
            return int.clone();
        }
        let (ty, count) = (limb_type(bits), bits.div_ceil(64) as usize);
        let mut limbs = Parts::from_slice(&int.limbs[..count.min(int.limbs.len())]);
        let top = limbs.last_mut().expect("an integer has a limb");
        if bits < int.bits {
            *top = self.cast(Opcode::Trunc, *top, ty);
        } else if sign == Sign::Unsigned {
            *top = self.cast(Opcode::ZExt, *top, ty);
            while limbs.len() < count {
                limbs.push(self.build.constant(ty, 0));
            }
            return Int { bits, limbs };
        } else {
            *top = self.sign_extend(*top, int.top_bits(), ty);
            let top = *top;
            if limbs.len() < count {
                limbs.resize(count, self.op_with(Opcode::AShr, top, 63));
            }
        }
        let mut resized = Int { bits, limbs };
        if resized.top_bits() < ty.bits() {
            resized.limbs[count - 1] =
                self.op_with(Opcode::And, resized.top(), (1 << resized.top_bits()) - 1);
        }
        resized
    }

    /// Reads the low `bits` bits of `value` as signed.
    fn sign_extend(&mut self, value: Value, bits: u32, to: Type) -> Value {
        if bits == self.ty(value).bits() {
            return self.cast(Opcode::SExt, value, to);
        }
        if let Some(known) = self.known(value) {
            return self.build.constant(to, crate::constants::sign_extend(known, bits.into()) as u64);
        }
        let unused = u64::from(to.bits() - bits);
        let extended = self.cast(Opcode::ZExt, value, to);
        let raised = self.op_with(Opcode::Shl, extended, unused);
        self.op_with(Opcode::AShr, raised, unused)
    }

    /// Extends to the next whole width.
    pub fn widen(&mut self, int: &Int, sign: Sign) -> Int {
        self.resize(int, whole_bits(int.bits), sign)
    }

    pub fn truncate(&mut self, int: &Int, bits: u32) -> Int {
        self.resize(int, bits, Sign::Unsigned)
    }

    /// Any of LLVM's binary operations on integers, or a minimum or maximum.
    pub fn arithmetic(&mut self, opcode: Opcode, a: &Int, b: &Int, promises: Promises) -> Result<Int> {
        use Opcode::*;
        if a.native().is_some() || (a.bits == 1 && matches!(opcode, And | Or | Xor)) {
            let value = self.promised(opcode, &[a.limbs[0], b.limbs[0]], promises | Promises::UNCHECKED);
            return Ok(Int { bits: a.bits, limbs: smallvec![value] });
        }
        if matches!(opcode, And | Or | Xor) {
            return Ok(self.limbwise(opcode, a, b));
        }
        if a.bits == whole_bits(a.bits) {
            return self.wide_arithmetic(opcode, a, b);
        }
        let sign =
            if matches!(opcode, SDiv | SRem | AShr | SMin | SMax) { Sign::Signed } else { Sign::Unsigned };
        let wide_a = self.widen(a, sign);
        let wide_b = self.widen(b, if opcode == AShr { Sign::Unsigned } else { sign });
        let result = self.arithmetic(opcode, &wide_a, &wide_b, Promises::empty())?;
        let stays_in_range = a.bits > 1 && matches!(opcode, UDiv | URem | LShr | UMin | UMax);
        Ok(if stays_in_range { Int { bits: a.bits, ..result } } else { self.truncate(&result, a.bits) })
    }

    /// An operation that exists at every width: anything but division.
    pub fn int_op(&mut self, opcode: Opcode, a: &Int, b: &Int) -> Int {
        self.arithmetic(opcode, a, b, Promises::empty()).expect("only a division can be too wide")
    }

    /// A shift by less than the width.
    pub fn shift_by(&mut self, opcode: Opcode, a: &Int, count: u32) -> Int {
        if count == 0 {
            return a.clone();
        }
        let count = self.int_constant(a.bits, &[count.into()]);
        self.int_op(opcode, a, &count)
    }

    /// `and`, `or` or `xor`.
    pub fn limbwise(&mut self, opcode: Opcode, a: &Int, b: &Int) -> Int {
        Int {
            bits: a.bits,
            limbs: a.limbs.iter().zip(&b.limbs).map(|(&a, &b)| self.op(opcode, a, b)).collect(),
        }
    }

    pub fn choose(&mut self, condition: Value, then: &Int, otherwise: &Int) -> Int {
        Int { bits: then.bits, limbs: self.select(condition, &then.limbs, &otherwise.limbs) }
    }

    pub fn compare(&mut self, cond: IntCond, a: &Int, b: &Int) -> Value {
        if cond.is_signed() && a.bits != whole_bits(a.bits) {
            let (a, b) = (self.widen(a, Sign::Signed), self.widen(b, Sign::Signed));
            self.compare(cond, &a, &b)
        } else if a.bits <= 64 {
            self.build.icmp(cond, a.limbs[0], b.limbs[0])
        } else {
            self.wide_compare(cond, a, b)
        }
    }

    pub fn is_negative(&mut self, a: &Int) -> Value {
        let zero = self.int_constant(a.bits, &[]);
        self.compare(IntCond::Slt, a, &zero)
    }

    pub fn negate(&mut self, a: &Int) -> Int {
        let zero = self.int_constant(a.bits, &[]);
        self.int_op(Opcode::Sub, &zero, a)
    }

    pub fn abs(&mut self, a: &Int) -> Int {
        if let Some(value) = a.native() {
            let magnitude = self.build.unary(Opcode::Abs, value);
            return self.int(magnitude);
        }
        let (is_negative, negated) = (self.is_negative(a), self.negate(a));
        self.choose(is_negative, &negated, a)
    }

    /// -1, 0 or 1 in `bits` bits, as `a` is below, equal to or above `b`.
    pub fn three_way(&mut self, sign: Sign, a: &Int, b: &Int, bits: u32) -> Int {
        let above = if sign == Sign::Signed { IntCond::Sgt } else { IntCond::Ugt };
        let [above, below] = [above, above.swapped()].map(|cond| {
            let holds = self.compare(cond, a, b);
            self.resize(&self.int(holds), bits, Sign::Unsigned)
        });
        self.int_op(Opcode::Sub, &above, &below)
    }
}
