//! Takes aggregates and vectors apart and puts them together, which mostly just regroups parts.

use super::{Operand, Translator};
use crate::emit::{Parts, Sign};
use crate::types::{Kind, Member, TypeId};
use crate::{Result, fail};
use xlower_ir::{IntCond, Value};

impl Translator<'_, '_> {
    /// Reads the indices that lead to a member of an aggregate.
    fn member_path(&mut self, aggregate: TypeId) -> Result<Member> {
        let mut found = Member { ty: aggregate, offset: 0, first_part: 0 };
        self.comma()?;
        loop {
            let (loc, index) = (self.reader.cursor.loc(), self.reader.cursor.number()?);
            let Some(member) = self.reader.types.member(found.ty, index) else {
                return fail(
                    loc,
                    format_args!("`{}` has no member {index}", self.reader.types.show(found.ty)),
                );
            };
            found = Member { first_part: found.first_part + member.first_part, ..member };
            if !self.reader.cursor.eat_operand_comma() {
                return Ok(found);
            }
        }
    }

    pub(super) fn extract_value(&mut self) -> Result<Operand> {
        let aggregate = self.typed_operand()?;
        let member = self.member_path(aggregate.ty)?;
        Ok(self.member_of(&aggregate, member))
    }

    pub(super) fn insert_value(&mut self) -> Result<Operand> {
        let mut aggregate = self.typed_operand()?;
        self.comma()?;
        let inserted = self.typed_operand()?;
        let member = self.member_path(aggregate.ty)?;
        self.reader.types.check_same(member.ty, inserted.ty, self.loc())?;
        aggregate.parts[member.first_part..][..inserted.parts.len()].copy_from_slice(&inserted.parts);
        Ok(aggregate)
    }

    /// Reads a vector and the comma after it, and returns the type of its lanes too.
    fn vector_operand(&mut self) -> Result<(Operand, TypeId)> {
        let vector = self.typed_operand()?;
        self.comma()?;
        match self.reader.types[vector.ty].kind {
            Kind::Vector { lane, .. } => Ok((vector, lane)),
            _ => self.reader.types.mismatch("a vector", vector.ty, self.loc()),
        }
    }

    fn lane_index(&mut self) -> Result<Value> {
        let index = self.typed_operand()?;
        self.as_word(&index, Sign::Unsigned)
    }

    /// `then` if `index` is `position`, and else `otherwise`.
    fn if_index_is(&mut self, index: Value, position: u64, then: &[Value], otherwise: &[Value]) -> Parts {
        match self.emit.known(index) {
            Some(index) => Parts::from_slice(if index == position { then } else { otherwise }),
            None => {
                let is_here = self.emit.build.icmp_with(IntCond::Eq, index, position);
                self.emit.select(is_here, then, otherwise)
            }
        }
    }

    pub(super) fn extract_lane(&mut self) -> Result<Operand> {
        let (vector, ty) = self.vector_operand()?;
        let index = self.lane_index()?;
        let mut lanes = vector.parts.chunks(self.reader.types[ty].parts);
        let mut parts = Parts::from_slice(lanes.next().expect("a vector has a lane"));
        for (position, lane) in (1..).zip(lanes) {
            parts = self.if_index_is(index, position, lane, &parts);
        }
        Ok(Operand { ty, parts })
    }

    pub(super) fn insert_lane(&mut self) -> Result<Operand> {
        let (vector, lane) = self.vector_operand()?;
        let inserted = self.operand_with_type(lane)?.parts;
        self.comma()?;
        let index = self.lane_index()?;
        let lanes = (0..).zip(vector.parts.chunks(inserted.len()));
        let parts = lanes.flat_map(|(position, lane)| self.if_index_is(index, position, &inserted, lane));
        Ok(Operand { ty: vector.ty, parts: parts.collect() })
    }

    pub(super) fn shuffle(&mut self) -> Result<Operand> {
        let (mut both, lane) = self.vector_operand()?;
        both.parts.extend(self.operand_with_type(both.ty)?.parts);
        self.comma()?;
        let mask = self.typed_operand()?;
        self.reader.types.check_same(TypeId::I32, self.lane_type(mask.ty), self.loc())?;
        let mut parts = Parts::new();
        for &index in &mask.parts {
            let chosen = |index| both.parts.chunks(self.reader.types[lane].parts).nth(index as usize);
            let Some(chosen) = self.emit.known(index).and_then(chosen) else {
                return fail(self.loc(), "a shuffle's mask holds constants that name lanes");
            };
            parts.extend_from_slice(chosen);
        }
        self.vector(lane, mask.parts.len() as u64, parts)
    }
}
