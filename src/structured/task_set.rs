//! Many handles, yielded as their tasks end.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::future::poll_fn;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Duration;

use crate::bridges::runtime::Budget;
use crate::error::TaskError;
use crate::event;
use crate::sync::Mutex;
use crate::task::handle::{TaskHandle, cancel_all};
use crate::task::joiner::{Group, Joiner, Member};
use crate::time::clock::{Clock, Time};

/// Gives the results of many tasks, from any pools, in the order in which they end.
///
/// Dropping the set drops its handles, so each task carries on unless its handle was made
/// [`cancel_on_drop`](TaskHandle::cancel_on_drop).
///
/// It is an `Iterator`, so `next` and `stream::iter(set)` block the thread. In async code, use
/// [`join_next_async`](Self::join_next_async), or `into_stream` with the feature `futures`.
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let mut set = shiftwork::TaskSet::new();
/// for number in 1..=3 {
///     set.insert(pool.submit(move || number * number)?);
/// }
/// assert_eq!(set.sum::<Result<i32, _>>()?, 14);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct TaskSet<T> {
    /// By order of insertion.
    handles: BTreeMap<u64, TaskHandle<T>>,
    inserted: u64,
    ended: Arc<Mutex<Ended>>,
    joiner: Joiner,
    budget: Budget,
}

#[derive(Default)]
struct Ended {
    numbers: VecDeque<u64>,
    waker: Option<Waker>,
}

/// Tells the set which task has ended.
struct Messenger(u64, Arc<Mutex<Ended>>);

impl Wake for Messenger {
    fn wake(self: Arc<Self>) {
        let mut ended = self.1.lock();
        ended.numbers.push_back(self.0);
        let waker = ended.waker.take();
        drop(ended);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

/// A task's number in the order of insertion, and its outcome.
pub(crate) type Numbered<T> = (u64, Result<T, TaskError>);

impl<T> TaskSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self {
            handles: BTreeMap::new(),
            inserted: 0,
            ended: Arc::default(),
            joiner: Joiner::default(),
            budget: Budget::default(),
        }
    }

    /// Adds a task.
    pub fn insert(&mut self, mut handle: TaskHandle<T>) {
        let messenger = Waker::from(Arc::new(Messenger(self.inserted, self.ended.clone())));
        if handle.poll_finished(&messenger).is_ready() {
            messenger.wake();
        }
        self.handles.insert(self.inserted, handle);
        self.inserted += 1;
    }

    /// How many results are still to be taken.
    pub fn len(&self) -> usize {
        self.handles.len()
    }

    /// Whether every result has been taken.
    pub fn is_empty(&self) -> bool {
        self.handles.is_empty()
    }

    /// Blocks until a task has ended, and gives its result, or `None` if the set is empty.
    ///
    /// On a worker, it runs the set's queued tasks of that pool itself, as [`TaskHandle::join`] does.
    /// It waits for those that can still finish before it gives any up as `WouldDeadlock`.
    pub fn join_next(&mut self) -> Option<Result<T, TaskError>> {
        Some(self.help_until(Time::NEVER)?.1)
    }

    /// [`join_next`](Self::join_next), but also gives `None` after `timeout`, and never runs a task.
    /// [`is_empty`](Self::is_empty) tells the two apart.
    pub fn join_next_timeout(&mut self, timeout: Duration) -> Option<Result<T, TaskError>> {
        let clock = Clock::of_thread();
        Some(event::block_on(&clock, clock.after(timeout), |waker| self.poll_next(waker))??.1)
    }

    /// [`join_next`](Self::join_next) for async code. Dropping the future loses no result.
    pub async fn join_next_async(&mut self) -> Option<Result<T, TaskError>> {
        poll_fn(|context| self.poll_result(context)).await
    }

    /// [Cancels](TaskHandle::cancel) every task. Their results, and those of tasks that had
    /// already ended, can still be taken.
    pub fn cancel_all(&self) {
        cancel_all(self.handles.values());
    }

    pub(super) fn help_until(&mut self, deadline: Time) -> Option<Numbered<T>> {
        self.take_ended().or_else(|| {
            self.handles.first_key_value()?;
            let mut any = Any { handles: &self.handles, ended: &self.ended };
            self.joiner.wait(&mut any, deadline);
            self.take_ended()
        })
    }

    pub(crate) fn poll_result(
        &mut self,
        context: &Context<'_>,
    ) -> Poll<Option<Result<T, TaskError>>> {
        ready!(self.budget.spend(context));
        let next = ready!(self.poll_next(context.waker()));
        self.budget = Budget::default();
        Poll::Ready(next.map(|(_, outcome)| outcome))
    }

    fn poll_next(&mut self, waker: &Waker) -> Poll<Option<Numbered<T>>> {
        let waker = waker.clone();
        let _dropped_unlocked = self.ended.lock().waker.replace(waker);
        match self.take_ended() {
            None if !self.is_empty() => Poll::Pending,
            next => Poll::Ready(next),
        }
    }

    pub(super) fn take_ended(&mut self) -> Option<Numbered<T>> {
        let number = self.ended.lock().numbers.pop_front()?;
        Some((number, self.handles.remove(&number)?.join()))
    }
}

/// A wait until any of a set's tasks has ended.
struct Any<'a, T> {
    handles: &'a BTreeMap<u64, TaskHandle<T>>,
    ended: &'a Mutex<Ended>,
}

impl<T> Group for Any<'_, T> {
    fn poll(&mut self, waker: &Waker) -> Poll<()> {
        let mut ended = self.ended.lock();
        let replaced = ended.waker.replace(waker.clone());
        let poll = if ended.numbers.is_empty() { Poll::Pending } else { Poll::Ready(()) };
        // It may be a user's waker, so it is dropped unlocked.
        drop((ended, replaced));
        poll
    }

    fn member_from(&self, number: u64) -> Option<Member<'_>> {
        self.handles.range(number..).next().map(|(&number, handle)| handle.member(number))
    }

    fn alternatives(&self) -> usize {
        self.handles.len()
    }
}

/// `next` blocks, as [`join_next`](TaskSet::join_next) does, and so does a `stream::iter` of the set.
impl<T> Iterator for TaskSet<T> {
    type Item = Result<T, TaskError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.join_next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

// As its handles are.
impl<T> UnwindSafe for TaskSet<T> {}
impl<T> RefUnwindSafe for TaskSet<T> {}

impl<T> Default for TaskSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Extend<TaskHandle<T>> for TaskSet<T> {
    fn extend<I: IntoIterator<Item = TaskHandle<T>>>(&mut self, handles: I) {
        handles.into_iter().for_each(|handle| self.insert(handle));
    }
}

impl<T> FromIterator<TaskHandle<T>> for TaskSet<T> {
    fn from_iter<I: IntoIterator<Item = TaskHandle<T>>>(handles: I) -> Self {
        let mut set = Self::new();
        set.extend(handles);
        set
    }
}

impl<T> fmt::Debug for TaskSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSet").field("len", &self.len()).finish_non_exhaustive()
    }
}
