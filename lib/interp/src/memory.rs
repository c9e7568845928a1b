//! The program's memory, and the checks on every access to it.
//!
//! All that the interpreter allocates is a region of one arena, followed by a gap. An access in the
//! arena must lie within a live region; one outside it is to C's memory, and is taken on trust. A dead
//! region's place is reused only after many others have died, so most stale pointers are caught.

#![allow(unsafe_code)]

use crate::vectors::Vectors;
use crate::{Fault, Result, undefined};
use memmap2::{MmapOptions, MmapRaw};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::ptr;
use std::rc::Rc;
use xlower_ir::limits::MAX_ALIGN;
use xlower_ir::{TrapCause, Type};

/// Address space, which costs memory only where it is touched.
const ARENA_BYTES: usize = 64 << 30;
const GAP_BYTES: u64 = 16;
/// How much dead memory of one size waits before any is reused.
const QUARANTINE_BYTES: u64 = 1 << 20;
/// Where a process can have memory at all.
const MAPPABLE: Range<u64> = 1 << 16..1 << 47;

xlower_ir::keyword_enum! {
    Role {
        Code "function or block",
        Datum "datum",
        Slot "stack slot",
        Frame "addressable frame",
        Root "root",
        StaticObject "static object",
        HeapObject "heap object",
    }
}

/// Which words of a region were made as references.
#[derive(Clone, Default)]
pub enum References {
    #[default]
    None,
    All,
    /// Their offsets, in order.
    At(Rc<[u64]>),
}

impl References {
    fn has_field_at(&self, offset: u64) -> bool {
        match self {
            References::None => false,
            References::All => offset.is_multiple_of(8),
            References::At(offsets) => offsets.binary_search(&offset).is_ok(),
        }
    }
}

pub struct Region {
    pub role: Role,
    pub size: u64,
    pub references: References,
    /// An object's tag, and its length if it is an array.
    pub tag: u16,
    pub length: Option<u32>,
    pub is_constant: bool,
    is_live: bool,
    /// With its gap, it takes this power of two, which also aligns it.
    span_log2: u8,
}

impl Region {
    pub fn new(role: Role, size: u64) -> Region {
        let references = References::None;
        Region {
            role,
            size,
            references,
            tag: 0,
            length: None,
            is_constant: false,
            is_live: true,
            span_log2: 0,
        }
    }

    pub fn holding(self, references: References) -> Region {
        Region { references, ..self }
    }

    fn is_traced(&self) -> bool {
        matches!(self.role, Role::Frame | Role::Root | Role::StaticObject | Role::HeapObject)
    }
}

/// Where an access goes.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: u64,
    /// The `ref` that it is based on, whose object it must stay in.
    pub object: Option<u64>,
}

impl From<u64> for Pointer {
    fn from(address: u64) -> Pointer {
        Pointer { address, object: None }
    }
}

xlower_ir::keyword_enum! {
    Access {
        Read "read",
        Write "write",
    }
}

pub struct Memory {
    arena: MmapRaw,
    /// The arena is untouched from here on.
    unused: u64,
    regions: BTreeMap<u64, Region>,
    /// By span, oldest first.
    dead: FxHashMap<u8, VecDeque<u64>>,
    /// Even a load adds to them.
    pub vectors: RefCell<Vectors>,
}

impl Memory {
    pub fn new() -> Result<Memory> {
        let mapping = MmapOptions::new().len(ARENA_BYTES).no_reserve_swap().map_anon();
        let mapping = mapping.map_err(|error| Fault::Refused(format!("cannot reserve memory: {error}")))?;
        let arena = MmapRaw::from(mapping);
        let unused = arena.as_mut_ptr().expose_provenance() as u64 + GAP_BYTES;
        Ok(Memory {
            arena,
            unused,
            regions: BTreeMap::new(),
            dead: FxHashMap::default(),
            vectors: RefCell::default(),
        })
    }

    fn bounds(&self) -> Range<u64> {
        let start = self.arena.as_ptr().addr() as u64;
        start..start + ARENA_BYTES as u64
    }

