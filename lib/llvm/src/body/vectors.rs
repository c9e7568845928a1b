//! Operations on packed vectors. One that is not here is done lane by lane.
//!
//! A `<4 x i1>` has one form, whatever made it, so that it can pass through a `phi`. But a comparison has lanes as wide
//! as its operands', and the `select` after it mostly wants those again. So that form is remembered beside the other.

use super::{Operand, Translator};
use crate::Result;
use crate::emit::{Packed, Parts, packed_lanes};
use crate::intrinsics::{FloatOp, IntegerOp, Intrinsic};
use crate::types::{Kind, TypeId};
use smallvec::SmallVec;
use xlower_ir::{Detail, InstData, IntCond, Lanes, Opcode, Type, Value};

impl Translator<'_, '_> {
    #[inline]
    pub(super) fn packed(&self, operand: &Operand) -> Option<Packed> {
        let lanes = self.reader.types[operand.ty].packed?;
        Some(Packed {
            lanes,
            count: self.reader.types.member_count(operand.ty) as usize,
            parts: operand.parts.clone(),
        })
    }

    pub(super) fn is_mask(&self, ty: TypeId) -> bool {
        self.reader.types[ty].packed.is_some() && self.lane_type(ty) == TypeId::I1
    }

    /// A packed vector of numbers, as against truths or pointers.
    #[inline]
    pub(super) fn numbers(&self, operand: &Operand) -> Option<Packed> {
        self.packed(operand).filter(|_| ![TypeId::I1, TypeId::PTR].contains(&self.lane_type(operand.ty)))
    }

    /// A mask in the form that it was made in.
    pub(super) fn mask_as_made(&self, mask: &Operand) -> Option<Packed> {
        let own = self.packed(mask).filter(|_| self.is_mask(mask.ty))?;
        Some(self.scratch.masks.get(&(mask.ty, own.parts.clone())).cloned().unwrap_or(own))
    }

    fn mask_with_lanes(&mut self, mask: &Operand, lanes: Lanes) -> Option<Packed> {
        let made = self.mask_as_made(mask)?;
        Some(self.emit.resize_mask(&made, lanes))
    }

    fn mask(&mut self, made: Packed) -> Result<Operand> {
        let ty = self.vector_type(TypeId::I1, made.count as u64)?;
        let parts = self.emit.resize_mask(&made, packed_lanes(Type::I1, made.count)).parts;
        // A constant may turn up again where the other form is not at hand.
        if parts != made.parts && self.emit.known(parts[0]).is_none() {
            self.scratch.masks.insert((ty, parts.clone()), made);
        }
        Ok(Operand { ty, parts })
    }

    pub(super) fn vector_type(&mut self, lane: TypeId, count: u64) -> Result<TypeId> {
        let ty = self.reader.types.intern(Kind::Vector { lane, count }, self.loc())?;
        self.reader.types.check_value(ty, self.loc()).map(|()| ty)
    }

    /// What a packed vector holds for this scalar.
    pub(super) fn as_lane(&mut self, scalar: Value, lanes: Lanes) -> Value {
        let opcode = if self.emit.ty(scalar) == Type::I1 { Opcode::SExt } else { Opcode::Bitcast };
        self.emit.cast(opcode, scalar, lanes.lane())
    }

    /// The scalar of type `ty` that a lane stands for.
    pub(super) fn as_scalar(&mut self, lane: Value, ty: TypeId) -> Operand {
        let native = self.reader.types[ty].native.expect("a packed lane is native");
        Operand::single(
            ty,
            self.emit.cast(if native == Type::I1 { Opcode::Trunc } else { Opcode::Bitcast }, lane, native),
        )
    }

    /// Any vector, from the parts of its lanes.
    pub(super) fn vector(&mut self, lane: TypeId, count: u64, parts: Parts) -> Result<Operand> {
        let ty = self.vector_type(lane, count)?;
        Ok(self.vector_of_type(ty, parts))
    }

    pub(super) fn vector_of_type(&mut self, ty: TypeId, parts: Parts) -> Operand {
        let Some(lanes) = self.reader.types[ty].packed else { return Operand { ty, parts } };
        let items: Vec<Value> = parts.iter().map(|&part| self.as_lane(part, lanes)).collect();
        Operand { ty, parts: self.emit.vector(lanes, &items).parts }
    }

