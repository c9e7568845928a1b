//! Raw inline assembly: one instruction, with every operand in a fixed register.

use super::Selector;
use super::calls::{def_in, use_in};
use crate::emit;
use xlower_ir::{AsmId, Value};
use xlower_machine::{MInst, MOp, Reg, VReg, Width};

impl Selector<'_> {
    /// Emits the root, with a register for each argument and result. The block becomes the immediate.
    ///
    /// A clobber is a result that nothing reads, so the allocator and the frame need no other notion.
    pub fn emit_asm(&mut self, op: MOp, block: AsmId, inputs: &[Reg], outputs: &[Reg], clobbers: &[Reg]) {
        let (function, mut operands) = (self.function, Vec::new());
        for (result, &reg) in function.results(self.root).zip(outputs) {
            operands.push(def_in(self.vreg(result), reg));
        }
        for &reg in clobbers {
            operands.push(def_in(self.out.new_vreg(reg.class(), Width::W64), reg));
        }
        for (&arg, &reg) in function.args(self.root).iter().zip(inputs) {
            operands.push(use_in(self.asm_input(arg), reg));
        }
        let (operands, immediate) = (self.out.operands.add(operands), Some(block.as_u32().into()));
        self.out.insts.push(MInst { op, width: Width::W64, cond: None, operands, memory: None, immediate });
    }

    /// A narrow integer arrives zero-extended.
    fn asm_input(&mut self, value: Value) -> VReg {
        let ty = self.function.ty(value);
        if ty.is_float() || ty.bits() == 64 {
            return self.vreg(value);
        }
        let wide = self.temp();
        emit!(self, self.unit.target.ops.zero_extend, Width::of(ty), wide, value);
        wide
    }
}
