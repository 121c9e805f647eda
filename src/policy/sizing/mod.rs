//! The controller behind `Growth::Adaptive`: a state machine from samples to a thread count.
//!
//! While work is waiting, it measures throughput at one size, then *probes* a larger or smaller
//! one. It keeps the larger of the two only if throughput rose with it. Steps grow while they pay,
//! and probes alternate in direction, so that noise cannot ratchet the size upwards.
//! CPU times, where there are any, only set a ceiling: they cannot see a saturated database.

mod ceiling;
mod sample;
#[cfg(test)]
mod simulation;
mod window;

use std::time::{Duration, Instant};

use ceiling::Ceiling;
pub(crate) use ceiling::CpuUse;
pub(crate) use sample::Sample;
use window::{Rate, Window};

const BUSY_TICK: Duration = Duration::from_millis(10);
const CALM_TICK: Duration = Duration::from_millis(50);
/// The time spent at a settled size between two probes.
const HOLD: Duration = Duration::from_millis(400);
/// The same, while the search is still closing in.
const SHORT_HOLD: Duration = Duration::from_millis(60);
/// With no work waiting for this long, the size falls to what was in use.
const CALM: Duration = Duration::from_millis(500);
/// With work waiting and nothing finishing for this long, the running tasks may be waiting for it.
const STALL: Duration = Duration::from_millis(100);
/// The ratio between the two sizes of a probe, by how many have paid in a row.
const STEPS: [f64; 3] = [1.25, 1.5, 2.0];
/// More threads are worth having if each 1% more of them brings this many percent more throughput.
const WORTH: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    /// No work is waiting. Holds since when, and the most threads busy in that time.
    Calm(Option<(Instant, usize)>),
    /// Measures the present size for at least this long.
    Hold(Window, Duration),
    /// Measures a new size against the rate of the one before.
    Probe(Window, Rate),
}

#[derive(Debug)]
pub(crate) struct Sizer {
    floor: usize,
    max: usize,
    target: usize,
    phase: Phase,
    direction: Direction,
    /// An index into `STEPS`.
    stride: usize,
    /// How many of the shortest upward probes have failed.
    misses: u64,
    ceiling: Ceiling,
    /// When `finished` last moved, and to what.
    progress: Option<(Instant, u64)>,
    /// The usual time between two tasks ending.
    gap: Duration,
}

impl Sizer {
    /// Starts from `threads`, within `core..=max`.
    pub fn new(core: usize, max: usize, threads: usize) -> Self {
        let floor = core.max(1);
        Self {
            floor,
            max,
            target: threads.clamp(floor, max),
            phase: Phase::Calm(None),
            direction: Direction::Up,
            stride: STEPS.len() - 1,
            misses: 0,
            ceiling: Ceiling::default(),
            progress: None,
            gap: Duration::ZERO,
        }
    }

    pub fn target(&self) -> usize {
        self.target
    }

    /// When the next sample is wanted, or `None` if not before work waits again.
    pub fn next_sample_in(&self) -> Option<Duration> {
        match self.phase {
            Phase::Calm(_) => (self.target > self.floor).then_some(CALM_TICK),
            _ => Some(BUSY_TICK),
        }
    }

    pub fn observe(&mut self, sample: Sample) {
        if !sample.pressed {
            return self.relax(sample);
        }
        if matches!(self.phase, Phase::Calm(_)) {
            (self.direction, self.progress, self.ceiling) =
                (Direction::Up, None, Ceiling::default());
            self.hold(self.target, Duration::ZERO, sample);
        }
        self.ceiling.observe(sample.cpu);
        if self.has_stalled(sample) {
            let larger = self.target.max(sample.busy).saturating_mul(2);
            return self.hold(
                larger.min(self.ceiling.get().max(self.target)),
                Duration::ZERO,
                sample,
            );
        }
        if self.target > self.ceiling.get().saturating_add(self.target / 4).max(self.floor) {
            (self.direction, self.stride) = (Direction::Down, 0);
            return self.hold(self.ceiling.get(), SHORT_HOLD, sample);
        }
        let (Phase::Hold(window, _) | Phase::Probe(window, _)) = &mut self.phase else { return };
        let Some(rate) = window.observe(sample) else { return };
        self.gap = rate.gap();
        match self.phase {
            // The short steps that follow a long hold need an exact rate to compare with.
            Phase::Hold(_, least)
                if rate.elapsed >= least && (least < HOLD || rate.is_thorough()) =>
            {
                self.probe(rate, sample)
            }
            Phase::Probe(_, before) => self.judge(before, rate, sample),
            _ => {}
        }
    }

