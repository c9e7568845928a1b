//! The reductions that never make a program larger.
//!
//! Within a function they are those of the optimizer on blocks, whose rules know constructors, casts and
//! closures. This adds what a nested function can know of the values that it captures: constants, closures
//! of top-level functions, the tags of objects, and their immutable fields that are constants or known
//! closures. A few such closures may become further captures.

use super::Budget;
use super::captures::{Captures, origin_of};
use crate::nest::{Code, Fun, Nest, Origin};
use crate::tidy::tidy_function;
use xlower_ir::{Builder, Inst, InstData, Module, Opcode, Replacements, Type, Value, ValueType};
use xlower_opt::objects::{known_field, known_tag, without_casts};

/// The most captures that a function gains in one run.
const MOST_NEW_CAPTURES: usize = 8;

/// Returns whether a nested function has learnt anything, which may let it learn more.
pub fn shrink(module: &mut Module, budget: &mut Budget) -> bool {
    crate::promote::forward_constant_variables(module);
    let mut has_learnt = false;
    for nest in super::modest_nests(module) {
        let mut captures = Captures::new(&nest);
        let known: Vec<_> =
            nest.funs.keys().skip(1).map(|fun| (fun, known_values(module, &nest, fun, budget))).collect();
        has_learnt |= known.iter().any(|(_, values)| !values.is_empty());
        // No operand of a `fun` may change before all the captures are added.
        let obtain = |(fun, values): (Fun, Vec<(Value, Known<Origin>)>)| {
            let obtain = |(value, known)| match known {
                Known::Same(origin) => (value, Known::Same(captures.obtain(module, fun, origin))),
                Known::Made(data, ty) => (value, Known::Made(data, ty)),
            };
            (fun, values.into_iter().map(obtain).collect())
        };
        for (fun, values) in known.into_iter().map(obtain).collect::<Vec<(Fun, Vec<_>)>>() {
            nest[fun].code.edit(module, |function, _| replace(function, values));
        }
    }
    for code in Code::innermost_first(module) {
        code.edit(module, |function, module| {
            tidy_function(function, module);
            for _ in 0..2 {
                xlower_opt::simplify::run(function, module);
                xlower_opt::dce::run(function);
                xlower_opt::cfg::simplify(function, module);
            }
            tidy_function(function, module);
        });
    }
    has_learnt
}

enum Known<T> {
    Same(T),
    /// An instruction without operands gives it, with this type.
    Made(InstData, ValueType),
}

fn known_values(module: &Module, nest: &Nest, fun: Fun, budget: &mut Budget) -> Vec<(Value, Known<Origin>)> {
    let function = nest[fun].code.get(module);
    let outside = |value| match origin_of(module, nest, fun, without_casts(function, value)) {
        Origin::Value(owner, value) if owner != fun => Some((owner, nest[owner].code.get(module), value)),
        _ => None,
    };
    let static_closure = |origin| {
        let Origin::Value(owner, value) = origin else { return None };
        let outer = nest[owner].code.get(module);
        Some(outer.data(outer.def_inst(value)?))
            .filter(|data| data.opcode == Opcode::Closure)
            .map(|data| Known::Made(data, outer.value_type(value)))
    };
    let of_capture = |&capture: &Value| match nest.origin(fun, capture) {
        constant @ Origin::Constant(ty, _) if !ty.is_heap_type() => Some((capture, Known::Same(constant))),
        origin => Some((capture, static_closure(origin)?)),
    };
    let mut room = 0..MOST_NEW_CAPTURES;
    let of_result = |inst: Inst| {
        let data =
            Some(function.data(inst)).filter(|data| matches!(data.opcode, Opcode::TagOf | Opcode::Field))?;
        let (owner, outer, object) = outside(function.args(inst)[0])?;
        let origin = match data.opcode {
            Opcode::TagOf => Origin::Constant(Type::I32.into(), known_tag(module, outer, object)?.into()),
            _ => origin_of(module, nest, owner, known_field(module, outer, object, data)?),
        };
        let known = match origin {
            Origin::Constant(..) => Known::Same(origin),
            Origin::Closure(_) if room.next().is_some() && budget.spend(nest[fun].depth) => {
                Known::Same(origin)
            }
            _ => static_closure(origin)?,
        };
        Some((function.result(inst), known))
    };
    let captures = module.split_params(function).1.iter().filter_map(of_capture);
    captures.chain(function.all_insts().filter_map(of_result)).collect()
}

fn replace(function: &mut xlower_ir::Function, values: Vec<(Value, Known<Value>)>) {
    let (start, mut replacements) =
        (function.first_inst(function.entry()).expect("a block is not empty"), Replacements::default());
    for (old, known) in values {
        let (ty, place) = (function.value_type(old), function.def_inst(old).unwrap_or(start));
        let build = &mut Builder::before(function, place);
        let new = match known {
            Known::Same(value) => build.with_type(value, ty),
            Known::Made(data, own) => {
                let value = build.typed_value(data, &[], own);
                build.with_type(value, ty)
            }
        };
        replacements.insert(old, new);
    }
    replacements.apply(function);
}
