//! Copying and filling memory: inline when the size is small and known, else by the C library.

use super::{MemoryOperand, Selector};
use crate::emit;
use smallvec::SmallVec;
use xlower_ir::{Address, Inst, Opcode};
use xlower_machine::{Class, Constant, VReg, Width};
use xlower_runtime::Helper;

const MOST_INLINE: u64 = 128;

/// Accesses that cover `size` bytes. The last may overlap the one before, rather than be narrower.
fn chunks(size: u32, widest: Width) -> impl Iterator<Item = (u32, Width)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let left = size.checked_sub(done).filter(|&left| left > 0)?;
        let width = Width::within(left.next_power_of_two().min(size)).min(widest);
        let offset = done.min(size - width.bytes());
        done = offset + width.bytes();
        Some((offset, width))
    })
}

impl Selector<'_> {
    pub(super) fn emit_bulk(&mut self, inst: Inst) {
        let &[to, from, size] = self.function.args(inst) else {
            unreachable!("the verifier counted the arguments")
        };
        let opcode = self.function.data(inst).opcode;
        let is_known = opcode != Opcode::MemSet || self.function.bits(from).is_some();
        let Some(size) = self.function.bits(size).filter(|&size| size <= MOST_INLINE && is_known) else {
            let helper = match opcode {
                Opcode::MemCopy => Helper::MemCopy,
                Opcode::MemMove => Helper::MemMove,
                _ => Helper::MemSet,
            };
            let args = [to, from, size].map(|arg| self.vreg(arg));
            return self.call_helper(helper, &args, None);
        };
        let to = self.memory(Address::new(to, 0));
        match self.function.bits(from).filter(|_| opcode == Opcode::MemSet) {
            Some(byte) => self.fill(to, byte, size as u32),
            None => {
                let from = self.memory(Address::new(from, 0));
                self.copy_inline(
                    to,
                    from,
                    size as u32,
                    if opcode == Opcode::MemMove { usize::MAX } else { 2 },
                );
            }
        }
    }

    /// Copies between places that do not overlap.
    pub(super) fn copy(&mut self, to: MemoryOperand, from: MemoryOperand, size: u32) {
        if u64::from(size) <= MOST_INLINE {
            return self.copy_inline(to, from, size, 2);
        }
        let args = [self.address_of(to), self.address_of(from), self.constant(Constant::Bits(size.into()))];
        self.call_helper(Helper::MemCopy, &args, None);
    }

    pub(super) fn address_of(&mut self, operand: MemoryOperand) -> VReg {
        let address = self.temp();
        emit!(self, self.unit.target.ops.address, Width::W64, address, operand);
        address
    }

    /// Loads `batch` chunks, stores them, and so on.
    fn copy_inline(&mut self, to: MemoryOperand, from: MemoryOperand, size: u32, batch: usize) {
        let ops = &self.unit.target.ops;
        let chunks: SmallVec<[_; 8]> = chunks(size, Width::W128).collect();
        for batch in chunks.chunks(batch) {
            let mut loaded = SmallVec::<[VReg; 8]>::new();
            for &(offset, width) in batch {
                let class = if width == Width::W128 { Class::Float } else { Class::Int };
                loaded.push(self.out.new_vreg(class, width.max(Width::W32)));
                emit!(self, ops.load, width, loaded[loaded.len() - 1], from.plus(offset));
            }
            for (&(offset, width), &value) in batch.iter().zip(&loaded) {
                emit!(self, ops.store, width, value, to.plus(offset));
            }
        }
    }

    fn fill(&mut self, to: MemoryOperand, byte: u64, size: u32) {
        let bits = byte * (u64::MAX / 0xff);
        let store = self.unit.target.ops.store;
        // A wide constant repeats its bits.
        let (wide, word) = (
            self.out.new_constant(Class::Float, Width::W128, Constant::Bits(bits)),
            self.constant(Constant::Bits(bits)),
        );
        for (offset, width) in chunks(size, Width::W128) {
            match width {
                Width::W128 => emit!(self, store, width, wide, to.plus(offset)),
                _ if (self.unit.target.isa.stores_directly)(bits as i64) => {
                    emit!(self, store, width, bits as i64, to.plus(offset))
                }
                _ => emit!(self, store, width, word, to.plus(offset)),
            }
        }
    }
}
