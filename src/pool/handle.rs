//! A shared reference to a pool, and the calls that operate it.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io};

use crate::engine::core::Engine;
use crate::engine::report::Dump;
use crate::engine::{dump, settings, shutdown, spawn};
use crate::settings::Config;
use crate::settings::ConfigError;
use crate::state::lifecycle::RunState;
use crate::state::pool::State;
use crate::state::stats::Stats;
use crate::state::timings::Timings;
use crate::sync::Ordering;
use crate::task::job::Job;

/// A cheap, cloneable way to use a pool from anywhere.
///
/// [`ThreadPool`](crate::ThreadPool) derefs to this, so all these methods work on the owner too.
/// A handle does not keep the pool running once its owner is dropped, unless the owner was
/// [detached](crate::ThreadPool::detach).
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let handle = pool.handle();
/// let task = std::thread::spawn(move || handle.submit(|| 7)).join().unwrap()?;
/// assert_eq!(task.join()?, 7);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct PoolHandle {
    pub(crate) engine: Arc<Engine>,
}

impl PoolHandle {
    pub(super) fn new(engine: Arc<Engine>) -> Self {
        engine.handles.fetch_add(1, Ordering::Relaxed);
        Self { engine }
    }

    /// The pool that this thread is a worker of. It also answers inside `on_stuck`.
    pub fn current() -> Option<Self> {
        Engine::current().map(Self::new)
    }

    /// Another handle to the same pool, as `clone` gives on an owner too.
    ///
    /// The pool still closes when its owner is dropped. To keep only handles, use
    /// [`detach`](crate::ThreadPool::detach).
    pub fn handle(&self) -> Self {
        self.clone()
    }

