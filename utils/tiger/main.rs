//! A front end for Tiger, the language of Appel's "Modern Compiler Implementation". It prints CIR,
//! and uses no part of xlower. `docs/tiger.md` walks through it.

mod declarations;
mod expressions;
mod lexer;
mod parser;
mod places;
mod syntax;
mod translator;
mod types;
mod writer;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

/// Translate a Tiger program to CIR
#[derive(Parser)]
#[command(name = "tiger")]
struct Options {
    /// The program, in UTF-8
    input: PathBuf,
    /// Write here instead of to standard output
    #[arg(short)]
    output: Option<PathBuf>,
}

pub fn main() -> ExitCode {
    let Err(message) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "{message}");
    ExitCode::FAILURE
}

fn run(options: &Options) -> Result<(), String> {
    let file = options.input.to_string_lossy();
    let source =
        fs::read_to_string(&options.input).map_err(|error| format!("error: cannot read {file}: {error}"))?;
    let cir = lexer::tokenize(source.trim_start_matches('\u{feff}'))
        .and_then(parser::parse)
        .and_then(|program| translator::translate(&file, &program))
        .map_err(|error| error.render(&file))?;
    let (place, written) = match &options.output {
        Some(path) => (path.to_string_lossy(), replace_file(path, &cir)),
        None => ("standard output".into(), io::stdout().write_all(cir.as_bytes())),
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("error: cannot write {place}: {error}"))
        }
        _ => Ok(()),
    }
}

/// Renames a finished file into place, so a failure leaves the old one whole.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    // A rename would replace a link or a device, such as `/dev/stdout`, and not write to it.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, text);
    }
    let folder = path.parent().unwrap_or(path);
    let mut temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    temporary.write_all(text.as_bytes())?;
    temporary.persist(path)?;
    Ok(())
}
