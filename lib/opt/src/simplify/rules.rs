//! The algebraic rules. Each holds for every value of its operands, so none leans on a promise about wrapping,
//! and what a rule rewrites keeps none unless it says so. A constant operand goes on the right, and a subtraction of one is an addition.

mod arithmetic;
mod comparisons;
mod objects;
mod vectors;

use self::{arithmetic::*, comparisons::*, objects::*, vectors::*};
use super::Simplifier;
use crate::traits::moves_with_frame;
use xlower_ir::Opcode::{self, *};
use xlower_ir::{Attr, Inst, InstData, IntCond, Promises, Type, Value};

pub enum Change {
    To(Value),
    InPlace,
}

type Rule = fn(&mut Match) -> Option<Change>;

/// The rules for each operation, in the order that they are tried.
#[rustfmt::skip]
fn rules(opcode: Opcode) -> &'static [Rule] {
    match opcode {
        Add => &[constant_right, identity, regroup_constants, undo_subtraction],
        Sub => &[identity, same_operands, subtract_constant, undo_addition],
        Mul => &[constant_right, identity, absorbing, regroup_constants, power_of_two],
        UDiv | URem => &[identity, power_of_two, harmless_divisor],
        SDiv => &[identity, harmless_divisor],
        SRem => &[harmless_divisor],
        And => &[constant_right, identity, absorbing, same_operands, regroup_constants, needless_mask],
        Or => &[constant_right, identity, absorbing, same_operands, regroup_constants, rotation],
        Xor => &[constant_right, identity, same_operands, regroup_constants, negate_comparison],
        Shl | LShr | AShr => &[identity, add_shifts],
        Rotl | Rotr => &[identity],
        SMin | SMax | UMin | UMax => &[constant_right, same_operands],
        ICmp => &[compare_constant_right, compare_same, compare_extended, compare_truth, compare_difference, compare_choice],
        Select => &[choose_known, choose_truth, choose_by_negation],
        Trunc => &[truncate_conversion, truncate_arithmetic],
        ZExt | SExt => &[extend_twice],
        Bitcast => &[cast_back],
        Branch => &[branch_on_negation],
        Offset => &[fold_address, no_offset],
        Load => &[fold_address, load_constant, load_from_immutable_object],
        Store => &[fold_address],
        GetField => &[field_as_load],
        TagOf | ArrayLength => &[header_of_new_object],
        Field => &[field_of_new_object],
        Cast => &[cast_once],
        CCall | Call | TailCall => &[call_directly],
        Apply | TailApply => &[apply_directly],
        Extract => &[fold_vector, extract_known_lane],
        LowHalf | HighHalf => &[fold_vector, half_of_concat],
        _ if opcode.is_for_vectors() => &[fold_vector],
        _ => &[],
    }
}

pub(super) fn apply(simplifier: &mut Simplifier, inst: Inst) -> Option<Change> {
    let data = simplifier.function.data(inst);
    let mut found = Match { simplifier, inst, data, ty: data.ty };
    rules(data.opcode).iter().find_map(|rule| rule(&mut found))
}

/// The instruction that a rule is tried on.
struct Match<'a, 'b> {
    simplifier: &'a mut Simplifier<'b>,
    inst: Inst,
    data: InstData,
    ty: Type,
}

impl Match<'_, '_> {
    fn arg(&self, position: usize) -> Value {
        self.simplifier.function.args(self.inst)[position]
    }

    fn bits(&self, value: Value) -> Option<u64> {
        self.simplifier.function.bits(value)
    }

    fn type_of(&self, value: Value) -> Type {
        self.simplifier.function.ty(value)
    }

    /// The operation whose only result the value is, if its operands are still what they were.
    fn operation(&self, value: Value) -> Option<(InstData, &[Value])> {
        let function = &*self.simplifier.function;
        let inst = function.def_inst(value).filter(|&inst| function.results(inst).len() == 1)?;
        let may_move = |&arg: &Value| self.simplifier.frame_may_move && moves_with_frame(function, arg);
        (!function.args(inst).iter().any(may_move)).then(|| (function.data(inst), function.args(inst)))
    }

    fn operands<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        self.operation(value).filter(|(data, _)| data.opcode == opcode)?.1.try_into().ok()
    }

    /// `x` and `k`, if the value is `opcode x, k` for a constant.
    fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
        let [x, k] = self.operands(value, opcode)?;
        Some((x, self.bits(k)?))
    }

    /// How the value was extended, and from what.
    fn extension(&self, value: Value) -> Option<(Opcode, Value)> {
        self.operation(value)
            .filter(|(data, _)| matches!(data.opcode, ZExt | SExt))
            .map(|(data, args)| (data.opcode, args[0]))
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.simplifier.function.constant(ty, bits)
    }

    fn fold_to(&mut self, ty: Type, bits: u64) -> Option<Change> {
        Some(Change::To(self.constant(ty, bits)))
    }

    fn make(&mut self, data: InstData, args: &[Value]) -> Value {
        self.simplifier.make(self.inst, data, args)
    }

    fn rewrite(&mut self, data: InstData, args: &[Value]) -> Option<Change> {
        self.simplifier.function.rewrite_inst(self.inst, data, args);
        Some(Change::InPlace)
    }

    fn rewrite_with(&mut self, opcode: Opcode, x: Value, bits: u64) -> Option<Change> {
        let args = [x, self.constant(self.type_of(x), bits)];
        self.rewrite(InstData::new(opcode, self.type_of(x)), &args)
    }

    /// For a rewrite that wraps only where the original does.
    fn rewrite_keeping(&mut self, kept: Promises, opcode: Opcode, x: Value, bits: u64) -> Option<Change> {
        let args = [x, self.constant(self.ty, bits)];
        self.rewrite(InstData::new(opcode, self.ty).promising(self.data.promises & kept), &args)
    }

    fn compare(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Change> {
        self.rewrite(InstData::new(ICmp, self.type_of(a)).with(Attr::IntCond(cond)), &[a, b])
    }

    fn convert(&mut self, opcode: Opcode, value: Value) -> Option<Change> {
        match self.type_of(value) {
            from if from == self.ty => Some(Change::To(value)),
            from => self.rewrite(InstData::new(opcode, self.ty).with(Attr::From(from)), &[value]),
        }
    }

    /// An `i1`, or its negation.
    fn truth(&mut self, value: Value, is_kept: bool) -> Option<Change> {
        if is_kept { Some(Change::To(value)) } else { self.rewrite_with(Xor, value, 1) }
    }

    fn cond(&self) -> IntCond {
        let Attr::IntCond(cond) = self.data.attr else { unreachable!("it is an `icmp`") };
        cond
    }

    /// For an `eq` or a `ne`: which of them it is.
    fn is_eq(&self) -> Option<bool> {
        matches!(self.cond(), IntCond::Eq | IntCond::Ne).then(|| self.cond() == IntCond::Eq)
    }
}
