//! Turns the heap's operations into allocation, loads and stores, and spells out the write barrier.

mod barrier;
mod statics;

use crate::rewrite::{Site, Values, rewrite};
use smallvec::{SmallVec, smallvec};
use xlower_ir::Opcode::*;
use xlower_ir::object::{self, Kind};
use xlower_ir::{
    Address, Attr, Inst, InstData, IntCond, Layout, LayoutId, Layouts, Likelihood, Module, Symbol, TrapCause,
    Type, Value, limits,
};
use xlower_runtime::{Helper, context};

pub fn lower_data(module: &mut Module) {
    module.edit_functions(|function, module| crate::remove_barriers(function, module));
    rewrite(module, lower);
    statics::lower_symbols(module);
}

fn lower(site: &mut Site, inst: Inst) -> Option<Values> {
    let data = site.build.function.data(inst);
    let arg = |site: &Site, index: usize| site.build.function.args(inst)[index];
    let value = match (data.opcode, data.attr) {
        (Store, _) => {
            barrier::add(site, inst);
            return None;
        }
        (MakeTagged, Attr::Variant(tag)) => make_tagged(site, tag, inst),
        (BumpAlloc, Attr::Layout(layout)) => bump_alloc(site, layout),
        (AllocArray, _) => alloc_array(site, inst, data.ty, arg(site, 0)),
        (AllocPinned, _) => {
            let [bytes, header, _] = array_shape_or_trap(site, inst, data.ty, arg(site, 0));
            let bits = site.call_helper(Helper::AllocatePinned, &[bytes, header])[0];
            site.cast(bits, Type::Ref)
        }
        (Lend, _) => {
            let array = site.cast(arg(site, 0), Type::Ptr);
            site.call_plain_helper(Helper::Lend, &[array])[0]
        }
        (TakeBack, _) => {
            let args = [site.cast(arg(site, 0), Type::Ptr), arg(site, 1)];
            return Some(site.call_plain_helper(Helper::TakeBack, &args));
        }
        (GetField, _) => {
            let (object, index) = (arg(site, 0), arg(site, 1));
            let offset =
                site.build.function.signed(index).and_then(|index| i32::try_from(index.checked_mul(8)?).ok());
            let indexed = Address { base: object, index: Some((index, 8)), offset: 0 };
            site.build.load(data.ty, offset.map_or(indexed, |offset| Address::new(object, offset)))
        }
        (TagOf, _) => header_field(site, arg(site, 0), object::TAG, Type::I16, Type::I32),
        (ArrayLength, _) => header_field(site, arg(site, 0), object::LENGTH, Type::I32, Type::I64),
        (StaticRef, Attr::Symbol(symbol)) => {
            let address = site.build.address(symbol);
            site.cast(address, Type::Ref)
        }
        (GetGlobal, Attr::Symbol(global)) => {
            let index = global_index(site, global);
            let cell = global_cell(site, index);
            site.build.load(Type::Ref, cell)
        }
        (SetGlobal, Attr::Symbol(global)) => {
            set_global(site, inst, global, arg(site, 0));
            return Some(Values::new());
        }
        (MakeRoot, _) => {
            let root = site.call_helper(Helper::MakeRoot, &[])[0];
            site.build.store(Address::new(root, 0), arg(site, 0));
            root
        }
        (FreeRoot, _) => return Some(site.call_plain_helper(Helper::FreeRoot, &site.args(inst))),
        (Collect, _) => return Some(site.call_helper(Helper::Collect, &[])),
        _ => return None,
    };
    Some(smallvec![value])
}

fn header_field(site: &mut Site, object: Value, offset: i32, stored: Type, result: Type) -> Value {
    let narrow = site.build.load(stored, Address::new(object, offset));
    site.build.convert(ZExt, narrow, result)
}

/// What the collector needs to know about an object of a fixed size.
struct Shape {
    header: u64,
    words: u64,
    /// The words that follow a long record.
    bitmap: Vec<u64>,
}

impl Shape {
    fn record(tag: u16, words: u64, references: impl Iterator<Item = u64>) -> Shape {
        let mut bitmap = vec![0u64; words.div_ceil(64).max(1) as usize];
        references.for_each(|word| bitmap[word as usize / 64] |= 1 << (word % 64));
        if words <= object::MOST_RECORD_WORDS {
            return Shape {
                header: object::header(Kind::Record, tag, words as u8, bitmap[0] as u32),
                words,
                bitmap: Vec::new(),
            };
        }
        Shape { header: object::header(Kind::LongRecord, tag, 0, words as u32), words, bitmap }
    }

    fn of(layouts: &Layouts, layout: LayoutId, tag: u16) -> Shape {
        let words = layouts.size(layout).div_ceil(8);
        if let &Layout::Array { element, count } = layouts.get(layout)
            && let &Layout::Scalar(ty) = layouts.get(element)
        {
            return Shape { header: object::array_header(ty, tag) | count << 32, words, bitmap: Vec::new() };
        }
        let references = object::references(layouts, layout, words as usize).expect("each takes a word");
        Shape::record(tag, words, references.into_iter().map(|offset| offset / 8))
    }

    /// With the header.
    fn bytes(&self) -> u64 {
        8 * (1 + self.words + self.bitmap.len() as u64)
    }

    fn is_small(&self) -> bool {
        self.bytes() <= limits::SMALL_OBJECT_BYTES
    }

