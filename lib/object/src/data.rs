//! Turns a literal into bytes, and the fields that only the linker can fill in.

use crate::image::{Adding, Name};
use xlower_ir::{Block, Data, Layout, LayoutId, Literal, Place, SymbolData};

pub(crate) struct Bytes {
    pub size: u64,
    /// The start of the object; the rest is zero.
    pub start: Vec<u8>,
    /// In order of offset.
    pub fields: Vec<Field>,
}

/// A symbol, or a block of the function that it names.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub name: Name,
    pub block: Option<Block>,
}

/// `to + addend`, less `from` if there is one.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub offset: u64,
    pub size: u8,
    pub to: Target,
    pub from: Option<Target>,
    pub addend: i64,
}

impl Bytes {
    pub fn is_zero(&self) -> bool {
        self.start.is_empty() && self.fields.is_empty()
    }

    /// Whether the loader must write to it.
    pub fn holds_addresses(&self) -> bool {
        self.fields.iter().any(|field| field.from.is_none())
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) {
        if bytes.iter().any(|&byte| byte != 0) {
            self.start.resize(offset as usize, 0);
            self.start.extend_from_slice(bytes);
        }
    }
}

pub(crate) fn lay_out<'a>(adding: &mut Adding<'_, 'a>, declared: &'a SymbolData, data: &Data) -> Bytes {
    let bytes =
        Bytes { size: adding.module.layouts.size(data.layout), start: Vec::new(), fields: Vec::new() };
    let mut writer = Writer { adding, declared, bytes };
    writer.write(&data.init, data.layout, 0);
    writer.bytes
}

struct Writer<'w, 'i, 'a> {
    adding: &'w mut Adding<'i, 'a>,
    declared: &'a SymbolData,
    bytes: Bytes,
}

impl Writer<'_, '_, '_> {
    /// Offsets only rise. The recursion is as deep as the literal, which its reader has limited.
    fn write(&mut self, literal: &Literal, layout: LayoutId, offset: u64) {
        let layouts = &self.adding.module.layouts;
        let size = layouts.size(layout);
        let (to, from, addend) = match (literal, layouts.get(layout)) {
            (Literal::Zero, _) => return,
            (Literal::Bits(bits), _) => {
                return self.bytes.write(offset, &[bits.to_le_bytes(); 4].as_flattened()[..size as usize]);
            }
            (Literal::Bytes(bytes), _) => return self.bytes.write(offset, bytes),
            (Literal::Array(items), &Layout::Array { element, .. }) => {
                return (0..).zip(items).for_each(|(index, item)| {
                    self.write(item, element, offset + index * layouts.size(element))
                });
            }
            (Literal::Struct(values), Layout::Struct(declared)) => {
                let fields = values.iter().map(|(index, value)| (&declared.fields[*index as usize], value));
                return fields
                    .for_each(|(field, value)| self.write(value, field.layout, offset + field.offset));
            }
            (Literal::Array(_) | Literal::Struct(_), _) => {
                unreachable!("the verifier matched literals to layouts")
            }
            (&Literal::Address { place, addend }, _) => (self.target(place), None, addend),
            (&Literal::Distance { to, from, addend }, _) => {
                (self.target(to), Some(self.target(from)), addend.into())
            }
            (Literal::Pointer(data), _) => {
                let name = self.adding.anonymous();
                self.adding.add_data(name, self.declared, data);
                (Target { name, block: None }, None, 0)
            }
        };
        self.bytes.fields.push(Field { offset, size: size as u8, to, from, addend });
    }

    fn target(&mut self, place: Place) -> Target {
        match place {
            Place::Symbol(symbol) => Target { name: self.adding.name(symbol), block: None },
            Place::Block(symbol, block) => Target { name: self.adding.name(symbol), block: Some(block) },
        }
    }
}
