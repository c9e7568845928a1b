//! Turns a function's tail calls of itself into jumps to its start.

use crate::traits::has_hidden_edges;
use xlower_ir::{Attr, Block, Builder, Function, Module, Opcode, Replacements, Value};

pub fn run(function: &mut Function, module: &Module) {
    let calls: Vec<Block> =
        function.blocks().filter(|&block| own_tail_call(function, block).is_some()).collect();
    if calls.is_empty() || !can_start_over(function, module) {
        return;
    }
    let (entry, mut replacements) = (function.entry(), Replacements::default());
    let start = function.split_block(function.first_inst(entry).expect("a block is not empty"));
    let params = function.params(entry).to_vec();
    params.iter().for_each(|&param| {
        replacements.insert(param, function.append_param(start, function.value_type(param)))
    });
    replacements.apply(function);
    Builder::at_end(function, entry, function.block_loc(entry)).jump(start, &params);
    for block in calls.into_iter().map(|block| if block == entry { start } else { block }) {
        let call = own_tail_call(function, block).expect("it is still there");
        let args = function.args(call).to_vec();
        function.redirect_block(block, start, &args);
        if call != function.terminator(block) {
            function.erase_inst(call);
        }
    }
}

/// A `tail_call`, or a `ccall` whose results are returned at once.
fn own_tail_call(function: &Function, block: Block) -> Option<xlower_ir::Inst> {
    let last = function.terminator(block);
    let is_own = |inst, opcode| {
        (function.data(inst).opcode, function.data(inst).attr) == (opcode, Attr::Symbol(function.symbol()))
    };
    if is_own(last, Opcode::TailCall) {
        return Some(last);
    }
    let call = function.prev_inst(last).filter(|&call| is_own(call, Opcode::CCall))?;
    let returned: Vec<Value> = match (function.data(last).opcode, function.edges(block)) {
        (Opcode::Return, _) => function.args(last).to_vec(),
        (Opcode::Jump, &[edge]) => {
            let only = function.first_inst(edge.target)?;
            let just_returns = function.data(only).opcode == Opcode::Return
                && function.args(only) == function.params(edge.target);
            just_returns.then(|| function.edge_args(edge).to_vec())?
        }
        _ => return None,
    };
    function.results(call).eq(returned).then_some(call)
}

/// The callee would have had memory of its own, or the function works on its frame.
fn can_start_over(function: &Function, module: &Module) -> bool {
    use Opcode::*;
    let signature = module.signature(function.signature());
    let uses_its_frame = |inst| {
        matches!(function.data(inst).opcode, StackSlot | StackAlloc | FrameSlot | FrameBase | SetFrameBase)
    };
    let is_top_level =
        module.definition(function.symbol()).is_some() && module.level != xlower_ir::Level::Cir;
    is_top_level
        && !signature.has_structs()
        && signature.variadic_from.is_none()
        && !function.all_insts().any(uses_its_frame)
        && !module.has_struct_results(function)
        && !has_hidden_edges(module, function)
}
