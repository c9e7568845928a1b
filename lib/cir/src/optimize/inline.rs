//! Inlines calls of known closures: of a small one anywhere, and of any that is called once and used no other
//! way. The call may be in a function nested further in, which then captures what the callee did.
//!
//! A callee's tail calls of itself become a loop. One that is otherwise recursive cannot be inlined. If
//! one call in a prompt's body is its only use, it moves there, where it may be specialized on the handlers.

use super::captures::Captures;
use super::redirection::Closure;
use super::tree::Tree;
use super::{Budget, is_frameless, runs_in_place, size};
use crate::nest::{Fun, Nest, Origin};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Builder, Function, Inst, Module, Opcode, Role, Value};
use xlower_opt::graph::components;
use xlower_opt::inline::splice;

/// The most instructions, with those of its nested functions, of a small closure and of one called once.
const MOST_SMALL: usize = 24;
const MOST_SINGLE: usize = 2_000;
/// The most captures of a small closure. Each of its callers gains them.
const MOST_CAPTURES: usize = 8;

pub fn inline_closures(module: &mut Module, budget: &mut Budget) -> bool {
    let nests = super::modest_nests(module);
    let mut has_changed = false;
    for nest in nests.iter().filter(|nest| nest.funs.len() > 1) {
        // The copies are of the functions as they are now, before any of them changes.
        let copy =
            |call: Call| (call, Tree::new(module, nest, call.callee), captured(module, nest, call.callee));
        let chosen: Vec<_> = choose(module, nest, budget).into_iter().map(copy).collect();
        has_changed |= !chosen.is_empty();
        let mut captures = Captures::new(nest);
        for (Call { caller, inst, moves, .. }, tree, origins) in chosen {
            let own = origins.iter().position(|&origin| origin == Origin::Closure(tree.fun));
            let (name, callee) = (nest.stem(module, tree.fun), tree.plant(module, nest.root()));
            let mut values: Vec<Value> =
                origins.iter().map(|&origin| captures.obtain(module, caller, origin)).collect();
            nest[caller].code.edit(module, |function, module| {
                if !moves {
                    return inline(module, function, inst, &callee, &values, own);
                }
                let copy =
                    Closure::declare(module, &mut Builder::before(function, inst), callee.signature(), &name);
                own.into_iter().for_each(|own| values[own] = copy.value);
                function.args_mut(inst)[0] = copy.value;
                copy.define(module, function, callee, &values);
            });
        }
    }
    crate::tidy::tidy(module);
    has_changed
}

fn captured(module: &Module, nest: &Nest, fun: Fun) -> Vec<Origin> {
    module
        .split_params(nest[fun].code.get(module))
        .1
        .iter()
        .map(|&capture| nest.origin(fun, capture))
        .collect()
}

#[derive(Clone, Copy)]
struct Call {
    caller: Fun,
    inst: Inst,
    callee: Fun,
    /// Whether the callee is only to be defined beside the call.
    moves: bool,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    /// With its nested functions.
    size: usize,
    /// By other functions.
    calls: usize,
    /// Otherwise than by its own tail calls.
    is_recursive: bool,
    is_on_cycle: bool,
}

fn choose(module: &Module, nest: &Nest, budget: &mut Budget) -> Vec<Call> {
    let (mut calls, mut facts) = (Vec::new(), SecondaryMap::<Fun, Facts>::new());
    for (fun, node) in nest.funs.iter().rev() {
        let function = node.code.get(module);
        facts[fun].size += size(function);
        if let Some(parent) = node.parent() {
            facts[parent].size += facts[fun].size;
            facts[parent].is_recursive |= node.mentioned().any(|other| other == parent);
        }
        for inst in function.terminators() {
            let Some(callee) = nest.callee(fun, function, inst) else { continue };
            let is_tail = function.data(inst).opcode == Opcode::TailApply;
            facts[fun].is_recursive |= callee == fun && !is_tail;
            facts[callee].calls += usize::from(callee != fun);
            if callee != fun && !(is_tail && runs_in_place(node.role)) {
                calls.push(Call { caller: fun, inst, callee, moves: false });
            }
        }
    }
    let mentions = nest.funs.iter().flat_map(|(fun, node)| node.mentioned().map(move |other| (fun, other)));
    for cycle in components(nest.funs.len(), mentions).into_iter().filter(|cycle| cycle.len() > 1) {
        cycle.into_iter().for_each(|fun| facts[fun].is_on_cycle = true);
    }

    let is_frameless: SecondaryMap<Fun, bool> =
        nest.funs.iter().map(|(fun, node)| (fun, is_frameless(module, node.code.get(module)))).collect();
    calls.retain_mut(|call| {
        let (node, Facts { size, calls, is_recursive, is_on_cycle }) =
            (&nest[call.callee], facts[call.callee]);
        let is_single = calls == 1 && node.is_known() && size <= MOST_SINGLE;
        let is_small = size <= MOST_SMALL && node.free.len() <= MOST_CAPTURES && !is_on_cycle;
        if is_recursive {
            let outward = std::iter::successors(Some(call.caller), |&fun| nest[fun].parent());
            let mut between = outward.take_while(|&fun| Some(fun) != node.parent());
            call.moves = matches!(nest[call.caller].role, Role::Body { .. })
                && Some(call.caller) != node.parent()
                && between.all(|fun| fun != call.callee);
            return call.moves && is_single;
        }
        is_frameless[call.callee]
            && (is_single || is_small && budget.spend(size + node.free.len() * nest[call.caller].depth))
    });
    calls
}

/// `own` is the capture, if any, by which the callee has itself.
fn inline(
    module: &Module,
    caller: &mut Function,
    call: Inst,
    callee: &Function,
    captured: &[Value],
    own: Option<usize>,
) {
    let (captures, build) = (module.split_params(callee).1, &mut Builder::before(caller, call));
    let typed = |(&value, &capture)| build.with_type(value, callee.value_type(capture));
    let captured: Vec<Value> = captured.iter().zip(captures).map(typed).collect();
    let starts_over = |last| {
        callee.data(last).opcode == Opcode::TailApply
            && own.is_some_and(|own| callee.args(last)[0] == captures[own])
    };
    splice(module, caller, call, callee, &captured, starts_over);
}
