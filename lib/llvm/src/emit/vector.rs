//! Vectors of any number of lanes, in terms of LIR's two sizes.

use super::{Emitter, Parts};
use smallvec::{SmallVec, smallvec};
use xlower_ir::{Address, Builder, Detail, InstData, Lanes, Opcode, Order, Promises, Type, Value};

/// One `v128` if that is enough, and else as many `v256` as it takes. The lanes past `count` may hold anything.
#[derive(Clone)]
pub struct Packed {
    pub lanes: Lanes,
    pub count: usize,
    pub parts: Parts,
}

/// A pointer is an `i64` there. An `i1` is a lane with every bit set or none, and as wide as fills 128 bits.
pub fn packed_lanes(lane: Type, count: usize) -> Lanes {
    let lane = match lane {
        Type::I1 => Lanes::of_bytes((16 / count.next_power_of_two()).max(1), Type::V128).lane(),
        Type::Ptr => Type::I64,
        _ => lane,
    };
    Lanes::new(lane, if lane.bytes() as usize * count <= 16 { Type::V128 } else { Type::V256 })
}

/// The accesses that cover so many bytes, fewer than 16: each as a lane, with its index.
fn pieces(bytes: usize) -> impl Iterator<Item = (Lanes, usize)> {
    let sizes = [8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0);
    sizes.map(move |size| (Lanes::of_bytes(size, Type::V128), bytes / (2 * size) * 2))
}

/// Gives a lane whose source is open one that goes on as the others do, since targets know the regular shuffles.
fn fill_in(wanted: &[Option<usize>], count: usize) -> SmallVec<[usize; 32]> {
    let first = wanted.iter().flatten().next().copied().unwrap_or(0);
    let is_used = |index: &usize| wanted.iter().flatten().any(|used| used / count == index / count);
    let mut indices = SmallVec::<[usize; 32]>::new();
    for lane in 0..count {
        let guess = match indices[..] {
            [.., before, _, last, _] => (2 * last).wrapping_sub(before),
            [.., last] => last + 1,
            [] => first / count * count,
        };
        let guess = Some(guess).filter(is_used).unwrap_or(first / count * count + guess % count);
        indices.push(wanted.get(lane).copied().flatten().unwrap_or(guess));
    }
    indices
}

