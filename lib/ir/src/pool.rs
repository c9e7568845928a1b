//! Short lists stored end to end, so that none needs an allocation of its own.

use std::ops::{Index, IndexMut, Range};

/// A run of items in a [`Pool`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct List {
    start: u32,
    len: u32,
}

impl List {
    pub const EMPTY: List = List { start: 0, len: 0 };

    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The positions of the items, for tables that run parallel to the pool.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// Append-only storage for [`List`]s. A list that is replaced stays behind until the pool is cleared.
#[derive(Clone, Debug)]
pub struct Pool<T>(Vec<T>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Pool(Vec::new())
    }
}

impl<T: Copy> Pool<T> {
    #[inline]
    pub fn add(&mut self, items: impl IntoIterator<Item = T>) -> List {
        let start = self.0.len();
        self.0.extend(items);
        self.since(start)
    }

    /// Adds one item to the list under construction; see [`Pool::since`].
    #[inline]
    pub fn push(&mut self, item: T) {
        self.0.push(item);
    }

    /// The list of everything pushed since the pool had length `start`.
    #[inline]
    pub fn since(&self, start: usize) -> List {
        List { start: start as u32, len: (self.0.len() - start) as u32 }
    }

    /// Appends to `list`, first moving it to the end of the pool unless it is already there.
    pub fn append(&mut self, list: &mut List, item: T) {
        if list.range().end != self.0.len() {
            let start = self.0.len() as u32;
            self.0.extend_from_within(list.range());
            list.start = start;
        }
        self.0.push(item);
        list.len += 1;
    }

    /// Shortens `list`, in place, to the items that `keep` accepts by position.
    pub fn retain(&mut self, list: &mut List, mut keep: impl FnMut(usize) -> bool) {
        let items = &mut self.0[list.range()];
        list.len = 0;
        for position in (0..items.len()).filter(|&position| keep(position)) {
            items[list.len()] = items[position];
            list.len += 1;
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn items(&self) -> &[T] {
        &self.0
    }

    #[inline]
    pub fn items_mut(&mut self) -> &mut [T] {
        &mut self.0
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<T> Index<List> for Pool<T> {
    type Output = [T];

    #[inline]
    fn index(&self, list: List) -> &[T] {
        &self.0[list.range()]
    }
}

impl<T> IndexMut<List> for Pool<T> {
    #[inline]
    fn index_mut(&mut self, list: List) -> &mut [T] {
        &mut self.0[list.range()]
    }
}
