//! Lambda lifting: a known function moves to the top level, and takes what it used as further arguments.
//!
//! It must also take what the lifted functions that it calls need. Those that call each other need the
//! same, so each cycle is settled at once, after all that it calls. The limit on arguments keeps that linear.

use crate::Remarks;
use crate::escapes::Obstacle;
use crate::frames::{Linking, place_in_frames};
use crate::graph::components;
use crate::nest::{self, Fun, Nest, Origin};
use crate::rebuild::{Plan, Strategy, rebuild};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Diagnostic, Module, Role};

const MOST_EXTRA_PARAMS: usize = 64;

/// Arguments are all that the rebuilding needs.
struct ByArguments;

impl Strategy for ByArguments {}

/// A variable that is in a frame is passed as the address of that frame.
pub fn lambda_lift(module: &mut Module, remarks: &mut Remarks) {
    place_in_frames(module, Linking::None, remarks);
    hoist(module, |module, nest| {
        let lifted = extra_params(nest, MOST_EXTRA_PARAMS, |origin| origin);
        for (fun, node) in nest
            .funs
            .iter()
            .skip(1)
            .filter(|&(fun, node)| node.role == Role::Function && lifted[fun].is_none())
        {
            let outcome = format!("{} gets a heap environment", nest.describe(module, fun));
            remarks.push(match node.used_as_value {
                Some(loc) => Obstacle::used_as_value(Some(fun), loc).remark(module, nest, node.loc, &outcome),
                None => Diagnostic::new(
                    node.loc,
                    format!("{outcome}: it would take over {MOST_EXTRA_PARAMS} more arguments"),
                ),
            });
        }
        lifted
    });
}

/// Moves out each function that needs nothing from outside, known or not.
pub fn hoist_closed(module: &mut Module) {
    hoist(module, |_, nest| {
        let mut closed = Lifted::new();
        for cycle in cycles(nest, |fun| nest[fun].definition.is_some() && nest[fun].role == Role::Function) {
            cycle.iter().for_each(|&fun| closed[fun] = Some(Vec::new()));
            let is_closed =
                |&origin: &Origin| matches!(origin, Origin::Closure(other) if closed[other].is_some());
            if !cycle.iter().all(|&fun| nest[fun].free.iter().all(is_closed)) {
                cycle.iter().for_each(|&fun| closed[fun] = None);
            }
        }
        closed
    });
}

/// The further parameters of each function that is to be lifted.
pub type Lifted = SecondaryMap<Fun, Option<Vec<Origin>>>;

fn hoist(module: &mut Module, mut choose: impl FnMut(&Module, &Nest) -> Lifted) {
    for root in
        nest::roots(module).into_iter().filter(|&root| nest::has_nested(module, root)).collect::<Vec<_>>()
    {
        let nest = Nest::new(module, root);
        let (mut lifted, mut plans) = (choose(module, &nest), SecondaryMap::<Fun, Plan>::new());
        for (fun, extra_params) in lifted.iter_mut().filter_map(|(fun, params)| Some((fun, params.take()?))) {
            plans[fun] = Plan { extra_params, is_hoisted: true, environment: None };
        }
        if !plans.is_empty() {
            rebuild(module, &nest, &plans, &mut ByArguments);
        }
    }
}

/// The candidates that mention each other, each set after those that it mentions.
fn cycles(nest: &Nest, is_candidate: impl Fn(Fun) -> bool) -> Vec<Vec<Fun>> {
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
