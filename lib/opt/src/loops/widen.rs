//! Makes an `i64` of a narrow counter that is extended to one, if it cannot wrap.
//!
//! ```text
//! ^loop(%i: i32):                   ^loop(%i: i64):
//!   %w = sext i32 %i to i64           %x = load i8 [%p + %i]
//!   %x = load i8 [%p + %w]            %next = add nsw i64 %i, 1
//!   %next = add nsw i32 %i, 1
//! ```
//!
//! Comparisons, and arithmetic on the way to an extension that cannot wrap either, become wide too. Any
//! other use gets the low bits.

use super::LoopNest;
use super::counters::{self, Counter};
use rustc_hash::FxHashMap;
use xlower_ir::Opcode::{self, *};
use xlower_ir::{
    Attr, Block, Builder, Function, Inst, InstData, IntCond, Module, Promises, Replacements, Type, Value,
};

/// How many operations there may be between a counter and its extension, and how many counters a loop has widened.
const MOST_DEPTH: usize = 3;
const MOST_COUNTERS: usize = 8;

pub fn run(function: &mut Function, module: &Module) {
    let is_extension = |data: InstData| matches!(data.opcode, SExt | ZExt) && data.ty == Type::I64;
    let extensions: Vec<Inst> =
        function.all_insts().filter(|&inst| is_extension(function.data(inst))).collect();
    let Some((nest, loops)) = extensions.first().and_then(|_| LoopNest::prepare(function, module)) else {
        return;
    };
    let mut widening = Widening {
        nest: &nest,
        candidates: FxHashMap::default(),
        wide: FxHashMap::default(),
        widened: Vec::new(),
    };
    for around in loops {
        let found = counters::find(function, &nest, around).into_iter();
        for counter in found.filter(|it| (8..64).contains(&function.ty(it.value).bits())).take(MOST_COUNTERS)
        {
            widening.candidates.extend([(counter.value, counter), (counter.next(function), counter)]);
        }
    }

    let mut replacements = Replacements::default();
    for extension in extensions {
        let (how, narrow) = (function.data(extension).opcode, function.args(extension)[0]);
        if let Some((wide, _)) = widening.extend(function, narrow, how, extension, MOST_DEPTH) {
            replacements.insert(function.result(extension), wide);
            function.erase_inst(extension);
        }
    }
    for comparison in
        function.all_insts().filter(|&inst| function.data(inst).opcode == ICmp).collect::<Vec<_>>()
    {
        widening.compare(function, comparison);
    }
    for &counter in &widening.widened {
        let start = function.first_inst(counter.around.header).expect("a block is not empty");
        for (narrow, place) in [(counter.value, start), (counter.next(function), counter.advance)] {
            let (wide, ty) = (widening.wide[&narrow].0, function.ty(narrow));
            function.set_value_name(wide, function.name_of(narrow));
            replacements.insert(narrow, Builder::before(function, place).convert(Trunc, wide, ty));
        }
    }
    replacements.apply(function);
    if !widening.widened.is_empty() {
        crate::dce::run(function);
    }
}

struct Widening<'a> {
    nest: &'a LoopNest,
    /// By each counter's value, and by its next.
    candidates: FxHashMap<Value, Counter>,
    /// What those values have become, and by which extension.
    wide: FxHashMap<Value, (Value, Opcode)>,
    widened: Vec<Counter>,
}

/// The promise under which arithmetic and this extension may change places.
fn needed_promise(how: Opcode) -> Promises {
    if how == SExt { Promises::NSW } else { Promises::NUW }
}

fn plainly_extend(build: &mut Builder, value: Value, how: Opcode) -> Value {
    let constant = if how == SExt {
        build.function.signed(value).map(|bits| bits as u64)
    } else {
        build.function.bits(value)
    };
    match constant {
        Some(bits) => build.constant(Type::I64, bits),
        None => build.convert(how, value, Type::I64),
    }
}

