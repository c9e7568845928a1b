//! Operations on vectors in terms of simpler ones. None leads back to itself, so legalization ends.

use super::{Shuffle, uniform};
use xlower_ir::Opcode::*;
use xlower_ir::{Attr, Builder, Detail, FloatCond, InstData, IntCond, Lanes, Opcode, Type, Value};

/// A builder, and the lanes that it works on.
struct On<'a, 'f> {
    build: &'a mut Builder<'f>,
    lanes: Lanes,
}

pub fn rewrite(build: &mut Builder, data: InstData, args: &[Value]) -> Option<Value> {
    let Attr::Lanes(lanes, detail) = data.attr else { return None };
    let (a, b, sign) = (args[0], args[args.len().min(2) - 1], lanes.lane().sign_bit());
    let is_short = lanes.ty() == Type::V128 && data.operand_lanes()?.ty() == Type::V128;
    let on = &mut On { build, lanes };
    Some(match (data.opcode, detail) {
        (_, Detail::IntCond(cond)) => on.compare_integers(cond, a, b)?,
        (_, Detail::FloatCond(cond)) => on.compare_floats(cond, a, b)?,
        (_, Detail::Combine(combine)) if is_short => on.reduce(combine, a),
        (VTrunc | VZExt | VSExt, Detail::From(from)) if is_short => on.resize(data.opcode, from, a),
        (_, Detail::From(from)) if is_short => on.convert(data, from, a)?,
        (VSelect, _) => on.select(a, b, args[2]),
        (VFNeg, _) => on.with(VXor, a, sign),
        (VFAbs, _) => on.with(VAnd, a, !sign),
        (VCopysign, _) => {
            let (magnitude, sign) = (on.with(VAnd, a, !sign), on.with(VAnd, b, sign));
            on.op(VOr, magnitude, sign)
        }
        (VAbs, _) => {
            let negative = on.negative(a);
            let flipped = on.op(VXor, a, negative);
            on.op(VSub, flipped, negative)
        }
        (VSMin | VSMax | VUMin | VUMax, _) => {
            let cond = if matches!(data.opcode, VSMin | VSMax) { IntCond::Sgt } else { IntCond::Ugt };
            let is_greater = on.build.icmp_lanes(cond, lanes, a, b);
            let (greater, lesser) = if matches!(data.opcode, VSMax | VUMax) { (a, b) } else { (b, a) };
            on.build.on_lanes(VSelect, lanes, &[is_greater, greater, lesser])
        }
        (VRotl | VRotr, _) => {
            let (toward, back) = if data.opcode == VRotl { (VShl, VLShr) } else { (VLShr, VShl) };
            let rest = on.negated(b);
            let (staying, returning) = (on.op(toward, a, b), on.op(back, a, rest));
            on.op(VOr, staying, returning)
        }
        (UAddSat | USubSat | SAddSat | SSubSat, _) => on.saturate(data.opcode, a, b),
        (VPopcount, _) => on.popcount(a),
        (VCtz, _) => {
            let (below, clear) = (on.with(VAdd, a, u64::MAX), on.not(a));
            let trailing = on.op(VAnd, below, clear);
            on.build.on_lanes(VPopcount, lanes, &[trailing])
        }
        (VClz, _) => {
            let filled = (0..lanes.lane().bits().ilog2()).fold(a, |filled, step| {
                let lower = on.with(VLShr, filled, 1 << step);
                on.op(VOr, filled, lower)
            });
            let leading = on.not(filled);
            on.build.on_lanes(VPopcount, lanes, &[leading])
        }
        (VBswap, _) => on.build.shuffle(lanes.of(Type::I8), [a; 2], |byte| byte ^ (lanes.bytes() - 1)),
        (Bitmask, _) if is_short => On { lanes: lanes.integers(), build: on.build }.bitmask(a),
        (Insert, _) if is_short => on.insert(a, b, args[2]),
        (Opcode::Shuffle, _) => {
            let shuffle = Shuffle::read(on.build.function, data, args);
            shuffle.matches(|lane| lane)?[0]
        }
        _ => return None,
    })
}

impl On<'_, '_> {
    fn op(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.build.on_lanes(opcode, self.lanes, &[a, b])
    }

    fn with(&mut self, opcode: Opcode, a: Value, bits: u64) -> Value {
        self.build.on_lanes_with(opcode, self.lanes, a, bits)
    }

    fn not(&mut self, a: Value) -> Value {
        self.with(VXor, a, u64::MAX)
    }

    fn negative(&mut self, a: Value) -> Value {
        let zero = self.build.uniform(self.lanes, 0);
        self.build.icmp_lanes(IntCond::Sgt, self.lanes, zero, a)
    }

