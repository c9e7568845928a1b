//! Writes out the rounds of a loop of one block, if they are few and their number is known.

use super::{Loop, LoopNest, Round, copyable_body};
use crate::cfg::edge_taken;
use crate::traits::fold;
use rustc_hash::FxHashMap;
use xlower_ir::{Function, Inst, Module, Value};

/// The most rounds, and the most instructions and parameters of all of them together.
const MOST_ROUNDS: usize = 16;
const MOST_INSTS: usize = 128;

pub fn run(function: &mut Function, module: &Module) {
    let Some((nest, loops)) = LoopNest::prepare(function, module) else { return };
    let mut has_changed = false;
    for around in
        loops.into_iter().filter(|around| nest.latches(around.header).all(|latch| latch == around.header))
    {
        let Some(body) = copyable_body(function, around.header, MOST_INSTS) else { continue };
        let Some(edges) = edges_taken(function, around, &body) else { continue };
        let (&exit, back_edges) = edges.split_last().expect("there is a round");
        for &index in back_edges {
            let round = Round::peel(function, around, &body);
            let args = round.translate(function.edge_args(function.edges(around.header)[index]));
            function.redirect_edge(around.preheader, 0, around.header, &args);
        }
        // The block itself is the last round, so later code still has its values.
        let exit = function.edges(around.header)[exit];
        let args = function.edge_args(exit).to_vec();
        function.redirect_block(around.header, exit.target, &args);
        has_changed = true;
    }
    if has_changed {
        crate::cfg::simplify(function, module);
        // An array that the counter indexed now has known offsets.
        crate::simplify::run(function, module);
        crate::aggregates::run(function, module);
    }
}

/// Runs the loop on what is constant, and gives the edge by which each round ends.
fn edges_taken(function: &Function, around: Loop, body: &[Inst]) -> Option<Vec<usize>> {
    let (header, params) = (around.header, function.params(around.header));
    let mut passed: Vec<Option<u64>> =
        around.first_values(function).iter().map(|&value| function.bits(value)).collect();
    let mut taken = Vec::new();
    while taken.len() < MOST_ROUNDS.min(MOST_INSTS / (1 + body.len() + params.len())) {
        let mut known: FxHashMap<Value, Option<u64>> = params.iter().copied().zip(passed).collect();
        let bits =
            |known: &FxHashMap<_, _>, value: &Value| function.bits(*value).or_else(|| *known.get(value)?);
        for &inst in body {
            let result = fold(function.data(inst), function.args(inst).iter().map(|arg| bits(&known, arg)));
            known.extend(function.results(inst).zip([result]));
        }
        let selector = function.args(function.terminator(header)).first().and_then(|arg| bits(&known, arg));
        taken.push(edge_taken(function, header, selector)?);
        let edge = function.edges(header)[taken[taken.len() - 1]];
        if edge.target != header {
            return Some(taken);
        }
        passed = function.edge_args(edge).iter().map(|arg| bits(&known, arg)).collect();
    }
    None
}
