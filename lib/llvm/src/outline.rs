//! The first pass. It reads what refers to nothing else, and notes where the rest is.

use crate::cursor::Ident;
use crate::reader::Reader;
use crate::token::Token;
use crate::type_syntax::NamedType;
use crate::{Result, fail, refuse, target};
use smallvec::SmallVec;
use xlower_ir::Loc;

/// A stretch of text, from its first token to the token after its last.
#[derive(Clone, Copy)]
pub struct Extent {
    pub start: Loc,
    pub end: Loc,
}

/// How often each edge of a branch is taken, relative to the others.
pub type Weights = SmallVec<[u32; 4]>;

impl<'t> Reader<'t> {
    /// Returns the functions, variables and aliases, in order.
    pub fn outline(&mut self) -> Result<Vec<Extent>> {
        let mut entities = Vec::new();
        let mut type_names = Vec::new();
        loop {
            let start = self.cursor.loc();
            match (self.cursor.token, self.cursor.spelling) {
                (Token::End, _) => break,
                (Token::Global, _) | (Token::Word, "define") => {
                    self.cursor.advance();
                    entities.push(Extent { start, end: self.skip_entity()? });
                }
                (Token::Word, "declare") => {
                    self.cursor.advance();
                    while self.cursor.token != Token::Global && !self.is_at_entity() {
                        self.cursor.skip()?;
                    }
                    // Intrinsics are recognized by name where they are called.
                    let is_intrinsic = self.cursor.spelling.replacen('"', "", 1).starts_with("@llvm.");
                    let end = self.skip_entity()?;
                    entities.extend((!is_intrinsic).then_some(Extent { start, end }));
                }
                (Token::Local, _) => type_names.push((self.note_named_type()?, start)),
                (Token::Metadata, _) => self.metadata_definition()?,
                (Token::Word, "attributes") => self.attribute_group()?,
                (Token::Word, "target") => self.target = target::read(&mut self.cursor)?.or(self.target),
                (Token::Word, "module") => {
                    self.cursor.advance();
                    self.cursor.expect_word("asm")?;
                    if !self.cursor.string()?.trim().is_empty() {
                        return refuse(start, "`module asm`");
                    }
                }
                (Token::Comdat | Token::Summary, _) | (Token::Word, "source_filename") => {
                    self.cursor.advance();
                    self.cursor.expect(Token::Equals)?;
                    self.skip_entity()?;
                }
                _ => return self.cursor.expected("a definition"),
            }
        }
        for (name, loc) in type_names {
            self.named_type(name, loc)?;
        }
        Ok(entities)
    }

    fn is_at_entity(&self) -> bool {
        match self.cursor.token {
            Token::Global | Token::Local | Token::Metadata | Token::Comdat | Token::Summary => {
                self.cursor.is_followed_by(b'=')
            }
            Token::Word => matches!(
                self.cursor.spelling,
                "define" | "declare" | "attributes" | "target" | "module" | "source_filename"
            ),
            token => token == Token::End,
        }
    }

    /// Skips to the next entity and returns where that is.
    fn skip_entity(&mut self) -> Result<Loc> {
        while !self.is_at_entity() {
            self.cursor.skip()?;
        }
        Ok(self.cursor.loc())
    }

    fn note_named_type(&mut self) -> Result<Ident<'t>> {
        let loc = self.cursor.loc();
        let name = self.cursor.ident(Token::Local)?;
        self.cursor.expect(Token::Equals)?;
        self.cursor.expect_word("type")?;
        let extent = Extent { start: self.cursor.loc(), end: self.skip_entity()? };
        if self.named_types.insert(name, NamedType::Unread(extent)).is_some() {
            return fail(loc, format_args!("the type `%{name}` is defined twice"));
        }
        Ok(name)
    }

    fn metadata_definition(&mut self) -> Result<()> {
        let name = self.cursor.expect(Token::Metadata)?;
        self.cursor.expect(Token::Equals)?;
        self.cursor.eat_word("distinct");
        if self.cursor.spelling == "!" {
            self.classes.tuples.insert(name, self.cursor.loc());
        } else if let Some(positions) = &mut self.positions {
            positions.note_node(name, &self.cursor);
        }
        if let Some(weights) = self.weights_node()? {
            self.weights.insert(name, weights);
        }
        Ok(())
    }

    /// Takes any metadata, and returns its weights if it is a `branch_weights` tuple.
    pub fn weights_node(&mut self) -> Result<Option<Weights>> {
        let start = self.cursor.loc();
        let mut weights = None;
        if self.cursor.spelling == "!" {
            self.cursor.advance();
            if self.cursor.eat(Token::OpenBrace) && self.cursor.spelling == "!\"branch_weights\"" {
                let weights = weights.insert(Weights::new());
                while !matches!(self.cursor.token, Token::CloseBrace | Token::End) {
                    // The weights are unsigned, but print as signed.
                    weights.extend(self.cursor.spelling.parse().ok().map(|weight: i64| weight as u32));
                    self.cursor.advance();
                }
            }
            self.cursor.seek(start);
        }
        self.cursor.skip_metadata()?;
        Ok(weights)
    }
}