impl Widening<'_> {
    /// The extension of `narrow`, if that follows from a wide counter, and that counter's header.
    fn extend(
        &mut self,
        function: &mut Function,
        narrow: Value,
        how: Opcode,
        user: Inst,
        depth: usize,
    ) -> Option<(Value, Block)> {
        if let Some(&counter) = self.candidates.get(&narrow) {
            if !self.wide.contains_key(&narrow) && self.never_wraps(function, counter, how) {
                let derive = |build: &mut Builder, value| plainly_extend(build, value, how);
                let wide = counter.add_companion(function, self.nest, needed_promise(how), derive);
                self.wide.extend([
                    (counter.value, (wide.value, how)),
                    (counter.next(function), (wide.next(function), how)),
                ]);
                self.widened.push(counter);
            }
            return self
                .wide
                .get(&narrow)
                .filter(|wide| wide.1 == how)
                .map(|wide| (wide.0, counter.around.header));
        }
        let inst = function.def_inst(narrow).filter(|_| depth > 0)?;
        let (data @ InstData { opcode: Add | Sub | Mul | Shl, .. }, &[a, b]) =
            (function.data(inst), function.args(inst))
        else {
            return None;
        };
        let shifts_plainly = function.bits(b).is_some_and(|count| count < data.ty.bits().into());
        if !data.promises.contains(needed_promise(how)) || data.opcode == Shl && !shifts_plainly {
            return None;
        }
        let wide = [a, b].map(|operand| self.extend(function, operand, how, user, depth - 1));
        let header = wide.iter().flatten().next()?.1;
        // Extending the other operand costs nothing only if it can be hoisted.
        let is_free = |(wide, narrow): (&Option<_>, Value)| {
            wide.is_some() || self.nest.is_invariant(function, header, narrow)
        };
        wide.iter().zip([a, b]).all(is_free).then(|| {
            let build = &mut Builder::before(function, user);
            let args = [(wide[0], a), (wide[1], b)]
                .map(|(wide, narrow)| wide.map_or_else(|| plainly_extend(build, narrow, how), |wide| wide.0));
            (build.value(InstData::new(data.opcode, Type::I64).promising(needed_promise(how)), &args), header)
        })
    }

    /// By its promise, or because it takes a step of one only after a test has shown that there is room.
    fn never_wraps(&self, function: &Function, counter: Counter, how: Opcode) -> bool {
        let room = match (how, function.signed(counter.step)) {
            _ if function.data(counter.advance).promises.contains(needed_promise(how)) => return true,
            (SExt, Some(1)) => IntCond::Slt,
            (SExt, Some(-1)) => IntCond::Sgt,
            (ZExt, Some(1)) => IntCond::Ult,
            _ => return false,
        };
        let header = counter.around.header;
        let (branch, home) =
            (function.terminator(header), function.block_of(counter.advance).expect("it is in the function"));
        let test = function.args(branch).first().and_then(|&condition| function.def_inst(condition));
        let Some((Branch, Attr::IntCond(cond), &[a, b])) =
            test.map(|test| (function.data(branch).opcode, function.data(test).attr, function.args(test)))
        else {
            return false;
        };
        function.edges(header).iter().zip([cond, cond.negated()]).any(|(edge, holds)| {
            let has_room =
                a == counter.value && holds == room || b == counter.value && holds.swapped() == room;
            has_room
                && self.nest.cfg.preds(edge.target).len() == 1
                && self.nest.dominators.dominates(edge.target, home)
        })
    }

    /// Either extension keeps the unsigned order, and only `sext` the signed.
    fn compare(&self, function: &mut Function, comparison: Inst) {
        let (data, args) =
            (function.data(comparison), [0, 1].map(|position| function.args(comparison)[position]));
        let Some(side) = args.iter().position(|arg| self.wide.contains_key(arg)) else { return };
        let ((wide, how), other) = (self.wide[&args[side]], args[1 - side]);
        let around = self.candidates[&args[side]].around;
        if how == ZExt && matches!(data.attr, Attr::IntCond(cond) if cond.is_signed())
            || !self.nest.is_invariant(function, around.header, other)
        {
            return;
        }
        let mut args = [wide; 2];
        args[1 - side] = plainly_extend(&mut Builder::before(function, comparison), other, how);
        function.rewrite_inst(comparison, InstData { ty: Type::I64, ..data }, &args);
    }
}
