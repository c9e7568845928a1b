//! Runs a module's `main`.

// Its output is the program's, so some of what the tools share goes unused.
#[allow(dead_code, unused_imports)]
mod common;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use common::Outcome;
use std::ffi::{CString, OsString};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use xlower::ir::{Level, Module};
use xlower::{Nesting, OptLevel, Pass, Pipeline, Source};
use xlower_interp::Stop;

const EXAMPLES: &str = "\
A long option takes one dash or two. All that follows FILE is for the program.

Examples:
  xrun -interp in.bir 10                 run main, with one argument
  xrun -interp -load=./libmine.so in.ll  call C functions of your own";

/// Runs the main function of CIR, BIR, LIR or LLVM's IR.
#[derive(Parser)]
#[command(name = "xrun", version, after_help = EXAMPLES, args_override_self = true)]
struct Options {
    /// Use the reference interpreter
    #[arg(long)]
    interp: bool,
    /// 2 runs the optimizer first
    #[arg(short = 'O', value_name = "LEVEL", default_value = "1", value_parser = common::opt_level_parser())]
    opt_level: OptLevel,
    /// Lower CIR to BIR in this way first, instead of running it as it is written
    #[arg(long, value_name = "HOW", value_parser = common::keyword_parser(Nesting::ALL, Nesting::name))]
    nested: Option<Nesting>,
    /// Lower CIR, and say on standard error why a variable or nested function goes on the heap
    #[arg(long)]
    remarks: bool,
    /// Also look for extern symbols in this shared library
    #[arg(long = "load", value_name = "LIB")]
    libraries: Vec<OsString>,
    /// The input (a .cir, .bir, .lir or .ll file, or - for standard input), then the arguments of its main
    #[arg(value_name = "FILE [ARGS]", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn main() -> ExitCode {
    let mut options: Options = common::parse_arguments();
    if !options.interp {
        let message = "there is no JIT yet: pass -interp to use the reference interpreter";
        Options::command().error(ErrorKind::MissingRequiredArgument, message).exit();
    }
    // The program gets its arguments as they were written, whatever dashes they have.
    let written: Vec<OsString> = std::env::args_os().collect();
    options.command = written[written.len() - options.command.len()..].to_vec();
    common::exit_code(run(options))
}

fn run(options: Options) -> Outcome {
    let source = common::read_input(&PathBuf::from(&options.command[0]))?;
    let mut module = xlower::read(&source).map_err(|errors| common::report(&source, &errors))?;
    let cir =
        common::CirOptions { nested: options.nested.unwrap_or(Nesting::Auto), remarks: options.remarks };
    let level = if options.nested.is_some() || options.remarks || options.opt_level == OptLevel::O2 {
        Level::Bir
    } else {
        Level::Cir
    };
    // Assembly has no other meaning here than that of the operations it translates to.
    let pipeline =
        Pipeline::new(cir.nested).optimize_to(level, options.opt_level).then(Pass::named("lower-asm"));
    cir.show_remarks(&source, &pipeline.run(&mut module, |_| {}));
    let module: &Module = Box::leak(Box::new(module));
    let mebibytes = std::env::var("XLOWER_HEAP_LIMIT").ok().and_then(|text| text.parse::<NonZeroU32>().ok());
    let options = xlower_interp::Options {
        arguments: c_strings(options.command),
        libraries: c_strings(options.libraries),
        heap_limit: mebibytes
            .map_or(xlower_interp::Options::DEFAULT_HEAP_LIMIT, |limit| u64::from(limit.get()) << 20),
        report: Box::new(move |stop| common::write_stderr(&describe(&source, module, stop))),
    };
    xlower_interp::run(module, options)
}

fn c_strings(arguments: Vec<OsString>) -> Vec<CString> {
    let convert = |argument: OsString| CString::new(argument.into_encoded_bytes());
    arguments.into_iter().map(|argument| convert(argument).expect("an argument has no NUL")).collect()
}

fn describe(source: &Source, module: &Module, stop: &Stop) -> String {
    let mut text = format!("{}\n", stop.fault);
    if let Some(loc) = stop.loc {
        text += &format!("  at {}:{}:{}\n", source.name, source.line_number(loc), source.column_number(loc));
    }
    if let Some(position) = stop.position {
        text +=
            &format!("  from {}:{}:{}\n", module.source_files[position.file], position.line, position.column);
    }
    text
}
