//! Shuffles. Those that one instruction can do come first, and then ways to do any.

use super::On;
use crate::ops::Op::*;
use xlower_codegen::vector::{Shuffle, is_mask};
use xlower_ir::{InstData, Lanes, Opcode, Type, Value};

pub(super) fn lower(on: &mut On, data: InstData, args: &[Value]) -> Option<Value> {
    let shuffle = Shuffle::read(on.e.build.function, data, args);
    if shuffle.matches(|lane| lane).is_some() {
        return None;
    }
    let on = &mut on.on(shuffle.lanes);
    if shuffle.lanes.ty() == Type::V256 {
        return on.wide_shuffle(&shuffle);
    }
    Some(on.known_shuffle(&shuffle).unwrap_or_else(|| {
        match (shuffle.has_one_source(), shuffle.lanes.bytes()) {
            (false, _) => shuffle.by_source(&mut on.e.build),
            (true, _) if on.has_avx2 => on.by_table(&shuffle),
            (true, 2) => on.any_words(&shuffle),
            (true, _) => on.any_bytes(&shuffle),
        }
    }))
}

/// Four indices of two bits each.
fn immediate(indices: &[usize]) -> u8 {
    indices.iter().rev().fold(0, |bits, &index| bits << 2 | (index % 4) as u8)
}

impl On<'_, '_> {
    fn known_shuffle(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let (size, words) = (self.lanes.bytes().ilog2() as usize, shuffle.in_bytes(4));
        if let Some(words) = words.as_ref().filter(|words| words.has_one_source()) {
            return Some(self.with(Pshufd, &words.sources[..1], immediate(&words.indices)));
        }
        let unpacks =
            [[Punpcklbw, Punpcklwd, Punpckldq, Punpcklqdq], [Punpckhbw, Punpckhwd, Punpckhdq, Punpckhqdq]];
        if let Some((half, sources)) = (0..2).find_map(|half| Some((half, shuffle.interleaves(half)?))) {
            return Some(self.op(unpacks[half][size], &sources));
        }
        if let Some(Shuffle { sources, indices, .. }) = &words {
            let sides: [usize; 4] = std::array::from_fn(|lane| indices[lane] / 4);
            let is_blend = self.has_avx2 && (0..4).all(|lane| indices[lane] % 4 == lane);
            return (sides[0] == sides[1] && sides[2] == sides[3] && !is_blend)
                .then(|| self.with(Shufps, &[sources[sides[0]], sources[sides[2]]], immediate(indices)));
        }
        if let Some(sources) = shuffle.matches(|lane| 2 * lane) {
            return Some(self.even_lanes(sources));
        }
        let ([first, second], skipped) = shuffle.slides()?;
        if self.has_avx2 {
            return Some(self.with(Palignr, &[second, first], skipped));
        }
        let parts = [self.with(PsrldqImm, &[first], skipped), self.with(PslldqImm, &[second], 16 - skipped)];
        Some(self.op(Por, &parts))
    }

    /// Packing saturates, so each pair of lanes is first made to fit in one.
    fn even_lanes(&mut self, sources: [Value; 2]) -> Value {
        let (is_bytes, pair) = (self.lanes.bytes() == 1, 2 * self.lanes.bytes());
        if sources.iter().all(|&source| is_mask(self.e.build.function, source, pair)) {
            return self.op(if is_bytes { Packsswb } else { Packssdw }, &sources);
        }
        let fitting = sources.map(|source| match self.e.build.function.bits(source) {
            Some(0) => source,
            _ if is_bytes => self.masked(Type::I16, source, 0xff),
            _ => {
                let raised = self.with(PslldImm, &[source], 16);
                self.with(PsradImm, &[raised], 16)
            }
        });
        self.op(if is_bytes { Packuswb } else { Packssdw }, &fitting)
    }

    /// Each byte comes from the same 128 bits.
    fn by_table(&mut self, shuffle: &Shuffle) -> Value {
        let bytes = shuffle.in_bytes(1).expect("no lane is narrower");
        let table =
            self.e.build.known_vector(bytes.lanes, bytes.indices.iter().map(|&index| index as u64 % 16));
        self.op(Pshufb, &[shuffle.sources[0], table])
    }

    /// A 16-bit lane moves only within its 64 bits, so those that cross come from a copy with the halves swapped.
    fn any_words(&mut self, shuffle: &Shuffle) -> Value {
        let (source, indices) = (shuffle.sources[0], &shuffle.indices);
        if indices.iter().all(|&index| index == indices[0]) {
            let half = self.with([Pshuflw, Pshufhw][indices[0] / 4], &[source], immediate(&indices[..4]));
            return self.with(Pshufd, &[half], immediate(&[indices[0] / 4 * 2; 4]));
        }
        let swapped = self.with(Pshufd, &[source], immediate(&[2, 3, 0, 1]));
        let [near, far] = [source, swapped].map(|vector| {
            let halves = [Pshuflw, Pshufhw].into_iter().zip(indices.chunks(4).map(immediate));
            let moving = halves.filter(|&(_, order)| order != immediate(&[0, 1, 2, 3]));
            moving.fold(vector, |vector, (op, order)| self.with(op, &[vector], order))
        });
        self.pick((0..8).map(|lane| indices[lane] / 4 == lane / 4), near, far)
    }

    /// The even bytes, and then the odd ones, each move with the 16-bit lane that holds them.
    fn any_bytes(&mut self, shuffle: &Shuffle) -> Value {
        let on = &mut self.on(Lanes::I16x8);
        let parts = [(0, PsrlwImm, 0xff), (1, PsllwImm, 0xff00)].map(|(parity, shift, mask)| {
            let index = |lane: usize| shuffle.indices[2 * lane + parity];
            let words = on.e.build.shuffle(Lanes::I16x8, shuffle.sources, |lane| index(lane) / 2);
            let (in_place, shifted) = (on.masked(Type::I16, words, mask), on.with(shift, &[words], 8));
            on.pick((0..8).map(|lane| index(lane) % 2 == parity), in_place, shifted)
        });
        on.op(Por, &parts)
    }

    fn pick(&mut self, takes_first: impl Iterator<Item = bool>, first: Value, second: Value) -> Value {
        let mask =
            self.e.build.known_vector(self.lanes, takes_first.map(|is_so| u64::from(is_so).wrapping_neg()));
        self.e.build.on_lanes(Opcode::Select, self.lanes, &[mask, first, second])
    }

    fn wide_shuffle(&mut self, shuffle: &Shuffle) -> Option<Value> {
        let (count, source) = (self.lanes.count(), shuffle.sources[0]);
        let stays_in_half =
            (0..count).all(|lane| 2 * (shuffle.indices[lane] % count) / count == 2 * lane / count);
        Some(match self.lanes.bytes() {
            ..4 if !stays_in_half => return None,
            _ if !shuffle.has_one_source() => shuffle.by_source(&mut self.e.build),
            8 => self.with(Vpermq, &[source], immediate(&shuffle.indices)),
            _ if stays_in_half => self.by_table(shuffle),
            _ => {
                let table =
                    self.e.build.known_vector(self.lanes, shuffle.indices.iter().map(|&index| index as u64));
                self.op(Vpermd, &[table, source])
            }
        })
    }
}
