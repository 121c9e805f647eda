//! Tests the controller against a simulated pool, with seeded workloads and noise.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::*;

/// A kind of task, which takes `seconds` until more than `best` run at once.
#[derive(Clone, Copy, Debug)]
struct Workload {
    seconds: f64,
    best: usize,
    limit: Limit,
    /// Task lengths vary by up to this share either way.
    spread: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    /// Two cores, whose use is reported.
    Cores,
    /// Permits, or cores on a system that reports nothing.
    Hidden,
    /// A service whose latency grows with the square of its load.
    Collapse,
}

impl Workload {
    /// How fast each of `running` tasks advances.
    fn speed(self, running: usize) -> f64 {
        let share = (self.best as f64 / running as f64).min(1.0);
        if self.limit == Limit::Collapse { share * share } else { share }
    }

    fn random(random: &mut fastrand::Rng) -> Self {
        let limit = [Limit::Cores, Limit::Hidden, Limit::Collapse][random.usize(0..3)];
        let best = 2f64.powf(1.0 + 5.0 * random.f64()) as usize;
        Self { seconds: 0.004 * 5f64.powf(random.f64()), best, limit, spread: 0.5 * random.f64() }
    }
}

struct Pool {
    sizer: Sizer,
    random: fastrand::Rng,
    now: Instant,
    finished: u64,
    /// Running tasks all advance alike, so each is the total advance at which it ends.
    running: BinaryHeap<Reverse<u64>>,
    advance: f64,
}

impl Pool {
    fn new(seed: u64) -> Self {
        let (sizer, random) = (Sizer::new(1, 256, 0), fastrand::Rng::with_seed(seed));
        Self {
            sizer,
            random,
            now: Instant::now(),
            finished: 0,
            running: BinaryHeap::new(),
            advance: 0.0,
        }
    }

    fn noise(&mut self, spread: f64) -> f64 {
        1.0 + spread * (2.0 * self.random.f64() - 1.0)
    }

    /// Runs under a standing backlog. Returns the share of the best throughput, and the mean and
    /// 90th percentile of the threads.
    fn run(&mut self, work: Workload, seconds: f64) -> (f64, f64, usize) {
        let (end, finished) = (self.now + Duration::from_secs_f64(seconds), self.finished);
        let mut targets = Vec::new();
        while self.now < end {
            let tick =
                self.sizer.next_sample_in().unwrap_or(BUSY_TICK).mul_f64(1.05 * self.noise(0.05));
            let machine = self.noise(0.15);
            self.work_for(work, tick.as_secs_f64() * machine);
            self.now += tick;
            let blocked = tick.mul_f64((work.best as f64 / 2.0 - 1.0) * self.noise(0.3));
            let cpu =
                (work.limit == Limit::Cores).then_some(CpuUse { cores: 2, running: tick, blocked });
            let cpu = cpu
                .or(Some(CpuUse { cores: 2, running: Duration::ZERO, blocked: tick }))
                .filter(|_| work.limit != Limit::Hidden);
            self.sizer.observe(Sample { cpu, ..self.sample(self.running.len(), true) });
            targets.push(self.sizer.target());
        }
        let share = (self.finished - finished) as f64 / (seconds * work.best as f64 / work.seconds);
        targets.sort_unstable();
        (
            share,
            targets.iter().sum::<usize>() as f64 / targets.len() as f64,
            targets[targets.len() * 9 / 10],
        )
    }

    fn work_for(&mut self, work: Workload, mut seconds: f64) {
        loop {
            while self.running.len() < self.sizer.target() {
                let length = work.seconds * self.noise(work.spread);
                self.running.push(Reverse(((self.advance + length) * 1e9) as u64));
            }
            let speed = work.speed(self.running.len());
            let until_next = (self.running.peek().unwrap().0 as f64 / 1e9 - self.advance) / speed;
            self.advance += until_next.min(seconds) * speed;
            if until_next > seconds {
                return;
            }
            seconds -= until_next;
            self.running.pop();
            self.finished += 1;
        }
    }

