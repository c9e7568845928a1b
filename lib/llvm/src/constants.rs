//! Reads constants, for data and for operands alike.

use crate::cursor::{Ident, unescape};
use crate::reader::Reader;
use crate::token::Token;
use crate::types::{Kind, TypeId};
use crate::{Result, fail, refuse};
use smallvec::{SmallVec, smallvec};
use xlower_ir::{Loc, Opcode, Symbol, Type};

/// The 64-bit digits of an integer, least significant first.
pub type Digits = SmallVec<[u64; 2]>;

/// A constant, to be read against its type. Every scalar counts as an integer of its width.
#[derive(Clone, Debug)]
pub enum Constant<'t> {
    /// Also `undef` and `poison`.
    Zero,
    /// The bits above the type's width are zero.
    Bits(Digits),
    Bytes(Vec<u8>),
    Aggregate(Vec<Constant<'t>>),
    Address {
        symbol: Symbol,
        addend: i64,
    },
    BlockAddress {
        function: Symbol,
        label: Ident<'t>,
    },
    /// An integer of `from` bits, truncated or zero-extended.
    Resize {
        from: u32,
        operand: Box<Constant<'t>>,
    },
    Binary(Opcode, Box<[Constant<'t>; 2]>),
}

impl Constant<'_> {
    /// The low 64 bits of a plain number.
    #[inline]
    pub fn number(&self) -> Option<u64> {
        match self {
            Constant::Zero => Some(0),
            Constant::Bits(digits) => Some(digits[0]),
            _ => None,
        }
    }

    fn from_number(bits: u64) -> Self {
        if bits == 0 { Constant::Zero } else { Constant::Bits(smallvec![bits]) }
    }
}

/// Where one index of a `getelementptr` leads.
pub enum Step {
    /// To a field, this many bytes on.
    Field(u64),
    /// To an element, this many bytes on for each unit of the index.
    Stride(u64),
}

/// The low `bits` bits of `number`, read as signed.
pub fn sign_extend(number: u64, bits: u64) -> i64 {
    let unused = 64u64.saturating_sub(bits);
    ((number << unused) as i64) >> unused
}

impl<'t> Reader<'t> {
    /// Reads a constant of a sized type.
    pub fn constant(&mut self, ty: TypeId) -> Result<Constant<'t>> {
        let (loc, spelling) = (self.cursor.loc(), self.cursor.spelling);
        let constant = match (self.cursor.token, &self.types[ty].kind) {
            (Token::Integer, &Kind::Int(bits)) => {
                self.types.check_value(ty, loc)?;
                integer(spelling, bits)
            }
            (Token::Decimal | Token::HexFloat, &Kind::Float(float)) => match float_bits(spelling, float) {
                Some(bits) => Constant::from_number(bits),
                None => return self.not_a_constant(ty),
            },
            (Token::Global, Kind::Ptr) => return Ok(Constant::Address { symbol: self.symbol()?, addend: 0 }),
            (Token::Bytes, &Kind::Array { element: TypeId::I8, count }) => {
                let bytes = unescape(&spelling[2..spelling.len() - 1]);
                if bytes.len() as u64 != count {
                    return fail(loc, format_args!("expected {count} bytes, found {}", bytes.len()));
                }
                Constant::Bytes(bytes)
            }
            (Token::Word, _) => match spelling {
                "zeroinitializer" | "undef" | "poison" => Constant::Zero,
                "null" if ty == TypeId::PTR => Constant::Zero,
                "false" if ty == TypeId::I1 => Constant::Zero,
                "true" if ty == TypeId::I1 => Constant::from_number(1),
                _ => return self.nested(|reader| reader.expression(ty)),
            },
            (Token::OpenBracket, Kind::Array { .. }) => return self.aggregate(ty, Token::CloseBracket),
            (Token::OpenAngle, Kind::Vector { .. }) => return self.aggregate(ty, Token::CloseAngle),
            (Token::OpenBrace, Kind::Struct { packed: false, .. }) => {
                return self.aggregate(ty, Token::CloseBrace);
            }
            (Token::OpenAngle, Kind::Struct { packed: true, .. }) if self.cursor.is_followed_by(b'{') => {
                self.cursor.advance();
                let fields = self.aggregate(ty, Token::CloseBrace)?;
                return self.cursor.expect(Token::CloseAngle).map(|_| fields);
            }
            // Clang writes a zeroed `long double` out in full.
            (Token::HexFloat, Kind::OtherFloat { .. })
                if spelling[3..].bytes().all(|digit| digit == b'0') =>
            {
                Constant::Zero
            }
            (_, Kind::OtherFloat { name, .. }) => return refuse(loc, format_args!("the type `{name}`")),
            _ => return self.not_a_constant(ty),
        };
        self.cursor.advance();
        Ok(constant)
    }

    fn not_a_constant<T>(&self, ty: TypeId) -> Result<T> {
        self.cursor.expected(&format!("a value of type `{}`", self.types.show(ty)))
    }

    /// Reads a type, which must be `ty`, and a constant of it.
    pub fn constant_with_type(&mut self, ty: TypeId) -> Result<Constant<'t>> {
        let loc = self.cursor.loc();
        let found = self.any_type()?;
        self.types.check_same(ty, found, loc)?;
        self.constant(ty)
    }

    /// Reads `@name`.
    pub fn symbol(&mut self) -> Result<Symbol> {
        let loc = self.cursor.loc();
        let name = self.cursor.ident(Token::Global)?;
        match self.symbols.get(&name) {
            Some(&symbol) => Ok(symbol),
            None => fail(loc, format_args!("`@{name}` is not defined")),
        }
    }

    fn aggregate(&mut self, ty: TypeId, close: Token) -> Result<Constant<'t>> {
        let (loc, count) = (self.cursor.loc(), self.types.member_count(ty));
        self.cursor.advance();
        let mut members = Vec::new();
        while self.cursor.next_item(members.len(), close)? {
            let Some(member) = self.types.member(ty, members.len() as u64) else {
                return fail(self.cursor.loc(), format_args!("expected {count} members, found more"));
            };
            members.push(self.nested(|reader| reader.constant_with_type(member.ty))?);
        }
        if members.len() as u64 != count {
            return fail(loc, format_args!("expected {count} members, found {}", members.len()));
        }
        Ok(Constant::Aggregate(members))
    }

    fn expression(&mut self, ty: TypeId) -> Result<Constant<'t>> {
        let (loc, word) = (self.cursor.loc(), self.cursor.spelling);
        let read: fn(&mut Self, TypeId) -> Result<Constant<'t>> = match (word, &self.types[ty].kind) {
            ("dso_local_equivalent" | "no_cfi", Kind::Ptr) => {
                self.cursor.advance();
                return self.constant(ty);
            }
            ("getelementptr", Kind::Ptr) => Self::constant_offset,
            ("blockaddress", Kind::Ptr) => Self::block_address,
            ("splat", Kind::Vector { .. }) => Self::splat,
            ("trunc" | "zext" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast", _) => Self::constant_cast,
            ("add", Kind::Int(_)) => |reader, ty| reader.constant_binary(Opcode::Add, ty),
            ("sub", Kind::Int(_)) => |reader, ty| reader.constant_binary(Opcode::Sub, ty),
            ("mul", Kind::Int(_)) => |reader, ty| reader.constant_binary(Opcode::Mul, ty),
            ("xor", Kind::Int(_)) => |reader, ty| reader.constant_binary(Opcode::Xor, ty),
            _ if self.cursor.is_followed_by(b'(') => {
                return refuse(loc, format_args!("`{word}` in a constant of type `{}`", self.types.show(ty)));
            }
            _ => return self.not_a_constant(ty),
        };
        self.types.check_value(ty, loc)?;
        self.cursor.advance();
        while matches!(self.cursor.spelling, "inbounds" | "nuw" | "nsw" | "nusw") {
            self.cursor.advance();
        }
        if self.cursor.eat_word("inrange") {
            self.cursor.skip_parentheses()?;
        }
        self.cursor.expect(Token::OpenParen)?;
        let constant = read(self, ty)?;
        self.cursor.expect(Token::CloseParen)?;
        Ok(constant)
    }

    fn block_address(&mut self, _: TypeId) -> Result<Constant<'t>> {
        let function = self.symbol()?;
        self.cursor.expect(Token::Comma)?;
        Ok(Constant::BlockAddress { function, label: self.cursor.ident(Token::Local)? })
    }

    fn splat(&mut self, ty: TypeId) -> Result<Constant<'t>> {
        let lane = self.types.member(ty, 0).expect("a vector has a lane").ty;
        Ok(Constant::Aggregate(vec![self.constant_with_type(lane)?; self.types.member_count(ty) as usize]))
    }

    fn constant_binary(&mut self, opcode: Opcode, ty: TypeId) -> Result<Constant<'t>> {
        let left = self.constant_with_type(ty)?;
        self.cursor.expect(Token::Comma)?;
        Ok(Constant::Binary(opcode, Box::new([left, self.constant_with_type(ty)?])))
    }

    fn constant_cast(&mut self, to: TypeId) -> Result<Constant<'t>> {
        let loc = self.cursor.loc();
        let from = self.value_type()?;
        let operand = self.constant(from)?;
        self.cursor.expect_word("to")?;
        let written = self.any_type()?;
        self.types.check_same(to, written, loc)?;
        if !self.types.is_scalar(from) || !self.types.is_scalar(to) {
            return refuse(loc, "a constant cast of a vector or an aggregate");
        }
        let from = self.types[from].bits;
        Ok(if from == self.types[to].bits {
            operand
        } else {
            Constant::Resize { from: from as u32, operand: Box::new(operand) }
        })
    }

    fn constant_offset(&mut self, _: TypeId) -> Result<Constant<'t>> {
        let pointee = self.sized_type()?;
        self.cursor.expect(Token::Comma)?;
        let mut base = self.constant_with_type(TypeId::PTR)?;
        let (mut offset, mut within) = (0i64, None);
        while self.cursor.eat(Token::Comma) {
            let loc = self.cursor.loc();
            let ty = self.value_type()?;
            let Kind::Int(bits) = self.types[ty].kind else {
                return self.types.mismatch("an integer", ty, loc);
            };
            let index = self.constant(ty)?;
            match (self.step(pointee, &mut within, index.number(), loc)?, index.number()) {
                (Step::Field(bytes), _) => offset = offset.wrapping_add(bytes as i64),
                (Step::Stride(bytes), Some(index)) => {
                    offset = offset.wrapping_add(sign_extend(index, bits.into()).wrapping_mul(bytes as i64));
                }
                (Step::Stride(bytes), None) if bits == 64 => {
                    let scaled =
                        Constant::Binary(Opcode::Mul, Box::new([index, Constant::from_number(bytes)]));
                    base = Constant::Binary(Opcode::Add, Box::new([base, scaled]));
                }
                (Step::Stride(_), None) => {
                    return refuse(loc, "a computed index of this width in a constant");
                }
            }
        }
        Ok(match base {
            Constant::Address { symbol, addend } => {
                Constant::Address { symbol, addend: addend.wrapping_add(offset) }
            }
            _ => Constant::Binary(Opcode::Add, Box::new([base, Constant::from_number(offset as u64)])),
        })
    }

    /// Follows the next index of a `getelementptr`. `within` is the type reached so far: the
    /// first index steps over whole pointees, and each later one descends.
    #[inline]
    pub fn step(
        &self,
        pointee: TypeId,
        within: &mut Option<TypeId>,
        index: Option<u64>,
        loc: Loc,
    ) -> Result<Step> {
        let element = match within.map(|outer| (outer, &self.types[outer].kind)) {
            None => pointee,
            Some((_, &Kind::Array { element, .. })) => element,
            Some((vector, &Kind::Vector { lane, .. })) => {
                self.types.check_addressable(vector, loc).map(|()| lane)?
            }
            Some((outer, _)) => {
                let Some(field) = index.and_then(|index| self.types.member(outer, index)) else {
                    return fail(loc, format_args!("this is no field of `{}`", self.types.show(outer)));
                };
                *within = Some(field.ty);
                return Ok(Step::Field(field.offset));
            }
        };
        *within = Some(element);
        Ok(Step::Stride(self.types[element].size))
    }
}

