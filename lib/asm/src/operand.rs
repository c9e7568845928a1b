//! Reads one operand.

use crate::LineResult;
use crate::names::{self, register_name};
use crate::parse::Token::{self, Mark, Number, Word};
use crate::parse::is_decimal;
use iced_x86::Register;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand<'t> {
    Register(Register),
    /// Wide enough for both the signed and the unsigned reading of 64 bits.
    Immediate(i128),
    Memory(Memory),
    /// A name, or a number followed by `f` or `b`.
    Label(&'t str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// In bytes, if a keyword gave it.
    pub size: Option<usize>,
    pub segment: Register,
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    pub displacement: i32,
}

#[rustfmt::skip]
const SIZES: [(&str, usize); 8] = [
    ("byte", 1), ("word", 2), ("dword", 4), ("qword", 8),
    ("tbyte", 10), ("oword", 16), ("xmmword", 16), ("ymmword", 32),
];

pub fn read<'t>(tokens: &[Token<'t>]) -> LineResult<Operand<'t>> {
    let (size, tokens) = size_keyword(tokens)?;
    let (segment, tokens) = match *tokens {
        [Word(name), Mark(":"), ref rest @ ..] => (Some(segment(name)?), rest),
        _ => (None, tokens),
    };
    match *tokens {
        [Mark("["), ref inside @ .., Mark("]")] => memory(size, segment, Sum::read(inside)?),
        [Mark("["), ..] => Err("a memory operand ends with `]`".to_owned()),
        _ if segment.is_some() => memory(size, segment, Sum::read_constant(tokens)?),
        _ if size.is_some() => Err("a size keyword stands before a memory operand".to_owned()),
        [Word(name)] => Ok(names::register(name).map_or(Operand::Label(name), Operand::Register)),
        [Number(name)] if name.strip_suffix(['f', 'b']).is_some_and(is_decimal) => Ok(Operand::Label(name)),
        _ => Ok(Operand::Immediate(Sum::read_constant(tokens)?.constant)),
    }
}

fn size_keyword<'a, 't>(tokens: &'a [Token<'t>]) -> LineResult<(Option<usize>, &'a [Token<'t>])> {
    let [Word(word), rest @ ..] = tokens else { return Ok((None, tokens)) };
    let Some(&(_, size)) = SIZES.iter().find(|(name, _)| word.eq_ignore_ascii_case(name)) else {
        return Ok((None, tokens));
    };
    match rest {
        [Word(ptr), rest @ ..] if ptr.eq_ignore_ascii_case("ptr") => Ok((Some(size), rest)),
        // GNU as would add the size to the address, and other assemblers would not.
        _ => Err(format!("write `{word} ptr`")),
    }
}

/// Only `fs` and `gs` mean anything in 64-bit code.
fn segment(name: &str) -> LineResult<Register> {
    match names::register(name) {
        Some(segment @ (Register::FS | Register::GS)) => Ok(segment),
        Some(other) if other.is_segment_register() => Ok(Register::None),
        _ => Err(format!("`{name}` is not a segment register")),
    }
}

fn memory(size: Option<usize>, segment: Option<Register>, sum: Sum) -> LineResult<Operand<'static>> {
    let is_index = |(register, scale): Term| scale.is_some() || register.is_vector_register();
    let (base, index) = match sum.registers[..] {
        [] => (None, None),
        [only] if is_index(only) => (None, Some(only)),
        [only] => (Some(only), None),
        [first, second] if is_index(first) || second == (Register::RSP, None) => (Some(second), Some(first)),
        [first, second] => (Some(first), Some(second)),
        _ => return Err("an address has at most two registers".to_owned()),
    };
    if base.is_some_and(is_index) {
        return Err("an address has at most one index".to_owned());
    }
    let ((base, _), (index, scale)) = (base.unwrap_or_default(), index.unwrap_or_default());
    let Some(scale) = [1, 2, 4, 8].into_iter().find(|&legal| i128::from(legal) == scale.unwrap_or(1)) else {
        return Err("a scale is 1, 2, 4 or 8".to_owned());
    };
    if base.is_gpr() && index.is_gpr() && base.size() != index.size() {
        return Err("the registers of an address have the same size".to_owned());
    }
    let wraps_at_32_bits = base.is_gpr32() || index.is_gpr32();
    let displacement = signed(sum.constant, if wraps_at_32_bits { 32 } else { 64 })
        .and_then(|displacement| i32::try_from(displacement).ok())
        .ok_or("a displacement has 32 bits, and is signed")?;
    Ok(Operand::Memory(Memory {
        size,
        segment: segment.unwrap_or_default(),
        base,
        index,
        scale,
        displacement,
    }))
}

