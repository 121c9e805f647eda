//! What a task and its handle share: where the task is, and then its outcome.
//!
//! The runner stores the outcome first and sets `done` later, so that the pool can count the task
//! and free the worker in between. Whichever of runner and handle comes second disposes of an
//! outcome that nobody wants. So no user value is left for the last reference to drop.

use std::sync::{Arc, OnceLock};

use super::label::Name;
use crate::base::contain::dispose;
use crate::base::error::TaskError;
use crate::base::event::Event;
use crate::base::flow::FlowId;
use crate::base::lock::Mutex;
use crate::base::sync::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, MODELLED, Ordering};
use crate::base::token::Tie;

const NO_EDGE: u32 = u32::MAX;

/// Who holds a task. Its holder alone may start or abandon it, which gives each task one fate.
///
/// A task enters and leaves the places from `Leaving` to `Job` only under its pool's lock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    /// Some thread is submitting it, or resolving it unrun.
    InHand,
    /// As `InHand`, and the pool is not at rest until it is resolved: it has dependants, or is one that has failed.
    Leaving,
    /// It is not yet due.
    Timer,
    /// It waits for its inputs.
    Blocked,
    /// It waits for room.
    Waiter,
    Queue,
    /// It is promised to one worker, which has not picked it up.
    Assigned,
    /// It has left the pool unstarted.
    Job,
    Started,
}

impl Place {
    const ALL: [Self; 9] = {
        use Place::*;
        [InHand, Leaving, Timer, Blocked, Waiter, Queue, Assigned, Job, Started]
    };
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
    const ALL: [Self; 3] = [Self::Wanted, Self::FailureOnly, Self::Unwanted];

    fn in_this<T>(self, outcome: &Result<T, TaskError>) -> Self {
        let failed = outcome.as_ref().is_err_and(|error| !error.was_asked_for());
        if self == Self::FailureOnly && !failed { Self::Unwanted } else { self }
    }
}

/// The part of a cell that does not depend on the result's type.
pub(crate) struct Header {
    place: AtomicU8,
    /// Used only under the outcome's lock. It is here because it fills a gap.
    interest: AtomicU8,
    /// Whether the outcome was an error. Asking spares most dependants the outcome's lock.
    has_failed: AtomicBool,
    pub priority: i32,
    /// Where its pool lists the dependants that wait for it.
    first_edge: AtomicU32,
    /// Where in its place the task is.
    key: AtomicU64,
    flow: AtomicU64,
    /// Set once the outcome is stored and counted, and the captures are gone.
    pub done: Event,
    rare: OnceLock<Box<Rare>>,
}

/// What few tasks need, kept apart so that the others' cells stay small.
#[derive(Default)]
struct Rare {
    interrupt: Event,
    /// Of a task that has panicked, for `on_panic`.
    name: OnceLock<Name>,
    tie: OnceLock<Tie>,
}

impl Header {
    #[inline]
    pub fn place(&self) -> Place {
        Place::ALL[usize::from(self.place.load(Ordering::Acquire))]
    }

    #[inline]
    pub fn key(&self) -> u64 {
        self.key.load(Ordering::Relaxed)
    }

    /// Of a task whose place is from `Timer` to `Assigned`.
    #[inline]
    pub fn flow(&self) -> FlowId {
        FlowId::from_bits(self.flow.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn set_flow(&self, flow: FlowId) {
        self.flow.store(flow.to_bits(), Ordering::Relaxed);
    }

    #[inline]
    pub fn move_to(&self, place: Place) {
        self.place.store(place as u8, Ordering::Release);
    }

    #[inline]
    pub fn file_under(&self, place: Place, key: u64) {
        self.key.store(key, Ordering::Relaxed);
        self.move_to(place);
    }

    /// Whether the task has ended with a value.
    #[inline]
    pub fn has_returned(&self) -> bool {
        self.done.is_set() && !self.has_failed.load(Ordering::Relaxed)
    }

    /// Used only under its pool's lock.
    #[inline]
    pub fn first_edge(&self) -> Option<u32> {
        Some(self.first_edge.load(Ordering::Relaxed)).filter(|&edge| edge != NO_EDGE)
    }

    #[inline]
    pub fn set_first_edge(&self, edge: Option<u32>) {
        self.first_edge.store(edge.unwrap_or(NO_EDGE), Ordering::Relaxed);
    }

    /// Keeps the task on its token's list for as long as the cell lasts.
    pub fn keep_tie(&self, tie: Tie) {
        self.rare().tie.get_or_init(|| tie);
    }

    pub fn interrupt(&self) -> &Event {
        &self.rare().interrupt
    }

    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.rare.get().is_some_and(|rare| rare.interrupt.is_set())
    }

    pub fn keep_name(&self, name: Name) {
        self.rare().name.get_or_init(|| name);
    }

    pub fn kept_name(&self) -> Option<&str> {
        Some(self.rare.get()?.name.get()?.as_str())
    }

    fn rare(&self) -> &Rare {
        self.rare.get_or_init(Box::default)
    }
}

/// A cell, whatever its result's type.
pub(crate) trait AnyCell: Send + Sync {
    fn header(&self) -> &Header;

