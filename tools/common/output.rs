//! Writes a tool's result, so that a failure never leaves half a file.

use super::{Outcome, complain};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

/// Has `fill` write to a file, or to standard output for `-`. A reader that stops early is no error.
pub fn write_output(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
    let (name, written) = if path == "-" {
        let mut stdout = io::stdout().lock();
        ("standard output".into(), fill(&mut stdout).and_then(|()| stdout.flush()))
    } else {
        (path.to_string_lossy(), write_file(path, fill))
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(complain(format_args!("cannot write {name}: {error}")))
        }
        _ => Ok(()),
    }
}

/// A regular file is written beside its place and then renamed, which replaces it whole or not at all.
fn write_file(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // `/dev/stdout` may lead to a regular file, which the shell holds open and we must not replace.
    let is_descriptor = path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd");
    if is_descriptor || existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&mut OpenOptions::new().append(true).open(path)?);
    }
    let target = if existing.is_some() { fs::canonicalize(path)? } else { path.to_owned() };
    let directory = target.parent().unwrap_or(path);
    let mut temporary = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    fill(temporary.as_file_mut())?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    temporary.persist(target)?;
    Ok(())
}
