//! Runs code that may trap, crash or never end in a process of its own. Only a worker may use this.

use std::fmt::{self, Display};
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus};

use anyhow::{Result, bail, ensure};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, dup2_stderr, dup2_stdout, fork};
use serde::{Deserialize, Serialize};

/// Of processor time, so that a busy machine fails nothing.
const MOST_SECONDS: u64 = 20;
const MOST_OUTPUT_BYTES: u64 = 1 << 20;
const PANIC_STATUS: i32 = 101;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// Standard output and standard error, as they came.
    pub output: String,
    pub exit: Exit,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

impl Ending {
    /// Forks a child that exits with what `main` returns.
    pub fn of(main: impl FnOnce() -> i32) -> Result<Ending> {
        let (reader, writer) = io::pipe()?;
        #[allow(unsafe_code)]
        // SAFETY: a worker has one thread, so the child inherits no lock that is held.
        let ForkResult::Parent { child } = unsafe { fork() }? else {
            let status = catch_unwind(AssertUnwindSafe(|| {
                drop(reader);
                dup2_stdout(&writer).and(dup2_stderr(&writer)).expect("the pipe is open");
                setrlimit(Resource::RLIMIT_CORE, 0, 0).expect("a limit may be lowered");
                limit_seconds(MOST_SECONDS);
                main()
            }));
            std::process::exit(status.unwrap_or(PANIC_STATUS))
        };
        drop(writer);
        let mut output = Vec::new();
        reader.take(MOST_OUTPUT_BYTES).read_to_end(&mut output)?;
        let exit = match waitpid(child, None)? {
            WaitStatus::Exited(_, status) => Exit::Status(status),
            WaitStatus::Signaled(_, signal, _) => Exit::Signal(signal as i32),
            other => bail!("a child is {other:?}"),
        };
        Ok(Ending { output: String::from_utf8_lossy(&output).into_owned(), exit })
    }

    pub fn of_command(mut command: Command) -> Result<Ending> {
        let mut ending = Ending::of(|| panic!("cannot start: {}", command.exec()))?;
        // The emulator remarks on a signal.
        ending.output.truncate(ending.output.find("qemu: uncaught").unwrap_or(ending.output.len()));
        Ok(ending)
    }

    pub fn is_trap(&self) -> bool {
        self.exit == Exit::Signal(Signal::SIGABRT as i32)
            && self.output.lines().last().is_some_and(|line| line.starts_with("trap: "))
    }

    pub fn require(&self, actual: &Ending) -> Result<()> {
        ensure!(actual == self, "expected\n{self}\nbut got\n{actual}");
        Ok(())
    }
}

pub fn limit_seconds(seconds: u64) {
    setrlimit(Resource::RLIMIT_CPU, seconds, MOST_SECONDS + 1).expect("a limit may be lowered");
}

impl Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.exit {
            Exit::Status(status) => write!(f, "{}and status {status}", self.output),
            Exit::Signal(signal) => write!(f, "{}and {}", self.output, ExitStatus::from_raw(signal)),
        }
    }
}
