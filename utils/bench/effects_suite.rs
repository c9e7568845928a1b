//! The control benchmarks beside OCaml and Effekt. Each program in `effects/` has a twin for Effekt, and
//! one for OCaml unless it resumes a continuation twice.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::command::command;
use crate::measure::{Cost, forked, interleaved_printing};
use crate::table::{Cell, Ratio, Table};
use crate::{Options, executables};

const PEERS: &[&str] = &["-O1", "-O2", "OCaml", "Effekt"];
const RATIOS: &[Ratio] =
    &[Ratio("-O1", "OCaml"), Ratio("-O2", "OCaml"), Ratio("-O1", "Effekt"), Ratio("-O2", "Effekt")];

/// What limits the comparison of a program.
#[derive(Clone, Copy, PartialEq)]
enum Caveat {
    None,
    /// OCaml cannot run it.
    MultiShot,
    /// Effekt's optimizer leaves so little of it that a ratio would swamp the mean.
    VanishesInEffekt,
}

struct Case {
    program: &'static str,
    input: u64,
    output: u64,
    caveat: Caveat,
}

const fn case(program: &'static str, input: u64, output: u64, caveat: Caveat) -> Case {
    Case { program, input, output, caveat }
}

const CASES: &[Case] = &[
    case("countdown", 200_000_000, 0, Caveat::VanishesInEffekt),
    case("fibonacci_recursive", 42, 267_914_296, Caveat::None),
    case("product_early", 100_000, 0, Caveat::None),
    case("iterator", 40_000_000, 800_000_020_000_000, Caveat::VanishesInEffekt),
    case("nqueens", 12, 14_200, Caveat::MultiShot),
    case("generator", 25, 67_108_837, Caveat::None),
    case("tree_explore", 16, 1005, Caveat::MultiShot),
    case("triples", 300, 460_212_934, Caveat::MultiShot),
    case("parsing_dollars", 20_000, 200_010_000, Caveat::None),
    case("resume_nontail", 10_000, 860, Caveat::None),
    case("handler_sieve", 60_000, 171_848_738, Caveat::None),
];

pub fn names() -> Vec<&'static str> {
    CASES.iter().map(|case| case.program).collect()
}

pub fn run(options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let cases: Vec<_> = CASES.iter().filter(|case| options.selects(case.program)).collect();
    let effekt_sources: Vec<_> = cases.iter().map(|case| case.source("effekt")).collect();
    let effekt_twins = executables::effekt(&effekt_sources, scratch.path())?;

    let mut time = Table::new("Effect handlers (CPU ms)", PEERS, RATIOS);
    let mut memory = Table::new("Effect handlers, peak memory (MiB)", PEERS, RATIOS);
    for (case, effekt_twin) in cases.into_iter().zip(effekt_twins) {
        let programs = case.build(scratch.path())?.into_iter().chain([effekt_twin]);
        let commands = programs.map(|program| forked(command!(program, case.input.to_string()))).collect();
        let costs = interleaved_printing(&format!("{}\n", case.output), commands, options.checked_runs())?;
        println!("{}: all print {}", case.program, case.output);
        time.add(case.program, &case.row(&costs, |cost| cost.cpu_ms));
        memory.add(case.program, &case.row(&costs, |cost| cost.peak_mib));
    }
    if !options.check_only {
        print!("{time}{memory}");
    }
    Ok(())
}

impl Case {
    fn source(&self, extension: &str) -> PathBuf {
        executables::source("effects", self.program, extension)
    }

    /// Ours at each level, and then OCaml's if there is one.
    fn build(&self, scratch: &Path) -> Result<Vec<PathBuf>> {
        let mut programs = Vec::new();
        for level in ["-O1", "-O2"] {
            programs.push(executables::xlower(&self.source("cir"), &[level], scratch)?);
        }
        if self.caveat != Caveat::MultiShot {
            programs.push(executables::ocaml(&self.source("ml"), scratch)?);
        }
        Ok(programs)
    }

    fn row(&self, costs: &[Cost], figure: fn(Cost) -> f64) -> Vec<Cell> {
        let mut row: Vec<_> = costs.iter().map(|&cost| Cell::Compared(figure(cost))).collect();
        match self.caveat {
            Caveat::None => {}
            Caveat::MultiShot => row.insert(2, Cell::Empty),
            Caveat::VanishesInEffekt => row[3] = Cell::Aside(figure(costs[3])),
        }
        row
    }
}
