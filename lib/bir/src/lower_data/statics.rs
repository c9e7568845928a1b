//! Turns static objects and globals into plain data.

use super::Shape;
use crate::rewrite::{define_struct, scalar};
use rustc_hash::FxHashMap;
use xlower_ir::{Body, Data, Literal, Module, Place, Symbol, SymbolKind, Type, object};

pub fn lower_symbols(module: &mut Module) {
    let symbols: Vec<Symbol> = module.symbols().map(|(symbol, _)| symbol).collect();
    let mut moved = FxHashMap::default();
    for &symbol in &symbols {
        let data = module.symbol_mut(symbol);
        if data.kind == SymbolKind::Global {
            data.lowered_from = Some(data.kind);
            data.kind = SymbolKind::Data { constant: false, thread_local: false };
            if data.is_defined() {
                data.body = Body::Data(Data { layout: scalar(Type::I64), init: Literal::Zero });
            }
        } else if let Some(tag) = data.object_tag.take() {
            moved.extend(add_header(module, symbol, tag).map(|whole| (symbol, whole)));
        }
    }
    // An alias cannot name another.
    for &symbol in symbols.iter().filter(|_| !moved.is_empty()) {
        if let Body::Alias { target, offset } = &mut module.symbol_mut(symbol).body
            && let Some(&whole) = moved.get(target)
        {
            (*target, *offset) = (whole, offset.wrapping_sub(object::HEADER.into()));
        }
    }
}

/// Moves the object into a new datum that starts with its header, and makes the symbol an alias into that.
fn add_header(module: &mut Module, symbol: Symbol, tag: u16) -> Option<Symbol> {
    let Body::Data(Data { layout, mut init }) =
        std::mem::replace(&mut module.symbol_mut(symbol).body, Body::External)
    else {
        return None;
    };
    let declared = module.symbol(symbol);
    let whole = module.declare_local(&format!("{}.object", declared.name()), declared.kind, declared.loc);
    init.visit_mut(&mut |literal| {
        if let Literal::Distance { from: Place::Symbol(from), addend, .. } = literal {
            (*from, *addend) = (whole, addend.wrapping_add(object::HEADER));
        }
    });
    // The collector never looks inside a static object, so a long record needs no bitmap.
    let header = Literal::Bits(Shape::of(&module.layouts, layout, tag).header);
    let layout = define_struct(module, "object", [("header", scalar(Type::I64)), ("fields", layout)]);
    module.symbol_mut(whole).body =
        Body::Data(Data { layout, init: Literal::Struct(vec![(0, header), (1, init)]) });
    module.symbol_mut(symbol).body = Body::Alias { target: whole, offset: (-object::HEADER).into() };
    Some(whole)
}
