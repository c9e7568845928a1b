//! Compiles a module to an object file or to assembly.

mod common;

use clap::{Parser, ValueEnum};
use common::Outcome;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use xlower::{CompileOptions, DebugOptions, OptLevel, Stage, Target, TextLines};

const EXAMPLES: &str = "\
A long option takes one dash or two.

Examples:
  xllc in.lir -o out.o && cc out.o     compile and link
  xllc in.cir -remarks -o out.o        also say what goes on the heap, and why
  xllc in.ll -O0 -o out.o              compile LLVM's IR, as fast as possible
  xllc in.cir -g -O0 -o out.o          compile for a debugger
  xllc in.bir -filetype=asm -o -       show the assembly
  xllc in.lir -print-after=allocate -o /dev/null
                                       watch the register allocator";

/// Compiles CIR, BIR, LIR or LLVM's IR to a position-independent ELF object.
#[derive(Parser)]
#[command(name = "xllc", version, after_help = EXAMPLES, args_override_self = true)]
struct Options {
    /// The input: a .cir, .bir, .lir or .ll file, or - for standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// The output, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// 0 compiles fastest, 1 is the full code generator, and 2 runs the optimizer first
    #[arg(short = 'O', value_name = "LEVEL", default_value = "1", value_parser = common::opt_level_parser())]
    opt_level: OptLevel,
    #[command(flatten)]
    cir: common::CirOptions,
    /// Write line tables and function entries for debuggers; the code is the same
    #[arg(short = 'g')]
    debug: bool,
    /// Keep a frame pointer in every C function
    #[arg(long)]
    frame_pointer: bool,
    /// Use at most this many threads; the output is the same [default: one for each processor]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// What to write
    #[arg(long, value_name = "TYPE", default_value = "obj")]
    filetype: FileType,
    /// The machine to compile for
    #[arg(long, default_value = "x86-64", value_parser = common::keyword_parser(Target::ALL, Target::name))]
    target: Target,
    /// Print each function to standard error after these stages
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = common::keyword_parser(Stage::ALL, Stage::name))]
    print_after: Vec<Stage>,
    /// Prove each register allocation right by symbolic execution
    #[arg(long)]
    check_allocation: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FileType {
    /// An ELF object
    Obj,
    /// Text for the GNU assembler
    Asm,
}

fn main() -> ExitCode {
    common::exit_code(run(common::parse_arguments()))
}

fn run(options: Options) -> Outcome {
    let source = common::read_input(&options.input)?;
    let read = if options.debug { xlower::read } else { xlower::read_without_llvm_positions };
    let module = read(&source).map_err(|invalid| common::report(&source, &invalid.diagnostics))?;
    // Without a working directory, a debugger looks for relative names in its own.
    let debug = options.debug.then(|| DebugOptions {
        directory: std::env::current_dir().unwrap_or_default(),
        text: Some(TextLines::of(&source)),
    });
    let source = options.cir.remarks.then_some(source);
    let compile_options = CompileOptions {
        target: options.target,
        opt_level: options.opt_level,
        nesting: options.cir.nested,
        debug,
        frame_pointer: options.frame_pointer,
        threads: options
            .threads
            .or_else(|| std::thread::available_parallelism().ok())
            .unwrap_or(NonZeroUsize::MIN),
        check_allocation: options.check_allocation,
        print_after: options.print_after,
        ..CompileOptions::default()
    };
    // The process is about to end, which frees memory faster than dropping it does.
    let compiled = ManuallyDrop::new(xlower::compile(module, &compile_options));
    source.inspect(|source| options.cir.show_remarks(source, compiled.remarks()));
    common::write_stderr(compiled.listing());
    common::write_output(&options.output, |out| match options.filetype {
        FileType::Obj => compiled.write_object(out),
        FileType::Asm => compiled.write_assembly(out),
    })
}