    /// A count that is the same in every lane stays so, which shifts need to see.
    fn negated(&mut self, a: Value) -> Value {
        if let Some(bits) = uniform(self.build.function, self.lanes, a) {
            return self.build.uniform(self.lanes, bits.wrapping_neg());
        }
        let zero = self.build.uniform(self.lanes, 0);
        let Some(scalar) = super::splatted(self.build.function, self.lanes, a) else {
            return self.op(VSub, zero, a);
        };
        let zero = self.build.constant(self.lanes.lane(), 0);
        let negated = self.build.binary(Sub, zero, scalar);
        self.build.on_lanes(Splat, self.lanes, &[negated])
    }

    fn select(&mut self, mask: Value, then: Value, otherwise: Value) -> Value {
        let function = &*self.build.function;
        let inverse = match function.contents(mask) {
            Some(contents) => {
                self.build.known_vector(self.lanes, contents.lanes(self.lanes).map(|bits| !bits))
            }
            None => self.not(mask),
        };
        let (kept, rest) = (self.op(VAnd, mask, then), self.op(VAnd, inverse, otherwise));
        match [mask, then, otherwise].map(|value| self.build.function.bits(value)) {
            [Some(0), ..] => otherwise,
            [Some(u64::MAX), ..] => then,
            [_, Some(0), _] => rest,
            [_, _, Some(0)] => kept,
            _ => self.op(VOr, kept, rest),
        }
    }

