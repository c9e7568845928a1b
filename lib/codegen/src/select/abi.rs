//! Where each argument and result of a signature travels.

use crate::Unit;
use crate::target::{Piece, Way};
use smallvec::SmallVec;
use xlower_ir::{Convention, Function, LayoutId, Param, Passing, Signature, Value};
use xlower_machine::{Class, Reg};

#[derive(Clone, Debug)]
pub enum Passed {
    Reg(Reg),
    /// A word or a vector among the stack arguments, or for Cbx in the context's buffer.
    Word(u32),
    /// A struct, in registers.
    Pieces(SmallVec<[(Piece, Reg); 2]>, LayoutId),
    /// A struct, copied to this offset among the stack arguments.
    Copied {
        offset: u32,
        align: u32,
        layout: LayoutId,
    },
}

/// Hands out a convention's places, in order.
pub struct Assigner<'a> {
    unit: &'a Unit<'a>,
    regs: [&'static [Reg]; 2],
    /// How many registers of each class are taken.
    pub taken: [usize; 2],
    /// How many bytes of memory are.
    pub memory: u32,
    convention: Convention,
    is_for_args: bool,
}

impl<'a> Assigner<'a> {
    pub fn for_args(unit: &'a Unit, convention: Convention) -> Assigner<'a> {
        Assigner {
            unit,
            regs: unit.target.abi(convention).args,
            taken: [0; 2],
            memory: 0,
            convention,
            is_for_args: true,
        }
    }

    pub fn for_results(unit: &'a Unit, convention: Convention) -> Assigner<'a> {
        Assigner {
            unit,
            regs: unit.target.abi(convention).results,
            taken: [0; 2],
            memory: 0,
            convention,
            is_for_args: false,
        }
    }

    #[inline]
    pub fn next(&mut self, param: Param) -> Passed {
        let (structs, layouts) = (&self.unit.target.structs, &self.unit.module.layouts);
        match param.passing {
            Passing::Struct(layout) => match (structs.classify)(layouts, layout) {
                Way::Pieces { pieces, align } => self.pieces(&pieces, align, layout),
                Way::ByReference if self.is_for_args => self.scalar(Class::Int),
                Way::ByReference | Way::OnStack => {
                    self.copied(layout, (structs.stack_align)(layouts, layout))
                }
            },
            Passing::OnStack(layout) => self.copied(layout, layouts.align(layout)),
            Passing::ResultPointer => Passed::Reg(self.result_pointer()),
            Passing::Plain | Passing::Heap(_) if param.ty.is_vector() => {
                let align = if self.convention == Convention::C { 16 } else { 8 };
                self.reg(Class::Float).map_or_else(|| Passed::Word(self.reserve(16, align)), Passed::Reg)
            }
            Passing::Plain | Passing::Heap(_) | Passing::SignExtended => self.scalar(Class::of(param.ty)),
        }
    }

    #[inline]
    fn scalar(&mut self, class: Class) -> Passed {
        self.reg(class).map_or_else(|| Passed::Word(self.reserve(8, 8)), Passed::Reg)
    }

    /// This comes before any argument.
    pub fn result_pointer(&mut self) -> Reg {
        self.unit
            .target
            .structs
            .result_pointer
            .or_else(|| self.reg(Class::Int))
            .expect("there is a first register")
    }

    #[inline]
    pub fn reg(&mut self, class: Class) -> Option<Reg> {
        let reg = *self.regs[class as usize].get(self.taken[class as usize])?;
        self.taken[class as usize] += 1;
        Some(reg)
    }

    /// Takes registers for all of a struct's pieces, or for none.
    fn pieces(&mut self, pieces: &[Piece], align: usize, layout: LayoutId) -> Passed {
        let (structs, taken) = (&self.unit.target.structs, self.taken);
        if let Some(first) = pieces.first() {
            self.taken[first.class as usize] = taken[first.class as usize].next_multiple_of(align);
        }
        if let Some(placed) = pieces.iter().map(|&piece| Some((piece, self.reg(piece.class)?))).collect() {
            return Passed::Pieces(placed, layout);
        }
        if structs.backfills {
            self.taken = taken;
        }
        self.copied(layout, (structs.stack_align)(&self.unit.module.layouts, layout))
    }

    fn copied(&mut self, layout: LayoutId, align: u32) -> Passed {
        let align = align.max(8);
        Passed::Copied {
            offset: self.reserve(self.unit.module.layouts.size(layout) as u32, align),
            align,
            layout,
        }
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
    let is_in_pieces =
        matches!((unit.target.structs.classify)(&unit.module.layouts, layout), Way::Pieces { .. });
    (!is_in_pieces).then_some(layout)
}

/// Pairs values with how `declared` has them passed. A Cbx value goes by its own type, since a `v256` has become two.
#[inline]
pub fn as_passed(
    function: &Function,
    convention: Convention,
    declared: &[Param],
    values: impl IntoIterator<Item = Value>,
) -> impl Iterator<Item = (Value, Param)> {
    let declared = if convention == Convention::C { declared } else { &[] };
    let param =
        move |index: usize, value| declared.get(index).copied().unwrap_or_else(|| function.ty(value).into());
    values.into_iter().enumerate().map(move |(index, value)| (value, param(index, value)))
}
