//! The instructions for operations on vectors, with SSE2 or with AVX2. What is left out here, shared code expands.

mod lanes;
mod shifts;
mod shuffle;

use crate::ops::Op::{self, *};
use crate::processor::Features;
use xlower_codegen::Expander;
use xlower_codegen::vector::{complemented, is_mask};
use xlower_ir::{Attr, Detail, FloatCond, InstData, IntCond, Lanes, Opcode, Promises, Type, Value};

/// The instruction for each kind of lane: 8, 16, 32 and 64 bits, `f32` and `f64`.
type ByLane = [Option<Op>; 6];

macro_rules! by_lane {
    (@one _) => { None };
    (@one $op:ident) => { Some($op) };
    ($($op:tt)*) => { [$(by_lane!(@one $op)),*] };
}

/// The operations that are one instruction.
#[rustfmt::skip]
fn direct(opcode: Opcode) -> ByLane {
    match opcode {
        Opcode::VAdd | Opcode::VFAdd => by_lane![Paddb   Paddw   Paddd  Paddq Addps  Addpd],
        Opcode::VSub | Opcode::VFSub => by_lane![Psubb   Psubw   Psubd  Psubq Subps  Subpd],
        Opcode::VMul | Opcode::VFMul => by_lane![_       Pmullw  Pmulld _     Mulps  Mulpd],
        Opcode::VFDiv                => by_lane![_       _       _      _     Divps  Divpd],
        Opcode::VSqrt                => by_lane![_       _       _      _     Sqrtps Sqrtpd],
        Opcode::VSMulHigh            => by_lane![_       Pmulhw  _      _     _      _],
        Opcode::VUMulHigh            => by_lane![_       Pmulhuw _      _     _      _],
        Opcode::VSMin                => by_lane![Pminsb  Pminsw  Pminsd _     _      _],
        Opcode::VSMax                => by_lane![Pmaxsb  Pmaxsw  Pmaxsd _     _      _],
        Opcode::VUMin                => by_lane![Pminub  Pminuw  Pminud _     _      _],
        Opcode::VUMax                => by_lane![Pmaxub  Pmaxuw  Pmaxud _     _      _],
        Opcode::VAbs                 => by_lane![Pabsb   Pabsw   Pabsd  _     _      _],
        Opcode::SAddSat              => by_lane![Paddsb  Paddsw  _      _     _      _],
        Opcode::UAddSat              => by_lane![Paddusb Paddusw _      _     _      _],
        Opcode::SSubSat              => by_lane![Psubsb  Psubsw  _      _     _      _],
        Opcode::USubSat              => by_lane![Psubusb Psubusw _      _     _      _],
        Opcode::VAnd                 => [Some(Pand); 6],
        Opcode::VOr                  => [Some(Por); 6],
        Opcode::VXor                 => [Some(Pxor); 6],
        _                            => [None; 6],
    }
}

/// Those of the tables that came after SSE2.
const NEWER: &[Op] = &[
    Pmulld, Pminsb, Pminsd, Pmaxsb, Pmaxsd, Pminuw, Pminud, Pmaxuw, Pmaxud, Pabsb, Pabsw, Pabsd, Pcmpeqq,
    Pcmpgtq,
];

/// An expander at work on these lanes.
struct On<'a, 'e> {
    e: &'a mut Expander<'e>,
    lanes: Lanes,
    has_avx2: bool,
}

