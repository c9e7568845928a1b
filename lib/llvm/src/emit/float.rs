//! Conversions between floats and integers of any width, and the float operations that LIR lacks.

use super::{Emitter, Int, Parts, Sign, limb_type, whole_bits};
use crate::{Result, refuse};
use xlower_ir::{Address, Attr, FloatCond, InstData, IntCond, Opcode, Promises, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extreme {
    Least,
    Greatest,
}

/// How the compiler's support library spells a float type.
fn mode(ty: Type) -> &'static str {
    if ty == Type::F32 { "sf" } else { "df" }
}

impl Emitter<'_> {
    pub fn int_to_float(&mut self, int: &Int, sign: Sign, to: Type) -> Result<Value> {
        let wide = self.widen(int, sign);
        // A signed conversion is cheaper, and the same while the top bit is clear.
        let is_signed = sign == Sign::Signed || wide.bits > int.bits;
        match wide.limbs[..] {
            [value] => {
                Ok(self.build.convert(if is_signed { Opcode::SiToFp } else { Opcode::UiToFp }, value, to))
            }
            [_, _] => {
                let routine = format!("__float{}ti{}", if is_signed { "" } else { "un" }, mode(to));
                Ok(self.call_library(&routine, &wide.limbs, &[to])[0])
            }
            _ => refuse(self.build.loc, "conversion of an integer wider than 128 bits to a float"),
        }
    }

    /// The result is unspecified if it does not fit.
    pub fn float_to_int(&mut self, value: Value, sign: Sign, bits: u32) -> Result<Int> {
        let wide = match bits {
            ..=64 => self.float_to_limb(value, sign, bits, Promises::UNCHECKED),
            65..=128 => {
                let routine = format!(
                    "__fix{}{}ti",
                    if sign == Sign::Signed { "" } else { "uns" },
                    mode(self.ty(value))
                );
                Int { bits: 128, limbs: self.call_library(&routine, &[value], &[Type::I64; 2]) }
            }
            _ => return refuse(self.build.loc, "conversion of a float to an integer wider than 128 bits"),
        };
        Ok(self.truncate(&wide, bits))
    }

    /// Gives the nearest integer that fits, and zero for NaN.
    pub fn float_to_int_saturating(&mut self, value: Value, sign: Sign, bits: u32) -> Result<Int> {
        if bits > 64 {
            return refuse(self.build.loc, "saturating conversion to an integer wider than 64 bits");
        }
        let mut wide = self.float_to_limb(value, sign, bits, Promises::empty());
        let bounds: &[_] = match sign {
            _ if wide.bits == bits => &[],
            Sign::Signed => &[(Opcode::SMin, 0..bits - 1), (Opcode::SMax, bits - 1..wide.bits)],
            Sign::Unsigned => &[(Opcode::UMin, 0..bits)],
        };
        for (opcode, ones) in bounds {
            let bound = self.int_mask(wide.bits, ones.clone());
            wide = self.int_op(*opcode, &wide, &bound);
        }
        Ok(self.truncate(&wide, bits))
    }

    fn float_to_limb(&mut self, value: Value, sign: Sign, bits: u32, promises: Promises) -> Int {
        let opcode = if sign == Sign::Signed { Opcode::FpToSi } else { Opcode::FpToUi };
        let data = InstData::new(opcode, limb_type(whole_bits(bits))).with(Attr::From(self.ty(value)));
        let limb = self.build.value(data.promising(promises), &[value]);
        self.int(limb)
    }

    /// Calls libm's `name`, in the precision of the first argument.
    pub fn call_math(&mut self, name: &str, args: &[Value], results: &[Type]) -> Parts {
        match self.ty(args[0]) {
            Type::F32 => self.call_library(&format!("{name}f"), args, results),
            _ => self.call_library(name, args, results),
        }
    }

    /// Calls a function of libm that has `results` and leaves its `outputs` behind pointers.
    pub fn call_math_with_outputs(
        &mut self,
        name: &str,
        value: Value,
        results: &[Type],
        outputs: &[Type],
    ) -> Parts {
        let mut args = Parts::from_slice(&[value]);
        args.extend(outputs.iter().map(|ty| self.build.stack_slot(ty.bytes(), ty.bytes())));
        let mut parts = self.call_math(name, &args, results);
        parts.extend(
            outputs.iter().zip(&args[1..]).map(|(&ty, &slot)| self.build.load(ty, Address::new(slot, 0))),
        );
        parts
    }

    /// Raises to an `i32` power.
    pub fn integer_power(&mut self, base: Value, exponent: Value) -> Value {
        let ty = self.ty(base);
        self.call_library(&format!("__powi{}2", mode(ty)), &[base, exponent], &[ty])[0]
    }

    /// IEEE's `minimum` and `maximum`: a NaN wins, and -0 is less than +0.
    pub fn float_extreme(&mut self, which: Extreme, a: Value, b: Value) -> Value {
        let (beats, merge_signs) = match which {
            Extreme::Least => (FloatCond::Olt, Opcode::Or),
            Extreme::Greatest => (FloatCond::Ogt, Opcode::And),
        };
        let first_wins = self.build.fcmp(beats, a, b);
        let mut result = self.build.select(first_wins, a, b);
        let (a_bits, b_bits) = (self.as_integer(a), self.as_integer(b));
        let merged = self.op(merge_signs, a_bits, b_bits);
        let if_equal = self.cast(Opcode::Bitcast, merged, self.ty(a));
        let if_unordered = self.build.binary(Opcode::FAdd, a, b);
        for (cond, special) in [(FloatCond::Oeq, if_equal), (FloatCond::Uno, if_unordered)] {
            let holds = self.build.fcmp(cond, a, b);
            result = self.build.select(holds, special, result);
        }
        result
    }

    /// Whether the float is in one of the classes that `mask` names, as `llvm.is.fpclass` numbers
    /// them. Each class is a range of magnitudes, and neighbouring ranges share one test.
    pub fn is_in_class(&mut self, value: Value, mask: u64) -> Value {
        let ty = self.ty(value);
        let sign = ty.sign_bit();
        let least_normal = ty.fraction_mask() + 1;
        let infinity = sign - least_normal;
        let quiet = infinity + ty.quiet_bit();
        // The bits of the mask for the positive and the negative class, and its magnitudes.
        let classes = [
            (6, 5, 0..1),
            (7, 4, 1..least_normal),
            (8, 3, least_normal..infinity),
            (9, 2, infinity..infinity + 1),
            (0, 0, infinity + 1..quiet),
            (1, 1, quiet..sign),
        ];
        let classes =
            classes.map(|(plus, minus, range)| ([plus, minus].map(|bit| mask >> bit & 1 != 0), range));
        let bits = self.as_integer(value);
        let magnitude = self.op_with(Opcode::And, bits, !sign);
        let mut found = self.build.constant(Type::I1, 0);
        for run in classes.chunk_by(|a, b| a.0 == b.0) {
            let (start, end) = (run[0].1.start, run[run.len() - 1].1.end);
            let distance = match run[0].0 {
                [true, true] => self.op_with(Opcode::Sub, magnitude, start),
                [true, false] => self.op_with(Opcode::Sub, bits, start),
                [false, true] => self.op_with(Opcode::Sub, bits, sign + start),
                [false, false] => continue,
            };
            let is_inside = self.build.icmp_with(IntCond::Ult, distance, end - start);
            found = self.op(Opcode::Or, found, is_inside);
        }
        found
    }
}
