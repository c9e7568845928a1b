//! Splits text into tokens.
//!
//! logos finds the tokens, and [`Lexer`] adds what depends on context: which line breaks count,
//! which words are operations, and how deep brackets nest. It never fails. What it cannot read
//! becomes a [`Kind::Fault`], which no rule of the grammar accepts.

use logos::Logos;
use memchr::{memchr, memchr3};
use xlower_ir::limits::MAX_NESTING;
use xlower_ir::{Likelihood, Loc, Opcode, Shape, Type};

/// A range of bytes in the text.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn of(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }

    #[inline]
    pub fn loc(self) -> Loc {
        Loc(self.start)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fault {
    #[default]
    Character,
    UnclosedString,
    UnclosedBody,
    TooDeep,
    UnknownOperation,
}

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r]+", error = Fault)]
#[logos(subpattern name = r"[0-9A-Za-z_.]+")]
#[rustfmt::skip]
pub enum Kind {
    #[regex(r"\n *")] #[token(";", skip_comment)] Newline,

    #[regex("%(?&name)")] #[token("%\"", close_string)] ValueName,
    #[regex(r"\^(?&name)")] #[token("^\"", close_string)] BlockName,
    #[regex("@(?&name)")] #[token("@\"", close_string)] SymbolName,
    #[regex(r"\$(?&name)")] #[token("$\"", close_string)] StructName,
    #[regex("[A-Za-z_][0-9A-Za-z_.]*")] Word,
    #[token("\"", close_string)] String,
    #[regex("[0-9]+|0x[0-9A-Fa-f]+")] Integer,
    #[regex(r"[0-9]+(\.[0-9]+|(\.[0-9]+)?[eE][+-]?[0-9]+)|inf|nan|nan\(0x[0-9A-Fa-f]+\)")] Float,
    #[regex("null|true|false")] Constant,

    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    #[token(",")] Comma,
    #[token(":")] Colon,
    #[token("=")] Equals,
    #[token("+")] Plus,
    #[token("-")] Minus,
    #[token("*")] Star,
    #[token("->")] Arrow,
    #[token("...")] Ellipsis,

    #[token("i1", |_| Type::I1)] #[token("i8", |_| Type::I8)] #[token("i16", |_| Type::I16)]
    #[token("i32", |_| Type::I32)] #[token("i64", |_| Type::I64)]
    #[token("f32", |_| Type::F32)] #[token("f64", |_| Type::F64)]
    #[token("ptr", |_| Type::Ptr)] #[token("ref", |_| Type::Ref)]
    Type(Type),
    #[token("likely", |_| Likelihood::Likely)] #[token("unlikely", |_| Likelihood::Unlikely)]
    Likelihood(Likelihood),
    #[regex("export|extern|weak|common|hidden|thread_local")] Qualifier,
    #[regex("cold|returns_twice")] FunctionFlag,
    #[regex("sext|byval|sret")] Passing,
    #[token("alias")] Alias,
    #[token("align")] Align,
    #[token("align_of")] AlignOf,
    #[token("at")] At,
    #[token("block_address")] BlockAddress,
    #[token("const")] Const,
    #[token("data")] Data,
    #[token("fun")] Fun,
    #[token("level")] Level,
    #[token("offset_of")] OffsetOf,
    #[token("packed")] Packed,
    #[token("pointer")] Pointer,
    #[token("section")] Section,
    #[token("size_of")] SizeOf,
    #[token("struct")] Struct,
    #[token("to")] To,
    #[token("union")] Union,
    #[token("x", priority = 3)] Times,
    #[token("zero")] Zero,

    // Operations, by the rule of the grammar that reads them.
    SimpleOp(Opcode),
    ConvertOp(Opcode),
    MemoryOp(Opcode),
    SymbolOp(Opcode),
    BlockOp(Opcode),
    SlotOp(Opcode),
    AllocOp(Opcode),
    CallOp(Opcode),
    PushFrameOp(Opcode),
    JumpOp(Opcode),
    BranchOp(Opcode),
    SwitchOp(Opcode),

    /// Everything between a function's braces.
    Body,
    End,
    Fault(Fault),
}

impl Kind {
    #[inline]
    fn of_operation(word: &str) -> Kind {
        let Some(opcode) = Opcode::from_name(word) else { return Kind::Fault(Fault::UnknownOperation) };
        match opcode.info().shape {
            Shape::Plain | Shape::IntCompare | Shape::FloatCompare => Kind::SimpleOp(opcode),
            Shape::Fence | Shape::Return | Shape::Trap => Kind::SimpleOp(opcode),
            Shape::Convert => Kind::ConvertOp(opcode),
            Shape::Memory => Kind::MemoryOp(opcode),
            Shape::Symbol => Kind::SymbolOp(opcode),
            Shape::Block => Kind::BlockOp(opcode),
            Shape::Slot => Kind::SlotOp(opcode),
            Shape::Alloc => Kind::AllocOp(opcode),
            Shape::Call => Kind::CallOp(opcode),
            Shape::PushFrame => Kind::PushFrameOp(opcode),
            Shape::Jump => Kind::JumpOp(opcode),
            Shape::Branch | Shape::JumpIndirect => Kind::BranchOp(opcode),
            Shape::Switch => Kind::SwitchOp(opcode),
        }
    }
}

