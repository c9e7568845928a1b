//! Inlining, from the leaves of the call graph up.
//!
//! A function is improved once its own calls are inlined, so its callers see its real size. A call is
//! inlined if that costs little more than the call, or if it is the last use of a local function. A cycle
//! of calls is never inlined into itself, and a caller stops growing at a limit, so this is linear.

use crate::dead_symbols::{Reference, for_each_reference, is_root};
use crate::graph::components;
use crate::traits::{has_hidden_edges, is_cbx};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{
    Attr, Block, Cfg, Function, FunctionFlags, Inst, InstData, Level, Loops, Module, Opcode, Promises,
    Replacements, Symbol, Type, Value,
};

/// How much larger than its call a callee may be, in instructions: anywhere, and in a loop.
const MOST_GROWTH: usize = 24;
const MOST_GROWTH_IN_LOOP: usize = 60;
/// What a constant argument is likely to save.
const CONSTANT_BONUS: usize = 6;
/// The largest function that is inlined for being called once, and the largest caller that takes any more.
const MOST_SINGLE: usize = 2_000;
const MOST_CALLER: usize = 20_000;
/// The most bytes of stack slots that inlining may add to a frame. Recursion multiplies them.
const MOST_FRAME_GROWTH: u64 = 512;

#[derive(Clone, Copy)]
struct Candidate {
    size: usize,
    frame_bytes: u64,
    has_tail_prompt: bool,
}

/// `improve` runs on each function that has had calls inlined.
pub fn run(module: &mut Module, mut improve: impl FnMut(&mut Function, &Module)) {
    let (mut calls, mut references) = (Vec::new(), SecondaryMap::<Symbol, u32>::new());
    for (from, data) in module.symbols() {
        references[from] += u32::from(is_root(data));
        for_each_reference(module, from, |to, how| {
            references[to] += 1;
            calls.extend((how == Reference::Call).then_some((from, to)));
        });
    }
    let mut inliner = Inliner { references, candidates: SecondaryMap::new() };
    for cycle in components(module.symbol_limit(), calls) {
        for &symbol in &cycle {
            let Some(mut function) = module.take_function(symbol) else { continue };
            if inliner.inline_calls(&mut function, module) {
                improve(&mut function, module);
            }
            module.define_function(function);
            // Within a cycle, a later function may take in an earlier one, but no copy is looked at again.
            inliner.candidates[symbol] = module
                .definition(symbol)
                .filter(|function| !calls_itself(function))
                .and_then(|function| assess(module, function));
        }
    }
}

struct Inliner {
    /// How often each symbol is referred to, counting once for being visible outside.
    references: SecondaryMap<Symbol, u32>,
    candidates: SecondaryMap<Symbol, Option<Candidate>>,
}

fn size(function: &Function) -> usize {
    let cost = |inst| match function.data(inst).opcode {
        Opcode::Jump
        | Opcode::Return
        | Opcode::Trunc
        | Opcode::Bitcast
        | Opcode::Address
        | Opcode::StackSlot
        | Opcode::Unreachable => 0,
        opcode if opcode.is_call() => 3 + function.args(inst).len(),
        _ => 1 + function.args(inst).len() / 3,
    };
    // Even what is free counts a little, or copies of copies could multiply it without end.
    function.all_insts().map(|inst| 4 * cost(inst) + 1).sum::<usize>() / 4
}

fn calls_itself(function: &Function) -> bool {
    let mut all = function.all_insts().map(|inst| function.data(inst));
    all.any(|data| data.attr == Attr::Symbol(function.symbol()) && data.opcode.is_call())
}

pub(crate) fn can_be_inlined(module: &Module, function: &Function) -> bool {
    assess(module, function).is_some()
}

