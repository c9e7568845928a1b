//! Infers which calls a continuation may be captured across, and which of those may return twice.
//!
//! The *effect* of a function is the set of tags that it may send past its own prompts. It is the least
//! solution of a graph whose nodes are functions, prompts, and all the closures or continuations of one
//! signature. A set is one word, so each edge is taken a bounded number of times. What a tag does to the
//! calls that it passes then follows from all its handlers: an in-place one runs on top of them, so
//! what that sends passes them too.
//!
//! A closure or continuation of unknown origin is one of this module's, unless the module is *open*: unless
//! a reference can pass between it and another. C signatures have none, so that takes a symbol that is not
//! local, raw memory, or the reference's bits.

use crate::nest::{self, Code, Nest};
use rustc_hash::FxHashMap;
use xlower_ir::entity::PrimaryMap;
use xlower_ir::{
    Attr, Body, Convention, Function, HandlerKind, Inst, InstData, Linkage, Literal, Module, Opcode, Place,
    Promises, Role, Signature, Symbol, SymbolKind, Type,
};

pub fn infer_control(module: &mut Module) {
    let effects = Effects::new(module);
    for calls in effects.calls.chunk_by(|first, second| first.0 == second.0) {
        calls[0].0.edit(module, |function, _| {
            for &(_, call, node) in calls {
                let data = function.data(call);
                let kept = (effects.promises(effects.nodes[node].sends) | data.promises).with_implied();
                let strongest =
                    if kept.contains(Promises::NOCONTROL) { kept - Promises::ONESHOT } else { kept };
                function.set_data(call, InstData { promises: strongest, ..data });
            }
        });
    }
}

/// A set of tags, by bit. The low bits stand for more than one tag, so no prompt removes them.
type Sends = u64;

/// Not a tag: a prompt, a handler or other code that is not called in the usual way may run.
const INTERRUPTS: Sends = 1;
/// Whatever another module may send, and the same under a promise of `oneshot`.
const FOREIGN: Sends = 2;
const FOREIGN_ONESHOT: Sends = 4;
/// Not a tag: C runs, and may call back. No continuation is captured across that.
const CALLS_C: Sends = 8;
/// Whatever is sent under a promise of `nocontrol`.
const UNTOLD: Sends = 16;
/// Every tag for which there is no bit left.
const OTHERS: Sends = 32;

xlower_ir::id_types! {
    NodeId "node";
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Function(Code),
    Call(Code, Inst),
    Closures(Signature),
    Continuations(Signature),
    /// The C functions of this module.
    Callbacks,
    Just(Sends),
}

#[derive(Default)]
struct Node {
    sends: Sends,
    /// The nodes that send what this one does, or as much of it as passes.
    dependents: Vec<(NodeId, Filter)>,
}

#[derive(Clone, Copy)]
enum Filter {
    Only(Sends),
    Oneshot,
    NoControl,
}

const EVERYTHING: Filter = Filter::Only(Sends::MAX);

pub struct Effects {
    nodes: PrimaryMap<NodeId, Node>,
    by_key: FxHashMap<Key, NodeId>,
    /// By tag, and by whether it is sent with a key.
    bits: FxHashMap<(Symbol, bool), Sends>,
    /// What each bit leaves true of the calls that it passes.
    kept: [Promises; Sends::BITS as usize],
    calls: Vec<(Code, Inst, NodeId)>,
    is_open: bool,
}

impl Effects {
    pub fn new(module: &Module) -> Effects {
        let nests = nest::all(module);
        let all = || nests.iter().flat_map(|nest| nest.funs.values());
        let mut effects = Effects {
            nodes: PrimaryMap::new(),
            by_key: FxHashMap::default(),
            bits: FxHashMap::default(),
            kept: [Promises::CONTROL; _],
            calls: Vec::new(),
            is_open: shares_symbols(module)
                || all().any(|node| reaches_outside(module, node.code.get(module))),
        };
        nests.iter().for_each(|nest| effects.add_nest(module, nest));
        effects.solve();
        effects.weigh_tags(module, &nests);
        effects
    }

    /// Whether anything but calls and returns may happen while the function runs.
    pub fn is_interrupted(&self, code: Code) -> bool {
        self.sent_by(code) & INTERRUPTS != 0
    }

    /// Whether a `control` of the tag may get out of the function, with or without a key.
    pub fn may_send(&self, code: Code, tag: Symbol) -> bool {
        self.with_callbacks(self.sent_by(code)) & self.standing_for(tag) != 0
    }

