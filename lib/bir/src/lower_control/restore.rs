//! The functions that resume a continuation.
//!
//! Resuming writes frames where the resumer's own would be. So it takes two functions: the first
//! lowers the stack past the frames to come, and the second, whose frame is then safely below them,
//! fills them in and jumps to their resume address. The values go there as a callee's results would,
//! since results and arguments travel in the same places.

use crate::rewrite::{Callee, Site, Values, declare_function, define_function, types};
use rustc_hash::FxHashMap;
use xlower_ir::Opcode::*;
use xlower_ir::object::{self, Kind};
use xlower_ir::{Address, IntCond, Likelihood, SigId, Symbol, TrapCause, Type, Value};
use xlower_runtime::continuation::{self, State};
use xlower_runtime::{context, record};

#[derive(Default)]
pub struct Restorers(FxHashMap<SigId, Symbol>);

impl Restorers {
    /// The function that takes a continuation, and then the parameters of this signature.
    pub fn get(&mut self, site: &mut Site, id: SigId) -> Symbol {
        let (module, loc, position) = (&mut *site.module, site.build.loc, site.build.position);
        *self.0.entry(id).or_insert_with(|| {
            let (mut params, answer) =
                (types(&module.signature(id).params), types(&module.signature(id).results));
            params.insert(0, Type::Ref);
            let first = declare_function(module, "restore", &params, &answer, loc);
            params.push(Type::I64);
            let second = declare_function(module, "restore.fill", &params, &answer, loc);
            define_function(module, first, position, |site, params| make_room(site, params, second));
            define_function(module, second, position, fill);
            first
        })
    }
}

fn make_room(site: &mut Site, params: &[Value], fill: Symbol) {
    let object = params[0];
    let words = site.build.load(Type::I32, Address::new(object, object::LENGTH));
    let is_used = site.build.icmp_with(IntCond::Eq, words, 0);
    site.trap_if(is_used, TrapCause::SecondResumption);
    let words = site.build.convert(ZExt, words, Type::I64);
    let bytes = site.build.binary_with(Shl, words, 3);
    let size = site.build.binary_with(Sub, bytes, continuation::FRAMES as u64);
    let base = site.primitive(FrameBase, &[]);
    let (top, limit) = (site.minus(base, size), site.load_context(context::STACK_LIMIT));
    let overflows = site.build.icmp(IntCond::Ult, top, limit);
    site.trap_if(overflows, TrapCause::StackOverflow);
    let args: Values = params.iter().copied().chain([size]).collect();
    site.switch_to(top, Callee::Symbol(fill), &args);
}

fn fill(site: &mut Site, params: &[Value]) {
    let &[object, ref values @ .., size] = params else { unreachable!("it was declared so") };
    let top = site.primitive(FrameBase, &[]);
    let start = site.cast(object, Type::Ptr);
    let from =
        site.build.offset(Address { base: start, index: Some((size, 1)), offset: continuation::FRAMES });
    let to = site.plus(top, size);
    site.copy_frames(to, from, size);
    let mut unsigned = |index: Option<Value>, offset: i32| {
        let narrow = site
            .build
            .load(Type::I32, Address { base: object, index: index.map(|index| (index, 1)), offset });
        site.build.convert(ZExt, narrow, Type::I64)
    };
    let (innermost, outermost) =
        (unsigned(None, continuation::INNERMOST), unsigned(None, continuation::OUTERMOST));
    let to_end = unsigned(Some(outermost), continuation::FRAMES + record::END);
    let (innermost, outermost) = (site.plus(top, innermost), site.plus(top, outermost));
    site.link_record(outermost, to_end);
    site.store_context(context::PROMPT, innermost);

    // A used continuation becomes an empty array, so that it keeps nothing alive.
    let resume = site.build.load(Type::Ptr, Address::new(object, continuation::FRAMES));
    let state = site.build.load(Type::I16, Address::new(object, object::TAG));
    let is_multi = site.build.icmp_with(IntCond::Eq, state, State::Multi as u64);
    let ready = site.branch_off(is_multi, Likelihood::Unknown);
    let used = site.word(object::header(Kind::Scalars, State::Used as u16, 0, 0));
    site.build.store(Address::new(object, object::HEADER), used);
    site.build.jump(ready, &[]);
    site.build.move_to_end(ready);
    let above = site.build.offset(Address::new(top, 8));
    site.switch_to(above, Callee::Address(resume), values);
}