    /// Of any vector.
    pub(super) fn lane_of(&mut self, vector: &Operand, index: u64) -> Operand {
        let member = self.reader.types.member(vector.ty, index).expect("the vector has that lane");
        let Some(packed) = self.mask_as_made(vector).or_else(|| self.packed(vector)) else {
            return self.member_of(vector, member);
        };
        let lane = self.emit.lane(
            &Packed {
                lanes: if member.ty == TypeId::I1 { packed.lanes.integers() } else { packed.lanes },
                ..packed
            },
            index as usize,
        );
        self.as_scalar(lane, member.ty)
    }

    /// Gives `None` unless the operands have one type, which suits the lanewise form of `opcode`.
    #[inline]
    pub(super) fn on_vectors(&mut self, opcode: Opcode, operands: &[Operand]) -> Option<Result<Operand>> {
        self.reader.types[operands.first()?.ty].packed?;
        let (ty, info) = (operands[0].ty, opcode.lanewise().unwrap_or(opcode).info());
        let operands = operands
            .get(..info.args.len())
            .filter(|operands| operands.iter().all(|operand| operand.ty == ty))?;
        if self.is_mask(ty) && matches!(opcode, Opcode::And | Opcode::Or | Opcode::Xor) {
            let is_constant = self.emit.build.function.contents(operands[0].parts[0]).is_some();
            let lanes = self.mask_as_made(&operands[usize::from(is_constant)])?.lanes;
            let (a, b) =
                (self.mask_with_lanes(&operands[0], lanes)?, self.mask_with_lanes(&operands[1], lanes)?);
            let made = self.emit.on_pair(opcode, &a, &b);
            return Some(self.mask(made));
        }
        let packed: SmallVec<[Packed; 2]> =
            operands.iter().map(|operand| self.numbers(operand)).collect::<Option<_>>()?;
        // Whatever lies past the last lane must not be divided by.
        let suits = opcode.info().class.contains(packed[0].lanes.lane()) && info.effects.is_empty();
        suits.then(|| {
            Ok(Operand {
                ty,
                parts: self.emit.on_parts(opcode, Detail::None, &packed.iter().collect::<Vec<_>>()).parts,
            })
        })
    }

    #[inline]
    pub(super) fn compare_vectors(
        &mut self,
        opcode: Opcode,
        detail: Detail,
        [a, b]: &[Operand; 2],
    ) -> Option<Result<Operand>> {
        let (a, b) = (self.packed(a).filter(|_| !self.is_mask(a.ty))?, self.packed(b)?);
        opcode.info().class.contains(a.lanes.lane()).then(|| {
            let made = self.emit.on_parts(opcode, detail, &[&a, &b]);
            self.mask(made)
        })
    }

    #[inline]
    pub(super) fn select_lanes(&mut self, [mask, then, otherwise]: &[Operand; 3]) -> Option<Operand> {
        let (a, b) = (self.packed(then)?, self.packed(otherwise)?);
        self.packed(mask).filter(|mask| mask.count == a.count)?;
        let mask = self.mask_with_lanes(mask, a.lanes)?;
        Some(Operand {
            ty: then.ty,
            parts: self.emit.on_parts(Opcode::Select, Detail::None, &[&mask, &a, &b]).parts,
        })
    }

    #[inline]
    pub(super) fn convert_vector(
        &mut self,
        opcode: Opcode,
        operand: &Operand,
        to: TypeId,
    ) -> Option<Result<Operand>> {
        let (from, lanes) = (self.packed(operand)?, self.reader.types[to].packed?);
        let [source, result] = [operand.ty, to].map(|ty| self.reader.types[self.lane_type(ty)].native);
        let (source, result) = (source?, result?);
        if self.reader.types.member_count(to) != from.count as u64 || !opcode.converts(source, result) {
            return None;
        }
        let converted = match (opcode, source, result) {
            (Opcode::Bitcast, Type::Ptr, _) | (Opcode::Bitcast, _, Type::Ptr) => from,
            (Opcode::SExt, Type::I1, _) => self.mask_with_lanes(operand, lanes)?,
            (Opcode::ZExt, Type::I1, _) => {
                let mask = self.mask_with_lanes(operand, lanes)?;
                self.emit.on_parts_with(Opcode::And, &mask, 1)
            }
            (Opcode::Trunc, _, Type::I1) => {
                let (low, one) =
                    (self.emit.on_parts_with(Opcode::And, &from, 1), self.emit.build.constant(source, 1));
                let ones = self.emit.splat(from.lanes, from.count, one);
                let made = self.emit.on_parts(Opcode::ICmp, Detail::IntCond(IntCond::Eq), &[&low, &ones]);
                return Some(self.mask(made));
            }
            (Opcode::Bitcast, ..) | (_, Type::I1, _) => return None,
            _ => self.emit.convert_vector(opcode, &from, result),
        };
        Some(Ok(Operand { ty: to, parts: converted.parts }))
    }

