//! Writes a verified module as text that parses back to the same module.

mod asm;
mod control;
mod data;
mod function;
mod labels;
mod names;
mod nested;
mod statements;
mod types;

pub use labels::Labels;

use crate::quoting;
use names::Namer;
use std::convert::Infallible;
use std::io;
use xlower_ir::entity::{EntityRef, EntitySet};
use xlower_ir::{
    AliasClass, Block, Body, Convention, Function, FunctionFlags, Layout, LayoutId, Linkage, Module, Param,
    Passing, Signature, Spelling, Struct, StructKind, Symbol, SymbolData, SymbolKind, Type,
};

pub fn print(module: &Module) -> String {
    let mut printer = Printer::new(module);
    let Ok(()) = printer.module::<Infallible>(|_| Ok(()));
    printer.out
}

/// The body of a function that may have been taken out of its module.
pub fn print_body(module: &Module, function: &Function) -> String {
    let mut printer = Printer::new(module);
    printer.choose_names(function);
    printer.body(function);
    printer.out
}

/// Prints piece by piece, so that the text of a large module is never in memory at once.
pub fn write(module: &Module, sink: &mut dyn io::Write) -> io::Result<()> {
    const CHUNK_BYTES: usize = 1 << 16;
    let mut printer = Printer::new(module);
    printer.module(|out| {
        if out.len() >= CHUNK_BYTES {
            sink.write_all(out.as_bytes())?;
            out.clear();
        }
        io::Result::Ok(())
    })?;
    sink.write_all(printer.out.as_bytes())
}

