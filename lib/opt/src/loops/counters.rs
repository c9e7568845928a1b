//! Counters: the parameters of a loop's header to which every round adds the same.

use super::{Loop, LoopNest};
use xlower_ir::{Block, Builder, Function, Inst, InstData, Opcode, Promises, Value};

/// A loop with more blocks that go back to its header, or more edges out of one of them, is taken to have none.
const MOST_EDGES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub around: Loop,
    pub value: Value,
    pub first: Value,
    pub step: Value,
    /// The `add` that gives its next value.
    pub advance: Inst,
}

pub(super) fn find(function: &Function, nest: &LoopNest, around: Loop) -> Vec<Counter> {
    let header = around.header;
    let is_simple = nest.latches(header).count() <= MOST_EDGES
        && nest.latches(header).all(|latch| function.edges(latch).len() <= MOST_EDGES);
    if !is_simple {
        return Vec::new();
    }
    let counter = |(position, (&value, &first)): (usize, (&Value, &Value))| {
        let mut passed = back_edges(function, nest, header)
            .map(|(latch, index)| function.edge_args(function.edges(latch)[index])[position]);
        let next = passed.next().filter(|&next| passed.all(|other| other == next))?;
        let advance = function.def_inst(next).filter(|&inst| function.data(inst).opcode == Opcode::Add)?;
        let step = match *function.args(advance) {
            [base, step] | [step, base] if base == value => step,
            _ => return None,
        };
        nest.is_invariant(function, header, step).then_some(Counter { around, value, first, step, advance })
    };
    let params = function.params(header).iter().zip(around.first_values(function));
    params.enumerate().filter_map(counter).collect()
}

/// By source and index.
fn back_edges(function: &Function, nest: &LoopNest, header: Block) -> impl Iterator<Item = (Block, usize)> {
    let edges = move |latch| (0..function.edges(latch).len()).map(move |index| (latch, index));
    nest.latches(header)
        .flat_map(edges)
        .filter(move |&(latch, index)| function.edges(latch)[index].target == header)
}

impl Counter {
    pub fn next(self, function: &Function) -> Value {
        function.result(self.advance)
    }

    /// Adds a counter that moves with this one. `derive` makes its first value and its step of this one's.
    pub fn add_companion(
        self,
        function: &mut Function,
        nest: &LoopNest,
        promises: Promises,
        mut derive: impl FnMut(&mut Builder, Value) -> Value,
    ) -> Counter {
        let Loop { header, preheader, .. } = self.around;
        let build = &mut Builder::before(function, function.terminator(preheader));
        let [first, step] = [self.first, self.step].map(|value| derive(build, value));
        let ty = build.function.ty(first);
        let value = build.function.append_param(header, ty);
        let add = InstData::new(Opcode::Add, ty).promising(promises);
        let advance = Builder::before(function, self.advance).inst(add, &[value, step]);
        let next = function.result(advance);
        let passed =
            back_edges(function, nest, header).map(|edge| (edge, next)).chain([((preheader, 0), first)]);
        for ((from, index), value) in passed.collect::<Vec<_>>() {
            let args = [function.edge_args(function.edges(from)[index]), &[value]].concat();
            function.redirect_edge(from, index, header, &args);
        }
        Counter { value, first, step, advance, ..self }
    }
}
