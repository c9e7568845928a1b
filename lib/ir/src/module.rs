//! A compilation unit: symbols, and the functions and data that define them.

use crate::{
    AliasClasses, Asm, AsmId, Attr, Convention, Data, Function, HeapTypes, Layouts, Loc, Nested, NestedId,
    Opcode, Passing, Prompt, PromptId, SigId, Signature, SourceFile,
};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

crate::id_types! {
    /// A function, datum or alias, defined here or elsewhere.
    Symbol "sym";
}

crate::keyword_enum! {
    /// Which operations a module may use.
    Level {
        Cir "cir",
        Bir "bir",
        Lir "lir",
    }
}

/// Who else sees a symbol. Without a body, `Global` reads `extern` and `Weak` reads `extern weak`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Local,
    Global,
    /// A definition that another may replace, or a declaration that may stay null.
    Weak,
    /// Zeroed data that the linker merges with others of its name.
    Common,
}

bitflags::bitflags! {
    /// What a declaration says about a function beyond its signature.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FunctionFlags: u8 {
        /// Rarely called: paths that call it are laid out of the way.
        const COLD = 1;
        /// Like `setjmp`.
        const RETURNS_TWICE = 2;
        /// Made by a lowering, to lead to other code. Only debug information tells, and text does not.
        const GLUE = 4;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function {
        signature: SigId,
        flags: FunctionFlags,
    },
    Data {
        constant: bool,
        thread_local: bool,
    },
    /// What `capture_cont` sends and gets back. Its name starts with `!`. Not in LIR.
    Tag {
        signature: SigId,
    },
    /// A mutable `ref` of which each context has its own. Not in LIR.
    Global,
}

/// What defines a symbol.
#[derive(Clone, Debug)]
pub enum Body {
    /// Another object does.
    External,
    Function(Box<Function>),
    /// A tag or a global, which has nothing to it but its identity.
    Unique,
    Data(Data),
    /// Another name for a place in a function or datum defined here, whose kind it shares.
    Alias {
        target: Symbol,
        offset: i64,
    },
}

#[derive(Clone, Debug)]
pub struct SymbolData {
    name: String,
    pub loc: Loc,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    /// Not visible outside the executable or shared library that it is linked into.
    pub hidden: bool,
    /// Raises the natural alignment.
    pub min_align: Option<u32>,
    pub section: Option<String>,
    /// Makes the datum a static object, with this tag. Not in LIR.
    pub object_tag: Option<u16>,
    /// The tag or global that a lowering has made this datum of. Text does not keep it.
    pub lowered_from: Option<SymbolKind>,
    pub body: Body,
    is_removed: bool,
}

impl SymbolData {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_defined(&self) -> bool {
        !matches!(self.body, Body::External)
    }

    pub fn is_thread_local(&self) -> bool {
        matches!(self.kind, SymbolKind::Data { thread_local: true, .. })
    }

    /// Whether it surely ends up beside our code, in the same executable or shared library.
    pub fn binds_locally(&self) -> bool {
        let may_be_null = self.linkage == Linkage::Weak && !self.is_defined();
        self.linkage == Linkage::Local || (self.hidden && !may_be_null)
    }

    pub fn signature(&self) -> Option<SigId> {
        match self.kind {
            SymbolKind::Function { signature, .. } => Some(signature),
            _ => None,
        }
    }

    pub fn function_flags(&self) -> FunctionFlags {
        match self.kind {
            SymbolKind::Function { flags, .. } => flags,
            _ => FunctionFlags::empty(),
        }
    }

