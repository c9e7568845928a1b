//! The `level` line, and the declarations of symbols.

use super::{Int, Reader, Result, fail};
use crate::lexer::Span;
use xlower_ir::{
    Body, Convention, FunctionFlags, LayoutId, Level, Linkage, SigId, Symbol, SymbolKind, Target,
};

#[derive(Default)]
pub struct Declarations {
    /// What has been said about the symbol being read.
    qualifiers: Vec<Span>,
    min_align: Option<u32>,
    section: Option<String>,
    object_tag: Option<u16>,
    pub functions: Vec<Definition>,
    aliases: Vec<(Symbol, Span, i64)>,
}

/// A function whose body is still to be read.
#[derive(Clone)]
pub struct Definition {
    pub symbol: Symbol,
    pub signature: SigId,
    pub parameter_names: Vec<Option<Span>>,
    pub body: Span,
}

/// Pairs of qualifiers that exclude each other.
const CONFLICTS: [[&str; 2]; 3] = [["extern", "export"], ["extern", "common"], ["weak", "common"]];

impl Reader<'_> {
    pub fn set_level(&mut self, name: Span) -> Result {
        self.module.level = match self.written(name) {
            written if let Some(level) = Level::from_name(written) => level,
            written => return fail(name.loc(), format!("expected `cir`, `bir` or `lir`, found `{written}`")),
        };
        Ok(())
    }

    pub fn set_target(&mut self, name: Span) -> Result {
        let written = self.written(name);
        let Some(target) =
            Target::from_name(written.trim_matches('"')).filter(|&target| target != Target::Model)
        else {
            return fail(name.loc(), format!("expected `\"x86-64\"` or `\"aarch64\"`, found `{written}`"));
        };
        match self.module.target.replace((target, name.loc())) {
            Some(_) => fail(name.loc(), "the module has a target already"),
            None => Ok(()),
        }
    }

    pub fn add_qualifier(&mut self, token: Span) -> Result {
        let new = self.written(token);
        for old in self.declarations.qualifiers.iter().map(|&old| self.written(old)) {
            if old == new {
                return fail(token.loc(), format!("`{new}` is written twice"));
            }
            if CONFLICTS.contains(&[old, new]) || CONFLICTS.contains(&[new, old]) {
                return fail(token.loc(), format!("a symbol cannot be both `{old}` and `{new}`"));
            }
        }
        self.declarations.qualifiers.push(token);
        Ok(())
    }

    /// Uses up a qualifier. One that nothing takes does not apply to its declaration.
    fn take_qualifier(&mut self, word: &str) -> bool {
        let (text, qualifiers) = (self.text, &mut self.declarations.qualifiers);
        qualifiers.extract_if(.., |token| token.of(text) == word).count() > 0
    }

    pub fn set_align(&mut self, align: Int) -> Result {
        let earlier = self.declarations.min_align.replace(align.alignment()?);
        earlier.map_or(Ok(()), |_| fail(align.loc, "`align` is written twice"))
    }

    pub fn set_section(&mut self, name: Span) -> Result {
        let earlier = self.declarations.section.replace(self.name(name)?.to_owned());
        earlier.map_or(Ok(()), |_| fail(name.loc(), "`section` is written twice"))
    }

    pub fn set_object_tag(&mut self, tag: Int) -> Result {
        let earlier = self.declarations.object_tag.replace(tag.object_tag()?);
        earlier.map_or(Ok(()), |_| fail(tag.loc, "`tagged` is written twice"))
    }

    pub fn declare_function(
        &mut self,
        convention: Option<Span>,
        promise: Option<Span>,
        name: Span,
        body: Option<Span>,
    ) -> Result {
        let convention = match convention {
            None => Convention::Cbx,
            Some(string) if self.name(string)? == "c" => Convention::C,
            Some(string) => return fail(string.loc(), "unknown convention: write \"c\", or nothing for Cbx"),
        };
        let parameter_names = std::mem::take(&mut self.signature.parameter_names);
        let signature = self.finish_promising(convention, self.promise(promise)?);
        let mut flags = FunctionFlags::empty();
        flags.set(FunctionFlags::COLD, self.take_qualifier("cold"));
        flags.set(FunctionFlags::RETURNS_TWICE, self.take_qualifier("returns_twice"));
        let linkage = self.default_linkage(name, body.is_some(), "a body")?;
        let symbol = self.declare(name, SymbolKind::Function { signature, flags }, linkage, "a function")?;
        self.declarations.functions.extend(body.map(|body| Definition {
            symbol,
            signature,
            parameter_names,
            body,
        }));
        Ok(())
    }

    pub fn declare_data(&mut self, constant: bool, name: Span, layout: Option<LayoutId>) -> Result {
        let thread_local = self.take_qualifier("thread_local");
        let linkage = self.default_linkage(name, layout.is_some(), "a value")?;
        let symbol = self.declare(name, SymbolKind::Data { constant, thread_local }, linkage, "data")?;
        if let Some(layout) = layout {
            self.data.assign_literal(symbol, layout);
        }
        Ok(())
    }

    pub fn declare_tag(&mut self, name: Span) -> Result {
        let signature = self.finish_signature(Convention::Cbx);
        self.declare_unique(name, SymbolKind::Tag { signature }, "a tag")
    }

    pub fn declare_global(&mut self, name: Span) -> Result {
        self.declare_unique(name, SymbolKind::Global, "a global")
    }

    fn declare_unique(&mut self, name: Span, kind: SymbolKind, what: &str) -> Result {
        let (linkage, body) = match self.take_qualifier("extern") {
            true => (Linkage::Global, Body::External),
            false => (Linkage::Local, Body::Unique),
        };
        let symbol = self.declare(name, kind, linkage, what)?;
        self.module.symbol_mut(symbol).body = body;
        Ok(())
    }

    pub fn declare_alias(&mut self, name: Span, target: Span, offset: Option<Int>) -> Result {
        // The kind is the target's, which may be declared later.
        let kind = SymbolKind::Data { constant: false, thread_local: false };
        let symbol = self.declare(name, kind, Linkage::Local, "an alias")?;
        let offset = offset.map_or(Ok(0), |offset| offset.to("an alias's offset"))?;
        self.declarations.aliases.push((symbol, target, offset));
        Ok(())
    }

    pub(super) fn define_aliases(&mut self) -> Result {
        for (symbol, target, offset) in std::mem::take(&mut self.declarations.aliases) {
            let target = self.symbol(target)?;
            let kind = self.module.symbol(target).kind;
            let alias = self.module.symbol_mut(symbol);
            (alias.kind, alias.body) = (kind, Body::Alias { target, offset });
        }
        Ok(())
    }

    /// A symbol is either defined or `extern`.
    fn default_linkage(&mut self, name: Span, is_defined: bool, definition: &str) -> Result<Linkage> {
        let written = self.written(name);
        match (self.take_qualifier("extern"), is_defined) {
            (true, true) => {
                fail(name.loc(), format!("`{written}` is `extern`, so it cannot have {definition}"))
            }
            (false, false) => fail(
                name.loc(),
                format!("`{written}` needs {definition}, or `extern` if it is defined elsewhere"),
            ),
            (true, false) => Ok(Linkage::Global),
            (false, true) => Ok(Linkage::Local),
        }
    }

    fn declare(&mut self, token: Span, kind: SymbolKind, mut linkage: Linkage, what: &str) -> Result<Symbol> {
        let name = self.name(token)?;
        if let Some(first) = self.module.lookup(name) {
            return self.defined_twice(token, self.module.symbol(first).loc);
        }
        for (word, meaning) in
            [("export", Linkage::Global), ("weak", Linkage::Weak), ("common", Linkage::Common)]
        {
            if self.take_qualifier(word) {
                linkage = meaning;
            }
        }
        let hidden = self.take_qualifier("hidden");
        if let Some(&unused) = self.declarations.qualifiers.first() {
            return fail(unused.loc(), format!("`{}` does not apply to {what}", self.written(unused)));
        }
        let symbol = self.module.declare(name, kind, token.loc());
        let data = self.module.symbol_mut(symbol);
        (data.linkage, data.hidden) = (linkage, hidden);
        (data.min_align, data.section) =
            (self.declarations.min_align.take(), self.declarations.section.take());
        data.object_tag = self.declarations.object_tag.take();
        Ok(symbol)
    }
}
