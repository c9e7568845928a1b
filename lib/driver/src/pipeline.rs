//! The one loop that runs passes.

use crate::passes::{Body, CIR_OPTIMIZER, FIRST_ON_CIR, LAST_ON_LIR, MOST_CIR_ROUNDS, OPTIMIZER};
use crate::verified::check;
use crate::{Invalid, Nesting, Pass, Verified};
use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use xlower_cir::Budget;
use xlower_codegen::Queue;
use xlower_ir::{Diagnostic, Function, Level, Module};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptLevel {
    /// Compile as fast as possible.
    O0,
    /// The full code generator, without the optimizer.
    O1,
    /// The optimizer first.
    O2,
}

/// Passes to run in order.
pub struct Pipeline<'a> {
    steps: Vec<Stage<'a>>,
    nesting: Nesting,
    threads: NonZeroUsize,
    /// Whether to verify after each of xlower's own passes too, and panic with its name if it broke the module.
    pub verify_each: bool,
}

enum Stage<'a> {
    Own(Step),
    Custom(&'a str, Box<dyn Fn(&mut Module) + Send + Sync + 'a>),
}

#[derive(Clone, Copy)]
enum Step {
    Run(&'static Pass),
    /// Only if the module has come down to this level.
    RunFrom(Level, &'static Pass),
    OptimizeCir,
    Lower(Level),
}

/// A pass that has just run.
pub struct PassRun<'m> {
    pub name: &'m str,
    pub elapsed: Duration,
    pub module: &'m Module,
    /// What the pass has to tell the user. Most have nothing.
    pub report: String,
}

impl Default for Pipeline<'_> {
    fn default() -> Self {
        Pipeline::new(Nesting::Auto)
    }
}

impl<'a> Pipeline<'a> {
    pub fn new(nesting: Nesting) -> Self {
        Pipeline { steps: Vec::new(), nesting, threads: NonZeroUsize::MIN, verify_each: false }
    }

    /// The most threads to use, where no one watches each pass. The result does not depend on it.
    pub fn with_threads(self, threads: NonZeroUsize) -> Self {
        Pipeline { threads, ..self }
    }

    pub fn then(mut self, passes: impl IntoIterator<Item = &'static Pass>) -> Self {
        self.add(passes.into_iter().map(Step::Run));
        self
    }

    /// Adds a pass of the caller's own, which gets the module at whatever level it has reached. What that
    /// leaves is verified.
    pub fn then_run(mut self, name: &'a str, pass: impl Fn(&mut Module) + Send + Sync + 'a) -> Self {
        self.steps.push(Stage::Custom(name, Box::new(pass)));
        self
    }

    /// Lowers the module to `level`, if it is above that. At `-O2` it is optimized at each level on the way.
    pub fn optimize_to(mut self, level: Level, opt_level: OptLevel) -> Self {
        if opt_level < OptLevel::O2 {
            return self.lower_to(level);
        }
        self.add([Step::OptimizeCir, Step::Lower(level.min(Level::Bir))]);
        self.add(OPTIMIZER.iter().copied().flatten().map(|name| Step::RunFrom(Level::Bir, standard(name))));
        self.add([Step::Lower(level), Step::RunFrom(Level::Lir, standard(LAST_ON_LIR))]);
        self
    }

    /// A module that is at this level already, or below it, stays as it is.
    pub fn lower_to(mut self, level: Level) -> Self {
        self.add([Step::Lower(level)]);
        self
    }

    fn add(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.steps.extend(steps.into_iter().map(Stage::Own));
    }

    /// It fails only if a pass of the caller's own leaves invalid IR.
    pub fn run(&self, module: Verified) -> Result<Verified, Invalid> {
        let mut module = module.into_module();
        self.run_on(&mut module, None).map(|_| Verified::unchecked(module))
    }

    /// The same, but `after_each` sees the result of every pass, and this gives the passes' remarks too.
    pub fn run_watched(
        &self,
        module: Verified,
        mut after_each: impl FnMut(PassRun),
    ) -> Result<(Verified, Vec<Diagnostic>), Invalid> {
        let mut module = module.into_module();
        let remarks = self.run_on(&mut module, Some(&mut after_each))?;
        Ok((Verified::unchecked(module), remarks))
    }

    /// What comes before the code generator, for a module that was verified. Gives the remarks.
    #[doc(hidden)]
    pub fn lower_for_codegen(self, module: &mut Module, opt_level: OptLevel) -> Vec<Diagnostic> {
        self.optimize_to(Level::Lir, opt_level).run_on(module, None).expect("all its passes are xlower's")
    }

    fn run_on(&self, module: &mut Module, after_each: Option<Watcher>) -> Result<Vec<Diagnostic>, Invalid> {
        let mut run = Run {
            pipeline: self,
            module,
            after_each,
            waiting: Vec::new(),
            done: Vec::new(),
            remarks: Vec::new(),
            budget: None,
            has_made_work: false,
        };
        for step in &self.steps {
            match step {
                Stage::Own(step) => run.step(*step),
                Stage::Custom(name, pass) => run.custom(name, pass)?,
            }
        }
        run.catch_up();
        // Two passes may give up on one variable. The first has seen it as it was written.
        run.remarks.sort_by_key(|remark| remark.loc);
        run.remarks.dedup_by(|later, first| {
            later.loc == first.loc && later.message.split(':').next() == first.message.split(':').next()
        });
        Ok(run.remarks)
    }
}