/// The signed reading of a number that fits `bits`, as signed or as unsigned.
pub fn signed(value: i128, bits: u32) -> Option<i64> {
    let fits = (-(1 << (bits - 1))..1 << bits).contains(&value);
    fits.then_some((value as i64) << (64 - bits) >> (64 - bits))
}

/// A register, and its factor if one is written.
type Term = (Register, Option<i128>);

#[derive(Default)]
struct Sum {
    registers: Vec<Term>,
    constant: i128,
}

impl Sum {
    fn read(mut tokens: &[Token]) -> LineResult<Sum> {
        let mut sum = Sum::default();
        loop {
            tokens = sum.add_product(tokens)?;
            match tokens.first() {
                None => return Ok(sum),
                Some(Mark("+" | "-")) => {}
                Some(other) => return Err(format!("unexpected `{}` in an operand", other.text())),
            }
        }
    }

    fn read_constant(tokens: &[Token]) -> LineResult<Sum> {
        let sum = Sum::read(tokens)?;
        if sum.registers.is_empty() { Ok(sum) } else { Err("an address is written in brackets".to_owned()) }
    }

    /// Adds the product, with its signs, that the tokens start with. Returns what follows it.
    fn add_product<'a, 't>(&mut self, mut tokens: &'a [Token<'t>]) -> LineResult<&'a [Token<'t>]> {
        const OVERFLOW: &str = "the arithmetic overflows";
        let (mut register, mut factor, mut sign) = (None, None, 1);
        loop {
            match *tokens.split_off_first().ok_or("an operand is missing or incomplete")? {
                Mark(mark @ ("+" | "-")) => {
                    sign *= if mark == "-" { -1 } else { 1 };
                    continue;
                }
                Number(text) => {
                    factor = Some(number(text)?.checked_mul(factor.unwrap_or(1)).ok_or(OVERFLOW)?)
                }
                Word(name) if register.is_none() => register = Some(address_register(name)?),
                other => return Err(format!("unexpected `{}` in an operand", other.text())),
            }
            let [Mark("*"), rest @ ..] = tokens else { break };
            tokens = rest;
        }
        match register {
            Some(register) if sign < 0 => {
                return Err(format!("`{}` cannot be subtracted", register_name(register)));
            }
            Some(register) => self.registers.push((register, factor)),
            None => self.constant = self.constant.checked_add(sign * factor.unwrap_or(1)).ok_or(OVERFLOW)?,
        }
        Ok(tokens)
    }
}

fn address_register(name: &str) -> LineResult<Register> {
    let is_legal = |register: &Register| register.size() >= 4;
    names::register(name).filter(is_legal).ok_or_else(|| {
        format!("`{name}` cannot be part of an address or a constant: bind the value to a register")
    })
}

fn number(text: &str) -> LineResult<i128> {
    let lower = text.to_ascii_lowercase();
    let (digits, radix) = match lower.as_bytes() {
        [b'0', b'x', ..] => (&lower[2..], 16),
        [b'0', b'b', ..] => (&lower[2..], 2),
        [b'0', ..] => (&lower[..], 8),
        _ => (&lower[..], 10),
    };
    u64::from_str_radix(digits, radix).map(i128::from).map_err(|_| format!("`{text}` is not a 64-bit number"))
}
