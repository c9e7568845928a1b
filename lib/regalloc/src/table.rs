//! A side table that is refilled for each function.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use xlower_ir::entity::EntityRef;

/// Unlike a `SecondaryMap` it never grows on a write, which matters in the allocator's inner loops.
pub struct Table<K, V>(Vec<V>, PhantomData<K>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Table(Vec::new(), PhantomData)
    }
}

impl<K, V: Clone> Table<K, V> {
    pub fn reset(&mut self, len: usize, value: V) {
        self.0.clear();
        self.0.resize(len, value);
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.iter_mut()
    }
}

impl<K: EntityRef, V> Index<K> for Table<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.0[key.index()]
    }
}

impl<K: EntityRef, V> IndexMut<K> for Table<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.0[key.index()]
    }
}
