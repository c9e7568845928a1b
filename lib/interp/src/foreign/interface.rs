//! Describes signatures to libffi.
//!
//! It has no types for unions, packed structs or `byval`, so everything is put to it as what the
//! System V ABI makes of it: some integer and float words, or bytes in memory.

use crate::{Result, unsupported};
use libffi::low::{self, ffi_cif, ffi_type, type_tag, types};
use rustc_hash::FxHashMap;
use std::ptr;
use xlower_ir::{Layouts, Param, Passing, Signature, Type};
use xlower_machine::Class;

/// They are never freed, since C may hold a callback until the process ends.
#[derive(Default)]
pub struct Interfaces(FxHashMap<Signature, *mut ffi_cif>);

impl Interfaces {
    /// The signature lists every argument. Structs of no size are left out of the interface.
    pub fn get(&mut self, layouts: &Layouts, signature: &Signature) -> Result<*mut ffi_cif> {
        if let Some(&known) = self.0.get(signature) {
            return Ok(known);
        }
        let describe_all = |params: &[Param]| {
            let passed = params.iter().filter(|&&param| is_passed(layouts, param));
            passed.map(|&param| describe(layouts, param)).collect::<Result<Vec<_>>>()
        };
        let (fixed, variadic) =
            signature.params.split_at(signature.variadic_from.unwrap_or(signature.params.len()));
        let mut params = describe_all(fixed)?;
        let fixed = params.len();
        params.extend(describe_all(variadic)?);
        let result = match describe_all(&signature.results)?[..] {
            [] if returns_its_pointer(signature) => word(Class::Int),
            [] => &raw mut types::void,
            [only] => only,
            [first, second] => structure(16, 8, [first, second]),
            _ => return unsupported("more than two results to or from real C"),
        };
        let (cif, abi, count) = (Box::into_raw(Box::default()), low::ffi_abi_FFI_DEFAULT_ABI, params.len());
        let params = params.leak().as_mut_ptr();
        // SAFETY: the interface and all its types are leaked, and there are `count` parameters.
        let prepared = unsafe {
            match signature.variadic_from {
                Some(_) => low::prep_cif_var(cif, abi, fixed, count, result, params),
                None => low::prep_cif(cif, abi, count, result, params),
            }
        };
        prepared.expect("libffi takes words and structs of them");
        self.0.insert(signature.clone(), cif);
        Ok(cif)
    }
}

pub fn is_passed(layouts: &Layouts, param: Param) -> bool {
    crate::calls::by_value(layouts, param).is_none_or(|(size, _)| size > 0)
}

pub fn returns_its_pointer(signature: &Signature) -> bool {
    signature.params.first().is_some_and(|first| first.passing == Passing::ResultPointer)
}

fn describe(layouts: &Layouts, param: Param) -> Result<*mut ffi_type> {
    let (layout, pieces) = match param.passing {
        _ if param.ty.is_vector() => return unsupported("a vector to or from real C"),
        Passing::Struct(layout) if layouts.size(layout) == 16 && layouts.holds(layout, Type::V128) => {
            return unsupported("a vector to or from real C");
        }
        Passing::Struct(layout) => (layout, xlower_x64::classify(layouts, layout)),
        Passing::OnStack(layout) => (layout, None),
        _ => return Ok(word(Class::of(param.ty))),
    };
    let (size, align) = (layouts.size(layout).next_multiple_of(8), layouts.align(layout).max(8));
    if align > 16 {
        return unsupported("a struct aligned above 16 by value to or from real C");
    }
    Ok(match pieces {
        Some(pieces) => structure(size, align, pieces.iter().map(|piece| word(piece.class))),
        // A member too large for registers sends the whole to memory, whatever size that claims.
        None => structure(size, align, [structure(128, 8, [word(Class::Int)])]),
    })
}

fn word(class: Class) -> *mut ffi_type {
    if class == Class::Int { &raw mut types::uint64 } else { &raw mut types::double }
}

fn structure(size: u64, align: u32, members: impl IntoIterator<Item = *mut ffi_type>) -> *mut ffi_type {
    let elements = members.into_iter().chain([ptr::null_mut()]).collect::<Vec<_>>().leak().as_mut_ptr();
    let (size, alignment) = (size as usize, align as u16);
    Box::into_raw(Box::new(ffi_type { size, alignment, type_: type_tag::STRUCT, elements }))
}
