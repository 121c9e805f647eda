//! The tasks that this thread is inside, and the interrupt of each.
//!
//! A *frame* is one level of that nesting. A worker runs task after task in one frame, and a task
//! that is run from inside another gets a frame of its own.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use slab::Slab;

use super::home::Home;
use super::links::Tokens;
use super::token::CancelToken;
use crate::context::role::PoolId;
use crate::event::Event;
use crate::sync::{AtomicBool, Mutex, Ordering, per_thread};

/// A frame's place in its pool's table of running tasks.
pub(crate) type FrameId = u32;

/// Why an interrupt is raised.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    /// The task itself is cancelled.
    Cancelled,
    /// It has overrun, or is a part of one that is interrupted.
    Asked,
}

/// Asks one running task to stop. One that nobody has touched serves the frame's next task too.
pub(crate) struct Interrupt {
    raised: Event,
    is_touched: AtomicBool,
    is_cancelled: AtomicBool,
    /// The task's. It counts as raised as soon as one of them reads as cancelled.
    tokens: Tokens,
    pool: PoolId,
    offspring: Mutex<Offspring>,
}

/// What an interrupt is passed on to.
#[derive(Default)]
struct Offspring {
    /// The interrupts of the task's parts that are running.
    parts: Slab<Arc<Interrupt>>,
    /// The parent of the tokens that the task has asked for.
    token: Option<CancelToken>,
}

/// Keeps a part within reach of its whole's interrupt.
pub(crate) struct Membership(Arc<Interrupt>, usize);

impl Drop for Membership {
    fn drop(&mut self) {
        let parts = &mut self.0.offspring.lock().parts;
        parts.remove(self.1);
        if parts.is_empty() && parts.capacity() > 64 {
            *parts = Slab::new();
        }
    }
}

impl Interrupt {
    pub fn new(pool: PoolId, tokens: Tokens) -> Arc<Self> {
        let (raised, is_touched, is_cancelled, offspring) = Default::default();
        Arc::new(Self { raised, is_touched, is_cancelled, tokens, pool, offspring })
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.raised.is_set() || self.tokens.is_cancelled()
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Acquire) || self.tokens.is_cancelled()
    }

    #[inline]
    pub fn is_touched(&self) -> bool {
        self.is_touched.load(Ordering::Relaxed)
    }

    /// Keeps it from serving another task.
    pub fn touch(&self) {
        self.is_touched.store(true, Ordering::Relaxed);
    }

    pub fn event(&self) -> &Event {
        &self.raised
    }

    pub fn tokens(&self) -> &Tokens {
        &self.tokens
    }

    /// This runs no user code, and so may run under a lock. If it returns `true`, the interrupt
    /// is newly raised, and a [`Wave`](super::wave::Wave) must take it on unless its task has yet to begin.
    #[must_use]
    pub fn raise(&self, urgency: Urgency) -> bool {
        self.touch();
        if urgency == Urgency::Cancelled {
            self.is_cancelled.store(true, Ordering::Release);
        }
        let is_new = !self.raised.is_set();
        _ = self.raised.mark();
        is_new
    }

    /// Makes this the interrupt of a part of `whole`, which is about to begin.
    pub fn join(self: &Arc<Self>, whole: &Arc<Self>) -> Membership {
        let id = whole.offspring.lock().parts.insert(self.clone());
        if whole.is_raised() {
            _ = self.raise(Urgency::Asked);
        }
        Membership(whole.clone(), id)
    }

    /// Raises its parts' interrupts and adds them to `raised`. Gives the token that is to be cancelled.
    pub(super) fn raise_parts(&self, raised: &mut Vec<Arc<Self>>) -> Option<CancelToken> {
        let Offspring { parts, token } = &*self.offspring.lock();
        raised.extend(
            parts.iter().map(|(_, part)| part).filter(|part| part.raise(Urgency::Asked)).cloned(),
        );
        token.clone()
    }

    /// Wakes sleeps, and calls callbacks.
    pub(super) fn wake(&self) {
        self.pool.call_back(|| self.raised.wake());
    }

    /// Cancels the task's tokens, if it has been interrupted.
    #[inline]
    pub fn pass_on(&self) {
        if self.is_raised() {
            let token = self.offspring.lock().token.clone();
            token.iter().for_each(CancelToken::cancel);
        }
    }
}

impl CancelToken {
    /// A new token, which is cancelled if the calling task is [interrupted](crate::interrupt)
    /// before it ends. Tie a task's children to it, and they stop with their parent.
    ///
    /// Cancelling it does not interrupt the calling task. Outside a task it is [`new`](Self::new).
    pub fn current() -> Self {
        current_interrupt().map_or_else(Self::new, |interrupt| {
            let child = interrupt.offspring.lock().token.get_or_insert_default().child();
            interrupt.pass_on();
            child
        })
    }
}

pub(crate) struct Frame {
    pub pool: PoolId,
    pub home: Weak<dyn Home>,
    pub id: FrameId,
    pub interrupt: Arc<Interrupt>,
}

per_thread! {
    /// Outermost first.
    static FRAMES: RefCell<Vec<Frame>> = RefCell::new(Vec::new());
}

/// A thread that is running its thread-local destructors may have lost `FRAMES`, and has no interrupts.
#[inline]
fn edit<R: Default>(change: impl FnOnce(&mut Vec<Frame>) -> R) -> R {
    FRAMES.try_with(|frames| change(&mut frames.borrow_mut())).unwrap_or_default()
}

pub(crate) fn enter(frame: Frame) {
    edit(|frames| frames.push(frame));
}

pub(crate) fn leave() {
    drop(edit(|frames| {
        if frames.capacity() > 4 * frames.len().max(4) {
            frames.shrink_to(2 * frames.len());
        }
        frames.pop()
    }));
}

/// Gives the innermost frame the interrupt of its next task.
pub(crate) fn renew(interrupt: Arc<Interrupt>) {
    drop(edit(|frames| Some(std::mem::replace(&mut frames.last_mut()?.interrupt, interrupt))));
}

/// Whether `is_it` picks any of this thread's frames in a pool. It is asked of the innermost first.
pub(crate) fn any(pool: PoolId, mut is_it: impl FnMut(FrameId) -> bool) -> bool {
    edit(|frames| frames.iter().rev().any(|frame| frame.pool == pool && is_it(frame.id)))
}

/// The frame that is so many levels out from the innermost.
pub(crate) fn outward(levels: usize) -> Option<(Arc<dyn Home>, FrameId)> {
    edit(|frames| frames.iter().nth_back(levels).and_then(|it| Some((it.home.upgrade()?, it.id))))
}

#[inline]
pub(super) fn is_interrupted() -> bool {
    edit(|frames| frames.last().is_some_and(|frame| frame.interrupt.is_raised()))
}

/// The interrupt of the innermost task, which no later task will then have.
pub(crate) fn current_interrupt() -> Option<Arc<Interrupt>> {
    let interrupt = edit(|frames| Some(frames.last()?.interrupt.clone()))?;
    interrupt.touch();
    Some(interrupt)
}
