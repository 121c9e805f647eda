//! Tasks of a chosen length.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use crate::machine::cores;

/// A fixed amount of computing. Unlike watching a clock, it does not pass while a thread is preempted.
#[derive(Clone, Copy)]
pub struct Effort(u64);

impl Effort {
    /// As much as takes this long here.
    pub fn of(time: Duration) -> Self {
        let trial = Self(200_000);
        let fastest = (0..20).map(|_| trial.seconds_each(1)).fold(f64::MAX, f64::min);
        Self((trial.0 as f64 * time.as_secs_f64() / fastest).round() as u64)
    }

    pub fn rounds(self) -> u64 {
        self.0
    }

    /// Spends the effort, and returns `item`.
    #[inline(never)]
    pub fn spend_on(self, item: u64) -> u64 {
        black_box((0..self.0).fold(black_box(item), |hash, round| {
            (hash ^ round).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23)
        }));
        item
    }

    /// Seconds for each piece when a bare thread on each core shares the work, with no queue between them.
    pub fn ideal_on_all_cores(self) -> f64 {
        let pieces = (50_000_000 / self.0).max(1);
        let rate = || 1.0 / self.seconds_each(pieces);
        1.0 / thread::scope(|scope| {
            let others: Vec<_> = (1..cores()).map(|_| scope.spawn(rate)).collect();
            rate() + others.into_iter().map(|other| other.join().unwrap()).sum::<f64>()
        })
    }

    fn seconds_each(self, pieces: u64) -> f64 {
        let start = Instant::now();
        (0..pieces).for_each(|item| _ = self.spend_on(item));
        start.elapsed().as_secs_f64() / pieces as f64
    }
}
