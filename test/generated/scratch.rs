//! The directory in which one test builds and runs its programs.

use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::{command, run};
use crate::target;

pub const LEVELS: [&str; 3] = ["-O0", "-O1", "-O2"];

/// The options to compile with: each level, and on x86-64 also with all that this processor has.
pub fn variants() -> Vec<Vec<&'static str>> {
    let native = (!target::is_emulated()).then(|| vec!["-O1", "-mcpu=native"]);
    LEVELS.into_iter().map(|level| vec![level]).chain(native).collect()
}

pub struct Scratch(PathBuf);

impl Display for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl Scratch {
    pub fn new(name: &str) -> Result<Scratch> {
        let scratch = Scratch(Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated").join(name));
        fs::create_dir_all(&scratch.0)?;
        Ok(scratch)
    }

    pub fn remove(self) -> Result<()> {
        Ok(fs::remove_dir_all(&self.0)?)
    }

    pub fn keep_on_failure(name: &str, test: impl FnOnce(&Scratch) -> Result<()>) -> Result<()> {
        let scratch = Scratch::new(name)?;
        test(&scratch).with_context(|| format!("see {scratch}"))?;
        scratch.remove()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(name);
        fs::write(&path, contents)?;
        Ok(path)
    }

    pub fn compile_c(&self, compiler: &str, name: &str, source: &str) -> Result<PathBuf> {
        let source = self.write(name, source)?;
        let object = source.with_added_extension("o");
        let mut compile = target::cross_compiler(compiler);
        compile.args(["-O2", "-w", "-fsigned-char", "-c"]).arg(source).arg("-o").arg(&object);
        run(compile)?;
        Ok(object)
    }

    /// Compiles the module, with the proof of its register allocation, and links it into a program.
    pub fn build(&self, lir: &Path, options: &[&str], c_objects: &[&Path]) -> Result<PathBuf> {
        let program = self.0.join(format!("program{}", options.concat()));
        let object = program.with_extension("o");
        let mut compile = time_limited(env!("CARGO_BIN_EXE_xllc").as_ref());
        compile.arg(lir).args(options).args(["-check-allocation", "-o"]).arg(&object);
        compile.args(target::target().map(|target| format!("-target={target}")));
        run(compile)?;
        run(command!(target::c_compiler(), "-Wl,--fatal-warnings", object, "-o", program; c_objects))?;
        Ok(program)
    }
}

pub fn interpreter(source: &Path) -> Command {
    let mut command = time_limited(env!("CARGO_BIN_EXE_xrun").as_ref());
    command.arg("-interp").arg(source);
    command
}

/// A program that has been built for the target.
pub fn built(program: &Path) -> Command {
    let start = target::command(program);
    let mut command = time_limited(start.get_program().as_ref());
    command.args(start.get_args());
    command
}

/// A fault in the compiler may make it, or its output, loop forever.
fn time_limited(program: &Path) -> Command {
    command!("timeout", "--verbose", "120", program)
}
