//! Continuations and the collector beside OCaml. Each program in `machine/` has a twin that must
//! print the same.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::command::{self, command};
use crate::measure::{Cost, interleaved};
use crate::table::{Ratio, Table};
use crate::{Options, executables};

const PEERS: &[&str] = &["xlower", "OCaml"];
const SPEED_UP: &[Ratio] = &[Ratio("OCaml", "xlower")];

/// What a case is judged by.
#[derive(Clone, Copy)]
enum Figure {
    NanosecondsEach,
    Milliseconds,
    BytesEach,
    /// Of ours alone.
    PeakMemory,
}

struct Case {
    title: &'static str,
    program: &'static str,
    count: u64,
    depth: u64,
    figure: Figure,
}

const fn case(title: &'static str, program: &'static str, count: u64, depth: u64, figure: Figure) -> Case {
    Case { title, program, count, depth, figure }
}

const CASES: &[Case] = &[
    case("capture and resume", "switch", 50_000_000, 1, Figure::NanosecondsEach),
    case("the same at depth 100,000", "switch", 50_000_000, 100_000, Figure::NanosecondsEach),
    case("install a prompt", "prompt", 100_000_000, 0, Figure::NanosecondsEach),
    case("binary trees of depth 14", "trees", 400, 14, Figure::Milliseconds),
    case("binary trees of depth 20", "trees", 8, 20, Figure::Milliseconds),
    case("a million generators", "suspended", 1_000_000, 0, Figure::BytesEach),
    case("10^8 dropped continuations", "dropped", 100_000_000, 0, Figure::PeakMemory),
];

pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = CASES.iter().map(|case| case.program).collect();
    names.dedup();
    names
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let scratch = folder.path();
    let mut each = Table::new("Control (CPU ns each)", PEERS, SPEED_UP);
    let mut time = Table::new("The collector (CPU ms)", PEERS, SPEED_UP);
    let mut bytes = Table::new("Suspended (peak bytes each)", PEERS, SPEED_UP);
    let mut peak = Table::new("Peak memory (MiB)", &PEERS[..1], &[]);
    for case in CASES.iter().filter(|case| options.selects(case.program)) {
        let ours = executables::xlower(&whole_source(case.program, "bir", scratch)?, &[], scratch)?;
        if let Figure::PeakMemory = case.figure {
            ensure!(
                command::run(case.command(&ours))? == format!("{}\n", case.count),
                "{} is wrong",
                case.program
            );
            if !options.check_only {
                peak.add(
                    case.title,
                    &interleaved([case.command(&ours)], options.runs)?.map(|cost| cost.peak_mib),
                );
            }
            continue;
        }
        let twin = executables::ocaml(&whole_source(case.program, "ml", scratch)?, scratch)?;
        let (printed, expected) = (command::run(case.command(&ours))?, command::run(case.command(&twin))?);
        ensure!(printed == expected, "{} printed {printed} instead of {expected}", case.program);
        println!("{}: agrees with OCaml", case.title);
        if options.check_only {
            continue;
        }
        let costs = interleaved([case.command(&ours), case.command(&twin)], options.runs)?;
        let per = |figure: fn(Cost) -> f64| costs.map(|cost| figure(cost) / case.count as f64);
        match case.figure {
            Figure::NanosecondsEach => each.add(case.title, &per(|cost| cost.cpu_ms * 1e6)),
            Figure::BytesEach => bytes.add(case.title, &per(|cost| cost.peak_mib * f64::from(1 << 20))),
            _ => time.add(case.title, &costs.map(|cost| cost.cpu_ms)),
        }
    }
    [each, time, bytes, peak].iter().filter(|table| !table.is_empty()).for_each(|table| print!("{table}"));
    Ok(())
}

impl Case {
    fn command(&self, program: &Path) -> Command {
        command!(program, self.count.to_string(), self.depth.to_string())
    }
}

/// Writes the program, followed by the `main` that all share.
fn whole_source(program: &str, extension: &str, scratch: &Path) -> Result<PathBuf> {
    let read = |name: &str| fs::read_to_string(executables::source("machine", name, extension));
    let whole = scratch.join(program).with_extension(extension);
    fs::write(&whole, read(program)? + &read("main")?)?;
    Ok(whole)
}
