//! Splits a line into labels, prefixes and instructions.

use crate::LineResult;
use crate::operand::{self, Operand};
use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r]+")]
#[rustfmt::skip]
pub enum Token<'t> {
    #[regex("[A-Za-z_.][0-9A-Za-z_.]*")] Word(&'t str),
    #[regex("[0-9][0-9A-Za-z_]*")] Number(&'t str),
    #[regex(r"[-+*,:\[\]]")] Mark(&'t str),
}

impl<'t> Token<'t> {
    pub fn text(self) -> &'t str {
        let (Token::Word(text) | Token::Number(text) | Token::Mark(text)) = self;
        text
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    Lock,
    Rep,
    Repne,
}

impl Prefix {
    fn from_name(name: &str) -> Option<Prefix> {
        match &*name.to_ascii_lowercase() {
            "lock" => Some(Prefix::Lock),
            "rep" | "repe" | "repz" => Some(Prefix::Rep),
            "repne" | "repnz" => Some(Prefix::Repne),
            _ => None,
        }
    }
}

pub enum Item<'t> {
    Label(&'t str),
    /// It belongs to the next instruction, which may be on another line.
    Prefix(Prefix),
    Instruction(&'t str, Vec<Operand<'t>>),
}

/// As in GNU as, `#` starts a comment and `;` separates statements.
pub fn items(line: &str) -> LineResult<Vec<Item<'_>>> {
    let mut items = Vec::new();
    let uncommented = line.lines().map(|line| line.split_once('#').map_or(line, |(code, _)| code));
    for statement in uncommented.flat_map(|code| code.split(';')) {
        read_statement(&tokens(statement)?, &mut items)?;
    }
    Ok(items)
}

fn tokens(statement: &str) -> LineResult<Vec<Token<'_>>> {
    let unexpected = |at: usize| match statement[at..].chars().next().unwrap_or_default() {
        sigil @ ('%' | '$') => format!("unexpected `{sigil}`: the syntax is Intel's, as in `mov rax, 1`"),
        other => format!("unexpected `{}`", other.escape_debug()),
    };
    Token::lexer(statement)
        .spanned()
        .map(|(token, span)| token.map_err(|()| unexpected(span.start)))
        .collect()
}

fn read_statement<'t>(mut tokens: &[Token<'t>], items: &mut Vec<Item<'t>>) -> LineResult<()> {
    loop {
        let (item, rest) = match *tokens {
            [] => return Ok(()),
            [Token::Word(name), Token::Mark(":"), ref rest @ ..] => (Item::Label(name), rest),
            [Token::Number(name), Token::Mark(":"), ref rest @ ..] if is_decimal(name) => {
                (Item::Label(name), rest)
            }
            [Token::Word(word), ..] if word.starts_with('.') => {
                return Err(format!("`{word}` is a directive, and a block holds only instructions"));
            }
            [Token::Word(word), ref rest @ ..] => match Prefix::from_name(word) {
                Some(prefix) => (Item::Prefix(prefix), rest),
                None => (Item::Instruction(word, operands(rest)?), &[][..]),
            },
            [other, ..] => return Err(format!("expected an instruction, found `{}`", other.text())),
        };
        items.push(item);
        tokens = rest;
    }
}

fn operands<'t>(tokens: &[Token<'t>]) -> LineResult<Vec<Operand<'t>>> {
    if tokens.is_empty() {
        return Ok(Vec::new());
    }
    tokens.split(|&token| token == Token::Mark(",")).map(operand::read).collect()
}

pub fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
