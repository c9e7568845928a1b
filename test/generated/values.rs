//! Values that tend to show faults, and ways to choose at random.

use std::sync::LazyLock;

use fastrand::Rng;
use xlower_ir::Type;

/// Where an integer type, an immediate field or a float's digits end.
const BOUNDARY_BITS: [u32; 10] = [5, 6, 7, 8, 15, 16, 31, 32, 63, 64];

pub trait Choose {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T;
    fn one_in(&mut self, count: u32) -> bool;
}

impl Choose for Rng {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.usize(..items.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.u32(..count) == 0
    }
}

pub fn edge_values(ty: Type) -> &'static [u64] {
    static BY_TYPE: LazyLock<Vec<Vec<u64>>> =
        LazyLock::new(|| Type::ALL.iter().map(|&ty| edges_of(ty)).collect());
    &BY_TYPE[ty as usize]
}

fn edges_of(ty: Type) -> Vec<u64> {
    if ty.is_float() {
        let powers = BOUNDARY_BITS.map(|bits| 2f64.powi(bits as i32));
        let whole = powers.into_iter().skip(2).flat_map(|power| [power - 0.5, power, power + 1.0]);
        let ordinary = whole.chain([0.1, 0.5, 1.5, 2.0, 1e-40, 1e39]).map(|value| float_bits(ty, value));
        // Among these neighbours are the least and greatest floats, and both kinds of NaN.
        let landmarks = [0.0, 1.0, powers[6], powers[8], powers[9], f64::INFINITY].map(|x| float_bits(ty, x));
        let neighbours = landmarks.into_iter().flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1]);
        return distinct(ty, ordinary.chain(neighbours).flat_map(|bits| [bits, bits ^ ty.sign_bit()]));
    }
    let powers = BOUNDARY_BITS.map(|bits| 1u64.unbounded_shl(bits));
    let boundaries = powers.into_iter().flat_map(|power| [power.wrapping_sub(1), power, power + 1]);
    // Each of the last three rounds wrongly if it is rounded twice on its way to a float.
    let others =
        [2, 3, 0x0123_4567_89ab_cdef, 1 << 63 | 1 << 39 | 1, 1 << 62 | 1 << 38 | 1, 1 << 63 | 1 << 10 | 1];
    distinct(ty, boundaries.chain(others).flat_map(|bits| [bits, bits.wrapping_neg()]))
}

/// Constants that a code generator multiplies or divides by in many different ways.
pub fn factors(ty: Type, rng: &mut Rng) -> Vec<u64> {
    let powers = (0..ty.bits()).map(|bits| 1u64 << bits).flat_map(|power| [power - 1, power, power + 1]);
    let common = [45, 60, 81, 100, 641, 1000, 1009, 3600, 6_700_417, 1_000_000_007, 10u64.pow(18)];
    let mut factors: Vec<u64> = (0..=42).chain(powers).chain(common).collect();
    factors.extend((0..=10).chain([16, 25, 1 << 20, 1 << 40]).map(u64::wrapping_neg));
    factors.extend((0..20).map(|_| random_value(ty, rng)));
    distinct(ty, factors)
}

/// An edge value, or one of any magnitude.
pub fn random_value(ty: Type, rng: &mut Rng) -> u64 {
    let number = rng.i64(..) >> rng.u32(..64);
    let bits = match rng.u32(..3) {
        0 => rng.pick(edge_values(ty)),
        1 if ty.is_float() => float_bits(ty, number as f64 / 8.0),
        1 => number as u64,
        _ => rng.u64(..),
    };
    valid(ty, bits)
}

pub fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

pub fn is_nan(ty: Type, bits: u64) -> bool {
    bits & (ty.mask() >> 1) > float_bits(ty, f64::INFINITY)
}

fn distinct(ty: Type, values: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut values: Vec<_> = values.into_iter().map(|bits| valid(ty, bits)).collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// A `ref` that points nowhere is null or odd.
fn valid(ty: Type, bits: u64) -> u64 {
    bits & ty.mask() | u64::from(ty == Type::Ref && bits != 0)
}
