//! Rewrites a function into the operations that its target has rules for.
//!
//! An [`Expansion`] replaces one instruction by others, which are legalized in their turn. Those in
//! [`ALWAYS`] apply on every target, and a target lists the rest that it needs from [`expand`].
//! Afterwards every block is reachable, a constant is the second operand where the order is free,
//! and only the target's scales appear in addresses.

mod division;
mod float;
mod indirect;
mod integer;
mod memory;
mod narrow;
mod switch;
pub mod vector;

/// The expansions that a target can choose from.
pub mod expand {
    pub use super::float::{copysign, float_select, float_to_int, int_to_float};
    pub use super::integer::{
        abs, count_zeros, min_max, narrow_multiply, overflowing_multiply, popcount, shift_count, short_bswap,
    };
    pub use super::memory::atomic_loop;
    pub use super::narrow::{WIDENED, widen};
}

use crate::Unit;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use xlower_ir::{
    Attr, Block, Builder, Cfg, Function, Inst, InstData, Likelihood, Opcode, Replacements, SourcePos,
    TrapCause, Type, Value,
};
use xlower_runtime::Helper;

/// What an expansion did with its instruction.
pub enum Outcome {
    /// It is legal as it now stands.
    Kept,
    /// It is to be erased, and these values stand for its results.
    Replaced(SmallVec<[Value; 2]>),
}

impl From<Value> for Outcome {
    fn from(value: Value) -> Outcome {
        Outcome::Replaced(SmallVec::from_slice(&[value]))
    }
}

/// Builds before the instruction that it is given.
pub type Expansion = fn(&mut Expander, Inst) -> Outcome;

/// Checks share a block that traps, unless a backtrace would then show the wrong source position.
type Traps = FxHashMap<(TrapCause, Option<SourcePos>), Block>;

pub struct Expander<'a> {
    pub build: Builder<'a>,
    pub unit: &'a Unit<'a>,
    traps: &'a mut Traps,
    products: &'a mut Vec<memory::Product>,
    /// The function's slot for taking vectors apart, once it needs one.
    scratch: &'a mut Option<Value>,
}

const ALWAYS: &[(&[Opcode], Expansion)] = {
    use Opcode::*;
    &[
        (&[Add, Sub, Mul, ICmp], integer::single_bit),
        (&[SDiv, UDiv, SRem, URem], division::divide),
        (&[Offset, Load, Store, Prefetch, AtomicSwap, AtomicAdd, AtomicCas], memory::scale),
        (&[AtomicAnd, AtomicOr, AtomicXor], memory::scale),
        (&[Select], vector::select_whole),
        (&[StackSlot], memory::align_slot),
        (&[Switch], switch::switch),
        (&[Trap, Halt], stop),
    ]
};

/// The expansions of each opcode, in the order that they are tried.
pub struct Expansions(Vec<SmallVec<[Expansion; 2]>>);

impl Expansions {
    pub fn new(of_target: &[(&[Opcode], Expansion)]) -> Expansions {
        let mut table = vec![SmallVec::new(); Opcode::ALL.len()];
        for &(opcodes, expansion) in ALWAYS.iter().chain(of_target) {
            opcodes.iter().for_each(|&opcode| table[opcode as usize].push(expansion));
        }
        let on_vectors = Opcode::ALL.iter().filter(|opcode| opcode.is_for_vectors());
        on_vectors.for_each(|&opcode| table[opcode as usize].push(vector::expand as Expansion));
        Expansions(table)
    }
}

#[derive(Default)]
pub struct Legalizer {
    replacements: Replacements,
    traps: Traps,
    products: Vec<memory::Product>,
    scratch: Option<Value>,
    /// Each block that an indirect jump can reach, and the block where such a jump lands. Sorted.
    pub landings: Vec<(Block, Block)>,
}

