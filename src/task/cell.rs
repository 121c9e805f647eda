//! What a task and its handle share: where the task is, the handle's waker, and then the outcome.
//!
//! The runner stores the outcome first and marks the cell done later, so that the pool can count
//! the task and free the worker in between. Whichever of runner and handle comes second disposes
//! of an outcome that nobody wants. So no user value is left for the last reference to drop.
//!
//! One word says who may touch the two slots that have no lock:
//!
//! 1. The value is written once, by the owner of the cell's one [`Promise`], before `STORED` is set.
//! 2. It is read once, after `STORED` is seen, by whoever sets `TAKEN`.
//! 3. The waker belongs to whoever has set `REGISTERING`, until they clear it. That bit is set only
//!    while it and `DONE` are clear, and in the same step `AWAITED` is cleared.
//! 4. Otherwise the waker belongs to whoever sets `DONE` and finds `AWAITED`.

use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use super::frame::Interrupt;
use super::label::Name;
use super::links::Links;
use super::route::FlowId;
use super::token::Tie;
use crate::context::contain::{contain, dispose};
use crate::error::TaskError;
use crate::event::{Event, Watch, Watchers};
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, MODELLED, Mutex, UnsafeCell, spin};

/// The outcome is in the cell.
const STORED: u16 = 1;
/// It is an error.
const FAILED: u16 = 1 << 1;
/// It has left the cell again.
const TAKEN: u16 = 1 << 2;
/// The outcome is stored and counted, and the captures are gone.
const DONE: u16 = 1 << 3;
const VALUE_UNWANTED: u16 = 1 << 4;
const ERROR_UNWANTED: u16 = 1 << 5;
/// The handle is changing its waker.
const REGISTERING: u16 = 1 << 6;
/// The handle has left a waker.
const AWAITED: u16 = 1 << 7;
/// Somebody has asked for [`Header::ended`].
const WATCHED: u16 = 1 << 8;
/// It has dependants in its own pool, so it is marked done only under that pool's lock.
const FOLLOWED: u16 = 1 << 9;
/// It was cancelled while it ran.
const INTERRUPTED: u16 = 1 << 10;

const NO_EDGE: u32 = u32::MAX;

/// Who holds a task. Its holder alone may start or abandon it, which gives each task one fate.
///
/// A task enters and leaves the places from `Leaving` on only under its pool's lock.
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
#[repr(u16)]
pub(crate) enum Interest {
    Wanted = 0,
    /// A scope will report a failure, but nobody wants a value or news of a cancellation.
    FailureOnly = VALUE_UNWANTED,
    Unwanted = VALUE_UNWANTED | ERROR_UNWANTED,
}

/// The part of a cell that does not depend on the result's type.
pub(crate) struct Header {
    state: AtomicU16,
    place: AtomicU8,
    pub priority: i32,
    /// Where its pool lists the dependants that wait for it.
    first_edge: AtomicU32,
    /// Where in its place the task is.
    index: AtomicU64,
    flow: AtomicU64,
    waker: UnsafeCell<Option<Waker>>,
    rare: OnceLock<Box<Rare>>,
}

// SAFETY: by 3 and 4, one thread at a time has the waker, which is `Send`. The rest is `Sync`.
unsafe impl Sync for Header {}

/// What few tasks need, kept apart so that the others' cells stay small.
#[derive(Default)]
struct Rare {
    ended: Event,
    error: Mutex<Option<TaskError>>,
    /// Of a task that has panicked, for `on_panic`.
    name: OnceLock<Name>,
    /// The ties keep it on its tokens' lists for as long as the cell lasts.
    links: OnceLock<(Arc<Links>, Vec<Tie>)>,
}

/// Those who must hear that a task is done, once the caller holds no lock.
#[must_use]
pub(crate) struct Audience {
    waker: Option<Waker>,
    watchers: Watchers,
}

impl Audience {
    /// Whether telling them runs user code.
    #[inline]
    pub fn has_wakers(&self) -> bool {
        self.waker.is_some() || self.watchers == Watchers::Wakers
    }

    /// It lets go of `cell` first, which leaves that to the handle's thread, where it was allocated.
    #[inline]
    pub fn tell(self, cell: Arc<dyn AnyCell>) {
        if self.watchers != Watchers::None {
            cell.header().rare().ended.wake();
        }
        drop(cell);
        if let Some(waker) = self.waker {
            contain(|| waker.wake());
        }
    }
}

impl Header {
    // Where the task is

    #[inline]
    pub fn place(&self) -> Place {
        Place::ALL[usize::from(self.place.load(Acquire))]
    }

    #[inline]
    pub fn index(&self) -> u64 {
        self.index.load(Relaxed)
    }

    /// Of a task whose place is from `Timer` to `Assigned`.
    #[inline]
    pub fn flow(&self) -> FlowId {
        FlowId::from_bits(self.flow.load(Relaxed))
    }

    #[inline]
    pub fn set_flow(&self, flow: FlowId) {
        self.flow.store(flow.to_bits(), Relaxed);
    }

