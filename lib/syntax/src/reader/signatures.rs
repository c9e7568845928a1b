//! The signatures of functions and of indirect calls.

use super::{Reader, Result, fail};
use crate::lexer::Span;
use xlower_ir::{Convention, Layout, LayoutId, Param, Passing, Promises, SigId, Signature, Type, ValueType};

/// The signature being read.
pub struct WrittenSignature {
    signature: Signature,
    /// The type that was read last.
    passed: Param,
    pub parameter_names: Vec<Option<Span>>,
}

impl Default for WrittenSignature {
    fn default() -> WrittenSignature {
        WrittenSignature {
            signature: Signature::new(Convention::Cbx, &[], &[]),
            passed: Type::Ptr.into(),
            parameter_names: Vec::new(),
        }
    }
}

impl Reader<'_> {
    pub fn add_parameter(&mut self, name: Option<Span>) {
        self.signature.signature.params.push(self.signature.passed);
        self.signature.parameter_names.push(name);
    }

    pub fn add_ellipsis(&mut self, token: Span) -> Result {
        let signature = &mut self.signature.signature;
        match signature.variadic_from.replace(signature.params.len()) {
            Some(_) => fail(token.loc(), "a signature has at most one `...`"),
            None => Ok(()),
        }
    }

    pub fn add_result(&mut self) {
        self.signature.signature.results.push(self.signature.passed);
    }

    pub fn pass_type(&mut self, ty: ValueType) {
        self.signature.passed = ty.into();
    }

    pub fn pass_layout(&mut self, layout: LayoutId) {
        self.signature.passed = match self.module.layouts.get(layout) {
            &Layout::Scalar(ty) => ty.into(),
            _ => Param { ty: Type::Ptr, passing: Passing::Struct(layout) },
        };
    }

    /// A struct, or in CIR a data type.
    pub fn pass_named(&mut self, name: Span) -> Result {
        if self.is_cir() && self.structs.find(self.name(name)?).is_none() {
            self.named_type(name).map(|ty| self.pass_type(ty))
        } else {
            self.named_struct(name).map(|layout| self.pass_layout(layout))
        }
    }

    pub fn pass_with_keyword(&mut self, keyword: Span, layout: LayoutId) -> Result {
        self.signature.passed = match (self.written(keyword), self.module.layouts.get(layout)) {
            ("byval", _) => Param { ty: Type::Ptr, passing: Passing::OnStack(layout) },
            ("sext", &Layout::Scalar(ty)) => Param { ty, passing: Passing::SignExtended },
            (_, &Layout::Scalar(ty)) => Param { ty, passing: Passing::ResultPointer },
            (written, _) => {
                let layout = self.module.layouts.describe(layout);
                return fail(keyword.loc(), format!("`{written}` does not apply to `{layout}`"));
            }
        };
        Ok(())
    }

    pub(super) fn finish_signature(&mut self, convention: Convention) -> SigId {
        self.finish_promising(convention, Promises::empty())
    }

    pub(super) fn finish_promising(&mut self, convention: Convention, promises: Promises) -> SigId {
        let WrittenSignature { signature, parameter_names, .. } = &mut self.signature;
        (signature.convention, signature.promises) = (convention, promises);
        let id = self.module.intern_signature(signature);
        signature.params.clear();
        signature.results.clear();
        signature.variadic_from = None;
        parameter_names.clear();
        id
    }
}
