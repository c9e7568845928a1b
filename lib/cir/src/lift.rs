//! Lambda lifting: a known function moves to the top level, and takes what it used as further arguments.
//!
//! It must also take what the lifted functions that it calls need. Those that call each other need the
//! same, so each cycle is settled at once, after all that it calls. The limit on arguments keeps that linear.

use crate::Remarks;
use crate::escapes::Obstacle;
use crate::frames::{Linking, place_in_frames};
use crate::nest::{Fun, Nest, Origin};
use crate::rebuild::{Plan, Strategy, rebuild};
use std::collections::VecDeque;
use xlower_ir::entity::{EntityRef, SecondaryMap};
use xlower_ir::{Diagnostic, Module, Symbol};
use xlower_opt::graph::components;

const MOST_EXTRA_PARAMS: usize = 64;

/// Arguments are all that the rebuilding needs.
struct ByArguments;

impl Strategy for ByArguments {}

/// A variable that is in a frame is passed as the address of that frame.
pub fn lambda_lift(module: &mut Module, remarks: &mut Remarks) {
    for nest in place_in_frames(module, Linking::None, remarks).iter().filter(|nest| nest.funs.len() > 1) {
        let lifted = extra_params(nest, MOST_EXTRA_PARAMS, |origin| origin);
        for (fun, node) in nest.statements().filter(|&(fun, _)| lifted[fun].is_none()) {
            let outcome = format!("{} gets a heap environment", nest.describe(module, fun));
            let too_many = || format!("{outcome}: it would take over {MOST_EXTRA_PARAMS} more arguments");
            remarks.push(match node.used_as_value {
                Some(loc) => Obstacle::used_as_value(Some(fun), loc).remark(module, nest, node.loc, &outcome),
                None => Diagnostic::new(node.loc, too_many()),
            });
        }
        hoist(module, nest, lifted);
    }
}

/// Moves out of these functions each nested one that needs nothing from outside, known or not.
/// Gives the nests of all that result.
pub fn hoist_closed(module: &mut Module, roots: Vec<Symbol>) -> Vec<Nest> {
    let (mut pending, mut nests) = (VecDeque::from(roots), Vec::new());
    while let Some(root) = pending.pop_front() {
        let (nest, first_new) = (Nest::new(module, root), module.symbol_limit());
        if hoist(module, &nest, closed(&nest)) {
            pending.extend([root].into_iter().chain((first_new..module.symbol_limit()).map(Symbol::new)));
        } else {
            nests.push(nest);
        }
    }
    nests
}

fn closed(nest: &Nest) -> Lifted {
    let mut closed = Lifted::new();
    let may_be_closed =
        |fun: Fun| nest[fun].is_statement() && nest[fun].mentioned().count() == nest[fun].free.len();
    for cycle in cycles(nest, may_be_closed) {
        cycle.iter().for_each(|&fun| closed[fun] = Some(Vec::new()));
        if cycle.iter().flat_map(|&fun| nest[fun].mentioned()).any(|other| closed[other].is_none()) {
            cycle.iter().for_each(|&fun| closed[fun] = None);
        }
    }
    closed
}

/// The further parameters of each function that is to be lifted.
pub type Lifted = SecondaryMap<Fun, Option<Vec<Origin>>>;

/// Returns whether there was any.
fn hoist(module: &mut Module, nest: &Nest, mut lifted: Lifted) -> bool {
    let mut plans = SecondaryMap::<Fun, Plan>::new();
    for (fun, extra_params) in lifted.iter_mut().filter_map(|(fun, params)| Some((fun, params.take()?))) {
        plans[fun] = Plan { extra_params, is_hoisted: true, environment: None };
    }
    if !plans.is_empty() {
        rebuild(module, nest, &plans, &mut ByArguments);
    }
    !plans.is_empty()
}

/// The candidates that mention each other, each set after those that it mentions.
fn cycles(nest: &Nest, is_candidate: impl Fn(Fun) -> bool) -> Vec<Vec<Fun>> {
    let is_candidate: Vec<bool> = nest.funs.keys().map(is_candidate).collect();
    if !is_candidate.contains(&true) {
        return Vec::new();
    }
    let is_candidate = |fun: Fun| is_candidate[fun.index()];
    let mentions = nest.funs.iter().flat_map(|(fun, node)| node.mentioned().map(move |other| (fun, other)));
    let mut cycles = components(
        nest.funs.len(),
        mentions.filter(|&(fun, other)| is_candidate(fun) && is_candidate(other)),
    );
    cycles.retain(|cycle| is_candidate(cycle[0]));
    cycles
}

/// For the known functions that need at most `most`. `as_passed` says what is passed for a value.
pub fn extra_params(nest: &Nest, most: usize, as_passed: impl Fn(Origin) -> Origin) -> Lifted {
    let mut lifted = Lifted::new();
    for cycle in cycles(nest, |fun| nest[fun].is_known()) {
        cycle.iter().for_each(|&fun| lifted[fun] = Some(Vec::new()));
        let mut needed = Vec::new();
        let mut need = |origin| {
            if needed.len() <= most && !needed.contains(&origin) {
                needed.push(origin);
            }
        };
        for &origin in cycle.iter().flat_map(|&fun| &nest[fun].free) {
            match origin {
                Origin::Closure(other) if let Some(theirs) = &lifted[other] => {
                    theirs.iter().copied().for_each(&mut need)
                }
                _ => need(as_passed(origin)),
            }
        }
        cycle.iter().for_each(|&fun| lifted[fun] = (needed.len() <= most).then(|| needed.clone()));
    }
    lifted
}
