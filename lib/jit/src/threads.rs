//! What each thread has of one JIT: its thread-local variables, and among them its context.
//!
//! Compiled code asks `__tls_get_addr` for a thread-local, as it would ask the dynamic linker. Here that is
//! [`address_of`], and what the code hands it leads to a [`Variable`].

#![allow(unsafe_code)]

use crate::memory::pointer;
use crate::{Error, lock};
use rustc_hash::FxHashSet;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_void};
use std::io;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use xlower_host::Libraries;
use xlower_runtime::context;

/// How often POSIX has an ending thread look for values to destroy.
const DESTRUCTOR_ROUNDS: u8 = 4;

pub struct Threads {
    key: libc::pthread_key_t,
    /// The address of each [`Thread`].
    records: Mutex<FxHashSet<u64>>,
    /// The numbers that globals have had, at which every context holds null.
    free_globals: Mutex<Vec<u64>>,
    /// The places in each thread's table that are free, and how many variables there have ever been.
    numbering: Mutex<(Vec<usize>, usize)>,
    /// The variable that holds a thread's context, and the code that frees one.
    pub contexts: OnceLock<(Arc<Storage>, u64)>,
    /// The runtime's code, which lasts as long as some thread may have a context to free.
    pub runtime: Mutex<Vec<Box<dyn Any + Send>>>,
}

/// Memory that each thread has one of.
pub struct Storage {
    threads: Weak<Threads>,
    key: libc::pthread_key_t,
    index: usize,
    /// Tells it from earlier ones that had its index.
    serial: usize,
    source: Source,
}

pub enum Source {
    /// It starts as a copy of the bytes at this address.
    Template {
        address: u64,
        size: usize,
        align: usize,
    },
    Library(Libraries, String),
}

/// A place in such memory.
pub struct Variable {
    pub storage: Arc<Storage>,
    pub offset: i64,
}

#[derive(Default)]
struct Thread {
    threads: Weak<Threads>,
    is_generating: Cell<bool>,
    /// Of destructors, once it is ending.
    rounds: Cell<u8>,
    /// By the index of a [`Storage`].
    instances: RefCell<Vec<Option<Instance>>>,
    /// Why a function has had no code, and the text of that for the runtime.
    failure: RefCell<Option<(Error, CString)>>,
}

struct Instance {
    serial: usize,
    address: u64,
    _bytes: Vec<u8>,
}

