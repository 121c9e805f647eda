//! Running a batch of closures: for all their results, or for the first success.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::in_order::InOrder;
use super::task_set::{Numbered, TaskSet};
use crate::engine::overflow::WhenFull;
use crate::error::{ErrorKind, TaskError};
use crate::pool::TaskBuilder;
use crate::task::handle::{TaskHandle, cancel_all};
use crate::task::label::Kind;
use crate::time::clock::{Clock, Time};

impl TaskBuilder<'_> {
    /// [`invoke_any`](Self::invoke_any) with one time limit for submitting and waiting.
    ///
    /// # Errors
    ///
    /// As `invoke_any`, or if time ran out. The error holds the failures so far. If it
    /// [`timed_out`](InvokeAnyError::timed_out), allow more time.
    #[track_caller]
    pub fn invoke_any_timeout<F, T, E>(
        self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<T, InvokeAnyError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        let clock = Clock::of_thread();
        let deadline = clock.after(timeout);
        let mut race = Race { running: TaskSet::new(), failures: BTreeMap::new() };
        for task in tasks {
            if clock.has_passed(deadline) {
                return race.finish(deadline, Cause::TimedOut);
            }
            race.running.insert(self.clone().launch_before(deadline, task));
            if let Some(value) = race.first_success(TaskSet::take_ended) {
                return Ok(value);
            }
        }
        race.finish(deadline, Cause::AllFailed)
    }

    /// Gives the first `Ok` that any closure returns, and [cancels](TaskHandle::cancel) the rest.
    /// It looks for one between submissions, so some closures may never be submitted.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// let number = pool.invoke_any(["one", "2"].map(|text| move || text.parse::<u8>()))?;
    /// assert_eq!(number, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there were no closures, or none succeeded. The error holds every failure. Give it at least one
    /// closure, and go by the [`failures`](InvokeAnyError::failures).
    #[track_caller]
    pub fn invoke_any<F, T, E>(
        self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<T, InvokeAnyError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// Runs every closure, waiting for room whatever the policy, and gives the results in order.
    /// One failure does not stop the rest.
    ///
    /// The options apply to each task. Each that a [token](Self::cancel_with) keeps from starting gives `Cancelled`.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// let results = pool.invoke_all((1..=3).map(|number| move || number * 10));
    /// assert_eq!(results.into_iter().collect::<Result<Vec<_>, _>>()?, [10, 20, 30]);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    pub fn invoke_all<F, T>(self, tasks: impl IntoIterator<Item = F>) -> Vec<Result<T, TaskError>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.invoke_all_timeout(tasks, Duration::MAX).into_iter().map(TaskHandle::join).collect()
    }

    /// [`invoke_all`](Self::invoke_all) with one time limit for submitting and waiting.
    ///
    /// When that runs out, it [cancels](TaskHandle::cancel) what is unfinished and returns at once.
    /// It gives a handle for each closure, because a task that is running then may still return a
    /// result. One that never started resolves as `Cancelled`, or `Saturated` if it was waiting for room.
    ///
    /// On the pool's own worker, a task that the call runs itself can overrun the limit.
    pub fn invoke_all_timeout<F, T>(
        self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Vec<TaskHandle<T>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let deadline = Clock::of_thread().after(timeout);
        let mut pending = InOrder::new();
        pending
            .handles
            .extend(tasks.into_iter().map(|task| self.clone().launch_before(deadline, task)));
        let mut handles = Vec::with_capacity(pending.handles.len());
        while pending.wait_for_first(deadline) {
            handles.extend(pending.pop());
        }
        cancel_all(pending.handles.iter());
        handles.extend(pending.handles.drain(..));
        handles
    }

    fn launch_before<F, T>(self, deadline: Time, task: F) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        if Clock::of_thread().has_passed(deadline) {
            return self.cancelled(task);
        }
        self.launch(Kind::Structured, task, WhenFull::WaitUntil(deadline))
    }
}

