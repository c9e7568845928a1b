//! BIR, the abstract machine: a call is a terminator that names its resume block, and frames are implicit.

mod lower_asm;
mod lower_calls;
mod lower_control;
mod lower_data;
mod lower_entries;
mod lower_frames;
mod merge_allocations;
mod print_frames;
mod records;
mod remove_barriers;
pub mod rewrite;
mod verify;

pub use lower_asm::lower_asm;
pub use lower_calls::lower_calls;
pub use lower_control::lower_control;
pub use lower_data::lower_data;
pub use lower_entries::written_name;
pub use lower_frames::lower_frames;
pub use merge_allocations::merge_allocations;
pub use print_frames::print_frames;
pub use remove_barriers::remove_barriers;
pub use verify::verify;
