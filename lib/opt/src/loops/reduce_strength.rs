//! Gives a product of a counter and an invariant a counter of its own, which only adds.
//!
//! An index with a scale that no address has is such a product too. Each new counter takes a register, so a
//! loop gets few, and only if it is innermost and calls nothing.

use super::LoopNest;
use super::counters::{self, Counter};
use rustc_hash::FxHashMap;
use xlower_ir::entity::{EntitySet, SecondaryMap};
use xlower_ir::{Attr, Block, Builder, Function, Inst, Module, Opcode, Promises, Replacements, Type, Value};

const MOST_NEW_COUNTERS: usize = 2;

pub fn run(function: &mut Function, module: &Module) {
    if !function
        .all_insts()
        .any(|inst| function.data(inst).opcode == Opcode::Mul || odd_scale(function, inst).is_some())
    {
        return;
    }
    let Some((nest, mut loops)) = LoopNest::prepare(function, module) else { return };
    let calls = |&block: &Block| function.insts(block).any(|inst| function.data(inst).opcode.is_call());
    let outer = nest.headers.iter().filter_map(|&header| nest.loops.parent(header));
    let mut crowded = EntitySet::new();
    crowded.extend(
        nest.cfg
            .preorder()
            .iter()
            .copied()
            .filter(calls)
            .filter_map(|block| nest.loops.innermost(block))
            .chain(outer),
    );
    loops.retain(|around| !crowded.contains(around.header));
    let counters = loops.iter().flat_map(|&around| counters::find(function, &nest, around));
    let counters: FxHashMap<Value, Counter> = counters.map(|counter| (counter.value, counter)).collect();

    // By header: each counter and factor that has a counter for their product.
    let mut products = SecondaryMap::<Block, Vec<([Value; 2], Value)>>::new();
    let mut replacements = Replacements::default();
    for (block, around) in nest.steady_blocks(&loops) {
        for inst in function.insts(block).collect::<Vec<_>>() {
            let candidates =
                match (function.data(inst).opcode, function.args(inst), odd_scale(function, inst)) {
                    (Opcode::Mul, &[a, b], _) => [[a, b], [b, a]],
                    (_, _, Some((index, scale))) => [[index, function.constant(Type::I64, scale.into())]; 2],
                    _ => continue,
                };
            let suits = |[counter, factor]: &[Value; 2]| {
                counters.get(counter).is_some_and(|counter| counter.around.header == around.header)
                    && nest.is_invariant(function, around.header, *factor)
            };
            let Some(operands @ [counter, factor]) = candidates.into_iter().find(suits) else { continue };
            let made = &mut products[around.header];
            if made.len() < MOST_NEW_COUNTERS && made.iter().all(|product| product.0 != operands) {
                let derive = |build: &mut Builder, value| build.binary(Opcode::Mul, value, factor);
                made.push((
                    operands,
                    counters[&counter].add_companion(function, &nest, Promises::empty(), derive).value,
                ));
            }
            let Some(&(_, product)) = made.iter().find(|product| product.0 == operands) else { continue };
            if let Attr::Memory { order, offset, .. } = function.data(inst).attr {
                function.set_data(inst, function.data(inst).with(Attr::Memory { order, scale: 1, offset }));
                *function.args_mut(inst).last_mut().expect("it has an index") = product;
            } else {
                replacements.insert(function.result(inst), product);
                function.erase_inst(inst);
            }
        }
    }
    replacements.apply(function);
}

fn odd_scale(function: &Function, inst: Inst) -> Option<(Value, u16)> {
    function.address(inst)?.index.filter(|(_, scale)| ![1, 2, 4, 8].contains(scale))
}
