//! Shows errors and remarks with their source lines.

use crate::Source;
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use xlower_ir::{Diagnostic, Loc, counted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Off,
    /// With ANSI escapes.
    On,
}

/// The errors after these would only bury the first.
pub(crate) const MAX_SHOWN: usize = 20;

/// Machine-written lines and names can be of any length. These bound what is shown, in bytes.
const MAX_MESSAGE: usize = 400;
const MAX_UNDERLINE: usize = 60;

pub fn render(source: &Source, errors: &[Diagnostic], color: Color) -> String {
    render_as(Level::ERROR, MAX_SHOWN, source, errors, color)
}

pub fn render_remarks(source: &Source, remarks: &[Diagnostic], color: Color) -> String {
    render_as(Level::INFO.with_name("remark"), usize::MAX, source, remarks, color)
}

fn render_as(level: Level, most: usize, source: &Source, diagnostics: &[Diagnostic], color: Color) -> String {
    let renderer = if color == Color::On { Renderer::styled() } else { Renderer::plain() };
    let mut out = String::new();
    for diagnostic in diagnostics.iter().take(most) {
        let error = level.clone().primary_title(shortened(&diagnostic.message));
        let mut report = vec![excerpt(Group::with_title(error), source, diagnostic.loc)];
        for (loc, note) in &diagnostic.notes {
            report.push(excerpt(Group::with_title(Level::NOTE.primary_title(shortened(note))), source, *loc));
        }
        out += &renderer.render(&report);
        out += "\n";
    }
    if diagnostics.len() > most {
        out += &format!("and {}\n", counted(diagnostics.len() - MAX_SHOWN, "more error"));
    }
    out
}

/// Adds the line at `loc`, with the word there underlined. The renderer trims a long line.
fn excerpt<'a>(group: Group<'a>, source: &'a Source, loc: Loc) -> Group<'a> {
    let (text, offset) = (&source.text, source.offset(loc));
    let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    let line_number = source.line_number(loc);
    if line.is_empty() {
        return group.element(Origin::path(&source.name).line(line_number).char_column(1));
    }
    let start = (offset - line_start).min(line.len());
    let in_word =
        |&(index, c): &(usize, char)| index == 0 || c.is_ascii_alphanumeric() || c == '_' || c == '.';
    let word = line[start..].char_indices().take_while(in_word).take(MAX_UNDERLINE);
    let end = start + word.map(|(_, c)| c.len_utf8()).sum::<usize>();
    let snippet = Snippet::source(line).path(&source.name).line_start(line_number);
    group.element(snippet.annotation(AnnotationKind::Primary.span(start..end)))
}

fn shortened(message: &str) -> String {
    if message.len() <= MAX_MESSAGE {
        return message.to_owned();
    }
    let head = &message[..message.floor_char_boundary(MAX_MESSAGE / 2)];
    let tail = &message[message.ceil_char_boundary(message.len() - MAX_MESSAGE / 2)..];
    format!("{head}...{tail}")
}
