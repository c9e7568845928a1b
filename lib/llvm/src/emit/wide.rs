//! Arithmetic on integers of several full `i64` limbs.

use super::{Emitter, Int, Parts};
use crate::{Result, refuse};
use xlower_ir::{InstData, IntCond, Opcode, Type, Value};

impl Emitter<'_> {
    pub(super) fn wide_arithmetic(&mut self, opcode: Opcode, a: &Int, b: &Int) -> Result<Int> {
        let extreme = |emit: &mut Self, cond| {
            let keeps_first = emit.wide_compare(cond, a, b);
            emit.select(keeps_first, &a.limbs, &b.limbs)
        };
        let limbs = match opcode {
            Opcode::Add | Opcode::Sub => self.carry_chain(opcode, &a.limbs, &b.limbs),
            Opcode::Mul => self.product(&a.limbs, &b.limbs),
            Opcode::Shl | Opcode::LShr | Opcode::AShr => self.wide_shift(opcode, a, b.limbs[0]),
            Opcode::SMin => extreme(self, IntCond::Slt),
            Opcode::SMax => extreme(self, IntCond::Sgt),
            Opcode::UMin => extreme(self, IntCond::Ult),
            Opcode::UMax => extreme(self, IntCond::Ugt),
            Opcode::SDiv => self.divide("__divti3", a, b)?,
            Opcode::UDiv => self.divide("__udivti3", a, b)?,
            Opcode::SRem => self.divide("__modti3", a, b)?,
            Opcode::URem => self.divide("__umodti3", a, b)?,
            _ => unreachable!("{opcode} is no integer arithmetic"),
        };
        Ok(Int { bits: a.bits, limbs })
    }

    fn divide(&mut self, routine: &str, a: &Int, b: &Int) -> Result<Parts> {
        let (&[a_low, a_high], &[b_low, b_high]) = (&a.limbs[..], &b.limbs[..]) else {
            return refuse(self.build.loc, "division of integers wider than 128 bits");
        };
        Ok(self.call_library(routine, &[a_low, a_high, b_low, b_high], &[Type::I64; 2]))
    }

    /// An overflow-reporting operation: its result, and whether it overflowed.
    pub(super) fn reporting(&mut self, opcode: Opcode, a: Value, b: Value) -> (Value, Value) {
        let inst = self.build.inst(InstData::new(opcode, self.ty(a)), &[a, b]);
        let results: Parts = self.build.function.results(inst).collect();
        (results[0], results[1])
    }

    /// Adds or subtracts.
    fn carry_chain(&mut self, opcode: Opcode, a: &[Value], b: &[Value]) -> Parts {
        let reporting = if opcode == Opcode::Add { Opcode::UAddOverflow } else { Opcode::USubOverflow };
        let zero = self.build.constant(Type::I64, 0);
        let mut carry = zero;
        let mut limbs = Parts::new();
        for index in 0..a.len() {
            let (mut limb, is_top) = (a[index], index + 1 == a.len());
            for term in [b[index], std::mem::replace(&mut carry, zero)] {
                if is_top || term == zero || (limb == zero && opcode == Opcode::Add) {
                    limb = self.op(opcode, limb, term);
                } else {
                    let carried;
                    (limb, carried) = self.reporting(reporting, limb, term);
                    let carried = self.cast(Opcode::ZExt, carried, Type::I64);
                    carry = self.op(Opcode::Or, carry, carried);
                }
            }
            limbs.push(limb);
        }
        limbs
    }

    /// The low half of the product, by long multiplication.
    fn product(&mut self, a: &[Value], b: &[Value]) -> Parts {
        if let (Some(a), Some(b)) = (self.sign_extended_from(a), self.sign_extended_from(b)) {
            return [Opcode::Mul, Opcode::SMulHigh].into_iter().map(|half| self.op(half, a, b)).collect();
        }
        let zero = self.build.constant(Type::I64, 0);
        let mut sum = Parts::from_elem(zero, a.len());
        for (position, &factor) in b.iter().enumerate() {
            for (half, start) in [(Opcode::Mul, position), (Opcode::UMulHigh, position + 1)] {
                let mut row = Parts::from_elem(zero, start);
                row.extend(a[..a.len() - start].iter().map(|&limb| self.op(half, limb, factor)));
                sum = self.carry_chain(Opcode::Add, &sum, &row);
            }
        }
        sum
    }

    /// The `i64` that a pair of limbs is the sign extension of, if that is plain to see.
    fn sign_extended_from(&self, limbs: &[Value]) -> Option<Value> {
        let &[low, high] = limbs else { return None };
        let function = &*self.build.function;
        let is_sign = match function.def_inst(high) {
            Some(inst) => {
                function.data(inst).opcode == Opcode::AShr
                    && function.args(inst)[0] == low
                    && self.known(function.args(inst)[1]) == Some(63)
            }
            None => function.signed(low)? >> 63 == function.signed(high)?,
        };
        is_sign.then_some(low)
    }

    /// Moves whole limbs, and then bits. A right shift is a left shift with the limbs reversed.
    fn wide_shift(&mut self, opcode: Opcode, a: &Int, count: Value) -> Parts {
        let fill = match opcode {
            Opcode::AShr => self.op_with(Opcode::AShr, a.top(), 63),
            _ => self.build.constant(Type::I64, 0),
        };
        let (onward, backward) =
            if opcode == Opcode::Shl { (Opcode::Shl, Opcode::LShr) } else { (Opcode::LShr, Opcode::Shl) };
        let mut limbs = a.limbs.clone();
        if opcode != Opcode::Shl {
            limbs.reverse();
        }
        let known = self.known(count);
        let bit_count = known.map_or(count, |count| self.build.constant(Type::I64, count % 64));
        for index in (1..limbs.len()).rev() {
            let entering = match known.map(|count| count % 64) {
                Some(0) => continue,
                Some(count) => self.op_with(backward, limbs[index - 1], 64 - count),
                // Two steps, since a count of 64 would wrap to none.
                None => {
                    let by_one = self.op_with(backward, limbs[index - 1], 1);
                    let rest = self.op_with(Opcode::Xor, count, 63);
                    self.op(backward, by_one, rest)
                }
            };
            let staying = self.op(onward, limbs[index], bit_count);
            limbs[index] = self.op(Opcode::Or, staying, entering);
        }
        limbs[0] = self.op(opcode, limbs[0], bit_count);
        for distance in (0..).map(|power| 1 << power).take_while(|&distance| distance < a.limbs.len()) {
            let moved: Parts =
                std::iter::repeat_n(fill, distance).chain(limbs.clone()).take(limbs.len()).collect();
            let count_bit = distance as u64 * 64;
            limbs = match known {
                Some(count) if count & count_bit == 0 => limbs,
                Some(_) => moved,
                None => {
                    let bit = self.op_with(Opcode::And, count, count_bit);
                    let is_set = self.build.icmp_with(IntCond::Ne, bit, 0);
                    self.select(is_set, &moved, &limbs)
                }
            };
        }
        if opcode != Opcode::Shl {
            limbs.reverse();
        }
        limbs
    }

    /// The highest limbs that differ decide. Only the top limb has a sign.
    pub(super) fn wide_compare(&mut self, cond: IntCond, a: &Int, b: &Int) -> Value {
        use IntCond::*;
        let unsigned = match cond {
            Eq | Ne => {
                let differences = self.limbwise(Opcode::Xor, a, b).limbs;
                let any =
                    differences[1..].iter().fold(differences[0], |any, &limb| self.op(Opcode::Or, any, limb));
                return self.build.icmp_with(cond, any, 0);
            }
            Slt | Sge if b.limbs.iter().all(|&limb| self.known(limb) == Some(0)) => {
                return self.build.icmp_with(cond, a.top(), 0);
            }
            Slt | Ult => Ult,
            Sle | Ule => Ule,
            Sgt | Ugt => Ugt,
            Sge | Uge => Uge,
        };
        let mut holds = self.build.icmp(unsigned, a.limbs[0], b.limbs[0]);
        for index in 1..a.limbs.len() {
            let (x, y) = (a.limbs[index], b.limbs[index]);
            let ties = self.build.icmp(Eq, x, y);
            let decides = self.build.icmp(if index + 1 == a.limbs.len() { cond } else { unsigned }, x, y);
            holds = self.build.select(ties, holds, decides);
        }
        holds
    }
}
