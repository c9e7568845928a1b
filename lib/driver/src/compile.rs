//! From a verified module to an object file or assembly.

use crate::{DebugOptions, Invalid, Nesting, OptLevel, Pipeline, Source, Verified, read, runtime, stream};
use std::collections::BTreeSet;
use std::io;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use xlower_codegen::{Compiler, Locate, Options, Output, Stage};
use xlower_ir::{Cpu, Diagnostic, Module, Opcode, Target};
use xlower_object::{Image, Platform};

/// How many registers of each class the model machine can have.
pub const MODEL_REGISTERS: RangeInclusive<u8> = xlower_model::REGISTER_COUNTS;

fn tables(target: Target, options: &CompileOptions) -> (xlower_codegen::Target, &'static Platform) {
    let registers = options.model_registers.clamp(*MODEL_REGISTERS.start(), *MODEL_REGISTERS.end());
    match target {
        Target::X86_64 => (xlower_x64::target(options.cpu), &xlower_x64::PLATFORM),
        Target::AArch64 => (xlower_a64::TARGET, &xlower_a64::PLATFORM),
        Target::Model => (xlower_model::target(registers), &xlower_model::PLATFORM),
    }
}

#[derive(Clone, Debug)]
pub struct CompileOptions {
    /// By default the one that the module names, or else x86-64.
    pub target: Option<Target>,
    /// Only x86-64 takes notice of it.
    pub cpu: Cpu,
    /// One of [`MODEL_REGISTERS`], or the nearest is taken.
    pub model_registers: u8,
    /// Note costs and spills in the assembly.
    pub print_cost: bool,
    pub opt_level: OptLevel,
    pub nesting: Nesting,
    /// Write debug information. The code is the same.
    pub debug: Option<DebugOptions>,
    /// Keep a frame pointer in every C function.
    pub frame_pointer: bool,
    /// The most threads to use. The output does not depend on it.
    pub threads: NonZeroUsize,
    /// Prove each register allocation right, and panic if one is not.
    pub check_allocation: bool,
    /// The stages after which to add each function to [`Compiled::listing`].
    pub print_after: Vec<Stage>,
    /// Fill in [`Compiled::unused_rules`].
    pub find_unused_rules: bool,
    /// Leave the runtime to another object in the same link.
    pub omit_runtime: bool,
}

impl Default for CompileOptions {
    fn default() -> CompileOptions {
        CompileOptions {
            target: None,
            cpu: Cpu::Generic,
            model_registers: 8,
            print_cost: false,
            opt_level: OptLevel::O1,
            nesting: Nesting::Auto,
            debug: None,
            frame_pointer: false,
            threads: NonZeroUsize::MIN,
            check_allocation: false,
            print_after: Vec::new(),
            find_unused_rules: false,
            omit_runtime: false,
        }
    }
}

/// A module's machine code and data, with the part of the runtime that it needs.
pub struct Compiled {
    target: Target,
    platform: &'static Platform,
    print_cost: bool,
    costs: &'static [u32],
    module: Module,
    output: Output,
    remarks: Vec<Diagnostic>,
    runtime: Option<runtime::Part>,
    /// Set if there is to be debug information.
    debug_directory: Option<PathBuf>,
}

/// Reads, verifies and compiles text of any level. For LIR, this takes less time and memory than doing so in turn.
pub fn compile_text(source: &Source, options: &CompileOptions) -> Result<Compiled, Invalid> {
    let read = if options.debug.is_some() { read::read } else { read::read_without_llvm_positions };
    stream::compile(source, options).map_or_else(|| compile(read(source)?, options), Ok)
}

/// Lowers and compiles a module of any level. That fails only if it has something of another machine's.
pub fn compile(module: Verified, options: &CompileOptions) -> Result<Compiled, Invalid> {
    let mut module = module.into_module();
    let mut backend = Backend::new(&module, options)?;
    if !backend.selects(Opcode::InlineAsm) {
        Invalid::check(&module, "error", raw_assembly(&module, backend.target))?;
    }
    let pipeline = Pipeline::new(options.nesting).with_threads(options.threads);
    let remarks = pipeline.lower_for_codegen(&mut module, options.opt_level);
    let locator = options.debug.as_ref().map(|debug| debug.locator(&mut module));
    let codegen =
        Options { lines: locator.as_ref().map(|locator| locator as Locate), ..backend.options(options) };
    let symbols = module.defined_symbols();
    let output = backend.compiler.compile(&mut module, &symbols, codegen);
    Ok(backend.finish(module, output, remarks, options))
}

