//! Turns a laid-out function into instructions.

use crate::ops::Op;
use crate::text::{BYTES, Inst, Last};
use crate::{FP, LINK, SP, TEMPORARY};
use std::ops::Range;
use xlower_codegen::{Buffer, Emit, Encode, Filling, Finished, Label, Landmark, Stretchy};
use xlower_ir::entity::EntityRef;
use xlower_machine::{
    Base, CompiledFunction, Cond, Constant, Literal, Location, Memory, Move, Reference, Reg, Relocation,
    RelocationKind, Width,
};
use xlower_runtime::{Helper, Helpers};

/// An instruction that names a label, which it always reaches.
#[derive(Clone, Copy)]
pub struct Jump(Op, Option<Cond>, Option<Reg>);

impl Stretchy for Jump {
    fn sizes(self) -> [u32; 2] {
        [BYTES; 2]
    }

    fn reaches(self, _: i64) -> bool {
        true
    }
}

#[derive(Default)]
pub struct Encoder(Buffer<Jump>);

struct Run<'a> {
    code: &'a Finished<'a>,
    buffer: &'a mut Buffer<Jump>,
    stream: Vec<u8>,
    is_framed: bool,
}

impl Encode for Encoder {
    fn encode(&mut self, code: &Finished) -> CompiledFunction {
        let mut run = Run { code, buffer: &mut self.0, stream: Vec::new(), is_framed: false };
        code.emit(&mut run);
        let compiled = run.buffer.finish(&run.stream, |bytes, filling| {
            if let Filling::Use { inst: Jump(op, cond, to), target, .. } = filling {
                Inst { cond, ..Inst::new(op, to.as_slice(), (Last::Label, target.into())) }.write(bytes);
            }
        });
        code.complete(compiled, &self.0)
    }

    fn landmarks(&self) -> Vec<(u32, Landmark)> {
        self.0.landmarks()
    }

    fn stub(&mut self, _: Helper, _: &Helpers) -> Option<CompiledFunction> {
        None
    }
}

const NOTHING: (Last, i64) = (Last::Nothing, 0);

impl Run<'_> {
    fn emit(&mut self, inst: Inst) {
        inst.write(&mut self.stream);
        self.buffer.length += BYTES;
    }

    fn add(&mut self, to: Reg, from: Reg, value: i64) {
        self.emit(Inst::new(Op::Add, &[to, from], (Last::Immediate, value)));
    }

    /// The last of the registers are the address's.
    fn access(&mut self, inst: Inst, memory: Memory) {
        let (depth, offset) = (i64::from(self.code.frame.depth), i64::from(memory.offset));
        let (own, registers) = inst.regs.split_at(inst.regs.len() - memory.operand_count());
        let in_frame = |offset| {
            if self.code.function.has_frame_pointer { (FP, offset + 16 - depth) } else { (SP, offset) }
        };
        let (mut base, offset) = match memory.base {
            Base::Operand => (registers[0], offset),
            Base::Reserved(base) => (base, offset),
            Base::Slot(slot) => in_frame(i64::from(self.code.frame.offsets[slot]) + offset),
            Base::Incoming if self.is_framed => in_frame(depth + offset),
            Base::Incoming | Base::Outgoing | Base::None => (SP, offset),
            Base::Symbol(symbol) | Base::Got(symbol) => {
                return self.linked(inst, Reference::Symbol(symbol), memory.offset);
            }
            Base::Table(table) => return self.linked(inst, Reference::Table(table.index() as u32), 0),
            Base::Block(block) => {
                let label = self.code.layout.landing_label(self.code.function, block);
                return self.buffer.refer(Jump(inst.op, None, Some(own[0])), label);
            }
        };
        if let Some(&index) = registers.last().filter(|_| memory.scale != 0) {
            let sum = if inst.op == Op::Address && offset == 0 { own[0] } else { TEMPORARY };
            self.emit(Inst::new(Op::Add, &[sum, base, index], NOTHING));
            if sum != TEMPORARY {
                return;
            }
            base = sum;
        }
        self.emit(Inst { regs: &[own, &[base]].concat(), last: (Last::Based, offset), ..inst });
    }

    fn linked(&mut self, inst: Inst, target: Reference, addend: i32) {
        self.buffer.relocate(Relocation {
            offset: self.buffer.length,
            kind: RelocationKind::Direct,
            target,
            addend,
        });
        self.emit(Inst { last: (Last::Linked, 0), ..inst });
    }

    /// Stores or loads what the frame keeps of the caller's.
    fn each_saved(&mut self, op: Op) {
        let Finished { function, frame, .. } = *self.code;
        for (reg, depth) in
            [(frame.makes_calls.then_some(LINK), 8), (function.has_frame_pointer.then_some(FP), 16)]
        {
            reg.inspect(|&reg| {
                self.emit(Inst::new(op, &[reg, SP], (Last::Based, i64::from(frame.depth) - depth)))
            });
        }
    }

    fn epilogue(&mut self) {
        if std::mem::take(&mut self.is_framed) {
            let depth = i64::from(self.code.frame.depth);
            if self.code.function.has_frame_pointer {
                self.add(SP, FP, 16 - depth);
            }
            self.each_saved(Op::Load);
            self.add(SP, SP, depth);
        }
    }
}