    #[inline]
    pub fn move_to(&self, place: Place) {
        self.place.store(place as u8, Release);
    }

    #[inline]
    pub fn file_under(&self, place: Place, index: u64) {
        self.index.store(index, Relaxed);
        self.move_to(place);
    }

    // Its end

    #[inline]
    pub fn is_done(&self) -> bool {
        self.state.load(Acquire) & DONE != 0
    }

    /// Whether the task has ended with a value.
    #[inline]
    pub fn has_returned(&self) -> bool {
        self.state.load(Acquire) & (DONE | FAILED) == DONE
    }

    /// Whether the task has ended and its outcome has been taken.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.state.load(Acquire) & (DONE | TAKEN) == DONE | TAKEN
    }

    /// This runs no user code, and so may run under a lock.
    #[inline]
    pub fn mark_done(&self) -> Audience {
        self.audience(self.state.fetch_or(DONE, AcqRel))
    }

    pub fn mark_done_unless_followed(&self) -> Option<Audience> {
        let mark = |state| (state & FOLLOWED == 0).then_some(state | DONE);
        Some(self.audience(self.state.fetch_update(AcqRel, Relaxed, mark).ok()?))
    }

    /// `before` is the state in which this thread set `DONE`.
    #[inline]
    fn audience(&self, before: u16) -> Audience {
        // SAFETY: by 4.
        let take = || self.waker.with_mut(|waker| unsafe { (*waker).take() });
        Audience {
            waker: if before & (DONE | AWAITED) == AWAITED { take() } else { None },
            watchers: if before & WATCHED != 0 { self.rare().ended.mark() } else { Watchers::None },
        }
    }

    /// For the task's handle. Ready if done, and otherwise `waker` replaces the last one given.
    #[inline]
    pub fn poll(&self, waker: &Waker) -> Poll<()> {
        if self.is_done() { Poll::Ready(()) } else { self.register(Some(waker.clone())) }
    }

    #[inline]
    pub fn forget_waker(&self) {
        if self.state.load(Relaxed) & (DONE | AWAITED) == AWAITED {
            _ = self.register(None);
        }
    }

    fn register(&self, waker: Option<Waker>) -> Poll<()> {
        let begin =
            |state| (state & (DONE | REGISTERING) == 0).then_some(state & !AWAITED | REGISTERING);
        if let Err(state) = self.state.fetch_update(AcqRel, Acquire, begin) {
            assert!(state & DONE != 0, "a task has one handle");
            return Poll::Ready(());
        }
        // SAFETY: by 3.
        let swap = |new| self.waker.with_mut(|old| unsafe { old.replace(new) });
        let awaited = if waker.is_some() { AWAITED } else { 0 };
        let replaced = swap(waker);
        let end = |state| (state & DONE == 0).then_some(state & !REGISTERING | awaited);
        // Whoever set `DONE` meanwhile found no waker, and `REGISTERING` stays set.
        let late = self.state.fetch_update(AcqRel, Acquire, end).is_err().then(|| swap(None));
        let poll = if late.is_some() { Poll::Ready(()) } else { Poll::Pending };
        dispose(replaced);
        dispose(late);
        poll
    }

    /// Set when the task is done, for any number of threads and wakers.
    pub fn ended(&self) -> &Event {
        let event = &self.rare().ended;
        if self.state.fetch_or(WATCHED, AcqRel) & DONE != 0 {
            // Any earlier watcher is woken by whoever set `DONE`.
            _ = event.mark();
        }
        event
    }

    /// Ends a watch on [`ended`](Self::ended), if there is one.
    #[inline]
    pub fn unwatch(&self, watch: &mut Watch) {
        if let Some(rare) = self.rare.get() {
            rare.ended.unwatch(watch);
        }
    }

    /// Blocks until the task is done.
    pub fn wait(&self) {
        if !spin::briefly(|| self.is_done()) {
            self.ended().sleep();
        }
    }

    /// A copy of the task's error, if it has one. This runs no user code, but dropping the copy may.
    pub fn share_error(&self) -> Option<TaskError> {
        self.rare.get()?.error.lock().as_mut().map(TaskError::share)
    }

    // Its dependants

    /// Ready if done. Otherwise only `mark_done` can make it so from now on.
    #[inline]
    pub fn follow(&self) -> Poll<()> {
        let is_done = self.state.fetch_or(FOLLOWED, AcqRel) & DONE != 0;
        if is_done { Poll::Ready(()) } else { Poll::Pending }
    }

    #[inline]
    pub fn is_followed(&self) -> bool {
        self.state.load(Relaxed) & FOLLOWED != 0
    }

    /// Used only under its pool's lock.
    #[inline]
    pub fn first_edge(&self) -> Option<u32> {
        Some(self.first_edge.load(Relaxed)).filter(|&edge| edge != NO_EDGE)
    }

    #[inline]
    pub fn set_first_edge(&self, edge: Option<u32>) {
        self.first_edge.store(edge.unwrap_or(NO_EDGE), Relaxed);
    }

    // Its cancellation and its panic

    pub fn keep_links(&self, links: Arc<Links>, ties: Vec<Tie>) {
        self.rare().links.get_or_init(|| (links, ties));
    }

    #[inline]
    pub fn links(&self) -> Option<&Links> {
        Some(&self.rare.get()?.links.get()?.0)
    }

    /// The interrupt of the task that this is a part of.
    pub fn whole(&self) -> Option<&Arc<Interrupt>> {
        self.links()?.whole.as_ref()
    }

    pub fn note_interrupt(&self) {
        self.state.fetch_or(INTERRUPTED, Relaxed);
    }

    pub fn was_interrupted(&self) -> bool {
        self.state.load(Relaxed) & INTERRUPTED != 0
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

    /// Whether nobody wants the outcome that has been stored, given a `state` that says so.
    #[inline]
    fn is_unwanted(&self, state: u16) -> bool {
        let was_asked_for =
            || self.rare().error.lock().as_ref().is_some_and(|it| it.was_asked_for());
        state & VALUE_UNWANTED != 0
            && (state & FAILED == 0 || state & ERROR_UNWANTED != 0 || was_asked_for())
    }
}

