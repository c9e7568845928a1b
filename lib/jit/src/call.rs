//! Calls from the host, which get traps back as errors.
//!
//! Arguments and results travel in an array of words. A *thunk* for each signature moves them to and from
//! where its convention wants them, and the runtime's `try` calls that.

#![allow(unsafe_code)]

use crate::load::{Loaded, Origin, Unit};
use crate::memory::pointer;
use crate::names::{Kind, Place};
use crate::state::State;
use crate::{Error, Jit, Result};
use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use xlower_driver::{OptLevel, Pipeline};
use xlower_ir::{Address, Convention, Level, Module, Signature, TrapCause, Type};
use xlower_runtime::host;

const MOST_VALUES: usize = 12;
type Words = [u64; MOST_VALUES];

/// A Rust type that is one value of the IR.
pub trait Scalar: Copy {
    const TYPE: Type;
    fn to_bits(self) -> u64;
    /// Only as many bits as the type has mean anything.
    fn from_bits(bits: u64) -> Self;
}

/// What a function takes or returns: `()`, one [`Scalar`], or a tuple of up to twelve.
pub trait Scalars {
    const TYPES: &[Type];
    fn write(self, words: &mut [u64]);
    fn read(words: &[u64]) -> Self;
}

macro_rules! scalars {
    ($($(<$generic:ident>)? [$rust:ty] $ty:ident |$value:ident| $to:expr, |$bits:ident| $from:expr;)*) => {$(
        impl$(<$generic>)? Scalar for $rust {
            const TYPE: Type = Type::$ty;
            fn to_bits(self) -> u64 { let $value = self; $to }
            fn from_bits($bits: u64) -> Self { $from }
        }
    )*};
    ($($rust:ty: $ty:ident),*) => { scalars! { $([$rust] $ty |value| value as u64, |bits| bits as $rust;)* } };
}

scalars!(i8: I8, u8: I8, i16: I16, u16: I16, i32: I32, u32: I32, i64: I64, isize: I64, usize: I64);
scalars! {
    [u64] I64 |value| value, |bits| bits;
    [bool] I1 |value| value.into(), |bits| bits & 1 == 1;
    [f32] F32 |value| f32::to_bits(value).into(), |bits| f32::from_bits(bits as u32);
    [f64] F64 |value| f64::to_bits(value), |bits| f64::from_bits(bits);
    <T> [*const T] Ptr |value| value.expose_provenance() as u64, |bits| pointer(bits);
    <T> [*mut T] Ptr |value| value.expose_provenance() as u64, |bits| pointer(bits);
}

impl<T: Scalar> Scalars for T {
    const TYPES: &[Type] = &[T::TYPE];

    fn write(self, words: &mut [u64]) {
        words[0] = self.to_bits();
    }

    fn read(words: &[u64]) -> T {
        T::from_bits(words[0])
    }
}

impl Scalars for () {
    const TYPES: &[Type] = &[];
    fn write(self, _: &mut [u64]) {}
    fn read(_: &[u64]) {}
}

/// Takes the members one by one, and implements each tuple on the way.
macro_rules! tuples {
    ([$($name:ident $index:tt)*]) => {};
    ([$($name:ident $index:tt)*] $next:ident $number:tt $($rest:tt)*) => {
        impl<$($name: Scalar,)* $next: Scalar> Scalars for ($($name,)* $next,) {
            const TYPES: &[Type] = &[$($name::TYPE,)* $next::TYPE];

            fn write(self, words: &mut [u64]) {
                words[..=$number].copy_from_slice(&[$(self.$index.to_bits(),)* self.$number.to_bits()]);
            }

            fn read(words: &[u64]) -> Self {
                ($($name::from_bits(words[$index]),)* $next::from_bits(words[$number]),)
            }
        }
        tuples!([$($name $index)* $next $number] $($rest)*);
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);

/// An exported function of either convention, whose signature has been checked against `Args` and `Results`.
pub struct Function<'jit, Args, Results> {
    jit: &'jit Jit,
    place: Place,
    catching: Catching,
    thunk: u64,
    types: PhantomData<fn(Args) -> Results>,
}

