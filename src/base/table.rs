//! Values by small numbers that are reused. Unlike a bare slab, it gives memory back as it empties.

use std::ops::{Index, IndexMut};

use slab::Slab;

/// A table that never held more than this is left as it is.
const SMALL: usize = 32;

#[derive(Debug)]
pub(crate) struct Table<T> {
    slab: Slab<T>,
    /// The most that it has held since it last shrank.
    peak: usize,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { slab: Slab::new(), peak: 0 }
    }
}

impl<T> Table<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.slab.len()
    }

    /// The number that `insert` will give next.
    #[inline]
    pub fn next_id(&self) -> u32 {
        self.slab.vacant_key().try_into().expect("memory runs out long before the numbers do")
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        let id = self.next_id();
        if self.slab.capacity() == 0 {
            // Many tables only ever hold one.
            self.slab.reserve_exact(1);
        }
        self.slab.insert(value);
        self.peak = self.peak.max(self.slab.len());
        id
    }

    #[inline]
    pub fn remove(&mut self, id: u32) -> T {
        let value = self.slab.remove(id as usize);
        if self.peak > SMALL && self.len() <= self.peak / 8 || self.is_hollow() {
            self.slab.shrink_to_fit();
            self.peak = self.len();
        }
        value
    }

    fn is_hollow(&self) -> bool {
        self.slab.is_empty() && self.slab.capacity() > 2 * SMALL
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.slab.get(id as usize)
    }

    #[inline]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.slab.get_mut(id as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.slab.iter().map(|(id, value)| (id as u32, value))
    }
}

impl<T> Index<u32> for Table<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: u32) -> &T {
        &self.slab[id as usize]
    }
}

impl<T> IndexMut<u32> for Table<T> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.slab[id as usize]
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    #[test]
    fn memory_comes_back_in_whatever_order_it_empties() {
        for survivors in [0, 1] {
            let mut table = Table::default();
            let mut ids: Vec<_> = (0..10_000).map(|value| table.insert(value)).collect();
            ids[survivors..].reverse();
            ids[survivors..].iter().for_each(|&id| assert_eq!(table.remove(id), id));
            assert!(table.slab.capacity() <= 2 * SMALL, "{}", table.slab.capacity());
        }
    }
}