/// A cell, whatever its result's type.
pub(crate) trait AnyCell: Send + Sync {
    fn header(&self) -> &Header;

    /// Lowers the interest in the outcome. If that has come and is no longer wanted, this drops a
    /// value, or returns an error.
    fn relinquish(&self, remaining: Interest) -> Option<TaskError>;
}

/// A cell, as its handle sees it.
pub(crate) trait Yields<T>: AnyCell {
    /// The outcome, if it is stored and nobody has taken it.
    fn take(&self) -> Option<Result<T, TaskError>>;

    fn into_any<'a>(self: Arc<Self>) -> Arc<dyn AnyCell + 'a>
    where
        Self: 'a;
}

#[repr(C)]
pub(crate) struct Cell<T> {
    header: Header,
    value: UnsafeCell<Option<T>>,
}

// SAFETY: by 1 and 2, the value only ever moves from one thread to another.
unsafe impl<T: Send> Sync for Cell<T> {}

/// The right to store a cell's outcome.
pub(crate) struct Promise<T>(Arc<Cell<T>>);

impl<T> Promise<T> {
    /// `waker` is that of a handle which is being awaited already.
    #[inline]
    pub fn new(priority: i32, interest: Interest, waker: Option<Waker>) -> Self {
        let header = Header {
            state: AtomicU16::new(interest as u16 | if waker.is_some() { AWAITED } else { 0 }),
            place: AtomicU8::new(Place::InHand as u8),
            priority,
            first_edge: AtomicU32::new(NO_EDGE),
            index: AtomicU64::new(0),
            flow: AtomicU64::new(FlowId::OWN.to_bits()),
            waker: UnsafeCell::new(waker),
            rare: OnceLock::new(),
        };
        if MODELLED {
            // A model checker does not see what `OnceLock` orders.
            header.rare();
        }
        Self(Arc::new(Cell { header, value: UnsafeCell::new(None) }))
    }

    #[inline]
    pub fn cell(&self) -> &Arc<Cell<T>> {
        &self.0
    }

    #[inline]
    pub fn header(&self) -> &Header {
        &self.0.header
    }

    /// If this gives `Unwanted`, the caller must `relinquish` the outcome.
    #[inline]
    pub fn store(self, outcome: Result<T, TaskError>) -> (Arc<Cell<T>>, Interest) {
        let Cell { header, value } = &*self.0;
        let bits = if outcome.is_ok() { STORED } else { STORED | FAILED };
        match outcome {
            // SAFETY: by 1.
            Ok(returned) => value.with_mut(|value| unsafe { value.write(Some(returned)) }),
            Err(error) => *header.rare().error.lock() = Some(error),
        }
        let is_unwanted = header.is_unwanted(header.state.fetch_or(bits, AcqRel) | bits);
        (self.0, if is_unwanted { Interest::Unwanted } else { Interest::Wanted })
    }
}

impl<T: Send> AnyCell for Cell<T> {
    #[inline]
    fn header(&self) -> &Header {
        &self.header
    }

    fn relinquish(&self, remaining: Interest) -> Option<TaskError> {
        let state = self.header.state.fetch_or(remaining as u16, AcqRel) | remaining as u16;
        let is_left = state & STORED != 0 && self.header.is_unwanted(state);
        is_left.then(|| self.take())??.map(dispose).err()
    }
}

impl<T: Send> Yields<T> for Cell<T> {
    #[inline]
    fn take(&self) -> Option<Result<T, TaskError>> {
        let claim = |state| (state & (STORED | TAKEN) == STORED).then_some(state | TAKEN);
        if self.header.state.fetch_update(AcqRel, Relaxed, claim).ok()? & FAILED != 0 {
            return self.header.rare().error.lock().take().map(Err);
        }
        // SAFETY: by 2.
        self.value.with_mut(|value| unsafe { (*value).take() }).map(Ok)
    }

    fn into_any<'a>(self: Arc<Self>) -> Arc<dyn AnyCell + 'a>
    where
        Self: 'a,
    {
        self
    }
}
