//! The registers, numbered as the hardware does.

use xlower_machine::{Class, Reg, RegSet};

const fn all_of(class: Class) -> [Reg; 32] {
    let mut regs = [Reg::new(class, 0); 32];
    let mut number = 0;
    while number < regs.len() {
        regs[number] = Reg::new(class, number as u8);
        number += 1;
    }
    regs
}

pub const X: [Reg; 32] = all_of(Class::Int);
pub const V: [Reg; 32] = all_of(Class::Float);

/// The encoder's own: for an address, for a constant, and for what must outlast a veneer of the linker's.
pub const SCRATCH: [Reg; 3] = [X[16], X[17], X[18]];
pub const FLOAT_SCRATCH: Reg = V[31];
pub const FP: Reg = X[29];
pub const LR: Reg = X[30];
/// Each instruction reads this number as one or the other.
pub const SP: Reg = X[31];
pub const ZR: Reg = X[31];

/// Every register that can hold a value.
pub const ALL: RegSet =
    RegSet::first_of(Class::Int, 30).minus(RegSet::of(&SCRATCH)).union(RegSet::first_of(Class::Float, 31));

pub fn name(reg: Reg) -> &'static str {
    #[rustfmt::skip]
    const NAMES: [&str; Reg::LIMIT] = [
        "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
        "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",
        "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
        "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
    ];
    NAMES[reg.index()]
}

/// Its number in unwind tables.
pub const fn dwarf(reg: Reg) -> u16 {
    reg.number() as u16 + if matches!(reg.class(), Class::Float) { 64 } else { 0 }
}