impl<'jit, Args: Scalars, Results: Scalars> Function<'jit, Args, Results> {
    pub(crate) fn find(jit: &'jit Jit, name: &str) -> Result<Self> {
        let can_pass = |types: &[Type]| types.len() <= MOST_VALUES && !types.contains(&Type::Ref);
        if !can_pass(Args::TYPES) || !can_pass(Results::TYPES) {
            return Err(Error::conflict(
                name,
                "cannot pass references, or more than twelve values, to the host",
            ));
        }
        let mut state = jit.state();
        let export = state
            .names
            .get(name)
            .filter(|export| !export.is_vacant())
            .ok_or_else(|| Error::undefined(name))?;
        let Kind::Function(signature) = &export.kind else {
            return Err(Error::conflict(name, "is not a function of a module"));
        };
        let are = |params: &[xlower_ir::Param], types: &[Type]| {
            params.iter().map(|param| param.ty).eq(types.iter().copied())
        };
        if !are(&signature.params, Args::TYPES)
            || !are(&signature.results, Results::TYPES)
            || signature.has_structs()
        {
            return Err(Error::conflict(name, "was defined with another signature"));
        }
        let (place, known) = (export.place.clone(), state.thunks.get(signature).map(|thunk| thunk.0));
        let thunk = match known {
            Some(thunk) => thunk,
            None => {
                let signature = signature.clone();
                state.add_thunk(signature)?
            }
        };
        let catching = Catching::new(&mut state)?;
        Ok(Function { jit, place, catching, thunk, types: PhantomData })
    }

    /// Runs the function, as it is defined at the moment.
    ///
    /// # Safety
    /// The code must do nothing that the manual leaves undefined. A trap skips every frame up to the
    /// innermost such call, so a function of the host that it calls must call back only in this way.
    pub unsafe fn call(&self, args: Args) -> Result<Results> {
        let mut words: Words = [0; MOST_VALUES];
        args.write(&mut words);
        let (target, place) = (self.place.binding().address, words.as_mut_ptr().expose_provenance() as u64);
        // SAFETY: the thunk is for this signature, and the caller vouches for the function.
        unsafe { self.catching.call(self.jit, self.thunk, [target, place]) }?;
        Ok(Results::read(&words))
    }
}

impl<Args, Results> Drop for Function<'_, Args, Results> {
    /// This may be the last caller of a function that has been removed.
    fn drop(&mut self) {
        let Place::Entry(entry) = std::mem::replace(&mut self.place, Place::Outside(0)) else { return };
        if entry.code().is_none() {
            let name = { entry }.name.clone();
            self.jit.state().forget_if_unused(&name);
        }
    }
}

impl State {
    fn add_thunk(&mut self, signature: Signature) -> Result<u64> {
        let mut module = Module::new(Level::Bir);
        let own = Signature::new(Convention::C, &[Type::Ptr, Type::Ptr], &[]);
        let thunk = xlower_builder::define(&mut module, "xlower.thunk", &own, |build| {
            let (target, words) = (build.param(0), build.param(1));
            let word = |index| Address::new(words, 8 * index);
            let args: Vec<_> = (0..)
                .zip(&signature.params)
                .map(|(index, param)| build.load(param.ty, word(index)))
                .collect();
            let results = build.call_address(target, &signature, &args);
            (0..).zip(results).for_each(|(index, result)| build.store(word(index), result));
            build.return_values(&[]);
        });
        Pipeline::default().lower_for_codegen(&mut module, OptLevel::O1);
        let (symbols, mut unit, mut loaded) =
            (module.defined_symbols(), Unit::new(module, Origin::User), Loaded::default());
        self.load(&mut unit, &symbols, &mut loaded)?;
        self.thunks.insert(signature, (unit.address(thunk), loaded));
        Ok(unit.address(thunk))
    }
}

/// The runtime's `try`.
#[derive(Clone, Copy)]
pub(crate) struct Catching(u64);

#[repr(C)]
struct Trap {
    cause: i32,
    detail: *const c_char,
}

impl Catching {
    pub fn new(state: &mut State) -> Result<Catching> {
        state.runtime_function(host::TRY).map(Catching)
    }

    /// # Safety
    /// `function` is a C function that takes these words, or fewer, and may be run.
    pub unsafe fn call(self, jit: &Jit, function: u64, [first, second]: [u64; 2]) -> Result {
        if jit.shared.threads.is_generating() {
            return Err(Error::InGenerator);
        }
        let mut trap = Trap { cause: 0, detail: std::ptr::null() };
        // SAFETY: this is the signature of `try`, and the caller vouches for the rest.
        let attempt = unsafe {
            std::mem::transmute::<*mut c_void, extern "C" fn(u64, u64, u64, &mut Trap) -> bool>(pointer(
                self.0,
            ))
        };
        if attempt(function, first, second, &mut trap) {
            return Ok(());
        }
        Err(match trap.cause {
            // SAFETY: the detail of this trap is the tag's name.
            host::NO_PROMPT => {
                Error::NoPrompt(unsafe { CStr::from_ptr(trap.detail) }.to_string_lossy().into_owned())
            }
            host::NO_CODE => jit.shared.threads.take_failure().expect("it was noted before the trap"),
            cause => Error::Trap(TrapCause::ALL[cause as usize]),
        })
    }
}
