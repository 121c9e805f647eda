//! What one thread is working through, kept where others can reach it.
//!
//! A call may block for any time. So an idle worker can take the results that came before it, and
//! the items that come after. Nearly always only its owner locks a tray, which is cheap.

use crossbeam_utils::CachePadded;

use super::link::{Item, Link, Stretch};
use crate::sync::OwnersMutex;

/// Whether somebody waits for a tray's next result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Demand {
    /// Its owner must go to the board with it.
    Urgent,
    Relaxed,
}

pub(super) struct Tray<T, U>(CachePadded<OwnersMutex<Contents<T, U>>>);

struct Contents<T, U> {
    unstarted: Stretch<T>,
    results: Stretch<U>,
    demand: Demand,
}

impl<T, U> Tray<T, U> {
    /// The first result will be that of the item at `start`.
    pub fn new(start: u64, unstarted: Stretch<T>, demand: Demand) -> Self {
        let mut results = Stretch::empty(start);
        results.items.reserve(unstarted.items.len() + 1);
        Self(OwnersMutex::new(Contents { unstarted, results, demand }).into())
    }

    #[inline]
    pub fn put(&self, result: Item<U>) -> Demand {
        let mut contents = self.0.lock();
        contents.results.items.push_back(result);
        contents.demand
    }

    /// `put`, and then gives the next item unless the demand is urgent.
    #[inline(always)]
    pub fn exchange(&self, result: Item<U>) -> Option<Item<T>> {
        let mut contents = self.0.lock();
        contents.results.items.push_back(result);
        if contents.demand == Demand::Urgent { None } else { contents.unstarted.pop() }
    }

    /// Passes the results on. The demand is set in the same step, so no later one can go unnoticed.
    pub fn gather(&self, output: &Link<U>, demand: Demand) {
        let mut contents = self.0.lock();
        contents.demand = demand;
        let results = (!contents.results.items.is_empty()).then(|| contents.results.take());
        drop(contents);
        results.into_iter().for_each(|results| output.put(results));
    }

    /// Gives back the later half of the unstarted items, or the only one.
    pub fn share(&self, input: &Link<T>) {
        let mut contents = self.0.lock();
        let kept = contents.unstarted.items.len() / 2;
        input.put(contents.unstarted.split_off(kept));
    }

    /// The position of the item that its owner is at.
    pub fn position(&self) -> u64 {
        self.0.lock().results.end()
    }

    /// Empties the tray for good. Returns the position of the first item that has no result.
    pub fn close(&self, input: &Link<T>, output: &Link<U>) -> u64 {
        let mut contents = self.0.lock();
        input.put(contents.unstarted.take());
        output.put(contents.results.take());
        contents.results.start
    }
}
