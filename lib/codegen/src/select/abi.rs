//! Where each argument and result of a signature travels.

use crate::Unit;
use crate::target::Piece;
use smallvec::SmallVec;
use xlower_ir::{Convention, LayoutId, Param, Passing, Signature};
use xlower_machine::{Class, Reg};

#[derive(Clone, Debug)]
pub enum Passed {
    Reg(Reg),
    /// A word among the stack arguments, or for Cbx in the context's buffer.
    Word(u32),
    /// A struct, in registers.
    Pieces(SmallVec<[(Piece, Reg); 2]>, LayoutId),
    /// A struct, copied to this offset among the stack arguments.
    Copied(u32, LayoutId),
}

/// Hands out a convention's places, in order.
pub struct Assigner<'a> {
    unit: &'a Unit<'a>,
    regs: [&'static [Reg]; 2],
    /// How many registers of each class are taken.
    pub taken: [usize; 2],
    /// How many bytes of memory are.
    pub memory: u32,
}

impl<'a> Assigner<'a> {
    pub fn for_args(unit: &'a Unit, convention: Convention) -> Assigner<'a> {
        Assigner { unit, regs: unit.target.abi(convention).args, taken: [0; 2], memory: 0 }
    }

    pub fn for_results(unit: &'a Unit, convention: Convention) -> Assigner<'a> {
        Assigner { unit, regs: unit.target.abi(convention).results, taken: [0; 2], memory: 0 }
    }

    #[inline]
    pub fn next(&mut self, param: Param) -> Passed {
        match param.passing {
            Passing::Struct(layout) => self.pieces(layout).unwrap_or_else(|| self.copied(layout)),
            Passing::OnStack(layout) => self.copied(layout),
            Passing::Plain | Passing::Heap(_) | Passing::SignExtended | Passing::ResultPointer => {
                self.reg(Class::of(param.ty)).map_or_else(|| Passed::Word(self.reserve(8, 8)), Passed::Reg)
            }
        }
    }

    #[inline]
    pub fn reg(&mut self, class: Class) -> Option<Reg> {
        let reg = *self.regs[class as usize].get(self.taken[class as usize])?;
        self.taken[class as usize] += 1;
        Some(reg)
    }

    /// Takes registers for all of a struct's pieces, or for none.
    fn pieces(&mut self, layout: LayoutId) -> Option<Passed> {
        let taken = self.taken;
        let pieces = (self.unit.target.classify)(&self.unit.module.layouts, layout)?;
        let placed: Option<_> =
            pieces.into_iter().map(|piece| Some((piece, self.reg(piece.class)?))).collect();
        if placed.is_none() {
            self.taken = taken;
        }
        Some(Passed::Pieces(placed?, layout))
    }

    fn copied(&mut self, layout: LayoutId) -> Passed {
        let layouts = &self.unit.module.layouts;
        Passed::Copied(self.reserve(layouts.size(layout) as u32, layouts.align(layout).max(8)), layout)
    }

    fn reserve(&mut self, size: u32, align: u32) -> u32 {
        let offset = self.memory.next_multiple_of(align);
        self.memory = offset + size.next_multiple_of(8);
        offset
    }
}

/// The struct that a signature returns through a hidden pointer, if it does.
#[inline]
pub fn result_in_memory(unit: &Unit, signature: &Signature) -> Option<LayoutId> {
    let [Param { passing: Passing::Struct(layout), .. }] = signature.results[..] else { return None };
    (unit.target.classify)(&unit.module.layouts, layout).is_none().then_some(layout)
}
