//! The write barrier: a field of an old object that is given a young one is remembered, so that a
//! minor collection need not look through the old space.

use crate::rewrite::Site;
use xlower_ir::Opcode::*;
use xlower_ir::{Address, Attr, Effects, Inst, InstData, IntCond, Likelihood, Promises, Type, Value, limits};
use xlower_runtime::context;

/// How far back to look for the allocation of the object that is stored into.
const FRESH_WITHIN: usize = 64;

pub fn add(site: &mut Site, store: Inst) {
    let function = &mut *site.build.function;
    let (data, value, address) =
        (function.data(store), function.args(store)[0], function.address(store).expect("a store has one"));
    if data.ty != Type::Ref
        || function.ty(address.base) != Type::Ref
        || data.promises.contains(Promises::NO_BARRIER)
    {
        return;
    }
    function.set_data(store, data.promising(data.promises | Promises::NO_BARRIER));
    if function.bits(value).is_some() || is_fresh(site, store, address.base) {
        return;
    }
    let next = site.build.function.next_inst(store).expect("a store is no terminator");
    let done = site.split_before(next);
    let context = site.primitive(Context, &[]);
    for (checked, is_needless) in [(address.base, IntCond::Ult), (value, IntCond::Uge)] {
        let above = site.distance(checked, context);
        let condition = site.build.icmp_with(is_needless, above, context::YOUNG_SPAN);
        let onward = site.build.new_block();
        site.build.branch(condition, done, onward, Likelihood::Unknown);
        site.build.move_to_end(onward);
    }

    let base = site.cast(address.base, Type::Ptr);
    let (field, end) =
        (site.build.offset(Address { base, ..address }), site.load_context(context::REMEMBERED));
    site.build.store(Address::new(end, 0), field);
    let new_end = site.build.offset(Address::new(end, 8));
    site.store_context(context::REMEMBERED, new_end);
    let limit = site.load_context(context::REMEMBERED_LIMIT);
    let is_full = site.build.icmp(IntCond::Uge, new_end, limit);
    let full = site.build.new_block();
    site.build.branch(is_full, full, done, Likelihood::Unlikely);

    // An allocation that cannot succeed is the cheapest way to a collection: it needs no frame.
    site.build.move_to_end(full);
    let (nowhere, least) = (site.word(u64::MAX), site.word(8));
    site.store_context(context::HEAP_LIMIT, nowhere);
    site.build.inst(InstData::untyped(HeapAlloc), &[least]);
    site.build.jump(done, &[]);
}

/// Whether the object was made in the nursery, and nothing since can have collected.
fn is_fresh(site: &Site, store: Inst, object: Value) -> bool {
    let function = &*site.build.function;
    let Some(def) = function.def_inst(object) else { return false };
    let is_young = match function.data(def).attr {
        Attr::Layout(layout) => site.module.layouts.size(layout) <= limits::SMALL_OBJECT_BYTES / 2,
        _ => matches!(function.data(def).opcode, MakeTagged | HeapAlloc),
    };
    // Another object's barrier may collect too.
    let is_quiet = |inst: Inst| match function.data(inst) {
        InstData { opcode: Store, ty, .. } => {
            ty != Type::Ref || function.address(inst).is_some_and(|address| address.base == object)
        }
        data => !data.effects().intersects(Effects::WRITES | Effects::ALLOCATES),
    };
    let earlier = std::iter::successors(function.prev_inst(store), |&inst| function.prev_inst(inst));
    is_young && earlier.take(FRESH_WITHIN).find(|&inst| inst == def || !is_quiet(inst)) == Some(def)
}
