//! Objects that are taken apart soon after they are made.

use super::closures::closure_type;
use crate::cir::types::{Constructor, Field, I64, Ty};
use crate::cir::writer::Writer;
use crate::list;
use crate::values::Choose;

pub const SHAPE: Ty = Ty::Data(0);
/// Its second field is the only one that is mutable.
const PAIR: usize = 2;

impl Writer {
    pub(super) fn declare_shape(&mut self) {
        let mut shapes = vec![vec![], vec![I64], vec![I64, I64], vec![SHAPE, I64]];
        shapes.extend(self.diet.types.contains(&closure_type()).then(|| vec![closure_type()]));
        shapes.truncate(self.rng.usize(PAIR + 1..=shapes.len()));
        let constructor = |(tag, types): (usize, Vec<Ty>)| {
            let field = |(index, ty)| Field { ty, is_mut: (tag, index) == (PAIR, 1) };
            Constructor {
                name: format!("$shape{tag}"),
                fields: types.into_iter().enumerate().map(field).collect(),
            }
        };
        let constructors: Vec<_> = shapes.into_iter().enumerate().map(constructor).collect();
        self.module += &format!("type {SHAPE} {{ {} }}\n", list(&constructors));
        self.data_types.push(constructors);
    }

    pub(super) fn new_shape(&mut self, size: usize) -> String {
        let constructor = self.rng.pick(&self.data_types[0]);
        let fields = self.lean_operands(&constructor.field_types(), size.saturating_sub(1));
        self.value(&SHAPE, format!("construct {}({})", constructor.name, list(&fields))).name
    }

    /// So that later code, and nested functions, find one in scope.
    pub(super) fn construct_early(&mut self, size: usize) {
        self.new_shape(size / 3);
        match self.rng.u32(..3) {
            0 => self.call_nested_with(|writer| writer.take_apart(size / 2)),
            _ => self.lean_statements(size / 2),
        }
        self.take_apart(size / 3);
    }

    pub(super) fn take_apart(&mut self, size: usize) {
        let object = self.lean_operand(&SHAPE, size);
        let (mut cases, ty) = (self.data_types[0].clone(), self.rng.pick(&[I64, I64, I64, SHAPE]));
        self.rng.shuffle(&mut cases);
        let has_else = self.rng.bool();
        cases.truncate(if has_else { self.rng.usize(1..cases.len()) } else { cases.len() });
        self.lean_join(&ty, |writer, leave| {
            writer.body(format!("match {object}"), &[], |writer| {
                for case in &cases {
                    let fields = writer.names(&case.field_types());
                    writer.body(format!("case {}({})", case.name, list(&fields)), &fields, |writer| {
                        if fields.iter().any(|field| field.ty == closure_type()) {
                            writer.call_closure(0);
                        }
                        leave(writer, size / cases.len());
                    });
                }
                if has_else {
                    writer.body("else", &[], |writer| leave(writer, 0));
                }
            });
        });
    }

    /// What a constructor was given says nothing of a mutable field later.
    pub(super) fn change_field(&mut self, size: usize) {
        let (first, second) = (self.number(), self.number());
        let pair = self.value(&SHAPE, format!("construct $shape{PAIR}({first}, {second})"));
        let change = |writer: &mut Self| {
            let (object, new) = (writer.lean_operand(&SHAPE, size / 2), writer.number());
            let tag = writer.temporary(format!("tag_of {object}"));
            let is_pair = writer.temporary(format!("icmp eq i32 {tag}, {PAIR}"));
            writer.only_if(&is_pair, |writer| {
                writer.line(format!("set_field $shape{PAIR} {object}, 1, {new}"))
            });
        };
        if self.rng.one_in(3) {
            self.call_nested_with(change)
        } else {
            change(self)
        }
        self.lean_statements(size / 2);
        for field in 0..2 {
            self.value(&I64, format!("field $shape{PAIR} {pair}, {field}"));
        }
    }
}
