//! How fast `xopt` reads, verifies and prints each level, and how soon `xllc` is done with a small program.

use std::fs;
use std::num::NonZeroUsize;

use anyhow::Result;
use regex::Regex;

use crate::command::{self, command};
use crate::executables::source;
use crate::measure::interleaved;
use crate::table::{Ratio, Table};
use crate::{Options, c_programs, effects_suite};

const XOPT: &str = env!("CARGO_BIN_EXE_xopt");
const XLLC: &str = env!("CARGO_BIN_EXE_xllc");
const LEVELS: &[&str] = &["CIR", "BIR", "LIR"];
const COPIES: usize = 200;

const FIVE_LINES: &str = "define i64 @next(i64 %n) {\nentry:\n  %m = add i64 %n, 1\n  ret i64 %m\n}\n";
/// Start-up is short enough to be noisy, and to be run this many times more often.
const START_UP_REPEATS: NonZeroUsize = NonZeroUsize::new(20).unwrap();

pub fn names() -> Vec<&'static str> {
    vec!["levels", "start-up"]
}

pub fn run(options: &Options) -> Result<()> {
    if options.selects("levels") {
        compare_levels(options.checked_runs())?;
    }
    if options.selects("start-up") {
        compare_start_up(options.checked_runs().saturating_mul(START_UP_REPEATS))?;
    }
    Ok(())
}

/// One module with many copies of the programs with handlers, and what that is lowered to.
fn compare_levels(runs: NonZeroUsize) -> Result<()> {
    let (scratch, global_name) = (tempfile::tempdir()?, Regex::new(r"[@$!]\w+")?);
    let mut text = String::new();
    for program in effects_suite::names() {
        let original = fs::read_to_string(source("effects", program, "cir"))?.replace("level cir\n", "");
        let code: String = original
            .lines()
            .filter(|line| !line.trim().starts_with(';'))
            .flat_map(|line| [line, "\n"])
            .collect();
        (0..COPIES)
            .for_each(|copy| text += &global_name.replace_all(&code, format!("${{0}}.{program}{copy}")));
    }
    let files = ["cir", "bir", "lir"].map(|level| scratch.path().join("module").with_extension(level));
    fs::write(&files[0], text)?;
    for (level, file) in ["bir", "lir"].into_iter().zip(&files[1..]) {
        command::run(command!(XOPT, files[0], "-to", level, "-o", file))?;
    }
    let costs = interleaved(files.each_ref().map(|file| command!(XOPT, file)), runs)?;
    let mut times = Vec::new();
    for (file, cost) in files.iter().zip(costs) {
        let module = xlower::read(&xlower::Source::new(file.to_string_lossy(), fs::read_to_string(file)?))?;
        let functions = module.functions().chain(module.nested.values().map(|nested| &nested.function));
        times.push(
            cost.cpu_ms * 1e6 / functions.map(|function| function.all_insts().count()).sum::<usize>() as f64,
        );
    }
    let mut table =
        Table::new("xopt (CPU ns for each instruction)", LEVELS, &[Ratio("CIR", "LIR"), Ratio("BIR", "LIR")]);
    table.add("handlers", &times);
    print!("{table}");
    Ok(())
}

fn compare_start_up(runs: NonZeroUsize) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [ll, lir, object] = ["five.ll", "five.lir", "out.o"].map(|name| scratch.path().join(name));
    fs::write(&ll, FIVE_LINES)?;
    command::run(command!(XOPT, ll, "-o", lir))?;
    let cir = source("effects", "generator", "cir");
    let commands = [
        command!(XLLC, lir, "-o", object),
        c_programs::llc("-O2", &ll, &object),
        command!(XLLC, cir, "-o", object),
        command!(XLLC, cir, "-O2", "-o", object),
    ];
    const COLUMNS: &[&str] = &["five lines", "the same, llc", "CIR with the runtime", "the same, -O2"];
    let mut table = Table::new("Start-up (CPU ms)", COLUMNS, &[Ratio("the same, llc", "five lines")]);
    table.add("xllc", &interleaved(commands, runs)?.map(|cost| cost.cpu_ms));
    print!("{table}");
    Ok(())
}
