//! Where things come from, and errors that point there.

/// A byte offset into the text that a module was read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loc(pub u32);

crate::id_types! {
    /// A file of the front end's language, named in [`crate::Module::source_files`].
    SourceFile "file";
}

/// A position in the front end's source, which an instruction may carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePos {
    pub file: SourceFile,
    pub line: u32,
    pub column: u32,
}

/// An error in the input. Faults in xlower itself are panics instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub loc: Loc,
    pub message: String,
    /// Other places that explain the error.
    pub notes: Vec<(Loc, String)>,
}

impl Diagnostic {
    pub fn new(loc: Loc, message: impl Into<String>) -> Diagnostic {
        Diagnostic { loc, message: message.into(), notes: Vec::new() }
    }

    pub fn with_note(mut self, loc: Loc, note: impl Into<String>) -> Diagnostic {
        self.notes.push((loc, note.into()));
        self
    }
}

/// For messages: "a, b or c".
pub fn alternatives(choices: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let choices: Vec<String> = choices.into_iter().map(|choice| choice.to_string()).collect();
    match choices.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => choices.concat(),
    }
}

/// For messages: "1 result", "2 results".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
