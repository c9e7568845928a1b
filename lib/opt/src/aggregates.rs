//! Scalar replacement: turns stack slots, addressable frames and heap objects that do not escape, into SSA values.
//!
//! An *aggregate* qualifies if its address is only loaded from, stored to, copied or filled, at known
//! offsets. It is cut into [pieces] of at most a word. A copy becomes a load and a store for each piece,
//! which may decide the pieces of its other side, so the rest waits for another round.

mod frames;
mod pieces;

use crate::resumptions::Resumptions;
use crate::traits::has_hidden_edges;
use crate::{remove_unreachable, ssa};
use pieces::Piece;
use xlower_ir::entity::{PrimaryMap, SecondaryMap};
use xlower_ir::{
    Address, Attr, Block, Builder, Cfg, Function, Inst, Module, Opcode, Order, Replacements, Type, Value,
};

const MOST_ROUNDS: usize = 6;

/// An aggregate with more pieces stays, and so does one with a copy of more.
const MOST_PIECES: usize = 64;
const MOST_COPIED: usize = 8;

xlower_ir::id_types! {
    AggregateId "aggregate";
}

struct Aggregate {
    definition: Inst,
    size: u64,
    escapes: bool,
    /// Each `load` or `store` with its offset.
    accesses: Vec<(Inst, u64)>,
    /// Each `memcpy`, `memmove` or `memset`, with the offset and size that it has here.
    ranges: Vec<(Inst, u64, u64)>,
    /// The `offset`s of it, which go with it.
    addresses: Vec<Inst>,
}

pub fn run(function: &mut Function, module: &Module) {
    if !function.all_insts().any(|inst| size_of_aggregate(function, module, inst).is_some())
        || has_hidden_edges(module, function)
    {
        return;
    }
    remove_unreachable::run(function);
    let cfg = Cfg::new(function);
    for _ in 0..MOST_ROUNDS {
        if !replace(function, find(function, module, &cfg)) {
            break;
        }
    }
    frames::remove_unused(function, &cfg);
}

fn size_of_aggregate(function: &Function, module: &Module, inst: Inst) -> Option<u64> {
    match (function.data(inst).opcode, function.data(inst).attr) {
        (_, Attr::Slot { size, .. }) => Some(size.into()),
        (Opcode::MakeTagged, _) => Some(
            8 * xlower_ir::object::words(function.args(inst).iter().map(|&field| function.ty(field))) as u64,
        ),
        (Opcode::BumpAlloc, Attr::Layout(layout)) => Some(module.layouts.size(layout)),
        // Any other frame may be there to keep a pinned array alive.
        (Opcode::EnterFrame, Attr::Layout(layout))
            if function.args(inst).is_empty() && !function.data(inst).promises.is_empty() =>
        {
            Some(module.layouts.size(layout))
        }
        _ => None,
    }
}

fn find(function: &Function, module: &Module, cfg: &Cfg) -> Vec<Aggregate> {
    let mut all = PrimaryMap::<AggregateId, Aggregate>::new();
    let mut pointers = SecondaryMap::<Value, Option<(AggregateId, i64)>>::new();
    for &block in cfg.postorder().iter().rev() {
        for inst in function.insts(block) {
            for (position, &arg) in function.args(inst).iter().enumerate() {
                let Some((id, offset)) = pointers[arg] else { continue };
                match all[id].add_use(function, inst, position, offset) {
                    Some(Some(offset)) => pointers[function.result(inst)] = Some((id, offset)),
                    Some(None) => {}
                    None => all[id].escapes = true,
                }
            }
            if let Some(size) = size_of_aggregate(function, module, inst) {
                let (accesses, ranges, addresses) = (Vec::new(), Vec::new(), Vec::new());
                let id = all.push(Aggregate {
                    definition: inst,
                    size,
                    escapes: false,
                    accesses,
                    ranges,
                    addresses,
                });
                pointers[function.result(inst)] = Some((id, 0));
            }
        }
        let passed = function.edges(block).iter().flat_map(|&edge| function.edge_args(edge));
        passed.filter_map(|&value| pointers[value]).for_each(|(id, _)| all[id].escapes = true);
    }
    let mut found: Vec<Aggregate> =
        all.into_iter().map(|(_, aggregate)| aggregate).filter(|aggregate| !aggregate.escapes).collect();
    if found.iter().any(|aggregate| aggregate.is_mutable_object(function))
        && let Some(resumptions) = Resumptions::new(function)
    {
        found.retain(|aggregate| !aggregate.is_shared(function, &resumptions));
    }
    found
}

