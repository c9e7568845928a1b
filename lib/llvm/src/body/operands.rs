//! Reads operands, turns constants into values, and checks what kind of value an operand is.

use super::Translator;
use crate::constants::Constant;
use crate::emit::{Int, Parts, Sign, copy_parts};
use crate::token::Token;
use crate::types::{Kind, Member, TypeId};
use crate::{Result, refuse};
use smallvec::{SmallVec, smallvec};
use xlower_ir::{Attr, InstData, Opcode, Promises, Type, Value};

/// An LLVM value. Its parts have the types that [`crate::types::Types::part_types`] lists.
#[derive(Clone, Debug)]
pub struct Operand {
    pub ty: TypeId,
    pub parts: Parts,
}

impl Operand {
    /// What an instruction without a result gives.
    pub fn none() -> Operand {
        Operand { ty: TypeId::VOID, parts: Parts::new() }
    }

    #[inline]
    pub fn single(ty: TypeId, value: Value) -> Operand {
        Operand { ty, parts: smallvec![value] }
    }
}

impl<'t> Translator<'_, 't> {
    /// Takes the flags after an opcode. Those that LIR has no use for are dropped.
    #[inline]
    pub(super) fn flags(&mut self) -> Promises {
        let mut promises = Promises::empty();
        while self.reader.cursor.token == Token::Word {
            promises |= match self.reader.cursor.spelling {
                "nsw" => Promises::NSW,
                "nuw" => Promises::NUW,
                "exact" => Promises::EXACT,
                "disjoint" => Promises::DISJOINT,
                "inbounds" | "nusw" | "nneg" | "samesign" => Promises::empty(),
                "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc" => {
                    Promises::empty()
                }
                _ => break,
            };
            self.reader.cursor.advance();
        }
        promises
    }

    #[inline]
    pub(super) fn typed_operand(&mut self) -> Result<Operand> {
        let ty = self.reader.value_type()?;
        self.operand(ty)
    }

    /// Reads a type, which must be `ty`, and an operand of it.
    #[inline]
    pub(super) fn operand_with_type(&mut self, ty: TypeId) -> Result<Operand> {
        let loc = self.reader.cursor.loc();
        let found = self.reader.value_type()?;
        self.reader.types.check_same(ty, found, loc)?;
        self.operand(ty)
    }

    #[inline]
    pub(super) fn pointer_operand(&mut self) -> Result<Value> {
        Ok(self.operand_with_type(TypeId::PTR)?.parts[0])
    }

    /// Reads `T a, b`.
    pub(super) fn operand_pair(&mut self) -> Result<[Operand; 2]> {
        let first = self.typed_operand()?;
        self.comma()?;
        let second = self.operand(first.ty)?;
        Ok([first, second])
    }

    pub(super) fn operand(&mut self, ty: TypeId) -> Result<Operand> {
        let loc = self.reader.cursor.loc();
        let parts = if self.reader.cursor.token == Token::Local {
            let name = self.reader.cursor.ident(Token::Local)?;
            self.scratch.locals.value(name, ty, loc, &self.reader.types, self.emit.build.function)?
        } else {
            let constant = self.reader.constant(ty)?;
            self.materialize(ty, &constant)?
        };
        Ok(Operand { ty, parts })
    }

    /// The parts of a constant. An address takes instructions, which go where it is used.
    pub(super) fn materialize(&mut self, ty: TypeId, constant: &Constant<'t>) -> Result<Parts> {
        let info = &self.reader.types[ty];
        Ok(match (constant, info.native) {
            (_, Some(native)) if let Some(bits) = constant.number() => {
                smallvec![self.emit.build.constant(native, bits)]
            }
            (Constant::Address { .. } | Constant::BlockAddress { .. }, Some(Type::Ptr)) => {
                smallvec![self.constant_address(constant)?]
            }
            (Constant::Zero, _) => self
                .reader
                .types
                .part_types(ty)
                .into_iter()
                .map(|ty| self.emit.build.constant(ty, 0))
                .collect(),
            (Constant::Bytes(bytes), _) => {
                bytes.iter().map(|&byte| self.emit.build.constant(Type::I8, byte.into())).collect()
            }
            (Constant::Aggregate(members), _) => {
                let mut parts = Parts::new();
                for (index, constant) in (0..).zip(members) {
                    let member = self.reader.types.member(ty, index).expect("the members were counted");
                    parts.extend(self.materialize(member.ty, constant)?);
                }
                self.vector_of_type(ty, parts).parts
            }
            _ => {
                let int = self.constant_bits(info.bits as u32, constant)?;
                self.unpack(int, ty).parts
            }
        })
    }

    fn constant_bits(&mut self, bits: u32, constant: &Constant<'t>) -> Result<Int> {
        Ok(match constant {
            Constant::Zero => self.emit.int_constant(bits, &[]),
            Constant::Bits(digits) => self.emit.int_constant(bits, digits),
            Constant::Resize { from, operand } => {
                let operand = self.constant_bits(*from, operand)?;
                self.emit.resize(&operand, bits, Sign::Unsigned)
            }
            Constant::Binary(opcode, operands) => {
                let (a, b) =
                    (self.constant_bits(bits, &operands[0])?, self.constant_bits(bits, &operands[1])?);
                self.emit.int_op(*opcode, &a, &b)
            }
            _ => {
                let address = self.constant_address(constant)?;
                self.pack(&Operand::single(TypeId::PTR, address))
            }
        })
    }

    fn constant_address(&mut self, constant: &Constant<'t>) -> Result<Value> {
        match *constant {
            Constant::Address { symbol, addend } => {
                let base = self.emit.build.address(symbol);
                Ok(self.emit.offset(base, None, addend))
            }
            Constant::BlockAddress { function, label } if function == self.emit.build.function.symbol() => {
                let block = self.scratch.locals.block(label, self.loc(), self.emit.build.function)?;
                self.emit.build.function.mark_address_taken(block);
                Ok(self
                    .emit
                    .build
                    .value(InstData::untyped(Opcode::BlockAddress).with(Attr::Block(block)), &[]))
            }
            _ => refuse(self.loc(), "`blockaddress` of another function in an instruction"),
        }
    }

    #[inline]
    pub(super) fn int_width(&self, ty: TypeId) -> Result<u32> {
        match self.reader.types[ty].kind {
            Kind::Int(bits) => Ok(bits),
            _ => self.reader.types.mismatch("an integer", ty, self.loc()),
        }
    }

    pub(super) fn float_type(&self, ty: TypeId) -> Result<Type> {
        match self.reader.types[ty].kind {
            Kind::Float(float) => Ok(float),
            _ => self.reader.types.mismatch("a float", ty, self.loc()),
        }
    }

    #[inline]
    pub(super) fn as_int(&self, operand: &Operand) -> Result<Int> {
        Ok(Int { bits: self.int_width(operand.ty)?, limbs: copy_parts(&operand.parts) })
    }

    pub(super) fn as_float(&self, operand: &Operand) -> Result<Value> {
        self.float_type(operand.ty).map(|_| operand.parts[0])
    }

    /// The one part of an operand that must have the type `ty`.
    pub(super) fn as_single(&self, operand: &Operand, ty: TypeId) -> Result<Value> {
        self.reader.types.check_same(ty, operand.ty, self.loc()).map(|()| operand.parts[0])
    }

    /// An integer operand as an `i64`, for a size or an index.
    #[inline]
    pub(super) fn as_word(&mut self, operand: &Operand, sign: Sign) -> Result<Value> {
        if operand.ty == TypeId::I64 {
            return Ok(operand.parts[0]);
        }
        let int = self.as_int(operand)?;
        Ok(self.emit.resize(&int, 64, sign).limbs[0])
    }

    /// A field, an element, or a lane of a vector that is not packed.
    pub(super) fn member_of(&self, whole: &Operand, member: Member) -> Operand {
        let parts = &whole.parts[member.first_part..][..self.reader.types[member.ty].parts];
        Operand { ty: member.ty, parts: copy_parts(parts) }
    }

    /// The type of a vector's lanes, or of a scalar.
    pub(super) fn lane_type(&self, ty: TypeId) -> TypeId {
        if let Kind::Vector { lane, .. } = self.reader.types[ty].kind { lane } else { ty }
    }

    /// Applies a scalar operation: once, or if the first operand is a vector, to each lane.
    #[inline]
    pub(super) fn lanewise(
        &mut self,
        operands: &[Operand],
        mut operation: impl FnMut(&mut Self, &[Operand]) -> Result<Operand>,
    ) -> Result<Operand> {
        match operands.first().map(|first| &self.reader.types[first.ty].kind) {
            Some(&Kind::Vector { count, .. }) => self.each_lane(count, operands, &mut operation),
            _ => operation(self, operands),
        }
    }

    fn each_lane(
        &mut self,
        count: u64,
        operands: &[Operand],
        operation: &mut dyn FnMut(&mut Self, &[Operand]) -> Result<Operand>,
    ) -> Result<Operand> {
        let mut result = Operand::none();
        for index in 0..count {
            let lane_of = |operand: &Operand| match self.reader.types[operand.ty].kind {
                Kind::Vector { count: own, .. } if own == count => Ok(self.lane_of(operand, index)),
                Kind::Vector { .. } => {
                    self.reader.types.mismatch(&format!("{count} lanes"), operand.ty, self.loc())
                }
                _ => Ok(operand.clone()),
            };
            let lanes: SmallVec<[Operand; 3]> = operands.iter().map(lane_of).collect::<Result<_>>()?;
            let lane = operation(self, &lanes)?;
            result.ty = lane.ty;
            result.parts.extend(lane.parts);
        }
        self.vector(result.ty, count, result.parts)
    }
}
