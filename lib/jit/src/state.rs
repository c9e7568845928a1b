//! All that a JIT knows, and how modules come and go.

use crate::entries::{Entries, Entry};
use crate::load::{Loaded, Origin, Unit};
use crate::memory::Arenas;
use crate::names::{Export, Kind, Place};
use crate::threads::Threads;
use crate::{Error, Generator, JitOptions, ModuleId, Result, Shared};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Arc, Weak};
use xlower_codegen::Compiler;
use xlower_driver::{OptLevel, Pipeline, Verified};
use xlower_host::Libraries;
use xlower_ir::{Body, Linkage, Module, Signature, Symbol, Target};
use xlower_object::CompiledFunction;

pub struct State {
    pub options: JitOptions,
    pub threads: Arc<Threads>,
    pub arenas: Arenas,
    pub libraries: Libraries,
    pub c_library: Libraries,
    pub names: FxHashMap<String, Export>,
    pub runtime: Option<Unit>,
    /// By signature: the code that calls such a function for the host.
    pub thunks: FxHashMap<Signature, (u64, Loaded)>,
    /// By the address of an entry that has no code yet: where that is to come from.
    pub pending: FxHashMap<u64, (ModuleId, Pending)>,
    pub modules: FxHashMap<ModuleId, Added>,
    /// By address: the entries that the host knows the address of, and so may call at any time.
    pub published: FxHashMap<u64, Arc<Entry>>,
    /// What is no longer pending. A generator is the host's, and may use the JIT as it is dropped.
    pub discarded: Vec<Pending>,
    jit: Weak<Shared>,
    compiler: Compiler,
    entries: Entries,
    module_count: u64,
}

pub enum Pending {
    Function(Symbol),
    /// It is taken out while it runs.
    Generated(Option<Generator>),
}

#[derive(Default)]
pub struct Added {
    loaded: Vec<Arc<Loaded>>,
    exports: Vec<String>,
    /// Those of its functions.
    entries: Vec<Arc<Entry>>,
    /// If some of its functions have yet to be compiled.
    unit: Option<Box<Unit>>,
    pub startup: Startup,
}

/// The lists of constructors and destructors, each by its address and size, and `main`.
#[derive(Clone)]
pub struct Startup {
    pub constructors: Vec<(u64, u64)>,
    pub destructors: Vec<(u64, u64)>,
    /// With whether it returns a status.
    pub main: std::result::Result<(u64, bool), &'static str>,
}

