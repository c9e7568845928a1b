//! Instruction selection: covers each block's expression trees with the target's cheapest rules.
//!
//! A value that is used once, in the block that defines it, is an inner node of a tree, which a
//! rule for its user may absorb. Three walks do the work:
//!
//! 1. [`survey`] counts uses, and finds the conversions that need no code.
//! 2. Forward, each instruction is labelled with its cheapest rule, counting the cost of the
//!    subtrees that the rule leaves to be computed.
//! 3. Backward, each instruction that is observable, or whose register something has asked for, is
//!    emitted. What was absorbed, and what is dead, is never asked for.

mod abi;
mod address;
mod asm;
mod bulk;
mod calls;
mod emit;
mod params;
pub mod parts;
mod rule;
mod survey;

pub use address::MemoryOperand;
pub use emit::Arg;
pub use params::Variadic;
pub use rule::{Cost, Rule, Rules};

use crate::flow::Flow;
use crate::{Unit, emit};
use rustc_hash::FxHashMap;
use xlower_ir::entity::EntityRef;
use xlower_ir::entity::packed_option::PackedOption;
use xlower_ir::{Attr, Block, Convention, Function, Inst, Opcode, Order, Symbol, Type, Value, Vector};
use xlower_machine::{
    Base, Cond, Constant, EdgeId, MBlock, MBlockData, MEdge, MOp, MachineFunction, RETURN_ADDRESS, VReg,
    Width,
};

#[derive(Clone, Copy)]
struct ValueInfo {
    /// The value whose register this one shares, which may be itself.
    same_as: Value,
    /// Set once something asks for the value.
    vreg: PackedOption<VReg>,
    /// Saturates.
    uses: u8,
    /// The cost of its tree, if it is an inner node.
    cost: u8,
    is_used_elsewhere: bool,
    /// Something other than a memory operand needs it.
    is_used_as_value: bool,
    /// Its register may hold more than the value's own bits.
    has_garbage: bool,
}

#[derive(Clone, Copy, Default)]
struct InstInfo {
    /// Equal for two instructions of one block that no write comes between.
    epoch: u32,
    rule: u8,
}

/// The selector's tables, which it keeps from one function to the next.
#[derive(Default)]
pub struct Scratch {
    values: Vec<ValueInfo>,
    insts: Vec<InstInfo>,
    symbols: FxHashMap<Symbol, VReg>,
    vectors: FxHashMap<(Type, Vector), VReg>,
    param_flows: Vec<(Value, Value)>,
    counts: Vec<u32>,
}

pub struct Selector<'a> {
    pub unit: &'a Unit<'a>,
    pub function: &'a Function,
    pub out: &'a mut MachineFunction,
    flow: &'a Flow,
    landings: &'a [(Block, Block)],
    scratch: &'a mut Scratch,
    /// The instruction being labelled or emitted, and its block.
    root: Inst,
    place: MBlock,
    frame: params::FrameFacts,
}

pub fn select(
    unit: &Unit,
    function: &Function,
    flow: &Flow,
    landings: &[(Block, Block)],
    scratch: &mut Scratch,
    out: &mut MachineFunction,
) {
    out.clear();
    let convention = unit.module.signature(function.signature()).convention;
    let abi = unit.target.abi(convention);
    (out.allocatable, out.preserved) = (abi.allocatable, unit.target.c.callee_saved);
    out.loops.clone_from(&flow.loops);
    let (root, place) = (function.terminator(function.entry()), MBlock::new(0));
    let mut selector =
        Selector { unit, function, out, flow, landings, scratch, root, place, frame: Default::default() };
    selector.survey();
    selector.label();
    selector.plan_params();
    if unit.wants_lines() {
        selector.emit_blocks::<true>()
    } else {
        selector.emit_blocks::<false>()
    }
    if selector.frame.leaves_cbx && unit.target.has_link_register {
        out.outgoing_size += RETURN_ADDRESS;
    }
    out.has_frame_pointer =
        out.needs_frame_pointer() || (unit.options.frame_pointer && convention == Convention::C);
    if out.has_frame_pointer {
        out.allocatable.remove(unit.target.frame_pointer);
    }
}

