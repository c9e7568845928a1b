//! Blocks of inline assembly. The verifier is the first to read what their words say.

use super::{Head, Reader, Result, fail};
use crate::lexer::Span;
use xlower_ir::{Asm, AsmText, Attr, Type};

#[derive(Default)]
pub struct WrittenAsm {
    block: Asm,
    result_types: Vec<Type>,
}

impl Reader<'_> {
    fn asm_word(&self, word: Span) -> AsmText {
        AsmText { text: self.written(word).to_owned(), loc: word.loc() }
    }

    pub fn add_asm_input(&mut self, register: Span) {
        self.asm.block.inputs.push(self.asm_word(register));
    }

    pub fn add_asm_output(&mut self, register: Span, (ty, _): (Type, Span)) {
        self.asm.block.outputs.push(self.asm_word(register));
        self.asm.result_types.push(ty);
    }

    pub fn add_asm_clobber(&mut self, name: Span) {
        self.asm.block.clobbers.push(self.asm_word(name));
    }

    pub fn add_asm_line(&mut self, line: Span) -> Result {
        let Ok(text) = String::from_utf8(self.bytes(line)?.into_owned()) else {
            return fail(line.loc(), "a line of assembly must be valid UTF-8");
        };
        self.asm.block.lines.push(AsmText { text, loc: line.loc() });
        Ok(())
    }

    pub fn asm(&mut self, head: Head) -> Result {
        let WrittenAsm { block, result_types } = std::mem::take(&mut self.asm);
        let data = head.data()?.with(Attr::Asm(self.module.asm_blocks.push(block)));
        let inst = self.append(data, head.loc, |_, _| None)?;
        self.body.function.set_results(inst, result_types);
        self.name_results(inst)
    }
}
