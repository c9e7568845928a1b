//! Cutting an aggregate into pieces, and getting at parts of one. Memory is little-endian.

use std::ops::Range;
use xlower_ir::{Builder, Opcode, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    pub offset: u64,
    pub ty: Type,
}

impl Piece {
    fn end(self) -> u64 {
        self.offset + u64::from(self.ty.bytes())
    }

    fn integer(offset: u64, bytes: u64) -> Option<Piece> {
        Some(Piece { offset, ty: Type::int_with_bits(u32::try_from(bytes).ok()?.checked_mul(8)?)? })
    }
}

/// Pieces in order, such that each access lies in one and each range is made of whole ones. Accesses that
/// overlap share an integer.
pub fn cut(mut accessed: Vec<Piece>, ranges: &[Range<u64>], most: usize) -> Option<Vec<Piece>> {
    accessed.sort_unstable();
    accessed.dedup();
    let mut pieces: Vec<Piece> = Vec::new();
    for access in accessed {
        // What a copy brings is not known to be a truth value, and the bytes of a reference mean nothing.
        let access = if access.ty == Type::I1 && !ranges.is_empty() {
            Piece { ty: Type::I8, ..access }
        } else {
            access
        };
        match pieces.last_mut().filter(|last| access.offset < last.end()) {
            _ if access.ty == Type::Ref && !ranges.is_empty() => return None,
            Some(last) if [last.ty, access.ty].contains(&Type::Ref) => return None,
            Some(last) => *last = Piece::integer(last.offset, last.end().max(access.end()) - last.offset)?,
            None => pieces.push(access),
        }
    }

    let mut cuts: Vec<u64> = ranges.iter().flat_map(|range| [range.start, range.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let is_inside = |&cut: &u64| pieces.iter().any(|piece| piece.offset < cut && cut < piece.end());
    if pieces.len().max(cuts.len()) > most || cuts.iter().any(is_inside) {
        return None;
    }
    // Between the accessed pieces, the ranges need pieces of their own.
    cuts.extend(pieces.iter().flat_map(|piece| [piece.offset, piece.end()]));
    cuts.sort_unstable();
    for &[mut start, end] in cuts.array_windows() {
        let is_gap = start < end
            && !pieces.iter().any(|piece| piece.offset == start)
            && ranges.iter().any(|range| range.contains(&start));
        while is_gap && start < end {
            let bytes = 1 << (end - start).min(8).ilog2();
            pieces.push(Piece::integer(start, bytes).filter(|_| pieces.len() < most)?);
            start += bytes;
        }
    }
    pieces.sort_unstable();
    Some(pieces)
}

pub fn within(pieces: &[Piece], range: Range<u64>) -> &[Piece] {
    let index = |offset| pieces.partition_point(|piece| piece.offset < offset);
    &pieces[index(range.start)..index(range.end)]
}

fn integer_like(ty: Type) -> Type {
    Type::int_with_bits(ty.bits()).expect("every type is as wide as an integer")
}

/// The `ty` that lies `shift` bytes into an integer.
pub fn extract(build: &mut Builder, whole: Value, shift: u64, ty: Type) -> Value {
    let low = if shift == 0 { whole } else { build.binary_with(Opcode::LShr, whole, 8 * shift) };
    let bits = build.convert(Opcode::Trunc, low, integer_like(ty));
    build.convert(Opcode::Bitcast, bits, ty)
}

/// A piece of type `ty` with `part` at `shift` bytes into it, and the rest as in `old`.
pub fn insert(build: &mut Builder, old: Option<Value>, shift: u64, part: Value, ty: Type) -> Value {
    let narrow = build.function.ty(part);
    if narrow == ty {
        return part;
    }
    let bits = build.convert(Opcode::Bitcast, part, integer_like(narrow));
    let wide = build.convert(Opcode::ZExt, bits, ty);
    let Some(old) = old else { return wide };
    let placed = build.binary_with(Opcode::Shl, wide, 8 * shift);
    let kept = build.binary_with(Opcode::And, old, !(u64::MAX >> (64 - 8 * narrow.bytes()) << (8 * shift)));
    build.binary(Opcode::Or, kept, placed)
}
