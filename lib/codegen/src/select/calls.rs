//! Calls and returns, in both conventions.

use super::abi::{Assigner, Passed, as_passed, result_in_memory};
use super::{MemoryOperand, Selector};
use crate::emit;

use smallvec::SmallVec;
use xlower_ir::{
    Address, Attr, Convention, Inst, LayoutId, Opcode, Param, Passing, Promises, Signature, Symbol, Type,
    Value,
};
use xlower_machine::{
    Base, Class, Constant, MInst, MOp, Memory, Operand, Reg, Role, STACK_ALIGN, SlotData, SlotId, VReg, Width,
};
use xlower_runtime::{Helper, context};

enum Callee {
    Known(Symbol),
    At(Value),
}

pub(super) type Operands = SmallVec<[Operand; 12]>;

pub(super) fn use_in(vreg: VReg, reg: Reg) -> Operand {
    Operand::pattern(Role::Use).in_reg(reg).of(vreg)
}

pub(super) fn def_in(vreg: VReg, reg: Reg) -> Operand {
    Operand::pattern(Role::Def).in_reg(reg).of(vreg)
}

impl<'a> Selector<'a> {
    pub(super) fn signature(&self) -> &'a Signature {
        self.unit.module.signature(self.function.signature())
    }

    pub(super) fn survey_call(&mut self, inst: Inst) {
        let signature =
            self.unit.module.callee_signature(self.function.data(inst).attr).expect("a call has a signature");
        self.frame.is_addressable |=
            signature.results.iter().any(|result| matches!(result.passing, Passing::Struct(_)));
    }

    /// A slot with room for whole pieces.
    pub(super) fn struct_slot(&mut self, layout: LayoutId) -> SlotId {
        let layouts = &self.unit.module.layouts;
        let size = (layouts.size(layout) as u32).max(1).next_multiple_of(8);
        self.out.slots.push(SlotData { size, align: layouts.align(layout).clamp(8, STACK_ALIGN) })
    }

    /// Memory for a struct that a callee gets the address of, which may be aligned beyond the stack.
    fn struct_memory(&mut self, layout: LayoutId) -> MemoryOperand {
        let (slot, align) = (self.struct_slot(layout), self.unit.module.layouts.align(layout));
        let slack = align.saturating_sub(STACK_ALIGN);
        if slack == 0 {
            return MemoryOperand::fixed(Base::Slot(slot), 0);
        }
        self.out.slots[slot].size += slack;
        let (raised, aligned) =
            (self.address_of(MemoryOperand::fixed(Base::Slot(slot), slack as i32)), self.temp());
        emit!(self, self.unit.target.ops.and, Width::W64, aligned, raised, -i64::from(align));
        MemoryOperand::based(aligned, 0)
    }

    pub(super) fn load_word(&mut self, value: Value, from: MemoryOperand) {
        if self.is_wanted(value) {
            emit!(
                self,
                self.unit.target.ops.load,
                Width::of(self.function.ty(value)).max(Width::W32),
                value,
                from
            );
        }
    }

    /// The context's buffer. A C function has the context in a register of its own choosing.
    pub(super) fn buffer(&self, context: Option<VReg>) -> MemoryOperand {
        match context {
            Some(context) => MemoryOperand::based(context, context::BUFFER),
            None => MemoryOperand::fixed(Base::Reserved(self.unit.target.context), context::BUFFER),
        }
    }

    pub(super) fn emit_fixed(&mut self, op: MOp, defs: &[Operand], uses: &[Operand], callee: Option<Symbol>) {
        let operands = self.out.operands.add(defs.iter().chain(uses).copied());
        let memory = callee.map(|symbol| Memory::at(Base::Symbol(symbol), 0));
        self.out.insts.push(MInst { op, width: Width::W64, cond: None, operands, memory, immediate: None });
    }

    /// Calls a helper whose arguments and result are integers or addresses.
    pub(super) fn call_helper(&mut self, helper: Helper, args: &[VReg], result: Option<VReg>) {
        let (target, symbol) = (self.unit.target, self.unit.helpers.symbol(helper));
        let uses: Operands = args.iter().zip(target.c.args[0]).map(|(&arg, &reg)| use_in(arg, reg)).collect();
        let def = result.map(|result| def_in(result, target.c.results[0][0]));
        self.emit_fixed(target.ops.call_c, def.as_slice(), &uses, Some(symbol));
    }

    /// Puts one argument or result in its place: memory now, or a register at the call or return.
    #[inline]
    fn pass(
        &mut self,
        value: Value,
        param: Param,
        passed: Passed,
        convention: Convention,
        memory: MemoryOperand,
        uses: &mut Operands,
    ) {
        match passed {
            Passed::Reg(reg) => uses.push(use_in(self.carried(value, param, convention), reg)),
            Passed::Word(offset) => {
                let (vreg, width) =
                    (self.carried(value, param, convention), Width::of(param.ty).max(Width::W32));
                emit!(self, self.unit.target.ops.store, width, vreg, memory.plus(offset));
            }
            Passed::Copied { offset, align, layout } => {
                let from = self.memory(Address::new(value, 0));
                self.copy(memory.plus(offset), from, self.unit.module.layouts.size(layout) as u32);
                self.out.outgoing_align = self.out.outgoing_align.max(align);
            }
            Passed::Pieces(pieces, layout) => {
                let size = self.unit.module.layouts.size(layout) as u32;
                let mut from = self.memory(Address::new(value, 0));
                // A load must not run past the struct, which may end a page.
                if pieces.iter().any(|(piece, _)| piece.offset + piece.width.bytes() > size) {
                    let padded = MemoryOperand::fixed(Base::Slot(self.struct_slot(layout)), 0);
                    self.copy(padded, from, size);
                    from = padded;
                }
                for (piece, reg) in pieces {
                    let vreg = self.out.new_vreg(piece.class, piece.width.max(Width::W64));
                    emit!(self, self.unit.target.ops.load, piece.width, vreg, from.plus(piece.offset));
                    uses.push(use_in(vreg, reg));
                }
            }
        }
    }

    /// The word that stands for a value. C compilers assume that a narrow integer fills 32 bits.
    #[inline]
    fn carried(&mut self, value: Value, param: Param, convention: Convention) -> VReg {
        if let Passing::Struct(layout) = param.passing {
            let from = self.memory(Address::new(value, 0));
            let copy = self.copy_of_struct(from, layout);
            return self.address_of(copy);
        }
        let is_signed = param.passing == Passing::SignExtended;
        if param.ty.bits() >= 32
            || convention == Convention::Cbx
            || (!is_signed && self.is_zero_extended(value))
        {
            return self.vreg(value);
        }
        let (ops, wide) = (&self.unit.target.ops, self.temp());
        if is_signed {
            self.sign_extend(wide, value);
        } else {
            emit!(self, ops.zero_extend, Width::of(param.ty), wide, value);
        }
        wide
    }

    pub(super) fn copy_of_struct(&mut self, from: MemoryOperand, layout: LayoutId) -> MemoryOperand {
        let to = self.struct_memory(layout);
        self.copy(to, from, self.unit.module.layouts.size(layout) as u32);
        to
    }

    fn sign_extend(&mut self, wide: VReg, value: Value) {
        let ops = &self.unit.target.ops;
        match self.function.ty(value) {
            Type::I1 => emit!(self, ops.sign_extend_bit, Width::W64, wide, value),
            ty => emit!(self, ops.sign_extend, Width::of(ty), wide, value),
        }
    }

    pub(super) fn emit_return(&mut self, inst: Inst) {
        if self.function.prev_inst(inst).is_some_and(|call| self.is_sibling_call(call)) {
            return;
        }
        let (signature, values) = (self.signature(), self.function.args(inst));
        let mut assigner = Assigner::for_results(self.unit, signature.convention);
        let mut uses = Operands::new();
        if let (Some(layout), Some(pointer)) =
            (result_in_memory(self.unit, signature), self.frame.result_pointer)
        {
            let from = self.memory(Address::new(values[0], 0));
            self.copy(MemoryOperand::based(pointer, 0), from, self.unit.module.layouts.size(layout) as u32);
        } else {
            for (value, result) in
                as_passed(self.function, signature.convention, &signature.results, values.iter().copied())
            {
                self.pass(
                    value,
                    result,
                    assigner.next(result),
                    signature.convention,
                    self.buffer(None),
                    &mut uses,
                );
            }
        }
        if let (Some(pointer), 0, None) =
            (self.frame.result_pointer, assigner.taken[0], self.unit.target.structs.result_pointer)
        {
            uses.extend(assigner.reg(Class::Int).map(|reg| use_in(pointer, reg)));
        }
        self.emit_fixed(self.unit.target.ops.ret, &[], &uses, None);
    }

    /// The callee, the signature and the arguments.
    fn call_parts(&self, inst: Inst) -> (Callee, &'a Signature, &'a [Value]) {
        let (function, attr) = (self.function, self.function.data(inst).attr);
        let signature = self.unit.module.callee_signature(attr).expect("a call has a signature");
        if let Attr::Symbol(symbol) = attr {
            return (Callee::Known(symbol), signature, function.args(inst));
        }
        let (&address, args) = function.args(inst).split_first().expect("an indirect call has a callee");
        let def = function.def_inst(address).map(|def| function.data(def));
        match def.filter(|def| def.opcode == Opcode::Address).map(|def| def.attr) {
            Some(Attr::Symbol(symbol)) if !self.unit.module.symbol(symbol).is_thread_local() => {
                (Callee::Known(symbol), signature, args)
            }
            _ => (Callee::At(address), signature, args),
        }
    }

    fn params_of(
        &self,
        signature: &'a Signature,
        args: &'a [Value],
    ) -> impl Iterator<Item = (Value, Param)> + use<'a> {
        as_passed(self.function, signature.convention, &signature.params, args.iter().copied())
    }

    /// Whether a C call can reuse its caller's return address.
    fn is_sibling_call(&self, call: Inst) -> bool {
        let function = self.function;
        let Some(next) = function.next_inst(call) else { return false };
        if !self.unit.optimizes()
            || function.data(call).opcode != Opcode::CCall
            || function.data(next).opcode != Opcode::Return
        {
            return false;
        }
        let ((_, callee, args), own) = (self.call_parts(call), self.signature());
        let returns_them =
            own.results == callee.results && function.results(call).eq(function.args(next).iter().copied());
        let is_plain =
            |results: &[Param]| !results.iter().any(|result| matches!(result.passing, Passing::Struct(_)));
        let mut assigner = Assigner::for_args(self.unit, Convention::C);
        (returns_them || own.results.is_empty())
            && is_plain(&callee.results)
            && is_plain(&callee.params)
            && self.frame.result_pointer.is_none()
            && !self.out.has_second_returns
            && (!self.frame.is_addressable || function.data(call).promises.contains(Promises::TAIL))
            && self.params_of(callee, args).all(|(_, param)| matches!(assigner.next(param), Passed::Reg(_)))
    }

    pub(super) fn emit_call(&mut self, inst: Inst) {
        let target = self.unit.target;
        let (callee, signature, args) = self.call_parts(inst);
        let convention = signature.convention;
        let enters = convention == Convention::Cbx && self.signature().convention == Convention::C;
        let context = enters.then(|| self.temp());
        if enters {
            self.call_helper(Helper::Context, &[], context);
        }
        let memory = if convention == Convention::C {
            MemoryOperand::fixed(Base::Outgoing, 0)
        } else {
            self.buffer(context)
        };

        let mut assigner = Assigner::for_args(self.unit, convention);
        let mut uses = Operands::new();
        let result_slot = match signature.results[..] {
            [Param { passing: Passing::Struct(layout), .. }] => Some(self.struct_memory(layout)),
            _ => None,
        };
        if let Some(slot) = result_slot.filter(|_| result_in_memory(self.unit, signature).is_some()) {
            uses.push(use_in(self.address_of(slot), assigner.result_pointer()));
        }
        for (arg, param) in self.params_of(signature, args) {
            self.pass(arg, param, assigner.next(param), convention, memory, &mut uses);
        }
        if convention == Convention::C {
            self.out.outgoing_size = self.out.outgoing_size.max(assigner.memory);
        }
        if let (Some(reg), Some(_)) = (target.float_count, signature.variadic_from) {
            uses.push(use_in(
                self.constant(Constant::Bits(assigner.taken[Class::Float as usize] as u64)),
                reg,
            ));
        }
        let callee = match (callee, context) {
            (Callee::Known(symbol), None) => Some(symbol),
            (callee, _) => {
                let address = match callee {
                    Callee::Known(symbol) => {
                        self.symbol_address(symbol).expect("a callee is not thread-local")
                    }
                    Callee::At(address) => self.vreg(address),
                };
                uses.push(use_in(address, target.callee));
                uses.extend(context.map(|context| use_in(context, target.context)));
                enters.then(|| self.unit.helpers.symbol(Helper::Enter))
            }
        };

        let has_resume_block = !self.function.edges(self.flow.order[self.place].block).is_empty();
        let op = match convention {
            Convention::C if self.is_sibling_call(inst) => {
                return self.emit_fixed(target.ops.tail_call_c, &[], &uses, callee);
            }
            Convention::Cbx if !has_resume_block => return self.emit_tail_call(uses, callee),
            Convention::C if self.signature().convention == Convention::Cbx => {
                self.frame.leaves_cbx = true;
                target.ops.call_c_from_cbx
            }
            Convention::C => target.ops.call_c,
            Convention::Cbx if enters => target.ops.enter_cbx,
            Convention::Cbx if self.function.data(inst).promises.contains(Promises::SUSPENDS) => {
                target.ops.suspend
            }
            Convention::Cbx => target.ops.call_cbx,
        };
        self.finish_call(inst, signature, result_slot.unwrap_or(memory), |selector, defs| {
            selector.emit_fixed(op, defs, &uses, callee)
        });
        if convention == Convention::Cbx {
            self.emit_bare(target.ops.jump);
        }
    }

    fn emit_tail_call(&mut self, mut uses: Operands, callee: Option<Symbol>) {
        let (function, target) = (self.function, self.unit.target);
        let mut before = function.insts_backward(self.flow.order[self.place].block);
        let new_base = before.find(|&inst| function.data(inst).opcode == Opcode::SetFrameBase);
        uses.extend(new_base.map(|inst| use_in(self.vreg(function.args(inst)[0]), target.frame_pointer)));
        self.emit_fixed(
            if new_base.is_some() { target.ops.switch } else { target.ops.tail_call_cbx },
            &[],
            &uses,
            callee,
        );
    }

    /// Has `call` emit the call with its result registers, then fetches the results that involve `memory`.
    fn finish_call(
        &mut self,
        inst: Inst,
        signature: &Signature,
        memory: MemoryOperand,
        call: impl FnOnce(&mut Self, &[Operand]),
    ) {
        let ops = &self.unit.target.ops;
        let mut assigner = Assigner::for_results(self.unit, signature.convention);
        let places: SmallVec<[_; 2]> =
            as_passed(self.function, signature.convention, &signature.results, self.function.results(inst))
                .map(|(value, result)| (value, assigner.next(result)))
                .collect();
        let mut defs = Operands::new();
        for (value, passed) in &places {
            match passed {
                Passed::Reg(reg) if self.is_wanted(*value) => defs.push(def_in(self.vreg(*value), *reg)),
                Passed::Pieces(pieces, _) => {
                    defs.extend(pieces.iter().map(|&(piece, reg)| {
                        def_in(self.out.new_vreg(piece.class, piece.width.max(Width::W64)), reg)
                    }));
                }
                _ => {}
            }
        }
        call(self, &defs);
        for (value, passed) in places {
            match passed {
                Passed::Reg(_) => continue,
                Passed::Word(offset) => {
                    self.load_word(value, memory.plus(offset));
                    continue;
                }
                Passed::Pieces(pieces, _) => {
                    for ((piece, _), def) in pieces.iter().zip(&defs) {
                        emit!(self, ops.store, piece.width, def.vreg, memory.plus(piece.offset));
                    }
                }
                Passed::Copied { .. } => {}
            }
            // A constant is made again after each call, so it stays right if a capture moves the frame.
            let vreg = self.vreg(value);
            match memory.memory {
                Memory { base: base @ Base::Slot(_), offset, .. } => {
                    self.out.make_constant(vreg, Constant::Address(base, offset))
                }
                _ => emit!(self, ops.address, Width::W64, vreg, memory),
            }
        }
    }
}
