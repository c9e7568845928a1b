//! Takes one program through the compiler, and interprets whatever each pass makes of it.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use xlower_driver::{
    CompileOptions, Nesting, OptLevel, Pass, PassRun, Pipeline, Source, Verified, compile, diagnose, print,
    read,
};
use xlower_ir::{Cpu, Level, Module};

use super::faults::{Fault, Moment};
use super::fingerprint::Fingerprint;
use super::interpreter::{Place, interpret};
use super::native::{LEVELS, object_name, prepare_to_share};
use super::process::{Ending, Exit};
use super::{Family, Rigor, Tally};
use crate::scratch::Scratch;

/// A program whose objects are ready to link.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    pub expected: Ending,
    pub tally: Tally,
}

/// Says on standard error what it is about to do, for the sake of a panic or an endless loop. `place` is for
/// the stages of a program that returns.
pub fn prepare(
    family: Family,
    seed: u64,
    fault: Option<Fault>,
    place: Place,
    scratch: &Scratch,
) -> Result<Prepared> {
    let program = family.generate(seed);
    let source = Source::new(format!("module.{}", family.level()), program.text);
    scratch.write(&source.name, &source.text)?;
    let original = read_source(&source)?;

    let runnable = as_xrun_runs(original.clone());
    let expected = interpret(&runnable, Place::Child)?;
    let may_have_stopped = expected.is_trap() || matches!(expected.exit, Exit::Status(status) if status > 1);
    ensure!(
        expected.exit == Exit::Status(0) || program.may_trap && may_have_stopped,
        "the interpreter ended with\n{expected}"
    );
    if let Some(output) = program.output {
        ensure!(
            expected.output == output,
            "the reference machine gave\n{output}but the interpreter\n{expected}"
        );
    }

    let rigor = Rigor::of(seed);
    let tally = Tally {
        thorough: (rigor == Rigor::Thorough).into(),
        traps: expected.is_trap().into(),
        lines: source.text.lines().count() as u64,
        ..Tally::default()
    };
    let place = if expected.exit == Exit::Status(0) { place } else { Place::Child };
    let mut checker =
        Checker { seed, rigor, fault, place, scratch, expected, tally, checked: HashMap::new() };
    if rigor == Rigor::Quick {
        checker.checked.insert(Fingerprint::of(&runnable), None);
    }
    checker.check_all(&original)?;
    Ok(Prepared { expected: checker.expected, tally: checker.tally })
}

struct Checker<'a> {
    seed: u64,
    rigor: Rigor,
    fault: Option<Fault>,
    place: Place,
    scratch: &'a Scratch,
    expected: Ending,
    tally: Tally,
    /// With their text, if the seed is thorough.
    checked: HashMap<Fingerprint, Option<String>>,
}

