//! `-verify-diagnostics`: matches errors with the comments that announce them.

use xlower::Source;
use xlower::ir::{Diagnostic, Loc};

const MARKER: &str = "expected-error";

struct Expectation<'s> {
    /// Of the comment.
    loc: Loc,
    line: usize,
    text: &'s str,
}

/// The errors that no comment announces, and an error for each comment that nothing answers.
pub fn mismatches(source: &Source, errors: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut expectations = match expectations(source) {
        Ok(expectations) => expectations,
        Err(malformed) => return vec![malformed],
    };
    let mut mismatches = Vec::new();
    for error in errors {
        let line = source.line_number(error.loc);
        match expectations
            .iter()
            .position(|expected| expected.line == line && error.message.contains(expected.text))
        {
            Some(index) => drop(expectations.remove(index)),
            None => mismatches
                .push(Diagnostic { message: format!("unexpected error: {}", error.message), ..error }),
        }
    }
    mismatches.extend(expectations.iter().map(|Expectation { loc, line, text }| {
        Diagnostic::new(*loc, format!("line {line} has no error with the text \"{text}\""))
    }));
    mismatches
}

fn expectations(source: &Source) -> Result<Vec<Expectation<'_>>, Diagnostic> {
    let lines: Vec<&str> = source.text.split_inclusive('\n').collect();
    let (mut expectations, mut line_start) = (Vec::new(), 0);
    for (index, line) in lines.iter().enumerate() {
        if let Some(directive) = directive(line) {
            let loc = Loc((line_start + line.len() - directive.len() - MARKER.len()) as u32);
            let (target, text) = read_directive(directive, &lines, index).ok_or_else(|| {
                let forms = "perhaps `@+N`, `@-N`, `@below` or `@above`, and then `{{text}}`";
                Diagnostic::new(loc, format!("after `{MARKER}` comes {forms}"))
            })?;
            expectations.push(Expectation { loc, line: source.first_line + target, text });
        }
        line_start += line.len();
    }
    Ok(expectations)
}

/// What follows the marker, if a comment on this line starts with it.
fn directive(line: &str) -> Option<&str> {
    line.match_indices(';').find_map(|(at, _)| line[at + 1..].trim_start().strip_prefix(MARKER))
}

/// The index of the line that the directive speaks of, and the text that it expects.
fn read_directive<'s>(text: &'s str, lines: &[&str], own: usize) -> Option<(usize, &'s str)> {
    let (place, rest) = text.split_once("{{")?;
    let (expected, _) = rest.rsplit_once("}}")?;
    let is_subject =
        |&index: &usize| !(lines[index].trim_start().starts_with(';') && directive(lines[index]).is_some());
    let target = match place.trim() {
        "" => own,
        "@below" => (own + 1..lines.len()).find(is_subject)?,
        "@above" => (0..own).rfind(is_subject)?,
        offset if offset.starts_with("@+") || offset.starts_with("@-") => {
            own.checked_add_signed(offset[1..].parse().ok()?)?
        }
        _ => return None,
    };
    Some((target, expected))
}
