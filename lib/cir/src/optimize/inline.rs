//! Inlines calls of known closures: of a small one anywhere, and of any that is called once and used no other
//! way. The call may be in a function nested further in, which then captures what the callee did.
//!
//! A callee's tail calls of itself become a loop. One that mentions itself otherwise stays.

use super::captures::Captures;
use super::tree::Tree;
use super::{Budget, is_frameless, runs_in_place, size};
use crate::nest::{Fun, Nest, Origin};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Builder, Function, Inst, Module, Opcode, Value};
use xlower_opt::inline::splice;

/// The most instructions, with those of its nested functions, of a small closure and of one called once.
const MOST_SMALL: usize = 24;
const MOST_SINGLE: usize = 2_000;

pub fn inline_closures(module: &mut Module) -> bool {
    let nests = super::modest_nests(module);
    let (mut budget, mut has_changed) = (Budget::new(module, &nests), false);
    for nest in nests.iter().filter(|nest| nest.funs.len() > 1) {
        // The copies are of the functions as they are now, before any of them changes.
        let copy = |(caller, call, callee)| {
            (caller, call, Tree::new(module, nest, callee), captured(module, nest, callee))
        };
        let chosen: Vec<_> = choose(module, nest, &mut budget).into_iter().map(copy).collect();
        has_changed |= !chosen.is_empty();
        let mut captures = Captures::new(nest);
        for (caller, call, tree, origins) in chosen {
            let values: Vec<Value> =
                origins.iter().map(|&origin| captures.obtain(module, caller, origin)).collect();
            let own = origins.iter().position(|&origin| origin == Origin::Closure(tree.fun));
            let callee = tree.plant(module, nest.root());
            nest[caller]
                .code
                .edit(module, |function, module| inline(module, function, call, &callee, &values, own));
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

/// Each caller, call and callee.
fn choose(module: &Module, nest: &Nest, budget: &mut Budget) -> Vec<(Fun, Inst, Fun)> {
    let (mut sizes, mut counts) = (SecondaryMap::<Fun, usize>::new(), SecondaryMap::<Fun, usize>::new());
    let (mut calls, mut must_stay) = (Vec::new(), SecondaryMap::<Fun, bool>::new());
    for (fun, node) in nest.funs.iter().rev() {
        let function = node.code.get(module);
        sizes[fun] += size(function);
        must_stay[fun] |= !is_frameless(module, function);
        if let Some(parent) = node.parent() {
            sizes[parent] += sizes[fun];
            must_stay[parent] |= node.mentioned().any(|other| other == parent);
        }
        for call in function.terminators() {
            match (nest.callee(fun, function, call), function.data(call).opcode == Opcode::TailApply) {
                (Some(callee), is_tail) if callee == fun => must_stay[fun] |= !is_tail,
                (Some(callee), is_tail) => {
                    counts[callee] += 1;
                    calls.extend((!is_tail || !runs_in_place(node.role)).then_some((fun, call, callee)));
                }
                (None, _) => {}
            }
        }
    }
    calls.retain(|&(_, _, callee)| {
        let is_single = counts[callee] == 1 && nest[callee].is_known() && sizes[callee] <= MOST_SINGLE;
        !must_stay[callee] && (is_single || sizes[callee] <= MOST_SMALL && budget.spend(sizes[callee]))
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