fn standard(name: &str) -> &'static Pass {
    Pass::named(name).expect("a standard pipeline names known passes")
}

type Watcher<'w> = &'w mut dyn FnMut(PassRun);

struct Run<'a, 'w> {
    pipeline: &'a Pipeline<'a>,
    module: &'a mut Module,
    after_each: Option<Watcher<'w>>,
    /// The passes on single functions that are yet to run. Each function gets them all while it is in the cache.
    waiting: Vec<fn(&mut Function, &Module)>,
    done: Vec<&'static str>,
    remarks: Vec<Diagnostic>,
    budget: Option<Budget>,
    has_made_work: bool,
}

impl Run<'_, '_> {
    fn step(&mut self, step: Step) {
        match step {
            Step::Lower(level) => {
                while self.module.level < level {
                    let passes = self.pipeline.nesting.lowering(self.module.level);
                    passes.into_iter().for_each(|name| self.step(Step::Run(standard(name))));
                }
            }
            Step::OptimizeCir => {
                for _ in 0..MOST_CIR_ROUNDS {
                    self.has_made_work = false;
                    CIR_OPTIMIZER.iter().for_each(|name| self.step(Step::Run(standard(name))));
                    if !self.has_made_work {
                        break;
                    }
                }
            }
            Step::RunFrom(level, _) if self.module.level < level => {}
            Step::RunFrom(_, pass) => self.pass(pass),
            Step::Run(pass) if self.module.level > *pass.levels.end() => {}
            Step::Run(pass) => {
                self.step(Step::Lower(*pass.levels.start()));
                let first =
                    (self.module.level == Level::Cir && pass.name != FIRST_ON_CIR).then_some(&FIRST_ON_CIR);
                for &needed in first.into_iter().chain(pass.needs) {
                    if !self.done.contains(&needed) {
                        self.pass(standard(needed));
                    }
                }
                self.pass(pass);
            }
        }
    }

    fn custom(&mut self, name: &str, pass: &dyn Fn(&mut Module)) -> Result<(), Invalid> {
        // The pass may change what a handler's text says of its kind, or add calls that others must look at.
        if self.module.level == Level::Cir && !self.done.contains(&FIRST_ON_CIR) {
            self.pass(standard(FIRST_ON_CIR));
        }
        self.catch_up();
        self.done.clear();
        let start = Instant::now();
        pass(self.module);
        let elapsed = start.elapsed();
        check(self.module, &format!("after the pass `{name}`, error"))?;
        if let Some(watch) = &mut self.after_each {
            watch(PassRun { name, elapsed, module: self.module, report: String::new() });
        }
        Ok(())
    }

    fn catch_up(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let (passes, module) = (std::mem::take(&mut self.waiting), &mut *self.module);
        let functions: Vec<Function> =
            module.defined_symbols().into_iter().filter_map(|symbol| module.take_function(symbol)).collect();
        let sizes: Vec<usize> = functions.iter().map(Function::inst_limit).collect();
        let (queue, functions) = (
            Queue::new(&sizes, 0, self.pipeline.threads),
            Vec::from_iter(functions.into_iter().map(Mutex::new)),
        );
        let work = || {
            for job in queue.jobs() {
                let function = &mut *functions[job].lock().expect("no other thread has this job");
                passes.iter().for_each(|run| run(function, module));
            }
        };
        queue.run(work, work);
        for function in functions {
            module.define_function(function.into_inner().expect("a panic would have been passed on"));
        }
    }

    fn pass(&mut self, pass: &'static Pass) {
        self.done.push(pass.name);
        let is_watched = self.after_each.is_some() || self.pipeline.verify_each;
        if let (Body::EachFunction(run), false) = (&pass.body, is_watched || self.module.level == Level::Cir)
        {
            return self.waiting.push(*run);
        }
        self.catch_up();
        let (module, start, mut report) = (&mut *self.module, Instant::now(), String::new());
        match pass.body {
            Body::EachFunction(run) => module.edit_functions(|function, module| run(function, module)),
            Body::Module(run) => run(module),
            Body::Enabling(run) => {
                let budget = self.budget.get_or_insert_with(|| Budget::new(module));
                self.has_made_work |= run(module, budget)
            }
            Body::Remarking(run) => run(module, &mut self.remarks),
            Body::Report(run) => report = run(module),
        }
        let elapsed = start.elapsed();
        if self.pipeline.verify_each
            && let Some(error) = crate::diagnose(module).first()
        {
            panic!("the pass `{}` left invalid IR: {}", pass.name, error.message);
        }
        if let Some(watch) = &mut self.after_each {
            watch(PassRun { name: pass.name, elapsed, module, report });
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
            levels: Level::Bir..=Level::Lir,
            needs: &[],
            body: Body::EachFunction(|function, _| {
                function.erase_inst(function.terminator(function.entry()))
            }),
        };
        let module = read(&Source::new("in.bir", "fun @f() {\n^entry:\n  return\n}")).unwrap();
        Pipeline { verify_each: true, ..Pipeline::default().then([&BROKEN]) }.run(module).unwrap();
    }
}
