//! Input text, and the lines and columns in it.

use std::sync::OnceLock;
use xlower_ir::Loc;

/// The text of one module.
#[derive(Clone, Debug)]
pub struct Source {
    /// Shown in errors. Its extension says what the text is, unless the text does.
    pub name: String,
    pub text: String,
    /// More than 1 if the text is a later part of a file.
    pub first_line: usize,
    /// Where the input stopped being UTF-8, if it did.
    pub(crate) invalid_byte: Option<Loc>,
    /// Where each line ends. It is filled in when first asked for, after which the text must not change.
    line_ends: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        Source {
            name: name.into(),
            text: text.into(),
            first_line: 1,
            invalid_byte: None,
            line_ends: OnceLock::new(),
        }
    }

    /// Bytes that are not UTF-8 make [`crate::read`] fail, with their location.
    pub fn from_bytes(name: impl Into<String>, bytes: Vec<u8>) -> Source {
        match String::from_utf8(bytes) {
            Ok(text) => Source::new(name, text),
            Err(error) => Source {
                invalid_byte: Some(Loc(error.utf8_error().valid_up_to() as u32)),
                ..Source::new(name, String::from_utf8_lossy(error.as_bytes()))
            },
        }
    }

    /// The parts between the lines that read `separator`.
    pub fn split(self, separator: &str) -> Vec<Source> {
        if self.invalid_byte.is_some() {
            return vec![self];
        }
        let empty_part = |first_line| Source { first_line, ..Source::new(&self.name, "") };
        let (mut parts, mut part) = (Vec::new(), empty_part(self.first_line));
        for (line, number) in self.text.split_inclusive('\n').zip(self.first_line..) {
            if line.trim() == separator {
                parts.push(std::mem::replace(&mut part, empty_part(number + 1)));
            } else {
                part.text += line;
            }
        }
        parts.push(part);
        parts
    }

    pub fn line_number(&self, loc: Loc) -> usize {
        self.first_line + self.line_ends().partition_point(|&end| end < self.offset(loc))
    }

    pub(crate) fn line_ends(&self) -> &[usize] {
        self.line_ends.get_or_init(|| self.text.match_indices('\n').map(|(end, _)| end).collect())
    }

    /// Counts characters, from 1.
    pub fn column_number(&self, loc: Loc) -> usize {
        1 + self.text[..self.offset(loc)].chars().rev().take_while(|&character| character != '\n').count()
    }

    /// A position in the text for any location. The end of the text belongs to its last line.
    pub(crate) fn offset(&self, loc: Loc) -> usize {
        let text = self.text.strip_suffix('\n').unwrap_or(&self.text);
        text.floor_char_boundary(loc.0 as usize)
    }
}
