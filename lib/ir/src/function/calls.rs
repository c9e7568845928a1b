//! Moving calls into and out of tail position.

use super::{Block, Function, Inst, Likelihood, Value};
use crate::{Builder, InstData, Module, Opcode};

impl Function {
    /// Makes a tail call one that comes back. Its block then needs an edge.
    pub fn make_ordinary(&mut self, call: Inst, module: &Module) {
        let data = self.data(call);
        let opcode = data.opcode.out_of_tail_position().expect("it is a tail call");
        self.set_data(call, InstData { opcode, ..data });
        self.set_results(call, module.callee_signature(data.attr).expect("it is verified").result_types());
    }

    /// Makes a tail call one that goes on at `target`.
    pub fn call_then(&mut self, call: Inst, target: Block, module: &Module) {
        self.make_ordinary(call, module);
        let (block, results) = (self.block_of(call).expect("it is in the function"), self.results(call));
        self.append_edge(block, target, &results.collect::<Vec<_>>(), Likelihood::Unknown);
    }

    /// Drops the edge of a call.
    pub fn make_tail_call(&mut self, call: Inst) {
        let data = self.data(call);
        self.set_data(
            call,
            InstData { opcode: data.opcode.in_tail_position().expect("it is a call"), ..data },
        );
        self.insts[call].result_count = 0;
        self.clear_edges(self.block_of(call).expect("it is in the function"));
    }

    /// Has a terminator go on in a new block, which only returns its results.
    pub fn return_from(&mut self, call: Inst) {
        let block = self.block_of(call).expect("it is in the function");
        let results: Vec<Value> = self.results(call).collect();
        let mut build = Builder::before(self, call);
        let after = build.new_block();
        let returned =
            |&result: &Value| build.function.append_param(after, build.function.value_type(result));
        let returned: Vec<Value> = results.iter().map(returned).collect();
        build.move_to_end(after);
        build.inst(InstData::untyped(Opcode::Return), &returned);
        self.clear_edges(block);
        self.append_edge(block, after, &results, Likelihood::Unknown);
    }
}
