//! What a block declares, and the check that its instructions keep to it.

use crate::names::{self, register_name, spell};
use crate::{LineResult, assemble};
use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
    RflagsBits,
};
use xlower_ir::{Asm, AsmText, Diagnostic, Type};

const RESERVED: [(Register, &str); 4] = [
    (Register::RSP, "the stack pointer"),
    (Register::RBP, "the frame pointer"),
    (Register::R14, "the context"),
    (Register::R15, "the heap pointer"),
];

/// A block's bindings and clobbers. Each register is a whole integer one, or an `xmm`.
#[derive(Default)]
pub struct Contract {
    pub inputs: Vec<Register>,
    pub outputs: Vec<Register>,
    pub clobbers: Vec<Register>,
    pub clobbers_flags: bool,
    pub clobbers_memory: bool,
}

/// Checks everything about a block whose arguments and results have these types.
pub fn check(
    asm: &Asm,
    arguments: impl Iterator<Item = Type>,
    results: impl Iterator<Item = Type>,
) -> Result<(), Diagnostic> {
    let contract = Contract::read(asm)?;
    for ((name, &register), ty) in asm.inputs.iter().zip(&contract.inputs).zip(arguments) {
        holds(register, ty).map_err(at(name))?;
    }
    for ((name, &register), ty) in asm.outputs.iter().zip(&contract.outputs).zip(results) {
        holds(register, ty).map_err(at(name))?;
        if ty == Type::I1 {
            return Err(Diagnostic::new(
                name.loc,
                "an output cannot be an `i1`: take an `i8` and compare it",
            ));
        }
    }
    let mut factory = InstructionInfoFactory::new();
    assemble(&asm.lines)?.steps.iter().try_for_each(|step| {
        let allowed = contract.allows(&step.instruction, factory.info(&step.instruction));
        allowed.map_err(|message| Diagnostic::new(step.loc, message))
    })
}

fn at(name: &AsmText) -> impl Fn(String) -> Diagnostic {
    |message| Diagnostic::new(name.loc, message)
}

fn holds(register: Register, ty: Type) -> LineResult<()> {
    match ty {
        Type::Ref => Err("the collector may move a `ref`, so assembly cannot hold one".to_owned()),
        Type::V128 | Type::V256 => {
            Err("assembly cannot hold a vector; give it the address of one".to_owned())
        }
        _ if ty.is_float() == register.is_xmm() => Ok(()),
        _ => Err(format!("`{}` cannot be bound to an `{ty}`", register_name(register))),
    }
}

impl Contract {
    pub fn read(asm: &Asm) -> Result<Contract, Diagnostic> {
        let mut contract = Contract::default();
        for name in &asm.inputs {
            contract.inputs.push(declared(&name.text, &contract.inputs, &[]).map_err(at(name))?);
        }
        for name in &asm.outputs {
            contract.outputs.push(declared(&name.text, &contract.outputs, &[]).map_err(at(name))?);
        }
        for name in &asm.clobbers {
            match &*name.text {
                "flags" => contract.clobbers_flags = true,
                "memory" => contract.clobbers_memory = true,
                text => {
                    let register = declared(text, &contract.clobbers, &contract.outputs).map_err(at(name))?;
                    contract.clobbers.push(register);
                }
            }
        }
        Ok(contract)
    }

    fn allows(&self, instruction: &Instruction, info: &InstructionInfo) -> LineResult<()> {
        let name = spell(instruction.mnemonic());
        if matches!(instruction.flow_control(), FlowControl::IndirectBranch | FlowControl::Return) {
            return Err(format!("`{name}` would leave the block, which must run to its end"));
        }
        named_registers(instruction).try_for_each(is_not_reserved)?;
        for used in info.used_registers() {
            is_not_reserved(used.register()).map_err(|why| format!("{why}, and `{name}` uses it"))?;
        }
        let is_declared =
            |register: &Register| self.outputs.contains(register) || self.clobbers.contains(register);
        if let Some(register) = written_registers(instruction, info).find(|register| !is_declared(register)) {
            let register = register_name(register);
            return Err(format!("`{name}` writes `{register}`, which is neither an output nor a clobber"));
        }
        let writes_flags = instruction.rflags_modified() != RflagsBits::NONE && !enters_kernel(instruction);
        if writes_flags && !self.clobbers_flags {
            return Err(format!("`{name}` changes the flags, so the block must clobber `flags`"));
        }
        let writes_memory = info.used_memory().iter().any(|used| writes(used.access()));
        if (writes_memory || enters_kernel(instruction)) && !self.clobbers_memory {
            return Err(format!("`{name}` may write to memory, so the block must clobber `memory`"));
        }
        Ok(())
    }
}

/// The register that a binding or clobber names. It must differ from the others in its list.
fn declared(name: &str, earlier: &[Register], outputs: &[Register]) -> LineResult<Register> {
    let Some((register, whole)) = names::register(name).and_then(|named| Some((named, whole(named)?))) else {
        return Err(format!("`{name}` is not an integer or `xmm` register"));
    };
    is_not_reserved(register)?;
    if register != whole {
        return Err(format!("name the whole register, `{}`", register_name(whole)));
    }
    if earlier.contains(&register) {
        return Err(format!("`{name}` is listed twice"));
    }
    if outputs.contains(&register) {
        return Err(format!("`{name}` is an output, so it is not also a clobber"));
    }
    Ok(register)
}

/// The register that this is part of, if the compiler keeps values in such registers.
fn whole(register: Register) -> Option<Register> {
    match register {
        _ if register.is_gpr() => Some(register.full_register()),
        _ if register.is_vector_register() => Some(Register::XMM0 + register.number() as u32),
        _ => None,
    }
}

fn is_not_reserved(register: Register) -> LineResult<()> {
    match RESERVED.iter().find(|(reserved, _)| *reserved == register.full_register()) {
        Some((_, purpose)) => Err(format!("`{}` is reserved for {purpose}", register_name(register))),
        None => Ok(()),
    }
}

fn named_registers(instruction: &Instruction) -> impl Iterator<Item = Register> {
    let is_register = |&position: &u32| instruction.op_kind(position) == OpKind::Register;
    let operands =
        (0..instruction.op_count()).filter(is_register).map(|position| instruction.op_register(position));
    operands.chain([instruction.memory_base(), instruction.memory_index()])
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

/// The kernel answers in `rax` and in memory, and puts the flags back.
fn enters_kernel(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Syscall | Mnemonic::Int)
}

/// What iced knows, corrected where it says too much or too little.
fn written_registers(instruction: &Instruction, info: &InstructionInfo) -> impl Iterator<Item = Register> {
    use Mnemonic::*;
    let mnemonic = instruction.mnemonic();
    // The allocator keeps nothing in the upper half of a `ymm` register across a block.
    let known =
        info.used_registers().iter().filter(move |used| writes(used.access()) && mnemonic != Vzeroupper);
    let restores_vectors = matches!(mnemonic, Fxrstor | Fxrstor64 | Xrstor | Xrstor64 | Xrstors | Xrstors64);
    known
        .filter_map(|used| whole(used.register()))
        .chain(enters_kernel(instruction).then_some(Register::RAX))
        .chain((0..if restores_vectors { 16u32 } else { 0 }).map(|number| Register::XMM0 + number))
}