    fn sample(&self, busy: usize, pressed: bool) -> Sample {
        Sample { at: self.now, finished: self.finished, busy, pressed, cpu: None }
    }

    /// Lets `ticks` samples go by in which no task ends.
    fn stand_still(&mut self, ticks: u32, sample: impl Fn(&Self) -> Sample) {
        for _ in 0..ticks {
            self.now += self.sizer.next_sample_in().unwrap_or(BUSY_TICK);
            self.sizer.observe(sample(self));
        }
    }

    /// Gives the controller 3 s, and then checks the next `seconds`.
    fn settles(&mut self, work: Workload, seconds: f64) -> Result<(), String> {
        self.run(work, 3.0);
        let (share, mean, usual) = self.run(work, seconds);
        let allowed = 1.5 * work.best as f64 + 1.0;
        let good = share >= 0.9 && mean <= allowed && usual as f64 <= allowed;
        good.then_some(()).ok_or_else(|| {
            format!("{share:.2} of the best, on {mean:.1} threads and up to {usual}: {work:?}")
        })
    }
}

const MIXED: Workload = Workload { seconds: 0.01, best: 20, limit: Limit::Cores, spread: 0.05 };
const COMPUTE: Workload = Workload { seconds: 0.001, best: 2, ..MIXED };

#[test]
fn it_settles_in_three_seconds_and_does_not_drift_in_a_minute() {
    let permits = Workload { seconds: 0.005, best: 8, limit: Limit::Hidden, ..MIXED };
    let service = Workload { best: 16, limit: Limit::Collapse, ..MIXED };
    for (seed, work) in (0..).zip([MIXED, COMPUTE, permits, service]) {
        Pool::new(seed).settles(work, 60.0).unwrap();
    }
}

#[test]
fn it_settles_on_workloads_of_every_length_size_and_limit() {
    let miss = |seed| {
        let mut pool = Pool::new(seed);
        let work = Workload::random(&mut pool.random);
        pool.settles(work, 5.0).err()
    };
    // The controller decides on noisy evidence, so it is held to a rate: 49 workloads in 50.
    let misses: Vec<_> = (0..100).filter_map(miss).collect();
    assert!(misses.len() <= 2, "{misses:#?}");
}

#[test]
fn it_follows_a_change_with_or_without_cpu_times() {
    for (seed, limit) in (0..8).zip([Limit::Cores, Limit::Hidden].into_iter().cycle()) {
        let mut pool = Pool::new(seed);
        for work in [MIXED, COMPUTE, MIXED, COMPUTE] {
            pool.settles(Workload { limit, ..work }, 2.0).unwrap();
        }
    }
}

#[test]
fn it_grows_to_max_while_nothing_finishes_unless_the_cores_are_full() {
    let mut pool = Pool::new(0);
    pool.stand_still(100, |pool| pool.sample(pool.sizer.target(), true));
    assert_eq!(pool.sizer.target(), 256);
    let (mut pool, cpu) =
        (Pool::new(0), Some(CpuUse { cores: 2, running: BUSY_TICK, blocked: Duration::ZERO }));
    pool.stand_still(1_000, |pool| Sample { cpu, ..pool.sample(pool.sizer.target(), true) });
    assert_eq!(pool.sizer.target(), 3);
}

#[test]
fn it_shrinks_with_the_load_and_then_wants_no_samples() {
    let mut pool = Pool::new(0);
    pool.run(MIXED, 3.0);
    pool.stand_still(5, |pool| pool.sample(4, false));
    assert!(pool.sizer.target() >= 16);
    pool.stand_still(10, |pool| pool.sample(4, false));
    assert_eq!(pool.sizer.target(), 6);
    pool.stand_still(25, |pool| pool.sample(0, false));
    assert_eq!((pool.sizer.target(), pool.sizer.next_sample_in()), (1, None));
}

