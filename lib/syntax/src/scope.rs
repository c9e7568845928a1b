//! A table from names to things, which is reused from one function to the next.

use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::hash_map::Entry;
use xlower_ir::Spelling;

/// A name without its sigil and quotes. Front ends number most names, and numbers need no hashing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key<'t> {
    Number(u32),
    Text(Cow<'t, str>),
}

impl<'t> Key<'t> {
    #[inline]
    pub fn new(text: Cow<'t, str>) -> Key<'t> {
        number(text.as_bytes()).map_or(Key::Text(text), Key::Number)
    }

    #[inline]
    pub fn of(spelling: Spelling<'t>) -> Option<Key<'t>> {
        match spelling {
            Spelling::Unnamed | Spelling::Text("") => None,
            Spelling::Number(number) => Some(Key::Number(number)),
            Spelling::Text(text) => Some(Key::new(text.into())),
        }
    }

    pub fn into_owned(self) -> Key<'static> {
        match self {
            Key::Number(number) => Key::Number(number),
            Key::Text(text) => Key::Text(text.into_owned().into()),
        }
    }
}

/// The number that prints as exactly these digits.
#[inline]
pub fn number(digits: &[u8]) -> Option<u32> {
    if !matches!(digits, [b'1'..=b'9', ..] | [b'0']) || digits.len() > 9 {
        return None;
    }
    digits
        .iter()
        .try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0')))
}

pub struct Scope<'t, T> {
    numbered: Vec<Option<T>>,
    /// Numbers from here on are hashed, so that one large number cannot cost a large table.
    number_limit: usize,
    hashed: FxHashMap<Key<'t>, T>,
}

impl<T> Default for Scope<'_, T> {
    fn default() -> Self {
        Scope { numbered: Vec::new(), number_limit: 0, hashed: FxHashMap::default() }
    }
}

impl<'t, T: Copy> Scope<'t, T> {
    /// Forgets every name. `number_limit` should be proportional to the work ahead.
    pub fn reset(&mut self, number_limit: usize) {
        self.numbered.clear();
        self.number_limit = number_limit;
        // Clearing takes time for the whole capacity, which one huge function must not set for the rest.
        self.hashed.shrink_to(8 * self.hashed.len() + 256);
        self.hashed.clear();
    }

    #[inline]
    pub fn get(&self, key: &Key<'t>) -> Option<T> {
        match *key {
            Key::Number(number) if (number as usize) < self.number_limit => {
                *self.numbered.get(number as usize)?
            }
            _ => self.hashed.get(key).copied(),
        }
    }

    /// Gives a new name to `item`, or returns what already has that name.
    #[inline]
    pub fn define(&mut self, key: Key<'t>, item: T) -> Result<(), T> {
        match key {
            Key::Number(number) if (number as usize) < self.number_limit => {
                let index = number as usize;
                if index >= self.numbered.len() {
                    self.numbered.resize(index + 64, None);
                }
                self.numbered[index].map_or(Ok(()), Err)?;
                self.numbered[index] = Some(item);
            }
            _ => match self.hashed.entry(key) {
                Entry::Occupied(first) => return Err(*first.get()),
                Entry::Vacant(vacant) => drop(vacant.insert(item)),
            },
        }
        Ok(())
    }
}
