//! Checks on blocks and the edges between them.

use crate::context::{type_list, types};
use crate::{Check, Context, fail, require};
use rustc_hash::FxHashMap;
use xlower_ir::{Block, Function, Loc, Opcode, Shape, counted};

pub fn entry_takes_the_parameters(cx: &Context) -> Check {
    let function = cx.function;
    let loc = cx.function_loc();
    require!(function.blocks().next().is_some(), loc, "{} has no blocks", cx.function_name());
    let mut params = function.params(function.entry());
    if cx.definition.is_some() {
        // The rest are its captures.
        params = params.get(..cx.signature.params.len()).unwrap_or(params);
    }
    cx.expect_types(loc, params, types(&cx.signature.params), "parameter", || cx.function_name())
}

pub fn targets_are_legal(cx: &Context, block: Block) -> Check {
    let function = cx.function;
    let loc = function.loc(function.terminator(block));
    for edge in function.edges(block) {
        require!(
            function.is_placed(edge.target),
            loc,
            "{} is not in the function",
            cx.block_name(edge.target)
        );
        require!(edge.target != function.entry(), loc, "nothing may branch to the entry block");
    }
    Ok(())
}

/// For a block that an instruction or a data literal names.
pub fn address_may_be_taken(function: &Function, block: Block, loc: Loc) -> Check {
    let name = function.block_name(block);
    require!(function.is_placed(block), loc, "`^{name}` is not in the function");
    require!(block != function.entry(), loc, "the entry block has no address");
    require!(function.is_address_taken(block), loc, "`^{name}` is not marked as having its address taken");
    Ok(())
}

pub fn edges_fit(cx: &Context, block: Block) -> Check {
    edge_count_fits(cx, block)?;
    edge_arguments_fit(cx, block)?;
    match cx.function.data(cx.function.terminator(block)).opcode {
        Opcode::Switch => switch_cases_are_distinct(cx, block),
        Opcode::JumpIndirect => indirect_targets_are_addressable(cx, block),
        _ => Ok(()),
    }
}

fn edge_count_fits(cx: &Context, block: Block) -> Check {
    let function = cx.function;
    let terminator = function.terminator(block);
    let (opcode, given) = (function.data(terminator).opcode, function.edges(block).len());
    let needed = match opcode.info().shape {
        Shape::Jump | Shape::Prompt | Shape::Handled | Shape::Control => 1,
        Shape::Branch => 2,
        Shape::Switch => function.args(terminator).len(),
        // Each level has its own rule for the resume block of a call.
        Shape::JumpIndirect | Shape::Call | Shape::Apply => return Ok(()),
        _ => 0,
    };
    require!(
        given == needed,
        function.loc(terminator),
        "`{opcode}` takes {}, not {given}",
        counted(needed, "target")
    );
    Ok(())
}

fn edge_arguments_fit(cx: &Context, block: Block) -> Check {
    let function = cx.function;
    let terminator = function.terminator(block);
    let (loc, results) = (function.loc(terminator), function.results(terminator));
    for &edge in function.edges(block) {
        let (args, params) = (function.edge_args(edge), function.params(edge.target));
        let param_types = || params.iter().map(|&param| function.value_type(param));
        if results.len() > 0 {
            let leads = results.clone().eq(args.iter().copied().take(results.len()));
            require!(leads, loc, "a call's results must be the first arguments of its edge");
            let result_types = || results.clone().map(|result| function.value_type(result));
            require!(
                cx.module.are_subtypes(result_types(), param_types().take(results.len())),
                loc,
                "{} returns {}, so the parameters of {} must start with those types",
                cx.callee_name(terminator),
                type_list(cx.module, result_types()),
                cx.block_name(edge.target)
            );
        }
        let (args, types) = (&args[results.len()..], param_types().skip(results.len()));
        let noun = if results.len() > 0 { "further argument" } else { "argument" };
        cx.expect_types(loc, args, types, noun, || cx.block_name(edge.target))?;
    }
    Ok(())
}

fn switch_cases_are_distinct(cx: &Context, block: Block) -> Check {
    let function = cx.function;
    let switch = function.terminator(block);
    let loc = function.loc(switch);
    let cases: Option<Vec<i64>> =
        function.args(switch)[1..].iter().map(|&case| function.signed(case)).collect();
    let Some(mut cases) = cases else { fail!(loc, "the cases of a `switch` are literals") };
    cases.sort_unstable();
    if let Some([case, _]) = cases.array_windows().find(|[first, second]| first == second) {
        fail!(loc, "this `switch` has two cases for {case}");
    }
    Ok(())
}

/// Only the address says which edge is taken, so edges to one block must agree.
fn indirect_targets_are_addressable(cx: &Context, block: Block) -> Check {
    let function = cx.function;
    let loc = function.loc(function.terminator(block));
    let mut seen = FxHashMap::default();
    for &edge in function.edges(block) {
        address_may_be_taken(function, edge.target, loc)?;
        let args = function.edge_args(edge);
        let agrees = *seen.entry(edge.target).or_insert(args) == args;
        require!(
            agrees,
            loc,
            "`jump_indirect` lists {} twice, with different arguments",
            cx.block_name(edge.target)
        );
    }
    Ok(())
}
