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

use super::redirection::{Closure, Redirection, target};
use super::tree::{Tree, duplicate};
use super::{Budget, handled_tags, remove_prompt, runs_in_place, size, unkeyed_prompts};
use crate::control::{Effects, resumes_in_place};
use crate::nest::{Code, Fun, Nest};
use crate::tidy::tidy;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use xlower_ir::{
    Attr, Builder, Function, HandlerKind, Inst, InstData, Module, NestedId, Opcode, Role, Signature, Symbol,
    SymbolKind, Value,
};

/// The most instructions that are looked at, and so copied, for one prompt.
const MOST_COPIED: usize = 1_000;

pub fn specialize_handlers(module: &mut Module, budget: &mut Budget) -> bool {
    if module.nested.values().all(|nested| nested.role == Role::Function) {
        return false;
    }
    let nests = super::modest_nests(module);
    let original = |nest| Some((Nest::root(nest), (nest, Tree::of_root(module, nest, MOST_COPIED)?)));
    let originals: Originals = nests.iter().filter_map(original).collect();
    // All the plans are made before anything changes, so none is for a prompt inside another's body.
    let (mut plans, effects) = (Vec::new(), Effects::new(module));
    for nest in &nests {
        let mut taken = FxHashSet::default();
        for (fun, node) in &nest.funs {
            if taken.contains(&fun) {
                taken.extend(&node.children);
                continue;
            }
            for prompt in unkeyed_prompts(node.code.get(module)) {
                let plan = Plan::new(module, nest, fun, prompt, &originals, &effects)
                    .filter(|plan| budget.spend(plan.size));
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
        let interferes = |part: Fun| match nest[part].role {
            Role::Handler { tag, kind } => tags.contains(&tag) || kind == Some(HandlerKind::Capture),
            _ => false,
        };
        let (mut inner, mut work, mut suspects) = (FxHashSet::<Fun>::default(), vec![tree.fun], Vec::new());
        while let Some(fun) = work.pop() {
            let (function, children) = (nest[fun].code.get(module), &nest[fun].children);
            inner.extend(children);
            work.extend(children);
            suspects.extend(children.iter().filter(|&&child| nest[child].used_as_value.is_some()));
            for prompt in function.terminators().filter(|&last| function.data(last).opcode == Opcode::Prompt)
            {
                if nest.parts(fun, function, prompt).any(interferes) {
                    suspects.extend(nest.parts(fun, function, prompt));
                }
            }
        }
        let mut strays = FxHashSet::default();
        while let Some(fun) = suspects.pop() {
            if inner.contains(&fun) && strays.insert(fun) {
                suspects.extend(nest[fun].children.iter().copied().chain(nest[fun].mentioned()));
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
    /// Of the handlers and the copies.
    size: usize,
}

impl Plan {
    fn new(
        module: &Module,
        nest: &Nest,
        fun: Fun,
        prompt: Inst,
        originals: &Originals,
        effects: &Effects,
    ) -> Option<Plan> {
        let function = nest[fun].code.get(module);
        let (handled, parts) =
            (handled_tags(module, function, prompt), nest.parts(fun, function, prompt).collect::<Vec<_>>());
        let is_direct = |&(_, part): &(Symbol, usize)| {
            is_like_a_function(module, effects, nest[parts[part]].code, &handled)
        };
        let direct: Vec<(Symbol, usize)> = handled.iter().copied().zip(1..).filter(is_direct).collect();
        if direct.is_empty() {
            return None;
        }
        let tags: Vec<Symbol> = direct.iter().map(|&(tag, _)| tag).collect();
        // What those handlers send will start from where they are called, and must pass the same prompts.
        let sent = direct.iter().flat_map(|&(_, part)| sent_tags(nest[parts[part]].code.get(module)));
        let guarded: Vec<Symbol> = sent.chain(tags.iter().copied()).collect();

        let body = Region::new(module, nest, Tree::new(module, nest, parts[0]), &guarded);
        let copies = leading_to(&tags, reached_from(module, &body, originals, &guarded));
        let sends =
            |target: &Symbol| tags.contains(target) || copies.iter().any(|(copied, _)| copied == target);
        let handlers = direct.iter().map(|&(_, part)| Tree::new(module, nest, parts[part]).size());
        let size = copies.iter().map(|(_, region)| region.tree.size()).chain(handlers).sum();
        body.targets().iter().any(sends).then_some(Plan { direct, body, copies, size })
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

/// The top-level functions that the body reaches by direct calls, nearest first, as far as they may be copied.
fn reached_from(
    module: &Module,
    body: &Region,
    originals: &Originals,
    guarded: &[Symbol],
) -> Vec<(Symbol, Region)> {
    let (mut reached, mut seen, mut total) = (Vec::new(), FxHashSet::default(), 0);
    let mut targets = VecDeque::from(body.targets());
    while let Some(target) = targets.pop_front().filter(|_| total < MOST_COPIED) {
        if let Some((nest, tree)) = originals.get(&target).filter(|_| seen.insert(target)) {
            let region = Region::new(module, nest, tree.clone(), guarded);
            total += tree.size();
            targets.extend(region.targets());
            reached.push((target, region));
        }
    }
    reached
}

/// Those of the functions that send one of the tags, or call another that leads there.
fn leading_to(tags: &[Symbol], mut functions: Vec<(Symbol, Region)>) -> Vec<(Symbol, Region)> {
    let mut callers = FxHashMap::<Symbol, Vec<Symbol>>::default();
    for (caller, region) in &functions {
        region.targets().into_iter().for_each(|target| callers.entry(target).or_default().push(*caller));
    }
    let (mut leading, mut work) = (FxHashSet::default(), tags.to_vec());
    while let Some(target) = work.pop() {
        leading.insert(target);
        work.extend(callers.remove(&target).unwrap_or_default());
    }
    functions.retain(|(symbol, _)| leading.contains(symbol));
    functions
}

fn sent_tags(function: &Function) -> impl Iterator<Item = Symbol> {
    function.terminators().filter_map(|last| match function.data(last) {
        InstData { opcode: Opcode::Control, attr: Attr::Symbol(tag), .. } => Some(tag),
        _ => None,
    })
}

/// Whether a handler does the same as a function. It could tell that its prompt is not hidden only by
/// sending to it, so all that it sends must be in sight.
fn is_like_a_function(module: &Module, effects: &Effects, code: Code, handled: &[Symbol]) -> bool {
    let (function, role) = (code.get(module), code.role(module));
    let is_plain = |inst| match (function.data(inst).opcode, function.data(inst).attr) {
        (Opcode::TailResume, _) => resumes_in_place(role, function, inst),
        (Opcode::Control, Attr::Symbol(tag)) => !handled.contains(&tag),
        (opcode, _) => !opcode.is_exit() && effects.sends_nothing_at(code, function, inst),
    };
    runs_in_place(role) && size(function) <= MOST_COPIED && function.all_insts().all(is_plain)
}

/// A copy of a handler that takes what the tag sends, and returns what it gets back.
fn as_function(module: &mut Module, handler: NestedId, tag: Symbol) -> Function {
    let SymbolKind::Tag { signature } = module.symbol(tag).kind else { unreachable!("it is verified") };
    let exchange = module.signature(signature);
    let signature = module.intern_signature(&Signature::cbx(exchange.param_types(), exchange.result_types()));
    let mut function = duplicate(module, &module.nested[handler].function.clone());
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
