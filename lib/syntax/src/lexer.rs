//! Splits text into tokens.
//!
//! logos finds the tokens, and [`Lexer`] adds what depends on context: which line breaks count,
//! which words are operations, and how deep brackets nest. It never fails. What it cannot read
//! becomes a [`Kind::Fault`], which no rule of the grammar accepts.

use logos::Logos;
use memchr::{memchr, memchr_iter, memchr3};
use std::ops::Range;
use xlower_ir::limits::MAX_NESTING;
use xlower_ir::{Lanes, Likelihood, Loc, Opcode, Shape, Type};

/// A range of bytes in the text. It is one word, because the parser copies it all the time.
#[derive(Clone, Copy, Debug)]
pub struct Span(u64);

impl Span {
    #[inline]
    pub fn new(range: Range<usize>) -> Span {
        Span(range.start as u64 | (range.end as u64) << 32)
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.0 as u32 as usize..(self.0 >> 32) as usize
    }

    /// From the start of this span to the end of `last`.
    pub fn through(self, last: Span) -> Span {
        Span::new(self.range().start..last.range().end)
    }

    #[inline]
    pub fn of(self, text: &str) -> &str {
        &text[self.range()]
    }

    #[inline]
    pub fn loc(self) -> Loc {
        Loc(self.0 as u32)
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
#[logos(skip r"[ \t\r]+", error = Fault, utf8 = false)]
#[logos(subpattern name = r"[0-9A-Za-z_.]+")]
#[rustfmt::skip]
pub enum Kind {
    // What the context acts on stands together, so that one comparison lets all else pass.
    #[regex(r"\n *")] #[token(";", skip_comment)] Newline,
    #[regex("[A-Za-z_][0-9A-Za-z_.]*")] Word,
    #[regex("sext|byval|sret")] Passing,
    #[token("block_address")] BlockAddress,
    #[token("fun")] Fun,
    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,

    #[regex("%(?&name)")] #[token("%\"", close_string)] ValueName,
    #[regex(r"\^(?&name)")] #[token("^\"", close_string)] BlockName,
    #[regex("@(?&name)")] #[token("@\"", close_string)] SymbolName,
    #[regex(r"\$(?&name)")] #[token("$\"", close_string)] StructName,
    #[regex("!(?&name)")] #[token("!\"", close_string)] TagName,
    #[regex("#(?&name)")] #[token("#\"", close_string)] ClassName,
    #[token("\"", close_string)] String,
    #[regex("[0-9]+|0x[0-9A-Fa-f]+")] Integer,
    #[regex(r"[0-9]+(\.[0-9]+|(\.[0-9]+)?[eE][+-]?[0-9]+)|inf|nan|nan\(0x[0-9A-Fa-f]+\)")] Float,
    #[regex(r"null|true|false|repeat\(0x[0-9a-fA-F]+\)")] Constant,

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
    #[token("v128", |_| Type::V128)] #[token("v256", |_| Type::V256)]
    Type(Type),
    #[regex("i8x(16|32)|i16x(8|16)|[if]32x[48]|[if]64x[24]", read_lanes)]
    Lanes(Lanes),
    #[token("likely", |_| Likelihood::Likely)] #[token("unlikely", |_| Likelihood::Unlikely)]
    Likelihood(Likelihood),
    #[regex("export|extern|weak|common|hidden|thread_local")] Qualifier,
    #[regex("cold|returns_twice")] FunctionFlag,
    #[token("alias")] Alias,
    #[token("align")] Align,
    #[token("align_of")] AlignOf,
    #[token("at")] At,
    #[token("borrow")] Borrow,
    #[token("case")] Case,
    #[token("class")] Class,
    #[token("clobbers")] Clobbers,
    #[token("cont")] Cont,
    #[token("else")] Else,
    #[token("handle")] Handle,
    #[token("if")] If,
    #[token("in")] In,
    #[token("match")] Match,
    #[token("mut")] Mut,
    #[token("type")] TypeKeyword,
    #[token("var")] Var,
    #[token("const")] Const,
    #[token("data")] Data,
    #[token("global")] Global,
    #[token("key")] Key,
    #[token("level")] Level,
    #[token("target")] Target,
    #[token("offset_of")] OffsetOf,
    #[token("packed")] Packed,
    #[token("pointer")] Pointer,
    #[token("section")] Section,
    #[token("size_of")] SizeOf,
    #[token("struct")] Struct,
    #[token("tag")] Tag,
    #[token("tagged")] Tagged,
    #[token("to")] To,
    #[token("union")] Union,
    #[token("with")] With,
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
    TaggedOp(Opcode),
    LayoutOp(Opcode),
    PromptOp(Opcode),
    ControlOp(Opcode),
    AsmOp(Opcode),
    TypedOp(Opcode),
    InferredOp(Opcode),
    ConstructOp(Opcode),
    MemberOp(Opcode),
    HandledOp(Opcode),

    /// Everything between a function's braces, or those of a statement of CIR.
    Body,
    Fault(Fault),
}

impl Kind {
    #[inline]
    fn of_operation(word: &str) -> Kind {
        let Some(opcode) = Opcode::from_name(word) else { return Kind::Fault(Fault::UnknownOperation) };
        match opcode.info().shape {
            Shape::Plain | Shape::IntCompare | Shape::FloatCompare => Kind::SimpleOp(opcode),
            Shape::Fence | Shape::Return | Shape::Trap | Shape::Lanes | Shape::Native => {
                Kind::SimpleOp(opcode)
            }
            Shape::Convert => Kind::ConvertOp(opcode),
            Shape::Memory => Kind::MemoryOp(opcode),
            Shape::Symbol => Kind::SymbolOp(opcode),
            Shape::Block => Kind::BlockOp(opcode),
            Shape::Slot => Kind::SlotOp(opcode),
            Shape::Alloc => Kind::AllocOp(opcode),
            Shape::Call | Shape::Apply => Kind::CallOp(opcode),
            Shape::PushFrame => Kind::PushFrameOp(opcode),
            Shape::Jump => Kind::JumpOp(opcode),
            Shape::Branch | Shape::JumpIndirect => Kind::BranchOp(opcode),
            Shape::Switch => Kind::SwitchOp(opcode),
            Shape::Tagged => Kind::TaggedOp(opcode),
            Shape::Layout => Kind::LayoutOp(opcode),
            Shape::Prompt => Kind::PromptOp(opcode),
            Shape::Control => Kind::ControlOp(opcode),
            Shape::Asm => Kind::AsmOp(opcode),
            Shape::Typed => Kind::TypedOp(opcode),
            Shape::Inferred => Kind::InferredOp(opcode),
            Shape::Construct => Kind::ConstructOp(opcode),
            Shape::Member => Kind::MemberOp(opcode),
            Shape::Handled => Kind::HandledOp(opcode),
            Shape::Var => Kind::Var,
            Shape::Fun => Kind::Fun,
        }
    }
}

// These stay out of line, or the states of logos that call them would save registers for every token.
#[inline(never)]
fn skip_comment(lexer: &mut logos::Lexer<Kind>) {
    lexer.bump(line_length(lexer.remainder()));
}

#[inline(never)]
fn read_lanes(lexer: &mut logos::Lexer<Kind>) -> Lanes {
    *Lanes::ALL.iter().find(|lanes| lanes.name().as_bytes() == lexer.slice()).expect("the pattern lists them")
}

#[inline(never)]
fn close_string(lexer: &mut logos::Lexer<Kind>) -> Result<(), Fault> {
    lexer.bump(string_length(lexer.remainder()).ok_or(Fault::UnclosedString)?);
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
    let (mut at, mut depth) = (0, 0);
    loop {
        let stop = at + memchr3(b'}', b'"', b';', &text[at..])?;
        depth += memchr_iter(b'{', &text[at..stop]).count();
        let rest = &text[stop + 1..];
        let skipped = match text[stop] {
            b'}' if depth == 0 => return Some(stop),
            b'}' => {
                depth -= 1;
                0
            }
            b'"' => string_length(rest).unwrap_or_else(|| line_length(rest)),
            _ => line_length(rest),
        };
        at = stop + 1 + skipped;
    }
}

/// If the text starts, after any comments, with a `level` line: what follows that word.
pub fn opening_level(text: &str) -> Option<&str> {
    let mut lexer = Lexer::outline(text);
    (lexer.advance()? == Kind::Level)
        .then(|| lexer.next().and_then(|word| text.get(word.span.range())).unwrap_or(""))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Declarations,
    /// From `fun` to the end of its line.
    FunctionHeader,
    Body,
    /// A body of CIR, where braces hold further bodies.
    Statements,
    /// In such a body, from an operation whose braces hold a list, such as `asm`, to its brace.
    BeforeList,
}

/// Ends every line that has tokens with one [`Kind::Newline`]. A line goes on after a comma, and
/// inside brackets.
pub struct Lexer<'t> {
    text: &'t str,
    tokens: logos::Lexer<'t, Kind>,
    context: Context,
    previous: Kind,
    /// The brackets that are open, and the one that closed last.
    open: Vec<Kind>,
    closed: Option<Kind>,
}

impl<'t> Lexer<'t> {
    /// Reads a module, taking each function body as one token.
    pub fn outline(text: &'t str) -> Lexer<'t> {
        let mut tokens = Kind::lexer(text.as_bytes());
        tokens.bump(text.len() - text.trim_start_matches('\u{feff}').len());
        let context = Context::Declarations;
        Lexer { text, tokens, context, previous: Kind::Newline, open: Vec::new(), closed: None }
    }

    /// Reads a part of a body of CIR.
    pub fn statements(text: &'t str, part: Range<usize>) -> Lexer<'t> {
        let mut tokens = Kind::lexer(&text.as_bytes()[..part.end]);
        tokens.bump(part.start);
        let context = Context::Statements;
        Lexer { text, tokens, context, previous: Kind::Newline, open: Vec::new(), closed: None }
    }

    /// Reads the inside of a [`Kind::Body`] of BIR or LIR.
    pub fn body(text: &'t str, braces: Span) -> Lexer<'t> {
        let inside = braces.range().start + 1..braces.range().end - 1;
        Lexer { context: Context::Body, ..Lexer::statements(text, inside) }
    }

    /// The text from the latest token on, which is past the end of a body or module if that has ended.
    pub fn rest(&self) -> (Loc, &'t str) {
        let start = self.tokens.span().start;
        (Loc(start as u32), &self.text[start..])
    }

    pub fn reads_statements(&self) -> bool {
        self.context == Context::Statements
    }

    /// The innermost bracket that was open before the latest token.
    pub fn enclosing_bracket(&self) -> Option<Kind> {
        let mut open = self.open.iter().rev().copied();
        match self.previous {
            _ if self.tokens.span().is_empty() => open.next(),
            Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace => open.nth(1),
            Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace => self.closed,
            _ => open.next(),
        }
    }

    #[inline(never)]
    fn advance(&mut self) -> Option<Kind> {
        // Half of all tokens follow one space, and this is cheaper than a round through logos.
        self.tokens.bump(usize::from(self.tokens.remainder().first() == Some(&b' ')));
        let kind = match self.tokens.next() {
            Some(Ok(Kind::Newline)) | None => return self.end_line(),
            Some(Ok(kind)) => self.in_context(kind),
            Some(Err(fault)) => Kind::Fault(fault),
        };
        self.previous = kind;
        Some(kind)
    }

    #[inline(never)]
    fn end_line(&mut self) -> Option<Kind> {
        if !matches!(self.previous, Kind::Newline | Kind::Comma) && self.open.is_empty() {
            if self.context == Context::FunctionHeader {
                self.context = Context::Declarations;
            }
            self.previous = Kind::Newline;
            return Some(Kind::Newline);
        }
        self.previous = loop {
            match self.tokens.next()? {
                Ok(Kind::Newline) => {}
                Ok(kind) => break self.in_context(kind),
                Err(fault) => break Kind::Fault(fault),
            }
        };
        Some(self.previous)
    }

    #[inline(always)]
    fn in_context(&mut self, kind: Kind) -> Kind {
        match kind {
            Kind::Word | Kind::Passing | Kind::BlockAddress => return self.word(kind),
            Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace => return self.open_bracket(kind),
            Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace => self.closed = self.open.pop(),
            Kind::Fun if self.context == Context::Declarations && self.open.is_empty() => {
                self.context = Context::FunctionHeader;
            }
            _ => {}
        }
        kind
    }

    #[inline(never)]
    fn word(&mut self, kind: Kind) -> Kind {
        let is_in_body = matches!(self.context, Context::Body | Context::Statements);
        if !is_in_body || !matches!(self.previous, Kind::Newline | Kind::Equals) {
            return kind;
        }
        let operation = Kind::of_operation(&self.text[self.tokens.span()]);
        if self.context == Context::Statements && matches!(operation, Kind::AsmOp(_) | Kind::PromptOp(_)) {
            self.context = Context::BeforeList;
        }
        operation
    }

    #[inline(never)]
    fn open_bracket(&mut self, kind: Kind) -> Kind {
        match (kind, self.context) {
            (Kind::OpenBrace, Context::FunctionHeader | Context::Statements) => return self.skip_body(),
            (Kind::OpenBrace, Context::BeforeList) => self.context = Context::Statements,
            _ => {}
        }
        if self.open.len() == MAX_NESTING {
            return Kind::Fault(Fault::TooDeep);
        }
        self.open.push(kind);
        kind
    }

    #[cold]
    fn skip_body(&mut self) -> Kind {
        let Some(length) = body_length(self.tokens.remainder()) else {
            return Kind::Fault(Fault::UnclosedBody);
        };
        self.tokens.bump(length + 1);
        Kind::Body
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    #[inline(always)]
    fn next(&mut self) -> Option<Token> {
        Some(Token { kind: self.advance()?, span: Span::new(self.tokens.span()) })
    }
}
