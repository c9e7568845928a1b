//! A block of inline assembly, as it was written. What its words mean is not the IR's business.

use crate::Loc;

crate::id_types! {
    /// An [`Asm`] in [`crate::Module::asm_blocks`].
    AsmId "asm";
}

#[derive(Clone, Debug, Default)]
pub struct Asm {
    /// The register of each of the instruction's arguments.
    pub inputs: Vec<AsmText>,
    /// The register of each of its results.
    pub outputs: Vec<AsmText>,
    /// Registers, `flags` and `memory`.
    pub clobbers: Vec<AsmText>,
    pub lines: Vec<AsmText>,
}

#[derive(Clone, Debug)]
pub struct AsmText {
    pub text: String,
    pub loc: Loc,
}
