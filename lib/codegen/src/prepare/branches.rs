//! Simplifies the ends of blocks, before the control flow is analyzed.

use smallvec::SmallVec;
use xlower_ir::entity::EntityRef;
use xlower_ir::{Attr, Block, Builder, Edge, Function, Inst, InstData, IntCond, Opcode, Value};

/// How many empty blocks in a row an edge is sent past, and how many values they may pass on.
const MOST_SKIPPED: usize = 3;
const MOST_FORWARDED: usize = 16;

#[derive(Default)]
pub struct BranchShaper {
    /// Saturates.
    uses: Vec<u8>,
}

impl BranchShaper {
    pub fn run(&mut self, function: &mut Function) {
        self.count_uses(function);
        let mut next = Some(function.entry());
        while let Some(block) = next {
            self.skip_empty_blocks(function, block);
            while self.split_condition(function, block) {}
            if let Some(value) = pass_compared_value(function, block) {
                self.uses[value.index()] = u8::MAX;
            }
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

    /// Sends edges past blocks that only pass their parameters on, which saves a set of copies.
    fn skip_empty_blocks(&mut self, function: &mut Function, block: Block) {
        if !matches!(
            function.data(function.terminator(block)).opcode,
            Opcode::Jump | Opcode::Branch | Opcode::Switch
        ) {
            return;
        }
        for index in 0..function.edges(block).len() {
            for _ in 0..MOST_SKIPPED {
                let edge = function.edges(block)[index];
                let Some(onward) = self.only_jump(function, edge.target) else { break };
                let args = substituted(function, edge, function.edge_args(onward));
                // The new uses stop these values from being taken as private to one instruction.
                args.iter().for_each(|arg| self.uses[arg.index()] = u8::MAX);
                function.redirect_edge(block, index, onward.target, &args);
            }
        }
    }

    /// The edge of a block that only jumps, and whose parameters are used nowhere else.
    #[inline]
    fn only_jump(&self, function: &Function, block: Block) -> Option<Edge> {
        let (Opcode::Jump, &[onward]) =
            (function.data(function.first_inst(block)?).opcode, function.edges(block))
        else {
            return None;
        };
        let (params, args) = (function.params(block), function.edge_args(onward));
        let stays_here = |param: &Value| {
            usize::from(self.uses[param.index()]) == args.iter().filter(|&arg| arg == param).count()
        };
        (args.len().max(params.len()) <= MOST_FORWARDED && params.iter().all(stays_here)).then_some(onward)
    }

    /// The instruction that defines `value`, if it is in `block` and nothing else uses it.
    fn private_def(&self, function: &Function, value: Value, block: Block) -> Option<Inst> {
        function
            .def_inst(value)
            .filter(|&inst| self.uses[value.index()] == 1 && function.block_of(inst) == Some(block))
    }

    /// Turns a branch on `a and b`, or on `a or b`, into two branches. Neither comparison then needs a register.
    fn split_condition(&mut self, function: &mut Function, block: Block) -> bool {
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
        let shared = if opcode == Opcode::And { otherwise } else { then };
        function.edge_args(shared).iter().for_each(|arg| self.uses[arg.index()] = u8::MAX);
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

/// What `values`, which the edge's target uses, are at its source.
fn substituted(function: &Function, edge: Edge, values: &[Value]) -> SmallVec<[Value; 8]> {
    let passed = |value: &Value| {
        let index = function.params(edge.target).iter().position(|param| param == value);
        index.map_or(*value, |index| function.edge_args(edge)[index])
    };
    values.iter().map(passed).collect()
}

/// Where a branch has just found a value equal to a constant, passes the value instead of the
/// constant. It is in a register already, and often in the right one. Returns it if so.
fn pass_compared_value(function: &mut Function, block: Block) -> Option<Value> {
    let branch = function.terminator(block);
    if function.data(branch).opcode != Opcode::Branch {
        return None;
    }
    let compare = function.def_inst(function.args(branch)[0])?;
    let (index, value, constant) = match (function.data(compare).attr, function.args(compare)) {
        (Attr::IntCond(IntCond::Eq), &[value, constant]) => (0, value, constant),
        (Attr::IntCond(IntCond::Ne), &[value, constant]) => (1, value, constant),
        _ => return None,
    };
    let edge = function.edges(block)[index];
    // Using a loaded or masked value again would stop the comparison from absorbing it.
    let is_absorbed = function
        .def_inst(value)
        .is_some_and(|def| matches!(function.data(def).opcode, Opcode::Load | Opcode::And));
    if function.bits(constant).is_some() && !is_absorbed && function.edge_args(edge).contains(&constant) {
        let args: SmallVec<[Value; 8]> =
            function.edge_args(edge).iter().map(|&arg| if arg == constant { value } else { arg }).collect();
        function.redirect_edge(block, index, edge.target, &args);
        return Some(value);
    }
    None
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
    let returned = substituted(function, edge, function.args(ret));
    if returned.is_empty() || function.results(call).eq(returned.iter().copied()) {
        function.rewrite_inst(jump, function.data(ret), &returned);
        function.clear_edges(block);
    }
}
