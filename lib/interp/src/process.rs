//! How the program starts and ends, which is as C's start-up code would have it.

#![allow(unsafe_code)]

use crate::machine::{Machine, Site};
use crate::memory::raw;
use crate::{Fault, Options, Result, Stop, unsupported};
use std::ffi::c_void;
use xlower_ir::{Convention, Module, Signature, Type};

/// Runs the `main` of a verified module, and ends the process as the program does.
///
/// # Safety
/// The program calls C and the libraries that it is given, and must do nothing there that is undefined.
pub unsafe fn run(module: &'static Module, options: Options) -> ! {
    let (mut machine, status) = run_main(module, options);
    machine.exit(status)
}

/// The same, but if `main` returns, this flushes C's streams and gives its status. The program must leave
/// nothing for C to call later, such as a destructor.
///
/// # Safety
/// As for [`run`].
pub unsafe fn run_and_return(module: &'static Module, options: Options) -> i32 {
    let (_, status) = run_main(module, options);
    flush_streams();
    status
}

fn run_main(module: &'static Module, options: Options) -> (Machine, i32) {
    let options = Box::leak(Box::new(options));
    let mut machine = Machine::new(module, options)
        .unwrap_or_else(|fault| stop(options, Site::Module.blame(module, fault)));
    match machine.start() {
        Ok(status) => (machine, status),
        Err(fault) => stop(options, machine.site.blame(module, fault)),
    }
}

fn flush_streams() {
    // SAFETY: null stands for every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Aborts as native code does, unless it is the interpreter that gives up.
pub fn stop(options: &Options, stop: Stop) -> ! {
    flush_streams();
    (options.report)(&stop);
    if !matches!(stop.fault, Fault::Refused(_)) {
        std::process::abort();
    }
    // SAFETY: it has no preconditions. Unlike `exit`, it runs no more of the program.
    unsafe { libc::_exit(1) }
}

pub fn takes_nothing() -> Signature {
    Signature::new(Convention::C, &[], &[])
}

impl Machine {
    /// Gives what `main` returns.
    fn start(&mut self) -> Result<i32> {
        if !cfg!(target_arch = "x86_64") {
            return unsupported("this processor's C convention");
        }
        let main = self.module.main().map_err(|why| Fault::Refused(why.into()))?;
        xlower_host::restore_signals();
        for library in &self.options.libraries {
            // SAFETY: the user vouches for the library, as for the program.
            unsafe { self.libraries.load(library) }.map_err(Fault::Refused)?;
        }
        self.initialize_data()?;

        for destructor in self.listed_functions(".fini_array")? {
            // SAFETY: the program vouches that it is a function, and `listed_functions` that it is not null.
            unsafe { libc::atexit(std::mem::transmute::<*mut c_void, extern "C" fn()>(raw(destructor))) };
        }
        for constructor in self.listed_functions(".init_array")? {
            self.call_foreign(constructor, &takes_nothing(), &[], None)?;
        }
        self.site = Site::Symbol(main);
        let (address, signature) = (self.address_of(main)?, self.signature_of(main));
        let args = xlower_host::arguments_for_main(&self.options.arguments);
        Ok(self.call_foreign(address, signature, &args, None)?.first().map_or(0, |&status| status as i32))
    }

    /// What the data in a section such as `.init_array` point to.
    fn listed_functions(&mut self, section: &str) -> Result<Vec<u64>> {
        let mut functions = Vec::new();
        for (symbol, size) in self.module.listed_in(section) {
            self.site = Site::Symbol(symbol);
            let list = self.address_of(symbol)?;
            for entry in (list..list + size).step_by(8) {
                match self.memory.load(Type::Ptr, entry.into())? {
                    function if self.memory.is_foreign(function) => functions.push(function),
                    other => return crate::undefined(format!("there is no C function at {other:#x}")),
                }
            }
        }
        Ok(functions)
    }

    pub fn exit(&mut self, status: i32) -> ! {
        // SAFETY: it has no preconditions. The machine stays where it is for the handlers that it runs.
        match self.wait_for_c(|| -> std::convert::Infallible { unsafe { libc::exit(status) } }) {}
    }
}
