//! Lets the pool hold a task that borrows, by hiding its lifetime.
//!
//! The argument:
//!
//! 1. A task's only borrowed data are its closure and its outcome. Once its cell is *spent* (done, and
//!    the outcome taken) both are gone, and what is left may be used and freed at any later time.
//! 2. `launch` lists every erased cell in `members` before it returns or unwinds.
//! 3. `enter` neither returns nor unwinds before `Members::finish` has returned, or the process
//!    has aborted, and that returns only when every listed cell is spent. This is straight-line code on
//!    the stack that owns the scope, so forgetting a handle, map or guard cannot skip it.
//! 4. `launch` needs `&'scope self`, which exists only within the body, a scoped closure, or an
//!    outcome. All of those end before `finish` stops looking for new members.
//! 5. A structured task never leaves the pool as a `Job`, so nobody else decides when it ends.
//!
//! `'scope` is invariant, so a task cannot borrow from the body's own locals.

use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::sync::Arc;

use super::members::Members;
use crate::context::contain::catch;
use crate::engine::overflow::WhenFull;
use crate::engine::submit;
use crate::error::TaskError;
use crate::pool::PoolHandle;
use crate::task::cell::{AnyCell, Interest, Yields};
use crate::task::handle::{OnDrop, TaskHandle};
use crate::task::label::{Kind, Options};
use crate::task::record::Storable;
use crate::task::work::{Ending, Tracked};

/// Submits tasks that may borrow. Made by [`PoolHandle::scope`], with the lifetimes of [`std::thread::Scope`].
///
/// ```
/// let (pool, mut left, mut right) = (shiftwork::ThreadPool::fixed(2), [2, 1], [4, 3]);
/// pool.scope(|scope| {
///     scope.submit(|| left.sort());
///     scope.submit(|| right.sort());
/// })?;
/// assert_eq!((left, right), ([1, 2], [3, 4]));
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    pub(super) pool: PoolHandle,
    /// What each of its tasks starts from.
    pub(super) options: Options,
    members: Members,
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

pub(in crate::structured) fn enter<'env, R>(
    pool: &PoolHandle,
    options: Options,
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
) -> Result<R, TaskError> {
    let scope = Scope {
        pool: pool.clone(),
        options,
        members: Members::default(),
        scope: PhantomData,
        env: PhantomData,
    };
    let outcome = catch(|| body(&scope));
    // Unwinding now would free what tasks still borrow. The payload's destructor could unwind too.
    let failure = match catch(|| scope.members.finish(&*pool.engine, Ending::of(&outcome))) {
        Ok(failure) => failure,
        Err(_payload) => std::process::abort(),
    };
    let value = outcome.unwrap_or_else(|payload| resume_unwind(payload));
    failure.map_or(Ok(value), Err)
}

impl<'scope> Scope<'scope, '_> {
    pub(super) fn launch<F, T>(
        &'scope self,
        mut options: Options,
        task: F,
        when_full: WhenFull,
    ) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        let engine = &self.pool.engine;
        let work = Tracked::new(task, &options, Interest::Wanted);
        let sides: (Arc<dyn AnyCell + 'scope>, Arc<dyn Yields<T> + 'scope>) =
            (work.promise.cell().clone(), work.promise.cell().clone());
        // SAFETY: only the lifetime bounds change, and by 1 to 5 nothing borrowed outlasts `'scope`.
        let (member, cell): (Arc<dyn AnyCell>, Arc<dyn Yields<T>>) =
            unsafe { std::mem::transmute(sides) };
        // SAFETY: by 1 to 5 again.
        let work = unsafe { Storable::borrowing(work) };
        options.label.class.kind = Kind::Structured;
        // Listed after admission, so that a worker waiting for the scope finds it where it can help.
        let admitted = catch(|| submit::launch(engine, &mut options, work, when_full));
        self.members.add(member);
        admitted.unwrap_or_else(|payload| resume_unwind(payload));
        TaskHandle::new(cell, engine.clone()).on_drop(OnDrop::LeaveFailure)
    }
}
