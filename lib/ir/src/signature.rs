//! What a function takes and returns, and by which convention.

use crate::{LayoutId, Type};

crate::id_types! {
    /// A [`Signature`] interned in a module: equal ids mean equal signatures.
    SigId "sig";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Convention {
    /// Our own: no callee-saved registers, and guaranteed tail calls.
    Cbx,
    /// The platform's.
    C,
}

/// How the C convention passes a parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passing {
    /// As its type. Narrow integers are zero-extended.
    Plain,
    /// A narrow integer that C sees as signed.
    SignExtended,
    /// A struct by value, classified by the ABI. The IR value is a pointer to it.
    Struct(LayoutId),
    /// A struct by value that always goes on the stack, as LLVM's `byval` does.
    OnStack(LayoutId),
    /// The first parameter points to where the result goes, as LLVM's `sret` does.
    ResultPointer,
}

/// A parameter or a result. `ty` is the type of the IR value, so `ptr` for a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    pub ty: Type,
    pub passing: Passing,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Param {
        Param { ty, passing: Passing::Plain }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub convention: Convention,
    pub params: Vec<Param>,
    pub results: Vec<Param>,
    /// How many parameters stand before `...`. Only a call's own signature lists any after it;
    /// arguments beyond `params` are passed plainly.
    pub variadic_from: Option<usize>,
}

impl Signature {
    /// The most parameters, and the most results, of a Cbx function: what the context's buffer holds.
    pub const MAX_CBX_VALUES: usize = 1024;

    /// The same for whatever takes part in a control operation, whose lowering adds some of its own.
    pub const MAX_CONTROL_VALUES: usize = Signature::MAX_CBX_VALUES - 8;

    pub fn new(convention: Convention, params: &[Type], results: &[Type]) -> Signature {
        let plain = |types: &[Type]| types.iter().map(|&ty| ty.into()).collect();
        Signature { convention, params: plain(params), results: plain(results), variadic_from: None }
    }
}
