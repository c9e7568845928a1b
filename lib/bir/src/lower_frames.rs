//! Turns each addressable frame into a traced slot, and a barrier on the prompt chain.
//!
//! ```text
//! %p = enter_frame $locals(%x)    %slot = frame_slot { header, $locals }, in the entry block
//!                                 its fields are filled, and its header is pushed
//! leave_frame                     the header is popped, and the references are cleared
//! ```
//!
//! One that promises `nocontrol` needs no barrier.

use crate::records::record_layout;
use crate::rewrite::Site;
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{
    Address, Attr, Builder, Function, Inst, InstData, Layout, LayoutId, Module, Opcode, Promises,
    Replacements, Type, Value,
};
use xlower_ir::{limits, object};
use xlower_runtime::{context, record};

pub fn lower_frames(module: &mut Module) {
    module.edit_functions(|function, module| {
        let mut replacements = Replacements::default();
        let mut slots = rustc_hash::FxHashMap::default();
        for (inst, enter) in frame_operations(function) {
            let data = function.data(enter.unwrap_or(inst));
            let Attr::Layout(layout) = data.attr else {
                function.erase_inst(inst);
                continue;
            };
            let is_barrier = !data.promises.contains(Promises::NOCONTROL);
            let slot = *slots
                .entry(enter.unwrap_or(inst))
                .or_insert_with(|| Slot::new(function, module, layout, is_barrier));
            let site = &mut Site { build: Builder::before(function, inst), module };
            match enter {
                Some(_) => slot.leave(site, inst),
                None => replacements.insert(site.build.function.result(inst), slot.enter(site, inst)),
            }
            function.erase_inst(inst);
        }
        replacements.apply(function);
    });
}

/// Each `enter_frame`, and each `leave_frame` with the one that it matches if it can be reached.
fn frame_operations(function: &Function) -> Vec<(Inst, Option<Inst>)> {
    let is_frame_operation =
        |&inst: &Inst| matches!(function.data(inst).opcode, Opcode::EnterFrame | Opcode::LeaveFrame);
    let all: Vec<Inst> =
        function.blocks().flat_map(|block| function.insts(block)).filter(is_frame_operation).collect();
    if all.is_empty() {
        return Vec::new();
    }
    // The frame that is open just before each operation, and at the start of each block.
    let mut open_before: SecondaryMap<Inst, Option<Inst>> = SecondaryMap::new();
    let mut is_seen = SecondaryMap::new();
    let mut pending = vec![(function.entry(), None)];
    while let Some((block, mut open)) = pending.pop() {
        if std::mem::replace(&mut is_seen[block], true) {
            continue;
        }
        for inst in function.insts(block).filter(is_frame_operation) {
            open_before[inst] = open;
            open = if function.data(inst).opcode == Opcode::EnterFrame {
                Some(inst)
            } else {
                open.and_then(|left| open_before[left])
            };
        }
        pending.extend(function.edges(block).iter().map(|edge| (edge.target, open)));
    }
    all.into_iter()
        .map(|inst| (inst, open_before[inst].filter(|_| function.data(inst).opcode == Opcode::LeaveFrame)))
        .collect()
}

#[derive(Clone, Copy)]
struct Slot {
    address: Value,
    layout: LayoutId,
    /// Whether a record's header comes before the fields.
    is_barrier: bool,
}

impl Slot {
    /// The collector reads the slot from the start of the activation, so it is cleared there.
    fn new(function: &mut Function, module: &mut Module, layout: LayoutId, is_barrier: bool) -> Slot {
        let whole = if is_barrier { record_layout(module, "frame", [("fields", layout)]) } else { layout };
        let first = function.first_inst(function.entry()).expect("a block is not empty");
        let site = &mut Site { build: Builder::before(function, first), module };
        let slot = Slot { address: site.frame_slot(whole), layout, is_barrier };
        slot.clear_references(site);
        slot
    }

    fn field(self, offset: u64) -> Address {
        Address::new(self.address, offset as i32 + if self.is_barrier { record::EXTRA } else { 0 })
    }

    fn clear_references(self, site: &mut Site) {
        let null = site.build.constant(Type::Ref, 0);
        let offsets = object::references(&site.module.layouts, self.layout, limits::FRAME_REFERENCES);
        for offset in offsets.expect("the verifier counted them") {
            site.build.store(self.field(offset), null);
        }
    }

    /// Returns the address of the fields.
    fn enter(self, site: &mut Site, enter: Inst) -> Value {
        let values = site.args(enter);
        let offsets: Vec<u64> = match site.module.layouts.get(self.layout) {
            Layout::Struct(declared) => {
                declared.fields.iter().take(values.len()).map(|field| field.offset).collect()
            }
            &Layout::Array { element, .. } => {
                (0..values.len() as u64).map(|index| index * site.module.layouts.size(element)).collect()
            }
            Layout::Scalar(_) => vec![0],
        };
        let fields = if self.is_barrier { site.build.offset(self.field(0)) } else { self.address };
        let given: u64 = site.types_of(&values).iter().map(|ty| u64::from(ty.bytes())).sum();
        let size = site.module.layouts.size(self.layout);
        if given < size {
            let (zero, size) = (site.build.constant(Type::I8, 0), site.word(size));
            site.build.inst(InstData::untyped(Opcode::MemSet), &[fields, zero, size]);
        }
        for (offset, value) in offsets.into_iter().zip(values) {
            site.build.store(Address::new(fields, offset as i32), value);
        }
        if self.is_barrier {
            let barrier = site.empty_table(context::FRAME_BARRIER);
            site.push_record(self.address, barrier);
        }
        fields
    }

    fn leave(self, site: &mut Site, leave: Inst) {
        if self.is_barrier {
            site.pop_record(self.address);
        }
        let function = &*site.build.function;
        if !function.next_inst(leave).is_some_and(|next| function.data(next).opcode.is_exit()) {
            self.clear_references(site);
        }
    }
}
