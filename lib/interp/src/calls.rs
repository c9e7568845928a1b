//! Calls and returns, in both conventions.

use crate::machine::Machine;
use crate::stack::{CActivation, Frame, MarkerKind};
use crate::{Result, Words, undefined, unsupported};
use xlower_ir::{Attr, Convention, Function, Inst, Layouts, Param, Passing, Signature, Symbol};

/// The size and alignment of a struct that is passed by value.
pub fn by_value(layouts: &Layouts, param: Param) -> Option<(u64, u32)> {
    match param.passing {
        Passing::Struct(layout) | Passing::OnStack(layout) => {
            Some((layouts.size(layout), layouts.align(layout)))
        }
        _ => None,
    }
}

impl Machine {
    pub fn signature_of(&self, function: Symbol) -> &'static Signature {
        self.module.signature(self.module.symbol(function).signature().expect("the symbol is a function"))
    }

    pub fn call_cbx(&mut self, callee: Attr, args: &[u64]) -> Result {
        let (callee, args) = self.cbx_callee(callee, args)?;
        self.leave_if_tail_call()?;
        self.enter(callee, args)
    }

    pub fn leave_if_tail_call(&mut self) -> Result {
        if self.stack.top().edges().is_empty() { self.leave_function() } else { Ok(()) }
    }

    /// For a Cbx function that gives its results, or has another give them.
    fn leave_function(&mut self) -> Result {
        if self.stack.top().code.runs_in_place {
            return self.abort_from_handler();
        }
        self.stack.pop(&mut self.memory);
        Ok(())
    }

    /// Hands the results of a function that has been left to the call that waits for them.
    pub fn deliver(&mut self, types: &[Param], results: &[u64]) -> Result {
        // The function may have been the body or the in-place handler of any number of prompts.
        let depth = self.stack.frames().len();
        while let Some(marker) = self.stack.markers.last()
            && marker.depth == depth
            && matches!(marker.kind, MarkerKind::Prompt { .. } | MarkerKind::Handler { .. })
        {
            self.stack.unmark(&mut self.memory);
        }
        self.resume(types, results)
    }

    /// The function that a Cbx call reaches, and the arguments for it.
    pub fn cbx_callee<'a>(&self, callee: Attr, args: &'a [u64]) -> Result<(Symbol, &'a [u64])> {
        if let Attr::Symbol(callee) = callee {
            return Ok((callee, args));
        }
        match self.symbols.functions.get(&args[0]) {
            Some(&found)
                if self
                    .module
                    .callee_signature(callee)
                    .is_some_and(|call| self.signature_of(found).erases_like(call)) =>
            {
                Ok((found, &args[1..]))
            }
            Some(&found) => self.wrong_signature(found),
            None => undefined(format!("there is no Cbx function at {:#x}", args[0])),
        }
    }

    fn wrong_signature<T>(&self, callee: Symbol) -> Result<T> {
        let name = self.module.symbol(callee).name();
        undefined(format!("`@{name}` is called by another signature or convention than its own"))
    }

    pub fn enter(&mut self, function: Symbol, args: &[u64]) -> Result {
        match self.code(function) {
            Some(code) => self.stack.push(Frame::new(code, args)),
            None => self.refuse_extern_cbx(function),
        }
    }

    pub fn refuse_extern_cbx<T>(&self, function: Symbol) -> Result<T> {
        unsupported(format_args!(
            "`@{}`, a Cbx function of another module",
            self.module.symbol(function).name()
        ))
    }

    /// Gives the results back if they are for real C.
    pub fn return_values(&mut self, mut results: Words) -> Result<Option<Words>> {
        let signature = self.module.signature(self.stack.top().code.function.signature());
        if signature.convention == Convention::Cbx {
            self.leave_function()?;
            return self.deliver(&signature.results, &results).map(|()| None);
        }
        let CActivation { is_callback, result, .. } = *self.stack.c_activation();
        let returned_struct =
            signature.results.first().and_then(|&only| by_value(&self.module.layouts, only));
        if let (Some((size, _)), Some(destination)) = (returned_struct, result) {
            self.memory.copy(destination, results[0], size)?;
            results[0] = destination;
        }
        self.stack.pop(&mut self.memory);
        self.stack.unmark(&mut self.memory);
        if is_callback {
            return Ok(Some(results));
        }
        self.stack.top().finish(&results);
        Ok(None)
    }

    /// Hands values to the top frame. The verifier cannot match the types of a continuation or an `escape`.
    pub fn resume(&mut self, types: &[Param], values: &[u64]) -> Result {
        let frame = self.stack.top();
        let function = frame.code.function;
        if !function
            .results(frame.at)
            .map(|result| function.ty(result))
            .eq(types.iter().map(|param| param.ty))
        {
            let (opcode, name) =
                (function.data(frame.at).opcode, self.module.symbol(function.symbol()).name());
            return undefined(format!(
                "the `{opcode}` in `@{name}` waits for values of other types than these"
            ));
        }
        frame.finish(values);
        Ok(())
    }

    pub fn call_c(&mut self, function: &Function, inst: Inst, args: &[u64]) -> Result {
        let callee = function.data(inst).attr;
        let (address, first) = match callee {
            Attr::Symbol(callee) => (self.address_of(callee)?, 0),
            _ => (args[0], 1),
        };
        // The signature of this very call, which lists every argument.
        let mut call = self.module.callee_signature(callee).expect("a verified call has a signature").clone();
        let unlisted = &function.args(inst)[first + call.params.len()..];
        call.params.extend(unlisted.iter().map(|&value| Param::from(function.ty(value))));
        let (args, result) = (&args[first..], self.slot()?);
        match self.symbols.functions.get(&address) {
            Some(&callee) => {
                self.enter_c(callee, &call, args, CActivation { result, ..CActivation::default() })
            }
            None if self.memory.is_foreign(address) => {
                let results = self.call_foreign(address, &call, args, result)?;
                self.stack.top().finish(&results);
                Ok(())
            }
            None => undefined(format!("there is no function at {address:#x}")),
        }
    }

    pub fn enter_c(
        &mut self,
        callee: Symbol,
        call: &Signature,
        args: &[u64],
        activation: CActivation,
    ) -> Result {
        let (own, layouts) = (self.signature_of(callee), &self.module.layouts);
        if !self.may_call_as(own, call) {
            return self.wrong_signature(callee);
        }
        self.stack.mark(MarkerKind::C(Box::new(activation)));
        let fixed = own.params.len();
        let mut params = Words::from_slice(&args[..fixed]);
        for (bits, &param) in params.iter_mut().zip(&own.params) {
            if let Some((size, align)) = by_value(layouts, param) {
                let copy = self.allocate_in_c_frame(size, align)?;
                self.memory.copy(copy, std::mem::replace(bits, copy), size)?;
            }
        }
        if own.variadic_from.is_some() {
            self.stack.c_activation().variadic =
                self.lay_out_variadic(&call.params[fixed..], &args[fixed..])?;
        }
        self.enter(callee, &params)
    }

    /// As in C, a caller may ignore the results, and need not know where `...` stands.
    fn may_call_as(&self, own: &Signature, call: &Signature) -> bool {
        let passed = |params: &[Param]| -> Vec<_> {
            params.iter().map(|&param| (param.ty, by_value(&self.module.layouts, param))).collect()
        };
        let (needed, given) = (passed(&own.params), passed(&call.params));
        own.convention == Convention::C
            && (given == needed || own.variadic_from.is_some() && given.starts_with(&needed))
            && (call.results.is_empty() || passed(&call.results) == passed(&own.results))
    }

    pub fn allocate_in_c_frame(&mut self, size: u64, align: u32) -> Result<u64> {
        let address = self.allocate_on_stack(size, align)?;
        self.stack.c_activation().memory.push(address);
        Ok(address)
    }
}
