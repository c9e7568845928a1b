//! Compiles modules into this process's memory, with the code generator that writes objects.
//!
//! Each exported function is reached through an [entry](entries), which is how it can be compiled late,
//! replaced or removed. What one module needs of another's memory it keeps alive, by counted references.

mod call;
mod entries;
mod error;
mod load;
mod memory;
mod names;
mod running;
mod runtime;
mod state;
mod threads;

pub use call::{Function, Scalar, Scalars};
pub use error::JitError;

use entries::Entry;
use error::JitError as Error;
use names::{Export, Kind, Place};
use state::{Adding, Pending, State};
use std::io::Write;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use threads::Threads;
use xlower_driver::{Nesting, OptLevel, Verified};
use xlower_ir::{Linkage, Signature};

type Result<T = ()> = std::result::Result<T, JitError>;

/// Why a function that is defined on demand cannot be.
pub type GeneratorError = Box<dyn std::error::Error + Send + Sync>;
type Generator = Box<dyn FnMut() -> std::result::Result<Verified, GeneratorError> + Send>;

pub struct JitOptions {
    pub opt_level: OptLevel,
    /// By default this processor. Whichever it is, the code uses nothing that this one lacks.
    pub cpu: xlower_ir::Cpu,
    pub nesting: Nesting,
    /// The most threads that compile one module.
    pub threads: NonZeroUsize,
    /// Whether exported functions can be redefined. If not, calls of them are direct and may be inlined.
    pub redefinable: bool,
    /// Gets a line for each function, in the form of the `/tmp/perf-PID.map` that Linux's `perf` reads.
    pub perf_map: Option<Box<dyn Write + Send>>,
}

impl Default for JitOptions {
    fn default() -> JitOptions {
        JitOptions {
            opt_level: OptLevel::O1,
            cpu: xlower_ir::Cpu::Native,
            nesting: Nesting::Auto,
            threads: NonZeroUsize::MIN,
            redefinable: true,
            perf_map: None,
        }
    }
}

/// A module that has been added to a [`Jit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId {
    jit: usize,
    number: u64,
}

/// Compiled modules, and the names that they share. Any thread may use it, and each has a heap of its own in it.
///
/// Dropping it frees all its code, none of which may be running.
pub struct Jit {
    shared: Arc<Shared>,
}

struct Shared {
    /// It is never locked while compiled code, or a generator, runs.
    state: Mutex<State>,
    threads: Arc<Threads>,
}

/// A panic in the compiler leaves the tables whole, since a module is entered in them last.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Jit {
    pub fn new(options: JitOptions) -> Result<Jit> {
        if !cfg!(all(target_arch = "x86_64", target_os = "linux")) {
            return Err(std::io::Error::other("the JIT runs only on Linux for x86-64").into());
        }
        let threads = Threads::new()?;
        let shared = |own: &_| Shared {
            state: Mutex::new(State::new(options, threads.clone(), std::sync::Weak::clone(own))),
            threads,
        };
        Ok(Jit { shared: Arc::new_cyclic(shared) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.shared.state)
    }

    fn add_as(&self, module: Verified, how: Adding) -> Result<ModuleId> {
        self.shared.change(|state| {
            let id = state.new_id();
            state.add(id, module, how).map(|()| id)
        })
    }

    /// Compiles a module of any level. What it only declares must have been exported by an earlier one, or
    /// [bound](Jit::bind), or be in a library. After an error, nothing has changed.
    pub fn add(&self, module: Verified) -> Result<ModuleId> {
        self.add_as(module, Adding::AtOnce)
    }

    /// The same, but each function is compiled, and what it refers to is looked up, at its first call.
    pub fn add_lazily(&self, module: Verified) -> Result<ModuleId> {
        self.add_as(module, Adding::Lazily)
    }

    /// Adds a module whose exported functions replace any of the same name and signature. Every later call
    /// gets the new code. Frames and continuations that are in the old code finish there.
    pub fn redefine(&self, module: Verified) -> Result<ModuleId> {
        self.add_as(module, Adding::Replacing)
    }

    /// Declares a function whose module `generate` gives at its first call. If that fails, so does the call,
    /// and the next one tries again. It may add modules, but can neither run nor remove any. Its module may
    /// also define other functions that are waiting for their generators.
    pub fn define_on_demand(
        &self,
        name: &str,
        signature: &Signature,
        generate: impl FnMut() -> std::result::Result<Verified, GeneratorError> + Send + 'static,
    ) -> Result<ModuleId> {
        let mut generate: Option<Generator> = Some(Box::new(generate));
        self.state().add_generator(name, signature, &mut generate)
    }

    /// Gives later modules a function or a datum of the host's, under this name.
    pub fn bind(&self, name: &str, address: *const ()) -> Result {
        let names = &mut self.state().names;
        if names.get(name).is_some_and(|export| export.kind != Kind::Host) {
            return Err(Error::conflict(name, "is defined already"));
        }
        let place = Place::Outside(address.expose_provenance() as u64);
        names.insert(name.to_owned(), Export { kind: Kind::Host, place, owner: None });
        Ok(())
    }

    /// Looks up an exported function, to call it with these Rust types.
    pub fn function<Args: Scalars, Results: Scalars>(
        &self,
        name: &str,
    ) -> Result<Function<'_, Args, Results>> {
        Function::find(self, name)
    }

    /// The address of an exported datum or function. That of a function, and so its signature, is then the same
    /// for as long as the JIT lasts.
    pub fn address(&self, name: &str) -> Result<*mut ()> {
        let State { names, published, .. } = &mut *self.state();
        match names.get(name).filter(|export| !export.is_vacant()) {
            Some(Export { kind: Kind::ThreadLocal, .. }) => Err(Error::conflict(name, "is thread-local")),
            Some(export) => {
                published.extend(export.entry().map(|entry| (entry.address(), entry.clone())));
                Ok(memory::pointer(export.place.binding().address))
            }
            None => Err(Error::undefined(name)),
        }
    }

    /// Where calls of a redefinable function go at the moment. `None` if it has yet to be compiled.
    pub fn code(&self, name: &str) -> Result<Option<*const ()>> {
        Ok(self.state().redefinable(name)?.code().map(|code| memory::pointer::<()>(code).cast_const()))
    }

    /// Sends all later calls of a redefinable function to `code`, in one atomic step. That must have its
    /// convention and signature, and last for as long as it may be called.
    pub fn redirect(&self, name: &str, code: *const ()) -> Result {
        self.shared.change(|state| {
            let entry = state.redefinable(name)?;
            state.discard_pending(&entry);
            entry.set_code(Some(code.expose_provenance() as u64));
            Ok(())
        })
    }
}

