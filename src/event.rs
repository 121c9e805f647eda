//! A flag that is set once, and that threads and futures can wait for.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use slab::Slab;

use crate::context::contain::{contain, dispose};
use crate::sync::Mutex;
use crate::sync::Parker;
use crate::sync::spin;
use crate::sync::{AtomicU8, Ordering};
use crate::time::clock::{self, Clock, Time};

const SET: u8 = 1;
const WATCHED_BY_THREAD: u8 = 2;
const WATCHED_BY_WAKER: u8 = 4;
/// A setter and a watcher each write their bit to `state` and read the other's in one step.
/// So the watcher sees the flag, or the setter sees the watcher, and no wake-up is lost.
#[derive(Debug, Default)]
pub(crate) struct Event {
    state: AtomicU8,
    wakers: Mutex<Wakers>,
}

/// Nearly every event has at most one watcher, which then costs no allocation.
#[derive(Debug, Default)]
struct Wakers {
    first: Option<Waker>,
    rest: Option<Box<Slab<Waker>>>,
}

const FIRST: usize = usize::MAX;

impl Wakers {
    fn insert(&mut self, waker: Waker) -> usize {
        if self.first.is_some() {
            return self.rest.get_or_insert_default().insert(waker);
        }
        self.first = Some(waker);
        FIRST
    }

    fn remove(&mut self, key: usize) -> Option<Waker> {
        if key == FIRST {
            return self.first.take();
        }
        let waker = self.rest.as_mut()?.try_remove(key);
        self.rest.take_if(|rest| rest.is_empty());
        waker
    }
}

/// One watcher's registration with one event.
#[derive(Debug, Default)]
pub(crate) struct Watch(Option<usize>);

/// What the caller of [`Event::mark`] must do once it holds no lock.
#[must_use]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Watchers {
    None,
    /// Only threads that are parked, so waking them is quick.
    Threads,
    /// At least one waker, which may do anything.
    Wakers,
}

impl Watchers {
    #[inline(always)]
    fn in_state(state: u8) -> Self {
        match state & (WATCHED_BY_THREAD | WATCHED_BY_WAKER) {
            0 => Self::None,
            WATCHED_BY_THREAD => Self::Threads,
            _ => Self::Wakers,
        }
    }
}

impl Event {
    #[inline]
    pub fn is_set(&self) -> bool {
        self.state.load(Ordering::Acquire) & SET != 0
    }

    #[inline]
    pub fn set(&self) {
        if self.mark() != Watchers::None {
            self.wake();
        }
    }

    /// The half of `set` that runs no user code, and so may run under a lock.
    #[inline]
    pub fn mark(&self) -> Watchers {
        Watchers::in_state(self.state.fetch_or(SET, Ordering::AcqRel))
    }

    /// The other half of `set`.
    pub fn wake(&self) {
        let Wakers { first, rest } = std::mem::take(&mut *self.wakers.lock());
        for waker in
            first.into_iter().chain(rest.into_iter().flat_map(|rest| *rest).map(|(_, waker)| waker))
        {
            contain(|| waker.wake());
        }
    }

    /// Ready if set. Otherwise `waker` will be woken, in place of the last one given with `watch`.
    pub fn poll(&self, watch: &mut Watch, waker: &Waker) -> Poll<()> {
        self.watch(WATCHED_BY_WAKER, watch, waker)
    }

    /// [`poll`](Self::poll), for the waker of [`parker`].
    pub fn poll_parker(&self, watch: &mut Watch, waker: &Waker) -> Poll<()> {
        self.watch(WATCHED_BY_THREAD, watch, waker)
    }

    fn watch(&self, by: u8, watch: &mut Watch, waker: &Waker) -> Poll<()> {
        if self.is_set() {
            return Poll::Ready(());
        }
        // Cloning and dropping a waker are user code, so both happen outside the lock.
        let waker = waker.clone();
        let mut wakers = self.wakers.lock();
        if self.state.fetch_or(by, Ordering::AcqRel) & SET != 0 {
            drop(wakers);
            return Poll::Ready(());
        }
        let replaced = watch.0.and_then(|key| wakers.remove(key));
        watch.0 = Some(wakers.insert(waker));
        drop(wakers);
        dispose(replaced);
        Poll::Pending
    }

    pub fn unwatch(&self, watch: &mut Watch) {
        // Once the event is set, the setter removes every waker.
        if let Some(key) = watch.0.take().filter(|_| !self.is_set()) {
            let waker = self.wakers.lock().remove(key);
            dispose(waker);
        }
    }

    /// Blocks until set.
    pub fn wait(&self) {
        self.wait_until(Time::NEVER);
    }

    /// `wait`, for a thread that has spun already.
    pub fn sleep(&self) {
        wait_for_any(&[self], &Clock::default(), Time::NEVER);
    }

    /// Blocks until set or for `timeout`, and returns whether it is set.
    pub fn wait_for(&self, timeout: Duration) -> bool {
        self.wait_until(clock::deadline(timeout))
    }

    /// Blocks until set or `deadline` on the thread's clock, and returns whether it is set.
    pub fn wait_until(&self, deadline: Time) -> bool {
        let clock = &Clock::of_thread();
        if self.is_set() || clock.has_passed(deadline) {
            return self.is_set();
        }

        spin::briefly(|| self.is_set()) || wait_for_any(&[self], clock, deadline)
    }
}

/// Sleeps until one of `events` is set or `deadline` passes, and returns whether one is set.
pub(crate) fn wait_for_any<const N: usize>(
    events: &[&Event; N],
    clock: &Clock,
    deadline: Time,
) -> bool {
    let mut watches = events.map(|event| (event, Watch::default()));
    let outcome = block_on(clock, deadline, |waker| {
        let any_set =
            watches.iter_mut().any(|(event, watch)| event.poll_parker(watch, waker).is_ready());
        if any_set { Poll::Ready(()) } else { Poll::Pending }
    });
    watches.iter_mut().for_each(|(event, watch)| event.unwatch(watch));
    outcome.is_some()
}

/// Something for a thread to sleep on, and the waker that ends the sleep.
pub(crate) fn parker() -> (Arc<Parker>, Waker) {
    let parker = Arc::new(Parker::default());
    (parker.clone(), Waker::from(parker))
}

/// Sleeps between calls of `poll`, until it is ready or `deadline` passes.
pub(crate) fn block_on<T>(
    clock: &Clock,
    deadline: Time,
    mut poll: impl FnMut(&Waker) -> Poll<T>,
) -> Option<T> {
    let (parker, waker) = parker();
    loop {
        match poll(&waker) {
            Poll::Ready(value) => return Some(value),
            Poll::Pending if clock.has_passed(deadline) => return None,
            Poll::Pending => clock.park(&parker, deadline),
        }
    }
}

/// A future's view of a shared event. Dropping it removes the future's waker.
#[derive(Debug)]
pub(crate) struct Listener {
    event: Arc<Event>,
    watch: Watch,
}

impl Listener {
    pub fn new(event: Arc<Event>) -> Self {
        Self { event, watch: Watch::default() }
    }

    pub fn poll(&mut self, context: &Context<'_>) -> Poll<()> {
        self.event.poll(&mut self.watch, context.waker())
    }

    /// As [`Event::poll_parker`].
    pub fn poll_parker(&mut self, waker: &Waker) -> Poll<()> {
        self.event.poll_parker(&mut self.watch, waker)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.event.unwatch(&mut self.watch);
    }
}
