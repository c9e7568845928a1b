//! Specializes functions on the handlers that surround them, and removes the prompts that nothing sends to.
//!
//! A `control` in a prompt's body, or in a function that the body reaches by direct calls alone, has no
//! other prompt nearer. If the handler always resumes in place, and hiding its prompt makes no difference
//! to it, that `control` is a call of it. So those functions are copied into the body, where they see it.
//!
//! ```text
//! prompt { call @count(1) }             fun %yield(%x: i64) { … }
//! handle !yield(%k, %x) {               prompt {
//!   …                                     fun %count(%i: i64) { … call %yield(%i) … }
//!   resume %k()                           call %count(1)
//! }                                     } handle !yield(%k, %x) { … }
//! ```

use crate::control::{Effects, has_key, resumes_in_place};
use crate::nest::Code;
use crate::tidy::tidy;
use rustc_hash::{FxHashMap, FxHashSet};
use xlower_ir::limits::{CLOSURE_VALUES, NESTED_FUNCTIONS};
use xlower_ir::{
    Attr, Builder, Function, HeapType, Inst, InstData, Module, Nested, NestedId, Opcode, Promises, Role,
    Signature, Symbol, SymbolKind, Value, ValueType,
};

/// The most instructions that are looked at, and so copied, for one prompt. A module may grow by as many
/// again as it has, and a small one by a few such copies.
const MOST_COPIED: usize = 1_000;
const LEAST_BUDGET: usize = 8 * MOST_COPIED;

/// What is copied has nested functions of its own, and must stay within the limit on their depth.
const MOST_DEPTH: usize = NESTED_FUNCTIONS / 2 - 1;

pub fn specialize_handlers(module: &mut Module) {
    if module.nested.values().all(|nested| nested.role == Role::Function) {
        return;
    }
    let nests = crate::nest::all(module);
    let mut budget = LEAST_BUDGET + module.functions().map(Function::inst_limit).sum::<usize>();
    let is_shallow = |nest: &&crate::nest::Nest| nest.funs.values().all(|node| node.depth < MOST_DEPTH);
    // Copies are of the functions as they were written, so nothing is specialized twice.
    let originals = Originals::new(module, nests.iter().filter(is_shallow));
    for node in nests.iter().filter(is_shallow).flat_map(|nest| nest.funs.values()) {
        node.code.edit(module, |function, module| {
            for prompt in unkeyed_prompts(function) {
                specialize(module, function, prompt, &originals, &mut budget);
            }
        });
    }
    tidy(module);
    remove_idle_prompts(module);
}

fn unkeyed_prompts(function: &Function) -> Vec<Inst> {
    function
        .terminators()
        .filter(|&last| function.data(last).opcode == Opcode::Prompt && !has_key(function, last))
        .collect()
}

/// The top-level functions that may be copied.
struct Originals {
    functions: FxHashMap<Symbol, (Function, usize)>,
    nested: FxHashMap<NestedId, Nested>,
}

impl Originals {
    fn new<'a>(module: &Module, nests: impl Iterator<Item = &'a crate::nest::Nest>) -> Originals {
        let mut originals = Originals { functions: FxHashMap::default(), nested: FxHashMap::default() };
        for nest in nests {
            let size = nest.funs.values().map(|node| node.code.get(module).inst_limit()).sum();
            let Some(function) = module.definition(nest.root()).filter(|_| size <= MOST_COPIED) else {
                continue;
            };
            let signature = module.signature(function.signature());
            if signature.convention == xlower_ir::Convention::Cbx
                && signature.params.len().max(signature.results.len()) <= CLOSURE_VALUES
            {
                originals.functions.insert(nest.root(), (function.clone(), size));
                for node in nest.funs.values() {
                    if let Code::Nested(id) = node.code {
                        originals.nested.insert(id, module.nested[id].clone());
                    }
                }
            }
        }
        originals
    }

    /// The functions that `body` reaches by direct calls, and that lead so to a `control` of one of the tags.
    fn leading_to(&self, body: &Function, tags: &[Symbol], budget: &mut usize) -> Option<Vec<Symbol>> {
        let (mut reached, mut seen, mut size) = (Vec::new(), FxHashSet::default(), 0);
        let (mut callers, mut work) = (FxHashMap::<Symbol, Vec<Symbol>>::default(), Vec::new());
        let mut next = Some((None, body));
        let mut visited = 0;
        while let Some((caller, function)) = next {
            for last in function.terminators() {
                match target(function, last) {
                    Some(tag) if tags.contains(&tag) => work.extend(caller),
                    Some(callee) if let Some((_, its_size)) = self.functions.get(&callee) => {
                        callers.entry(callee).or_default().extend(caller);
                        if size + its_size <= MOST_COPIED && seen.insert(callee) {
                            size += its_size;
                            reached.push(callee);
                        }
                    }
                    _ => {}
                }
            }
            next = reached.get(visited).map(|&symbol| (Some(symbol), &self.functions[&symbol].0));
            visited += 1;
        }
        let mut leading = FxHashSet::default();
        while let Some(symbol) = work.pop() {
            if leading.insert(symbol) {
                work.extend(callers.remove(&symbol).unwrap_or_default());
            }
        }
        reached.retain(|symbol| leading.contains(symbol));
        *budget = budget.checked_sub(reached.iter().map(|symbol| self.functions[symbol].1).sum())?;
        Some(reached)
    }

    /// A copy with nested functions of its own. The limit on their depth bounds the recursion.
    fn copy(&self, module: &mut Module, original: &Function) -> Function {
        let mut copy = original.clone();
        for (definition, id) in original.definitions() {
            let Nested { function, role } = &self.nested[&id];
            let function = self.copy(module, function);
            let id = module.nested.push(Nested { function, role: *role });
            copy.set_data(definition, original.data(definition).with(Attr::Nested(id)));
        }
        copy
    }
}