pub fn lower(e: &mut Expander, data: InstData, args: &[Value]) -> Option<Value> {
    let has_avx2 = Features::AVX2.are_in(e.unit.target);
    let Attr::Lanes(lanes, detail) = data.attr else {
        return Some(On { e, lanes: Lanes::I64x4, has_avx2 }.halves(data.opcode, args));
    };
    let (on, a, b) = (&mut On { e, lanes, has_avx2 }, args[0], args[args.len().min(2) - 1]);
    match (data.opcode, detail) {
        (Opcode::VAnd, _) if let Some(cleared) = complemented(on.e.build.function, a) => {
            Some(on.op(Pandn, &[cleared, b]))
        }
        (Opcode::VAnd, _) if let Some(cleared) = complemented(on.e.build.function, b) => {
            Some(on.op(Pandn, &[cleared, a]))
        }
        (opcode, _) if let Some(op) = on.choose(direct(opcode)) => Some(on.op(op, args)),
        (_, Detail::IntCond(cond)) => on.compare_integers(cond, a, b),
        (_, Detail::FloatCond(cond)) => on.compare_floats(cond, a, b),
        (_, Detail::From(from)) => on.convert(data, from, a),
        (Opcode::VMul, _) => Some(on.multiply(a, b)),
        (Opcode::VUMulHigh, _) if lanes.lane() == Type::I32 => Some(on.high_words(a, b)),
        (Opcode::VShl | Opcode::VLShr | Opcode::VAShr, _) => on.shift(data, a, b),
        (Opcode::VSelect, _) => on.select(a, b, args[2]),
        (Opcode::Shuffle, _) => shuffle::lower(on, data, args),
        _ => on.move_lanes(data.opcode, args),
    }
}

