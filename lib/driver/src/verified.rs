//! The verifier's verdict on a module, which the passes and the code generator go by.

use std::fmt;
use xlower_ir::{Diagnostic, Level, Module};

/// A module that keeps the rules of its level. To change it, take it out, and verify it again.
#[derive(Clone, Debug)]
pub struct Verified(Module);

/// What is wrong with a module. It displays as the tools show it.
#[derive(Clone)]
pub struct Invalid {
    pub diagnostics: Vec<Diagnostic>,
    pub(crate) text: String,
}

/// Checks a module that was built or changed without text. An error names the symbol that it is in.
pub fn verify(module: Module) -> Result<Verified, Invalid> {
    check(&module, "error").map(|()| Verified(module))
}

/// Everything that is wrong with the module.
pub fn diagnose(module: &Module) -> Vec<Diagnostic> {
    match module.level {
        Level::Cir => xlower_cir::verify(module),
        Level::Bir => xlower_bir::verify(module),
        Level::Lir => xlower_lir::verify(module),
    }
}

pub(crate) fn check(module: &Module, heading: &str) -> Result<(), Invalid> {
    Invalid::check(module, heading, diagnose(module))
}

impl Invalid {
    /// Each line of the error starts with `heading`.
    pub(crate) fn check(module: &Module, heading: &str, diagnostics: Vec<Diagnostic>) -> Result<(), Invalid> {
        let describe = |diagnostic: &Diagnostic| {
            let earlier =
                module.symbols().map(|(_, symbol)| symbol).filter(|symbol| symbol.loc <= diagnostic.loc);
            let place =
                earlier.max_by_key(|symbol| symbol.loc).map(|symbol| format!(" in `@{}`", symbol.name()));
            format!("{heading}{}: {}\n", place.unwrap_or_default(), diagnostic.message)
        };
        let text = diagnostics.iter().take(crate::render::MAX_SHOWN).map(describe).collect();
        if diagnostics.is_empty() { Ok(()) } else { Err(Invalid { diagnostics, text }) }
    }
}

impl Verified {
    /// Takes the caller's word. If that is wrong, compiling the module may panic or give wrong code.
    pub fn unchecked(module: Module) -> Verified {
        Verified(module)
    }

    pub fn into_module(self) -> Module {
        self.0
    }
}

impl std::ops::Deref for Verified {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.text.trim_end())
    }
}

/// The same, since this is what `unwrap`, and a `main` that fails, show.
impl fmt::Debug for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Invalid {}
