//! What each thread has of one JIT: its thread-local variables, and among them its context.
//!
//! Compiled code asks `__tls_get_addr` for a thread-local, as it would ask the dynamic linker. Here that is
//! [`address_of`], and what the code hands it leads to a [`Variable`].

#![allow(unsafe_code)]

use crate::memory::pointer;
use crate::{Error, lock};
use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_void};
use std::io;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use xlower_host::Libraries;

pub struct Threads {
    key: libc::pthread_key_t,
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

struct Thread {
    threads: Arc<Threads>,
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

    /// Does now what the end of this thread would.
    pub fn forget_this_thread(&self) {
        // SAFETY: the key's value is null or what `end_thread` takes, and it is used no more.
        unsafe {
            let thread = libc::pthread_getspecific(self.key);
            if !thread.is_null() {
                libc::pthread_setspecific(self.key, std::ptr::null());
                end_thread(thread);
            }
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // SAFETY: no thread has a value for it, or that would keep this alive.
        unsafe { libc::pthread_key_delete(self.key) };
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.threads.upgrade().inspect(|threads| lock(&threads.numbering).0.push(self.index));
    }
}

fn with_thread<T>(key: libc::pthread_key_t, threads: &Weak<Threads>, work: impl FnOnce(&Thread) -> T) -> T {
    // SAFETY: the key's value is null or a `Thread`, which only this thread uses, and frees only as it ends.
    unsafe {
        let mut thread = libc::pthread_getspecific(key).cast::<Thread>();
        if thread.is_null() {
            let threads = threads.upgrade().expect("code runs only while its JIT is there");
            thread = Box::into_raw(Box::new(Thread {
                threads,
                instances: RefCell::default(),
                failure: RefCell::default(),
            }));
            libc::pthread_setspecific(key, thread.cast());
        }
        work(&*thread)
    }
}

unsafe extern "C" fn end_thread(thread: *mut c_void) {
    // SAFETY: `with_thread` made it from a box.
    let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    let Some((current, free_idle)) = thread.threads.contexts.get() else { return };
    let Some(variable) = thread.find(current) else { return };
    // SAFETY: the variable is a pointer, and the code is the runtime's, which `threads` has kept.
    unsafe {
        let free_idle = std::mem::transmute::<*mut c_void, extern "C" fn(u64)>(pointer(*free_idle));
        Some(*pointer::<u64>(variable))
            .filter(|&context| context != 0)
            .into_iter()
            .for_each(|context| free_idle(context));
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
