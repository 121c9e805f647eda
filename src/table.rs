//! Values by small numbers that are reused. Unlike a bare slab, it gives memory back as it empties.

use std::collections::BTreeSet;
use std::iter;
use std::ops::{Index, IndexMut};

use slab::Slab;

/// Values are kept in pages of so many, so that one which stays long pins only its own page.
const PAGE: usize = 256;
/// An empty first page keeps room for so many.
const KEPT: usize = 64;

#[derive(Debug)]
pub(crate) struct Table<T> {
    /// Apart, since most tables need no other.
    first: Slab<T>,
    rest: Vec<Slab<T>>,
    /// The pages in `rest` that have room.
    open: BTreeSet<usize>,
    len: usize,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { first: Slab::new(), rest: Vec::new(), open: BTreeSet::new(), len: 0 }
    }
}

#[inline(always)]
fn split(id: u32) -> (usize, usize) {
    (id as usize / PAGE, id as usize % PAGE)
}

impl<T> Table<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn page(&self, page: usize) -> Option<&Slab<T>> {
        if page == 0 { Some(&self.first) } else { self.rest.get(page - 1) }
    }

    #[inline(always)]
    fn page_mut(&mut self, page: usize) -> Option<&mut Slab<T>> {
        if page == 0 { Some(&mut self.first) } else { self.rest.get_mut(page - 1) }
    }

    /// The number that `insert` will give next.
    #[inline]
    pub fn next_id(&self) -> u32 {
        let later = || self.open.first().copied().unwrap_or(self.rest.len() + 1);
        let page = if self.first.len() < PAGE { 0 } else { later() };
        let id = page * PAGE + self.page(page).map_or(0, Slab::vacant_key);
        id.try_into().expect("memory runs out long before the numbers do")
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        let id = self.next_id();
        let (page, _) = split(id);
        if page > self.rest.len() {
            self.rest.push(Slab::new());
            self.open.insert(page);
        }
        let room = if page == 0 { 1 } else { PAGE };
        let slab = self.page_mut(page).expect("made above");
        if slab.capacity() == 0 {
            // Many tables only ever hold one.
            slab.reserve_exact(room);
        }
        slab.insert(value);
        if slab.len() == PAGE {
            self.open.remove(&page);
        }
        self.len += 1;
        id
    }

    #[inline]
    pub fn remove(&mut self, id: u32) -> T {
        let (page, key) = split(id);
        let slab = self.page_mut(page).expect("a number in use");
        let (value, left) = (slab.remove(key), slab.len());
        if left == 0 && slab.capacity() > KEPT {
            *slab = Slab::new();
            self.drop_last_pages();
        } else if left == PAGE - 1 && page > 0 {
            self.open.insert(page);
        }
        self.len -= 1;
        value
    }

    fn drop_last_pages(&mut self) {
        while self.rest.last().is_some_and(Slab::is_empty) {
            self.open.remove(&self.rest.len());
            self.rest.pop();
        }
        if self.rest.len() < self.rest.capacity() / 4 {
            self.rest.shrink_to_fit();
        }
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> Option<&T> {
        let (page, key) = split(id);
        self.page(page)?.get(key)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        let (page, key) = split(id);
        self.page_mut(page)?.get_mut(key)
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        iter::once(self.first).chain(self.rest).flatten().map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        iter::once(&self.first).chain(&self.rest).enumerate().flat_map(|(page, slab)| {
            slab.iter().map(move |(key, value)| ((page * PAGE + key) as u32, value))
        })
    }
}

impl<T> Index<u32> for Table<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: u32) -> &T {
        self.get(id).expect("a number in use")
    }
}

impl<T> IndexMut<u32> for Table<T> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut T {
        self.get_mut(id).expect("a number in use")
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    fn capacity(table: &Table<u32>) -> usize {
        table.first.capacity() + table.rest.iter().map(Slab::capacity).sum::<usize>()
    }

    #[test]
    fn numbers_stay_true_and_a_survivor_pins_only_its_page() {
        let (mut table, mut random) = (Table::default(), fastrand::Rng::with_seed(1));
        let mut ids = Vec::new();
        for _ in 0..3 {
            ids.extend((0..10_000).map(|_| table.insert(table.next_id())));
            random.shuffle(&mut ids);
            assert!(ids.drain(2..).all(|id| table.remove(id) == id));
            assert!(table.iter().all(|(id, value)| id == *value && ids.contains(&id)));
            assert!(table.len() == 2 && capacity(&table) <= 2 * PAGE);
        }
        ids.into_iter().for_each(|id| _ = table.remove(id));
        assert_eq!((capacity(&table), table.rest.capacity()), (0, 0));
    }
}
