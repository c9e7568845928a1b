//! Gives each target of an indirect jump a landing block of its own.
//!
//! Such an edge cannot be split, since the jump goes wherever the address says. So the address of
//! a block is really that of its landing, which only indirect jumps reach and which has no
//! parameters. With one such jump, the landing passes the arguments on itself. With several, each
//! leaves its arguments in a stack slot before it jumps, and the landing loads them.

use std::collections::BTreeMap;
use xlower_ir::{Address, Block, Builder, Cfg, Function, Opcode, Value, object};

pub fn add_landings(function: &mut Function, cfg: &Cfg, landings: &mut Vec<(Block, Block)>) {
    landings.clear();
    // For each target, the blocks that jump there and what they pass.
    let mut arrivals: BTreeMap<Block, Vec<(Block, Vec<Value>)>> = BTreeMap::new();
    for &block in cfg.preorder() {
        if function.data(function.terminator(block)).opcode != Opcode::JumpIndirect {
            continue;
        }
        for &edge in function.edges(block) {
            let sources = arrivals.entry(edge.target).or_default();
            if sources.last().is_none_or(|&(last, _)| last != block) {
                sources.push((block, function.edge_args(edge).to_vec()));
            }
        }
        function.clear_edges(block);
    }
    for (&target, sources) in &arrivals {
        landings.push((target, add_landing(function, target, sources)));
    }
    let mut edges: Vec<_> = arrivals
        .values()
        .zip(&*landings)
        .flat_map(|(sources, &(_, landing))| sources.iter().map(move |source| (source.0, landing)))
        .collect();
    edges.sort_unstable();
    for (source, landing) in edges {
        function.append_edge(source, landing, &[], Default::default());
    }
}

fn add_landing(function: &mut Function, target: Block, sources: &[(Block, Vec<Value>)]) -> Block {
    let landing = function.create_block();
    function.append_block(landing);
    let mut args = sources[0].1.clone();
    let (entry, loc) = (function.entry(), function.block_loc(target));
    let mut build = Builder::at_end(function, landing, loc);
    if sources.len() > 1 && !args.is_empty() {
        build.move_before(build.function.first_inst(entry).expect("a block is not empty"));
        let types: Vec<_> = args.iter().map(|&arg| build.function.ty(arg)).collect();
        let slot = build.stack_slot(8 * object::words(types.iter().copied()) as u32, 8);
        let offsets: Vec<u64> = object::field_offsets(types).collect();
        let address = |index: usize| Address::new(slot, offsets[index] as i32);
        for (source, passed) in sources {
            build.move_before(build.function.terminator(*source));
            passed.iter().enumerate().for_each(|(index, &arg)| build.store(address(index), arg));
        }
        build.move_to_end(landing);
        for (index, arg) in args.iter_mut().enumerate() {
            *arg = build.load(build.function.ty(*arg), address(index));
        }
    }
    build.jump(target, &args);
    landing
}
