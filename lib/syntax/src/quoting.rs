//! Strings and quoted names, in both directions.

use std::borrow::Cow;

const ESCAPES: [(u8, u8); 6] =
    [(b'n', b'\n'), (b't', b'\t'), (b'r', b'\r'), (b'0', 0), (b'\\', b'\\'), (b'"', b'"')];

/// The bytes that the inside of a string stands for, or the offset of a bad escape.
pub fn unescape(written: &str) -> Result<Cow<'_, [u8]>, usize> {
    let mut rest = written.as_bytes();
    if !rest.contains(&b'\\') {
        return Ok(Cow::Borrowed(rest));
    }
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(backslash) = memchr::memchr(b'\\', rest) {
        bytes.extend_from_slice(&rest[..backslash]);
        let offset = written.len() - rest.len() + backslash;
        let (byte, after) = read_escape(&rest[backslash + 1..]).ok_or(offset)?;
        bytes.push(byte);
        rest = after;
    }
    bytes.extend_from_slice(rest);
    Ok(Cow::Owned(bytes))
}

fn read_escape(text: &[u8]) -> Option<(u8, &[u8])> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    match text {
        [b'x', high, low, rest @ ..] => Some(((digit(high)? * 16 + digit(low)?) as u8, rest)),
        [letter, rest @ ..] => {
            ESCAPES.iter().find(|escape| escape.0 == *letter).map(|escape| (escape.1, rest))
        }
        [] => None,
    }
}

pub fn write_string(out: &mut String, bytes: &[u8]) {
    out.push('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if matches!(character, ' '..='~') && !matches!(character, '"' | '\\')
                || character.is_alphanumeric()
            {
                out.push(character);
            } else {
                character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| write_escape(out, byte));
            }
        }
        chunk.invalid().iter().for_each(|&byte| write_escape(out, byte));
    }
    out.push('"');
}

fn write_escape(out: &mut String, byte: u8) {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    match ESCAPES.iter().find(|escape| escape.1 == byte) {
        Some(&(letter, _)) => out.extend(['\\', letter.into()]),
        None => out.extend(['\\', 'x', digit(byte >> 4), digit(byte & 15)]),
    }
}

#[inline]
fn is_plain(name: &str) -> bool {
    static NEEDS_QUOTES: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = !byte.is_ascii_alphanumeric() && byte != b'_' && byte != b'.';
            byte += 1;
        }
        table
    };
    !name.bytes().fold(name.is_empty(), |needs, byte| needs | NEEDS_QUOTES[usize::from(byte)])
}

/// Writes what follows a sigil, in quotes if it needs them.
#[inline]
pub fn write_name(out: &mut String, name: &str) {
    if is_plain(name) { out.push_str(name) } else { write_string(out, name.as_bytes()) }
}

/// A field has no sigil, so it must also read as one word or number.
pub fn write_field_name(out: &mut String, name: &str) {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if is_word || name.bytes().all(|byte| byte.is_ascii_digit()) {
        write_name(out, name);
    } else {
        write_string(out, name.as_bytes());
    }
}
