//! What CIR adds to the shared checks, which already go by its types.

use crate::kinds::cheapest_kind;
use crate::nest::{self, Nest};
use rustc_hash::FxHashSet;
use xlower_ir::limits::{
    CIR_FIELDS, CIR_FUNCTION_VALUES, CLOSURE_VALUES, HANDLERS, NESTED_FUNCTIONS, TAGGED_FIELDS,
};
use xlower_ir::{
    Attr, Convention, Diagnostic, HandlerKind, HeapType, Inst, Loc, Module, NestedId, Opcode, Passing, Role,
    Signature, Symbol, SymbolKind, Type,
};
use xlower_verify::{Check, Context, LevelRules, fail, require, symbol_name};

/// Everything that is wrong with a CIR module.
pub fn verify(module: &Module) -> Vec<Diagnostic> {
    let rules = LevelRules { replacement, check_own_operation, cbx_return: Opcode::Return };
    let mut errors = xlower_verify::verify(module, &rules);
    if errors.is_empty() {
        let symbols = module.symbols().map(|(symbol, _)| symbol_fits(module, symbol));
        let nests = nest::roots(module).into_iter().map(|root| nest_fits(module, &Nest::new(module, root)));
        errors.extend(
            symbols.chain(nests).chain([constructors_fit(module)]).filter_map(|check| Some(*check.err()?)),
        );
        errors.sort_by_key(|error| error.loc);
    }
    errors
}

fn replacement(opcode: Opcode) -> &'static str {
    match opcode {
        Opcode::InlineAsm => "`asm`",
        Opcode::PushPrompt => "`prompt`",
        Opcode::CaptureCont => "`control`",
        Opcode::RestoreCont | Opcode::TailRestoreCont => "`resume`",
        Opcode::Escape | Opcode::ReturnDispatch | Opcode::PopFrame => "`return` or `tail_call`",
        Opcode::PushFrame | Opcode::JumpFunction => "`call` or `tail_call`",
        Opcode::BlockAddress | Opcode::JumpIndirect => "`switch`, or a tail call",
        _ => "a function in a module of that level, and call it",
    }
}

fn check_own_operation(cx: &Context, inst: Inst) -> Check {
    let (function, types) = (cx.function, &cx.module.types);
    let (data, loc, first) = (function.data(inst), function.loc(inst), function.args(inst).first().copied());
    let first_is = |what: &str, suits: &dyn Fn(HeapType) -> bool| -> Check {
        let (value, opcode) = (first.expect("the operation is well typed"), data.opcode);
        let ty = function.value_type(value);
        let (name, described) = (|| cx.value_name(value), || cx.module.describe(ty));
        require!(
            types.get(ty).is_none_or(suits),
            loc,
            "`{opcode}` needs {what}, but {} has type `{}`",
            name(),
            described()
        );
        Ok(())
    };
    match (data.opcode, data.attr) {
        (Opcode::Fun, Attr::Nested(id)) => definition_fits(cx, inst, id)?,
        (Opcode::Prompt, _) => prompt_fits(cx, inst)?,
        (Opcode::Closure, Attr::Symbol(symbol)) => closure_fits(cx, inst, symbol)?,
        (Opcode::TagOf, _) => first_is("a data type", &|ty| matches!(ty, HeapType::Data(_)))?,
        (Opcode::ArrayLength, _) => first_is("an array", &|ty| matches!(ty, HeapType::Array(_)))?,
        (Opcode::Lend, _) => first_is(
            "an array that holds no references",
            &|ty| matches!(ty, HeapType::Array(of) if of.erased() != Type::Ref),
        )?,
        (Opcode::AddressOf, Attr::Type(ty)) => require!(
            types.contents(ty).is_some_and(|held| held.erased() != Type::Ref),
            loc,
            "a variable that holds a reference has no address, since the collector must see each write to it"
        ),
        (Opcode::SetField, Attr::Member(member)) => {
            let member = types.member(member);
            let name = || member.declared.name.clone().unwrap_or_else(|| member.index.to_string());
            let constructor = &types.constructor(member.constructor).name;
            require!(member.declared.mutable, loc, "the field `{}` of `${constructor}` is not `mut`", name());
        }
        (opcode, Attr::Type(_)) if opcode.is_call() => within_limit(
            cx.module.callee_signature(data.attr).expect("it is well typed"),
            CLOSURE_VALUES,
            loc,
        )?,
        _ => {}
    }
    let continuations = cx.resume_blocks(inst);
    if data.opcode.out_of_tail_position().is_some() {
        require!(continuations == 0, loc, "`{}` never comes back, so it has no continuation", data.opcode);
        return cx.may_tail_call(inst);
    }
    require!(
        !data.opcode.is_terminator() || continuations == 1,
        loc,
        "`{}` needs one continuation",
        data.opcode
    );
    Ok(())
}

