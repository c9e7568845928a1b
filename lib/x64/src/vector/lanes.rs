//! Moving scalars into lanes, and out of them.

use super::On;
use crate::ops::Op::*;
use xlower_codegen::vector::by_insertion;
use xlower_ir::{Lanes, Opcode, Type, Value};

impl On<'_, '_> {
    pub(super) fn move_lanes(&mut self, opcode: Opcode, args: &[Value]) -> Option<Value> {
        let index =
            self.e.build.function.bits(*args.last()?).map(|index| index as usize % self.lanes.count());
        match opcode {
            Opcode::Splat => Some(self.splat(args[0])),
            Opcode::Bitmask => self.bitmask(args[0]),
            _ if self.lanes.ty() == Type::V256 => None,
            Opcode::Extract => Some(self.extract(args[0], index?)),
            Opcode::Insert => self.insert(args[0], args[1], index?),
            Opcode::Vector => Some(self.gather(args)),
            _ => None,
        }
    }

    /// A `v128` with this in its first lane, and anything in the others.
    fn first_lane(&mut self, scalar: Value) -> Value {
        let (short, build) = (self.lanes.short(), &mut self.e.build);
        if let Some(bits) = build.function.bits(scalar) {
            return build.uniform(short, bits);
        }
        let op = match short.lane() {
            Type::F32 | Type::F64 => Retype,
            Type::I64 => MovqIn,
            _ => MovdIn,
        };
        self.on(short).op(op, &[scalar])
    }

    fn splat(&mut self, scalar: Value) -> Value {
        let first = self.first_lane(scalar);
        match (self.has_avx2, self.lanes.bytes()) {
            (true, bytes) => self.op(
                [Vpbroadcastb, Vpbroadcastw, Vpbroadcastd, Vpbroadcastq][bytes.ilog2() as usize],
                &[first],
            ),
            (false, 1) => {
                let doubled = self.op(Punpcklbw, &[first, first]);
                self.e.build.shuffle(Lanes::I16x8, [doubled; 2], |_| 0)
            }
            (false, _) => self.e.build.shuffle(self.lanes, [first; 2], |_| 0),
        }
    }

    fn bitmask(&mut self, vector: Value) -> Option<Value> {
        let (op, vector) = match self.lanes.bytes() {
            1 => (Pmovmskb, vector),
            2 if self.lanes.ty() == Type::V256 => return None,
            2 => {
                let zero = self.e.build.constant(Type::V128, 0);
                (Pmovmskb, self.op(Packsswb, &[vector, zero]))
            }
            4 => (Movmskps, vector),
            _ => (Movmskpd, vector),
        };
        Some(self.giving(Type::I32, op, vector, None))
    }

    fn extract(&mut self, vector: Value, index: usize) -> Value {
        let (ty, position) = (self.lanes.lane(), Some(index as u8));
        match ty {
            Type::F32 | Type::F64 if index == 0 => self.giving(ty, Retype, vector, None),
            Type::I64 if index == 0 => self.giving(ty, MovqOut, vector, None),
            _ if index == 0 => self.giving(ty, MovdOut, vector, None),
            Type::I16 => self.giving(ty, Pextrw, vector, position),
            Type::I8 if self.has_avx2 => self.giving(ty, Pextrb, vector, position),
            Type::I32 if self.has_avx2 => self.giving(ty, Pextrd, vector, position),
            Type::I64 if self.has_avx2 => self.giving(ty, Pextrq, vector, position),
            Type::I8 => {
                let (pair, build) =
                    (self.giving(Type::I32, Pextrw, vector, Some(index as u8 / 2)), &mut self.e.build);
                let lowered = if index % 2 == 1 { build.binary_with(Opcode::LShr, pair, 8) } else { pair };
                build.convert(Opcode::Trunc, lowered, ty)
            }
            _ => {
                let moved = self.e.build.shuffle(self.lanes, [vector; 2], |_| index);
                self.extract(moved, 0)
            }
        }
    }

    fn insert(&mut self, vector: Value, scalar: Value, index: usize) -> Option<Value> {
        let starts_vector = index == 0 && self.e.build.function.bits(vector) == Some(0);
        let op =
            match self.lanes.lane() {
                // These two clear the other lanes.
                Type::I32 if starts_vector => return Some(self.op(MovdIn, &[scalar])),
                Type::I64 if starts_vector => return Some(self.op(MovqIn, &[scalar])),
                Type::I16 => Pinsrw,
                Type::I8 => self.has_avx2.then_some(Pinsrb)?,
                Type::I32 if self.has_avx2 => Pinsrd,
                Type::I64 if self.has_avx2 => Pinsrq,
                _ => {
                    let (first, count) = (self.first_lane(scalar), self.lanes.count());
                    return Some(self.e.build.shuffle(self.lanes, [vector, first], |lane| {
                        if lane == index { count } else { lane }
                    }));
                }
            };
        Some(self.with(op, &[vector, scalar], index as u8))
    }

    /// Interleaves pairs of scalars, then pairs of pairs, and so on.
    fn gather(&mut self, items: &[Value]) -> Value {
        if self.lanes.lane() == Type::I16 || self.has_avx2 && self.lanes.lane() == Type::I8 {
            return by_insertion(&mut self.e.build, self.lanes, items);
        }
        let mut parts: Vec<Value> = items.iter().map(|&item| self.first_lane(item)).collect();
        for op in [Punpcklbw, Punpcklwd, Punpckldq, Punpcklqdq]
            .into_iter()
            .skip(self.lanes.bytes().ilog2() as usize)
        {
            parts = parts.chunks(2).map(|pair| self.op(op, pair)).collect();
        }
        parts[0]
    }
}