impl Emit for Run<'_> {
    type Jump = Jump;

    fn buffer(&mut self) -> &mut Buffer<Jump> {
        self.buffer
    }

    fn arrive(&mut self, is_framed: bool) {
        self.is_framed = is_framed;
    }

    fn prologue(&mut self) {
        let depth = i64::from(self.code.frame.depth);
        self.add(SP, SP, -depth);
        self.each_saved(Op::Store);
        if self.code.function.has_frame_pointer {
            self.add(FP, SP, depth - 16);
        }
        self.is_framed = true;
    }

    fn copy(&mut self, Move { from, to, width }: Move, _: Range<usize>) {
        let (op, reg, base, offset) = match (from, to) {
            (Location::Reg(from), Location::Reg(to)) => {
                return self.emit(Inst::new(Op::Move, &[to, from], NOTHING));
            }
            (Location::Slot(slot), Location::Reg(to)) => (Op::Load, to, Base::Slot(slot), 0),
            (Location::Reg(from), Location::Slot(slot)) => (Op::Store, from, Base::Slot(slot), 0),
            (Location::Constant(vreg), Location::Reg(to)) => {
                match self.code.function.constant(vreg).expect("it is one") {
                    Constant::Bits(bits) => {
                        return self.emit(Inst::new(Op::Move, &[to], (Last::Immediate, bits as i64)));
                    }
                    Constant::Vector(id) => {
                        let literal =
                            self.buffer.literal(Literal { contents: self.code.function.vectors[id], width });
                        return self.linked(
                            Inst { width, ..Inst::new(Op::Load, &[to], NOTHING) },
                            literal,
                            0,
                        );
                    }
                    Constant::Address(base, offset) => (Op::Address, to, base, offset),
                    Constant::Contents(base, offset) => (Op::Load, to, base, offset),
                }
            }
            _ => unreachable!("a move takes one instruction"),
        };
        self.access(
            Inst { width: width.max(Width::W64), ..Inst::new(op, &[reg], NOTHING) },
            Memory::at(base, offset),
        );
    }

    fn inst(&mut self, position: usize) {
        let (function, inst) = (self.code.function, &self.code.function.insts[position]);
        let op = Op::of(inst.op);
        let regs: Vec<Reg> = match op {
            Op::Params | Op::Jump | Op::Branch => return,
            Op::Call | Op::TailCall | Op::Switch => {
                inst.memory.is_none().then_some(TEMPORARY).into_iter().collect()
            }
            Op::Return => Vec::new(),
            _ => function.operands[inst.operands].iter().filter_map(|operand| operand.reg).collect(),
        };
        if matches!(op, Op::TailCall | Op::Return) {
            self.epilogue();
        }
        let last = inst.immediate.map_or(NOTHING, |value| (Last::Immediate, value));
        let whole = Inst { op, width: inst.width, cond: inst.cond, regs: &regs, last };
        match inst.memory {
            Some(memory) => self.access(whole, memory),
            None => self.emit(whole),
        }
    }

    fn jump(&mut self, cond: Option<Cond>, to: Label) {
        self.buffer.refer(Jump(if cond.is_some() { Op::Branch } else { Op::Jump }, cond, None), to);
    }
}
