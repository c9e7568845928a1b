//! Calls to real C, and from it. The program's declarations are trusted here, as a compiler trusts them.

#![allow(unsafe_code)]

mod interface;

pub use interface::Interfaces;

use crate::calls::by_value;
use crate::machine::{Machine, Site};
use crate::memory::raw;
use crate::stack::CActivation;
use crate::{Fault, Options, Result, Words, process, unsupported};
use interface::{is_passed, returns_its_pointer};
use libffi::low::{self, ffi_cif};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use xlower_ir::{Module, Param, Passing, Signature, Symbol, TrapCause, Type};

/// How deep C and the program may call each other, on the interpreter's own stack.
const MOST_CALLBACKS: usize = 1000;

thread_local! {
    /// The machine, while it waits for C and so is free to be called back. Otherwise null.
    static WAITING: Cell<*mut Machine> = const { Cell::new(ptr::null_mut()) };
}

/// Gives what the kernel does: a result, or an error's number negated.
pub fn system_call(args: &[u64]) -> u64 {
    // SAFETY: the program vouches for the call, and `errno` is always there.
    unsafe {
        let (errno, before) = (libc::__errno_location(), *libc::__errno_location());
        let result = libc::syscall(args[0] as i64, args[1], args[2], args[3], args[4], args[5], args[6]);
        let error = errno.replace(before);
        (if result == -1 { -i64::from(error) } else { result }) as u64
    }
}

/// A scalar as it stands in a register.
fn widen(param: Param, bits: u64) -> u64 {
    if param.passing == Passing::SignExtended { param.ty.sign_extend(bits) as u64 } else { bits }
}

#[derive(Clone, Copy)]
struct Callback {
    module: &'static Module,
    options: &'static Options,
    function: Symbol,
}

impl Machine {
    /// Lends the machine to any callback that `call` leads to.
    pub fn wait_for_c<T>(&mut self, call: impl FnOnce() -> T) -> T {
        let site = self.site;
        WAITING.set(self);
        let result = call();
        WAITING.set(ptr::null_mut());
        self.site = site;
        result
    }

    /// The signature lists every argument. `slot` is where a struct result goes.
    pub fn call_foreign(
        &mut self,
        address: u64,
        call: &Signature,
        args: &[u64],
        slot: Option<u64>,
    ) -> Result<Words> {
        let layouts = &self.module.layouts;
        let interface = self.interfaces.get(layouts, call)?;
        let mut buffers = Vec::new();
        for (&param, &bits) in call.params.iter().zip(args).filter(|&(&param, _)| is_passed(layouts, param)) {
            buffers.push(match by_value(layouts, param) {
                Some((size, _)) => self.memory.read(bits, size)?.chunks(8).map(padded_word).collect(),
                None => Words::from_slice(&[widen(param, bits)]),
            });
        }
        let mut pointers: Vec<*mut c_void> =
            buffers.iter_mut().map(|words| words.as_mut_ptr().cast()).collect();
        let struct_size =
            call.results.first().and_then(|&only| by_value(layouts, only)).map_or(0, |(size, _)| size);
        let mut returned = vec![0u128; struct_size as usize / 16 + 1];
        // SAFETY: each buffer is as large as its type in the interface, and the program vouches for the callee.
        self.wait_for_c(|| unsafe {
            let callee = std::mem::transmute::<*mut c_void, unsafe extern "C" fn()>(raw(address));
            libffi::raw::ffi_call(
                interface,
                Some(callee),
                returned.as_mut_ptr().cast(),
                pointers.as_mut_ptr(),
            );
        });
        let bytes: Vec<u8> = returned.iter().flat_map(|chunk| chunk.to_le_bytes()).collect();
        if let Some(slot) = slot {
            return self
                .memory
                .write(slot, &bytes[..struct_size as usize])
                .map(|()| Words::from_slice(&[slot]));
        }
        Ok(call
            .results
            .iter()
            .zip(bytes.chunks(8))
            .map(|(result, word)| padded_word(word) & result.ty.mask())
            .collect())
    }

