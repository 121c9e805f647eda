//! Finds the earliest of some times that are kept elsewhere, and that mostly go away unneeded.
//!
//! Nothing is done when a time goes away. Its entry is found to be stale if it comes first, or
//! when the list has doubled and is purged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::time::clock::Time;

pub(crate) struct Watchlist<Spot> {
    /// No entry is earlier.
    first: Time,
    entries: BinaryHeap<Reverse<(Time, Spot)>>,
    purge_at: usize,
}

const SHORT: usize = 32;

impl<Spot: Ord> Default for Watchlist<Spot> {
    fn default() -> Self {
        Self { first: Time::NEVER, entries: BinaryHeap::new(), purge_at: SHORT }
    }
}

impl<Spot: Ord + Copy> Watchlist<Spot> {
    #[inline(always)]
    pub fn first(&self) -> Time {
        self.first
    }

    /// Returns whether the list has grown enough to need a `purge`.
    #[must_use]
    pub fn push(&mut self, time: Time, spot: Spot) -> bool {
        self.first = self.first.min(time);
        self.entries.push(Reverse((time, spot)));
        self.entries.len() > self.purge_at
    }

    pub fn pop(&mut self) -> Option<(Time, Spot)> {
        let Reverse(entry) = self.entries.pop()?;
        self.note_first();
        Some(entry)
    }

    pub fn purge(&mut self, mut is_current: impl FnMut(Time, Spot) -> bool) {
        self.entries.retain(|&Reverse((time, spot))| is_current(time, spot));
        self.purge_at = SHORT.max(2 * self.entries.len());
        self.entries.shrink_to(self.purge_at + 1);
        self.note_first();
    }

    pub fn clear(&mut self) {
        self.purge(|_, _| false);
    }

    fn note_first(&mut self) {
        self.first = self.entries.peek().map_or(Time::NEVER, |Reverse((time, _))| *time);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn stale_entries_do_not_pile_up() {
        let (mut list, at) = (Watchlist::default(), |spot| Time::ZERO + Duration::from_secs(spot));
        for spot in 0..10_000 {
            if list.push(at(spot), spot) {
                list.purge(|_, other| other % 1_000 == 7 || other == spot);
            }
            assert!(list.entries.len() <= SHORT);
        }
        assert_eq!((list.pop(), list.first()), (Some((at(7), 7)), at(1_007)));
    }

    #[test]
    fn a_purge_is_due_when_the_list_has_doubled_and_leaves_room_until_the_next() {
        let (mut list, mut purges) = (Watchlist::default(), Vec::new());
        for length in 1..300 {
            if list.push(Time::ZERO, length) {
                list.purge(|_, _| true);
                purges.push(length);
            }
        }
        assert_eq!(purges, [33, 67, 135, 271]);
        list.purge(|_, _| false);
        assert_eq!(list.entries.capacity(), SHORT + 1);
    }
}
