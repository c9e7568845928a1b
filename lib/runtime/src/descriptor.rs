//! Frame descriptors, which `frames.lir` reads.
//!
//! A frame is a resume address and the words above it. Its descriptor is one 32-bit word if it can be:
//!
//! ```text
//! bit 0      clear
//! bits 1-7   the frame's size, in words
//! bits 8-31  which of the first 24 words after the resume address are live references
//! ```
//!
//! Otherwise the first word is `count << 1 | 1`, and the second the size in bytes. Then come `count`
//! pairs: the offset of a run of 32 words, and the bitmap for it.

use smallvec::{SmallVec, smallvec};

/// The descriptor of the frame where C entered Cbx code.
pub const ENTRY: u32 = 0;

/// `size` counts the resume address. The references' offsets start after it.
pub fn encode(size: u32, references: impl Iterator<Item = u32>) -> SmallVec<[u32; 4]> {
    let mut offsets: SmallVec<[u32; 16]> = references.collect();
    if size / 8 < 1 << 7 && offsets.iter().all(|offset| offset / 8 < 24) {
        return smallvec![offsets.iter().fold((size / 8) << 1, |word, offset| word | 1 << (8 + offset / 8))];
    }
    offsets.sort_unstable();
    let mut words: SmallVec<[u32; 4]> = smallvec![1, size];
    for offset in offsets {
        match words[2..] {
            [.., start, ref mut bitmap] if (offset - start) / 8 < 32 => {
                *bitmap |= 1 << ((offset - start) / 8)
            }
            _ => {
                words[0] += 2;
                words.extend([offset, 1]);
            }
        }
    }
    words
}