impl Legalizer {
    /// Leaves `cfg` up to date.
    pub fn run(&mut self, unit: &Unit, function: &mut Function, cfg: &mut Cfg) {
        cfg.compute(function);
        let block_limit = function.block_limit();
        (self.traps, self.scratch) = (Traps::default(), None);
        if function.has_values_of(Type::V256) {
            vector::split_function(function, cfg, unit.target.has_wide_vectors);
        }
        indirect::add_landings(function, cfg, &mut self.landings);
        let mut changed_edges = false;
        let mut next = Some(function.entry());
        while let Some(block) = next {
            if block.as_u32() < block_limit as u32 && !cfg.is_reachable(block) {
                next = function.next_block(block);
                function.erase_block(block);
                continue;
            }
            changed_edges |= function.data(function.terminator(block)).opcode == Opcode::Switch;
            self.legalize_block(unit, function, block);
            next = function.next_block(block);
        }
        self.replacements.apply(function);
        if changed_edges || function.block_limit() != block_limit {
            cfg.compute(function);
        }
    }

    /// Works backward, so that what an expansion builds comes next, and splitting the block is cheap.
    fn legalize_block(&mut self, unit: &Unit, function: &mut Function, block: Block) {
        self.products.clear();
        let mut next = function.last_inst(block);
        while let Some(inst) = next {
            order_operands(function, inst);
            let expansions = &unit.expansions.0[function.data(inst).opcode as usize];
            if expansions.is_empty() {
                next = function.prev_inst(inst);
                continue;
            }
            let (following, build) = (function.next_inst(inst), Builder::before(function, inst));
            let mut expander = Expander {
                build,
                unit,
                traps: &mut self.traps,
                products: &mut self.products,
                scratch: &mut self.scratch,
            };
            let replaced = expansions.iter().find_map(|expand| match expand(&mut expander, inst) {
                Outcome::Kept => None,
                Outcome::Replaced(values) => Some(values),
            });
            let has_new_end = function.block_of(inst) != Some(block) || function.next_inst(inst) != following;
            next = if has_new_end { function.last_inst(block) } else { function.prev_inst(inst) };
            if let Some(values) = replaced {
                function.results(inst).zip(values).for_each(|(old, new)| self.replacements.insert(old, new));
                function.erase_inst(inst);
            }
        }
    }
}

#[inline]
fn order_operands(function: &mut Function, inst: Inst) {
    let data = function.data(inst);
    let swapped = match data.attr {
        Attr::IntCond(cond) => data.with(Attr::IntCond(cond.swapped())),
        _ if data.opcode.info().commutative => data,
        _ => return,
    };
    if function.bits(function.args(inst)[0]).is_some() {
        function.args_mut(inst).swap(0, 1);
        function.set_data(inst, swapped);
    }
}

impl Expander<'_> {
    #[inline]
    pub fn data(&self, inst: Inst) -> InstData {
        self.build.function.data(inst)
    }

    /// The instruction's first `N` arguments.
    #[inline]
    pub fn args<const N: usize>(&self, inst: Inst) -> [Value; N] {
        *self.build.function.args(inst).first_chunk().expect("the verifier counted the arguments")
    }

    /// Traps before `inst` if `condition` holds. The builder stays before `inst`.
    fn trap_if(&mut self, inst: Inst, condition: Value, cause: TrapCause) {
        let head = self.build.block();
        let rest = self.build.function.split_block(inst);
        let trap = *self.traps.entry((cause, self.build.position)).or_insert_with(|| {
            let block = self.build.function.create_block();
            self.build.function.append_block(block);
            self.build.move_to_end(block);
            self.build.inst(InstData::untyped(Opcode::Trap).with(Attr::Cause(cause)), &[]);
            block
        });
        self.build.move_to_end(head);
        self.build.branch(condition, trap, rest, Likelihood::Unlikely);
        self.build.move_before(inst);
    }
}

/// `trap` and `halt` call a helper that does not return.
fn stop(expander: &mut Expander, inst: Inst) -> Outcome {
    let (helper, argument) = match expander.data(inst).attr {
        Attr::Cause(cause) => (Helper::Trap, expander.build.constant(Type::I32, cause as u64)),
        _ => (Helper::Exit, expander.args::<1>(inst)[0]),
    };
    let helpers = expander.unit.helpers;
    let callee = expander.build.address(helpers.symbol(helper));
    let call = InstData::untyped(Opcode::CCall).with(Attr::Signature(helpers.signature(helper)));
    expander.build.inst(call, &[callee, argument]);
    expander.build.function.rewrite_inst(inst, InstData::untyped(Opcode::Unreachable), &[]);
    Outcome::Kept
}
