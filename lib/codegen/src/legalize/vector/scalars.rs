//! The last resort: one lane at a time.

use crate::Expander;
use smallvec::SmallVec;
use xlower_ir::{Address, Builder, Detail, InstData, Lanes, Opcode, Type, Value};

type Values = SmallVec<[Value; 16]>;

/// For an operation on 128 bits that has no rewrite.
pub fn lane_by_lane(e: &mut Expander, data: InstData, args: &[Value]) -> Value {
    let data = match data.opcode {
        Opcode::VAnd | Opcode::VOr | Opcode::VXor => {
            InstData::on_lanes(data.opcode, Lanes::I64x2, Detail::None)
        }
        _ => data,
    };
    let lanes = data.lanes().expect("only a target with 256 bits keeps halves");
    let (count, build) = (lanes.count(), &mut e.build);
    let results: Values = match data.opcode {
        Opcode::Extract | Opcode::Splat | Opcode::Vector => {
            return through_memory(e, data.opcode, lanes, args);
        }
        Opcode::Shuffle => {
            let indices: SmallVec<[_; 16]> =
                args[2..].iter().filter_map(|&index| build.function.bits(index)).collect();
            indices
                .iter()
                .map(|&index| build.extract(lanes, args[index as usize / count], index as usize % count))
                .collect()
        }
        _ => {
            let from = data.operand_lanes().unwrap_or(lanes);
            let zero = build.constant(lanes.lane(), 0);
            (0..count)
                .map(|lane| if lane < from.count() { one_lane(build, data, args, lane) } else { zero })
                .collect()
        }
    };
    build.on_lanes(Opcode::Vector, lanes.of(build.function.ty(results[0])), &results)
}

fn one_lane(build: &mut Builder, data: InstData, args: &[Value], lane: usize) -> Value {
    let (scalar, from) = data.of_one_lane().zip(data.operand_lanes()).expect("every other has a rewrite");
    let operands: Values = args.iter().map(|&arg| build.extract(from, arg, lane)).collect();
    let result = build.value(scalar, &operands);
    if build.function.ty(result) == Type::I1 {
        build.convert(Opcode::SExt, result, from.integers().lane())
    } else {
        result
    }
}

fn through_memory(e: &mut Expander, opcode: Opcode, lanes: Lanes, args: &[Value]) -> Value {
    let (build, size) = (&mut e.build, lanes.bytes() as u16);
    let slot = *e.scratch.get_or_insert_with(|| {
        let first = build.function.first_inst(build.function.entry()).expect("a block is not empty");
        Builder::before(build.function, first).stack_slot(16, 16)
    });
    if opcode != Opcode::Extract {
        let placed = (0..16).step_by(size.into()).zip(args.iter().cycle());
        placed.for_each(|(offset, &lane)| build.store(Address::new(slot, offset), lane));
        return build.load(Type::V128, Address::new(slot, 0));
    }
    build.store(Address::new(slot, 0), args[0]);
    let last = lanes.count() as u64 - 1;
    let address = match build.function.bits(args[1]) {
        Some(index) => Address::new(slot, (index & last) as i32 * i32::from(size)),
        None => Address {
            base: slot,
            index: Some((build.binary_with(Opcode::And, args[1], last), size)),
            offset: 0,
        },
    };
    build.load(lanes.lane(), address)
}
