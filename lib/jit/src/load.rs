//! Compiles some symbols of a module, links them and puts them in memory.

use crate::memory::{self, Code};
use crate::names::{Kind, Place};
use crate::state::State;
use crate::threads::{self, Global, Source, Storage, Variable};
use crate::{Error, Result};
use memmap2::MmapRaw;
use rustc_hash::{FxHashMap, FxHashSet};
use std::io::Write;
use std::sync::Arc;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Body, Linkage, Literal, Module, Symbol, SymbolKind};
use xlower_object::{Binding, Flat, Image};
use xlower_runtime::Helper;

/// Zeroed variables beyond this much of a module get mappings of their own, which may be anywhere.
const MOST_NEAR_ZEROS: u64 = 64 << 20;

/// A module of LIR, and where its symbols are so far.
pub struct Unit {
    pub module: Module,
    /// A symbol that is bound before it is loaded keeps that address: it is an entry, or another's definition.
    pub bindings: SecondaryMap<Symbol, Option<Binding>>,
    pub storage: FxHashMap<Symbol, Arc<Storage>>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    User,
    /// It is always optimized, and sees only the C library.
    Runtime,
}

/// Memory that has been loaded, and all that it refers to.
#[derive(Default)]
pub struct Loaded {
    /// They lie in `code`, and so are dropped first.
    globals: Vec<Global>,
    code: Option<Code>,
    mappings: Vec<MmapRaw>,
    variables: Vec<Arc<Variable>>,
    pub uses: Vec<Place>,
}

impl Unit {
    pub fn new(module: Module, origin: Origin) -> Unit {
        Unit { module, bindings: SecondaryMap::new(), storage: FxHashMap::default(), origin }
    }

    pub fn address(&self, symbol: Symbol) -> u64 {
        self.bindings[symbol].expect("it has been loaded").address
    }

    pub fn bind(&mut self, symbol: Symbol, address: u64) {
        self.bindings[symbol].get_or_insert(Binding { address, slot: None });
    }

    /// Gives the symbols that are left.
    fn map_large_zeros(&mut self, symbols: &[Symbol], loaded: &mut Loaded) -> Result<Vec<Symbol>> {
        let (mut near, mut mapped) = (0, FxHashMap::default());
        for &symbol in symbols {
            let declared = self.module.symbol(symbol);
            let Body::Data(data) = &declared.body else { continue };
            let is_plain = declared.kind
                == xlower_ir::SymbolKind::Data { constant: false, thread_local: false }
                && declared.section.is_none();
            let (size, align) = (self.module.layouts.size(data.layout), xlower_ir::limits::MAX_ALIGN.into());
            if is_plain && data.init == Literal::Zero && near + size > MOST_NEAR_ZEROS && size >= memory::PAGE
            {
                let mapping = memory::reserve(size + align)?;
                mapped.insert(
                    symbol,
                    (mapping.as_mut_ptr().expose_provenance() as u64).next_multiple_of(align),
                );
                loaded.mappings.push(mapping);
            } else {
                near += size;
            }
        }
        let mut left = Vec::with_capacity(symbols.len());
        for &symbol in symbols {
            let (whole, offset) = self.whole(symbol);
            match mapped.get(&whole) {
                Some(address) => self.bind(symbol, address.wrapping_add_signed(offset)),
                None => left.push(symbol),
            }
        }
        Ok(left)
    }

    /// What an alias is a place in. Any other symbol is its own.
    fn whole(&self, symbol: Symbol) -> (Symbol, i64) {
        if let Body::Alias { target, offset } = self.module.symbol(symbol).body {
            (target, offset)
        } else {
            (symbol, 0)
        }
    }
}

impl Loaded {
    /// Gives the address that stands for the variable in code.
    fn add_variable(&mut self, storage: Arc<Storage>, offset: i64) -> u64 {
        let variable = Arc::new(Variable { storage, offset });
        let address = Arc::as_ptr(&variable).expose_provenance() as u64;
        self.variables.push(variable);
        address
    }
}

