//! Removes instructions and block parameters that nothing observable depends on.
//!
//! Everything starts out dead. The operands of observable instructions are live; so are the operands
//! of a live value's instruction, and the arguments that edges pass to a live parameter. What is
//! left, such as a counter that only feeds itself, goes. Each operand is visited once.

use xlower_ir::entity::EntitySet;
use xlower_ir::{Function, Value, ValueDef};

pub fn run(function: &mut Function) {
    let live = live_values(function);
    let is_dead = |&inst: &_| {
        !function.data(inst).is_observable() && !function.results(inst).any(|result| live.contains(result))
    };
    let dead: Vec<_> = function.blocks().flat_map(|block| function.insts(block)).filter(is_dead).collect();
    dead.into_iter().for_each(|inst| function.erase_inst(inst));
    function.retain_params(|param| live.contains(param));
}

fn live_values(function: &Function) -> EntitySet<Value> {
    let incoming = Incoming::new(function);
    let mut live = EntitySet::with_capacity(function.value_limit());
    let mut work = roots(function);
    while let Some(value) = work.pop() {
        if !live.insert(value) {
            continue;
        }
        match function.def(value) {
            ValueDef::Result(inst) if !function.data(inst).is_observable() => {
                work.extend(function.args(inst))
            }
            ValueDef::Param(_) => work.extend(incoming.arguments(value)),
            _ => {}
        }
    }
    live
}

/// Signatures fix the function's parameters, and those that receive a call's results.
fn roots(function: &Function) -> Vec<Value> {
    let mut roots = function.params(function.entry()).to_vec();
    for block in function.blocks() {
        for inst in function.insts(block).filter(|&inst| function.data(inst).is_observable()) {
            roots.extend(function.args(inst));
        }
        let result_count = function.results(function.terminator(block)).len();
        for edge in function.edges(block) {
            roots.extend(&function.params(edge.target)[..result_count]);
        }
    }
    roots
}

/// For each block parameter, the arguments that edges pass to it.
struct Incoming {
    /// Sorted by parameter.
    pairs: Vec<(Value, Value)>,
}

impl Incoming {
    fn new(function: &Function) -> Incoming {
        let edges = function.blocks().flat_map(|block| function.edges(block));
        let passed =
            edges.flat_map(|&edge| function.params(edge.target).iter().zip(function.edge_args(edge)));
        let mut pairs: Vec<_> = passed.map(|(&param, &argument)| (param, argument)).collect();
        pairs.sort_unstable();
        Incoming { pairs }
    }

    fn arguments(&self, param: Value) -> impl Iterator<Item = Value> {
        let first = self.pairs.partition_point(|pair| pair.0 < param);
        self.pairs[first..].iter().take_while(move |pair| pair.0 == param).map(|pair| pair.1)
    }
}
