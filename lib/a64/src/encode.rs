//! Turns a laid-out function into instructions.

mod collector;
mod frame;
mod inst;
mod stubs;

pub use collector::descriptor_word;

use crate::assembler::{Assembler, Jump, Place};
use crate::immediates;
use crate::registers::{FP, SCRATCH, SP, ZR};
use crate::words::*;
use std::ops::Range;
use xlower_codegen::{Buffer, Emit, Encode, Finished, Label, Landmark};
use xlower_ir::entity::EntityRef;
use xlower_machine::Width::{self, *};
use xlower_machine::{
    Base, Class, CompiledFunction, Cond, Constant, Literal, Location, Memory, Move, Operand, Reference, Reg,
    RelocationKind, SlotId,
};
use xlower_runtime::{Helper, Helpers};

#[derive(Default)]
pub struct Encoder(Assembler);

/// An encoder at work on one function.
struct Run<'a> {
    asm: &'a mut Assembler,
    code: &'a Finished<'a>,
    is_framed: bool,
    overflow: Option<Label>,
    /// The position of the instruction being encoded.
    position: usize,
    slow_allocations: Vec<collector::SlowAllocation>,
    /// The `cbz` or `tbz` that the latest branch asks for, unless it tests the flags.
    branch: Option<Word>,
}

impl Encode for Encoder {
    fn encode(&mut self, code: &Finished) -> CompiledFunction {
        let asm = &mut self.0;
        let mut run = Run {
            asm,
            code,
            is_framed: false,
            overflow: None,
            position: 0,
            slow_allocations: Vec::new(),
            branch: None,
        };
        code.emit(&mut run);
        run.slow_paths();
        run.overflow_handler();
        code.complete(asm.finish(), &asm.buffer)
    }

    fn landmarks(&self) -> Vec<(u32, Landmark)> {
        self.0.buffer.landmarks()
    }

    fn stub(&mut self, helper: Helper, helpers: &Helpers) -> Option<CompiledFunction> {
        stubs::stub(&mut self.0, helper, helpers)
    }
}

impl Emit for Run<'_> {
    type Jump = Jump;

    #[inline]
    fn buffer(&mut self) -> &mut Buffer<Jump> {
        &mut self.asm.buffer
    }

    #[inline]
    fn arrive(&mut self, is_framed: bool) {
        self.describe_frame(is_framed);
    }

    fn prologue(&mut self) {
        self.set_up_frame();
    }

    /// Slots are written whole, so that a zero-extended value can be read back at any width.
    fn copy(&mut self, Move { from, to, width }: Move, _: Range<usize>) {
        match (from, to) {
            (Location::Reg(from), Location::Reg(to)) => self.asm.copy(to, from, width),
            (Location::Slot(slot), Location::Reg(to)) => self.asm.load(to, self.slot(slot, 0), width),
            (Location::Constant(vreg), Location::Reg(to)) => {
                self.make(to, self.code.function.constant(vreg).expect("the location is a constant"), width)
            }
            (Location::Reg(from), Location::Slot(slot)) => {
                self.asm.store(from, self.slot(slot, 0), width.max(W64))
            }
            (Location::Constant(_), Location::Slot(slot)) => self.asm.store(ZR, self.slot(slot, 0), W64),
            _ => unreachable!("a move takes one step"),
        }
    }

    #[inline]
    fn inst(&mut self, position: usize) {
        self.position = position;
        self.expand(&self.code.function.insts[position]);
    }

    fn jump(&mut self, cond: Option<Cond>, to: Label) {
        let jump = match (cond, self.branch) {
            (None, _) => Jump::Always,
            (Some(cond), None) => Jump::when(cond),
            (Some(cond), Some(word)) => Jump::If(word.with((cond != cond::EQUAL).into(), 24)),
        };
        self.asm.buffer.refer(jump, to);
    }
}

