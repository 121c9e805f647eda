//! Setting up a periodic series, and its handle.

use std::fmt;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::series::{AfterPanic, NextRun, Run, Series, SeriesEnd, Verdict};
use crate::engine::schedule::Setting;
use crate::error::Rejected;
use crate::event::Listener;
use crate::policy::cadence::{Cadence, MissedRuns};
use crate::policy::plan::{Pace, Plan};
use crate::pool::TaskBuilder;
use crate::task::home::{Cancel, Home};

impl<'pool> TaskBuilder<'pool> {
    /// Sets up a series whose run *n* is due at the first's time plus *n* periods.
    ///
    /// The options apply to each run, and a run that
    /// [expires](Self::start_within) is left out.
    ///
    /// ```
    /// use shiftwork::{SeriesEnd, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single();
    /// let heartbeat = pool.fixed_rate(Duration::from_secs(5)).name("heartbeat").start(|| println!("alive"))?;
    /// heartbeat.cancel();
    /// assert_eq!(heartbeat.join(), SeriesEnd::Cancelled);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn fixed_rate(self, period: Duration) -> Periodic<'pool> {
        Periodic::new(self, Cadence::Rate(period, MissedRuns::default()))
    }

    /// Sets up a series in which each run is due `gap` after the previous one ends.
    ///
    /// The options apply to each run.
    ///
    /// # Panics
    ///
    /// If `gap` is zero.
    #[track_caller]
    pub fn fixed_delay(self, gap: Duration) -> Periodic<'pool> {
        Periodic::new(self, Cadence::Delay(gap))
    }

    /// Starts a series that runs now, and again after each delay that `task` returns: a retry with
    /// back-off, or a poller that slows down.
    ///
    /// A delay counts from the run's end, and may be zero. `None` ends the series as `Finished`, and a panic as `Panicked`.
    ///
    /// The options apply to each run. One that [expires](Self::start_within)
    /// is tried again after the last delay, or 10 ms if that is longer.
    ///
    /// ```
    /// use shiftwork::{SeriesEnd, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single();
    /// let mut tries = 0;
    /// let upload = pool.repeat(move || {
    ///     tries += 1;
    ///     (tries < 4).then(|| Duration::from_millis(1 << tries))
    /// })?;
    /// assert_eq!(upload.join(), SeriesEnd::Finished);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `ShutDown`, or `SpawnFailed` if the timer's thread could not start, with the closure. Try again
    /// later after `SpawnFailed`. A pool that is shut down never reopens, so use another.
    pub fn repeat<F>(self, task: F) -> Result<PeriodicHandle, Rejected<F>>
    where
        F: FnMut() -> Option<Duration> + Send + 'static,
    {
        let now = self.pool.engine.clock().now();
        let plan = Plan::new(Pace::Chosen(Duration::ZERO), now, Duration::ZERO);
        self.start_series(plan, AfterPanic::Stop, task, |task| {
            task().map_or(ControlFlow::Break(()), |delay| ControlFlow::Continue(Some(delay)))
        })
    }

    fn start_series<F: Send + 'static>(
        self,
        plan: Plan,
        after_panic: AfterPanic,
        task: F,
        call: fn(&mut F) -> Verdict,
    ) -> Result<PeriodicHandle, Rejected<F>> {
        let series = Series::new(self.pool.engine.clone(), plan, after_panic, self.options);
        NextRun { task, call, series: series.clone() }
            .set(Setting::New)
            .map_err(|refused| refused.into_rejected(|run: Run<F>| run.closure.task))?;
        Ok(PeriodicHandle { ended: Listener::new(series.ended.clone()), series })
    }
}

/// A periodic series' options. Start from [`TaskBuilder::fixed_rate`] or [`TaskBuilder::fixed_delay`].
///
/// Runs never overlap. Each is a [scheduled](TaskBuilder::schedule) task, with its own hooks and counts.
/// Runs wait for a worker like any task, so a heartbeat needs a pool of its own, or a lane with a
/// [reserved thread](crate::LaneBuilder::reserved_threads).
///
/// With the feature `tracing`, a series keeps the span that it was started in open until it ends.
/// `pool.task().span(..)` chooses another, or none.
///
/// ```
/// use std::time::Duration;
///
/// let (pool, (beat, beats)) = (shiftwork::ThreadPool::single(), std::sync::mpsc::channel());
/// let heartbeat = pool.fixed_rate(Duration::from_secs(60)).name("heartbeat").initial_delay(Duration::ZERO);
/// heartbeat.start(move || _ = beat.send("alive"))?;
/// assert_eq!(beats.recv(), Ok("alive"));
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a series does nothing until `start`"]
pub struct Periodic<'pool> {
    inner: TaskBuilder<'pool>,
    cadence: Cadence,
    initial_delay: Duration,
    after_panic: AfterPanic,
}

impl<'pool> Periodic<'pool> {
    #[track_caller]
    fn new(inner: TaskBuilder<'pool>, cadence: Cadence) -> Self {
        check_period(cadence.period());
        Self { inner, cadence, initial_delay: cadence.period(), after_panic: AfterPanic::default() }
    }

