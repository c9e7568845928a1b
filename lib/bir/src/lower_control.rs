//! Turns prompts and continuations into calls of small functions that this pass writes.
//!
//! `push_prompt` calls a function whose frame holds the prompt's record, and which calls the body.
//! The record points to a table with an entry function for each tag. `capture_cont` finds the record,
//! inline if it is the innermost, and goes to that entry, which does what the handler's kind asks.
//! `restore_cont` calls a function for its signature, which copies the frames back and jumps into them.

mod prompts;
mod restore;

use crate::rewrite::{Callee, Site, Values, rewrite, scalar, types};
use rustc_hash::FxHashSet;
use xlower_ir::Opcode::*;
use xlower_ir::{
    Address, Attr, Block, Body, Data, Function, Inst, InstData, IntCond, Likelihood, Literal, Module,
    Promises, Symbol, SymbolKind, Type, Value,
};
use xlower_runtime::{Helper, context, handler, record};

/// The fewest bytes of frames in a continuation: the sender's frame, and the one that holds the prompt.
const LEAST_FRAMES: i32 = 48;

pub fn lower_control(module: &mut Module) {
    let mut restorers = restore::Restorers::default();
    let in_place = prompts::in_place_handlers(module);
    let leaves = prompts::leaf_handlers(module, in_place.clone());
    let keeping_memory: FxHashSet<Symbol> = module
        .functions()
        .filter(|function| !module.prompts.is_empty() && module.keeps_memory(function))
        .map(Function::symbol)
        .collect();
    rewrite(module, |site, inst| {
        let data = site.build.function.data(inst);
        match (data.opcode, data.attr) {
            (PushPrompt, Attr::Prompt(prompt)) => {
                let function = &*site.build.function;
                let is_tail = function.is_tail_prompt(inst) && !keeping_memory.contains(&function.symbol());
                prompts::push_prompt(site, inst, prompt, &leaves);
                if is_tail {
                    site.build.function.make_tail_call(inst);
                }
            }
            (RestoreCont | TailRestoreCont, Attr::Signature(signature)) => {
                let opcode = if data.opcode == RestoreCont { Call } else { TailCall };
                let restorer = restorers.get(site, signature);
                site.build.function.set_data(inst, InstData::untyped(opcode).with(Attr::Symbol(restorer)));
            }
            (CaptureCont, Attr::Symbol(tag)) => {
                capture_cont(site, inst, tag, in_place.contains(&site.build.function.symbol()))
            }
            (Escape, _) => escape(site, inst),
            _ => {}
        }
        None
    });
    module.prompts.clear();
    lower_tags(module);
}

/// A tag becomes its own name, whose address identifies it.
fn lower_tags(module: &mut Module) {
    let tags: Vec<Symbol> = module
        .symbols()
        .filter(|(_, data)| matches!(data.kind, SymbolKind::Tag { .. }))
        .map(|(tag, _)| tag)
        .collect();
    for tag in tags {
        module.symbol_mut(tag).lowered_from = Some(module.symbol(tag).kind);
        let name = [module.symbol(tag).name().as_bytes(), &[0]].concat();
        let layout =
            module.layouts.array(scalar(Type::I8), name.len() as u64).expect("a name is not that long");
        let data = module.symbol_mut(tag);
        data.kind = SymbolKind::Data { constant: true, thread_local: false };
        if data.is_defined() {
            data.body = Body::Data(Data { layout, init: Literal::Bytes(name) });
        }
    }
}

fn capture_cont(site: &mut Site, inst: Inst, tag: Symbol, is_handler: bool) {
    let (block, args) = (site.build.block(), site.args(inst));
    let function = &mut *site.build.function;
    let (edge, results): (_, Values) = (function.edges(block)[0], function.results(inst).collect());
    let extra = Values::from_slice(&function.edge_args(edge)[results.len()..]);
    function.erase_inst(inst);
    function.clear_edges(block);
    site.build.move_to_end(block);

    let [at, entry] = find_prompt(site, tag, args[0], is_handler);
    let code = Callee::Address(site.build.load(Type::Ptr, Address::new(entry, handler::CODE)));
    let in_place = site.build.load(Type::I64, Address::new(entry, handler::IN_PLACE));
    let is_in_place = site.build.icmp_with(IntCond::Ne, in_place, 0);
    let returning = site.branch_off(is_in_place, Likelihood::Unknown);
    let passed: Values = [at].iter().chain(&args[1..]).copied().collect();
    // Only an in-place handler returns. A `call` that no `ret` matches would mislead the next few.
    for (block, promises) in [(site.build.block(), Promises::SUSPENDS), (returning, Promises::empty())] {
        site.build.move_to_end(block);
        let mut values = site.call_as(
            InstData::untyped(Call).promising(promises),
            code,
            &passed,
            &site.types_of(&results),
        );
        values.extend_from_slice(&extra);
        site.build.edge(edge.target, &values, edge.likelihood);
    }
}

