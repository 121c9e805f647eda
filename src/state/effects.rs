//! What is decided under the lock and must be done outside it.

use std::mem;
use std::sync::Arc;

use crate::base::context::WorkerId;
use crate::base::error::TaskError;
use crate::base::event::{Event, Watchers};
use crate::base::parker::Parker;
use crate::base::trace::{self, Notice};
use crate::task::record::Task;

/// Which thread drops a task that will not run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dropper {
    /// The one that holds the lock now: it asked for this.
    Caller,
    /// A helper: the caller only came across the task, and must not wait for its destructor.
    Helper,
    /// As `Caller`, for a dependant whose failure may go on down a long chain.
    Cascade,
}

pub(crate) enum Effect {
    Unpark(Arc<Parker>),
    Wake(Arc<Event>, Watchers),
    /// Start the thread for a worker that is in the table already.
    Spawn(WorkerId),
    Abandon(Task, TaskError, Dropper),
    /// Drop something that is slow to free, or that is a user's.
    Free(#[allow(dead_code, reason = "it is only dropped")] Box<dyn Send>),
    Emit(Notice),
    Terminate,
}

#[derive(Default)]
pub(crate) struct Effects {
    /// The usual effect, which so needs no allocation.
    unpark: Option<Arc<Parker>>,
    others: Vec<Effect>,
}

impl Effects {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.unpark.is_none() & self.others.is_empty()
    }

    pub fn push(&mut self, effect: Effect) {
        match effect {
            Effect::Unpark(parker) if self.unpark.is_none() => self.unpark = Some(parker),
            effect => self.others.push(effect),
        }
    }

    /// A thread to unpark, and the other effects.
    #[inline]
    pub fn take(&mut self) -> (Option<Arc<Parker>>, Vec<Effect>) {
        (self.unpark.take(), mem::take(&mut self.others))
    }

    /// Sets `event` now, and wakes its watchers later.
    pub fn set(&mut self, event: &Arc<Event>) {
        match event.mark() {
            Watchers::None => {}
            watchers => self.push(Effect::Wake(event.clone(), watchers)),
        }
    }

    pub fn emit(&mut self, notice: Notice) {
        if trace::is_on() {
            self.push(Effect::Emit(notice));
        }
    }
}
