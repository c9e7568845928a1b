//! Compiled code and data, gathered into an [`Image`] and written as an ELF object or as assembly.

mod assembly;
mod costs;
mod data;
mod dwarf;
mod elf;
mod flat;
mod image;
mod recorder;
mod sections;
mod unwind;

pub use assembly::write_assembly;
pub use elf::write_elf;
pub use flat::{Binding, Extent, Flat, Segments};
pub use image::Image;
pub use object::{Architecture, elf as elf_constants};

use object::elf::RelocationType;
pub use xlower_machine::CompiledFunction;
use xlower_machine::{Line, Mention, RelocationKind};

/// What the writers need to know about a target.
pub struct Platform {
    pub architecture: Architecture,
    /// One for each four bytes of the code that makes the reference.
    pub code_relocations: fn(RelocationKind) -> &'static [RelocationType],
    /// Fills in such code for a target at this distance, if no linker is needed for that.
    pub resolve: fn(RelocationKind, &mut [u8], i64) -> bool,
    /// The local symbol that says where code starts.
    pub code_marker: Option<&'static str>,
    pub absolute_32: RelocationType,
    pub absolute_64: RelocationType,
    pub relative_32: RelocationType,
    pub relative_64: RelocationType,
    /// A byte that traps, for the gaps between functions.
    pub filler: u8,
    /// The DWARF numbers of the stack pointer and the return address.
    pub stack_pointer: u16,
    pub return_address: u16,
    /// The bytes that a call pushes.
    pub return_address_size: u8,
    pub disassemble: Disassemble,
    /// What starts a comment in assembly.
    pub comment: &'static str,
}

/// Gives each instruction's text, and its cost by a processor's table, asking for the spelling of whatever it mentions.
pub type Disassemble = fn(&CompiledFunction, &[u32], &mut dyn FnMut(Mention) -> String) -> Vec<Line>;

/// The error for an image that a format cannot express. It comes before anything is written.
fn refusal(message: String) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidInput, message)
}
