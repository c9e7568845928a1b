//! Compiles a module to an object file or to assembly.

#[path = "common/allocator.rs"]
mod allocator;
mod common;

use clap::builder::RangedI64ValueParser;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, ValueEnum};
use common::Outcome;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use xlower::{CompileOptions, Cpu, DebugOptions, MODEL_REGISTERS, OptLevel, Stage, Target, TextLines};

const EXAMPLES: &str = "\
A long option takes one dash or two.

Examples:
  xllc in.lir -o out.o && cc out.o     compile and link
  xllc in.cir -remarks -o out.o        also say what goes on the heap, and why
  xllc in.ll -O0 -o out.o              compile LLVM's IR, as fast as possible
  xllc in.cir -g -O0 -o out.o          compile for a debugger
  xllc in.bir -filetype=asm -o -       show the assembly
  xllc in.lir -mcpu=native -o out.o    use all that this processor has
  xllc in.bir -target=aarch64 -o out.o compile for another machine
  xllc in.bir -target=model -regs=4 -print-cost -o -
                                       add up costs on the textbook machine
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
    /// What to write [default: obj, but asm for the model machine and for -print-cost]
    #[arg(long, value_name = "TYPE")]
    filetype: Option<FileType>,
    /// The machine to compile for [default: the module's own, or else x86-64]
    #[arg(long, value_parser = common::keyword_parser(Target::ALL, Target::name))]
    target: Option<Target>,
    /// The x86-64 processors to compile for: any, those with AVX2 and BMI, or this one
    #[arg(long, value_name = "CPU", default_value = "generic", value_parser = common::keyword_parser(Cpu::ALL, Cpu::name))]
    mcpu: Cpu,
    /// How many registers the model machine has for integers, and as many for floats [default: 8]
    #[arg(long, value_name = "N", value_parser = register_count())]
    regs: Option<u8>,
    /// Note in the assembly what each instruction, block and function costs, and the spills
    #[arg(long)]
    print_cost: bool,
    /// Print each function to standard error after these stages
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = common::keyword_parser(Stage::ALL, Stage::name))]
    print_after: Vec<Stage>,
    /// Prove each register allocation right by symbolic execution
    #[arg(long)]
    check_allocation: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FileType {
    /// An ELF object
    Obj,
    /// Text for the GNU assembler
    Asm,
}

fn register_count() -> RangedI64ValueParser<u8> {
    RangedI64ValueParser::new().range(i64::from(*MODEL_REGISTERS.start())..=i64::from(*MODEL_REGISTERS.end()))
}

impl Options {
    /// Ends the process if the options do not go together.
    fn filetype(&self) -> FileType {
        let is_model = self.target == Some(Target::Model);
        let conflict = match self.filetype {
            _ if self.regs.is_some() && !is_model => "-regs is for -target=model",
            Some(FileType::Obj) if is_model => "the model machine has only assembly",
            Some(FileType::Obj) if self.print_cost => "-print-cost is for assembly",
            Some(filetype) => return filetype,
            None if is_model || self.print_cost => return FileType::Asm,
            None => return FileType::Obj,
        };
        Options::command().error(ErrorKind::ArgumentConflict, conflict).exit()
    }
}

fn main() -> ExitCode {
    common::exit_code(run(common::parse_arguments()))
}

fn run(options: Options) -> Outcome {
    let (filetype, source) = (options.filetype(), common::read_input(&options.input)?);
    // Without a working directory, a debugger looks for relative names in its own.
    let debug = options.debug.then(|| DebugOptions {
        directory: std::env::current_dir().unwrap_or_default(),
        text: Some(TextLines::of(&source)),
    });
    let compile_options = CompileOptions {
        target: options.target,
        cpu: options.mcpu,
        model_registers: options.regs.unwrap_or(CompileOptions::default().model_registers),
        print_cost: options.print_cost,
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
    let compiled = xlower::compile_text(&source, &compile_options).map(ManuallyDrop::new);
    let compiled = compiled.map_err(|invalid| common::report(&source, &invalid.diagnostics))?;
    if options.mcpu != Cpu::Generic && compiled.target() != Target::X86_64 {
        Options::command().error(ErrorKind::ArgumentConflict, "-mcpu is for -target=x86-64").exit()
    }
    options.cir.show_remarks(&source, compiled.remarks());
    drop(source);
    common::write_stderr(compiled.listing());
    common::write_output(&options.output, |out| match filetype {
        FileType::Obj => compiled.write_object(out),
        FileType::Asm => compiled.write_assembly(out),
    })
}
