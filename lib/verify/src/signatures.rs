//! What each convention can pass and return.

use crate::{Check, require};
use xlower_ir::{Convention, Layout, Loc, Module, Param, Passing, Signature, Type};

pub fn check(module: &Module, signature: &Signature, loc: Loc) -> Check {
    if signature.convention == Convention::Cbx {
        return suits_cbx(signature, loc);
    }
    let Signature { params, results, variadic_from, .. } = signature;
    require!(
        signature.promises.is_empty(),
        loc,
        "no continuation crosses a C function, so it needs no promise"
    );
    require!(
        variadic_from.is_none_or(|fixed| fixed <= params.len()),
        loc,
        "`...` stands past the parameters"
    );
    params.iter().chain(results).try_for_each(|&param| c_can_pass(module, param, loc))?;
    result_pointer_comes_first(signature, loc)?;
    c_can_return(module, results, loc)
}

/// For the signature of a tag, a continuation, or a function that a control operation calls.
pub fn suits_control(signature: &Signature, loc: Loc) -> Check {
    let most = Signature::MAX_CONTROL_VALUES;
    let fits = signature.most_words() <= most;
    require!(fits, loc, "a control operation passes at most {most} values each way");
    suits_cbx(signature, loc)
}

fn suits_cbx(signature: &Signature, loc: Loc) -> Check {
    let Signature { params, results, variadic_from, .. } = signature;
    require!(variadic_from.is_none(), loc, "only a C signature may have `...`");
    let is_plain =
        params.iter().chain(results).all(|param| matches!(param.passing, Passing::Plain | Passing::Heap(_)));
    require!(is_plain, loc, "only a C signature may have structs by value, `sext`, `byval` or `sret`");
    let most = Signature::MAX_CBX_VALUES;
    let fits = signature.most_words() <= most;
    require!(fits, loc, "a Cbx function has at most {most} parameters, and as many results");
    Ok(())
}

fn c_can_pass(module: &Module, Param { ty, passing }: Param, loc: Loc) -> Check {
    require!(ty != Type::Ref, loc, "a C signature cannot have a `ref`, which the collector may move");
    let is_wide_struct = matches!(passing, Passing::Struct(layout)
        if module.layouts.holds(layout, Type::V256) && module.layouts.size(layout) == 32);
    require!(
        ty != Type::V256 && !is_wide_struct,
        loc,
        "how C passes a `v256` depends on the processor; pass its halves, or its address"
    );
    match passing {
        Passing::Plain | Passing::Heap(_) => {}
        Passing::SignExtended => {
            require!(ty.bits() < 32, loc, "`sext` applies to `i1`, `i8` and `i16`, not to `{ty}`")
        }
        Passing::ResultPointer => require!(ty == Type::Ptr, loc, "`sret` applies to `ptr`, not to `{ty}`"),
        Passing::Struct(layout) | Passing::OnStack(layout) => {
            require!(ty == Type::Ptr, loc, "a struct by value is held by a `ptr`, not by `{ty}`");
            let is_scalar = matches!(module.layouts.get(layout), Layout::Scalar(_));
            require!(
                !is_scalar || passing == Passing::OnStack(layout),
                loc,
                "a scalar is not passed as a struct"
            );
        }
    }
    Ok(())
}

fn result_pointer_comes_first(signature: &Signature, loc: Loc) -> Check {
    let is_sret = |param: &Param| param.passing == Passing::ResultPointer;
    let mut others = signature.params.iter().skip(1).chain(&signature.results);
    require!(!others.any(is_sret), loc, "only the first parameter may be `sret`");
    let has_both = signature.params.first().is_some_and(is_sret) && !signature.results.is_empty();
    require!(!has_both, loc, "a function with an `sret` parameter has no other result");
    Ok(())
}

fn c_can_return(module: &Module, results: &[Param], loc: Loc) -> Check {
    for result in results {
        require!(!matches!(result.passing, Passing::OnStack(_)), loc, "a result cannot be `byval`");
        let is_struct = matches!(result.passing, Passing::Struct(_));
        require!(!is_struct || results.len() == 1, loc, "a struct result must be the only result");
    }
    let floats = results.iter().filter(|result| result.ty.is_float() || result.ty.is_vector()).count();
    let most_floats = if matches!(module.target, Some((xlower_ir::Target::AArch64, _))) { 4 } else { 2 };
    let fits = floats <= most_floats && results.len() - floats <= 2;
    require!(fits, loc, "a C function returns at most two integers or pointers, and two floats");
    Ok(())
}
