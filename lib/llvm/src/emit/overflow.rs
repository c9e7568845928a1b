//! Arithmetic that reports overflow or saturates, at any width.

use super::{Emitter, Int, Sign, whole_bits};
use xlower_ir::{IntCond, Opcode, Value};

impl Emitter<'_> {
    /// Adds, subtracts, multiplies or shifts left, and says whether the true result did not fit.
    pub fn with_overflow(&mut self, opcode: Opcode, sign: Sign, a: &Int, b: &Int) -> (Int, Value) {
        let reporting = match (opcode, sign) {
            (Opcode::Add, Sign::Signed) => Opcode::SAddOverflow,
            (Opcode::Add, Sign::Unsigned) => Opcode::UAddOverflow,
            (Opcode::Sub, Sign::Signed) => Opcode::SSubOverflow,
            (Opcode::Sub, Sign::Unsigned) => Opcode::USubOverflow,
            (Opcode::Mul, Sign::Signed) => Opcode::SMulOverflow,
            (Opcode::Mul, Sign::Unsigned) => Opcode::UMulOverflow,
            _ => {
                let shifted = self.int_op(Opcode::Shl, a, b);
                let back =
                    self.int_op(if sign == Sign::Signed { Opcode::AShr } else { Opcode::LShr }, &shifted, b);
                return (shifted, self.compare(IntCond::Ne, &back, a));
            }
        };
        if let (Some(a), Some(b)) = (a.native(), b.native()) {
            let (result, overflowed) = self.reporting(reporting, a, b);
            return (self.int(result), overflowed);
        }
        let roomy = whole_bits(if opcode == Opcode::Mul { a.bits * 2 } else { a.bits + 1 });
        let (wide_a, wide_b) = (self.resize(a, roomy, sign), self.resize(b, roomy, sign));
        let exact = self.int_op(opcode, &wide_a, &wide_b);
        let result = self.truncate(&exact, a.bits);
        let restored = self.resize(&result, roomy, sign);
        (result, self.compare(IntCond::Ne, &restored, &exact))
    }

    /// Adds, subtracts or shifts left, giving the nearest result that fits.
    pub fn saturating(&mut self, opcode: Opcode, sign: Sign, a: &Int, b: &Int) -> Int {
        let (result, overflowed) = self.with_overflow(opcode, sign, a, b);
        let limit = match (sign, opcode) {
            (Sign::Unsigned, Opcode::Sub) => self.int_constant(a.bits, &[]),
            (Sign::Unsigned, _) => self.int_mask(a.bits, 0..a.bits),
            // Whatever overflows does so on the side of zero that `a` is on.
            (Sign::Signed, _) => {
                let side = self.shift_by(Opcode::AShr, a, a.bits - 1);
                let greatest = self.int_mask(a.bits, 0..a.bits - 1);
                self.limbwise(Opcode::Xor, &side, &greatest)
            }
        };
        self.choose(overflowed, &limit, &result)
    }
}
