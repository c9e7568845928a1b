//! Runs other programs, for the benchmark, the campaigns and the generated tests.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// `command!("cc", object, "-o", program; flags)`: single arguments, then any lists of them.
macro_rules! command {
    ($program:expr $(, $argument:expr)* $(; $list:expr)*) => {{
        let mut command = std::process::Command::new(&$program);
        $(command.arg(&$argument);)*
        $(command.args($list);)*
        command
    }};
}
pub(crate) use command;

/// What the command prints. If it fails, the error shows it with its diagnostics.
pub fn run(mut command: Command) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {command:?}"))?;
    let diagnostics = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}\n{diagnostics}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
