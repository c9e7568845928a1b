//! Wrong transformations, which show that each of the harness's judges can fail.

use anyhow::{Result, bail, ensure};
use libtest_mimic::Trial;
use serde::{Deserialize, Serialize};
use xlower_driver::{Pipeline, Verified};
use xlower_ir::{
    Attr, Function, Inst, InstData, IntCond, Level, Module, Opcode, Promises, Role, TrapCause, Type,
};

use super::Family;
use super::batch::Batch;
use super::process::limit_seconds;
use crate::scratch::Scratch;

/// None of these is thorough: the quick checks are the ones to doubt.
const FIRST_SEED: u64 = 16;
const SEEDS_IN_BATCH: u64 = 8;
const MOST_BATCHES: u64 = 16;

const INTERPRETER: &str = "after the planted pass: in the interpreter";
const NATIVE: &str = "natively at -O2";

/// Each fault, with what the complaint about it must say.
const PLANTED: &[(Family, Fault, &str)] = &[
    (Family::Program, Fault::CommuteSubtraction, INTERPRETER),
    (Family::Program, Fault::IgnoreSigns, INTERPRETER),
    (Family::Program, Fault::ConfuseTraps, INTERPRETER),
    (Family::Program, Fault::DropTerminator, "the IR is invalid"),
    (Family::Program, Fault::ExtendWithZeros, NATIVE),
    (Family::Program, Fault::Panic, "panicked"),
    (Family::Program, Fault::Hang, "SIGXCPU"),
    (Family::Cir, Fault::DropAssignments, INTERPRETER),
    (Family::Cir, Fault::ForgetMulti, INTERPRETER),
    (Family::Cir, Fault::ConfuseTraps, INTERPRETER),
    (Family::Cir, Fault::AssumeOneShot, NATIVE),
    (Family::Cir, Fault::DropBarriers, "XLOWER_GC_STRESS=1"),
    (Family::Machine, Fault::DropBarriers, "XLOWER_GC_STRESS=1"),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    CommuteSubtraction,
    IgnoreSigns,
    ConfuseTraps,
    DropTerminator,
    DropAssignments,
    ForgetMulti,
    Panic,
    Hang,
    ExtendWithZeros,
    AssumeOneShot,
    DropBarriers,
}

#[derive(PartialEq)]
pub enum Moment {
    FirstPass,
    /// Where only running the machine code can show it.
    CodeGenerator,
}

pub fn planted_trials() -> impl Iterator<Item = Trial> {
    PLANTED.iter().map(|&(family, fault, complaint)| {
        let name = format!("planted/{}-{fault:?}", family.name());
        crate::trial(name, move || require_caught(family, fault, complaint))
    })
}

fn require_caught(family: Family, fault: Fault, complaint: &str) -> Result<()> {
    // Each seed that hangs takes seconds.
    let size = if fault == Fault::Hang { 1 } else { SEEDS_IN_BATCH };
    let mut others = Vec::new();
    for start in (0..MOST_BATCHES).map(|index| FIRST_SEED + index * size) {
        let batch = Batch { family, seeds: start..start + size, fault: Some(fault) };
        let report = batch.run_in_worker()?;
        ensure!(report.tally.programs == size, "a failure stopped the batch");
        if report.failures.iter().any(|failure| failure.contains(complaint)) {
            return Scratch::new(&batch.folder())?.remove();
        }
        others.extend(report.failures);
    }
    bail!("no failure says {complaint:?}\n{}", others.join("\n\n"))
}

impl Fault {
    pub fn moment(self) -> Moment {
        match self {
            Fault::ExtendWithZeros | Fault::AssumeOneShot | Fault::DropBarriers => Moment::CodeGenerator,
            _ => Moment::FirstPass,
        }
    }

    pub fn plant(self, module: &mut Module) {
        match self {
            Fault::Panic => panic!("this fault was planted"),
            Fault::Hang => {
                limit_seconds(1);
                loop {
                    std::hint::spin_loop();
                }
            }
            Fault::ForgetMulti => {
                for nested in module.nested.values_mut() {
                    if let Role::Body { multi } = &mut nested.role {
                        *multi = false;
                    }
                }
            }
            Fault::DropBarriers => {
                *module = Pipeline::default()
                    .lower_to(Level::Bir)
                    .run(Verified::unchecked(module.clone()))
                    .unwrap()
                    .into_module()
            }
            _ => {}
        }
        module.edit_functions(|function, _| {
            for inst in function.all_insts().collect::<Vec<_>>() {
                self.spoil(function, inst);
            }
        });
    }

    fn spoil(self, function: &mut Function, inst: Inst) {
        let data = function.data(inst);
        match (self, data.opcode) {
            (Fault::CommuteSubtraction, Opcode::Sub) if function.bits(function.args(inst)[1]).is_none() => {
                function.args_mut(inst).reverse();
            }
            (Fault::IgnoreSigns, Opcode::ICmp) if data.attr == Attr::IntCond(IntCond::Slt) => {
                function.set_data(inst, data.with(Attr::IntCond(IntCond::Ult)));
            }
            (Fault::ConfuseTraps, Opcode::Trap) => {
                function.set_data(inst, data.with(Attr::Cause(TrapCause::OutOfMemory)));
            }
            (Fault::DropTerminator, Opcode::Return) | (Fault::DropAssignments, Opcode::Set) => {
                function.erase_inst(inst);
            }
            (Fault::ExtendWithZeros, Opcode::SExt) => {
                function.set_data(inst, InstData { opcode: Opcode::ZExt, ..data });
            }
            (Fault::AssumeOneShot, opcode) if opcode.info().promises.contains(Promises::ONESHOT) => {
                function.set_data(inst, data.promising(Promises::ONESHOT));
            }
            (Fault::DropBarriers, Opcode::Store) if data.ty == Type::Ref => {
                function.set_data(inst, data.promising(Promises::NO_BARRIER));
            }
            _ => {}
        }
    }
}
