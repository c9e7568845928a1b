//! Raw inline assembly, and the intrinsics that recognized assembly becomes.

use crate::ops::Op;
use crate::registers;
use xlower_asm::Contract;
use xlower_codegen::{Rule, Selector, emit, rules};
use xlower_ir::{Attr, InstData};
use xlower_machine::Width::*;

pub const RULES: &[Rule<()>] = rules! { s, inst, d;
    inline_asm:      InlineAsm []      => 1, inline_asm(s, d);
    syscall:         Syscall [(reg number) (reg a) (reg b) (reg c) (reg e) (reg f) (reg g)] => 1, emit!(s, Op::Syscall, W64, s.result(), number, a, b, c, e, f, g);
    cycle_counter:   CycleCounter []   => 3, {
        let (low, high, raised) = (s.temp(), s.temp(), s.temp());
        emit!(s, Op::CycleCounter, W64, low, high);
        emit!(s, Op::Shl, W64, raised, high, 32);
        emit!(s, Op::Or, W64, s.result(), low, raised);
    };
    execution_fence: ExecutionFence [] => 1, emit!(s, Op::ExecutionFence, W64);
    pause:           Pause []          => 1, emit!(s, Op::Pause, W64);
};

fn inline_asm(s: &mut Selector, d: InstData) {
    let Attr::Asm(block) = d.attr else { unreachable!("`inline_asm` has a block") };
    let contract = Contract::read(&s.unit.module.asm_blocks[block]).expect("the block is verified");
    let [inputs, outputs, clobbers] = [contract.inputs, contract.outputs, contract.clobbers].map(|list| {
        let regs: Option<Vec<_>> = list.into_iter().map(registers::from_whole).collect();
        regs.expect("a verified block binds only registers that hold values")
    });
    s.emit_asm(Op::InlineAsm.id(), block, &inputs, &outputs, &clobbers);
}
