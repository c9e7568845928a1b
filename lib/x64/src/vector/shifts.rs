//! Shifts of lanes. The hardware has none for bytes, and no arithmetic one for 64 bits.

use super::On;
use crate::ops::Op::*;
use xlower_codegen::vector::{splatted, uniform};
use xlower_ir::{InstData, Lanes, Opcode, Promises, Type, Value};

/// A count that is the same for every lane, and below their width.
#[derive(Clone, Copy)]
enum Count {
    Known(u8),
    /// An `i32`.
    In(Value),
}

impl On<'_, '_> {
    pub(super) fn shift(&mut self, data: InstData, a: Value, counts: Value) -> Option<Value> {
        let (lanes, build) = (self.lanes, &mut self.e.build);
        let (last, is_wrapped) =
            (u64::from(lanes.lane().bits() - 1), data.promises.contains(Promises::UNCHECKED));
        if data.opcode == Opcode::VAShr && matches!(lanes.lane(), Type::I8 | Type::I64) {
            return Some(self.shift_sign_in(data, a, counts));
        }
        if let Some(count) = uniform(build.function, lanes, counts) {
            return Some(self.shift_all(data.opcode, a, Count::Known((count & last) as u8)));
        }
        if let Some(count) = splatted(build.function, lanes, counts) {
            let word = build.convert(
                if lanes.bytes() == 8 { Opcode::Trunc } else { Opcode::ZExt },
                count,
                Type::I32,
            );
            let count = if is_wrapped { word } else { build.binary_with(Opcode::And, word, last) };
            return Some(self.shift_all(data.opcode, a, Count::In(count)));
        }
        if self.has_avx2 && lanes.bytes() >= 4 {
            let counts =
                if is_wrapped { counts } else { build.on_lanes_with(Opcode::And, lanes, counts, last) };
            let op = match (data.opcode, lanes.lane()) {
                (Opcode::VShl, Type::I32) => Vpsllvd,
                (Opcode::VShl, _) => Vpsllvq,
                (Opcode::VLShr, Type::I32) => Vpsrlvd,
                (Opcode::VLShr, _) => Vpsrlvq,
                _ => Vpsravd,
            };
            return Some(self.op(op, &[a, counts]));
        }
        let known = build.function.contents(counts).filter(|_| data.opcode == Opcode::VShl)?;
        let powers = build.known_vector(lanes, known.lanes(lanes).map(|count| 1 << (count & last)));
        Some(build.on_lanes(Opcode::Mul, lanes, &[a, powers]))
    }

    /// After a logical shift, subtracting the sign bit where it now is extends it.
    fn shift_sign_in(&mut self, data: InstData, a: Value, counts: Value) -> Value {
        let (lanes, build) = (self.lanes, &mut self.e.build);
        let (logical, sign) = (InstData { opcode: Opcode::VLShr, ..data }, lanes.lane().sign_bit());
        let signs = match build.function.contents(counts) {
            Some(known) => build.known_vector(
                lanes,
                known.lanes(lanes).map(|count| sign >> (count % u64::from(lanes.lane().bits()))),
            ),
            None => {
                let signs = build.uniform(lanes, sign);
                build.value(logical, &[signs, counts])
            }
        };
        let shifted = build.value(logical, &[a, counts]);
        let flipped = build.on_lanes(Opcode::Xor, lanes, &[shifted, signs]);
        build.on_lanes(Opcode::Sub, lanes, &[flipped, signs])
    }

    fn shift_all(&mut self, opcode: Opcode, a: Value, count: Count) -> Value {
        let (by_immediate, by_register) = match (opcode, self.lanes.bytes()) {
            (Opcode::VShl, ..=2) => (PsllwImm, Psllw),
            (Opcode::VShl, 4) => (PslldImm, Pslld),
            (Opcode::VShl, _) => (PsllqImm, Psllq),
            (Opcode::VLShr, ..=2) => (PsrlwImm, Psrlw),
            (Opcode::VLShr, 4) => (PsrldImm, Psrld),
            (Opcode::VLShr, _) => (PsrlqImm, Psrlq),
            (_, 2) => (PsrawImm, Psraw),
            _ => (PsradImm, Psrad),
        };
        let shifted = match count {
            Count::Known(count) => self.with(by_immediate, &[a], count),
            Count::In(count) => {
                let count = self.on(Lanes::I32x4).op(MovdIn, &[count]);
                self.op(by_register, &[a, count])
            }
        };
        if self.lanes.bytes() > 1 {
            return shifted;
        }
        // Each byte drops what came in from its neighbour.
        let build = &mut self.e.build;
        let kept = match count {
            Count::Known(count) => {
                build.uniform(self.lanes, if opcode == Opcode::VShl { 0xff << count } else { 0xff >> count })
            }
            Count::In(count) => {
                let (ones, count) =
                    (build.constant(Type::I8, 0xff), build.convert(Opcode::Trunc, count, Type::I8));
                let kept = build.binary(opcode.of_one_lane().expect("it is a shift"), ones, count);
                build.on_lanes(Opcode::Splat, self.lanes, &[kept])
            }
        };
        self.op(Pand, &[shifted, kept])
    }
}
