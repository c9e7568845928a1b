//! Where things come from, and errors that point there.

/// A byte offset into the text that a module was read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loc(pub u32);

crate::id_types! {
    /// A file of the front end's language, named in [`crate::Module::source_files`].
    SourceFile "file";
}

/// A position in the front end's source, which an instruction may carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
