//! Turns a function's tail calls of itself into jumps to its start.
//!
//! So it does with a call whose result is only combined with something else and returned, if the order of combining
//! does not matter. An *accumulator* then carries what is pending.
//!
//! ```text
//! %rest = ccall @product(%tail)        %so_far = mul i64 %pending, %head
//! %all = mul i64 %head, %rest          jump ^start(%tail, %so_far)
//! return %all
//! ```
//!
//! Cbx recursion without end has to trap, so there the loop also counts the frames that it has done without.

use crate::traits::{has_hidden_edges, is_cbx};
use xlower_ir::{
    Attr, Block, Builder, Cfg, Function, Inst, InstData, IntCond, Likelihood, Module, Opcode, Replacements,
    TrapCause, Type, Value,
};

/// No stack holds so many frames.
const MOST_FRAMES: u64 = 1 << 30;

/// A call that can become a jump.
#[derive(Clone, Copy)]
struct Site {
    call: Inst,
    /// The operation on its result, and the position of the other operand.
    pending: Option<(Inst, usize)>,
}

pub fn run(function: &mut Function, module: &Module) {
    let mut sites: Vec<Site> = function.blocks().filter_map(|block| own_tail_call(function, block)).collect();
    if sites.is_empty() || !can_start_over(function, module) {
        return;
    }
    let combine = accumulator(function, &sites);
    sites.retain(|site| site.pending.is_none_or(|(inst, _)| Some(operation(function, inst)) == combine));
    if sites.is_empty() {
        return;
    }
    let (entry, mut replacements) = (function.entry(), Replacements::default());
    let start = function.split_block(function.first_inst(entry).expect("a block is not empty"));
    let mut params = function.params(entry).to_vec();
    params.iter().for_each(|&param| {
        replacements.insert(param, function.append_param(start, function.value_type(param)))
    });
    replacements.apply(function);
    let accumulated = combine.map(|combine| (combine, function.append_param(start, combine.ty)));
    params.extend(combine.and_then(|combine| Some(function.constant(combine.ty, identity(combine)?))));
    let room = combine.filter(|_| is_cbx(module, function)).map(|_| function.append_param(start, Type::I32));
    params.extend(room.map(|_| function.constant(Type::I32, MOST_FRAMES)));
    Builder::at_end(function, entry, function.block_loc(entry)).jump(start, &params);
    for Site { call, pending } in sites {
        let (block, mut args) =
            (function.block_of(call).expect("it is still there"), function.args(call).to_vec());
        let term = pending.map(|(inst, position)| function.args(inst)[position]);
        args.extend(accumulated.map(|(combine, so_far)| {
            term.map_or(so_far, |term| Builder::before(function, call).value(combine, &[so_far, term]))
        }));
        args.extend(room);
        let dropped: Vec<Inst> =
            std::iter::successors(Some(call), |&inst| function.next_inst(inst)).collect();
        function.redirect_block(block, start, &args);
        dropped[..dropped.len() - 1].iter().for_each(|&inst| function.erase_inst(inst));
        if room.is_some() && pending.is_some() {
            count_frame(function, block);
        }
    }
    let Some((combine, so_far)) = accumulated else { return };
    crate::remove_unreachable::run(function);
    for last in function
        .terminators()
        .filter(|&last| function.data(last).opcode == Opcode::Return)
        .collect::<Vec<_>>()
    {
        let result = function.args(last)[0];
        function.args_mut(last)[0] = Builder::before(function, last).value(combine, &[so_far, result]);
    }
}

/// Has the block's jump take one from its last argument, and trap if none is left.
fn count_frame(function: &mut Function, block: Block) {
    let (jump, edge) = (function.terminator(block), function.edges(block)[0]);
    let mut args = function.edge_args(edge).to_vec();
    let (room, mut build) = (args.last_mut().expect("it passes the count"), Builder::before(function, jump));
    *room = build.binary_with(Opcode::Sub, *room, 1);
    let (is_full, overflow) = (build.icmp_with(IntCond::Eq, *room, 0), build.new_block());
    build.function.rewrite_inst(jump, InstData::untyped(Opcode::Branch), &[is_full]);
    build.function.clear_edges(block);
    build.function.append_edge(block, overflow, &[], Likelihood::Unlikely);
    build.function.append_edge(block, edge.target, &args, Likelihood::Unknown);
    build.move_to_end(overflow);
    build.inst(InstData::untyped(Opcode::Trap).with(Attr::Cause(TrapCause::StackOverflow)), &[]);
}

