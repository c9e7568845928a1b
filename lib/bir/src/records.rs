//! Pushing and popping the records of the prompt chain: prompts, hiding markers and barriers.

use crate::rewrite::{Site, define_struct, scalar};
use xlower_ir::Opcode::*;
use xlower_ir::{Address, Attr, InstData, LayoutId, Module, Type, Value};
use xlower_runtime::{context, record};

/// A record's header, followed by these fields.
pub fn record_layout<'n>(
    module: &mut Module,
    name: &str,
    fields: impl IntoIterator<Item = (&'n str, LayoutId)>,
) -> LayoutId {
    let header = [("link", Type::I32), ("end", Type::I32), ("handlers", Type::Ptr)]
        .map(|(name, ty)| (name, scalar(ty)));
    define_struct(module, name, header.into_iter().chain(fields))
}

impl Site<'_> {
    pub fn frame_slot(&mut self, layout: LayoutId) -> Value {
        self.build.value(InstData::untyped(FrameSlot).with(Attr::Layout(layout)), &[])
    }

    /// The empty table that marks a kind of record.
    pub fn empty_table(&mut self, kind: i32) -> Value {
        let field = self.context_field(kind);
        self.build.offset(field)
    }

    /// Links a record to the innermost one. Its first word is written whole, since capturing reads
    /// it whole and would otherwise wait for the halves.
    pub fn link_record(&mut self, at: Value, to_end: Value) {
        let outer = self.load_context(context::PROMPT);
        let link = self.distance(outer, at);
        let (low, high) =
            (self.build.binary_with(And, link, u32::MAX.into()), self.build.binary_with(Shl, to_end, 32));
        let word = self.build.binary(Or, low, high);
        self.build.store(Address::new(at, record::LINK), word);
    }

    /// The address that a distance in a record leads to. Two records of one frame can be in either order.
    pub fn follow(&mut self, at: Value, field: i32) -> Value {
        let narrow = self.build.load(Type::I32, Address::new(at, field));
        let distance = self.build.convert(SExt, narrow, Type::I64);
        self.plus(at, distance)
    }

    /// Makes `at`, in the current frame, the innermost record.
    pub fn push_record(&mut self, at: Value, handlers: Value) {
        let base = self.primitive(FrameBase, &[]);
        let to_end = self.distance(base, at);
        self.link_record(at, to_end);
        self.build.store(Address::new(at, record::HANDLERS), handlers);
        self.store_context(context::PROMPT, at);
    }

    /// Drops a record, and any inside it, from the chain.
    pub fn pop_record(&mut self, at: Value) {
        let outer = self.follow(at, record::LINK);
        self.store_context(context::PROMPT, outer);
    }
}
