//! Holds whole programs to one ending: in the interpreter, after each pass, and natively at each level.
//!
//! Starting a process or the linker costs more than all the rest that a small program needs. So a test
//! gives a batch of seeds to a worker, which is this executable again. The worker has one thread, and forks
//! for whatever may crash or never end. It links the programs of a batch together.

mod batch;
mod faults;
mod fingerprint;
mod interpreter;
mod native;
mod process;
mod stages;
mod tally;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use serde::{Deserialize, Serialize};
use xlower_ir::Level;

use self::batch::Batch;
pub use self::batch::serve_if_worker;
pub use self::faults::planted_trials;
use self::tally::Tally;

const MOST_SEEDS_IN_BATCH: u64 = 200;
/// So that a short run keeps several processors busy.
const LEAST_BATCHES: u64 = 4;

/// Its `main` prints what it has computed. It exports no other name that another seed's program does.
pub struct Program {
    pub text: String,
    pub may_trap: bool,
    /// All that it prints, if the generator can tell.
    pub output: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Family {
    Program,
    Machine,
    Cir,
    Vectors,
    Recursion,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Family::Program => "program",
            Family::Machine => "machine",
            Family::Cir => "cir",
            Family::Vectors => "vectors",
            Family::Recursion => "recursion",
        }
    }

    fn level(self) -> Level {
        match self {
            Family::Program => Level::Lir,
            Family::Machine | Family::Vectors => Level::Bir,
            Family::Cir | Family::Recursion => Level::Cir,
        }
    }

    fn generate(self, seed: u64) -> Program {
        match self {
            Family::Program => crate::program::generate(seed),
            Family::Machine => crate::machine::generate(seed),
            Family::Cir => crate::cir::generate(seed),
            Family::Vectors => crate::vectors::generate(seed),
            Family::Recursion => crate::recursion::generate(seed),
        }
    }

    /// Tests that share out the seeds, and add what they did to `tally`.
    pub fn trials(self, seeds: Range<u64>, tally: &Arc<Mutex<Tally>>) -> Vec<Trial> {
        let size = (seeds.end.saturating_sub(seeds.start) / LEAST_BATCHES).clamp(1, MOST_SEEDS_IN_BATCH);
        let trial = |start: u64| {
            let (seeds, tally) = (start..seeds.end.min(start + size), tally.clone());
            crate::trial(format!("{}/{seeds:?}", self.name()), move || self.test(seeds, &tally))
        };
        seeds.clone().step_by(size as usize).map(trial).collect()
    }

    fn test(self, seeds: Range<u64>, tally: &Mutex<Tally>) -> Result<()> {
        let report = Batch { family: self, seeds, fault: None }.run_in_worker()?;
        tally.lock().expect("adding does not panic").add(&report.tally);
        ensure!(report.failures.is_empty(), "{}", report.failures.join("\n\n"));
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Rigor {
    Quick,
    /// Also under every `-nested=` strategy, with each stage printed and read back, and compiled and linked
    /// just as a user would.
    Thorough,
}

impl Rigor {
    /// The period is prime, so it keeps step with nothing else that goes by the seed.
    fn of(seed: u64) -> Rigor {
        if seed < 16 || seed.is_multiple_of(151) { Rigor::Thorough } else { Rigor::Quick }
    }
}
