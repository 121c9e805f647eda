//! Tasks that wait for a time, and tasks that must start before one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::line::Waiter;
use super::locked::Locked;
use super::state::State;
use super::{Engine, RunState};
use crate::base::clock::{Clock, Deadline};
use crate::base::error::{ErrorKind, TaskError};
use crate::queue::Indexed;
use crate::task::cell::Task;
use crate::task::entry::Entry;
use crate::task::header::{AtShutdown, Header, Place};

impl Indexed for Arc<dyn Task> {
    #[inline]
    fn moved_to(&self, index: usize) {
        self.header().file_under(Place::Timer, index as u64);
    }
}

/// Unstarted tasks by a time of theirs. The task's address makes the key unique.
#[derive(Default)]
pub(super) struct ByTime(BTreeMap<(Instant, usize), Arc<dyn Task>>);

impl ByTime {
    fn key(time: Instant, task: &Header) -> (Instant, usize) {
        (time, std::ptr::from_ref(task).addr())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, time: Instant, task: &Arc<dyn Task>) {
        self.0.insert(Self::key(time, task.header()), task.clone());
    }

    pub fn remove(&mut self, time: Instant, task: &Header) {
        self.0.remove(&Self::key(time, task));
    }

    pub fn first(&self) -> Option<Instant> {
        Some(self.0.first_key_value()?.0.0)
    }

    pub fn pop_if(&mut self, due: impl FnOnce(Instant) -> bool) -> Option<Arc<dyn Task>> {
        Some(self.0.first_entry().filter(|first| due(first.key().0))?.remove())
    }
}

/// Why a timer is being set.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Setting {
    New,
    /// A periodic series goes on. Nobody is told of a refusal, and a kept series may outlast `shutdown`.
    NextRun,
}

impl Engine {
    /// On an error, the task is still the caller's.
    pub fn schedule(
        &self,
        task: Arc<dyn Task>,
        due: Deadline,
        setting: Setting,
    ) -> Result<(), TaskError> {
        let mut state = self.state.lock_brief();
        // Most timers are not the next one due, and then nothing else needs to change.
        if state.run_state == RunState::Running && state.keeper.will_look_by(due) {
            state.set_timer(due, task);
            return Ok(());
        }
        let mut state = Locked::new(self, state);
        let goes_on =
            setting == Setting::NextRun && task.header().at_shutdown() == AtShutdown::Keep;
        let last_state = if goes_on { RunState::Shutdown } else { RunState::Running };
        let ready = if state.run_state > last_state || state.keeper.has_left() {
            Err(TaskError::from(ErrorKind::ShutDown))
        } else {
            self.need_keeper(&mut state)
        };
        ready.map_err(|error| if setting == Setting::New { state.reject(error) } else { error })?;
        state.set_timer(due, task);
        Ok(())
    }
}

impl State {
    fn set_timer(&mut self, due: Deadline, task: Arc<dyn Task>) {
        self.stats.accepted += 1;
        self.timers.push(due, task);
    }

    pub fn next_due(&self) -> Deadline {
        self.timers.key(0).unwrap_or(Deadline::Never)
    }

    /// Brings the pool up to the present. It reads the clock only if a task depends on that.
    #[inline]
    pub fn catch_up(&mut self, clock: &Clock) {
        if self.timers.len() > 0 || !self.expiries.is_empty() {
            let now = clock.now();
            self.fire_timers(now);
            self.expire(now);
        }
    }

    fn fire_timers(&mut self, now: Instant) {
        while self.next_due() <= Deadline::At(now) {
            let entry = Entry::Tracked(self.timers.remove(0));
            self.watch_expiry(&entry);
            self.line.join(Waiter::Due(entry));
            self.spawn_failed = false;
        }
    }

    fn expire(&mut self, now: Instant) {
        while let Some(task) = self.expiries.pop_if(|expiry| expiry <= now) {
            // A task whose thread is being started is not found. Its submitter lists it again.
            if let Some(entry) = self.withdraw(task.header()) {
                self.stats.count_unrun(ErrorKind::Expired);
                let entry = self.release(entry, Place::InHand);
                self.keeper.expired.push(entry);
            }
        }
    }

    /// Listing a task twice does no harm. `release` takes it off the list.
    pub fn watch_expiry(&mut self, entry: &Entry) {
        if let (Entry::Tracked(task), Some(expiry)) =
            (entry, entry.header().and_then(Header::expiry))
        {
            self.expiries.insert(expiry, task);
        }
    }

    /// Resolves the timers that a shutdown does not keep.
    pub fn drop_timers(&mut self) {
        for (due, task) in std::mem::take(&mut self.timers).into_sorted() {
            if self.run_state == RunState::Shutdown
                && task.header().at_shutdown() == AtShutdown::Keep
            {
                self.timers.push(due, task);
            } else {
                self.abandon(Entry::Tracked(task), TaskError::from(ErrorKind::ShutDown));
            }
        }
    }
}
