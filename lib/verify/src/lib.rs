//! The checks that all levels share. Later stages trust them: whatever verifies must compile.
//!
//! Each check is a small function that returns the first fault it finds. Structure is checked before
//! types, and a stage runs only if those before it found nothing that would mislead it.

mod asm;
mod blocks;
mod calls;
mod context;
mod control;
mod data;
mod frames;
mod function;
mod objects;
mod operations;
mod references;
mod signatures;
mod symbols;
mod vectors;

pub use context::{Context, nested_name, symbol_name};
pub use frames::needs_cbx_frame;

use references::References;
use xlower_ir::{Diagnostic, Inst, Loc, Module, Opcode};

/// Boxed, so that a check that passes returns one word.
pub type Check<T = ()> = Result<T, Box<Diagnostic>>;

/// What a level adds to the shared checks.
pub struct LevelRules {
    /// What to write in place of an operation that the level does not allow.
    pub replacement: fn(Opcode) -> &'static str,
    /// Checks an operation that not every level has, once it is known to be well typed.
    pub check_own_operation: fn(&Context, Inst) -> Check,
    /// The terminator with which a Cbx function returns.
    pub cbx_return: Opcode,
}

/// Everything that is wrong with the module, in the order of its text.
pub fn verify(module: &Module, rules: &LevelRules) -> Vec<Diagnostic> {
    let mut errors = Errors::default();
    symbols::check(module, &mut errors);
    if errors.0.is_empty() {
        let references = &References::of_each(&module.layouts);
        data::check(module, references, &mut errors);
        let mut verifier = function::Verifier::default();
        let mut pending: Vec<_> = module.functions().map(|function| (function, None)).collect();
        while let Some((function, definition)) = pending.pop() {
            let signature = module.signature(function.signature());
            verifier.check(
                &Context { module, function, signature, definition, references },
                rules,
                &mut errors,
            );
            if !module.nested.is_empty() {
                let inner = |inst| {
                    Some((&module.nested.get(function.nested(inst)?)?.function, Some((function, inst))))
                };
                pending.extend(function.all_insts().filter_map(inner));
            }
        }
    }
    errors.0.sort_by_key(|error| error.loc);
    errors.0
}

#[derive(Default)]
struct Errors(Vec<Diagnostic>);

impl Errors {
    /// Returns whether the check passed.
    #[inline]
    fn record(&mut self, check: Check) -> bool {
        check.map_err(|error| self.0.push(*error)).is_ok()
    }
}

#[cold]
#[inline(never)]
pub fn failure(loc: Loc, message: std::fmt::Arguments) -> Box<Diagnostic> {
    Box::new(Diagnostic::new(loc, message.to_string()))
}

/// Leaves the enclosing check with an error at a location.
#[macro_export]
macro_rules! fail {
    ($loc:expr, $($message:tt)*) => {
        return Err($crate::failure($loc, format_args!($($message)*)))
    };
}

/// Fails unless a condition holds.
#[macro_export]
macro_rules! require {
    ($holds:expr, $($failure:tt)*) => {{
        let holds: bool = $holds;
        if !holds {
            $crate::fail!($($failure)*);
        }
    }};
}
