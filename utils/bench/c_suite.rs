//! xllc beside llc on the C programs. Nothing is measured until every build prints the right output.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::Options;
use crate::c_programs::{PROGRAMS, clang, llc, llc_object};
use crate::command::{self, command};
use crate::measure::interleaved;
use crate::table::{Ratio, Table};

const XOPT: &str = env!("CARGO_BIN_EXE_xopt");
const XLLC: &str = env!("CARGO_BIN_EXE_xllc");
const XRUN: &str = env!("CARGO_BIN_EXE_xrun");

const COMPILERS: &[&str] = &["xllc -O0", "xllc -O1", "llc -O0", "llc -O2"];
const SPEED_UPS: &[Ratio] = &[Ratio("llc -O0", "xllc -O0"), Ratio("llc -O2", "xllc -O1")];
const OVERHEADS: &[Ratio] = &[Ratio("xllc -O0", "llc -O0"), Ratio("xllc -O1", "llc -O2")];

/// One form of one program, as text for each compiler.
struct Subject {
    name: &'static str,
    ll: PathBuf,
    lir: PathBuf,
    expected_output: String,
}

pub fn run(options: &Options) -> Result<()> {
    let (mut optimized, mut raw, mut references) = (Vec::new(), Vec::new(), Vec::new());
    let mut vectorized = Vec::new();
    for program in PROGRAMS.iter().filter(|program| options.selects(program.name)) {
        let modules = program.modules()?;
        optimized.push(Subject::import(program.name, modules.optimized, &modules.expected_output)?);
        raw.push(Subject::import(program.name, modules.raw, &modules.expected_output)?);
        vectorized.push(Subject::import(program.name, modules.vectorized, &modules.expected_output)?);
        references.push(modules.reference);
    }
    let forms = [("optimized", &optimized), ("raw", &raw)];

    let mut failures = 0;
    for (form, subjects) in forms.into_iter().chain([("vectorized", &vectorized)]) {
        for (subject, level) in
            subjects.iter().flat_map(|subject| ["-O0", "-O1", "-O2"].map(|level| (subject, level)))
        {
            let verdict = subject.check(level);
            failures += usize::from(verdict.is_err());
            let verdict = verdict.map_or_else(|error| format!("{error:#}"), |()| "agrees with clang".into());
            println!("{}, {form}, {level}: {verdict}", subject.name);
        }
    }
    ensure!(failures == 0, "{failures} builds are wrong");
    if options.check_only {
        return Ok(());
    }

    compare_optimizers(&raw, &references, options.runs)?;
    if options.optimizer_only {
        return Ok(());
    }
    for (form, subjects) in forms {
        compare_compilers(form, subjects, options.runs)?;
        compare_code(form, subjects, options.runs)?;
    }
    compare_threads(&optimized, options.runs)?;
    compare_printers(&optimized, options.runs)
}

impl Subject {
    fn import(name: &'static str, ll: PathBuf, expected_output: &str) -> Result<Subject> {
        let lir = ll.with_extension("lir");
        command::run(command!(XOPT, ll, "-o", lir))?;
        Ok(Subject { name, ll, lir, expected_output: expected_output.to_owned() })
    }

    fn object(&self, level: &str) -> PathBuf {
        self.ll.with_extension(format!("xllc{level}.o"))
    }

    fn check(&self, level: &str) -> Result<()> {
        let object = self.object(level);
        command::run(xllc(&[level], &self.lir, &object))?;
        let in_memory = (level == "-O1").then(|| command!("timeout", "300", XRUN, self.lir));
        for program in [command!("timeout", "300", link(&object)?)].into_iter().chain(in_memory) {
            let (shown, output) = (format!("{program:?}"), command::run(program)?);
            ensure!(
                output == self.expected_output,
                "{shown} printed\n{output}instead of\n{}",
                self.expected_output
            );
        }
        Ok(())
    }

    /// A command for each of [`COMPILERS`], then xllc's two from LLVM's text.
    fn compilations(&self) -> [Command; 6] {
        let out = &self.ll.with_extension("timed.o");
        [
            xllc(&["-O0"], &self.lir, out),
            xllc(&["-O1"], &self.lir, out),
            llc("-O0", &self.ll, out),
            llc("-O2", &self.ll, out),
            xllc(&["-O0"], &self.ll, out),
            xllc(&["-O1"], &self.ll, out),
        ]
    }
}

