//! Describes the frame of each call: where it resumes, and which values wait for it.
//!
//! ```text
//! @length
//!   ^step: call -> ^resume; saves %n: i64, %list: ref
//! ```
//!
//! A value is saved if the resume block, or the edge to it, needs it. Each value is followed backward
//! from its uses to its definition, and only through blocks that a call after that definition may lead
//! to. So the time is that of the output, and of the stretches from those calls to the uses.

use std::fmt::Write;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Block, Cfg, Effects, Function, Module, Value, ValueDef};
use xlower_syntax::Labels;

pub fn print_frames(module: &Module) -> String {
    let (mut text, mut labels) = (String::new(), Labels::new(module));
    for function in module.functions() {
        let cfg = Cfg::new(function);
        let is_shown = |&block: &Block| cfg.is_reachable(block) && has_frame(function, block);
        let calls: Vec<Block> = function.blocks().filter(is_shown).collect();
        if calls.is_empty() {
            continue;
        }
        let saved = saved_values(function, &cfg);
        labels.enter(function);
        text += &(labels.symbol(function.symbol()) + "\n");
        for block in calls {
            let opcode = function.data(function.terminator(block)).opcode;
            let [from, to] =
                [block, function.edges(block)[0].target].map(|block| labels.block(function, block));
            let typed = |&value: &Value| format!("{}: {}", labels.value(function, value), function.ty(value));
            let values = saved[block].iter().map(typed).collect::<Vec<_>>().join(", ");
            let values = if values.is_empty() { "nothing" } else { &values };
            writeln!(text, "  {from}: {opcode} -> {to}; saves {values}").expect("a string takes any text");
        }
    }
    text
}

/// Whether the block ends in something like a call that comes back.
fn has_frame(function: &Function, block: Block) -> bool {
    function.data(function.terminator(block)).effects().contains(Effects::WRITES)
        && function.edges(block).len() == 1
}

/// Where a value is needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Point {
    Within(Block),
    After(Block),
}

/// By the block that the call ends, in order of value.
fn saved_values(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, Vec<Value>> {
    let latest_call = latest_calls(function, cfg);
    let mut saved = SecondaryMap::<Block, Vec<Value>>::new();
    let mut followed = SecondaryMap::<Block, Option<Value>>::new();
    let mut pending = Vec::new();
    for (value, point) in uses(function, cfg) {
        let home = match function.def(value) {
            ValueDef::Result(inst) => function.block_of(inst).expect("a used value is defined"),
            ValueDef::Param(block) => block,
            ValueDef::Constant(_) | ValueDef::Placeholder => continue,
        };
        pending.push(point);
        while let Some(point) = pending.pop() {
            let (Point::Within(block) | Point::After(block)) = point;
            if point == Point::After(block)
                && has_frame(function, block)
                && saved[block].last() != Some(&value)
            {
                saved[block].push(value);
            }
            // Only a call that the definition dominates can save it, and that is no earlier in preorder.
            let may_follow_call = latest_call[block] >= Some(cfg.preorder_index(home));
            if block != home && may_follow_call && followed[block].replace(value) != Some(value) {
                pending.extend(cfg.preds(block).iter().map(|&pred| Point::After(pred)));
            }
        }
    }
    saved
}

/// In order of value. A call's results on its own edge are not uses.
fn uses(function: &Function, cfg: &Cfg) -> Vec<(Value, Point)> {
    let mut uses = Vec::new();
    for &block in cfg.preorder() {
        let by_insts = function.insts(block).flat_map(|inst| function.args(inst));
        uses.extend(by_insts.map(|&value| (value, Point::Within(block))));
        let results = function.results(function.terminator(block)).len();
        let by_edges = function.edges(block).iter().flat_map(|&edge| &function.edge_args(edge)[results..]);
        uses.extend(by_edges.map(|&value| (value, Point::After(block))));
    }
    uses.sort_unstable();
    uses
}

/// For each block, the greatest preorder index of a call from which a path leads to it.
fn latest_calls(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, Option<usize>> {
    let mut latest = SecondaryMap::<Block, Option<usize>>::new();
    for &call in cfg.preorder().iter().rev().filter(|&&block| has_frame(function, block)) {
        let mut pending = vec![call];
        while let Some(block) = pending.pop() {
            for edge in function.edges(block) {
                if latest[edge.target].is_none() {
                    latest[edge.target] = Some(cfg.preorder_index(call));
                    pending.push(edge.target);
                }
            }
        }
    }
    latest
}
