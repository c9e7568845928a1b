//! From a verified module to an object file or assembly.

use crate::{DebugOptions, Nesting, OptLevel, Pipeline, Verified, runtime};
use std::collections::BTreeSet;
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use xlower_codegen::{Compiler, Locate, Output, Stage};
use xlower_ir::{Diagnostic, Module};
use xlower_object::{Image, Platform};

xlower_ir::keyword_enum! {
    /// A machine, running Linux.
    Target {
        X86_64 "x86-64",
    }
}

impl Target {
    fn tables(self) -> (&'static xlower_codegen::Target, &'static Platform) {
        match self {
            Target::X86_64 => (&xlower_x64::TARGET, &xlower_x64::PLATFORM),
        }
    }
}

#[derive(Clone, Debug)]
pub struct CompileOptions {
    pub target: Target,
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
            target: Target::X86_64,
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
    module: Module,
    output: Output,
    remarks: Vec<Diagnostic>,
    runtime: Option<runtime::Part>,
    /// Set if there is to be debug information.
    debug_directory: Option<PathBuf>,
}

/// Lowers and compiles a module of any level.
pub fn compile(module: Verified, options: &CompileOptions) -> Compiled {
    let mut module = module.into_module();
    let remarks = Pipeline::to_lir(&mut module, options.nesting, options.opt_level);
    let locator = options.debug.as_ref().map(|debug| debug.locator(&mut module));
    let codegen = xlower_codegen::Options {
        is_near: None,
        optimize: options.opt_level > OptLevel::O0,
        lines: locator.as_ref().map(|locator| locator as Locate),
        frame_pointer: options.frame_pointer,
        threads: options.threads,
        check_allocation: options.check_allocation,
        print_after: &options.print_after,
        print_ir: xlower_syntax::print_body,
        find_unused_rules: options.find_unused_rules,
    };
    let (mut compiler, symbols) = (Compiler::new(options.target.tables().0), module.defined_symbols());
    let output = compiler.compile(&mut module, &symbols, codegen);
    let callers = if options.omit_runtime { &[][..] } else { &output.functions };
    let runtime = runtime::Part::needed_by(&mut module, callers, &mut compiler, codegen);
    let debug_directory = options.debug.as_ref().map(|debug| debug.directory.clone());
    Compiled { target: options.target, module, output, remarks, runtime, debug_directory }
}

impl Compiled {
    /// Writes a position-independent ELF object.
    pub fn write_object(&self, out: &mut dyn io::Write) -> io::Result<()> {
        xlower_object::write_elf(&self.image()?, self.target.tables().1, out)
    }

    /// Writes the same as text for the GNU assembler.
    pub fn write_assembly(&self, out: &mut dyn io::Write) -> io::Result<()> {
        xlower_object::write_assembly(&self.image()?, self.target.tables().1, out)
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
