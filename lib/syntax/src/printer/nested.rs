//! Prints CIR's variables, nested functions and prompts.

use super::Printer;
use xlower_ir::entity::EntityRef;
use xlower_ir::{Attr, Block, Function, Inst, Opcode, Role, Value};

impl<'m> Printer<'m> {
    /// Any instruction of CIR but a terminator.
    pub(super) fn statement(&mut self, function: &'m Function, block: Block, inst: Inst) {
        let data = function.data(inst);
        match (data.opcode, data.attr) {
            (Opcode::Var, Attr::Type(ty)) => {
                self.start_line(self.indent);
                self.text("var ");
                self.value(function, function.result(inst));
                self.text(": ");
                self.value_type(self.module.types.contents(ty).expect("a variable holds something"));
                self.text(" = ");
                self.value(function, function.args(inst)[0]);
                self.position(function, inst);
            }
            (_, Attr::Nested(id)) if self.module.nested[id].role == Role::Function => {
                let signature = self.module.signature(self.module.nested[id].function.signature());
                self.start_line(self.indent);
                self.text("fun ");
                signature.promises.keywords().for_each(|promise| self.words([promise, " "]));
                self.value(function, function.result(inst));
                self.nested(function, inst, |printer, inner| {
                    printer.signature(signature, |printer, index| printer.parameter_label(inner, index))
                });
            }
            // Its prompt prints it.
            (_, Attr::Nested(_)) => return,
            _ => return self.instruction(function, block, inst),
        }
        self.text("\n");
    }

    /// What follows `prompt` and its promises.
    pub(super) fn prompt_statement(&mut self, function: &'m Function, prompt: Inst) {
        let args = function.args(prompt);
        for (&part, id) in args[1..].iter().zip(function.prompt_parts(prompt)) {
            let (definition, part) =
                (function.def_inst(part).expect("it is a `fun`"), &self.module.nested[id]);
            let signature = self.module.signature(part.function.signature());
            if let Role::Handler { tag, kind } = part.role {
                self.text(" handle ");
                kind.inspect(|kind| self.words([kind.name(), " "]));
                self.symbol(tag);
                self.nested(function, definition, |printer, inner| {
                    printer.parenthesized(inner, printer.module.split_params(inner).0)
                });
            } else {
                self.text_if(part.role == Role::Body { multi: true }, " multi");
                self.key(function, args[0]);
                self.results(signature);
                self.nested(function, definition, |_, _| {});
            }
        }
    }

    /// Prints `head` and the body of the function that `definition` defines, with that function's names.
    fn nested(&mut self, parent: &Function, definition: Inst, head: impl FnOnce(&mut Self, &'m Function)) {
        let function = &self.module.nested[parent.nested(definition).expect("it is a `fun`")].function;
        let captures =
            self.module.split_params(function).1.iter().copied().zip(parent.args(definition).iter().copied());
        let (literals, named): (Vec<(Value, Value)>, Vec<_>) =
            captures.partition(|&(_, outer)| parent.bits(outer).is_some());
        let mut inner = super::names::Namer::default();
        for (capture, outer) in named {
            inner.inherit(capture.index(), self.values.settled(outer.index(), parent.value_name(outer)));
        }
        let outer = (
            std::mem::replace(&mut self.values, inner),
            std::mem::take(&mut self.blocks),
            std::mem::take(&mut self.is_used),
        );
        self.choose_names(function);
        head(self, function);
        self.in_braces(|printer| {
            // A pass has found these to be constants, which have no name to capture.
            for (capture, literal) in literals {
                let ty = function.value_type(capture);
                printer.start_line(printer.indent);
                printer.value(function, capture);
                printer.text(if ty.is_heap_type() { " = cast " } else { " = " });
                printer.value_type(ty);
                printer.text(" ");
                printer.value(parent, literal);
                printer.text("\n");
            }
            printer.statements(function);
        });
        (self.values, self.blocks, self.is_used) = outer;
    }
}
