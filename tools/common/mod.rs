//! What the tools share: flags, input, output and exit codes.

mod flags;
mod output;

pub use flags::{keyword_parser, opt_level_parser, parse_arguments};
pub use output::write_output;

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use xlower::ir::Diagnostic;
use xlower::{Color, Nesting, Source};

/// The input was bad, or a file could not be read or written. The user has been told why.
pub struct Failure;

pub type Outcome<T = ()> = Result<T, Failure>;

// What each tool has to lower CIR by. A doc comment here would replace the tool's own in its help.
#[derive(clap::Args)]
pub struct CirOptions {
    /// How CIR's nested functions reach outer variables
    #[arg(long, value_name = "HOW", default_value = "auto", value_parser = keyword_parser(Nesting::ALL, Nesting::name))]
    pub nested: Nesting,
    /// Say on standard error why a variable or nested function of CIR goes on the heap
    #[arg(long)]
    pub remarks: bool,
}

impl CirOptions {
    pub fn show_remarks(&self, source: &Source, remarks: &[Diagnostic]) {
        if self.remarks {
            write_stderr(&xlower::render_remarks(source, remarks, color()));
        }
    }
}

/// Bad usage exits with 2 before this, in [`parse_arguments`].
pub fn exit_code(outcome: Outcome) -> ExitCode {
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Reads a file, or standard input for `-`.
pub fn read_input(path: &Path) -> Outcome<Source> {
    let (name, bytes) = if path == "-" {
        let mut bytes = Vec::new();
        ("<stdin>".into(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
    } else {
        (path.to_string_lossy(), std::fs::read(path))
    };
    let bytes = bytes.map_err(|error| complain(format_args!("cannot read {name}: {error}")))?;
    Ok(Source::from_bytes(name, bytes))
}

/// Shows errors in the input.
pub fn report(source: &Source, diagnostics: &[Diagnostic]) -> Failure {
    write_stderr(&xlower::render(source, diagnostics, color()));
    Failure
}

fn color() -> Color {
    let is_wanted =
        io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if is_wanted { Color::On } else { Color::Off }
}

/// Shows an error that has no place in the input.
pub fn complain(message: impl std::fmt::Display) -> Failure {
    write_stderr(&format!("error: {message}\n"));
    Failure
}

/// Unlike `eprint!`, this does not panic if nobody is listening.
pub fn write_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
