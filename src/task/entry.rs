//! A task as the pool stores it, with its types erased.

use std::sync::Arc;

use super::cell::{Ending, Interest, Task};
use super::header::{Header, Kind, Place};
use super::inline::InlineFn;
use super::surroundings;
use super::{Home, callback};
use crate::base::contain::{catch, dispose};
use crate::base::error::TaskError;
use crate::base::event::{Event, Watchers};
use crate::base::stack;

pub(crate) enum Entry {
    /// A closure with no handle and no options.
    Plain(InlineFn),
    Tracked(Arc<dyn Task>),
}

/// A task that has ended, whose handle does not know yet.
#[must_use]
pub(crate) struct Finished {
    pub ending: Ending,
    task: Option<Arc<dyn Task>>,
}

/// A task whose handle is resolved, with watchers perhaps still to wake.
#[must_use]
pub(crate) struct Published(Option<(Arc<dyn Task>, Watchers)>);

impl Entry {
    #[inline]
    pub fn header(&self) -> Option<&Header> {
        match self {
            Self::Plain(_) => None,
            Self::Tracked(task) => Some(task.header()),
        }
    }

    #[inline]
    pub fn priority(&self) -> i32 {
        self.header().map_or(0, Header::priority)
    }

    /// Whether the task asks nothing of the queue but a place at the back.
    #[inline]
    pub fn is_ordinary(&self) -> bool {
        self.header().and_then(Header::options).is_none_or(|options| {
            options.priority == 0 && options.expiry.is_none() && options.sheddable_since.is_none()
        })
    }

    pub fn kind(&self) -> Kind {
        self.header().map_or(Kind::Single, |header| header.kind)
    }

    #[inline]
    pub fn file_under(&self, place: Place, key: u64) {
        if let Some(header) = self.header() {
            header.file_under(place, key);
        }
    }

    /// Runs the task, then `after`, and then disposes of an outcome that nobody wants.
    #[inline(always)]
    pub fn run(self, home: &dyn Home, after: impl FnOnce(Option<&Header>, Ending)) -> Finished {
        match self {
            Self::Plain(mut closure) => {
                Finished::plain(run_plain(&mut closure, home, |ending| after(None, ending)))
            }
            Self::Tracked(task) => {
                let (ending, interest) = surroundings::as_task(&task, || task.run());
                if ending == Ending::Panicked {
                    home.note_panic(task.header().name());
                }
                after(Some(task.header()), ending);
                if interest == Interest::Unwanted {
                    task.release(home);
                }
                Finished { ending, task: Some(task) }
            }
        }
    }

    /// Runs the task on a thread that did not take it from the queue, and resolves its handle.
    pub fn run_here(self, home: &dyn Home, stop: Option<Arc<Event>>) {
        let finished = surroundings::afresh(stop, || stack::nest(|| self.run(home, |_, _| {})));
        callback(home, || finished.publish().wake());
    }

    /// Drops the closure unrun, and resolves the handle with `error`.
    pub fn abandon(self, error: TaskError) {
        match self {
            Self::Plain(closure) => dispose(closure),
            Self::Tracked(task) => task.abandon(error),
        }
    }
}

/// [`Entry::run`], for a closure that stays where it is.
#[inline(always)]
pub(crate) fn run_plain(
    closure: &mut InlineFn,
    home: &dyn Home,
    after: impl FnOnce(Ending),
) -> Ending {
    let outcome = catch(|| closure.call());
    let ending = Ending::of(&outcome);
    after(ending);
    if let Err(payload) = outcome {
        home.note_panic(None);
        home.report_panic(None, payload);
    }
    ending
}

impl Finished {
    #[inline]
    pub fn plain(ending: Ending) -> Self {
        Self { ending, task: None }
    }

    pub fn is_plain(&self) -> bool {
        self.task.is_none()
    }

    /// Resolves the handle. This runs no user code, so a worker does it under the lock that
    /// counts the task and frees the worker, and a joiner finds both done.
    #[inline]
    pub fn publish(self) -> Published {
        Published(self.task.and_then(|task| {
            let has_handle = Arc::strong_count(&task) > 1;
            let watchers = task.header().done.mark();
            // Letting go at once leaves the cell to its joiner, whose thread frees it most cheaply.
            (watchers != Watchers::None || !has_handle).then_some((task, watchers))
        }))
    }
}

impl Published {
    pub const NOTHING: Self = Self(None);

    /// Whether `wake` will run user code.
    #[inline]
    pub fn has_wakers(&self) -> bool {
        matches!(self.0, Some((_, Watchers::Wakers)))
    }

    /// Must be called with no lock held.
    #[inline]
    pub fn wake(self) {
        if let Some((task, Watchers::Threads | Watchers::Wakers)) = self.0 {
            task.header().done.wake();
        }
    }
}
