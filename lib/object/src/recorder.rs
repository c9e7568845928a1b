//! A section that gimli writes, with the fields that are left to the linker.

use gimli::LittleEndian;
use gimli::write::{EndianVec, RelocateWriter, Relocation};

#[derive(Clone)]
pub struct Recorder {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Recorder {
    pub fn new() -> Recorder {
        Recorder { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }

    /// The relocations are in order of offset.
    pub fn finish(mut self) -> (Vec<u8>, Vec<Relocation>) {
        self.relocations.sort_by_key(|relocation| relocation.offset);
        (self.bytes.into_vec(), self.relocations)
    }
}

impl RelocateWriter for Recorder {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}
