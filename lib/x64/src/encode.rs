//! Turns a laid-out function into instructions.

mod collector;
mod frame;
mod inst;
mod moves;
mod stubs;

use crate::assembler::{Arg, Assembler, Mem};
use crate::ops::{Alu, Op};
use crate::registers::{self, RBP, RSP};
use iced_x86::{Code, OpKind, Register};
use rustc_hash::FxHashMap;
use xlower_codegen::{Encode, Finished, Label, Landmark, Step};
use xlower_ir::entity::EntityRef;
use xlower_machine::{
    Base, CompiledFunction, JumpTable, Literal, MBlock, Memory, Operand, Reference, Reg, RelocationKind,
    SlotId, Traits, Width,
};

use xlower_runtime::{Helper, Helpers};

#[derive(Default)]
pub struct Encoder {
    assembler: Assembler,
    literal_ids: FxHashMap<Literal, u32>,
    landmarks: Vec<(Label, Landmark)>,
}

/// An encoder at work on one function.
struct Run<'a> {
    asm: &'a mut Assembler,
    code: &'a Finished<'a>,
    literal_ids: &'a mut FxHashMap<Literal, u32>,
    literals: Vec<Literal>,
    landmarks: &'a mut Vec<(Label, Landmark)>,
    frame: frame::State,
    /// The position of the instruction being encoded.
    position: usize,
    slow_allocations: Vec<collector::SlowAllocation>,
    /// The register whose value, at this width, the zero flag reflects.
    zero_flag: Option<(Reg, Width)>,
    /// Whether the flags hold a test that has yet to be read.
    flags_are_live: bool,
}

impl Encode for Encoder {
    fn encode(&mut self, code: &Finished) -> CompiledFunction {
        self.assembler.start(code.layout.label_count());
        self.literal_ids.clear();
        self.landmarks.clear();
        let Encoder { assembler: asm, literal_ids, landmarks } = self;
        let mut run = Run {
            asm,
            code,
            literal_ids,
            literals: Vec::new(),
            landmarks,
            frame: Default::default(),
            position: 0,
            slow_allocations: Vec::new(),
            zero_flag: None,
            flags_are_live: false,
        };
        match code.unit.wants_lines() {
            true => code.layout.steps.iter().for_each(|&step| run.step::<true>(step)),
            false => code.layout.steps.iter().for_each(|&step| run.step::<false>(step)),
        }
        run.slow_paths();
        run.overflow_handler();
        let literals = run.literals;
        let compiled = asm.finish();
        let table = |edges: &Vec<_>| {
            JumpTable(edges.iter().map(|&edge| asm.offset_of(code.layout.edge_labels[edge])).collect())
        };
        CompiledFunction {
            literals,
            tables: code.function.tables.values().map(table).collect(),
            block_offsets: code
                .addressed
                .iter()
                .map(|&(block, label)| (block, asm.offset_of(label)))
                .collect(),
            ..compiled
        }
    }

    fn landmarks(&self) -> Vec<(u32, Landmark)> {
        self.landmarks.iter().map(|&(label, landmark)| (self.assembler.offset_of(label), landmark)).collect()
    }

    fn stub(&mut self, helper: Helper, helpers: &Helpers) -> Option<CompiledFunction> {
        stubs::stub(&mut self.assembler, helper, helpers)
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
    #[inline(always)]
    fn step<const MARKS: bool>(&mut self, step: Step) {
        match step {
            Step::Align => self.asm.align(),
            Step::Label { label, framed } => {
                self.asm.bind(label);
                if MARKS {
                    self.mark(Landmark::Label(label));
                }
                self.describe_frame(framed);
                self.zero_flag = None;
            }
            Step::Prologue => self.prologue(),
            Step::Body(block) => self.body::<MARKS>(block),
            Step::Moves(edge) => {
                self.code.allocation.moves_on(edge).iter().for_each(|&step| self.emit_move(step))
            }
            Step::Branch(cond, to) => self.asm.jump(Some(cond), to),
            Step::Jump(to) => self.asm.jump(None, to),
        }
    }

    fn body<const MARKS: bool>(&mut self, block: MBlock) {
        let Finished { function, allocation, .. } = *self.code;
        let positions = function.positions(block);
        // The first instruction from here on that touches the flags decides whether they are live.
        let mut decided_until = positions.start;
        for position in positions.clone() {
            if MARKS {
                self.mark(Landmark::Inst(position));
            }
            let moves = allocation.moves_before(position);
            if !moves.is_empty() && position >= decided_until {
                let traits = |position: usize| Op::of(function.insts[position].op).traits();
                let next = (position..positions.end)
                    .find(|&next| traits(next).intersects(Traits::READS_FLAGS | Traits::WRITES_FLAGS));
                self.flags_are_live = next.is_some_and(|next| traits(next).contains(Traits::READS_FLAGS));
                decided_until = next.map_or(positions.end, |next| next + 1);
            }
            moves.iter().for_each(|&step| self.emit_move(step));
            self.position = position;
            self.inst(&function.insts[position]);
        }
        self.flags_are_live = false;
    }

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
        let held = |operand: &Operand| operand.reg.expect("an address is in registers");
        let linked = |target, kind| Mem::Linked { target, kind, addend: memory.offset };
        let mut mem = match memory.base {
            Base::None => Mem::Registers {
                base: Register::None,
                index: Register::None,
                scale: 1,
                offset: memory.offset,
            },
            Base::Operand => Mem::at(held(&registers[0]), memory.offset),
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
            (*index, *scale) = (registers::part(held(last), Width::W64), memory.scale);
        }
        mem
    }

    fn literal(&mut self, bits: u64, width: Width) -> Arg {
        let literal = Literal { bits, size: width.max(Width::W64).bytes() as u8 };
        let id = *self.literal_ids.entry(literal).or_insert_with(|| {
            self.literals.push(literal);
            self.literals.len() as u32 - 1
        });
        Arg::Mem(Mem::Linked { target: Reference::Literal(id), kind: RelocationKind::Direct, addend: 0 })
    }

    fn mark(&mut self, landmark: Landmark) {
        if self.code.unit.wants_lines() {
            let label = self.here();
            self.landmarks.push((label, landmark));
        }
    }

    fn here(&mut self) -> Label {
        let label = self.asm.new_label();
        self.asm.bind(label);
        label
    }
}
