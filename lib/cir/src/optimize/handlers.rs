//! Specializes functions on the handlers that surround them, and removes the prompts that nothing sends to.
//!
//! A `control` in a prompt's body, or in a function that the body reaches by known calls alone, has no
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
//!
//! The way may lead through another prompt, if that handles other tags and never captures. The body of one
//! that does may be resumed anywhere.

use super::tree::{Closure, Redirection, Tree, target};
use super::{Budget, handled_tags, remove_prompt, runs_in_place, size, unkeyed_prompts};
use crate::control::{Effects, resumes_in_place};
use crate::nest::{Code, Fun, Nest};
use crate::tidy::tidy;
use rustc_hash::{FxHashMap, FxHashSet};
use xlower_ir::{
    Attr, Builder, Function, HandlerKind, Inst, InstData, Module, Nested, NestedId, Opcode, Role, Signature,
    Symbol, SymbolKind, Value,
};

/// The most instructions that are looked at, and so copied, for one prompt.
const MOST_COPIED: usize = 1_000;

pub fn specialize_handlers(module: &mut Module) -> bool {
    if module.nested.values().all(|nested| nested.role == Role::Function) {
        return false;
    }
    let nests = super::modest_nests(module);
    let original = |nest| Some((Nest::root(nest), (nest, Tree::of_root(module, nest, MOST_COPIED)?)));
    let originals: Originals = nests.iter().filter_map(original).collect();
    // All the plans are made before anything changes, so none is for a prompt inside another's body.
    let (mut plans, mut budget) = (Vec::new(), Budget::new(module, &nests));
    for nest in &nests {
        let mut taken = FxHashSet::default();
        for (fun, node) in &nest.funs {
            if taken.contains(&fun) {
                taken.extend(&node.children);
                continue;
            }
            for prompt in unkeyed_prompts(node.code.get(module)) {
                let plan =
                    Plan::new(module, nest, fun, prompt, &originals).filter(|plan| budget.spend(plan.size()));
                if let Some(plan) = plan {
                    taken.extend(nest.parts(fun, node.code.get(module), prompt));
                    plans.push((node.code, prompt, plan));
                }
            }
        }
    }
    let has_changed = !plans.is_empty();
    for (code, prompt, plan) in plans {
        code.edit(module, |parent, module| plan.carry_out(module, parent, prompt));
    }
    tidy(module);
    remove_idle_prompts(module) || has_changed
}

/// The top-level functions that may be copied.
type Originals<'a> = FxHashMap<Symbol, (&'a Nest, Tree)>;

/// A function, and those in it that may run under other handlers than it does.
struct Region {
    tree: Tree,
    strays: FxHashSet<Fun>,
}

impl Region {
    fn new(module: &Module, nest: &Nest, tree: Tree, tags: &[Symbol]) -> Region {
        let (mut members, mut work) = (vec![tree.fun], Vec::new());
        let mut next = 0;
        while let Some(&fun) = members.get(next) {
            members.extend(&nest[fun].children);
            let function = nest[fun].code.get(module);
            for prompt in function.terminators().filter(|&last| function.data(last).opcode == Opcode::Prompt)
            {
                let interferes = |part: Fun| matches!(nest[part].role, Role::Handler { tag, kind } if tags.contains(&tag) || kind == Some(HandlerKind::Capture));
                if nest.parts(fun, function, prompt).any(interferes) {
                    work.extend(nest.parts(fun, function, prompt));
                }
            }
            next += 1;
        }
        let members: FxHashSet<Fun> = members.into_iter().skip(1).collect();
        work.extend(members.iter().filter(|&&fun| nest[fun].used_as_value.is_some()));
        let mut strays = FxHashSet::default();
        while let Some(fun) = work.pop() {
            if members.contains(&fun) && strays.insert(fun) {
                work.extend(nest[fun].children.iter().copied().chain(nest[fun].mentioned()));
            }
        }
        Region { tree, strays }
    }

    fn targets(&self) -> Vec<Symbol> {
        let functions = self.tree.functions(&|fun| !self.strays.contains(&fun)).into_iter();
        functions
            .flat_map(|function| function.terminators().filter_map(|last| target(function, last)))
            .collect()
    }
}

struct Plan {
    /// The handlers that become functions, by position among the prompt's parts.
    direct: Vec<(Symbol, usize)>,
    body: Region,
    copies: Vec<(Symbol, Region)>,
}

