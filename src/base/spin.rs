//! Brief spinning before a sleep, kept up only while it pays.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::sync::{MODELLED, per_thread};

/// About one sleep and wake-up. Any shorter, and two sleeping partners could never find each other awake.
const LIMIT: Duration = Duration::from_micros(50);
/// The most waits that go by without a try, which bounds the waste at `LIMIT / MAX_SKIP` a wait.
const MAX_SKIP: u16 = 512;

/// One thread's record of how its recent spins went.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Record {
    skip: u16,
    penalty: u16,
}

impl Record {
    const FRESH: Self = Self { skip: 0, penalty: 0 };

    fn after_hit(self) -> Self {
        Self { skip: 0, penalty: self.penalty / 2 }
    }

    fn after_miss(self) -> Self {
        Self { skip: self.penalty, penalty: (self.penalty * 4 + 1).min(MAX_SKIP) }
    }
}

per_thread! {
    static RECORD: Cell<Record> = Cell::new(Record::FRESH);
}

/// What a spinning thread does with its core.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Core {
    Keep,
    /// Offer it first. A thread that this one has preempted would otherwise wait for the scheduler's next tick.
    Offer,
}

/// Spins until `ready`, unless that has lately been a waste on this thread. Returns whether that paid.
pub(crate) fn briefly(core: Core, ready: impl Fn() -> bool) -> bool {
    if MODELLED || ready() {
        return ready();
    }
    RECORD.with(|cell| {
        let record = cell.get();
        if let Some(skip) = record.skip.checked_sub(1) {
            cell.set(Record { skip, ..record });
            return false;
        }
        let hit = spin(core, ready);
        cell.set(if hit { record.after_hit() } else { record.after_miss() });
        hit
    })
}

/// Does nothing for a moment: some tens of nanoseconds for each of `rounds`.
pub(crate) fn pause(rounds: u32) {
    (0..rounds).for_each(|_| std::hint::spin_loop());
}

/// Whether this thread's recent spins have mostly paid. They do not when cores are short.
pub(crate) fn pays() -> bool {
    !MODELLED && RECORD.with(Cell::get).penalty <= 1
}

/// Lets other threads get on for some microseconds, on this core or another.
pub(crate) fn stand_aside() {
    let start = Instant::now();
    while !MODELLED && start.elapsed() < Duration::from_micros(6) {
        std::thread::yield_now();
    }
}

/// Runs `sleep`, and returns whether it ended too soon for any waker but one on this thread's own core.
pub(crate) fn is_instant(sleep: impl FnOnce()) -> bool {
    let start = Instant::now();
    sleep();
    !MODELLED && start.elapsed() < Duration::from_micros(10)
}

fn spin(core: Core, ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    if core == Core::Offer {
        let offered = *start.insert(Instant::now());
        std::thread::yield_now();
        if offered.elapsed() > LIMIT {
            return false;
        }
    }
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
        let record = (0..8).fold(Record::FRESH, |record, _| record.after_miss());
        assert_eq!(record.skip, MAX_SKIP);
        assert_eq!(record.after_hit().skip, 0);
    }
}