    pub(super) fn intrinsic_on_vectors(
        &mut self,
        intrinsic: Intrinsic,
        args: &[Operand],
    ) -> Option<Result<Operand>> {
        let (first, ty) = (self.numbers(args.first()?)?, args[0].ty);
        let three =
            || Some([args.get(1)?, args.get(2)?].map(|arg| self.packed(arg).filter(|_| arg.ty == ty)));
        let is_float = first.lanes.lane().is_float();
        let result = match intrinsic {
            Intrinsic::Integer(IntegerOp::Binary(opcode) | IntegerOp::Count(opcode))
            | Intrinsic::Float(FloatOp::Native(opcode)) => {
                return self.on_vectors(opcode, args);
            }
            Intrinsic::Integer(IntegerOp::Abs) => return self.on_vectors(Opcode::Abs, args),
            Intrinsic::Integer(IntegerOp::Reverse(8)) => return self.on_vectors(Opcode::Bswap, args),
            Intrinsic::Integer(IntegerOp::Saturate(opcode @ (Opcode::Add | Opcode::Sub), sign)) => {
                let by_sign = [[Opcode::UAddSat, Opcode::USubSat], [Opcode::SAddSat, Opcode::SSubSat]];
                return self.on_vectors(
                    by_sign[usize::from(sign == crate::emit::Sign::Signed)]
                        [usize::from(opcode == Opcode::Sub)],
                    args,
                );
            }
            Intrinsic::Float(FloatOp::MulAdd) if is_float => {
                let [factor, term] = three()?;
                let product = self.emit.on_pair(Opcode::FMul, &first, &factor?);
                self.emit.on_pair(Opcode::FAdd, &product, &term?)
            }
            Intrinsic::Integer(IntegerOp::Funnel(toward))
                if !is_float && args.get(1)?.parts == first.parts =>
            {
                let [_, count] = three()?;
                self.emit.on_pair(
                    if toward == Opcode::Shl { Opcode::Rotl } else { Opcode::Rotr },
                    &first,
                    &count?,
                )
            }
            _ => return None,
        };
        Some(Ok(Operand { ty, parts: result.parts }))
    }

    /// An `i64`, which is the number of lanes if none is true.
    pub(super) fn first_lane(&mut self, mask: &Operand) -> Option<Value> {
        let mask = self.mask_as_made(mask).filter(|mask| mask.count <= 64)?;
        let bits = self.emit.bitmask(&mask);
        let bounded = self.emit.op_with(Opcode::Or, bits, 1u64.unbounded_shl(mask.count as u32));
        Some(self.emit.build.value(InstData::new(Opcode::Ctz, Type::I64), &[bounded]))
    }

    pub(super) fn partial_sum(&mut self, sums: &Operand, terms: &Operand) -> Option<Operand> {
        let (mut total, all) = (self.numbers(sums)?, self.numbers(terms)?);
        let lane = total.lanes.lane();
        if lane != all.lanes.lane() || !lane.is_int() || !all.count.is_multiple_of(total.count) {
            return None;
        }
        for start in (0..all.count).step_by(total.count) {
            let wanted: Vec<_> = (start..start + total.count).map(Some).collect();
            let some = self.emit.shuffle(all.lanes, &all.parts, &wanted);
            total = self.emit.on_pair(Opcode::Add, &total, &some);
        }
        Some(Operand { ty: sums.ty, parts: total.parts })
    }

    /// `llvm.vector.reduce.*` of integers, if there is a better way than lane by lane.
    pub(super) fn reduce_packed(&mut self, combine: Opcode, vector: &Operand) -> Option<Operand> {
        let ty = self.lane_type(vector.ty);
        if let Some(numbers) = self
            .numbers(vector)
            .filter(|numbers| combine.reduces(numbers.lanes.lane()) && numbers.lanes.lane().is_int())
        {
            return Some(Operand::single(ty, self.emit.reduce(combine, &numbers)));
        }
        let mask = self.mask_as_made(vector).filter(|mask| mask.count <= 64)?;
        let (cond, all) = match combine {
            Opcode::Or => (IntCond::Ne, 0),
            Opcode::And => (IntCond::Eq, u64::MAX >> (64 - mask.count)),
            _ => return None,
        };
        let bits = self.emit.bitmask(&mask);
        Some(Operand::single(ty, self.emit.build.icmp_with(cond, bits, all)))
    }
}