struct Printer<'m> {
    module: &'m Module,
    out: String,
    /// How many braces are open.
    indent: usize,
    /// By layout, and after those, by data type.
    structs: Namer<'m>,
    constructors: Namer<'m>,
    /// By layout.
    fields: Vec<Namer<'m>>,
    /// Of the function being printed.
    values: Namer<'m>,
    blocks: Namer<'m>,
    is_used: Vec<bool>,
    /// The blocks of CIR whose calls would read back as tail calls, but are not.
    kept_calls: EntitySet<Block>,
    /// Of the functions whose blocks data has named.
    foreign_blocks: rustc_hash::FxHashMap<Symbol, Namer<'m>>,
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module) -> Printer<'m> {
        let layouts = &module.layouts;
        let names = layouts.structs().map(|(id, declared)| (id.index(), Spelling::Text(&declared.name)));
        let field_names = |(_, layout): (_, &'m Layout)| match layout {
            Layout::Struct(Struct { fields, .. }) => {
                Namer::new(fields.len(), fields.iter().map(|field| Spelling::Text(&field.name)).enumerate())
            }
            _ => Namer::default(),
        };
        let fields: Vec<Namer> = layouts.iter().map(field_names).collect();
        let (types, constructors) = (module.types.data_types(), module.types.constructors());
        let limit = fields.len() + types.len();
        let type_names =
            types.map(|(id, declared)| (fields.len() + id.index(), Spelling::Text(&declared.name)));
        Printer {
            module,
            out: String::new(),
            indent: 0,
            structs: Namer::new(limit, type_names.chain(names)),
            constructors: Namer::new(
                constructors.len(),
                constructors.map(|(id, declared)| (id.index(), Spelling::Text(&declared.name))),
            ),
            fields,
            values: Namer::default(),
            blocks: Namer::default(),
            is_used: Vec::new(),
            kept_calls: EntitySet::new(),
            foreign_blocks: Default::default(),
        }
    }

    /// `drain` may take text away after each symbol.
    fn module<E>(&mut self, mut drain: impl FnMut(&mut String) -> Result<(), E>) -> Result<(), E> {
        self.words(["level ", self.module.level.name(), "\n"]);
        self.module.target.inspect(|(target, _)| self.words(["target \"", target.name(), "\"\n"]));
        for (id, declared) in self.module.layouts.structs() {
            self.struct_declaration(id, declared);
        }
        for (id, declared) in self.module.types.data_types() {
            self.type_declaration(id, declared);
        }
        for (class, declared) in self.module.alias_classes.iter() {
            self.alias_class("class #", Some(class));
            self.alias_class(" in #", declared.parent);
            self.text("\n");
        }
        let mut after_body = false;
        for (_, symbol) in self.module.symbols() {
            let has_body = symbol.function().is_some();
            if has_body || after_body {
                self.text("\n");
            }
            after_body = has_body;
            self.declaration(symbol);
            self.text("\n");
            drain(&mut self.out)?;
        }
        Ok(())
    }

    fn struct_declaration(&mut self, id: LayoutId, declared: &'m Struct) {
        self.text(match declared.kind {
            StructKind::Plain => "struct ",
            StructKind::Packed => "struct packed ",
            StructKind::Union => "union ",
        });
        self.layout(id);
        self.align(declared.min_align);
        self.text(" ");
        self.braced(declared.fields.iter().enumerate(), |printer, (index, field)| {
            printer.field_label(id, index, field);
            printer.layout(field.layout);
        });
        self.text("\n");
    }

    fn field_label(&mut self, layout: LayoutId, index: usize, field: &xlower_ir::Field) {
        let name = self.fields[layout.index()].unique(index, &field.name);
        quoting::write_field_name(&mut self.out, &name);
        self.text(": ");
    }

    fn declaration(&mut self, symbol: &'m SymbolData) {
        self.text(match (symbol.linkage, symbol.is_defined()) {
            (Linkage::Weak, false) => "extern weak ",
            (_, false) => "extern ",
            (Linkage::Local, true) => "",
            (Linkage::Global, true) => "export ",
            (Linkage::Weak, true) => "weak ",
            (Linkage::Common, true) => "common ",
        });
        self.text_if(symbol.hidden, "hidden ");
        match (&symbol.body, symbol.kind) {
            (&Body::Alias { target, offset }, _) => {
                self.text("alias ");
                self.name("@", symbol.name());
                self.placement(symbol);
                self.text(" = ");
                self.symbol(target);
                self.addend(offset);
            }
            (_, SymbolKind::Function { signature, flags }) => {
                let signature = self.module.signature(signature);
                self.text(if signature.convention == Convention::C { "fun \"c\" " } else { "fun " });
                signature.promises.keywords().for_each(|promise| self.words([promise, " "]));
                self.name("@", symbol.name());
                self.function(symbol, signature, flags);
            }
            (_, SymbolKind::Tag { signature }) => {
                let signature = self.module.signature(signature);
                self.text("tag ");
                self.symbol_name(symbol);
                self.signature(signature, |_, _| {});
                self.text_if(signature.results.is_empty(), " -> ()");
            }
            (_, SymbolKind::Global) => {
                self.text("global ");
                self.symbol_name(symbol);
            }
            (body, SymbolKind::Data { constant, thread_local }) => {
                self.text_if(thread_local, "thread_local ");
                self.text(if constant { "const " } else { "data " });
                self.name("@", symbol.name());
                self.placement(symbol);
                if let Body::Data(data) = body {
                    self.text(" = ");
                    self.typed_literal(data);
                }
            }
        }
    }

    fn function(&mut self, symbol: &'m SymbolData, signature: &Signature, flags: FunctionFlags) {
        let body = symbol.function();
        body.inspect(|function| self.choose_names(function));
        self.signature(signature, |printer, index| {
            body.inspect(|function| printer.parameter_label(function, index));
        });
        self.text_if(flags.contains(FunctionFlags::COLD), " cold");
        self.text_if(flags.contains(FunctionFlags::RETURNS_TWICE), " returns_twice");
        self.placement(symbol);
        body.inspect(|function| self.body(function));
    }

    fn parameter_label(&mut self, function: &Function, index: usize) {
        self.value(function, function.params(function.entry())[index]);
        self.text(": ");
    }

    fn placement(&mut self, symbol: &SymbolData) {
        if let Some(tag) = symbol.object_tag {
            self.text(" tagged ");
            self.number(tag);
        }
        self.align(symbol.min_align);
        if let Some(section) = &symbol.section {
            self.text(" section ");
            quoting::write_string(&mut self.out, section.as_bytes());
        }
    }

    fn align(&mut self, min_align: Option<u32>) {
        if let Some(align) = min_align {
            self.text(" align ");
            self.number(align);
        }
    }

    /// `label` writes what stands before the type of the parameter with that index.
    fn signature(&mut self, signature: &Signature, label: impl Fn(&mut Self, usize)) {
        let count = signature.params.len();
        let fixed = signature.variadic_from.unwrap_or(count);
        let ellipsis = signature.variadic_from.map(|_| None);
        self.text("(");
        self.list((0..fixed).map(Some).chain(ellipsis).chain((fixed..count).map(Some)), |printer, index| {
            let Some(index) = index else { return printer.text("...") };
            label(printer, index);
            printer.param(signature.params[index]);
        });
        self.text(")");
        self.results(signature);
    }

    fn results(&mut self, signature: &Signature) {
        let parenthesized = signature.results.len() > 1;
        self.text_if(!signature.results.is_empty(), " -> ");
        self.text_if(parenthesized, "(");
        self.list(signature.results.iter().copied(), Self::param);
        self.text_if(parenthesized, ")");
    }

    fn param(&mut self, param: Param) {
        match param.passing {
            Passing::Plain => self.text(param.ty.name()),
            Passing::SignExtended => self.words(["sext ", param.ty.name()]),
            Passing::ResultPointer => self.words(["sret ", param.ty.name()]),
            Passing::Struct(layout) => self.layout(layout),
            Passing::Heap(ty) => self.value_type(ty),
            Passing::OnStack(layout) => {
                self.text("byval ");
                self.layout(layout);
            }
        }
    }

    fn layout(&mut self, id: LayoutId) {
        match self.module.layouts.get(id) {
            Layout::Scalar(ty) => self.text(ty.name()),
            Layout::Struct(declared) => self.name("$", &self.structs.unique(id.index(), &declared.name)),
            &Layout::Array { element, count } => {
                self.text("[");
                self.number(count);
                self.text(" x ");
                self.layout(element);
                self.text("]");
            }
        }
    }

    #[inline]
    fn scalar(&mut self, ty: Type, bits: u64) {
        match ty {
            Type::F32 | Type::F64 => self.float(ty, bits),
            Type::Ptr | Type::Ref if bits == 0 => self.text("null"),
            Type::I1 => self.number(bits),
            Type::V128 | Type::V256 if bits != 0 && bits != u64::MAX => {
                self.text(&format!("repeat({bits:#x})"))
            }
            _ => self.number(ty.sign_extend(bits)),
        }
    }

    /// The shortest decimal that reads back as the same bits.
    fn float(&mut self, ty: Type, bits: u64) {
        let decimal = match ty {
            Type::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            _ => format!("{:?}", f64::from_bits(bits)),
        };
        if decimal != "NaN" {
            return self.text(&decimal);
        }
        self.text(if bits & ty.sign_bit() == 0 { "nan" } else { "-nan" });
        let payload = bits & ty.fraction_mask();
        if payload != ty.quiet_bit() {
            self.text(&format!("({payload:#x})"));
        }
    }
}