    /// Gives the address of a new region, which is all zeros.
    pub fn allocate(&mut self, region: Region, align: u32) -> Result<u64> {
        let span = (region.size.min(ARENA_BYTES as u64) + GAP_BYTES).next_power_of_two().max(align.into());
        let (size, span_log2) = (region.size, span.ilog2() as u8);
        let dead = self.dead.entry(span_log2).or_default();
        let has_waited = dead.len() as u64 > (QUARANTINE_BYTES / span).max(1);
        let reused = dead.pop_front_if(|_| has_waited);
        let address = reused.unwrap_or(self.unused.next_multiple_of(span.min(MAX_ALIGN.into())));
        if address + span > self.bounds().end {
            return Err(Fault::Trap(TrapCause::OutOfMemory));
        }
        self.unused = self.unused.max(address + span);
        self.regions.insert(address, Region { span_log2, ..region });
        if reused.is_some() {
            self.fill(address, 0, size)?;
        }
        Ok(address)
    }

    /// Gives the size that the region had.
    pub fn free(&mut self, address: u64) -> u64 {
        let region = self.regions.get_mut(&address).expect("only a region is freed");
        (region.is_live, region.references) = (false, References::None);
        self.dead.entry(region.span_log2).or_default().push_back(address);
        region.size
    }

    pub fn make_constant(&mut self, address: u64) {
        self.regions.entry(address).and_modify(|region| region.is_constant = true);
    }

    /// The live region that starts at this address.
    pub fn region(&self, address: u64) -> Option<&Region> {
        self.regions.get(&address).filter(|region| region.is_live)
    }

    pub fn object(&self, reference: u64) -> Result<&Region> {
        match self.region(reference) {
            Some(region) if matches!(region.role, Role::StaticObject | Role::HeapObject) => Ok(region),
            _ if reference == 0 => undefined("this `ref` is null"),
            _ if reference % 2 == 1 => undefined("this `ref` is an integer, not an object"),
            _ => undefined(format!("{reference:#x} is no `ref`: it is not null, odd or a live object")),
        }
    }

    /// Also checks that the bits make a `ref` at all.
    pub fn is_in_heap(&self, reference: u64) -> Result<bool> {
        Ok(reference != 0 && reference.is_multiple_of(2) && self.object(reference)?.role == Role::HeapObject)
    }

    /// Whether C may have something at this address.
    pub fn is_foreign(&self, address: u64) -> bool {
        MAPPABLE.contains(&address) && !self.bounds().contains(&address)
    }

    /// The region that an access lies in and its offset there, or `None` for C's memory.
    fn locate(&self, access: Access, at: Pointer, size: u64) -> Result<Option<(&Region, u64)>> {
        let what = || format!("a {access} of {}", xlower_ir::counted(size as usize, "byte"));
        let (start, region) = match (at.object, self.regions.range(..=at.address).next_back()) {
            (Some(object), _) => (object, self.object(object)?),
            (None, _) if self.is_foreign(at.address) => return Ok(None),
            (None, Some((&start, region))) if at.address - start < 1 << region.span_log2 => (start, region),
            _ if at.address < MAPPABLE.start => return undefined(format!("{} through null", what())),
            _ => return undefined(format!("{} at {:#x}, where there is nothing", what(), at.address)),
        };
        let (role, offset) = (region.role, at.address.wrapping_sub(start));
        if !region.is_live {
            return undefined(format!("{} in a dead {role}", what()));
        }
        if offset.checked_add(size).is_none_or(|end| end > region.size) {
            let (offset, size) = (offset as i64, region.size);
            return undefined(format!("{} at offset {offset} is outside its {role} of size {size}", what()));
        }
        if access == Access::Write && region.is_constant {
            return undefined(format!("{} to a constant", what()));
        }
        Ok(Some((region, offset)))
    }

    pub fn load(&self, ty: Type, from: Pointer) -> Result<u64> {
        let found = self.locate(Access::Read, from, ty.bytes().into())?;
        let mut contents = xlower_ir::Vector::default();
        // SAFETY: `locate` accepted the range, and no value is longer than a vector.
        unsafe { ptr::copy(raw(from.address), contents.0.as_mut_ptr(), ty.bytes() as usize) };
        let bits = self.vectors.borrow_mut().word(ty, contents);
        match (ty, found) {
            (Type::I1, _) if bits > 1 => undefined(format!("an `i1` is read from a byte that holds {bits}")),
            (Type::Ref, Some((region, offset)))
                if region.is_traced() && !region.references.has_field_at(offset) =>
            {
                undefined("a `ref` is read from a field that was not made as one")
            }
            (Type::Ref, _) => self.is_in_heap(bits).map(|_| bits),
            _ => Ok(bits),
        }
    }

