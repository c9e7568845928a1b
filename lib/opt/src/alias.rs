//! Whether two accesses may touch the same bytes.
//!
//! Two with the same base and index differ by their offsets. Otherwise each address belongs to the slot or
//! symbol that it was computed from, if that is in sight. A slot whose address is only ever accessed is
//! *private*: no other address can reach it, and no callee. Last come the front end's promises: alias classes,
//! and `immutable`.

use xlower_ir::entity::{EntitySet, SecondaryMap};
use xlower_ir::{
    Address, AliasClass, Attr, Body, Effects, Function, Inst, Linkage, Module, Opcode, Order, Promises,
    Symbol, SymbolKind, Type, Value,
};

/// How many `offset`s in a row are looked through.
const MOST_STEPS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    Slot {
        slot: Value,
        is_private: bool,
    },
    /// A datum that is defined here, and so is no other.
    Datum(Symbol),
    /// What a `ref` or a symbol leads to, which is not on the stack.
    NotStack,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location {
    base: Value,
    index: Option<(Value, u16)>,
    offset: i64,
    size: u64,
    object: Object,
    class: Option<AliasClass>,
    is_immutable: bool,
}

/// What an instruction may do to memory.
#[derive(Clone, Copy)]
pub enum Touch {
    Nothing,
    Just(Location),
    /// Anything but private slots.
    Shared,
}

pub struct Aliases<'m> {
    module: &'m Module,
    private_slots: EntitySet<Value>,
}