/// Each change as `sample:size`, when throughput is exactly `per_tick`.
fn course(
    sizer: &mut Sizer,
    ticks: u32,
    cpu: Option<CpuUse>,
    per_tick: impl Fn(u32, f64) -> f64,
) -> String {
    let (origin, mut finished, mut changes) = (Instant::now(), 0.0, Vec::new());
    for tick in 0..ticks {
        let busy = sizer.target();
        finished += per_tick(tick, busy as f64);
        sizer.observe(Sample {
            at: origin + BUSY_TICK * tick,
            finished: finished as u64,
            busy,
            pressed: true,
            cpu,
        });
        changes.extend((sizer.target() != busy).then(|| format!("{tick}:{}", sizer.target())));
    }
    changes.join(" ")
}

#[test]
fn without_noise_its_course_is_as_designed() {
    let fresh = || Sizer::new(1, 256, 0);
    // It doubles past the knee, steps back to it, and then probes each way in turn.
    assert_eq!(
        course(&mut fresh(), 260, None, |_, threads| 4.0 * threads.min(22.0)),
        "5:2 10:4 15:8 20:16 25:32 30:22 37:27 50:22 91:18 96:22 137:24 158:22 199:18 204:22 245:27 253:22"
    );
    // When the knee falls, the steps down lengthen. When it rises again, so do those up.
    let knee = |tick| if (50..200).contains(&tick) { 5.0 } else { 40.0 };
    assert_eq!(
        course(&mut fresh(), 300, None, |tick, threads| 4.0 * threads.min(knee(tick))),
        "5:2 10:4 15:8 20:16 25:32 30:64 39:32 46:40 51:32 93:26 110:17 116:9 121:5 126:3 131:5 138:6 159:5 200:4 205:5 246:6 251:9 256:18 261:36 266:72 275:36 282:45 295:40"
    );
    // Slow tasks take longer to judge, but are no stall.
    assert_eq!(
        course(&mut fresh(), 900, None, |_, threads| 0.12 * threads.min(6.0)),
        "24:2 66:4 91:8 147:4 180:5 242:4 385:3 430:4 572:5 623:7 722:5 750:6 814:5"
    );
    // Far above the ceiling, it goes straight there.
    let cpu = Some(CpuUse { cores: 2, running: BUSY_TICK, blocked: BUSY_TICK * 4 });
    assert_eq!(
        [16, 17].map(|threads| course(&mut Sizer::new(1, 256, threads), 3, cpu, |_, _| 9.0)),
        ["", "0:12"]
    );
}

#[test]
fn after_a_calm_it_doubles_again() {
    let mut pool = Pool::new(0);
    pool.run(MIXED, 3.0);
    pool.stand_still(25, |pool| pool.sample(0, false));
    assert_eq!(
        course(&mut pool.sizer, 21, None, |_, threads| 4.0 * threads),
        "5:2 10:4 15:8 20:16"
    );
}

#[test]
fn a_pause_between_slow_tasks_is_no_stall_until_it_is_six_times_the_usual() {
    let mut pool = Pool::new(0);
    pool.sizer.gap = 5 * BUSY_TICK;
    let after =
        |ticks| (pool.stand_still(ticks, |pool| pool.sample(1, true)), pool.sizer.target()).1;
    assert_eq!([30, 1].map(after), [1, 2]);
}

#[test]
fn it_gives_up_even_a_second_thread_that_adds_nothing() {
    let mut sizer = Sizer::new(1, 2, 2);
    assert!(course(&mut sizer, 60, None, |_, _| 9.0).ends_with(":1"));
}

#[test]
fn it_stops_doubling_when_the_gain_is_only_just_enough() {
    let changes =
        course(&mut Sizer::new(1, 256, 8), 11, None, |_, threads| 400.0 * threads.powf(0.7));
    assert_eq!(changes, "5:16 10:13");
}
