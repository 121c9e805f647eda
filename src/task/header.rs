//! The part of a tracked task that does not depend on its types.

use crate::base::span::Span;
use std::panic::Location;
use std::time::{Duration, Instant};

use crate::base::clock::Deadline;
use crate::base::event::Event;
use crate::base::sync::{AtomicU8, AtomicU64, Ordering};

/// What the submitter asked for, beyond running the closure.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub name: Option<String>,
    pub priority: i32,
    pub expiry: Option<Expiry>,
    pub at_shutdown: AtShutdown,
    /// When it was submitted, if it may be shed.
    pub sheddable_since: Option<Instant>,
    /// With timings on: when it was submitted or due.
    pub ready_since: Option<Instant>,
    /// With timings on: the call that submitted it.
    pub location: Option<&'static Location<'static>>,
    /// The submitter's. It moves into the cell, to end with the closure.
    pub span: Option<Box<Span>>,
}

/// When an unstarted task expires.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Expiry {
    /// The time has not begun to run.
    Within(Duration),
    At(Deadline),
}

/// What a graceful shutdown does with a timer that is not yet due.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum AtShutdown {
    #[default]
    Resolve,
    Keep,
}

impl Options {
    /// Starts the time allowed by `start_within`, unless it runs already.
    pub fn start_expiry(&mut self, from: impl FnOnce() -> Deadline) {
        if let Some(Expiry::Within(allowed)) = self.expiry {
            self.expiry = Some(Expiry::At(from().plus(allowed)));
        }
    }
}

/// The call that made a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Single,
    /// Part of a scope, map or batch. It may borrow, so it never leaves the pool as a `Job`.
    Structured,
    Scheduled,
}

/// Who holds a task. Its holder alone may start or abandon it, which gives each task one fate.
///
/// A task leaves `Timer`, `Line`, `Queue` and `Mail` only under a pool lock, and `Job` only by `claim_job`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    /// Some thread is submitting it, or resolving it unrun.
    InHand,
    /// It is not yet due.
    Timer,
    /// It waits for room.
    Line,
    Queue,
    /// It is promised to one worker, which has not picked it up.
    Mail,
    /// It has left the pool unstarted.
    Job,
    Started,
}

impl Place {
    const ALL: [Self; 7] =
        [Self::InHand, Self::Timer, Self::Line, Self::Queue, Self::Mail, Self::Job, Self::Started];
}

#[derive(Debug)]
pub(crate) struct Header {
    pub kind: Kind,
    place: AtomicU8,
    /// Where in its place the task is. Read and written under a pool lock.
    key: AtomicU64,
    /// Set once the outcome is stored and counted, and the captures are gone.
    pub done: Event,
    pub interrupt: Event,
    options: Option<Box<Options>>,
}

impl Header {
    #[inline]
    pub fn new(kind: Kind, options: Option<Box<Options>>) -> Self {
        Self {
            kind,
            place: AtomicU8::new(Place::InHand as u8),
            key: AtomicU64::new(0),
            done: Event::default(),
            interrupt: Event::default(),
            options,
        }
    }

    #[inline]
    pub fn options(&self) -> Option<&Options> {
        self.options.as_deref()
    }

    pub fn name(&self) -> Option<&str> {
        self.options()?.name.as_deref()
    }

    #[inline]
    pub fn priority(&self) -> i32 {
        self.options().map_or(0, |options| options.priority)
    }

    #[inline]
    pub fn expiry(&self) -> Option<Instant> {
        match self.options()?.expiry? {
            Expiry::At(Deadline::At(time)) => Some(time),
            _ => None,
        }
    }

    #[inline]
    pub fn sheddable_since(&self) -> Option<Instant> {
        self.options()?.sheddable_since
    }

    pub fn ready_since(&self) -> Option<Instant> {
        self.options()?.ready_since
    }

    pub fn at_shutdown(&self) -> AtShutdown {
        self.options().map_or(AtShutdown::default(), |options| options.at_shutdown)
    }

    #[inline]
    pub fn place(&self) -> Place {
        Place::ALL[usize::from(self.place.load(Ordering::Acquire))]
    }

    #[inline]
    pub fn key(&self) -> u64 {
        self.key.load(Ordering::Relaxed)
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

    /// Settles the race between a `Job`'s owner and a canceller.
    pub fn claim_job(&self, to: Place) -> bool {
        let job = Place::Job as u8;
        self.place.compare_exchange(job, to as u8, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}
