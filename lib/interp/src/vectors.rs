//! Vectors. Every value is a word here, so that of a vector is a handle for its contents.

use crate::machine::Machine;
use crate::stack::{Frame, Marker, MarkerKind, Prompted};
use crate::{Fault, Result};
use xlower_ir::{Function, Inst, Type, Vector, evaluate_vector};

/// Handles count from here, so that few other words look like one.
const FIRST_HANDLE: u64 = 0x7ec7 << 48;
/// The fewest vectors that are made between two sweeps.
const LEAST_GROWTH: usize = 1 << 14;

#[derive(Default)]
pub struct Vectors {
    contents: Vec<Vector>,
    /// The handles of functions' constants.
    permanent: Vec<u64>,
    free: Vec<usize>,
    /// A sweep is due when nothing is free and there are more than this many.
    threshold: usize,
}

impl Vectors {
    /// The value of this type that has these contents.
    pub fn word(&mut self, ty: Type, contents: Vector) -> u64 {
        if !ty.is_vector() {
            return contents.first_word();
        }
        let index = self.free.pop().unwrap_or_else(|| {
            self.contents.push(contents);
            self.contents.len() - 1
        });
        self.contents[index] = contents;
        FIRST_HANDLE + index as u64
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> u64 {
        let word = self.word(ty, Vector::of_constant(ty, bits));
        self.permanent.extend(ty.is_vector().then_some(word));
        word
    }

    pub fn contents(&self, ty: Type, word: u64) -> Vector {
        if ty.is_vector() {
            self.contents[(word - FIRST_HANDLE) as usize]
        } else {
            Vector::of_constant(ty, word)
        }
    }

    /// What the value is in memory.
    pub fn bytes(&self, ty: Type, word: u64) -> smallvec::SmallVec<[u8; 32]> {
        self.contents(ty, word).0[..ty.bytes() as usize].into()
    }
}

impl Machine {
    pub fn operate_on_vectors(&mut self, function: &Function, inst: Inst, args: &[u64]) -> Result<u64> {
        let vectors = self.memory.vectors.get_mut();
        let typed = function.args(inst).iter().zip(args);
        let args: Vec<Vector> = typed.map(|(&arg, &word)| vectors.contents(function.ty(arg), word)).collect();
        let contents = evaluate_vector(function.data(inst), &args).map_err(Fault::Trap)?;
        Ok(vectors.word(function.ty(function.result(inst)), contents))
    }

    /// Between two instructions, frees the vectors that no word of a frame or a prompt could be the handle of.
    #[inline]
    pub fn sweep_vectors_if_due(&mut self) {
        let Vectors { contents, permanent, free, threshold } = self.memory.vectors.get_mut();
        if contents.len() <= *threshold + LEAST_GROWTH || !free.is_empty() {
            return;
        }
        let captured = self.heap.continuations.values();
        let frames = captured
            .clone()
            .flat_map(|saved| &saved.frames)
            .map(|(frame, _)| frame)
            .chain(self.stack.frames());
        let markers = captured.flat_map(|saved| &saved.markers).chain(&self.stack.markers);
        let (mut is_live, mut seen) = (vec![false; contents.len()], 0);
        for word in frames.flat_map(Frame::words).chain(markers.flat_map(environment)).chain(&*permanent) {
            is_live
                .get_mut(word.wrapping_sub(FIRST_HANDLE) as usize)
                .into_iter()
                .for_each(|live| *live = true);
            seen += 1;
        }
        free.extend((0..contents.len()).filter(|&index| !is_live[index]));
        // Growing by all that was read keeps the total work linear.
        *threshold = 2 * seen;
    }
}

fn environment(marker: &Marker) -> &[u64] {
    match &marker.kind {
        MarkerKind::Prompt { handlers: Prompted::Functions(_, environment), .. } => environment,
        _ => &[],
    }
}
