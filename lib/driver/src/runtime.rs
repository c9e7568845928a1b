//! Compiles as much of the runtime as a module's code refers to.

use std::collections::BTreeSet;
use std::io;
use xlower_codegen::{Compiler, Options};
use xlower_ir::{Attr, Level, Linkage, Module, Opcode, Symbol};
use xlower_machine::{CompiledFunction, Reference};
use xlower_runtime::{Helper, Helpers};

pub(crate) struct Part {
    pub module: Module,
    pub functions: Vec<(Symbol, CompiledFunction)>,
    pub symbols: Vec<Symbol>,
}

impl Part {
    /// `None` if the code needs nothing. Otherwise this renames any local symbol of `user` that would clash.
    pub fn needed_by(
        user: &mut Module,
        code: &[(Symbol, CompiledFunction)],
        compiler: &mut Compiler,
        options: Options,
    ) -> Option<Part> {
        let referred = code.iter().flat_map(|(_, function)| &function.relocations).filter_map(|relocation| {
            match relocation.target {
                Reference::Symbol(symbol) => Some(user.symbol(symbol)),
                _ => None,
            }
        });
        let missing = referred
            .filter(|symbol| !symbol.is_defined() && symbol.name().starts_with(xlower_runtime::PREFIX));
        let wanted: BTreeSet<&str> = missing.map(|symbol| symbol.name()).collect();
        if wanted.is_empty() {
            return None;
        }

        let mut module = parse();
        let helpers = Helpers::declare(&mut module);
        let symbols = reachable(
            &module,
            &helpers,
            wanted.iter().filter_map(|name| module.lookup(name)).collect(),
            |_| true,
        );
        for &symbol in &symbols {
            user.import(module.symbol(symbol).name(), module.symbol(symbol).kind);
        }
        let options =
            Options { optimize: true, lines: None, print_after: &[], find_unused_rules: false, ..options };
        let functions = compiler.compile(&mut module, &symbols, options).functions;
        Some(Part { module, functions, symbols })
    }
}

pub fn parse() -> Module {
    xlower_syntax::parse(xlower_runtime::SOURCE, Level::Lir).expect("the runtime parses")
}

/// Refuses a definition that the linker could take for part of the runtime, here or in another object.
pub fn check_names(user: &Module) -> io::Result<()> {
    let prefix = xlower_runtime::PREFIX;
    let symbols = user.symbols().map(|(_, symbol)| symbol);
    let mut exported = symbols.filter(|symbol| symbol.is_defined() && symbol.linkage != Linkage::Local);
    let Some(symbol) = exported.find(|symbol| symbol.name().starts_with(prefix)) else { return Ok(()) };
    let message =
        format!("only the runtime may export {:?}, or any name that starts with {prefix:?}", symbol.name());
    Err(io::Error::new(io::ErrorKind::InvalidInput, message))
}

/// The symbols that these lead to, by way of those that are missing. The runtime's data holds no addresses
/// of symbols.
pub fn reachable(
    module: &Module,
    helpers: &Helpers,
    mut pending: Vec<Symbol>,
    is_missing: impl Fn(Symbol) -> bool,
) -> Vec<Symbol> {
    let mut reached = BTreeSet::new();
    while let Some(symbol) = pending.pop() {
        if !is_missing(symbol) || !reached.insert(symbol) {
            continue;
        }
        let helper = Helper::from_name(module.symbol(symbol).name());
        pending.extend(helper.and_then(Helper::calls).map(|callee| helpers.symbol(callee)));
        let Some(function) = module.symbol(symbol).function() else { continue };
        for data in function.blocks().flat_map(|block| function.insts(block)).map(|inst| function.data(inst))
        {
            // Only a C function of the runtime calls a Cbx one.
            if data.opcode == Opcode::PushFrame {
                pending.extend([Helper::Context, Helper::Enter].map(|helper| helpers.symbol(helper)));
            }
            match data.attr {
                Attr::Symbol(symbol) => pending.push(symbol),
                _ if data.opcode == Opcode::Trap => pending.push(helpers.symbol(Helper::Trap)),
                _ => {}
            }
        }
    }
    reached.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::parse as runtime;
    use xlower_ir::{Field, Layout, LayoutId, Literal, Module, Signature, TrapCause};
    use xlower_runtime::{context, continuation, handler, record};

    #[test]
    fn the_runtime_verifies() {
        assert_eq!(crate::diagnose(&runtime()), []);
    }

    fn layout(module: &Module, name: &str) -> LayoutId {
        module.layouts.structs().find(|(_, declared)| declared.name == name).unwrap().0
    }

    fn field<'m>(module: &'m Module, owner: &str, name: &str) -> &'m Field {
        let Layout::Struct(declared) = module.layouts.get(layout(module, owner)) else { panic!() };
        declared.fields.iter().find(|field| field.name == name).unwrap()
    }

    #[test]
    fn generated_code_agrees_with_the_structs() {
        let module = runtime();
        let known = [
            ("context", context::FIELDS),
            ("record", record::FIELDS),
            ("handler", handler::FIELDS),
            ("continuation", continuation::FIELDS),
        ];
        for (owner, fields) in known {
            for &(name, offset) in fields {
                assert_eq!(
                    field(&module, owner, &name.to_lowercase()).offset,
                    offset as u64,
                    "{owner}.{name}"
                );
            }
        }
        let size = |layout| module.layouts.size(layout);
        assert_eq!(size(field(&module, "context", "buffer").layout), 8 * Signature::MAX_CBX_VALUES as u64);
        assert_eq!(size(layout(&module, "handler")), 8 * handler::WORDS as u64);
    }

    #[test]
    fn the_young_span_holds_the_nursery_and_nothing_foreign() {
        let module = runtime();
        let end_of_span = field(&module, "mapping", "context").offset + context::YOUNG_SPAN;
        assert!(field(&module, "mapping", "slack").offset < end_of_span);
        assert!(module.layouts.size(layout(&module, "mapping")) >= end_of_span);
    }

    #[test]
    fn each_trap_cause_has_its_message() {
        let module = runtime();
        let xlower_ir::Body::Data(table) = &module.symbol(module.lookup("xlower.causes").unwrap()).body
        else {
            panic!()
        };
        let Literal::Array(messages) = &table.init else { panic!() };
        assert_eq!(messages.len(), TrapCause::ALL.len());
        for (cause, message) in TrapCause::ALL.iter().zip(messages) {
            let Literal::Pointer(text) = message else { panic!() };
            assert_eq!(text.init, Literal::Bytes(format!("trap: {}\n\0", cause.message()).into()));
        }
    }
}
