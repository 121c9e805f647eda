//! What the current thread is to a pool, so that it never waits for itself.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Engine;
use super::crew::Seat;
use crate::base::contain::contain;
use crate::base::stack;
use crate::base::sync::per_thread;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct PoolId(u64);

impl PoolId {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// User code that a pool has called.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Callee {
    /// A hook or destructor. Termination may be waiting for it to return.
    Hook,
    /// The spawner. Queued tasks, too, may be waiting for it to return.
    Spawner,
}

/// The pool that a thread works for, and its seat unless it is a helper.
type Employer = (Arc<Engine>, Option<Arc<Seat>>);

per_thread! {
    /// Has no destructor, so it still answers while other thread-locals are being dropped.
    static STARTED_BY: Cell<Option<PoolId>> = Cell::new(None);
    static WORKER: RefCell<Option<Employer>> = RefCell::new(None);
    static CALLS: RefCell<Vec<(PoolId, Callee)>> = RefCell::new(Vec::new());
}

impl Engine {
    /// The pool that this thread works for.
    pub fn current() -> Option<Arc<Self>> {
        WORKER.try_with(|worker| Some(worker.borrow().as_ref()?.0.clone())).ok()?
    }

    /// Marks this thread as the pool's own, for the rest of its life.
    pub(super) fn adopt_thread(&self) {
        STARTED_BY.with(|pool| pool.set(Some(self.id)));
    }

    pub(super) fn as_worker(&self, seat: &Arc<Seat>, work: impl FnOnce()) {
        WORKER.with(|worker| worker.replace(Some((self.shared(), Some(seat.clone())))));
        work();
        WORKER.with(RefCell::take);
    }

    /// Runs user code on a helper. The caller has counted it in `State::delegated`.
    pub(super) fn delegate(&self, code: impl FnOnce() + Send + 'static) {
        let (engine, caller) = (self.shared(), crate::base::sync::thread::current().id());
        self.helpers.run(Box::new(move || {
            if crate::base::sync::thread::current().id() != caller {
                engine.adopt_thread();
                WORKER.with(|worker| worker.replace(Some((engine.clone(), None))));
            }
            engine.call(Callee::Hook, code);
            engine.lock().delegated -= 1;
        }));
    }

    /// This thread's seat, if it is one of this pool's workers.
    pub(super) fn own_seat(&self) -> Option<Arc<Seat>> {
        let seat = WORKER.try_with(|worker| match &*worker.borrow() {
            Some((engine, seat)) if engine.id == self.id => seat.clone(),
            _ => None,
        });
        seat.ok()?
    }

    /// Calls user code, and contains its panic.
    pub(super) fn call(&self, callee: Callee, code: impl FnOnce()) {
        let noted = CALLS.try_with(|calls| calls.borrow_mut().push((self.id, callee)));
        stack::nest(|| contain(code));
        if noted.is_ok() {
            CALLS.with(|calls| calls.borrow_mut().pop());
        }
    }

    pub(super) fn is_calling(&self, callee: Callee) -> bool {
        CALLS.try_with(|calls| calls.borrow().contains(&(self.id, callee))).unwrap_or(false)
    }

    /// Whether queued tasks may be waiting for this thread.
    pub fn tasks_depend_on_caller(&self) -> bool {
        self.own_seat().is_some() || self.is_calling(Callee::Spawner)
    }

    /// Whether termination, or `close`, may be waiting for this thread.
    pub fn termination_depends_on_caller(&self) -> bool {
        STARTED_BY.try_with(Cell::get).is_ok_and(|pool| pool == Some(self.id))
            || self.is_calling(Callee::Hook)
            || self.is_calling(Callee::Spawner)
    }
}
