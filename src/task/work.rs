//! A task's closure, with or without a cell for its outcome.

use std::sync::Arc;

use super::cell::{AnyCell, Header, Interest, Promise};
use super::label::{Name, Options};
use crate::context::contain::{Payload, catch, contain, dispose};
use crate::error::TaskError;

/// How a task that started came to an end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Returned,
    Panicked,
}

impl Ending {
    #[inline]
    pub fn of<T, E>(outcome: &Result<T, E>) -> Self {
        if outcome.is_ok() { Self::Returned } else { Self::Panicked }
    }
}

/// What running a task leaves to be dealt with.
#[derive(Default)]
pub(crate) struct Ran<'a> {
    /// It holds the outcome, and is not yet done.
    pub cell: Option<Arc<dyn AnyCell + 'a>>,
    pub ending: Ending,
    /// Whether nobody wants the outcome in the cell.
    pub is_unwanted: bool,
    /// Of a task that has no cell.
    pub payload: Option<Payload>,
}

/// Whether work has a cell.
pub(crate) trait Tracking {
    const HAS_CELL: bool;

    fn header(&self) -> Option<&Header>;
}

/// Something to run once, which borrows for `'a` at most. No method unwinds.
pub(crate) trait Work<'a>: Tracking + Send + Sized + 'a {
    fn cell(&self) -> Option<Arc<dyn AnyCell + 'a>>;

    /// `ran` is the default to begin with.
    fn run(self, ran: &mut Ran<'a>, name: impl FnOnce() -> Option<Name>);

    /// Drops the closure unrun. Stores `error` in the cell, which is not yet done.
    fn abandon(self, error: TaskError);
}

/// A closure whose outcome goes nowhere.
pub(crate) struct Plain<F>(pub F);

impl<F> Tracking for Plain<F> {
    const HAS_CELL: bool = false;

    #[inline(always)]
    fn header(&self) -> Option<&Header> {
        None
    }
}

impl<'a, F: Call<()> + 'a> Work<'a> for Plain<F> {
    fn cell(&self) -> Option<Arc<dyn AnyCell + 'a>> {
        None
    }

    #[inline(always)]
    fn run(self, ran: &mut Ran<'a>, _: impl FnOnce() -> Option<Name>) {
        if let Err(payload) = catch(|| self.0.call()) {
            (ran.ending, ran.payload) = (Ending::Panicked, Some(payload));
        }
    }

    fn abandon(self, _: TaskError) {
        dispose(self.0);
    }
}

/// A closure, with or without a resource; or a dependant or periodic run, which must also hear when it will not happen.
pub(crate) trait Call<T>: Send + Sized {
    fn call(self) -> T;

    fn forgo(self) {}
}

impl<F: FnOnce() -> T + Send, T> Call<T> for F {
    #[inline(always)]
    fn call(self) -> T {
        self()
    }
}

/// A closure whose outcome goes to a cell.
pub(crate) struct Tracked<F, T> {
    pub closure: F,
    pub promise: Promise<T>,
}

impl<F, T> Tracked<F, T> {
    #[inline(always)]
    pub fn new(closure: F, options: &Options, interest: Interest) -> Self {
        Self { closure, promise: Promise::new(options.label.class.priority, interest, None) }
    }
}

impl<F, T: Send> Tracking for Tracked<F, T> {
    const HAS_CELL: bool = true;

    #[inline(always)]
    fn header(&self) -> Option<&Header> {
        Some(self.promise.header())
    }
}

impl<'a, F: Call<T> + 'a, T: Send + 'a> Work<'a> for Tracked<F, T> {
    fn cell(&self) -> Option<Arc<dyn AnyCell + 'a>> {
        Some(self.promise.cell().clone())
    }

    #[inline(always)]
    fn run(self, ran: &mut Ran<'a>, name: impl FnOnce() -> Option<Name>) {
        let Self { closure, promise } = self;
        let outcome = catch(|| closure.call());
        ran.ending = Ending::of(&outcome);
        if let Some(name) = outcome.is_err().then(name).flatten() {
            promise.header().keep_name(name);
        }
        let (cell, interest) = promise.store(outcome.map_err(TaskError::panicked));
        ran.cell = Some(cell);
        ran.is_unwanted = interest == Interest::Unwanted;
    }

    fn abandon(self, error: TaskError) {
        let Self { closure, promise } = self;
        contain(|| closure.forgo());
        if let (cell, Interest::Unwanted) = promise.store(Err(error)) {
            // It may be all that keeps an input's panic from being reported.
            cell.relinquish(Interest::Unwanted);
        }
    }
}
