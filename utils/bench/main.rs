//! Measures xlower beside its peers: `cargo bench`, or `cargo bench --bench peers -- --help` for options.

mod c_programs;
mod c_suite;
#[path = "../command.rs"]
mod command;
mod costs_suite;
mod effects_suite;
mod executables;
mod jit_suite;
mod machine_suite;
mod measure;
mod nested_suite;
mod table;
mod text_suite;
mod vectors_suite;

use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench peers --")]
struct Options {
    /// The programs to measure, or the suites c, machine, effects, nested, jit, text, vectors and costs; all, if none is named
    programs: Vec<String>,
    /// How many runs each median is taken from
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// Check what the programs print, and measure nothing
    #[arg(long)]
    check_only: bool,
    /// Of the C programs, measure only -O2 beside clang
    #[arg(long)]
    optimizer_only: bool,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn selects(&self, program: &str) -> bool {
        self.programs.is_empty() || self.programs.iter().any(|name| name == program)
    }

    /// For a suite that checks the output of the runs that it measures.
    fn checked_runs(&self) -> NonZeroUsize {
        if self.check_only { NonZeroUsize::MIN } else { self.runs }
    }
}

/// Programs that are compared with the same peers.
struct Suite {
    name: &'static str,
    programs: fn() -> Vec<&'static str>,
    run: fn(&Options) -> Result<()>,
}

const SUITES: &[Suite] = &[
    Suite { name: "c", programs: c_programs::names, run: c_suite::run },
    Suite { name: "machine", programs: machine_suite::names, run: machine_suite::run },
    Suite { name: "effects", programs: effects_suite::names, run: effects_suite::run },
    Suite { name: "nested", programs: nested_suite::names, run: nested_suite::run },
    Suite { name: "jit", programs: jit_suite::names, run: jit_suite::run },
    Suite { name: "text", programs: text_suite::names, run: text_suite::run },
    Suite { name: "vectors", programs: vectors_suite::names, run: vectors_suite::run },
    Suite { name: "costs", programs: costs_suite::names, run: costs_suite::run },
];

fn main() -> Result<()> {
    let mut options = Options::parse();
    let named = options.programs.iter().map(|name| programs_called(name)).collect::<Result<Vec<_>>>()?;
    options.programs = named.concat().into_iter().map(String::from).collect();
    for suite in SUITES {
        if (suite.programs)().iter().any(|name| options.selects(name)) {
            (suite.run)(&options)?;
        }
    }
    Ok(())
}

/// One program, or all of a suite's.
fn programs_called(name: &str) -> Result<Vec<&str>> {
    if let Some(suite) = SUITES.iter().find(|suite| suite.name == name) {
        return Ok((suite.programs)());
    }
    if SUITES.iter().any(|suite| (suite.programs)().contains(&name)) {
        return Ok(vec![name]);
    }
    let known: Vec<_> =
        SUITES.iter().map(|suite| format!("{}: {}", suite.name, (suite.programs)().join(", "))).collect();
    bail!("no suite or program is called {name}; there are\n{}", known.join("\n"))
}
