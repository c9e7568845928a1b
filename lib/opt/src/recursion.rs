//! Makes a function call itself less often.

use crate::inline::{can_be_inlined, splice};
use crate::remove_unreachable;
use crate::traits::{has_hidden_edges, is_cbx};
use xlower_ir::{
    Attr, Block, Builder, Effects, Function, Inst, InstData, Level, Module, Opcode, Promises, Value,
};

/// The most instructions in the test for a base case, and as many in its result. The most calls that get a copy.
const MOST_INSTS: usize = 6;
const MOST_CALLS: usize = 4;

/// Copies the way to a base case into the function's calls of itself. Half the calls on a tree end there.
///
/// ```text
/// call @size(%left) -> ^next      branch %left is a leaf, ^next(0), ^deeper
///                               ^deeper: call @size(%left) -> ^next
/// ```
pub fn inline_base_cases(function: &mut Function, module: &Module) {
    let Some(onward) = edge_past_base_case(function) else { return };
    let is_own = |&call: &Inst| {
        let data = function.data(call);
        matches!(data.opcode, Opcode::Call | Opcode::CCall) && data.attr == Attr::Symbol(function.symbol())
    };
    let calls: Vec<Inst> = function.all_insts().filter(is_own).collect();
    // With one call and no loop, the recursion is a chain, of which this would save only the last link.
    let branches_out = calls.len() > 1 || calls.iter().any(|&call| is_in_loop(function, call));
    let is_known = module.level != Level::Cir && module.definition(function.symbol()).is_some();
    if !branches_out || calls.len() > MOST_CALLS || !is_known || has_hidden_edges(module, function) {
        return;
    }
    let test = test_and_call(function, module, onward);
    if !can_be_inlined(module, &test) {
        return;
    }
    let mut replacements = xlower_ir::Replacements::default();
    for call in calls {
        // The copy's call must be this one, with its promises.
        let mut test = test.clone();
        let data = function.data(call).promising(function.data(call).promises - Promises::TAIL);
        let inner =
            test.all_insts().find(|&inst| test.data(inst).opcode.is_call()).expect("it has just been made");
        test.set_data(inner, data);
        crate::inline::end_block_after(function, call, &mut replacements);
        splice(module, function, call, &test, &[], |_| false);
    }
    replacements.apply(function);
}

fn is_in_loop(function: &Function, inst: Inst) -> bool {
    let mut loops = xlower_ir::Loops::default();
    loops.find(function, &xlower_ir::Cfg::new(function))
        && function.block_of(inst).and_then(|block| loops.innermost(block)).is_some()
}

/// If the entry has two edges, one of which soon returns, the other. Nothing on that way may have an effect.
fn edge_past_base_case(function: &Function) -> Option<usize> {
    let is_brief = |block: Block| {
        let is_repeatable =
            |inst| (function.data(inst).effects() - Effects::READS - Effects::TERMINATOR).is_empty();
        function.insts(block).nth(MOST_INSTS).is_none()
            && function
                .insts_backward(block)
                .skip(1)
                .all(|inst| is_repeatable(inst) && !is_slot(function, inst))
    };
    let opcode_ending = |block| function.data(function.terminator(block)).opcode;
    let (entry, edges) = (function.entry(), function.edges(function.entry()));
    let has_test = matches!(opcode_ending(entry), Opcode::Branch | Opcode::Switch)
        && edges.len() == 2
        && is_brief(entry);
    let is_base =
        |index: usize| opcode_ending(edges[index].target) == Opcode::Return && is_brief(edges[index].target);
    (0..2).find(|&index| has_test && is_base(1 - index) && !is_base(index))
}

fn is_slot(function: &Function, inst: Inst) -> bool {
    matches!(function.data(inst).attr, Attr::Slot { .. } | Attr::Layout(_))
}

/// A function that does the same: it has the base case, and for all else calls the whole.
fn test_and_call(function: &Function, module: &Module, onward: usize) -> Function {
    let (mut test, entry) = (function.clone(), function.entry());
    let (params, signature) = (function.params(entry), module.signature(function.signature()));
    let mut build = Builder::before(&mut test, function.terminator(entry));
    let deeper = build.new_block();
    build.move_to_end(deeper);
    let opcode = if is_cbx(module, function) { Opcode::Call } else { Opcode::CCall };
    let call = build.call(
        InstData::untyped(opcode).with(Attr::Symbol(function.symbol())),
        params,
        signature.result_types(),
    );
    match opcode {
        Opcode::Call => test.return_from(call),
        _ => {
            let results: Vec<Value> = build.function.results(call).collect();
            build.inst(InstData::untyped(Opcode::Return), &results);
        }
    }
    test.redirect_edge(entry, onward, deeper, &[]);
    remove_unreachable::run(&mut test);
    test
}