impl Aggregate {
    /// `None` if the use lets it escape. Otherwise the offset of the address that the use gives, if it gives one.
    fn add_use(
        &mut self,
        function: &Function,
        user: Inst,
        position: usize,
        offset: i64,
    ) -> Option<Option<i64>> {
        let (data, args) = (function.data(user), function.args(user));
        let inside = |start: i64, size: u64| {
            u64::try_from(start)
                .ok()
                .filter(|start| start.checked_add(size).is_some_and(|end| end <= self.size))
        };
        if let (Opcode::MemCopy | Opcode::MemMove, 0 | 1) | (Opcode::MemSet, 0) = (data.opcode, position) {
            let size = function
                .bits(args[2])
                .filter(|_| data.opcode != Opcode::MemSet || function.bits(args[1]).is_some())?;
            self.ranges.push((user, inside(offset, size)?, size));
            return Some(None);
        }
        let address = function.address(user).filter(|_| position == data.opcode.info().args.len())?;
        let scaled = address
            .index
            .map_or(Some(0), |(index, scale)| function.signed(index)?.checked_mul(scale.into()))?;
        let offset = offset.checked_add(scaled)?.checked_add(address.offset.into())?;
        match (data.opcode, data.attr) {
            (Opcode::Offset, _) => {
                self.addresses.push(user);
                return Some(Some(offset));
            }
            (Opcode::Load | Opcode::Store, Attr::Memory { order: Order::Plain, .. }) => {
                self.accesses.push((user, inside(offset, data.ty.bytes().into())?))
            }
            _ => return None,
        }
        Some(None)
    }

    fn is_slot(&self, function: &Function) -> bool {
        function.data(self.definition).opcode == Opcode::StackSlot
    }

    /// A slot is copied with its frame, so each resumption has its own. They all share an object.
    fn is_mutable_object(&self, function: &Function) -> bool {
        let is_store = |&(inst, _): &(Inst, u64)| function.data(inst).opcode == Opcode::Store;
        !self.is_slot(function) && self.accesses.iter().any(is_store)
    }

    fn is_shared(&self, function: &Function, resumptions: &Resumptions) -> bool {
        let block = |inst| function.block_of(inst).expect("it is in the function");
        self.is_mutable_object(function)
            && self
                .accesses
                .iter()
                .any(|&(inst, _)| resumptions.between(block(self.definition), block(inst)).is_some())
    }

    /// What an object's fields start as, by offset. Any other part of it starts as zero.
    fn first_values(&self, function: &Function) -> Vec<(u64, Value)> {
        function.fields(self.definition).collect()
    }

    fn pieces(&self, function: &Function) -> Option<Vec<Piece>> {
        let accessed =
            self.accesses.iter().map(|&(inst, offset)| Piece { offset, ty: function.data(inst).ty });
        let fields = self
            .first_values(function)
            .into_iter()
            .map(|(offset, value)| Piece { offset, ty: function.ty(value) });
        let ranges: Vec<_> = self.ranges.iter().map(|&(_, offset, size)| offset..offset + size).collect();
        let pieces = pieces::cut(accessed.chain(fields).collect(), &ranges, MOST_PIECES)?;
        let is_small = |&(inst, offset, size): &(Inst, u64, u64)| {
            function.data(inst).opcode == Opcode::MemSet
                || pieces::within(&pieces, offset..offset + size).len() <= MOST_COPIED
        };
        self.ranges.iter().all(is_small).then_some(pieces)
    }
}

/// Returns whether another round may find more.
fn replace(function: &mut Function, mut aggregates: Vec<Aggregate>) -> bool {
    // The side of a copy that is accessed more knows better how to cut it.
    aggregates.sort_by_key(|aggregate| std::cmp::Reverse(aggregate.accesses.len()));
    let (mut promotion, mut has_split) = (Promotion::default(), false);
    let mut holds_addresses = false;
    for aggregate in &aggregates {
        let is_stale = aggregate.ranges.iter().any(|&(inst, ..)| function.block_of(inst).is_none());
        let Some(pieces) = aggregate.pieces(function).filter(|_| !is_stale) else { continue };
        for &(inst, offset, size) in &aggregate.ranges {
            // A copy within one aggregate is listed twice.
            if function.block_of(inst).is_some() {
                split_range(function, inst, offset, pieces::within(&pieces, offset..offset + size));
                has_split = true;
            }
        }
        if aggregate.ranges.is_empty() {
            holds_addresses |= pieces.iter().any(|piece| matches!(piece.ty, Type::Ptr | Type::Ref));
            promotion.add(function, aggregate, &pieces);
        }
    }
    promotion.finish(function);
    has_split || holds_addresses
}

