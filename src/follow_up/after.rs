//! The calls that make a dependant.

use std::fmt;
use std::sync::Arc;

use super::inputs::{self, Inputs};
use crate::context::cascade::{self, Towards};
use crate::context::contain::dispose;
use crate::engine::core::Engine;
use crate::engine::{dependants, submit};
use crate::error::TaskError;
use crate::pool::{PoolHandle, TaskBuilder};
use crate::state::dependants::Needs;
use crate::task::cell::Interest;
use crate::task::handle::TaskHandle;
use crate::task::label::Options;
use crate::task::record::Storable;
use crate::task::work::{Call, Tracked};

impl PoolHandle {
    /// Sets up a *dependant*: a task that starts when its [`Inputs`] have returned, and is given their values.
    ///
    /// Until then it holds no thread and no room. Then it waits for room whatever the policy.
    /// If an input fails, it resolves at once as [`InputFailed`](crate::ErrorKind::InputFailed).
    /// Inputs may be of any pool, and a graceful shutdown waits for them.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// let (users, orders) = (pool.submit(|| 3)?, pool.submit(|| 12)?);
    /// let average = pool.after((users, orders)).submit(|(users, orders)| orders / users);
    /// assert_eq!(average.join()?, 4);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    #[track_caller]
    pub fn after<I: Inputs>(&self, inputs: I) -> After<'_, I> {
        self.task().after(inputs)
    }
}

impl<'pool> TaskBuilder<'pool> {
    /// As [`PoolHandle::after`].
    pub fn after<I: Inputs>(self, inputs: I) -> After<'pool, I> {
        After { builder: self, inputs }
    }
}

/// A dependant's inputs and options. From [`PoolHandle::after`].
#[must_use = "nothing follows the inputs until `submit`"]
pub struct After<'pool, I> {
    builder: TaskBuilder<'pool>,
    inputs: I,
}

impl<I: Inputs> After<'_, I> {
    /// Accepts `task` now, to run after the inputs. It never blocks.
    ///
    /// A refusal goes to the handle, as `ShutDown` or `SpawnFailed`.
    pub fn submit<F, U>(self, task: F) -> TaskHandle<U>
    where
        F: FnOnce(I::Values) -> U + Send + 'static,
        U: Send + 'static,
    {
        let Self { builder: TaskBuilder { pool, options }, inputs } = self;
        follow(pool.engine.clone(), options, inputs, Needs::Values, |it| task(it.__values()))
    }
}

impl<I> fmt::Debug for After<'_, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("After").field("pool", &self.builder.pool.name()).finish_non_exhaustive()
    }
}

impl<T: 'static> TaskHandle<T> {
    /// Runs `task` on this one's value: [`after`](PoolHandle::after), in the same pool, with no lane or option.
    /// If this one fails, `task` resolves unrun as [`InputFailed`](crate::ErrorKind::InputFailed).
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// let size = pool.submit(|| "a page")?.then_submit(|page| page.len());
    /// assert_eq!(size.join()?, 6);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    #[track_caller]
    pub fn then_submit<F, U>(self, task: F) -> TaskHandle<U>
    where
        F: FnOnce(T) -> U + Send + 'static,
        U: Send + 'static,
    {
        self.follow_at_home(Needs::Values, |input| task(input.__values()))
    }

    /// [`then_submit`](Self::then_submit), but `task` runs however this one ends, and is given its result.
    /// It goes unrun only if it is cancelled, or if the pool refuses it, is stopped or cannot start a thread.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// let cached = pool.submit(|| -> u32 { panic!("no cache") })?;
    /// assert_eq!(cached.on_result(|result| result.unwrap_or(0)).join()?, 0);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    #[track_caller]
    pub fn on_result<F, U>(self, task: F) -> TaskHandle<U>
    where
        F: FnOnce(Result<T, TaskError>) -> U + Send + 'static,
        U: Send + 'static,
    {
        self.follow_at_home(Needs::Outcomes, |input| task(input.join()))
    }

    #[track_caller]
    fn follow_at_home<U: Send + 'static>(
        self,
        needs: Needs,
        task: impl FnOnce(Self) -> U + Send + 'static,
    ) -> TaskHandle<U> {
        let engine: &Engine = self.home().as_any().downcast_ref().expect("the only kind of home");
        let mut options = Options::default();
        submit::note_origin(engine, &mut options.label);
        follow(engine.shared(), options, self, needs, task)
    }
}

/// A dependant's closure, and the handles that it will be given.
struct Continuation<I, F> {
    inputs: I,
    task: F,
}

impl<I: Inputs, F: FnOnce(I) -> U + Send, U> Call<U> for Continuation<I, F> {
    fn call(self) -> U {
        (self.task)(self.inputs)
    }

    fn forgo(self) {
        let Self { inputs, task } = self;
        dispose(task);
        // Dropping a handle may cancel another dependant.
        cascade::run(Towards::Inputs, || drop(inputs));
    }
}

fn follow<I: Inputs, U: Send + 'static>(
    engine: Arc<Engine>,
    mut options: Options,
    inputs: I,
    needs: Needs,
    task: impl FnOnce(I) -> U + Send + 'static,
) -> TaskHandle<U> {
    let listed = inputs::list(&inputs, engine.id);
    let work = Tracked::new(Continuation { inputs, task }, &options, Interest::Wanted);
    let cell = work.promise.cell().clone();
    dependants::submit(&engine, &mut options, Storable::new(work), listed, needs);
    TaskHandle::new(cell, engine)
}
