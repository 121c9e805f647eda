//! A tracked task: one allocation that holds the closure and then its outcome.
//!
//! The runner stores the outcome first and sets `done` later, so that the pool can count the task
//! and free the worker in between. Whichever of runner and handle comes second disposes of an
//! outcome that nobody wants. So no user value is left for the last reference to drop.

use std::mem;
use std::sync::Arc;

use super::Home;
use super::header::Header;
use crate::base::contain::{catch, contain, dispose};
use crate::base::error::{ErrorKind, TaskError};
use crate::base::lock::Mutex;
use crate::base::span::Span;

/// How a task that started came to an end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Returned,
    Panicked,
}

impl Ending {
    #[inline]
    pub fn of<T, E>(outcome: &Result<T, E>) -> Self {
        if outcome.is_ok() { Self::Returned } else { Self::Panicked }
    }
}

/// Whether anybody will collect an outcome.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Interest {
    Wanted,
    /// A scope will report a failure, but nobody wants a value or news of a cancellation.
    FailureOnly,
    Unwanted,
}

impl Interest {
    fn in_this<T>(self, outcome: &Result<T, TaskError>) -> Self {
        let failed = outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Cancelled);
        if self == Self::FailureOnly && !failed { Self::Unwanted } else { self }
    }
}

/// What a cell runs: a closure, or a periodic run, which must also hear when it will not happen.
pub(crate) trait Work<T>: Send + Sized {
    fn perform(self) -> T;

    fn forgo(self) {}
}

impl<F: FnOnce() -> T + Send, T> Work<T> for F {
    fn perform(self) -> T {
        self()
    }
}

/// The side of a cell that the pool holds.
pub(crate) trait Task: Send + Sync {
    fn header(&self) -> &Header;

    /// Calls the closure and stores its outcome. If that is unwanted, the caller must `release` it.
    fn run(&self) -> (Ending, Interest);

    /// Drops the closure unrun, and resolves the handle with `error`.
    fn abandon(&self, error: TaskError);

    /// Lowers the interest in the outcome. If that has come and is no longer wanted, this drops a
    /// value, or returns an error.
    fn relinquish(&self, remaining: Interest) -> Option<TaskError>;

    /// Whether the task has ended and its outcome has been taken.
    fn is_spent(&self) -> bool;

    /// Gives up the outcome, now or when it comes. A panic goes to `home`.
    fn release(&self, home: &dyn Home) {
        if let Some(payload) = self.relinquish(Interest::Unwanted).and_then(TaskError::into_panic) {
            home.report_panic(self.header().name(), payload);
        }
    }
}

/// The side of a cell that the handle holds.
pub(crate) trait Yields<T>: Task {
    fn take(&self) -> Option<Result<T, TaskError>>;

    fn into_task<'a>(self: Arc<Self>) -> Arc<dyn Task + 'a>
    where
        Self: 'a;
}

pub(crate) struct Cell<F, T> {
    header: Header,
    body: Mutex<(Stage<F, T>, Interest)>,
}

enum Stage<F, T> {
    Closure(F, Option<Box<Span>>),
    Outcome(Result<T, TaskError>),
    Empty,
}

impl<F, T> Cell<F, T> {
    #[inline]
    pub fn new(
        header: Header,
        closure: F,
        span: Option<Box<Span>>,
        interest: Interest,
    ) -> Arc<Self> {
        Arc::new(Self { header, body: Mutex::new((Stage::Closure(closure, span), interest)) })
    }

    /// Only the task's holder may call this, once.
    pub fn take_closure(&self) -> F {
        self.swap_closure(Stage::Empty).0
    }

    fn swap_closure(&self, next: Stage<F, T>) -> (F, Option<Box<Span>>) {
        match mem::replace(&mut self.body.lock().0, next) {
            Stage::Closure(closure, span) => (closure, span),
            _ => unreachable!("a task has one holder"),
        }
    }

    fn store(&self, outcome: Result<T, TaskError>) -> Interest {
        let mut body = self.body.lock();
        let interest = body.1.in_this(&outcome);
        body.0 = Stage::Outcome(outcome);
        interest
    }

    /// Lowers the interest, and takes an outcome that is then unwanted.
    fn take_outcome(&self, remaining: Interest) -> Option<Result<T, TaskError>> {
        let mut body = self.body.lock();
        body.1 = remaining;
        match mem::replace(&mut body.0, Stage::Empty) {
            Stage::Outcome(outcome) if remaining.in_this(&outcome) == Interest::Unwanted => {
                Some(outcome)
            }
            kept => {
                body.0 = kept;
                None
            }
        }
    }
}

impl<F: Work<T>, T: Send> Task for Cell<F, T> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn run(&self) -> (Ending, Interest) {
        let outcome = catch(|| match self.swap_closure(Stage::Empty) {
            (closure, None) => closure.perform(),
            (closure, Some(span)) => span.run(|| closure.perform()),
        })
        .map_err(TaskError::panicked);
        (Ending::of(&outcome), self.store(outcome))
    }

    fn abandon(&self, error: TaskError) {
        let (closure, span) = self.swap_closure(Stage::Outcome(Err(error)));
        contain(|| closure.forgo());
        dispose(span);
        self.header.done.set();
    }

    fn relinquish(&self, remaining: Interest) -> Option<TaskError> {
        self.take_outcome(remaining)?.map(dispose).err()
    }

    fn is_spent(&self) -> bool {
        self.header.done.is_set() && matches!(self.body.lock().0, Stage::Empty)
    }
}

impl<F: Work<T>, T: Send> Yields<T> for Cell<F, T> {
    fn take(&self) -> Option<Result<T, TaskError>> {
        self.take_outcome(Interest::Unwanted)
    }

    fn into_task<'a>(self: Arc<Self>) -> Arc<dyn Task + 'a>
    where
        Self: 'a,
    {
        self
    }
}
