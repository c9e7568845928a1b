//! What one function's frame holds. Fields are added as the functions inside turn out to need them.

use crate::nest::Origin;
use crate::rebuild::Rebuilder;
use rustc_hash::FxHashMap;
use xlower_ir::{
    Address, Attr, Inst, InstData, LayoutId, Module, Opcode, Promises, StructKind, Type, Value, ValueDef,
};

#[derive(Clone, Default)]
pub struct Frame {
    pub has_linked_children: bool,
    /// What each field that is a reference holds, and its offset.
    pub references: Vec<(Origin, i32)>,
    fields: Vec<(Option<String>, Type)>,
    size: u32,
    /// The copies of values, in order and by origin.
    held: Vec<Origin>,
    offsets: FxHashMap<Origin, i32>,
}

/// The printer tells equal names apart.
pub fn declare(
    module: &mut Module,
    name: &str,
    fields: impl IntoIterator<Item = (String, Type)>,
) -> LayoutId {
    let fields: Vec<_> = fields.into_iter().map(|(name, ty)| (name, module.layouts.storage(ty))).collect();
    module
        .layouts
        .define_struct(name.to_owned(), StructKind::Plain, None, fields)
        .expect("the verifier limited the fields")
}

impl Frame {
    /// Returns the new field's offset.
    pub fn add(&mut self, origin: Origin, name: Option<String>, ty: Type) -> i32 {
        let offset = self.size.next_multiple_of(ty.bytes().min(8));
        self.size = offset + ty.bytes();
        self.fields.push((name, ty));
        self.references.extend((ty == Type::Ref).then_some((origin, offset as i32)));
        offset as i32
    }

    pub fn hold(&mut self, site: &mut Rebuilder, origin: Origin) -> i32 {
        if !self.offsets.contains_key(&origin) {
            let offset = self.add(origin, site.spelling(origin), site.type_of(origin).erased());
            self.offsets.insert(origin, offset);
            self.held.push(origin);
        }
        self.offsets[&origin]
    }

    pub fn enter(&self, site: &mut Rebuilder) -> Value {
        let own = Origin::Frame(site.fun);
        let fields = self.fields.iter().map(|(name, ty)| (name.clone().unwrap_or_default(), *ty));
        let name = site.spelling(own).unwrap_or_default();
        let layout = declare(site.module, &name, fields);
        let enter = InstData::untyped(Opcode::EnterFrame).with(Attr::Layout(layout));
        let address = site.build.value(enter.promising(Promises::NOCONTROL), &[]);
        site.name(address, own);
        address
    }

    /// The values that the function has from its start: its parameters, and what comes from outside.
    pub fn held_from_start(&self, site: &Rebuilder) -> Vec<(Origin, i32)> {
        let function = &*site.build.function;
        let is_there = |&origin: &Origin| match origin {
            Origin::Value(owner, value) if owner == site.fun => {
                function.def(value) == ValueDef::Param(function.entry())
            }
            _ => site.nest.owner(origin) != Some(site.fun),
        };
        self.held.iter().copied().filter(is_there).map(|origin| (origin, self.offsets[&origin])).collect()
    }

    /// Stores each of the others once it is defined.
    pub fn store_own_values(&self, site: &mut Rebuilder) {
        let (function, frame) = (&*site.build.function, site.available[&Origin::Frame(site.fun)]);
        let offset = |value| Some((value, *self.offsets.get(&site.nest.origin(site.fun, value))?));
        let (mut stores, mut defined) = (Vec::<(Inst, (Value, i32))>::new(), Vec::new());
        for block in function.blocks() {
            defined.extend(
                function
                    .params(block)
                    .iter()
                    .filter(|_| block != function.entry())
                    .copied()
                    .filter_map(offset),
            );
            for inst in function.insts(block) {
                // Nothing may come between the `fun`s of a run.
                if function.data(inst).opcode != Opcode::Fun {
                    stores.extend(defined.drain(..).map(|store| (inst, store)));
                }
                defined.extend(function.results(inst).filter_map(offset));
            }
        }
        for (place, (value, offset)) in stores {
            site.restart_before(place);
            site.build.store(Address::new(frame, offset), value);
        }
    }
}