    pub fn function(&self) -> Option<&Function> {
        match &self.body {
            Body::Function(function) => Some(function),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Module {
    pub level: Level,
    /// The one machine that it suits, if a front end has built that one's ABI into it, and where it says so.
    pub target: Option<(Target, Loc)>,
    pub layouts: Layouts,
    pub types: HeapTypes,
    pub alias_classes: AliasClasses,
    /// One that no `fun` defines any longer may stay here, or be left without blocks.
    pub nested: PrimaryMap<NestedId, Nested>,
    pub source_files: PrimaryMap<SourceFile, String>,
    pub prompts: PrimaryMap<PromptId, Prompt>,
    pub asm_blocks: PrimaryMap<AsmId, Asm>,
    symbols: PrimaryMap<Symbol, SymbolData>,
    symbols_by_name: FxHashMap<String, Symbol>,
    signatures: PrimaryMap<SigId, Signature>,
    signature_ids: FxHashMap<Signature, SigId>,
}

crate::keyword_enum! {
    /// A machine. The real ones run Linux.
    Target {
        X86_64 "x86-64",
        AArch64 "aarch64",
        /// The textbook machine, for assembly only.
        Model "model",
    }
}

crate::keyword_enum! {
    /// Which x86-64 processors code is for. The other machines offer no choice.
    Cpu {
        /// Any: nothing newer than SSE2.
        Generic "generic",
        /// With AVX2, BMI1, BMI2, LZCNT and POPCNT.
        X86_64V3 "x86-64-v3",
        /// The one that runs the compiler.
        Native "native",
    }
}

impl Module {
    /// Refuses to take a module that was made for one real machine to another.
    pub fn check_target(&self, wanted: Target) -> Result<(), crate::Diagnostic> {
        match self.target.filter(|&(own, _)| own != wanted && wanted != Target::Model) {
            Some((own, loc)) => {
                Err(crate::Diagnostic::new(loc, format!("this module is for {own}, not for {wanted}")))
            }
            None => Ok(()),
        }
    }

    pub fn new(level: Level) -> Module {
        Module {
            level,
            target: None,
            layouts: Layouts::default(),
            types: HeapTypes::default(),
            alias_classes: AliasClasses::default(),
            nested: PrimaryMap::new(),
            source_files: PrimaryMap::new(),
            prompts: PrimaryMap::new(),
            asm_blocks: PrimaryMap::new(),
            symbols: PrimaryMap::new(),
            symbols_by_name: FxHashMap::default(),
            signatures: PrimaryMap::new(),
            signature_ids: FxHashMap::default(),
        }
    }

    /// Adds an external symbol, whose name must be new. Give it a body to define it.
    pub fn declare(&mut self, name: &str, kind: SymbolKind, loc: Loc) -> Symbol {
        let symbol = self.symbols.push(SymbolData {
            name: name.to_owned(),
            loc,
            kind,
            linkage: Linkage::Global,
            hidden: false,
            min_align: None,
            section: None,
            object_tag: None,
            lowered_from: None,
            body: Body::External,
            is_removed: false,
        });
        let previous = self.symbols_by_name.insert(name.to_owned(), symbol);
        assert!(previous.is_none(), "@{name} is declared twice");
        symbol
    }

    /// The symbol that the linker knows as `name`, declared as `kind` if it is new.
    /// A local symbol of that name is a different thing, so it is renamed.
    pub fn import(&mut self, name: &str, kind: SymbolKind) -> Symbol {
        match self.lookup(name) {
            Some(symbol) if self.symbols[symbol].linkage != Linkage::Local => return symbol,
            Some(local) => {
                let fresh = self.unused_name(name);
                self.symbols_by_name.remove(name);
                self.symbols_by_name.insert(fresh.clone(), local);
                self.symbols[local].name = fresh;
            }
            None => {}
        }
        self.declare(name, kind, Loc::default())
    }

    /// `stem`, with a number appended if a symbol has that name.
    pub fn unused_name(&self, stem: &str) -> String {
        let numbered = (self.symbols.len()..).map(|number| format!("{stem}.{number}"));
        let mut candidates = std::iter::once(stem.to_owned()).chain(numbered);
        candidates.find(|name| self.lookup(name).is_none()).expect("the candidates never end")
    }

    /// Adds a symbol that no other object sees, named after `stem`.
    pub fn declare_local(&mut self, stem: &str, kind: SymbolKind, loc: Loc) -> Symbol {
        let symbol = self.declare(&self.unused_name(stem), kind, loc);
        self.symbols[symbol].linkage = Linkage::Local;
        symbol
    }

    pub fn lookup(&self, name: &str) -> Option<Symbol> {
        self.symbols_by_name.get(name).copied()
    }

    #[inline]
    pub fn symbol(&self, symbol: Symbol) -> &SymbolData {
        &self.symbols[symbol]
    }

    #[inline]
    pub fn symbol_mut(&mut self, symbol: Symbol) -> &mut SymbolData {
        &mut self.symbols[symbol]
    }

    pub fn symbols(&self) -> impl Iterator<Item = (Symbol, &SymbolData)> {
        self.symbols.iter().filter(|(_, data)| !data.is_removed)
    }

    /// Those that this module defines.
    pub fn defined_symbols(&self) -> Vec<Symbol> {
        self.symbols().filter(|(_, data)| data.is_defined()).map(|(symbol, _)| symbol).collect()
    }

    /// One more than the largest symbol id, for sizing tables.
    pub fn symbol_limit(&self) -> usize {
        self.symbols.len()
    }

    /// Nothing that stays may refer to the symbol.
    pub fn remove(&mut self, symbol: Symbol) {
        let data = &mut self.symbols[symbol];
        (data.is_removed, data.body) = (true, Body::External);
        self.symbols_by_name.remove(&data.name);
    }

    /// The body that a call of the symbol runs, unless the linker may give it another.
    pub fn definition(&self, symbol: Symbol) -> Option<&Function> {
        self.symbols[symbol].function().filter(|_| self.symbols[symbol].linkage != Linkage::Weak)
    }

    /// The top-level functions.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.symbols.values().filter_map(SymbolData::function)
    }

    /// Moves a function's body out, leaving an empty one, so that it can change while the module is read.
    pub fn take_function(&mut self, symbol: Symbol) -> Option<Function> {
        let Body::Function(function) = &mut self.symbols[symbol].body else { return None };
        Some(function.take())
    }

    /// Makes `function` the body of its symbol.
    pub fn define_function(&mut self, function: Function) {
        let symbol = function.symbol();
        self.symbols[symbol].body = Body::Function(Box::new(function));
    }

    /// Runs `edit` on each function in turn, nested ones too.
    pub fn edit_functions(&mut self, mut edit: impl FnMut(&mut Function, &mut Module)) {
        for symbol in self.symbols.keys() {
            if let Some(mut function) = self.take_function(symbol) {
                edit(&mut function, self);
                self.define_function(function);
            }
        }
        for id in self.nested.keys() {
            if self.nested[id].function.has_blocks() {
                let mut function = self.nested[id].function.take();
                edit(&mut function, self);
                self.nested[id].function = function;
            }
        }
    }

    pub fn intern_signature(&mut self, signature: &Signature) -> SigId {
        if let Some(&id) = self.signature_ids.get(signature) {
            return id;
        }
        let id = self.signatures.push(signature.clone());
        self.signature_ids.insert(signature.clone(), id);
        id
    }

    #[inline]
    pub fn signature(&self, id: SigId) -> &Signature {
        &self.signatures[id]
    }

    /// Whether a C function returns a struct to it, which then lives in its frame.
    pub fn has_struct_results(&self, function: &Function) -> bool {
        let calls =
            function.all_insts().map(|inst| function.data(inst)).filter(|data| data.opcode == Opcode::CCall);
        let mut results = calls.filter_map(|call| self.callee_signature(call.attr)?.results.first());
        results.any(|result| matches!(result.passing, Passing::Struct(_)))
    }

    /// Whether it has memory that a callee may use, and that a tail call would take away.
    pub fn keeps_memory(&self, function: &Function) -> bool {
        self.signature(function.signature()).convention == Convention::C
            || self.has_struct_results(function)
            || function
                .all_insts()
                .any(|inst| matches!(function.data(inst).opcode, Opcode::StackSlot | Opcode::FrameSlot))
    }

    /// The signature that a call with this attribute uses; `None` if it names data, or is no call.
    #[inline]
    pub fn callee_signature(&self, attr: Attr) -> Option<&Signature> {
        match attr {
            Attr::Symbol(callee) => self.symbols[callee].signature().map(|id| self.signature(id)),
            Attr::Signature(id) => Some(self.signature(id)),
            Attr::Type(ty) => self.types.signature(ty).map(|id| self.signature(id)),
            _ => None,
        }
    }
}
