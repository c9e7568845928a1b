//! Moves the body of each C function that needs the heap or the prompt chain into a Cbx function,
//! whose frames the collector can read, and leaves a call to that in its place.

use crate::rewrite::{declare_function, define_function, types};
use rustc_hash::FxHashMap;
use xlower_ir::{Body, FunctionFlags, InstData, Literal, Module, Opcode, Place, Symbol};

const BODY_SUFFIX: &str = ".body";

/// The name that a function was written with, which for a moved body is that of the C function.
pub fn written_name(module: &Module, function: Symbol) -> &str {
    let name = module.symbol(function).name();
    let is_glue = |entry| module.symbol(entry).function_flags().contains(FunctionFlags::GLUE);
    name.strip_suffix(BODY_SUFFIX).filter(|&entry| module.lookup(entry).is_some_and(is_glue)).unwrap_or(name)
}

pub fn lower_entries(module: &mut Module) {
    let needy = module.functions().filter(|function| xlower_verify::needs_cbx_frame(module, function));
    let entries: Vec<Symbol> = needy.map(|function| function.symbol()).collect();
    let moved: FxHashMap<Symbol, Symbol> =
        entries.into_iter().map(|entry| (entry, move_body(module, entry))).collect();
    let symbols: Vec<Symbol> =
        module.symbols().map(|(symbol, _)| symbol).filter(|_| !moved.is_empty()).collect();
    let follow = |place: &mut Place| {
        if let Place::Block(function, _) = place {
            *function = *moved.get(function).unwrap_or(function);
        }
    };
    for symbol in symbols {
        let Body::Data(data) = &mut module.symbol_mut(symbol).body else { continue };
        data.init.visit_mut(&mut |literal| match literal {
            Literal::Address { place, .. } => follow(place),
            Literal::Distance { to, from, .. } => [to, from].into_iter().for_each(follow),
            _ => {}
        });
    }
}

fn move_body(module: &mut Module, entry: Symbol) -> Symbol {
    let mut function = module.take_function(entry).expect("the symbol is a function");
    let (signature, declared) = (module.signature(function.signature()), module.symbol(entry));
    let (params, results) = (types(&signature.params), types(&signature.results));
    let body = declare_function(
        module,
        &format!("{}{BODY_SUFFIX}", declared.name()),
        &params,
        &results,
        declared.loc,
    );
    function.move_to(body, module.symbol(body).signature().expect("it was declared as a function"));
    let position = function.first_position();
    module.define_function(function);
    define_function(module, entry, position, |site, params| {
        let results = site.call(body, params, &results);
        site.build.inst(InstData::untyped(Opcode::Return), &results);
    });
    body
}
