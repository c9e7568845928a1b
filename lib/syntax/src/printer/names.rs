//! Makes names unique. The first holder of a name keeps it; a later one gets a suffix, as in
//! `%x.1`, and a thing with no name gets a number.

use crate::quoting;
use crate::scope::{Key, Scope};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use xlower_ir::Spelling;

#[derive(Default)]
pub struct Namer<'m> {
    taken: Scope<'m, ()>,
    /// By index: the number that replaces or extends the thing's own name.
    numbers: Vec<Option<u32>>,
    unsettled: Vec<(usize, Spelling<'m>)>,
    /// By index, and as a set: the names that an enclosing function has given its captures.
    inherited: FxHashMap<usize, String>,
    reserved: FxHashSet<String>,
}

impl<'m> Namer<'m> {
    pub fn new(limit: usize, things: impl Iterator<Item = (usize, Spelling<'m>)>) -> Namer<'m> {
        let mut namer = Namer::default();
        namer.begin(limit);
        things.for_each(|(index, spelling)| namer.claim(index, spelling));
        namer.settle();
        namer
    }

    /// Starts over, for things with indices below `limit`.
    pub fn begin(&mut self, limit: usize) {
        self.taken.reset(8 * limit);
        self.numbers.clear();
        self.numbers.resize(limit, None);
    }

    /// Gives a thing this name, whatever it claims, and keeps the name from all others.
    pub fn inherit(&mut self, index: usize, name: String) {
        self.reserved.insert(name.clone());
        self.inherited.insert(index, name);
    }

    #[inline]
    fn is_reserved(&self, key: Key) -> bool {
        !self.reserved.is_empty()
            && match key {
                Key::Text(text) => self.reserved.contains(text),
                Key::Number(number) => self.reserved.contains(itoa::Buffer::new().format(number)),
            }
    }

    #[inline]
    fn inherited(&self, index: usize) -> Option<&String> {
        if self.inherited.is_empty() { None } else { self.inherited.get(&index) }
    }

    #[inline]
    pub fn claim(&mut self, index: usize, spelling: Spelling<'m>) {
        if self.inherited(index).is_none()
            && Key::of(spelling)
                .is_none_or(|key| self.is_reserved(key) || self.taken.define(key, ()).is_err())
        {
            self.unsettled.push((index, spelling));
        }
    }

    /// Finds names for the things whose claims failed. The counters never go back, so this is
    /// linear, and the new names differ from each other.
    pub fn settle(&mut self) {
        let (mut numbers, mut suffixes) = (0.., 1..);
        for position in 0..self.unsettled.len() {
            let (index, spelling) = self.unsettled[position];
            let is_free = |key: Key| self.taken.get(key).is_none() && !self.is_reserved(key);
            self.numbers[index] = match spelling {
                Spelling::Text(stem) if !stem.is_empty() => {
                    suffixes.find(|suffix| is_free(Key::Text(&format!("{stem}.{suffix}"))))
                }
                _ => numbers.find(|&number| is_free(Key::Number(number))),
            };
        }
        self.unsettled.clear();
    }

    /// The name that a thing has got, without quotes.
    pub fn settled(&self, index: usize, own: Spelling) -> String {
        match (self.inherited(index), own) {
            (Some(name), _) => name.clone(),
            (None, Spelling::Text(own)) => self.unique(index, own).into_owned(),
            (None, _) => {
                let mut number = String::new();
                self.write(&mut number, index, own);
                number
            }
        }
    }

    pub fn unique<'a>(&self, index: usize, own: &'a str) -> Cow<'a, str> {
        match self.numbers[index] {
            None => own.into(),
            Some(number) if own.is_empty() => number.to_string().into(),
            Some(suffix) => format!("{own}.{suffix}").into(),
        }
    }

    #[inline(always)]
    pub fn write(&self, out: &mut String, index: usize, own: Spelling) {
        if let Some(name) = self.inherited(index) {
            return quoting::write_name(out, name);
        }
        match (own, self.numbers[index]) {
            (Spelling::Text(own), _) => self.write_text(out, index, own),
            (_, Some(number)) | (Spelling::Number(number), None) => {
                out.push_str(itoa::Buffer::new().format(number));
            }
            (Spelling::Unnamed, None) => unreachable!("everything that is printed has claimed a name"),
        }
    }

    #[inline(never)]
    fn write_text(&self, out: &mut String, index: usize, own: &str) {
        quoting::write_name(out, &self.unique(index, own));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_holders_of_a_name_get_one_that_nothing_has() {
        use Spelling::{Number, Text, Unnamed};
        let own = [
            Text("x"),
            Text("x"),
            Text("x.1"),
            Unnamed,
            Number(0),
            Text("0"),
            Number(0),
            Text("a b"),
            Text("a b"),
        ];
        let namer = Namer::new(own.len(), own.into_iter().enumerate());
        let mut out = String::new();
        for (index, spelling) in own.into_iter().enumerate() {
            namer.write(&mut out, index, spelling);
            out.push(' ');
        }
        assert_eq!(out, r#"x x.2 x.1 1 0 0.3 2 "a b" "a b.4" "#);
    }
}