/// `None` if the function cannot be inlined.
fn assess(module: &Module, function: &Function) -> Option<Candidate> {
    use Opcode::*;
    let (signature, declared) = (module.signature(function.signature()), module.symbol(function.symbol()));
    let is_c = !is_cbx(module, function);
    let mut frame_bytes = 0;
    for data in function.all_insts().map(|inst| function.data(inst)) {
        match (data.opcode, data.attr) {
            // It would keep the caller from leaving before a prompt in tail position.
            (StackSlot, _) if !module.prompts.is_empty() && !is_c => return None,
            (_, Attr::Slot { size, align_log2 }) => frame_bytes += u64::from(size) + (1 << align_log2),
            (StackAlloc | StackSave | StackRestore | Escape | FrameSlot | FrameBase | SetFrameBase, _) => {
                return None;
            }
            (Context | HeapPointer | SetHeapPointer | HeapAlloc | PushFrame | PopFrame, _) => return None,
            (EnterFrame, Attr::Layout(layout)) if !is_c && !module.layouts.holds_references(layout) => {
                frame_bytes += module.layouts.size(layout)
            }
            (EnterFrame, _) => return None,
            // Such a C function runs on the Cbx stack, and is a barrier there.
            (opcode, _) if is_c && !opcode.is_legal_at(Level::Lir) && opcode != Asm => return None,
            _ => {}
        }
    }
    let must_stay = signature.has_structs()
        || signature.variadic_from.is_some()
        || declared.section.is_some()
        || declared.function_flags().intersects(FunctionFlags::COLD | FunctionFlags::RETURNS_TWICE)
        || is_c && function.has_values_of(Type::Ref)
        || function.blocks().any(|block| function.is_address_taken(block))
        || module.has_struct_results(function)
        || has_hidden_edges(module, function);
    (!must_stay).then(|| Candidate {
        size: size(function),
        frame_bytes,
        has_tail_prompt: function.terminators().any(|last| function.is_tail_prompt(last)),
    })
}

impl Inliner {
    /// Returns whether there were any.
    fn inline_calls(&mut self, caller: &mut Function, module: &Module) -> bool {
        let callee_of =
            |caller: &Function, call: Inst| match (caller.data(call).opcode, caller.data(call).attr) {
                (Opcode::CCall | Opcode::Call | Opcode::TailCall, Attr::Symbol(callee)) => {
                    Some((callee, self.candidates[callee]?))
                }
                _ => None,
            };
        let calls: Vec<_> =
            caller.all_insts().filter_map(|call| Some((call, callee_of(caller, call)?))).collect();
        let works_on_its_frame =
            || caller.all_insts().any(|inst| caller.data(inst).opcode == Opcode::SetFrameBase);
        if calls.is_empty() || has_hidden_edges(module, caller) || works_on_its_frame() {
            return false;
        }
        let (mut loops, mut total, mut frame_growth) = (Loops::default(), size(caller), 0);
        loops.find(caller, &Cfg::new(caller));
        let keeps_memory = module.keeps_memory(caller);
        let mut chosen = Vec::new();
        for (call, (symbol, candidate)) in calls {
            let (callee, args) = (module.definition(symbol).expect("it is a candidate"), caller.args(call));
            let is_in_loop = caller.block_of(call).and_then(|block| loops.innermost(block)).is_some();
            let constants = args.iter().filter(|&&arg| caller.bits(arg).is_some()).count();
            let most = 3
                + args.len()
                + CONSTANT_BONUS * constants
                + if is_in_loop { MOST_GROWTH_IN_LOOP } else { MOST_GROWTH };
            // A function with memory is not left before a prompt in tail position.
            if keeps_memory && candidate.has_tail_prompt {
                continue;
            }
            let is_last_use = self.references[symbol] == 1 && candidate.size <= MOST_SINGLE;
            let fits = total + candidate.size <= MOST_CALLER
                && frame_growth + candidate.frame_bytes <= MOST_FRAME_GROWTH;
            if fits && (candidate.size <= most || is_last_use) && suits(module, caller, callee) {
                (total, frame_growth) = (total + candidate.size, frame_growth + candidate.frame_bytes);
                self.references[symbol] -= 1;
                // What a function that is now dead referred to, its copy does.
                if self.references[symbol] > 0 {
                    for_each_reference(module, symbol, |other, _| self.references[other] += 1);
                }
                chosen.push((call, callee));
            }
        }
        let mut replacements = Replacements::default();
        // Splitting a block takes time for what follows the place, so the last call goes first.
        for &(call, callee) in chosen.iter().rev() {
            end_block_after(caller, call, &mut replacements);
            splice(module, caller, call, callee, &[], |_| false);
        }
        replacements.apply(caller);
        !chosen.is_empty()
    }
}

