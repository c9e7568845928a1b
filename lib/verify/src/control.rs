//! Checks on `push_prompt` and `capture_cont`.

use crate::context::{symbol_name, type_list, types};
use crate::{Check, Context, fail, operations, require, signatures};
use rustc_hash::FxHashSet;
use xlower_ir::{
    Convention, Handler, HandlerKind, Inst, Loc, PromptId, Signature, Symbol, SymbolKind, Type, Value,
};

pub fn prompt_fits(cx: &Context, inst: Inst, prompt: PromptId) -> Check {
    let (args, loc) = (cx.function.args(inst), cx.function.loc(inst));
    let Some(prompt) = cx.module.prompts.get(prompt) else { fail!(loc, "this prompt is not in the module") };
    let Some((environment, arguments)) = after_key(cx, args, loc)?.split_at_checked(prompt.environment)
    else {
        fail!(loc, "this `push_prompt` lacks its environment")
    };
    let most = Signature::MAX_CONTROL_VALUES;
    let fits =
        xlower_ir::object::words(environment.iter().chain(arguments).map(|&arg| cx.function.ty(arg))) <= most;
    require!(fits, loc, "a prompt's `with` values and its body's arguments are at most {most} together");
    let body = cbx_signature(cx, prompt.body, loc)?;
    cx.expect_types(loc, arguments, types(&body.params), "argument", || symbol_name(cx.module, prompt.body))?;
    require!(!prompt.handlers.is_empty(), loc, "a prompt needs a handler");
    let mut tags = FxHashSet::default();
    for &handler in &prompt.handlers {
        let is_new = tags.insert(handler.tag);
        require!(is_new, loc, "this prompt has two handlers for {}", symbol_name(cx.module, handler.tag));
        handler_fits(cx, handler, environment, body, loc)?;
    }
    operations::results_fit(cx, inst, types(&body.results))
}

fn handler_fits(cx: &Context, handler: Handler, environment: &[Value], body: &Signature, loc: Loc) -> Check {
    let (tag, actual) = (tag_signature(cx, handler.tag, loc)?, cbx_signature(cx, handler.function, loc)?);
    let params = || {
        let continuation = (handler.kind == HandlerKind::Capture).then_some(Type::Ref.into());
        environment
            .iter()
            .map(|&value| cx.function.value_type(value))
            .chain(continuation)
            .chain(types(&tag.params))
    };
    let results = || types(if handler.kind == HandlerKind::InPlace { &tag.results } else { &body.results });
    require!(
        params().eq(types(&actual.params)) && results().eq(types(&actual.results)),
        loc,
        "as this prompt's `{}` handler for {}, {} must take {} and return {}",
        handler.kind,
        symbol_name(cx.module, handler.tag),
        symbol_name(cx.module, handler.function),
        type_list(cx.module, params()),
        type_list(cx.module, results())
    );
    Ok(())
}

pub fn capture_fits(cx: &Context, inst: Inst, tag: Symbol) -> Check {
    let loc = cx.function.loc(inst);
    let (signature, sent) = (tag_signature(cx, tag, loc)?, after_key(cx, cx.function.args(inst), loc)?);
    cx.expect_types(loc, sent, types(&signature.params), "value", || symbol_name(cx.module, tag))?;
    operations::results_fit(cx, inst, types(&signature.results))
}

fn after_key<'a>(cx: &Context, args: &'a [Value], loc: Loc) -> Check<&'a [Value]> {
    let Some((&key, rest)) = args.split_first() else { fail!(loc, "this operation lacks its key") };
    cx.expect_type(loc, key, Type::Ref, || "a key").map(|()| rest)
}

fn tag_signature<'a>(cx: &Context<'a>, tag: Symbol, loc: Loc) -> Check<&'a Signature> {
    match cx.module.symbol(tag).kind {
        SymbolKind::Tag { signature } => Ok(cx.module.signature(signature)),
        _ => fail!(loc, "{} is not a tag", symbol_name(cx.module, tag)),
    }
}

fn cbx_signature<'a>(cx: &Context<'a>, function: Symbol, loc: Loc) -> Check<&'a Signature> {
    let signature = cx.module.symbol(function).signature().map(|id| cx.module.signature(id));
    let Some(signature) = signature.filter(|signature| signature.convention == Convention::Cbx) else {
        fail!(
            loc,
            "a prompt's body and handlers are Cbx functions, and {} is not one",
            symbol_name(cx.module, function)
        )
    };
    signatures::suits_control(signature, loc).map(|()| signature)
}
