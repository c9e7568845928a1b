//! Conversions, and `bitcast` between scalars and vectors.

use super::{Operand, Translator};
use crate::emit::{Int, Packed, Parts, Sign};
use crate::types::{Kind, Member, TypeId};
use crate::{Result, fail};
use smallvec::{SmallVec, smallvec};
use xlower_ir::{Lanes, Opcode, Type};

impl Translator<'_, '_> {
    /// Reads `T a to U`.
    fn conversion_operands(&mut self) -> Result<(Operand, TypeId)> {
        self.flags();
        let operand = self.typed_operand()?;
        self.reader.cursor.expect_word("to")?;
        Ok((operand, self.reader.value_type()?))
    }

    fn cannot_convert<T>(&self, from: TypeId, to: TypeId) -> Result<T> {
        let (from, to) = (self.reader.types.show(from), self.reader.types.show(to));
        fail(self.loc(), format_args!("this instruction cannot convert `{from}` to `{to}`"))
    }

    /// Here `Bitcast` stands for the conversions between pointers and integers.
    pub(super) fn conversion(&mut self, opcode: Opcode) -> Result<Operand> {
        let is_nonnegative = self.reader.cursor.spelling == "nneg";
        let opcode = if opcode == Opcode::UiToFp && is_nonnegative { Opcode::SiToFp } else { opcode };
        let (operand, to) = self.conversion_operands()?;
        if let Some(result) = self.convert_vector(opcode, &operand, to) {
            return result;
        }
        let (from, lane) = (operand.ty, self.lane_type(to));
        let result = self.lanewise(&[operand], |this, lanes| {
            Ok(Operand { ty: lane, parts: this.convert(opcode, &lanes[0], lane)? })
        })?;
        if result.ty == to { Ok(result) } else { self.cannot_convert(from, to) }
    }

    fn convert(&mut self, opcode: Opcode, operand: &Operand, to: TypeId) -> Result<Parts> {
        use Opcode::*;
        let sign = if matches!(opcode, SExt | SiToFp | FpToSi) { Sign::Signed } else { Sign::Unsigned };
        Ok(match (opcode, &self.reader.types[operand.ty].kind, &self.reader.types[to].kind) {
            (Trunc | ZExt | SExt, &Kind::Int(from), &Kind::Int(to))
                if from != to && (to < from) == (opcode == Trunc) =>
            {
                self.emit.resize(&self.as_int(operand)?, to, sign).limbs
            }
            (FpTrunc | FpExt, &Kind::Float(from), &Kind::Float(to)) if opcode.converts(from, to) => {
                smallvec![self.emit.build.convert(opcode, operand.parts[0], to)]
            }
            (SiToFp | UiToFp, Kind::Int(_), &Kind::Float(to)) => {
                smallvec![self.emit.int_to_float(&self.as_int(operand)?, sign, to)?]
            }
            (FpToSi | FpToUi, Kind::Float(_), &Kind::Int(to)) => {
                self.emit.float_to_int(operand.parts[0], sign, to)?.limbs
            }
            (Bitcast, Kind::Ptr, Kind::Int(_)) | (Bitcast, Kind::Int(_), Kind::Ptr) => {
                let bits = self.pack(operand);
                let resized = self.emit.resize(&bits, self.reader.types[to].bits as u32, sign);
                self.unpack(resized, to).parts
            }
            _ => return self.cannot_convert(operand.ty, to),
        })
    }

    pub(super) fn bitcast(&mut self) -> Result<Operand> {
        let (operand, to) = self.conversion_operands()?;
        let bits = self.reader.types[to].bits;
        let holds_bits = |ty| self.reader.types[ty].packed.is_some() && !self.is_mask(ty);
        if operand.ty == to
            || holds_bits(operand.ty) && holds_bits(to) && bits == self.reader.types[operand.ty].bits
        {
            Ok(Operand { ty: to, ..operand })
        } else if bits > 0 && bits == self.reader.types[operand.ty].bits {
            let bits = self.pack(&operand);
            Ok(self.unpack(bits, to))
        } else {
            self.cannot_convert(operand.ty, to)
        }
    }

    pub(super) fn members(&self, ty: TypeId) -> SmallVec<[Member; 4]> {
        self.reader.types.members(ty).collect()
    }

    /// The bits of a scalar or a vector, whose first lane is lowest.
    pub(super) fn pack(&mut self, operand: &Operand) -> Int {
        let bits = self.reader.types[operand.ty].bits as u32;
        if self.reader.types.is_scalar(operand.ty) {
            return Int {
                bits,
                limbs: operand.parts.iter().map(|&part| self.emit.as_integer(part)).collect(),
            };
        }
        if let Some(mask) = self.mask_as_made(operand).filter(|_| bits <= 64) {
            let word = self.emit.bitmask(&mask);
            return self.emit.resize(&self.emit.int(word), bits, Sign::Unsigned);
        }
        if let (Some(lanes), Some(packed)) = (self.limb_lanes(operand.ty), self.packed(operand)) {
            let limbs = Packed { lanes, ..packed };
            return Int {
                bits,
                limbs: (0..bits.div_ceil(64) as usize).map(|limb| self.emit.lane(&limbs, limb)).collect(),
            };
        }
        let mut packed = self.emit.int_constant(bits, &[]);
        for index in 0..self.reader.types.member_count(operand.ty) as u32 {
            let lane = self.lane_of(operand, index.into());
            let lane = self.pack(&lane);
            let extended = self.emit.resize(&lane, bits, Sign::Unsigned);
            let placed = self.emit.shift_by(Opcode::Shl, &extended, index * lane.bits);
            packed = self.emit.limbwise(Opcode::Or, &packed, &placed);
        }
        packed
    }

    /// The scalar or vector of type `ty` that has these bits.
    pub(super) fn unpack(&mut self, int: Int, ty: TypeId) -> Operand {
        if let Some(native) = self.reader.types[ty].native {
            return Operand::single(ty, self.emit.cast(Opcode::Bitcast, int.limbs[0], native));
        }
        if self.reader.types.is_scalar(ty) {
            return Operand { ty, parts: int.limbs };
        }
        if let Some(lanes) = self.limb_lanes(ty) {
            let parts = match int.limbs[..] {
                [only] => {
                    let zero = self.emit.build.constant(Type::V128, 0);
                    smallvec![self.emit.build.insert(lanes, zero, only, 0)]
                }
                _ => self.emit.vector(lanes, &int.limbs).parts,
            };
            return Operand { ty, parts };
        }
        let mut parts = Parts::new();
        for (index, lane) in (0..).zip(self.members(ty)) {
            let bits = self.reader.types[lane.ty].bits as u32;
            let lowered = self.emit.shift_by(Opcode::LShr, &int, index * bits);
            let cut = self.emit.truncate(&lowered, bits);
            parts.extend(self.unpack(cut, lane.ty).parts);
        }
        self.vector_of_type(ty, parts)
    }

    /// The lanes that divide a packed vector as an integer of its width is divided into limbs, if any do.
    fn limb_lanes(&self, ty: TypeId) -> Option<Lanes> {
        let (lanes, bits) =
            (self.reader.types[ty].packed.filter(|_| !self.is_mask(ty))?, self.reader.types[ty].bits);
        (matches!(bits, 16 | 32) || bits.is_multiple_of(64))
            .then(|| Lanes::of_bytes(bits.min(64) as usize / 8, lanes.ty()))
    }
}
