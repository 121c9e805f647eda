//! How long tasks wait and run, on request.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;

/// The times of every task that a pool's workers have run. From [`PoolHandle::timings`](crate::PoolHandle::timings).
///
/// They cover the pool's whole life. For a recent period, use [`since`](Self::since).
///
/// ```
/// let pool = shiftwork::ThreadPool::builder().record_timings().build()?;
/// pool.submit(|| ())?.join()?;
/// let timings = pool.timings().expect("timings are on");
/// println!("99% of tasks started within {:?}", timings.queue_wait.percentile(99.0));
/// assert_eq!(timings.run_time.count(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timings {
    /// From submission, or a timer's due time, to the start.
    pub queue_wait: Durations,
    /// From the start to the end, with the `before_task` hook.
    pub run_time: Durations,
}

/// One task's times, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Times {
    pub queue_wait: u64,
    pub run_time: u64,
}

impl Timings {
    /// The times of the tasks that ended between `earlier` and this, both from the same pool.
    /// It is empty if `earlier` is the later one.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::builder().record_timings().build()?;
    /// pool.submit(|| ())?.join()?;
    /// let before = pool.timings().expect("timings are on");
    /// pool.submit(|| ())?.join()?;
    /// let lately = pool.timings().expect("timings are on").since(&before);
    /// assert_eq!(lately.queue_wait.count(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            queue_wait: self.queue_wait.since(&earlier.queue_wait),
            run_time: self.run_time.since(&earlier.run_time),
        }
    }

    pub(crate) fn new() -> Self {
        Self { queue_wait: Durations::new(), run_time: Durations::new() }
    }

    #[inline]
    pub(crate) fn record(&mut self, times: Times) {
        self.queue_wait.record(times.queue_wait);
        self.run_time.record(times.run_time);
    }
}

/// A histogram of durations, accurate to 1%. Those longer than a week count as a week.
///
/// ```
/// let pool = shiftwork::ThreadPool::builder().record_timings().build()?;
/// pool.invoke_all([|| (); 10]);
/// let waits = pool.timings().expect("timings are on").queue_wait;
/// assert_eq!(waits.count(), 10);
/// assert!(waits.percentile(50.0) <= waits.percentile(99.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Durations(Histogram<u64>);

impl Durations {
    const WEEK_IN_NANOS: u64 = 7 * 24 * 3600 * 1_000_000_000;

    fn new() -> Self {
        Self(Histogram::new_with_max(Self::WEEK_IN_NANOS, 2).expect("constant bounds"))
    }

    #[inline]
    fn record(&mut self, nanos: u64) {
        self.0.saturating_record(nanos.min(Self::WEEK_IN_NANOS));
    }

    fn since(&self, earlier: &Self) -> Self {
        let mut difference = self.0.clone();
        difference.subtract(&earlier.0).map_or_else(|_| Self::new(), |()| Self(difference))
    }

    /// How many were recorded.
    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// The duration that `percent` of them, from 0 to 100, did not exceed. Zero if there are none.
    pub fn percentile(&self, percent: f64) -> Duration {
        Duration::from_nanos(self.0.value_at_percentile(percent))
    }

    /// Their mean. Zero if there are none.
    pub fn mean(&self) -> Duration {
        Duration::from_nanos(self.0.mean() as u64)
    }
}

impl fmt::Debug for Durations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [p50, p99, max] = [50.0, 99.0, 100.0].map(|percent| self.percentile(percent));
        f.debug_struct("Durations")
            .field("count", &self.count())
            .field("p50", &p50)
            .field("p99", &p99)
            .field("max", &max)
            .finish()
    }
}
