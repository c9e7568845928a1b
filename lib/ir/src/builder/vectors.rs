//! Adds operations on vectors.

use crate::{Builder, Detail, FloatCond, InstData, IntCond, Lanes, Opcode, Type, Value, Vector};
use smallvec::SmallVec;
use std::collections::BTreeSet;

impl Builder<'_> {
    /// A scalar opcode stands for its lanewise form.
    pub fn on_lanes(&mut self, opcode: Opcode, lanes: Lanes, args: &[Value]) -> Value {
        self.value(InstData::on_lanes(opcode, lanes, Detail::None), args)
    }

    /// The vector with `bits` in every lane.
    pub fn uniform(&mut self, lanes: Lanes, bits: u64) -> Value {
        self.constant(lanes.ty(), lanes.repeat(bits))
    }

    /// A binary operation whose second operand has `bits` in every lane.
    pub fn on_lanes_with(&mut self, opcode: Opcode, lanes: Lanes, a: Value, bits: u64) -> Value {
        let b = self.uniform(lanes, bits);
        self.on_lanes(opcode, lanes, &[a, b])
    }

    pub fn icmp_lanes(&mut self, cond: IntCond, lanes: Lanes, a: Value, b: Value) -> Value {
        self.value(InstData::on_lanes(Opcode::ICmp, lanes, Detail::IntCond(cond)), &[a, b])
    }

    pub fn fcmp_lanes(&mut self, cond: FloatCond, lanes: Lanes, a: Value, b: Value) -> Value {
        self.value(InstData::on_lanes(Opcode::FCmp, lanes, Detail::FloatCond(cond)), &[a, b])
    }

    pub fn convert_lanes(&mut self, opcode: Opcode, from: Lanes, value: Value, to: Lanes) -> Value {
        self.value(InstData::on_lanes(opcode, to, Detail::From(from)), &[value])
    }

    pub fn reduce(&mut self, combine: Opcode, lanes: Lanes, vector: Value) -> Value {
        self.value(InstData::on_lanes(Opcode::Reduce, lanes, Detail::Combine(combine)), &[vector])
    }

    /// A vector with these contents. Takes as many items as there are lanes; if there are fewer, the rest is zero.
    pub fn known_vector(&mut self, lanes: Lanes, items: impl IntoIterator<Item = u64>) -> Value {
        let contents = Vector::from_lanes(lanes, items);
        if let Some(word) = contents.uniform(lanes.of(Type::I64)) {
            return self.constant(lanes.ty(), word);
        }
        let args: SmallVec<[Value; 32]> =
            contents.lanes(lanes).map(|bits| self.constant(lanes.lane(), bits)).collect();
        self.on_lanes(Opcode::Vector, lanes, &args)
    }

    /// One lane. Where the vector has just been put together, that takes no instruction.
    pub fn extract(&mut self, lanes: Lanes, vector: Value, index: usize) -> Value {
        if let Some(contents) = self.function.contents(vector) {
            return self.constant(lanes.lane(), contents.lane(lanes, index));
        }
        match self.function.operation(vector).filter(|(data, _)| data.lanes() == Some(lanes)) {
            Some((InstData { opcode: Opcode::Vector | Opcode::Splat, .. }, args)) => args[index % args.len()],
            Some((InstData { opcode: Opcode::Insert, .. }, &[_, lane, at]))
                if self.function.bits(at) == Some(index as u64) =>
            {
                lane
            }
            _ => {
                let index = self.constant(Type::I64, index as u64);
                self.on_lanes(Opcode::Extract, lanes, &[vector, index])
            }
        }
    }

    pub fn insert(&mut self, lanes: Lanes, vector: Value, lane: Value, index: usize) -> Value {
        let index = self.constant(Type::I64, index as u64);
        self.on_lanes(Opcode::Insert, lanes, &[vector, lane, index])
    }

    /// `source` gives, for each lane of the result, one of those of `a` and then `b`.
    pub fn shuffle(&mut self, lanes: Lanes, [a, b]: [Value; 2], source: impl Fn(usize) -> usize) -> Value {
        let indices = (0..lanes.count()).map(|lane| self.constant(Type::I8, source(lane) as u64));
        let args: SmallVec<[Value; 36]> = [a, b].into_iter().chain(indices).collect();
        self.on_lanes(Opcode::Shuffle, lanes, &args)
    }

    /// A shuffle whose indices run on through any number of vectors, which `source` gives by number. It starts from
    /// the first two that it needs, and brings in the others one by one.
    pub fn shuffle_of_many(
        &mut self,
        lanes: Lanes,
        indices: &[usize],
        mut source: impl FnMut(&mut Self, usize) -> Value,
    ) -> Value {
        let count = lanes.count();
        let mut needed = indices.iter().map(|index| index / count).collect::<BTreeSet<_>>().into_iter();
        let first = needed.next().expect("a lane comes from somewhere");
        if indices.iter().copied().eq(first * count..(first + 1) * count) {
            return source(self, first);
        }
        let pair = [first, needed.next().unwrap_or(first)].map(|number| source(self, number));
        let start = self.shuffle(lanes, pair, |lane| {
            indices[lane] % count + count * usize::from(indices[lane] / count != first)
        });
        needed.fold(start, |so_far, number| {
            let next = source(self, number);
            self.shuffle(lanes, [so_far, next], |lane| {
                if indices[lane] / count == number { count + indices[lane] % count } else { lane }
            })
        })
    }

    /// The low half of a `v256` for 0, and the high one for 1.
    pub fn half(&mut self, vector: Value, which: usize) -> Value {
        if let Some(contents) = self.function.contents(vector) {
            return self.known_vector(Lanes::I64x2, contents.lanes(Lanes::I64x4).skip(2 * which));
        }
        match self.function.operation(vector) {
            Some((InstData { opcode: Opcode::Concat, .. }, halves)) => halves[which],
            _ => self.value(InstData::untyped([Opcode::LowHalf, Opcode::HighHalf][which]), &[vector]),
        }
    }

    pub fn concat(&mut self, halves: [Value; 2]) -> Value {
        self.value(InstData::untyped(Opcode::Concat), &halves)
    }
}