    /// As [`TaskBuilder::name`].
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { inner: self.inner.name(name), ..self }
    }

    /// As [`TaskBuilder::priority`].
    pub fn priority(self, priority: i32) -> Self {
        Self { inner: self.inner.priority(priority), ..self }
    }

    /// As [`TaskBuilder::time_limit`], for each run.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { inner: self.inner.time_limit(limit), ..self }
    }

    /// The time from `start` to the first run. Default: one period.
    pub fn initial_delay(self, initial_delay: Duration) -> Self {
        Self { initial_delay, ..self }
    }

    /// What to do about runs whose time has passed. Default: [`MissedRuns::Skip`].
    /// A fixed delay misses none, and ignores this.
    pub fn missed_runs(mut self, choice: MissedRuns) -> Self {
        if let Cadence::Rate(_, missed) = &mut self.cadence {
            *missed = choice;
        }
        self
    }

    /// What to do after a run panics. Default: [`AfterPanic::Continue`].
    pub fn after_panic(self, after_panic: AfterPanic) -> Self {
        Self { after_panic, ..self }
    }

    /// Starts the series.
    ///
    /// # Errors
    ///
    /// `ShutDown`, or `SpawnFailed` if the timer's thread could not start, with the closure. Try again
    /// later after `SpawnFailed`. A pool that is shut down never reopens, so use another.
    pub fn start<F>(self, task: F) -> Result<PeriodicHandle, Rejected<F>>
    where
        F: FnMut() + Send + 'static,
    {
        self.start_calling(task, |task| {
            task();
            ControlFlow::Continue(None)
        })
    }

    /// Starts a series that ends when `task` returns [`ControlFlow::Break`].
    ///
    /// ```
    /// use std::ops::ControlFlow::{Break, Continue};
    /// use std::time::Duration;
    ///
    /// let pool = shiftwork::ThreadPool::single();
    /// let mut tries = 0;
    /// let poller = pool.fixed_delay(Duration::from_millis(1)).start_until(move || {
    ///     tries += 1;
    ///     if tries == 3 { Break(()) } else { Continue(()) }
    /// })?;
    /// assert_eq!(poller.join(), shiftwork::SeriesEnd::Finished);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`start`](Self::start), with the same cures.
    pub fn start_until<F>(self, task: F) -> Result<PeriodicHandle, Rejected<F>>
    where
        F: FnMut() -> ControlFlow<()> + Send + 'static,
    {
        self.start_calling(task, |task| task().map_continue(|()| None))
    }

    fn start_calling<F: Send + 'static>(
        self,
        task: F,
        call: fn(&mut F) -> Verdict,
    ) -> Result<PeriodicHandle, Rejected<F>> {
        let now = self.inner.pool.engine.clock().now();
        let plan = Plan::new(Pace::Fixed(self.cadence), now, self.initial_delay);
        self.inner.start_series(plan, self.after_panic, task, call)
    }
}

#[track_caller]
fn check_period(period: Duration) {
    assert!(!period.is_zero(), "a periodic task's period must be above zero");
}

/// Controls a periodic series. Dropping it lets the series carry on. Awaiting it waits for the end.
///
/// ```
/// let (pool, (log, flushes)) = (shiftwork::ThreadPool::single(), std::sync::mpsc::channel());
/// let hourly = pool.fixed_delay(std::time::Duration::from_secs(3600));
/// let flusher = hourly.start(move || _ = log.send("flushed"))?;
/// flusher.run_now();
/// assert_eq!(flushes.recv(), Ok("flushed"));
/// flusher.stop();
/// assert_eq!(flusher.join(), shiftwork::SeriesEnd::Cancelled);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct PeriodicHandle {
    series: Arc<Series>,
    ended: Listener,
}

impl PeriodicHandle {
    /// Ends the series. A run in progress is [interrupted](crate::interrupt), which gives `Requested`.
    pub fn cancel(&self) -> Cancel {
        self.series.cancel()
    }

    /// [`cancel`](Self::cancel) without the interrupt: a run in progress finishes undisturbed,
    /// and still gives `Requested`.
    pub fn stop(&self) -> Cancel {
        self.series.stop()
    }

    /// Makes the next run due now. Any number of calls during a run make one more after it.
    /// Later runs count from that one. It does nothing to a series that has ended.
    pub fn run_now(&self) {
        self.series.replan(Plan::hurry);
    }

    /// Changes the period or gap. The run that waits moves to one new period after the last, or
    /// after the start; if that has passed, to now. It does nothing to a [`repeat`](TaskBuilder::repeat).
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn set_period(&self, period: Duration) {
        check_period(period);
        self.series.replan(|plan, now| plan.set_period(period, now));
    }

    /// Blocks until the series has ended and its closure is dropped, and tells why.
    pub fn join(&self) -> SeriesEnd {
        self.series.wait();
        self.series.reason().expect("a series ends for a reason")
    }

    /// Waits up to `timeout` for the series to end, and returns whether it has.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.series.ended.wait_for(timeout)
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.series.ended.is_set()
    }
}

impl Future for PeriodicHandle {
    type Output = SeriesEnd;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<SeriesEnd> {
        self.ended.poll(context).map(|()| self.join())
    }
}

impl fmt::Debug for PeriodicHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PeriodicHandle").field("end", &self.series.reason()).finish_non_exhaustive()
    }
}
