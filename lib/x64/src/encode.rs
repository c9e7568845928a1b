//! Turns a laid-out function into instructions.

mod collector;
mod float;
mod frame;
mod inst;
mod moves;
mod stubs;

pub use collector::descriptor_word;

use crate::assembler::{Arg, Assembler, Jump, Mem};
use crate::ops::{Alu, Family};
use crate::processor::Features;
use crate::registers::{self, RBP, RSP};
use iced_x86::{Code, OpKind, Register};
use std::ops::Range;
use xlower_codegen::{Buffer, Emit, Encode, Finished, Label, Landmark};
use xlower_ir::entity::EntityRef;
use xlower_machine::{
    Base, CompiledFunction, Cond, Literal, Memory, Move, Operand, Reference, Reg, RelocationKind, SlotId,
    Width,
};

use xlower_runtime::{Helper, Helpers};

#[derive(Default)]
pub struct Encoder {
    assembler: Assembler,
}

/// An encoder at work on one function.
struct Run<'a> {
    asm: &'a mut Assembler,
    code: &'a Finished<'a>,
    uses_vex: bool,
    frame: frame::State,
    /// The position of the instruction being encoded.
    position: usize,
    slow_allocations: Vec<collector::SlowAllocation>,
    /// The register whose value, at this width, the zero flag reflects.
    zero_flag: Option<(Reg, Width)>,
    /// Before each of these instructions, whether the flags hold a test that has yet to be read.
    live_flags: (Range<usize>, bool),
}

impl Encode for Encoder {
    fn encode(&mut self, code: &Finished) -> CompiledFunction {
        let asm = &mut self.assembler;
        let mut run = Run {
            asm,
            code,
            uses_vex: Features::AVX2.are_in(code.unit.target),
            frame: Default::default(),
            position: 0,
            slow_allocations: Vec::new(),
            zero_flag: None,
            live_flags: (0..0, false),
        };
        code.emit(&mut run);
        run.slow_paths();
        run.overflow_handler();
        code.complete(asm.finish(), &asm.buffer)
    }

    fn landmarks(&self) -> Vec<(u32, Landmark)> {
        self.assembler.buffer.landmarks()
    }

    fn stub(&mut self, helper: Helper, helpers: &Helpers) -> Option<CompiledFunction> {
        stubs::stub(&mut self.assembler, helper, helpers)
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
        self.zero_flag = None;
    }

    fn prologue(&mut self) {
        self.set_up_frame();
    }

    #[inline]
    fn copy(&mut self, step: Move, rest: Range<usize>) {
        self.emit_move(step, rest);
    }

    #[inline]
    fn inst(&mut self, position: usize) {
        self.position = position;
        self.expand(&self.code.function.insts[position]);
    }

    #[inline]
    fn jump(&mut self, cond: Option<Cond>, to: Label) {
        self.asm.jump(cond, to);
    }
}

#[inline]
fn reg(reg: Reg, width: Width) -> Arg {
    Arg::Reg(registers::part(reg, width))
}

#[inline]
pub(crate) fn whole(register: Reg) -> Arg {
    reg(register, Width::W64)
}

/// The shortest form of `alu` that holds the immediate.
#[inline]
fn with_immediate(alu: &Alu, width: Width, value: i64) -> (Code, Arg) {
    use OpKind::*;
    let index = width as usize;
    if i8::try_from(value).is_ok() && alu.rm_imm8[index] != Code::INVALID {
        return (
            alu.rm_imm8[index],
            Arg::Imm(value, [Immediate8, Immediate8to16, Immediate8to32, Immediate8to64][index]),
        );
    }
    (alu.rm_imm[index], Arg::Imm(value, [Immediate8, Immediate16, Immediate32, Immediate32to64][index]))
}

impl Assembler {
    #[inline]
    fn alu_imm(&mut self, alu: &Alu, width: Width, target: Arg, value: i64) {
        let (code, immediate) = with_immediate(alu, width, value);
        self.emit(code, [target, immediate]);
    }
}

impl Run<'_> {
    #[inline]
    fn slot(&self, slot: SlotId, offset: i32) -> Mem {
        let Finished { function, frame, .. } = *self.code;
        let above_bottom = frame.offsets[slot] as i32 + offset;
        match function.has_frame_pointer {
            true => Mem::at(RBP, above_bottom - frame.size as i32 - 8 * frame.saved.len() as i32),
            false => Mem::at(RSP, above_bottom),
        }
    }

    /// `operands` ends with the address's registers.
    #[inline]
    fn memory(&self, memory: Memory, operands: &[Operand]) -> Mem {
        let registers = &operands[operands.len() - memory.operand_count()..];
        let linked = |target, kind| Mem::Linked { target, kind, addend: memory.offset };
        let mut mem = match memory.base {
            Base::None => Mem::Registers {
                base: Register::None,
                index: Register::None,
                scale: 1,
                offset: memory.offset,
            },
            Base::Operand => Mem::at(registers[0].held(), memory.offset),
            Base::Reserved(base) => Mem::at(base, memory.offset),
            Base::Slot(slot) => self.slot(slot, memory.offset),
            Base::Incoming => self.incoming(memory.offset),
            Base::Outgoing => Mem::at(RSP, memory.offset),
            Base::Symbol(symbol) => linked(Reference::Symbol(symbol), RelocationKind::Direct),
            Base::Got(symbol) => linked(Reference::Symbol(symbol), RelocationKind::GotLoad),
            Base::Table(table) => linked(Reference::Table(table.index() as u32), RelocationKind::Direct),
            Base::Block(block) => Mem::Label(self.code.layout.landing_label(self.code.function, block)),
        };
        if let (Mem::Registers { index, scale, .. }, 1.., Some(last)) =
            (&mut mem, memory.scale, registers.last())
        {
            (*index, *scale) = (registers::part(last.held(), Width::W64), memory.scale);
        }
        mem
    }

    fn literal(&mut self, literal: Literal) -> Arg {
        Arg::Mem(Mem::Linked {
            target: self.asm.buffer.literal(literal),
            kind: RelocationKind::Direct,
            addend: 0,
        })
    }

    /// The legacy instruction, or the VEX form whose code is `stride` further on.
    #[inline]
    fn sse(&self, legacy: Code, stride: u8, width: Width) -> Code {
        if self.uses_vex { Family::new(legacy, stride).code(true, width) } else { legacy }
    }

    /// Other code may use legacy instructions, which are slow while the upper halves of the registers are in use.
    #[inline]
    fn clear_upper_halves(&mut self) {
        if self.code.function.widest == Width::W256 {
            self.asm.emit(Code::VEX_Vzeroupper, []);
        }
    }
}
