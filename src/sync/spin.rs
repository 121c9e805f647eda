//! Brief spinning before a sleep, kept up only while it pays.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::{MODELLED, per_thread};

/// About one sleep and wake-up. Any shorter, and two sleeping partners could never find each other awake.
const LIMIT: Duration = Duration::from_micros(50);
/// The most waits that go by without a try, which bounds the waste at `LIMIT / MAX_SKIP` a wait.
const MAX_SKIP: u16 = 512;

/// How a thread's spins have lately turned out. Misses make tries rare, and a hit brings them back.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Odds {
    skip: u16,
    penalty: u16,
}

impl Odds {
    const FRESH: Self = Self { skip: 0, penalty: 0 };

    fn is_worth_a_try(&mut self) -> bool {
        let skipped = self.skip.checked_sub(1);
        self.skip = skipped.unwrap_or(0);
        skipped.is_none()
    }

    fn record(&mut self, hit: bool) {
        *self = if hit {
            Self { skip: 0, penalty: self.penalty / 2 }
        } else {
            Self { skip: self.penalty, penalty: (self.penalty * 4 + 1).min(MAX_SKIP) }
        };
    }
}

per_thread! {
    static SPINS: Cell<Odds> = Cell::new(Odds::FRESH);
}

/// Spins until `ready`, unless that has lately been a waste on this thread. Returns whether that paid.
pub(crate) fn briefly(ready: impl Fn() -> bool) -> bool {
    if MODELLED || ready() {
        return ready();
    }
    let mut odds = SPINS.with(Cell::get);
    let tries = odds.is_worth_a_try();
    let hit = tries && spin(ready);
    if tries {
        odds.record(hit);
    }
    SPINS.with(|spins| spins.set(odds));
    hit
}

fn spin(ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            std::hint::spin_loop();
            if ready() {
                return true;
            }
        }
        if start.get_or_insert_with(Instant::now).elapsed() > LIMIT {
            return false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn misses_make_spins_rare_and_a_hit_brings_them_back() {
        let mut odds = Odds::FRESH;
        (0..8).for_each(|_| odds.record(false));
        assert_eq!((0..).take_while(|_| !odds.is_worth_a_try()).count(), usize::from(MAX_SKIP));
        odds.record(false);
        odds.record(true);
        assert!(odds.is_worth_a_try());
    }
}
