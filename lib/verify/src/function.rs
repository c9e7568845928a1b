//! The walk over one function, and the checks on where values are defined and used.

use crate::{Check, Context, Errors, LevelRules, blocks, calls, fail, operations, require};
use xlower_ir::entity::EntityRef;
use xlower_ir::limits::FRAME_BYTES;
use xlower_ir::{Attr, Block, Cfg, Dominators, Function, Inst, Loc, Module, Shape, Value, ValueDef};

/// A point in a function. Parameters are at step 0, and instructions follow.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    step: u32,
}

/// Its tables serve one function after another.
#[derive(Default)]
pub struct Verifier {
    cfg: Cfg,
    dominators: Dominators,
    /// By value. Constants have none, nor have a terminator's results, which only its edge may use.
    definitions: Vec<Option<Site>>,
}

impl Verifier {
    pub fn check(&mut self, module: &Module, function: &Function, rules: &LevelRules, errors: &mut Errors) {
        let cx = &Context { module, function, signature: module.signature(function.signature()) };
        if !errors.record(blocks::entry_takes_the_parameters(cx)) {
            return;
        }
        self.definitions.clear();
        self.definitions.resize(function.value_limit(), None);
        let mut is_sound = true;
        for block in function.blocks() {
            let check = self.note_definitions(cx, block).and_then(|()| blocks::targets_are_legal(cx, block));
            is_sound &= errors.record(check);
        }
        if !is_sound {
            return;
        }
        self.cfg.compute(function);
        self.dominators.compute(function, &self.cfg);
        let mut frame_bytes = calls::by_value_bytes(module, cx.signature);
        for block in function.blocks() {
            let mut is_sound = true;
            for (inst, step) in function.insts(block).zip(1..) {
                is_sound &= errors.record(self.check_inst(cx, rules, inst, Site { block, step }));
                frame_bytes = frame_bytes.saturating_add(stack_bytes(cx, inst));
            }
            if is_sound {
                errors.record(self.check_edges(cx, block));
            }
        }
        errors.record(frame_is_within_limit(cx, frame_bytes));
    }

    /// Also checks that the block has one terminator, at its end.
    fn note_definitions(&mut self, cx: &Context, block: Block) -> Check {
        let function = cx.function;
        for param in function.params(block) {
            self.definitions[param.index()] = Some(Site { block, step: 0 });
        }
        for (inst, step) in function.insts(block).zip(1..) {
            let opcode = function.data(inst).opcode;
            if opcode.is_terminator() {
                let Some(next) = function.next_inst(inst) else { return Ok(()) };
                fail!(
                    function.loc(next),
                    "`{opcode}` ends {}, so a label must come next",
                    cx.block_name(block)
                );
            }
            function
                .results(inst)
                .for_each(|value| self.definitions[value.index()] = Some(Site { block, step }));
        }
        let loc = function.last_inst(block).map_or(function.block_loc(block), |last| function.loc(last));
        fail!(loc, "{} does not end in a terminator, such as `jump` or `unreachable`", cx.block_name(block))
    }

    #[inline]
    fn check_inst(&self, cx: &Context, rules: &LevelRules, inst: Inst, site: Site) -> Check {
        operations::check(cx, rules, inst)?;
        let loc = cx.function.loc(inst);
        cx.function.args(inst).iter().try_for_each(|&arg| self.definition_dominates_use(cx, arg, site, loc))
    }

    fn check_edges(&self, cx: &Context, block: Block) -> Check {
        blocks::edges_fit(cx, block)?;
        let function = cx.function;
        let terminator = function.terminator(block);
        let (site, loc) = (Site { block, step: u32::MAX }, function.loc(terminator));
        for &edge in function.edges(block) {
            for &arg in &function.edge_args(edge)[function.results(terminator).len()..] {
                self.definition_dominates_use(cx, arg, site, loc)?;
            }
        }
        Ok(())
    }

    /// No path leads to an unreachable block, so there any definition will do.
    #[inline]
    fn definition_dominates_use(&self, cx: &Context, value: Value, used: Site, loc: Loc) -> Check {
        let is_available = match self.definitions[value.index()] {
            None => cx.function.bits(value).is_some(),
            Some(defined) if defined.block == used.block && defined.step < used.step => true,
            Some(defined) => {
                defined.block != used.block && self.dominators.dominates(defined.block, used.block)
                    || !self.cfg.is_reachable(used.block)
            }
        };
        if is_available { Ok(()) } else { self.explain_unavailable(cx, value, used, loc) }
    }

    #[cold]
    fn explain_unavailable(&self, cx: &Context, value: Value, used: Site, loc: Loc) -> Check {
        let name = cx.value_name(value);
        let Some(defined) = self.definitions[value.index()] else {
            fail!(loc, "{name} is used but never defined")
        };
        let message = if defined.block == used.block {
            format!("{name} is used before its definition")
        } else {
            let (user, definer) = (cx.block_name(used.block), cx.block_name(defined.block));
            format!(
                "the definition of {name} does not dominate this use: a path reaches {user} without {definer}"
            )
        };
        let definition = match cx.function.def(value) {
            ValueDef::Result(inst) => cx.function.loc(inst),
            _ => cx.function.block_loc(defined.block),
        };
        Err(Box::new(xlower_ir::Diagnostic::new(loc, message).with_note(definition, "defined here")))
    }
}

/// An upper bound on what the instruction adds to the frame.
#[inline]
fn stack_bytes(cx: &Context, inst: Inst) -> u64 {
    let data = cx.function.data(inst);
    match data.attr {
        Attr::Slot { size, align_log2 } => u64::from(size) + (1 << align_log2.min(32)),
        attr @ (Attr::Symbol(_) | Attr::Signature(_)) if data.opcode.info().shape == Shape::Call => cx
            .module
            .callee_signature(attr)
            .map_or(0, |signature| calls::by_value_bytes(cx.module, signature)),
        _ => 0,
    }
}

fn frame_is_within_limit(cx: &Context, bytes: u64) -> Check {
    require!(
        bytes < FRAME_BYTES,
        cx.module.symbol(cx.function.symbol()).loc,
        "the stack slots and by-value structs of {} take {bytes} bytes, but must stay under {} GiB",
        cx.function_name(),
        FRAME_BYTES >> 30
    );
    Ok(())
}
