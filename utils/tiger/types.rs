//! Tiger's types, and what each is in CIR.

use super::syntax::{Position, Result};

/// Each record or array definition has its own index, so `==` is name equivalence.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Unit,
    Nil,
    Int,
    String,
    Record(usize),
    Array(usize),
}

#[derive(Default)]
pub struct Types<'a> {
    pub records: Vec<Record<'a>>,
    pub arrays: Vec<Array<'a>>,
}

pub struct Record<'a> {
    pub name: &'a str,
    pub fields: Vec<(&'a str, Type)>,
}

pub struct Array<'a> {
    pub name: &'a str,
    pub element: Type,
}

impl Types<'_> {
    pub fn cir(&self, ty: Type) -> String {
        match ty {
            Type::Unit => "()".into(),
            Type::Nil => "ref".into(),
            Type::Int => "i64".into(),
            Type::String => "[i8]".into(),
            Type::Record(index) => format!("${}.{index}", self.records[index].name),
            Type::Array(index) => match self.arrays[index].element {
                // CIR's array types have no names, so they cannot spell `type t = array of t`.
                Type::Array(_) => "[ref]".into(),
                element => format!("[{}]", self.cir(element)),
            },
        }
    }

    pub fn annotate(&self, name: &str, ty: Type) -> String {
        format!("{name}: {}", self.cir(ty))
    }

    pub fn describe(&self, ty: Type) -> String {
        match ty {
            Type::Unit => "no value".into(),
            Type::Nil => "`nil`".into(),
            Type::Int => "`int`".into(),
            Type::String => "`string`".into(),
            Type::Record(index) => format!("`{}`", self.records[index].name),
            Type::Array(index) => format!("`{}`", self.arrays[index].name),
        }
    }

    pub fn require(&self, wanted: Type, found: Type, at: Position) -> Result {
        if found == wanted || matches!((wanted, found), (Type::Record(_), Type::Nil)) {
            return Ok(());
        }
        let (wanted, found) = (self.describe(wanted), self.describe(found));
        let found = if found == wanted { "another type of that name" } else { &found };
        Err(at.error(format!("expected {wanted}, found {found}")))
    }

    /// The type that two branches, or the two sides of a comparison, share.
    pub fn common(&self, first: Type, second: Type, second_at: Position) -> Result<Type> {
        match (first, second) {
            (Type::Nil, Type::Record(_)) => Ok(second),
            _ => self.require(first, second, second_at).map(|()| first),
        }
    }
}
