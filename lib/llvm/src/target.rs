//! Checks that a module was made for x86-64 with ELF and the System V ABI.

use crate::cursor::Cursor;
use crate::token::Token;
use crate::{Result, refuse};

/// Reads `target triple = "…"` or `target datalayout = "…"`.
pub fn check(cursor: &mut Cursor) -> Result<()> {
    cursor.expect_word("target")?;
    let is_triple = cursor.eat_word("triple");
    if !is_triple {
        cursor.expect_word("datalayout")?;
    }
    cursor.expect(Token::Equals)?;
    let loc = cursor.loc();
    let text = cursor.string()?;
    if is_triple && !is_our_triple(text) {
        return refuse(loc, format_args!("the target `{text}`"));
    }
    match text.split('-').find(|rule| !is_triple && !is_our_layout_rule(rule)) {
        Some(rule) => refuse(loc, format_args!("a target whose data layout has `{rule}`")),
        None => Ok(()),
    }
}

fn is_our_triple(triple: &str) -> bool {
    const OTHER_ABIS: [&str; 9] =
        ["windows", "win32", "mingw", "cygwin", "uefi", "apple", "darwin", "macos", "x32"];
    let is_x86_64 = matches!(triple.split('-').next(), Some("" | "x86_64" | "amd64"));
    is_x86_64 && !OTHER_ABIS.iter().any(|abi| triple.contains(abi))
}

fn is_our_layout_rule(rule: &str) -> bool {
    let mut fields = rule.split(':');
    let (subject, first, second) = (fields.next().unwrap_or_default(), fields.next(), fields.next());
    match subject.split_at_checked(1).unwrap_or_default() {
        ("", "") | ("e", "") | ("n" | "s" | "F", _) | ("S", "128") => true,
        ("m", "") => first == Some("e"),
        ("p", "" | "0") => first == Some("64") && second == Some("64"),
        // Another address space, which is refused where it is used.
        ("p", _) => true,
        ("a", _) => matches!(first, Some("0" | "8")),
        ("i", "1") => first == Some("8"),
        ("f", "80") => first == Some("128"),
        ("i", "8" | "16" | "32" | "64" | "128") | ("f" | "v", _) => first == Some(&subject[1..]),
        _ => false,
    }
}
