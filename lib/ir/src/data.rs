//! Static data and the literals that initialize it.

use crate::{Block, Layout, LayoutId, Layouts, Symbol, Type};

/// The definition of a data symbol.
#[derive(Clone, Debug, PartialEq)]
pub struct Data {
    pub layout: LayoutId,
    pub init: Literal,
}

impl Data {
    /// The literal of the scalar of this type that starts at `offset`, if there is just such a one.
    pub fn scalar_at(&self, layouts: &Layouts, mut offset: u64, ty: Type) -> Option<Literal> {
        let (mut layout, mut literal) = (self.layout, &self.init);
        loop {
            if offset.checked_add(ty.bytes().into())? > layouts.size(layout) {
                return None;
            }
            match (layouts.get(layout), literal) {
                (_, Literal::Zero) => return Some(Literal::Bits(0)),
                (_, Literal::Pointer(_)) => return None,
                (&Layout::Scalar(own), _) => return (own == ty).then(|| literal.clone()),
                (_, Literal::Bytes(bytes)) if ty == Type::I8 => {
                    return Some(Literal::Bits(bytes.get(offset as usize).copied().unwrap_or(0).into()));
                }
                (&Layout::Array { element, .. }, Literal::Array(elements)) => {
                    literal =
                        elements.get((offset / layouts.size(element)) as usize).unwrap_or(&Literal::Zero);
                    (layout, offset) = (element, offset % layouts.size(element));
                }
                (Layout::Struct(declared), Literal::Struct(values)) => {
                    let field = |index: u32| &declared.fields[index as usize];
                    let (index, value) = values
                        [..values.partition_point(|(index, _)| field(*index).offset <= offset)]
                        .last()?;
                    (layout, literal, offset) = (field(*index).layout, value, offset - field(*index).offset);
                }
                _ => return None,
            }
        }
    }
}

/// Something whose address the linker knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Symbol(Symbol),
    /// A block of that function, which must have its address taken.
    Block(Symbol, Block),
}

/// The contents of an object, read against that object's layout.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// Any layout, all zeros.
    Zero,
    /// A scalar's bits, zero-extended, or each word of a vector.
    Bits(u64),
    /// The start of an array of `i8`; the rest is zero.
    Bytes(Vec<u8>),
    /// The start of an array; the rest is zero.
    Array(Vec<Literal>),
    /// Fields by index, in increasing order; the rest is zero. A union names at most one.
    Struct(Vec<(u32, Literal)>),
    /// A `ptr` or `i64`.
    Address { place: Place, addend: i64 },
    /// An `i32` or `i64` holding `to - from + addend`. Either `from` is the symbol being
    /// defined, or both are blocks of one function.
    Distance { to: Place, from: Place, addend: i32 },
    /// A `ptr` to an anonymous object, which is constant if the symbol being defined is.
    Pointer(Box<Data>),
}

impl Literal {
    /// Visits this literal and all within it, those of anonymous objects too.
    pub fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Literal)) {
        visit(self);
        match self {
            Literal::Array(elements) => elements.iter_mut().for_each(|element| element.visit_mut(visit)),
            Literal::Struct(fields) => fields.iter_mut().for_each(|(_, field)| field.visit_mut(visit)),
            Literal::Pointer(data) => data.init.visit_mut(visit),
            _ => {}
        }
    }

    pub fn visit(&self, visit: &mut impl FnMut(&Literal)) {
        visit(self);
        match self {
            Literal::Array(elements) => elements.iter().for_each(|element| element.visit(visit)),
            Literal::Struct(fields) => fields.iter().for_each(|(_, field)| field.visit(visit)),
            Literal::Pointer(data) => data.init.visit(visit),
            _ => {}
        }
    }

    /// Whether this literal, or any within it, passes the test.
    pub fn any(&self, test: &impl Fn(&Literal) -> bool) -> bool {
        let mut passes = false;
        self.visit(&mut |literal| passes |= test(literal));
        passes
    }

    /// Whether every byte is zero, however that is written.
    pub fn is_zero(&self) -> bool {
        match self {
            Literal::Zero => true,
            Literal::Bits(bits) => *bits == 0,
            Literal::Bytes(bytes) => bytes.iter().all(|&byte| byte == 0),
            Literal::Array(elements) => elements.iter().all(Literal::is_zero),
            Literal::Struct(fields) => fields.iter().all(|(_, field)| field.is_zero()),
            Literal::Address { .. } | Literal::Distance { .. } | Literal::Pointer(_) => false,
        }
    }
}