    /// The same for one instruction of the function.
    pub fn may_send_at(&self, code: Code, function: &Function, inst: Inst, tag: Symbol) -> bool {
        self.with_callbacks(self.sent_at(code, function, inst)) & self.standing_for(tag) != 0
    }

    pub fn sends_nothing_at(&self, code: Code, function: &Function, inst: Inst) -> bool {
        self.with_callbacks(self.sent_at(code, function, inst)) & !(INTERRUPTS | CALLS_C) == 0
    }

    pub fn may_return_twice(&self, code: Code, function: &Function, inst: Inst) -> bool {
        self.promises(self.sent_at(code, function, inst)).is_empty()
    }

    fn sent_at(&self, code: Code, function: &Function, inst: Inst) -> Sends {
        match function.data(inst).opcode {
            Opcode::CCall | Opcode::Asm | Opcode::Halt => CALLS_C,
            _ => self.by_key.get(&Key::Call(code, inst)).map_or(0, |&node| self.nodes[node].sends),
        }
    }

    fn with_callbacks(&self, sent: Sends) -> Sends {
        match sent & CALLS_C != 0 {
            false => sent,
            // C may call another module's C function, which may call anything.
            true if self.is_open => sent | FOREIGN,
            true => sent | self.by_key.get(&Key::Callbacks).map_or(0, |&node| self.nodes[node].sends),
        }
    }

    fn standing_for(&self, tag: Symbol) -> Sends {
        let own = [false, true].into_iter().filter_map(|is_keyed| self.bits.get(&(tag, is_keyed)));
        own.fold(FOREIGN | FOREIGN_ONESHOT | UNTOLD, |all, bit| all | bit)
    }

    fn sent_by(&self, code: Code) -> Sends {
        self.by_key.get(&Key::Function(code)).map_or(0, |&node| self.nodes[node].sends)
    }

    fn promises(&self, sends: Sends) -> Promises {
        bits_of(sends).fold(Promises::CONTROL, |kept, bit| kept & self.kept[bit])
    }

    fn node(&mut self, key: Key) -> NodeId {
        let sends = match key {
            Key::Just(sends) => sends,
            Key::Closures(_) | Key::Continuations(_) if self.is_open => FOREIGN | INTERRUPTS,
            Key::Continuations(_) => INTERRUPTS,
            _ => 0,
        };
        *self.by_key.entry(key).or_insert_with(|| self.nodes.push(Node { sends, ..Node::default() }))
    }

    fn flow(&mut self, from: Key, to: NodeId, filter: Filter) {
        let from = self.node(from);
        self.nodes[from].dependents.push((to, filter));
    }

    fn bit(&mut self, tag: Symbol, is_keyed: bool) -> Sends {
        let next = OTHERS.checked_shl(1 + self.bits.len() as u32).filter(|&bit| bit != 0);
        *self.bits.entry((tag, is_keyed)).or_insert(next.unwrap_or(OTHERS))
    }

    fn add_nest(&mut self, module: &Module, nest: &Nest) {
        for (fun, node) in &nest.funs {
            let (function, own) = (node.code.get(module), self.node(Key::Function(node.code)));
            if module.signature(function.signature()).convention == Convention::C {
                let callbacks = self.node(Key::Callbacks);
                self.nodes[own].dependents.push((callbacks, EVERYTHING));
            }
            if node.used_as_value.is_some() {
                let closures = self.node(Key::Closures(module.signature(function.signature()).erased()));
                self.nodes[own].dependents.push((closures, EVERYTHING));
            }
            for inst in function.all_insts() {
                let (data, signature) =
                    (function.data(inst), || module.callee_signature(function.data(inst).attr));
                let erased = || signature().expect("it is verified").erased();
                let source = match (data.opcode, data.attr) {
                    // A callback may send, or trap and be given up by its host.
                    (Opcode::CCall | Opcode::Asm | Opcode::Halt, _) => {
                        self.nodes[own].sends |= INTERRUPTS | CALLS_C;
                        continue;
                    }
                    (Opcode::Closure, Attr::Symbol(symbol)) => {
                        let closures = self.node(Key::Closures(erased()));
                        self.flow(callee_key(module, symbol), closures, EVERYTHING);
                        continue;
                    }
                    (Opcode::Call | Opcode::TailCall, Attr::Symbol(symbol)) => {
                        self.node(callee_key(module, symbol))
                    }
                    (Opcode::Call | Opcode::TailCall, _) => self.node(Key::Just(FOREIGN | INTERRUPTS)),
                    (Opcode::Apply | Opcode::TailApply, _) => match nest.callee(fun, function, inst) {
                        Some(callee) => self.node(Key::Function(nest[callee].code)),
                        None => self.node(Key::Closures(erased())),
                    },
                    (Opcode::TailResume, _) if resumes_in_place(node.role, function, inst) => {
                        self.node(Key::Just(0))
                    }
                    (Opcode::Resume | Opcode::TailResume, _) => self.node(Key::Continuations(erased())),
                    (Opcode::Control, Attr::Symbol(tag)) => {
                        let bit = self.bit(tag, has_key(function, inst));
                        self.node(Key::Just(bit | INTERRUPTS))
                    }
                    (Opcode::Prompt, _) => self.add_prompt(module, function, inst),
                    _ => continue,
                };
                let promised =
                    data.promises | signature().map_or(Promises::empty(), |signature| signature.promises);
                let filter = match promised {
                    _ if promised.contains(Promises::NOCONTROL) => Filter::NoControl,
                    _ if promised.contains(Promises::ONESHOT) => Filter::Oneshot,
                    _ => EVERYTHING,
                };
                let call = self.node(Key::Call(node.code, inst));
                self.nodes[call].dependents.push((own, EVERYTHING));
                self.nodes[source].dependents.push((call, filter));
                self.calls.push((node.code, inst, call));
            }
        }
    }

