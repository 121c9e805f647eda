//! A task's closure, with or without a cell for its outcome.

use std::sync::Arc;

use super::cell::{AnyCell, Cell, Header, Interest};
use super::label::{Name, Options};
use crate::base::contain::{Payload, catch, contain, dispose};
use crate::base::error::TaskError;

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

/// What running a task leaves to be dealt with.
pub(crate) enum Ran {
    Returned,
    Panicked(Payload),
    /// The outcome is in the cell, whose `done` is not yet set.
    Stored(Ending, Interest),
}

impl Ran {
    #[inline(always)]
    pub fn ending(&self) -> Ending {
        match self {
            Self::Returned => Ending::Returned,
            Self::Panicked(_) => Ending::Panicked,
            Self::Stored(ending, _) => *ending,
        }
    }

    /// Whether there is no panic to report and no outcome to drop.
    #[inline(always)]
    pub fn leaves_nothing(&self) -> bool {
        matches!(self, Self::Returned | Self::Stored(Ending::Returned, Interest::Wanted))
    }
}

/// Whether work has a cell.
pub(crate) trait Tracking {
    const HAS_CELL: bool;

    fn header(&self) -> Option<&Header>;
}

/// Something to run once, which borrows for `'a` at most. No method unwinds.
pub(crate) trait Work<'a>: Tracking + Send + Sized + 'a {
    fn cell(&self) -> Option<Arc<dyn AnyCell + 'a>>;

    /// `ran` is `Returned` to begin with.
    fn run(self, ran: &mut Ran, name: impl FnOnce() -> Option<Name>);

    /// Drops the closure unrun. Stores `error` in the cell, whose `done` is not yet set.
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

impl<'a, F: FnOnce() + Send + 'a> Work<'a> for Plain<F> {
    fn cell(&self) -> Option<Arc<dyn AnyCell + 'a>> {
        None
    }

    #[inline(always)]
    fn run(self, ran: &mut Ran, _: impl FnOnce() -> Option<Name>) {
        if let Err(payload) = catch(self.0) {
            *ran = Ran::Panicked(payload);
        }
    }

    fn abandon(self, _: TaskError) {
        dispose(self.0);
    }
}

/// A closure; or a dependant or periodic run, which must also hear when it will not happen.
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
    pub cell: Arc<Cell<T>>,
}

impl<F, T> Tracked<F, T> {
    #[inline(always)]
    pub fn new(closure: F, options: &Options, interest: Interest) -> Self {
        Self { closure, cell: Cell::new(options.label.class.priority, interest) }
    }
}

impl<F, T: Send> Tracking for Tracked<F, T> {
    const HAS_CELL: bool = true;

    #[inline(always)]
    fn header(&self) -> Option<&Header> {
        Some(self.cell.header())
    }
}

impl<'a, F: Call<T> + 'a, T: Send + 'a> Work<'a> for Tracked<F, T> {
    fn cell(&self) -> Option<Arc<dyn AnyCell + 'a>> {
        Some(self.cell.clone())
    }

    #[inline(always)]
    fn run(self, ran: &mut Ran, name: impl FnOnce() -> Option<Name>) {
        let Self { closure, cell } = self;
        let outcome = catch(|| closure.call());
        let ending = Ending::of(&outcome);
        if let Some(name) = outcome.is_err().then(name).flatten() {
            cell.header().keep_name(name);
        }
        let interest = cell.store(outcome.map_err(TaskError::panicked));
        *ran = Ran::Stored(ending, interest);
    }

    fn abandon(self, error: TaskError) {
        let Self { closure, cell } = self;
        contain(|| closure.forgo());
        if cell.store(Err(error)) == Interest::Unwanted {
            // It may be all that keeps an input's panic from being reported.
            cell.relinquish(Interest::Unwanted);
        }
    }
}
