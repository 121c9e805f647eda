//! A task that starts once, after a delay.

use std::time::{Duration, Instant};

use crate::engine::schedule::{self, Setting};
use crate::error::Rejected;
use crate::pool::TaskBuilder;
use crate::task::cell::Interest;
use crate::task::handle::TaskHandle;
use crate::task::home::Home;
use crate::task::label::AtShutdown;
use crate::task::record::Storable;
use crate::task::work::Tracked;
use crate::time::clock::Time;

impl TaskBuilder<'_> {
    /// Makes a graceful shutdown wait for this timer and run it. `shutdown_now` still resolves it.
    ///
    /// It affects [`schedule`](Self::schedule), [`schedule_at`](Self::schedule_at) and series, and no other call.
    /// A series with this option goes on, and holds up `close`, until it ends or is cancelled.
    pub fn keep_timer_on_shutdown(mut self) -> Self {
        self.options.label.class.at_shutdown = AtShutdown::Keep;
        self
    }

    /// Runs `task` on a worker, no sooner than `delay` from now. `Duration::MAX` means never.
    ///
    /// Timers fire in order of due time. Until then a task uses no room; once due, it waits for
    /// room whatever the policy. Cancelling frees a timer at once. A shutdown resolves timers that
    /// are not yet due as `ShutDown`, unless they were [kept](TaskBuilder::keep_timer_on_shutdown).
    ///
    /// No capacity bounds timers, and each takes memory from the call that makes it. Those that are due
    /// wait for room beside callers, by priority and then in order.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = shiftwork::ThreadPool::single();
    /// let retry = pool.schedule(Duration::from_millis(10), || "again")?;
    /// assert_eq!(retry.join()?, "again");
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `ShutDown`, or `SpawnFailed` if the timer's thread could not start, with the closure. Try again
    /// later after `SpawnFailed`. A pool that is shut down never reopens, so use another.
    pub fn schedule<F, T>(self, delay: Duration, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let due = self.pool.engine.clock().after(delay);
        self.set_timer(due, task)
    }

    /// [`schedule`](Self::schedule), for a time on the monotonic clock. One that is past is due at once.
    ///
    /// # Errors
    ///
    /// As [`schedule`](Self::schedule), with the same cures.
    pub fn schedule_at<F, T>(self, time: Instant, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.set_timer(Time::of(time), task)
    }

    fn set_timer<F, T>(mut self, due: Time, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (engine, work) =
            (&self.pool.engine, Tracked::new(task, &self.options, Interest::Wanted));
        let cell = work.promise.cell().clone();
        match schedule::schedule(engine, &mut self.options, Storable::new(work), due, Setting::New)
        {
            Ok(()) => Ok(TaskHandle::new(cell, engine.clone()).routed(self.options.route)),
            Err(refused) => Err(refused.into_rejected(|work: Tracked<F, T>| work.closure)),
        }
    }
}
