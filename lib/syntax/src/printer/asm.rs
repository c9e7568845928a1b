//! Prints blocks of inline assembly.

use super::Printer;
use crate::quoting;
use xlower_ir::{AsmId, Function, Inst, Type};

impl Printer<'_> {
    pub(super) fn asm(&mut self, function: &Function, inst: Inst, block: AsmId) {
        let asm = &self.module.asm_blocks[block];
        if !asm.inputs.is_empty() {
            self.text(" (");
            self.list(asm.inputs.iter().zip(function.args(inst)), |printer, (register, &arg)| {
                printer.words([&register.text, " = "]);
                printer.self_typed(function, arg, Type::Ptr);
            });
            self.text(")");
        }
        if !asm.outputs.is_empty() {
            self.text(" -> (");
            self.list(asm.outputs.iter().zip(function.results(inst)), |printer, (register, result)| {
                printer.words([&register.text, ": ", function.ty(result).name()]);
            });
            self.text(")");
        }
        if !asm.clobbers.is_empty() {
            self.text(" clobbers (");
            self.list(&asm.clobbers, |printer, name| printer.text(&name.text));
            self.text(")");
        }
        self.text(" {\n");
        for line in &asm.lines {
            self.start_line(self.indent + 1);
            quoting::write_string(&mut self.out, line.text.as_bytes());
            self.text(",\n");
        }
        self.start_line(self.indent);
        self.text("}");
    }
}
