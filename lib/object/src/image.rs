//! Everything that goes into one object file, in no format yet.

use crate::data::{self, Bytes};
use crate::dwarf::Dwarf;
use crate::sections;
use rustc_hash::FxHashMap;
use xlower_ir::entity::PrimaryMap;
use xlower_ir::{Body, Data, Linkage, Module, Symbol, SymbolData, SymbolKind};
use xlower_machine::{CompiledFunction, Reference};

xlower_ir::id_types! {
    /// A symbol of the image. Those of its modules that have the same global name are one.
    Name "name";
    PieceId "piece";
    SectionId "section";
}

const FUNCTION_ALIGN: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Function,
    Data,
    ThreadLocal,
}

#[derive(Clone, Copy)]
pub(crate) enum Definition {
    Elsewhere,
    At(PieceId, i64),
    Common { size: u64, align: u32 },
}

pub(crate) struct NameData<'a> {
    /// `None` for an anonymous object.
    pub text: Option<&'a str>,
    /// In the first module that names it.
    pub symbol: Option<Symbol>,
    pub linkage: Linkage,
    pub hidden: bool,
    pub kind: Kind,
    pub definition: Definition,
}

pub(crate) struct Section<'a> {
    pub name: &'a str,
    pub writable: bool,
    pub executable: bool,
    pub thread_local: bool,
    /// It takes no room in the file.
    pub is_zero: bool,
}

pub(crate) enum Contents<'a> {
    /// With the index of the module whose symbols it refers to.
    Code(&'a CompiledFunction, usize),
    Data(Bytes),
}

/// One function or object.
pub(crate) struct Piece<'a> {
    pub name: Name,
    pub section: SectionId,
    pub align: u32,
    pub contents: Contents<'a>,
}

impl Piece<'_> {
    pub fn size(&self) -> u64 {
        match &self.contents {
            Contents::Code(function, _) => function.code.len() as u64,
            Contents::Data(bytes) => bytes.size,
        }
    }
}

#[derive(Default)]
pub struct Image<'a> {
    pub(crate) names: PrimaryMap<Name, NameData<'a>>,
    pub(crate) pieces: PrimaryMap<PieceId, Piece<'a>>,
    pub(crate) sections: PrimaryMap<SectionId, Section<'a>>,
    /// For each module, the name of each symbol that is defined or referred to.
    scopes: Vec<FxHashMap<Symbol, Name>>,
    globals: FxHashMap<&'a str, Name>,
    pub(crate) section_ids: FxHashMap<&'a str, SectionId>,
    pub(crate) dwarf: Option<Dwarf>,
}

/// One module, being added to an image.
pub(crate) struct Adding<'i, 'a> {
    pub image: &'i mut Image<'a>,
    pub module: &'a Module,
}

impl<'a> Image<'a> {
    /// Adds these functions of a module, and the data and aliases among `symbols`. A function
    /// that the module only declares becomes weak and hidden. Local names must not clash between modules.
    pub fn add(
        &mut self,
        module: &'a Module,
        functions: &'a [(Symbol, CompiledFunction)],
        symbols: &[Symbol],
    ) {
        self.scopes.push(FxHashMap::with_capacity_and_hasher(symbols.len(), Default::default()));
        let mut adding = Adding { image: self, module };
        for (symbol, function) in functions {
            adding.add_function(*symbol, function);
        }
        let included = || symbols.iter().map(|&symbol| (symbol, module.symbol(symbol)));
        for (symbol, declared) in included() {
            if let Body::Data(data) = &declared.body {
                let name = adding.name(symbol);
                adding.add_data(name, declared, data);
            }
        }
        for (symbol, declared) in included() {
            if let Body::Alias { target, offset } = declared.body {
                let (name, target) = (adding.name(symbol), adding.name(target));
                let piece = adding.image.piece_of(target);
                adding.image.names[name].definition = Definition::At(piece, offset);
            }
        }
    }

    pub(crate) fn last_scope(&self) -> usize {
        self.scopes.len() - 1
    }

    /// The name of a symbol that code of the module `scope` refers to.
    pub(crate) fn name_in(&self, scope: usize, symbol: Symbol) -> Name {
        self.scopes[scope][&symbol]
    }

    pub(crate) fn piece_of(&self, name: Name) -> PieceId {
        let Definition::At(piece, _) = self.names[name].definition else {
            unreachable!("the symbol is defined here")
        };
        piece
    }

    /// Each function, with the index of its module.
    pub(crate) fn functions(&self) -> impl Iterator<Item = (PieceId, &'a CompiledFunction, usize)> {
        self.pieces.iter().filter_map(|(id, piece)| match piece.contents {
            Contents::Code(function, scope) => Some((id, function, scope)),
            Contents::Data(_) => None,
        })
    }

