//! Moves computations toward their uses, so that they run less often and hold a register for less long.
//!
//! One backward walk meets every use of a value before its definition. A pure instruction whose uses
//! are all in one other block goes there. A field's address is made again wherever another block
//! needs it, since its base is usually live anyway. And a constant step such as `i + 1` waits for
//! its first use, so that it can overwrite the old value.

use crate::flow::Flow;
use xlower_ir::entity::EntityRef;
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::{
    Address, Attr, Block, Builder, Convention, Effects, Function, Inst, Module, Opcode, Value, ValueDef,
};

#[derive(Clone, Copy, Default)]
struct Uses {
    /// The one met last, which is the first unless they are `is_unordered`.
    user: PackedOption<Inst>,
    block: PackedOption<Block>,
    in_many_blocks: bool,
    /// One of several has been moved, to who knows where among the others.
    is_unordered: bool,
}

#[derive(Default)]
pub struct Sinker {
    uses: Vec<Uses>,
}

impl Sinker {
    pub fn run(&mut self, module: &Module, function: &mut Function, flow: &Flow) {
        if has_memory_that_moves(module, function) {
            return;
        }
        self.uses.clear();
        self.uses.resize(function.value_limit(), Uses::default());
        for block in flow.order.values().rev().map(|data| data.block) {
            let terminator = function.terminator(block);
            for &edge in function.edges(block) {
                function.edge_args(edge).iter().for_each(|&arg| self.note_use(arg, terminator, block, false));
            }
            let (mut next, mut writes_follow) = (Some(terminator), false);
            while let Some(inst) = next {
                next = function.prev_inst(inst);
                let effects = function.data(inst).effects();
                let may_move = effects.is_empty() || (effects == Effects::READS && !writes_follow);
                writes_follow |= effects.contains(Effects::WRITES);
                if may_move && function.results(inst).all(|result| self.uses[result.index()].user.is_none()) {
                    function.erase_inst(inst);
                    continue;
                }
                let goal =
                    if may_move { self.goal(function, flow, inst, block, writes_follow) } else { None };
                if let Some(before) = goal {
                    function.erase_inst(inst);
                    function.insert_inst(inst, before);
                }
                self.note_args(function, flow, inst, goal.is_some());
            }
        }
    }

    #[inline]
    fn note_use(&mut self, value: Value, user: Inst, block: Block, was_moved: bool) {
        let uses = &mut self.uses[value.index()];
        uses.in_many_blocks |= uses.block.expand().is_some_and(|other| other != block);
        uses.is_unordered |= was_moved && uses.user.expand().is_some_and(|other| other != user);
        (uses.user, uses.block) = (user.into(), block.into());
    }

    #[inline]
    fn note_args(&mut self, function: &mut Function, flow: &Flow, inst: Inst, was_moved: bool) {
        let (data, block) =
            (function.data(inst), function.block_of(inst).expect("the instruction is in a block"));
        let values =
            if let Attr::Memory { .. } = data.attr { data.opcode.info().args.len() } else { usize::MAX };
        // Copies stand before the instruction, so what they use must be ready before the first of them.
        let mut first = inst;
        for index in 0..function.args(inst).len() {
            let arg = function.args(inst)[index];
            match field_address(function, flow, arg, inst, block).filter(|_| index < values) {
                Some(address) => {
                    function.args_mut(inst)[index] = Builder::before(function, first).offset(address);
                    first = function.prev_inst(first).expect("it was just built");
                    self.uses.resize(function.value_limit(), Uses::default());
                    self.note_use(address.base, first, block, was_moved);
                }
                None => self.note_use(arg, first, block, was_moved),
            }
        }
    }

    /// The instruction that `inst` is best moved in front of, if it is best moved.
    #[inline]
    fn goal(
        &self,
        function: &Function,
        flow: &Flow,
        inst: Inst,
        block: Block,
        writes_follow: bool,
    ) -> Option<Inst> {
        let data = function.data(inst);
        if function.results(inst).len() != 1 || function.args(inst).is_empty() {
            return None;
        }
        let uses = self.uses[function.result(inst).index()];
        let target = uses.block.expand().filter(|_| !uses.in_many_blocks)?;
        let (mut inputs, mut absorbs_load) = (0, false);
        for &arg in function.args(inst) {
            let def = function.def_inst(arg);
            inputs += u32::from(
                function.bits(arg).is_none()
                    && def.is_none_or(|def| {
                        !function.args(def).is_empty() || function.data(def).opcode == Opcode::CCall
                    }),
            );
            absorbs_load |= self.uses[arg.index()].user.is_none()
                && def.is_some_and(|def| {
                    function.data(def).opcode == Opcode::Load && function.block_of(def) == Some(block)
                });
        }
        if target == block {
            let is_step = matches!(data.opcode, Opcode::Add | Opcode::Offset) && inputs == 1 && !absorbs_load;
            return uses
                .user
                .expand()
                .filter(|&user| is_step && !uses.is_unordered && function.next_inst(inst) != Some(user));
        }
        let (from, to) = (flow.of(block), flow.of(target));
        let is_next = flow.cfg.preds(target) == [block];
        if data.opcode == Opcode::Load {
            // Nothing is written before the top of the next block.
            return if is_next && to.frequency < from.frequency { function.first_inst(target) } else { None };
        }
        let enters_loop =
            to.innermost_loop.expand().is_some_and(|id| !flow.loops[id].contains(flow.place_of(block)));
        let is_worth_it = match absorbs_load {
            true => is_next && !writes_follow,
            false => inputs <= 1 || is_next || to.frequency < from.frequency / 4.0,
        };
        match !enters_loop && is_worth_it {
            true if uses.is_unordered || inputs > 1 || absorbs_load => function.first_inst(target),
            true => uses.user.expand(),
            false => None,
        }
    }
}

/// Stack memory moves when a Cbx call captures its frame, so its address means something else after that.
fn has_memory_that_moves(module: &Module, function: &Function) -> bool {
    let has = |opcode| function.all_insts().any(|inst| function.data(inst).opcode == opcode);
    module.signature(function.signature()).convention == Convention::Cbx
        && (has(Opcode::StackSlot) || module.has_struct_results(function))
        && has(Opcode::PushFrame)
}

/// The address that `value` is, if `user` is better off making it again than getting it from another block.
#[inline]
fn field_address(
    function: &Function,
    flow: &Flow,
    value: Value,
    user: Inst,
    block: Block,
) -> Option<Address> {
    let def = function.def_inst(value).filter(|&def| function.data(def).opcode == Opcode::Offset)?;
    let (home, address) = (function.block_of(def).filter(|&home| home != block)?, function.address(def)?);
    // A pointer that steps through a loop must be free to overwrite its old value.
    let may_step = matches!(function.def(address.base), ValueDef::Param(owner) if owner != function.entry());
    let is_free =
        function.data(user).opcode == Opcode::CCall || flow.of(block).frequency <= flow.of(home).frequency;
    (address.index.is_none() && !may_step && is_free).then_some(address)
}
