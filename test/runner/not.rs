//! `not COMMAND` succeeds if the command exits with an error, and `not --crash COMMAND` if a
//! signal ends it.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

/// How a Rust program exits from a panic. A test that expects a diagnostic must not accept it.
const PANICKED: i32 = 101;

pub fn main(args: Vec<String>) -> Result<ExitCode> {
    let expects_crash = args.get(1).is_some_and(|first| first == "--crash");
    let command = &args[1 + usize::from(expects_crash)..];
    let (program, args) = command.split_first().context("usage: not [--crash] COMMAND")?;
    let status =
        Command::new(program).args(args).status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.code() != Some(PANICKED), "{program} panicked");
    let as_expected = match status.code() {
        Some(code) => code != 0 && !expects_crash,
        None => expects_crash,
    };
    if as_expected {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("not: {program} ended with {status}");
    Ok(ExitCode::FAILURE)
}
