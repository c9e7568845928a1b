//! Uses the library as a host program would.

#![allow(unsafe_code)]

mod building;
mod generators;
mod lifetimes;
mod linking;
mod replacing;
mod traps;

use xlower::jit::{Jit, JitOptions, Scalars};
use xlower::{OptLevel, Source, Verified};

fn cir(text: &str) -> Verified {
    xlower::read(&Source::new("test.cir", text)).unwrap()
}

fn new_jit() -> Jit {
    Jit::new(JitOptions::default()).unwrap()
}

fn at_each_level(test: impl Fn(Jit)) {
    for opt_level in [OptLevel::O0, OptLevel::O1, OptLevel::O2] {
        test(Jit::new(JitOptions { opt_level, ..JitOptions::default() }).unwrap());
    }
}

/// An error comes as its text.
fn call<Results: Scalars>(jit: &Jit, name: &str, args: impl Scalars) -> Result<Results, String> {
    // SAFETY: the tests' programs do nothing undefined.
    jit.function(name).and_then(|function| unsafe { function.call(args) }).map_err(|error| error.to_string())
}

fn failure<T>(text: &str) -> Result<T, String> {
    Err(text.to_owned())
}
