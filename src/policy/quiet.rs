//! Whether a key asks for much less than an equal share of its lane.
//!
//! Each key's running time pours into a bucket that leaks at a quarter of a share. All of a lane's
//! buckets leak alike, so a key keeps only a *mark*: how much will have leaked when its own is empty.

use crate::time::clock::Time;

/// The nanoseconds that a quiet key's bucket may hold.
const ALLOWANCE: f64 = 100e6;
/// The part of an equal share that is quiet.
const PART: f64 = 0.25;

/// What a key asks for now. Times are in nanoseconds.
#[derive(Clone, Copy)]
pub(crate) struct Asking {
    pub mark: f64,
    /// Its tasks that are running, queued or waiting, and its permits.
    pub tasks: usize,
    /// How long its running tasks have run, added up. `None` if it has none.
    pub running_for: Option<f64>,
    /// How long its last task took, or zero if that is not known.
    pub last_task: f64,
}

/// The leak that a lane's buckets have in common.
pub(crate) struct Leak {
    leaked: f64,
    updated: Time,
    /// In threads.
    rate: f64,
}

impl Default for Leak {
    fn default() -> Self {
        Self { leaked: 0.0, updated: Time::ZERO, rate: 0.0 }
    }
}

impl Leak {
    #[inline]
    pub fn leaked_by(&self, now: Time) -> f64 {
        self.leaked + now.nanos_since(self.updated) as f64 * self.rate
    }

    /// From `now` on, so many keys share so many threads.
    #[inline]
    pub fn set_share(&mut self, threads: usize, keys: usize, now: Time) {
        (self.leaked, self.updated) = (self.leaked_by(now), now);
        self.rate = PART * threads as f64 / keys.max(1) as f64;
    }

    /// A key's mark as one more of its tasks starts. An empty bucket has saved nothing up.
    #[inline]
    pub fn mark_at_start(&self, key: Asking, now: Time) -> f64 {
        key.mark.max(self.leaked_by(now) - key.running_for.unwrap_or(0.0))
    }

    /// Its mark as a task of this `length` ends. Only recent use counts, so a bucket overflows.
    #[inline]
    pub fn mark_at_end(&self, mark: f64, length: f64, now: Time) -> f64 {
        length + mark.min(self.leaked_by(now) + 2.0 * ALLOWANCE)
    }

    #[inline]
    pub fn is_quiet(&self, key: Asking, now: Time) -> bool {
        let level = (key.mark + key.running_for.unwrap_or(0.0) - self.leaked_by(now)).max(0.0);
        let has_few = key.tasks as f64 <= self.rate.max(1.0);
        // A burst of tasks that have proved short is let through, one at a time.
        let has_brief_burst = key.running_for.is_none()
            && key.last_task > 0.0
            && level + key.tasks as f64 * key.last_task <= ALLOWANCE;
        has_few && level <= ALLOWANCE || has_brief_burst
    }
}