    /// Gives an address at which C can call this function. One that libffi cannot describe fails only if C does.
    pub fn make_callback(&mut self, function: Symbol) -> Result<u64> {
        let layouts = &self.module.layouts;
        let interface = self.interfaces.get(layouts, self.signature_of(function));
        let interface = interface.or_else(|_| self.interfaces.get(layouts, &process::takes_nothing()))?;
        let Some((closure, code)) = low::try_closure_alloc() else {
            return Err(Fault::Trap(TrapCause::OutOfMemory));
        };
        let callback =
            Box::into_raw(Box::new(Callback { module: self.module, options: self.options, function }));
        // SAFETY: the closure, its interface and its data are never freed.
        let status = unsafe {
            libffi::raw::ffi_prep_closure_loc(
                closure,
                interface,
                Some(called_from_c),
                callback.cast(),
                code.as_mut_ptr(),
            )
        };
        assert_eq!(status, libffi::raw::ffi_status_FFI_OK, "the interface is for the default ABI");
        Ok(code.as_ptr().expose_provenance() as u64)
    }

    /// `arguments` is the address of libffi's array of pointers to them, and `result` that of its buffer.
    fn answer_c(&mut self, function: Symbol, arguments: u64, result: u64) -> Result {
        self.site = Site::Symbol(function);
        let (signature, layouts) = (self.signature_of(function), &self.module.layouts);
        self.interfaces.get(layouts, signature)?;
        if signature.variadic_from.is_some() {
            return unsupported("a call from real C to a variadic function");
        }
        if self.callbacks == MOST_CALLBACKS {
            return Err(Fault::Trap(TrapCause::StackOverflow));
        }
        let mut args = Words::from_elem(0, signature.params.len());
        let passed = args.iter_mut().zip(&signature.params).filter(|&(_, &param)| is_passed(layouts, param));
        for ((bits, &param), entry) in passed.zip((arguments..).step_by(8)) {
            *bits = self.memory.load(Type::Ptr, entry.into())?;
            if by_value(layouts, param).is_none() {
                *bits = self.memory.load(Type::I64, (*bits).into())? & param.ty.mask();
            }
        }
        self.callbacks += 1;
        let activation = CActivation { is_callback: true, result: Some(result), ..CActivation::default() };
        self.enter_c(function, signature, &args, activation)?;
        let results = self.execute()?;
        self.callbacks -= 1;
        let scalars =
            signature.results.iter().zip(results).filter(|&(&result, _)| by_value(layouts, result).is_none());
        let mut words: Words = scalars.map(|(&result, bits)| widen(result, bits)).collect();
        words.extend(returns_its_pointer(signature).then(|| args[0]));
        self.memory.write_words(result, &words)
    }
}

unsafe extern "C" fn called_from_c(
    _: *mut ffi_cif,
    result: *mut c_void,
    arguments: *mut *mut c_void,
    callback: *mut c_void,
) {
    // SAFETY: this is what `make_callback` gave to libffi.
    let Callback { module, options, function } = unsafe { *callback.cast() };
    let waiting = WAITING.replace(ptr::null_mut());
    // SAFETY: `wait_for_c` does not touch the machine while it is lent, and taking it leaves null for any other.
    let Some(machine) = (unsafe { waiting.as_mut() }) else {
        let fault = Fault::Refused(
            "the interpreter does not support calls from other threads or from signals".into(),
        );
        process::stop(options, Site::Symbol(function).blame(module, fault))
    };
    let (arguments, result) = (arguments.expose_provenance(), result.expose_provenance());
    if let Err(fault) = machine.answer_c(function, arguments as u64, result as u64) {
        process::stop(options, machine.site.blame(module, fault));
    }
    WAITING.set(waiting);
}

fn padded_word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
