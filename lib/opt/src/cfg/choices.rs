//! If-conversion: a branch whose ways meet at once, after little work, becomes that work and `select`s.

use crate::traits::can_speculate;
use smallvec::SmallVec;
use xlower_ir::{Block, Builder, Cfg, Edge, Function, Likelihood, Opcode, Value};

/// The most instructions on both ways together, and the most values that are chosen.
const MOST_INSTS: usize = 2;
const MOST_CHOICES: usize = 2;

/// Returns whether any branch has gone.
pub fn run(function: &mut Function) -> bool {
    let (cfg, mut has_changed) = (Cfg::new(function), false);
    for &block in cfg.postorder() {
        has_changed |= convert(function, &cfg, block).is_some();
    }
    has_changed
}

/// The block on this way, if there is one, and the edge that reaches the meeting point.
fn way(function: &Function, cfg: &Cfg, edge: Edge) -> (Option<Block>, Edge) {
    let side = edge.target;
    let is_own =
        cfg.preds(side).len() == 1 && function.params(side).is_empty() && !function.is_address_taken(side);
    match function.data(function.terminator(side)).opcode {
        Opcode::Jump if is_own => (Some(side), function.edges(side)[0]),
        _ => (None, edge),
    }
}

fn convert(function: &mut Function, cfg: &Cfg, block: Block) -> Option<()> {
    let branch = function.terminator(block);
    let (Opcode::Branch, &[then, otherwise]) = (function.data(branch).opcode, function.edges(block)) else {
        return None;
    };
    let [(first_side, first), (second_side, second)] = [then, otherwise].map(|edge| way(function, cfg, edge));
    // A branch that is said to go one way is predicted well.
    if first.target != second.target
        || [then, otherwise].iter().any(|edge| edge.likelihood != Likelihood::Unknown)
    {
        return None;
    }
    let sides = first_side.into_iter().chain(second_side);
    let work = sides.flat_map(|side| function.insts(side)).filter(|&inst| function.next_inst(inst).is_some());
    let work: SmallVec<[_; 4]> = work.take(MOST_INSTS + 1).collect();
    let pairs: Vec<(Value, Value)> =
        function.edge_args(first).iter().copied().zip(function.edge_args(second).iter().copied()).collect();
    let choices = || pairs.iter().filter(|(a, b)| a != b);
    let is_cheap = |&inst: &_| {
        can_speculate(function, inst)
            && !function.data(inst).ty.is_float()
            && !function.data(inst).opcode.is_for_vectors()
            && function.data(inst).opcode != Opcode::Mul
    };
    if work.len() > MOST_INSTS
        || !work.iter().all(is_cheap)
        || choices().count() > MOST_CHOICES
        || choices().any(|&(a, _)| function.ty(a).is_float() || function.ty(a).is_vector())
    {
        return None;
    }

    for inst in work {
        function.erase_inst(inst);
        function.forget_position(inst);
        function.insert_inst(inst, branch);
    }
    let (condition, mut build) = (function.args(branch)[0], Builder::before(function, branch));
    let args: Vec<Value> =
        pairs.iter().map(|&(a, b)| if a == b { a } else { build.select(condition, a, b) }).collect();
    function.redirect_block(block, first.target, &args);
    Some(())
}
