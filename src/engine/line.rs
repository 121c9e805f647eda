//! Submitters waiting for room, in arrival order.
//!
//! A waiter leaves its task in the line, and whoever makes room moves that task on. So order does
//! not depend on which waiter wakes first, and a slow waiter holds nobody up.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::admit::Refused;
use crate::base::event::Event;
use crate::base::sync::Mutex;
use crate::task::entry::Entry;
use crate::task::header::Place;

/// How a waiter learns its fate.
#[derive(Default)]
pub(super) struct Ticket {
    pub decided: Event,
    /// Written under the state lock as the waiter leaves the line. `None` then means admitted.
    pub refusal: Mutex<Option<Refused>>,
}

pub(super) struct Waiter {
    pub entry: Entry,
    pub ticket: Arc<Ticket>,
}

#[derive(Default)]
pub(super) struct Line {
    waiters: BTreeMap<u64, Waiter>,
    arrivals: u64,
}

impl Line {
    pub fn len(&self) -> usize {
        self.waiters.len()
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    /// Returns the key for `remove`.
    pub fn join(&mut self, waiter: Waiter) -> u64 {
        self.arrivals += 1;
        waiter.entry.file_under(Place::Line, self.arrivals);
        self.waiters.insert(self.arrivals, waiter);
        self.arrivals
    }

    pub fn pop(&mut self) -> Option<Waiter> {
        self.waiters.pop_first().map(|(_, waiter)| waiter)
    }

    pub fn remove(&mut self, key: u64) -> Option<Waiter> {
        self.waiters.remove(&key)
    }
}