/// The code generator and the writers for one machine.
pub(crate) struct Backend {
    pub compiler: Compiler,
    target: Target,
    platform: &'static Platform,
}

impl Backend {
    pub fn new(module: &Module, options: &CompileOptions) -> Result<Backend, Invalid> {
        let target = options.target.or(module.target.map(|(own, _)| own)).unwrap_or(Target::X86_64);
        Invalid::check(module, "error", module.check_target(target).err().into_iter().collect())?;
        let (tables, platform) = tables(target, options);
        Ok(Backend { compiler: Compiler::new(tables), target, platform })
    }

    pub fn selects(&self, opcode: Opcode) -> bool {
        self.compiler.target().selects(opcode)
    }

    /// Without line tables.
    pub fn options<'a>(&self, options: &'a CompileOptions) -> Options<'a> {
        Options {
            is_near: (self.target == Target::Model).then_some(&|_| true),
            notes: options.print_cost,
            optimize: options.opt_level > OptLevel::O0,
            lines: None,
            frame_pointer: options.frame_pointer,
            threads: options.threads,
            check_allocation: options.check_allocation,
            print_after: &options.print_after,
            print_ir: xlower_syntax::print_body,
            find_unused_rules: options.find_unused_rules,
        }
    }

    /// Adds the part of the runtime that the code needs.
    pub fn finish(
        mut self,
        mut module: Module,
        output: Output,
        remarks: Vec<Diagnostic>,
        options: &CompileOptions,
    ) -> Compiled {
        let callers =
            if options.omit_runtime || self.target == Target::Model { &[][..] } else { &output.functions };
        let codegen = self.options(options);
        Compiled {
            runtime: runtime::Part::needed_by(&mut module, callers, &mut self.compiler, codegen),
            target: self.target,
            platform: self.platform,
            print_cost: options.print_cost,
            costs: self.compiler.target().costs,
            module,
            output,
            remarks,
            debug_directory: options.debug.as_ref().map(|debug| debug.directory.clone()),
        }
    }
}

/// The blocks that have no portable form. They are found in a copy that is not optimized, so that the level of
/// optimization does not decide whether a module is accepted.
fn raw_assembly(module: &Module, target: Target) -> Vec<Diagnostic> {
    if module.asm_blocks.is_empty() {
        return Vec::new();
    }
    let mut module = module.clone();
    Pipeline::default().lower_for_codegen(&mut module, OptLevel::O0);
    let mut places = BTreeSet::new();
    for function in module.symbols().filter_map(|(_, symbol)| symbol.function()) {
        let raw = function.all_insts().filter(|&inst| function.data(inst).opcode == Opcode::InlineAsm);
        places.extend(raw.map(|inst| function.loc(inst)));
    }
    let message = format!("this assembly has no portable form, and so cannot be compiled for {target}");
    places.into_iter().map(|loc| Diagnostic::new(loc, &message)).collect()
}

impl Compiled {
    /// Writes a position-independent ELF object.
    pub fn write_object(&self, out: &mut dyn io::Write) -> io::Result<()> {
        if self.target == Target::Model {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the model machine has only assembly"));
        }
        xlower_object::write_elf(&self.image()?, self.platform, out)
    }

    /// Writes the same as text for the GNU assembler.
    pub fn write_assembly(&self, out: &mut dyn io::Write) -> io::Result<()> {
        xlower_object::write_assembly(&self.image()?, self.platform, self.costs, self.print_cost, out)
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// Why variables and nested functions of CIR have gone on the heap.
    pub fn remarks(&self) -> &[Diagnostic] {
        &self.remarks
    }

    pub fn listing(&self) -> &str {
        &self.output.listing
    }

    /// The selection rules that this module had no use for.
    pub fn unused_rules(&self) -> &BTreeSet<&'static str> {
        &self.output.unused_rules
    }

    fn image(&self) -> io::Result<Image<'_>> {
        runtime::check_names(&self.module)?;
        let mut image = Image::default();
        image.add(&self.module, &self.output.functions, &self.module.defined_symbols());
        if let Some(directory) = &self.debug_directory {
            let name_of = |function| xlower_bir::written_name(&self.module, function);
            image.describe(
                &self.module,
                &self.output.functions,
                directory.as_os_str().as_encoded_bytes(),
                name_of,
            )?;
        }
        if let Some(part) = &self.runtime {
            image.add(&part.module, &part.functions, &part.symbols);
        }
        Ok(image)
    }
}