impl Threads {
    pub fn new() -> io::Result<Arc<Threads>> {
        let mut key = 0;
        // SAFETY: the key's values will be what `end_thread` takes.
        match unsafe { libc::pthread_key_create(&mut key, Some(end_thread)) } {
            0 => Ok(Arc::new(Threads {
                key,
                records: Mutex::default(),
                free_globals: Mutex::default(),
                numbering: Mutex::default(),
                contexts: OnceLock::new(),
                runtime: Mutex::default(),
            })),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }

    pub fn add(self: &Arc<Threads>, source: Source) -> Arc<Storage> {
        let (free, count) = &mut *lock(&self.numbering);
        *count += 1;
        let index = free.pop().unwrap_or_else(|| *count - 1);
        Arc::new(Storage { threads: Arc::downgrade(self), key: self.key, index, serial: *count, source })
    }

    /// Keeps the error for [`Threads::take_failure`] on this thread, and gives its text until then.
    pub fn note_failure(self: &Arc<Threads>, error: Error) -> *const libc::c_char {
        let text = CString::new(error.to_string().replace('\0', "")).expect("it has no NUL");
        with_thread(self.key, &Arc::downgrade(self), |thread| {
            thread.failure.borrow_mut().insert((error, text)).1.as_ptr()
        })
    }

    pub fn take_failure(self: &Arc<Threads>) -> Option<Error> {
        with_thread(self.key, &Arc::downgrade(self), |thread| Some(thread.failure.take()?.0))
    }

    /// Runs a generator, which must not unwind.
    pub fn generating<T>(self: &Arc<Threads>, generate: impl FnOnce() -> T) -> T {
        with_thread(self.key, &Arc::downgrade(self), |thread| {
            thread.is_generating.set(true);
            (generate(), thread.is_generating.set(false)).0
        })
    }

    pub fn is_generating(&self) -> bool {
        self.current().is_some_and(|thread| thread.is_generating.get())
    }

    fn current(&self) -> Option<&Thread> {
        // SAFETY: the key's value is null or a `Thread`, which lasts until this thread ends or `self` does.
        unsafe { libc::pthread_getspecific(self.key).cast::<Thread>().as_ref() }
    }

    fn context_of(&self, thread: &Thread) -> Option<u64> {
        let variable = thread.find(&self.contexts.get()?.0)?;
        // SAFETY: the variable is a pointer.
        Some(unsafe { *pointer::<u64>(variable) }).filter(|&context| context != 0)
    }

    /// Frees all that a thread has, which will run none of the JIT's code again.
    fn empty(&self, thread: &Thread) {
        if let (Some(context), Some(&(_, free_idle))) = (self.context_of(thread), self.contexts.get()) {
            // SAFETY: the code is the runtime's, which `self` has kept.
            let free_idle =
                unsafe { std::mem::transmute::<*mut c_void, extern "C" fn(u64)>(pointer(free_idle)) };
            free_idle(context);
        }
        drop((thread.instances.take(), thread.failure.take()));
    }
}

impl Drop for Threads {
    /// The empty record of another thread is never freed, since that thread may be ending at this moment.
    fn drop(&mut self) {
        // SAFETY: no code of the JIT's is running, and an ending thread can no longer get at `self`, so it
        // reads only `threads` of its record.
        unsafe {
            let own = libc::pthread_getspecific(self.key).expose_provenance() as u64;
            libc::pthread_key_delete(self.key);
            for thread in std::mem::take(&mut *lock(&self.records)) {
                self.empty(&*pointer(thread));
                if thread == own {
                    drop(Box::from_raw(pointer::<Thread>(thread)));
                }
            }
        }
    }
}

/// The word that holds a global's number, which is its place in every context.
pub struct Global {
    threads: Weak<Threads>,
    address: u64,
}

impl Global {
    /// No code can reach the word yet, and it is to outlast the result.
    pub fn new(threads: &Arc<Threads>, address: u64) -> Global {
        // SAFETY: see above. Zero leaves the choice to the runtime.
        unsafe { pointer::<u64>(address).write(lock(&threads.free_globals).pop().unwrap_or(0)) };
        Global { threads: Arc::downgrade(threads), address }
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        // SAFETY: the word is still there, and no code can reach it any more.
        let number = unsafe { pointer::<u64>(self.address).read() };
        let Some(threads) = self.threads.upgrade().filter(|_| number != 0) else { return };
        if let Some(context) = threads.current().and_then(|thread| threads.context_of(thread)) {
            // SAFETY: it is this thread's context, and the runtime has checked the number.
            unsafe { pointer::<u64>(context + context::GLOBALS as u64 + 8 * number).write(0) };
        }
        // Another thread may have left something there.
        if lock(&threads.records).len() == usize::from(threads.current().is_some()) {
            lock(&threads.free_globals).push(number);
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.threads.upgrade().inspect(|threads| lock(&threads.numbering).0.push(self.index));
    }
}

fn with_thread<T>(key: libc::pthread_key_t, threads: &Weak<Threads>, work: impl FnOnce(&Thread) -> T) -> T {
    // SAFETY: the key's value is null or a `Thread`, which lasts until this thread or the JIT ends.
    unsafe {
        let mut thread = libc::pthread_getspecific(key).cast::<Thread>();
        if thread.is_null() {
            thread = Box::into_raw(Box::new(Thread { threads: threads.clone(), ..Thread::default() }));
            let threads = threads.upgrade().expect("code runs only while its JIT is there");
            lock(&threads.records).insert(thread.expose_provenance() as u64);
            libc::pthread_setspecific(key, thread.cast());
        }
        work(&*thread)
    }
}

/// The program's own keys have destructors too, which may use thread-locals. So this waits for the last round.
unsafe extern "C" fn end_thread(record: *mut c_void) {
    // SAFETY: `with_thread` made it from a box, which only this frees while the thread is not in `Threads::drop`.
    unsafe {
        let thread = &*record.cast::<Thread>();
        let Some(threads) = thread.threads.upgrade() else { return };
        thread.rounds.set(thread.rounds.get() + 1);
        if thread.rounds.get() < DESTRUCTOR_ROUNDS {
            libc::pthread_setspecific(threads.key, record);
            return;
        }
        lock(&threads.records).remove(&(record.expose_provenance() as u64));
        threads.empty(&Box::from_raw(record.cast::<Thread>()));
    }
}

impl Thread {
    #[inline]
    fn find(&self, storage: &Storage) -> Option<u64> {
        let instances = self.instances.borrow();
        instances
            .get(storage.index)?
            .as_ref()
            .filter(|instance| instance.serial == storage.serial)
            .map(|instance| instance.address)
    }

    #[cold]
    fn instantiate(&self, storage: &Storage) -> u64 {
        let (mut bytes, mut instances) = (Vec::new(), self.instances.borrow_mut());
        let address = match &storage.source {
            Source::Library(libraries, name) => libraries.find(name).unwrap_or(0),
            &Source::Template { address, size, align } => {
                bytes = vec![0u8; size + align];
                let padding = bytes.as_ptr().align_offset(align);
                // SAFETY: the template lasts as long as the code that refers to it.
                bytes[padding..][..size]
                    .copy_from_slice(unsafe { std::slice::from_raw_parts(pointer(address), size) });
                bytes[padding..].as_mut_ptr().expose_provenance() as u64
            }
        };
        let length = instances.len().max(storage.index + 1);
        instances.resize_with(length, || None);
        instances[storage.index] = Some(Instance { serial: storage.serial, address, _bytes: bytes });
        address
    }
}

/// The calling thread's own address for a thread-local.
pub extern "C" fn address_of(variable: &&Variable) -> u64 {
    let Variable { storage, offset } = *variable;
    let find = |thread: &Thread| thread.find(storage).unwrap_or_else(|| thread.instantiate(storage));
    with_thread(storage.key, &storage.threads, find).wrapping_add_signed(*offset)
}
