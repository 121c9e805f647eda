//! A flag that is set once, and that threads and futures can wait for.

use std::sync::Arc;
use std::task::{Poll, Waker};

use slab::Slab;

use super::clock::{Clock, Deadline};
use super::contain::{contain, dispose};
use super::parker::Parker;
use super::spin;
use super::sync::{AtomicU8, Mutex, Ordering};

const SET: u8 = 1;
const WATCHED: u8 = 2;

/// A setter and a watcher each write their bit to `state` and read the other's in one step.
/// So the watcher sees the flag, or the setter sees the watcher, and no wake-up is lost.
#[derive(Debug, Default)]
pub(crate) struct Event {
    state: AtomicU8,
    /// Boxed, because every handle's task has two events and most are never watched.
    wakers: Mutex<Option<Box<Slab<Waker>>>>,
}

/// One watcher's registration with one event.
#[derive(Debug, Default)]
pub(crate) struct Watch(Option<usize>);

/// What the caller of [`Event::mark`] must do once it holds no lock.
#[must_use]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Watchers {
    None,
    MustBeWoken,
}

impl Event {
    #[inline]
    pub fn is_set(&self) -> bool {
        self.state.load(Ordering::Acquire) & SET != 0
    }

    pub fn set(&self) {
        if self.mark() == Watchers::MustBeWoken {
            self.wake();
        }
    }

    /// The half of `set` that runs no user code, and so may run under a lock.
    #[inline]
    pub fn mark(&self) -> Watchers {
        match self.state.fetch_or(SET, Ordering::AcqRel) & WATCHED {
            0 => Watchers::None,
            _ => Watchers::MustBeWoken,
        }
    }

    /// The other half of `set`.
    pub fn wake(&self) {
        let wakers = self.wakers.lock().take();
        for (_, waker) in wakers.into_iter().flat_map(|wakers| *wakers) {
            contain(|| waker.wake());
        }
    }

    /// Ready if set. Otherwise `waker` will be woken, in place of the last one given with `watch`.
    pub fn poll(&self, watch: &mut Watch, waker: &Waker) -> Poll<()> {
        if self.is_set() {
            return Poll::Ready(());
        }
        // Cloning and dropping a waker are user code, so both happen outside the lock.
        let mut waker = waker.clone();
        let mut wakers = self.wakers.lock();
        if self.state.fetch_or(WATCHED, Ordering::AcqRel) & SET != 0 {
            drop(wakers);
            return Poll::Ready(());
        }
        let slab = wakers.get_or_insert_default();
        match watch.0 {
            Some(key) => std::mem::swap(&mut slab[key], &mut waker),
            None => watch.0 = Some(slab.insert(waker)),
        }
        drop(wakers);
        Poll::Pending
    }

    pub fn unwatch(&self, watch: &mut Watch) {
        // Once the event is set, the setter removes every waker.
        if let Some(key) = watch.0.take().filter(|_| !self.is_set()) {
            let waker = self.wakers.lock().as_mut().map(|slab| slab.remove(key));
            dispose(waker);
        }
    }

    /// Blocks until set.
    pub fn wait(&self) {
        self.wait_until(&Clock::default(), Deadline::Never);
    }

    /// Blocks until set or `deadline`, and returns whether it is set.
    pub fn wait_until(&self, clock: &Clock, deadline: Deadline) -> bool {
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
    deadline: Deadline,
) -> bool {
    let parker = Arc::new(Parker::default());
    let waker = Waker::from(parker.clone());
    let mut watches = events.map(|event| {
        let mut watch = Watch::default();
        let _checked_below = event.poll(&mut watch, &waker);
        watch
    });
    let any_set = || events.iter().any(|event| event.is_set());
    while !any_set() && !clock.has_passed(deadline) {
        clock.park(&parker, deadline);
    }
    events.iter().zip(&mut watches).for_each(|(event, watch)| event.unwatch(watch));
    any_set()
}