/// Without its promises, which need not hold in another order.
fn operation(function: &Function, inst: Inst) -> InstData {
    InstData::new(function.data(inst).opcode, function.data(inst).ty)
}

fn identity(combine: InstData) -> Option<u64> {
    match combine.opcode {
        Opcode::Add | Opcode::Or | Opcode::Xor | Opcode::UMax => Some(0),
        Opcode::Mul => Some(1),
        Opcode::And | Opcode::UMin => Some(combine.ty.mask()),
        Opcode::SMin => Some(combine.ty.sign_bit() - 1),
        Opcode::SMax => Some(combine.ty.sign_bit()),
        _ => None,
    }
}

/// The operation to accumulate with. There is none if the function has another tail call, which must stay one.
fn accumulator(function: &Function, sites: &[Site]) -> Option<InstData> {
    let (first, _) = sites.iter().find_map(|site| site.pending)?;
    let leaves_otherwise = |last: Inst| {
        let InstData { opcode, attr, .. } = function.data(last);
        let is_own = opcode == Opcode::TailCall && attr == Attr::Symbol(function.symbol());
        opcode.is_exit() && opcode != Opcode::Return && !is_own || function.is_tail_prompt(last)
    };
    // A block that nothing leads to may use what the calls gave.
    let is_tidy = || Cfg::new(function).postorder().len() == function.blocks().count();
    (!function.terminators().any(leaves_otherwise) && is_tidy()).then(|| operation(function, first))
}

/// A `tail_call`, or a call whose results are returned at once or after one operation.
fn own_tail_call(function: &Function, block: Block) -> Option<Site> {
    let last = function.terminator(block);
    let is_own = |inst, opcode| {
        (function.data(inst).opcode, function.data(inst).attr) == (opcode, Attr::Symbol(function.symbol()))
    };
    if is_own(last, Opcode::TailCall) {
        return Some(Site { call: last, pending: None });
    }
    if is_own(last, Opcode::Call) {
        let &[edge] = function.edges(block) else { return None };
        let (&[result], Some(next)) = (function.params(edge.target), function.first_inst(edge.target)) else {
            return None;
        };
        return combining(function, last, result, next);
    }
    let call = function.insts_backward(block).skip(1).take(2).find(|&inst| is_own(inst, Opcode::CCall))?;
    match (function.next_inst(call)?, function.results(call).len()) {
        (next, _) if next == last => {
            returns(function, last, function.results(call)).then_some(Site { call, pending: None })
        }
        (next, 1) => combining(function, call, function.result(call), next),
        _ => None,
    }
}

/// If `inst` combines a call's result with another value, and that is returned at once.
fn combining(function: &Function, call: Inst, result: Value, inst: Inst) -> Option<Site> {
    identity(function.data(inst))?;
    let args = function.args(inst);
    let position = (0..2).find(|&position| args[1 - position] == result && args[position] != result)?;
    returns(function, function.next_inst(inst)?, function.results(inst))
        .then_some(Site { call, pending: Some((inst, position)) })
}

/// Whether `inst` returns just these values, itself or by a jump to a block that does.
fn returns(function: &Function, inst: Inst, values: impl Iterator<Item = Value>) -> bool {
    match (function.data(inst).opcode, function.block_of(inst).map(|block| function.edges(block))) {
        (Opcode::Return, _) => values.eq(function.args(inst).iter().copied()),
        (Opcode::Jump, Some(&[edge])) => function.first_inst(edge.target).is_some_and(|only| {
            function.data(only).opcode == Opcode::Return
                && function.args(only) == function.params(edge.target)
                && values.eq(function.edge_args(edge).iter().copied())
        }),
        _ => false,
    }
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
