//! A tracked task: one allocation that holds the closure and then its outcome.
//!
//! The runner stores the outcome first and sets `done` later, so that the pool can count the task
//! and free the worker in between. Whichever of runner and handle comes second disposes of an
//! outcome that nobody wants. So no user value is left for the last reference to drop.

use std::mem;
use std::sync::Arc;

use super::Home;
use super::header::Header;
use crate::base::contain::{catch, dispose};
use crate::base::error::TaskError;
use crate::base::sync::Mutex;

/// How a task that started came to an end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Returned,
    Panicked,
}

/// Whether anybody will collect an outcome.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Interest {
    Wanted,
    Unwanted,
}

/// The side of a cell that the pool holds.
pub(crate) trait Task: Send + Sync {
    fn header(&self) -> &Header;

    /// Calls the closure and stores its outcome. If that is unwanted, the caller must `release` it.
    fn run(&self) -> (Ending, Interest);

    /// Drops the closure unrun, and resolves the handle with `error`.
    fn abandon(&self, error: TaskError);

    /// Gives up the outcome, now or when it comes. A panic goes to `home`.
    fn release(&self, home: &dyn Home);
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
    Closure(F),
    Outcome(Result<T, TaskError>),
    Empty,
}

impl<F, T> Cell<F, T> {
    #[inline]
    pub fn new(header: Header, closure: F, interest: Interest) -> Arc<Self> {
        Arc::new(Self { header, body: Mutex::new((Stage::Closure(closure), interest)) })
    }

    /// Only the task's holder may call this, once.
    pub fn take_closure(&self) -> F {
        match mem::replace(&mut self.body.lock().0, Stage::Empty) {
            Stage::Closure(closure) => closure,
            _ => unreachable!("a task has one holder"),
        }
    }

    fn store(&self, outcome: Result<T, TaskError>) -> Interest {
        let mut body = self.body.lock();
        body.0 = Stage::Outcome(outcome);
        body.1
    }

    fn take_outcome(&self) -> Option<Result<T, TaskError>> {
        let mut body = self.body.lock();
        body.1 = Interest::Unwanted;
        match mem::replace(&mut body.0, Stage::Empty) {
            Stage::Outcome(outcome) => Some(outcome),
            unfinished => {
                body.0 = unfinished;
                None
            }
        }
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Task for Cell<F, T> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn run(&self) -> (Ending, Interest) {
        let outcome = catch(self.take_closure()).map_err(TaskError::panicked);
        let ending = if outcome.is_ok() { Ending::Returned } else { Ending::Panicked };
        (ending, self.store(outcome))
    }

    fn abandon(&self, error: TaskError) {
        dispose(self.take_closure());
        self.store(Err(error));
        self.header.done.set();
    }

    fn release(&self, home: &dyn Home) {
        match self.take_outcome() {
            Some(Ok(value)) => dispose(value),
            Some(Err(error)) => {
                if let Some(payload) = error.into_panic() {
                    home.report_panic(self.header.name(), payload);
                }
            }
            None => {}
        }
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Yields<T> for Cell<F, T> {
    fn take(&self) -> Option<Result<T, TaskError>> {
        self.take_outcome()
    }

    fn into_task<'a>(self: Arc<Self>) -> Arc<dyn Task + 'a>
    where
        Self: 'a,
    {
        self
    }
}
