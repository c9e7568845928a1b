//! What selection needs to know before it starts: how each value is used, and which values can
//! share a register with another.

use super::{InstInfo, Selector, ValueInfo};
use xlower_ir::entity::EntityRef;
use xlower_ir::{Attr, Block, Effects, FunctionFlags, Inst, Opcode, Type, Value, ValueDef};

/// Garbage is traced through this many block parameters in a row before all are assumed to have it.
const GARBAGE_ROUNDS: usize = 6;

impl Selector<'_> {
    pub(super) fn survey(&mut self) {
        let function = self.function;
        self.scratch.symbols.clear();
        self.scratch.vectors.clear();
        self.scratch.param_flows.clear();
        self.scratch.insts.clear();
        self.scratch.insts.resize(function.inst_limit(), InstInfo::default());
        self.scratch.values.clear();
        self.scratch.values.extend((0..function.value_limit()).map(Value::new).map(|value| {
            let def = function.def(value);
            ValueInfo {
                same_as: value,
                vreg: None.into(),
                uses: 0,
                cost: matches!(def, ValueDef::Constant(_)).into(),
                is_used_elsewhere: false,
                is_used_as_value: false,
                has_garbage: matches!(def, ValueDef::Result(_)) || def == ValueDef::Param(function.entry()),
            }
        }));
        let mut epoch = 0;
        for data in self.flow.order.values() {
            epoch += 1;
            for inst in function.insts(data.block) {
                self.scratch.insts[inst.index()].epoch = epoch;
                epoch += u32::from(function.data(inst).effects().contains(Effects::WRITES));
                self.survey_inst(inst, data.block);
            }
            self.survey_edges(data.block);
        }
        self.trace_garbage();
    }

    #[inline]
    fn survey_inst(&mut self, inst: Inst, block: Block) {
        let function = self.function;
        let (data, args) = (function.data(inst), function.args(inst));
        let base = match data.attr {
            Attr::Memory { .. } => data.opcode.info().args.len(),
            _ => usize::MAX,
        };
        for (index, &arg) in args.iter().enumerate() {
            let is_elsewhere = function.def_inst(arg).is_none_or(|def| function.block_of(def) != Some(block));
            let info = self.info_mut(arg);
            info.uses = info.uses.saturating_add(1);
            info.is_used_elsewhere |= is_elsewhere;
            info.is_used_as_value |= index != base;
        }
        match data.attr {
            Attr::Slot { .. } | Attr::Align { .. } => self.frame.is_addressable = true,
            Attr::Symbol(symbol) => {
                let flags = self.unit.module.symbol(symbol).function_flags();
                self.out.has_second_returns |= flags.contains(FunctionFlags::RETURNS_TWICE);
            }
            _ => {}
        }
        if data.opcode == Opcode::CCall {
            self.survey_call(inst);
        } else if (self.unit.target.zero_extends)(function, inst) {
            self.info_mut(function.result(inst)).has_garbage = false;
        }
    }

    fn survey_edges(&mut self, block: Block) {
        let function = self.function;
        for &edge in function.edges(block) {
            for (&param, &arg) in function.params(edge.target).iter().zip(function.edge_args(edge)) {
                let info = self.info_mut(arg);
                (info.uses, info.is_used_as_value) = (info.uses.saturating_add(1), true);
                if info.has_garbage {
                    self.info_mut(param).has_garbage = true;
                } else if function.ty(arg).bits() < 64 && matches!(function.def(arg), ValueDef::Param(_)) {
                    self.scratch.param_flows.push((arg, param));
                }
            }
        }
    }

    fn trace_garbage(&mut self) {
        let values = &mut self.scratch.values;
        for _ in 0..GARBAGE_ROUNDS {
            let before = self.scratch.param_flows.len();
            self.scratch.param_flows.retain(|&(arg, param)| {
                values[param.index()].has_garbage |= values[arg.index()].has_garbage;
                !values[arg.index()].has_garbage
            });
            if self.scratch.param_flows.len() == before {
                return;
            }
        }
        self.scratch.param_flows.iter().for_each(|&(_, param)| values[param.index()].has_garbage = true);
    }

    /// Where `block` has the only way into another, that one's parameters are just its arguments.
    #[inline]
    pub(super) fn share_with_arguments(&mut self, block: Block) {
        let (function, cfg) = (self.function, &self.flow.cfg);
        for &edge in function.edges(block).iter().filter(|edge| cfg.preds(edge.target).len() == 1) {
            for (&param, &arg) in function.params(edge.target).iter().zip(function.edge_args(edge)) {
                self.info_mut(param).same_as = self.info(arg).same_as;
            }
        }
    }

    /// Lets a conversion that changes no bit that matters share its operand's register.
    #[inline]
    pub(super) fn share_with_operand(&mut self, inst: Inst) -> bool {
        let data = self.function.data(inst);
        let Attr::From(from) = data.attr else { return false };
        let (operand, result) = (self.function.args(inst)[0], self.function.result(inst));
        let is_free = match data.opcode {
            Opcode::Trunc => data.ty != Type::I1,
            Opcode::ZExt => self.is_zero_extended(operand),
            Opcode::Bitcast => [from, data.ty].contains(&Type::Ptr),
            _ => false,
        };
        if is_free {
            let cost = if self.is_inner(result) { self.info(operand).cost } else { 0 };
            (self.info_mut(result).same_as, self.info_mut(result).cost) = (self.info(operand).same_as, cost);
        }
        is_free
    }
}