    /// A reference that does not count as a handle. A hook that needs its own pool should hold one
    /// of these, since a handle there would never be dropped.
    pub fn downgrade(&self) -> WeakPoolHandle {
        WeakPoolHandle(self.engine.weak())
    }

    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.engine.name
    }

    /// The pool's gauges and counters.
    pub fn stats(&self) -> Stats {
        self.engine.read(State::stats)
    }

    /// What the pool is doing: its settings and counters, each worker's task, and the head of the
    /// queue. It needs no worker, so it answers while all of them are stuck.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::builder().name("db").record_timings().build()?;
    /// println!("{}", pool.dump());
    /// # Ok::<(), shiftwork::ConfigError>(())
    /// ```
    pub fn dump(&self) -> Dump {
        dump::dump(&self.engine)
    }

    /// How long tasks have waited and run, if the pool [records timings](crate::Builder::record_timings).
    pub fn timings(&self) -> Option<Timings> {
        self.engine.read(|state| state.timings.as_deref().cloned())
    }

    /// The current settings.
    pub fn config(&self) -> Config {
        self.engine.read(|state| state.config().clone())
    }

    /// Changes any number of settings in one step.
    ///
    /// `edit` works on a copy, and is called again if another change lands first. New room admits
    /// waiting submitters, and new threads start for queued tasks. A lower max retires idle
    /// workers at once and busy ones as their tasks end. No task is dropped or interrupted.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// pool.reconfigure(|config| {
    ///     config.core_threads = 8;
    ///     config.max_threads = 8;
    /// })?;
    /// # Ok::<(), shiftwork::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Builder::build`](crate::Builder::build), or if max is not above the lanes'
    /// [reserves](crate::LaneBuilder::reserved_threads) and each lane's
    /// [spare threads](crate::LaneBuilder::spare_threads). Nothing changes then. Change the setting
    /// that the message names, and call again.
    pub fn reconfigure(&self, edit: impl FnMut(&mut Config)) -> Result<(), ConfigError> {
        settings::reconfigure(&self.engine, edit)
    }

    /// Starts one idle worker if there are fewer than core, and returns whether it did.
    ///
    /// # Errors
    ///
    /// If the thread could not start. The pool is still usable, and tries again when it has a task.
    pub fn prestart_core_thread(&self) -> io::Result<bool> {
        spawn::prestart(&self.engine)
    }

    /// Starts idle workers up to core, and returns how many.
    ///
    /// # Errors
    ///
    /// If a thread could not start. Those started before it stay. Carry on with those, or lower core or the
    /// stack size.
    pub fn prestart_core_threads(&self) -> io::Result<usize> {
        let mut started = 0;
        // Bounded, because with `core_timeout` threads may retire as fast as they start.
        let core = self.config().core_threads;
        while started < core && spawn::prestart(&self.engine)? {
            started += 1;
        }
        Ok(started)
    }

    /// Blocks until no task is queued or running. The pool stays open.
    ///
    /// It does not wait for permits, paused lanes, timers not yet due, or inputs in other pools.
    ///
    /// # Panics
    ///
    /// On one of the pool's own workers or in its spawner, where it would wait for itself.
    #[track_caller]
    pub fn wait_idle(&self) {
        self.wait_idle_timeout(Duration::MAX);
    }

    /// [`wait_idle`](Self::wait_idle) for up to `timeout`. Returns whether the pool came to rest.
    ///
    /// # Panics
    ///
    /// As `wait_idle`.
    #[track_caller]
    pub fn wait_idle_timeout(&self, timeout: Duration) -> bool {
        shutdown::refuse_own_worker(&self.engine);
        shutdown::wait_idle(&self.engine, timeout, || self.engine.watch_for_rest())
    }

    /// How far the pool has come towards its end.
    pub fn state(&self) -> RunState {
        self.engine.read(|state| state.lifecycle.run_state())
    }

    /// Refuses new tasks, and lets accepted ones finish. It does not wait.
    ///
    /// Timers that are not yet due resolve as `ShutDown`, unless they were
    /// [kept](crate::TaskBuilder::keep_timer_on_shutdown).
    pub fn shutdown(&self) {
        shutdown::shutdown(&self.engine);
    }

    /// [`shutdown`](Self::shutdown), but the pool's own tasks may still submit tasks and dependants.
    /// When none is left, the pool terminates. It does not wait.
    ///
    /// A later `close`, or drop of the owner, waits for that. `shutdown_now` cuts it short. New timers and
    /// series are refused, and after any other shutdown this does nothing.
    ///
    /// Timers and series end as in any shutdown. A retry that must finish has to start before this call,
    /// with [`keep_timer_on_shutdown`](crate::TaskBuilder::keep_timer_on_shutdown).
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// let handle = pool.handle();
    /// let parent = pool.submit(move || handle.submit(|| "child"))?;
    /// pool.wind_down();
    /// pool.close();
    /// assert_eq!(parent.join()??.join()?, "child");
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    pub fn wind_down(&self) {
        shutdown::wind_down(&self.engine);
    }

    /// Refuses new tasks, [interrupts](crate::interrupt) running ones, and returns the queued ones
    /// in queue order within each lane and key. It does not wait.
    ///
    /// Queued tasks of scopes, maps, batches and pipelines are not returned: they resolve as
    /// `ShutDown`, as do timers and dependants that are not yet queued.
    pub fn shutdown_now(&self) -> Vec<Job> {
        shutdown::shutdown_now(&self.engine)
    }

    /// Waits up to `timeout` for the pool to terminate, and returns whether it has.
    ///
    /// It does not start a shutdown. On the pool's own threads and in its hooks it does not wait.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        shutdown::await_termination(&self.engine, timeout)
    }
}

// No user code runs while the pool's state is half changed, so a panic cannot expose any.
impl UnwindSafe for PoolHandle {}
impl RefUnwindSafe for PoolHandle {}

impl Clone for PoolHandle {
    fn clone(&self) -> Self {
        Self::new(self.engine.clone())
    }
}

impl Drop for PoolHandle {
    fn drop(&mut self) {
        // Nobody is left to do it.
        if self.engine.handles.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.shutdown();
        }
    }
}

impl fmt::Debug for PoolHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolHandle")
            .field("name", &self.name())
            .field("state", &self.state())
            .finish()
    }
}

/// A reference to a pool that does not count as a handle. From [`PoolHandle::downgrade`].
///
/// ```
/// let pool = shiftwork::ThreadPool::single();
/// let weak = pool.downgrade();
/// assert!(weak.upgrade().is_some());
/// pool.close();
/// assert!(weak.upgrade().is_none());
/// ```
#[derive(Clone, Debug)]
pub struct WeakPoolHandle(Weak<Engine>);

impl WeakPoolHandle {
    /// A handle, unless the owner and every other handle have gone.
    pub fn upgrade(&self) -> Option<PoolHandle> {
        let engine = self.0.upgrade()?;
        let one_more = |handles| (handles > 0).then_some(handles + 1);
        engine.handles.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
        Some(PoolHandle { engine })
    }
}

impl UnwindSafe for WeakPoolHandle {}
impl RefUnwindSafe for WeakPoolHandle {}
