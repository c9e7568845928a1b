//! What a program needs of the process that it is run in: C libraries, and what C's start-up code sets up.

#![allow(unsafe_code)]

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::sync::{Arc, OnceLock};

/// Shared libraries, which are searched in order, and then the process itself and libm.
#[derive(Clone, Default)]
pub struct Libraries {
    loaded: Vec<Arc<Library>>,
    /// Loading it takes longer than many programs do, so it waits for a symbol that nothing else has.
    math: Arc<OnceLock<Option<Library>>>,
}

unsafe extern "C" {
    static environ: *const *const c_char;
    fn at_quick_exit(function: extern "C" fn()) -> c_int;
}

impl Libraries {
    /// # Safety
    /// This runs the library's constructors.
    pub unsafe fn load(&mut self, name: &OsStr) -> Result<(), String> {
        // SAFETY: the caller vouches for the library.
        let library = unsafe { Library::open(Some(name), RTLD_NOW | RTLD_LOCAL) };
        self.loaded.push(Arc::new(library.map_err(|error| format!("cannot load {error}"))?));
        Ok(())
    }

    /// For a thread-local, this is the address of the calling thread's.
    pub fn find(&self, name: &str) -> Option<u64> {
        let within = |library: &Library| {
            // SAFETY: nothing is assumed of the symbol but that it has an address.
            let symbol = unsafe { library.get::<*mut c_void>(name.as_bytes()) };
            symbol.ok().map(|symbol| symbol.into_raw())
        };
        // The C library has these only in its static part.
        let linked_in = || match name {
            "atexit" => Some(libc::atexit as *mut c_void),
            "at_quick_exit" => Some(at_quick_exit as *mut c_void),
            "pthread_atfork" => Some(libc::pthread_atfork as *mut c_void),
            _ => None,
        };
        // SAFETY: libm is part of the C library.
        let math = || self.math.get_or_init(|| unsafe { Library::new("libm.so.6") }.ok()).as_ref();
        let found = self.loaded.iter().find_map(|library| within(library));
        let found = found.or_else(linked_in).or_else(|| within(&Library::this())).or_else(|| within(math()?));
        found.filter(|address| !address.is_null()).map(|address| address.expose_provenance() as u64)
    }
}

/// Undoes what Rust's start-up code did to signals, so that a C program finds them as it expects.
pub fn restore_signals() {
    for signal in [libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: the default action is always valid.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// The count of the arguments, their array and the environment's. They last as long as the process.
pub fn arguments_for_main(arguments: &[CString]) -> [u64; 3] {
    let strings = arguments.iter().cloned().map(CString::into_raw);
    let array = strings.chain([std::ptr::null_mut()]).collect::<Vec<_>>().leak();
    // SAFETY: only the pointer is read, as C's start-up code does.
    let environment = unsafe { environ };
    [arguments.len(), array.as_mut_ptr().expose_provenance(), environment.expose_provenance()]
        .map(|word| word as u64)
}
