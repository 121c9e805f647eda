//! The items that wait between two stages.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use crate::sync::Mutex;

pub(super) struct Item<T> {
    pub value: T,
    /// What the budget was charged when it was read.
    pub size: usize,
}

/// Items that were next to each other in the input.
pub(super) struct Stretch<T> {
    /// The position in the input of the first.
    pub start: u64,
    pub items: VecDeque<Item<T>>,
}

impl<T> Stretch<T> {
    pub fn empty(start: u64) -> Self {
        Self { start, items: VecDeque::new() }
    }

    pub fn end(&self) -> u64 {
        self.start + self.items.len() as u64
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Item<T>> {
        self.items.pop_front().inspect(|_| self.start += 1)
    }

    /// Takes every item, and goes on from where they end.
    pub fn take(&mut self) -> Self {
        mem::replace(self, Self::empty(self.end()))
    }

    /// Takes all but the first `kept`.
    pub fn split_off(&mut self, kept: usize) -> Self {
        Self { start: self.start + kept as u64, items: self.items.split_off(kept) }
    }
}

/// Stretches, by their start. It is used only under the board's lock.
pub(super) struct Link<T>(Mutex<BTreeMap<u64, VecDeque<Item<T>>>>);

impl<T> Link<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn put(&self, Stretch { start, items }: Stretch<T>) {
        if !items.is_empty() {
            self.0.lock().insert(start, items);
        }
    }

    /// The position of the earliest item.
    pub fn start(&self) -> Option<u64> {
        self.0.lock().first_key_value().map(|(start, _)| *start)
    }

    /// Takes the earliest items: as many as `count` chooses, of the number that are next to each other.
    pub fn take(&self, count: impl FnOnce(usize) -> usize) -> Option<Stretch<T>> {
        let mut stretches = self.0.lock();
        let (start, mut items) = stretches.pop_first()?;
        while let Some(mut next) = stretches.remove(&(start + items.len() as u64)) {
            items.append(&mut next);
        }
        let count = count(items.len());
        if count >= items.len() {
            return Some(Stretch { start, items });
        }
        let taken = items.drain(..count).collect();
        stretches.insert(start + count as u64, items);
        Some(Stretch { start, items: taken })
    }

    pub fn drain(&self) -> impl Iterator<Item = Stretch<T>> + use<T> {
        mem::take(&mut *self.0.lock()).into_iter().map(|(start, items)| Stretch { start, items })
    }
}
