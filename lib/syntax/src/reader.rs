//! Builds a module from what the grammar recognizes.
//!
//! The text is read in three steps. The outline declares every struct and symbol, and skips the
//! function bodies. Each body is then parsed with all signatures known, so a call is complete when
//! its line ends. Data comes last, since it may name blocks.

mod asm;
mod body;
mod classes;
mod control;
mod data;
mod declarations;
mod instructions;
mod layouts;
mod nested;
mod objects;
mod outline;
mod scalars;
mod scopes;
mod signatures;
mod statements;
mod types;

pub use body::Operand;
pub use data::WrittenPlace;
pub use instructions::{Callee, Head};
pub use layouts::Path;
pub use outline::{Functions, NameStore, Outline};
pub use scalars::{Int, IntId, Scalar, Sign};

use self::declarations::Definition;
use crate::grammar::{BodyParser, OutlineParser};
use crate::lexer::{Lexer, Span};
use crate::scope::{self, Key};
use crate::{quoting, syntax_error};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use typed_arena::Arena;
use xlower_ir::{Diagnostic, Function, Level, Loc, Module, SigId, SourceFile, Symbol};

/// Boxed, because every rule of the parser returns room for one.
pub type Error = Box<Diagnostic>;
type Result<T = ()> = std::result::Result<T, Error>;

/// Reads a module, which has `default_level` unless it opens with a `level` line. It is not verified.
/// The text must be shorter than 4 GiB, which is as far as a [`Loc`] reaches.
pub fn parse(text: &str, default_level: Level) -> std::result::Result<Module, Diagnostic> {
    let unescaped_names = Arena::new();
    let mut reader = Reader::new(text, &unescaped_names, default_level);
    reader.read().map_err(|error| *error)?;
    Ok(reader.module)
}

pub struct Reader<'t> {
    text: &'t str,
    /// Most names are slices of the text. These are the others.
    unescaped_names: &'t Arena<u8>,
    module: Module,
    ints: scalars::Ints,
    structs: layouts::Structs<'t>,
    signature: signatures::WrittenSignature,
    declarations: declarations::Declarations,
    data: data::WrittenData,
    types: types::WrittenTypes<'t>,
    classes: classes::Classes<'t>,
    source_files: FxHashMap<&'t str, SourceFile>,
    body: body::Body<'t>,
    /// The functions around the one being read, and tables for further ones.
    outer: Vec<body::Body<'t>>,
    spare: Vec<body::Body<'t>>,
    /// The bodies around the one being read, across functions.
    scopes: Vec<scopes::Scope>,
    asm: asm::WrittenAsm,
}

