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
mod layouts;
mod objects;
mod operations;
mod references;
mod signatures;
mod symbols;
mod vectors;

pub use context::{Context, nested_name, symbol_name};
pub use frames::needs_cbx_frame;

use layouts::LayoutFacts;
use xlower_ir::{Diagnostic, Function, Inst, Loc, Module, Opcode};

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
    let mut verifier = ModuleVerifier::new(module, rules);
    module.functions().for_each(|function| verifier.check(module, function));
    verifier.errors.0.sort_by_key(|error| error.loc);
    verifier.errors.0
}

/// Takes the functions one by one, so that they need not all be there at once.
pub struct ModuleVerifier<'r> {
    rules: &'r LevelRules,
    layouts: LayoutFacts,
    /// Whether the declarations are fit to check anything else against.
    is_sound: bool,
    functions: function::Verifier,
    errors: Errors,
}

impl<'r> ModuleVerifier<'r> {
    /// Checks all but the functions' bodies.
    pub fn new(module: &Module, rules: &'r LevelRules) -> ModuleVerifier<'r> {
        let (mut layouts, mut errors) = (LayoutFacts::default(), Errors::default());
        errors.record(layouts.catch_up(&module.layouts));
        symbols::check(module, &mut errors);
        let is_sound = errors.0.is_empty();
        if is_sound {
            data::check(module, &layouts.references, &mut errors);
        }
        ModuleVerifier { rules, layouts, is_sound, functions: Default::default(), errors }
    }

    /// One for a copy of the module, with no errors yet.
    pub fn fork(&self) -> ModuleVerifier<'r> {
        let (functions, errors) = Default::default();
        ModuleVerifier { layouts: self.layouts.clone(), functions, errors, ..*self }
    }

    /// Checks a function with those nested in it, and the layouts that the module has gained.
    pub fn check(&mut self, module: &Module, function: &Function) {
        self.is_sound = self.is_sound && self.errors.record(self.layouts.catch_up(&module.layouts));
        let (mut next, mut pending) = (self.is_sound.then_some((function, None)), Vec::new());
        while let Some((function, definition)) = next {
            let (signature, references) = (module.signature(function.signature()), &self.layouts.references);
            let cx = Context { module, function, signature, definition, references };
            self.functions.check(&cx, self.rules, &mut self.errors);
            if !module.nested.is_empty() {
                let inner = |inst| {
                    Some((&module.nested.get(function.nested(inst)?)?.function, Some((function, inst))))
                };
                pending.extend(function.all_insts().filter_map(inner));
            }
            next = pending.pop();
        }
    }

    /// Whether it has found nothing wrong so far.
    pub fn is_content(&self) -> bool {
        self.errors.0.is_empty()
    }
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