impl Selector<'_> {
    #[inline]
    fn info(&self, value: Value) -> &ValueInfo {
        &self.scratch.values[value.index()]
    }

    #[inline]
    fn info_mut(&mut self, value: Value) -> &mut ValueInfo {
        &mut self.scratch.values[value.index()]
    }

    fn label(&mut self) {
        let function = self.function;
        for (place, data) in self.flow.order.iter() {
            self.place = place;
            for inst in function.insts(data.block) {
                self.root = inst;
                if self.share_with_operand(inst) {
                    continue;
                }
                let rules = self.unit.rules.for_value(function.data(inst).opcode);
                let Some((rule, cost)) = self.cheapest(rules, inst) else { continue };
                self.scratch.insts[inst.index()].rule = rule as u8;
                if let Some(result) = function.results(inst).next().filter(|&result| self.is_inner(result)) {
                    self.info_mut(result).cost = cost.min(u8::MAX.into()) as u8;
                }
            }
            self.share_with_arguments(data.block);
        }
    }

    /// Of rules that cost the same, the first in the table wins.
    #[inline]
    fn cheapest<T>(&self, rules: &[&Rule<T>], inst: Inst) -> Option<(usize, Cost)> {
        let mut best = None;
        for (index, rule) in rules.iter().enumerate() {
            if let Some(cost) = (rule.cost)(self, inst)
                && best.is_none_or(|(_, least)| cost < least)
            {
                best = Some((index, cost));
            }
        }
        best
    }

    /// Each instruction's code is emitted forward and then reversed, and the whole is reversed last.
    fn emit_blocks<const NOTES_CAUSES: bool>(&mut self) {
        for data in self.flow.order.values() {
            let (frequency, innermost_loop) = (data.frequency, data.innermost_loop);
            self.out.blocks.push(MBlockData { frequency, innermost_loop, ..Default::default() });
        }
        for (place, data) in self.flow.order.iter().rev() {
            self.place = place;
            let end = self.out.insts.len() as u32;
            self.add_edges(data.block);
            for inst in self.function.insts_backward(data.block) {
                self.root = inst;
                self.reversed(|selector| selector.emit_root(inst));
                if NOTES_CAUSES {
                    self.out.causes.resize(self.out.insts.len(), inst.into());
                }
            }
            if place == self.out.entry() {
                self.reversed(Selector::emit_params);
            } else {
                self.add_params(data.block);
            }
            self.out.blocks[place].insts = self.out.insts.len() as u32..end;
        }
        if NOTES_CAUSES {
            // What is left receives the parameters.
            self.out.causes.resize(self.out.insts.len(), None.into());
            self.out.causes.reverse();
        }
        self.out.insts.reverse();
        let total = self.out.insts.len() as u32;
        self.out
            .blocks
            .values_mut()
            .for_each(|block| block.insts = total - block.insts.start..total - block.insts.end);
        self.out.collect_preds(&mut self.scratch.counts);
        for &(_, landing) in self.landings {
            let block = &mut self.out.blocks[self.flow.place_of(landing)];
            block.is_shared_landing = block.preds.len() > 1;
        }
    }

    #[inline]
    fn reversed(&mut self, emit: impl FnOnce(&mut Self)) {
        let start = self.out.insts.len();
        emit(self);
        self.out.insts[start..].reverse();
    }

    #[inline(always)]
    fn emit_root(&mut self, inst: Inst) {
        let data = self.function.data(inst);
        let is_wanted =
            |result| self.info(result).vreg.expand().is_some_and(|vreg| !self.out.is_constant(vreg));
        if !self.function.results(inst).any(is_wanted) && !data.is_observable() {
            return;
        }
        let rules = self.unit.rules.for_value(data.opcode);
        let Some(rule) = rules.get(usize::from(self.scratch.insts[inst.index()].rule)) else {
            return self.emit_common(inst);
        };
        (rule.emit)(self, inst);
        self.unit.rules.note_use(rule.name);
    }

    /// The operations that no target needs rules for.
    fn emit_common(&mut self, inst: Inst) {
        match self.function.data(inst).opcode {
            Opcode::Jump => self.emit_bare(self.unit.target.ops.jump),
            Opcode::Unreachable => self.emit_bare(self.unit.target.ops.unreachable),
            Opcode::Return | Opcode::ReturnDispatch => self.emit_return(inst),
            Opcode::CCall | Opcode::JumpFunction => self.emit_call(inst),
            Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet => self.emit_bulk(inst),
            Opcode::PushFrame | Opcode::PopFrame | Opcode::SetFrameBase => {}
            opcode => panic!("no rule selects `{opcode}`"),
        }
    }

    /// Whether a parameter needs a register of its own.
    #[inline]
    fn is_passed(&self, param: Value) -> bool {
        self.info(param).uses > 0 && self.info(param).same_as == param
    }

    fn add_params(&mut self, block: Block) {
        let start = self.out.vreg_lists.len();
        for &param in self.function.params(block) {
            if self.is_passed(param) {
                let vreg = self.vreg(param);
                self.out.vreg_lists.push(vreg);
            }
        }
        self.out.blocks[self.place].params = self.out.vreg_lists.since(start);
    }

    /// A jump table's edges are added with the table instead.
    fn add_edges(&mut self, block: Block) {
        let first = self.out.edges.len() as u32;
        if self.function.data(self.function.terminator(block)).opcode != Opcode::Switch {
            (0..self.function.edges(block).len()).for_each(|index| _ = self.add_edge(block, index));
        }
        self.out.blocks[self.place].edges = first..self.out.edges.len() as u32;
    }

    fn add_edge(&mut self, block: Block, index: usize) -> EdgeId {
        let function = self.function;
        let edge = function.edges(block)[index];
        let start = self.out.vreg_lists.len();
        for (&param, &arg) in function.params(edge.target).iter().zip(function.edge_args(edge)) {
            if self.is_passed(param) {
                let vreg = self.vreg(arg);
                self.out.vreg_lists.push(vreg);
            }
        }
        let (args, probability) =
            (self.out.vreg_lists.since(start), self.flow.probability(self.place, index));
        self.out.edges.push(MEdge {
            from: self.place,
            target: self.flow.place_of(edge.target),
            args,
            probability,
        })
    }

    /// Where the root, a legalized `switch`, goes. `load_signed` extends 32 bits from memory.
    pub fn jump_table_entry(&mut self, index: Value, load_signed: MOp, add: MOp) -> VReg {
        let (table, distance, address) = (self.jump_table(), self.temp(), self.temp());
        emit!(
            self,
            load_signed,
            Width::W32,
            distance,
            MemoryOperand::based(table, 0).indexed(self.vreg(index), 4)
        );
        emit!(self, add, Width::W64, address, distance, table);
        address
    }

    /// The address of the root's table. Cases that go the same way share an edge.
    pub fn jump_table(&mut self) -> VReg {
        let (function, block) = (self.function, self.flow.order[self.place].block);
        let mut known: FxHashMap<(Block, &[Value]), EdgeId> = FxHashMap::default();
        let mut entries = Vec::new();
        let mut default = None;
        for (index, &edge) in function.edges(block).iter().enumerate() {
            let key = (edge.target, function.edge_args(edge));
            let id = match known.get(&key) {
                Some(&id) => {
                    self.out.edges[id].probability += self.flow.probability(self.place, index);
                    id
                }
                None => *known.entry(key).or_insert(self.add_edge(block, index)),
            };
            let hole = *default.get_or_insert(id);
            if let Some(case) = function.bits(function.args(self.root)[index]).filter(|_| index > 0) {
                entries.resize(case as usize, hole);
                entries.push(id);
            }
        }
        self.out.blocks[self.place].edges.end = self.out.edges.len() as u32;
        let table = self.out.tables.push(entries);
        self.constant(Constant::Address(Base::Table(table), 0))
    }

    /// Sets the flags from the comparison that defines `condition`, if a flag rule can.
    ///
    /// A comparison is made again for each user, which is cheaper than keeping its result, unless
    /// that would carry two operands into another loop.
    pub fn flags(&mut self, condition: Value) -> Option<Cond> {
        let function = self.function;
        let inst = function.def_inst(self.info(condition).same_as)?;
        let around = self.flow.of(function.block_of(inst)?).innermost_loop;
        let has_constant = function.args(inst).last().is_some_and(|&arg| function.bits(arg).is_some());
        if around != self.flow.order[self.place].innermost_loop && !has_constant {
            return None;
        }
        self.flags_of(inst)
    }

    /// Sets the flags from this comparison.
    pub fn flags_of(&mut self, inst: Inst) -> Option<Cond> {
        let rules = self.unit.rules.for_flags(self.function.data(inst).opcode);
        let (index, _) = self.cheapest(rules, inst)?;
        self.unit.rules.note_use(rules[index].name);
        Some((rules[index].emit)(self, inst))
    }
}