    /// The code of a function that is defined here.
    pub(crate) fn code_of(&self, piece: PieceId) -> &'a CompiledFunction {
        let Contents::Code(function, _) = self.pieces[piece].contents else {
            unreachable!("the piece is a function")
        };
        function
    }

    /// Sections of the same name are one, with the permissions of all.
    fn section(&mut self, wanted: Section<'a>) -> SectionId {
        let id =
            *self.section_ids.entry(wanted.name).or_insert_with(|| self.sections.push(Section { ..wanted }));
        let section = &mut self.sections[id];
        section.writable |= wanted.writable;
        section.executable |= wanted.executable;
        section.is_zero &= wanted.is_zero;
        id
    }

    fn add_piece(&mut self, piece: Piece<'a>) {
        self.names[piece.name].definition = Definition::At(self.pieces.next_key(), 0);
        self.pieces.push(piece);
    }
}

impl<'a> Adding<'_, 'a> {
    pub fn name(&mut self, symbol: Symbol) -> Name {
        let Image { names, scopes, globals, .. } = &mut *self.image;
        let known = scopes.last_mut().expect("a module is being added");
        if let Some(&name) = known.get(&symbol) {
            return name;
        }
        let declared = self.module.symbol(symbol);
        let kind = match declared.kind {
            SymbolKind::Function { .. } => Kind::Function,
            _ if declared.is_thread_local() => Kind::ThreadLocal,
            _ => Kind::Data,
        };
        let (text, linkage, hidden) = (declared.name(), declared.linkage, declared.hidden);
        let mut fresh = || {
            names.push(NameData {
                text: Some(text),
                symbol: Some(symbol),
                linkage,
                hidden,
                kind,
                definition: Definition::Elsewhere,
            })
        };
        let name =
            if linkage == Linkage::Local { fresh() } else { *globals.entry(text).or_insert_with(fresh) };
        if declared.is_defined() {
            (names[name].linkage, names[name].hidden) = (linkage, hidden);
        }
        known.insert(symbol, name);
        name
    }

    fn add_function(&mut self, symbol: Symbol, function: &'a CompiledFunction) {
        let (name, declared) = (self.name(symbol), self.module.symbol(symbol));
        if !declared.is_defined() {
            (self.image.names[name].linkage, self.image.names[name].hidden) = (Linkage::Weak, true);
        }
        for relocation in &function.relocations {
            if let Reference::Symbol(symbol) = relocation.target {
                self.name(symbol);
            }
        }
        let section = declared.section.as_deref().unwrap_or(".text");
        let section = self.image.section(Section {
            name: section,
            writable: false,
            executable: true,
            thread_local: false,
            is_zero: false,
        });
        let (align, scope) = (declared.min_align.unwrap_or(1).max(FUNCTION_ALIGN), self.image.last_scope());
        self.image.add_piece(Piece { name, section, align, contents: Contents::Code(function, scope) });
    }

    /// Adds a datum, or an anonymous object within the initializer of `declared`.
    pub fn add_data(&mut self, name: Name, declared: &'a SymbolData, data: &Data) {
        let layouts = &self.module.layouts;
        let NameData { text, kind, linkage, .. } = self.image.names[name];
        let (size, align) = (
            layouts.size(data.layout),
            layouts.align(data.layout).max(text.and(declared.min_align).unwrap_or(1)),
        );
        if linkage == Linkage::Common {
            self.image.names[name].definition = Definition::Common { size: size.max(1), align };
            return;
        }
        let mut bytes = data::lay_out(self, declared, data);
        let chosen = text.and(declared.section.as_deref());
        // Distinct objects have distinct addresses, but a named section is often read as one array.
        bytes.size = bytes.size.max(chosen.is_none().into());
        let (is_constant, thread_local) =
            (matches!(declared.kind, SymbolKind::Data { constant: true, .. }), kind == Kind::ThreadLocal);
        let usual = match (thread_local, is_constant, bytes.is_zero()) {
            (true, _, true) => ".tbss",
            (true, _, false) => ".tdata",
            (_, true, _) if bytes.holds_addresses() => sections::RELOCATED_CONSTANTS,
            (_, true, _) => ".rodata",
            (_, false, true) => ".bss",
            (_, false, false) => ".data",
        };
        let section = chosen.unwrap_or(usual);
        let is_zero = bytes.is_zero() && matches!(sections::family(section), "bss" | "tbss");
        let section = self.image.section(Section {
            name: section,
            writable: usual != ".rodata",
            executable: false,
            thread_local,
            is_zero,
        });
        self.image.add_piece(Piece { name, section, align, contents: Contents::Data(bytes) });
    }

    pub fn anonymous(&mut self) -> Name {
        let linkage = Linkage::Local;
        self.image.names.push(NameData {
            text: None,
            symbol: None,
            linkage,
            hidden: false,
            kind: Kind::Data,
            definition: Definition::Elsewhere,
        })
    }
}