fn compare_compilers(form: &str, subjects: &[Subject], runs: NonZeroUsize) -> Result<()> {
    let mut time = Table::new(format!("Compile time, {form} IR (CPU ms)"), COMPILERS, SPEED_UPS);
    let mut from_ll = Table::new(format!("The same with xllc reading .ll, {form} IR"), COMPILERS, SPEED_UPS);
    let mut memory = Table::new(format!("Peak memory, {form} IR (MiB)"), COMPILERS, OVERHEADS);
    for subject in subjects {
        let [own @ .., ll_o0, ll_o1] = interleaved(subject.compilations(), runs)?;
        let [_, _, llc_o0, llc_o2] = own;
        time.add(subject.name, &own.map(|cost| cost.cpu_ms));
        from_ll.add(subject.name, &[ll_o0, ll_o1, llc_o0, llc_o2].map(|cost| cost.cpu_ms));
        memory.add(subject.name, &own.map(|cost| cost.peak_mib));
    }
    print!("{time}{from_ll}{memory}");
    Ok(())
}

fn compare_code(form: &str, subjects: &[Subject], runs: NonZeroUsize) -> Result<()> {
    let mut size = Table::new(format!("Code size, {form} IR (KiB)"), COMPILERS, OVERHEADS);
    let mut time = Table::new(format!("Run time, {form} IR (CPU ms)"), COMPILERS, OVERHEADS);
    for subject in subjects {
        let (llc_o0, llc_o2) = (llc_object("-O0", &subject.ll)?, llc_object("-O2", &subject.ll)?);
        let objects = [subject.object("-O0"), subject.object("-O1"), llc_o0, llc_o2];
        size.add(subject.name, &objects.iter().map(|object| code_kib(object)).collect::<Result<Vec<_>>>()?);
        let [a, b, c, d] = objects.map(|object| link(&object).map(Command::new));
        time.add(subject.name, &interleaved([a?, b?, c?, d?], runs)?.map(|cost| cost.cpu_ms));
    }
    print!("{size}{time}");
    Ok(())
}

/// From the raw form. `references` are clang's builds.
fn compare_optimizers(subjects: &[Subject], references: &[PathBuf], runs: NonZeroUsize) -> Result<()> {
    const OPTIMIZERS: &[&str] = &["xllc -O2", "clang -O2"];
    let mut compiling =
        Table::new("Optimizing and compiling raw IR (CPU ms)", OPTIMIZERS, &[Ratio("clang -O2", "xllc -O2")]);
    let mut running =
        Table::new("Run time after that (CPU ms)", OPTIMIZERS, &[Ratio("xllc -O2", "clang -O2")]);
    for (subject, reference) in subjects.iter().zip(references) {
        let out = &subject.ll.with_extension("timed.o");
        let compilations = [xllc(&["-O2"], &subject.lir, out), clang(&subject.ll, out)];
        compiling.add(subject.name, &interleaved(compilations, runs)?.map(|cost| cost.cpu_ms));
        let programs = [Command::new(link(&subject.object("-O2"))?), Command::new(reference)];
        running.add(subject.name, &interleaved(programs, runs)?.map(|cost| cost.cpu_ms));
    }
    print!("{compiling}{running}");
    Ok(())
}

fn compare_threads(subjects: &[Subject], runs: NonZeroUsize) -> Result<()> {
    let title = "Threads, xllc -O1 on optimized IR (wall ms)";
    let mut table = Table::new(title, &["-j1", "-j2"], &[Ratio("-j1", "-j2")]);
    for subject in subjects {
        let out = subject.ll.with_extension("timed.o");
        let commands = ["1", "2"].map(|threads| xllc(&["-O1", "-j", threads], &subject.lir, &out));
        table.add(subject.name, &interleaved(commands, runs)?.map(|cost| cost.wall_ms));
    }
    print!("{table}");
    Ok(())
}

fn compare_printers(subjects: &[Subject], runs: NonZeroUsize) -> Result<()> {
    let title = "Reading, verifying and printing optimized IR (CPU ms)";
    let mut table = Table::new(title, &["xopt", "opt -S"], &[Ratio("opt -S", "xopt")]);
    for subject in subjects {
        let commands = [command!(XOPT, subject.lir), command!("opt-22", "-S", subject.ll)];
        table.add(subject.name, &interleaved(commands, runs)?.map(|cost| cost.cpu_ms));
    }
    print!("{table}");
    Ok(())
}

fn xllc(flags: &[&str], module: &Path, object: &Path) -> Command {
    command!(XLLC, module, "-o", object; flags)
}

fn link(object: &Path) -> Result<PathBuf> {
    let program = object.with_extension("out");
    command::run(command!("cc", object, "-lm", "-o", program))?;
    Ok(program)
}

fn code_kib(object: &Path) -> Result<f64> {
    let mut bytes = 0.0;
    for section in command::run(command!("size", "-A", object))?.lines() {
        if section.starts_with(".text") {
            bytes += section.split_whitespace().nth(1).unwrap_or_default().parse::<f64>()?;
        }
    }
    Ok(bytes / 1024.0)
}
