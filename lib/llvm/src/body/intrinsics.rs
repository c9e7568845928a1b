//! Checks the arguments of each family of intrinsics, and expands it.

use super::control::Expectation;
use super::{Operand, Translator};
use crate::attributes::FunctionAttributes;
use crate::constants::Constant;
use crate::emit::{Int, Parts, Sign};
use crate::intrinsics::{Combine, FloatOp, IntegerOp, Intrinsic, MemoryOp, lookup};
use crate::token::Token;
use crate::types::TypeId;
use crate::{Result, fail, refuse};
use smallvec::{SmallVec, smallvec};
use xlower_ir::{Address, InstData, Opcode, Order, Promises, Type, Value};

impl Translator<'_, '_> {
    /// Translates a call of `llvm.NAME` whose result has the type `ty`.
    pub(super) fn intrinsic_call(&mut self, name: &str, ty: TypeId) -> Result<Operand> {
        let Some(intrinsic) = lookup(name) else {
            return refuse(self.loc(), format_args!("the intrinsic `llvm.{name}`"));
        };
        self.reader.cursor.advance();
        if let Intrinsic::Hint = intrinsic {
            return self.skip_hint(ty);
        }
        let mut args = SmallVec::<[Operand; 4]>::new();
        self.arguments(|_, operand| args.push(operand))?;
        self.call_flags()?;
        let lane = self.lane_type(ty);
        let result = match (intrinsic, &args[..]) {
            (Intrinsic::Identity, [value, ..]) => value.clone(),
            (Intrinsic::Expect, [value, usual, probability @ ..]) => {
                let is_sure =
                    |odds: &Operand| self.immediate(odds).is_ok_and(|bits| f64::from_bits(bits) > 0.97);
                if let (&[value], Ok(bits), true) =
                    (&value.parts[..], self.immediate(usual), probability.iter().all(is_sure))
                {
                    self.expectation = Some(Expectation { value, bits });
                }
                value.clone()
            }
            (Intrinsic::IsConstant, [value]) => {
                let is_constant = value.parts.iter().all(|&part| self.emit.known(part).is_some());
                Operand::single(TypeId::I1, self.emit.build.constant(Type::I1, is_constant.into()))
            }
            (Intrinsic::ObjectSize, [_, wants_least, ..]) => {
                let bits = self.int_width(ty)?;
                let unknown = if self.immediate(wants_least)? == 0 { 0..bits } else { 0..0 };
                Operand { ty, parts: self.emit.int_mask(bits, unknown).limbs }
            }
            (Intrinsic::Trap, _) => {
                self.has_trapped = true;
                Operand::none()
            }
            _ if let Some(result) = self.intrinsic_on_vectors(intrinsic, &args) => result?,
            (Intrinsic::Reduce(combine), [start @ .., vector]) if self.lane_type(vector.ty) != vector.ty => {
                self.reduce(combine, start.first(), vector)?
            }
            (Intrinsic::FirstLane, [mask, _]) if let Some(index) = self.first_lane(mask) => {
                let index = Int { bits: 64, limbs: smallvec![index] };
                Operand { ty, parts: self.emit.resize(&index, self.int_width(ty)?, Sign::Unsigned).limbs }
            }
            (Intrinsic::PartialSum, [sums, terms]) if let Some(sums) = self.partial_sum(sums, terms) => sums,
            (Intrinsic::MaskedLoad | Intrinsic::MaskedStore, _) => {
                let access = self.masked_access(matches!(intrinsic, Intrinsic::MaskedStore), &args);
                access.unwrap_or_else(|| self.wrong_arguments())?
            }
            (Intrinsic::Integer(op), _) => {
                self.lanewise(&args, |this, args| this.integer_intrinsic(op, args, lane))?
            }
            (Intrinsic::Float(op), _) => {
                self.lanewise(&args, |this, args| this.float_intrinsic(op, args, lane))?
            }
            (Intrinsic::Memory(op), _) => self.memory_intrinsic(op, &args)?,
            _ => return self.wrong_arguments(),
        };
        self.reader.types.check_same(result.ty, ty, self.loc()).map(|()| result)
    }

    fn reduce(&mut self, combine: Combine, start: Option<&Operand>, vector: &Operand) -> Result<Operand> {
        if let Combine::Integers(opcode) = combine
            && let Some(result) = self.reduce_packed(opcode, vector)
        {
            return Ok(result);
        }
        let (ty, lanes) = (self.lane_type(vector.ty), self.all_lanes(vector));
        let mut terms = start.cloned().into_iter().chain(lanes);
        let first = terms.next().expect("a vector has a lane");
        terms.try_fold(first, |so_far, lane| match combine {
            Combine::Integers(opcode) => {
                self.integer_intrinsic(IntegerOp::Binary(opcode), &[so_far, lane], ty)
            }
            Combine::Floats(opcode) => self.float_intrinsic(FloatOp::Native(opcode), &[so_far, lane], ty),
            Combine::Like(op) => self.float_intrinsic(op, &[so_far, lane], ty),
        })
    }

