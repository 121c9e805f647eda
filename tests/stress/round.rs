//! One pool's life: random settings, a wave of calls, and one of the ways to close.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use fastrand::Rng;
use futures::executor::block_on;
use shiftwork::*;

use crate::lanes::Target;
use crate::ledger::{Alive, Ledger};
use crate::settings::{MOST_THREADS, Weather, moment, valid_config};
use crate::support::{assert_balanced, boom, eventually};
use crate::{calls, progress};

const MOST_CALLERS: usize = 5;

pub fn run(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let weather = Weather::random(&mut rng);
    let round = Round::new(&mut rng, weather);
    // Alone, so that any call gets to be a pool's first.
    calls::from_outside(&round.pool, &round.ledger, &mut rng);
    round.wave(&mut rng);
    if !weather.shuts_down && !weather.spawns_fail && rng.bool() {
        round.rest();
        progress::check(&round.pool, &round.ledger);
        round.wave(&mut rng);
    }
    round.close(&mut rng);
}

#[derive(Default)]
struct Counts {
    threads: Arc<AtomicUsize>,
    started: AtomicUsize,
    stopped: AtomicUsize,
    in_task: AtomicUsize,
    terminated: AtomicUsize,
}

pub struct Round {
    pool: ThreadPool,
    pub ledger: Arc<Ledger>,
    counts: Arc<Counts>,
}

/// The most threads and queued tasks that the guarantees allow.
fn limits(config: &Config, weather: Weather) -> (usize, usize) {
    if weather.reconfigures {
        // Some settings have no bound, and lowering the capacity drops nothing.
        return (MOST_THREADS, usize::MAX);
    }
    if weather.has_lanes {
        // The capacity bounds each lane separately.
        return (config.max_threads, usize::MAX);
    }
    // A task or permit that counted on a thread keeps its claim if that thread cannot start.
    let stranded = if weather.spawns_fail { config.max_threads } else { 0 };
    (config.max_threads, config.queue_capacity.map_or(usize::MAX, |places| places + stranded))
}

/// A coin for hooks, which lands true once in `odds` throws.
fn coin(rng: &mut Rng, odds: u8) -> impl Fn() -> bool + Send + Sync + use<> {
    let rng = Mutex::new(rng.fork());
    move || rng.lock().unwrap().u8(..odds) == 0
}

