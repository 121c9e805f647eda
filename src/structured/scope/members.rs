//! The tasks that a scope must outlast.

use std::mem;
use std::sync::Arc;

use crate::base::clock::Deadline;
use crate::base::error::{ErrorKind, TaskError};
use crate::base::event::{self, Event};
use crate::base::lock::Mutex;
use crate::engine::Engine;
use crate::task::Home;
use crate::task::cell::{Ending, Interest, Task};

/// A task, and its place in the order of submission.
type Member = (u64, Arc<dyn Task>);

#[derive(Default)]
pub(super) struct Members(Mutex<List>);

#[derive(Default)]
struct List {
    members: Vec<Member>,
    added: u64,
    /// Tells a worker that waits for the scope that there may be a task for it to run.
    arrival: Option<Arc<Event>>,
}

/// Drops spent members before the list grows, so a long scope holds only what is outstanding.
fn push_compacting(members: &mut Vec<Member>, member: Member) {
    if members.len() == members.capacity() {
        members.retain(|(_, task)| !task.is_spent());
        members.reserve(members.len());
    }
    members.push(member);
}

impl Members {
    pub fn add(&self, task: Arc<dyn Task>) {
        let mut list = self.0.lock();
        list.added += 1;
        let member = (list.added, task);
        push_compacting(&mut list.members, member);
        let arrival = list.arrival.take();
        drop(list);
        arrival.inspect(|arrival| arrival.set());
    }

    /// Returns when every member is spent. If the body returned, gives the first failure that nobody
    /// joined or asked for. Other panics go to `on_panic`.
    pub fn finish(&self, engine: &Engine, body: Ending) -> Option<TaskError> {
        let mut first = None;
        // A running task may yet join another, so outcomes are taken only when all have ended.
        // Dropping one may submit more.
        loop {
            let mut ended = self.wait_for_all(engine);
            if ended.is_empty() {
                return first;
            }
            ended.sort_unstable_by_key(|(order, _)| *order);
            for (_, task) in ended {
                let Some(error) = task.relinquish(Interest::Unwanted) else { continue };
                let cancelled =
                    error.kind() == ErrorKind::Cancelled || task.header().interrupt.is_set();
                if body == Ending::Returned && first.is_none() && !cancelled {
                    first = Some(error);
                } else if let Some(payload) = error.into_panic() {
                    engine.report_panic(task.header().name(), payload);
                }
            }
        }
    }

    /// Waits until no member is unfinished, and returns those that may still hold an outcome.
    fn wait_for_all(&self, engine: &Engine) -> Vec<Member> {
        let helps = engine.tasks_depend_on_caller();
        let (mut unfinished, mut ended) = (Vec::<Member>::new(), Vec::new());
        loop {
            let arrival = Arc::new(Event::default());
            let mut list = self.0.lock();
            list.arrival = helps.then(|| arrival.clone());
            let fresh = mem::take(&mut list.members);
            drop(list);
            // Only a member can add a member, so with none unfinished before this look, none can come.
            if fresh.is_empty() && unfinished.is_empty() {
                return ended;
            }
            for (_, task) in &fresh {
                engine.help(task.header());
            }
            unfinished.extend(fresh);
            // The newest is likely to end last, so waiting for it saves a wake-up for each of the rest.
            if let Some((_, newest)) = unfinished.last() {
                event::wait_for_any(
                    &[&newest.header().done, &arrival],
                    engine.clock(),
                    Deadline::Never,
                );
            }
            while unfinished.last().is_some_and(|(_, task)| task.header().done.is_set()) {
                ended.extend(unfinished.pop().filter(|(_, task)| !task.is_spent()));
            }
        }
    }
}
