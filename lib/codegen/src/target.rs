//! What a target is: registers, conventions, rules and an encoder.

use crate::legalize::Expansion;
use crate::select::Rule;
use crate::{Frame, Label, Landmark, Layout, Unit};
use smallvec::SmallVec;
use xlower_ir::{Block, Convention, Function, Inst, LayoutId, Layouts, Opcode};
use xlower_machine::{
    Allocation, Class, CompiledFunction, Cond, Isa, MOp, MachineFunction, Reg, RegSet, Width,
};

use xlower_runtime::{Helper, Helpers};

pub struct Target {
    pub isa: Isa,
    pub ops: CommonOps,
    pub c: Abi,
    pub cbx: Abi,
    /// The register that holds the context while Cbx code runs.
    pub context: Reg,
    pub frame_pointer: Reg,
    /// The register that holds the address of an indirect callee.
    pub callee: Reg,
    /// The register that tells a variadic callee how many floats are in registers, if any does.
    pub float_count: Option<Reg>,
    /// The register-sized pieces of a struct passed by value, or `None` if it goes in memory.
    pub classify: fn(&Layouts, LayoutId) -> Option<Pieces>,
    /// The bytes that a call itself pushes.
    pub return_address_size: u32,
    /// An address can scale its index by any power of two up to this.
    pub largest_scale: u16,
    pub expansions: &'static [(&'static [Opcode], Expansion)],
    /// The rules that compute an instruction's results, or have its effect.
    pub rules: &'static [&'static [Rule<()>]],
    /// The rules that turn a comparison into a test of the condition flags.
    pub flag_rules: &'static [Rule<Cond>],
    /// Whether every rule for this instruction leaves zeros above its first result.
    pub zero_extends: fn(&Function, Inst) -> bool,
    pub new_encoder: fn() -> Box<dyn Encode>,
}

impl Target {
    pub fn abi(&self, convention: Convention) -> &Abi {
        match convention {
            Convention::C => &self.c,
            Convention::Cbx => &self.cbx,
        }
    }
}

/// The operations that shared code emits itself.
pub struct CommonOps {
    /// Zero-extends.
    pub load: MOp,
    pub store: MOp,
    pub zero_extend: MOp,
    pub sign_extend: MOp,
    /// Turns an `i1` into all zeros or all ones.
    pub sign_extend_bit: MOp,
    pub address: MOp,
    pub and: MOp,
    /// Emits nothing: it defines the parameters in their registers.
    pub params: MOp,
    pub jump: MOp,
    pub unreachable: MOp,
    pub call_c: MOp,
    /// A C call from Cbx code, during which a callback may collect.
    pub call_c_from_cbx: MOp,
    pub call_cbx: MOp,
    /// A Cbx call that the processor is not to expect a return from.
    pub suspend: MOp,
    /// A call of [`xlower_runtime::Helper::Enter`].
    pub enter_cbx: MOp,
    pub tail_call_c: MOp,
    pub tail_call_cbx: MOp,
    /// A tail call that first moves the stack pointer to the address in the frame pointer's register.
    pub switch: MOp,
    pub ret: MOp,
}

/// A calling convention. Each array is indexed by [`Class`].
pub struct Abi {
    pub args: [&'static [Reg]; 2],
    pub results: [&'static [Reg]; 2],
    pub allocatable: RegSet,
    pub callee_saved: RegSet,
}

/// Part of a struct that travels in one register.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub class: Class,
    pub width: Width,
    pub offset: u32,
}

pub type Pieces = SmallVec<[Piece; 2]>;

/// A function with everything decided but its bytes.
pub struct Finished<'a> {
    pub unit: &'a Unit<'a>,
    pub convention: Convention,
    pub function: &'a MachineFunction,
    pub allocation: &'a Allocation,
    pub frame: &'a Frame,
    pub layout: &'a Layout,
    /// The blocks whose address is taken, in order, and where each is entered.
    pub addressed: &'a [(Block, Label)],
}

/// A target's encoder, with the buffers that it keeps from one function to the next.
pub trait Encode: Send {
    fn encode(&mut self, finished: &Finished) -> CompiledFunction;

    /// Where each part of the function that was encoded last starts, in order, if the unit wants lines.
    fn landmarks(&self) -> Vec<(u32, Landmark)>;

    /// The code of a helper that cannot be written in IR; `None` for the others.
    fn stub(&mut self, helper: Helper, helpers: &Helpers) -> Option<CompiledFunction>;
}