/// The tasks of one `invoke_any`. Dropping it cancels them.
struct Race<T, E> {
    running: TaskSet<Result<T, E>>,
    failures: BTreeMap<u64, InvokeFailure<E>>,
}

impl<T, E> Race<T, E> {
    fn first_success(
        &mut self,
        mut next: impl FnMut(&mut TaskSet<Result<T, E>>) -> Option<Numbered<Result<T, E>>>,
    ) -> Option<T> {
        loop {
            let (number, failure) = match next(&mut self.running)? {
                (_, Ok(Ok(value))) => return Some(value),
                (number, Ok(Err(error))) => (number, InvokeFailure::Returned(error)),
                (number, Err(error)) => (number, InvokeFailure::Task(error)),
            };
            self.failures.insert(number, failure);
        }
    }

    fn finish(mut self, deadline: Time, if_none_left: Cause) -> Result<T, InvokeAnyError<E>> {
        self.first_success(|running| running.help_until(deadline)).ok_or_else(|| {
            let found_no_room = |failure: &InvokeFailure<E>| matches!(failure, InvokeFailure::Task(error) if error.kind() == ErrorKind::Saturated);
            let timed_out = !self.running.is_empty() || self.failures.values().any(found_no_room);
            let cause = if timed_out { Cause::TimedOut } else { if_none_left };
            InvokeAnyError { cause, failures: std::mem::take(&mut self.failures).into_values().collect() }
        })
    }
}

impl<T, E> Drop for Race<T, E> {
    fn drop(&mut self) {
        self.running.cancel_all();
    }
}

/// How one closure given to [`TaskBuilder::invoke_any`] failed.
///
/// ```
/// let pool = shiftwork::ThreadPool::single();
/// let error = pool.invoke_any([|| Err::<(), _>("no route")]).unwrap_err();
/// assert!(matches!(error.failures(), [shiftwork::InvokeFailure::Returned("no route")]));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum InvokeFailure<E> {
    /// It returned this error. Handle it as if you had called the closure yourself.
    Returned(E),
    /// It panicked or never started. The error's [`ErrorKind`] has the cure.
    Task(TaskError),
}

impl<E: fmt::Display> fmt::Display for InvokeFailure<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned(error) => error.fmt(f),
            Self::Task(error) => error.fmt(f),
        }
    }
}

impl<E: fmt::Display + fmt::Debug> Error for InvokeFailure<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Returned(_) => None,
            Self::Task(error) => error.source(),
        }
    }
}

/// [`TaskBuilder::invoke_any`] found no success. If it [`timed_out`](Self::timed_out), allow more time.
/// Otherwise go by the [`failures`](Self::failures).
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let error = pool.invoke_any(["one", "two"].map(|text| move || text.parse::<u8>())).unwrap_err();
/// assert_eq!((error.timed_out(), error.failures().len()), (false, 2));
/// ```
#[derive(Debug)]
pub struct InvokeAnyError<E> {
    cause: Cause,
    failures: Vec<InvokeFailure<E>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    AllFailed,
    TimedOut,
}

impl<E> InvokeAnyError<E> {
    /// Whether time ran out before every closure had failed.
    pub fn timed_out(&self) -> bool {
        self.cause == Cause::TimedOut
    }

    /// The failures, in the order of the input.
    pub fn failures(&self) -> &[InvokeFailure<E>] {
        &self.failures
    }

    /// The failures, in the order of the input.
    pub fn into_failures(self) -> Vec<InvokeFailure<E>> {
        self.failures
    }
}

impl<E: fmt::Display> fmt::Display for InvokeAnyError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.cause {
            Cause::TimedOut => "no task succeeded in time",
            Cause::AllFailed if self.failures.is_empty() => {
                "there were no tasks to run: the input was empty"
            }
            Cause::AllFailed => "every task failed",
        })?;
        let separators = [": "].into_iter().chain(std::iter::repeat("; "));
        separators
            .zip(&self.failures)
            .try_for_each(|(separator, failure)| write!(f, "{separator}{failure}"))
    }
}

impl<E: fmt::Display + fmt::Debug> Error for InvokeAnyError<E> {}
