//! Direct resumption: removes a prompt whose every `control` can be brought into its body by inlining.
//!
//! There the continuation is in sight. The handler is inlined at the `control`, and to resume is to jump on,
//! or in other than tail position, to call a function that is the rest of the body.
//!
//! ```text
//! prompt {                          fun %rest(%y: i64) -> i64 { … }
//!   %y = control !ask()             %r = call %rest(1)
//!   …                               %s = add i64 %r, 1
//! } handle !ask(%k) {
//!   %r = resume %k(1)
//!   %s = add i64 %r, 1
//! }
//! ```
//!
//! A handler may only resume its continuation, and unless the prompt is `multi`, at most once. There is no
//! barrier between the prompt and such a `control`, so no trap is lost.

use super::redirection::{Closure, call_closure, target};
use super::tree::{Tree, duplicate};
use super::{Budget, handled_tags, is_frameless, remove_prompt, size, unkeyed_prompts};
use crate::control::Effects;
use crate::nest::{Code, Fun, Nest};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use xlower_ir::{
    Block, Builder, Cfg, Function, Inst, Module, Opcode, Promises, Replacements, Role, Signature, Symbol,
    Value,
};
use xlower_opt::inline::splice;
use xlower_opt::redefine::{Redefinitions, home};

/// The most instructions of a body with all that is inlined in it. Each `control` may need a copy of that.
const MOST_INSTS: usize = 400;
const MOST_CONTROLS: usize = 8;
/// The most values that the rest of a body takes.
const MOST_LIVE: usize = 64;

pub fn resume_directly(module: &mut Module, budget: &mut Budget) -> bool {
    if module.nested.values().all(|nested| nested.role == Role::Function) {
        return false;
    }
    let (nests, effects) = (super::modest_nests(module), Effects::new(module));
    let original = |nest| Some((Nest::root(nest), Tree::of_root(module, nest, MOST_INSTS)?));
    let originals: FxHashMap<Symbol, Tree> = nests.iter().filter_map(original).collect();
    let mut chosen = Vec::new();
    for nest in &nests {
        // A prompt inside one that goes waits for another run. Those further in come first.
        let mut changing = FxHashSet::default();
        for (fun, node) in nest.funs.iter().rev() {
            if node.children.iter().any(|child| changing.contains(child)) {
                changing.insert(fun);
            }
            for prompt in unkeyed_prompts(node.code.get(module)) {
                if !nest.parts(fun, node.code.get(module), prompt).any(|part| changing.contains(&part))
                    && let Some(survey) = Survey::of(module, nest, fun, prompt, &effects, &originals)
                    && budget.spend(survey.size * (1 + survey.controls))
                {
                    chosen.push((node.code, node.role, prompt, survey.inlined));
                    changing.insert(fun);
                }
            }
        }
    }
    let mut has_changed = false;
    for (code, role, prompt, inlined) in chosen {
        let originals = |call| inlined.get(&call).map(|&symbol| (symbol, &originals[&symbol]));
        has_changed |= code.edit(module, |parent, module| dissolve(module, parent, role, prompt, &originals));
    }
    crate::tidy::tidy(module);
    has_changed
}

/// Follows all that a prompt's body may send to it.
struct Survey<'a> {
    module: &'a Module,
    effects: &'a Effects,
    originals: &'a FxHashMap<Symbol, Tree>,
    /// The size of each tag's handler.
    handlers: FxHashMap<Symbol, usize>,
    /// The calls to inline, and their callees. Another call of the same function may be one that sends nothing.
    inlined: FxHashMap<(Code, Inst), Symbol>,
    size: usize,
    controls: usize,
}

impl<'a> Survey<'a> {
    fn of(
        module: &'a Module,
        nest: &Nest,
        fun: Fun,
        prompt: Inst,
        effects: &'a Effects,
        originals: &'a FxHashMap<Symbol, Tree>,
    ) -> Option<Survey<'a>> {
        let function = nest[fun].code.get(module);
        let parts: Vec<Fun> = nest.parts(fun, function, prompt).collect();
        let is_multi = nest[parts[0]].role == Role::Body { multi: true };
        let handler = |(tag, &part): (Symbol, &Fun)| {
            resumes_plainly(module, effects, nest[part].code, is_multi)
                .then_some((tag, small_tree(module, nest, part)?.size()))
        };
        let handlers = handled_tags(module, function, prompt)
            .into_iter()
            .zip(&parts[1..])
            .map(handler)
            .collect::<Option<_>>()?;
        let mut survey = Survey {
            module,
            effects,
            originals,
            handlers,
            inlined: FxHashMap::default(),
            size: 0,
            controls: 0,
        };
        survey.visit(nest[parts[0]].code, &small_tree(module, nest, parts[0])?)?;
        (survey.controls > 0).then_some(survey)
    }

    /// A recursive function is counted again and again, until it is too much.
    fn visit(&mut self, code: Code, tree: &Tree) -> Option<()> {
        let function = &tree.function;
        self.size += tree.size();
        // A variable that becomes an argument has no address any more.
        let takes_address = |function: &&Function| {
            function.all_insts().any(|inst| function.data(inst).opcode == Opcode::AddressOf)
        };
        if self.size > MOST_INSTS
            || !is_frameless(self.module, function)
            || tree.functions(&|_| true).iter().any(takes_address)
        {
            return None;
        }
        for inst in function.all_insts() {
            if !self.handlers.keys().any(|&tag| self.effects.may_send_at(code, function, inst, tag)) {
                continue;
            }
            match target(function, inst)? {
                tag if let Some(size) = self.handlers.get(&tag) => {
                    (self.size, self.controls) = (self.size + size, self.controls + 1)
                }
                callee if code == Code::Top(callee) && function.data(inst).opcode == Opcode::TailCall => {}
                callee => {
                    self.inlined.insert((code, inst), callee);
                    self.visit(Code::Top(callee), self.originals.get(&callee)?)?;
                }
            }
        }
        (self.size <= MOST_INSTS && self.controls <= MOST_CONTROLS).then_some(())
    }
}

