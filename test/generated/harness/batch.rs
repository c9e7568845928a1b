//! What a worker does with its seeds. One that fails leaves its files, and the others go on.

use std::ops::Range;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use xlower_driver::OptLevel;

use super::faults::Fault;
use super::interpreter::Place;
use super::native::{LEVELS, Linker, Runnable, load, object_name};
use super::process::{Ending, Exit};
use super::stages::{Prepared, prepare};
use super::{Family, Rigor, Tally};
use crate::command::run;
use crate::scratch::Scratch;

/// Holds the batch, in the environment of a worker.
const BATCH_VARIABLE: &str = "XLOWER_BATCH";

#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub family: Family,
    pub seeds: Range<u64>,
    pub fault: Option<Fault>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub tally: Tally,
    pub failures: Vec<String>,
}

/// Returns only in a process that is no worker.
pub fn serve_if_worker() -> Result<()> {
    let Ok(batch) = std::env::var(BATCH_VARIABLE) else { return Ok(()) };
    let report = serde_json::from_str::<Batch>(&batch)?.run()?;
    println!("{}", serde_json::to_string(&report)?);
    std::process::exit(0)
}

struct Subject {
    seed: u64,
    scratch: Scratch,
    state: Result<Prepared>,
}

impl Batch {
    pub fn run_in_worker(&self) -> Result<Report> {
        let mut worker = Command::new(std::env::current_exe()?);
        worker.env(BATCH_VARIABLE, serde_json::to_string(self)?);
        Ok(serde_json::from_str(&run(worker)?)?)
    }

    /// The folder of its seeds' folders.
    pub fn folder(&self) -> String {
        match self.fault {
            Some(fault) => format!("planted/{}/{fault:?}", self.family.name()),
            None => self.family.name().to_owned(),
        }
    }

    fn run(&self) -> Result<Report> {
        // Or else every interpreter would load it anew.
        let _libm = load("libm.so.6".as_ref())?;
        let mut subjects = Vec::new();
        for seed in self.seeds.clone() {
            let scratch = Scratch::new(&format!("{}/{seed}", self.folder()))?;
            subjects.push(Subject { seed, state: self.prepare(seed, &scratch), scratch });
        }
        Scratch::keep_on_failure(&format!("{}/{:?}", self.folder(), self.seeds), |scratch| {
            let linker = Linker::new(scratch)?;
            LEVELS.into_iter().for_each(|level| self.run_natively(&mut subjects, level, &linker));
            Ok(())
        })?;

        let mut report = Report::default();
        for Subject { seed, scratch, state } in subjects {
            report.tally.programs += 1;
            match state {
                Ok(prepared) => {
                    report.tally.add(&prepared.tally);
                    scratch.remove()?;
                }
                Err(error) => {
                    report.tally.failures += 1;
                    report.failures.push(format!("{}/{seed}: see {scratch}\n{error:#}", self.family.name()));
                }
            }
        }
        Ok(report)
    }

    /// After a failure it goes again with more care, which tells what a stage that crashed had printed.
    fn prepare(&self, seed: u64, scratch: &Scratch) -> Result<Prepared> {
        self.prepare_in_child(seed, Place::ThisProcess, scratch)
            .or_else(|error| self.prepare_in_child(seed, Place::Child, scratch).and(Err(error)))
    }

    fn prepare_in_child(&self, seed: u64, place: Place, scratch: &Scratch) -> Result<Prepared> {
        let ending = Ending::of(|| match prepare(self.family, seed, self.fault, place, scratch) {
            Ok(prepared) => {
                eprintln!("{}", serde_json::to_string(&prepared).expect("it is plain data"));
                0
            }
            Err(error) => {
                eprintln!("{error:#}");
                1
            }
        })?;
        ensure!(ending.exit == Exit::Status(0), "{ending}");
        Ok(serde_json::from_str(ending.output.lines().last().unwrap_or_default())?)
    }

    fn run_natively(&self, subjects: &mut [Subject], level: OptLevel, linker: &Linker) {
        let object = |subject: &Subject| subject.scratch.path(&object_name(level));
        let shares = |subject: &&Subject| subject.state.is_ok() && Rigor::of(subject.seed) == Rigor::Quick;
        let objects: Vec<_> = subjects.iter().filter(shares).map(object).collect();
        let shared = linker.library(&format!("all-{level:?}"), &objects);

        for subject in subjects {
            let (seed, object) = (subject.seed, object(subject));
            let Ok(prepared) = &mut subject.state else { continue };
            let check = |runnable: Runnable| runnable.check(&prepared.expected, self.family.level());
            let runs = match (Rigor::of(seed), &shared) {
                (Rigor::Thorough, _) => linker.executable(&object).and_then(check),
                (Rigor::Quick, Ok(library)) => check(Runnable::Entry { library, seed }),
                // Linking each alone shows which is to blame.
                (Rigor::Quick, Err(_)) => linker
                    .library(&format!("{seed}-{level:?}"), &[object])
                    .and_then(|library| check(Runnable::Entry { library: &library, seed })),
            };
            match runs.with_context(|| format!("natively at -{level:?}")) {
                Ok(runs) => prepared.tally.native_runs += runs,
                Err(error) => subject.state = Err(error),
            }
        }
    }
}
