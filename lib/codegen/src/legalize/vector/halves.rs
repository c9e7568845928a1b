//! An operation on 256 bits as operations on 128.

use smallvec::SmallVec;
use xlower_ir::Opcode::*;
use xlower_ir::{Attr, Builder, Detail, InstData, IntCond, Lanes, Opcode, Type, Value};

/// For an operation that names lanes. Gives `None` if it has 128 bits already.
pub fn in_halves(build: &mut Builder, data: InstData, args: &[Value]) -> Option<Value> {
    let Attr::Lanes(lanes, detail) = data.attr else { return None };
    if lanes.ty() == Type::V128 && data.operand_lanes()?.ty() == Type::V128 {
        return None;
    }
    let (short, count) = (lanes.short(), lanes.short().count());
    let narrowed = InstData::on_lanes(data.opcode, short, detail).promising(data.promises);
    let halves = match (data.opcode, detail) {
        (_, Detail::From(from)) => return Some(convert(build, data, from, args[0], lanes)),
        (_, Detail::Combine(combine)) => {
            let halves = both(build, args[0]);
            let combined = build.on_lanes(combine, short, &halves);
            return Some(build.value(narrowed, &[combined]));
        }
        (Bitmask, _) => {
            let [low, high] = both(build, args[0]).map(|half| build.value(narrowed, &[half]));
            let raised = build.binary_with(Shl, high, count as u64);
            return Some(build.binary(Or, low, raised));
        }
        (Extract, _) => {
            let half = match build.function.bits(args[1]) {
                Some(index) => build.half(args[0], index as usize / count % 2),
                None => {
                    let ([low, high], is_high) =
                        (both(build, args[0]), is_in_high_half(build, args[1], count));
                    build.select(is_high, high, low)
                }
            };
            return Some(build.value(narrowed, &[half, args[1]]));
        }
        (Insert, _) => {
            let mut halves = both(build, args[0]);
            let mut changed = |half| build.value(narrowed, &[half, args[1], args[2]]);
            let [low, high] = halves.map(&mut changed);
            match build.function.bits(args[2]).map(|index| index as usize / count % 2) {
                Some(side) => halves[side] = [low, high][side],
                None => {
                    let is_high = is_in_high_half(build, args[2], count);
                    halves = [build.select(is_high, halves[0], low), build.select(is_high, high, halves[1])];
                }
            }
            halves
        }
        (Splat, _) => [build.value(narrowed, args); 2],
        (Opcode::Vector, _) => [0, count].map(|start| build.value(narrowed, &args[start..][..count])),
        (Shuffle, _) => {
            let indices: Vec<usize> =
                args[2..].iter().filter_map(|&index| Some(build.function.bits(index)? as usize)).collect();
            let half = |build: &mut Builder, part: usize| build.half(args[part / 2], part % 2);
            [0, count].map(|start| build.shuffle_of_many(short, &indices[start..][..count], half))
        }
        _ => [0, 1].map(|side| {
            let operands: SmallVec<[Value; 3]> = args.iter().map(|&arg| build.half(arg, side)).collect();
            build.value(narrowed, &operands)
        }),
    };
    Some(build.concat(halves))
}

pub fn both(build: &mut Builder, vector: Value) -> [Value; 2] {
    [0, 1].map(|side| build.half(vector, side))
}

fn is_in_high_half(build: &mut Builder, index: Value, count: usize) -> Value {
    let bit = build.binary_with(And, index, count as u64);
    build.icmp_with(IntCond::Ne, bit, 0)
}

fn convert(build: &mut Builder, data: InstData, from: Lanes, source: Value, to: Lanes) -> Value {
    let (taken, given, zero) = (from.short().count(), to.short().count(), build.constant(Type::V128, 0));
    let sources = if from.ty() == Type::V256 { both(build, source) } else { [source, zero] };
    let narrowed =
        InstData::on_lanes(data.opcode, to.short(), Detail::From(from.short())).promising(data.promises);
    let mut starting_at = |start: usize| match start % taken {
        _ if start >= from.count() => zero,
        _ if data.opcode == VTrunc && from.ty() == Type::V256 => {
            let halved = Lanes::of_bytes(from.bytes() / 2, Type::V128);
            let even = build.shuffle(halved, sources, |lane| 2 * lane);
            if halved == to.short() { even } else { build.convert_lanes(VTrunc, halved, even, to.short()) }
        }
        0 if given > taken && from.ty() == Type::V256 => {
            let parts = sources.map(|half| build.value(narrowed, &[half]));
            build.shuffle(
                to.short(),
                parts,
                |lane| if lane / taken == 1 { given + lane - taken } else { lane },
            )
        }
        0 => build.value(narrowed, &[sources[start / taken]]),
        skipped => {
            let rest =
                build.shuffle(from.short(), [sources[start / taken]; 2], |lane| (lane + skipped) % taken);
            build.value(narrowed, &[rest])
        }
    };
    if to.ty() == Type::V128 {
        return starting_at(0);
    }
    let halves = [0, given].map(starting_at);
    build.concat(halves)
}
