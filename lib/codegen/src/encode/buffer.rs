//! Keeps track of places in a function's code, and sizes the jumps between them.
//!
//! Whatever refers to a label is kept out of the byte stream, as a *gap*, and so is padding. Every gap starts
//! short and grows if its target is out of reach, until none does; only then are the bytes copied to their place.

use crate::{Label, Landmark};
use rustc_hash::FxHashMap;
use xlower_ir::entity::PrimaryMap;
use xlower_machine::{CompiledFunction, Literal, Reference, Relocation, Unwind};

/// A target's instructions that refer to a label.
pub trait Stretchy: Copy {
    /// The bytes that it takes, if it is short and if it is long.
    fn sizes(self) -> [u32; 2];

    /// Whether the short form reaches this far from its own start.
    fn reaches(self, distance: i64) -> bool;
}

/// What is to go in a gap.
#[derive(Clone, Copy)]
pub enum Filling<J> {
    Padding(u32),
    /// `target` counts from the start of the function.
    Use {
        inst: J,
        is_long: bool,
        target: u32,
    },
}

/// A place in the byte stream, and how many gaps come before it.
#[derive(Clone, Copy, Default)]
struct Mark {
    offset: u32,
    gaps: u32,
}

#[derive(Clone, Copy)]
struct Gap<J> {
    offset: u32,
    size: u32,
    /// `None` for padding.
    user: Option<(J, Label)>,
    is_long: bool,
}

const ALIGNMENT: u32 = 16;
/// After this many rounds every jump is made long, which keeps relaxation linear.
const MOST_ROUNDS: usize = 16;

/// The target keeps the byte stream, and says how long it has grown.
pub struct Buffer<J> {
    pub length: u32,
    gaps: Vec<Gap<J>>,
    /// The total size of the first `n` gaps.
    shifts: Vec<u32>,
    labels: PrimaryMap<Label, Mark>,
    relocations: Vec<(Mark, Relocation)>,
    unwind: Vec<(Mark, Unwind)>,
    landmarks: Vec<(Mark, Landmark)>,
    literals: Vec<Literal>,
    literal_ids: FxHashMap<Literal, u32>,
}

impl<J> Default for Buffer<J> {
    fn default() -> Buffer<J> {
        Buffer {
            length: 0,
            gaps: Vec::new(),
            shifts: Vec::new(),
            labels: PrimaryMap::new(),
            relocations: Vec::new(),
            unwind: Vec::new(),
            landmarks: Vec::new(),
            literals: Vec::new(),
            literal_ids: FxHashMap::default(),
        }
    }
}

impl<J: Stretchy> Buffer<J> {
    /// Starts a function whose first `labels` labels are the layout's.
    pub fn start(&mut self, labels: usize) {
        self.length = 0;
        self.gaps.clear();
        self.relocations.clear();
        self.unwind.clear();
        self.landmarks.clear();
        self.literal_ids.clear();
        self.labels.clear();
        self.labels.extend((0..labels).map(|_| Mark::default()));
    }

    #[inline]
    fn end(&self) -> Mark {
        Mark { offset: self.length, gaps: self.gaps.len() as u32 }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(Mark::default())
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.labels[label] = self.end();
    }

    /// A new label for what comes next.
    pub fn here(&mut self) -> Label {
        self.labels.push(self.end())
    }

    #[inline]
    pub fn refer(&mut self, inst: J, to: Label) {
        self.gaps.push(Gap {
            offset: self.length,
            size: inst.sizes()[0],
            user: Some((inst, to)),
            is_long: false,
        });
    }

    pub fn align(&mut self) {
        self.gaps.push(Gap { offset: self.length, size: 0, user: None, is_long: false });
    }

    #[inline]
    pub fn unwind(&mut self, step: Unwind) {
        self.unwind.push((self.end(), step));
    }

    /// Its offset is one in the stream, after the last gap.
    #[inline]
    pub fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push((Mark { offset: relocation.offset, ..self.end() }, relocation));
    }

    pub fn literal(&mut self, literal: Literal) -> Reference {
        Reference::Literal(*self.literal_ids.entry(literal).or_insert_with(|| {
            self.literals.push(literal);
            self.literals.len() as u32 - 1
        }))
    }

    pub fn mark(&mut self, landmark: Landmark) {
        self.landmarks.push((self.end(), landmark));
    }

    #[inline]
    fn resolve(&self, mark: Mark) -> u32 {
        mark.offset + self.shifts[mark.gaps as usize]
    }

    /// Where a label ended up, once the function is finished.
    #[inline]
    pub fn offset_of(&self, label: Label) -> u32 {
        self.resolve(self.labels[label])
    }

    /// The same for the landmarks, in order.
    pub fn landmarks(&self) -> Vec<(u32, Landmark)> {
        self.landmarks.iter().map(|&(mark, landmark)| (self.resolve(mark), landmark)).collect()
    }

    fn relax(&mut self) {
        for round in 0.. {
            self.shifts.clear();
            let mut total = 0;
            for gap in &mut self.gaps {
                self.shifts.push(total);
                if gap.user.is_none() {
                    gap.size = (gap.offset + total).wrapping_neg() % ALIGNMENT;
                }
                total += gap.size;
            }
            self.shifts.push(total);
            let mut grew = false;
            for index in 0..self.gaps.len() {
                let Gap { offset, user: Some((inst, to)), is_long: false, .. } = self.gaps[index] else {
                    continue;
                };
                let distance = i64::from(self.offset_of(to)) - i64::from(offset + self.shifts[index]);
                if !inst.reaches(distance) || round == MOST_ROUNDS {
                    (self.gaps[index].size, self.gaps[index].is_long, grew) = (inst.sizes()[1], true, true);
                }
            }
            if !grew {
                break;
            }
        }
    }

    /// `fill` appends the bytes of one gap.
    pub fn finish(
        &mut self,
        stream: &[u8],
        mut fill: impl FnMut(&mut Vec<u8>, Filling<J>),
    ) -> CompiledFunction {
        self.relax();
        // `fill` may write a whole word or two, and then take back what is too much.
        let (mut code, mut padding) =
            (Vec::with_capacity(self.resolve(self.end()) as usize + 16), Vec::new());
        let mut copied = 0;
        for &Gap { offset, size, user, is_long } in &self.gaps {
            code.extend_from_slice(&stream[copied..offset as usize]);
            copied = offset as usize;
            let start = code.len() as u32;
            match user {
                Some((inst, to)) => {
                    fill(&mut code, Filling::Use { inst, is_long, target: self.offset_of(to) })
                }
                None => {
                    padding.push(start..start + size);
                    fill(&mut code, Filling::Padding(size));
                }
            }
            debug_assert_eq!(code.len() as u32, start + size);
        }
        code.extend_from_slice(&stream[copied..]);
        let literals = std::mem::take(&mut self.literals);
        let placed = |&(mark, relocation)| Relocation { offset: self.resolve(mark), ..relocation };
        CompiledFunction {
            code,
            padding,
            literals,
            relocations: self.relocations.iter().map(placed).collect(),
            unwind: self.unwind.iter().map(|&(mark, step)| (self.resolve(mark), step)).collect(),
            ..CompiledFunction::default()
        }
    }
}