impl Round {
    pub fn new(rng: &mut Rng, weather: Weather) -> Self {
        let config = valid_config(rng);
        let (threads, queue) = limits(&config, weather);
        let (ledger, counts) = (Ledger::new(weather, threads, queue), Arc::<Counts>::default());
        let [spawn, start, stop, before, after, end] = [(); 6].map(|()| counts.clone());
        let (fails, locals) = (coin(rng, 3), ledger.locals.clone());
        let mut builder = ThreadPool::builder()
            .config(config)
            .name("stress")
            .spawner(move |thread, work| {
                if weather.spawns_fail && fails() {
                    fails().then(boom);
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                let alive = Alive::among(&spawn.threads);
                thread.spawn(move || {
                    let _alive = alive;
                    work();
                })
            })
            .on_thread_start(move || _ = start.started.fetch_add(1, SeqCst))
            .on_thread_stop(move || _ = stop.stopped.fetch_add(1, SeqCst))
            .on_terminated(move || {
                assert_eq!(end.started.load(SeqCst), end.stopped.load(SeqCst), "G17");
                assert_eq!(locals.load(SeqCst), 0, "G17, G51");
                end.terminated.fetch_add(1, SeqCst);
            });
        // Workers take a faster path when there are no task hooks.
        if rng.bool() {
            let panics = coin(rng, 20);
            builder = builder
                .before_task(move |_| {
                    before.in_task.fetch_add(1, SeqCst);
                    panics().then(boom);
                })
                .after_task(move |_| _ = after.in_task.fetch_sub(1, SeqCst));
        }
        if rng.bool() {
            let (ledger, runs) = (ledger.clone(), coin(rng, 3));
            builder = builder
                .on_discard(move |job| ledger.dispose_of(job, runs()))
                .on_panic(|panic| assert_eq!(panic.message(), Some("boom")));
        }
        if rng.bool() {
            builder = builder.on_stuck(moment(rng), |worker| assert_eq!(worker.tasks.len(), 1));
        }
        let pool = builder.build().unwrap();
        if weather.has_lanes {
            (0..rng.u8(..5)).for_each(|_| ledger.lanes.replace_one(&pool, rng));
            ledger.connections.open(&pool, &ledger.locals, rng);
        }
        Self { pool, ledger, counts }
    }

    pub fn wave(&self, rng: &mut Rng) {
        let callers: Vec<_> = (0..rng.usize(2..=MOST_CALLERS))
            .map(|_| {
                let (pool, ledger, mut rng) = (self.pool.handle(), self.ledger.clone(), rng.fork());
                thread::spawn(move || {
                    (0..rng.u8(5..40)).for_each(|_| calls::from_outside(&pool, &ledger, &mut rng));
                })
            })
            .collect();
        callers.into_iter().for_each(|caller| caller.join().unwrap());
    }

    /// Checks a pool that stays open, once its work has ended.
    pub fn rest(&self) {
        self.ledger.audit();
        self.pool.wait_idle();
        check_counters(&self.ledger, self.pool.stats());
    }

    pub fn close(self, rng: &mut Rng) {
        let Self { pool, ledger, counts } = self;
        let (mut handle, terminated) = (Some(pool.handle()), pool.terminated());
        if rng.u8(..3) == 0 {
            pool.wind_down();
        }
        let way = rng.u8(..7);
        match way {
            0 => pool.close(),
            1 => pool.close_within(moment(rng), Duration::MAX).unwrap(),
            2 => drop(pool),
            3 => drop(pool.close_within(moment(rng), moment(rng))),
            4 => {
                pool.shutdown_now().into_iter().for_each(|job| ledger.dispose_of(job, rng.bool()));
                assert!(pool.await_termination(Duration::MAX));
            }
            5 => {
                let (_, task) = ledger.task(rng, 0, None);
                drop(pool.handle().try_submit(move || {
                    // A drop does not wait while panicking, so both paths are taken.
                    let _owner = pool;
                    task()
                }));
            }
            _ => {
                drop((handle.take(), pool.detach()));
                ledger.lanes.clear();
                ledger.connections.close();
            }
        }
        if way < 2 {
            assert_eq!(counts.threads.load(SeqCst), 0, "G17: a thread outlived the close");
        }
        block_on(terminated);
        eventually(|| counts.threads.load(SeqCst) == 0);
        ledger.audit();
        assert_eq!((counts.terminated.load(SeqCst), counts.in_task.load(SeqCst)), (1, 0));
        if let Some(pool) = handle {
            assert_eq!((pool.state(), pool.stats().threads), (RunState::Terminated, 0));
            check_counters(&ledger, pool.stats());
        }
        ledger.lanes.clear();
        ledger.connections.close();
    }
}

fn check_counters(ledger: &Ledger, stats: Stats) {
    assert_balanced(stats);
    ledger.lanes.all().iter().for_each(Target::check_at_rest);
    ledger.check_limits(stats);
    assert_eq!((stats.active, stats.queued), (0, 0));
    let (runs, counted) =
        (ledger.runs.load(SeqCst), stats.completed + stats.panicked + stats.caller_runs);
    // Jobs move no counter, and a cancelled series' last run may not reach its closure.
    assert!(runs <= counted + ledger.jobs_run.load(SeqCst), "{runs} runs: {stats:?}");
    let unrecorded = ledger.series.load(SeqCst) + ledger.runners.load(SeqCst);
    assert!(counted <= runs + unrecorded, "{runs} runs: {stats:?}");
}
