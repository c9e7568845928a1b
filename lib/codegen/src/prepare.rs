//! Reshapes a function so that selection, which sees one block at a time, finds better code.

use smallvec::SmallVec;
use xlower_ir::entity::EntityRef;
use xlower_ir::{Block, Builder, Edge, Function, Inst, InstData, Opcode, Value};

#[derive(Default)]
pub struct Preparer {
    /// Saturates.
    uses: Vec<u8>,
}

impl Preparer {
    pub fn run(&mut self, function: &mut Function) {
        self.count_uses(function);
        let mut next = Some(function.entry());
        while let Some(block) = next {
            while self.split_condition(function, block) {}
            return_after_call(function, block);
            next = function.next_block(block);
        }
    }

    fn count_uses(&mut self, function: &Function) {
        self.uses.clear();
        self.uses.resize(function.value_limit(), 0);
        for block in function.blocks() {
            let args = function.insts(block).map(|inst| function.args(inst));
            let passed = function.edges(block).iter().map(|&edge| function.edge_args(edge));
            args.chain(passed)
                .flatten()
                .for_each(|value| self.uses[value.index()] = self.uses[value.index()].saturating_add(1));
        }
    }

    /// The instruction that defines `value`, if it is in `block` and nothing else uses it.
    fn private_def(&self, function: &Function, value: Value, block: Block) -> Option<Inst> {
        function
            .def_inst(value)
            .filter(|&inst| self.uses[value.index()] == 1 && function.block_of(inst) == Some(block))
    }

    /// Turns a branch on `a and b`, or on `a or b`, into two branches. Neither comparison then needs a register.
    fn split_condition(&self, function: &mut Function, block: Block) -> bool {
        let branch = function.terminator(block);
        if function.data(branch).opcode != Opcode::Branch {
            return false;
        }
        let Some(logic) = self.private_def(function, function.args(branch)[0], block) else { return false };
        let (opcode @ (Opcode::And | Opcode::Or), &[first, second]) =
            (function.data(logic).opcode, function.args(logic))
        else {
            return false;
        };
        let &[then, otherwise] = function.edges(block) else { return false };
        let rest = function.split_block(branch);
        function.erase_inst(logic);
        function.args_mut(branch)[0] = second;
        if let Some(inst) = self.private_def(function, second, block)
            && matches!(function.data(inst).opcode, Opcode::ICmp | Opcode::FCmp | Opcode::And | Opcode::Or)
        {
            function.erase_inst(inst);
            function.insert_inst(inst, branch);
        }
        let mut build = Builder::before(function, branch);
        build.move_to_end(block);
        build.inst(InstData::untyped(Opcode::Branch), &[first]);
        if opcode == Opcode::And {
            build.edge(rest, &[], then.likelihood);
            copy_edge(&mut build, otherwise);
        } else {
            copy_edge(&mut build, then);
            build.edge(rest, &[], otherwise.likelihood);
        }
        true
    }
}

fn copy_edge(build: &mut Builder, edge: Edge) {
    let args = SmallVec::<[Value; 16]>::from_slice(build.function.edge_args(edge));
    build.edge(edge.target, &args, edge.likelihood);
}

/// Returns right after a C call instead of jumping to a shared return, so that the call can be a jump.
fn return_after_call(function: &mut Function, block: Block) {
    let jump = function.terminator(block);
    let Some(call) = function.prev_inst(jump).filter(|&call| function.data(call).opcode == Opcode::CCall)
    else {
        return;
    };
    let (Opcode::Jump, &[edge]) = (function.data(jump).opcode, function.edges(block)) else { return };
    let Some(ret) =
        function.first_inst(edge.target).filter(|&ret| function.data(ret).opcode == Opcode::Return)
    else {
        return;
    };
    let passed = |value: &Value| {
        let index = function.params(edge.target).iter().position(|param| param == value);
        index.map_or(*value, |index| function.edge_args(edge)[index])
    };
    let returned: SmallVec<[Value; 2]> = function.args(ret).iter().map(passed).collect();
    if returned.is_empty() || function.results(call).eq(returned.iter().copied()) {
        function.rewrite_inst(jump, function.data(ret), &returned);
        function.clear_edges(block);
    }
}