    fn relax(&mut self, sample: Sample) {
        let (since, peak) = match self.phase {
            Phase::Calm(Some((since, peak))) => (since, peak.max(sample.busy)),
            _ => (sample.at, sample.busy),
        };
        self.phase = Phase::Calm(Some((since, peak)));
        if sample.at - since >= CALM {
            // Samples miss the highest peaks, so a pool that is in use keeps some threads in hand.
            self.target = self.target.min(peak + peak.div_ceil(2)).max(self.floor);
            (self.phase, self.stride, self.gap) =
                (Phase::Calm(None), STEPS.len() - 1, Duration::ZERO);
        }
    }

    fn has_stalled(&mut self, sample: Sample) -> bool {
        let since = self
            .progress
            .filter(|&(_, finished)| finished == sample.finished)
            .map_or(sample.at, |(since, _)| since);
        let stalled = sample.at - since >= STALL.max(self.gap * 6);
        self.progress = Some((if stalled { sample.at } else { since }, sample.finished));
        stalled
    }

    fn hold(&mut self, threads: usize, least: Duration, sample: Sample) {
        self.target = threads.clamp(self.floor, self.max);
        self.phase = Phase::Hold(Window::new(self.target, sample), least);
    }

    fn probe(&mut self, before: Rate, sample: Sample) {
        let (size, mut step) = (self.target, STEPS[self.stride]);
        if self.stride == 0 && self.direction == Direction::Up && self.misses % 2 == 1 {
            // The best size may be a narrow peak, which the usual step jumps over.
            step = step.sqrt();
        }
        let next = match self.direction {
            Direction::Up => ((size as f64 * step) as usize)
                .max(size + 1)
                .min(self.max)
                .min(self.ceiling.get())
                .max(size),
            Direction::Down => {
                ((size as f64 / step).round() as usize).min(size - 1).max(self.floor)
            }
        };
        if next == size {
            self.stride = 0;
            return self.turn_back(size, sample);
        }
        self.target = next;
        self.phase = Phase::Probe(Window::new(next, sample), before);
    }

    fn judge(&mut self, before: Rate, probe: Rate, sample: Sample) {
        let span = (probe.threads as f64 / before.threads as f64).ln();
        // Above zero if the probe's size is the better, in either direction.
        let advantage = (probe.per_second() / before.per_second()).ln() - WORTH * span;
        let doubt = probe.error().hypot(before.error());
        let more_would_help = !probe.is_thorough() && probe.error() > before.error() / 2.0;
        if advantage.abs() < 1.5 * doubt && more_would_help {
            return;
        }
        match self.direction {
            // Growth must prove itself, or noise would take the size up and up.
            Direction::Up if advantage <= doubt => return self.turn_back(before.threads, sample),
            Direction::Up if advantage < 0.45 * span + doubt.min(0.02) => {
                return self.hold_at_knee(before, probe, sample);
            }
            Direction::Down if advantage <= 0.0 && self.stride > 0 => {
                return self.hold_at_knee(probe, before, sample);
            }
            Direction::Down if advantage <= 0.0 => return self.turn_back(before.threads, sample),
            _ => {}
        }
        self.stride = (self.stride + 1).min(STEPS.len() - 1);
        self.probe(probe, sample);
    }

    /// The gain ran out between two sizes. By Little's law, it took this many threads to get it.
    fn hold_at_knee(&mut self, smaller: Rate, larger: Rate, sample: Sample) {
        let knee = smaller.threads as f64 * larger.per_second() / smaller.per_second();
        (self.direction, self.stride) = (Direction::Up, 0);
        self.hold((knee.ceil() as usize).min(larger.threads), SHORT_HOLD, sample);
    }

    /// After a long step fails, a short one the same way may yet pay. After a short one, try the other way.
    fn turn_back(&mut self, threads: usize, sample: Sample) {
        if self.stride > 0 {
            self.stride = 0;
            return self.hold(threads, SHORT_HOLD, sample);
        }
        self.misses += u64::from(self.direction == Direction::Up);
        self.direction =
            if self.direction == Direction::Up { Direction::Down } else { Direction::Up };
        self.hold(threads, HOLD, sample);
    }
}