impl Default for Startup {
    fn default() -> Startup {
        Startup { constructors: Vec::new(), destructors: Vec::new(), main: Err("there is no module to run") }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adding {
    AtOnce,
    Lazily,
    Replacing,
    /// It comes from a generator.
    Supplying,
}

impl State {
    pub fn new(options: JitOptions, threads: Arc<Threads>, jit: Weak<Shared>) -> State {
        let c_library = Libraries::default();
        State {
            compiler: Compiler::new(xlower_x64::target_here(options.cpu)),
            options,
            threads,
            arenas: Arenas::default(),
            libraries: c_library.clone(),
            c_library,
            names: FxHashMap::default(),
            runtime: None,
            thunks: FxHashMap::default(),
            pending: FxHashMap::default(),
            modules: FxHashMap::default(),
            published: FxHashMap::default(),
            discarded: Vec::new(),
            jit,
            entries: Entries::default(),
            module_count: 0,
        }
    }

    pub fn new_id(&mut self) -> ModuleId {
        self.module_count += 1;
        ModuleId { jit: self.jit.as_ptr().addr(), number: self.module_count }
    }

    pub fn compile(
        &mut self,
        unit: &mut Unit,
        symbols: &[Symbol],
        near: &FxHashSet<Symbol>,
    ) -> Vec<(Symbol, CompiledFunction)> {
        let options = xlower_codegen::Options {
            optimize: self.options.opt_level > OptLevel::O0 || unit.origin == Origin::Runtime,
            threads: self.options.threads,
            is_near: Some(&|symbol| near.contains(&symbol)),
            ..xlower_codegen::Options::default()
        };
        self.compiler.compile(&mut unit.module, symbols, options).functions
    }

    /// Nothing changes unless all of it works.
    pub fn add(&mut self, id: ModuleId, module: Verified, how: Adding) -> Result {
        let (unit, exports) = self.lower(module)?;
        let mut arrival =
            Arrival { unit, loaded: Loaded::default(), entries: Vec::new(), exports: Vec::new() };
        for (symbol, linkage) in exports {
            let loc = arrival.unit.module.symbol(symbol).loc;
            self.export(&mut arrival, symbol, linkage, how).map_err(|error| error.at(loc))?;
        }
        let (now, later) = match how {
            Adding::Lazily => split_for_laziness(&arrival.unit.module),
            _ => (arrival.unit.module.defined_symbols(), Vec::new()),
        };
        for symbol in later {
            if arrival.unit.bindings[symbol].is_none() {
                let module = &arrival.unit.module;
                let entry = self.new_entry(module.symbol(symbol).name(), &Kind::of(module, symbol))?;
                arrival.add_entry(symbol, entry);
            }
        }
        let code = self.load(&mut arrival.unit, &now, &mut arrival.loaded)?;
        self.publish(id, arrival, code.into_iter().collect());
        Ok(())
    }

    fn export(&mut self, arrival: &mut Arrival, symbol: Symbol, linkage: Linkage, how: Adding) -> Result {
        let (declared, kind) = (arrival.unit.module.symbol(symbol), Kind::of(&arrival.unit.module, symbol));
        let entry = match self.claim(declared.name(), &kind, linkage, how)? {
            Claim::Yields(place) => {
                arrival.unit.bindings[symbol] = Some(place.binding());
                arrival.loaded.uses.push(place);
                return Ok(());
            }
            Claim::Replaces(entry) => Some(entry),
            Claim::New if self.options.redefinable && declared.signature().is_some() => {
                Some(self.new_entry(declared.name(), &kind)?)
            }
            Claim::New => None,
        };
        entry.into_iter().for_each(|entry| arrival.add_entry(symbol, entry));
        arrival.exports.push((symbol, kind));
        Ok(())
    }

    /// Makes a module that has been loaded known, and its `code` reachable. This cannot fail.
    fn publish(&mut self, id: ModuleId, arrival: Arrival, code: FxHashMap<Symbol, u64>) {
        let Arrival { unit, loaded, entries, exports } = arrival;
        let (loaded, added) = (Arc::new(loaded), self.modules.entry(id).or_default());
        let entries: FxHashMap<Symbol, Arc<Entry>> = entries.into_iter().collect();
        for (symbol, kind) in exports {
            let within = || Place::Within { address: unit.address(symbol), _memory: loaded.clone() };
            let (name, place) = (
                unit.module.symbol(symbol).name(),
                entries.get(&symbol).cloned().map_or_else(within, Place::Entry),
            );
            self.names.insert(name.to_owned(), Export { kind, place, owner: Some(id) });
            added.exports.push(name.to_owned());
        }
        let is_whole = entries.keys().all(|symbol| code.contains_key(symbol));
        for (symbol, entry) in entries {
            let earlier = match code.get(&symbol) {
                Some(_) => self.pending.remove(&entry.address()),
                None => self.pending.insert(entry.address(), (id, Pending::Function(symbol))),
            };
            self.discarded.extend(earlier.map(|(_, pending)| pending));
            entry.set_code(code.get(&symbol).copied());
            added.entries.push(entry);
        }
        added.startup = Startup::of(&unit);
        added.loaded.push(loaded);
        added.unit = (!is_whole).then(|| Box::new(unit));
    }

    /// Gives what it exports too, each with its linkage as it was written.
    fn lower(&self, module: Verified) -> Result<(Unit, Vec<(Symbol, Linkage)>)> {
        let mut module = module.into_module();
        module.check_target(Target::X86_64).map_err(|error| std::io::Error::other(error.message))?;
        xlower_driver::runtime::check_names(&module)?;
        let exported = module
            .symbols()
            .filter(|(_, declared)| declared.is_defined() && declared.linkage != Linkage::Local);
        let exports: Vec<(Symbol, Linkage)> =
            exported.map(|(symbol, declared)| (symbol, declared.linkage)).collect();
        for &(symbol, linkage) in &exports {
            // Nothing may be assumed of the body of a weak function. Common data is weak here.
            if linkage == Linkage::Common
                || self.options.redefinable && module.symbol(symbol).function().is_some()
            {
                module.symbol_mut(symbol).linkage = Linkage::Weak;
            }
        }
        Pipeline::new(self.options.nesting).lower_for_codegen(&mut module, self.options.opt_level);
        Ok((Unit::new(module, Origin::User), exports))
    }

    fn claim(&self, name: &str, kind: &Kind, linkage: Linkage, how: Adding) -> Result<Claim> {
        let Some(export) = self.names.get(name) else { return Ok(Claim::New) };
        let is_replacing = export.is_vacant() || how == Adding::Replacing && self.options.redefinable;
        let is_awaited =
            |entry: &Entry| matches!(self.pending.get(&entry.address()), Some((_, Pending::Generated(_))));
        match export.entry() {
            Some(entry) if is_replacing || how == Adding::Supplying && is_awaited(entry) => {
                kind.check_same(&export.kind, name).map(|()| Claim::Replaces(entry.clone()))
            }
            _ if linkage == Linkage::Common && !export.kind.holds(kind) => {
                Err(Error::conflict(name, "was defined with a smaller size or alignment"))
            }
            _ if linkage != Linkage::Global => {
                kind.check_use(&export.kind, name).map(|()| Claim::Yields(export.place.clone()))
            }
            _ if how == Adding::Replacing => Err(Error::conflict(name, "cannot be redefined")),
            _ => Err(Error::conflict(name, "is defined already")),
        }
    }

    fn new_entry(&mut self, name: &str, kind: &Kind) -> Result<Arc<Entry>> {
        let Kind::Function(signature) = kind else { unreachable!("only a function has an entry") };
        Ok(self.entries.add(&mut self.arenas, &self.jit, name, signature.convention)?)
    }

    /// Leaves the generator to the caller after an error.
    pub fn add_generator(
        &mut self,
        name: &str,
        signature: &Signature,
        generate: &mut Option<Generator>,
    ) -> Result<ModuleId> {
        let kind = Kind::Function(signature.erased());
        let entry = match self.claim(name, &kind, Linkage::Global, Adding::AtOnce)? {
            Claim::Replaces(entry) => entry,
            _ => self.new_entry(name, &kind)?,
        };
        let id = self.new_id();
        self.pending.insert(entry.address(), (id, Pending::Generated(generate.take())));
        self.names
            .insert(name.to_owned(), Export { kind, place: Place::Entry(entry.clone()), owner: Some(id) });
        self.modules
            .insert(id, Added { exports: vec![name.to_owned()], entries: vec![entry], ..Added::default() });
        Ok(id)
    }

    /// Compiles one function of a module that was added lazily. After an error it may be tried again.
    pub fn compile_late(&mut self, id: ModuleId, symbol: Symbol) -> Result<u64> {
        let mut unit = self.modules.get_mut(&id).and_then(|added| added.unit.take()).ok_or(Error::Removed)?;
        let (body, mut loaded) = (unit.module.symbol(symbol).body.clone(), Loaded::default());
        let outcome = self.load(&mut unit, &[symbol], &mut loaded);
        if outcome.is_err() {
            unit.module.symbol_mut(symbol).body = body;
        }
        let added = self.modules.get_mut(&id).expect("it was there");
        added.unit = Some(unit);
        let code = outcome?[0].1;
        added.loaded.push(Arc::new(loaded));
        Ok(code)
    }

    pub fn discard_pending(&mut self, entry: &Entry) {
        self.discarded.extend(self.pending.remove(&entry.address()).map(|(_, pending)| pending));
    }

    /// The name of a function stays for as long as it has callers, which a new definition serves again.
    pub fn forget_if_unused(&mut self, name: &str) {
        let is_unused = |export: &Export| {
            export.is_vacant() && export.entry().is_some_and(|entry| Arc::strong_count(entry) == 1)
        };
        if self.names.get(name).is_some_and(is_unused) {
            self.names.remove(name);
        }
    }

    pub fn remove(&mut self, id: ModuleId) -> Result {
        let added = self.modules.remove(&id).ok_or(Error::Removed)?;
        let is_replaced = |entry: &Arc<Entry>| {
            self.names.get(&entry.name).is_some_and(|export| {
                export.owner != Some(id) && export.entry().is_some_and(|own| Arc::ptr_eq(own, entry))
            })
        };
        for entry in added.entries.iter().filter(|entry| !is_replaced(entry)).collect::<Vec<_>>() {
            entry.set_code(None);
            self.discard_pending(entry);
        }
        let used = added.loaded.iter().flat_map(|loaded| &loaded.uses);
        let called: Vec<String> = used
            .filter_map(|place| if let Place::Entry(entry) = place { Some(entry.name.clone()) } else { None })
            .collect();
        let exports = { added }.exports;
        for name in &exports {
            match self.names.get_mut(name).filter(|export| export.owner == Some(id)) {
                Some(export) if export.entry().is_some() => export.owner = None,
                Some(_) => _ = self.names.remove(name),
                None => {}
            }
        }
        exports.iter().chain(&called).for_each(|name| self.forget_if_unused(name));
        Ok(())
    }
}

/// A module that is being added, of which nothing else knows yet.
struct Arrival {
    unit: Unit,
    loaded: Loaded,
    entries: Vec<(Symbol, Arc<Entry>)>,
    exports: Vec<(Symbol, Kind)>,
}

impl Arrival {
    fn add_entry(&mut self, symbol: Symbol, entry: Arc<Entry>) {
        self.unit.bindings[symbol] = Some(entry.binding());
        self.loaded.uses.push(Place::Entry(entry.clone()));
        self.entries.push((symbol, entry));
    }
}

/// What becomes of a name that a module exports.
enum Claim {
    New,
    Replaces(Arc<Entry>),
    /// It is weak, and an earlier definition stands.
    Yields(Place),
}

impl Startup {
    fn of(unit: &Unit) -> Startup {
        let listed = |section| {
            unit.module
                .listed_in(section)
                .into_iter()
                .map(|(symbol, size)| (unit.address(symbol), size))
                .collect()
        };
        let has_status = |main| {
            unit.module
                .callee_signature(xlower_ir::Attr::Symbol(main))
                .is_some_and(|it| !it.results.is_empty())
        };
        let main = unit.module.main().map(|main| (unit.address(main), has_status(main)));
        Startup { constructors: listed(".init_array"), destructors: listed(".fini_array"), main }
    }
}

/// What must be loaded at once, and the functions that can wait. Data and aliases may point into code.
fn split_for_laziness(module: &Module) -> (Vec<Symbol>, Vec<Symbol>) {
    let target = |(_, declared): (_, &xlower_ir::SymbolData)| {
        if let Body::Alias { target, .. } = declared.body { Some(target) } else { None }
    };
    let aliased: FxHashSet<Symbol> = module.symbols().filter_map(target).collect();
    module.defined_symbols().into_iter().partition(|symbol| {
        let function = module.symbol(*symbol).function();
        aliased.contains(symbol)
            || function.is_none_or(|function| function.blocks().any(|block| function.is_address_taken(block)))
    })
}
