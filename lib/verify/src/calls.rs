//! Checks on calls of every kind.

use crate::context::{type_list, types};
use crate::{Check, Context, fail, frames, operations, require, signatures};
use xlower_ir::{
    Attr, Convention, FunctionFlags, Inst, LayoutId, Module, Opcode, Param, Passing, Signature, Type,
    TypeClass, Value, counted,
};

pub fn check(cx: &Context, call: Inst) -> Check {
    let function = cx.function;
    let (data, mut args, loc) = (function.data(call), function.args(call), function.loc(call));
    let is_direct = matches!(data.attr, Attr::Symbol(_));
    let resumes = data.opcode.callee_type() == Type::Ref;
    require!(!(resumes && is_direct), loc, "`{}` takes a continuation, not a function", data.opcode);
    let Some(signature) = cx.module.callee_signature(data.attr) else {
        fail!(loc, "{} is data, not a function", cx.callee_name(call));
    };
    convention_matches(cx, call, signature)?;
    if let Attr::Symbol(callee) = data.attr {
        let returns_twice = cx.module.symbol(callee).function_flags().contains(FunctionFlags::RETURNS_TWICE);
        let is_safe = !returns_twice || cx.is_c_function();
        require!(is_safe, loc, "{} returns twice, so only a C function may call it", cx.callee_name(call));
    } else {
        signatures::check(cx.module, signature, loc)?;
        let Some(&callee) = args.split_off_first() else { fail!(loc, "an indirect call needs a callee") };
        cx.expect_type(loc, callee, data.opcode.callee_type(), || {
            if resumes { "a continuation" } else { "a callee" }
        })?;
    }
    if resumes || data.opcode == Opcode::Escape {
        signatures::suits_control(signature, loc)?;
    }
    if data.opcode == Opcode::CCall && !cx.is_c_function() {
        frames::arguments_suit_cbx_frame(cx, call)?;
    }
    arguments_fit(cx, call, signature, args)?;

    let comes_back = !data.opcode.is_terminator() || cx.resume_blocks(call) > 0;
    operations::results_fit(cx, call, types(if comes_back { &signature.results } else { &[] }))
}

fn convention_matches(cx: &Context, call: Inst, signature: &Signature) -> Check {
    let (opcode, loc) = (cx.function.data(call).opcode, cx.function.loc(call));
    match (opcode.convention(), signature.convention) {
        (Convention::Cbx, Convention::C) => {
            fail!(loc, "{} is a C function: call it with `ccall`", cx.callee_name(call))
        }
        (Convention::C, Convention::Cbx) => {
            fail!(loc, "`ccall` needs a C function, and {} is not declared `fun \"c\"`", cx.callee_name(call))
        }
        _ => Ok(()),
    }
}

fn arguments_fit(cx: &Context, call: Inst, signature: &Signature, args: &[Value]) -> Check {
    let (loc, listed) = (cx.function.loc(call), signature.params.len());
    let (args, extra) = match (signature.variadic_from, args.split_at_checked(listed)) {
        (None, _) => (args, &[][..]),
        (Some(_), Some(split)) => split,
        (Some(_), None) => {
            fail!(
                loc,
                "{} takes at least {}, not {}",
                cx.callee_name(call),
                counted(listed, "argument"),
                args.len()
            )
        }
    };
    cx.expect_types(loc, args, types(&signature.params), "argument", || cx.callee_name(call))?;
    for &arg in extra {
        let ty = cx.function.ty(arg);
        require!(
            TypeClass::Promoted.contains(ty) || ty == Type::V128,
            loc,
            "{} has type `{ty}`, but C passes only `i32`, `i64`, `f64`, `ptr` and `v128` through `...`",
            cx.value_name(arg)
        );
    }
    Ok(())
}

impl Context<'_> {
    /// How many edges leave the block that this call ends.
    pub fn resume_blocks(&self, call: Inst) -> usize {
        self.function.block_of(call).map_or(0, |block| self.function.edges(block).len())
    }

    /// For a well-typed call whose callee returns in this function's stead.
    pub fn may_tail_call(&self, call: Inst) -> Check {
        let loc = self.function.loc(call);
        require!(
            !self.is_c_function(),
            loc,
            "{} is a C function, so it cannot make a tail call",
            self.function_name()
        );
        let callee =
            self.module.callee_signature(self.function.data(call).attr).expect("the call is well typed");
        require!(
            self.module.are_subtypes(types(&callee.results), types(&self.signature.results)),
            loc,
            "a tail call needs equal results, but {} returns {} and {} returns {}",
            self.callee_name(call),
            type_list(self.module, types(&callee.results)),
            self.function_name(),
            type_list(self.module, types(&self.signature.results))
        );
        Ok(())
    }
}

/// The size of the structs that the signature takes and returns by value.
pub fn by_value_bytes(module: &Module, signature: &Signature) -> u64 {
    let layouts = by_value(&signature.params).chain(by_value(&signature.results));
    layouts.map(|layout| module.layouts.size(layout)).fold(0, u64::saturating_add)
}

fn by_value(params: &[Param]) -> impl Iterator<Item = LayoutId> {
    params.iter().filter_map(|param| match param.passing {
        Passing::Struct(layout) | Passing::OnStack(layout) => Some(layout),
        _ => None,
    })
}
