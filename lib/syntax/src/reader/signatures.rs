//! The signatures of functions and of indirect calls.

use super::{Reader, Result, fail};
use crate::lexer::Span;
use xlower_ir::{Convention, Layout, LayoutId, Param, Passing, SigId, Signature, Type};

/// The signature being read.
pub struct WrittenSignature {
    signature: Signature,
    pub parameter_names: Vec<Option<Span>>,
}

impl Default for WrittenSignature {
    fn default() -> WrittenSignature {
        WrittenSignature { signature: Signature::new(Convention::Cbx, &[], &[]), parameter_names: Vec::new() }
    }
}

impl Reader<'_> {
    pub fn add_parameter(&mut self, name: Option<Span>, passing: Option<Span>, layout: LayoutId) -> Result {
        let param = self.param(passing, layout)?;
        self.signature.signature.params.push(param);
        self.signature.parameter_names.push(name);
        Ok(())
    }

    pub fn add_ellipsis(&mut self, token: Span) -> Result {
        let signature = &mut self.signature.signature;
        match signature.variadic_from.replace(signature.params.len()) {
            Some(_) => fail(token.loc(), "a signature has at most one `...`"),
            None => Ok(()),
        }
    }

    pub fn add_result(&mut self, passing: Option<Span>, layout: LayoutId) -> Result {
        let result = self.param(passing, layout)?;
        self.signature.signature.results.push(result);
        Ok(())
    }

    fn param(&self, keyword: Option<Span>, layout: LayoutId) -> Result<Param> {
        let scalar = match self.module.layouts.get(layout) {
            &Layout::Scalar(ty) => Some(ty),
            _ => None,
        };
        let Some(keyword) = keyword else {
            return Ok(scalar.map_or(Param { ty: Type::Ptr, passing: Passing::Struct(layout) }, Param::from));
        };
        match (self.written(keyword), scalar) {
            ("byval", _) => Ok(Param { ty: Type::Ptr, passing: Passing::OnStack(layout) }),
            ("sext", Some(ty)) => Ok(Param { ty, passing: Passing::SignExtended }),
            (_, Some(ty)) => Ok(Param { ty, passing: Passing::ResultPointer }),
            (written, None) => {
                let layout = self.module.layouts.describe(layout);
                fail(keyword.loc(), format!("`{written}` does not apply to `{layout}`"))
            }
        }
    }

    pub(super) fn finish_signature(&mut self, convention: Convention) -> SigId {
        let WrittenSignature { signature, parameter_names } = &mut self.signature;
        signature.convention = convention;
        let id = self.module.intern_signature(signature);
        signature.params.clear();
        signature.results.clear();
        signature.variadic_from = None;
        parameter_names.clear();
        id
    }
}