impl Emitter<'_> {
    pub fn lane(&mut self, vector: &Packed, index: usize) -> Value {
        self.build.extract(
            vector.lanes,
            vector.parts[index / vector.lanes.count()],
            index % vector.lanes.count(),
        )
    }

    pub fn vector(&mut self, lanes: Lanes, items: &[Value]) -> Packed {
        let part =
            |items: &[Value]| match items.iter().map(|&item| self.known(item)).collect::<Option<Vec<_>>>() {
                Some(known) => self.build.known_vector(lanes, known.into_iter().cycle()),
                None => {
                    let padding = std::iter::repeat(self.build.constant(lanes.lane(), 0));
                    let args: Vec<Value> = items.iter().copied().chain(padding).take(lanes.count()).collect();
                    self.build.on_lanes(Opcode::Vector, lanes, &args)
                }
            };
        Packed { lanes, count: items.len(), parts: items.chunks(lanes.count()).map(part).collect() }
    }

    pub fn splat(&mut self, lanes: Lanes, count: usize, scalar: Value) -> Packed {
        let part = match self.known(scalar) {
            Some(bits) => self.build.uniform(lanes, bits),
            None => self.build.on_lanes(Opcode::Splat, lanes, &[scalar]),
        };
        Packed { lanes, count, parts: smallvec![part; count.div_ceil(lanes.count())] }
    }

    /// Applies an operation to each part of operands that have the same shape.
    pub fn on_parts(&mut self, opcode: Opcode, detail: Detail, operands: &[&Packed]) -> Packed {
        let (lanes, count) = (operands[0].lanes, operands[0].count);
        let data = InstData::on_lanes(opcode, lanes, detail);
        // LLVM's shifts give poison for counts that are out of range.
        let data = data.promising(Promises::UNCHECKED & data.opcode.info().promises);
        let part = |index| {
            self.build.value(data, &operands.iter().map(|operand| operand.parts[index]).collect::<Parts>())
        };
        Packed { lanes, count, parts: (0..operands[0].parts.len()).map(part).collect() }
    }

    pub fn on_pair(&mut self, opcode: Opcode, a: &Packed, b: &Packed) -> Packed {
        self.on_parts(opcode, Detail::None, &[a, b])
    }

    pub fn on_parts_with(&mut self, opcode: Opcode, a: &Packed, bits: u64) -> Packed {
        let scalar = self.build.constant(a.lanes.lane(), bits);
        let b = self.splat(a.lanes, a.count, scalar);
        self.on_pair(opcode, a, &b)
    }

    /// `wanted` runs on through `sources`, whose lanes are `from`.
    pub fn shuffle(&mut self, from: Lanes, sources: &[Value], wanted: &[Option<usize>]) -> Packed {
        let lanes = packed_lanes(from.lane(), wanted.len());
        let unit = if lanes == from { lanes } else { lanes.short() };
        let source = |build: &mut Builder, number: usize| {
            if unit == from { sources[number] } else { build.half(sources[number / 2], number % 2) }
        };
        let mut units: Parts = wanted
            .chunks(unit.count())
            .map(|wanted| self.build.shuffle_of_many(unit, &fill_in(wanted, unit.count()), source))
            .collect();
        if unit != lanes {
            units = units.chunks(2).map(|pair| self.build.concat([pair[0], pair[pair.len() - 1]])).collect();
        }
        Packed { lanes, count: wanted.len(), parts: units }
    }

    pub fn convert_vector(&mut self, opcode: Opcode, vector: &Packed, lane: Type) -> Packed {
        let (from, to, count) = (vector.lanes, packed_lanes(lane, vector.count), vector.count);
        let convert = |build: &mut Builder, from: Lanes, part: Value, to: Lanes| {
            let data = InstData::on_lanes(opcode, to, Detail::From(from));
            build.value(data.promising(Promises::UNCHECKED & data.opcode.info().promises), &[part])
        };
        if count.min(to.count()) > from.count() {
            let narrowed: Parts =
                vector.parts.iter().map(|&part| convert(&mut self.build, from, part, to.short())).collect();
            let place = |lane| Some(lane / from.count() * to.short().count() + lane % from.count());
            return self.shuffle(to.short(), &narrowed, &(0..count).map(place).collect::<Vec<_>>());
        }
        let part = |start: usize| {
            let (mut part, mut from, mut skipped) =
                (vector.parts[start / from.count()], from, start % from.count());
            if from.ty() == Type::V256 && to.count() < from.count() {
                (part, from) = (self.build.half(part, skipped / from.short().count()), from.short());
                skipped %= from.count();
            }
            if skipped > 0 {
                part = self.build.shuffle(from, [part; 2], |lane| (lane + skipped) % from.count());
            }
            convert(&mut self.build, from, part, to)
        };
        Packed { lanes: to, count, parts: (0..count).step_by(to.count()).map(part).collect() }
    }

    /// The same mask, with lanes as wide as these.
    pub fn resize_mask(&mut self, mask: &Packed, lanes: Lanes) -> Packed {
        let resized = match mask.lanes.bytes().cmp(&lanes.bytes()) {
            std::cmp::Ordering::Equal => mask.clone(),
            _ if mask.parts.iter().all(|&part| self.build.function.contents(part).is_some()) => {
                let to = lanes.integers();
                let lane = |lane| {
                    let truth = self.lane(mask, lane);
                    self.build
                        .constant(to.lane(), self.known(truth).map_or(0, |bits| (bits & 1).wrapping_neg()))
                };
                let items: Vec<Value> = (0..mask.count).map(lane).collect();
                self.vector(to, &items)
            }
            order => {
                let integers = Packed { lanes: mask.lanes.integers(), ..mask.clone() };
                self.convert_vector(
                    if order.is_lt() { Opcode::SExt } else { Opcode::Trunc },
                    &integers,
                    lanes.integers().lane(),
                )
            }
        };
        Packed { lanes, ..resized }
    }

    /// An `i64` with the top bit of each of at most 64 lanes.
    pub fn bitmask(&mut self, vector: &Packed) -> Value {
        let mut all = self.build.constant(Type::I64, 0);
        for (&part, start) in vector.parts.iter().zip((0..).step_by(vector.lanes.count())) {
            let bits = self.build.on_lanes(Opcode::Bitmask, vector.lanes, &[part]);
            let wide = self.cast(Opcode::ZExt, bits, Type::I64);
            let placed = self.op_with(Opcode::Shl, wide, start);
            all = self.op(Opcode::Or, all, placed);
        }
        let is_full = vector.count.is_multiple_of(vector.lanes.count());
        if is_full { all } else { self.op_with(Opcode::And, all, (1 << vector.count) - 1) }
    }

    /// For an operation on integers, where the order does not matter.
    pub fn reduce(&mut self, combine: Opcode, vector: &Packed) -> Value {
        let (lanes, ty, mut parts) = (vector.lanes, vector.lanes.lane(), vector.parts.clone());
        let filled = vector.count % lanes.count();
        if filled > 0 {
            let neutral = match combine {
                Opcode::Mul => 1,
                Opcode::And | Opcode::UMin => ty.mask(),
                Opcode::SMin => ty.sign_bit() - 1,
                Opcode::SMax => ty.sign_bit(),
                _ => 0,
            };
            let (is_filled, last) =
                (self.build.known_vector(lanes, std::iter::repeat_n(u64::MAX, filled)), parts.len() - 1);
            let neutral = self.build.uniform(lanes, neutral);
            parts[last] = self.build.on_lanes(Opcode::Select, lanes, &[is_filled, parts[last], neutral]);
        }
        let all = parts.into_iter().reduce(|a, b| self.build.on_lanes(combine, lanes, &[a, b]));
        self.build.reduce(combine, lanes, all.expect("a vector has a part"))
    }

    /// Reads exactly so many bytes into a `ty`.
    pub fn load_vector(&mut self, ty: Type, bytes: usize, order: Order, at: Address) -> Value {
        let beyond = |offset: usize| Address { offset: at.offset + offset as i32, ..at };
        if bytes >= ty.bytes() as usize {
            return self.read(Opcode::Load, ty, order, at, &[]);
        }
        if ty == Type::V256 {
            let halves = [0, 16]
                .map(|start| self.load_vector(Type::V128, bytes.saturating_sub(start), order, beyond(start)));
            return self.build.concat(halves);
        }
        pieces(bytes).fold(self.build.constant(ty, 0), |vector, (lanes, index)| {
            let piece = self.read(Opcode::Load, lanes.lane(), order, beyond(index * lanes.bytes()), &[]);
            self.build.insert(lanes, vector, piece, index)
        })
    }

    /// Writes the first so many bytes of a vector.
    pub fn store_vector(&mut self, vector: Value, bytes: usize, order: Order, at: Address) {
        let beyond = |offset: usize| Address { offset: at.offset + offset as i32, ..at };
        if bytes >= self.ty(vector).bytes() as usize {
            return self.write(order, at, vector);
        }
        if self.ty(vector) == Type::V256 {
            return (0..2).for_each(|side| {
                let half = self.build.half(vector, side);
                self.store_vector(half, bytes.saturating_sub(16 * side), order, beyond(16 * side));
            });
        }
        for (lanes, index) in pieces(bytes) {
            // As a float, the first lane is stored straight from its register.
            let piece =
                self.build.extract(if lanes.bytes() == 8 { Lanes::F64x2 } else { lanes }, vector, index);
            self.write(order, beyond(index * lanes.bytes()), piece);
        }
    }
}
