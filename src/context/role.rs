//! What the current thread is to each pool, so that it never waits for itself.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use super::contain::contain;
use super::stack;
use crate::sync::per_thread;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PoolId(u64);

/// A worker's place in its pool's table.
pub(crate) type WorkerId = usize;

/// User code that a pool has called, other than a task.
#[derive(Clone, Copy, PartialEq)]
enum Callback {
    /// A hook, waker, destructor or subscriber. Termination may be waiting for it to return.
    Plain,
    /// The spawner. Queued tasks, too, may be waiting for it to return.
    Spawner,
}

per_thread! {
    /// Has no destructor, so it still answers while other thread-locals are being dropped.
    static STARTED_BY: Cell<Option<PoolId>> = Cell::new(None);
    static WORKER: Cell<Option<(PoolId, WorkerId)>> = Cell::new(None);
    static SPAWNERS: Cell<usize> = Cell::new(0);
    static CALLBACKS: RefCell<Vec<(PoolId, Callback)>> = RefCell::new(Vec::new());
}

/// Whether any pool's queued tasks may be waiting for this thread.
#[inline]
pub(crate) fn any_tasks_depend_on_caller() -> bool {
    WORKER.try_with(Cell::get).is_ok_and(|worker| worker.is_some()) || is_in_any_spawner()
}

fn is_in_any_spawner() -> bool {
    SPAWNERS.try_with(Cell::get).is_ok_and(|count| count > 0)
}

impl PoolId {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// Marks this thread as the pool's own, for the rest of its life.
    pub fn adopt_thread(self) {
        STARTED_BY.with(|pool| pool.set(Some(self)));
    }

    pub fn as_worker(self, id: WorkerId, work: impl FnOnce()) {
        WORKER.with(|worker| worker.set(Some((self, id))));
        work();
        WORKER.with(Cell::take);
    }

    /// Which of the pool's workers this thread is.
    pub fn own_worker(self) -> Option<WorkerId> {
        let (pool, id) = WORKER.try_with(Cell::get).ok()??;
        (pool == self).then_some(id)
    }

    /// Calls a hook, waker, destructor or subscriber, and contains its panic.
    pub fn call_back(self, code: impl FnOnce()) {
        self.call(Callback::Plain, code);
    }

    pub fn call_spawner(self, code: impl FnOnce()) {
        _ = SPAWNERS.try_with(|count| count.set(count.get() + 1));
        self.call(Callback::Spawner, code);
        _ = SPAWNERS.try_with(|count| count.set(count.get() - 1));
    }

    fn call(self, callback: Callback, code: impl FnOnce()) {
        let noted = CALLBACKS.try_with(|calls| calls.borrow_mut().push((self, callback)));
        stack::nest(0, || contain(code));
        if noted.is_ok() {
            CALLBACKS.with(|calls| calls.borrow_mut().pop());
        }
    }

    fn is_calling(self, callback: Callback) -> bool {
        CALLBACKS.try_with(|calls| calls.borrow().contains(&(self, callback))).unwrap_or(false)
    }

    pub fn is_in_spawner(self) -> bool {
        is_in_any_spawner() && self.is_calling(Callback::Spawner)
    }

    pub fn is_in_callback(self) -> bool {
        self.is_calling(Callback::Plain) || self.is_in_spawner()
    }

    /// Whether the pool's queued tasks may be waiting for this thread.
    pub fn tasks_depend_on_caller(self) -> bool {
        self.own_worker().is_some() || self.is_in_spawner()
    }

    pub fn has_started_caller(self) -> bool {
        STARTED_BY.try_with(Cell::get).is_ok_and(|pool| pool == Some(self))
    }

    /// Whether the pool's termination, or `close`, may be waiting for this thread.
    pub fn termination_depends_on_caller(self) -> bool {
        self.has_started_caller() || self.is_in_callback()
    }
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
