//! A place in the text, with one token of lookahead. It can skip bracketed groups and jump back.

use crate::token::Token;
use crate::{Result, fail, refuse};
use logos::Logos;
use memchr::{memchr, memchr_iter, memchr3};
use std::fmt;
use xlower_ir::Loc;
use xlower_ir::limits::MAX_ALIGN;

/// A name without its sigil and quotes. Escapes stay as they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ident<'t> {
    Number(u32),
    Text(&'t str),
}

impl<'t> Ident<'t> {
    #[inline]
    fn new(spelling: &'t str) -> Ident<'t> {
        match spelling.as_bytes() {
            [b'"', .., b'"'] => Ident::Text(&spelling[1..spelling.len() - 1]),
            // Nine digits always fit. A longer number is only a name.
            digits if digits.len() <= 9 && digits.iter().all(u8::is_ascii_digit) => {
                Ident::Number(digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
            }
            _ => Ident::Text(spelling),
        }
    }
}

impl fmt::Display for Ident<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ident::Number(number) => number.fmt(f),
            Ident::Text(text) => text.fmt(f),
        }
    }
}

pub struct Cursor<'t> {
    text: &'t str,
    pub token: Token,
    /// The text of `token`.
    pub spelling: &'t str,
    /// What follows it.
    rest: &'t str,
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Cursor<'t> {
        let rest = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut cursor = Cursor { text, token: Token::End, spelling: "", rest };
        cursor.advance();
        cursor
    }

    #[inline]
    pub fn loc(&self) -> Loc {
        Loc((self.text.len() - self.rest.len() - self.spelling.len()) as u32)
    }

    pub fn seek(&mut self, loc: Loc) {
        self.rest = &self.text[loc.0 as usize..];
        self.advance();
    }

    pub fn advance(&mut self) {
        let rest = skip_blanks(self.rest);
        let mut lexer = Token::lexer(rest.as_bytes());
        self.token = lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Invalid));
        // Only an invalid token can end inside a character.
        (self.spelling, self.rest) = rest.split_at_checked(lexer.span().end).unwrap_or(("", rest));
    }

    /// Whether the token after this one starts with `byte`.
    #[inline]
    pub fn is_followed_by(&self, byte: u8) -> bool {
        skip_blanks(self.rest).as_bytes().first() == Some(&byte)
    }

    #[inline]
    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        self.spelling == word && self.eat(Token::Word)
    }

    /// Takes a comma, unless it is the one that leads into the metadata after an instruction.
    #[inline]
    pub fn eat_operand_comma(&mut self) -> bool {
        self.token == Token::Comma && !self.is_followed_by(b'!') && self.eat(Token::Comma)
    }

    /// Takes the token and returns its text.
    #[inline]
    pub fn expect(&mut self, token: Token) -> Result<&'t str> {
        let spelling = self.spelling;
        if self.eat(token) { Ok(spelling) } else { self.expected(token.description()) }
    }

    #[inline]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        const LONGEST_QUOTE: usize = 60;
        let found = match self.token {
            Token::Invalid if self.spelling.contains('"') => "a string that does not end".to_owned(),
            Token::Invalid | Token::End => self.token.description().to_owned(),
            _ => format!("`{:.LONGEST_QUOTE$}`", self.spelling),
        };
        fail(self.loc(), format_args!("expected {what}, found {found}"))
    }

    /// Steps through a comma-separated list that ends with `close`, given how many items are read.
    #[inline]
    pub fn next_item(&mut self, read: usize, close: Token) -> Result<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if read > 0 && !self.eat(Token::Comma) {
            return self.expected(&format!("`,` or {}", close.description()));
        }
        Ok(true)
    }

    /// Takes a `Local`, a `Global` or a `Label`.
    #[inline]
    pub fn ident(&mut self, token: Token) -> Result<Ident<'t>> {
        let spelling = self.expect(token)?;
        Ok(Ident::new(if token == Token::Label { &spelling[..spelling.len() - 1] } else { &spelling[1..] }))
    }

    /// Takes a count or an index.
    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        match self.spelling.parse() {
            Ok(number) if self.eat(Token::Integer) => Ok(number),
            _ => self.expected("an unsigned number below 2^64"),
        }
    }

    /// Takes the number after `align`.
    #[inline]
    pub fn alignment(&mut self) -> Result<u32> {
        let loc = self.loc();
        match self.number()? {
            align if !align.is_power_of_two() => fail(loc, "an alignment must be a power of two"),
            align if align > MAX_ALIGN.into() => refuse(loc, format_args!("an alignment above {MAX_ALIGN}")),
            align => Ok(align as u32),
        }
    }

    /// Takes a string, and returns what stands between its quotes.
    pub fn string(&mut self) -> Result<&'t str> {
        Ok(self.expect(Token::String)?.trim_matches('"'))
    }

    /// Takes `addrspace(0)` if it is there.
    #[inline]
    pub fn address_space(&mut self) -> Result<()> {
        if self.spelling == "addrspace" { self.default_address_space() } else { Ok(()) }
    }

    #[cold]
    fn default_address_space(&mut self) -> Result<()> {
        let loc = self.loc();
        self.advance();
        self.expect(Token::OpenParen)?;
        if self.spelling != "0" {
            return refuse(loc, format_args!("`addrspace({})`", self.spelling));
        }
        self.advance();
        self.expect(Token::CloseParen).map(drop)
    }

    /// Skips one token, or the whole group if the token opens one.
    pub fn skip(&mut self) -> Result<()> {
        let (open, close) = match self.token {
            Token::OpenParen => (b'(', b')'),
            Token::OpenBracket => (b'[', b']'),
            Token::OpenBrace => (b'{', b'}'),
            Token::Invalid | Token::End => return self.expected("more of this definition"),
            _ => {
                self.advance();
                return Ok(());
            }
        };
        let Some(length) = group_length(self.rest.as_bytes(), open, close) else {
            return fail(self.loc(), format_args!("this {} is never closed", self.token.description()));
        };
        self.rest = &self.rest[length..];
        self.advance();
        Ok(())
    }

    /// Skips a group in parentheses if one is next.
    #[inline]
    pub fn skip_parentheses(&mut self) -> Result<()> {
        if self.token == Token::OpenParen { self.skip() } else { Ok(()) }
    }

    /// Skips `!7`, `!{…}` or `!DILocation(…)`.
    pub fn skip_metadata(&mut self) -> Result<()> {
        if self.expect(Token::Metadata)? == "!" { self.skip() } else { self.skip_parentheses() }
    }
}

