//! Submitters waiting for room, by priority and then in arrival order.
//!
//! A waiter leaves its task in the line, and whoever makes room moves that task on. So order does
//! not depend on which waiter wakes first, and a slow waiter holds nobody up.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::RunState;
use super::admit::Refused;
use super::state::{Chore, State};
use crate::base::error::TaskError;
use crate::base::event::Event;
use crate::base::lock::Mutex;
use crate::task::entry::Entry;
use crate::task::header::{AtShutdown, Header, Place};

/// How a waiter learns its fate.
pub(super) struct Ticket<R> {
    pub decided: Arc<Event>,
    /// Written under the state lock as the waiter leaves the line. `None` then means admitted.
    pub refusal: Mutex<Option<R>>,
}

impl<R> Ticket<R> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { decided: Arc::default(), refusal: Mutex::new(None) })
    }

    fn decide(&self, refusal: Option<R>) -> Chore {
        *self.refusal.lock() = refusal;
        Chore::Set(self.decided.clone())
    }
}

pub(super) enum Waiter {
    /// A thread that is blocked in a call, and wants a refused task back.
    Caller(Entry, Arc<Ticket<Refused>>),
    /// A task whose handle is out already, and hears of a refusal.
    Task(Entry),
    /// A timer that has fired. It is accepted already.
    Due(Entry),
    Permit(i32, Arc<Ticket<TaskError>>),
}

pub(super) type Key = (Reverse<i32>, u64);

#[derive(Default)]
pub(super) struct Line {
    waiters: BTreeMap<Key, Waiter>,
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
    pub fn join(&mut self, waiter: Waiter) -> Key {
        self.arrivals += 1;
        let priority = match &waiter {
            Waiter::Caller(entry, _) | Waiter::Task(entry) | Waiter::Due(entry) => {
                entry.file_under(Place::Line, self.arrivals);
                entry.priority()
            }
            Waiter::Permit(priority, _) => *priority,
        };
        let key = (Reverse(priority), self.arrivals);
        self.waiters.insert(key, waiter);
        key
    }

    pub fn remove_task(&mut self, task: &Header) -> Option<Waiter> {
        self.remove((Reverse(task.priority()), task.key()))
    }

    pub fn remove(&mut self, key: Key) -> Option<Waiter> {
        self.waiters.remove(&key)
    }
}

impl State {
    pub fn join_line(&mut self, waiter: Waiter) -> Key {
        if let Waiter::Caller(entry, _) | Waiter::Task(entry) = &waiter {
            self.watch_age(entry);
        }
        self.line.join(waiter)
    }

    /// Whether there is room for the first waiter. If it still waits then, it needs a new thread.
    pub fn line_has_room(&self) -> bool {
        // After a shutdown a permit cannot be used, so it must not keep a due timer waiting.
        let held = if self.run_state == RunState::Running { self.permits } else { 0 };
        !self.line.is_empty() && self.limits.room(self.load()) > held
    }

    pub fn admit_waiters(&mut self) {
        while self.line_has_room() {
            let has_place = self.crew.threads() > 0 && self.limits.places(self.load()) > 0;
            let Some(first) = self.line.waiters.first_entry() else { return };
            if !has_place && !matches!(first.get(), Waiter::Permit(..)) {
                return;
            }
            let waiter = first.remove();
            match self.let_in(waiter) {
                Some(entry) => self.enqueue(entry),
                None => self.permits += 1,
            }
        }
    }

    /// Tells a waiter that it is admitted, and counts its task as accepted.
    pub fn let_in(&mut self, waiter: Waiter) -> Option<Entry> {
        let (entry, notice) = match waiter {
            Waiter::Caller(entry, ticket) => (Some(entry), Some(ticket.decide(None))),
            Waiter::Task(entry) => (Some(entry), None),
            Waiter::Due(entry) => return Some(entry),
            Waiter::Permit(_, ticket) => (None, Some(ticket.decide(None))),
        };
        self.chores.extend(notice);
        self.stats.accepted += u64::from(entry.is_some());
        entry
    }

    /// Empties the line, except of timers if `timers` says so.
    pub fn refuse_waiters(&mut self, timers: AtShutdown, error: impl Fn() -> TaskError) {
        for (key, waiter) in std::mem::take(&mut self.line.waiters) {
            match waiter {
                Waiter::Caller(entry, ticket) => {
                    let refused = self.refuse(entry, error());
                    self.chores.push(ticket.decide(Some(refused)));
                }
                Waiter::Task(entry) => {
                    let error = self.reject(error());
                    self.abandon_uncounted(entry, error);
                }
                Waiter::Due(_) if timers == AtShutdown::Keep => {
                    _ = self.line.waiters.insert(key, waiter)
                }
                Waiter::Due(entry) => self.abandon(entry, error()),
                Waiter::Permit(_, ticket) => {
                    let error = self.reject(error());
                    self.chores.push(ticket.decide(Some(error)));
                }
            }
        }
    }
}
