//! The functions that stand for a prompt: one that pushes it, and an entry for each handler.

use super::tag_types;
use crate::records::record_layout;
use crate::rewrite::{Callee, Site, Values, declare_function, define_function, scalar, types};
use rustc_hash::FxHashSet;
use xlower_ir::Opcode::*;
use xlower_ir::object::{self, Kind};
use xlower_ir::{
    Address, Attr, Body, Data, Handler, HandlerKind, Inst, InstData, IntCond, Likelihood, Literal, Loc,
    Module, Place, PromptId, SourcePos, Symbol, SymbolKind, Type, Value,
};
use xlower_runtime::continuation::{self, State};
use xlower_runtime::{Helper, context, handler, record};

/// The most bytes of frames that are captured inline, and so copied back whole at each resumption.
const MOST_INLINE: u64 = 256;

/// What the entries know about their prompt.
struct Plan<'a> {
    /// The type and the offset in the record of each value of the environment.
    environment: &'a [(Type, i32)],
    answer: &'a [Type],
    state: State,
    leaves: &'a FxHashSet<Symbol>,
    loc: Loc,
    position: Option<SourcePos>,
}

pub fn in_place_handlers(module: &Module) -> FxHashSet<Symbol> {
    let handlers = module.prompts.values().flat_map(|prompt| &prompt.handlers);
    handlers.filter(|handler| handler.kind == HandlerKind::InPlace).map(|handler| handler.function).collect()
}

/// The in-place handlers that run no other code, so that nothing could tell if their prompts were not hidden.
pub fn leaf_handlers(module: &Module, mut candidates: FxHashSet<Symbol>) -> FxHashSet<Symbol> {
    candidates.retain(|&symbol| {
        let data = module.symbol(symbol);
        data.function()
            .filter(|_| data.binds_locally() && data.linkage != xlower_ir::Linkage::Weak)
            .is_some_and(|function| {
                let shapes = function
                    .blocks()
                    .flat_map(|block| function.insts(block))
                    .map(|inst| function.data(inst).opcode);
                shapes.into_iter().all(|opcode| opcode != Halt && !opcode.is_call())
            })
    });
    candidates
}

pub fn push_prompt(site: &mut Site, inst: Inst, id: PromptId, leaves: &FxHashSet<Symbol>) {
    let (prompt, loc, mut args) = (site.module.prompts[id].clone(), site.build.loc, site.args(inst));
    let has_key = site.build.function.bits(args[0]) != Some(0);
    if !has_key {
        args.remove(0);
    }
    let (params, kept) = (site.types_of(&args), usize::from(has_key) + prompt.environment);
    let (module, position) = (&mut *site.module, site.build.position);
    let answer =
        types(&module.callee_signature(Attr::Symbol(prompt.body)).expect("the body is a function").results);
    let values: Vec<_> = params[..kept].iter().map(|&ty| ("value", module.layouts.storage(ty))).collect();
    let layout = record_layout(module, "prompt", values);
    let xlower_ir::Layout::Struct(declared) = module.layouts.get(layout) else {
        unreachable!("a record is a struct")
    };
    let offsets = declared.fields[declared.fields.len() - kept..].iter().map(|field| field.offset as i32);
    let fields: Vec<(Type, i32)> = params.iter().copied().zip(offsets).collect();

    let state = if prompt.multi { State::Multi } else { State::OneShot };
    let plan =
        Plan { environment: &fields[usize::from(has_key)..], answer: &answer, state, leaves, loc, position };
    let stem = module.symbol(prompt.body).name().to_owned();
    let table = define_table(module, &format!("{stem}.handlers"), &prompt.handlers, has_key, &plan);
    let pusher = declare_function(module, &format!("{stem}.prompt"), &params, &answer, loc);
    define_function(module, pusher, position, |site, params| {
        let at = site.frame_slot(layout);
        fields
            .iter()
            .zip(params)
            .for_each(|(&(_, offset), &value)| site.build.store(Address::new(at, offset), value));
        let handlers = site.build.address(table);

        site.push_record(at, handlers);
        let results = site.call(prompt.body, &params[kept..], &answer);
        site.pop_record(at);
        site.build.inst(InstData::untyped(Return), &results);
    });
    site.build.function.rewrite_inst(inst, InstData::untyped(Call).with(Attr::Symbol(pusher)), &args);
}

fn define_table(module: &mut Module, stem: &str, handlers: &[Handler], has_key: bool, plan: &Plan) -> Symbol {
    let mut words = Vec::new();
    for &handler in handlers {
        let address = |symbol, addend| Literal::Address { place: Place::Symbol(symbol), addend };
        let entry = define_entry(module, handler, plan);
        words.extend([
            address(handler.tag, has_key.into()),
            address(entry, 0),
            Literal::Bits((handler.kind == HandlerKind::InPlace).into()),
        ]);
    }
    let layout = module
        .layouts
        .array(scalar(Type::I64), (handler::WORDS * handlers.len() + 1) as u64)
        .expect("a table is not that long");
    let table =
        module.declare_local(stem, SymbolKind::Data { constant: true, thread_local: false }, plan.loc);
    module.symbol_mut(table).body = Body::Data(Data { layout, init: Literal::Array(words) });
    table
}

