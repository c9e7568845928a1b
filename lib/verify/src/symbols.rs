//! Checks on declarations: names, linkage, signatures and aliases.

use crate::context::symbol_name;
use crate::{Check, Errors, fail, objects, require, signatures};
use xlower_ir::limits::MAX_ALIGN;
use xlower_ir::{Body, Convention, FunctionFlags, Level, Linkage, Loc, Module, Symbol, SymbolKind};

const CHECKS: [fn(&Module, Symbol) -> Check; 6] = [
    placement_is_legal,
    suits_the_level,
    body_matches_kind,
    linkage_fits,
    signature_fits,
    alias_has_a_target,
];

pub fn check(module: &Module, errors: &mut Errors) {
    for (symbol, _) in module.symbols() {
        errors.record(CHECKS.iter().try_for_each(|check| check(module, symbol)));
    }
}

pub fn alignment_is_legal(align: u32, loc: Loc) -> Check {
    let is_legal = align.is_power_of_two() && align <= MAX_ALIGN;
    require!(is_legal, loc, "an alignment is a power of two up to {MAX_ALIGN}, not {align}");
    Ok(())
}

/// Object files end names with NUL, and assembly ends lines.
fn placement_is_legal(module: &Module, symbol: Symbol) -> Check {
    let data = module.symbol(symbol);
    for (what, name) in [("symbol", Some(data.name())), ("section", data.section.as_deref())] {
        let is_legal = name.is_none_or(|name| !name.is_empty() && !name.contains(['\0', '\n']));
        require!(is_legal, data.loc, "a {what}'s name cannot be empty, or hold a NUL or a line break");
    }
    data.min_align.map_or(Ok(()), |align| alignment_is_legal(align, data.loc))
}

fn suits_the_level(module: &Module, symbol: Symbol) -> Check {
    let data = module.symbol(symbol);
    let what = match data.kind {
        SymbolKind::Tag { .. } => {
            require!(data.name().starts_with('!'), data.loc, "the name of a tag starts with `!`");
            "a tag"
        }
        SymbolKind::Global => "a `global`",
        _ if data.object_tag.is_some() => "`tagged` data",
        _ => return Ok(()),
    };
    let may_be_tagged = data.object_tag.is_none() || matches!(data.body, Body::Data(_));
    require!(may_be_tagged, data.loc, "only data that is defined here can be `tagged`");
    require!(module.level != Level::Lir, data.loc, "{what} belongs to BIR, not to LIR");
    Ok(())
}

fn body_matches_kind(module: &Module, symbol: Symbol) -> Check {
    let data = module.symbol(symbol);
    let matches = match &data.body {
        Body::External => true,
        Body::Function(function) => {
            function.symbol() == symbol && data.signature() == Some(function.signature())
        }
        Body::Data(_) => matches!(data.kind, SymbolKind::Data { .. }),
        Body::Unique => matches!(data.kind, SymbolKind::Tag { .. } | SymbolKind::Global),
        &Body::Alias { target, .. } => {
            module.symbol(target).kind == data.kind || !is_aliasable(module, target)
        }
    };
    require!(
        matches,
        data.loc,
        "the definition of {} does not match its declaration",
        symbol_name(module, symbol)
    );
    Ok(())
}

fn linkage_fits(module: &Module, symbol: Symbol) -> Check {
    let data = module.symbol(symbol);
    let name = || symbol_name(module, symbol);
    match (data.linkage, &data.body) {
        (Linkage::Local, Body::External) => fail!(data.loc, "{} is local, so it needs a definition", name()),
        (Linkage::Common, Body::Data(object)) => {
            let is_plain = data.kind == SymbolKind::Data { constant: false, thread_local: false };
            let is_legal = is_plain && data.section.is_none();
            require!(
                is_legal,
                data.loc,
                "`common` data cannot be constant or thread-local, or have a section"
            );
            require!(object.init.is_zero(), data.loc, "{} is `common`, so it must be zero", name());
        }
        (Linkage::Common, _) => fail!(data.loc, "only data can be `common`"),
        _ => {}
    }
    Ok(())
}

fn signature_fits(module: &Module, symbol: Symbol) -> Check {
    let data = module.symbol(symbol);
    let (signature, flags) = match data.kind {
        SymbolKind::Function { signature, flags } => (module.signature(signature), flags),
        SymbolKind::Tag { signature } => {
            return signatures::suits_control(module.signature(signature), data.loc);
        }
        SymbolKind::Data { .. } | SymbolKind::Global => return Ok(()),
    };
    let ends_with_ellipsis = signature.variadic_from.is_none_or(|fixed| fixed == signature.params.len());
    require!(ends_with_ellipsis, data.loc, "only a call's own signature may list types after `...`");
    let may_return_twice =
        signature.convention == Convention::C || !flags.contains(FunctionFlags::RETURNS_TWICE);
    require!(may_return_twice, data.loc, "only a C function can be `returns_twice`");
    signatures::check(module, signature, data.loc)
}

fn is_aliasable(module: &Module, symbol: Symbol) -> bool {
    let data = module.symbol(symbol);
    matches!(data.body, Body::Function(_) | Body::Data(_)) && data.linkage != Linkage::Common
}

fn alias_has_a_target(module: &Module, symbol: Symbol) -> Check {
    let loc = module.symbol(symbol).loc;
    let Body::Alias { target, offset } = module.symbol(symbol).body else { return Ok(()) };
    let name = || symbol_name(module, target);
    objects::has_an_address(module, target, loc)?;
    require!(
        is_aliasable(module, target),
        loc,
        "an alias cannot name {}, which is `extern`, `common` or an alias",
        name()
    );
    match &module.symbol(target).body {
        Body::Data(data) => {
            let is_inside =
                u64::try_from(offset).is_ok_and(|offset| offset <= module.layouts.size(data.layout));
            require!(is_inside, loc, "offset {offset} lies outside {}", name());
        }
        _ => require!(offset == 0, loc, "an alias of a function has no offset"),
    }
    Ok(())
}
