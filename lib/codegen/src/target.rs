//! What a target is: registers, conventions, rules and an encoder.

use crate::Encode;
use crate::legalize::{Expander, Expansion};
use crate::select::{Cost, Rule};
use smallvec::SmallVec;
use xlower_ir::{Convention, Function, Inst, InstData, Layout, LayoutId, Layouts, Opcode, Type, Value};
use xlower_machine::{Class, Cond, Isa, MOp, Reg, RegSet, Width};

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
    pub structs: Structs,
    /// A call leaves its return address in a register, and the prologue puts it where another would have pushed it.
    pub has_link_register: bool,
    /// An address can scale its index by any power of two up to this.
    pub largest_scale: u16,
    /// An instruction can access memory at a symbol, without its address in a register.
    pub addresses_symbols: bool,
    /// Its registers hold a `v256`. Otherwise every one is split.
    pub has_wide_vectors: bool,
    /// What the processor has and what it is slow at, in the target's own terms. Shared code only carries them.
    pub features: u8,
    pub costs: &'static [Cost],
    pub expansions: &'static [(&'static [Opcode], Expansion)],
    /// Gives what stands for an operation on vectors, if the target has a way of its own. That is mostly one of its
    /// instructions, from [`Expander::native`]. What it declines is put in simpler terms, split or scalarized.
    pub lower_vector: fn(&mut Expander, InstData, &[Value]) -> Option<Value>,
    /// The rules that compute an instruction's results, or have its effect.
    pub rules: &'static [&'static [Rule<()>]],
    /// The rules that turn a comparison into a test of the condition flags.
    pub flag_rules: &'static [Rule<Cond>],
    /// Whether every rule for this instruction leaves zeros above its first result.
    pub zero_extends: fn(&Function, Inst) -> bool,
    pub new_encoder: fn() -> Box<dyn Encode>,
}

impl Target {
    /// Whether it has any rule for the operation.
    pub fn selects(&self, opcode: Opcode) -> bool {
        self.rules.iter().copied().flatten().any(|rule| rule.roots.contains(&opcode))
    }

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

/// How C passes structs by value.
pub struct Structs {
    pub classify: fn(&Layouts, LayoutId) -> Way,
    /// The alignment of one among the stack arguments.
    pub stack_align: fn(&Layouts, LayoutId) -> u32,
    /// Where the address for a result in memory goes. Otherwise it is the first argument, and is also returned.
    pub result_pointer: Option<Reg>,
    /// Whether later arguments may take the registers that were too few for a struct.
    pub backfills: bool,
}

/// How a struct travels. As a result, one that is not in pieces goes through a hidden pointer.
pub enum Way {
    /// In registers, if there are enough. The first one's place in its list is a multiple of `align`.
    Pieces {
        pieces: Pieces,
        align: usize,
    },
    OnStack,
    /// As the address of a copy.
    ByReference,
}

/// The scalars of a small struct, each with its offset.
pub fn scalars(layouts: &Layouts, layout: LayoutId) -> Vec<(Type, u64)> {
    // Unions of unions would otherwise be walked exponentially often.
    let mut seen = rustc_hash::FxHashSet::default();
    let (mut pending, mut found) = (vec![(layout, 0)], Vec::new());
    while let Some((layout, offset)) = pending.pop() {
        if layouts.size(layout) == 0 || !seen.insert((layout, offset)) {
            continue;
        }
        match layouts.get(layout) {
            &Layout::Scalar(ty) => found.push((ty, offset)),
            &Layout::Array { element, count } => {
                pending.extend((0..count).map(|index| (element, offset + index * layouts.size(element))));
            }
            Layout::Struct(declared) => {
                pending.extend(declared.fields.iter().map(|field| (field.layout, offset + field.offset)))
            }
        }
    }
    found
}
