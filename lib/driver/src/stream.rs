//! Compiles LIR as it is read.
//!
//! Each function is parsed, verified and compiled by one thread, while it is in that one's cache, and only its code is
//! kept. Nothing is reported from here: at the first fault this gives up, and the module is read whole, to find all
//! that is wrong with it.

use crate::compile::{Backend, Compiled};
use crate::{CompileOptions, OptLevel, Source};
use xlower_codegen::Queue;
use xlower_ir::Opcode;
use xlower_runtime::Helpers;
use xlower_syntax::{NameStore, Outline};
use xlower_verify::ModuleVerifier;

/// A thread copies the module's symbols, each of which takes about as long as compiling this many instructions.
const INSTRUCTIONS_PER_SYMBOL: usize = 2;

/// `None` also if the work needs the whole module at once.
pub fn compile(source: &Source, options: &CompileOptions) -> Option<Compiled> {
    if options.opt_level == OptLevel::O2 || options.debug.is_some() || !crate::read::holds_lir(source) {
        return None;
    }
    let names = NameStore::default();
    let mut outline = Outline::read(&source.text, &names).ok()?;
    let mut backend = Backend::new(&outline.module, options).ok()?;
    let verifier = ModuleVerifier::new(&outline.module, &xlower_lir::RULES);
    if !verifier.is_content() {
        return None;
    }
    let (helpers, takes_assembly) =
        (Helpers::declare(&mut outline.module), backend.selects(Opcode::InlineAsm));
    let set_up = INSTRUCTIONS_PER_SYMBOL * outline.module.symbol_limit();
    let (queue, codegen) = (Queue::new(&outline.sizes(), set_up, options.threads), backend.options(options));
    let output = backend.compiler.compile_each(&queue, &helpers, codegen, |compile| {
        let (names, mut verifier) = (NameStore::default(), verifier.fork());
        let mut functions = outline.functions(&names);
        queue.jobs().try_for_each(|index| {
            let (module, function) = functions.read(index).ok()?;
            verifier.check(module, function);
            let is_fit = verifier.is_content() && (takes_assembly || module.asm_blocks.is_empty());
            is_fit.then(|| compile(module, function))
        })
    })?;
    Some(backend.finish(outline.module, output, Vec::new(), options))
}
