//! The one loop that runs passes.

use crate::passes::{BIR_TO_LIR, Body, OPTIMIZER};
use crate::{Pass, verify};
use std::time::{Duration, Instant};
use xlower_ir::Module;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptLevel {
    /// Compile as fast as possible.
    O0,
    /// The full code generator, without the optimizer.
    O1,
    /// The optimizer first.
    O2,
}

/// Brings a verified module of any level to LIR.
pub fn lower(module: &mut Module, opt_level: OptLevel) {
    Pipeline::default().optimize(opt_level).lower_to_lir().run(module, |_| {});
}

/// Passes to run in order.
#[derive(Debug, Default)]
pub struct Pipeline {
    passes: Vec<&'static Pass>,
    /// Whether to verify after each pass, and panic with its name if it broke the module.
    pub verify_each: bool,
}

/// A pass that has just run.
pub struct PassRun<'m> {
    pub pass: &'static Pass,
    pub elapsed: Duration,
    pub module: &'m Module,
    /// What the pass has to tell the user. Most have nothing.
    pub report: String,
}

impl Pipeline {
    pub fn then(mut self, passes: impl IntoIterator<Item = &'static Pass>) -> Pipeline {
        self.passes.extend(passes);
        self
    }

    pub fn optimize(self, opt_level: OptLevel) -> Pipeline {
        self.then_named(if opt_level == OptLevel::O2 { OPTIMIZER } else { &[] })
    }

    /// These passes leave LIR as it is.
    pub fn lower_to_lir(self) -> Pipeline {
        self.then_named(BIR_TO_LIR)
    }

    fn then_named(self, names: &[&str]) -> Pipeline {
        self.then(names.iter().map(|name| Pass::named(name).expect("a standard pipeline names known passes")))
    }

    /// The module must be verified. `after_each` sees the result of every pass.
    pub fn run(&self, module: &mut Module, mut after_each: impl FnMut(PassRun)) {
        for &pass in &self.passes {
            let (start, mut report) = (Instant::now(), String::new());
            match pass.body {
                Body::EachFunction(run) => module.edit_functions(|function, _| run(function)),
                Body::Module(run) => run(module),
                Body::Report(run) => report = run(module),
            }
            let elapsed = start.elapsed();
            if self.verify_each
                && let Some(error) = verify(module).first()
            {
                panic!("the pass `{}` left invalid IR: {}", pass.name, error.message);
            }
            after_each(PassRun { pass, elapsed, module, report });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Source, read};

    #[test]
    #[should_panic = "the pass `drop-terminator` left invalid IR: `^entry` does not end in a terminator"]
    fn verify_each_names_the_pass_at_fault() {
        static BROKEN: Pass = Pass {
            name: "drop-terminator",
            summary: "",
            body: Body::EachFunction(|function| function.erase_inst(function.terminator(function.entry()))),
        };
        let mut module = read(&Source::new("in.bir", "fun @f() {\n^entry:\n  return\n}")).unwrap();
        Pipeline { passes: vec![&BROKEN], verify_each: true }.run(&mut module, |_| {});
    }
}