impl<'e> On<'_, 'e> {
    fn on(&mut self, lanes: Lanes) -> On<'_, 'e> {
        On { e: self.e, lanes, has_avx2: self.has_avx2 }
    }

    fn choose(&self, ops: ByLane) -> Option<Op> {
        ops[self.lanes.short() as usize].filter(|op| self.has_avx2 || !NEWER.contains(op))
    }

    fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.e.native(op, self.lanes.ty(), self.lanes, args, None)
    }

    fn with(&mut self, op: Op, args: &[Value], immediate: u8) -> Value {
        self.e.native(op, self.lanes.ty(), self.lanes, args, Some(immediate))
    }

    /// For an instruction whose result is of another type than the vectors that it is encoded for.
    fn giving(&mut self, ty: Type, op: Op, vector: Value, immediate: Option<u8>) -> Value {
        self.e.native(op, ty, self.lanes, &[vector], immediate)
    }

    fn masked(&mut self, lane: Type, vector: Value, mask: u64) -> Value {
        self.e.build.on_lanes_with(Opcode::And, self.lanes.of(lane), vector, mask)
    }

    fn halves(&mut self, opcode: Opcode, args: &[Value]) -> Value {
        match opcode {
            Opcode::LowHalf => self.giving(Type::V128, Retype, args[0], None),
            Opcode::HighHalf => self.giving(Type::V128, Vextracti128, args[0], Some(1)),
            _ => {
                let low = self.op(Retype, &args[..1]);
                self.with(Vinserti128, &[low, args[1]], 1)
            }
        }
    }

    /// From the products of halves.
    fn multiply(&mut self, a: Value, b: Value) -> Value {
        match self.lanes.lane() {
            Type::I8 => {
                let (even, odd_a, odd_b) = (
                    self.op(Pmullw, &[a, b]),
                    self.with(PsrlwImm, &[a], 8),
                    self.masked(Type::I16, b, 0xff00),
                );
                let (even, odd) = (self.masked(Type::I16, even, 0xff), self.op(Pmullw, &[odd_a, odd_b]));
                self.op(Por, &[even, odd])
            }
            Type::I32 => {
                let products = self.word_products(a, b).map(|wide| self.with(Pshufd, &[wide], 0b11_10_10_00));
                self.op(Punpckldq, &products)
            }
            _ => {
                let low = self.op(Pmuludq, &[a, b]);
                let crossed = [(a, b), (b, a)].into_iter().filter(|&(high, _)| !self.has_no_high_words(high));
                crossed.collect::<Vec<_>>().into_iter().fold(low, |sum, (high, other)| {
                    let high = self.with(PsrlqImm, &[high], 32);
                    let product = self.op(Pmuludq, &[high, other]);
                    let raised = self.with(PsllqImm, &[product], 32);
                    self.op(Paddq, &[sum, raised])
                })
            }
        }
    }

    fn has_no_high_words(&self, vector: Value) -> bool {
        let function = &*self.e.build.function;
        let is_small = |&value: &Value| {
            function.contents(value).is_some_and(|known| known.lanes(self.lanes).all(|bits| bits >> 32 == 0))
        };
        match function.operation(vector) {
            Some((data, _)) if data.opcode == Opcode::VZExt => data.lanes() == Some(self.lanes),
            Some((data, args)) if data.opcode == Opcode::VAnd => args.iter().any(is_small),
            _ => is_small(&vector),
        }
    }

    /// The whole products of the even 32-bit lanes, and of the odd ones.
    fn word_products(&mut self, a: Value, b: Value) -> [Value; 2] {
        let odd = [a, b].map(|vector| self.with(Pshufd, &[vector], 0b11_11_01_01));
        [[a, b], odd].map(|factors| self.op(Pmuludq, &factors))
    }

    fn high_words(&mut self, a: Value, b: Value) -> Value {
        let products = self.word_products(a, b).map(|wide| self.with(Pshufd, &[wide], 0b11_10_11_01));
        self.op(Punpckldq, &products)
    }

    fn compare_integers(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Value> {
        let ops = match cond {
            IntCond::Eq => by_lane![Pcmpeqb Pcmpeqw Pcmpeqd Pcmpeqq _ _],
            IntCond::Sgt => by_lane![Pcmpgtb Pcmpgtw Pcmpgtd Pcmpgtq _ _],
            IntCond::Ule | IntCond::Uge => {
                let extreme =
                    self.choose(direct(if cond == IntCond::Ule { Opcode::VUMin } else { Opcode::VUMax }))?;
                let extreme = self.op(extreme, &[a, b]);
                return self.compare_integers(IntCond::Eq, extreme, a);
            }
            _ => return None,
        };
        Some(match self.choose(ops) {
            Some(op) => self.op(op, &[a, b]),
            None if cond == IntCond::Eq => {
                let words = self.op(Pcmpeqd, &[a, b]);
                let neighbours = self.with(Pshufd, &[words], 0b10_11_00_01);
                self.op(Pand, &[words, neighbours])
            }
            None => {
                // The high words decide, and if they are equal, then whether the low ones borrow.
                let (greater, equal, difference) =
                    (self.op(Pcmpgtd, &[a, b]), self.op(Pcmpeqd, &[a, b]), self.op(Psubq, &[b, a]));
                let borrows = self.op(Pand, &[equal, difference]);
                let decided = self.op(Por, &[greater, borrows]);
                self.with(Pshufd, &[decided], 0b11_11_01_01)
            }
        })
    }

    fn compare_floats(&mut self, cond: FloatCond, a: Value, b: Value) -> Option<Value> {
        use FloatCond::*;
        let predicate = match cond {
            Oeq => 0,
            Olt | Ogt => 1,
            Ole | Oge => 2,
            Uno => 3,
            Une => 4,
            Uge | Ule => 5,
            Ugt | Ult => 6,
            Ord => 7,
            Ueq if self.has_avx2 => 8,
            One if self.has_avx2 => 12,
            Ueq | One => return None,
        };
        let args = if matches!(cond, Ogt | Oge | Ule | Ult) { [b, a] } else { [a, b] };
        Some(self.with(self.choose(by_lane![_ _ _ _ Cmpps Cmppd])?, &args, predicate))
    }

    fn select(&mut self, mask: Value, then: Value, otherwise: Value) -> Option<Value> {
        let function = &*self.e.build.function;
        if let Some((InstData { attr: Attr::Lanes(lanes, Detail::FloatCond(cond)), .. }, compared)) =
            function.operation(mask)
            && matches!(cond, FloatCond::Olt | FloatCond::Ogt)
            && (compared == [then, otherwise] || compared == [otherwise, then])
        {
            let is_least = (cond == FloatCond::Olt) == (compared[0] == then);
            let ops = if is_least { by_lane![_ _ _ _ Minps Minpd] } else { by_lane![_ _ _ _ Maxps Maxpd] };
            let op = self.on(lanes).choose(ops)?;
            return Some(self.op(op, &[then, otherwise]));
        }
        let has_zero = [then, otherwise].iter().any(|&value| function.bits(value) == Some(0));
        if !self.has_avx2 || has_zero || !is_mask(function, mask, 1) {
            return None;
        }
        Some(match function.contents(mask).filter(|_| is_mask(function, mask, 4)) {
            Some(known) => {
                let bits = known
                    .lanes(self.lanes.of(Type::I32))
                    .enumerate()
                    .map(|(lane, bits)| (bits as u8 & 1) << lane);
                self.with(Vpblendd, &[otherwise, then], bits.sum())
            }
            None => self.op(Vpblendvb, &[otherwise, then, mask]),
        })
    }

    fn convert(&mut self, data: InstData, from: Lanes, vector: Value) -> Option<Value> {
        use Type::*;
        let (to, is_unchecked) = (self.lanes, data.promises.contains(Promises::UNCHECKED));
        let op = match (data.opcode, from.lane(), to.lane()) {
            (Opcode::VZExt | Opcode::VSExt, ..) if self.has_avx2 => {
                let by_sign = [
                    [Pmovzxbw, Pmovzxbd, Pmovzxbq, Pmovzxwd, Pmovzxwq, Pmovzxdq],
                    [Pmovsxbw, Pmovsxbd, Pmovsxbq, Pmovsxwd, Pmovsxwq, Pmovsxdq],
                ];
                let pairs = [(I8, I16), (I8, I32), (I8, I64), (I16, I32), (I16, I64), (I32, I64)];
                by_sign[usize::from(data.opcode == Opcode::VSExt)]
                    [pairs.iter().position(|&pair| pair == (from.lane(), to.lane()))?]
            }
            (Opcode::VFpExt, ..) => Cvtps2pd,
            (Opcode::VFpTrunc, ..) => Cvtpd2ps,
            (Opcode::VSiToFp, I32, F32) => Cvtdq2ps,
            (Opcode::VSiToFp, I32, F64) => Cvtdq2pd,
            (Opcode::VFpToSi, F32, I32) if is_unchecked => Cvttps2dq,
            (Opcode::VFpToSi, F64, I32) if is_unchecked => Cvttpd2dq,
            (Opcode::VFpToSi, F32, I32) if from.ty() == to.ty() => {
                return Some(self.saturate_to_words(vector));
            }
            (Opcode::VUiToFp, I32, F32) if from.ty() == to.ty() => {
                return Some(self.unsigned_to_floats(vector));
            }
            _ => return None,
        };
        // An instruction that changes the size of lanes has 128 bits on its narrow side.
        match from.bytes().cmp(&to.bytes()) {
            std::cmp::Ordering::Less => {
                let low = if from.ty() == V256 { self.e.build.half(vector, 0) } else { vector };
                Some(self.op(op, &[low]))
            }
            std::cmp::Ordering::Equal => (from.ty() == to.ty()).then(|| self.op(op, &[vector])),
            std::cmp::Ordering::Greater => {
                (to.ty() == V128).then(|| self.on(from).giving(V128, op, vector, None))
            }
        }
    }

    /// The hardware gives the least integer for all that does not fit.
    fn saturate_to_words(&mut self, vector: Value) -> Value {
        let (floats, build) = (self.lanes.of(Type::F32), &mut self.e.build);
        let limit = build.uniform(floats, 2f32.powi(31).to_bits().into());
        let (is_number, is_large) = (
            build.fcmp_lanes(FloatCond::Ord, floats, vector, vector),
            build.fcmp_lanes(FloatCond::Oge, floats, vector, limit),
        );
        let converted = self.op(Cvttps2dq, &[vector]);
        let capped = self.op(Pxor, &[converted, is_large]);
        self.op(Pand, &[capped, is_number])
    }

    /// Each half converts exactly, so only their sum rounds.
    fn unsigned_to_floats(&mut self, vector: Value) -> Value {
        let halves = [self.masked(Type::I32, vector, 0xffff), self.with(PsrldImm, &[vector], 16)];
        let [low, high] = halves.map(|half| self.op(Cvtdq2ps, &[half]));
        let raised = self.e.build.on_lanes_with(Opcode::FMul, self.lanes, high, 65536f32.to_bits().into());
        self.op(Addps, &[raised, low])
    }
}
