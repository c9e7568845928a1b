//! Measures xlower beside its peers: `cargo bench`, or `cargo bench --bench peers -- --help` for options.

mod c_programs;
mod c_suite;
#[path = "../command.rs"]
mod command;
mod machine_suite;
mod measure;
mod table;

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench peers --")]
struct Options {
    /// The programs to measure; all, if none is named
    programs: Vec<String>,
    /// How many runs each median is taken from
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// Check what the programs print, and measure nothing
    #[arg(long)]
    check_only: bool,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn selects(&self, program: &str) -> bool {
        self.programs.is_empty() || self.programs.iter().any(|name| name == program)
    }
}

/// Programs that are compared with the same peers.
struct Suite {
    programs: fn() -> Vec<&'static str>,
    run: fn(&Options) -> Result<()>,
}

const SUITES: &[Suite] = &[
    Suite { programs: c_programs::names, run: c_suite::run },
    Suite { programs: machine_suite::names, run: machine_suite::run },
];

fn main() -> Result<()> {
    let options = Options::parse();
    let known: Vec<_> = SUITES.iter().flat_map(|suite| (suite.programs)()).collect();
    for name in &options.programs {
        ensure!(
            known.contains(&name.as_str()),
            "no program is called {name}; there are {}",
            known.join(", ")
        );
    }
    for suite in SUITES {
        if (suite.programs)().iter().any(|name| options.selects(name)) {
            (suite.run)(&options)?;
        }
    }
    Ok(())
}
