//! Checks on the operations that name lanes.

use crate::{Check, Context, fail, require};
use xlower_ir::{Detail, InstData, Lanes, Loc, Opcode, Shape, Type, Value, alternatives};

pub fn lanes_fit(data: InstData, lanes: Lanes, detail: Detail, loc: Loc) -> Check {
    let (opcode, lane) = (data.opcode, lanes.lane());
    require!(data.ty == lanes.ty(), loc, "`{lanes}` does not fill `{}`", data.ty);
    match (opcode.of_one_lane().map(|scalar| (scalar, scalar.info().shape)), detail) {
        (Some((scalar, Shape::Convert)), Detail::From(from)) => {
            require!(
                scalar.converts(from.lane(), lane),
                loc,
                "`{opcode}` cannot convert `{from}` to `{lanes}`"
            );
        }
        (None, Detail::Combine(combine)) if opcode == Opcode::Reduce => {
            require!(combine.reduces(lane), loc, "`reduce` cannot combine `{lanes}` with `{combine}`");
        }
        (Some((_, Shape::IntCompare)), Detail::IntCond(_))
        | (Some((_, Shape::FloatCompare)), Detail::FloatCond(_)) => {}
        (Some((_, Shape::Plain)) | None, Detail::None) if opcode != Opcode::Reduce => {}
        _ => fail!(loc, "`{opcode}` cannot carry {detail:?}"),
    }
    let class = opcode.info().class;
    require!(
        class.contains(lane),
        loc,
        "`{opcode}` works on lanes of {}, not on `{lanes}`",
        alternatives(Type::ALL.iter().filter(|&&ty| class.contains(ty)).map(|ty| format!("`{ty}`")))
    );
    Ok(())
}

/// For the lanes of a `vector`, and the indices of a `shuffle`.
pub fn list_fits(cx: &Context, data: InstData, items: &[Value], loc: Loc) -> Check {
    let lanes = data.lanes().expect("the attribute has been checked");
    let (user, count) = (|| format!("`{} {lanes}`", data.opcode), lanes.count());
    if data.opcode == Opcode::Vector {
        return cx.expect_types(loc, items, std::iter::repeat_n(lanes.lane(), count), "lane", user);
    }
    require!(
        items.len() == count,
        loc,
        "{} takes {count} indices after its two vectors, not {}",
        user(),
        items.len()
    );
    let is_index = |&item: &Value| {
        cx.function.ty(item) == Type::I8
            && cx.function.bits(item).is_some_and(|index| index < 2 * count as u64)
    };
    require!(
        items.iter().all(is_index),
        loc,
        "each index of {} is a literal from 0 to {}",
        user(),
        2 * count - 1
    );
    Ok(())
}
