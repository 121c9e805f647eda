//! One key of a lane, or the whole of a lane without keys: a queue, and the line for room in it.

use std::sync::Arc;

use super::waiters::Waiters;
use crate::base::event::Event;
use crate::queue::RankedQueue;
use crate::task::route::Key;

/// How much a flow holds, or a lane, or all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Contents {
    pub queued: usize,
    pub waiting: usize,
    pub permits: usize,
}

impl Contents {
    /// Keeps a sum right when one of its terms changes.
    #[inline(always)]
    pub fn replace(&mut self, old: Self, new: Self) {
        self.queued = self.queued - old.queued + new.queued;
        self.waiting = self.waiting - old.waiting + new.waiting;
        self.permits = self.permits - old.permits + new.permits;
    }
}

#[derive(Default)]
pub(super) struct Flow {
    pub queue: RankedQueue,
    pub waiters: Waiters,
    /// Units of room that `Permit`s hold.
    pub permits: usize,
    /// Its tasks that are elsewhere: running, or not yet due.
    pub away: usize,
    pub key: Option<Key>,
    /// What workers wait on to run one of its tasks in place.
    pub vacancy: Option<Arc<Event>>,
    pub filed: Filed,
}

/// What a flow's lane has on record of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Filed {
    pub contents: Contents,
    /// Its place in the lane's rotation.
    pub turn: Option<u64>,
    pub is_overfull: bool,
}

impl Flow {
    #[inline(always)]
    pub fn contents(&self) -> Contents {
        Contents { queued: self.queue.len(), waiting: self.waiters.len(), permits: self.permits }
    }

    #[inline]
    pub fn is_unused(&self) -> bool {
        self.away == 0 && self.contents() == Contents::default()
    }
}