    fn skip_hint(&mut self, ty: TypeId) -> Result<Operand> {
        self.reader.cursor.skip_parentheses()?;
        self.reader.function_attributes(&mut FunctionAttributes::default())?;
        if self.reader.cursor.token == Token::OpenBracket {
            self.reader.cursor.skip()?;
        }
        Ok(if ty == TypeId::VOID {
            Operand::none()
        } else {
            Operand { ty, parts: self.materialize(ty, &Constant::Zero)? }
        })
    }

    fn wrong_arguments<T>(&self) -> Result<T> {
        fail(self.loc(), "these arguments do not fit the intrinsic")
    }

    /// An argument that must be a constant.
    fn immediate(&self, operand: &Operand) -> Result<u64> {
        operand
            .parts
            .first()
            .and_then(|&part| self.emit.known(part))
            .map_or_else(|| self.wrong_arguments(), Ok)
    }

    /// The first `N` arguments, which must be integers of one width.
    fn ints<const N: usize>(&self, args: &[Operand]) -> Result<[Int; N]> {
        match args.first_chunk::<N>() {
            Some(args) if args.iter().all(|arg| arg.ty == args[0].ty) => {
                let bits = self.int_width(args[0].ty)?;
                Ok(args.each_ref().map(|arg| Int { bits, limbs: arg.parts.clone() }))
            }
            _ => self.wrong_arguments(),
        }
    }

    /// The first `count` arguments, which must be floats of one type.
    fn floats(&self, args: &[Operand], count: usize) -> Result<Parts> {
        match args.get(..count) {
            Some(args) if args.iter().all(|arg| arg.ty == args[0].ty) => {
                args.iter().map(|arg| self.as_float(arg)).collect()
            }
            _ => self.wrong_arguments(),
        }
    }

    fn integer_intrinsic(&mut self, op: IntegerOp, args: &[Operand], result: TypeId) -> Result<Operand> {
        let [a] = self.ints(args)?;
        let ty = args[0].ty;
        let int = match op {
            IntegerOp::Abs => self.emit.abs(&a),
            IntegerOp::Reverse(unit) => self.emit.reverse(&a, unit),
            IntegerOp::Count(opcode) => {
                let is_never_zero =
                    args.get(1).is_some_and(|flag| self.immediate(flag).is_ok_and(|flag| flag == 1));
                self.emit.count_bits(
                    opcode,
                    &a,
                    if is_never_zero { Promises::UNCHECKED } else { Promises::empty() },
                )
            }
            IntegerOp::Binary(opcode) => self.ints(args).map(|[a, b]| self.emit.int_op(opcode, &a, &b))?,
            IntegerOp::Saturate(opcode, sign) => {
                self.ints(args).map(|[a, b]| self.emit.saturating(opcode, sign, &a, &b))?
            }
            IntegerOp::Funnel(toward) => {
                let [high, low, count] = self.ints(args)?;
                self.emit.funnel_shift(toward, &high, &low, &count)?
            }
            IntegerOp::Overflow(opcode, sign) => {
                let [a, b] = self.ints(args)?;
                let (Int { limbs: mut parts, .. }, overflowed) =
                    self.emit.with_overflow(opcode, sign, &a, &b);
                parts.push(overflowed);
                return Ok(Operand { ty: self.pair_type(ty, TypeId::I1)?, parts });
            }
            IntegerOp::ThreeWay(sign) => {
                let ([a, b], bits) = (self.ints(args)?, self.int_width(result)?);
                return Ok(Operand { ty: result, parts: self.emit.three_way(sign, &a, &b, bits).limbs });
            }
        };
        Ok(Operand { ty, parts: int.limbs })
    }

