//! Prints CIR's types, and the operations that name them.

use super::Printer;
use crate::quoting;
use xlower_ir::entity::EntityRef;
use xlower_ir::{Constructor, DataType, DataTypeInfo, Function, Member, Value, ValueType};

impl Printer<'_> {
    pub(super) fn value_type(&mut self, ty: ValueType) {
        let (module, names, first) = (self.module, &self.structs, self.fields.len());
        module.write_type(&mut self.out, ty, &|out, id| {
            out.push('$');
            quoting::write_name(out, &names.unique(first + id.index(), &module.types.data_type(id).name));
        });
    }

    pub(super) fn type_declaration(&mut self, id: DataType, declared: &DataTypeInfo) {
        let name = self.structs.unique(self.fields.len() + id.index(), &declared.name);
        self.name("type $", &name);
        let name_of =
            |&id: &Constructor| self.constructors.unique(id.index(), &self.module.types.constructor(id).name);
        match declared.constructors[..] {
            [only] if name_of(&only) == name => self.data_fields(only),
            _ => {
                self.text(" ");
                self.braced(declared.constructors.iter(), |printer, &constructor| {
                    printer.constructor(constructor);
                    if printer.module.types.fields(constructor).len() > 0 {
                        printer.data_fields(constructor);
                    }
                });
            }
        }
        self.text("\n");
    }

    fn data_fields(&mut self, constructor: Constructor) {
        self.text("(");
        self.list(self.module.types.fields(constructor), |printer, field| {
            printer.text_if(field.mutable, "mut ");
            if let Some(name) = &field.name {
                quoting::write_field_name(&mut printer.out, name);
                printer.text(": ");
            }
            printer.value_type(field.ty);
        });
        self.text(")");
    }

    pub(super) fn constructor(&mut self, id: Constructor) {
        self.name("$", &self.constructors.unique(id.index(), &self.module.types.constructor(id).name));
    }

    /// `$cons %list, head`.
    pub(super) fn member(&mut self, function: &Function, member: Member, object: Value) {
        let member = self.module.types.member(member);
        self.constructor(member.constructor);
        self.text(" ");
        self.value(function, object);
        self.text(", ");
        match &member.declared.name {
            Some(name) => quoting::write_field_name(&mut self.out, name),
            None => self.number(member.index),
        }
    }
}
