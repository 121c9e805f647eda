//! A clock that a test moves by hand.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::engine::core::Engine;
use crate::engine::dump;
use crate::sync::Mutex;
use crate::time::clock::{Clock, Time};
use crate::time::hands::{self, Hands};

/// In real time.
const PATIENCE: Duration = Duration::from_secs(10);

/// A clock that stands still until a test [advances](Self::advance) it. Give it to any number of
/// pools with [`Builder::clock`](crate::Builder::clock). Clones are the same clock.
///
/// All that those pools time follows it. Timeouts and [`interrupt::sleep`](crate::interrupt::sleep)
/// follow it on their threads, and are real time on any other. Closing a pool does not move it,
/// and so waits for a task that is asleep or a timer that is kept. Advance first, or call
/// [`shutdown_now`](crate::PoolHandle::shutdown_now).
///
/// ```
/// use shiftwork::{ThreadPool, testing::ManualClock};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let pool = ThreadPool::builder().clock(&clock).build()?;
/// pool.fixed_rate(Duration::from_secs(60)).start(|| println!("tick"))?;
/// let (start, hour) = (clock.now(), Duration::from_secs(3600));
/// clock.advance(hour);
/// assert_eq!((pool.stats().completed, clock.now() - start, clock.elapsed()), (60, hour, hour));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[cfg_attr(docsrs, doc(cfg(feature = "test-util")))]
pub struct ManualClock {
    hands: Arc<Hands>,
    start: Time,
    /// Where the advances so far will end, so that those of several threads add up.
    goal: Arc<Mutex<Time>>,
    pools: Arc<Mutex<Vec<Weak<Engine>>>>,
    patience: Duration,
}

impl ManualClock {
    /// A clock that shows the present.
    pub fn new() -> Self {
        let start = Clock::default().now();
        let (hands, goal) = (Arc::new(Hands::new(start)), Arc::new(Mutex::new(start)));
        Self { hands, start, goal, pools: Arc::default(), patience: PATIENCE }
    }

    /// The time that it shows, as [`schedule_at`](crate::PoolHandle::schedule_at) takes it.
    pub fn now(&self) -> Instant {
        self.hands.now().instant()
    }

    /// How far it has moved.
    pub fn elapsed(&self) -> Duration {
        self.hands.now() - self.start
    }

    /// Waits until nothing more can happen before time moves: every thread of its pools is idle, or in
    /// one of this library's waits. A thread that is blocked on anything else counts as busy.
    ///
    /// # Panics
    ///
    /// With the pools' dumps, if that takes 10 s of real time. At once on one of those threads.
    #[track_caller]
    pub fn settle(&self) {
        self.next_due();
    }

    /// [Settles](Self::settle), and then moves to each time at which something is due, the very
    /// end included, and settles there.
    ///
    /// # Panics
    ///
    /// As `settle`, or if the clock would pass its last instant, some 292 years away.
    #[track_caller]
    pub fn advance(&self, time: Duration) {
        let mut due = self.next_due();
        let end = self.extend_goal(time);
        loop {
            let stop = due.min(end);
            self.hands.jump_to(stop);
            due = self.next_due();
            if stop == end {
                return;
            }
        }
    }

    /// `advance` in one step and with no settling, for tests of the races that it rules out.
    #[cfg(test)]
    pub(crate) fn jump(&self, time: Duration) {
        self.hands.jump_to(self.extend_goal(time));
    }

    /// The same clock, which gives up on a settling after `patience`.
    #[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
    pub(crate) fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    #[track_caller]
    fn extend_goal(&self, time: Duration) -> Time {
        let mut goal = self.goal.lock();
        assert!(
            *goal + time != Time::NEVER,
            "advancing by {time:?} passes the clock's last instant"
        );
        *goal = *goal + time;
        *goal
    }

    #[track_caller]
    fn next_due(&self) -> Time {
        assert!(
            !hands::of_thread().is_some_and(|own| Arc::ptr_eq(&own, &self.hands)),
            "a manual clock would wait for its own pool's thread; let a task spend time with interrupt::sleep"
        );
        self.hands.await_stillness(self.patience).unwrap_or_else(|| {
            let pools = Vec::from_iter(self.pools.lock().iter().filter_map(Weak::upgrade));
            let reports = Vec::from_iter(pools.iter().map(|pool| unsettled(pool)));
            panic!("the pools did not settle in {:?}\n{}", self.patience, reports.join("\n"));
        })
    }

    pub(super) fn clock(&self) -> Clock {
        Clock::manual(self.hands.clone())
    }

    pub(super) fn enrol(&self, pool: Weak<Engine>) {
        let mut pools = self.pools.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(pool);
    }
}

/// Says what keeps a pool from settling.
fn unsettled(pool: &Engine) -> String {
    let first = dump::dump(pool);
    let deadline = Instant::now() + PATIENCE / 10;
    let mut later =
        std::iter::repeat_with(|| dump::dump(pool)).take_while(|_| Instant::now() < deadline);
    // A dump that is taken between two runs of a series would not name it.
    match later.find(|it| it.stats.completed > first.stats.completed && it.stats.active > 0) {
        Some(dump) => {
            format!("tasks follow each other with no delay, as the runs of a `repeat` can:\n{dump}")
        }
        None => format!("a thread is busy, or blocked outside shiftwork:\n{first}"),
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManualClock").field("elapsed", &self.elapsed()).finish_non_exhaustive()
    }
}
