//! Random CIR programs. Whatever the passes and the code generator make of one must end as its text does
//! in the interpreter.
//!
//! Every function and resumption burns fuel, so they all end. The type of a function says which tags it
//! may send, and a caller that lacks a prompt for one makes it. So only a program that is meant to traps.

mod control;
mod flow;
mod functions;
mod handlers;
mod module;
mod operands;
mod statements;
mod storage;
mod types;
mod writer;

use std::collections::HashSet;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use xlower_driver::Nesting;

use crate::command::run;
use crate::scratch::{Scratch, interpreter, time_limited};

pub fn test(seed: u64, scratch: &Scratch) -> Result<()> {
    let program = module::generate(seed);
    let source = scratch.write("module.cir", &program.text)?;
    let printed = run(xopt(&source))?;
    let expected = Ending::of(interpreter(&source))?;
    let is_defined = expected.complaint.is_empty() || expected.complaint.contains("trap: ");
    ensure!(
        expected.status.success() || program.may_trap && is_defined,
        "the interpreter ended with {expected:?}"
    );
    expected.check(interpreter(&scratch.write("printed.cir", &printed)?))?;

    let mut checked = HashSet::from([printed]);
    let optimized = (&Nesting::ALL[seed as usize % Nesting::ALL.len()], "-O2");
    for (how, level) in Nesting::ALL.iter().map(|how| (how, "-O1")).chain([optimized]) {
        for (index, (pass, text)) in stages(&source, *how, level)?.into_iter().enumerate() {
            if checked.insert(text.clone()) {
                let extension = if text.starts_with("level cir") { "cir" } else { "bir" };
                expected.check(interpreter(
                    &scratch.write(&format!("{how}{level}.{index}.{pass}.{extension}"), text)?,
                ))?;
            }
        }
    }
    // Linking is slow, so the strategies take turns at each level.
    let strategies = Nesting::ALL.iter().cycle().skip(seed as usize % Nesting::ALL.len());
    for (level, how) in ["-O0", "-O1", "-O2"].into_iter().zip(strategies) {
        let native = scratch.build(&source, &[level, &format!("-nested={how}")], &[])?;
        for stress in ["0", "1"] {
            let mut command = time_limited(&native);
            command.env("XLOWER_GC_STRESS", stress);
            expected.check(command)?;
        }
    }
    Ok(())
}

fn xopt(source: &Path) -> Command {
    let mut command = time_limited(env!("CARGO_BIN_EXE_xopt").as_ref());
    command.arg(source);
    command
}

/// Each pass on the way to BIR, with the text that it leaves.
fn stages(source: &Path, how: Nesting, level: &str) -> Result<Vec<(String, String)>> {
    let mut command = xopt(source);
    command.args([level, "-to=bir", "-verify-each", "-print-after-all", &format!("-nested={how}")]);
    let output = command.output()?;
    let log = String::from_utf8(output.stderr)?;
    let mut stages = log.split("; after ").skip(1).filter_map(|stage| stage.split_once('\n')).peekable();
    let diagnostics = &log[log.find("error: ").or(log.find("panicked")).unwrap_or(log.len())..];
    ensure!(output.status.success(), "{command:?} ended with {}\n{diagnostics}", output.status);
    stages.peek().context("xopt printed no pass")?;
    Ok(stages.map(|(pass, text)| (pass.to_owned(), text.to_owned())).collect())
}

#[derive(Debug, PartialEq)]
struct Ending {
    output: String,
    /// The first line of standard error.
    complaint: String,
    status: ExitStatus,
}

impl Ending {
    fn of(mut command: Command) -> Result<Ending> {
        let ended = command.stdin(Stdio::null()).output()?;
        let complaint = String::from_utf8_lossy(&ended.stderr).lines().next().unwrap_or("").to_owned();
        Ok(Ending {
            output: String::from_utf8_lossy(&ended.stdout).into_owned(),
            complaint,
            status: ended.status,
        })
    }

    fn check(&self, command: Command) -> Result<()> {
        let shown = format!("{command:?}");
        let actual = Ending::of(command)?;
        ensure!(actual == *self, "{shown}\nshould give {self:?}\nbut gave    {actual:?}");
        Ok(())
    }
}