    /// All come down to `eq` and `sgt`.
    fn compare_integers(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Value> {
        use IntCond::*;
        Some(match cond {
            Eq | Sgt => return None,
            Slt | Ult => self.build.icmp_lanes(cond.swapped(), self.lanes, b, a),
            Ugt => {
                let [a, b] = [a, b].map(|value| self.with(VXor, value, self.lanes.lane().sign_bit()));
                self.build.icmp_lanes(Sgt, self.lanes, a, b)
            }
            Ne | Sle | Sge | Ule | Uge => {
                let opposite = self.build.icmp_lanes(cond.negated(), self.lanes, a, b);
                self.not(opposite)
            }
        })
    }

    /// All come down to `oeq`, `ogt` and `oge`.
    fn compare_floats(&mut self, cond: FloatCond, a: Value, b: Value) -> Option<Value> {
        use FloatCond::*;
        let mut compare = |cond, a, b| self.build.fcmp_lanes(cond, self.lanes, a, b);
        let opposite = match cond {
            Oeq | Ogt | Oge => return None,
            Olt => return Some(compare(Ogt, b, a)),
            Ole => return Some(compare(Oge, b, a)),
            One | Ord => {
                let (above, below) = (compare(if cond == One { Ogt } else { Oge }, a, b), compare(Ogt, b, a));
                return Some(self.op(VOr, above, below));
            }
            Ueq => One,
            Une => Oeq,
            Ult => Oge,
            Ule => Ogt,
            Ugt => Ole,
            Uge => Olt,
            Uno => Ord,
        };
        let opposite = compare(opposite, a, b);
        Some(self.not(opposite))
    }

    fn saturate(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        if opcode == UAddSat {
            let room = self.not(b);
            let fitting = self.op(VUMin, a, room);
            return self.op(VAdd, fitting, b);
        }
        if opcode == USubSat {
            let enough = self.op(VUMax, a, b);
            return self.op(VSub, enough, b);
        }
        // It has overflowed if the result has moved from `a` the other way than `b` says.
        let wrapped = self.op(if opcode == SAddSat { VAdd } else { VSub }, a, b);
        let moved = if opcode == SAddSat { IntCond::Slt } else { IntCond::Sgt };
        let (has_moved, should) = (self.build.icmp_lanes(moved, self.lanes, wrapped, a), self.negative(b));
        let (overflowed, negative) = (self.op(VXor, has_moved, should), self.negative(wrapped));
        let limit = self.with(VXor, negative, self.lanes.lane().sign_bit());
        self.build.on_lanes(VSelect, self.lanes, &[overflowed, limit, wrapped])
    }

    /// Adds neighbouring fields of 1, 2, 4 bits and so on.
    fn popcount(&mut self, a: Value) -> Value {
        (0..self.lanes.lane().bits().ilog2()).fold(a, |counts, step| {
            let (field, low_fields) = (1 << step, u64::MAX / ((1 << (1 << step)) + 1));
            let high = self.with(VLShr, counts, field);
            let [low, high] = [counts, high].map(|value| self.with(VAnd, value, low_fields));
            self.op(VAdd, low, high)
        })
    }

    /// Within a 32-bit lane a shift brings the other half down, which is cheaper than a shuffle.
    fn reduce(&mut self, combine: Opcode, mut vector: Value) -> Value {
        for bytes in [8, 4, 2, 1].into_iter().filter(|&bytes| bytes >= self.lanes.bytes()).collect::<Vec<_>>()
        {
            let high = match bytes {
                4.. => self.build.shuffle(Lanes::of_bytes(bytes, Type::V128), [vector; 2], |lane| lane ^ 1),
                _ => self.build.on_lanes_with(VLShr, Lanes::I32x4, vector, 8 * bytes as u64),
            };
            vector = self.op(combine, vector, high);
        }
        self.build.extract(self.lanes, vector, 0)
    }

    /// Gives each lane its own bit, and adds them up.
    fn bitmask(&mut self, vector: Value) -> Value {
        let is_set = if super::is_mask(self.build.function, vector, self.lanes.bytes()) {
            vector
        } else {
            self.negative(vector)
        };
        let weights = self.build.known_vector(self.lanes, (0..16).map(|lane| 1 << (lane % 8)));
        let (mut bits, mut lanes) = (self.op(VAnd, is_set, weights), self.lanes);
        if lanes == Lanes::I8x16 {
            bits = self.build.shuffle(lanes, [bits; 2], |lane| lane / 2 + lane % 2 * 8);
            lanes = Lanes::I16x8;
        }
        let sum = self.build.reduce(Add, lanes, bits);
        self.build.convert(if lanes == Lanes::I64x2 { Trunc } else { ZExt }, sum, Type::I32)
    }

    fn insert(&mut self, vector: Value, lane: Value, index: Value) -> Value {
        let (numbers, last) = (self.lanes.integers(), self.lanes.count() as u64 - 1);
        let mask = match self.build.function.bits(index) {
            Some(index) => self
                .build
                .known_vector(numbers, (0..=last).map(|at| u64::from(at == index & last).wrapping_neg())),
            None => {
                let wrapped = self.build.binary_with(And, index, last);
                let narrow = self.build.convert(Trunc, wrapped, numbers.lane());
                let (wanted, own) =
                    (self.build.on_lanes(Splat, numbers, &[narrow]), self.build.known_vector(numbers, 0..));
                self.build.icmp_lanes(IntCond::Eq, numbers, wanted, own)
            }
        };
        let everywhere = self.build.on_lanes(Splat, self.lanes, &[lane]);
        self.build.on_lanes(VSelect, self.lanes, &[mask, everywhere, vector])
    }

    /// Halves the lanes by dropping every other, or doubles them by interleaving, as often as it takes.
    fn resize(&mut self, opcode: Opcode, mut from: Lanes, mut vector: Value) -> Value {
        let zero = self.build.constant(Type::V128, 0);
        while from.bytes() > self.lanes.bytes() {
            from = Lanes::of_bytes(from.bytes() / 2, Type::V128);
            vector = self.build.shuffle(from, [vector, zero], |lane| 2 * lane);
        }
        while from.bytes() < self.lanes.bytes() {
            let (source, start) = self.lanes_slid_down(from, vector).unwrap_or((vector, 0));
            let high =
                if opcode == VZExt { zero } else { On { build: self.build, lanes: from }.negative(source) };
            vector =
                self.build.shuffle(from, [source, high], |lane| start + lane / 2 + lane % 2 * from.count());
            from = Lanes::of_bytes(2 * from.bytes(), Type::V128);
        }
        vector
    }

    /// If the low half of `vector` is the high half of another: that, and the lane where it starts.
    fn lanes_slid_down(&self, lanes: Lanes, vector: Value) -> Option<(Value, usize)> {
        let (data, args) =
            self.build.function.operation(vector).filter(|(data, _)| data.opcode == Opcode::Shuffle)?;
        let bytes = Shuffle::read(self.build.function, data, args).in_bytes(1)?;
        bytes.indices[..8].iter().copied().eq(8..16).then_some((bytes.sources[0], lanes.count() / 2))
    }

    /// Between floats and narrow integers, by way of 32 bits.
    fn convert(&mut self, data: InstData, from: Lanes, vector: Value) -> Option<Value> {
        let (words, is_unchecked) = (Lanes::I32x4, !data.promises.is_empty());
        match data.opcode {
            VSiToFp | VUiToFp if from.bytes() < 4 => {
                let wide = self.build.convert_lanes(
                    if data.opcode == VSiToFp { VSExt } else { VZExt },
                    from,
                    vector,
                    words,
                );
                Some(self.build.convert_lanes(VSiToFp, words, wide, self.lanes))
            }
            VFpToSi | VFpToUi if self.lanes.bytes() < 4 && is_unchecked => {
                let wide = InstData::on_lanes(VFpToSi, words, Detail::From(from)).promising(data.promises);
                let wide = self.build.value(wide, &[vector]);
                Some(self.build.convert_lanes(VTrunc, words, wide, self.lanes))
            }
            _ => None,
        }
    }
}
