//! Checks one instruction against its row of the opcode table.

use crate::context::types;
use crate::{Check, Context, LevelRules, blocks, calls, control, fail, frames, objects, require, vectors};
use xlower_ir::limits::MAX_ALIGN;
use xlower_ir::{
    Attr, Inst, InstData, IntCond, Level, Loc, Opcode, Order, Shape, Type, TypeClass, Value, ValueType,
    alternatives,
};

#[inline]
pub fn check(cx: &Context, rules: &LevelRules, inst: Inst) -> Check {
    let function = cx.function;
    let (data, loc) = (function.data(inst), function.loc(inst));
    let home = data.opcode.info().only;
    home.map_or(Ok(()), |home| belongs_to_the_level(cx, rules, home, data.opcode, loc))?;
    promises_apply(data, loc)?;
    attribute_fits(cx, data, loc)?;
    type_is_in_class(data, loc)?;
    suits_the_function(cx, rules, data.opcode, loc)?;
    operands_and_results_fit(cx, inst)?;
    match data.opcode {
        Opcode::HeapAlloc => objects::size_is_small(cx, inst)?,
        Opcode::FrameSlot => frames::slot_is_in_the_entry_block(cx, inst)?,
        Opcode::SetFrameBase => frames::tail_call_follows(cx, inst)?,
        _ => {}
    }
    home.map_or(Ok(()), |_| (rules.check_own_operation)(cx, inst))
}

#[inline(always)]
fn operands_and_results_fit(cx: &Context, inst: Inst) -> Check {
    let function = cx.function;
    let (data, args, loc) = (function.data(inst), function.args(inst), function.loc(inst));
    let info = data.opcode.info();
    let (leading, rest) = args.split_at(info.args.len().min(args.len()));
    let leading = match (info.shape, data.attr) {
        (Shape::Call, _) => return calls::check(cx, inst),
        (_, Attr::Type(_) | Attr::Constructor(_) | Attr::Member(_)) => return typing_fits(cx, inst),
        // CIR's own checks see to these.
        (Shape::Fun | Shape::Handled, _) => return Ok(()),
        (Shape::Symbol, _) if data.opcode == Opcode::Closure => return Ok(()),
        (Shape::Asm, Attr::Asm(block)) => return crate::asm::check(cx, inst, block),
        (Shape::Prompt, Attr::Prompt(prompt)) => return control::prompt_fits(cx, inst, prompt),
        (Shape::Control, Attr::Symbol(tag)) => return control::capture_fits(cx, inst, tag),
        (Shape::Lanes, _) if matches!(data.opcode, Opcode::Vector | Opcode::Shuffle) => {
            vectors::list_fits(cx, data, rest, loc).map(|()| leading)?
        }
        (Shape::Tagged, _) => objects::field_count_fits(cx, args, loc).map(|()| leading)?,
        (Shape::Layout, Attr::Layout(layout)) => objects::layout_suits(cx, inst, layout).map(|()| leading)?,
        (Shape::Memory, _) => address_fits(cx, data, rest, loc).map(|()| leading)?,
        (Shape::Switch, _) => {
            rest.iter().try_for_each(|&case| cx.expect_type(loc, case, data.ty, || "`switch`"))?;
            leading
        }
        (Shape::Return, _) => {
            let results = types(&cx.signature.results);
            cx.expect_types(loc, args, results, "value", || format!("a return from {}", cx.function_name()))?;
            leading
        }
        _ => args,
    };
    let arg_types = info.args.iter().map(|&slot| data.slot_type(slot));
    cx.expect_types(loc, leading, arg_types, "operand", move || format!("`{}`", data.opcode))?;
    results_fit(cx, inst, info.results.iter().map(|&slot| data.slot_type(slot)))
}