/// The function of a direct call, or the tag of a `control` without a key.
fn target(function: &Function, last: Inst) -> Option<Symbol> {
    match (function.data(last).opcode, function.data(last).attr) {
        (Opcode::Call | Opcode::TailCall, Attr::Symbol(callee)) => Some(callee),
        (Opcode::Control, Attr::Symbol(tag)) if !has_key(function, last) => Some(tag),
        _ => None,
    }
}

/// Whether a handler does the same as a function. It could tell that its prompt is not hidden only by
/// sending to it, so it must run no other code.
fn is_like_a_function(handler: &Nested, handled: &[Symbol]) -> bool {
    let function = &handler.function;
    let is_plain = |inst| match (function.data(inst).opcode, function.data(inst).attr) {
        (Opcode::TailResume, _) => resumes_in_place(handler.role, function, inst),
        (Opcode::Control, Attr::Symbol(tag)) => !handled.contains(&tag),
        (opcode, _) => {
            !opcode.is_call()
                && !opcode.is_exit()
                && !matches!(opcode, Opcode::Fun | Opcode::Asm | Opcode::Halt)
        }
    };
    matches!(handler.role, Role::Handler { kind: Some(xlower_ir::HandlerKind::InPlace), .. })
        && function.inst_limit() <= MOST_COPIED
        && function.all_insts().all(is_plain)
}

fn specialize(
    module: &mut Module,
    parent: &mut Function,
    prompt: Inst,
    originals: &Originals,
    budget: &mut usize,
) {
    let definition = |&part: &Value| parent.def_inst(part).expect("it is a `fun`");
    let parts: Vec<(NestedId, Inst)> =
        parent.prompt_parts(prompt).zip(parent.args(prompt)[1..].iter().map(definition)).collect();
    let ((body_id, body_definition), handlers) = (parts[0], &parts[1..]);
    let handled = handled_tags(module, parent, prompt);
    let direct: Vec<_> = handled
        .iter()
        .copied()
        .zip(handlers)
        .filter(|(_, (id, _))| is_like_a_function(&module.nested[*id], &handled))
        .collect();
    let tags: Vec<Symbol> = direct.iter().map(|&(tag, _)| tag).collect();
    let Some(copied) = (!tags.is_empty())
        .then(|| originals.leading_to(&module.nested[body_id].function, &tags, budget))
        .flatten()
    else {
        return;
    };

    // The body captures a function for each handler, and defines one for each copy.
    let mut body = module.nested[body_id].function.take();
    let (mut operands, mut closures) = (parent.args(body_definition).to_vec(), Vec::new());
    for (tag, &(id, definition)) in direct {
        let function = as_function(module, id, tag);
        let captures = parent.args(definition).to_vec();
        let closure = define(module, &mut Builder::before(parent, body_definition), function, &captures, tag);
        closures.push((tag, body.append_param(body.entry(), parent.value_type(closure))));
        operands.push(closure);
    }
    parent.rewrite_inst(body_definition, parent.data(body_definition), &operands);
    let first = body.first_inst(body.entry()).expect("a block is not empty");
    for &symbol in &copied {
        let function = originals.copy(module, &originals.functions[&symbol].0);
        closures
            .push((symbol, define(module, &mut Builder::before(&mut body, first), function, &[], symbol)));
    }

    let closures: FxHashMap<Symbol, Value> = closures.into_iter().collect();
    for symbol in copied {
        let definition = body.def_inst(closures[&symbol]).expect("it is a `fun`");
        let copy = &mut module.nested[body.nested(definition).expect("it is a `fun`")].function;
        let (mut captures, mut operands) = (FxHashMap::default(), Vec::new());
        call_closures(copy, |copy, target| {
            let &closure = closures.get(&target)?;
            Some(*captures.entry(target).or_insert_with(|| {
                operands.push(closure);
                copy.append_param(copy.entry(), body.value_type(closure))
            }))
        });
        body.rewrite_inst(definition, body.data(definition), &operands);
    }
    call_closures(&mut body, |_, target| closures.get(&target).copied());
    module.nested[body_id].function = body;
}