/// Small pieces of text.
impl Printer<'_> {
    #[inline]
    fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    #[inline]
    fn start_line(&mut self, indent: usize) {
        (0..indent).for_each(|_| self.text("  "));
    }

    #[inline]
    fn text_if(&mut self, condition: bool, text: &str) {
        if condition {
            self.text(text);
        }
    }

    #[inline]
    fn words<const N: usize>(&mut self, words: [&str; N]) {
        words.into_iter().for_each(|word| self.text(word));
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(number));
    }

    #[inline]
    fn addend(&mut self, addend: i64) {
        if addend != 0 {
            self.text(if addend < 0 { " - " } else { " + " });
            self.number(addend.unsigned_abs());
        }
    }

    fn name(&mut self, sigil: &str, name: &str) {
        self.text(sigil);
        quoting::write_name(&mut self.out, name);
    }

    fn alias_class(&mut self, prefix: &str, class: Option<AliasClass>) {
        if let Some(class) = class {
            self.name(prefix, self.module.alias_classes.name(class));
        }
    }

    fn symbol(&mut self, symbol: Symbol) {
        self.symbol_name(self.module.symbol(symbol));
    }

    fn symbol_name(&mut self, symbol: &SymbolData) {
        match (symbol.kind, symbol.name().strip_prefix('!')) {
            (SymbolKind::Tag { .. }, Some(name)) => self.name("!", name),
            _ => self.name("@", symbol.name()),
        }
    }

    #[inline]
    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        for (position, item) in items.into_iter().enumerate() {
            self.text_if(position > 0, ", ");
            print(self, item);
        }
    }

    fn braced<T>(&mut self, items: impl ExactSizeIterator<Item = T>, print: impl FnMut(&mut Self, T)) {
        if items.len() == 0 {
            return self.text("{}");
        }
        self.text("{ ");
        self.list(items, print);
        self.text(" }");
    }
}
