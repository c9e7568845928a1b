//! Declares a symbol for each function, variable and alias, and notes where its definition is.

use crate::abi::{Formal, Prototype};
use crate::attributes::FunctionAttributes;
use crate::cursor::{Ident, unescape};
use crate::outline::Extent;
use crate::reader::Reader;
use crate::token::Token;
use crate::types::TypeId;
use crate::{Result, refuse};
use xlower_ir::{Convention, Diagnostic, Linkage, Loc, Module, Signature, Symbol, SymbolKind};

/// What is left to read once every symbol is declared.
#[derive(Default)]
pub struct Definitions<'t> {
    pub functions: Vec<FunctionBody<'t>>,
    pub variables: Vec<Initializer>,
    pub aliases: Vec<Initializer>,
    pub startup_lists: Vec<StartupList>,
}

pub struct FunctionBody<'t> {
    pub symbol: Symbol,
    pub param_names: Vec<Option<Ident<'t>>>,
    pub extent: Extent,
}

/// The constant that defines a variable or an alias, and whatever follows it.
pub struct Initializer {
    pub symbol: Symbol,
    pub ty: TypeId,
    pub extent: Extent,
}

/// `llvm.global_ctors` or `llvm.global_dtors`.
pub struct StartupList {
    pub section: &'static str,
    pub ty: TypeId,
    pub extent: Extent,
}

/// The words before `global`, `alias` or a function's result.
struct Qualifiers {
    linkage: Linkage,
    hidden: bool,
    thread_local: bool,
    /// `external` or `extern_weak`: a variable with no initializer.
    is_declaration: bool,
    /// `available_externally`: the definition here is only a copy, for inlining.
    is_copy: bool,
    /// `externally_initialized`: the initializer cannot be trusted to stay.
    is_overwritten: bool,
}