fn typing_fits(cx: &Context, inst: Inst) -> Check {
    let (data, args, loc) = (cx.function.data(inst), cx.function.args(inst), cx.function.loc(inst));
    let Some(typing) = cx.module.typing(data) else {
        fail!(loc, "`{}` cannot carry {:?}", data.opcode, data.attr)
    };
    let user = || match (data.opcode, data.attr) {
        (_, Attr::Constructor(id)) => format!("`${}`", cx.module.types.constructor(id).name),
        (Opcode::Var, _) => "this variable".to_owned(),
        (opcode, _) => format!("`{opcode}`"),
    };
    if let (Shape::Apply, Some((&callee, args))) = (data.opcode.info().shape, args.split_first()) {
        cx.expect_type(loc, callee, typing.args[0], user)?;
        cx.expect_types(loc, args, typing.args[1..].iter().copied(), "argument", || cx.callee_name(inst))?;
    } else {
        let noun = if data.opcode == Opcode::Construct { "field" } else { "operand" };
        cx.expect_types(loc, args, typing.args.into_iter(), noun, user)?;
    }
    let comes_back = !data.opcode.is_terminator() || cx.resume_blocks(inst) > 0;
    results_fit(cx, inst, typing.results.into_iter().take(if comes_back { usize::MAX } else { 0 }))
}

fn belongs_to_the_level(
    cx: &Context,
    rules: &LevelRules,
    homes: &[Level],
    opcode: Opcode,
    loc: Loc,
) -> Check {
    require!(!homes.is_empty(), loc, "`{opcode}` belongs to the code generator");
    require!(
        homes.contains(&cx.module.level),
        loc,
        "this `{opcode}` belongs to {}; in {}, write {}",
        homes.iter().find(|&&home| home == Level::Bir).unwrap_or(&homes[0]).name().to_uppercase(),
        cx.module.level.name().to_uppercase(),
        (rules.replacement)(opcode)
    );
    Ok(())
}

#[inline]
fn promises_apply(data: InstData, loc: Loc) -> Check {
    let stray = data.promises - data.opcode.info().promises;
    require!(stray.is_empty(), loc, "`{}` cannot promise `{}`", data.opcode, alternatives(stray.keywords()));
    Ok(())
}

#[inline]
fn attribute_fits(cx: &Context, data: InstData, loc: Loc) -> Check {
    let InstData { opcode, ty, attr, .. } = data;
    match (opcode.info().shape, attr) {
        (Shape::IntCompare, Attr::IntCond(cond)) => {
            let is_equality = matches!(cond, IntCond::Eq | IntCond::Ne);
            require!(
                is_equality || ty != Type::Ref,
                loc,
                "a `ref` may move, so only `eq` and `ne` compare it"
            );
        }
        (Shape::Convert, Attr::From(from)) => {
            require!(opcode.converts(from, ty), loc, "`{opcode}` cannot convert `{from}` to `{ty}`");
        }
        (Shape::Memory, Attr::Memory { order, .. }) | (Shape::Fence, Attr::Order(order)) => {
            let orders = opcode.orders();
            if !orders.contains(&order) {
                require!(order == Order::Plain, loc, "`{opcode}` cannot be `{order}`");
                fail!(loc, "`{opcode}` needs an order ({})", alternatives(orders));
            }
        }
        (Shape::Lanes, Attr::Lanes(lanes, detail)) => vectors::lanes_fit(data, lanes, detail, loc)?,
        (Shape::Symbol, Attr::Symbol(symbol)) => objects::symbol_suits(cx.module, opcode, symbol, loc)?,
        (Shape::Block, Attr::Block(block)) => blocks::address_may_be_taken(cx.function, block, loc)?,
        (Shape::Slot, Attr::Slot { align_log2: log2, .. }) | (Shape::Alloc, Attr::Align { log2 }) => {
            require!(u32::from(log2) <= MAX_ALIGN.ilog2(), loc, "an alignment is at most {MAX_ALIGN}");
        }
        (Shape::FloatCompare, Attr::FloatCond(_))
        | (Shape::Call | Shape::Control, Attr::Symbol(_))
        | (Shape::Tagged, Attr::Variant(_))
        | (Shape::Layout, Attr::Layout(_))
        | (Shape::Prompt, Attr::Prompt(_))
        | (Shape::Asm, Attr::Asm(_))
        | (Shape::Call, Attr::Signature(_))
        | (Shape::Trap, Attr::Cause(_))
        | (Shape::Typed | Shape::Inferred | Shape::Var | Shape::Apply, Attr::Type(_))
        | (Shape::Construct, Attr::Constructor(_))
        | (Shape::Member, Attr::Member(_))
        | (Shape::Fun, Attr::Nested(_))
        | (Shape::Handled, Attr::None)
        | (Shape::Plain | Shape::PushFrame | Shape::Return, Attr::None)
        | (Shape::Jump | Shape::Branch | Shape::Switch | Shape::JumpIndirect, Attr::None) => {}
        _ => fail!(loc, "`{opcode}` cannot carry {attr:?}"),
    }
    Ok(())
}