fn small_tree(module: &Module, nest: &Nest, fun: Fun) -> Option<Tree> {
    let (mut work, mut total) = (vec![fun], 0);
    while let Some(fun) = work.pop().filter(|_| total <= MOST_INSTS) {
        total += size(nest[fun].code.get(module));
        work.extend(&nest[fun].children);
    }
    (total <= MOST_INSTS).then(|| Tree::new(module, nest, fun))
}

fn is_resumption(handler: &Function, inst: Inst) -> bool {
    matches!(handler.data(inst).opcode, Opcode::Resume | Opcode::TailResume)
        && handler.args(inst)[0] == handler.params(handler.entry())[0]
}

/// Whether a handler does nothing with its continuation but resume it, as often as it may.
fn resumes_plainly(module: &Module, effects: &Effects, code: Code, is_multi: bool) -> bool {
    let handler = code.get(module);
    let continuation = handler.params(handler.entry())[0];
    let other_args = |inst| &handler.args(inst)[usize::from(is_resumption(handler, inst))..];
    let passed = handler.blocks().flat_map(|block| handler.edges(block)).map(|&edge| handler.edge_args(edge));
    if !is_frameless(module, handler)
        || handler.all_insts().map(other_args).chain(passed).any(|args| args.contains(&continuation))
    {
        return false;
    }
    // After these, another resumption would be the second.
    let is_last_chance = |&block: &Block| {
        let last = handler.terminator(block);
        !is_multi && (is_resumption(handler, last) || effects.may_return_twice(code, handler, last))
    };
    let onward = |block| handler.edges(block).iter().map(|edge| edge.target);
    let (mut work, mut seen): (Vec<Block>, _) =
        (handler.blocks().filter(is_last_chance).flat_map(onward).collect(), FxHashSet::default());
    while let Some(block) = work.pop() {
        if is_resumption(handler, handler.terminator(block)) {
            return false;
        }
        work.extend(onward(block).filter(|&target| seen.insert(target)));
    }
    true
}

/// A `control`, and what follows it.
struct Site {
    control: Inst,
    /// The position of its handler among the prompt's parts.
    part: usize,
    /// It takes just what the `control` gets back.
    rest: Block,
    live: Vec<Value>,
}

/// Returns whether the prompt has gone.
fn dissolve<'a>(
    module: &mut Module,
    parent: &mut Function,
    role: Role,
    prompt: Inst,
    originals: &dyn Fn((Code, Inst)) -> Option<(Symbol, &'a Tree)>,
) -> bool {
    let parts: Vec<_> = parent.prompt_parts(prompt).collect();
    let definitions: Vec<Inst> =
        parent.args(prompt)[1..].iter().filter_map(|&part| parent.def_inst(part)).collect();
    let mut body = module.nested[parts[0]].function.clone();
    inline_senders(module, Code::Nested(parts[0]), &mut body, originals);
    let sites = sites(&mut body, &handled_tags(module, parent, prompt));
    if sites.iter().any(|site| site.live.len() + body.params(site.rest).len() > MOST_LIVE) {
        return false;
    }

    // The body comes to capture what the handlers did, and each function that is a rest of it.
    let (mut captured, mut rests) = (parent.args(definitions[0]).to_vec(), Vec::new());
    for site in sites {
        let mut capture = |body: &mut Function, value, ty| {
            captured.push(value);
            body.append_param(body.entry(), ty)
        };
        let original = module.nested[parts[site.part]].function.clone();
        let handler = duplicate(module, &original);
        let captures = parent.args(definitions[site.part]).iter().zip(module.split_params(&handler).1);
        let captures: Vec<Value> =
            captures.map(|(&value, &own)| capture(&mut body, value, handler.value_type(own))).collect();
        let resumptions = inline_handler(&mut body, &site, &handler, &captures);
        if resumptions.is_empty() {
            continue;
        }
        let params = body.params(site.rest).iter().chain(&site.live).map(|&value| body.value_type(value));
        let signature = Signature::cbx(params, module.signature(body.signature()).result_types());
        let signature = module.intern_signature(&signature);
        let rest = Closure::declare(module, &mut Builder::before(parent, definitions[0]), signature, "rest");
        let closure = capture(&mut body, rest.value, rest.ty);
        for resumption in resumptions {
            let args = [&body.args(resumption)[1..], &site.live].concat();
            call_closure(&mut body, resumption, Opcode::Apply, Promises::empty(), closure, &args);
        }
        rests.push((rest, signature, site));
    }
    for (rest, signature, site) in rests {
        let mut function = duplicate(module, &body);
        start_at(&mut function, &site);
        function.move_to(parent.symbol(), signature);
        rest.define(module, parent, function, &captured);
    }
    parent.rewrite_inst(definitions[0], parent.data(definitions[0]), &captured);
    module.nested[parts[0]].function = body;
    remove_prompt(module, parent, role, prompt);
    true
}

