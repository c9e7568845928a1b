//! The instructions for operations on vectors. What is left out here, shared code expands.

use crate::ops::Op::{self, *};
use xlower_codegen::Expander;
use xlower_codegen::vector::{Shuffle, by_insertion, complemented, uniform};
use xlower_ir::{Attr, Detail, FloatCond, InstData, IntCond, Lanes, Opcode, Promises, Type, Value};

/// The operations that are one instruction.
fn direct(opcode: Opcode, lanes: Lanes, detail: Detail) -> Option<Op> {
    let keeps_size = matches!(detail, Detail::From(from) if from.bytes() == lanes.bytes());
    Some(match (opcode, detail) {
        (Opcode::VAdd, _) => VAdd,
        (Opcode::VSub, _) => VSub,
        (Opcode::VAnd, _) => VAnd,
        (Opcode::VOr, _) => VOrr,
        (Opcode::VXor, _) => VEor,
        (Opcode::VSelect, _) => Bsl,
        (Opcode::VAbs, _) => VAbs,
        (Opcode::SAddSat, _) => Sqadd,
        (Opcode::UAddSat, _) => Uqadd,
        (Opcode::SSubSat, _) => Sqsub,
        (Opcode::USubSat, _) => Uqsub,
        (Opcode::VFAdd, _) => VFadd,
        (Opcode::VFSub, _) => VFsub,
        (Opcode::VFMul, _) => VFmul,
        (Opcode::VFDiv, _) => VFdiv,
        (Opcode::VFNeg, _) => VFneg,
        (Opcode::VFAbs, _) => VFabs,
        (Opcode::VSqrt, _) => VFsqrt,
        (Opcode::VFpExt, _) => Fcvtl,
        (Opcode::VFpTrunc, _) => Fcvtn,
        (Opcode::VSiToFp, _) if keeps_size => VScvtf,
        (Opcode::VUiToFp, _) if keeps_size => VUcvtf,
        (Opcode::VFpToSi, _) if keeps_size => VFcvtzs,
        (Opcode::VFpToUi, _) if keeps_size => VFcvtzu,
        (_, Detail::IntCond(IntCond::Eq)) => Cmeq,
        (_, Detail::IntCond(IntCond::Sgt)) => Cmgt,
        (_, Detail::IntCond(IntCond::Sge)) => Cmge,
        (_, Detail::IntCond(IntCond::Ugt)) => Cmhi,
        (_, Detail::IntCond(IntCond::Uge)) => Cmhs,
        (_, Detail::FloatCond(FloatCond::Oeq)) => Fcmeq,
        (_, Detail::FloatCond(FloatCond::Ogt)) => Fcmgt,
        (_, Detail::FloatCond(FloatCond::Oge)) => Fcmge,
        _ if lanes.bytes() == 8 => return None,
        (Opcode::VMul, _) => VMul,
        (Opcode::VSMin, _) => Smin,
        (Opcode::VSMax, _) => Smax,
        (Opcode::VUMin, _) => Umin,
        (Opcode::VUMax, _) => Umax,
        (Opcode::VClz, _) => VClz,
        (_, Detail::Combine(Opcode::Add)) => Addv,
        (_, Detail::Combine(Opcode::SMin)) => Sminv,
        (_, Detail::Combine(Opcode::SMax)) => Smaxv,
        (_, Detail::Combine(Opcode::UMin)) => Uminv,
        (_, Detail::Combine(Opcode::UMax)) => Umaxv,
        _ => return None,
    })
}

