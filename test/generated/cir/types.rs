//! CIR's types, with what the generator must also know of them to keep a program from trapping.

use std::fmt::{self, Display};
use std::rc::Rc;

use xlower_ir::Type;

use crate::list;

pub const I1: Ty = Ty::Scalar(Type::I1);
pub const I64: Ty = Ty::Scalar(Type::I64);
/// Every value of type `ref` is one of these.
pub const BOX: Ty = Ty::Data(0);

#[derive(Clone, PartialEq)]
pub enum Ty {
    Scalar(Type),
    /// An index into the module's data types.
    Data(usize),
    /// Never empty.
    Array(Rc<Ty>),
    Var(Rc<Ty>),
    Fun(Rc<Signature>),
    /// The only type that may be null. A one-shot is kept in one variable, which is cleared to resume it.
    Cont {
        signature: Rc<Signature>,
        is_multi: bool,
    },
}

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub params: Vec<Ty>,
    pub results: Vec<Ty>,
    /// What a caller must have prompts for.
    pub sends: Vec<Channel>,
}

/// The most that sending a tag does to the calls that it passes, whichever handler it finds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It may cross C frames.
    Returns,
    /// It may cross `with` scopes.
    Drops,
    CapturesOnce,
    CapturesMany,
}

#[derive(PartialEq)]
pub struct Tag {
    pub name: String,
    pub sent: Vec<Ty>,
    pub reply: Vec<Ty>,
    pub reach: Reach,
    /// If not, it has its reach only through what its in-place handlers send.
    pub has_capturing_handlers: bool,
}

#[derive(Clone, PartialEq)]
pub enum Key {
    Null,
    Shared,
    /// The name of an object that was made for one prompt.
    Lexical(String),
}

#[derive(Clone, PartialEq)]
pub struct Channel {
    pub tag: Rc<Tag>,
    pub key: Key,
}

#[derive(Clone)]
pub struct Field {
    pub ty: Ty,
    pub is_mut: bool,
}

#[derive(Clone)]
pub struct Constructor {
    pub name: String,
    pub fields: Vec<Field>,
}

impl Constructor {
    pub fn field_types(&self) -> Vec<Ty> {
        self.fields.iter().map(|field| field.ty.clone()).collect()
    }
}

impl Ty {
    pub fn contents(&self) -> Option<&Ty> {
        if let Ty::Var(held) | Ty::Array(held) = self { Some(held) } else { None }
    }

    /// For a variable that holds a continuation: its signature, and whether it is multi-shot.
    pub fn as_slot(&self) -> Option<(&Rc<Signature>, bool)> {
        match self {
            Ty::Var(held) if let Ty::Cont { signature, is_multi } = &**held => Some((signature, *is_multi)),
            _ => None,
        }
    }

    pub fn is_plain_scalar(&self) -> bool {
        matches!(self, Ty::Scalar(ty) if *ty != Type::Ref)
    }
}

pub fn within_reach(channels: &[Channel], reach: Reach) -> Vec<Channel> {
    channels.iter().filter(|channel| channel.tag.reach <= reach).cloned().collect()
}

pub fn reach_of(channels: &[Channel]) -> Reach {
    channels.iter().map(|channel| channel.tag.reach).max().unwrap_or(Reach::Returns)
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ty::Scalar(ty) => write!(f, "{ty}"),
            Ty::Data(index) => write!(f, "$data{index}"),
            Ty::Array(element) => write!(f, "[{element}]"),
            Ty::Var(held) => write!(f, "var {held}"),
            Ty::Fun(signature) => write!(f, "fun{signature}"),
            Ty::Cont { signature, .. } => write!(f, "cont{signature}"),
        }
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "({}) -> ({})", list(&self.params), list(&self.results))
    }
}

impl Display for Constructor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let declare = |(index, field): (usize, &Field)| {
            format!("{}field{index}: {}", if field.is_mut { "mut " } else { "" }, field.ty)
        };
        let fields: Vec<_> = self.fields.iter().enumerate().map(declare).collect();
        write!(f, "{}({})", self.name, list(&fields))
    }
}
