//! What assemblers and linkers read into a section's name, and the uses of a name that they would spoil.

use crate::image::{Image, Kind, Section};
use crate::refusal;
use object::elf;
use std::io;

/// The sections whose entries the loader calls, and their ELF types.
const CALLED: [(&str, elf::SectionType); 3] = [
    ("init_array", elf::SHT_INIT_ARRAY),
    ("fini_array", elf::SHT_FINI_ARRAY),
    ("preinit_array", elf::SHT_PREINIT_ARRAY),
];

/// Constants that hold addresses, which are written only as they are loaded.
pub const RELOCATED_CONSTANTS: &str = ".data.rel.ro";

/// The sections that the writers and the assembler add by themselves.
const RESERVED: [&str; 5] = [".eh_frame", ".note.GNU-stack", ".shstrtab", ".strtab", ".symtab"];

/// The `bss` of `.bss` and of `.bss.more`. A linker puts each such family together.
pub fn family(name: &str) -> &str {
    name.strip_prefix('.').and_then(|rest| rest.split('.').next()).unwrap_or_default()
}

/// Refuses an image whose sections would not hold what they are given.
pub fn check(image: &Image) -> io::Result<()> {
    for piece in image.pieces.values() {
        let section = &image.sections[piece.section];
        if section.thread_local != (image.names[piece.name].kind == Kind::ThreadLocal) {
            return Err(section.refusal("cannot mix thread-local and other symbols"));
        }
    }
    image.sections.values().try_for_each(Section::check)
}

impl Section<'_> {
    fn check(&self) -> io::Result<()> {
        let fault = match (family(self.name), self.name) {
            (family, name) if family == "rela" || RESERVED.contains(&name) => "is reserved",
            ("tdata" | "tbss", _) if !self.thread_local => "holds only thread-local data",
            ("text" | "rodata" | "data" | "bss", _) if self.thread_local => "cannot hold thread-local data",
            ("bss" | "tbss", _) if !self.is_zero => "holds only zeros",
            (_, ".text" | ".rodata") if self.writable => "cannot hold variables or addresses",
            (_, ".rodata" | ".data") if self.executable => "cannot hold code",
            _ => return Ok(()),
        };
        Err(self.refusal(fault))
    }

    fn refusal(&self, fault: &str) -> io::Error {
        refusal(format!("section {:?} {fault}", self.name))
    }

    /// Its ELF type, as the assembler spells it and by number.
    pub fn elf_type(&self) -> (&'static str, elf::SectionType) {
        let plain = if self.is_zero { ("nobits", elf::SHT_NOBITS) } else { ("progbits", elf::SHT_PROGBITS) };
        CALLED.into_iter().find(|&(name, _)| name == family(self.name)).unwrap_or(plain)
    }
}
