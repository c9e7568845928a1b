//! Escape analysis: which functions and variables of a nest can do without the heap.
//!
//! A nested function may hold pointers into the frames around it, unless it is *lasting*: unless it may run
//! when they are gone, or a continuation can carry it off, or a lasting function mentions it. A function can
//! have a frame if no continuation is captured across it.
//!
//! A frame stays open over a tail call of a child. So that must not be able to lead back, or the stack would
//! grow, and the frame must hold no references, or it would keep alive what the callees are done with. The
//! same goes for a prompt in tail position, whose handlers run in its function's stead.

use crate::control::{defined_here, resumes_in_place};
use crate::nest::{Code, Fun, Nest, Origin, Variable};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::LazyCell;
use xlower_ir::entity::{PrimaryMap, SecondaryMap};
use xlower_ir::limits::FRAME_REFERENCES;
use xlower_ir::{
    Attr, Diagnostic, Function, HandlerKind, Inst, Loc, Module, Opcode, Promises, Role, Type, object,
};
use xlower_opt::graph::components;

/// Why something needs the heap: what is true of `subject`, as `loc` shows.
#[derive(Clone, Copy)]
pub struct Obstacle {
    subject: Option<Fun>,
    cause: Cause,
    loc: Loc,
}

#[derive(Clone, Copy)]
enum Cause {
    UsedAsValue,
    Suspended,
    InCapturingPrompt,
    TailCallCycle,
    TailCalledInPlace,
    TailCallKeepsReferences,
    TailCallSuspends,
    TooManyReferences,
}

impl Obstacle {
    pub fn used_as_value(subject: Option<Fun>, loc: Loc) -> Obstacle {
        Obstacle { subject, cause: Cause::UsedAsValue, loc }
    }

    pub fn describe(self, module: &Module, nest: &Nest) -> String {
        let name = self.subject.map_or("it".to_owned(), |fun| nest.describe(module, fun));
        match self.cause {
            Cause::UsedAsValue => format!("{name} is used as a value, so it may outlive the frame"),
            Cause::Suspended => format!("a continuation may capture {name}"),
            Cause::InCapturingPrompt => {
                format!("{name} is part of the continuations that its prompt captures")
            }
            Cause::TailCallCycle => {
                format!("a frame would keep the tail call of {name} from looping in constant stack")
            }
            Cause::TailCalledInPlace => format!("the tail call of {name} drops its handler's frame"),
            Cause::TailCallKeepsReferences => {
                format!("a frame would keep references alive during the tail call of {name}")
            }
            Cause::TailCallSuspends => {
                format!("a continuation may be captured across the tail call of {name}")
            }
            Cause::TooManyReferences => {
                format!("the frame of {name} would hold over {FRAME_REFERENCES} references")
            }
        }
    }

    /// A remark at `loc` that `outcome` is because of this.
    pub fn remark(self, module: &Module, nest: &Nest, loc: Loc, outcome: &str) -> Diagnostic {
        let remark = Diagnostic::new(loc, format!("{outcome}: {}", self.describe(module, nest)));
        if self.loc == loc { remark } else { remark.with_note(self.loc, "because of this") }
    }
}

pub struct Escapes {
    /// Why each function is lasting.
    pub lasting: SecondaryMap<Fun, Option<Obstacle>>,
    /// What keeps each from having a frame.
    pub frameless: SecondaryMap<Fun, Option<Obstacle>>,
}

impl Escapes {
    pub fn new(module: &Module, nest: &Nest, cycles: &TailCycles) -> Escapes {
        let mut escapes = Escapes { lasting: SecondaryMap::new(), frameless: SecondaryMap::new() };
        let mut found = Vec::new();
        for (fun, node) in &nest.funs {
            let function = node.code.get(module);
            let about = |subject, cause, loc| Obstacle { subject: Some(subject), cause, loc };
            let shares_references = LazyCell::new(|| {
                let mut captured = node.children.iter().flat_map(|&child| &nest[child].free);
                captured.any(|&origin| holds_reference(module, nest, origin))
            });
            found.extend(node.used_as_value.map(|loc| about(fun, Cause::UsedAsValue, loc)));
            for call in function.terminators() {
                let (data, loc) = (function.data(call), function.loc(call));
                let may_capture = data.opcode.is_call() && !data.promises.contains(Promises::NOCONTROL);
                if may_capture && !data.opcode.is_exit() && escapes.frameless[fun].is_none() {
                    escapes.frameless[fun] = Some(about(fun, Cause::Suspended, loc));
                    found.extend(escapes.frameless[fun]);
                }
                if data.opcode == Opcode::Prompt {
                    let parts = || nest.parts(fun, function, call);
                    if has_capturing_handler(module, function, call) {
                        found.extend(parts().map(|part| about(part, Cause::InCapturingPrompt, loc)));
                    } else if function.is_tail_prompt(call)
                        && parts().any(|part| cycles.join(node.code, nest[part].code))
                    {
                        found.extend(parts().map(|part| about(part, Cause::TailCallCycle, loc)));
                    }
                }
                let callee = nest.callee(fun, function, call).filter(|_| data.opcode.is_exit());
                if let Some(child) = callee.filter(|&callee| nest[callee].parent() == Some(fun)) {
                    let cause = match node.role {
                        Role::Handler { kind: Some(HandlerKind::InPlace), .. } => Cause::TailCalledInPlace,
                        _ if cycles.join(node.code, nest[child].code) => Cause::TailCallCycle,
                        _ if may_capture => Cause::TailCallSuspends,
                        _ if *shares_references => Cause::TailCallKeepsReferences,
                        _ => continue,
                    };
                    found.push(about(child, cause, loc));
                }
            }
        }

        // First each function's own reason, and then those that it has from others.
        let own = |obstacle: Obstacle| (obstacle.subject.expect("it is about a function"), obstacle);
        let mut work: std::collections::VecDeque<(Fun, Obstacle)> = found.into_iter().map(own).collect();
        while let Some((fun, obstacle)) = work.pop_front() {
            if escapes.lasting[fun].is_none() {
                escapes.lasting[fun] = Some(obstacle);
                work.extend(nest[fun].mentioned().map(|mentioned| (mentioned, obstacle)));
            }
        }
        for (fun, node) in &nest.funs {
            if escapes.frameless[fun].is_none()
                && escapes.most_references(module, nest, fun) > FRAME_REFERENCES
            {
                escapes.frameless[fun] =
                    Some(Obstacle { subject: Some(fun), cause: Cause::TooManyReferences, loc: node.loc });
            }
        }
        escapes
    }

