//! `push_prompt`, `capture_cont` and `control`, whose operands are written in another order than they are held.

use super::{Head, Operand, Reader, Result, fail};
use crate::lexer::Span;
use xlower_ir::{Attr, Handler, Prompt, SigId, Symbol, SymbolKind, Type};

impl Reader<'_> {
    pub fn add_handler(&mut self, tag: Span, kind: Span, function: Span) -> Result {
        let (tag, _) = self.tag(tag)?;
        let kind = self.handler_kind(kind)?;
        let (function, _) = self.function(function)?;
        self.body.handlers.push(Handler { tag, kind, function });
        Ok(())
    }

    /// The pending operands are `arguments` for the body, the key if there is one, and the environment.
    pub fn prompt(&mut self, head: Head, body: Span, arguments: u32, key: Option<()>) -> Result {
        let (body, signature) = self.function(body)?;
        self.body.operands.rotate_left(arguments as usize);
        self.default_key(key);
        let environment = self.body.operands.len() - 1 - arguments as usize;
        let handlers = std::mem::take(&mut self.body.handlers);
        let first_handler = handlers.first().and_then(|first| self.module.symbol(first.function).signature());
        let prompt = self.module.prompts.push(Prompt { body, environment, multi: head.is_multi(), handlers });
        let inst =
            self.append(
                head.data()?.with(Attr::Prompt(prompt)),
                head.loc,
                |reader, position| match position.checked_sub(1) {
                    None => Some(Type::Ref),
                    Some(position) if position < environment => {
                        reader.parameter_type(first_handler?, position)
                    }
                    Some(position) => reader.parameter_type(signature, position - environment),
                },
            )?;
        self.take_results(inst, signature)
    }

    /// The pending operands are the `sent` values, and the key if there is one.
    pub fn control(&mut self, head: Head, tag: Span, sent: u32, key: Option<()>) -> Result {
        let (tag, signature) = self.tag(tag)?;
        self.body.operands.rotate_left(sent as usize);
        self.default_key(key);
        let inst = self.append(head.data()?.with(Attr::Symbol(tag)), head.loc, |reader, position| {
            position.checked_sub(1).map_or(Some(Type::Ref), |sent| reader.parameter_type(signature, sent))
        })?;
        self.take_results(inst, signature)
    }

    pub(super) fn default_key(&mut self, written: Option<()>) {
        if written.is_none() {
            let null = self.body.function.constant(Type::Ref, 0);
            self.body.operands.insert(0, Operand::Known(null));
        }
    }

    pub(super) fn tag(&self, name: Span) -> Result<(Symbol, SigId)> {
        let symbol = self.symbol(name)?;
        match self.module.symbol(symbol).kind {
            SymbolKind::Tag { signature } => Ok((symbol, signature)),
            _ => fail(name.loc(), format!("`{}` is not a tag", self.written(name))),
        }
    }
}
