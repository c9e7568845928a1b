//! Entries: the fixed addresses of functions whose code may change, or may not be there yet.
//!
//! An entry is a jump through a word, its *slot*, so replacing the code is one atomic store and no instruction
//! is ever rewritten. Until there is code, the slot leads to [`resolve`].

#![allow(unsafe_code)]

use crate::memory::{Arenas, PAGE, Region, pointer};
use crate::{Shared, lock};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use xlower_ir::Convention;
use xlower_object::{Binding, Extent, Segments};
use xlower_x64::patching::{self, ENTRY_BYTES, UNRESOLVED};

/// What an entry's code reads: its slot, its [`Entry`], and the resolver's address.
type Words = [AtomicU64; 3];

/// An entry's code, which is written once and used again and again.
#[derive(Clone)]
struct Stub {
    page: Arc<Region>,
    index: u64,
}

#[derive(Default)]
pub struct Entries {
    free: Arc<Mutex<Vec<Stub>>>,
}

pub struct Entry {
    pub name: String,
    convention: Convention,
    jit: Weak<Shared>,
    /// Held by the one thread that is finding its code.
    resolving: Mutex<()>,
    stub: Stub,
    free: Arc<Mutex<Vec<Stub>>>,
}

impl Stub {
    fn address(&self) -> u64 {
        self.page.starts().code + self.index * ENTRY_BYTES as u64
    }

    fn words_address(&self) -> u64 {
        self.page.starts().data + self.index * size_of::<Words>() as u64
    }

    fn words(&self) -> &Words {
        // SAFETY: the page has aligned words for each of its stubs, and they are only accessed atomically.
        unsafe { &*pointer(self.words_address()) }
    }
}

impl Entries {
    pub fn add(
        &self,
        arenas: &mut Arenas,
        jit: &Weak<Shared>,
        name: &str,
        convention: Convention,
    ) -> io::Result<Arc<Entry>> {
        let mut free = lock(&self.free);
        if free.is_empty() {
            *free = page_of_stubs(arenas)?;
        }
        let stub = free.pop().expect("a page has stubs");
        let entry = Arc::new(Entry {
            name: name.to_owned(),
            convention,
            jit: jit.clone(),
            resolving: Mutex::default(),
            stub,
            free: self.free.clone(),
        });
        entry.stub.words()[1].store(Arc::as_ptr(&entry).expose_provenance() as u64, Ordering::Release);
        entry.set_code(None);
        Ok(entry)
    }
}

/// The page ends with a resolver of its own.
fn page_of_stubs(arenas: &mut Arenas) -> io::Result<Vec<Stub>> {
    let resolver = patching::resolver(resolve as *const () as u64);
    let count = (PAGE as usize - resolver.len()) / ENTRY_BYTES;
    let data = Extent { size: (count * size_of::<Words>()) as u64, align: 8 };
    let region = arenas.allocate(Segments { code: Extent { size: PAGE, align: PAGE }, data })?;
    let starts = region.starts();
    let page = Arc::new(region.fill(|memory| {
        let (stubs, rest) = memory.code.split_at_mut(count * ENTRY_BYTES);
        rest[..resolver.len()].copy_from_slice(&resolver);
        for (index, code) in stubs.chunks_mut(ENTRY_BYTES).enumerate() {
            let (address, words) = (index * ENTRY_BYTES, index * size_of::<Words>());
            patching::entry(code, starts.code + address as u64, starts.data + words as u64);
        }
        Ok(())
    })?);
    let stubs: Vec<Stub> = (0..count as u64).rev().map(|index| Stub { page: page.clone(), index }).collect();
    stubs.iter().for_each(|stub| {
        stub.words()[2].store(starts.code + (count * ENTRY_BYTES) as u64, Ordering::Release)
    });
    Ok(stubs)
}

impl Entry {
    pub fn address(&self) -> u64 {
        self.stub.address()
    }

    pub fn binding(&self) -> Binding {
        Binding { address: self.address(), slot: Some(self.stub.words_address()) }
    }

    /// Where calls go at the moment.
    pub fn code(&self) -> Option<u64> {
        Some(self.stub.words()[0].load(Ordering::Acquire)).filter(|&code| code != self.address() + UNRESOLVED)
    }

    pub fn set_code(&self, code: Option<u64>) {
        self.stub.words()[0].store(code.unwrap_or(self.address() + UNRESOLVED), Ordering::Release);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        lock(&self.free).push(self.stub.clone());
    }
}

/// Gives the code for a call that has found none, or traps. Only a Cbx caller has the other two.
unsafe extern "C" fn resolve(entry: *const Entry, context: u64, heap_pointer: u64) -> u64 {
    // SAFETY: whatever can call an entry keeps it, and its JIT, alive. `errno` is always there.
    let (entry, errno) = unsafe { (&*entry, *libc::__errno_location()) };
    let found = {
        let (jit, _alone) =
            (entry.jit.upgrade().expect("code runs only while its JIT is there"), lock(&entry.resolving));
        // A panic cannot unwind through the resolver.
        let supplied = catch_unwind(AssertUnwindSafe(|| jit.supply(entry)));
        let panicked = |_| Err(io::Error::other(format!("compiling `@{}` has panicked", entry.name)).into());
        supplied.unwrap_or_else(panicked).map_err(|error| jit.prepare_failure(error))
    };
    // SAFETY: as above. The trap skips this frame, which has nothing left to drop.
    unsafe {
        *libc::__errno_location() = errno;
        found.unwrap_or_else(|(no_code, why)| {
            no_code(why, if entry.convention == Convention::Cbx { context } else { 0 }, heap_pointer)
        })
    }
}
