//! Checks that a module was made for one of our machines, with ELF and the usual ABI.

use crate::cursor::Cursor;
use crate::token::Token;
use crate::{Result, refuse};
use xlower_ir::{Loc, Target};

/// Reads `target triple = "…"` or `target datalayout = "…"`, and gives the machine if it names one.
pub fn read(cursor: &mut Cursor) -> Result<Option<(Target, Loc)>> {
    cursor.expect_word("target")?;
    let is_triple = cursor.eat_word("triple");
    if !is_triple {
        cursor.expect_word("datalayout")?;
    }
    cursor.expect(Token::Equals)?;
    let loc = cursor.loc();
    let text = cursor.string()?;
    if is_triple {
        return match machine(text) {
            None if !text.is_empty() => refuse(loc, format_args!("the target `{text}`")),
            target => Ok(target.map(|target| (target, loc))),
        };
    }
    match text.split('-').find(|rule| !is_our_layout_rule(rule)) {
        Some(rule) => refuse(loc, format_args!("a target whose data layout has `{rule}`")),
        None => Ok(None),
    }
}

fn machine(triple: &str) -> Option<Target> {
    const OTHER_ABIS: [&str; 10] =
        ["windows", "win32", "mingw", "cygwin", "uefi", "apple", "darwin", "macos", "x32", "ilp32"];
    match triple.split('-').next()? {
        _ if OTHER_ABIS.iter().any(|abi| triple.contains(abi)) => None,
        "x86_64" | "amd64" => Some(Target::X86_64),
        "aarch64" | "arm64" => Some(Target::AArch64),
        _ => None,
    }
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
