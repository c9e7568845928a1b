//! The optimizer's passes on CIR. Each makes work for the others, and says whether it has.
//!
//! They copy code into its callers, so that closures and handlers that were arguments, or were found at
//! run time, are in scope there. `contify` and the lowering then see known functions.

mod captures;
pub mod closure_arguments;
pub mod handlers;
pub mod inline;
mod redirection;
pub mod resume;
pub mod shrink;
mod tree;

use crate::nest::{self, Code, Nest};
use xlower_ir::{Function, HandlerKind, Inst, Module, Opcode, Role};

/// The nests that these passes copy from and into. With one copied into another, CIR's limits still hold.
fn modest_nests(module: &Module) -> Vec<Nest> {
    const MOST_DEPTH: usize = 64;
    const MOST_CAPTURES: usize = 30_000;
    let is_modest = |nest: &Nest| {
        nest.funs.values().all(|node| node.depth < MOST_DEPTH)
            && nest.funs.values().map(|node| node.free.len()).sum::<usize>() < MOST_CAPTURES
    };
    nest::all(module).into_iter().filter(is_modest).collect()
}

/// How much all runs of these passes together may still add to a module.
#[derive(Debug)]
pub struct Budget(usize);

impl Budget {
    /// As much again as it has, and enough for a few copies in a small one.
    pub fn new(module: &Module) -> Budget {
        Budget(
            6_000
                + Code::innermost_first(module).into_iter().map(|code| size(code.get(module))).sum::<usize>(),
        )
    }

    /// Returns whether there was that much left.
    fn spend(&mut self, size: usize) -> bool {
        self.0.checked_sub(size).map(|left| self.0 = left).is_some()
    }
}

/// Its instructions, of which one with many operands counts as several.
fn size(function: &Function) -> usize {
    function.all_insts().map(|inst| 1 + function.args(inst).len() / 4).sum()
}

/// What such a function tail-calls runs only after the frames up to its prompt are dropped.
fn runs_in_place(role: Role) -> bool {
    matches!(role, Role::Handler { kind: Some(HandlerKind::InPlace), .. })
}

/// Whether it has nothing that is tied to its own frame, so that its blocks may become another function's.
fn is_frameless(module: &Module, function: &Function) -> bool {
    !module.has_struct_results(function)
        && !function.all_insts().any(|inst| function.data(inst).opcode.opens_frame())
}

fn unkeyed_prompts(function: &Function) -> Vec<Inst> {
    let is_one = |&last: &Inst| {
        function.data(last).opcode == Opcode::Prompt && !crate::control::has_key(function, last)
    };
    function.terminators().filter(is_one).collect()
}

fn handled_tags(module: &Module, function: &Function, prompt: Inst) -> Vec<xlower_ir::Symbol> {
    let tag = |id| if let Role::Handler { tag, .. } = module.nested[id].role { Some(tag) } else { None };
    function.prompt_parts(prompt).filter_map(tag).collect()
}

/// Makes a prompt a call of its body, which is a tail call if the prompt left its function first.
fn remove_prompt(module: &mut Module, function: &mut Function, role: Role, prompt: Inst) {
    let is_tail = function.is_tail_prompt(prompt) && !runs_in_place(role) && !module.keeps_memory(function);
    let body = function.prompt_parts(prompt).next().expect("a prompt has a body");
    module.nested[body].role = Role::Function;
    let (promises, parts) = (function.data(prompt).promises, function.args(prompt)[1..].to_vec());
    redirection::call_closure(function, prompt, Opcode::Apply, promises, parts[0], &[]);
    if is_tail {
        function.make_tail_call(prompt);
    }
    for &handler in &parts[1..] {
        function.erase_inst(function.def_inst(handler).expect("it is a `fun`"));
    }
}
