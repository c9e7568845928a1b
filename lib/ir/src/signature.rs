//! What a function takes and returns, and by which convention.

use crate::{LayoutId, Promises, Type, ValueType};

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

/// What a parameter or result is declared as, beyond the type of its value.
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
    /// A `ref` of this heap type. CIR only.
    Heap(ValueType),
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

impl From<ValueType> for Param {
    fn from(ty: ValueType) -> Param {
        Param { ty: ty.erased(), passing: if ty.is_heap_type() { Passing::Heap(ty) } else { Passing::Plain } }
    }
}

impl Param {
    #[inline]
    pub fn value_type(self) -> ValueType {
        if let Passing::Heap(ty) = self.passing { ty } else { self.ty.into() }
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
    /// What holds of every call: `oneshot` or `nocontrol`. CIR only.
    pub promises: Promises,
}

impl Signature {
    /// The most parameters, and the most results, of a Cbx function: what the context's buffer holds.
    pub const MAX_CBX_VALUES: usize = 1024;

    /// The same for whatever takes part in a control operation, whose lowering adds some of its own.
    pub const MAX_CONTROL_VALUES: usize = Signature::MAX_CBX_VALUES - 8;

    pub fn new(convention: Convention, params: &[Type], results: &[Type]) -> Signature {
        Signature { convention, ..Signature::cbx(params.iter().copied(), results.iter().copied()) }
    }

    pub fn cbx(
        params: impl IntoIterator<Item: Into<Param>>,
        results: impl IntoIterator<Item: Into<Param>>,
    ) -> Signature {
        Signature {
            convention: Convention::Cbx,
            params: params.into_iter().map(Into::into).collect(),
            results: results.into_iter().map(Into::into).collect(),
            variadic_from: None,
            promises: Promises::empty(),
        }
    }

    #[inline]
    pub fn param_types(&self) -> impl ExactSizeIterator<Item = ValueType> + Clone {
        self.params.iter().map(|param| param.value_type())
    }

    #[inline]
    pub fn result_types(&self) -> impl ExactSizeIterator<Item = ValueType> + Clone {
        self.results.iter().map(|result| result.value_type())
    }

    /// The words of its parameters or of its results, whichever are more. That is what the limits count.
    pub fn most_words(&self) -> usize {
        let words = |list: &[Param]| crate::object::words(list.iter().map(|param| param.ty));
        words(&self.params).max(words(&self.results))
    }

    /// Whether it takes or returns a struct by value.
    pub fn has_structs(&self) -> bool {
        self.params
            .iter()
            .chain(&self.results)
            .any(|param| matches!(param.passing, Passing::Struct(_) | Passing::OnStack(_)))
    }

    pub fn erases_like(&self, other: &Signature) -> bool {
        self == other || self.erased() == other.erased()
    }

    /// What it is in BIR.
    pub fn erased(&self) -> Signature {
        let erase = |params: &[Param]| {
            let one =
                |&param: &Param| if param.value_type().is_heap_type() { param.ty.into() } else { param };
            params.iter().map(one).collect()
        };
        Signature {
            params: erase(&self.params),
            results: erase(&self.results),
            promises: Promises::empty(),
            ..*self
        }
    }
}