impl State {
    /// Gives the address of each function's own code. After an error, the unit is of no use for those symbols.
    pub fn load(
        &mut self,
        unit: &mut Unit,
        symbols: &[Symbol],
        loaded: &mut Loaded,
    ) -> Result<Vec<(Symbol, u64)>> {
        let symbols = unit.map_large_zeros(symbols, loaded)?;
        let near: FxHashSet<Symbol> =
            symbols.iter().copied().filter(|&symbol| unit.bindings[symbol].is_none()).collect();
        let functions = self.compile(unit, &symbols, &near);
        let Unit { module, bindings, storage, origin } = unit;
        let mut image = Image::default();
        image.add(module, &functions, &symbols);
        let flat = Flat::new(&image, &xlower_x64::PLATFORM, xlower_x64::patching::trampoline)?;

        let undefined: Vec<Symbol> = flat.undefined().filter(|&symbol| bindings[symbol].is_none()).collect();
        if *origin == Origin::User {
            self.load_runtime(undefined.iter().map(|&symbol| module.symbol(symbol).name()))?;
        }
        let mut found = Vec::with_capacity(undefined.len());
        for symbol in undefined {
            let place = self
                .find(module, symbol, *origin, loaded)
                .map_err(|error| error.at(module.symbol(symbol).loc))?;
            found.push((symbol, place.binding()));
            loaded.uses.extend((!matches!(place, Place::Outside(_))).then_some(place));
        }

        let region = self.arenas.allocate(flat.extents)?;
        let (starts, mut code, mut thread_locals) = (region.starts(), Vec::new(), Vec::new());
        let mut globals = Vec::new();
        for (symbol, address, size) in flat.definitions(starts) {
            let declared = module.symbol(symbol);
            match &declared.body {
                Body::Data(data) if declared.is_thread_local() => {
                    let align =
                        module.layouts.align(data.layout).max(declared.min_align.unwrap_or(1)) as usize;
                    storage.insert(
                        symbol,
                        self.threads.add(Source::Template { address, size: size as usize, align }),
                    );
                    thread_locals.push((symbol, symbol, 0));
                }
                &Body::Alias { target, offset } if declared.is_thread_local() => {
                    thread_locals.push((symbol, target, offset))
                }
                _ => found.push((symbol, Binding { address, slot: None })),
            }
            globals.extend((declared.lowered_from == Some(SymbolKind::Global)).then_some(address));
            if declared.signature().is_some() {
                code.push((symbol, address));
                if let Some(map) = &mut self.options.perf_map {
                    map.write_all(format!("{address:x} {size:x} {}\n", declared.name()).as_bytes())?;
                }
            }
        }
        for (symbol, whole, offset) in thread_locals {
            found.push((
                symbol,
                Binding { address: loaded.add_variable(storage[&whole].clone(), offset), slot: None },
            ));
        }
        found.into_iter().for_each(|(symbol, binding)| _ = bindings[symbol].get_or_insert(binding));
        let region = region
            .fill(|memory| flat.link(memory, starts, |symbol| bindings[symbol].expect("all are bound")))?;
        loaded.code = Some(Code::register(region, flat.unwind_offset()));
        loaded.globals.extend(globals.into_iter().map(|address| Global::new(&self.threads, address)));
        Ok(code)
    }

    /// Where a symbol is that the module only declares.
    fn find(&self, module: &Module, symbol: Symbol, origin: Origin, loaded: &mut Loaded) -> Result<Place> {
        let (declared, name) = (module.symbol(symbol), module.symbol(symbol).name());
        if let Some(export) = self.names.get(name).filter(|_| origin == Origin::User) {
            // The code generator calls a helper by its own signature, whatever the module says.
            if Helper::from_name(name).is_none() {
                Kind::of(module, symbol).check_use(&export.kind, name)?;
            }
            return Ok(export.place.clone());
        }
        let libraries = if origin == Origin::User { &self.libraries } else { &self.c_library };
        let address = match self.runtime_address(name).or_else(|| libraries.find(name)) {
            _ if name == Helper::ThreadLocal.name() => threads::address_of as *const () as u64,
            None if declared.linkage != Linkage::Weak => return Err(Error::undefined(name)),
            address @ Some(_)
                if !Kind::of(module, symbol).is_of_c() && self.c_library.find(name) == address =>
            {
                return Err(Error::of_c(name));
            }
            _ if declared.is_thread_local() && !name.starts_with(xlower_runtime::PREFIX) => {
                loaded.add_variable(self.threads.add(Source::Library(libraries.clone(), name.to_owned())), 0)
            }
            address => address.unwrap_or(0),
        };
        Ok(Place::Outside(address))
    }
}