    fn float_intrinsic(&mut self, op: FloatOp, args: &[Operand], result: TypeId) -> Result<Operand> {
        let a = self.floats(args, 1)?[0];
        let (ty, float) = (args[0].ty, self.emit.ty(a));
        let same = |value: Value| (ty, smallvec![value]);
        let (ty, parts) = match (op, args) {
            (FloatOp::Native(opcode), _) => {
                let operands = self.floats(args, opcode.info().args.len())?;
                same(self.emit.promised(opcode, &operands, Promises::empty()))
            }
            (FloatOp::MulAdd, _) => {
                let operands = self.floats(args, 3)?;
                let product = self.emit.build.binary(Opcode::FMul, a, operands[1]);
                same(self.emit.build.binary(Opcode::FAdd, product, operands[2]))
            }
            (FloatOp::Canonicalize, _) => {
                let one = self.emit.build.float(float, 1.0);
                same(self.emit.build.binary(Opcode::FMul, a, one))
            }
            (FloatOp::Extreme(which), _) => same(self.emit.float_extreme(which, a, self.floats(args, 2)?[1])),
            (FloatOp::Class, [_, mask]) => {
                (TypeId::I1, smallvec![self.emit.is_in_class(a, self.immediate(mask)?)])
            }
            (FloatOp::ToInt(sign), _) => {
                (result, self.emit.float_to_int_saturating(a, sign, self.int_width(result)?)?.limbs)
            }
            (FloatOp::Math(name, count), _) => {
                (ty, self.emit.call_math(name, &self.floats(args, count)?, &[float]))
            }
            (FloatOp::Round(name), _) => {
                let long = self.emit.call_math(name, &[a], &[Type::I64])[0];
                (result, self.emit.resize(&self.emit.int(long), self.int_width(result)?, Sign::Signed).limbs)
            }
            (FloatOp::Powi, [_, power]) => {
                same(self.emit.integer_power(a, self.as_single(power, TypeId::I32)?))
            }
            (FloatOp::Ldexp, [_, power]) => {
                (ty, self.emit.call_math("ldexp", &[a, self.as_single(power, TypeId::I32)?], &[float]))
            }
            (FloatOp::Frexp, _) => (
                self.pair_type(ty, TypeId::I32)?,
                self.emit.call_math_with_outputs("frexp", a, &[float], &[Type::I32]),
            ),
            (FloatOp::Modf, _) => {
                (self.pair_type(ty, ty)?, self.emit.call_math_with_outputs("modf", a, &[float], &[float]))
            }
            (FloatOp::SinCos, _) => {
                (self.pair_type(ty, ty)?, self.emit.call_math_with_outputs("sincos", a, &[], &[float; 2]))
            }
            _ => return self.wrong_arguments(),
        };
        Ok(Operand { ty, parts })
    }

    fn memory_intrinsic(&mut self, op: MemoryOp, args: &[Operand]) -> Result<Operand> {
        let va_list_bytes = if self.reader.is_for_aarch64() { 32 } else { 24 };
        let pointer = |this: &Self, operand| this.as_single(operand, TypeId::PTR);
        let result = match (op, args) {
            (MemoryOp::Bulk(opcode), [to, source, length, is_volatile]) => {
                let source =
                    self.as_single(source, if opcode == Opcode::MemSet { TypeId::I8 } else { TypeId::PTR })?;
                let args = [pointer(self, to)?, source, self.as_word(length, Sign::Unsigned)?];
                // Fences keep a volatile copy in its place, and alive.
                let fence = (self.immediate(is_volatile)? != 0).then_some(Order::Relaxed);
                fence.inspect(|&order| self.emit.fence(order));
                self.emit.build.inst(InstData::untyped(opcode), &args);
                fence.inspect(|&order| self.emit.fence(order));
                None
            }
            (MemoryOp::OnPointer(opcode), [operand]) => {
                self.emit.build.inst(InstData::untyped(opcode), &[pointer(self, operand)?]);
                None
            }
            (MemoryOp::Prefetch, [address, ..]) => {
                let at = Address::new(pointer(self, address)?, 0);
                self.emit.build.access(InstData::untyped(Opcode::Prefetch), Order::Plain, at, &[]);
                None
            }
            (MemoryOp::VaCopy, [to, from]) => {
                let args = [
                    pointer(self, to)?,
                    pointer(self, from)?,
                    self.emit.build.constant(Type::I64, va_list_bytes),
                ];
                self.emit.build.inst(InstData::untyped(Opcode::MemCopy), &args);
                None
            }
            (MemoryOp::StackSave, []) => {
                Some(self.emit.build.value(InstData::untyped(Opcode::StackSave), &[]))
            }
            (MemoryOp::LoadRelative, [table, offset]) => {
                let (base, offset) = (pointer(self, table)?, self.as_word(offset, Sign::Signed)?);
                let entry = Address { base, index: Some((offset, 1)), offset: 0 };
                let distance = self.emit.build.load(Type::I32, entry);
                let distance = self.emit.cast(Opcode::SExt, distance, Type::I64);
                Some(self.emit.offset(base, Some((distance, 1)), 0))
            }
            (MemoryOp::PointerMask, [address, mask]) => {
                let address = self.emit.as_integer(pointer(self, address)?);
                let masked = self.emit.op(Opcode::And, address, self.as_single(mask, TypeId::I64)?);
                Some(self.emit.cast(Opcode::Bitcast, masked, Type::Ptr))
            }
            _ => return self.wrong_arguments(),
        };
        Ok(result.map_or_else(Operand::none, |pointer| Operand::single(TypeId::PTR, pointer)))
    }
}
