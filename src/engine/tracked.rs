//! Making the cell of a task that has a handle or options.

use std::sync::Arc;

use super::{Engine, Refused, WhenFull};
use crate::task::cell::{Cell, Interest, Task, Yields};
use crate::task::entry::Entry;
use crate::task::handle::TaskHandle;
use crate::task::header::{Header, Kind, Options};

impl Engine {
    #[inline]
    pub fn make_cell<F, T>(
        &self,
        kind: Kind,
        options: Option<Box<Options>>,
        task: F,
        interest: Interest,
    ) -> Arc<Cell<F, T>> {
        Cell::new(Header::new(kind, options), task, interest)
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
            entry.abandon(error);
        }
        TaskHandle::new(cell, self)
    }
}
