//! Whether this thread submits in a tight loop. It times a few of the gaps between its calls.

use std::cell::Cell;

use super::clock::{Clock, Time};
use super::sync::per_thread;

/// One gap in so many is timed.
const STRIDE: u32 = 16;
/// So many in a row, each shorter than this many nanoseconds, make a tight loop.
const SHORT_GAPS: u32 = 4;
const SHORT_GAP: u64 = 1_000;

#[derive(Clone, Copy)]
struct Tempo {
    calls: u32,
    short_gaps: u32,
    gap_began: Time,
}

impl Tempo {
    const FRESH: Self = Self { calls: 0, short_gaps: 0, gap_began: Time::LONG_AGO };

    #[inline(always)]
    fn begin_call(&mut self, now: impl FnOnce() -> Time) -> Option<Time> {
        let now = (self.calls == 0).then(now)?;
        let is_short = now.nanos_since(self.gap_began) < SHORT_GAP;
        self.short_gaps = if is_short { SHORT_GAPS.min(self.short_gaps + 1) } else { 0 };
        (self.short_gaps == SHORT_GAPS).then_some(now)
    }

    #[inline(always)]
    fn end_call(&mut self, now: impl FnOnce() -> Time) {
        self.calls = (self.calls + 1) % STRIDE;
        if self.calls == 0 {
            self.gap_began = now();
        }
    }
}

per_thread! {
    static TEMPO: Cell<Tempo> = Cell::new(Tempo::FRESH);
}

/// Makes one call. Now and then, in a tight loop, it is given the time.
#[inline(always)]
pub(crate) fn timed<R>(clock: &Clock, call: impl FnOnce(Option<Time>) -> R) -> R {
    let (mut tempo, now) =
        (TEMPO.try_with(Cell::get).unwrap_or(Tempo::FRESH), || clock.roughly_now());
    let result = call(tempo.begin_call(now).filter(|_| !clock.is_manual()));
    tempo.end_call(now);
    _ = TEMPO.try_with(|last| last.set(tempo));
    result
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// How many of 160 slow calls, so far apart, are told that they are in a loop.
    fn sightings(gap: impl Fn(u32) -> u64) -> usize {
        let (mut tempo, mut now) = (Tempo::FRESH, Time::ZERO);
        let is_seen = |&call: &u32| {
            now = now + Duration::from_nanos(gap(call));
            let seen = tempo.begin_call(|| now);
            now = now + Duration::from_micros(5);
            tempo.end_call(|| now);
            seen.is_some()
        };
        (0..160).filter(is_seen).count()
    }

    #[test]
    fn only_a_long_run_of_short_gaps_is_a_tight_loop() {
        assert_eq!(sightings(|_| SHORT_GAP - 1), 6);
        assert_eq!(sightings(|_| SHORT_GAP), 0);
        assert_eq!(sightings(|call| if call % 64 == 0 { SHORT_GAP } else { 0 }), 0);
    }
}
