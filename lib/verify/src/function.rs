//! The walk over one function, and the checks on where values are defined and used.

use crate::frames::{self, Frame};
use crate::{Check, Context, Errors, LevelRules, blocks, fail, operations};
use xlower_ir::entity::EntityRef;
use xlower_ir::{Block, Cfg, Dominators, Inst, Level, Loc, Opcode, Value, ValueDef};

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
    pub fn check(&mut self, cx: &Context, rules: &LevelRules, errors: &mut Errors) {
        let function = cx.function;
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
        let (mut frame, earlier_errors) = (Frame::new(cx), errors.0.len());
        for block in function.blocks() {
            let mut is_sound = true;
            for (inst, step) in function.insts(block).zip(1..) {
                let check = self.check_inst(cx, rules, inst, Site { block, step });
                is_sound &= errors.record(check.map(|()| frame.add(cx, inst)));
            }
            if is_sound {
                errors.record(self.check_edges(cx, block));
            }
        }
        if errors.0.len() == earlier_errors {
            errors.record(frame.parts_nest(cx, &self.cfg));
            frames::check_cbx_frame(cx, &frame, errors);
        }
        errors.record(frame.is_within_limits(cx));
    }

    /// Also checks that the block has one terminator, at its end.
    fn note_definitions(&mut self, cx: &Context, block: Block) -> Check {
        let function = cx.function;
        for param in function.params(block) {
            self.definitions[param.index()] = Some(Site { block, step: 0 });
        }
        let mut run_start = None;
        for (inst, step) in function.insts(block).zip(1..) {
            let opcode = function.data(inst).opcode;
            // Each `fun` of a run sees them all, so they are defined together, at its start.
            run_start = run_start.or(Some(step)).filter(|_| opcode == Opcode::Fun);
            let step = run_start.unwrap_or(step);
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
        let site = Site { step: site.step + u32::from(cx.function.data(inst).opcode == Opcode::Fun), ..site };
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
    #[inline(always)]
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
        } else if cx.module.level == Level::Cir {
            format!("a jump reaches this use of {name} without passing its definition")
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
