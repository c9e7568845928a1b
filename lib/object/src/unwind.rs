//! The `.eh_frame` section, with which debuggers and exceptions walk the stack.

use crate::Platform;
use crate::recorder::Recorder;
use gimli::Register;
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, Expression, FrameDescriptionEntry,
    FrameTable, RelocationTarget,
};
use xlower_machine::{CompiledFunction, Unwind};

/// A stretch of code that starts as a function does.
pub struct Described<'a> {
    pub size: u32,
    pub steps: &'a [(u32, Unwind)],
}

impl Described<'_> {
    pub fn of(function: &CompiledFunction) -> Described<'_> {
        Described { size: function.code.len() as u32, steps: &function.unwind }
    }
}

/// The section, and each 32-bit field in it that holds the distance to a function, with that function's index.
pub fn eh_frame<'a>(
    platform: &Platform,
    functions: impl Iterator<Item = Described<'a>>,
) -> (Vec<u8>, Vec<(u64, usize)>) {
    let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 1, address_size: 8 };
    let mut common = CommonInformationEntry::new(encoding, 1, -8, Register(platform.return_address));
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    let pushed = i32::from(platform.return_address_size);
    common.add_instruction(CallFrameInstruction::Cfa(Register(platform.stack_pointer), pushed));
    if pushed > 0 {
        common.add_instruction(CallFrameInstruction::Offset(Register(platform.return_address), -pushed));
    }
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (symbol, function) in functions.enumerate() {
        let mut entry = FrameDescriptionEntry::new(Address::Symbol { symbol, addend: 0 }, function.size);
        let mut base = Some(platform.stack_pointer);
        for &(offset, step) in function.steps {
            entry.add_instruction(offset, instruction(step, &mut base));
        }
        table.add_fde(common, entry);
    }
    let mut section = EhFrame(Recorder::new());
    table.write_eh_frame(&mut section).expect("the unwind steps are well formed");
    let (bytes, relocations) = section.0.finish();
    let starts = relocations.into_iter().filter_map(|relocation| match relocation.target {
        RelocationTarget::Symbol(function) => Some((relocation.offset as u64, function)),
        RelocationTarget::Section(_) => None,
    });
    (bytes, starts.collect())
}

/// `base` is the register that the frame's address is an offset from, if it is.
fn instruction(step: Unwind, base: &mut Option<u16>) -> CallFrameInstruction {
    match step {
        Unwind::Frame { register, offset } if base.replace(register) == Some(register) => {
            CallFrameInstruction::CfaOffset(offset as i32)
        }
        Unwind::Frame { register, offset } => CallFrameInstruction::Cfa(Register(register), offset as i32),
        Unwind::FrameThrough { register, slot, offset } => {
            *base = None;
            CallFrameInstruction::CfaExpression(Expression::raw(through(register, slot, offset).to_vec()))
        }
        Unwind::Saved { register, depth } => {
            CallFrameInstruction::Offset(Register(register), -(depth as i32))
        }
        Unwind::Restored { register } => CallFrameInstruction::Restore(Register(register)),
    }
}

/// The DWARF expression of [`Unwind::FrameThrough`]. Its numbers are small enough to take a byte each.
pub fn through(register: u16, slot: u8, offset: u8) -> [u8; 5] {
    [gimli::DW_OP_breg0.0 + register as u8, slot, gimli::DW_OP_deref.0, gimli::DW_OP_plus_uconst.0, offset]
}
