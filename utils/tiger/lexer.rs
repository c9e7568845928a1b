//! Cuts the source into tokens.

use logos::{Lexer, Logos};

use super::syntax::{self, Position, Word};

pub struct Token<'a> {
    pub kind: Kind,
    pub word: Word<'a>,
}

#[derive(Logos, Clone, PartialEq)]
#[logos(error(String, |lexer| format!("unexpected character {:?}", lexer.slice())))]
#[logos(skip r"[ \t\r\n\f]+", skip(r"/\*", comment))]
pub enum Kind {
    /// A keyword or punctuation, which the parser knows by its text.
    #[regex("array|break|do|else|end|for|function|if|in|let|nil|of|then|to|type|var|while")]
    #[regex(r"[-+*/=<>&|.,:;(){}\[\]]|<>|<=|>=|:=")]
    Reserved,
    #[regex("[A-Za-z][A-Za-z0-9_]*", priority = 1)]
    Name,
    #[regex("[0-9]+", |lexer| lexer.slice().parse().map_err(|_| "this integer does not fit in 64 bits"))]
    Integer(i64),
    #[token("\"", string)]
    String(Vec<u8>),
    End,
}

/// The last token is `Kind::End`.
pub fn tokenize(source: &str) -> syntax::Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let (mut at, mut counted) = (Position { line: 1, column: 1 }, 0);
    for (kind, span) in Kind::lexer(source).spanned().chain([(Ok(Kind::End), source.len()..source.len())]) {
        at = source[counted..span.start].chars().fold(at, |at, character| match character {
            '\n' => Position { line: at.line + 1, column: 1 },
            _ => Position { column: at.column + 1, ..at },
        });
        counted = span.start;
        let kind = kind.map_err(|message| at.error(message))?;
        tokens.push(Token { kind, word: Word { text: &source[span], at } });
    }
    Ok(tokens)
}

fn comment(lexer: &mut Lexer<Kind>) -> Result<(), String> {
    let rest = lexer.remainder().as_bytes();
    let (mut depth, mut length) = (1, 0);
    while depth > 0 {
        (depth, length) = match rest[length..] {
            [] => return Err("this comment is never closed".into()),
            [b'/', b'*', ..] => (depth + 1, length + 2),
            [b'*', b'/', ..] => (depth - 1, length + 2),
            _ => (depth, length + 1),
        };
    }
    lexer.bump(length);
    Ok(())
}

/// A part of a string. A gap between two backslashes stands for nothing.
#[derive(Logos)]
#[logos(skip r"\\[ \t\r\n\f]+\\")]
enum Piece {
    #[regex(r#"[^"\\\r\n]+"#)]
    Text,
    #[token(r"\n", |_| b'\n')]
    #[token(r"\t", |_| b'\t')]
    #[regex(r#"\\["\\]"#, |lexer| lexer.slice().as_bytes()[1])]
    #[regex(r"\\\^[?-_a-z]", |lexer| lexer.slice().as_bytes()[2].to_ascii_uppercase() ^ 0x40)]
    #[regex(r"\\[0-9]{3}", |lexer| lexer.slice()[1..].parse().ok())]
    Escape(u8),
    #[token("\"")]
    Quote,
}

fn string(lexer: &mut Lexer<Kind>) -> Result<Vec<u8>, String> {
    let mut pieces = Piece::lexer(lexer.remainder());
    let mut bytes = Vec::new();
    loop {
        match pieces.next() {
            Some(Ok(Piece::Text)) => bytes.extend(pieces.slice().bytes()),
            Some(Ok(Piece::Escape(byte))) => bytes.push(byte),
            Some(Ok(Piece::Quote)) => break,
            Some(Err(())) if pieces.slice().starts_with('\\') => {
                let known = r#"\n, \t, \", \\, \^C, \000 to \255, and white space between two \"#;
                return Err(format!("this string has a bad escape; the escapes are {known}"));
            }
            _ => return Err("this string is not closed on its line".into()),
        }
    }
    lexer.bump(pieces.span().end);
    Ok(bytes)
}