fn handled_tags(module: &Module, function: &Function, prompt: Inst) -> Vec<Symbol> {
    let tag = |id| if let Role::Handler { tag, .. } = module.nested[id].role { Some(tag) } else { None };
    function.prompt_parts(prompt).filter_map(tag).collect()
}

/// A copy of a handler that takes what the tag sends, and returns what it gets back.
fn as_function(module: &mut Module, handler: NestedId, tag: Symbol) -> Function {
    let SymbolKind::Tag { signature } = module.symbol(tag).kind else { unreachable!("it is verified") };
    let exchange = module.signature(signature);
    let signature = module.intern_signature(&Signature::cbx(exchange.param_types(), exchange.result_types()));
    let mut function = module.nested[handler].function.clone();
    for resumption in function
        .terminators()
        .filter(|&last| function.data(last).opcode == Opcode::TailResume)
        .collect::<Vec<_>>()
    {
        let values = function.args(resumption)[1..].to_vec();
        function.rewrite_inst(resumption, InstData::untyped(Opcode::Return), &values);
    }
    let continuation = function.params(function.entry())[0];
    function.retain_params(|param| param != continuation);
    function.move_to(function.symbol(), signature);
    function
}

/// Adds a `fun` that is named after a symbol, and gives its closure.
fn define(
    module: &mut Module,
    build: &mut Builder,
    function: Function,
    captures: &[Value],
    namesake: Symbol,
) -> Value {
    let ty: ValueType = module.types.intern(HeapType::Closure(function.signature()));
    let id = module.nested.push(Nested { function, role: Role::Function });
    let closure = build.typed_value(InstData::untyped(Opcode::Fun).with(Attr::Nested(id)), captures, ty);
    let name = build.function.add_name(module.symbol(namesake).name().trim_start_matches('!'));
    build.function.set_value_name(closure, name);
    closure
}

/// Makes a call of a closure of each call and `control` whose target has one.
fn call_closures(
    function: &mut Function,
    mut closure_for: impl FnMut(&mut Function, Symbol) -> Option<Value>,
) {
    for last in function.terminators().collect::<Vec<_>>() {
        let Some(closure) = target(function, last).and_then(|target| closure_for(function, target)) else {
            continue;
        };
        let (data, mut args) = (function.data(last), function.args(last).to_vec());
        // The closure takes the place of a key.
        args.splice(..usize::from(data.opcode == Opcode::Control), [closure]);
        let opcode = if data.opcode == Opcode::TailCall { Opcode::TailApply } else { Opcode::Apply };
        let call = InstData::untyped(opcode).with(Attr::Type(function.value_type(closure)));
        function.rewrite_inst(last, call.promising(data.promises & Promises::CONTROL), &args);
    }
}

/// The body of a prompt that nothing can send to is an ordinary function.
fn remove_idle_prompts(module: &mut Module) {
    let effects = Effects::new(module);
    for code in Code::innermost_first(module) {
        code.edit(module, |function, module| {
            for prompt in unkeyed_prompts(function) {
                let body = function.prompt_parts(prompt).next().expect("a prompt has a body");
                if handled_tags(module, function, prompt)
                    .iter()
                    .any(|&tag| effects.may_send(Code::Nested(body), tag))
                {
                    continue;
                }
                module.nested[body].role = Role::Function;
                let parts = function.args(prompt)[1..].to_vec();
                let call = InstData::untyped(Opcode::Apply).with(Attr::Type(function.value_type(parts[0])));
                function.rewrite_inst(prompt, call.promising(function.data(prompt).promises), &parts[..1]);
                for &handler in &parts[1..] {
                    function.erase_inst(function.def_inst(handler).expect("it is a `fun`"));
                }
            }
        });
    }
    tidy(module);
}
