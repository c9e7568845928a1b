//! The meaning of every operation on vectors. Most do to each lane what the scalar operation does.

use super::{Outcome, evaluate};
use crate::{Attr, Detail, InstData, Lanes, Opcode, TrapCause, Type, Vector};

/// Evaluates a verified instruction that [`Opcode::is_for_vectors`], whatever it promises.
pub fn evaluate_vector(inst: InstData, args: &[Vector]) -> Result<Vector, TrapCause> {
    let Attr::Lanes(lanes, detail) = inst.attr else {
        let skipped = if inst.opcode == Opcode::HighHalf { 2 } else { 0 };
        let words = |half: &Vector| half.lanes(Lanes::I64x4).skip(skipped).take(2);
        return Ok(Vector::from_lanes(Lanes::I64x4, args.iter().flat_map(words)));
    };
    let (count, scalar) = (lanes.count(), |bits| Vector::of_constant(Type::I64, bits));
    let index = |position: usize| args[position].first_word() as usize % count;
    let each = |lane: &dyn Fn(usize) -> u64| Vector::from_lanes(lanes, (0..count).map(lane));
    let at = |position: usize, lane| args[position].lane(lanes, lane);
    Ok(match (inst.opcode, detail) {
        (Opcode::VAnd, _) => each(&|lane| at(0, lane) & at(1, lane)),
        (Opcode::VOr, _) => each(&|lane| at(0, lane) | at(1, lane)),
        (Opcode::VXor, _) => each(&|lane| at(0, lane) ^ at(1, lane)),
        (Opcode::VSelect, _) => each(&|lane| at(0, lane) & at(1, lane) | !at(0, lane) & at(2, lane)),
        (Opcode::SAddSat | Opcode::UAddSat | Opcode::SSubSat | Opcode::USubSat, _) => {
            each(&|lane| saturate(inst.opcode, lanes.lane(), at(0, lane), at(1, lane)))
        }
        (Opcode::Splat, _) => each(&|_| args[0].first_word()),
        (Opcode::Vector, _) => each(&|lane| args[lane].first_word()),
        (Opcode::Extract, _) => scalar(at(0, index(1))),
        (Opcode::Insert, _) => {
            each(&|lane| if lane == index(2) { args[1].first_word() } else { at(0, lane) })
        }
        (Opcode::Shuffle, _) => {
            each(&|lane| at(args[2 + lane].first_word() as usize / count, index(2 + lane)))
        }
        (Opcode::Bitmask, _) => {
            scalar((0..count).map(|lane| at(0, lane) >> (lanes.lane().bits() - 1) << lane).sum())
        }
        (_, Detail::Combine(opcode)) => {
            let (combine, mut left) =
                (InstData::new(opcode, lanes.lane()), args[0].lanes(lanes).collect::<Vec<_>>());
            while left.len() > 1 {
                let high = left.split_off(left.len() / 2);
                left = left
                    .iter()
                    .zip(high)
                    .map(|(&a, b)| on_lane(combine, &[a, b]))
                    .collect::<Result<_, _>>()?;
            }
            scalar(left[0])
        }
        _ => {
            let (one, from) =
                inst.of_one_lane().zip(inst.operand_lanes()).expect("the rest work lane by lane");
            let lane =
                |lane| on_lane(one, &[args[0].lane(from, lane), args[args.len() - 1].lane(from, lane)]);
            Vector::from_lanes(lanes, (0..count.min(from.count())).map(lane).collect::<Result<Vec<_>, _>>()?)
        }
    })
}

/// A comparison that holds sets every bit.
fn on_lane(inst: InstData, args: &[u64]) -> Result<u64, TrapCause> {
    match evaluate(inst, args) {
        Some(Outcome::Value(holds)) if matches!(inst.opcode, Opcode::ICmp | Opcode::FCmp) => {
            Ok(holds.wrapping_neg())
        }
        Some(Outcome::Value(bits)) => Ok(bits),
        Some(Outcome::Trap(cause)) => Err(cause),
        _ => unreachable!("a lane has one result"),
    }
}

fn saturate(opcode: Opcode, ty: Type, a: u64, b: u64) -> u64 {
    let (signed, half) = (|bits| i128::from(ty.sign_extend(bits)), i128::from(ty.sign_bit()));
    match opcode {
        Opcode::SAddSat => (signed(a) + signed(b)).clamp(-half, half - 1) as u64,
        Opcode::SSubSat => (signed(a) - signed(b)).clamp(-half, half - 1) as u64,
        Opcode::UAddSat => a.saturating_add(b).min(ty.mask()),
        _ => a.saturating_sub(b),
    }
}
