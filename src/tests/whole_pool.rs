//! Shuttle runs the whole pool under random and priority-based schedules, with random settings and
//! calls: timers, resizing, shedding, permits, nesting, failing spawns and both shutdowns.
//!
//! A failure prints a schedule that replays it. `SHUTTLE_ROUNDS` sets how many are tried.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler};
use shuttle::thread;

use super::on_manual_clock;
use crate::base::clock::Clock;
use crate::*;

const TICK: Duration = Duration::from_millis(200);
const MAX: usize = 3;

fn below(limit: usize) -> usize {
    thread_rng().gen_range(0..limit)
}

fn one_of<T: Copy>(choices: &[T]) -> T {
    choices[below(choices.len())]
}

fn randomise(config: &mut Config) {
    use Overflow::*;
    config.max_threads = 1 + below(MAX);
    config.core_threads = below(config.max_threads + 1);
    config.keep_alive = one_of(&[Duration::ZERO, TICK, Duration::MAX]);
    config.queue_capacity = Some(one_of(&[0, 1, 2, usize::MAX]));
    config.growth = one_of(&[Growth::QueueFirst, Growth::ThreadsFirst, Growth::Adaptive]);
    config.shed_delay = one_of(&[None, Some(Duration::ZERO)]);
    config.overflow = one_of(&[Reject, CallerRuns, Discard, DiscardOldest, Block]);
    config.wake_order = one_of(&[WakeOrder::Newest, WakeOrder::Oldest]);
}

/// Every closure is made once and dropped once, whether or not it ran.
#[derive(Default)]
struct Ledger {
    alive: AtomicUsize,
    ran: AtomicUsize,
}

struct Capture(Arc<Ledger>);

impl Drop for Capture {
    fn drop(&mut self) {
        self.0.alive.fetch_sub(1, Relaxed);
    }
}

fn task(ledger: &Arc<Ledger>) -> impl Fn() + Send + Sync + use<> {
    ledger.alive.fetch_add(1, Relaxed);
    let capture = Capture(ledger.clone());
    move || {
        capture.0.ran.fetch_add(1, Relaxed);
        thread::yield_now();
    }
}

fn act(pool: &PoolHandle, clock: &Clock, ledger: &Arc<Ledger>) {
    let options = match below(4) {
        0 => pool.task().priority(one_of(&[-1, 1])),
        1 => pool.task().start_within(TICK),
        _ => pool.task(),
    };
    let handle = match below(12) {
        0 | 1 => return drop(pool.execute(task(ledger))),
        2 => return clock.advance(TICK),
        3 => return pool.reconfigure(randomise).unwrap(),
        4 => return drop(pool.prestart_core_thread()),
        5 => return drop(shuttle::future::block_on(options.run(task(ledger)))),
        6 => {
            return drop(pool.scope(|scope| (0..2).for_each(|_| drop(scope.submit(task(ledger))))));
        }
        7 => {
            let Ok(series) = options.fixed_rate(TICK).start(task(ledger)) else { return };
            clock.advance(TICK);
            series.cancel();
            series.join();
            return;
        }
        8 => shuttle::future::block_on(options.reserve())
            .ok()
            .map(|permit| permit.submit(task(ledger))),
        9 => options.schedule(TICK, task(ledger)).ok().inspect(|_| clock.advance(TICK)),
        10 => {
            let (parent, child, home) = (task(ledger), task(ledger), pool.clone());
            options
                .submit(move || (parent(), drop(home.submit(child).map(TaskHandle::join))).1)
                .ok()
        }
        _ => options.submit(task(ledger)).ok(),
    };
    let Some(handle) = handle else { return };
    let prevented = below(3) == 0 && handle.cancel() == Cancel::Prevented;
    assert_eq!(handle.join().is_err_and(|error| error.kind() == ErrorKind::Cancelled), prevented);
}

fn scenario() {
    let (mut config, ledger, flaky) =
        (Config::default(), Arc::new(Ledger::default()), below(3) == 0);
    randomise(&mut config);
    let spawner = move |thread: thread::Builder, work| {
        if flaky && below(2) == 0 {
            Err(std::io::Error::other("no thread"))
        } else {
            thread.spawn(work)
        }
    };
    let (pool, clock) = on_manual_clock(ThreadPool::builder().config(config).spawner(spawner));
    let clients = [(); 3].map(|()| {
        let (pool, clock, ledger) = (pool.handle(), clock.clone(), ledger.clone());
        thread::spawn(move || (0..3).for_each(|_| act(&pool, &clock, &ledger)))
    });
    (0..below(30)).for_each(|_| thread::yield_now());
    match below(4) {
        0 => pool.shutdown(),
        1 => drop(pool.shutdown_now()),
        _ => {}
    }
    clients.into_iter().for_each(|client| client.join().unwrap());
    pool.wait_idle();
    let handle = pool.handle();
    pool.close();

    let stats = handle.stats();
    let unrun = stats.cancelled + stats.discarded + stats.expired + stats.shed + stats.drained;
    assert_eq!(stats.accepted, stats.completed + unrun, "{stats:?}");
    assert_eq!(
        (stats.threads, stats.active, stats.queued, ledger.alive.load(Relaxed)),
        (0, 0, 0, 0)
    );
    assert!(
        stats.largest_threads <= MAX
            && ledger.ran.load(Relaxed) as u64 <= stats.completed + stats.caller_runs
    );
}

fn explore<S: Scheduler + 'static>(scheduler: impl FnOnce(usize) -> S) {
    let rounds = std::env::var("SHUTTLE_ROUNDS").map_or(5_000, |rounds| rounds.parse().unwrap());
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 18;
    config.silence_warnings = true;
    shuttle::Runner::new(scheduler(rounds), config).run(scenario);
}

#[test]
fn under_random_schedules() {
    explore(|rounds| RandomScheduler::new_from_seed(1, rounds));
}

#[test]
fn under_priority_schedules() {
    explore(|rounds| PctScheduler::new_from_seed(2, 4, rounds));
}
