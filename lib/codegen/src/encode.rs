//! What every encoder does: go through a laid-out function, and hand its parts to the target.

mod buffer;

pub use buffer::{Buffer, Filling, Stretchy};

use crate::{Frame, Label, Landmark, Layout, Step, Unit};
use smallvec::SmallVec;
use std::ops::Range;
use xlower_ir::{Block, Convention};
use xlower_machine::{Allocation, CompiledFunction, Cond, JumpTable, MachineFunction, Move};
use xlower_runtime::{Helper, Helpers, descriptor};

/// A function with everything decided but its bytes.
pub struct Finished<'a> {
    pub unit: &'a Unit<'a>,
    pub convention: Convention,
    pub function: &'a MachineFunction,
    pub allocation: &'a Allocation,
    pub frame: &'a Frame,
    pub layout: &'a Layout,
    /// The blocks whose address is taken, in order, and where each is entered.
    pub addressed: &'a [(Block, Label)],
}

/// A target's encoder, with the buffers that it keeps from one function to the next.
pub trait Encode: Send {
    fn encode(&mut self, finished: &Finished) -> CompiledFunction;

    /// Where each part of the function that was encoded last starts, in order, if the unit wants to know.
    fn landmarks(&self) -> Vec<(u32, Landmark)>;

    /// The code of a helper that cannot be written in IR; `None` for the others.
    fn stub(&mut self, helper: Helper, helpers: &Helpers) -> Option<CompiledFunction>;
}

/// An encoder at work on one function.
pub trait Emit {
    type Jump: Stretchy;

    fn buffer(&mut self) -> &mut Buffer<Self::Jump>;

    /// What follows is reached by jumps, with the frame in place or without.
    fn arrive(&mut self, is_framed: bool);

    fn prologue(&mut self);

    /// `rest` is the positions of the block's instructions that are still to come.
    fn copy(&mut self, step: Move, rest: Range<usize>);

    /// A jump or a branch takes no code here.
    fn inst(&mut self, position: usize);

    /// With a condition, this is for the branch that came last.
    fn jump(&mut self, cond: Option<Cond>, to: Label);
}

impl Finished<'_> {
    /// Emits all but the code that the target keeps out of line.
    #[inline]
    pub fn emit(&self, emitter: &mut impl Emit) {
        emitter.buffer().start(self.layout.label_count());
        match self.unit.wants_landmarks() {
            true => self.layout.steps.iter().for_each(|&step| self.step::<true>(emitter, step)),
            false => self.layout.steps.iter().for_each(|&step| self.step::<false>(emitter, step)),
        }
    }

    #[inline(always)]
    fn step<const MARKS: bool>(&self, emitter: &mut impl Emit, step: Step) {
        match step {
            Step::Align => emitter.buffer().align(),
            Step::Label { label, framed } => {
                emitter.buffer().bind(label);
                if MARKS {
                    emitter.buffer().mark(Landmark::Label(label));
                }
                emitter.arrive(framed);
            }
            Step::Prologue => emitter.prologue(),
            Step::Body(block) => {
                let positions = self.function.positions(block);
                for position in positions.clone() {
                    if MARKS {
                        emitter.buffer().mark(Landmark::Inst(position));
                    }
                    self.moves::<MARKS>(
                        emitter,
                        self.allocation.moves_before(position),
                        position..positions.end,
                    );
                    emitter.inst(position);
                }
            }
            Step::Moves(edge) => self.moves::<MARKS>(emitter, self.allocation.moves_on(edge), 0..0),
            Step::Branch(cond, to) => emitter.jump(Some(cond), to),
            Step::Jump(to) => emitter.jump(None, to),
        }
    }

    #[inline(always)]
    fn moves<const MARKS: bool>(&self, emitter: &mut impl Emit, moves: &[Move], rest: Range<usize>) {
        for &step in moves {
            emitter.copy(step, rest.clone());
            if MARKS {
                emitter.buffer().mark(Landmark::Moved(step));
            }
        }
    }

    /// Adds what else refers to the function's labels.
    pub fn complete<J: Stretchy>(&self, compiled: CompiledFunction, buffer: &Buffer<J>) -> CompiledFunction {
        let table = |edges: &Vec<_>| {
            JumpTable(edges.iter().map(|&edge| buffer.offset_of(self.layout.edge_labels[edge])).collect())
        };
        CompiledFunction {
            tables: self.function.tables.values().map(table).collect(),
            block_offsets: self
                .addressed
                .iter()
                .map(|&(block, label)| (block, buffer.offset_of(label)))
                .collect(),
            ..compiled
        }
    }

    /// Describes the frame, which is in place, during the instruction at `position`. Its resume address lies
    /// just below the address that is `bottom` above the stack pointer.
    pub fn descriptor(&self, position: usize, bottom: u32) -> SmallVec<[u32; 4]> {
        let spilled = self.allocation.traced_at(position).1.map(|slot| (slot, 0));
        let traced = spilled.chain(self.function.traced_words.iter().copied());
        let offsets = traced.map(|(slot, offset)| self.frame.offsets[slot] + offset - bottom);
        descriptor::encode(self.frame.depth - bottom, offsets)
    }
}
