//! Checks on what the collector traces: heap objects, static objects, globals and addressable frames.

use crate::context::symbol_name;
use crate::references::References;
use crate::{Check, Context, fail, require};
use xlower_ir::limits::{RECORD_BYTES, SMALL_OBJECT_BYTES, TAGGED_FIELDS};
use xlower_ir::object::MOST_ARRAY_LENGTH;
use xlower_ir::{
    Body, Inst, Layout, LayoutId, Layouts, Linkage, Loc, Module, Opcode, Symbol, SymbolKind, Value,
};

const OBJECT_ALIGN: u32 = 8;

/// All that a frame keeps of its alignment when a continuation moves it.
pub const FRAME_ALIGN: u32 = 16;

pub fn symbol_suits(module: &Module, opcode: Opcode, symbol: Symbol, loc: Loc) -> Check {
    match opcode {
        Opcode::StaticRef => is_static_object(module, symbol, loc),
        Opcode::GetGlobal | Opcode::SetGlobal => {
            let is_global = module.symbol(symbol).kind == SymbolKind::Global;
            require!(
                is_global,
                loc,
                "`{opcode}` needs a `global`, and {} is not one",
                symbol_name(module, symbol)
            );
            Ok(())
        }
        _ => has_an_address(module, symbol, loc),
    }
}

pub fn has_an_address(module: &Module, symbol: Symbol, loc: Loc) -> Check {
    let what = match module.symbol(symbol).kind {
        SymbolKind::Function { .. } | SymbolKind::Data { .. } => return Ok(()),
        SymbolKind::Tag { .. } => "a tag",
        SymbolKind::Global => "a `global`",
    };
    fail!(loc, "{} is {what}, which has no address", symbol_name(module, symbol))
}

/// An alias into plain data passes, since that is what a static object is lowered to.
pub fn is_static_object(module: &Module, symbol: Symbol, loc: Loc) -> Check {
    let data = module.symbol(symbol);
    let may_be_object = match data.body {
        Body::External => true,
        Body::Alias { target, offset } => offset == 0 || module.symbol(target).object_tag.is_none(),
        _ => data.object_tag.is_some(),
    };
    require!(
        may_be_object && matches!(data.kind, SymbolKind::Data { thread_local: false, .. }),
        loc,
        "{} is not a static object: a datum that is `tagged` or `extern`, and not thread-local",
        symbol_name(module, symbol)
    );
    Ok(())
}

/// For a datum that is marked `tagged`.
pub fn may_be_tagged(module: &Module, symbol: Symbol, layout: LayoutId, references: References) -> Check {
    let data = module.symbol(symbol);
    let is_plain = !data.is_thread_local() && data.linkage != Linkage::Common && data.section.is_none();
    require!(is_plain, data.loc, "`tagged` data cannot be thread-local or `common`, or have a section");
    let align = data.min_align.unwrap_or(1);
    require!(align <= OBJECT_ALIGN, data.loc, "an object is aligned to {OBJECT_ALIGN} bytes, not to {align}");
    object_layout_fits(&module.layouts, layout, references, data.loc)
}

fn object_layout_fits(layouts: &Layouts, layout: LayoutId, references: References, loc: Loc) -> Check {
    is_traceable(layouts, layout, references, ("an object", OBJECT_ALIGN), loc)?;
    match layouts.get(layout) {
        &Layout::Array { element, count } if matches!(layouts.get(element), Layout::Scalar(_)) => {
            require!(
                count <= MOST_ARRAY_LENGTH,
                loc,
                "an array object has at most {MOST_ARRAY_LENGTH} elements"
            )
        }
        _ => require!(
            layouts.size(layout) <= RECORD_BYTES,
            loc,
            "`{}` takes more than {RECORD_BYTES} bytes, which only an array of scalars may as an object",
            layouts.describe(layout)
        ),
    }
    Ok(())
}

fn is_traceable(
    layouts: &Layouts,
    layout: LayoutId,
    references: References,
    (holder, most_align): (&str, u32),
    loc: Loc,
) -> Check {
    let (name, align) = (|| layouts.describe(layout), layouts.align(layout));
    require!(
        align <= most_align,
        loc,
        "{holder} is aligned to {most_align} bytes, but `{}` needs {align}",
        name()
    );
    require!(
        !references.is_in_union,
        loc,
        "`{}` has a `ref` in a union, which the collector cannot trace",
        name()
    );
    require!(references.are_aligned(), loc, "`{}` has a `ref` that is not aligned to 8 bytes", name());
    Ok(())
}

/// For an operation of the `Layout` shape.
pub fn layout_suits(cx: &Context, inst: Inst, layout: LayoutId) -> Check {
    let (function, layouts, references) = (cx.function, &cx.module.layouts, cx.references[layout]);
    let (opcode, args, loc) = (function.data(inst).opcode, function.args(inst), function.loc(inst));
    require!(opcode == Opcode::EnterFrame || args.is_empty(), loc, "`{opcode}` takes no operands");
    if opcode == Opcode::BumpAlloc {
        return object_layout_fits(layouts, layout, references, loc);
    }
    is_traceable(layouts, layout, references, ("a frame", FRAME_ALIGN), loc)?;
    for (index, &arg) in args.iter().enumerate() {
        let Some(ty) = layouts.scalar_field(layout, index) else {
            fail!(
                loc,
                "the operands of `enter_frame` fill a struct's leading scalar fields, and `{}` has {index}",
                layouts.describe(layout)
            )
        };
        cx.expect_type(loc, arg, ty, || "its field")?;
    }
    Ok(())
}

pub fn field_count_fits(cx: &Context, fields: &[Value], loc: Loc) -> Check {
    let count = xlower_ir::object::words(fields.iter().map(|&field| cx.function.ty(field)));
    require!(count <= TAGGED_FIELDS, loc, "`make_tagged` takes at most {TAGGED_FIELDS} fields, not {count}");
    Ok(())
}

/// For a well-typed `heap_alloc`.
pub fn size_is_small(cx: &Context, inst: Inst) -> Check {
    let size = cx.function.bits(cx.function.args(inst)[0]);
    require!(
        size.is_some_and(|size| size.is_multiple_of(8) && (8..=SMALL_OBJECT_BYTES).contains(&size)),
        cx.function.loc(inst),
        "the size of a `heap_alloc` is a literal multiple of 8, from 8 to {SMALL_OBJECT_BYTES}"
    );
    Ok(())
}