/// What patterns and guards may ask.
impl Selector<'_> {
    /// The instruction being selected. A flag rule's own instruction may lie below it.
    #[inline]
    pub fn root(&self) -> Inst {
        self.root
    }

    #[inline]
    fn is_inner(&self, value: Value) -> bool {
        let info = self.info(value);
        info.uses == 1 && !info.is_used_elsewhere
    }

    /// The instruction that defines `value`, if its user may absorb it.
    #[inline]
    pub fn inner(&self, value: Value) -> Option<Inst> {
        if self.is_inner(value) { self.function.def_inst(value) } else { None }
    }

    /// The address that `value` is loaded from, if the root may do the load instead.
    #[inline]
    pub fn inner_load(&self, value: Value) -> Option<xlower_ir::Address> {
        let inst = self.inner(value)?;
        let data = self.function.data(inst);
        let is_plain =
            data.opcode == Opcode::Load && matches!(data.attr, Attr::Memory { order: Order::Plain, .. });
        let epoch = |inst: Inst| self.scratch.insts[inst.index()].epoch;
        if is_plain && epoch(inst) == epoch(self.root) { self.function.address(inst) } else { None }
    }

    /// What it costs to have `value` in a register, beyond what is paid anyway.
    #[inline]
    pub fn cost_of(&self, value: Value) -> Cost {
        self.info(value).cost.into()
    }

    /// Whether the register that holds `value` has only zeros above the value's own bits.
    #[inline]
    pub fn is_zero_extended(&self, value: Value) -> bool {
        !self.info(value).has_garbage
    }
}
