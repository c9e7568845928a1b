//! Vectors: how operations divide them into lanes, and their contents.

use crate::{Attr, FloatCond, Function, InstData, IntCond, Opcode, Type, Value};
use smallvec::SmallVec;

crate::keyword_enum! {
    /// A way to divide a vector. The first lane is the one at the lowest address.
    Lanes {
        I8x16 "i8x16",
        I16x8 "i16x8",
        I32x4 "i32x4",
        I64x2 "i64x2",
        F32x4 "f32x4",
        F64x2 "f64x2",
        I8x32 "i8x32",
        I16x16 "i16x16",
        I32x8 "i32x8",
        I64x4 "i64x4",
        F32x8 "f32x8",
        F64x4 "f64x4",
    }
}

const LANE_TYPES: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];

impl Lanes {
    /// `lane` is of [`crate::TypeClass::Lane`].
    pub fn new(lane: Type, vector: Type) -> Lanes {
        let position = LANE_TYPES.iter().position(|&ty| ty == lane).expect("a lane can have this type");
        Lanes::ALL[position + LANE_TYPES.len() * usize::from(vector == Type::V256)]
    }

    /// Integer lanes of so many bytes.
    pub fn of_bytes(bytes: usize, vector: Type) -> Lanes {
        Lanes::new(LANE_TYPES[bytes.ilog2() as usize], vector)
    }

    pub fn lane(self) -> Type {
        LANE_TYPES[self as usize % LANE_TYPES.len()]
    }

    /// The type of the whole.
    pub fn ty(self) -> Type {
        if (self as usize) < LANE_TYPES.len() { Type::V128 } else { Type::V256 }
    }

    /// The size of one lane.
    pub fn bytes(self) -> usize {
        self.lane().bytes() as usize
    }

    pub fn count(self) -> usize {
        self.ty().bytes() as usize / self.bytes()
    }

    /// Other lanes in a vector of the same size.
    pub fn of(self, lane: Type) -> Lanes {
        Lanes::new(lane, self.ty())
    }

    /// Integer lanes of the same size.
    pub fn integers(self) -> Lanes {
        Lanes::of_bytes(self.bytes(), self.ty())
    }

    /// The same lanes, in 128 bits.
    pub fn short(self) -> Lanes {
        Lanes::new(self.lane(), Type::V128)
    }

    /// The word of a vector that has `bits` in every lane.
    pub fn repeat(self, bits: u64) -> u64 {
        (bits & self.lane().mask()) * (u64::MAX / self.lane().mask())
    }
}

/// What an operation on vectors says besides its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detail {
    None,
    IntCond(IntCond),
    FloatCond(FloatCond),
    /// The lanes of a conversion's operand.
    From(Lanes),
    /// The scalar operation that `reduce` combines lanes with.
    Combine(Opcode),
}

/// The contents of a vector, or of a scalar. The bytes past its size are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Vector(pub [u8; 32]);

impl Vector {
    /// Takes as many items as there are lanes. If there are fewer, the rest is zero.
    pub fn from_lanes(lanes: Lanes, items: impl IntoIterator<Item = u64>) -> Vector {
        let mut vector = Vector::default();
        for (lane, bits) in vector.0.chunks_mut(lanes.bytes()).take(lanes.count()).zip(items) {
            lane.copy_from_slice(&bits.to_le_bytes()[..lanes.bytes()]);
        }
        vector
    }

    /// The contents of a constant of any type. That of a vector has `bits` in each of its words.
    pub fn of_constant(ty: Type, bits: u64) -> Vector {
        Vector::from_lanes(Lanes::I64x4, std::iter::repeat_n(bits, ty.words() as usize))
    }

    pub fn lane(&self, lanes: Lanes, index: usize) -> u64 {
        let mut bytes = [0; 8];
        bytes[..lanes.bytes()].copy_from_slice(&self.0[index * lanes.bytes()..][..lanes.bytes()]);
        u64::from_le_bytes(bytes)
    }

    pub fn lanes(self, lanes: Lanes) -> impl Iterator<Item = u64> + Clone {
        (0..lanes.count()).map(move |index| self.lane(lanes, index))
    }

    pub fn first_word(&self) -> u64 {
        self.lane(Lanes::I64x2, 0)
    }

    /// What every lane holds, if they are all the same.
    pub fn uniform(self, lanes: Lanes) -> Option<u64> {
        Some(self.lane(lanes, 0)).filter(|&first| self.lanes(lanes).all(|bits| bits == first))
    }
}

