//! Runs a module's `main`.

// Its output is the program's, so some of what the tools share goes unused.
#[allow(dead_code, unused_imports)]
mod common;

use clap::Parser;
use common::Outcome;
use std::ffi::{CString, OsString};
use std::io::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;
use xlower::interpreter::{self, Stop};
use xlower::ir::{Diagnostic, Level, Module};
use xlower::jit::{Jit, JitError, JitOptions};
use xlower::{Cpu, Nesting, OptLevel, Pass, Pipeline, Source, Verified};

const EXAMPLES: &str = "\
A long option takes one dash or two. All that follows FILE is for the program.

Examples:
  xrun in.cir 10                 compile in memory, and run main with one argument
  xrun -load=./libmine.so in.ll  call C functions of your own
  xrun -interp in.bir            look for undefined behavior, in the reference interpreter
  perf record xrun -perf-map in.cir
                                 profile a program";

/// Compiles in memory and runs the main function of CIR, BIR, LIR or LLVM's IR.
#[derive(Parser)]
#[command(name = "xrun", version, after_help = EXAMPLES, args_override_self = true)]
struct Options {
    /// Use the reference interpreter
    #[arg(long)]
    interp: bool,
    /// 0 compiles fastest, 1 is the full code generator, and 2 runs the optimizer first
    #[arg(short = 'O', value_name = "LEVEL", default_value = "1", value_parser = common::opt_level_parser())]
    opt_level: OptLevel,
    /// The processors to compile for; the code uses nothing that this one lacks
    #[arg(long, value_name = "CPU", default_value = "native", value_parser = common::keyword_parser(Cpu::ALL, Cpu::name))]
    mcpu: Cpu,
    /// How CIR's nested functions reach outer variables. The interpreter runs them as written without this [default: auto]
    #[arg(long, value_name = "HOW", value_parser = common::keyword_parser(Nesting::ALL, Nesting::name))]
    nested: Option<Nesting>,
    /// Say on standard error why a variable or nested function of CIR goes on the heap
    #[arg(long)]
    remarks: bool,
    /// Also look for extern symbols in this shared library
    #[arg(long = "load", value_name = "LIB")]
    libraries: Vec<OsString>,
    /// Compile each function at its first call
    #[arg(long, conflicts_with = "interp")]
    lazy: bool,
    /// List the compiled functions in /tmp/perf-PID.map, for perf
    #[arg(long, conflicts_with = "interp")]
    perf_map: bool,
    /// The input (a .cir, .bir, .lir or .ll file, or - for standard input), then the arguments of its main
    #[arg(value_name = "FILE [ARGS]", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn main() -> ExitCode {
    let mut options: Options = common::parse_arguments();
    // The program gets its arguments as they were written, whatever dashes they have.
    let written: Vec<OsString> = std::env::args_os().collect();
    options.command = written[written.len() - options.command.len()..].to_vec();
    common::exit_code(run(options))
}

fn run(options: Options) -> Outcome {
    let source = common::read_input(&PathBuf::from(&options.command[0]))?;
    let read = if options.interp { xlower::read } else { xlower::read_without_llvm_positions };
    let module = read(&source).map_err(|invalid| common::report(&source, &invalid.diagnostics))?;
    module.check_target(xlower::Target::X86_64).map_err(|error| common::report(&source, &[error]))?;
    let cir =
        common::CirOptions { nested: options.nested.unwrap_or(Nesting::Auto), remarks: options.remarks };
    let pipeline = Pipeline::new(cir.nested);
    let pipeline = if options.interp {
        let lowers = options.nested.is_some() || options.remarks || options.opt_level == OptLevel::O2;
        // Assembly has no other meaning there than that of the operations it translates to.
        pipeline
            .optimize_to(if lowers { Level::Bir } else { Level::Cir }, options.opt_level)
            .then(Pass::named("lower-asm"))
    } else {
        pipeline.optimize_to(Level::Lir, options.opt_level)
    };
    let (module, remarks) = pipeline.run_watched(module, |_| {}).map_err(common::complain)?;
    cir.show_remarks(&source, &remarks);
    if options.interp {
        interpret(module, source, options)
    }
    let Err(error) = execute(module, options);
    Err(match error.loc() {
        Some(loc) => common::report(&source, &[Diagnostic::new(loc, error.to_string())]),
        None => common::complain(error),
    })
}

#[allow(unsafe_code)]
fn execute(module: Verified, options: Options) -> Result<std::convert::Infallible, JitError> {
    let perf_map = || {
        // Anyone may have put a link at this name, so nothing that is there is written through.
        let path = format!("/tmp/perf-{}.map", std::process::id());
        _ = std::fs::remove_file(&path);
        std::fs::File::create_new(path).map(|file| Box::new(file) as Box<dyn Write + Send>)
    };
    let jit = Jit::new(JitOptions {
        opt_level: options.opt_level.min(OptLevel::O1),
        threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        cpu: options.mcpu,
        redefinable: false,
        perf_map: options.perf_map.then(perf_map).transpose()?,
        ..JitOptions::default()
    })?;
    // SAFETY: the user has asked to run this code, and the process has no other job.
    unsafe {
        options.libraries.iter().try_for_each(|library| jit.load_library(library))?;
        let program = if options.lazy { jit.add_lazily(module) } else { jit.add(module) }?;
        jit.exec(program, &c_strings(options.command))
    }
}

#[allow(unsafe_code)]
fn interpret(module: Verified, source: Source, options: Options) -> ! {
    let module: &Module = Box::leak(Box::new(module.into_module()));
    let mebibytes = std::env::var("XLOWER_HEAP_LIMIT").ok().and_then(|text| text.parse::<NonZeroU32>().ok());
    let options = interpreter::Options {
        arguments: c_strings(options.command),
        libraries: options.libraries,
        heap_limit: mebibytes
            .map_or(interpreter::Options::DEFAULT_HEAP_LIMIT, |limit| u64::from(limit.get()) << 20),
        report: Box::new(move |stop| common::write_stderr(&describe(&source, module, stop))),
    };
    // SAFETY: the user has asked to run this code, and the process has no other job.
    unsafe { interpreter::run(module, options) }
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
