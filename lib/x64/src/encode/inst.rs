//! Expands each machine operation into instructions, by its form.

use super::{Run, reg, whole, with_immediate};
use crate::abi::{CALLEE, HEAP_POINTER};
use crate::assembler::{Arg, Mem, conditional};
use crate::ops::{ADD, Alu, Form, IMUL, MOV, MOVZX, Op, Shifts, TEST, cond};
use crate::registers::{self, RBP, RDX, RSP};
use iced_x86::{Code, OpKind, Register};
use xlower_ir::{AsmId, Symbol};
use xlower_machine::Width::{self, *};
use xlower_machine::{Class, MInst, Operand, Reference, Reg, RelocationKind, Traits};
use xlower_runtime::Helper;

const LOCK: u8 = 0xf0;

/// An instruction with its registers.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    pub op: Op,
    pub width: Width,
    pub inst: &'a MInst,
    pub operands: &'a [Operand],
}

impl Parts<'_> {
    #[inline]
    pub fn reg(self, index: usize) -> Reg {
        self.operands[index].held()
    }

    /// The register of operand `index`, unless a slot, an address or an immediate takes its place.
    #[inline]
    pub fn reg_if_any(self, index: usize) -> Option<Reg> {
        self.operands.get(index).filter(|_| self.inst.memory.is_none())?.reg
    }

    #[inline]
    pub fn sized(self, index: usize) -> Arg {
        reg(self.reg(index), self.width)
    }

    #[inline]
    pub fn pick(self, dword: Code, qword: Code) -> Code {
        if self.width == W32 { dword } else { qword }
    }
}

