//! Random C signatures, called from LIR into C and from C into LIR.
//!
//! For each there is a callee and a caller in both languages. The callee checks every scalar of its
//! arguments and then scribbles on them; the caller checks the result, and that its own structs
//! are untouched.

mod c_side;
mod lir_side;
mod signature;

use anyhow::{Context, Result};
use fastrand::Rng;

use self::signature::Prototype;
use crate::command::run;
use crate::scratch::{LEVELS, Scratch, built};

const PROTOTYPES_PER_SEED: usize = 60;

pub fn test(compiler: &str, seed: u64, scratch: &Scratch) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let prototypes: Vec<_> =
        (0..PROTOTYPES_PER_SEED).map(|number| Prototype::random(number, &mut rng)).collect();
    let support = scratch.compile_c(compiler, "support.c", include_str!("../Inputs/abi.c"))?;
    crate::check_narrowing(&prototypes, |prototypes| {
        let c_side = scratch.compile_c(compiler, "side.c", &c_side::source(prototypes))?;
        let lir_side = scratch.write("side.lir", lir_side::source(prototypes))?;
        for level in LEVELS {
            let program = scratch.build(&lir_side, &[level], &[&c_side, &support])?;
            run(built(&program)).with_context(|| format!("at {level}"))?;
        }
        Ok(())
    })
}

/// Source text, in which a check is known by the number of its line: negative for C.
#[derive(Default)]
struct Text {
    text: String,
    lines: usize,
}

impl Text {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
        self.lines += 1 + line.as_ref().matches('\n').count();
    }
}