fn within_limit(signature: &Signature, most: usize, loc: Loc) -> Check {
    let fits = signature.most_words() <= most;
    require!(fits, loc, "in CIR this takes at most {most} values, and gives as many");
    Ok(())
}

fn definition_fits(cx: &Context, definition: Inst, id: NestedId) -> Check {
    let (loc, operands) = (cx.function.loc(definition), cx.function.args(definition));
    let Some(nested) =
        cx.module.nested.get(id).map(|nested| &nested.function).filter(|nested| nested.has_blocks())
    else {
        fail!(loc, "this `fun` has no body")
    };
    let signature = cx.module.signature(nested.signature());
    let is_plain = signature
        .params
        .iter()
        .chain(&signature.results)
        .all(|param| matches!(param.passing, Passing::Plain | Passing::Heap(_)));
    let is_cbx = signature.convention == Convention::Cbx && signature.variadic_from.is_none();
    require!(
        is_plain && is_cbx,
        loc,
        "only a C signature may have `...`, structs by value, `sext`, `byval` or `sret`"
    );
    // A handler takes what its tag sends, and gives what its prompt's body does.
    if !matches!(cx.module.nested[id].role, Role::Handler { .. }) {
        within_limit(signature, CLOSURE_VALUES, loc)?;
    }
    let ty = cx.module.types.get(cx.function.value_type(cx.function.result(definition)));
    require!(
        ty == Some(HeapType::Closure(nested.signature())),
        loc,
        "this `fun` gives a closure of another type"
    );
    let captures = nested.params(nested.entry()).get(signature.params.len()..).unwrap_or_default();
    let is_same = |(&operand, &capture)| match cx.function.bits(operand) {
        Some(_) => cx.module.fits(cx.function, operand, nested.value_type(capture)),
        None => cx.function.value_type(operand) == nested.value_type(capture),
    };
    let agree = operands.len() == captures.len() && operands.iter().zip(captures).all(is_same);
    require!(agree, loc, "the operands of this `fun` are not what its body captures");
    Ok(())
}

fn closure_fits(cx: &Context, inst: Inst, symbol: Symbol) -> Check {
    let loc = cx.function.loc(inst);
    let Some(id) = cx
        .module
        .symbol(symbol)
        .signature()
        .filter(|&id| cx.module.signature(id).convention == Convention::Cbx)
    else {
        fail!(loc, "`closure` needs a Cbx function, and {} is not one", symbol_name(cx.module, symbol))
    };
    let ty = cx.module.types.get(cx.function.value_type(cx.function.result(inst)));
    require!(
        ty == Some(HeapType::Closure(id)) && cx.function.args(inst).is_empty(),
        loc,
        "`closure` takes only a function"
    );
    within_limit(cx.module.signature(id), CLOSURE_VALUES, loc)
}

