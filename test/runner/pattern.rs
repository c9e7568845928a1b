//! Reads a pattern in LLVM's spelling, and writes it in the filecheck crate's.

use anyhow::{Context, Result, bail, ensure};

pub struct Pattern(Vec<Part>);

enum Part {
    Regex(String),
    Definition { name: String, regex: String },
    Use(String),
}

impl Pattern {
    pub fn literal(text: &str) -> Pattern {
        Pattern(vec![Part::Regex(regex::escape(text))])
    }

    pub fn parse(mut text: &str, line_number: usize) -> Result<Pattern> {
        let mut parts = Vec::new();
        let mut literal = String::new();
        while let Some(first) = text.chars().next() {
            let part;
            if let Some(rest) = text.strip_prefix("{{") {
                let regex;
                (regex, text) = rest.split_once("}}").context("`{{` is not closed")?;
                part = Part::Regex(from_posix(regex)?);
            } else if let Some(rest) = text.strip_prefix("[[").filter(|rest| !rest.starts_with('[')) {
                let end = variable_end(rest).context("`[[` is not closed")?;
                part = variable(&rest[..end], line_number)?;
                text = &rest[end + 2..];
            } else {
                literal.push(first);
                text = &text[first.len_utf8()..];
                continue;
            }
            parts.extend([Part::Regex(regex::escape(&std::mem::take(&mut literal))), part]);
        }
        parts.push(Part::Regex(regex::escape(&literal)));
        Ok(Pattern(parts))
    }

    /// Even plain text is written as a regex, or the crate would match only whole words.
    pub fn spelling(&self) -> String {
        let spell = |part: &Part| match part {
            Part::Regex(regex) => format!("$(=(?:{regex}))"),
            Part::Definition { name, regex } => format!("$({name}=(?:{regex}))"),
            Part::Use(name) => format!("$({name})"),
        };
        self.0.iter().map(spell).collect()
    }

    pub fn without_definitions(self) -> Pattern {
        let forget = |part| match part {
            Part::Definition { regex, .. } => Part::Regex(regex),
            other => other,
        };
        Pattern(self.0.into_iter().map(forget).collect())
    }

    /// The whole as one regex, unless it has variables.
    pub fn as_regex(&self) -> Option<String> {
        let group = |part: &Part| match part {
            Part::Regex(regex) => Some(format!("(?m:{regex})")),
            Part::Definition { .. } | Part::Use(_) => None,
        };
        self.0.iter().map(group).collect()
    }
}

/// Where the `]]` stands that is outside all brackets.
fn variable_end(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            ']' if depth == 0 => return text[at..].starts_with("]]").then_some(at),
            ']' => depth -= 1,
            '[' => depth += 1,
            '\\' => _ = characters.next(),
            _ => {}
        }
    }
    None
}

fn variable(text: &str, line_number: usize) -> Result<Part> {
    if let Some(offset) = text.trim_start_matches('#').strip_prefix("@LINE") {
        let offset = if offset.is_empty() { 0 } else { offset.replace(' ', "").parse()? };
        return Ok(Part::Regex(line_number.saturating_add_signed(offset).to_string()));
    }
    let (name, regex) = text.split_once(':').map_or((text, None), |(name, regex)| (name, Some(regex)));
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(is_name, "`{name}` is not a variable name");
    Ok(match regex {
        Some(regex) => Part::Definition { name: name.to_owned(), regex: from_posix(regex)? },
        None => Part::Use(name.to_owned()),
    })
}

/// LLVM's regexes are POSIX's, and a negated class does not match a line break.
fn from_posix(mut posix: &str) -> Result<String> {
    let class = regex::Regex::new(r"^\[(\^?)(\]?(?:\[:\w+:\]|[^\]])*)\]")?;
    let special_in_class = regex::Regex::new(r"(\[:\w+:\])|[\[\]\\&~]")?;
    let mut regex = String::new();
    while let Some(first) = posix.chars().next() {
        if let Some((whole, [negation, members])) = class.captures(posix).map(|found| found.extract()) {
            let members = special_in_class.replace_all(members, |found: &regex::Captures| {
                if found.get(1).is_some() { found[0].to_owned() } else { regex::escape(&found[0]) }
            });
            regex += &match negation {
                "" => format!("[{members}]"),
                _ => format!("[^[{members}]\\n]"),
            };
            posix = &posix[whole.len()..];
            continue;
        }
        posix = &posix[first.len_utf8()..];
        match (first, posix.chars().next()) {
            ('\\', Some(next)) if next.is_alphanumeric() => bail!("a POSIX regex has no `\\{next}`"),
            ('\\', Some(next)) => {
                regex += &regex::escape(&next.to_string());
                posix = &posix[next.len_utf8()..];
            }
            _ => regex.push(first),
        }
    }
    Ok(regex)
}
