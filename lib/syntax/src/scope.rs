//! A table from names to things, which is reused from one function to the next.

use rustc_hash::FxHashMap;
use xlower_ir::Spelling;

/// A name without its sigil and quotes. Front ends number most names, and numbers need no hashing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key<'t> {
    Number(u32),
    Text(&'t str),
}

impl<'t> Key<'t> {
    #[inline]
    pub fn new(text: &'t str) -> Key<'t> {
        number(text.as_bytes()).map_or(Key::Text(text), Key::Number)
    }

    #[inline]
    pub fn of(spelling: Spelling<'t>) -> Option<Key<'t>> {
        match spelling {
            Spelling::Unnamed | Spelling::Text("") => None,
            Spelling::Number(number) => Some(Key::Number(number)),
            Spelling::Text(text) => Some(Key::new(text)),
        }
    }
}

/// The number that prints as exactly these digits.
#[inline]
pub fn number(digits: &[u8]) -> Option<u32> {
    let (&first, rest) = digits.split_first()?;
    let mut number = u32::from(first.wrapping_sub(b'0'));
    if number > 9 || rest.len() > if number == 0 { 0 } else { 8 } {
        return None;
    }
    for digit in rest.iter().map(|digit| digit.wrapping_sub(b'0')) {
        if digit > 9 {
            return None;
        }
        number = number * 10 + u32::from(digit);
    }
    Some(number)
}

#[derive(Clone)]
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
    /// `number_limit` should be proportional to the work ahead.
    pub fn new(number_limit: usize) -> Self {
        Scope { number_limit, ..Scope::default() }
    }

    /// Forgets every name.
    pub fn reset(&mut self, number_limit: usize) {
        self.numbered.clear();
        self.number_limit = number_limit;
        // Clearing takes time for the whole capacity, which one huge function must not set for the rest.
        self.hashed.shrink_to(8 * self.hashed.len() + 256);
        self.hashed.clear();
    }

    #[inline(always)]
    pub fn get(&self, key: Key<'t>) -> Option<T> {
        match key {
            Key::Number(number) if (number as usize) < self.number_limit => {
                *self.numbered.get(number as usize)?
            }
            _ => self.get_hashed(key),
        }
    }

    #[inline(never)]
    fn get_hashed(&self, key: Key<'t>) -> Option<T> {
        self.hashed.get(&key).copied()
    }

    /// Gives a name to `item`. It is an error, holding the earlier item, if the name is taken.
    #[inline(always)]
    pub fn define(&mut self, key: Key<'t>, item: T) -> Result<(), T> {
        let earlier = match key {
            Key::Number(number) if (number as usize) < self.number_limit => {
                let index = number as usize;
                if index >= self.numbered.len() {
                    self.grow_past(index);
                }
                self.numbered[index].replace(item)
            }
            _ => self.insert_hashed(key, item),
        };
        earlier.map_or(Ok(()), Err)
    }

    /// Undoes a definition, and brings back what it hid.
    pub fn restore(&mut self, key: Key<'t>, hidden: Option<T>) {
        match (key, hidden) {
            (_, Some(item)) => _ = self.define(key, item),
            (Key::Number(number), None) if (number as usize) < self.number_limit => {
                self.numbered[number as usize] = None
            }
            (_, None) => _ = self.hashed.remove(&key),
        }
    }

    #[cold]
    fn grow_past(&mut self, index: usize) {
        self.numbered.resize(index + 64, None);
    }

    #[inline(never)]
    fn insert_hashed(&mut self, key: Key<'t>, item: T) -> Option<T> {
        self.hashed.insert(key, item)
    }
}
