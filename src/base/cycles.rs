//! A quicker reading of the time, for threads that read it for every task.
//!
//! The system's clock costs more than a small task does. Within a few microseconds of a true
//! reading, this one adds the processor's cycles since then. It learns their length as it goes,
//! and trusts them no further: whatever the counter does, a reading is off by `MOST_ADDED` at most.
//!
//! Invariant: the only unsafe operation is `rdtsc`, which every x86-64 processor has.

use std::cell::Cell;

/// About 20 µs.
const WINDOW: u64 = 1 << 16;
const MOST_ADDED: u64 = 100_000;
/// A reading that took longer than this was interrupted, and is no use as an anchor.
const QUICK: u64 = 1 << 10;
/// The cycles over which their length is measured.
const SPAN: u64 = 1 << 21;
const FRACTION_BITS: u32 = 16;

/// The counter and the clock, at one moment.
#[derive(Clone, Copy)]
struct Anchor {
    cycles: u64,
    nanos: i64,
}

#[derive(Clone, Copy)]
struct Estimate {
    latest: Anchor,
    /// Where the next measure of `rate` starts.
    base: Option<Anchor>,
    /// Nanoseconds for each cycle, in fixed point. Zero until known.
    rate: u64,
}

thread_local! {
    static ESTIMATE: Cell<Estimate> = const { Cell::new(Estimate::NONE) };
}

impl Estimate {
    const NONE: Self = Self { latest: Anchor { cycles: 0, nanos: 0 }, base: None, rate: 0 };

    #[inline(always)]
    fn at(&self, cycles: u64) -> Option<i64> {
        let since = cycles.wrapping_sub(self.latest.cycles);
        let added = || (since.wrapping_mul(self.rate) >> FRACTION_BITS).min(MOST_ADDED);
        (since < WINDOW && self.rate != 0).then(|| self.latest.nanos + added() as i64)
    }

    fn learn(&mut self, now: Anchor) {
        self.latest = now;
        let base = *self.base.get_or_insert(now);
        let cycles = now.cycles.wrapping_sub(base.cycles);
        if cycles >= SPAN {
            let nanos = u128::from(now.nanos.abs_diff(base.nanos));
            let rate = (nanos << FRACTION_BITS) / u128::from(cycles);
            (self.base, self.rate) = (Some(now), rate.try_into().unwrap_or(0));
        }
    }
}

#[inline(always)]
fn cycles() -> u64 {
    // SAFETY: it reads a counter, and touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Close to what `clock`, which gives nanoseconds, would say.
#[inline(always)]
pub(super) fn estimate(clock: fn() -> i64) -> i64 {
    let before = cycles();
    ESTIMATE.get().at(before).unwrap_or_else(|| read_and_learn(clock, before))
}

#[inline(never)]
fn read_and_learn(clock: fn() -> i64, before: u64) -> i64 {
    let (nanos, after) = (clock(), cycles());
    if after.wrapping_sub(before) < QUICK {
        let mut estimate = ESTIMATE.get();
        estimate.learn(Anchor { cycles: before + (after - before) / 2, nanos });
        ESTIMATE.set(estimate);
    }
    nanos
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taught(anchors: [(u64, i64); 2]) -> Estimate {
        let mut estimate = Estimate::NONE;
        anchors.into_iter().for_each(|(cycles, nanos)| estimate.learn(Anchor { cycles, nanos }));
        estimate
    }

    #[test]
    fn it_estimates_only_once_taught_and_just_after_a_reading() {
        assert_eq!(taught([(0, 0), (SPAN - 1, 9)]).at(SPAN), None);
        let estimate = taught([(0, 0), (4_000_000, 1_000_000)]);
        let readings = [3_999_999, 4_000_400, 4_000_000 + WINDOW].map(|cycles| estimate.at(cycles));
        assert_eq!(readings, [None, Some(1_000_100), None]);
    }

    #[test]
    fn a_counter_that_has_misled_it_adds_little() {
        let nanos = 1 << 40;
        assert_eq!(taught([(0, 0), (SPAN, nanos)]).at(SPAN + 9), Some(nanos + MOST_ADDED as i64));
    }
}