/// A decimal literal, wrapped to `bits` bits.
#[inline]
fn integer<'t>(spelling: &str, bits: u32) -> Constant<'t> {
    let magnitude = spelling.strip_prefix('-');
    let mut digits: Digits = smallvec![0; bits.div_ceil(64) as usize];
    for decimal in magnitude.unwrap_or(spelling).bytes() {
        let mut carry = u64::from(decimal - b'0');
        for digit in &mut digits {
            (*digit, carry) = digit.carrying_mul(10, carry);
        }
    }
    if magnitude.is_some() {
        let mut borrow = false;
        for digit in &mut digits {
            (*digit, borrow) = 0u64.borrowing_sub(*digit, borrow);
        }
    }
    *digits.last_mut().expect("an integer has a bit") &= u64::MAX >> (bits.next_multiple_of(64) - bits);
    if digits.iter().all(|&digit| digit == 0) { Constant::Zero } else { Constant::Bits(digits) }
}

/// LLVM writes a `float` as the `double` of the same value.
fn float_bits(spelling: &str, ty: Type) -> Option<u64> {
    let double = match spelling.strip_prefix("0x") {
        Some(hex) => f64::from_bits(u64::from_str_radix(hex, 16).ok()?),
        None => spelling.parse().ok()?,
    };
    let bits = double.to_bits();
    Some(match ty {
        Type::F64 => bits,
        // A conversion would quiet the NaN, and might lose its payload.
        _ if double.is_nan() => (bits >> 63 << 31) | 0x7f80_0000 | (bits >> 29 & 0x007f_ffff),
        _ => (double as f32).to_bits().into(),
    })
}
