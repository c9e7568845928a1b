//! CIR's nested functions, closures and prompts.

use crate::{FunctionBuilder, Values, build_function};
use xlower_ir::{
    Attr, HeapType, InstData, Nested, Opcode, Role, Signature, Symbol, SymbolKind, Type, Value, ValueType,
};

/// What handles one tag of a [prompt](FunctionBuilder::prompt).
pub struct Handler<'a> {
    pub tag: Symbol,
    /// Its parameters are the continuation, what was sent, and then the prompt's captures.
    pub fill: &'a dyn Fn(&mut FunctionBuilder),
}

impl FunctionBuilder<'_> {
    /// Defines a nested function, and gives its closure. It cannot use this function's values, but gets
    /// `captures` after its parameters, and its own closure last.
    pub fn closure(
        &mut self,
        signature: &Signature,
        captures: &[Value],
        fill: impl FnOnce(&mut FunctionBuilder),
    ) -> Value {
        self.nested(Role::Function, signature, captures, fill)
    }

    fn nested(
        &mut self,
        role: Role,
        signature: &Signature,
        captures: &[Value],
        fill: impl FnOnce(&mut FunctionBuilder),
    ) -> Value {
        let signature = self.module.intern_signature(signature);
        let ty = self.module.types.intern(HeapType::Closure(signature));
        let definition = self.build.call(InstData::untyped(Opcode::Fun), &[], [ty]);
        let closure = self.function.result(definition);
        let captures: Values =
            captures.iter().copied().chain((role == Role::Function).then_some(closure)).collect();
        let types: Vec<ValueType> = captures.iter().map(|&value| self.function.value_type(value)).collect();
        let function = build_function(self.module, self.build.function.symbol(), signature, &types, fill);
        let id = self.module.nested.push(Nested { function, role });
        self.function.rewrite_inst(
            definition,
            InstData::untyped(Opcode::Fun).with(Attr::Nested(id)),
            &captures,
        );
        closure
    }

    /// Adds an operation whose first operand has the type that it works on, such as `Opcode::Apply` to call a
    /// closure, `Resume`, `Get`, `Set` or `ArrayGet`.
    pub fn on_first(&mut self, opcode: Opcode, args: &[Value]) -> Values {
        let ty = args.first().map_or(Attr::None, |&first| Attr::Type(self.function.value_type(first)));
        self.operation(InstData::untyped(opcode).with(ty), args)
    }

    /// Sends to the nearest prompt that handles the tag and has no key.
    pub fn control(&mut self, tag: Symbol, sent: &[Value]) -> Values {
        let (key, is_cir) = (self.constant(Type::Ref, 0), self.module.level == xlower_ir::Level::Cir);
        let opcode = if is_cir { Opcode::Control } else { Opcode::CaptureCont };
        self.operation(InstData::untyped(opcode).with(Attr::Symbol(tag)), &[&[key], sent].concat())
    }

    /// Runs `body` under a prompt without a key, and gives the answer. The body's parameters are `captures`.
    pub fn prompt(
        &mut self,
        answer: &[ValueType],
        captures: &[Value],
        body: impl FnOnce(&mut FunctionBuilder),
        handlers: &[Handler],
    ) -> Values {
        let gives_answer = |params: Vec<ValueType>| Signature::cbx(params, answer.iter().copied());
        let mut args = vec![self.constant(Type::Ref, 0)];
        args.push(self.nested(Role::Body { multi: false }, &gives_answer(Vec::new()), captures, body));
        for &Handler { tag, fill } in handlers {
            let SymbolKind::Tag { signature } = self.module.symbol(tag).kind else {
                panic!("a handler needs a tag")
            };
            let exchange = self.module.signature(signature).clone();
            let resumption = self.module.intern_signature(&gives_answer(exchange.result_types().collect()));
            let continuation = self.module.types.intern(HeapType::Continuation(resumption));
            let signature = gives_answer([continuation].into_iter().chain(exchange.param_types()).collect());
            args.push(self.nested(Role::Handler { tag, kind: None }, &signature, captures, fill));
        }
        let prompt = self.build.call(InstData::untyped(Opcode::Prompt), &args, answer.iter().copied());
        self.go_on_after(prompt)
    }
}
