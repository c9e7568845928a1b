//! Turns the benchmark's programs and their twins into executables.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::command::{self, command};

/// A file in one of the folders beside this one.
pub fn source(folder: &str, program: &str, extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("utils/bench")
        .join(folder)
        .join(program)
        .with_extension(extension)
}

pub fn xlower(source: &Path, flags: &[&str], scratch: &Path) -> Result<PathBuf> {
    let executable = output(source, &format!("xllc{}", flags.concat()), scratch);
    let object = executable.with_added_extension("o");
    command::run(command!(env!("CARGO_BIN_EXE_xllc"), "-O1", source, "-o", object; flags))?;
    command::run(command!("cc", object, "-o", executable))?;
    Ok(executable)
}

pub fn ocaml(source: &Path, scratch: &Path) -> Result<PathBuf> {
    // The compiler leaves files beside its input, so it gets a copy. `fs::copy` would empty a source that
    // is in `scratch` already.
    let (copy, executable) = (output(source, "ml", scratch), output(source, "ocaml", scratch));
    fs::write(&copy, fs::read(source)?)?;
    command::run(command!("ocamlopt", "-O3", copy, "-o", executable))
        .context("the twins need `ocamlopt` from OCaml 5.3 or later")?;
    Ok(executable)
}

/// Takes all the sources at once, since the compiler spends seconds on starting.
pub fn effekt(sources: &[PathBuf], scratch: &Path) -> Result<Vec<PathBuf>> {
    command::run(command!("effekt", "--backend", "llvm", "--build", "--out", scratch; sources))
        .context("the twins need `effekt` from Effekt 0.76, with `clang-19` and libuv")?;
    Ok(sources.iter().map(|source| output(source, "", scratch)).collect())
}

fn output(source: &Path, extension: &str, scratch: &Path) -> PathBuf {
    scratch.join(source.file_name().expect("a source is a file")).with_extension(extension)
}
