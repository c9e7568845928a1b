//! How the program starts and ends, which is as C's start-up code would have it.

#![allow(unsafe_code)]

use crate::machine::{Machine, Site};
use crate::memory::raw;
use crate::{Fault, Options, Result, Stop, foreign, unsupported};
use std::ffi::{CString, c_void};
use xlower_ir::{Body, Convention, Module, Signature, Type};

/// Runs the `main` of a verified module, and ends the process as the program does.
pub fn run(module: &'static Module, options: Options) -> ! {
    let (mut machine, status) = run_main(module, options);
    machine.exit(status)
}

/// The same, but if `main` returns, this flushes C's streams and gives its status. The program must leave
/// nothing for C to call later, such as a destructor.
pub fn run_and_return(module: &'static Module, options: Options) -> i32 {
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
        let main = self.module.lookup("main").filter(|&main| self.code(main).is_some());
        let Some(main) = main.filter(|&main| self.signature_of(main).convention == Convention::C) else {
            return Err(Fault::Refused("there is no `fun \"c\" @main` to run".into()));
        };
        // SAFETY: this only undoes what Rust's start-up code did.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        foreign::load_library(c"libm.so.6")?;
        self.options.libraries.iter().try_for_each(|library| foreign::load_library(library))?;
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
        let usual = Signature::new(Convention::C, &[Type::I32, Type::Ptr, Type::Ptr], &[Type::I32]);
        if !usual.params.starts_with(&signature.params)
            || signature.results.iter().any(|result| !result.ty.is_int())
        {
            return Err(Fault::Refused(
                "`@main` takes `(i32, ptr, ptr)` or fewer, and returns an integer or nothing".into(),
            ));
        }
        let args = self.arguments_for_main()?;
        Ok(self.call_foreign(address, signature, &args, None)?.first().map_or(0, |&status| status as i32))
    }

    fn arguments_for_main(&self) -> Result<[u64; 3]> {
        let arguments = &self.options.arguments;
        let strings = arguments.iter().cloned().map(CString::into_raw);
        let array = strings.chain([std::ptr::null_mut()]).collect::<Vec<_>>().leak();
        let environment =
            foreign::find_symbol("environ").map_or(Ok(0), |at| self.memory.load(Type::Ptr, at.into()))?;
        Ok([arguments.len() as u64, array.as_mut_ptr().expose_provenance() as u64, environment])
    }

    /// What the data in a section such as `.init_array` point to: by priority, then those with none.
    fn listed_functions(&mut self, section: &str) -> Result<Vec<u64>> {
        let mut lists = Vec::new();
        for (symbol, declared) in self.module.symbols() {
            let suffix = declared.section.as_deref().and_then(|name| name.strip_prefix(section));
            if let (Some(suffix), Body::Data(data)) = (suffix, &declared.body) {
                let priority = suffix.trim_start_matches('.').parse().unwrap_or(u32::MAX);
                lists.push((priority, symbol, self.module.layouts.size(data.layout)));
            }
        }
        lists.sort_unstable();
        let mut functions = Vec::new();
        for (_, symbol, size) in lists {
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
