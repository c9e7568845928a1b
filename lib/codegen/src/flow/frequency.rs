//! Guesses how likely each edge is, and from that how often each block runs.
//!
//! The front end's word comes first. Then: paths that end in a trap or call a cold function are
//! rare, loops go round again, and pointers and counts are seldom zero or negative.

use super::Flow;
use xlower_ir::entity::EntityRef;
use xlower_ir::{Attr, Block, Function, FunctionFlags, IntCond, Likelihood, Module, Opcode, Type};
use xlower_machine::{Loop, LoopId, MBlock};

const RARE: f32 = 1.0 / 2000.0;
const LOOP_EXIT: f32 = 1.0 / 24.0;
const UNUSUAL: f32 = 0.6;
/// Frequencies are held in this range, so that deep nests neither overflow nor vanish.
const RANGE: (f32, f32) = (1e-12, 1e20);

/// An edge is rescaled by at most this many of the loops that it leaves, which keeps deep nests linear.
const MOST_LOOPS_LEFT: u8 = 16;

/// An edge out of a loop. How often it is taken is known only once all such edges are.
struct Exit {
    target: MBlock,
    frequency: f32,
    loops_left: u8,
}

#[derive(Default)]
pub struct Estimator {
    cold: Vec<bool>,
    exits: Vec<Exit>,
    /// Each open loop, how often it is entered, and where its exits start.
    open: Vec<(LoopId, f32, usize)>,
}

impl Estimator {
    pub fn estimate(&mut self, flow: &mut Flow, module: &Module, function: &Function) {
        if flow.order.len() == 1 {
            return;
        }
        self.find_cold_blocks(flow, module, function);
        flow.order.values_mut().skip(1).for_each(|data| data.frequency = 0.0);
        for place in flow.order.keys() {
            self.weigh_edges(flow, function, place);
            self.spread(flow, function, place);
        }
    }

    fn find_cold_blocks(&mut self, flow: &Flow, module: &Module, function: &Function) {
        self.cold.clear();
        self.cold.resize(function.block_limit(), false);
        for &block in flow.cfg.postorder() {
            let edges = function.edges(block);
            let calls_cold = || {
                function.insts(block).map(|inst| function.data(inst)).any(|data| match data.attr {
                    Attr::Symbol(callee) if data.opcode != Opcode::Address => {
                        module.symbol(callee).function_flags().contains(FunctionFlags::COLD)
                    }
                    _ => false,
                })
            };
            self.cold[block.index()] = function.data(function.terminator(block)).opcode
                == Opcode::Unreachable
                || (!edges.is_empty() && edges.iter().all(|edge| self.cold[edge.target.index()]))
                || calls_cold();
        }
    }

    fn weigh_edges(&self, flow: &mut Flow, function: &Function, place: MBlock) {
        let data = flow.order[place];
        let edges = function.edges(data.block);
        if edges.len() < 2 {
            return;
        }
        let start = flow.probabilities.len();
        let unusual = unusual_edge(function, data.block);
        for (index, edge) in edges.iter().enumerate() {
            let target = flow.place_of(edge.target);
            let weight = match edge.likelihood {
                Likelihood::Likely => 1.0 / RARE,
                Likelihood::Unlikely => RARE,
                _ if self.cold[edge.target.index()] => RARE,
                _ if data.innermost_loop.expand().is_some_and(|id| !flow.loops[id].contains(target)) => {
                    LOOP_EXIT
                }
                _ if unusual == Some(index) => UNUSUAL,
                _ => 1.0,
            };
            flow.probabilities.push(weight);
        }
        let list = flow.probabilities.since(start);
        let total: f32 = flow.probabilities[list].iter().sum();
        flow.probabilities[list].iter_mut().for_each(|weight| *weight /= total);
        flow.order[place].probabilities = list;
    }

    /// Passes a block's frequency on to later blocks, so that a loop is left as often as it is entered.
    fn spread(&mut self, flow: &mut Flow, function: &Function, place: MBlock) {
        let data = &mut flow.order[place];
        if let Some(id) = data.innermost_loop.expand().filter(|&id| flow.loops[id].header == place) {
            self.open.push((id, data.frequency, self.exits.len()));
            data.frequency *= Loop::TRIPS;
        }
        data.frequency = data.frequency.clamp(RANGE.0, RANGE.1);
        let (block, frequency) = (data.block, data.frequency);
        for (index, edge) in function.edges(block).iter().enumerate() {
            self.send(
                flow,
                place,
                Exit {
                    target: flow.place_of(edge.target),
                    frequency: frequency * flow.probability(place, index),
                    loops_left: 0,
                },
            );
        }
        while let Some((_, entries, first)) = self.open.pop_if(|&mut (id, ..)| flow.loops[id].last == place) {
            let exits = self.exits.split_off(first);
            let total: f32 = exits.iter().map(|exit| exit.frequency).sum();
            // An endless loop with only rare exits does not make them common.
            let scale = (entries / total.max(RANGE.0)).min(Loop::TRIPS);
            for Exit { target, frequency, loops_left } in exits {
                self.send(
                    flow,
                    place,
                    Exit { target, frequency: frequency * scale, loops_left: loops_left + 1 },
                );
            }
        }
    }

    fn send(&mut self, flow: &mut Flow, from: MBlock, edge: Exit) {
        let leaves = self.open.last().is_some_and(|&(id, ..)| !flow.loops[id].contains(edge.target));
        if leaves && edge.loops_left < MOST_LOOPS_LEFT {
            self.exits.push(edge);
        } else if edge.target > from {
            flow.order[edge.target].frequency += edge.frequency;
        }
    }
}

/// The edge that the block's comparison makes the less likely one, if it suggests either.
fn unusual_edge(function: &Function, block: Block) -> Option<usize> {
    let branch = function.terminator(block);
    if function.data(branch).opcode != Opcode::Branch {
        return None;
    }
    let compare = function.def_inst(function.args(branch)[0])?;
    let Attr::IntCond(cond) = function.data(compare).attr else { return None };
    let is_pointer = function.data(compare).ty == Type::Ptr;
    match (cond, if is_pointer { 0 } else { function.signed(function.args(compare)[1])? }) {
        (IntCond::Eq, 0 | -1) | (IntCond::Slt, 0 | 1) => Some(0),
        (IntCond::Ne | IntCond::Sgt, 0 | -1) => Some(1),
        _ => None,
    }
}