fn skip_comment(lexer: &mut logos::Lexer<Kind>) {
    lexer.bump(line_length(lexer.remainder().as_bytes()));
}

fn close_string(lexer: &mut logos::Lexer<Kind>) -> Result<(), Fault> {
    lexer.bump(string_length(lexer.remainder().as_bytes()).ok_or(Fault::UnclosedString)?);
    Ok(())
}

fn line_length(text: &[u8]) -> usize {
    memchr(b'\n', text).unwrap_or(text.len())
}

/// The length of the rest of a string, with its closing quote; `None` if its line ends first.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr3(b'"', b'\\', b'\n', text.get(at..)?)?;
        match text[at..] {
            [b'"', ..] => return Some(at + 1),
            [b'\n', ..] | [_, b'\n', ..] => return None,
            _ => at += 2,
        }
    }
}

/// The length of the rest of a function body, without its closing brace.
fn body_length(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        let stop = at + memchr3(b'}', b'"', b';', &text[at..])?;
        // No instruction has a brace, so this one belongs to the next declaration.
        if memchr(b'{', &text[at..stop]).is_some() {
            return None;
        }
        let rest = &text[stop + 1..];
        let skipped = match text[stop] {
            b'}' => return Some(stop),
            b'"' => string_length(rest).unwrap_or_else(|| line_length(rest)),
            _ => line_length(rest),
        };
        at = stop + 1 + skipped;
    }
}

/// Whether the text starts, after any comments, with a `level` line.
pub fn opens_with_level(text: &str) -> bool {
    Lexer::outline(text).token().kind == Kind::Level
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Declarations,
    /// From `fun` to the end of its line.
    FunctionHeader,
    Body,
}

/// Ends every line that has tokens with one [`Kind::Newline`], and the text with [`Kind::End`].
/// A line goes on after a comma, and inside brackets.
pub struct Lexer<'t> {
    tokens: logos::Lexer<'t, Kind>,
    context: Context,
    previous: Kind,
    /// The brackets that are open.
    open: Vec<Kind>,
}

impl<'t> Lexer<'t> {
    /// Reads a module, taking each function body as one token.
    pub fn outline(text: &'t str) -> Lexer<'t> {
        let mut tokens = Kind::lexer(text);
        tokens.bump(text.len() - text.trim_start_matches('\u{feff}').len());
        Lexer { tokens, context: Context::Declarations, previous: Kind::Newline, open: Vec::new() }
    }

    /// Turns to the inside of a [`Kind::Body`].
    pub fn enter_body(&mut self, text: &'t str, body: Span) {
        self.tokens = Kind::lexer(&text[..body.end as usize - 1]);
        self.tokens.bump(body.start as usize + 1);
        (self.context, self.previous) = (Context::Body, Kind::Newline);
    }

    /// The innermost bracket that was open before the latest token.
    pub fn enclosing_bracket(&self) -> Option<Kind> {
        let opened = matches!(self.previous, Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace);
        self.open.iter().rev().nth(opened.into()).copied()
    }

    fn token(&mut self) -> Token {
        // A bracket is closed only now, so that an error at the closing token still sees it.
        if matches!(self.previous, Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace) {
            self.open.pop();
        }
        let kind = loop {
            break match self.tokens.next() {
                Some(Ok(Kind::Newline)) if self.line_goes_on() => continue,
                Some(Ok(kind)) => self.in_context(kind),
                Some(Err(fault)) => Kind::Fault(fault),
                None if self.line_goes_on() => Kind::End,
                None => Kind::Newline,
            };
        };
        self.previous = kind;
        let span = self.tokens.span();
        Token { kind, span: Span { start: span.start as u32, end: span.end as u32 } }
    }

    #[inline]
    fn line_goes_on(&self) -> bool {
        matches!(self.previous, Kind::Newline | Kind::Comma | Kind::End) || !self.open.is_empty()
    }

    #[inline]
    fn in_context(&mut self, kind: Kind) -> Kind {
        match (kind, self.context) {
            (Kind::OpenBrace, Context::FunctionHeader) => return self.skip_body(),
            (Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace, _) => {
                if self.open.len() == MAX_NESTING {
                    return Kind::Fault(Fault::TooDeep);
                }
                self.open.push(kind);
            }
            (Kind::Fun, Context::Declarations) if self.open.is_empty() => {
                self.context = Context::FunctionHeader
            }
            (Kind::Newline, Context::FunctionHeader) => self.context = Context::Declarations,
            (Kind::Word | Kind::Passing | Kind::BlockAddress, Context::Body)
                if matches!(self.previous, Kind::Newline | Kind::Equals) =>
            {
                return Kind::of_operation(self.tokens.slice());
            }
            _ => {}
        }
        kind
    }

    fn skip_body(&mut self) -> Kind {
        let Some(length) = body_length(self.tokens.remainder().as_bytes()) else {
            return Kind::Fault(Fault::UnclosedBody);
        };
        self.tokens.bump(length + 1);
        Kind::Body
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    #[inline]
    fn next(&mut self) -> Option<Token> {
        (self.previous != Kind::End).then(|| self.token())
    }
}