impl Checker<'_> {
    fn check_all(&mut self, original: &Module) -> Result<()> {
        let nesting = Nesting::ALL[self.seed as usize % Nesting::ALL.len()];
        if self.rigor == Rigor::Thorough {
            let printed = read_source(&Source::new("printed", print(original)))?;
            self.expected
                .require(&interpret(&as_xrun_runs(printed), self.place)?)
                .context("as it was printed")?;
            for &other in
                Nesting::ALL.iter().filter(|&&other| other != nesting && original.level == Level::Cir)
            {
                self.lower(original, OptLevel::O1, other)?;
            }
        }
        // `-O0` and `-O1` run the same passes.
        let plain = self.lower(original, OptLevel::O1, nesting)?;
        let optimized = self.lower(original, OptLevel::O2, nesting)?;
        for (level, lowered) in LEVELS.into_iter().zip([plain.clone(), plain, optimized]) {
            // Every seed meets both, and every level does in time.
            let cpu = [Cpu::Generic, Cpu::Native][(self.seed as usize + level as usize) % 2];
            eprintln!("compiling at -{level:?} -nested={nesting} -mcpu={cpu}");
            let options = CompileOptions {
                target: crate::target::target(),
                cpu,
                nesting,
                check_allocation: true,
                ..CompileOptions::default()
            };
            let compiled = match self.rigor {
                Rigor::Thorough => compile(
                    Verified::unchecked(original.clone()),
                    &CompileOptions { opt_level: level, ..options },
                ),
                Rigor::Quick => compile(
                    Verified::unchecked(prepare_to_share(lowered, self.seed)),
                    &CompileOptions { opt_level: level.min(OptLevel::O1), omit_runtime: true, ..options },
                ),
            }?;
            let mut object = Vec::new();
            compiled.write_object(&mut object)?;
            self.scratch.write(&object_name(level), object)?;
        }
        Ok(())
    }

    /// Gives the LIR that the code generator would get.
    fn lower(&mut self, original: &Module, level: OptLevel, nesting: Nesting) -> Result<Module> {
        eprintln!("running the passes of -{level:?} -nested={nesting}");
        let mut module = original.clone();
        let fault = self.fault.filter(|_| level == OptLevel::O2);
        if let Some(fault) = fault.filter(|fault| fault.moment() == Moment::FirstPass) {
            module = as_xrun_runs(module);
            fault.plant(&mut module);
            self.check_stage(&module, Fingerprint::of(&module), true).context("after the planted pass")?;
        }

        let (mut previous, mut count) = (Fingerprint::of(&module), 0);
        let pipeline = Pipeline::new(nesting).optimize_to(Level::Lir, level);
        let outcome = pipeline.run_watched(Verified::unchecked(module), |run| {
            let PassRun { name, module, .. } = run;
            let fingerprint = Fingerprint::of(module);
            let has_changed = std::mem::replace(&mut previous, fingerprint) != fingerprint;
            *self.tally.changes.entry(name.to_owned()).or_default() |= u64::from(has_changed);
            // What is lowered to LIR has the runtime's primitives, which the interpreter refuses.
            let can_interpret = module.level < Level::Lir || original.level == Level::Lir;
            count += 1;
            // A pipeline cannot be stopped, and later passes would trust what is wrong.
            if let Err(error) = self.check_stage(module, fingerprint, can_interpret) {
                eprintln!("after `{name}`, which is pass {count}: {error:#}");
                std::process::exit(1);
            }
        });

        let mut module = outcome?.0.into_module();
        if let Some(fault) = fault.filter(|fault| fault.moment() == Moment::CodeGenerator) {
            module = original.clone();
            fault.plant(&mut module);
        }
        Ok(module)
    }

    fn check_stage(&mut self, module: &Module, fingerprint: Fingerprint, can_interpret: bool) -> Result<()> {
        let text = (self.rigor == Rigor::Thorough).then(|| print(module));
        if let Some(earlier) = self.checked.insert(fingerprint, text.clone()) {
            ensure!(earlier == text, "the harness's fingerprint misses a change");
            return Ok(());
        }
        let name = format!("stage.{}", module.level);
        let mut check = || {
            if let Some(error) = diagnose(module).first() {
                return Err(anyhow!("the IR is invalid: {}", error.message));
            }
            let reread = text.as_ref().map(|text| read_source(&Source::new(&name, text))).transpose()?;
            if can_interpret {
                self.tally.stages += 1;
                for module in [module].into_iter().chain(&reread) {
                    self.expected.require(&interpret(module, self.place)?).context("in the interpreter")?;
                }
            }
            Ok(())
        };
        check().or_else(|error| self.scratch.write(&name, print(module)).and(Err(error)))
    }
}

fn as_xrun_runs(module: Module) -> Module {
    Pipeline::default().then(Pass::named("lower-asm")).run(Verified::unchecked(module)).unwrap().into_module()
}

fn read_source(source: &Source) -> Result<Module> {
    Ok(read(source)?.into_module())
}
