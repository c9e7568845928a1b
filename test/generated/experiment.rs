//! Calls functions of a module both in the reference machine and natively, and compares.
//!
//! An entry is a C function that takes a pointer to [`Words`], which are its input and its output.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use xlower_ir::{
    Address, Body, Builder, Convention, Data, Function, FunctionFlags, Layouts, Linkage, Literal, Loc,
    Module, Place, Signature, Symbol, SymbolKind, TrapCause, Type, Value,
};

use crate::command::run;
use crate::scratch::{Scratch, built, interpreter, variants};
use crate::values::is_nan;

pub const WORD_COUNT: usize = 11;
pub type Words = [u64; WORD_COUNT];

pub struct Call {
    /// An index into the entries.
    pub entry: usize,
    pub input: Words,
    pub expected: Result<Words, TrapCause>,
    /// The type of an output that may be any NaN where it is expected to be one.
    pub any_nan: Option<Type>,
}

/// Where a word is, given an entry's parameter.
pub fn word(words: Value, index: usize) -> Address {
    Address::new(words, 8 * index as i32)
}

fn declare_function(module: &mut Module, name: &str, signature: &Signature) -> Symbol {
    let kind =
        SymbolKind::Function { signature: module.intern_signature(signature), flags: FunctionFlags::empty() };
    module.declare(name, kind, Loc::default())
}

/// Adds a local function. `body` gets a builder in its first block, and its parameters.
pub fn define_function(
    module: &mut Module,
    name: &str,
    signature: &Signature,
    body: impl FnOnce(&mut Module, Builder, &[Value]),
) -> Symbol {
    let symbol = declare_function(module, name, signature);
    module.symbol_mut(symbol).linkage = Linkage::Local;
    let mut function = Function::new(symbol, module.intern_signature(signature));
    let entry = function.create_block();
    function.append_block(entry);
    let params: Vec<_> =
        signature.params.iter().map(|param| function.append_param(entry, param.ty)).collect();
    body(module, Builder::at_end(&mut function, entry, Loc::default()), &params);
    module.define_function(function);
    symbol
}

pub fn entry_signature() -> Signature {
    Signature::new(Convention::C, &[Type::Ptr], &[])
}

pub fn define_array(module: &mut Module, name: &str, element: Type, length: usize, init: Literal) -> Symbol {
    let element = Layouts::scalar(element);
    let layout = module.layouts.array(element, length as u64).expect("the array is small");
    let symbol =
        module.declare(name, SymbolKind::Data { constant: false, thread_local: false }, Loc::default());
    module.symbol_mut(symbol).body = Body::Data(Data { layout, init });
    symbol
}

/// Checks that the module, compiled or interpreted, gives what each call expects.
pub fn check_natively(
    mut module: Module,
    entries: &[Symbol],
    calls: &[Call],
    scratch: &Scratch,
) -> Result<()> {
    let addresses = entries.iter().map(|&entry| Literal::Address { place: Place::Symbol(entry), addend: 0 });
    define_array(&mut module, "entries", Type::Ptr, entries.len(), Literal::Array(addresses.collect()));
    let lir = scratch.write("module.lir", xlower_syntax::print(&module))?;
    let harness = scratch.compile_c("cc", "harness.c", include_str!("Inputs/harness.c"))?;
    let (returning, trapping): (Vec<_>, Vec<_>) = calls.iter().partition(|call| call.expected.is_ok());
    let whole =
        scratch.write("whole.lir", xlower_syntax::print(&module) + include_str!("Inputs/harness.lir"))?;
    check_batch(interpreter(&whole), &returning, scratch).context("in the interpreter")?;
    for options in variants() {
        let program = scratch.build(&lir, &options, &[&harness])?;
        // A trap ends the process, so each gets its own.
        for batch in [&returning[..]].into_iter().chain(trapping.chunks(1)) {
            check_batch(built(&program), batch, scratch).with_context(|| format!("with {options:?}"))?;
        }
    }
    Ok(())
}

fn check_batch(mut command: Command, calls: &[&Call], scratch: &Scratch) -> Result<()> {
    let records = calls.iter().flat_map(|call| [call.entry as u64, 0].into_iter().chain(call.input));
    let file = scratch.write("calls", records.flat_map(u64::to_ne_bytes).collect::<Vec<_>>())?;
    command.arg(&file);
    let ending = run(command);
    let bytes = std::fs::read(&file)?;
    let records: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();

    for (call, [_, returned, output @ ..]) in calls.iter().zip(records.as_chunks::<{ WORD_COUNT + 2 }>().0) {
        let Call { entry, input, expected, .. } = call;
        let complaint = match (expected, &ending) {
            (Err(cause), Err(error)) if error.to_string().contains(cause.message()) => return Ok(()),
            (_, Err(error)) if *returned == 0 => format!("stopped: {error}"),
            (Ok(expected), _) if call.accepts(expected, output) => continue,
            _ => format!("gave     Ok({output:x?})"),
        };
        bail!("entry {entry}\ngiven       {input:x?}\nexpected {expected:x?}\n{complaint}");
    }
    ensure!(ending?.is_empty(), "the program printed something");
    Ok(())
}

impl Call {
    fn accepts(&self, expected: &Words, actual: &Words) -> bool {
        expected.iter().zip(actual).all(|(&a, &b)| {
            a == b || self.any_nan.is_some_and(|ty| a ^ b <= ty.mask() && is_nan(ty, a) && is_nan(ty, b))
        })
    }
}
