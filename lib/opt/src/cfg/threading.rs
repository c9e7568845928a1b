//! Sends an edge past a block when its arguments decide where that block leads.
//!
//! ```text
//! jump ^test(0)                            jump ^no
//! ^test(%x: i32):
//!   %c = icmp ne i32 %x, 0
//!   branch %c, ^yes(%x), ^no
//! ```
//!
//! The block must compute nothing but constants on that way, of which the tag of a new object is one.
//! If later blocks use its values, they get them
//! as parameters, by [redefining](crate::redefine) them.

use super::edge_taken;
use crate::objects::known_tag;
use crate::redefine::{Redefinitions, used_outside_their_blocks};
use crate::traits::fold;
use smallvec::SmallVec;
use xlower_ir::entity::EntitySet;
use xlower_ir::{Block, Cfg, Function, Module, Opcode, Value};

/// The most instructions and parameters of a block that is passed, and the most cases that are searched.
const MOST_INSTS: usize = 4;
const MOST_PARAMS: usize = 16;
const MOST_CASES: usize = 64;

/// What each value of the block that is passed would have been.
type Bindings = SmallVec<[(Value, Value); 8]>;

/// Returns whether any edge has moved.
pub fn run(function: &mut Function, module: &Module) -> bool {
    let cfg = Cfg::new(function);
    let mut outliving = used_outside_their_blocks(function);
    let (mut has_changed, mut redefinitions) = (false, Redefinitions::default());
    // What must not be passed: a loop's header, since the loop would get a second entry, and a new block.
    let mut is_kept = EntitySet::<Block>::new();
    for &block in cfg.postorder() {
        let back_edges = function.edges(block).iter().filter(|edge| cfg.is_ancestor(edge.target, block));
        back_edges.for_each(|edge| _ = is_kept.insert(edge.target));
    }
    for &from in cfg.postorder() {
        let last = function.terminator(from);
        if !matches!(function.data(last).opcode, Opcode::Jump | Opcode::Branch | Opcode::Switch) {
            continue;
        }
        for index in 0..function.edges(from).len() {
            let passed = function.edges(from)[index].target;
            if is_kept.contains(passed) || !is_small(function, passed) {
                continue;
            }
            let Some((onward, bindings)) = decide(function, module, from, index) else { continue };
            let edge = function.edges(passed)[onward];
            let args: Vec<Value> =
                function.edge_args(edge).iter().map(|&arg| bound(&bindings, arg)).collect();
            let needed: Bindings =
                bindings.into_iter().filter(|&(value, _)| outliving.contains(value)).collect();
            // Without a decision to save, it is not worth more parameters.
            if !needed.is_empty() && function.edges(passed).len() == 1 {
                continue;
            }
            function.redirect_edge(from, index, edge.target, &args);
            if !needed.is_empty() {
                // The stand-in is another block than the one that had these.
                args.iter()
                    .chain(needed.iter().map(|(_, other)| other))
                    .for_each(|&value| _ = outliving.insert(value));
                let stand_in = function.split_edge(from, index);
                is_kept.insert(stand_in);
                needed.iter().for_each(|&(value, other)| redefinitions.add(value, stand_in, other));
            }
            has_changed = true;
        }
    }
    redefinitions.apply(function);
    has_changed
}

fn is_small(function: &Function, block: Block) -> bool {
    function.insts(block).nth(MOST_INSTS).is_none()
        && function.params(block).len() <= MOST_PARAMS
        && function.edges(block).len() <= MOST_CASES
}

fn bound(bindings: &Bindings, value: Value) -> Value {
    bindings.iter().find(|binding| binding.0 == value).map_or(value, |binding| binding.1)
}

/// The edge that the target of this one is sure to leave by.
fn decide(function: &mut Function, module: &Module, from: Block, index: usize) -> Option<(usize, Bindings)> {
    let edge = function.edges(from)[index];
    let mut bindings: Bindings =
        function.params(edge.target).iter().copied().zip(function.edge_args(edge).iter().copied()).collect();
    let mut inst = function.first_inst(edge.target)?;
    loop {
        let data = function.data(inst);
        let mut operands = function.args(inst).iter().map(|&arg| function.bits(bound(&bindings, arg)));
        if data.opcode.is_terminator() {
            return Some((edge_taken(function, edge.target, operands.next().flatten())?, bindings));
        }
        let bits = match data.opcode {
            Opcode::TagOf => known_tag(module, function, bound(&bindings, function.args(inst)[0]))?.into(),
            _ => fold(data, operands)?,
        };
        let result = function.result(inst);
        bindings.push((result, function.constant(function.ty(result), bits)));
        inst = function.next_inst(inst)?;
    }
}
