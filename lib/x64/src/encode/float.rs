//! Instructions on floats and vectors. In the legacy encoding a result overwrites the first source; VEX names both.

use super::inst::Parts;
use super::{Run, reg};
use crate::assembler::Arg;
use crate::ops::{Family, Op};
use iced_x86::{Code, OpKind};
use smallvec::SmallVec;
use xlower_machine::Width::{self, *};
use xlower_machine::{Class, Literal, Traits};

impl Run<'_> {
    /// An immediate holds the bits of the second source.
    pub(super) fn float(&mut self, parts: Parts, single: Code, double: Code) {
        let (code, width) = (self.sse(parts.pick(single, double), 1, parts.width), parts.width);
        let size = if single == double { W128 } else { width };
        let literal = parts.inst.immediate.map(|bits| self.literal(Literal::repeating(bits as u64, size)));
        if self.uses_vex {
            return self
                .asm
                .emit(code, [parts.sized(0), parts.sized(1), literal.unwrap_or_else(|| self.rm(parts, 2))]);
        }
        let operand = literal
            .inspect(|_| self.mov(parts.reg(0), parts.reg(1), width))
            .unwrap_or_else(|| self.tie(parts).0);
        self.asm.emit(code, [parts.sized(0), operand]);
    }

    pub(super) fn convert(&mut self, parts: Parts, legacy: Code, result: Width) {
        // These write only part of the register, and would wait for whatever last wrote the rest.
        let merges = result == W128;
        if merges && parts.reg_if_any(1) != Some(parts.reg(0)) {
            self.clear(parts.reg(0));
        }
        let stride = if matches!(parts.op, Op::Sqrt | Op::FResize) { 1 } else { 2 };
        let results =
            std::iter::repeat_n(reg(parts.reg(0), result), 1 + usize::from(merges && self.uses_vex));
        self.asm.emit(self.sse(legacy, stride, parts.width), results.chain([self.rm(parts, 1)]));
    }

    pub(super) fn vector(&mut self, parts: Parts, family: Family) {
        let count = parts.op.info().operands.len();
        let operand = |index: usize| match parts
            .operands
            .get(index)
            .filter(|_| index + 1 < count || parts.inst.memory.is_none())
        {
            Some(operand) if let Some(held) = operand.reg => match held.class() {
                Class::Int => reg(held, family.integer),
                Class::Float => reg(held, self.code.function.vregs[operand.vreg].width),
            },
            _ => self.rm(parts, index),
        };
        let mut args: SmallVec<[Arg; 4]> = (0..count).map(operand).collect();
        let traits = parts.op.info().traits;
        if !self.uses_vex && traits.contains(Traits::TIED) {
            let is_swapped = traits.contains(Traits::COMMUTES) && parts.reg_if_any(2) == Some(parts.reg(0));
            let overwritten = 1 + usize::from(is_swapped);
            self.mov(parts.reg(0), parts.reg(overwritten), W128);
            args.remove(overwritten);
        }
        args.extend(parts.inst.immediate.map(|value| Arg::Imm(value, OpKind::Immediate8)));
        self.asm.emit(family.code(self.uses_vex, parts.width), args);
    }
}