fn prompt_fits(cx: &Context, prompt: Inst) -> Check {
    let (module, function, loc) = (cx.module, cx.function, cx.function.loc(prompt));
    let part = |&value| {
        Some((module.nested.get(function.nested(function.def_inst(value)?)?)?, function.def_inst(value)?))
    };
    let Some((&key, parts)) = function.args(prompt).split_first() else {
        fail!(loc, "this `prompt` lacks its key")
    };
    cx.expect_type(loc, key, Type::Ref, || "a key")?;
    let parts: Option<Vec<_>> = parts.iter().map(part).collect();
    let Some([(body, _), handlers @ ..]) = parts.as_deref() else {
        fail!(loc, "this `prompt` lacks its body")
    };
    require!((1..=HANDLERS).contains(&handlers.len()), loc, "a prompt has from 1 to {HANDLERS} handlers");
    let answer = module.signature(body.function.signature());
    let gives_answer =
        function.results(prompt).map(|result| function.value_type(result)).eq(answer.result_types());
    require!(
        matches!(body.role, Role::Body { .. }) && answer.params.is_empty() && gives_answer,
        loc,
        "this `prompt` and its body disagree"
    );

    let mut tags = FxHashSet::default();
    for &(handler, definition) in handlers {
        let (loc, own) = (function.loc(definition), module.signature(handler.function.signature()));
        let Role::Handler { tag, kind } = handler.role else { fail!(loc, "this is not a handler") };
        let name = || symbol_name(module, tag);
        require!(tags.insert(tag), loc, "this prompt has two handlers for {}", name());
        let SymbolKind::Tag { signature } = module.symbol(tag).kind else {
            fail!(loc, "{} is not a tag", name())
        };
        let exchange = module.signature(signature);
        let resumes = |continuation: &xlower_ir::Param| match module.types.get(continuation.value_type()) {
            Some(HeapType::Continuation(id)) => {
                *module.signature(id) == Signature::cbx(exchange.result_types(), answer.result_types())
            }
            _ => false,
        };
        let takes_what_is_sent =
            own.params.split_first().is_some_and(|(first, sent)| resumes(first) && sent == exchange.params);
        require!(
            takes_what_is_sent && own.results == answer.results,
            loc,
            "this handler does not suit {} and the answer",
            name()
        );
        if let (Some(written), (needed, Some(used))) = (kind, cheapest_kind(&handler.function)) {
            let rule = if written == HandlerKind::Abort {
                "cannot mention its continuation"
            } else {
                "can only resume its continuation, in tail position"
            };
            require!(written >= needed, used, "an `{written}` handler {rule}");
        }
    }
    Ok(())
}

fn symbol_fits(module: &Module, symbol: Symbol) -> Check {
    let data = module.symbol(symbol);
    match data.kind {
        SymbolKind::Tag { signature } => within_limit(module.signature(signature), CLOSURE_VALUES, data.loc),
        SymbolKind::Function { signature, .. }
            if module.signature(signature).convention == Convention::Cbx =>
        {
            within_limit(module.signature(signature), CIR_FUNCTION_VALUES, data.loc)
        }
        _ => Ok(()),
    }
}

fn constructors_fit(module: &Module) -> Check {
    for (id, constructor) in module.types.constructors() {
        let (most, which) =
            if constructor.tag == 0 { (CIR_FIELDS, "") } else { (TAGGED_FIELDS, " after the first") };
        require!(
            xlower_ir::object::words(module.types.fields(id).map(|field| field.ty.erased())) <= most,
            constructor.loc,
            "a constructor{which} has at most {most} fields"
        );
    }
    Ok(())
}

fn nest_fits(module: &Module, nest: &Nest) -> Check {
    let mut captured = FxHashSet::<crate::nest::Origin>::default();
    for (fun, node) in &nest.funs {
        require!(
            node.depth <= NESTED_FUNCTIONS,
            node.loc,
            "functions, prompts and handlers nest more than {NESTED_FUNCTIONS} deep"
        );
        captured.extend(&node.free);
        let is_few = captured.len() + NESTED_FUNCTIONS <= CIR_FIELDS;
        require!(
            is_few,
            node.loc,
            "the functions nested in one take at most {} names from outside",
            CIR_FIELDS - NESTED_FUNCTIONS
        );
        if let (Some(loc), Role::Body { .. } | Role::Handler { .. }) = (node.used_as_value, node.role) {
            fail!(loc, "only its prompt may use {}", nest.describe(module, fun));
        }
        let function = node.code.get(module);
        for inst in function.all_insts().filter(|&inst| function.data(inst).opcode == Opcode::AddressOf) {
            let is_declared = nest.variable(nest.origin(fun, function.args(inst)[0])).is_some();
            require!(
                is_declared,
                function.loc(inst),
                "`address_of` needs the name that a `var` statement declares"
            );
        }
    }
    Ok(())
}
