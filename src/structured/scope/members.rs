//! The tasks that a scope must outlast.

use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};

use crate::context::role;
use crate::error::TaskError;
use crate::event::Watch;
use crate::sync::Mutex;
use crate::task::cell::{AnyCell, Interest};
use crate::task::home::Home;
use crate::task::joiner::{Group, Joiner, Member};
use crate::task::work::Ending;
use crate::time::clock::Time;

/// A task's place in the order of submission, and its cell.
type Numbered = (u64, Arc<dyn AnyCell>);

#[derive(Default)]
pub(super) struct Members(Mutex<List>);

#[derive(Default)]
struct List {
    members: Vec<Numbered>,
    added: u64,
    /// Tells a worker that waits for the scope that there may be a task for it to run.
    joiner: Option<Waker>,
}

impl Members {
    #[inline]
    pub fn add(&self, cell: Arc<dyn AnyCell>) {
        let mut guard = self.0.lock();
        let List { members, added, joiner } = &mut *guard;
        // Spent members go before the list grows, so a long scope holds only what is outstanding.
        if members.len() == members.capacity() {
            members.retain(|(_, cell)| !cell.header().is_spent());
            members.reserve(members.len());
        }
        *added += 1;
        members.push((*added, cell));
        let joiner = joiner.take();
        drop(guard);
        joiner.into_iter().for_each(Waker::wake);
    }

    /// Returns when every member is spent. If the body returned, gives the first failure that nobody
    /// joined or asked for. Other panics go to `on_panic`.
    pub fn finish(&self, home: &dyn Home, body: Ending) -> Option<TaskError> {
        let mut first = None;
        // A running task may yet join another, so outcomes are taken only when all have ended.
        // Dropping one may submit more.
        loop {
            let mut all = All {
                members: self,
                home,
                unfinished: Vec::new(),
                ended: Vec::new(),
                watched: None,
            };
            if all.gather(None).is_pending() {
                Joiner::default().wait(&mut all, Time::NEVER);
            }
            if all.ended.is_empty() {
                return first;
            }
            all.ended.sort_unstable_by_key(|(number, _)| *number);
            for (_, cell) in all.ended {
                let Some(error) = cell.relinquish(Interest::Unwanted) else { continue };
                let cancelled = error.was_asked_for() || cell.header().was_interrupted();
                if body == Ending::Returned && first.is_none() && !cancelled {
                    first = Some(error);
                } else if let Some(payload) = error.into_panic() {
                    home.report_panic(cell.header().kept_name(), payload);
                }
            }
        }
    }
}

/// A wait until no member is unfinished.
struct All<'a> {
    members: &'a Members,
    home: &'a dyn Home,
    unfinished: Vec<Numbered>,
    /// Those that may still hold an outcome.
    ended: Vec<Numbered>,
    /// The member that has this thread's waker.
    watched: Option<u64>,
}

impl All<'_> {
    /// Takes in new members, and sets aside the newest for as long as they have ended.
    fn gather(&mut self, joiner: Option<&Waker>) -> Poll<()> {
        loop {
            let mut list = self.members.0.lock();
            list.joiner = joiner.cloned();
            let fresh = mem::take(&mut list.members);
            drop(list);
            // Only a member can add a member, so with none unfinished before this look, none can come.
            if fresh.is_empty() && self.unfinished.is_empty() {
                return Poll::Ready(());
            }
            self.unfinished.extend(fresh);
            while self.unfinished.last().is_some_and(|(_, cell)| cell.header().is_done()) {
                self.ended
                    .extend(self.unfinished.pop().filter(|(_, cell)| !cell.header().is_spent()));
            }
            if !self.unfinished.is_empty() {
                return Poll::Pending;
            }
        }
    }
}

impl Group for All<'_> {
    fn poll(&mut self, waker: &Waker) -> Poll<()> {
        while self.gather(role::any_tasks_depend_on_caller().then_some(waker)).is_pending() {
            // The newest is likely to end last, so waiting for it saves a wake-up for each of the rest.
            let (number, newest) = self.unfinished.last().expect("some are unfinished");
            let is_watched = self.watched.replace(*number) == Some(*number);
            if is_watched
                || newest.header().ended().poll_parker(&mut Watch::default(), waker).is_pending()
            {
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }

    fn member_from(&self, number: u64) -> Option<Member<'_>> {
        let index = self.unfinished.partition_point(|(other, _)| *other < number);
        let (number, cell) = self.unfinished.get(index)?;
        Some(Member { number: *number, task: cell.header(), home: self.home })
    }
}