/// An entry takes the prompt's record and what was sent. It starts out on top of the sender's frame.
fn define_entry(module: &mut Module, handler: Handler, plan: &Plan) -> Symbol {
    let [sent, back] = tag_types(module, handler.tag);
    let params: Vec<Type> = [Type::Ptr].into_iter().chain(sent).collect();
    let results = if handler.kind == HandlerKind::InPlace { &back } else { plan.answer };
    let entry = declare_function(
        module,
        &format!("{}.entry", module.symbol(handler.function).name()),
        &params,
        results,
        plan.loc,
    );
    define_function(module, entry, plan.position, |site, params| {
        let (at, sent, callee) = (params[0], &params[1..], Callee::Symbol(handler.function));
        let arguments = |site: &mut Site, continuation: Option<Value>| -> Values {
            let environment =
                plan.environment.iter().map(|&(ty, offset)| site.build.load(ty, Address::new(at, offset)));
            environment.chain(continuation).chain(sent.iter().copied()).collect()
        };
        match handler.kind {
            HandlerKind::InPlace if plan.leaves.contains(&handler.function) => {
                let args = arguments(site, None);
                site.call_as(InstData::untyped(TailCall), callee, &args, &back);
            }
            HandlerKind::InPlace => {
                let marker = hide_up_to(site, at);
                let args = arguments(site, None);
                let results = site.call(handler.function, &args, &back);
                site.pop_record(marker);
                site.build.inst(InstData::untyped(Return), &results);
            }
            HandlerKind::Abort => {
                check_abort(site, at);
                let args = arguments(site, None);
                site.leave_prompt(at, callee, &args);
            }
            HandlerKind::Capture => capture(site, at, plan, callee, arguments),
        }
    });
    entry
}

fn hide_up_to(site: &mut Site, at: Value) -> Value {
    let layout = record_layout(site.module, "marker", [("prompt", scalar(Type::I64))]);
    let marker = site.frame_slot(layout);
    let (distance, kind) = (site.distance(at, marker), site.empty_table(context::HIDING_MARKER));
    site.build.store(Address::new(marker, record::EXTRA), distance);

    site.push_record(marker, kind);
    marker
}

/// Leaves by the block that it returns if there are records inside this one.
fn branch_if_nested(site: &mut Site, at: Value) -> xlower_ir::Block {
    let innermost = site.load_context(context::PROMPT);
    let is_nested = site.build.icmp(IntCond::Ne, innermost, at);
    site.branch_off(is_nested, Likelihood::Unlikely)
}

fn check_abort(site: &mut Site, at: Value) {
    let nested = branch_if_nested(site, at);
    let checked = site.build.new_block();
    site.build.jump(checked, &[]);
    site.build.move_to_end(nested);
    site.call_helper(Helper::CheckAbort, &[at]);
    site.build.jump(checked, &[]);
    site.build.move_to_end(checked);
}

fn capture(
    site: &mut Site,
    at: Value,
    plan: &Plan,
    handler: Callee,
    arguments: impl Fn(&mut Site, Option<Value>) -> Values,
) {
    let header = object::header(Kind::Frames, plan.state as u16, 0, 0);
    let (top, end) = (site.primitive(FrameBase, &[]), site.follow(at, record::END));
    let size = site.distance(end, top);
    let slow = branch_if_nested(site, at);
    let is_deep = site.build.icmp_with(IntCond::Ugt, size, MOST_INLINE);
    let deep = site.branch_off(is_deep, Likelihood::Unlikely);
    let overhead = continuation::FRAMES - object::HEADER;
    let pointer = site.primitive(HeapPointer, &[]);
    let lowest = site.build.offset(Address::new(pointer, -(MOST_INLINE as i32) - overhead));
    let full = site.branch_if_below_limit(lowest);
    let minus_size = site.copy_frames(pointer, end, size);
    let start = site.build.offset(Address { base: pointer, index: Some((minus_size, 1)), offset: -overhead });
    site.build.inst(InstData::untyped(SetHeapPointer), &[start]);

    // The size in words goes in the header's high half. The one record is both innermost and outermost.
    let field = |offset: i32| Address::new(start, offset - object::HEADER);
    let scaled = site.build.binary_with(Shl, minus_size, 32 - 3);
    let empty = site.word(header + ((continuation::FRAMES as u64) << (32 - 3)));
    let word = site.build.binary(Sub, empty, scaled);
    site.build.store(field(object::HEADER), word);
    let place = site.distance(at, top);
    let place = site.build.convert(Trunc, place, Type::I32);
    site.build.store(field(continuation::INNERMOST), place);
    site.build.store(field(continuation::OUTERMOST), place);
    let object = site.build.offset(field(0));
    let (object, base) = (site.cast(object, Type::Ref), site.minus(top, minus_size));
    let args = arguments(site, Some(object));
    site.pop_record(at);
    site.switch_to(base, handler, &args);

    for block in [deep, full] {
        site.build.move_to_end(block);
        site.build.jump(slow, &[]);
    }
    // The helper spoils the frames, so all that is needed from the record is read first.
    site.build.move_to_end(slow);
    let (null, header) = (site.build.constant(Type::Ref, 0), site.word(header));
    let (mut args, outer) = (arguments(site, Some(null)), site.follow(at, record::LINK));
    let bits = site.call_helper(Helper::Capture, &[top, at, header])[0];
    args[plan.environment.len()] = site.cast(bits, Type::Ref);
    site.store_context(context::PROMPT, outer);
    site.switch_to(end, handler, &args);
}
