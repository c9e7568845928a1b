//! What runs code other than by a call of one function, or may pull it away from under a call.

#![allow(unsafe_code)]

use crate::call::Catching;
use crate::memory::pointer;
use crate::{Error, Jit, ModuleId, Result, Shared, lock};
use std::ffi::{CString, OsStr, c_char, c_void};
use xlower_runtime::host;

/// The runtime's function that traps for want of code.
type NoCode = extern "C" fn(why: *const c_char, context: u64, heap_pointer: u64) -> !;

impl Jit {
    /// Has later modules look for symbols in a shared library, ahead of the process's own.
    ///
    /// # Safety
    /// This runs the library's constructors.
    pub unsafe fn load_library(&self, name: impl AsRef<OsStr>) -> Result {
        // SAFETY: the caller vouches for the library.
        unsafe { self.state().libraries.load(name.as_ref()) }
            .map_err(|message| std::io::Error::other(message).into())
    }

    /// Frees a module's code and names. A call of one of its functions is then an error, until a module
    /// defines that again. Its memory stays for as long as another module refers to its data.
    ///
    /// # Safety
    /// Nothing may run its code again, or lead to its memory otherwise: no frame, no pointer, and no closure,
    /// continuation or static object that can still be reached. Any other thread that has had such an object
    /// must have collected since. The module's own globals are cleared, but only for this thread.
    pub unsafe fn remove(&self, module: ModuleId) -> Result {
        if self.shared.threads.is_generating() {
            return Err(Error::InGenerator);
        }
        if self.shared.threads.contexts.get().is_some() {
            let mut state = self.state();
            let (catching, settle) = (Catching::new(&mut state)?, state.runtime_function(host::SETTLE)?);
            drop(state);
            // SAFETY: it is the runtime's, and made for this.
            unsafe { catching.call(self, settle, [0, 0]) }?;
        }
        self.shared.change(|state| state.remove(module))
    }

    /// Runs a module's constructors: the functions that its `.init_array` lists.
    ///
    /// # Safety
    /// As for [`crate::Function::call`].
    pub unsafe fn run_constructors(&self, module: ModuleId) -> Result {
        let (startup, catching) = (self.startup(module)?, Catching::new(&mut self.state())?);
        // SAFETY: the lists are the module's, and the caller vouches for what is in them.
        unsafe {
            listed(&startup.constructors).try_for_each(|function| catching.call(self, function, [0, 0]))
        }
    }

    /// Runs a module as a C program, which takes over the process and ends it. So does a trap.
    /// `arguments` start with the program's name. This returns only if there is no `main` to run.
    ///
    /// # Safety
    /// As for [`crate::Function::call`].
    pub unsafe fn exec(&self, module: ModuleId, arguments: &[CString]) -> Result<std::convert::Infallible> {
        let startup = self.startup(module)?;
        let (main, has_status) = startup.main.map_err(std::io::Error::other)?;
        let [count, array, environment] = xlower_host::arguments_for_main(arguments);
        xlower_host::restore_signals();
        // SAFETY: the caller vouches for the program. A C function may be given more arguments than it takes.
        unsafe {
            let callable =
                |code| std::mem::transmute::<*mut c_void, extern "C" fn(u64, u64, u64) -> i32>(pointer(code));
            for destructor in listed(&startup.destructors) {
                libc::atexit(std::mem::transmute::<*mut c_void, extern "C" fn()>(pointer(destructor)));
            }
            listed(&startup.constructors)
                .for_each(|constructor| _ = callable(constructor)(count, array, environment));
            let status = callable(main)(count, array, environment);
            libc::exit(if has_status { status } else { 0 })
        }
    }

    fn startup(&self, module: ModuleId) -> Result<crate::state::Startup> {
        Ok(self.state().modules.get(&module).ok_or(Error::Removed)?.startup.clone())
    }
}

/// # Safety
/// Each address has that many bytes.
unsafe fn listed(lists: &[(u64, u64)]) -> impl Iterator<Item = u64> {
    let words = lists.iter().flat_map(|&(start, size)| (start..start + size / 8 * 8).step_by(8));
    // SAFETY: by the caller's word.
    words.map(|word| unsafe { pointer::<u64>(word).read_unaligned() })
}

impl Shared {
    /// Gives the function that hands `error` to the host as a trap, and its first argument.
    pub(crate) fn prepare_failure(&self, error: Error) -> (NoCode, *const c_char) {
        let no_code =
            lock(&self.state).runtime_function(host::NO_CODE_TRAP).expect("there is room for the runtime");
        // SAFETY: that is its signature.
        (
            unsafe { std::mem::transmute::<*mut c_void, NoCode>(pointer(no_code)) },
            self.threads.note_failure(error),
        )
    }
}
