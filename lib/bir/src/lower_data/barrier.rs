//! The write barrier: a field of an old object that is given a young one is remembered, so that a
//! minor collection need not look through the old space.

use crate::remove_barriers::has_barrier;
use crate::rewrite::Site;
use xlower_ir::Opcode::*;
use xlower_ir::{Address, Inst, InstData, IntCond, Likelihood, Promises, Type};
use xlower_runtime::context;

pub fn add(site: &mut Site, store: Inst) {
    let function = &mut *site.build.function;
    if !has_barrier(function, store) {
        return;
    }
    let (data, value, address) =
        (function.data(store), function.args(store)[0], function.address(store).expect("a store has one"));
    function.set_data(store, data.promising(data.promises | Promises::NO_BARRIER));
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
