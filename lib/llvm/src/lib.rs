//! Reads LLVM's textual IR into LIR.
//!
//! LLVM's text may use anything before it defines it, so a quick first pass finds where each
//! top-level entity starts ([`outline`]). Then every symbol is declared, and only then are
//! initializers and bodies read. A body is translated as it is read, with no tree in between.
//!
//! What cannot be translated faithfully is refused, by name. Types and names are checked here;
//! dominance is left to the verifier.

mod abi;
mod attributes;
mod body;
mod classes;
mod constants;
mod cursor;
mod data;
mod emit;
mod globals;
mod intrinsics;
mod layouts;
mod outline;
mod positions;
mod reader;
mod target;
mod tidy;
mod token;
mod type_syntax;
mod types;

use positions::Positions;
use reader::Reader;
use std::fmt::Display;
use xlower_ir::{Diagnostic, Function, Level, Loc, Module, Promises, Type};

/// Translates a module of LLVM IR, or reports the first thing in the way.
pub fn import(text: &str) -> std::result::Result<Module, Diagnostic> {
    read_module(text, Some(Positions::default())).map_err(|diagnostic| *diagnostic)
}

/// The same, but it skips `!dbg`, which saves time and changes no code.
pub fn import_without_positions(text: &str) -> std::result::Result<Module, Diagnostic> {
    read_module(text, None).map_err(|diagnostic| *diagnostic)
}

fn read_module<'t>(text: &'t str, positions: Option<Positions<'t>>) -> Result<Module> {
    if u32::try_from(text.len()).is_err() {
        return refuse(Loc(0), "an input of 4 GiB or more");
    }
    let mut reader = Reader::new(text, positions);
    let mut module = Module::new(Level::Lir);
    let entities = reader.outline()?;
    module.target = reader.target;
    let definitions = reader.declare_symbols(&entities, &mut module)?;
    reader.define_aliases(&definitions.aliases, &mut module)?;
    // Data comes first, since it decides which blocks have their address taken.
    for variable in &definitions.variables {
        reader.define_variable(variable, &mut module)?;
    }
    for list in &definitions.startup_lists {
        reader.define_startup_list(list, &mut module)?;
    }
    let mut scratch = body::Scratch::default();
    for function in &definitions.functions {
        body::define_function(function, &mut reader, &mut module, &mut scratch)?;
    }
    if reader.has_narrow_freeze {
        module.edit_functions(|function, _| forget_narrow_wraps(function));
    }
    Ok(module)
}

/// A `freeze` becomes its operand, so no later extension may lean on the promises that it cut off.
fn forget_narrow_wraps(function: &mut Function) {
    for inst in function.all_insts().filter(|&inst| function.data(inst).ty != Type::I64).collect::<Vec<_>>() {
        let data = function.data(inst);
        function.set_data(inst, data.promising(data.promises - Promises::NSW - Promises::NUW));
    }
}

/// The error is boxed to keep the results of the many small readers in registers.
type Result<T> = std::result::Result<T, Box<Diagnostic>>;

/// The input is not valid LLVM IR.
#[cold]
fn fail<T>(loc: Loc, message: impl Display) -> Result<T> {
    Err(Box::new(Diagnostic::new(loc, message.to_string())))
}

/// The input may be valid, but LIR has no faithful form for it.
#[cold]
fn refuse<T>(loc: Loc, what: impl Display) -> Result<T> {
    fail(loc, format_args!("{what} is not supported"))
}
