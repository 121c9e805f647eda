//! Making the cell of a task that has a handle or options.

use std::panic::Location;
use std::sync::Arc;

use crate::base::span::Span;

use super::context::Callee;
use super::{Engine, Refused, WhenFull};
use crate::base::clock::Deadline;
use crate::base::sync::Ordering;
use crate::task::cell::{Cell, Interest, Task, Yields};
use crate::task::entry::Entry;
use crate::task::handle::TaskHandle;
use crate::task::header::{Header, Kind, Options};

impl Engine {
    /// Whether even a task with no handle or options needs a cell.
    #[inline(always)]
    pub fn tracks_every_task(&self) -> bool {
        self.sheds.load(Ordering::Relaxed) || self.timings.is_some() || Span::current().is_some()
    }

    /// Notes where a submission comes from, if anybody will ask.
    #[inline]
    #[track_caller]
    pub fn note_origin(&self, options: &mut Option<Box<Options>>) {
        if self.timings.is_some() {
            options.get_or_insert_default().location = Some(Location::caller());
        }
        let has_chosen = options
            .as_ref()
            .is_some_and(|options| options.span.as_ref().is_some_and(|span| span.is_chosen()));
        if let Some(span) = Span::current().filter(|_| !has_chosen) {
            options.get_or_insert_default().span = Some(Box::new(span));
        }
    }

    #[inline]
    pub fn make_cell<F, T>(
        &self,
        kind: Kind,
        mut options: Option<Box<Options>>,
        task: F,
        interest: Interest,
    ) -> Arc<Cell<F, T>> {
        self.start_expiry(&mut options);
        if kind == Kind::Single && self.sheds.load(Ordering::Relaxed) {
            options.get_or_insert_default().sheddable_since = Some(self.setup.clock.now());
        }
        if self.timings.is_some() {
            options
                .get_or_insert_default()
                .ready_since
                .get_or_insert_with(|| self.setup.clock.now());
        }
        let span = options.as_mut().and_then(|options| options.span.take());
        Cell::new(Header::new(kind, options), task, span, interest)
    }

    pub fn make_timer_cell<F, T>(
        &self,
        due: Deadline,
        mut options: Option<Box<Options>>,
        task: F,
        interest: Interest,
    ) -> Arc<Cell<F, T>> {
        if let Some(options) = &mut options {
            options.start_expiry(|| due);
            if let (Deadline::At(due), Some(_)) = (due, &self.timings) {
                options.ready_since = Some(due);
            }
        }
        self.make_cell(Kind::Scheduled, options, task, interest)
    }

    #[inline]
    pub fn start_expiry(&self, options: &mut Option<Box<Options>>) {
        if let Some(options) = options {
            options.start_expiry(|| Deadline::At(self.setup.clock.now()));
        }
    }

    /// Submits for a call that has no `Rejected` to return: a refusal goes to the handle.
    /// `task` and `cell` are the two sides of one cell.
    pub fn launch_cell<T>(
        self: Arc<Self>,
        task: Arc<dyn Task>,
        cell: Arc<dyn Yields<T>>,
        when_full: WhenFull,
    ) -> TaskHandle<T> {
        if let Err(Refused { entry, error }) = self.admit(Entry::Tracked(task), when_full) {
            self.call(Callee::Hook, || entry.abandon(error));
        }
        TaskHandle::new(cell, self)
    }
}