/// Replaces a `memcpy` or the like that starts at `start` of an aggregate.
fn split_range(function: &mut Function, inst: Inst, start: u64, pieces: &[Piece]) {
    let (opcode, &[to, from, _]) = (function.data(inst).opcode, function.args(inst)) else {
        unreachable!("it is verified")
    };
    let mut build = Builder::before(function, inst);
    let at = |base, piece: &Piece| Address::new(base, (piece.offset - start) as i32);
    let read = |piece: &Piece| match build.function.bits(from).filter(|_| opcode == Opcode::MemSet) {
        Some(byte) => build.constant(piece.ty, u64::MAX / 0xff * byte),
        None => build.load(piece.ty, at(from, piece)),
    };
    let values: Vec<Value> = pieces.iter().map(read).collect();
    pieces.iter().zip(values).for_each(|(piece, value)| build.store(at(to, piece), value));
    function.erase_inst(inst);
}

/// Makes every access a load or a store of one whole piece, which is a variable.
#[derive(Default)]
struct Promotion {
    variables: PrimaryMap<ssa::VariableId, ssa::Variable>,
    accesses: SecondaryMap<Inst, Option<ssa::VariableId>>,
    /// The loads of parts of pieces, and their new values.
    parts: Vec<(Value, Value)>,
    dead: Vec<Inst>,
}

impl Promotion {
    fn add(&mut self, function: &mut Function, aggregate: &Aggregate, pieces: &[Piece]) {
        let (definition, is_slot) = (aggregate.definition, aggregate.is_slot(function));
        let object = function.result(definition);
        let home: Block = if is_slot {
            function.entry()
        } else {
            function.block_of(definition).expect("it is in the function")
        };
        let variable = |piece: &Piece| ssa::Variable {
            ty: piece.ty.into(),
            name: function.name_of(object),
            home: Some(home),
        };
        let ids: Vec<_> = pieces.iter().map(|piece| self.variables.push(variable(piece))).collect();
        let holder = |offset| {
            let index = pieces.partition_point(|piece| piece.offset <= offset) - 1;
            (ids[index], pieces[index], offset - pieces[index].offset)
        };
        if !is_slot {
            let (first_values, build) =
                (aggregate.first_values(function), &mut Builder::before(function, definition));
            for (&id, piece) in ids.iter().zip(pieces) {
                let zero = build.constant(piece.ty, 0);
                self.write_whole(build, object, id, zero);
            }
            first_values
                .into_iter()
                .for_each(|(offset, value)| self.write(build, object, holder(offset), value));
        }
        for &(inst, offset) in &aggregate.accesses {
            let (data, place @ (id, piece, shift)) = (function.data(inst), holder(offset));
            if data.ty == piece.ty {
                self.accesses[inst] = Some(id);
                continue;
            }
            let build = &mut Builder::before(function, inst);
            if data.opcode == Opcode::Store {
                self.write(build, object, place, build.function.args(inst)[0]);
            } else {
                let whole = self.read_whole(build, object, id, piece);
                self.parts.push((build.function.result(inst), pieces::extract(build, whole, shift, data.ty)));
            }
            function.erase_inst(inst);
        }
        self.dead.extend(&aggregate.addresses);
        // An addressable frame goes later, with its `leave_frame`s.
        self.dead.extend((function.data(definition).opcode != Opcode::EnterFrame).then_some(definition));
    }

    fn read_whole(&mut self, build: &mut Builder, object: Value, id: ssa::VariableId, piece: Piece) -> Value {
        let whole = build.load(piece.ty, Address::new(object, 0));
        self.accesses[build.function.def_inst(whole).expect("it is a load")] = Some(id);
        whole
    }

    fn write_whole(&mut self, build: &mut Builder, object: Value, id: ssa::VariableId, value: Value) {
        let data = xlower_ir::InstData::new(Opcode::Store, build.function.ty(value));
        self.accesses[build.access(data, Order::Plain, Address::new(object, 0), &[value])] = Some(id);
    }

    fn write(
        &mut self,
        build: &mut Builder,
        object: Value,
        (id, piece, shift): (ssa::VariableId, Piece, u64),
        value: Value,
    ) {
        let old = (build.function.ty(value).bytes() < piece.ty.bytes())
            .then(|| self.read_whole(build, object, id, piece));
        let whole = pieces::insert(build, old, shift, value, piece.ty);
        self.write_whole(build, object, id, whole);
    }

    fn finish(self, function: &mut Function) {
        if self.dead.is_empty() && self.variables.is_empty() {
            return;
        }
        let mut replacements = Replacements::default();
        self.parts.into_iter().for_each(|(old, new)| replacements.insert(old, new));
        replacements.apply(function);
        ssa::promote(function, &self.variables, |function, inst| {
            Some((
                self.accesses[inst]?,
                (function.data(inst).opcode == Opcode::Store).then(|| function.args(inst)[0]),
            ))
        });
        self.dead.into_iter().for_each(|inst| function.erase_inst(inst));
    }
}
