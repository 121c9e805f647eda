//! The calls that make a dependant.

use std::fmt;
use std::sync::Arc;

use super::inputs::{self, Inputs};
use crate::context::cascade::{self, Towards};
use crate::context::contain::dispose;
use crate::engine::core::Engine;
use crate::engine::{dependants, submit};
use crate::error::TaskError;
use crate::pool::TaskBuilder;
use crate::state::dependants::Needs;
use crate::task::cell::Interest;
use crate::task::handle::TaskHandle;
use crate::task::label::Options;
use crate::task::record::Storable;
use crate::task::work::{Call, Tracked};

impl<'pool> TaskBuilder<'pool> {
    /// Sets up a *dependant*: a task that starts when its [`Inputs`] have returned, and is given their values.
    ///
    /// Until then it holds no thread and no room. Then it waits for room whatever the policy.
    /// If an input fails, it resolves at once as [`InputFailed`](crate::ErrorKind::InputFailed).
    /// Inputs may be of any pool, and a graceful shutdown waits for them.
    /// [`close_within`](crate::ThreadPool::close_within) puts a limit on that.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// let (users, orders) = (pool.submit(|| 3)?, pool.submit(|| 12)?);
    /// let average = pool.after((users, orders)).submit(|(users, orders)| orders / users);
    /// assert_eq!(average.join()?, 4);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    pub fn after<I: Inputs>(self, inputs: I) -> After<'pool, I> {
        After { builder: self, inputs }
    }
}

/// A dependant's inputs and options. From [`TaskBuilder::after`].
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let page = pool.submit(|| "a page")?;
/// let size = pool.task().name("measure").after(page).submit(|page| page.len());
/// assert_eq!(size.join()?, 6);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[must_use = "nothing follows the inputs until `submit`"]
pub struct After<'pool, I> {
    builder: TaskBuilder<'pool>,
    inputs: I,
}

impl<I: Inputs> After<'_, I> {
    /// Accepts `task` now, to run after the inputs. It never blocks.
    ///
    /// A refusal goes to the handle, as `ShutDown` or `SpawnFailed`, and counts in [`rejected`](crate::Stats::rejected).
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
    /// Runs `task` on this one's value: [`after`](TaskBuilder::after), with this one's lane, key, priority and token.
    /// A handle does not keep its lane alive, and if that has gone, it runs in the pool's own.
    ///
    /// So a pause holds it back, and in a sequence it cannot join a later task. To leave the lane, use `after`.
    ///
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
    /// It takes no token, and `cancel_all` and `cancel_key` spare it.
    /// It goes unrun only if its own handle cancels it, or if the pool refuses it, is stopped or cannot start a thread.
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
        let (engine, mut options) = (Engine::of(self.home()), Options::default());
        (options.route, options.label.class.priority) =
            (self.route().cloned(), self.header().priority);
        let links = self
            .header()
            .links()
            .filter(|links| needs == Needs::Values && !links.tokens.is_empty());
        if let Some(links) = links {
            options.links_mut().tokens = links.tokens.clone();
        }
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
    TaskHandle::new(cell, engine).routed(options.route)
}
