//! Finds the directives of a check file, in LLVM's spelling.

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `CHECK:`, or `CHECK-COUNT-n:`.
    Times(usize),
    Next,
    Same,
    Empty,
    Not,
    Dag,
    Label,
}

pub struct Directive<'a> {
    pub kind: Kind,
    pub pattern: &'a str,
    pub line_number: usize,
}

/// Every directive with one of the `prefixes`. Anything that looks like a mistyped one is an error,
/// because it would otherwise check nothing.
pub fn find_all<'a>(text: &'a str, prefixes: &[String]) -> Result<Vec<Directive<'a>>> {
    let words = Regex::new(r"([\w-]+)( ?:)?")?;
    let other_runs = Regex::new(r"-check-prefix(?:es)?[= ]([\w,-]+)")?;
    let declared: Vec<_> =
        other_runs.captures_iter(text).flat_map(|option| option.extract::<1>().1[0].split(',')).collect();
    let mut unused: Vec<_> = prefixes.iter().collect();
    let mut directives = Vec::new();

    for (line, line_number) in text.lines().zip(1..) {
        for found in words.captures_iter(line) {
            let (word, colon) = (&found[1], found.get(2).map(|colon| colon.as_str()));
            if matches!((word, colon), ("RUN" | "COM", Some(":"))) {
                break;
            }
            if let Some((prefix, kind)) =
                prefixes.iter().find_map(|prefix| Some((prefix, kind(word, prefix)?)))
            {
                if colon.is_none() && word == prefix {
                    continue;
                }
                ensure!(colon == Some(":"), "line {line_number}: `{word}` needs a colon right after it");
                let pattern = line[found.get_match().end()..].trim();
                let directive = Directive { kind, pattern, line_number };
                check_fit(&directive, &directives)
                    .with_context(|| format!("line {line_number}: `{word}`"))?;
                directives.push(directive);
                unused.retain(|&other| other != prefix);
                break;
            }
            let extends =
                |prefix: &String| word.strip_prefix(prefix).is_some_and(|s| s.starts_with(['-', '_']));
            let is_declared = declared.iter().any(|prefix| kind(word, prefix).is_some());
            if colon.is_some() && prefixes.iter().any(extends) && !is_declared {
                bail!("line {line_number}: unknown directive `{word}`");
            }
        }
    }
    if let Some(prefix) = unused.first() {
        bail!("no directive has the prefix `{prefix}`");
    }
    Ok(directives)
}

fn kind(word: &str, prefix: &str) -> Option<Kind> {
    Some(match word.strip_prefix(prefix)? {
        "" => Kind::Times(1),
        "-NEXT" => Kind::Next,
        "-SAME" => Kind::Same,
        "-EMPTY" => Kind::Empty,
        "-NOT" => Kind::Not,
        "-DAG" => Kind::Dag,
        "-LABEL" => Kind::Label,
        suffix => Kind::Times(suffix.strip_prefix("-COUNT-")?.parse().ok().filter(|&count| count > 0)?),
    })
}

fn check_fit(directive: &Directive, earlier: &[Directive]) -> Result<()> {
    let is_unordered = |other: &&Directive| matches!(other.kind, Kind::Not | Kind::Dag);
    let group: Vec<_> = earlier.iter().rev().take_while(is_unordered).collect();
    if directive.kind == Kind::Empty {
        ensure!(directive.pattern.is_empty(), "takes no pattern");
    } else {
        ensure!(!directive.pattern.is_empty(), "needs a pattern");
    }
    if matches!(directive.kind, Kind::Next | Kind::Same | Kind::Empty) {
        ensure!(group.len() < earlier.len(), "has no earlier match to follow");
    }
    // The filecheck crate would pass these two where LLVM fails.
    if directive.kind == Kind::Dag {
        let mut before_a_not = group.iter().skip_while(|other| other.kind == Kind::Dag);
        ensure!(before_a_not.all(|other| other.kind == Kind::Not), "cannot be ordered by a -NOT");
        let repeats = group.iter().any(|other| other.pattern == directive.pattern);
        ensure!(!repeats, "repeats a pattern of its group, and both could match the same text");
    }
    Ok(())
}
