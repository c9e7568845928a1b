//! Splits the `v256` values of a function into pairs.
//!
//! A call passes the two halves on every target, so that code for any processor can call code for any other. A target
//! without such registers has all the rest split as well. Each split value becomes a `concat` of its halves, which
//! its users look through, and so those are all dead in the end.

use super::halves::{both, in_halves};
use smallvec::SmallVec;
use xlower_ir::Opcode::*;
use xlower_ir::entity::EntitySet;
use xlower_ir::{Address, Attr, Block, Builder, Cfg, Function, Inst, InstData, Replacements, Type, Value};

type Values = SmallVec<[Value; 8]>;

pub fn split_function(function: &mut Function, cfg: &Cfg, has_wide_vectors: bool) {
    let (mut split, mut replacements) = (EntitySet::<Block>::new(), Replacements::default());
    split.insert(function.entry());
    for &block in cfg.postorder() {
        let has_wide_results =
            function.results(function.terminator(block)).any(|result| is_wide(function, result));
        split.extend(
            function
                .edges(block)
                .iter()
                .map(|edge| edge.target)
                .filter(|_| has_wide_results || !has_wide_vectors),
        );
    }
    split.iter().for_each(|block| split_params(function, block, &mut replacements));
    let mut insts = Vec::new();
    for &block in cfg.postorder().iter().rev() {
        insts.extend(function.insts(block));
        for inst in insts.drain(..) {
            function.args_mut(inst).iter_mut().for_each(|arg| *arg = replacements.resolve(*arg));
            if function.data(inst).opcode.is_terminator() {
                split_exits(function, block, &split, &mut replacements);
            } else if !has_wide_vectors {
                split_inst(function, inst, &mut replacements);
            }
        }
    }
    replacements.apply(function);
    if !has_wide_vectors {
        let dead: Vec<Inst> =
            function.all_insts().filter(|&inst| function.data(inst).opcode == Concat).collect();
        dead.into_iter().for_each(|inst| function.erase_inst(inst));
    }
}

fn is_wide(function: &Function, value: Value) -> bool {
    function.ty(value) == Type::V256
}

fn split_params(function: &mut Function, block: Block, replacements: &mut Replacements) {
    let (first, mut params) = (function.first_inst(block).expect("a block is not empty"), Values::new());
    for param in Values::from_slice(function.params(block)) {
        if is_wide(function, param) {
            let halves = [(); 2].map(|()| function.append_param(block, Type::V128));
            replacements.insert(param, Builder::before(function, first).concat(halves));
            params.extend(halves);
        } else {
            params.push(param);
        }
    }
    function.set_params(block, &params);
}

fn halved(build: &mut Builder, values: Values) -> Values {
    let mut halved = Values::new();
    for value in values {
        if is_wide(build.function, value) { halved.extend(both(build, value)) } else { halved.push(value) }
    }
    halved
}

/// For a block's terminator and its edges.
fn split_exits(
    function: &mut Function,
    block: Block,
    split: &EntitySet<Block>,
    replacements: &mut Replacements,
) {
    let last = function.terminator(block);
    let (data, result_count) = (function.data(last), function.results(last).len());
    let build = &mut Builder::before(function, last);
    let args = halved(build, build.function.args(last).into());
    build.function.rewrite_inst(last, data, &args);
    let types = build.function.results(last).map(|result| build.function.ty(result));
    let types: Vec<Type> =
        types.flat_map(|ty| if ty == Type::V256 { vec![Type::V128; 2] } else { vec![ty] }).collect();
    if types.len() != result_count {
        build.function.set_results(last, types);
    }
    for index in 0..build.function.edges(block).len() {
        let edge = build.function.edges(block)[index];
        if split.contains(edge.target) {
            let rest =
                build.function.edge_args(edge)[result_count..].iter().map(|&arg| replacements.resolve(arg));
            let args = halved(build, build.function.results(last).chain(rest).collect());
            build.function.redirect_edge(block, index, edge.target, &args);
        }
    }
}

fn split_inst(function: &mut Function, inst: Inst, replacements: &mut Replacements) {
    let (data, args) = (function.data(inst), Values::from_slice(function.args(inst)));
    let build = &mut Builder::before(function, inst);
    let result = match (data.opcode, data.ty) {
        (LowHalf | HighHalf, _) => build.half(args[0], usize::from(data.opcode == HighHalf)),
        (Select, Type::V256) => {
            let [then, otherwise] = [args[1], args[2]].map(|arg| both(build, arg));
            let halves = [0, 1].map(|side| build.select(args[0], then[side], otherwise[side]));
            build.concat(halves)
        }
        (Load, Type::V256) => {
            let halves = access_halves(build, inst).map(|load| build.function.result(load));
            build.concat(halves)
        }
        (Store, Type::V256) => {
            access_halves(build, inst);
            return function.erase_inst(inst);
        }
        _ if let Some(result) = in_halves(build, data, &args) => result,
        _ => return,
    };
    replacements.insert(function.result(inst), result);
    function.erase_inst(inst);
}

fn access_halves(build: &mut Builder, inst: Inst) -> [Inst; 2] {
    let (data, mut low) = (build.function.data(inst), build.function.address(inst).expect("it is an access"));
    let Attr::Memory { order, .. } = data.attr else { unreachable!("it is an access") };
    let mut high = Address { offset: low.offset.wrapping_add(16), ..low };
    if high.offset < low.offset {
        // No object is that large, so the base is a pointer.
        low = Address::new(build.offset(low), 0);
        high = Address { offset: 16, ..low };
    }
    [(0, low), (1, high)].map(|(side, address)| {
        let stored = (data.opcode == Store).then(|| build.half(build.function.args(inst)[0], side));
        build.access(InstData { ty: Type::V128, ..data }, order, address, stored.as_slice())
    })
}
