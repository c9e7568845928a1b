//! Reads a module, verifies it, runs passes on it and prints it.

#[path = "common/allocator.rs"]
mod allocator;
mod common;
#[path = "xopt/expected_errors.rs"]
mod expected_errors;

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use common::{Failure, Outcome, write_stderr};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use xlower::ir::{Diagnostic, Level, Loc};
use xlower::{OptLevel, PASSES, Pass, Pipeline, Source, Verified};

const SEPARATOR: &str = "; -----";

const EXAMPLES: &str = "\
A long option takes one dash or two.

Examples:
  xopt in.lir                       check a file, and print it in the standard form
  xopt in.ll -o out.lir             translate LLVM's IR
  xopt -to=bir in.cir               turn CIR into BIR
  xopt -pass=lower-calls in.bir     turn BIR into LIR
  xopt -O2 -print-after-all in.bir  watch the optimizer";

/// Reads CIR, BIR, LIR or LLVM's IR, verifies it, runs passes and prints the result.
#[derive(Parser)]
#[command(name = "xopt", version, after_help = EXAMPLES, args_override_self = true)]
struct Options {
    /// The input: a .cir, .bir, .lir or .ll file, or - for standard input
    #[arg(value_name = "FILE", required_unless_present = "list_passes")]
    input: Option<PathBuf>,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// Run these passes, in order
    #[arg(long = "pass", value_name = "A,B", value_delimiter = ',', value_parser = pass_parser())]
    passes: Vec<&'static Pass>,
    /// Then run the passes of this level; only -O2 has any
    #[arg(short = 'O', value_name = "LEVEL", value_parser = common::opt_level_parser())]
    opt_level: Option<OptLevel>,
    /// Then lower the module to this level
    #[arg(long, value_name = "LEVEL", value_parser = common::keyword_parser(Level::ALL, Level::name))]
    to: Option<Level>,
    #[command(flatten)]
    cir: common::CirOptions,
    /// Describe the passes, and exit
    #[arg(long)]
    list_passes: bool,
    /// Print the module to standard error after each pass
    #[arg(long)]
    print_after_all: bool,
    /// Print the time of each step to standard error
    #[arg(long)]
    time_passes: bool,
    /// Verify the module after each pass
    #[arg(long)]
    verify_each: bool,
    /// Treat the parts between `; -----` lines as separate modules
    #[arg(long)]
    split_input_file: bool,
    /// Succeed if the errors are just those that `; expected-error {{text}}` comments announce
    #[arg(long)]
    verify_diagnostics: bool,
}

fn pass_parser() -> impl TypedValueParser<Value = &'static Pass> {
    PossibleValuesParser::new(PASSES.iter().map(|pass| pass.name))
        .try_map(|name| Pass::named(&name).ok_or(name))
}

fn main() -> ExitCode {
    common::exit_code(run(&common::parse_arguments()))
}

fn run(options: &Options) -> Outcome {
    let Some(input) = options.input.as_ref().filter(|_| !options.list_passes) else {
        return common::write_output(&options.output, |out| {
            PASSES.iter().try_for_each(|pass| writeln!(out, "{:20}{}", pass.name, pass.summary))
        });
    };
    let source = common::read_input(input)?;
    let sources = if options.split_input_file { source.split(SEPARATOR) } else { vec![source] };
    // The process is about to end, which frees a large module faster than dropping it does.
    let mut modules = ManuallyDrop::new(Vec::new());
    let (mut times, mut outcome) = (Times::default(), Ok(()));
    for source in &sources {
        let mut errors = transform(options, source, &mut times)
            .map(|module| modules.push(module))
            .err()
            .unwrap_or_default();
        if options.verify_diagnostics {
            errors = expected_errors::mismatches(source, errors);
        }
        if !errors.is_empty() {
            outcome = Err::<(), Failure>(common::report(source, &errors));
        }
    }
    outcome?;
    times.measure("print", || {
        common::write_output(&options.output, |out| {
            modules.iter().enumerate().try_for_each(|(index, module)| {
                if index > 0 {
                    writeln!(out, "{SEPARATOR}")?;
                }
                xlower::write(module, out)
            })
        })
    })?;
    if options.time_passes {
        times.show();
    }
    Ok(())
}

fn transform(options: &Options, source: &Source, times: &mut Times) -> Result<Verified, Vec<Diagnostic>> {
    let module = times.measure("read", || xlower::read(source)).map_err(|invalid| invalid.diagnostics)?;
    let mut pipeline = Pipeline::new(options.cir.nested).then(options.passes.iter().copied());
    let level = options.to.unwrap_or(Level::Cir);
    pipeline = pipeline.optimize_to(level, options.opt_level.unwrap_or(OptLevel::O0));
    pipeline.verify_each = options.verify_each;
    let outcome = pipeline.run_watched(module, |run| {
        times.0.push((run.name.to_owned(), run.elapsed));
        write_stderr(&run.report);
        if options.print_after_all {
            write_stderr(&format!("; after {}\n{}", run.name, xlower::print(run.module)));
        }
    });
    let (module, remarks) = outcome.map_err(|invalid| invalid.diagnostics)?;
    options.cir.show_remarks(source, &remarks);
    match options.to {
        Some(level) if level != module.level => {
            let message =
                format!("this module is at level `{}`, and cannot be raised to `{level}`", module.level);
            Err(vec![Diagnostic::new(Loc(0), message)])
        }
        _ => Ok(module),
    }
}

/// The steps that have run, in order.
#[derive(Default)]
struct Times(Vec<(String, Duration)>);

impl Times {
    fn measure<T>(&mut self, step: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.0.push((step.to_owned(), start.elapsed()));
        result
    }

    fn show(&self) {
        let total = ("total".to_owned(), self.0.iter().map(|(_, elapsed)| elapsed).sum());
        for (step, elapsed) in self.0.iter().chain([&total]) {
            write_stderr(&format!("{:10.3} ms  {step}\n", elapsed.as_secs_f64() * 1e3));
        }
    }
}