impl Run<'_> {
    /// The place that is this far above the lowest address of the frame.
    #[inline]
    fn in_frame(&self, offset: i64) -> Place {
        match self.code.function.needs_frame_pointer() {
            true => Place::at(FP, offset + 16 - i64::from(self.code.frame.depth)),
            false => Place::at(SP, offset),
        }
    }

    #[inline]
    fn slot(&self, slot: SlotId, offset: i32) -> Place {
        self.in_frame(i64::from(self.code.frame.offsets[slot]) + i64::from(offset))
    }

    /// `operands` ends with the address's registers.
    #[inline]
    fn place(&self, memory: Memory, operands: &[Operand]) -> Place {
        let registers = &operands[operands.len() - memory.operand_count()..];
        let place = match memory.base {
            Base::Operand => Place::at(registers[0].held(), memory.offset),
            Base::Reserved(base) => Place::at(base, memory.offset),
            Base::Slot(slot) => self.slot(slot, memory.offset),
            Base::Incoming if self.is_framed => {
                self.in_frame(i64::from(self.code.frame.depth) + i64::from(memory.offset))
            }
            Base::Incoming | Base::Outgoing => Place::at(SP, memory.offset),
            base => unreachable!("{base:?} goes through a register"),
        };
        let index =
            registers.last().filter(|_| memory.scale != 0).map(|index| (index.held(), memory.scale.ilog2()));
        Place { index, ..place }
    }

    fn make(&mut self, to: Reg, constant: Constant, width: Width) {
        let mut linked = |kind, target, addend, second: Word| {
            self.asm.link(kind, target, addend, &[ADRP.reg(to, D), second.regs([to, to])])
        };
        match constant {
            Constant::Address(Base::Symbol(symbol), addend) => {
                linked(RelocationKind::Direct, Reference::Symbol(symbol), addend, ADD_IMM.sized(W64))
            }
            Constant::Address(Base::Table(table), _) => {
                linked(RelocationKind::Direct, Reference::Table(table.index() as u32), 0, ADD_IMM.sized(W64))
            }
            Constant::Contents(Base::Got(symbol), _) => {
                linked(RelocationKind::GotLoad, Reference::Symbol(symbol), 0, load_word())
            }
            Constant::Address(Base::Block(block), _) => self
                .asm
                .buffer
                .refer(Jump::Address(to), self.code.layout.landing_label(self.code.function, block)),
            Constant::Address(base, offset) => {
                self.asm.address(to, self.place(Memory::at(base, offset), &[]))
            }
            Constant::Contents(base, offset) => {
                self.asm.load(to, self.place(Memory::at(base, offset), &[]), width)
            }
            Constant::Vector(id) => {
                let (literal, via) =
                    (Literal { contents: self.code.function.vectors[id], width }, SCRATCH[1]);
                let (target, words) =
                    (self.asm.buffer.literal(literal), [ADRP.reg(via, D), ADD_IMM.sized(W64).regs([via; 2])]);
                self.asm.link(RelocationKind::Direct, target, 0, &words);
                self.asm.load(to, Place::at(via, 0), width);
            }
            Constant::Bits(bits) if to.class() == Class::Int => self.asm.constant(to, bits),
            Constant::Bits(0) => self.asm.emit(MOVI_ZERO.reg(to, D)),
            Constant::Bits(bits) => match immediates::float(bits, width).filter(|_| width != W128) {
                Some(fields) => self.asm.emit(FMOV_IMM.float_sized(width).reg(to, D).with(fields, 13)),
                None => {
                    self.asm.constant(SCRATCH[1], bits);
                    let word = if width == W128 {
                        DUP_IN.with(0b1000, 16)
                    } else {
                        FMOV_IN.sized(width).float_sized(width)
                    };
                    self.asm.emit(word.regs([to, SCRATCH[1]]));
                }
            },
        }
    }
}

/// An `ldr` of 64 bits, for the linker to give an offset.
fn load_word() -> Word {
    SCALED.with(Access::load(Class::Int, W64).bits.0, 0)
}
