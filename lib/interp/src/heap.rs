//! Heap objects, and a mark-and-sweep collector that never moves them.
//!
//! Every `ref` value of a frame is a root, whether or not it will be used again, so nothing here
//! depends on an analysis of liveness.

use crate::control::Continuation;
use crate::machine::Machine;
use crate::memory::{References, Region, Role};
use crate::stack::{Frame, Marker, MarkerKind, Prompted, REGION_OVERHEAD};
use crate::{Fault, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use xlower_ir::entity::SecondaryMap;
use xlower_ir::{Layout, LayoutId, Symbol, TrapCause, Type, object};

/// The least that is allocated between two collections.
const LEAST_GROWTH: u64 = 1 << 20;

#[derive(Default)]
pub struct Heap {
    objects: Vec<u64>,
    pub continuations: FxHashMap<u64, Continuation>,
    pub globals: SecondaryMap<Symbol, u64>,
    pub roots: FxHashSet<u64>,
    bytes: u64,
    /// A collection is due when `bytes` passes this.
    threshold: u64,
    reference_fields: FxHashMap<LayoutId, References>,
}

impl Heap {
    pub fn add_continuation(&mut self, object: u64, continuation: Continuation) {
        self.bytes += continuation.bytes();
        self.continuations.insert(object, continuation);
    }
}

fn array(role: Role, element: Type, length: u32) -> Region {
    let mut region = Region::new(role, u64::from(length) * u64::from(element.bytes()));
    region.length = Some(length);
    region.holding(if element == Type::Ref { References::All } else { References::None })
}

impl Machine {
    /// For the layout of an object or an addressable frame, whose size the verifier has limited.
    pub fn region_for(&mut self, role: Role, layout: LayoutId) -> Region {
        let layouts = &self.module.layouts;
        if let &Layout::Array { element, count } = layouts.get(layout)
            && let &Layout::Scalar(element) = layouts.get(element)
        {
            return array(role, element, count as u32);
        }
        let size = layouts.size(layout);
        let references = self.heap.reference_fields.entry(layout).or_insert_with(|| {
            let offsets = object::references(layouts, layout, size as usize);
            References::At(offsets.expect("there are fewer references than bytes").into())
        });
        Region::new(role, size).holding(references.clone())
    }

    pub fn make_tagged(
        &mut self,
        tag: u16,
        types: impl Iterator<Item = Type> + Clone,
        fields: &[u64],
    ) -> Result<u64> {
        let placed = types.clone().zip(object::field_offsets(types.clone()));
        let offsets = placed.filter(|&(ty, _)| ty == Type::Ref).map(|(_, offset)| offset);
        let mut region = Region::new(Role::HeapObject, 8 * object::words(types.clone()) as u64);
        region.tag = tag;
        let object = self.allocate_object(region.holding(References::At(offsets.collect())))?;
        self.memory.write_fields(object, types, fields).map(|()| object)
    }

    pub fn allocate_array(&mut self, element: Type, length: u64) -> Result<u64> {
        let length = u32::try_from(length).map_err(|_| Fault::Trap(TrapCause::OutOfMemory))?;
        self.allocate_object(array(Role::HeapObject, element, length))
    }

    /// May collect first. The current instruction's operands survive, since its frame has them.
    pub fn allocate_object(&mut self, region: Region) -> Result<u64> {
        let (bytes, limit) = (region.size + REGION_OVERHEAD, self.options.heap_limit);
        if self.heap.bytes + bytes > self.heap.threshold.min(limit) {
            self.collect()?;
        }
        self.heap.bytes += bytes;
        if self.heap.bytes > limit {
            return Err(Fault::Trap(TrapCause::OutOfMemory));
        }
        let object = self.memory.allocate(region, 8)?;
        self.heap.objects.push(object);
        Ok(object)
    }

    pub fn collect(&mut self) -> Result {
        let marked = self.mark()?;
        let Machine { heap, memory, .. } = self;
        heap.objects.extract_if(.., |object| !marked.contains(object)).for_each(|dead| _ = memory.free(dead));
        heap.continuations.retain(|object, _| marked.contains(object));
        let sizes = heap.objects.iter().filter_map(|&object| memory.region(object)).map(|region| region.size);
        heap.bytes = sizes.map(|size| size + REGION_OVERHEAD).sum();
        heap.bytes += heap.continuations.values().map(Continuation::bytes).sum::<u64>();
        // Growing by all that was traced keeps the total work linear.
        heap.threshold = 2 * heap.bytes + self.stack.bytes() + LEAST_GROWTH;
        Ok(())
    }

    fn mark(&self) -> Result<FxHashSet<u64>> {
        let mut pending: Vec<u64> = self.heap.globals.values().copied().collect();
        self.heap.roots.iter().try_for_each(|&root| self.memory.gather_references(root, &mut pending))?;
        self.gather_from_stack(self.stack.frames().iter(), &self.stack.markers, &mut pending)?;
        let mut marked = FxHashSet::default();
        while let Some(reference) = pending.pop() {
            if self.memory.is_in_heap(reference)? && marked.insert(reference) {
                self.memory.gather_references(reference, &mut pending)?;
                if let Some(Continuation { frames, markers, .. }) = self.heap.continuations.get(&reference) {
                    self.gather_from_stack(frames.iter().map(|(frame, _)| frame), markers, &mut pending)?;
                }
            }
        }
        Ok(marked)
    }

    fn gather_from_stack<'a>(
        &self,
        frames: impl Iterator<Item = &'a Frame>,
        markers: &[Marker],
        found: &mut Vec<u64>,
    ) -> Result {
        found.extend(frames.flat_map(|frame| frame.get_all(&frame.code.references)));
        for marker in markers {
            match &marker.kind {
                MarkerKind::Prompt { key, handlers: Prompted::Closures(handlers), .. } => {
                    found.extend(handlers.iter().map(|&(_, _, closure)| closure).chain([*key]));
                }
                MarkerKind::Prompt { key, handlers: Prompted::Functions(prompt, environment), .. } => {
                    let typed =
                        environment.iter().zip(&self.signature_of(prompt.handlers[0].function).params);
                    found.extend(typed.filter(|(_, param)| param.ty == Type::Ref).map(|(&held, _)| held));
                    found.push(*key);
                }
                MarkerKind::Addressable { address } => self.memory.gather_references(*address, found)?,
                MarkerKind::Handler { .. } | MarkerKind::C(_) => {}
            }
        }
        Ok(())
    }
}
