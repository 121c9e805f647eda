//! What is decided under the lock and must be done outside it.

use std::sync::Arc;

use crate::bridges::trace::{self, Notice};
use crate::context::role::WorkerId;
use crate::error::{SpawnError, TaskError};
use crate::event::{Event, Watchers};
use crate::sync::Parker;
use crate::task::frame::Interrupt;
use crate::task::record::Task;
use crate::task::route::Key;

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
    Interrupt(Arc<Interrupt>),
    /// Start the thread for a worker that is in the table already.
    Spawn(WorkerId),
    Abandon(Task, TaskError, Dropper),
    DropKey(#[allow(dead_code, reason = "it is only dropped")] Key),
    /// A spawner may have made it.
    DropError(#[allow(dead_code, reason = "it is only dropped")] SpawnError),
    /// Destructors, for a helper to run.
    Dispose(Box<dyn FnOnce() + Send>),
    /// Keep tokio's paused clock still until the event is set.
    HoldPausedTime(Arc<Event>),
    Emit(Notice),
    Terminate,
}

impl Effect {
    /// Whether doing it runs no user code on this thread.
    #[inline]
    pub fn is_quick(&self) -> bool {
        matches!(
            self,
            Self::Unpark(_)
                | Self::Wake(_, Watchers::Threads)
                | Self::Abandon(.., Dropper::Helper)
                | Self::Dispose(_)
                | Self::HoldPausedTime(_)
        )
    }
}

#[derive(Default)]
pub(crate) struct Effects {
    /// The usual effects, which so need no allocation.
    pub unpark: Option<Arc<Parker>>,
    pub key: Option<Key>,
    pub others: Vec<Effect>,
}

impl Effects {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.unpark.is_none() && self.key.is_none() && self.others.is_empty()
    }

    /// Whether doing them may run user code on this thread.
    #[inline]
    pub fn run_user_code(&self) -> bool {
        self.key.is_some() || !self.others.iter().all(Effect::is_quick)
    }

    /// Takes out the effects that drop keys.
    pub fn take_keys(&mut self) -> Vec<Effect> {
        let (mut keys, others): (Vec<_>, _) =
            self.others.drain(..).partition(|effect| matches!(effect, Effect::DropKey(_)));
        self.others = others;
        keys.extend(self.key.take().map(Effect::DropKey));
        keys
    }

    pub fn push(&mut self, effect: Effect) {
        self.others.push(effect);
    }

    pub fn unpark(&mut self, parker: &Arc<Parker>) {
        match self.unpark {
            None => self.unpark = Some(parker.clone()),
            Some(_) => self.push(Effect::Unpark(parker.clone())),
        }
    }

    pub fn drop_key(&mut self, key: Key) {
        match self.key {
            _ if !key.has_destructor() => {}
            None => self.key = Some(key),
            Some(_) => self.push(Effect::DropKey(key)),
        }
    }

    /// Sets `event` now, and wakes its watchers later.
    pub fn set(&mut self, event: &Arc<Event>) {
        match event.mark() {
            Watchers::None => {}
            watchers => self.push(Effect::Wake(event.clone(), watchers)),
        }
    }

    /// Sets an event that is made only when somebody waits for it.
    #[inline]
    pub fn signal(&mut self, event: &mut Option<Arc<Event>>) {
        if event.is_some() {
            self.set_once(event);
        }
    }

    #[cold]
    fn set_once(&mut self, event: &mut Option<Arc<Event>>) {
        event.take().iter().for_each(|event| self.set(event));
    }

    pub fn emit(&mut self, notice: Notice) {
        if trace::HAS_SINK {
            self.push(Effect::Emit(notice));
        }
    }
}
