//! Holds xllc to independent references, on programs generated from seeds.
//!
//! `XLOWER_SEEDS=100..2000` replaces the few seeds that each kind of test runs by default.

mod abi;
mod calls;
mod cir;
#[path = "../../utils/command.rs"]
mod command;
mod experiment;
mod harness;
mod llvm_vectors;
mod machine;
mod operations;
mod program;
mod recursion;
mod reference;
mod scalar;
mod scratch;
mod target;
mod values;
mod vectors;

use std::ops::Range;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use libtest_mimic::{Arguments, Trial};

use crate::harness::Family;
use crate::scratch::Scratch;

fn main() -> Result<ExitCode> {
    harness::serve_if_worker()?;
    let mut trials = Vec::new();
    for seed in seeds(0..1)? {
        for opcode in operations::scalar_opcodes() {
            trials.push(trial_with_files(format!("scalar/{opcode}/{seed}"), move |at| {
                scalar::test(opcode, seed, at)
            }));
        }
    }
    let mut tallies = Vec::new();
    for (family, count) in [
        (Family::Program, 300),
        (Family::Machine, 48),
        (Family::Cir, 200),
        (Family::Vectors, 160),
        (Family::Recursion, 100),
    ] {
        let tally = Arc::default();
        trials.extend(family.trials(seeds(0..count)?, &tally));
        tallies.push((family, tally));
    }
    trials.extend(harness::planted_trials());
    let forbids_skipping = std::env::var("CI").is_ok_and(|value| value == "true");
    for compiler in ["cc", "clang-22"] {
        let ignored = !forbids_skipping && which::which(compiler).is_err();
        for seed in seeds(0..4)? {
            let test = move |at: &Scratch| abi::test(compiler, seed, at);
            trials.push(trial_with_files(format!("abi/{compiler}/{seed}"), test).with_ignored_flag(ignored));
        }
    }
    for seed in seeds(0..4)? {
        let ignored =
            !forbids_skipping && ["clang-22", "opt-22"].iter().any(|tool| which::which(tool).is_err());
        let test = move |at: &Scratch| llvm_vectors::test(seed, at);
        trials.push(trial_with_files(format!("imported/{seed}"), test).with_ignored_flag(ignored));
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    for (family, tally) in tallies {
        let tally = tally.lock().expect("adding does not panic");
        if tally.programs > 0 {
            println!("{}: {tally}", family.name());
        }
    }
    Ok(conclusion.exit_code())
}

fn seeds(default: Range<u64>) -> Result<Range<u64>> {
    let Ok(text) = std::env::var("XLOWER_SEEDS") else { return Ok(default) };
    let parse = |(start, end): (&str, &str)| Some(start.parse().ok()?..end.parse().ok()?);
    text.split_once("..").and_then(parse).context("XLOWER_SEEDS must be a range, such as 0..1000")
}

fn trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, move || test().map_err(|error| format!("{error:#}").into()))
}

fn trial_with_files(name: String, test: impl FnOnce(&Scratch) -> Result<()> + Send + 'static) -> Trial {
    trial(name.clone(), move || Scratch::keep_on_failure(&name, test))
}

/// Checks all the cases at once, which is quick. If that fails, it narrows them down, so that the
/// error and the files left behind are those of as few as it can.
fn check_narrowing<Case>(mut cases: &[Case], check: impl Fn(&[Case]) -> Result<()>) -> Result<()> {
    let Err(error) = check(cases) else { return Ok(()) };
    while cases.len() > 1 {
        let (front, back) = cases.split_at(cases.len() / 2);
        let Some(half) = [front, back].into_iter().find(|half| check(half).is_err()) else { break };
        cases = half;
    }
    check(cases).and(Err(error))
}

fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