    pub fn store(&mut self, ty: Type, to: Pointer, bits: u64) -> Result {
        let size = u64::from(ty.bytes());
        match (ty, self.locate(Access::Write, to, size)?.filter(|(region, _)| region.is_traced())) {
            (Type::Ref, None) if self.is_in_heap(bits)? => {
                return undefined("a `ref` to the heap is written where the collector does not see it");
            }
            (Type::Ref, Some((region, offset))) if !region.references.has_field_at(offset) => {
                return undefined("a `ref` is written to a field that was not made as one");
            }
            (Type::Ref, Some((region, _))) if region.role == Role::StaticObject => {
                return undefined("a `ref` in a static object is overwritten");
            }
            (Type::Ref, _) | (_, None) => {}
            (_, Some((region, offset))) => {
                if (offset & !7..offset + size).step_by(8).any(|word| region.references.has_field_at(word)) {
                    return undefined(format!("a field that was made as a `ref` is written as `{ty}`"));
                }
            }
        }
        let contents = self.vectors.get_mut().contents(ty, bits);
        // SAFETY: `locate` accepted the range, and no value is longer than a vector.
        unsafe { ptr::copy(contents.0.as_ptr(), raw(to.address), size as usize) };
        Ok(())
    }

    /// An empty range is never wrong, so it comes back as a pointer that suits nothing else.
    fn range(&self, access: Access, address: u64, size: u64) -> Result<*mut u8> {
        if size == 0 {
            return Ok(ptr::dangling_mut());
        }
        self.locate(access, address.into(), size).map(|_| raw(address))
    }

    /// Writes the fields of a record, each in whole words.
    pub fn write_fields(
        &mut self,
        address: u64,
        types: impl Iterator<Item = Type>,
        fields: &[u64],
    ) -> Result {
        let (vectors, mut bytes) = (self.vectors.get_mut(), Vec::with_capacity(8 * fields.len()));
        types
            .zip(fields)
            .for_each(|(ty, &field)| bytes.extend(&vectors.contents(ty, field).0[..8 * ty.words() as usize]));
        self.write(address, &bytes)
    }

    /// The ranges may overlap.
    pub fn copy(&mut self, to: u64, from: u64, size: u64) -> Result {
        let (from, to) = (self.range(Access::Read, from, size)?, self.range(Access::Write, to, size)?);
        // SAFETY: both ranges were accepted.
        unsafe { ptr::copy(from, to, size as usize) };
        Ok(())
    }

    pub fn fill(&mut self, to: u64, byte: u8, size: u64) -> Result {
        let to = self.range(Access::Write, to, size)?;
        // SAFETY: the range was accepted.
        unsafe { ptr::write_bytes(to, byte, size as usize) };
        Ok(())
    }

    pub fn read(&self, from: u64, size: u64) -> Result<Vec<u8>> {
        let from = self.range(Access::Read, from, size)?;
        // SAFETY: the range was accepted, and the slice is gone before the program runs again.
        Ok(unsafe { std::slice::from_raw_parts(from, size as usize) }.to_vec())
    }

    /// Takes no notice of which fields are references.
    pub fn write(&mut self, to: u64, bytes: &[u8]) -> Result {
        let to = self.range(Access::Write, to, bytes.len() as u64)?;
        // SAFETY: the range was accepted.
        unsafe { ptr::copy(bytes.as_ptr(), to, bytes.len()) };
        Ok(())
    }

    /// Writes words end to end, as [`Memory::write`] does.
    pub fn write_words(&mut self, to: u64, words: &[u64]) -> Result {
        self.write(to, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    /// Adds what the region at this address holds in its reference fields.
    pub fn gather_references(&self, address: u64, found: &mut Vec<u64>) -> Result {
        let region = &self.regions[&address];
        let visit =
            |offset: u64| self.load(Type::Ref, (address + offset).into()).map(|held| found.push(held));
        match &region.references {
            References::None => Ok(()),
            References::All => (0..region.size).step_by(8).try_for_each(visit),
            References::At(offsets) => offsets.iter().copied().try_for_each(visit),
        }
    }
}

pub fn raw<T>(address: u64) -> *mut T {
    ptr::with_exposed_provenance_mut(address as usize)
}
