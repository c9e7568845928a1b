//! Expands each machine operation into instructions, by its form.

use super::{Run, load_word};
use crate::abi::{CALLEE, HEAP_POINTER};
use crate::assembler::{Jump, Place};
use crate::immediates::bitmask;
use crate::ops::{Form, Op};
use crate::registers::{FLOAT_SCRATCH, FP, LR, SCRATCH, SP, X, ZR};
use crate::words::*;
use xlower_ir::Symbol;
use xlower_machine::Width::{self, *};
use xlower_machine::{Class, MInst, Operand, Reference, Reg, RelocationKind, STACK_ALIGN};

/// An instruction with its registers.
#[derive(Clone, Copy)]
struct Parts<'a> {
    op: Op,
    width: Width,
    inst: &'a MInst,
    operands: &'a [Operand],
}

impl Parts<'_> {
    #[inline]
    fn reg(self, index: usize) -> Reg {
        self.operands[index].held()
    }

    /// In the order of an instruction's fields, where a comparison has the zero register as its result.
    #[inline]
    fn fields(self) -> impl Iterator<Item = Reg> {
        let discarded = matches!(self.op, Op::Cmp | Op::Test).then_some(ZR);
        discarded.into_iter().chain((0..self.operands.len()).map(move |index| self.reg(index)))
    }

    /// The result and the first source, if the immediate stands for the second.
    #[inline]
    fn with_constant(self) -> Option<([Reg; 2], i64)> {
        let mut fields = self.fields();
        let both = [fields.next()?, fields.next()?];
        fields.next().is_none().then(|| (both, self.immediate()))
    }

    fn immediate(self) -> i64 {
        self.inst.immediate.expect("the operation has an immediate")
    }
}

