//! Takes aggregates and vectors apart and puts them together, which mostly just regroups parts.

use super::{Operand, Translator};
use crate::emit::{Packed, Parts, Sign};
use crate::token::Token;
use crate::types::{Kind, Member, TypeId};
use crate::{Result, fail};
use xlower_ir::{IntCond, Opcode, Value};

impl Translator<'_, '_> {
    /// Reads the indices that lead to a member of an aggregate.
    fn member_path(&mut self, aggregate: TypeId) -> Result<Member> {
        let mut found = Member { ty: aggregate, offset: 0, first_part: 0 };
        self.comma()?;
        loop {
            let (loc, index) = (self.reader.cursor.loc(), self.reader.cursor.number()?);
            let is_vector = matches!(self.reader.types[found.ty].kind, Kind::Vector { .. });
            let Some(member) = self.reader.types.member(found.ty, index).filter(|_| !is_vector) else {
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

    pub(super) fn all_lanes(&mut self, vector: &Operand) -> Vec<Operand> {
        (0..self.reader.types.member_count(vector.ty)).map(|index| self.lane_of(vector, index)).collect()
    }

    /// The part of a packed vector that has this lane, if that can be told now.
    fn part_with(&self, vector: &Packed, index: Value) -> Option<usize> {
        let known =
            self.emit.known(index).map(|index| index as usize / vector.lanes.count() % vector.parts.len());
        known.or((vector.parts.len() == 1).then_some(0))
    }

    pub(super) fn extract_lane(&mut self) -> Result<Operand> {
        let (vector, ty) = self.vector_operand()?;
        let index = self.lane_index()?;
        if let Some(index) = self.emit.known(index) {
            return Ok(self.lane_of(&vector, index % self.reader.types.member_count(vector.ty)));
        }
        if let Some(packed) = self.packed(&vector).filter(|packed| packed.parts.len() == 1) {
            let lane = self.emit.build.on_lanes(Opcode::Extract, packed.lanes, &[packed.parts[0], index]);
            return Ok(self.as_scalar(lane, ty));
        }
        let mut lanes = self.all_lanes(&vector).into_iter();
        let mut parts = lanes.next().expect("a vector has a lane").parts;
        for (position, lane) in (1..).zip(lanes) {
            parts = self.if_index_is(index, position, &lane.parts, &parts);
        }
        Ok(Operand { ty, parts })
    }

    pub(super) fn insert_lane(&mut self) -> Result<Operand> {
        let (mut vector, lane) = self.vector_operand()?;
        let inserted = self.operand_with_type(lane)?.parts;
        self.comma()?;
        let index = self.lane_index()?;
        if let Some(packed) = self.packed(&vector)
            && let Some(part) = self.part_with(&packed, index)
        {
            let lane = self.as_lane(inserted[0], packed.lanes);
            vector.parts[part] =
                self.emit.build.on_lanes(Opcode::Insert, packed.lanes, &[packed.parts[part], lane, index]);
            return Ok(vector);
        }
        let lanes = (0..).zip(self.all_lanes(&vector));
        let parts = lanes
            .flat_map(|(position, lane)| self.if_index_is(index, position, &inserted, &lane.parts))
            .collect();
        Ok(self.vector_of_type(vector.ty, parts))
    }

    /// Reads a shuffle's mask, in which `poison` leaves a lane open.
    fn shuffle_mask(&mut self, choices: u64) -> Result<Vec<Option<u64>>> {
        let ty = self.reader.value_type()?;
        self.reader.types.check_same(TypeId::I32, self.lane_type(ty), self.loc())?;
        let (count, mut mask) = (self.reader.types.member_count(ty) as usize, Vec::new());
        if self.reader.cursor.eat(Token::OpenAngle) {
            while self.reader.cursor.next_item(mask.len(), Token::CloseAngle)? {
                let (loc, written) = (self.reader.cursor.loc(), self.reader.any_type()?);
                self.reader.types.check_same(TypeId::I32, written, loc)?;
                let is_open = matches!(self.reader.cursor.spelling, "poison" | "undef");
                mask.push(
                    self.reader.constant(TypeId::I32)?.number().map(|index| (!is_open).then_some(index)),
                );
            }
        } else {
            let whole = self.operand(ty)?;
            let lanes = self.all_lanes(&whole);
            mask.extend(lanes.iter().map(|lane| self.emit.known(lane.parts[0]).map(Some)));
        }
        let fits = |mask: &Vec<Option<u64>>| {
            mask.len() == count && mask.iter().flatten().all(|&index| index < choices)
        };
        let mask = mask.into_iter().collect::<Option<Vec<_>>>().filter(fits);
        mask.map_or_else(|| fail(self.loc(), "a shuffle's mask holds constants that name lanes"), Ok)
    }

    pub(super) fn shuffle(&mut self) -> Result<Operand> {
        let (first, lane) = self.vector_operand()?;
        let sources = [first.clone(), self.operand_with_type(first.ty)?];
        self.comma()?;
        let count = self.reader.types.member_count(first.ty);
        let mask = self.shuffle_mask(2 * count)?;
        let ty = self.vector_type(lane, mask.len() as u64)?;
        let chosen = |this: &mut Self, index: u64| {
            this.lane_of(&sources[(index / count) as usize], index % count).parts
        };
        let (Some(from), Some(to)) = (self.packed(&first), self.reader.types[ty].packed) else {
            let parts = mask.iter().flat_map(|index| chosen(self, index.unwrap_or(0))).collect();
            return Ok(self.vector_of_type(ty, parts));
        };
        if mask.iter().all(|&index| index == Some(0)) {
            let scalar = chosen(self, 0)[0];
            let scalar = self.as_lane(scalar, to);
            return Ok(Operand { ty, parts: self.emit.splat(to, mask.len(), scalar).parts });
        }
        let (all, room) =
            ([&first.parts[..], &sources[1].parts].concat(), from.parts.len() * from.lanes.count());
        let place = |index: u64| (index / count) as usize * room + (index % count) as usize;
        let shuffled = self.emit.shuffle(
            from.lanes,
            &all,
            &mask.iter().map(|index| index.map(place)).collect::<Vec<_>>(),
        );
        Ok(Operand { ty, parts: self.emit.resize_mask(&shuffled, to).parts })
    }
}