    /// Lowers the interest in the outcome. If that has come and is no longer wanted, this drops a
    /// value, or returns an error.
    fn relinquish(&self, remaining: Interest) -> Option<TaskError>;

    /// Whether the task has ended and its outcome has been taken.
    fn is_spent(&self) -> bool;

    /// A copy of the task's error, if it has one. This runs no user code, but dropping the copy may.
    fn share_error(&self) -> Option<TaskError>;
}

/// A cell, as its handle sees it.
pub(crate) trait Yields<T>: AnyCell {
    fn take(&self) -> Option<Result<T, TaskError>>;

    fn into_any<'a>(self: Arc<Self>) -> Arc<dyn AnyCell + 'a>
    where
        Self: 'a;
}

pub(crate) struct Cell<T> {
    header: Header,
    outcome: Mutex<Option<Result<T, TaskError>>>,
}

impl<T> Cell<T> {
    #[inline]
    pub fn new(priority: i32, interest: Interest) -> Arc<Self> {
        let header = Header {
            place: AtomicU8::new(Place::InHand as u8),
            interest: AtomicU8::new(interest as u8),
            has_failed: AtomicBool::new(false),
            priority,
            first_edge: AtomicU32::new(NO_EDGE),
            key: AtomicU64::new(0),
            flow: AtomicU64::new(FlowId::OWN.to_bits()),
            done: Event::default(),
            rare: OnceLock::new(),
        };
        if MODELLED {
            // A model checker does not see what `OnceLock` orders.
            header.rare();
        }
        Arc::new(Self { header, outcome: Mutex::new(None) })
    }

    /// If the result is `Unwanted`, the caller must `relinquish` the outcome.
    #[inline]
    pub fn store(&self, outcome: Result<T, TaskError>) -> Interest {
        self.header.has_failed.store(outcome.is_err(), Ordering::Relaxed);
        let mut stored = self.outcome.lock();
        let interest = Interest::ALL[usize::from(self.header.interest.load(Ordering::Relaxed))];
        interest.in_this(stored.insert(outcome))
    }

    /// Lowers the interest, and takes an outcome that is then unwanted.
    #[inline]
    fn take_unless(&self, remaining: Interest) -> Option<Result<T, TaskError>> {
        let mut stored = self.outcome.lock();
        self.header.interest.store(remaining as u8, Ordering::Relaxed);
        stored.take_if(|outcome| remaining.in_this(outcome) == Interest::Unwanted)
    }
}

impl<T: Send> AnyCell for Cell<T> {
    #[inline]
    fn header(&self) -> &Header {
        &self.header
    }

    fn relinquish(&self, remaining: Interest) -> Option<TaskError> {
        self.take_unless(remaining)?.map(dispose).err()
    }

    fn is_spent(&self) -> bool {
        self.header.done.is_set() && self.outcome.lock().is_none()
    }

    fn share_error(&self) -> Option<TaskError> {
        if self.header.has_returned() {
            return None;
        }
        self.outcome.lock().as_mut()?.as_mut().err().map(TaskError::share)
    }
}

impl<T: Send> Yields<T> for Cell<T> {
    fn take(&self) -> Option<Result<T, TaskError>> {
        self.take_unless(Interest::Unwanted)
    }

    fn into_any<'a>(self: Arc<Self>) -> Arc<dyn AnyCell + 'a>
    where
        Self: 'a,
    {
        self
    }
}
