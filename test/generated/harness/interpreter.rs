//! Interprets a module that is in memory.

use std::fs::File;
use std::io::{Read, Seek};

use anyhow::Result;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::dup2_stdout;
use xlower_interp::{Fault, Options, Stop};
use xlower_ir::Module;

use super::process::{Ending, Exit};

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Child,
    /// Much cheaper. But it takes over standard output, and a program that does not return ends this process.
    ThisProcess,
}

pub fn interpret(module: &Module, place: Place) -> Result<Ending> {
    #[allow(unsafe_code)]
    // SAFETY: once `main` has returned, the interpreter's references are in memory that it has leaked, and
    // no generated program leaves C a function to call later.
    let module: &'static Module = unsafe { &*std::ptr::from_ref(module) };
    #[allow(unsafe_code)]
    // SAFETY: a generated program does nothing undefined.
    let run = || unsafe { xlower_interp::run_and_return(module, options()) };
    if place == Place::Child {
        return Ending::of(run);
    }
    let (mut file, mut output) = (File::from(memfd_create("output", MFdFlags::MFD_CLOEXEC)?), String::new());
    dup2_stdout(&file)?;
    let exit = Exit::Status(run());
    file.rewind()?;
    file.read_to_string(&mut output)?;
    Ok(Ending { output, exit })
}

fn options() -> Options {
    let report = |stop: &Stop| match (&stop.fault, stop.loc) {
        (Fault::Undefined(_), Some(loc)) => eprintln!("{}, at byte {}", stop.fault, loc.0),
        _ => eprintln!("{}", stop.fault),
    };
    let (arguments, libraries) = (vec![c"program".to_owned()], Vec::new());
    Options { arguments, libraries, heap_limit: Options::DEFAULT_HEAP_LIMIT, report: Box::new(report) }
}