fn inline_senders<'a>(
    module: &mut Module,
    code: Code,
    body: &mut Function,
    originals: &dyn Fn((Code, Inst)) -> Option<(Symbol, &'a Tree)>,
) {
    // Each block, with the terminator that its own is a copy of.
    let mut blocks: Vec<_> = body.blocks().map(|block| (block, (code, body.terminator(block)))).collect();
    while let Some((block, original)) = blocks.pop() {
        let Some((symbol, tree)) = originals(original) else { continue };
        let callee = tree.clone().plant(module, body.symbol());
        let starts_over =
            |last| callee.data(last).opcode == Opcode::TailCall && target(&callee, last) == Some(symbol);
        let copies = splice(module, body, body.terminator(block), &callee, &[], starts_over);
        blocks.extend(copies.into_iter().zip(callee.terminators().map(|last| (Code::Top(symbol), last))));
    }
    xlower_opt::remove_unreachable::run(body);
}

fn sites(body: &mut Function, tags: &[Symbol]) -> Vec<Site> {
    let mut sites = Vec::new();
    for block in body.blocks().collect::<Vec<_>>() {
        let control = body.terminator(block);
        if let Some(position) = tags.iter().position(|&tag| target(body, control) == Some(tag)) {
            sites.push(Site {
                control,
                part: 1 + position,
                rest: body.split_edge(block, 0),
                live: Vec::new(),
            });
        }
    }
    // Each use makes its value live in the blocks on the way back to its definition.
    let (cfg, mut live) = (Cfg::new(body), BTreeSet::new());
    for block in body.blocks() {
        let passed = body.edges(block).iter().flat_map(|&edge| body.edge_args(edge));
        for &value in body.insts(block).flat_map(|inst| body.args(inst)).chain(passed) {
            let Some(home) = home(body, value).filter(|_| !body.params(body.entry()).contains(&value)) else {
                continue;
            };
            let mut work = vec![block];
            while let Some(block) = work.pop() {
                if block != home && live.insert((block, value)) {
                    work.extend(cfg.preds(block));
                }
            }
        }
    }
    for site in &mut sites {
        site.live = live.iter().filter(|&&(block, _)| block == site.rest).map(|&(_, value)| value).collect();
    }
    sites
}

/// Gives the resumptions that are not in tail position. The others jump on.
fn inline_handler(body: &mut Function, site: &Site, handler: &Function, captures: &[Value]) -> Vec<Inst> {
    let block = body.block_of(site.control).expect("it is in the function");
    // The key, which is null, stands for the continuation.
    let (args, copies) = (body.args(site.control).to_vec(), body.absorb(handler, captures, block));
    body.redirect_block(block, copies[0], &args);
    let mut resumptions = Vec::new();
    for (original, copy) in handler.blocks().zip(copies) {
        let last = body.terminator(copy);
        match (is_resumption(handler, handler.terminator(original)), body.data(last).opcode) {
            (true, Opcode::TailResume) => {
                let values = body.args(last)[1..].to_vec();
                body.redirect_block(copy, site.rest, &values);
            }
            (true, _) => resumptions.push(last),
            (false, _) => {}
        }
    }
    resumptions
}

/// Makes a copy of the body take what is live at the site, ahead of its captures, and go on from there.
fn start_at(function: &mut Function, site: &Site) {
    let entry = function.entry();
    let captures = function.params(entry).to_vec();
    function.split_block(function.first_inst(entry).expect("a block is not empty"));
    let results = function.params(site.rest).to_vec();
    let mut add_params = |like: &[Value]| -> Vec<Value> {
        let add = |&value: &Value| {
            let param = function.append_param(entry, function.value_type(value));
            function.set_value_name(param, function.name_of(value));
            param
        };
        like.iter().map(add).collect()
    };
    let (results, live, new_captures) = (add_params(&results), add_params(&site.live), add_params(&captures));
    Builder::at_end(function, entry, function.block_loc(entry)).jump(site.rest, &results);
    let (mut replacements, mut redefinitions) = (Replacements::default(), Redefinitions::default());
    captures.iter().zip(new_captures).for_each(|(&old, new)| replacements.insert(old, new));
    replacements.apply(function);
    function.retain_params(|param| !captures.contains(&param));
    site.live.iter().zip(live).for_each(|(&value, param)| redefinitions.add(value, entry, param));
    redefinitions.apply(function);
}
