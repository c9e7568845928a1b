//! Prints data literals. The verifier's limit on nesting bounds the recursion.

use super::{Namer, Printer};
use crate::quoting;
use xlower_ir::entity::EntityRef;
use xlower_ir::{Data, Layout, LayoutId, Literal, Place};

impl Printer<'_> {
    pub(super) fn typed_literal(&mut self, data: &Data) {
        let names_its_type = match &data.init {
            Literal::Bytes(bytes) => bytes.len() as u64 == self.module.layouts.size(data.layout),
            init => matches!(init, Literal::Pointer(_)),
        };
        if !names_its_type {
            self.layout(data.layout);
            self.text(" ");
        }
        self.literal(&data.init, data.layout);
    }

    fn literal(&mut self, literal: &Literal, layout: LayoutId) {
        match (literal, self.module.layouts.get(layout)) {
            (Literal::Zero, _) => self.text("zero"),
            (&Literal::Bits(bits), &Layout::Scalar(ty)) => self.scalar(ty, bits),
            (Literal::Bytes(bytes), _) => quoting::write_string(&mut self.out, bytes),
            (Literal::Array(elements), &Layout::Array { element, .. }) => {
                self.text("[");
                self.list(elements, |printer, literal| printer.literal(literal, element));
                self.text("]");
            }
            (Literal::Struct(fields), Layout::Struct(declared)) => {
                self.braced(fields.iter(), |printer, (index, literal)| {
                    let field = &declared.fields[*index as usize];
                    printer.field_label(layout, *index as usize, field);
                    printer.literal(literal, field.layout);
                });
            }
            (&Literal::Address { place, addend }, _) => {
                self.place(place);
                self.addend(addend);
            }
            (&Literal::Distance { to, from, addend }, _) => {
                self.place(to);
                self.text(" - ");
                self.place(from);
                self.addend(addend.into());
            }
            (Literal::Pointer(object), _) => {
                self.text("pointer(");
                self.typed_literal(object);
                self.text(")");
            }
            (Literal::Bits(_) | Literal::Array(_) | Literal::Struct(_), _) => {
                unreachable!("a verified literal fits its layout")
            }
        }
    }

    fn place(&mut self, place: Place) {
        let (symbol, block) = match place {
            Place::Symbol(symbol) => return self.symbol(symbol),
            Place::Block(symbol, block) => (symbol, block),
        };
        self.text("block_address(");
        self.symbol(symbol);
        self.text(", ^");
        let function = self.module.symbol(symbol).function().expect("a verified place is in a function");
        let names = self.foreign_blocks.entry(symbol).or_insert_with(|| {
            Namer::new(function.block_limit(), function.blocks().map(|b| (b.index(), function.block_name(b))))
        });
        names.write(&mut self.out, block.index(), function.block_name(block));
        self.text(")");
    }
}
