//! Counting, reversing and funnelling the bits of an integer of any width.

use super::{Emitter, Int, Sign};
use crate::Result;
use xlower_ir::{IntCond, Opcode, Promises};

impl Emitter<'_> {
    /// `clz`, `ctz` or `popcount`.
    pub fn count_bits(&mut self, opcode: Opcode, a: &Int, promises: Promises) -> Int {
        if let Some(value) = a.native() {
            let count = self.promised(opcode, &[value], promises);
            return self.int(count);
        }
        let mut wide = self.widen(a, Sign::Unsigned);
        if opcode == Opcode::Ctz {
            // Ones in the padding stop the count at the true width.
            let padding = self.int_mask(wide.bits, a.bits..wide.bits);
            wide = self.limbwise(Opcode::Or, &wide, &padding);
            wide.limbs.reverse();
        }
        // Each limb is nearer the end that is counted from than the one before.
        let mut count = self.build.unary(opcode, wide.limbs[0]);
        for &limb in &wide.limbs[1..] {
            let own = self.build.unary(opcode, limb);
            count = if opcode == Opcode::Popcount {
                self.op(Opcode::Add, count, own)
            } else {
                let is_empty = self.build.icmp_with(IntCond::Eq, limb, 0);
                let beyond = self.op_with(Opcode::Add, count, 64);
                self.build.select(is_empty, beyond, own)
            };
        }
        if opcode == Opcode::Clz {
            count = self.op_with(Opcode::Sub, count, (wide.bits - a.bits).into());
        }
        self.resize(&self.int(count), a.bits, Sign::Unsigned)
    }

    /// Reverses the order of the groups of `unit` bits: 8 swaps bytes, and 1 reverses bits.
    pub fn reverse(&mut self, a: &Int, unit: u64) -> Int {
        const LOW_HALVES: [(u64, u64); 3] =
            [(4, 0x0f0f_0f0f_0f0f_0f0f), (2, 0x3333_3333_3333_3333), (1, 0x5555_5555_5555_5555)];
        let mut wide = self.widen(a, Sign::Unsigned);
        wide.limbs.reverse();
        for limb in &mut wide.limbs {
            if wide.bits > 8 {
                *limb = self.build.unary(Opcode::Bswap, *limb);
            }
            for (half, mask) in LOW_HALVES.into_iter().filter(|&(half, _)| half >= unit) {
                let low = self.op_with(Opcode::And, *limb, mask);
                let raised = self.op_with(Opcode::Shl, low, half);
                let high = self.op_with(Opcode::LShr, *limb, half);
                let lowered = self.op_with(Opcode::And, high, mask);
                *limb = self.op(Opcode::Or, raised, lowered);
            }
        }
        let aligned = self.shift_by(Opcode::LShr, &wide, wide.bits - a.bits);
        self.truncate(&aligned, a.bits)
    }

    /// Shifts `high` and `low` as one integer, by `count` modulo their width. `Shl` returns what
    /// is then in the place of `high`, and `LShr` what is in the place of `low`.
    pub fn funnel_shift(&mut self, toward: Opcode, high: &Int, low: &Int, count: &Int) -> Result<Int> {
        let bits = high.bits;
        if let Some(value) = high.native().filter(|_| high == low) {
            let rotate = if toward == Opcode::Shl { Opcode::Rotl } else { Opcode::Rotr };
            let rotated = self.build.binary(rotate, value, count.limbs[0]);
            return Ok(self.int(rotated));
        }
        let (kept, other, backward) =
            if toward == Opcode::Shl { (high, low, Opcode::LShr) } else { (low, high, Opcode::Shl) };
        if bits == 1 {
            return Ok(kept.clone());
        }
        let last = self.int_constant(bits, &[u64::from(bits) - 1]);
        let count = if bits.is_power_of_two() {
            self.limbwise(Opcode::And, count, &last)
        } else {
            let width = self.int_constant(bits, &[bits.into()]);
            self.arithmetic(Opcode::URem, count, &width, Promises::empty())?
        };
        let entering = match self.known(count.limbs[0]) {
            Some(0) => return Ok(kept.clone()),
            Some(count) => self.shift_by(backward, other, bits - count as u32),
            // Two steps, since a shift by the whole width is out of range.
            None => {
                let by_one = self.shift_by(backward, other, 1);
                let rest = self.int_op(Opcode::Sub, &last, &count);
                self.int_op(backward, &by_one, &rest)
            }
        };
        let staying = self.int_op(toward, kept, &count);
        Ok(self.limbwise(Opcode::Or, &staying, &entering))
    }
}
