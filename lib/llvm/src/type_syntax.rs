//! Reads types. A named type is read from its definition when it is first needed.

use crate::cursor::Ident;
use crate::outline::Extent;
use crate::reader::Reader;
use crate::token::Token;
use crate::types::{Kind, TypeId};
use crate::{Result, fail, refuse};
use smallvec::SmallVec;
use xlower_ir::Loc;

#[derive(Clone, Copy)]
pub enum NamedType {
    Unread(Extent),
    BeingRead,
    Read(TypeId),
}

impl<'t> Reader<'t> {
    /// Reads a type whose values can be translated.
    #[inline]
    pub fn value_type(&mut self) -> Result<TypeId> {
        let loc = self.cursor.loc();
        let ty = self.any_type()?;
        self.types.check_value(ty, loc).map(|()| ty)
    }

    /// Reads a type that has a size.
    #[inline]
    pub fn sized_type(&mut self) -> Result<TypeId> {
        let loc = self.cursor.loc();
        let ty = self.any_type()?;
        self.types.check_sized(ty, loc).map(|()| ty)
    }

    pub fn any_type(&mut self) -> Result<TypeId> {
        let common = match self.cursor.spelling {
            "ptr" => Some(TypeId::PTR),
            "i32" => Some(TypeId::I32),
            "i64" => Some(TypeId::I64),
            "i16" => Some(TypeId::I16),
            "i8" => Some(TypeId::I8),
            "i1" => Some(TypeId::I1),
            "void" => Some(TypeId::VOID),
            "float" => Some(TypeId::FLOAT),
            "double" => Some(TypeId::DOUBLE),
            _ => None,
        };
        let mut ty = match common {
            Some(ty) => {
                self.cursor.advance();
                ty
            }
            None => self.nested(Self::uncommon_type)?,
        };
        loop {
            self.cursor.address_space()?;
            ty = match self.cursor.token {
                // Older front ends still write pointee types.
                Token::Star => self.cursor.expect(Token::Star).map(|_| TypeId::PTR)?,
                Token::OpenParen => self.nested(|reader| reader.function_type(ty))?,
                _ => return Ok(ty),
            };
        }
    }

    fn uncommon_type(&mut self) -> Result<TypeId> {
        const MAX_INT_BITS: u32 = 1 << 23;
        let (loc, spelling) = (self.cursor.loc(), self.cursor.spelling);
        let kind = match (self.cursor.token, spelling) {
            (Token::Local, _) => {
                let name = self.cursor.ident(Token::Local)?;
                // A type may point to itself.
                return if self.cursor.token == Token::Star {
                    Ok(TypeId::PTR)
                } else {
                    self.named_type(name, loc)
                };
            }
            (Token::OpenBrace | Token::OpenAngle, _) if self.is_at_struct() => self.struct_body(None)?,
            (Token::OpenBracket, _) => {
                let (element, count) = self.sequence(Token::CloseBracket)?;
                Kind::Array { element, count }
            }
            (Token::OpenAngle, _) => {
                let (lane, count) = self.sequence(Token::CloseAngle)?;
                Kind::Vector { lane, count }
            }
            (Token::IntType, _) => match self.cursor.expect(Token::IntType)?[1..].parse() {
                Ok(bits @ 1..=MAX_INT_BITS) => Kind::Int(bits),
                _ => return fail(loc, format_args!("an integer type has 1 to {MAX_INT_BITS} bits")),
            },
            (_, "half" | "bfloat") => Kind::OtherFloat { name: self.cursor.expect(Token::Word)?, bytes: 2 },
            (_, "x86_fp80" | "fp128" | "ppc_fp128") => {
                Kind::OtherFloat { name: self.cursor.expect(Token::Word)?, bytes: 16 }
            }
            (_, "token" | "metadata" | "label" | "x86_amx" | "x86_mmx" | "target") => {
                return refuse(loc, format_args!("the type `{spelling}`"));
            }
            _ => return self.cursor.expected("a type"),
        };
        self.types.intern(kind, loc)
    }

    /// Reads `[4 x i32]` or `<4 x i32>`.
    fn sequence(&mut self, close: Token) -> Result<(TypeId, u64)> {
        self.cursor.advance();
        if self.cursor.spelling == "vscale" {
            return refuse(self.cursor.loc(), "`vscale`");
        }
        let count = self.cursor.number()?;
        self.cursor.expect_word("x")?;
        let element = self.any_type()?;
        self.cursor.expect(close)?;
        Ok((element, count))
    }

    fn is_at_struct(&self) -> bool {
        self.cursor.token == Token::OpenBrace
            || (self.cursor.token == Token::OpenAngle && self.cursor.is_followed_by(b'{'))
    }

    fn struct_body(&mut self, name: Option<Ident<'t>>) -> Result<Kind<'t>> {
        let packed = self.cursor.eat(Token::OpenAngle);
        self.cursor.expect(Token::OpenBrace)?;
        let mut fields = SmallVec::new();
        while self.cursor.next_item(fields.len(), Token::CloseBrace)? {
            fields.push(self.any_type()?);
        }
        if packed {
            self.cursor.expect(Token::CloseAngle)?;
        }
        Ok(Kind::Struct { name, packed, fields })
    }

    fn function_type(&mut self, result: TypeId) -> Result<TypeId> {
        let loc = self.cursor.loc();
        self.cursor.advance();
        let (mut count, mut variadic_from) = (0, None);
        while self.cursor.next_item(count, Token::CloseParen)? {
            if self.cursor.eat(Token::Ellipsis) {
                variadic_from = Some(count);
                self.cursor.expect(Token::CloseParen)?;
                break;
            }
            self.any_type()?;
            count += 1;
        }
        self.types.intern(Kind::Function { result, variadic_from }, loc)
    }

    pub fn named_type(&mut self, name: Ident<'t>, loc: Loc) -> Result<TypeId> {
        let extent = match self.named_types.get(&name) {
            Some(&NamedType::Read(ty)) => return Ok(ty),
            Some(&NamedType::Unread(extent)) => extent,
            Some(NamedType::BeingRead) => {
                return fail(loc, format_args!("the type `%{name}` contains itself"));
            }
            None => return fail(loc, format_args!("the type `%{name}` is not defined")),
        };
        self.named_types.insert(name, NamedType::BeingRead);
        let resume = self.cursor.loc();
        self.cursor.seek(extent.start);
        let ty = if self.cursor.eat_word("opaque") {
            self.types.intern(Kind::Opaque(name), extent.start)?
        } else if self.is_at_struct() {
            let kind = self.struct_body(Some(name))?;
            self.types.intern(kind, extent.start)?
        } else {
            self.any_type()?
        };
        self.expect_end(extent.end)?;
        self.cursor.seek(resume);
        self.named_types.insert(name, NamedType::Read(ty));
        Ok(ty)
    }
}
