//! Builds a module from what the grammar recognizes.
//!
//! The text is read in three steps. The outline declares every struct and symbol, and skips the
//! function bodies. Each body is then parsed with all signatures known, so a call is complete when
//! its line ends. Data comes last, since it may name blocks.

mod body;
mod data;
mod declarations;
mod instructions;
mod layouts;
mod scalars;
mod signatures;

pub use body::Operand;
pub use data::WrittenPlace;
pub use instructions::{Callee, Head, Term};
pub use layouts::Path;
pub use scalars::{Int, Scalar, Sign};

use crate::grammar::{BodyParser, OutlineParser};
use crate::lexer::{Lexer, Span};
use crate::scope::{self, Key};
use crate::{quoting, syntax_error};
use std::borrow::Cow;
use xlower_ir::{Diagnostic, Level, Loc, Module, Symbol};

/// Boxed, because every rule of the parser returns room for one.
pub type Error = Box<Diagnostic>;
type Result<T = ()> = std::result::Result<T, Error>;

/// Reads a module, which has `default_level` unless it opens with a `level` line. It is not verified.
/// The text must be shorter than 4 GiB, which is as far as a [`Loc`] reaches.
pub fn parse(text: &str, default_level: Level) -> std::result::Result<Module, Diagnostic> {
    let mut reader = Reader::new(text, default_level);
    reader.read().map_err(|error| *error)?;
    Ok(reader.module)
}

pub struct Reader<'t> {
    text: &'t str,
    module: Module,
    structs: layouts::Structs<'t>,
    signature: signatures::WrittenSignature,
    declarations: declarations::Declarations,
    data: data::WrittenData,
    body: body::Body<'t>,
}

impl<'t> Reader<'t> {
    fn new(text: &'t str, level: Level) -> Reader<'t> {
        Reader {
            text,
            module: Module::new(level),
            structs: Default::default(),
            signature: Default::default(),
            declarations: Default::default(),
            data: Default::default(),
            body: Default::default(),
        }
    }

    fn read(&mut self) -> Result {
        let text = self.text;
        let mut lexer = Lexer::outline(text);
        let outline = OutlineParser::new().parse(self, &mut lexer);
        outline.map_err(|error| syntax_error::describe(error, text, &lexer))?;
        self.define_aliases()?;
        for definition in std::mem::take(&mut self.declarations.functions) {
            self.begin_function(&definition)?;
            lexer.enter_body(text, definition.body);
            let body = BodyParser::new().parse(self, &mut lexer);
            body.map_err(|error| syntax_error::describe(error, text, &lexer))?;
            self.finish_function()?;
        }
        self.define_data()
    }

    #[inline]
    fn written(&self, span: Span) -> &'t str {
        span.of(self.text)
    }

    /// The bytes of a token that ends in a quoted string.
    fn bytes(&self, token: Span) -> Result<Cow<'t, [u8]>> {
        let sigil = u32::from(!self.written(token).starts_with('"'));
        let inside = Span { start: token.start + sigil + 1, end: token.end - 1 };
        quoting::unescape(self.written(inside)).or_else(|offset| {
            let known = r#"\n, \t, \r, \0, \\, \" and \x with two hexadecimal digits"#;
            fail(Loc(inside.start + offset as u32), format!("unknown escape; there are {known}"))
        })
    }

    /// The text of a string, or of a name without its sigil.
    #[inline]
    fn name(&self, token: Span) -> Result<Cow<'t, str>> {
        let written = self.written(token);
        match written.as_bytes() {
            [.., b'"'] => self.quoted_name(token),
            [b'%' | b'^' | b'@' | b'$', ..] => Ok(written[1..].into()),
            _ => Ok(written.into()),
        }
    }

    fn quoted_name(&self, token: Span) -> Result<Cow<'t, str>> {
        let name = match self.bytes(token)? {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::from),
            Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::from),
        };
        name.map_or_else(|| fail(token.loc(), "a name must be valid UTF-8"), Ok)
    }

    /// The name of a value or block.
    #[inline(always)]
    fn key(&self, token: Span) -> Result<Key<'t>> {
        match scope::number(&self.text.as_bytes()[token.start as usize + 1..token.end as usize]) {
            Some(number) => Ok(Key::Number(number)),
            None => self.name(token).map(Key::new),
        }
    }

    fn symbol(&self, token: Span) -> Result<Symbol> {
        let name = self.name(token)?;
        self.module.lookup(&name).map(Ok).unwrap_or_else(|| {
            let known = self.module.symbols().map(|(_, symbol)| symbol.name());
            let hint = syntax_error::suggestion("@", &name, known);
            fail(token.loc(), format!("`{}` is not declared{hint}", self.written(token)))
        })
    }

    fn defined_twice<T>(&self, token: Span, first: Loc) -> Result<T> {
        let message = format!("`{}` is defined twice", self.written(token));
        Err(Box::new(Diagnostic::new(token.loc(), message).with_note(first, "first defined here")))
    }
}

#[cold]
fn fail<T>(loc: Loc, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Diagnostic::new(loc, message)))
}
