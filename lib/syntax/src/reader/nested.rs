//! CIR's nested functions: `fun` statements, and the bodies and handlers of prompts.

use super::scopes::Ending;
use super::{Head, Operand, Reader, Result, fail};
use crate::lexer::{Kind, Span};
use crate::tail_calls;
use xlower_ir::{
    Attr, Convention, Function, HandlerKind, HeapType, Inst, InstData, Loc, Nested, Opcode, Role, SigId,
    Signature, Symbol, Type, alternatives, counted,
};

/// A nested function whose body is still to be read.
pub struct Declared {
    definition: Inst,
    parameter_names: Vec<Option<Span>>,
    braces: Span,
}

pub struct WrittenHandler {
    kind: Option<Span>,
    tag: Span,
    names: Vec<Option<Span>>,
    braces: Span,
}

impl Reader<'_> {
    /// Reads the body of any function of CIR, and gives the values that it captures.
    pub(super) fn read_function(
        &mut self,
        (symbol, signature): (Symbol, SigId),
        parameter_names: &[Option<Span>],
        braces: Span,
        loc: Loc,
    ) -> Result<(Function, Vec<xlower_ir::Value>)> {
        self.body.begin(symbol, signature, braces, loc);
        self.open_scope();
        self.add_parameters(parameter_names)?;
        self.read_scope(braces, Ending::Return)?;
        self.complete_body()?;
        tail_calls::mark(&self.module, &mut self.body.function);
        let captures = self.body.take_captures();
        Ok((self.body.function.compact_copy(), captures))
    }

    fn declare_nested(&mut self, role: Role, signature: SigId, loc: Loc) -> Result<Inst> {
        self.begin_statement(Opcode::Fun, loc)?;
        let function = Function::new(self.body.function.symbol(), signature);
        let id = self.module.nested.push(Nested { function, role });
        let ty = self.module.types.intern(HeapType::Closure(signature));
        Ok(self.body.builder(loc).call(InstData::untyped(Opcode::Fun).with(Attr::Nested(id)), &[], [ty]))
    }

    fn read_nested(&mut self, Declared { definition, parameter_names, braces }: Declared) -> Result {
        let parent = &self.body.function;
        let (id, loc) = (parent.nested(definition).expect("it is a `fun`"), parent.loc(definition));
        let identity = (parent.symbol(), self.module.nested[id].function.signature());
        self.outer.push(std::mem::replace(&mut self.body, self.spare.pop().unwrap_or_default()));
        let (function, captures) = self.read_function(identity, &parameter_names, braces, loc)?;
        self.spare.push(std::mem::replace(&mut self.body, self.outer.pop().expect("it was just pushed")));
        self.module.nested[id].function = function;
        self.body.function.rewrite_inst(definition, self.body.function.data(definition), &captures);
        Ok(())
    }

    pub fn nested_function(&mut self, promise: Option<Span>, name: Span, braces: Span) -> Result {
        self.require_cir(name.loc(), "a nested function")?;
        let parameter_names = std::mem::take(&mut self.signature.parameter_names);
        let signature = self.finish_promising(Convention::Cbx, self.promise(promise)?);
        let definition = self.declare_nested(Role::Function, signature, name.loc())?;
        self.define_value(name, self.body.function.result(definition))?;
        self.body.lexical.run.push(Declared { definition, parameter_names, braces });
        if self.next_statement(braces) == Some(Kind::Fun) {
            return Ok(());
        }
        std::mem::take(&mut self.body.lexical.run).into_iter().try_for_each(|one| self.read_nested(one))
    }

    pub fn add_written_handler(&mut self, kind: Option<Span>, tag: Span, braces: Span) {
        let names = self.body.bound_names.drain(..).map(|(name, _)| Some(name)).collect();
        self.body.written_handlers.push(WrittenHandler { kind, tag, names, braces });
    }

    /// The key is the pending operand, if there is one, and the answer is the pending signature.
    pub fn prompt_statement(&mut self, head: Head, key: Option<()>, braces: Span) -> Result {
        self.require_cir(head.loc, "`prompt`")?;
        self.default_key(key);
        let answer = self.finish_signature(Convention::Cbx);
        let definition = self.declare_nested(Role::Body { multi: head.is_multi() }, answer, head.loc)?;
        let mut parts = vec![Declared { definition, parameter_names: Vec::new(), braces }];
        for handler in std::mem::take(&mut self.body.written_handlers) {
            parts.push(self.declare_handler(handler, answer)?);
        }
        for part in parts {
            self.add_operand(Operand::Known(self.body.function.result(part.definition)));
            self.read_nested(part)?;
        }
        let inst = self.append(head.data()?, head.loc, |_, _| Some(Type::Ref))?;
        self.take_results(inst, answer)
    }

    fn declare_handler(&mut self, handler: WrittenHandler, answer: SigId) -> Result<Declared> {
        let kind = handler.kind.map(|word| self.handler_kind(word)).transpose()?;
        let (tag, exchange) = self.tag(handler.tag)?;
        let (exchange, answer) =
            (self.module.signature(exchange).clone(), self.module.signature(answer).clone());
        if handler.names.len() != 1 + exchange.params.len() {
            let (written, sent) = (self.written(handler.tag), counted(exchange.params.len(), "value"));
            let message = format!(
                "a handler names the continuation and the {sent} that `{written}` sends, \
                 but this one names {} in all",
                handler.names.len()
            );
            return fail(handler.tag.loc(), message);
        }
        let resumption =
            self.module.intern_signature(&Signature::cbx(exchange.result_types(), answer.result_types()));
        let continuation = self.module.types.intern(HeapType::Continuation(resumption));
        let params = [continuation].into_iter().chain(exchange.param_types());
        let signature = self.module.intern_signature(&Signature::cbx(params, answer.result_types()));
        let definition = self.declare_nested(Role::Handler { tag, kind }, signature, handler.tag.loc())?;
        Ok(Declared { definition, parameter_names: handler.names, braces: handler.braces })
    }

    pub(super) fn handler_kind(&self, word: Span) -> Result<HandlerKind> {
        HandlerKind::from_name(self.written(word)).map(Ok).unwrap_or_else(|| {
            let kinds = alternatives(HandlerKind::ALL);
            fail(word.loc(), format!("expected a kind ({kinds}), found `{}`", self.written(word)))
        })
    }
}