/// Goes on in a new block, and returns the record and the entry of its table.
fn find_prompt(site: &mut Site, tag: Symbol, key: Value, is_handler: bool) -> [Value; 2] {
    let found = site.build.new_block();
    if site.build.function.bits(key) == Some(0) {
        let innermost = site.load_context(context::PROMPT);
        let table = try_record(site, innermost, tag, found);
        if is_handler {
            // Its own marker is then the innermost record, and leads to the prompt that it runs for.
            let marker = site.empty_table(context::HIDING_MARKER);
            let is_other = site.build.icmp(IntCond::Ne, table, marker);
            let search = site.branch_off(is_other, Likelihood::Unlikely);
            let distance = site.build.load(Type::I64, Address::new(innermost, record::EXTRA));
            let running = site.plus(innermost, distance);
            let outer = site.follow(running, record::LINK);
            try_record(site, outer, tag, found);
            site.build.jump(search, &[]);
            site.build.move_to_end(search);
        }
    }
    let args = [site.build.address(tag), site.cast(key, Type::I64)];
    let results = site.call_helper(Helper::FindPrompt, &args);
    site.build.jump(found, &results);
    site.build.move_to_end(found);
    [(); 2].map(|()| site.build.function.append_param(found, Type::Ptr))
}

/// Leaves for `found` if the first entry in the record's table is for the tag. Gives that table.
fn try_record(site: &mut Site, at: Value, tag: Symbol, found: Block) -> Value {
    let first = site.build.load(Type::Ptr, Address::new(at, record::HANDLERS));
    let (handled, wanted) =
        (site.build.load(Type::Ptr, Address::new(first, handler::TAG)), site.build.address(tag));
    let matches = site.build.icmp(IntCond::Eq, handled, wanted);
    let other = site.build.new_block();
    site.build.inst(InstData::untyped(Branch), &[matches]);
    site.build.edge(found, &[at, first], Likelihood::Likely);
    site.build.edge(other, &[], Likelihood::Unknown);
    site.build.move_to_end(other);
    first
}

fn escape(site: &mut Site, inst: Inst) {
    let (block, mut args) = (site.build.block(), site.args(inst));
    let callee = match site.build.function.data(inst).attr {
        Attr::Symbol(symbol) => Callee::Symbol(symbol),
        _ => Callee::Address(args.remove(0)),
    };
    site.build.function.erase_inst(inst);
    site.build.move_to_end(block);
    let target = site.call_helper(Helper::EscapeTarget, &[])[0];
    site.leave_prompt(target, callee, &args);
}

impl Site<'_> {
    /// Drops a prompt and all that is inside it, and has `callee` give its answer.
    fn leave_prompt(&mut self, at: Value, callee: Callee, args: &[Value]) {
        self.pop_record(at);
        let base = self.follow(at, record::END);
        self.switch_to(base, callee, args);
    }

    /// Copies the `size` bytes of frames that end at `from` to end at `to`, a word at a time: they
    /// have just been written so, and a wider load would have to wait for them.
    ///
    /// Returns minus the size, as the loop counted it. The processor then knows that from predicting
    /// branches, and what depends on it need not wait for the loads that `size` came from.
    fn copy_frames(&mut self, to: Value, from: Value, size: Value) -> Value {
        let copy = |site: &mut Site, counter: Option<Value>, offsets: std::ops::Range<i32>| {
            for offset in offsets.step_by(8).rev() {
                let place = |base| Address { base, index: counter.map(|counter| (counter, 1)), offset };
                let word = site.build.load(Type::I64, place(from));
                site.build.store(place(to), word);
            }
        };
        let (done, again) = (self.build.new_block(), self.build.new_block());
        let go_on = |site: &mut Site, counter: Value, has_more: Value| {
            site.build.inst(InstData::untyped(Branch), &[has_more]);
            [again, done].into_iter().for_each(|next| site.build.edge(next, &[counter], Likelihood::Unknown));
        };
        copy(self, None, -LEAST_FRAMES..0);
        let (first, has_more) =
            (self.word(-LEAST_FRAMES as u64), self.build.icmp_with(IntCond::Ne, size, LEAST_FRAMES as u64));
        go_on(self, first, has_more);

        self.build.move_to_end(again);
        let counter = self.build.function.append_param(again, Type::I64);
        copy(self, Some(counter), -16..0);
        let next = self.build.binary_with(Sub, counter, 16);
        let left = self.build.binary(Add, size, next);
        let has_more = self.build.icmp_with(IntCond::Ne, left, 0);
        go_on(self, next, has_more);
        self.build.move_to_end(done);
        self.build.function.append_param(done, Type::I64)
    }
}

/// The types of what a tag sends, and of what it gets back.
fn tag_types(module: &Module, tag: Symbol) -> [smallvec::SmallVec<[Type; 8]>; 2] {
    let SymbolKind::Tag { signature } = module.symbol(tag).kind else {
        unreachable!("the verifier saw that it is a tag")
    };
    let signature = module.signature(signature);
    [types(&signature.params), types(&signature.results)]
}
