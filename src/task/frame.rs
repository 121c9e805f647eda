//! The tasks that this thread is inside, and the interrupt of each.
//!
//! A *frame* is one level of that nesting. A worker runs task after task in one frame, and a task
//! that is run from inside another gets a frame of its own.

use std::cell::RefCell;
use std::sync::Arc;

use super::token::CancelToken;
use crate::context::role::PoolId;
use crate::event::Event;
use crate::sync::{AtomicBool, Mutex, Ordering, per_thread};

/// A frame's place in its pool's table of running tasks.
pub(crate) type FrameId = u32;

/// Asks one running task to stop. One that nobody has touched serves the frame's next task too.
#[derive(Default)]
pub(crate) struct Interrupt {
    raised: Event,
    is_touched: AtomicBool,
    /// The parent of the tokens that the task has asked for.
    token: Mutex<Option<CancelToken>>,
}

impl Interrupt {
    #[inline]
    pub fn is_raised(&self) -> bool {
        self.raised.is_set()
    }

    #[inline]
    pub fn is_touched(&self) -> bool {
        self.is_touched.load(Ordering::Relaxed)
    }

    pub fn event(&self) -> &Event {
        &self.raised
    }

    /// This runs no user code, and so may run under a lock. `announce` must follow.
    pub fn raise(&self) {
        self.is_touched.store(true, Ordering::Relaxed);
        _ = self.raised.mark();
    }

    /// Tells all that wait for an interrupt which has been raised.
    pub fn announce(&self) {
        self.raised.wake();
        self.pass_on();
    }

    /// Cancels the task's tokens, if it has been interrupted.
    #[inline]
    pub fn pass_on(&self) {
        if self.is_raised() {
            let token = self.token.lock().clone();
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
            let child = interrupt.token.lock().get_or_insert_default().child();
            interrupt.pass_on();
            child
        })
    }
}

pub(crate) struct Frame {
    pub pool: PoolId,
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

#[inline]
pub(super) fn is_interrupted() -> bool {
    edit(|frames| frames.last().is_some_and(|frame| frame.interrupt.is_raised()))
}

/// The interrupt of the innermost task, which no later task will then have.
pub(crate) fn current_interrupt() -> Option<Arc<Interrupt>> {
    let interrupt = edit(|frames| Some(frames.last()?.interrupt.clone()))?;
    interrupt.is_touched.store(true, Ordering::Relaxed);
    Some(interrupt)
}
