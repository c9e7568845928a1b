//! Turns each `prompt` into a `push_prompt`, and its body and handlers into top-level functions.
//!
//! The body takes its captures as arguments. The handlers share theirs, as the prompt's `with` values.
//! An in-place handler returns where it resumed, and escapes where it gave the answer.

use crate::nest::Code;
use rustc_hash::FxHashMap;
use xlower_bir::rewrite::{Site, declare_function, define_function, types};
use xlower_ir::{
    Attr, Function, Handler, HandlerKind, Inst, InstData, Loc, Module, NestedId, Opcode, Prompt,
    Replacements, Role, SigId, Signature, SourcePos, Symbol, SymbolKind, Type, Value,
};

/// The calls of these functions are BIR's already.
pub fn lower_prompts(module: &mut Module, mut pending: Vec<Symbol>) {
    let mut outliner = Outliner { outlined: Vec::new(), answerers: FxHashMap::default() };
    while let Some(symbol) = pending.pop() {
        Code::Top(symbol).edit(module, |function, module| {
            let terminators = function.terminators();
            for prompt in
                terminators.filter(|&last| function.data(last).opcode == Opcode::Prompt).collect::<Vec<_>>()
            {
                outliner.lower(module, function, prompt);
            }
        });
        pending.append(&mut outliner.outlined);
    }
}

struct Outliner {
    outlined: Vec<Symbol>,
    /// The functions that an `escape` calls to return values, or to resume a continuation.
    answerers: FxHashMap<(Opcode, SigId), Symbol>,
}

impl Outliner {
    fn lower(&mut self, module: &mut Module, function: &mut Function, inst: Inst) {
        let definition = |&part: &Value| function.def_inst(part).expect("it is a `fun`");
        let definitions: Vec<Inst> = function.args(inst)[1..].iter().map(definition).collect();
        let ids: Vec<NestedId> = function.prompt_parts(inst).collect();
        let mut environment: Vec<Value> =
            definitions[1..].iter().flat_map(|&handler| function.args(handler)).copied().collect();
        environment.sort_unstable();
        environment.dedup();

        let (body, multi) =
            (module.nested[ids[0]].function.take(), module.nested[ids[0]].role == Role::Body { multi: true });
        let answer = types(&module.signature(body.signature()).results);
        let body = self.define(module, body, "body", &answer, function.loc(inst));
        let handlers = ids.iter().zip(&definitions).skip(1).map(|(&id, &definition)| {
            let Role::Handler { tag, kind: Some(kind) } = module.nested[id].role else {
                unreachable!("its kind is written down")
            };
            let (mut handler, mut results) = (module.nested[id].function.take(), answer.clone());
            if let (HandlerKind::InPlace, SymbolKind::Tag { signature }) = (kind, module.symbol(tag).kind) {
                self.return_in_place(module, &mut handler, &answer);
                results = types(&module.signature(signature).results);
            }
            take_environment(module, &mut handler, kind, (function, definition), &environment);
            let stem = module.symbol(tag).name()[1..].to_owned();
            Handler {
                tag,
                kind,
                function: self.define(module, handler, &stem, &results, function.loc(definition)),
            }
        });
        let handlers = handlers.collect();
        let prompt = module.prompts.push(Prompt { body, environment: environment.len(), multi, handlers });

        let args = [&function.args(inst)[..1], &environment, function.args(definitions[0])].concat();
        function.rewrite_inst(
            inst,
            InstData { opcode: Opcode::PushPrompt, ..function.data(inst) }.with(Attr::Prompt(prompt)),
            &args,
        );
        definitions.into_iter().for_each(|definition| function.erase_inst(definition));
    }

    /// Makes a top-level function that takes all the parameters of the entry block.
    fn define(
        &mut self,
        module: &mut Module,
        mut function: Function,
        stem: &str,
        results: &[Type],
        loc: Loc,
    ) -> Symbol {
        let params: Vec<Type> =
            function.params(function.entry()).iter().map(|&param| function.ty(param)).collect();
        let name = format!("{}.{stem}", module.symbol(function.symbol()).name());
        let symbol = declare_function(module, &name, &params, results, loc);
        function.move_to(symbol, module.symbol(symbol).signature().expect("it is a function"));
        module.define_function(function);
        self.outlined.push(symbol);
        symbol
    }

    fn return_in_place(&mut self, module: &mut Module, handler: &mut Function, answer: &[Type]) {
        let continuation = handler.params(handler.entry())[0];
        for exit in handler.terminators().collect::<Vec<_>>() {
            let (data, args, origin) = (
                handler.data(exit),
                handler.args(exit).to_vec(),
                (handler.loc(exit), handler.position(exit)),
            );
            let callee = match (data.opcode, data.attr) {
                (Opcode::TailRestoreCont, _) if args[0] == continuation => {
                    handler.rewrite_inst(exit, InstData::untyped(Opcode::Return), &args[1..]);
                    continue;
                }
                (Opcode::TailRestoreCont, Attr::Signature(signature)) => {
                    self.answerer(module, data, signature, origin)
                }
                (Opcode::Return, _) => {
                    let signature = module
                        .intern_signature(&Signature::cbx(answer.iter().copied(), answer.iter().copied()));
                    self.answerer(module, data, signature, origin)
                }
                (Opcode::TailCall, callee) => callee,
                _ => continue,
            };
            handler.set_data(exit, InstData::untyped(Opcode::Escape).with(callee));
        }
    }

    /// A function that does nothing but `exit`, which takes and gives what `signature` says.
    fn answerer(
        &mut self,
        module: &mut Module,
        exit: InstData,
        signature: SigId,
        (loc, position): (Loc, Option<SourcePos>),
    ) -> Attr {
        Attr::Symbol(*self.answerers.entry((exit.opcode, signature)).or_insert_with(|| {
            let (mut params, results) =
                (types(&module.signature(signature).params), types(&module.signature(signature).results));
            params.insert_many(0, (exit.opcode != Opcode::Return).then_some(Type::Ref));
            let symbol = declare_function(module, "answer", &params, &results, loc);
            let plain = InstData::untyped(exit.opcode).with(exit.attr);
            define_function(module, symbol, position, |site: &mut Site, params| {
                _ = site.build.inst(plain, params)
            });
            symbol
        }))
    }
}

/// Gives a handler the parameters that BIR calls it with. `parent` defines it by `definition`.
fn take_environment(
    module: &Module,
    handler: &mut Function,
    kind: HandlerKind,
    (parent, definition): (&Function, Inst),
    environment: &[Value],
) {
    let ((own, captures), entry) = (module.split_params(handler), handler.entry());
    let (own, captures) = (own[usize::from(kind != HandlerKind::Capture)..].to_vec(), captures.to_vec());
    handler.truncate_params(0);
    let mut replacements = Replacements::default();
    let shared: Vec<Value> =
        environment.iter().map(|&value| handler.append_param(entry, parent.ty(value))).collect();
    for (capture, operand) in captures.into_iter().zip(parent.args(definition)) {
        replacements
            .insert(capture, shared[environment.binary_search(operand).expect("it is in the environment")]);
    }
    for param in own {
        replacements.insert(param, handler.append_param(entry, handler.ty(param)));
    }
    replacements.apply(handler);
}
