//! Operations on vectors become instructions of the target here, and selection only folds loads into them.
//!
//! Each goes to the first of these that takes it, and whatever that builds goes round again:
//!
//! 1. the target's [`crate::Target::lower_vector`];
//! 2. a [rewrite](rewrite) in terms of simpler operations on vectors;
//! 3. if it has 256 bits, the same operation on each [half](halves);
//! 4. the [scalar](scalars) operation on each lane. In the end, lanes move through memory.
//!
//! So a target is complete once it can load and store 128 bits, and every instruction that it adds is a gain.

mod halves;
mod rewrite;
mod scalars;
mod shuffle;
mod split;

pub use shuffle::Shuffle;
pub(super) use split::split_function;

use super::{Expander, Outcome};
use smallvec::SmallVec;
use xlower_ir::Opcode::*;
use xlower_ir::{Attr, Builder, Function, Inst, InstData, Lanes, Type, Value};
use xlower_machine::MOp;

pub(super) fn expand(e: &mut Expander, inst: Inst) -> Outcome {
    let (data, args) = (e.data(inst), SmallVec::<[Value; 4]>::from_slice(e.build.function.args(inst)));
    if e.build.function.contents(e.build.function.result(inst)).is_some() {
        return Outcome::Kept;
    }
    let lowered = (e.unit.target.lower_vector)(e, data, &args)
        .or_else(|| rewrite::rewrite(&mut e.build, data, &args))
        .or_else(|| halves::in_halves(&mut e.build, data, &args));
    lowered.unwrap_or_else(|| scalars::lane_by_lane(e, data, &args)).into()
}

/// A `select` of whole vectors is one by a mask.
pub(super) fn select_whole(e: &mut Expander, inst: Inst) -> Outcome {
    let ty = e.data(inst).ty;
    if !ty.is_vector() {
        return Outcome::Kept;
    }
    let ([condition, then, otherwise], lanes) = (e.args(inst), Lanes::new(Type::I32, ty));
    let word = e.build.convert(SExt, condition, Type::I32);
    let mask = e.build.on_lanes(Splat, lanes, &[word]);
    e.build.on_lanes(VSelect, lanes, &[mask, then, otherwise]).into()
}

impl Expander<'_> {
    /// An instruction of the target that has no effect but its result.
    pub fn native(
        &mut self,
        op: impl Into<MOp>,
        ty: Type,
        lanes: Lanes,
        args: &[Value],
        immediate: Option<u8>,
    ) -> Value {
        let op = op.into();
        let result = self
            .build
            .value(InstData::new(Native, ty).with(Attr::Native { row: op.0, lanes, immediate }), args);
        if !self.unit.options.print_after.is_empty() {
            let name = self.build.function.add_name(self.unit.target.isa.info(op).name);
            self.build.function.set_value_name(result, name);
        }
        result
    }
}

/// What every lane of a constant holds, if they are the same.
pub fn uniform(function: &Function, lanes: Lanes, value: Value) -> Option<u64> {
    function.contents(value)?.uniform(lanes)
}

/// The scalar that a `splat` has put in every lane.
pub fn splatted(function: &Function, lanes: Lanes, value: Value) -> Option<Value> {
    let (data, args) = function.operation(value)?;
    (data.opcode == Splat && data.lanes() == Some(lanes)).then(|| args[0])
}

/// What `value` is the complement of.
pub fn complemented(function: &Function, value: Value) -> Option<Value> {
    let (_, args) = function.operation(value).filter(|(data, _)| data.opcode == VXor)?;
    (0..2).find(|&side| function.bits(args[side]) == Some(u64::MAX)).map(|side| args[1 - side])
}

/// Whether each run of so many bytes surely has all its bits set or none.
pub fn is_mask(function: &Function, value: Value, bytes: usize) -> bool {
    fn within(function: &Function, value: Value, bytes: usize, depth: u32) -> bool {
        if let Some(contents) = function.contents(value) {
            let lanes = Lanes::of_bytes(bytes, function.ty(value));
            return contents.lanes(lanes).all(|bits| bits == 0 || bits == lanes.lane().mask());
        }
        let Some((data, args)) = function.operation(value).filter(|_| depth > 0) else { return false };
        let all = |args: &[Value], bytes| args.iter().all(|&arg| within(function, arg, bytes, depth - 1));
        let is_wide = data.lanes().is_some_and(|lanes| lanes.bytes() >= bytes);
        match data.opcode {
            VICmp | VFCmp => is_wide,
            VAnd | VOr | VXor | LowHalf | HighHalf | Concat => all(args, bytes),
            xlower_ir::Opcode::Shuffle => is_wide && all(&args[..2], bytes),
            VSExt | VTrunc => is_wide && data.operand_lanes().is_some_and(|from| all(args, from.bytes())),
            _ => false,
        }
    }
    within(function, value, bytes, 4)
}

/// A `vector`, for a target that inserts lanes well: starts from the constants, and inserts the rest.
pub fn by_insertion(build: &mut Builder, lanes: Lanes, items: &[Value]) -> Value {
    let known: SmallVec<[_; 16]> = items.iter().map(|&item| build.function.bits(item)).collect();
    let start = build.known_vector(lanes, known.iter().map(|bits| bits.unwrap_or(0)));
    let unknown = (0..items.len()).filter(|&lane| known[lane].is_none());
    unknown.fold(start, |vector, lane| build.insert(lanes, vector, items[lane], lane))
}