    /// What keeps a variable out of its function's frame.
    pub fn of_variable(&self, variable: &Variable) -> Option<Obstacle> {
        let as_value = variable.used_as_value.map(|loc| Obstacle::used_as_value(None, loc));
        as_value
            .or_else(|| variable.users.iter().find_map(|&user| self.lasting[user]))
            .or(self.frameless[variable.owner])
    }

    /// What keeps a nested function from reaching its captures through its parent's frame.
    pub fn of_function(&self, nest: &Nest, fun: Fun) -> Option<Obstacle> {
        self.lasting[fun].or_else(|| self.frameless[nest[fun].parent()?])
    }

    /// A bound on the references in a function's frames, once it has one for its variables and its children.
    fn most_references(&self, module: &Module, nest: &Nest, fun: Fun) -> usize {
        let function = nest[fun].code.get(module);
        let own =
            function.all_insts().map(|inst| match (function.data(inst).opcode, function.data(inst).attr) {
                (Opcode::EnterFrame, Attr::Layout(layout)) => {
                    object::references(&module.layouts, layout, FRAME_REFERENCES)
                        .expect("the verifier counted them")
                        .len()
                }
                (opcode, _) => usize::from(opcode == Opcode::AddressOf),
            });
        let is_reference = |&&origin: &&Origin| match origin {
            Origin::Value(owner, value) => {
                let ty = nest[owner].code.get(module).value_type(value);
                match nest.variable(origin).filter(|variable| self.of_variable(variable).is_none()) {
                    Some(_) => {
                        owner == fun
                            && module.types.contents(ty).is_some_and(|held| held.erased() == Type::Ref)
                    }
                    None => ty.erased() == Type::Ref,
                }
            }
            Origin::Closure(other) => !nest[other].is_known(),
            _ => false,
        };
        let captured: FxHashSet<_> = nest[fun].children.iter().flat_map(|&child| &nest[child].free).collect();
        own.sum::<usize>() + captured.into_iter().filter(is_reference).count()
    }
}

/// Whether a value is a reference to more than a scalar variable or a known function.
fn holds_reference(module: &Module, nest: &Nest, origin: Origin) -> bool {
    match origin {
        Origin::Value(owner, value) => {
            let ty = nest[owner].code.get(module).value_type(value);
            let held = nest.variable(origin).and_then(|_| module.types.contents(ty));
            held.unwrap_or(ty).erased() == Type::Ref
        }
        Origin::Closure(other) => nest[other].used_as_value.is_some(),
        _ => false,
    }
}

fn has_capturing_handler(module: &Module, function: &Function, prompt: Inst) -> bool {
    let mut roles = function.prompt_parts(prompt).map(|id| module.nested[id].role);
    roles.any(|role| matches!(role, Role::Handler { kind: Some(HandlerKind::Capture), .. }))
}

xlower_ir::id_types! {
    Vertex "vertex";
}

/// Which functions of a module can reach each other by tail calls alone.
pub struct TailCycles(FxHashMap<Code, usize>);

impl TailCycles {
    pub fn new(module: &Module, nests: &[Nest]) -> TailCycles {
        let mut codes = PrimaryMap::<Vertex, Option<Code>>::new();
        let anything = codes.push(None);
        let all = nests.iter().flat_map(|nest| nest.funs.values());
        let vertices: FxHashMap<Code, Vertex> =
            all.map(|node| (node.code, codes.push(Some(node.code)))).collect();
        let mut edges: Vec<(Vertex, Vertex)> = codes.keys().map(|vertex| (anything, vertex)).collect();
        for nest in nests {
            for (fun, node) in &nest.funs {
                let function = node.code.get(module);
                for call in function.terminators() {
                    let callee = match (function.data(call).opcode, function.data(call).attr) {
                        (Opcode::TailCall, Attr::Symbol(symbol)) => defined_here(module, symbol),
                        (Opcode::TailResume, _) if resumes_in_place(node.role, function, call) => continue,
                        (Opcode::TailCall | Opcode::TailApply | Opcode::TailResume, _) => {
                            nest.callee(fun, function, call).map(|callee| nest[callee].code)
                        }
                        _ if function.is_tail_prompt(call) => {
                            let handlers = nest.parts(fun, function, call).skip(1);
                            edges.extend(
                                handlers.map(|handler| (vertices[&node.code], vertices[&nest[handler].code])),
                            );
                            continue;
                        }
                        _ => continue,
                    };
                    edges.push((vertices[&node.code], callee.map_or(anything, |callee| vertices[&callee])));
                }
            }
        }
        let numbered = components(codes.len(), edges).into_iter().enumerate();
        let members =
            numbered.flat_map(|(number, members)| members.into_iter().map(move |vertex| (vertex, number)));
        TailCycles(members.filter_map(|(vertex, number)| Some((codes[vertex]?, number))).collect())
    }

    fn join(&self, first: Code, second: Code) -> bool {
        self.0[&first] == self.0[&second]
    }
}
