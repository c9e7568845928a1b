//! What it costs to run a command.

use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{array, io};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    /// User and system time of the whole process.
    pub cpu_ms: f64,
    pub wall_ms: f64,
    pub peak_mib: f64,
}

/// The median cost of each command. They take turns, so that a drift in the machine's speed
/// touches all alike.
pub fn interleaved<const N: usize>(mut commands: [Command; N], runs: NonZeroUsize) -> Result<[Cost; N]> {
    let costs = take_turns(&mut commands, runs, None)?;
    Ok(array::from_fn(|index| costs[index]))
}

/// The same, for commands that must print `expected` on every run.
pub fn interleaved_printing(
    expected: &str,
    mut commands: Vec<Command>,
    runs: NonZeroUsize,
) -> Result<Vec<Cost>> {
    take_turns(&mut commands, runs, Some(expected))
}

/// Makes a small peak visible. A child's peak includes what it held before `exec`: by default all of
/// this process's memory, but after a `fork` only the few pages that were written.
#[expect(unsafe_code)]
pub fn forked(mut command: Command) -> Command {
    // SAFETY: the hook does nothing. Having one is what makes `spawn` fork.
    unsafe { command.pre_exec(|| Ok(())) };
    command
}

fn take_turns(commands: &mut [Command], runs: NonZeroUsize, expected: Option<&str>) -> Result<Vec<Cost>> {
    let mut samples = vec![Vec::new(); commands.len()];
    for _ in 0..runs.get() {
        for (command, samples) in commands.iter_mut().zip(&mut samples) {
            samples.push(once(command, expected)?);
        }
    }
    let medians = samples.iter().map(|samples| Cost {
        cpu_ms: median(samples.iter().map(|cost| cost.cpu_ms)),
        wall_ms: median(samples.iter().map(|cost| cost.wall_ms)),
        peak_mib: median(samples.iter().map(|cost| cost.peak_mib)),
    });
    Ok(medians.collect())
}

fn once(command: &mut Command, expected: Option<&str>) -> Result<Cost> {
    let stdout = if expected.is_some() { Stdio::piped() } else { Stdio::null() };
    // Cargo's library path would add failed look-ups to the start of every program.
    command.env_remove("LD_LIBRARY_PATH").stdin(Stdio::null()).stdout(stdout);
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
    let printed = child.stdout.take().map(io::read_to_string).transpose()?;
    let ended = child.wait4()?;
    let wall = start.elapsed();
    ensure!(ended.status.success(), "{command:?} ended with {}", ended.status);
    if let Some((printed, expected)) = printed.zip(expected) {
        ensure!(printed == expected, "{command:?} printed {printed:?} instead of {expected:?}");
    }
    Ok(Cost {
        cpu_ms: (ended.rusage.utime + ended.rusage.stime).as_secs_f64() * 1e3,
        wall_ms: wall.as_secs_f64() * 1e3,
        peak_mib: ended.rusage.maxrss as f64 / f64::from(1 << 20),
    })
}

fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut sorted: Vec<_> = samples.collect();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}
