//! The constants that instructions can hold, to and from their fields.

use xlower_machine::Width;

/// The 13 bits that `add` and `sub` have for a constant: twelve, perhaps shifted by twelve.
#[inline]
pub fn arithmetic(value: u64) -> Option<u32> {
    match value {
        0..0x1000 => Some(value as u32),
        _ if value & !0xff_f000 == 0 => Some(1 << 12 | value as u32 >> 12),
        _ => None,
    }
}

/// Whether one or the other of them can add it.
#[inline]
pub fn is_addable(value: i64) -> bool {
    arithmetic(value.unsigned_abs()).is_some()
}

/// The 13 bits that logical instructions have, for a rotated run of ones that repeats at a power of two.
pub fn bitmask(value: i64, width: Width) -> Option<u32> {
    let bits = if width == Width::W64 { value as u64 } else { u64::from(value as u32) * 0x1_0000_0001 };
    if bits == 0 || bits == u64::MAX {
        return None;
    }
    // This brings the start of a run to the lowest bit, and so a run of zeros to the top.
    let turn = (bits & !bits.rotate_left(1)).trailing_zeros();
    let turned = bits.rotate_right(turn);
    let ones = turned.trailing_ones();
    let period = ones + turned.leading_zeros();
    let size_and_ones = (!(2 * period - 1) & 0x3f) | (ones - 1);
    let fields = u32::from(period == 64) << 12 | (turn.wrapping_neg() & (period - 1)) << 6 | size_and_ones;
    (period.is_power_of_two() && bits.rotate_right(period) == bits).then_some(fields)
}

/// The 64 bits that such fields stand for.
pub fn from_bitmask(fields: u32) -> u64 {
    let period = if fields >> 12 == 1 { 64 } else { 1 << (!fields & 0x3f).max(1).ilog2() };
    let run = u64::MAX >> (63 - (fields & (period - 1)));
    (0..64).step_by(period as usize).fold(0, |all, start| all | run << start).rotate_right(fields >> 6 & 0x3f)
}

/// The eight bits that `fmov` has for a float with these bits.
pub fn float(bits: u64, width: Width) -> Option<u32> {
    let double = if width == Width::W32 { f64::from(f32::from_bits(bits as u32)).to_bits() } else { bits };
    let fields = (double >> 56 & 0x80 | double >> 48 & 0x7f) as u32;
    (from_float(fields).to_bits() == double).then_some(fields)
}

pub fn from_float(fields: u32) -> f64 {
    let exponent = if fields & 0x40 == 0 { 0x4000 } else { 0x3fc0 };
    f64::from_bits(u64::from((fields & 0x80) << 8 | exponent | fields & 0x3f) << 48)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bitmask_is_found_and_none_of_its_neighbours_is_mistaken_for_one() {
        let mut masks = std::collections::HashSet::new();
        for period in [2, 4, 8, 16, 32, 64] {
            for ones in 1..period {
                let repeated =
                    (0..64).filter(|bit| bit % period < ones).fold(0u64, |all, bit| all | 1 << bit);
                masks.extend((0..period).map(|turn| repeated.rotate_right(turn)));
            }
        }
        assert_eq!(masks.len(), 5334);
        for near in masks.iter().flat_map(|&mask| (0..64).map(move |bit| mask ^ 1 << bit).chain([mask])) {
            let found = bitmask(near as i64, Width::W64).map(from_bitmask);
            assert_eq!(found, masks.contains(&near).then_some(near));
        }
    }

    #[test]
    fn a_float_is_an_immediate_only_if_it_is_exact() {
        let fields = |value: f64| float(value.to_bits(), Width::W64);
        assert_eq!([1.0, -0.125, 31.0].map(fields), [Some(0x70), Some(0xc0), Some(0x3f)]);
        assert_eq!([0.0, 32.0, 0.1, f64::NAN].map(fields), [None; 4]);
        assert_eq!(float(1f32.to_bits().into(), Width::W32), Some(0x70));
    }
}