/// `text` without the white space and comments that it starts with.
#[inline]
fn skip_blanks(text: &str) -> &str {
    #[inline(never)]
    fn skip_many(mut text: &str) -> &str {
        loop {
            text = text.trim_ascii_start();
            if !text.starts_with(';') {
                return text;
            }
            text = &text[memchr(b'\n', text.as_bytes()).unwrap_or(text.len())..];
        }
    }
    // Between most tokens there is one space or none.
    let text = text.strip_prefix(' ').unwrap_or(text);
    if matches!(text.as_bytes(), [0..=b' ' | b';', ..]) { skip_many(text) } else { text }
}

/// How many bytes of `rest` belong to a group that has just opened. Whole function bodies go
/// through here, so it searches for bytes and does not lex.
fn group_length(rest: &[u8], open: u8, close: u8) -> Option<usize> {
    let (mut at, mut depth) = (0, 1);
    while depth > 0 {
        let stop = at + memchr3(close, b'"', b';', &rest[at..])?;
        depth += memchr_iter(open, &rest[at..stop]).count();
        at = stop + 1;
        match rest[stop] {
            b'"' => at += memchr(b'"', &rest[at..])? + 1,
            b';' => at += memchr(b'\n', &rest[at..])?,
            _ => depth -= 1,
        }
    }
    Some(at)
}

/// The bytes that the inside of a string stands for. Its escapes are `\\` and `\` with two hex digits.
pub fn unescape(text: &str) -> Vec<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                (high << 4 | low, 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
