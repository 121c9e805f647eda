//! How much a pipeline may have in flight, and how much a worker takes on at a time.

use std::ops::{Add, Sub};
use std::time::Duration;

/// Items that take this long, over all stages, get the narrowest window. Quicker ones get twice that time's worth.
const SLOW_ITEM: Duration = Duration::from_millis(1);
const WIDEST: usize = 4_096;
/// How long a worker serves a pipeline between looks at who else is waiting.
pub(crate) const SLICE: Duration = Duration::from_micros(100);
/// How long a worker stays with one stage. Changing costs it some microseconds in cache misses.
pub(crate) const BATCH: Duration = Duration::from_micros(500);
/// Leaves the widest window two batches for each of two workers.
const LARGEST_BATCH: usize = 1_024;
/// The most calls between two readings of the clock.
const LONGEST_STRIDE: usize = 16;

/// A map's default window, and a pipeline's while its items are slow.
pub(crate) fn narrowest(max_threads: usize) -> usize {
    max_threads.saturating_mul(2).min(256)
}

/// Some items, and the sum of their sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load {
    pub items: u64,
    pub size: u128,
}

impl Load {
    #[inline]
    pub fn of_item(size: usize) -> Self {
        Self { items: 1, size: size as u128 }
    }
}

impl Add for Load {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { items: self.items + other.items, size: self.size + other.size }
    }
}

impl Sub for Load {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { items: self.items - other.items, size: self.size - other.size }
    }
}

/// The limits, and what had left the last stage, at one moment. An old one errs on the safe side.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Room {
    limit: Load,
    left: Load,
}

impl Room {
    /// Whether an item of this size may follow all that has been `sent`.
    #[inline]
    pub fn fits(&self, sent: Load, size: usize) -> bool {
        let in_flight = sent - self.left;
        self.has_place(sent)
            && (in_flight.items == 0 || in_flight.size + size as u128 <= self.limit.size)
    }

    /// Whether the window has room for another item.
    #[inline]
    pub fn has_place(&self, sent: Load) -> bool {
        sent.items - self.left.items < self.limit.items
    }
}

/// How many calls of a stage a worker takes on at once, and makes between readings of the clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Portion {
    pub calls: usize,
    pub stride: usize,
}

pub(crate) struct Window {
    chosen: Option<usize>,
    narrowest: usize,
    budget: Option<usize>,
    /// What a call of each stage has lately taken.
    costs: Vec<Option<Duration>>,
    left: Load,
}

impl Window {
    pub fn new(chosen: Option<usize>, budget: Option<usize>, stages: usize, max: usize) -> Self {
        let costs = vec![None; stages];
        Self { chosen, narrowest: narrowest(max), budget, costs, left: Load::default() }
    }

    /// Counts items out of the last stage.
    pub fn release(&mut self, load: Load) {
        self.left = self.left + load;
    }

    pub fn is_empty(&self, sent: Load) -> bool {
        sent == self.left
    }

    pub fn record(&mut self, stage: usize, calls: u32, time: Duration) {
        let Some(sample) = time.checked_div(calls) else { return };
        let cost = &mut self.costs[stage];
        *cost = Some((cost.unwrap_or(sample) + sample) / 2);
    }

    /// An item counts as slow until every stage has been timed.
    fn item_cost(&self) -> Duration {
        self.costs.iter().copied().sum::<Option<Duration>>().unwrap_or(SLOW_ITEM)
    }

    pub fn room(&self) -> Room {
        let widened = || match self.item_cost() {
            cost if cost < SLOW_ITEM => fitting(cost, 2 * SLOW_ITEM * self.narrowest as u32),
            _ => 0,
        };
        let items = self.chosen.unwrap_or_else(|| widened().clamp(self.narrowest, WIDEST));
        let size = self.budget.map_or(u128::MAX, |budget| budget as u128);
        Room { limit: Load { items: items as u64, size }, left: self.left }
    }

    /// Whether there is enough room to be worth waking the reader for, while every worker has work.
    pub fn has_ample_room(&self, sent: Load) -> bool {
        let (Room { limit, .. }, in_flight) = (self.room(), sent - self.left);
        self.item_cost() >= SLOW_ITEM
            || in_flight.items <= limit.items / 2 && in_flight.size <= limit.size / 2
    }

    pub fn portion(&self, stage: usize) -> Portion {
        let cost = self.costs[stage].unwrap_or(SLOW_ITEM);
        Portion {
            calls: fitting(cost, BATCH).clamp(1, LARGEST_BATCH),
            stride: fitting(cost, SLICE / 10).clamp(1, LONGEST_STRIDE),
        }
    }
}

/// How many times `cost` fits into `time`.
fn fitting(cost: Duration, time: Duration) -> usize {
    time.div_duration_f32(cost) as usize
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    fn width_after(costs: &[Duration]) -> u64 {
        let mut window = Window::new(None, None, 2, 2);
        costs.iter().enumerate().for_each(|(stage, &cost)| window.record(stage, 1, cost));
        window.room().limit.items
    }

    #[test]
    fn the_window_widens_only_when_every_stage_is_known_to_be_quick() {
        let micros = Duration::from_micros;
        assert_eq!(width_after(&[micros(1)]), 4);
        assert_eq!(width_after(&[micros(500), micros(500)]), 4);
        assert_eq!(width_after(&[micros(20), micros(10)]), 266);
        assert_eq!(width_after(&[Duration::ZERO; 2]), 4_096);
    }

    #[test]
    fn an_item_over_the_budget_fits_only_alone() {
        let mut window = Window::new(None, Some(10), 1, 2);
        let sent = Load::of_item(6);
        assert!(window.room().fits(sent, 4) && !window.room().fits(sent, 5));
        window.release(sent);
        assert!(window.room().fits(sent, usize::MAX));
        assert!(!window.room().fits(sent + Load::of_item(usize::MAX), 0));
    }

    #[test]
    fn room_is_ample_at_half_of_both_limits_or_when_items_are_slow() {
        let (mut window, left) = (Window::new(Some(8), Some(100), 1, 2), Load::of_item(500));
        window.record(0, 1, SLOW_ITEM / 100);
        window.release(left);
        let is_ample = |(items, size)| window.has_ample_room(left + Load { items, size });
        assert_eq!([(4, 50), (5, 50), (4, 51)].map(is_ample), [true, false, false]);
        window.record(0, 1, SLOW_ITEM * 100);
        assert!(window.has_ample_room(left + Load { items: 8, size: 100 }));
    }

    #[test]
    fn a_portion_follows_the_recent_cost_of_its_stage() {
        let mut window = Window::new(None, None, 3, 2);
        [2, 6].into_iter().for_each(|micros| window.record(0, 1, Duration::from_micros(micros)));
        window.record(1, 1, Duration::ZERO);
        let portions = [0, 1, 2].map(|stage| window.portion(stage)).map(|it| (it.calls, it.stride));
        assert_eq!(portions, [(125, 2), (LARGEST_BATCH, LONGEST_STRIDE), (1, 1)]);
    }
}
