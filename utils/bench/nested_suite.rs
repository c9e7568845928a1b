//! The ways for nested functions to reach outer variables, beside each other. Each program in `nested/`
//! must print the same under all of them.

use anyhow::Result;

use crate::command::{self, command};
use crate::measure::interleaved_printing;
use crate::table::{Ratio, Table};
use crate::{Options, executables};

const STRATEGIES: &[&str] = &["auto", "static-link", "display", "lambda-lift", "closure"];
const RATIOS: &[Ratio] = &[
    Ratio("static-link", "auto"),
    Ratio("display", "auto"),
    Ratio("lambda-lift", "auto"),
    Ratio("closure", "auto"),
];

/// Each program with its input.
const CASES: &[(&str, u64)] = &[
    ("far_variables", 400_000),
    ("few_variables", 28),
    ("many_variables", 80_000_000),
    ("brief_owner", 80_000_000),
];

pub fn names() -> Vec<&'static str> {
    CASES.iter().map(|&(program, _)| program).collect()
}

pub fn run(options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut time = Table::new("Nested functions (CPU ms)", STRATEGIES, RATIOS);
    for &(program, input) in CASES.iter().filter(|(program, _)| options.selects(program)) {
        let source = executables::source("nested", program, "cir");
        let build =
            |strategy| executables::xlower(&source, &[&format!("-nested={strategy}")], scratch.path());
        let builds = STRATEGIES.iter().map(build).collect::<Result<Vec<_>>>()?;
        let expected = command::run(command!(builds[0], input.to_string()))?;
        let commands = builds.iter().map(|build| command!(build, input.to_string())).collect();
        let costs = interleaved_printing(&expected, commands, options.checked_runs())?;
        println!("{program}: all strategies agree");
        time.add(program, &costs.iter().map(|cost| cost.cpu_ms).collect::<Vec<_>>());
    }
    if !options.check_only {
        print!("{time}");
    }
    Ok(())
}