impl<'m> Aliases<'m> {
    pub fn new(module: &'m Module, function: &Function, postorder: &[xlower_ir::Block]) -> Aliases<'m> {
        // By address: its slot, and how many steps away that is.
        let (mut slots, mut private_slots) =
            (SecondaryMap::<Value, Option<(Value, usize)>>::new(), EntitySet::new());
        for &block in postorder.iter().rev() {
            for inst in function.insts(block) {
                let (data, args) = (function.data(inst), function.args(inst));
                let passed = match (data.opcode, data.attr) {
                    (Opcode::StackSlot, _) => {
                        slots[function.result(inst)] = Some((function.result(inst), 0));
                        private_slots.insert(function.result(inst));
                        continue;
                    }
                    (Opcode::Offset, _) if let Some((slot, steps @ ..MOST_STEPS)) = slots[args[0]] => {
                        slots[function.result(inst)] = Some((slot, steps + 1));
                        continue;
                    }
                    (
                        Opcode::Load | Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet,
                        Attr::None | Attr::Memory { order: Order::Plain, .. },
                    ) => continue,
                    (Opcode::Store, Attr::Memory { order: Order::Plain, .. }) => &args[..1],
                    _ => args,
                };
                passed
                    .iter()
                    .filter_map(|&value| slots[value])
                    .for_each(|(slot, _)| _ = private_slots.remove(slot));
            }
            let passed = function.edges(block).iter().flat_map(|&edge| function.edge_args(edge));
            passed.filter_map(|&value| slots[value]).for_each(|(slot, _)| _ = private_slots.remove(slot));
        }
        Aliases { module, private_slots }
    }

    pub fn locate(&self, function: &Function, address: Address, size: u64) -> Location {
        let mut at = Location {
            base: address.base,
            index: address.index,
            offset: address.offset.into(),
            size,
            object: Object::Unknown,
            class: None,
            is_immutable: false,
        };
        // A count of bytes may be a distance to another symbol.
        let counts_bytes = |address: Address| address.index.is_some_and(|(_, scale)| scale == 1);
        let (mut root, mut is_exact, mut may_stray) = (address.base, true, counts_bytes(address));
        for _ in 0..2 * MOST_STEPS {
            let Some(step) =
                function.def_inst(root).filter(|&inst| function.data(inst).opcode == Opcode::Offset)
            else {
                break;
            };
            let step = function.address(step).expect("it has an address");
            root = step.base;
            may_stray |= counts_bytes(step);
            is_exact &= at.index.is_none() || step.index.is_none();
            if is_exact {
                (at.base, at.index, at.offset) =
                    (root, at.index.or(step.index), at.offset + i64::from(step.offset));
            }
        }
        at.object = match function
            .def_inst(root)
            .map(|inst| function.data(inst))
            .map(|data| (data.opcode, data.attr))
        {
            _ if function.ty(root) == Type::Ref => Object::NotStack,
            Some((Opcode::StackSlot, _)) => {
                Object::Slot { slot: root, is_private: self.private_slots.contains(root) }
            }
            Some((Opcode::Address, Attr::Symbol(symbol))) => {
                let data = self.module.symbol(symbol);
                let is_own = matches!(data.body, Body::Data(_))
                    && matches!(data.linkage, Linkage::Local | Linkage::Global);
                // What is laid out in a section of its own is often walked as one array.
                if is_own && data.section.is_none() && !may_stray {
                    Object::Datum(symbol)
                } else {
                    Object::NotStack
                }
            }
            _ => Object::Unknown,
        };
        at
    }

    /// For a `load` or a `store` that is neither volatile nor atomic.
    pub fn plain_access(&self, function: &Function, inst: Inst) -> Option<Location> {
        let data = function.data(inst);
        let is_plain = matches!(
            (data.opcode, data.attr),
            (Opcode::Load | Opcode::Store, Attr::Memory { order: Order::Plain, .. })
        );
        is_plain.then(|| Location {
            class: function.alias_class(inst),
            is_immutable: data.promises.contains(Promises::IMMUTABLE),
            ..self.locate(
                function,
                function.address(inst).expect("it has an address"),
                data.ty.bytes().into(),
            )
        })
    }

    /// The bytes that operand `position` of a `memcpy` or the like points to.
    fn range(&self, function: &Function, inst: Inst, position: usize) -> Touch {
        let args = function.args(inst);
        let size = function.bits(args[2]).unwrap_or(u64::MAX).min(i64::MAX as u64);
        Touch::Just(self.locate(function, Address::new(args[position], 0), size))
    }

    pub fn writes(&self, function: &Function, inst: Inst) -> Touch {
        match function.data(inst) {
            data if !data.effects().contains(Effects::WRITES) || data.opcode == Opcode::Prefetch => {
                Touch::Nothing
            }
            data if matches!(data.opcode, Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet) => {
                self.range(function, inst, 0)
            }
            _ => self.plain_access(function, inst).map_or(Touch::Shared, Touch::Just),
        }
    }

    pub fn reads(&self, function: &Function, inst: Inst) -> Touch {
        match function.data(inst) {
            data if matches!(data.opcode, Opcode::MemCopy | Opcode::MemMove) => self.range(function, inst, 1),
            data if data.opcode == Opcode::Load
                && let Some(at) = self.plain_access(function, inst) =>
            {
                Touch::Just(at)
            }
            // Whoever looks at a stopped program reads, and so does the collector.
            data if data.effects().intersects(Effects::READS | Effects::MAY_TRAP | Effects::ALLOCATES) => {
                Touch::Shared
            }
            _ => Touch::Nothing,
        }
    }

    /// Whether what was known of one location, and has outlived every write that may touch it, holds of another.
    pub fn stands_for(&self, known: Location, other: Location) -> bool {
        known.is_same_bytes(other) && self.module.alias_classes.includes(known.class, other.class)
    }

    pub fn has_classes(&self) -> bool {
        self.module.alias_classes.iter().len() > 0
    }

    /// Whether nothing may write it.
    fn is_constant(&self, at: Location) -> bool {
        at.is_immutable
            || matches!(at.object, Object::Datum(symbol) if matches!(self.module.symbol(symbol).kind, SymbolKind::Data { constant: true, .. }))
    }

    pub fn may_touch(&self, touch: &Touch, at: Location) -> bool {
        match *touch {
            Touch::Nothing => false,
            _ if self.is_constant(at) => false,
            Touch::Just(other) => at.may_overlap(other, &self.module.alias_classes),
            Touch::Shared => !matches!(at.object, Object::Slot { is_private: true, .. }),
        }
    }
}

impl Location {
    pub fn is_same_bytes(self, other: Location) -> bool {
        (self.base, self.index, self.offset, self.size) == (other.base, other.index, other.offset, other.size)
    }

    fn may_overlap(self, other: Location, classes: &xlower_ir::AliasClasses) -> bool {
        use Object::*;
        if (self.base, self.index) == (other.base, other.index) {
            let (low, high) = if self.offset <= other.offset { (self, other) } else { (other, self) };
            return high.offset.abs_diff(low.offset) < low.size;
        }
        let may_share_object = match (self.object, other.object) {
            (Slot { .. }, Slot { .. }) | (Datum(_), Datum(_)) => self.object == other.object,
            (Slot { is_private, .. }, other) | (other, Slot { is_private, .. }) => {
                other == Unknown && !is_private
            }
            _ => true,
        };
        may_share_object && classes.may_overlap(self.class, other.class)
    }
}