pub fn lower(e: &mut Expander, data: InstData, args: &[Value]) -> Option<Value> {
    let Attr::Lanes(lanes, detail) = data.attr else { return None };
    let (function, a, b) = (&*e.build.function, args[0], args[args.len().min(2) - 1]);
    let index = function.bits(args[args.len() - 1]).map(|index| index as usize % lanes.count());
    let is_float = lanes.lane().is_float();
    Some(match (data.opcode, detail) {
        (Opcode::VAnd, _) if let Some(cleared) = complemented(function, a) => {
            op(e, VBic, lanes, &[b, cleared])
        }
        (Opcode::VAnd, _) if let Some(cleared) = complemented(function, b) => {
            op(e, VBic, lanes, &[a, cleared])
        }
        (Opcode::VXor, _) if function.bits(b) == Some(u64::MAX) => op(e, VNot, lanes, &[a]),
        (opcode, _) if let Some(direct) = direct(opcode, lanes, detail) => {
            let vector = op(e, direct, lanes, args);
            if opcode == Opcode::Reduce { e.build.extract(lanes, vector, 0) } else { vector }
        }
        (_, Detail::IntCond(cond @ (IntCond::Sle | IntCond::Ule))) => {
            e.build.icmp_lanes(cond.swapped(), lanes, b, a)
        }
        (Opcode::VShl | Opcode::VLShr | Opcode::VAShr, _) => shift(e, data, lanes, a, b),
        (Opcode::VPopcount, _) => {
            let narrower = [Lanes::I8x16, Lanes::I16x8, Lanes::I32x4]
                .into_iter()
                .filter(|own| own.bytes() < lanes.bytes());
            narrower.fold(op(e, VCnt, lanes, &[a]), |counts, own| op(e, Uaddlp, own, &[counts]))
        }
        (Opcode::Splat, _) => {
            on_element(e, if is_float { DupLane } else { DupIn }, Type::V128, lanes, args, 0)
        }
        (Opcode::Insert, _) => {
            on_element(e, if is_float { InsLane } else { InsIn }, Type::V128, lanes, &[a, b], index?)
        }
        (Opcode::Extract, _) => {
            let mover = if is_float {
                DupLane
            } else if lanes.bytes() == 8 {
                UmovX
            } else {
                UmovW
            };
            on_element(e, mover, lanes.lane(), lanes, &[a], index?)
        }
        (Opcode::Vector, _) => by_insertion(&mut e.build, lanes, args),
        (Opcode::Shuffle, _) => shuffle(e, &Shuffle::read(function, data, args))?,
        _ => return None,
    })
}

fn op(e: &mut Expander, op: Op, lanes: Lanes, args: &[Value]) -> Value {
    e.native(op, Type::V128, lanes, args, None)
}

/// The lowest bit that is set gives the size of a lane, and those above it the index.
fn on_element(e: &mut Expander, op: Op, ty: Type, lanes: Lanes, args: &[Value], index: usize) -> Value {
    e.native(op, ty, lanes, args, Some(((2 * index + 1) * lanes.bytes()) as u8))
}

/// With counts in a register there are only shifts to the left, by signed counts.
fn shift(e: &mut Expander, data: InstData, lanes: Lanes, a: Value, counts: Value) -> Value {
    let (bits, is_left, is_signed) =
        (lanes.lane().bits() as u8, data.opcode == Opcode::VShl, data.opcode == Opcode::VAShr);
    let (shifter, field) = match uniform(e.build.function, lanes, counts).map(|count| count as u8 % bits) {
        Some(0) => return a,
        Some(count) if is_left => (VShl, bits + count),
        Some(count) => (if is_signed { Sshr } else { Ushr }, 2 * bits - count),
        None => {
            let wrapped = match data.promises.contains(Promises::UNCHECKED) {
                true => counts,
                false => e.build.on_lanes_with(Opcode::And, lanes, counts, (bits - 1).into()),
            };
            let leftward = if is_left { wrapped } else { op(e, VNeg, lanes, &[wrapped]) };
            return op(e, if is_signed { Sshl } else { Ushl }, lanes, &[a, leftward]);
        }
    };
    e.native(shifter, Type::V128, lanes, &[a], Some(field))
}

fn shuffle(e: &mut Expander, shuffle: &Shuffle) -> Option<Value> {
    let (lanes, first) = (shuffle.lanes, shuffle.indices[0]);
    if shuffle.matches(|lane| lane).is_some() {
        return None;
    }
    if shuffle.indices.iter().all(|&index| index == first) {
        return Some(on_element(e, DupLane, Type::V128, lanes, &shuffle.sources[..1], first));
    }
    if let Some((sources, skipped)) = shuffle.slides() {
        return Some(e.native(Ext, Type::V128, lanes, &sources, Some(skipped)));
    }
    let known = [
        (Zip1, shuffle.interleaves(0)),
        (Zip2, shuffle.interleaves(1)),
        (Uzp1, shuffle.matches(|lane| 2 * lane)),
        (Uzp2, shuffle.matches(|lane| 2 * lane + 1)),
    ];
    if let Some((known, sources)) = known.into_iter().find_map(|(op, sources)| Some((op, sources?))) {
        return Some(op(e, known, lanes, &sources));
    }
    // A byte whose index is past the table comes out as zero.
    let bytes = shuffle.in_bytes(1)?;
    let [low, high] = [0, 1].map(|side| {
        let table = e
            .build
            .known_vector(Lanes::I8x16, bytes.indices.iter().map(|&index| (index ^ (16 * side)) as u64));
        op(e, Tbl, lanes, &[shuffle.sources[side], table])
    });
    Some(if shuffle.has_one_source() { low } else { op(e, VOrr, lanes, &[low, high]) })
}
