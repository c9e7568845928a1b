//! Prints compiled code as GNU assembly. It decodes the finished bytes, so the text cannot differ
//! from the object file.

use crate::processor::cost_of;
use iced_x86::{
    Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, InstructionInfoFactory, OpKind,
    SymbolResolver, SymbolResult,
};
use std::cell::RefCell;
use std::rc::Rc;
use xlower_machine::{CompiledFunction, Line, Mention, Relocation, RelocationKind};

/// Hands the formatter the text for the current instruction's one address.
struct Substitute(Rc<RefCell<Option<String>>>);

impl SymbolResolver for Substitute {
    fn symbol(
        &mut self,
        instruction: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let is_address = matches!(instruction.op_kind(operand?), OpKind::Memory | OpKind::NearBranch64);
        Some(SymbolResult::with_string(address, self.0.borrow_mut().take_if(|_| is_address)?))
    }
}

/// The length of the sequence that finds a thread-local, and where in it the first relocation is.
const THREAD_LOCAL: (usize, u32) = (16, 4);

/// One line for each instruction. `name` spells what the code mentions.
pub fn disassemble(
    function: &CompiledFunction,
    costs: &[u32],
    name: &mut dyn FnMut(Mention) -> String,
) -> Vec<Line> {
    let address = Rc::new(RefCell::new(None));
    let mut formatter = GasFormatter::with_options(Some(Box::new(Substitute(address.clone()))), None);
    let options = formatter.options_mut();
    options.set_number_base(iced_x86::NumberBase::Decimal);
    options.set_signed_immediate_operands(true);
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(true);
    options.set_show_branch_size(false);
    options.set_gas_show_mnemonic_size_suffix(true);

    let mut decoder = Decoder::new(64, &function.code, DecoderOptions::NONE);
    let mut relocations = function.relocations.iter().peekable();
    let (mut lines, mut info) = (Vec::new(), InstructionInfoFactory::new());
    while decoder.can_decode() {
        let offset = decoder.position() as u32;
        if let Some(&Relocation { target, .. }) = relocations.next_if(|next| {
            next.kind == RelocationKind::ThreadLocal && next.offset == offset + THREAD_LOCAL.1
        }) {
            let helper = relocations.next().expect("the call follows").target;
            let (variable, helper) = (name(Mention::Reference(target)), name(Mention::Reference(helper)));
            let text = format!(
                "data16 leaq {variable}@TLSGD(%rip), %rdi\n\t.value 0x6666\n\trex64 callq {helper}@PLT"
            );
            lines.push(Line { offset, text, cost: 3 });
            decoder.set_position(offset as usize + THREAD_LOCAL.0).expect("the whole sequence is there");
            decoder.set_ip(decoder.position() as u64);
            continue;
        }
        let instruction = decoder.decode();
        let end = decoder.position() as u32;
        *address.borrow_mut() = match relocations.next_if(|next| next.offset < end) {
            Some(relocation) => Some(spell(relocation, end, name(Mention::Reference(relocation.target)))),
            None if instruction.is_ip_rel_memory_operand() => {
                Some(name(Mention::Code(instruction.ip_rel_memory_address() as u32)))
            }
            None if instruction.op0_kind() == OpKind::NearBranch64 => {
                Some(name(Mention::Code(instruction.near_branch64() as u32)))
            }
            None => None,
        };
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        lines.push(Line { offset, text, cost: cost_of(&instruction, info.info(&instruction), costs) });
    }
    lines
}

/// The assembler counts from the end of the instruction, and the relocation from its own field.
fn spell(relocation: &Relocation, end: u32, name: String) -> String {
    let suffix = match relocation.kind {
        RelocationKind::Direct | RelocationKind::ThreadLocal => "",
        RelocationKind::Call | RelocationKind::Jump => "@PLT",
        RelocationKind::GotLoad | RelocationKind::GotCall => "@GOTPCREL",
    };
    match relocation.addend + (end - relocation.offset) as i32 {
        0 => format!("{name}{suffix}"),
        addend => format!("{name}{suffix}{addend:+}"),
    }
}
