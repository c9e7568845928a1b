//! Turns inline assembly into portable operations, by running it on symbolic registers and flags.
//!
//! ```text
//! %r = asm (rdi = %a, rsi = %b) -> (rdi: i64) clobbers (flags) {     %0 = icmp slt i64 %a, %b
//!   "cmp rdi, rsi",                                                  %r = select i64 %0, %b, %a
//!   "cmovl rdi, rsi",
//! }
//! ```
//!
//! Each line's rule emits everything that the line computes, flags included, and what nothing reads is
//! swept away when the block ends. A line with no rule, or one that reads what the model does not know,
//! gives `None`: then all is swept away, and the block stays raw. So a gap costs speed, never meaning.

mod flags;
mod processor;
mod rules;

use crate::rewrite::{Values, rewrite};
use processor::Processor;
use rustc_hash::FxHashSet;
use xlower_asm::Contract;
use xlower_ir::{Asm, Attr, Builder, Effects, Function, Inst, InstData, Module, Opcode, Order, Value};

pub fn lower_asm(module: &mut Module) {
    rewrite_blocks(module, lower);
}

/// Gives the blocks that remain their name in LIR.
pub(crate) fn mark_raw(module: &mut Module) {
    rewrite_blocks(module, |function, inst, _| {
        function.set_data(inst, InstData { opcode: Opcode::InlineAsm, ..function.data(inst) });
        None
    });
}

fn rewrite_blocks(module: &mut Module, lower: fn(&mut Function, Inst, &Asm) -> Option<Values>) {
    if module.asm_blocks.is_empty() {
        return;
    }
    rewrite(module, |site, inst| match site.build.function.data(inst) {
        InstData { opcode: Opcode::Asm, attr: Attr::Asm(block), .. } => {
            lower(site.build.function, inst, &site.module.asm_blocks[block])
        }
        _ => None,
    });
}

fn lower(function: &mut Function, inst: Inst, asm: &Asm) -> Option<Values> {
    let contract = Contract::read(asm).expect("the block is verified");
    let first_new = function.inst_limit() as u32;
    let outputs = translate(function, inst, asm, &contract);
    let emitted: Vec<Inst> = (first_new..function.inst_limit() as u32).map(Inst::from_u32).collect();
    let Some(outputs) = outputs else {
        emitted.into_iter().for_each(|inst| function.erase_inst(inst));
        return None;
    };
    if contract.clobbers_memory {
        keep_accesses_out(function, &emitted, inst);
    }
    sweep(function, &emitted, &outputs);
    Some(outputs)
}

/// Emits the block's operations before it, and returns its outputs.
fn translate(function: &mut Function, inst: Inst, asm: &Asm, contract: &Contract) -> Option<Values> {
    if !contract.inputs.iter().chain(&contract.outputs).all(|register| register.is_gpr()) {
        return None;
    }
    let (args, results) = (function.args(inst).to_vec(), function.results(inst));
    let mut cpu = Processor::new(Builder::before(function, inst), contract.inputs.iter().copied().zip(args));
    for step in xlower_asm::assemble(&asm.lines).expect("a verified block assembles").steps {
        cpu.run(step, rules::translate)?;
    }
    let outputs = contract.outputs.iter().zip(results);
    outputs.map(|(&register, result)| cpu.contents(register, cpu.ty(result))).collect()
}

/// Erases the emitted instructions that neither an output nor an effect needs.
fn sweep(function: &mut Function, emitted: &[Inst], outputs: &[Value]) {
    let mut needed: FxHashSet<Value> = outputs.iter().copied().collect();
    for &inst in emitted.iter().rev() {
        if function.data(inst).is_observable() || function.results(inst).any(|value| needed.contains(&value))
        {
            needed.extend(function.args(inst));
        } else {
            function.erase_inst(inst);
        }
    }
}

/// Makes sure that the block's effects start and end with an operation that no access moves across.
fn keep_accesses_out(function: &mut Function, emitted: &[Inst], end: Inst) {
    let is_barrier =
        |inst| function.data(inst).opcode.info().effects.contains(Effects::READS | Effects::WRITES);
    let effects: Vec<Inst> =
        emitted.iter().copied().filter(|&inst| function.data(inst).is_observable()).collect();
    let before = effects.first().copied().filter(|&first| !is_barrier(first));
    let after = effects.last().is_none_or(|&last| !is_barrier(last)).then_some(end);
    for place in before.into_iter().chain(after) {
        Builder::before(function, place).inst(fence(Order::Relaxed), &[]);
    }
}

fn fence(order: Order) -> InstData {
    InstData::untyped(Opcode::Fence).with(Attr::Order(order))
}