    fn add_prompt(&mut self, module: &Module, function: &Function, inst: Inst) -> NodeId {
        let (prompt, mut handled) = (self.nodes.push(Node { sends: INTERRUPTS, ..Node::default() }), 0);
        let mut parts = function.prompt_parts(inst);
        let body = parts.next().expect("a prompt has a body");
        for id in parts {
            let handler = &module.nested[id];
            let Role::Handler { tag, kind } = handler.role else { unreachable!("the rest are handlers") };
            self.flow(Key::Function(Code::Nested(id)), prompt, EVERYTHING);
            handled |= if has_key(function, inst) { 0 } else { self.bit(tag, false) & !OTHERS };
            if kind == Some(HandlerKind::Capture) {
                let continuation = module.signature(handler.function.signature()).params[0].value_type();
                let signature = module.callee_signature(Attr::Type(continuation)).expect("it is verified");
                let continuations = self.node(Key::Continuations(signature.erased()));
                self.nodes[prompt].dependents.push((continuations, EVERYTHING));
            }
        }
        self.flow(Key::Function(Code::Nested(body)), prompt, Filter::Only(!handled));
        prompt
    }

    fn solve(&mut self) {
        let mut work: Vec<NodeId> = self.nodes.keys().filter(|&node| self.nodes[node].sends != 0).collect();
        while let Some(node) = work.pop() {
            let sends = self.nodes[node].sends;
            for index in 0..self.nodes[node].dependents.len() {
                let (dependent, filter) = self.nodes[node].dependents[index];
                let passed = match filter {
                    Filter::Only(allowed) => sends & allowed,
                    Filter::Oneshot if sends & FOREIGN != 0 => sends & !FOREIGN | FOREIGN_ONESHOT,
                    Filter::Oneshot => sends,
                    Filter::NoControl if sends & !(INTERRUPTS | CALLS_C) != 0 => {
                        sends & (INTERRUPTS | CALLS_C) | UNTOLD
                    }
                    Filter::NoControl => sends,
                };
                if passed & !self.nodes[dependent].sends != 0 {
                    self.nodes[dependent].sends |= passed;
                    work.push(dependent);
                }
            }
        }
    }

    fn weigh_tags(&mut self, module: &Module, nests: &[Nest]) {
        self.restrict(FOREIGN, Promises::empty());
        self.restrict(FOREIGN_ONESHOT, Promises::ONESHOT);
        let shared = self.bits.iter().filter(|((tag, _), _)| module.symbol(*tag).linkage != Linkage::Local);
        self.restrict(shared.fold(0, |all, (_, bit)| all | bit), Promises::empty());

        // By bit: what the in-place handlers of its tags send.
        let mut passed_on = [0; Sends::BITS as usize];
        for function in nests.iter().flat_map(|nest| nest.funs.values()).map(|node| node.code.get(module)) {
            for prompt in function.all_insts().filter(|&inst| function.data(inst).opcode == Opcode::Prompt) {
                let is_multi = function
                    .prompt_parts(prompt)
                    .any(|id| module.nested[id].role == Role::Body { multi: true });
                for id in function.prompt_parts(prompt) {
                    let Role::Handler { tag, kind } = module.nested[id].role else { continue };
                    let bits = [false, true].iter().filter_map(|&is_keyed| self.bits.get(&(tag, is_keyed)));
                    let bits = bits.fold(0, |all, bit| all | bit);
                    match kind.expect("the kinds are written down") {
                        HandlerKind::Abort => {}
                        HandlerKind::InPlace => {
                            bits_of(bits).for_each(|bit| passed_on[bit] |= self.sent_by(Code::Nested(id)))
                        }
                        HandlerKind::Capture => {
                            _ = self
                                .restrict(bits, if is_multi { Promises::empty() } else { Promises::ONESHOT })
                        }
                    }
                }
            }
        }
        while passed_on
            .iter()
            .enumerate()
            .any(|(bit, &sends)| sends != 0 && self.restrict(1 << bit, self.promises(sends)))
        {}
    }