/// Gives a `ccall` the place that [`splice`] needs.
pub(crate) fn end_block_after(caller: &mut Function, call: Inst, replacements: &mut Replacements) {
    if let Some(next) = caller.next_inst(call) {
        let after = caller.split_block(next);
        caller
            .results(call)
            .for_each(|result| replacements.insert(result, caller.append_param(after, caller.ty(result))));
    }
}

/// Code of one convention goes into the other only if it calls nothing, so that no barrier or frame is missed.
fn suits(module: &Module, caller: &Function, callee: &Function) -> bool {
    let is_plain = |inst| {
        callee.data(inst).opcode.info().only.is_none()
            && !callee.data(inst).opcode.is_call()
            && callee.data(inst).opcode != Opcode::StackSlot
    };
    match (is_cbx(module, caller), is_cbx(module, callee)) {
        (true, true) => true,
        (false, false) if module.level == Level::Lir => true,
        // In BIR a C function may be on the Cbx stack, where not every struct can be passed.
        (false, false) => !callee.all_insts().any(|inst| passes_struct(module, callee.data(inst))),
        _ => !callee.has_values_of(Type::Ref) && callee.all_insts().all(is_plain),
    }
}

fn passes_struct(module: &Module, data: InstData) -> bool {
    let signature = module.callee_signature(data.attr).filter(|_| data.opcode == Opcode::CCall);
    signature.is_some_and(|signature| signature.has_structs())
}

/// Puts a copy of the callee in place of a call, and gives its blocks. `captured` stand for the callee's
/// captures. `starts_over` tells its tail calls of itself, which become jumps.
///
/// A `ccall` must be last in its block, and the next block must take its results.
pub fn splice(
    module: &Module,
    caller: &mut Function,
    call: Inst,
    callee: &Function,
    captured: &[Value],
    starts_over: impl Fn(Inst) -> bool,
) -> Vec<Block> {
    let passed = |function: &Function, call| {
        let takes_closure = matches!(function.data(call).opcode, Opcode::Apply | Opcode::TailApply);
        function.args(call)[usize::from(takes_closure)..].to_vec()
    };
    let (data, args, block) =
        (caller.data(call), passed(caller, call), caller.block_of(call).expect("it is in the function"));
    let after = match data.opcode {
        Opcode::TailCall | Opcode::TailApply => None,
        Opcode::CCall => caller.next_block(block),
        _ => Some(caller.split_edge(block, 0)),
    };
    let copies = caller.absorb(callee, captured, block);
    // Code with no source of its own is part of the line that calls it.
    if let Some(position) = caller.position(call).filter(|_| callee.first_position().is_none()) {
        let insts: Vec<Inst> = copies.iter().flat_map(|&copy| caller.insts(copy)).collect();
        insts.into_iter().for_each(|inst| caller.set_position(inst, position));
    }
    caller.redirect_block(block, copies[0], &args);
    for (original, &copy) in callee.blocks().zip(&copies) {
        for inst in caller.insts(copy).filter(|&inst| caller.data(inst).opcode.is_call()).collect::<Vec<_>>()
        {
            // The callee's promise was about its own stack. What held of the whole call holds of its parts.
            let inner = caller.data(inst);
            let inherited = data.promises & inner.opcode.info().promises & Promises::CONTROL;
            caller.set_data(inst, inner.promising((inner.promises - Promises::TAIL) | inherited));
        }
        let last = caller.terminator(copy);
        match (caller.data(last).opcode, after) {
            _ if starts_over(callee.terminator(original)) => {
                caller.redirect_block(copy, copies[0], &passed(caller, last))
            }
            (Opcode::Return, Some(after)) => caller.redirect_block(copy, after, &passed(caller, last)),
            (opcode, Some(after)) if opcode.is_exit() => caller.call_then(last, after, module),
            _ => {}
        }
    }
    copies
}