impl<'t> Reader<'t> {
    pub fn declare_symbols(&mut self, entities: &[Extent], module: &mut Module) -> Result<Definitions<'t>> {
        let mut definitions = Definitions::default();
        for entity in entities {
            self.cursor.seek(entity.start);
            if self.cursor.token == Token::Global {
                self.variable_or_alias(entity.end, module, &mut definitions)?;
            } else {
                definitions.functions.extend(self.function_header(entity.end, module)?);
            }
        }
        Ok(definitions)
    }

    fn qualifiers(&mut self) -> Result<Qualifiers> {
        let mut found = Qualifiers {
            linkage: Linkage::Global,
            hidden: false,
            thread_local: false,
            is_declaration: false,
            is_copy: false,
            is_overwritten: false,
        };
        loop {
            self.cursor.address_space()?;
            match self.cursor.spelling {
                "private" | "internal" => found.linkage = Linkage::Local,
                "weak" | "weak_odr" | "linkonce" | "linkonce_odr" => found.linkage = Linkage::Weak,
                "common" => found.linkage = Linkage::Common,
                "extern_weak" => (found.linkage, found.is_declaration) = (Linkage::Weak, true),
                "external" => found.is_declaration = true,
                "available_externally" => found.is_copy = true,
                "externally_initialized" => found.is_overwritten = true,
                "hidden" => found.hidden = true,
                "thread_local" => found.thread_local = true,
                // Treating a symbol as one that may be preempted is always correct.
                "default" | "protected" | "dso_local" | "dso_preemptable" => {}
                "unnamed_addr" | "local_unnamed_addr" | "dllimport" | "dllexport" => {}
                word @ ("appending" | "ifunc") => return refuse(self.cursor.loc(), format_args!("`{word}`")),
                _ => return Ok(found),
            }
            self.cursor.advance();
            self.cursor.skip_parentheses()?;
        }
    }

    fn declare(
        &mut self,
        name: Ident<'t>,
        loc: Loc,
        kind: SymbolKind,
        qualifiers: &Qualifiers,
        module: &mut Module,
    ) -> Result<Symbol> {
        let spelling = match name {
            Ident::Number(number) => format!("__unnamed_{number}"),
            // A leading 1 asks for no mangling, and ELF has none.
            Ident::Text(text) => linker_name(text.strip_prefix("\\01").unwrap_or(text), loc)?,
        };
        if let Some(first) = module.lookup(&spelling) {
            let twice = Diagnostic::new(loc, format!("`@{spelling}` is defined twice"));
            return Err(twice.with_note(module.symbol(first).loc, "the first is here").into());
        }
        let symbol = module.declare(&spelling, kind, loc);
        let data = module.symbol_mut(symbol);
        data.linkage = qualifiers.linkage;
        data.hidden = qualifiers.hidden && qualifiers.linkage != Linkage::Local;
        self.symbols.insert(name, symbol);
        Ok(symbol)
    }

    fn variable_or_alias(
        &mut self,
        end: Loc,
        module: &mut Module,
        definitions: &mut Definitions,
    ) -> Result<()> {
        let loc = self.cursor.loc();
        let name = self.cursor.ident(Token::Global)?;
        self.cursor.expect(Token::Equals)?;
        match name {
            Ident::Text("llvm.used" | "llvm.compiler.used" | "llvm.global.annotations") => return Ok(()),
            Ident::Text(list @ ("llvm.global_ctors" | "llvm.global_dtors")) => {
                self.cursor.expect_word("appending")?;
                self.qualifiers()?;
                self.variable_keyword()?;
                let section = if list == "llvm.global_ctors" { ".init_array" } else { ".fini_array" };
                let ty = self.sized_type()?;
                let extent = Extent { start: self.cursor.loc(), end };
                definitions.startup_lists.push(StartupList { section, ty, extent });
                return Ok(());
            }
            _ => {}
        }
        let qualifiers = self.qualifiers()?;
        let is_alias = self.cursor.eat_word("alias");
        let constant = !is_alias && self.variable_keyword()? == "constant" && !qualifiers.is_overwritten;
        let kind = SymbolKind::Data { constant, thread_local: qualifiers.thread_local };
        let symbol = self.declare(name, loc, kind, &qualifiers, module)?;
        if is_alias {
            self.any_type()?;
            self.cursor.expect(Token::Comma)?;
            // An expression stands without its type.
            if !matches!(self.cursor.spelling, "getelementptr" | "bitcast" | "inttoptr" | "addrspacecast") {
                self.any_type()?;
            }
            let extent = Extent { start: self.cursor.loc(), end };
            definitions.aliases.push(Initializer { symbol, ty: TypeId::PTR, extent });
        } else if qualifiers.is_declaration {
            self.any_type()?;
            self.variable_properties(end)?;
        } else if !qualifiers.is_copy {
            let ty = self.sized_type()?;
            let extent = Extent { start: self.cursor.loc(), end };
            definitions.variables.push(Initializer { symbol, ty, extent });
        }
        Ok(())
    }

    fn variable_keyword(&mut self) -> Result<&'t str> {
        match self.cursor.spelling {
            "global" | "constant" => self.cursor.expect(Token::Word),
            _ => self.cursor.expected("`global`, `constant` or `alias`"),
        }
    }

    /// Reads what follows a variable's initializer, and returns its section and alignment.
    pub fn variable_properties(&mut self, end: Loc) -> Result<(Option<String>, Option<u32>)> {
        let (mut section, mut align) = (None, None);
        while self.cursor.eat(Token::Comma) {
            if self.cursor.eat_word("align") {
                align = Some(self.cursor.alignment()?);
            } else if !self.symbol_property(&mut section)? {
                return self.cursor.expected("a property of a variable");
            }
        }
        self.function_attributes(&mut FunctionAttributes::default())?;
        self.expect_end(end)?;
        Ok((section, align))
    }

    /// Takes a property that functions and variables share, if one is there.
    fn symbol_property(&mut self, section: &mut Option<String>) -> Result<bool> {
        let loc = self.cursor.loc();
        match self.cursor.spelling {
            "section" => {
                self.cursor.advance();
                // LLVM keeps the text of annotations in a section that it never writes.
                let name = Some(self.cursor.string()?).filter(|&name| !matches!(name, "" | "llvm.metadata"));
                *section = name.map(|name| linker_name(name, loc)).transpose()?;
            }
            "code_model" => {
                self.cursor.advance();
                self.cursor.string()?;
            }
            // The members of a comdat are weak, which is enough to merge them.
            "comdat"
            | "unnamed_addr"
            | "local_unnamed_addr"
            | "no_sanitize_address"
            | "no_sanitize_hwaddress"
            | "sanitize_address_dyninit" => {
                self.cursor.advance();
                self.cursor.skip_parentheses()?;
            }
            word @ ("gc" | "prefix" | "prologue" | "partition") => {
                return refuse(loc, format_args!("`{word}`"));
            }
            _ if self.cursor.token == Token::Metadata && !self.cursor.is_followed_by(b'=') => {
                self.cursor.advance();
                self.cursor.skip_metadata()?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn function_header(&mut self, end: Loc, module: &mut Module) -> Result<Option<FunctionBody<'t>>> {
        let has_body = self.cursor.expect(Token::Word)? == "define";
        while self.cursor.eat(Token::Metadata) {
            self.cursor.skip_metadata()?;
        }
        let qualifiers = self.qualifiers()?;
        if self.cursor.spelling == "coldcc" && has_body && qualifiers.linkage != Linkage::Local {
            // A caller that LLVM compiled would expect more registers to be preserved.
            return refuse(self.cursor.loc(), "`coldcc` on an exported function");
        }
        self.calling_convention()?;
        let passed = self.value_attributes()?;
        let result = Formal { loc: self.cursor.loc(), ty: self.any_type()?, passed };
        if result.ty != TypeId::VOID {
            self.types.check_value(result.ty, result.loc)?;
        }
        let loc = self.cursor.loc();
        let name = self.cursor.ident(Token::Global)?;
        let mut prototype = Prototype { result, params: Vec::new(), variadic_from: None };
        let param_names = self.parameters(&mut prototype)?;
        let (attributes, section) = self.function_properties()?;

        let mut signature = Signature::new(Convention::C, &[], &[]);
        self.lower_prototype(&prototype, &mut signature, &mut module.layouts)?;
        let kind =
            SymbolKind::Function { signature: module.intern_signature(&signature), flags: attributes.flags };
        let symbol = self.declare(name, loc, kind, &qualifiers, module)?;
        self.prototypes[symbol] = Some(prototype);
        if !has_body {
            self.expect_end(end)?;
        }
        if !has_body || qualifiers.is_copy {
            return Ok(None);
        }
        let data = module.symbol_mut(symbol);
        (data.section, data.min_align) = (section, attributes.align);
        Ok(Some(FunctionBody { symbol, param_names, extent: Extent { start: self.cursor.loc(), end } }))
    }

    fn parameters(&mut self, prototype: &mut Prototype) -> Result<Vec<Option<Ident<'t>>>> {
        self.cursor.expect(Token::OpenParen)?;
        let mut names = Vec::new();
        while self.cursor.next_item(names.len(), Token::CloseParen)? {
            if self.cursor.eat(Token::Ellipsis) {
                prototype.variadic_from = Some(names.len());
                self.cursor.expect(Token::CloseParen)?;
                break;
            }
            prototype.params.push(self.formal()?);
            let is_named = self.cursor.token == Token::Local;
            names.push(is_named.then(|| self.cursor.ident(Token::Local)).transpose()?);
        }
        Ok(names)
    }

    /// Reads what follows the parameters, and returns the attributes and the section.
    fn function_properties(&mut self) -> Result<(FunctionAttributes, Option<String>)> {
        let (mut attributes, mut section) = (FunctionAttributes::default(), None);
        loop {
            self.cursor.address_space()?;
            self.function_attributes(&mut attributes)?;
            if self.cursor.eat_word("personality") {
                // It matters only to `invoke`, which is refused where it stands.
                self.any_type()?;
                self.cursor.advance();
                self.cursor.skip_parentheses()?;
            } else if !self.symbol_property(&mut section)? {
                return Ok((attributes, section));
            }
        }
    }
}

/// The name of a symbol or a section, with its escapes decoded.
fn linker_name(text: &str, loc: Loc) -> Result<String> {
    match String::from_utf8(unescape(text)) {
        Ok(name) if !name.is_empty() && !name.contains('\0') => Ok(name),
        _ => refuse(loc, "a name that is empty, holds a zero byte or is not UTF-8"),
    }
}