impl<'t> Reader<'t> {
    fn new(text: &'t str, unescaped_names: &'t Arena<u8>, level: Level) -> Reader<'t> {
        Reader {
            text,
            unescaped_names,
            module: Module::new(level),
            ints: Default::default(),
            structs: Default::default(),
            signature: Default::default(),
            declarations: Default::default(),
            data: Default::default(),
            types: Default::default(),
            classes: classes::Classes::new(text.len() / 8),
            source_files: Default::default(),
            body: Default::default(),
            outer: Vec::new(),
            spare: Vec::new(),
            scopes: Vec::new(),
            asm: Default::default(),
        }
    }

    fn read(&mut self) -> Result {
        self.read_outline()?;
        let definitions = std::mem::take(&mut self.declarations.functions);
        definitions.iter().try_for_each(|definition| self.define_function(definition))?;
        self.define_data()
    }

    fn read_outline(&mut self) -> Result {
        let mut lexer = Lexer::outline(self.text);
        let outline = OutlineParser::new().parse(self, &mut lexer);
        outline.map_err(|error| syntax_error::describe(error, &lexer))?;
        self.complete_types()?;
        for &Definition { symbol, signature, .. } in &self.declarations.functions {
            self.module.define_function(Function::new(symbol, signature));
        }
        self.define_aliases()
    }

    fn define_function(&mut self, definition: &Definition) -> Result {
        let Definition { symbol, signature, ref parameter_names, body } = *definition;
        let function = if self.is_cir() {
            self.ints.clear();
            self.read_function((symbol, signature), parameter_names, body, self.module.symbol(symbol).loc)?.0
        } else {
            self.read_blocks(definition)?;
            self.body.function.compact_copy()
        };
        self.module.define_function(function);
        Ok(())
    }

    /// Leaves a function of BIR or LIR in `self.body`.
    fn read_blocks(&mut self, definition: &Definition) -> Result {
        let Definition { symbol, signature, ref parameter_names, body } = *definition;
        self.ints.clear();
        self.body.begin(symbol, signature, body, self.module.symbol(symbol).loc);
        self.add_parameters(parameter_names)?;
        let mut lexer = Lexer::body(self.text, body);
        let blocks = BodyParser::new().parse(self, &mut lexer);
        blocks.map_err(|error| syntax_error::describe(error, &lexer))?;
        self.complete_body()
    }

    #[inline]
    fn is_cir(&self) -> bool {
        self.module.level == Level::Cir
    }

    #[inline]
    fn written(&self, span: Span) -> &'t str {
        span.of(self.text)
    }

    /// The bytes of a token that ends in a quoted string.
    fn bytes(&self, token: Span) -> Result<Cow<'t, [u8]>> {
        let sigil = usize::from(!self.written(token).starts_with('"'));
        let inside = token.range().start + sigil + 1..token.range().end - 1;
        quoting::unescape(&self.text[inside.clone()]).or_else(|offset| {
            let known = r#"\n, \t, \r, \0, \\, \" and \x with two hexadecimal digits"#;
            fail(Loc((inside.start + offset) as u32), format!("unknown escape; there are {known}"))
        })
    }

    /// The text of a string, or of a name without its sigil. The name of a tag keeps its `!`.
    #[inline]
    fn name(&self, token: Span) -> Result<&'t str> {
        let written = self.written(token);
        match written.as_bytes() {
            [.., b'"'] => self.quoted_name(token),
            [b'%' | b'^' | b'@' | b'$' | b'#', ..] => Ok(&written[1..]),
            _ => Ok(written),
        }
    }

    #[cold]
    fn quoted_name(&self, token: Span) -> Result<&'t str> {
        let bytes = match self.bytes(token)? {
            bytes if self.written(token).starts_with('!') => {
                &*self.unescaped_names.alloc_extend(b"!".iter().chain(&*bytes).copied())
            }
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => self.unescaped_names.alloc_extend(bytes),
        };
        str::from_utf8(bytes).or_else(|_| fail(token.loc(), "a name must be valid UTF-8"))
    }

    /// The name of a value or block.
    #[inline(always)]
    fn key(&self, token: Span) -> Result<Key<'t>> {
        let after_sigil = token.range().start + 1..token.range().end;
        let bytes = &self.text.as_bytes()[after_sigil.clone()];
        match scope::number(bytes) {
            Some(number) => Ok(Key::Number(number)),
            None if bytes.starts_with(b"\"") => self.quoted_name(token).map(Key::new),
            None => Ok(Key::Text(&self.text[after_sigil])),
        }
    }

    fn symbol(&self, token: Span) -> Result<Symbol> {
        let name = self.name(token)?;
        self.module.lookup(name).map(Ok).unwrap_or_else(|| {
            let is_tag = name.starts_with('!');
            let known = self.module.symbols().map(|(_, symbol)| symbol.name());
            let known = known.filter(|known| known.starts_with('!') == is_tag);
            let hint = syntax_error::suggestion(if is_tag { "" } else { "@" }, name, known);
            fail(token.loc(), format!("`{}` is not declared{hint}", self.written(token)))
        })
    }

    fn function(&self, name: Span) -> Result<(Symbol, SigId)> {
        let symbol = self.symbol(name)?;
        match self.module.symbol(symbol).signature() {
            Some(signature) => Ok((symbol, signature)),
            None => fail(name.loc(), format!("`{}` is data, not a function", self.written(name))),
        }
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
