//! Says where a function's blocks and spills have ended up, for `-print-cost`.

use crate::{Finished, Landmark};
use xlower_machine::{Location, Move, Note};

pub fn notes(code: &Finished, landmarks: &[(u32, Landmark)]) -> Vec<(u32, Note)> {
    let note = |landmark| match landmark {
        Landmark::Label(label) => Some(Note::Block(code.layout.frequency(label))),
        Landmark::SlowPath(_) | Landmark::StackOverflow => Some(Note::Block(0.0)),
        Landmark::Moved(Move { to: Location::Slot(_), .. }) => Some(Note::Spill),
        Landmark::Moved(Move { from: Location::Slot(_), .. }) => Some(Note::Reload),
        Landmark::Moved(_) | Landmark::Inst(_) => None,
    };
    landmarks.iter().filter_map(|&(offset, landmark)| Some((offset, note(landmark)?))).collect()
}
