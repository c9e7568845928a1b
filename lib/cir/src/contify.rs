//! Turns each nested function that always returns to one place into a continuation of its parent.
//!
//! ```text
//! fun %loop(%i: i64) -> i64 {      cont ^loop(%i: i64) {
//!   if … { return %i }               if … { jump ^rest(%i) }
//!   tail_call %loop(%next)           jump ^loop(%next)
//! }                                }
//! %r = call %loop(0)               jump ^loop(0)
//!                                cont ^rest(%r: i64):
//! ```
//!
//! A function returns wherever its parent's calls of it do, and wherever the siblings do that tail-call
//! it. Any other use means anywhere. Each function changes its mind twice at most, so this is linear, but
//! for copying a body once for each level that it moves out. One that nothing calls is removed.

use crate::nest::Code;
use crate::tidy::tidy_function;
use rustc_hash::FxHashMap;
use xlower_ir::limits::MAX_NESTING;
use xlower_ir::{Block, Cfg, Dominators, Function, HandlerKind, Inst, Module, Opcode, Role, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Returns {
    Never,
    To(Block),
    /// It returns in the parent's stead.
    ForParent,
    Anywhere,
}

struct Child {
    returns: Returns,
    /// The closures of the siblings that it tail-calls.
    tail_calls: Vec<Value>,
}

type Children = FxHashMap<Value, Child>;

pub fn contify(module: &mut Module) {
    if module.nested.is_empty() {
        return;
    }
    for code in Code::innermost_first(module) {
        let role = code.role(module);
        code.edit(module, |parent, module| {
            if parent.definitions().next().is_none() {
                return;
            }
            // A child may have lost its last use of a sibling, and a call may now be of what never returns.
            tidy_function(parent, module);
            let children = find_returns(module, parent, role);
            if absorb(module, parent, &children) {
                tidy_function(parent, module);
            }
        });
    }
}

fn find_returns(module: &Module, parent: &Function, role: Role) -> Children {
    let unused = || Child { returns: Returns::Never, tail_calls: Vec::new() };
    let mut children: Children =
        parent.definitions().map(|(inst, _)| (parent.result(inst), unused())).collect();
    // Facts that are still to be merged, by closure.
    let mut facts: Vec<(Value, Returns)> = Vec::new();

    let dominators = Dominators::new(parent, &Cfg::new(parent));
    // What an in-place handler tail-calls runs after the frames up to its prompt are dropped.
    let is_in_place = matches!(role, Role::Handler { kind: Some(HandlerKind::InPlace), .. });
    for_each_use(parent, |closure, user| match user {
        _ if !children.contains_key(&closure) => {}
        Use::Captured => {}
        Use::TailCalled if !is_in_place => facts.push((closure, Returns::ForParent)),
        Use::Called(block) => facts.push((closure, continuation(parent, &dominators, block))),
        _ => facts.push((closure, Returns::Anywhere)),
    });

    for (definition, id) in parent.definitions() {
        let (closure, function) = (parent.result(definition), &module.nested[id].function);
        if module.has_struct_results(function)
            || function.all_insts().any(|inst| function.data(inst).opcode.opens_frame())
        {
            facts.push((closure, Returns::Anywhere));
        }
        let captures =
            module.split_params(function).1.iter().copied().zip(parent.args(definition).iter().copied());
        let siblings: FxHashMap<Value, Value> =
            captures.filter(|(_, outer)| children.contains_key(outer)).collect();
        let tail_calls = &mut children.get_mut(&closure).expect("it is a child").tail_calls;
        for_each_use(function, |capture, user| match (siblings.get(&capture), user) {
            (None, _) => {}
            (Some(&sibling), Use::TailCalled) => tail_calls.push(sibling),
            (Some(&sibling), _) => facts.push((sibling, Returns::Anywhere)),
        });
    }

    while let Some((closure, returns)) = facts.pop() {
        let child = children.get_mut(&closure).expect("facts are about children");
        let merged = if child.returns == Returns::Never || child.returns == returns {
            returns
        } else {
            Returns::Anywhere
        };
        if std::mem::replace(&mut child.returns, merged) != merged {
            facts.extend(child.tail_calls.iter().map(|&sibling| (sibling, merged)));
        }
    }
    children
}

enum Use {
    /// By the call that ends this block.
    Called(Block),
    TailCalled,
    Captured,
    Other,
}

fn for_each_use(function: &Function, mut visit: impl FnMut(Value, Use)) {
    for block in function.blocks() {
        for inst in function.insts(block) {
            for (position, &value) in function.args(inst).iter().enumerate() {
                match (function.data(inst).opcode, position) {
                    (Opcode::Apply, 0) => visit(value, Use::Called(block)),
                    (Opcode::TailApply, 0) => visit(value, Use::TailCalled),
                    (Opcode::Fun, _) => visit(value, Use::Captured),
                    _ => visit(value, Use::Other),
                }
            }
        }
        let passed = function.edges(block).iter().flat_map(|&edge| function.edge_args(edge));
        passed.for_each(|&value| visit(value, Use::Other));
    }
}

/// Where the call that ends `block` returns to, past blocks that only hand on its results.
fn continuation(function: &Function, dominators: &Dominators, block: Block) -> Returns {
    let mut target = function.edges(block)[0].target;
    if function.params(target).len() != function.results(function.terminator(block)).len() {
        return Returns::Anywhere;
    }
    for _ in 0..MAX_NESTING {
        let first = function.first_inst(target).expect("a block is not empty");
        match (function.data(first).opcode, function.edges(target)) {
            // A block that dominates nothing has no other uses of its parameters.
            (Opcode::Jump, &[edge])
                if function.edge_args(edge) == function.params(target)
                    && !dominators.dominates(target, edge.target) =>
            {
                target = edge.target
            }
            _ => break,
        }
    }
    Returns::To(target)
}

/// Returns whether any child has gone.
fn absorb(module: &mut Module, parent: &mut Function, children: &Children) -> bool {
    let mut bodies: Vec<(Vec<Block>, Returns)> = vec![(parent.blocks().collect(), Returns::ForParent)];
    let mut last = parent.blocks().last().expect("a function has a block");
    let (mut entries, mut has_changed) = (FxHashMap::default(), false);
    for (definition, id) in parent.definitions().collect::<Vec<_>>() {
        let closure = parent.result(definition);
        let returns = children[&closure].returns;
        if returns == Returns::Anywhere {
            continue;
        }
        let function = module.nested[id].function.take();
        if returns != Returns::Never {
            let operands = typed_operands(module, parent, definition, &function);
            let blocks = parent.absorb(&function, &operands, last);
            last = blocks[blocks.len() - 1];
            let name = parent.name_of(closure);
            parent.set_block_name(blocks[0], name);
            entries.insert(closure, blocks[0]);
            bodies.push((blocks, returns));
        }
        parent.erase_inst(definition);
        has_changed = true;
    }
    for (blocks, returns) in bodies {
        blocks.into_iter().for_each(|block| redirect(module, parent, block, returns, &entries));
    }
    has_changed
}

/// The operands of a `fun`, with each `null` cast to the type that the function takes it as.
fn typed_operands(
    module: &Module,
    parent: &mut Function,
    definition: Inst,
    function: &Function,
) -> Vec<Value> {
    let (operands, first) =
        (parent.args(definition).to_vec(), parent.first_inst(parent.entry()).expect("a block is not empty"));
    let build = &mut xlower_ir::Builder::before(parent, first);
    let captures = module.split_params(function).1.iter().map(|&capture| function.value_type(capture));
    operands.into_iter().zip(captures).map(|(operand, ty)| build.with_type(operand, ty)).collect()
}

/// Makes a jump of a call of an absorbed function, and makes an exit go where its function `returns`.
fn redirect(
    module: &Module,
    function: &mut Function,
    block: Block,
    returns: Returns,
    entries: &FxHashMap<Value, Block>,
) {
    let terminator = function.terminator(block);
    let (data, args) = (function.data(terminator), function.args(terminator).to_vec());
    let (target, args) = match (data.opcode, returns) {
        (Opcode::Apply | Opcode::TailApply, _) if let Some(&entry) = entries.get(&args[0]) => {
            (entry, &args[1..])
        }
        (Opcode::Return, Returns::To(target)) => (target, &args[..]),
        (opcode, Returns::To(target)) if opcode.is_exit() => {
            return function.call_then(terminator, target, module);
        }
        _ => return,
    };
    function.redirect_block(block, target, args);
}