macro_rules! lanewise {
    ($($scalar:ident $vector:ident,)*) => {
        impl Opcode {
            /// The operation that does this one to each lane of a vector.
            pub fn lanewise(self) -> Option<Opcode> {
                match self { $(Opcode::$scalar => Some(Opcode::$vector),)* _ => None }
            }

            /// What this operation does to each lane.
            pub fn of_one_lane(self) -> Option<Opcode> {
                match self { $(Opcode::$vector => Some(Opcode::$scalar),)* _ => None }
            }
        }
    };
}

lanewise! {
    Add VAdd, Sub VSub, Mul VMul, SDiv VSDiv, UDiv VUDiv, SRem VSRem,
    URem VURem, SMulHigh VSMulHigh, UMulHigh VUMulHigh, And VAnd, Or VOr, Xor VXor,
    Shl VShl, LShr VLShr, AShr VAShr, Rotl VRotl, Rotr VRotr, SMin VSMin,
    SMax VSMax, UMin VUMin, UMax VUMax, Abs VAbs, Clz VClz, Ctz VCtz,
    Popcount VPopcount, Bswap VBswap, FAdd VFAdd, FSub VFSub, FMul VFMul, FDiv VFDiv,
    FNeg VFNeg, FAbs VFAbs, Sqrt VSqrt, Copysign VCopysign, ICmp VICmp, FCmp VFCmp,
    Select VSelect, Trunc VTrunc, ZExt VZExt, SExt VSExt, FpTrunc VFpTrunc, FpExt VFpExt,
    SiToFp VSiToFp, UiToFp VUiToFp, FpToSi VFpToSi, FpToUi VFpToUi,
}

impl Opcode {
    /// Whether it makes, takes apart or computes with vectors, as against only moving them about.
    pub fn is_for_vectors(self) -> bool {
        (Opcode::VAdd..=Opcode::Concat).contains(&self)
    }

    /// Whether `reduce` can combine lanes of this type with it.
    pub fn reduces(self, lane: Type) -> bool {
        use Opcode::*;
        matches!(self, Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax | FAdd | FMul)
            && self.info().class.contains(lane)
    }
}

impl InstData {
    /// A scalar opcode stands for its lanewise form.
    pub fn on_lanes(opcode: Opcode, lanes: Lanes, detail: Detail) -> InstData {
        InstData::new(opcode.lanewise().unwrap_or(opcode), lanes.ty()).with(Attr::Lanes(lanes, detail))
    }

    /// For a conversion, these are the result's.
    #[inline]
    pub fn lanes(self) -> Option<Lanes> {
        if let Attr::Lanes(lanes, _) = self.attr { Some(lanes) } else { None }
    }

    #[inline]
    pub fn operand_lanes(self) -> Option<Lanes> {
        if let Attr::Lanes(_, Detail::From(lanes)) = self.attr { Some(lanes) } else { self.lanes() }
    }

    /// The scalar instruction for each lane, if there is one. A comparison's gives an `i1`.
    pub fn of_one_lane(self) -> Option<InstData> {
        let Attr::Lanes(lanes, detail) = self.attr else { return None };
        let attr = match detail {
            Detail::IntCond(cond) => Attr::IntCond(cond),
            Detail::FloatCond(cond) => Attr::FloatCond(cond),
            Detail::From(from) => Attr::From(from.lane()),
            Detail::None | Detail::Combine(_) => Attr::None,
        };
        Some(InstData { opcode: self.opcode.of_one_lane()?, ty: lanes.lane(), attr, ..self })
    }
}

impl Function {
    /// The contents of a constant, or of a `vector` or a `splat` of constants.
    pub fn contents(&self, value: Value) -> Option<Vector> {
        let Some(inst) = self.def_inst(value) else {
            return Some(Vector::of_constant(self.ty(value), self.bits(value)?));
        };
        let data =
            Some(self.data(inst)).filter(|data| matches!(data.opcode, Opcode::Vector | Opcode::Splat))?;
        let items: SmallVec<[u64; 32]> =
            self.args(inst).iter().map(|&arg| self.bits(arg)).collect::<Option<_>>()?;
        Some(Vector::from_lanes(data.lanes()?, items.into_iter().cycle()))
    }

    /// The operation that gives this value, with its arguments.
    pub fn operation(&self, value: Value) -> Option<(InstData, &[Value])> {
        self.def_inst(value).map(|inst| (self.data(inst), self.args(inst)))
    }
}
