//! The comments of `-print-cost`: what each instruction, block and function costs, and where it spills.

use std::iter::Peekable;
use std::slice::Iter;
use xlower_machine::{CompiledFunction, Line, Note};

/// Adds up one function as its lines go by.
pub struct Tally<'a> {
    notes: Peekable<Iter<'a, (u32, Note)>>,
    /// How often the current block runs, and its cost so far.
    block: (f32, u32),
    total: u32,
    expected: f64,
    spills: u32,
    reloads: u32,
}

impl<'a> Tally<'a> {
    pub fn new(function: &'a CompiledFunction) -> Tally<'a> {
        let notes = function.notes.iter().peekable();
        Tally { notes, block: (1.0, 0), total: 0, expected: 0.0, spills: 0, reloads: 0 }
    }

    /// The comment for a line, and that for its block if it ends there. `end` is where the next line starts.
    pub fn count(&mut self, line: &Line, end: u32) -> (String, Option<String>) {
        while let Some(&(_, note)) = self.notes.next_if(|&&(offset, _)| offset <= line.offset) {
            if let Note::Block(frequency) = note {
                self.block.0 = frequency;
            }
        }
        (self.block.1, self.total) = (self.block.1 + line.cost, self.total + line.cost);
        self.expected += f64::from(self.block.0) * f64::from(line.cost);
        let (mut comment, mut ends_block) = (format!("cost {}", line.cost), false);
        for &(_, note) in self.notes.clone().take_while(|&&(offset, _)| offset <= end) {
            match note {
                Note::Block(_) => ends_block = true,
                Note::Spill => (self.spills, comment) = (self.spills + 1, comment + ", spill"),
                Note::Reload => (self.reloads, comment) = (self.reloads + 1, comment + ", reload"),
            }
        }
        (comment, ends_block.then(|| self.end_block()).flatten())
    }

    pub fn end_block(&mut self) -> Option<String> {
        let cost = std::mem::take(&mut self.block.1);
        (cost > 0).then(|| format!("block: cost {cost}, frequency {:.2}", self.block.0))
    }

    pub fn summary(&self) -> String {
        let Tally { total, expected, spills, reloads, .. } = self;
        format!("function: cost {total}, expected {expected:.1}, spills {spills}, reloads {reloads}")
    }
}
