//! The names of a function's values and blocks. They are for people: no pass depends on them.

/// No name, a number such as `%7`, or text kept by the function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name(u32);

/// How a [`Name`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spelling<'a> {
    Unnamed,
    Number(u32),
    Text(&'a str),
}

impl<'a> Spelling<'a> {
    pub fn text(self) -> Option<&'a str> {
        if let Spelling::Text(text) = self { Some(text) } else { None }
    }
}

impl std::fmt::Display for Spelling<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Spelling::Unnamed => f.write_str("_"),
            Spelling::Number(number) => number.fmt(f),
            Spelling::Text(text) => text.escape_debug().fmt(f),
        }
    }
}

impl Name {
    pub const NONE: Name = Name(0);
    const NUMBERED: u32 = 1 << 31;

    /// `None` if the number is too large to hold inline; keep it as text then.
    #[inline]
    pub fn number(number: u32) -> Option<Name> {
        (number < Name::NUMBERED).then_some(Name(number | Name::NUMBERED))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    text: String,
    ends: Vec<u32>,
}

impl Names {
    #[inline]
    pub fn add(&mut self, text: &str) -> Name {
        self.text.push_str(text);
        self.ends.push(self.text.len() as u32);
        Name(self.ends.len() as u32)
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    #[inline]
    pub fn spelling(&self, name: Name) -> Spelling<'_> {
        match name.0 {
            0 => Spelling::Unnamed,
            bits if bits & Name::NUMBERED != 0 => Spelling::Number(bits & !Name::NUMBERED),
            count => {
                let index = count as usize - 1;
                let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
                Spelling::Text(&self.text[start as usize..self.ends[index] as usize])
            }
        }
    }
}
