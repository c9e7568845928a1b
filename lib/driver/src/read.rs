//! From text in any of the input languages to a verified module.

use crate::{Color, Invalid, Source, Verified, diagnose, render};
use std::path::Path;
use xlower_ir::{Diagnostic, Level, Loc, Module};

/// Parses and verifies.
pub fn read(source: &Source) -> Result<Verified, Invalid> {
    read_with(source, xlower_llvm::import)
}

/// The same, but it skips the source positions of LLVM's IR, which compiling needs only for debug information.
pub fn read_without_llvm_positions(source: &Source) -> Result<Verified, Invalid> {
    read_with(source, xlower_llvm::import_without_positions)
}

type Import = fn(&str) -> Result<Module, Diagnostic>;

fn read_with(source: &Source, import: Import) -> Result<Verified, Invalid> {
    let invalid = |diagnostics: Vec<Diagnostic>| Invalid {
        text: render(source, &diagnostics, Color::Off),
        diagnostics,
    };
    let module = parse(source, import).map_err(|error| invalid(vec![error]))?;
    let errors = diagnose(&module);
    if errors.is_empty() { Ok(Verified::unchecked(module)) } else { Err(invalid(errors)) }
}

/// A `level` line says what the text is. Failing that, the extension does, and then the first words.
fn parse(source: &Source, import: Import) -> Result<Module, Diagnostic> {
    let text = &source.text;
    is_readable(source)?;
    let extension = extension(source);
    if let Some(level) = extension.and_then(Level::from_name) {
        return xlower_syntax::parse(text, level);
    }
    if xlower_syntax::opening_level(text).is_some() {
        return xlower_syntax::parse(text, Level::Lir);
    }
    let start = first_code(text);
    let loc = Loc((text.len() - start.len()) as u32);
    match extension {
        Some("ll") => import(text),
        _ if starts_like_llvm(start) => import(text),
        _ => Err(Diagnostic::new(
            loc,
            "cannot tell what this input is: start it with `level cir`, `level bir` or `level lir`",
        )),
    }
}

fn is_readable(source: &Source) -> Result<(), Diagnostic> {
    match source.invalid_byte {
        Some(loc) => Err(Diagnostic::new(loc, "the input is not UTF-8 text")),
        None if u32::try_from(source.text.len()).is_err() => {
            Err(Diagnostic::new(Loc(0), "the input takes 4 GiB or more"))
        }
        None => Ok(()),
    }
}

fn extension(source: &Source) -> Option<&str> {
    Path::new(&source.name).extension()?.to_str()
}

pub(crate) fn holds_lir(source: &Source) -> bool {
    let level = xlower_syntax::opening_level(&source.text).or(extension(source));
    level == Some(Level::Lir.name()) && is_readable(source).is_ok()
}

/// The text from its first token on. Every input language starts comments with `;`.
fn first_code(text: &str) -> &str {
    let mut rest = text.trim_start_matches('\u{feff}').trim_start();
    while let Some(comment) = rest.strip_prefix(';') {
        rest = comment.split_once('\n').map_or("", |(_, after)| after).trim_start();
    }
    rest
}

/// None of these can open a module of ours.
fn starts_like_llvm(code: &str) -> bool {
    const KEYWORDS: [&str; 6] = ["source_filename", "target", "module", "define", "declare", "attributes"];
    let first_word = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
    KEYWORDS.contains(&first_word) || code.starts_with(['@', '%', '!', '$'])
}
