//! Counts what has been checked, to show that a campaign did what it claims.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub programs: u64,
    pub failures: u64,
    pub thorough: u64,
    pub traps: u64,
    pub lines: u64,
    pub stages: u64,
    pub native_runs: u64,
    /// For each pass that has run, how many programs it has changed.
    pub changes: BTreeMap<String, u64>,
}

impl Tally {
    pub fn add(&mut self, other: &Tally) {
        self.programs += other.programs;
        self.failures += other.failures;
        self.thorough += other.thorough;
        self.traps += other.traps;
        self.lines += other.lines;
        self.stages += other.stages;
        self.native_runs += other.native_runs;
        for (pass, count) in &other.changes {
            *self.changes.entry(pass.clone()).or_default() += count;
        }
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Tally { programs, failures, thorough, traps, lines, stages, native_runs, changes } = self;
        writeln!(f, "{programs} programs, {failures} failed, {thorough} thorough, {traps} end in a trap")?;
        writeln!(f, "  {lines} lines, {stages} stages interpreted, {native_runs} native runs")?;
        writeln!(f, "  programs that each pass changed:")?;
        changes.iter().try_for_each(|(pass, count)| writeln!(f, "  {count:>9}  {pass}"))
    }
}