    /// Returns whether that was news.
    fn restrict(&mut self, sends: Sends, to: Promises) -> bool {
        let before = self.kept;
        bits_of(sends).for_each(|bit| self.kept[bit] &= to);
        self.kept != before
    }
}

fn bits_of(sends: Sends) -> impl Iterator<Item = usize> {
    let without_lowest = |&rest: &Sends| Some(rest & rest.wrapping_sub(1));
    std::iter::successors(Some(sends), without_lowest)
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

pub fn has_key(function: &Function, inst: Inst) -> bool {
    function.bits(function.args(inst)[0]) != Some(0)
}

/// For a `tail_resume`: whether it only hands values back to the `control` that is waiting below.
pub fn resumes_in_place(role: Role, function: &Function, inst: Inst) -> bool {
    matches!(role, Role::Handler { kind: Some(HandlerKind::InPlace), .. })
        && function.args(inst)[0] == function.params(function.entry())[0]
}

/// The function that a symbol names, unless the linker may give it another.
pub fn defined_here(module: &Module, symbol: Symbol) -> Option<Code> {
    module.definition(symbol).map(|_| Code::Top(symbol))
}

fn callee_key(module: &Module, symbol: Symbol) -> Key {
    defined_here(module, symbol).map_or(Key::Just(FOREIGN | INTERRUPTS), Key::Function)
}

fn is_cbx_function(module: &Module, symbol: Symbol) -> bool {
    module.symbol(symbol).signature().is_some_and(|id| module.signature(id).convention == Convention::Cbx)
}

/// Whether a reference can come from another module by a symbol, or data can make a closure by hand.
fn shares_symbols(module: &Module) -> bool {
    let is_code = |literal: &Literal| match *literal {
        Literal::Address { place: Place::Symbol(symbol), .. }
        | Literal::Distance { to: Place::Symbol(symbol), .. } => {
            is_cbx_function(module, symbol)
                || !module.symbol(symbol).is_defined() && module.symbol(symbol).signature().is_none()
        }
        _ => false,
    };
    module.symbols().any(|(symbol, data)| {
        let passes_references = matches!(data.kind, SymbolKind::Tag { .. } | SymbolKind::Global)
            || data.object_tag.is_some()
            || is_cbx_function(module, symbol);
        passes_references && data.linkage != Linkage::Local
            || matches!(&data.body, Body::Data(data) if data.init.any(&is_code))
    })
}

/// Whether an instruction takes a reference or Cbx code out of the module's sight, or brings one in.
fn reaches_outside(module: &Module, function: &Function) -> bool {
    function.all_insts().any(|inst| {
        let InstData { opcode, ty, attr, .. } = function.data(inst);
        match (opcode, attr) {
            (Opcode::Address, Attr::Symbol(symbol)) => is_cbx_function(module, symbol),
            (Opcode::StaticRef, Attr::Symbol(symbol)) => !module.symbol(symbol).is_defined(),
            (Opcode::Call | Opcode::TailCall, Attr::Signature(_)) | (Opcode::MakeRoot, _) => true,
            (Opcode::Bitcast, Attr::From(from)) => [from, ty].contains(&Type::Ref),
            (Opcode::EnterFrame, Attr::Layout(layout)) => module.layouts.holds_references(layout),
            (Opcode::Asm, _) => {
                let values = function.args(inst).iter().copied().chain(function.results(inst));
                values.map(|value| function.ty(value)).any(|ty| ty == Type::Ref)
            }
            _ => {
                ty == Type::Ref && function.address(inst).is_some_and(|at| function.ty(at.base) == Type::Ptr)
            }
        }
    })
}