impl Plan {
    fn new(module: &Module, nest: &Nest, fun: Fun, prompt: Inst, originals: &Originals) -> Option<Plan> {
        let function = nest[fun].code.get(module);
        let (handled, parts) =
            (handled_tags(module, function, prompt), function.prompt_parts(prompt).collect::<Vec<_>>());
        let is_direct =
            |&(_, part): &(Symbol, usize)| is_like_a_function(&module.nested[parts[part]], &handled);
        let direct: Vec<(Symbol, usize)> = handled.iter().copied().zip(1..).filter(is_direct).collect();
        let tags: Vec<Symbol> = direct.iter().map(|&(tag, _)| tag).collect();
        tags.first()?;
        // What those handlers send will start from where they are called, and must pass the same prompts.
        let sent = direct.iter().flat_map(|&(_, part)| sent_tags(&module.nested[parts[part]].function));
        let guarded: Vec<Symbol> = sent.chain(tags.iter().copied()).collect();

        let body = nest.parts(fun, function, prompt).next()?;
        let body = Region::new(module, nest, Tree::new(module, nest, body), &guarded);
        let (mut copies, mut total) = (Vec::<(Symbol, Region)>::new(), 0);
        let (mut callers, mut senders) = (FxHashMap::<Symbol, Vec<Option<Symbol>>>::default(), Vec::new());
        for index in 0.. {
            let next = if index == 0 {
                Some((None, &body))
            } else {
                copies.get(index - 1).map(|(symbol, region)| (Some(*symbol), region))
            };
            let Some((caller, region)) = next else { break };
            for target in region.targets() {
                if tags.contains(&target) {
                    senders.push(caller);
                } else if let Some((nest, tree)) = originals.get(&target) {
                    let known = callers.entry(target).or_default();
                    known.push(caller);
                    if known.len() == 1 && total < MOST_COPIED {
                        total += tree.size();
                        copies.push((target, Region::new(module, nest, tree.clone(), &guarded)));
                    }
                }
            }
        }
        let mut leading = FxHashSet::default();
        while let Some(sender) = senders.pop() {
            if let (true, Some(symbol)) = (leading.insert(sender), sender) {
                senders.extend(callers.remove(&symbol).unwrap_or_default());
            }
        }
        copies.retain(|&(symbol, _)| leading.contains(&Some(symbol)));
        leading.contains(&None).then_some(Plan { direct, body, copies })
    }

    fn size(&self) -> usize {
        self.copies.iter().map(|(_, region)| region.tree.size()).sum()
    }

    /// The body captures a function for each handler, and defines one for each copy.
    fn carry_out(mut self, module: &mut Module, parent: &mut Function, prompt: Inst) {
        let definition = |&part: &Value| parent.def_inst(part).expect("it is a `fun`");
        let parts: Vec<(NestedId, Inst)> =
            parent.prompt_parts(prompt).zip(parent.args(prompt)[1..].iter().map(definition)).collect();
        let ((body_id, body_definition), body) = (parts[0], &mut self.body.tree.function);
        let (mut operands, mut closures) = (parent.args(body_definition).to_vec(), FxHashMap::default());
        for (tag, part) in self.direct {
            let (function, name) =
                (as_function(module, parts[part].0, tag), module.symbol(tag).name().to_owned());
            let declared = Closure::declare(
                module,
                &mut Builder::before(parent, body_definition),
                function.signature(),
                &name,
            );
            closures.insert(tag, Closure { value: body.append_param(body.entry(), declared.ty), ..declared });
            operands.push(declared.value);
            let captured = parent.args(parts[part].1).to_vec();
            declared.define(module, parent, function, &captured);
        }
        parent.rewrite_inst(body_definition, parent.data(body_definition), &operands);

        let start = body.first_inst(body.entry()).expect("a block is not empty");
        let declare = |(symbol, region): &(Symbol, Region)| {
            let (name, build) = (module.symbol(*symbol).name().to_owned(), &mut Builder::before(body, start));
            let declared = Closure::declare(module, build, region.tree.function.signature(), &name);
            closures.insert(*symbol, declared);
            declared
        };
        let declared: Vec<Closure> = self.copies.iter().map(declare).collect();
        for (declared, (_, Region { mut tree, strays })) in declared.into_iter().zip(self.copies) {
            let how =
                Redirection { closures: &closures, enters: &|fun| !strays.contains(&fun), takes: &|_| true };
            let captured: Vec<Value> = tree.redirect(&how).iter().map(|closure| closure.value).collect();
            let function = tree.plant(module, parent.symbol());
            declared.define(module, body, function, &captured);
        }
        let Region { mut tree, strays } = self.body;
        let how =
            Redirection { closures: &closures, enters: &|fun| !strays.contains(&fun), takes: &|_| true };
        tree.redirect_with(&how, &mut |_, closure| closure.value);
        module.nested[body_id].function = tree.plant(module, parent.symbol());
    }
}

fn sent_tags(function: &Function) -> impl Iterator<Item = Symbol> {
    function.terminators().filter_map(|last| match function.data(last) {
        InstData { opcode: Opcode::Control, attr: Attr::Symbol(tag), .. } => Some(tag),
        _ => None,
    })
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
    runs_in_place(handler.role) && size(function) <= MOST_COPIED && function.all_insts().all(is_plain)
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

/// The body of a prompt that nothing can send to is an ordinary function.
fn remove_idle_prompts(module: &mut Module) -> bool {
    let (effects, mut has_changed) = (Effects::new(module), false);
    for code in Code::innermost_first(module) {
        let role = code.role(module);
        code.edit(module, |function, module| {
            for prompt in unkeyed_prompts(function) {
                let body = function.prompt_parts(prompt).next().expect("a prompt has a body");
                if !handled_tags(module, function, prompt)
                    .iter()
                    .any(|&tag| effects.may_send(Code::Nested(body), tag))
                {
                    remove_prompt(module, function, role, prompt);
                    has_changed = true;
                }
            }
        });
    }
    tidy(module);
    has_changed
}
