//! Which source lines a function's code came from.

use std::ops::Range;
use xlower_ir::SourcePos;

#[derive(Clone, Debug)]
pub struct LineTable {
    /// Where the function starts in its source.
    pub declared: SourcePos,
    /// The first is at offset zero, and each covers the code up to the next.
    pub rows: Vec<LineRow>,
}

#[derive(Clone, Copy, Debug)]
pub struct LineRow {
    pub offset: u32,
    pub position: SourcePos,
    /// A breakpoint or a step may stop here. Other rows only give a backtrace its line.
    pub is_statement: bool,
    /// A breakpoint on the function goes here.
    pub ends_prologue: bool,
    /// The line starts here once more, because its code was copied.
    pub is_copy: bool,
}

impl LineTable {
    /// The code of each row that is a copy, in a function of `size` bytes.
    pub fn copies(&self, size: u32) -> impl Iterator<Item = Range<u32>> {
        let ends = self.rows.iter().skip(1).map(|next| next.offset).chain([size]);
        self.rows.iter().zip(ends).filter(|(row, _)| row.is_copy).map(|(row, end)| row.offset..end)
    }
}