impl Run<'_> {
    /// The instruction's address if it has one, else the register or slot of operand `index`.
    #[inline]
    pub(super) fn rm(&self, parts: Parts, index: usize) -> Arg {
        if let Some(memory) = parts.inst.memory {
            return Arg::Mem(self.memory(memory, parts.operands));
        }
        match parts.operands[index] {
            Operand { reg: Some(held), .. } => reg(held, parts.width),
            Operand { vreg, .. } => Arg::Mem(self.slot(self.code.allocation.spill_slot(vreg), 0)),
        }
    }

    /// Puts a source in the result's register, and returns the other one, and whether they were swapped.
    #[inline]
    pub(super) fn tie(&mut self, parts: Parts) -> (Arg, bool) {
        if parts.reg_if_any(2) == Some(parts.reg(0)) && parts.op.info().traits.contains(Traits::COMMUTES) {
            return (parts.sized(1), true);
        }
        self.mov(parts.reg(0), parts.reg(1), parts.width);
        (self.rm(parts, 2), false)
    }

    pub(super) fn expand(&mut self, inst: &MInst) {
        let (op, width) = (Op::of(inst.op), inst.width);
        let parts = Parts { op, width, inst, operands: &self.code.function.operands[inst.operands] };
        let zero_flag = self.zero_flag.take();
        match op.form() {
            Form::Binary(alu) => self.binary(parts, alu),
            Form::Update(alu) => self.update(parts, alu),
            Form::Compare(alu) => self.compare(parts, alu, zero_flag),
            Form::Shift(shift) => self.shift(parts, shift),
            Form::From(codes) => self.asm.emit(codes[width as usize], [parts.sized(0), self.rm(parts, 1)]),
            Form::Unary(codes) => {
                self.mov(parts.reg(0), parts.reg(1), width);
                self.asm.emit(codes[width as usize], [parts.sized(0)]);
            }
            Form::Wide(codes) => {
                match op {
                    Op::UDiv => self.clear(RDX),
                    Op::SDiv => self.asm.emit(parts.pick(Code::Cdq, Code::Cqo), []),
                    _ => {}
                }
                self.asm.emit(codes[width as usize], [self.rm(parts, 3)]);
            }
            Form::Apart(codes) => {
                let last = inst
                    .immediate
                    .map_or_else(|| self.rm(parts, 2), |count| Arg::Imm(count, OpKind::Immediate8));
                self.asm.emit(codes[width as usize], [parts.sized(0), self.rm(parts, 1), last]);
            }
            Form::Float(single, double) => self.float(parts, single, double),
            Form::Convert(codes, result)
                if matches!(op, Op::ZeroExtend | Op::SignExtend32 | Op::SignExtend64) =>
            {
                self.asm.emit(codes[width as usize], [reg(parts.reg(0), result), self.rm(parts, 1)])
            }
            Form::Convert(codes, result) => self.convert(parts, codes[width as usize], result),
            Form::Vector(family) => self.vector(parts, family),
            Form::Exchange(codes) => {
                self.mov(parts.reg(0), parts.reg(1), width);
                self.asm.bytes(if op == Op::Swap { &[] } else { &[LOCK] });
                self.asm.emit(codes[width as usize], [self.rm(parts, 2), parts.sized(0)]);
            }
            Form::Special => {
                self.special(parts);
                self.zero_flag = zero_flag.filter(|_| op == Op::Store);
            }
        }
    }

    #[inline]
    fn binary(&mut self, parts: Parts, alu: &Alu) {
        let (width, result, a) = (parts.width, parts.reg(0), parts.reg(1));
        let (immediate, b) = (parts.inst.immediate, parts.reg_if_any(2));
        if parts.op == Op::Add && immediate == Some(0) && width == W64 {
            return self.mov(result, a, width);
        }
        if parts.op == Op::Add && result != a && b != Some(result) && (immediate.is_some() || b.is_some()) {
            let index = b.map_or(Register::None, |b| registers::part(b, W64));
            let sum = Mem::Registers {
                base: registers::part(a, W64),
                index,
                scale: 1,
                offset: immediate.unwrap_or(0) as i32,
            };
            return self
                .asm
                .emit(parts.pick(Code::Lea_r32_m, Code::Lea_r64_m), [parts.sized(0), Arg::Mem(sum)]);
        }
        if let Some(value) = immediate {
            self.mov(result, a, width);
            self.with_constant(parts, alu, parts.sized(0), value);
        } else {
            let (operand, _) = self.tie(parts);
            self.asm.emit(alu.reg_rm[width as usize], [parts.sized(0), operand]);
        }
        self.zero_flag = (parts.op != Op::Mul).then_some((result, width));
    }

    /// A step of one has a shorter form, which sets every flag but the carry.
    #[inline]
    fn with_constant(&mut self, parts: Parts, alu: &Alu, target: Arg, value: i64) {
        use Code::*;
        let codes = match (parts.op, value) {
            (Op::Add | Op::AddTo, 1) => [Inc_rm8, Inc_rm16, Inc_rm32, Inc_rm64],
            (Op::Add | Op::AddTo, -1) => [Dec_rm8, Dec_rm16, Dec_rm32, Dec_rm64],
            _ => return self.asm.alu_imm(alu, parts.width, target, value),
        };
        self.asm.emit(codes[parts.width as usize], [target]);
    }

    #[inline]
    fn update(&mut self, parts: Parts, alu: &Alu) {
        let target = self.rm(parts, 0);
        match parts.inst.immediate {
            Some(value) => self.with_constant(parts, alu, target, value),
            None => self.asm.emit(alu.rm_reg[parts.width as usize], [target, parts.sized(0)]),
        }
    }

    #[inline]
    fn compare(&mut self, parts: Parts, alu: &Alu, zero_flag: Option<(Reg, Width)>) {
        let width = parts.width;
        match (parts.op, parts.inst.immediate, parts.reg_if_any(0)) {
            (Op::CmpImm, Some(0), Some(held)) => {
                let is_equality = [Some(cond::EQUAL), Some(!cond::EQUAL)].contains(&parts.inst.cond);
                if !(is_equality && zero_flag == Some((held, width))) {
                    self.asm.emit(TEST.rm_reg[width as usize], [parts.sized(0); 2]);
                }
            }
            (_, Some(value), _) => self.asm.alu_imm(alu, width, self.rm(parts, 0), value),
            (Op::Test, ..) => self.asm.emit(alu.rm_reg[width as usize], [self.rm(parts, 1), parts.sized(0)]),
            _ => self.asm.emit(alu.reg_rm[width as usize], [parts.sized(0), self.rm(parts, 1)]),
        }
    }

    fn shift(&mut self, parts: Parts, shift: &Shifts) {
        let (width, result, a) = (parts.width as usize, parts.reg(0), parts.reg(1));
        if parts.op == Op::Shl && parts.inst.immediate == Some(1) && result != a {
            let whole = registers::part(a, W64);
            let doubled = Mem::Registers { base: whole, index: whole, scale: 1, offset: 0 };
            return self
                .asm
                .emit(parts.pick(Code::Lea_r32_m, Code::Lea_r64_m), [parts.sized(0), Arg::Mem(doubled)]);
        }
        self.mov(result, a, parts.width);
        let (code, count) = match parts.inst.immediate {
            Some(1) if parts.op == Op::Shl => (ADD.reg_rm[width], parts.sized(0)),
            None => (shift.by_cl[width], Arg::Reg(Register::CL)),
            Some(count) => (
                if count == 1 { shift.by_one } else { shift.by_imm }[width],
                Arg::Imm(count, OpKind::Immediate8),
            ),
        };
        self.asm.emit(code, [parts.sized(0), count]);
    }

    #[inline]
    fn special(&mut self, parts: Parts) {
        let Parts { op, width, inst, .. } = parts;
        let test = || inst.cond.expect("the operation has a condition");
        if self.code.function.widest == W256 && op.info().traits.intersects(Traits::CALL | Traits::LEAVES) {
            self.clear_upper_halves();
        }
        match op {
            Op::Params | Op::Jump | Op::Branch => {}
            Op::Load => self.load(parts.reg(0), self.rm(parts, 1), width),
            Op::Store if inst.immediate.is_some() => self.update(parts, &MOV),
            Op::Store => self.store(self.rm(parts, 1), parts.reg(0), width),
            Op::SignExtendBit => {
                self.asm.emit(MOVZX[0], [reg(parts.reg(0), W32), self.rm(Parts { width: W8, ..parts }, 1)]);
                self.asm.emit(parts.pick(Code::Neg_rm32, Code::Neg_rm64), [parts.sized(0)]);
            }
            Op::MulImm => {
                let (code, factor) =
                    with_immediate(&IMUL, width, inst.immediate.expect("the factor is an immediate"));
                self.asm.emit(code, [parts.sized(0), self.rm(parts, 1), factor]);
            }
            Op::BitTest => self
                .asm
                .emit(parts.pick(Code::Bt_rm32_r32, Code::Bt_rm64_r64), [parts.sized(0), parts.sized(1)]),
            Op::Set => self.asm.emit(conditional(Code::Seto_rm8, 1, test()), [parts.sized(0)]),
            Op::Cmov => {
                let (operand, swapped) = self.tie(parts);
                let family = parts.pick(Code::Cmovo_r32_rm32, Code::Cmovo_r64_rm64);
                self.asm.emit(
                    conditional(family, 3, if swapped { !test() } else { test() }),
                    [parts.sized(0), operand],
                );
            }
            Op::FCmp => {
                self.asm.emit(
                    self.sse(parts.pick(Code::Ucomiss_xmm_xmmm32, Code::Ucomisd_xmm_xmmm64), 1, width),
                    [parts.sized(0), self.rm(parts, 1)],
                );
            }
            Op::Reinterpret => {
                let code = match parts.reg(0).class() {
                    Class::Int => parts.pick(Code::Movd_rm32_xmm, Code::Movq_rm64_xmm),
                    Class::Float => parts.pick(Code::Movd_xmm_rm32, Code::Movq_xmm_rm64),
                };
                self.asm.emit(self.sse(code, 2, width), [parts.sized(0), parts.sized(1)]);
            }
            Op::Retype => self.mov(parts.reg(0), parts.reg(1), W128),
            Op::CompareSwap => {
                let codes = [
                    Code::Cmpxchg_rm8_r8,
                    Code::Cmpxchg_rm16_r16,
                    Code::Cmpxchg_rm32_r32,
                    Code::Cmpxchg_rm64_r64,
                ];
                self.asm.bytes(&[LOCK]);
                self.asm.emit(codes[width as usize], [self.rm(parts, 3), parts.sized(2)]);
            }
            Op::Fence => self.asm.emit(Code::Mfence, []),
            Op::Syscall => self.asm.emit(Code::Syscall, []),
            Op::CycleCounter => self.asm.emit(Code::Rdtsc, []),
            Op::ExecutionFence => self.asm.emit(Code::Lfence, []),
            Op::Pause => self.asm.emit(Code::Pause, []),
            Op::InlineAsm => {
                let block = AsmId::from_u32(inst.immediate.expect("it names its block") as u32);
                let assembled = xlower_asm::assemble(&self.code.unit.module.asm_blocks[block].lines);
                self.asm.bytes(&assembled.expect("a verified block assembles").bytes);
            }
            Op::Prefetch => self.asm.emit(Code::Prefetcht0_m8, [self.rm(parts, 0)]),
            Op::StackAlloc => self.stack_alloc(
                parts.reg(0),
                parts.reg(1),
                parts.reg(2),
                inst.immediate.expect("it has an alignment"),
            ),
            Op::StackSave => self.mov(parts.reg(0), RSP, W64),
            Op::StackRestore => self.mov(RSP, parts.reg(0), W64),
            Op::ThreadLocal => self.thread_local(parts.inst.symbol().expect("it names a symbol")),
            Op::HeapAlloc => self.allocate(parts.reg(0), inst.immediate.expect("it has a size")),
            Op::SetHeapPointer => self.mov(HEAP_POINTER, parts.reg(0), W64),
            Op::CallC | Op::EnterCbx => self.transfer(parts, Code::Call_rel32_64, Code::Call_rm64),
            Op::CallCFromCbx => {
                self.publishing(|run| run.transfer(parts, Code::Call_rel32_64, Code::Call_rm64))
            }
            Op::CallCbx => {
                self.transfer(parts, Code::Call_rel32_64, Code::Call_rm64);
                self.descriptor();
            }
            Op::Suspend => {
                let resume = self.asm.buffer.new_label();
                self.asm.emit(Code::Lea_r64_m, [whole(RBP), Arg::Mem(Mem::Label(resume))]);
                self.asm.emit(Code::Push_r64, [whole(RBP)]);
                self.transfer(parts, Code::Jmp_rel32_64, Code::Jmp_rm64);
                self.asm.buffer.bind(resume);
                self.descriptor();
            }
            Op::Switch => {
                self.mov(RSP, RBP, W64);
                self.describe_frame(false);
                self.transfer(parts, Code::Jmp_rel32_64, Code::Jmp_rm64);
            }
            Op::TailCallC | Op::TailCallCbx => {
                self.epilogue();
                self.transfer(parts, Code::Jmp_rel32_64, Code::Jmp_rm64);
            }
            Op::Return => {
                self.epilogue();
                self.asm.emit(Code::Retnq, []);
            }
            Op::JumpTable | Op::JumpIndirect => self.asm.emit(Code::Jmp_rm64, [self.rm(parts, 0)]),
            Op::Unreachable => self.asm.emit(Code::Ud2, []),
            _ => unreachable!("{op:?} has a form of its own"),
        }
    }

    /// Cbx avoids the procedure linkage table, whose lazy binding destroys argument registers.
    fn transfer(&mut self, parts: Parts, direct: Code, indirect: Code) {
        let Some(symbol) = parts.inst.symbol() else {
            return self.asm.emit(indirect, [whole(CALLEE)]);
        };
        let target = Reference::Symbol(symbol);
        if matches!(parts.op, Op::CallCbx | Op::Suspend | Op::TailCallCbx | Op::Switch)
            && !self.code.unit.is_near(symbol)
        {
            self.asm
                .emit(indirect, [Arg::Mem(Mem::Linked { target, kind: RelocationKind::GotCall, addend: 0 })]);
        } else {
            self.asm.transfer(direct, target);
        }
    }

    /// The general-dynamic sequence, padded exactly as linkers expect so that they can rewrite it.
    fn thread_local(&mut self, symbol: Symbol) {
        let argument =
            Mem::Linked { target: Reference::Symbol(symbol), kind: RelocationKind::ThreadLocal, addend: 0 };
        self.asm.bytes(&[0x66]);
        self.asm.emit(Code::Lea_r64_m, [whole(registers::RDI), Arg::Mem(argument)]);
        self.asm.bytes(&[0x66, 0x66, 0x48]);
        self.asm.transfer(
            Code::Call_rel32_64,
            Reference::Symbol(self.code.unit.helpers.symbol(Helper::ThreadLocal)),
        );
    }
}
