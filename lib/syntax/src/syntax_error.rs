//! Puts the parser's complaints into words.

use crate::lexer::{Fault, Kind, Lexer, Token};
use crate::reader::Error;
use lalrpop_util::ParseError;
use xlower_ir::limits::MAX_NESTING;
use xlower_ir::{Diagnostic, Opcode, alternatives};

/// What to call a set of the grammar's terminals. A row applies if its first terminal is expected,
/// and then stands for all of its terminals.
const PHRASES: &[(&str, &[&str])] = &[
    (
        "a value",
        &["zero", "string", "pointer", "@name", "block_address", "[", "{", "$name", "constant", "float"],
    ),
    ("a type", &["$name", "type", "[", "passing", "fun", "cont", "var"]),
    ("a type", &["type", "lanes"]),
    ("an operand", &["constant", "%name", "float", "borrow"]),
    ("an integer", &["integer"]),
    ("a value name", &["%name"]),
    ("a block name", &["^name"]),
    ("a symbol name", &["@name", "block_address"]),
    ("a tag name", &["!name"]),
    ("a class name", &["#name"]),
    ("a string", &["string"]),
    ("a body in braces", &["body"]),
];

const INTEGER_STARTS: &[&str] = &["integer", "-", "size_of", "align_of", "offset_of"];

const CLOSERS: &[&str] = &[")", "]", "}", "newline"];

/// What is never the missing piece.
const OPTIONAL: &[&str] = &["word", "at", "likelihood", "function flag"];

/// Beyond this many choices, a list stops helping.
const MAX_CHOICES: usize = 4;

/// The list that a state of the parser expects, from a line for each quoted terminal.
#[cold]
#[inline(never)]
pub fn split_terminals(lines: &str) -> Vec<String> {
    lines.lines().map(|terminal| terminal.trim_matches('"').to_owned()).collect()
}

pub fn describe(error: ParseError<(), Token, Error>, lexer: &Lexer) -> Error {
    let (loc, rest) = lexer.rest();
    let (found, expected) = match error {
        ParseError::User { error } => return error,
        ParseError::UnrecognizedEof { expected, .. } => {
            (if rest.is_empty() { "the end of the input" } else { "`}`" }.to_owned(), expected)
        }
        ParseError::UnrecognizedToken { token: (_, token, _), expected } => {
            let written = &rest[..rest.floor_char_boundary(token.span.range().len())];
            let found = match token.kind {
                Kind::Fault(fault) => {
                    return Box::new(Diagnostic::new(loc, describe_fault(fault, rest, written)));
                }
                Kind::OpenBrace if expected.iter().any(|terminal| terminal == "body") => {
                    let message = "a statement with a body belongs to CIR; is `level cir` missing?";
                    return Box::new(Diagnostic::new(loc, message));
                }
                Kind::Newline => "the end of the line".to_owned(),
                Kind::Body => "`{`".to_owned(),
                _ => format!("`{}`", shortened(written)),
            };
            (found, expected)
        }
        _ => unreachable!("the lexer never fails, and the grammar accepts only at the end"),
    };
    let message = match describe_expected(&expected, lexer) {
        Some(expected) => format!("expected {expected}, found {found}"),
        None => format!("did not expect {found} here"),
    };
    Box::new(Diagnostic::new(loc, message))
}

fn describe_fault(fault: Fault, rest: &str, written: &str) -> String {
    match fault {
        Fault::Character => match rest.chars().next().unwrap_or_default() {
            sigil @ ('%' | '^' | '@' | '$' | '!' | '#') => {
                format!("expected a name, plain or quoted, after `{sigil}`")
            }
            other => format!("unexpected character `{}`", other.escape_debug()),
        },
        Fault::UnclosedString => "this string is not closed on its line".to_owned(),
        Fault::UnclosedBody => "this body has no closing `}`".to_owned(),
        Fault::TooDeep => format!("brackets nest more than {MAX_NESTING} deep"),
        Fault::UnknownOperation if rest[written.len()..].starts_with(':') => {
            format!("a block label starts with `^`, as in `^{}:`", shortened(written))
        }
        Fault::UnknownOperation => {
            let hint = suggestion("", written, Opcode::ALL.iter().map(|opcode| opcode.name()));
            format!("unknown operation `{}`{hint}", shortened(written))
        }
    }
}

fn describe_expected(terminals: &[String], lexer: &Lexer) -> Option<String> {
    let bracket = lexer.enclosing_bracket();
    let mut terminals: Vec<&str> = terminals.iter().map(String::as_str).collect();
    if terminals.contains(&"simple op") {
        let starts_line = terminals.contains(&"^name");
        let line = if lexer.reads_statements() { "a statement" } else { "an instruction or a block label" };
        return Some(if starts_line { line } else { "an operation" }.to_owned());
    }
    if terminals == ["word"] {
        return Some("`cir`, `bir` or `lir`".to_owned());
    }
    if terminals.contains(&"alias") {
        // Only a field's name can be both.
        let is_field = terminals.contains(&"to");
        return Some(if is_field { "a field name" } else { "a declaration" }.to_owned());
    }
    let closer = match bracket {
        Some(Kind::OpenParen) => ")",
        Some(Kind::OpenBracket) => "]",
        Some(_) => "}",
        None => "newline",
    };
    let may_close = terminals.contains(&closer);
    // A state that serves many contexts offers the followers of them all, so its list would mislead.
    if terminals.iter().any(|&terminal| CLOSERS.contains(&terminal) && terminal != closer) {
        let is_in_list = bracket.is_some() && may_close && terminals.contains(&",");
        return is_in_list.then(|| format!("`,` or `{closer}`"));
    }
    // Few accesses have a class, and a body follows an instruction only in a `with`.
    let is_rare = |terminal| {
        terminals.contains(&"newline")
            && (terminal == "#name" || terminal == "body" && !terminals.contains(&"section"))
    };
    terminals = terminals.iter().copied().filter(|&terminal| !is_rare(terminal)).collect();
    terminals.retain(|&terminal| terminal != closer && !OPTIONAL.contains(&terminal));

    let mut choices = Vec::new();
    for (phrase, members) in PHRASES {
        if terminals.contains(&members[0]) {
            let takes_integers = members.contains(&"constant") || members.contains(&"integer");
            terminals.retain(|terminal| {
                let starts_integer = takes_integers && INTEGER_STARTS.contains(terminal);
                !(members.contains(terminal) || starts_integer)
            });
            choices.push((*phrase).to_owned());
        }
    }
    choices.extend(terminals.iter().map(|terminal| format!("`{terminal}`")));
    if may_close {
        choices.push(if bracket.is_some() {
            format!("`{closer}`")
        } else {
            "the end of the line".to_owned()
        });
    }
    (1..=MAX_CHOICES).contains(&choices.len()).then(|| alternatives(choices))
}

/// "; did you mean …?" if one of `known` is close to `written`.
pub fn suggestion<'a>(sigil: &str, written: &str, known: impl Iterator<Item = &'a str>) -> String {
    let written = shortened(written);
    let tolerance = written.len().div_ceil(3).min(3);
    let plausible = known.filter(|name| name.len().abs_diff(written.len()) <= tolerance);
    let nearest = plausible.map(|name| (strsim::osa_distance(&written, name), name)).min();
    match nearest {
        Some((distance, name)) if distance <= tolerance && distance < written.len() => {
            format!("; did you mean `{sigil}{name}`?")
        }
        _ => String::new(),
    }
}

fn shortened(written: &str) -> String {
    match written.char_indices().nth(60) {
        Some((cut, _)) => format!("{}...", &written[..cut]),
        None => written.to_owned(),
    }
}