impl Run<'_> {
    pub(super) fn expand(&mut self, inst: &MInst) {
        let (op, width) = (Op::of(inst.op), inst.width);
        let parts = Parts { op, width, inst, operands: &self.code.function.operands[inst.operands] };
        let conditional = |word: Word| inst.cond.map_or(word, |cond| word.cond(cond));
        let word = match op.form() {
            Form::Arithmetic(word) if let Some(([to, from], value)) = parts.with_constant() => match op {
                Op::Add if width == W64 => return self.asm.add(to, from, value),
                _ => return self.asm.arithmetic(word, width, [to, from], value),
            },
            Form::Logical(word) if let Some((both, value)) = parts.with_constant() => {
                let fields = bitmask(value, width).expect("the constant is a bitmask");
                return self
                    .asm
                    .emit(AND_IMM.with(word.field(29, 2), 29).sized(width).regs(both).with(fields, 10));
            }
            Form::Arithmetic(word) | Form::Logical(word) => {
                word.sized(width).with(inst.immediate.unwrap_or(0) as u32, 0)
            }
            Form::FromZero(word) => {
                return self.asm.emit(word.sized(width).regs([parts.reg(0), ZR, parts.reg(1)]));
            }
            Form::Integer(word) => conditional(word.sized(width)),
            Form::Float(word) => conditional(word.float_sized(width)),
            Form::Plain(word) => word,
            Form::Convert(word, float) => word.sized(width).float_sized(float),
            Form::Lanes(word) => word.with(width as u32, 22),
            Form::Field(word, at) => word.with(parts.immediate() as u32, at),
            Form::Merge(word) => {
                self.asm.copy(parts.reg(0), parts.reg(1), W128);
                let word = word.with(inst.immediate.unwrap_or(0) as u32, 16);
                return self.asm.emit(word.regs([parts.reg(0)].into_iter().chain(parts.fields().skip(2))));
            }
            Form::Atomic(combine) => return self.atomic(parts, combine),
            Form::Special => return self.special(parts),
        };
        self.asm.emit(word.regs(parts.fields()));
    }

    #[inline]
    fn address(&self, parts: Parts) -> Place {
        self.place(parts.inst.memory.expect("the operation has an address"), parts.operands)
    }

    /// `SBFM` or `UBFM`, which turn the source right by `start`, and keep what was bit `end` as the top one.
    fn bit_field(&mut self, word: Word, width: Width, parts: Parts, [start, end]: [u32; 2]) {
        let sized = word.sized(width).with((width == W64).into(), 22);
        self.asm.emit(sized.regs(parts.fields()).with(start, 16).with(end, 10));
    }

    #[inline]
    fn special(&mut self, parts: Parts) {
        let Parts { op, width, inst, .. } = parts;
        let (top, count) = (8 * width.bytes() - 1, || parts.immediate() as u32);
        match op {
            Op::Params | Op::Jump => {}
            Op::Branch => self.branch = None,
            Op::BranchZero => self.branch = Some(CBZ.sized(width).reg(parts.reg(0), D)),
            Op::BranchBit => {
                self.branch = Some(TBZ.with(count() >> 5, 31).with(count() & 31, 19).reg(parts.reg(0), D))
            }
            Op::Load => self.asm.load(parts.reg(0), self.address(parts), width),
            Op::Store if inst.immediate.is_some() => self.asm.store(ZR, self.address(parts), width),
            Op::Store => self.asm.store(parts.reg(0), self.address(parts), width),
            Op::LoadAcquire | Op::StoreRelease => self.ordered(parts),
            Op::Prefetch => self.asm.access(Access::PREFETCH, X[0], self.address(parts)),
            Op::Address => self.asm.address(parts.reg(0), self.address(parts)),

            Op::ZeroExtend if width == W32 => self.asm.emit(MOV.reg(parts.reg(0), D).reg(parts.reg(1), M)),
            Op::ZeroExtend => self.asm.emit(AND_IMM.regs(parts.fields()).with(top, 10)),
            Op::SignExtend32 | Op::SignExtend64 => {
                let to = if op == Op::SignExtend64 { W64 } else { W32 };
                match inst.memory {
                    Some(_) => {
                        self.asm.access(Access::load_signed(width, to), parts.reg(0), self.address(parts))
                    }
                    None => self.bit_field(SBFM, to, parts, [0, top]),
                }
            }
            Op::SignExtendBit => self.bit_field(SBFM, width, parts, [0, 0]),
            Op::ShlImm => self.bit_field(UBFM, width, parts, [count().wrapping_neg() & top, top - count()]),
            Op::SarImm => self.bit_field(SBFM, width, parts, [count(), top]),
            Op::Extract => {
                let mask = parts.immediate() as u64;
                self.bit_field(UBFM, width, parts, [mask.trailing_zeros(), mask.ilog2().min(top)]);
            }
            Op::RorImm => {
                let sized = EXTR.sized(width).with((width == W64).into(), 22);
                self.asm.emit(sized.regs([parts.reg(0), parts.reg(1), parts.reg(1)]).with(count(), 10));
            }
            Op::Popcount => {
                self.reinterpret(FLOAT_SCRATCH, parts.reg(1), width);
                self.asm.emit(CNT.regs([FLOAT_SCRATCH; 2]));
                self.asm.emit(ADDV.regs([FLOAT_SCRATCH; 2]));
                self.reinterpret(parts.reg(0), FLOAT_SCRATCH, W32);
            }
            Op::Set => self.asm.emit(CSET.reg(parts.reg(0), D).cond(!inst.cond.expect("it has a condition"))),
            Op::FCmp | Op::FCmpLoosely => {
                let operands = Word(0).float_sized(width).reg(parts.reg(0), N).reg(parts.reg(1), M);
                self.asm.emit(FCMP.with(operands.0, 0));
                if op == Op::FCmpLoosely {
                    const ONLY_ZERO: u32 = 0b0100;
                    self.asm.emit(FCCMP.with(operands.0 | ONLY_ZERO, 0).cond(!cond::OVERFLOW));
                }
            }
            Op::Reinterpret => self.reinterpret(parts.reg(0), parts.reg(1), width),

            Op::Syscall => self.asm.emit(SVC),
            Op::StackAlloc => self.stack_alloc(parts.reg(0), parts.reg(1), parts.immediate()),
            Op::StackSave => self.asm.add(parts.reg(0), SP, 0),
            Op::StackRestore => self.asm.add(SP, parts.reg(0), 0),
            Op::ThreadLocal => self.thread_local(parts.inst.symbol().expect("it names a symbol")),
            Op::HeapAlloc => self.allocate(parts.reg(0), parts.immediate()),
            Op::SetHeapPointer => self.asm.copy(HEAP_POINTER, parts.reg(0), W64),
            Op::CallC | Op::EnterCbx => self.transfer(parts, RelocationKind::Call),
            Op::CallCFromCbx => self.publishing(|run| run.transfer(parts, RelocationKind::Call)),
            Op::CallCbx => {
                self.transfer(parts, RelocationKind::Call);
                self.descriptor(0);
            }
            Op::Suspend => {
                let resume = self.asm.buffer.new_label();
                self.asm.buffer.refer(Jump::Address(LR), resume);
                self.transfer(parts, RelocationKind::Jump);
                self.asm.buffer.bind(resume);
                self.descriptor(0);
            }
            Op::Switch => {
                self.asm.load(LR, Place::at(FP, 0), W64);
                self.asm.add(if parts.inst.symbol().is_some() { SP } else { FP }, FP, 8);
                if parts.inst.symbol().is_none() {
                    // Code at a resume address expects that word to be popped, and the new base is then aligned.
                    self.asm.align_down(SP, FP, STACK_ALIGN.into());
                }
                self.describe_frame(false);
                self.transfer(parts, RelocationKind::Jump);
            }
            Op::TailCallC | Op::TailCallCbx => {
                self.epilogue();
                self.transfer(parts, RelocationKind::Jump);
            }
            Op::Return => {
                self.epilogue();
                self.asm.emit(RET);
            }
            Op::JumpTable | Op::JumpIndirect => self.asm.emit(BR.reg(parts.reg(0), N)),
            _ => unreachable!("{op:?} has a form of its own"),
        }
    }

    fn reinterpret(&mut self, to: Reg, from: Reg, width: Width) {
        let word = if to.class() == Class::Int { FMOV_OUT } else { FMOV_IN };
        self.asm.emit(word.sized(width).float_sized(width).regs([to, from]));
    }

    /// A float goes by way of an integer register.
    fn ordered(&mut self, parts: Parts) {
        let (pointer, value, is_load) =
            (self.asm.pointer(self.address(parts)), parts.reg(0), parts.op == Op::LoadAcquire);
        let carrier = if value.class() == Class::Int { value } else { SCRATCH[1] };
        if carrier != value && !is_load {
            self.reinterpret(carrier, value, parts.width);
        }
        self.asm
            .emit(if is_load { LDAR } else { STLR }.with(parts.width as u32, 30).regs([carrier, pointer]));
        if carrier != value && is_load {
            self.reinterpret(value, carrier, parts.width);
        }
    }

    /// Every such loop both acquires and releases, which serves for any ordering.
    fn atomic(&mut self, parts: Parts, combine: Option<Word>) {
        let ([old, operand, pointer], width) = ([0, 1, 2].map(|index| parts.reg(index)), parts.width);
        let (again, done, [status, combined, _]) =
            (self.asm.buffer.here(), self.asm.buffer.new_label(), SCRATCH);
        self.asm.emit(LDAXR.with(width as u32, 30).regs([old, pointer]));
        if parts.op == Op::CompareSwap {
            self.asm
                .emit(CMP_EXT.sized(width).reg(old, N).reg(parts.reg(3), M).with(extension(width, false), 0));
            self.asm.buffer.refer(Jump::when(!cond::EQUAL), done);
        }
        combine.inspect(|word| self.asm.emit(word.sized(width).regs([combined, old, operand])));
        self.asm.emit(STLXR.with(width as u32, 30).regs([
            combine.map_or(operand, |_| combined),
            pointer,
            status,
        ]));
        self.asm.buffer.refer(Jump::If(CBZ.with(1, 24).reg(status, D)), again);
        self.asm.buffer.bind(done);
    }

    /// Cbx avoids the procedure linkage table, whose lazy binding destroys argument registers.
    fn transfer(&mut self, parts: Parts, kind: RelocationKind) {
        let (direct, indirect) = if kind == RelocationKind::Call { (BL, BLR) } else { (B, BR) };
        let is_cbx = matches!(parts.op, Op::CallCbx | Op::Suspend | Op::TailCallCbx | Op::Switch);
        match parts.inst.symbol() {
            None => self.asm.emit(indirect.reg(CALLEE, N)),
            Some(symbol) if is_cbx && !self.code.unit.is_near(symbol) => {
                let words = [ADRP.reg(CALLEE, D), load_word().regs([CALLEE; 2]), indirect.reg(CALLEE, N)];
                self.asm.link(RelocationKind::GotCall, Reference::Symbol(symbol), 0, &words);
            }
            Some(symbol) => self.asm.link(kind, Reference::Symbol(symbol), 0, &[direct]),
        }
    }

    /// The sequence for a descriptor, exactly as linkers expect so that they can rewrite it.
    fn thread_local(&mut self, symbol: Symbol) {
        let (offset, other) = (X[0], X[1]);
        let words = [
            ADRP.reg(offset, D),
            load_word().regs([other, offset]),
            ADD_IMM.sized(W64).regs([offset; 2]),
            BLR.reg(other, N),
            MRS_THREAD.reg(other, D),
            ADD.sized(W64).regs([offset, other, offset]),
        ];
        self.asm.link(RelocationKind::ThreadLocal, Reference::Symbol(symbol), 0, &words);
    }
}
