//! Receives a function's parameters.

use super::abi::{Assigner, Passed, as_passed, result_in_memory};
use super::calls::{Operands, def_in};
use super::{MemoryOperand, Selector};
use crate::emit;
use crate::target::Piece;
use xlower_ir::{Convention, LayoutId, Param, Passing, Value};
use xlower_machine::{Base, Class, Constant, Reg, STACK_ALIGN, SlotData, SlotId, VReg, Width};

/// What a variadic function's fixed parameters leave, for `va_start` to describe.
#[derive(Clone, Copy)]
pub struct Variadic {
    /// How many argument registers of each class they take.
    pub taken: [usize; 2],
    /// How many bytes of stack arguments.
    pub stack: u32,
    /// Holds every integer argument register in 8 bytes, then every float one in 16.
    pub save_area: SlotId,
}

#[derive(Default)]
pub(super) struct FrameFacts {
    /// Pointers into the frame may exist.
    pub is_addressable: bool,
    /// Where to put a result that goes in memory.
    pub result_pointer: Option<VReg>,
    /// It is a Cbx function that calls C.
    pub leaves_cbx: bool,
    variadic: Option<Variadic>,
    /// The registers that arrive with something in them, and the stores that put structs together.
    arrivals: Operands,
    stores: Vec<(VReg, Width, MemoryOperand)>,
    /// The parameters that arrive in the context's buffer.
    buffered: Vec<(Value, u32)>,
    /// The structs that need copies, and where they arrive.
    misaligned: Vec<(Value, VReg, LayoutId)>,
}

impl Selector<'_> {
    pub fn variadic(&self) -> Variadic {
        self.frame.variadic.expect("only a variadic function starts a list")
    }

    /// Decides where the parameters are. This comes first, since those on the stack become constants.
    pub(super) fn plan_params(&mut self) {
        let signature = self.signature();
        let mut assigner = Assigner::for_args(self.unit, signature.convention);
        if result_in_memory(self.unit, signature).is_some() {
            let (pointer, reg) = (self.temp(), assigner.result_pointer());
            self.frame.arrivals.push(def_in(pointer, reg));
            self.frame.result_pointer = Some(pointer);
        }
        let values = self.function.params(self.function.entry()).iter().copied();
        for (value, param) in as_passed(self.function, signature.convention, &signature.params, values) {
            let passed = assigner.next(param);
            let vreg = self.receiver(value, param, &passed);
            let constant = match passed {
                Passed::Reg(reg) => {
                    self.frame.arrivals.push(def_in(vreg, reg));
                    self.frame.result_pointer = self
                        .frame
                        .result_pointer
                        .or((param.passing == Passing::ResultPointer).then_some(vreg));
                    continue;
                }
                Passed::Word(offset) if signature.convention == Convention::Cbx => {
                    self.frame.buffered.push((value, offset));
                    continue;
                }
                Passed::Word(offset) => Constant::Contents(Base::Incoming, offset as i32),
                Passed::Copied { offset, .. } => Constant::Address(Base::Incoming, offset as i32),
                Passed::Pieces(pieces, layout) => {
                    let slot = self.struct_slot(layout);
                    pieces.iter().for_each(|&(piece, reg)| self.save_arrival(piece, reg, slot));
                    Constant::Address(Base::Slot(slot), 0)
                }
            };
            self.frame.is_addressable |= matches!(constant, Constant::Address(..));
            self.out.make_constant(vreg, constant);
        }
        if signature.variadic_from.is_some() {
            self.plan_save_area(&assigner);
        }
    }

    /// The register for what arrives. A struct that may be less aligned than its type is copied from there.
    #[inline]
    fn receiver(&mut self, value: Value, param: Param, passed: &Passed) -> VReg {
        let promised = if let &Passed::Copied { align, .. } = passed { align } else { STACK_ALIGN };
        match param.passing {
            Passing::Struct(layout) if self.unit.module.layouts.align(layout) > promised => {
                let source = self.temp();
                self.frame.misaligned.push((value, source, layout));
                self.frame.is_addressable = true;
                source
            }
            _ => self.vreg(value),
        }
    }

    fn plan_save_area(&mut self, assigner: &Assigner) {
        let [ints, floats] = self.unit.target.c.args;
        let size = 8 * ints.len() as u32 + 16 * floats.len() as u32;
        let save_area = self.out.slots.push(SlotData { size, align: STACK_ALIGN });
        for (class, regs, start, stride) in
            [(Class::Int, ints, 0, 8), (Class::Float, floats, 8 * ints.len(), 16)]
        {
            for (index, &reg) in regs.iter().enumerate().skip(assigner.taken[class as usize]) {
                self.save_arrival(
                    Piece {
                        class,
                        width: Width::within(stride as u32),
                        offset: (start + stride * index) as u32,
                    },
                    reg,
                    save_area,
                );
            }
        }
        self.frame.is_addressable = true;
        self.frame.variadic = Some(Variadic { taken: assigner.taken, stack: assigner.memory, save_area });
    }

    fn save_arrival(&mut self, piece: Piece, reg: Reg, slot: SlotId) {
        let vreg = self.out.new_vreg(piece.class, piece.width.max(Width::W64));
        self.frame.arrivals.push(def_in(vreg, reg));
        self.frame.stores.push((
            vreg,
            piece.width,
            MemoryOperand::fixed(Base::Slot(slot), piece.offset as i32),
        ));
    }

    pub(super) fn emit_params(&mut self) {
        let ops = &self.unit.target.ops;
        let arrivals = std::mem::take(&mut self.frame.arrivals);
        self.emit_fixed(ops.params, &arrivals, &[], None);
        for (vreg, width, to) in std::mem::take(&mut self.frame.stores) {
            emit!(self, ops.store, width, vreg, to);
        }
        for (value, source, layout) in std::mem::take(&mut self.frame.misaligned) {
            let copy = self.copy_of_struct(MemoryOperand::based(source, 0), layout);
            emit!(self, ops.address, Width::W64, value, copy);
        }
        for (value, offset) in std::mem::take(&mut self.frame.buffered) {
            self.load_word(value, self.buffer(None).plus(offset));
        }
    }
}
