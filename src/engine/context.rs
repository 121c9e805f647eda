//! What the current thread is to a pool, so that it never waits for itself.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::Engine;
use super::crew::Seat;
use crate::base::contain::contain;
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

per_thread! {
    /// Has no destructor, so it still answers while other thread-locals are being dropped.
    static STARTED_BY: Cell<Option<PoolId>> = Cell::new(None);
    static WORKER: RefCell<Option<(Arc<Engine>, Arc<Seat>)>> = RefCell::new(None);
    static CALLS: RefCell<Vec<(PoolId, Callee)>> = RefCell::new(Vec::new());
}

impl Engine {
    /// The pool that this thread works for.
    pub fn current() -> Option<Arc<Self>> {
        let engine = WORKER.try_with(|worker| Some(worker.borrow().as_ref()?.0.clone())).ok()??;
        engine.setup.serves.as_ref().map_or(Some(engine.clone()), Weak::upgrade)
    }

    /// Marks this thread as the pool's own, for the rest of its life.
    pub(super) fn adopt_thread(&self) {
        STARTED_BY.with(|pool| pool.set(Some(self.id)));
    }

    pub(super) fn as_worker(&self, seat: &Arc<Seat>, work: impl FnOnce()) {
        WORKER.with(|worker| worker.replace(Some((self.shared(), seat.clone()))));
        work();
        WORKER.with(RefCell::take);
    }

    /// This thread's seat, if it is one of this pool's workers.
    pub(super) fn own_seat(&self) -> Option<Arc<Seat>> {
        let seat = WORKER.try_with(|worker| match &*worker.borrow() {
            Some((engine, seat)) if engine.id == self.id => Some(seat.clone()),
            _ => None,
        });
        seat.ok()?
    }

    /// Calls user code, and contains its panic.
    pub(super) fn call(&self, callee: Callee, code: impl FnOnce()) {
        let noted = CALLS.try_with(|calls| calls.borrow_mut().push((self.id, callee)));
        contain(code);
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
