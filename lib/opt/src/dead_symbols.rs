//! Removes the local functions and data that nothing visible from outside leads to.

use xlower_ir::entity::EntitySet;
use xlower_ir::{Attr, Body, Linkage, Literal, Module, Place, Symbol, SymbolData};

pub fn run(module: &mut Module) {
    let mut live = EntitySet::new();
    let mut work: Vec<Symbol> =
        module.symbols().filter(|(_, data)| is_root(data)).map(|(symbol, _)| symbol).collect();
    while let Some(symbol) = work.pop() {
        if live.insert(symbol) {
            for_each_reference(module, symbol, |other, _| work.push(other));
        }
    }
    let dead: Vec<Symbol> =
        module.symbols().map(|(symbol, _)| symbol).filter(|&symbol| !live.contains(symbol)).collect();
    dead.into_iter().for_each(|symbol| module.remove(symbol));
}

/// The linker may gather a section, as it does `.init_array`. The interpreter runs any `main`.
pub(crate) fn is_root(data: &SymbolData) -> bool {
    data.linkage != Linkage::Local || data.section.is_some() || data.name() == "main"
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reference {
    Call,
    Other,
}

pub(crate) fn for_each_reference(module: &Module, from: Symbol, mut visit: impl FnMut(Symbol, Reference)) {
    match &module.symbol(from).body {
        Body::External | Body::Unique => {}
        &Body::Alias { target, .. } => visit(target, Reference::Other),
        Body::Data(data) => data.init.visit(&mut |literal| {
            let places = match *literal {
                Literal::Address { place, .. } => [Some(place), None],
                Literal::Distance { to, from, .. } => [Some(to), Some(from)],
                _ => return,
            };
            places.into_iter().flatten().for_each(|(Place::Symbol(symbol) | Place::Block(symbol, _))| {
                visit(symbol, Reference::Other)
            });
        }),
        Body::Function(function) => {
            for data in function.all_insts().map(|inst| function.data(inst)) {
                match data.attr {
                    Attr::Symbol(symbol) => {
                        visit(symbol, if data.opcode.is_call() { Reference::Call } else { Reference::Other })
                    }
                    Attr::Prompt(prompt) => {
                        let prompt = &module.prompts[prompt];
                        let handlers =
                            prompt.handlers.iter().flat_map(|handler| [handler.tag, handler.function]);
                        handlers.chain([prompt.body]).for_each(|symbol| visit(symbol, Reference::Other));
                    }
                    _ => {}
                }
            }
        }
    }
}
