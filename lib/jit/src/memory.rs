//! Memory for code and data. No page is ever writable and executable at once.
//!
//! An *arena* is one mapping, so all of it is within reach of a 32-bit distance. Its first half is for code,
//! which gets whole pages: a page that another thread may be running is never touched again. Free memory is
//! zero, writable and not executable.

#![allow(unsafe_code)]

use memmap2::{MmapOptions, MmapRaw};
use range_alloc::RangeAllocator;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use xlower_object::{Extent, Segments};

pub const PAGE: u64 = 4096;

/// The usual size of each half of an arena.
const HALF: u64 = 256 << 20;
/// How far code can reach, with room for the constant that it adds to a symbol.
const REACH: u64 = (1 << 31) - (64 << 20);
/// Freeing more than this gives its pages back to the system, and less is cheaper to clear.
const MOST_CLEARED: u64 = 4 * PAGE;

#[derive(Default)]
pub struct Arenas(Vec<Arc<Arena>>);

struct Arena {
    _mapping: MmapRaw,
    /// By address.
    free: Mutex<Segments<RangeAllocator<u64>>>,
}

/// Room for code, and for data within its reach. It is freed when this is dropped.
pub struct Region {
    arena: Arc<Arena>,
    ranges: Segments<Range<u64>>,
    is_executable: bool,
}

/// Zeroed, writable addresses that cost memory only where they are touched.
pub fn reserve(size: u64) -> io::Result<MmapRaw> {
    Ok(MmapOptions::new().len(size as usize).no_reserve_swap().map_anon()?.into())
}

impl Arenas {
    pub fn allocate(&mut self, extents: Segments<Extent>) -> io::Result<Region> {
        let code =
            Extent { size: extents.code.size.next_multiple_of(PAGE), align: extents.code.align.max(PAGE) };
        let extents = Segments { code, data: Extent { align: extents.data.align.max(1), ..extents.data } };
        if let Some(region) = self.0.iter().find_map(|arena| arena.allocate(extents)) {
            return Ok(region);
        }
        let [code, data] =
            [extents.code, extents.data].map(|extent| (extent.size + extent.align).next_multiple_of(PAGE));
        if code + data > REACH {
            return Err(io::Error::other("a module's code and data take nearly 2 GiB, or more"));
        }
        let spare = ((REACH - code - data) / 2 / PAGE * PAGE).min(HALF);
        let mapping = reserve(code + data + 2 * spare)?;
        let start = mapping.as_mut_ptr().expose_provenance() as u64;
        let (middle, end) = (start + code + spare, start + mapping.len() as u64);
        let free =
            Segments { code: RangeAllocator::new(start..middle), data: RangeAllocator::new(middle..end) };
        let arena = Arc::new(Arena { _mapping: mapping, free: Mutex::new(free) });
        self.0.push(arena.clone());
        Ok(arena.allocate(extents).expect("it was made to fit"))
    }
}

impl Arena {
    fn allocate(self: &Arc<Arena>, extents: Segments<Extent>) -> Option<Region> {
        let take = |free: &mut RangeAllocator<u64>, Extent { size, align }| match size {
            0 => Some(free.initial_range().start..free.initial_range().start),
            _ => free.allocate_range_aligned(size, align).ok(),
        };
        let mut free = crate::lock(&self.free);
        let code = take(&mut free.code, extents.code)?;
        let Some(data) = take(&mut free.data, extents.data) else {
            give_back(&mut free.code, &code);
            return None;
        };
        Some(Region { arena: self.clone(), ranges: Segments { code, data }, is_executable: false })
    }
}

fn give_back(free: &mut RangeAllocator<u64>, range: &Range<u64>) {
    if !range.is_empty() {
        free.free_range(range.clone());
    }
}

pub fn pointer<T>(address: u64) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

impl Region {
    pub fn starts(&self) -> Segments<u64> {
        Segments { code: self.ranges.code.start, data: self.ranges.data.start }
    }

    /// Has `fill` write the memory, and then makes the code executable and no longer writable.
    pub fn fill(mut self, fill: impl FnOnce(Segments<&mut [u8]>) -> io::Result<()>) -> io::Result<Region> {
        assert!(!self.is_executable);
        // SAFETY: the region owns both ranges, which are mapped and writable, and nothing runs them yet.
        let bytes = |range: &Range<u64>| unsafe {
            std::slice::from_raw_parts_mut(pointer(range.start), (range.end - range.start) as usize)
        };
        fill(Segments { code: bytes(&self.ranges.code), data: bytes(&self.ranges.data) })?;
        self.protect(libc::PROT_READ | libc::PROT_EXEC)?;
        self.is_executable = true;
        Ok(self)
    }

    fn protect(&self, protection: libc::c_int) -> io::Result<()> {
        let Range { start, end } = self.ranges.code;
        // SAFETY: the region owns these whole pages.
        let failed =
            start < end && unsafe { libc::mprotect(pointer(start), (end - start) as usize, protection) } != 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // If the system has no room for another mapping, the pages stay as they are, and are not used again.
        if self.is_executable && self.protect(libc::PROT_READ | libc::PROT_WRITE).is_err() {
            return;
        }
        for Range { start, end } in [self.ranges.code.clone(), self.ranges.data.clone()] {
            let whole = if end - start > MOST_CLEARED {
                start.next_multiple_of(PAGE)..end / PAGE * PAGE
            } else {
                end..end
            };
            // SAFETY: the region owns the range, which is writable, and `whole` is whole pages of it.
            unsafe {
                pointer::<u8>(start).write_bytes(0, (whole.start - start) as usize);
                pointer::<u8>(whole.end).write_bytes(0, (end - whole.end) as usize);
                if !whole.is_empty()
                    && libc::madvise(
                        pointer(whole.start),
                        (whole.end - whole.start) as usize,
                        libc::MADV_DONTNEED,
                    ) != 0
                {
                    pointer::<u8>(whole.start).write_bytes(0, (whole.end - whole.start) as usize);
                }
            }
        }
        let mut free = crate::lock(&self.arena.free);
        give_back(&mut free.code, &self.ranges.code);
        give_back(&mut free.data, &self.ranges.data);
    }
}

unsafe extern "C" {
    fn __register_frame(table: *const u8);
    fn __deregister_frame(table: *const u8);
}

/// A filled region whose unwind table, if it has one, the process's unwinder knows.
pub struct Code {
    _region: Region,
    table: Option<u64>,
}

impl Code {
    /// `table` is the offset of a whole `.eh_frame` section in the code.
    pub fn register(region: Region, table: Option<u64>) -> Code {
        let table = table.map(|offset| region.starts().code + offset);
        // SAFETY: the table is well formed, and stays until it is deregistered.
        table.inspect(|&table| unsafe { __register_frame(pointer(table)) });
        Code { _region: region, table }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: it was registered, and the region is freed only after this.
        self.table.inspect(|&table| unsafe { __deregister_frame(pointer(table)) });
    }
}
