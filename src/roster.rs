//! Boxed values by small numbers that are reused, for those that are looked up for every task.
//!
//! A look-up is one bounds check and one load. A [`Table`](crate::table::Table) takes several times
//! as long, but needs no box, and gives back more when one value outlasts a crowd.

use std::cmp::Reverse;
use std::ops::{Index, IndexMut};

/// One that is this short is left as it is.
const KEPT: usize = 64;

pub(crate) struct Roster<T> {
    places: Vec<Option<Box<T>>>,
    vacant: Vec<u32>,
    len: usize,
    /// Since the last trim, which they pay for.
    removals: usize,
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self { places: Vec::new(), vacant: Vec::new(), len: 0, removals: 0 }
    }
}

impl<T> Roster<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn insert(&mut self, value: Box<T>) -> u32 {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.places.push(None);
            (self.places.len() - 1).try_into().expect("memory runs out long before the numbers do")
        });
        self.places[id as usize] = Some(value);
        self.len += 1;
        id
    }

    #[inline]
    pub fn remove(&mut self, id: u32) -> Box<T> {
        let value = self.places[id as usize].take().expect("a number in use");
        self.vacant.push(id);
        (self.len, self.removals) = (self.len - 1, self.removals + 1);
        let is_paid_for = self.len <= 1 && self.places.last().is_some_and(Option::is_none)
            || self.removals > self.places.len();
        if self.places.len() > KEPT.max(4 * self.len) && is_paid_for {
            self.trim();
        }
        value
    }

    /// Cuts the vacant end off, and has the lowest numbers reused first so that there will be one.
    #[cold]
    fn trim(&mut self) {
        let end = self.places.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        self.places.truncate(end);
        self.places.shrink_to_fit();
        self.vacant.retain(|&id| (id as usize) < end);
        self.vacant.sort_unstable_by_key(|&id| Reverse(id));
        self.vacant.shrink_to_fit();
        self.removals = 0;
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.places.get(id as usize)?.as_deref()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.places.get_mut(id as usize)?.as_deref_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.places).filter_map(|(id, place)| Some((id, place.as_deref()?)))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.places.iter_mut().filter_map(Option::as_deref_mut)
    }
}

impl<T> Index<u32> for Roster<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: u32) -> &T {
        self.get(id).expect("a number in use")
    }
}

impl<T> IndexMut<u32> for Roster<T> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut T {
        self.get_mut(id).expect("a number in use")
    }
}