impl State {
    fn redefinable(&self, name: &str) -> Result<Arc<Entry>> {
        let export = self
            .names
            .get(name)
            .filter(|export| !export.is_vacant())
            .ok_or_else(|| Error::undefined(name))?;
        export
            .entry()
            .filter(|_| self.options.redefinable)
            .cloned()
            .ok_or_else(|| Error::conflict(name, "cannot be redefined"))
    }
}

impl Shared {
    /// Drops what `change` has discarded only once the state is unlocked.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let (outcome, _discarded) = (change(&mut state), std::mem::take(&mut state.discarded));
        drop(state);
        outcome
    }

    /// The code for an entry that had none when it was called. No other thread is doing the same for it.
    fn supply(&self, entry: &Entry) -> Result<u64> {
        let mut state = lock(&self.state);
        if let Some(code) = entry.code() {
            return Ok(code);
        }
        match state.pending.get_mut(&entry.address()) {
            None => return Err(Error::undefined(&entry.name)),
            Some(&mut (id, Pending::Function(symbol))) => {
                entry.set_code(Some(state.compile_late(id, symbol)?));
                state.pending.remove(&entry.address());
            }
            Some(&mut (id, Pending::Generated(ref mut slot))) => {
                let generate = slot.take().expect("it is running on no other thread");
                drop(state);
                self.generate(entry, id, generate)?;
            }
        }
        entry.code().ok_or_else(|| Error::undefined(&entry.name))
    }

    fn generate(&self, entry: &Entry, id: ModuleId, mut generate: Generator) -> Result {
        let exports_it = |module: &Verified| {
            let declared = module.lookup(&entry.name).map(|symbol| module.symbol(symbol));
            declared.is_some_and(|declared| declared.is_defined() && declared.linkage != Linkage::Local)
        };
        let module = match self.threads.generating(|| catch_unwind(AssertUnwindSafe(&mut generate))) {
            Ok(Ok(module)) if !exports_it(&module) => {
                Err("the module that was generated does not export it".into())
            }
            Ok(outcome) => outcome,
            Err(_) => Err("its generator has panicked".into()),
        };
        self.change(|state| match state.pending.get_mut(&entry.address()).filter(|pending| pending.0 == id) {
            Some((_, Pending::Generated(slot))) => {
                *slot = Some(generate);
                let module = module.map_err(|cause| Error::Generator { name: entry.name.clone(), cause })?;
                state.add(id, module, Adding::Supplying)
            }
            // Meanwhile the function has been redefined, or removed.
            _ => {
                state.discarded.push(Pending::Generated(Some(generate)));
                Ok(())
            }
        })
    }
}