    /// A small object's fields are left for the caller to fill. A large one's are zero.
    fn allocate(&self, site: &mut Site) -> Value {
        let (bytes, header) = (site.word(self.bytes()), site.word(self.header));
        let object = if self.is_small() {
            let object = site.primitive(HeapAlloc, &[bytes]);
            site.build.store(Address::new(object, object::HEADER), header);
            object
        } else {
            let bits = site.call_helper(Helper::AllocateZeroed, &[bytes, header])[0];
            site.cast(bits, Type::Ref)
        };
        for (word, &bits) in (self.words..).zip(&self.bitmap) {
            let bits = site.word(bits);
            site.build.store(Address::new(object, 8 * word as i32), bits);
        }
        object
    }
}

fn make_tagged(site: &mut Site, tag: u16, inst: Inst) -> Value {
    let function = &*site.build.function;
    let fields: SmallVec<[_; 8]> = function.fields(inst).collect();
    let references =
        fields.iter().filter(|&&(_, field)| function.ty(field) == Type::Ref).map(|(offset, _)| offset / 8);
    let words = object::words(fields.iter().map(|&(_, field)| function.ty(field)));
    let object = Shape::record(tag, words as u64, references).allocate(site);
    fields.iter().for_each(|&(offset, field)| site.initialize(Address::new(object, offset as i32), field));
    object
}

fn bump_alloc(site: &mut Site, layout: LayoutId) -> Value {
    let shape = Shape::of(&site.module.layouts, layout, 0);
    let object = shape.allocate(site);
    if shape.is_small() {
        let (start, size) = (site.cast(object, Type::Ptr), site.word(8 * shape.words));
        clear(site, start, size);
    }
    object
}

fn clear(site: &mut Site, start: Value, size: Value) {
    let zero = site.build.constant(Type::I8, 0);
    site.build.inst(InstData::untyped(MemSet), &[start, zero, size]);
}

impl Site<'_> {
    /// Leaves by the block that it returns if the nursery does not reach down to `lowest`.
    pub fn branch_if_below_limit(&mut self, lowest: Value) -> xlower_ir::Block {
        let limit = self.load_context(context::HEAP_LIMIT);
        let is_full = self.build.icmp(IntCond::Ult, lowest, limit);
        self.branch_off(is_full, Likelihood::Unlikely)
    }
}

/// An array's size with its header and padding, its header, and the size of its elements.
fn array_shape_or_trap(site: &mut Site, inst: Inst, element: Type, length: Value) -> [Value; 3] {
    let checked = site.split_before(inst);
    let is_too_long = site.build.icmp_with(IntCond::Ugt, length, object::MOST_ARRAY_LENGTH);
    site.trap_if(is_too_long, TrapCause::OutOfMemory);
    site.build.jump(checked, &[]);
    site.build.move_before(inst);
    let exact = site.build.binary_with(Shl, length, element.bytes().ilog2().into());
    let padded = site.build.binary_with(Add, exact, 15);
    let bytes = site.build.binary_with(And, padded, !7);
    let high = site.build.binary_with(Shl, length, 32);
    [bytes, site.build.binary_with(Or, high, object::array_header(element, 0)), exact]
}

fn alloc_array(site: &mut Site, inst: Inst, element: Type, length: Value) -> Value {
    let [bytes, header, exact] = array_shape_or_trap(site, inst, element, length);
    let done = site.split_before(inst);
    let is_large = site.build.icmp_with(IntCond::Ugt, bytes, limits::SMALL_OBJECT_BYTES);
    let large = site.branch_off(is_large, Likelihood::Unlikely);
    let pointer = site.primitive(HeapPointer, &[]);
    let start = site.minus(pointer, bytes);
    let full = site.branch_if_below_limit(start);
    site.build.inst(InstData::untyped(SetHeapPointer), &[start]);
    site.build.store(Address::new(start, 0), header);
    let elements = site.build.offset(Address::new(start, -object::HEADER));
    clear(site, elements, exact);
    let object = site.cast(elements, Type::Ref);
    site.build.jump(done, &[object]);

    site.build.move_to_end(full);
    site.build.jump(large, &[]);
    site.build.move_to_end(large);
    let bits = site.call_helper(Helper::AllocateZeroed, &[bytes, header])[0];
    let object = site.cast(bits, Type::Ref);
    site.build.jump(done, &[object]);
    site.build.function.append_param(done, Type::Ref)
}

fn global_index(site: &mut Site, global: Symbol) -> Value {
    let address = Address::new(site.build.address(global), 0);
    let load = site.build.access(InstData::new(Load, Type::I64), xlower_ir::Order::Relaxed, address, &[]);
    site.build.function.result(load)
}

fn global_cell(site: &mut Site, index: Value) -> Address {
    Address { index: Some((index, 8)), ..site.context_field(context::GLOBALS) }
}

fn set_global(site: &mut Site, inst: Inst, global: Symbol, value: Value) {
    let numbered = site.split_before(inst);
    let index = global_index(site, global);
    let is_new = site.build.icmp_with(IntCond::Eq, index, 0);
    let new = site.branch_off(is_new, Likelihood::Unlikely);
    site.build.jump(numbered, &[index]);
    site.build.move_to_end(new);
    let address = site.build.address(global);
    let index = site.call_helper(Helper::NumberGlobal, &[address]);
    site.build.jump(numbered, &index);

    site.build.move_before(inst);
    let index = site.build.function.append_param(numbered, Type::I64);
    let cell = global_cell(site, index);
    site.build.store(cell, value);
}