#[inline]
fn type_is_in_class(InstData { opcode, ty, .. }: InstData, loc: Loc) -> Check {
    let class = opcode.info().class;
    if class == TypeClass::None {
        require!(ty == Type::Ptr, loc, "`{opcode}` has no type");
    } else if !class.contains(ty) && opcode.info().shape != Shape::Lanes {
        let allowed =
            alternatives(Type::ALL.iter().filter(|&&ty| class.contains(ty)).map(|ty| format!("`{ty}`")));
        let advice = if ty.is_vector() && opcode.lanewise().is_some() {
            "; name the lanes, as in `i32x4`"
        } else {
            ""
        };
        fail!(loc, "`{opcode}` works on {allowed}, not on `{ty}`{advice}");
    }
    Ok(())
}

#[inline]
fn suits_the_function(cx: &Context, rules: &LevelRules, opcode: Opcode, loc: Loc) -> Check {
    match opcode {
        Opcode::StackAlloc | Opcode::StackSave | Opcode::StackRestore => {
            require!(cx.is_c_function(), loc, "`{opcode}` needs a C function: a Cbx frame has a fixed size");
        }
        Opcode::StackSlot => require!(
            cx.module.level != Level::Cir || cx.is_c_function(),
            loc,
            "in CIR only a C function has `stack_slot`; write `with %p = enter_frame LAYOUT {{ ... }}`"
        ),
        Opcode::Escape | Opcode::SetFrameBase => {
            require!(
                !cx.is_c_function(),
                loc,
                "{} is a C function, so it cannot have `{opcode}`",
                cx.function_name()
            );
        }
        Opcode::Return => require!(
            cx.is_c_function() || rules.cbx_return == opcode,
            loc,
            "in {} only a C function has `return`; in {}, write {}",
            cx.module.level.name().to_uppercase(),
            cx.function_name(),
            (rules.replacement)(opcode)
        ),
        Opcode::VaStart => {
            let is_variadic = cx.signature.variadic_from.is_some();
            require!(
                is_variadic,
                loc,
                "`va_start` needs a variadic function, and {} has no `...`",
                cx.function_name()
            );
        }
        _ => {}
    }
    Ok(())
}

#[inline]
fn address_fits(cx: &Context, data: InstData, address: &[Value], loc: Loc) -> Check {
    let base = match (data.attr, address) {
        (Attr::Memory { scale: 0, .. }, &[base]) => base,
        (Attr::Memory { scale: 1.., .. }, &[base, index]) => {
            cx.expect_type(loc, index, Type::I64, || "an index")?;
            base
        }
        _ => fail!(loc, "the operands of this `{}` do not match its address", data.opcode),
    };
    let is_ordinary = matches!(data.attr, Attr::Memory { order: Order::Plain | Order::Volatile, .. });
    require!(
        is_ordinary || data.ty != Type::Ref,
        loc,
        "a `ref` belongs to one thread, so it has no atomic accesses"
    );
    require!(is_ordinary || !data.ty.is_vector(), loc, "no access to a vector is atomic");
    if cx.function.ty(base) == Type::Ref {
        let derives_pointer = data.opcode == Opcode::Offset;
        require!(!derives_pointer, loc, "{} is a `ref`, which takes no arithmetic", cx.value_name(base));
        return Ok(());
    }
    cx.expect_type(loc, base, Type::Ptr, || "the base of an address")
}

#[inline(always)]
pub fn results_fit(cx: &Context, inst: Inst, types: impl ExactSizeIterator<Item: Into<ValueType>>) -> Check {
    let function = cx.function;
    let results = function.results(inst);
    let fits = results.len() == types.len()
        && results.zip(types).all(|(result, ty)| function.value_type(result) == ty.into());
    require!(
        fits,
        function.loc(inst),
        "the results of this `{}` have the wrong types",
        function.data(inst).opcode
    );
    Ok(())
}
