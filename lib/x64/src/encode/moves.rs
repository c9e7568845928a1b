//! Copies, loads, stores and constants.

use super::{Run, reg, whole};
use crate::assembler::Arg;
use crate::ops::{MOV, MOVZX, Op};
use iced_x86::{Code, OpKind};
use std::ops::Range;
use xlower_machine::{Base, Class, Constant, Literal, Location, Memory, Move, Reg, Traits, Width};

impl Run<'_> {
    /// Slots are written whole, so that a zero-extended value can be read back at any width.
    pub(super) fn emit_move(&mut self, Move { from, to, width }: Move, rest: Range<usize>) {
        let constant = |vreg| self.code.function.constant(vreg).expect("the location is a constant");
        match (from, to) {
            (Location::Reg(from), Location::Reg(to)) => self.mov(to, from, width),
            (Location::Slot(slot), Location::Reg(to)) => self.load(to, Arg::Mem(self.slot(slot, 0)), width),
            (Location::Constant(vreg), Location::Reg(to)) => self.make(to, constant(vreg), width, rest),
            (Location::Reg(from), Location::Slot(slot)) => {
                self.store(Arg::Mem(self.slot(slot, 0)), from, width.max(Width::W64))
            }
            (Location::Constant(vreg), Location::Slot(slot)) if let Constant::Bits(bits) = constant(vreg) => {
                self.asm.alu_imm(&MOV, Width::W64, Arg::Mem(self.slot(slot, 0)), bits as i64);
            }
            _ => unreachable!("a move takes one instruction"),
        }
        self.zero_flag = self.zero_flag.filter(|&(reflected, _)| to != Location::Reg(reflected));
    }

    #[inline]
    pub(super) fn mov(&mut self, to: Reg, from: Reg, width: Width) {
        if to != from {
            let width = width.max(Width::W32);
            let code = if to.class() == Class::Float {
                self.sse(Code::Movaps_xmm_xmmm128, 1, width)
            } else {
                MOV.reg_rm[width as usize]
            };
            self.asm.emit(code, [reg(to, width), reg(from, width)]);
        }
    }

    #[inline]
    pub(super) fn load(&mut self, to: Reg, from: Arg, width: Width) {
        let code = match (to.class(), width) {
            (Class::Int, _) => MOVZX[width as usize],
            (Class::Float, Width::W128 | Width::W256) => self.sse(Code::Movups_xmm_xmmm128, 1, width),
            (Class::Float, Width::W64) => self.sse(Code::Movsd_xmm_xmmm64, 2, width),
            (Class::Float, _) => self.sse(Code::Movss_xmm_xmmm32, 2, width),
        };
        self.asm.emit(code, [reg(to, width.max(Width::W32)), from]);
    }

    #[inline]
    pub(super) fn store(&mut self, to: Arg, from: Reg, width: Width) {
        let code = match (from.class(), width) {
            (Class::Int, _) => MOV.rm_reg[width as usize],
            (Class::Float, Width::W128 | Width::W256) => self.sse(Code::Movups_xmmm128_xmm, 1, width),
            (Class::Float, Width::W64) => self.sse(Code::Movsd_xmmm64_xmm, 2, width),
            (Class::Float, _) => self.sse(Code::Movss_xmmm32_xmm, 2, width),
        };
        self.asm.emit(code, [to, reg(from, width)]);
    }

    #[inline]
    pub(super) fn clear(&mut self, to: Reg) {
        if to.class() == Class::Float {
            return self.with_itself(Code::Xorps_xmm_xmmm128, to, Width::W128);
        }
        self.asm.emit(Code::Xor_rm32_r32, [reg(to, Width::W32); 2]);
        self.zero_flag = None;
    }

    fn with_itself(&mut self, legacy: Code, to: Reg, width: Width) {
        self.asm.emit(
            self.sse(legacy, 1, width),
            std::iter::repeat_n(reg(to, width), 2 + usize::from(self.uses_vex)),
        );
    }

    /// The first instruction from here on that touches the flags decides.
    fn flags_are_live(&mut self, rest: Range<usize>) -> bool {
        if !rest.is_empty() && !self.live_flags.0.contains(&rest.start) {
            let traits = |position: usize| Op::of(self.code.function.insts[position].op).info().traits;
            let next = rest
                .clone()
                .find(|&next| traits(next).intersects(Traits::READS_FLAGS | Traits::WRITES_FLAGS));
            let are_read = next.is_some_and(|next| traits(next).contains(Traits::READS_FLAGS));
            self.live_flags = (rest.start..next.map_or(rest.end, |next| next + 1), are_read);
        }
        !rest.is_empty() && self.live_flags.1
    }

    fn make(&mut self, to: Reg, constant: Constant, width: Width, rest: Range<usize>) {
        match constant {
            Constant::Bits(0) if to.class() == Class::Float || !self.flags_are_live(rest) => self.clear(to),
            Constant::Bits(u64::MAX) if width >= Width::W128 => {
                self.with_itself(Code::Pcmpeqd_xmm_xmmm128, to, width)
            }
            Constant::Bits(bits) if to.class() == Class::Float => {
                let literal = self.literal(Literal::repeating(bits, width));
                self.load(to, literal, width);
            }
            Constant::Vector(id) => {
                let literal = self.literal(Literal { contents: self.code.function.vectors[id], width });
                self.load(to, literal, width);
            }
            Constant::Bits(bits) if let Ok(low) = u32::try_from(bits) => {
                self.asm.emit(
                    Code::Mov_r32_imm32,
                    [reg(to, Width::W32), Arg::Imm((low as i32).into(), OpKind::Immediate32)],
                );
            }
            Constant::Bits(bits) if i32::try_from(bits as i64).is_ok() => {
                self.asm.alu_imm(&MOV, Width::W64, whole(to), bits as i64)
            }
            Constant::Bits(bits) => {
                self.asm.emit(Code::Mov_r64_imm64, [whole(to), Arg::Imm(bits as i64, OpKind::Immediate64)])
            }
            Constant::Address(Base::Reserved(from), 0) => self.mov(to, from, Width::W64),
            Constant::Address(base, offset) => {
                self.asm
                    .emit(Code::Lea_r64_m, [whole(to), Arg::Mem(self.memory(Memory::at(base, offset), &[]))]);
            }
            Constant::Contents(base, offset) => {
                self.load(to, Arg::Mem(self.memory(Memory::at(base, offset), &[])), width)
            }
        }
    }
}
