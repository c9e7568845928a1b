//! The header word that stands before every object that a `ref` points to.
//!
//! ```text
//! bit 0       set; the collector overwrites a moved object's header with its even address
//! bits 1-3    the kind
//! bit 4       the object is large, and never moves
//! bits 8-15   a record's words, or the logarithm of an array's element size
//! bits 16-31  the tag
//! bits 32-63  a record's reference bitmap, an array's length, or otherwise the size in words
//! ```

use crate::{Layout, LayoutId, Layouts, Type};

/// Where the header is, from a `ref`, and where its tag and length are.
pub const HEADER: i32 = -8;
pub const TAG: i32 = -6;
pub const LENGTH: i32 = -4;

/// The most words of a record whose bitmap fits in its header.
pub const MOST_RECORD_WORDS: u64 = 32;
pub const MOST_ARRAY_LENGTH: u64 = u32::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Record,
    /// An array that holds no references.
    Scalars,
    References,
    /// A record whose bitmap follows its last word, one bit for each.
    LongRecord,
    /// A continuation, or part of one.
    Frames,
}

pub const fn header(kind: Kind, tag: u16, low: u8, high: u32) -> u64 {
    1 | (kind as u64) << 1 | (low as u64) << 8 | (tag as u64) << 16 | (high as u64) << 32
}

/// The header of an array, less its length.
pub fn array_header(element: Type, tag: u16) -> u64 {
    let kind = if element == Type::Ref { Kind::References } else { Kind::Scalars };
    header(kind, tag, element.bytes().ilog2() as u8, 0)
}

/// The offsets of the references in a layout, in order, unless there are more than `most`. A
/// union, or a misaligned field, must not hold any.
pub fn references(layouts: &Layouts, layout: LayoutId, most: usize) -> Option<Vec<u64>> {
    let (mut offsets, mut pending) = (Vec::new(), vec![(layout, 0)]);
    while let Some((layout, offset)) = pending.pop() {
        match layouts.get(layout) {
            _ if !layouts.holds_references(layout) => {}
            Layout::Scalar(_) => offsets.push(offset),
            &Layout::Array { element, count } => {
                let count = count.min(most as u64 + 1);
                pending
                    .extend((0..count).rev().map(|index| (element, offset + index * layouts.size(element))));
            }
            Layout::Struct(declared) => {
                pending
                    .extend(declared.fields.iter().rev().map(|field| (field.layout, offset + field.offset)));
            }
        }
        if offsets.len() > most {
            return None;
        }
    }
    Some(offsets)
}

/// Where each of a record's fields starts. Every field takes whole words.
pub fn field_offsets(types: impl IntoIterator<Item = Type>) -> impl Iterator<Item = u64> {
    types.into_iter().scan(0, |end, ty| Some(std::mem::replace(end, *end + 8 * u64::from(ty.words()))))
}

/// How many words these take, as fields or in the context's buffer.
pub fn words(types: impl IntoIterator<Item = Type>) -> usize {
    types.into_iter().map(|ty| ty.words() as usize).sum()
}
