//! Shuttle runs the whole pool under random and priority-based schedules, with random settings and
//! calls: timers, resizing, shedding, permits, lanes, nesting, dependants, tokens, failing spawns
//! and each kind of shutdown.
//!
//! A failure prints a schedule that replays it. `SHUTTLE_ROUNDS` sets how many are tried.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler};
use shuttle::thread;

use super::on_manual_clock;
use crate::testing::ManualClock;
use crate::*;

const TICK: Duration = Duration::from_millis(200);
const MAX: usize = 3;
const SEQUENCES: usize = 3;

pub(super) fn below(limit: usize) -> usize {
    thread_rng().gen_range(0..limit)
}

pub(super) fn one_of<T: Copy>(choices: &[T]) -> T {
    choices[below(choices.len())]
}

pub(super) fn randomise(config: &mut Config) {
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

/// Keeps the limits that make a lane a sequence, since `task` checks those.
fn randomise_lane(config: &mut LaneConfig) {
    use Overflow::*;
    config.weight = one_of(&[1, 3]);
    config.reserved_threads = one_of(&[0, 0, 1]);
    config.queue_capacity = one_of(&[None, Some(0), Some(1), Some(usize::MAX)]);
    config.overflow = one_of(&[None, Some(Block), Some(CallerRuns), Some(DiscardOldest)]);
    if config.max_active_per_key.is_some() {
        config.max_active = one_of(&[None, Some(1), Some(2)]);
        config.queue_capacity_per_key = one_of(&[None, Some(0), Some(1)]);
    }
}

/// A sequence, and a lane of two more.
#[derive(Clone)]
struct Lanes {
    plain: Lane,
    keyed: KeyedLane<usize>,
}

impl Lanes {
    fn new(pool: &PoolHandle) -> Self {
        let plain = pool.lane("plain").max_active(1).build().unwrap();
        let keyed = pool.lane("keyed").max_active_per_key(1).build_keyed().unwrap();
        let lanes = Self { plain, keyed };
        lanes.randomise();
        lanes
    }

    /// A reserve may be refused.
    fn randomise(&self) {
        _ = (self.plain.reconfigure(randomise_lane), self.keyed.reconfigure(randomise_lane));
    }

    fn task(&self, sequence: usize) -> TaskBuilder<'_> {
        if sequence == 0 { self.plain.task() } else { self.keyed.key(sequence) }
    }

    fn operate(&self) {
        match below(6) {
            0 => (self.plain.pause(), thread::yield_now(), self.plain.resume()).2,
            1 => (self.keyed.pause(), thread::yield_now(), self.keyed.resume()).2,
            2 => self.keyed.cancel_all(),
            3 => self.plain.wait_idle(),
            4 => self.keyed.wait_idle(),
            _ => self.randomise(),
        }
    }
}

/// What the owner does while the clients are at work.
#[derive(Clone, Copy, Default, PartialEq)]
enum Ending {
    #[default]
    StayOpen,
    WindDown,
    Shutdown,
    Stop,
}

/// Every closure is made once and dropped once, whether or not it ran.
#[derive(Default)]
struct Ledger {
    alive: AtomicUsize,
    ran: AtomicUsize,
    in_sequence: [AtomicUsize; SEQUENCES],
    ending: Ending,
    /// The parent of every task's token.
    token: CancelToken,
    /// A second pool, for inputs.
    abroad: Option<PoolHandle>,
}

struct Capture(Arc<Ledger>);

impl Drop for Capture {
    fn drop(&mut self) {
        self.0.alive.fetch_sub(1, Relaxed);
    }
}

fn task(ledger: &Arc<Ledger>, sequence: Option<usize>) -> impl Fn() + Send + Sync + use<> {
    ledger.alive.fetch_add(1, Relaxed);
    let capture = Capture(ledger.clone());
    move || {
        capture.0.ran.fetch_add(1, Relaxed);
        let running = sequence.map(|sequence| &capture.0.in_sequence[sequence]);
        let overlaps = running.is_some_and(|running| running.fetch_add(1, Relaxed) > 0);
        assert!(!overlaps, "two tasks of a sequence ran at once");
        thread::yield_now();
        running.inspect(|running| _ = running.fetch_sub(1, Relaxed));
    }
}

/// A task that may already have ended, or be a dependant itself.
fn input(pool: &PoolHandle, clock: &ManualClock, ledger: &Arc<Ledger>) -> Option<TaskHandle<()>> {
    let input = match (below(5), &ledger.abroad) {
        (0 | 1, Some(abroad)) => abroad.submit(thread::yield_now).ok()?,
        (2, _) => pool.schedule(TICK, task(ledger, None)).ok().inspect(|_| clock.jump(TICK))?,
        _ => pool.submit(task(ledger, None)).ok()?,
    };
    Some(match below(6) {
        0 => input.then_submit(drop),
        1 => input.on_result(drop),
        2 => input.cancel_on_drop(),
        _ => input,
    })
}

/// A dependant of up to two inputs, one of which may be cancelled under it.
fn dependant(
    pool: &PoolHandle,
    options: TaskBuilder<'_>,
    clock: &ManualClock,
    ledger: &Arc<Ledger>,
    work: impl Fn() + Send + 'static,
) -> TaskHandle<()> {
    let inputs = (0..below(3)).filter_map(|_| input(pool, clock, ledger));
    let inputs: Vec<_> = inputs.map(TaskHandle::shared).collect();
    let (seen, victim) = (inputs.clone(), inputs.first().filter(|_| below(3) == 0).cloned());
    let dependant = options.after(inputs).submit(move |_| {
        assert!(seen.iter().all(|input| input.is_finished() && input.join().is_ok()));
        work();
    });
    victim.inspect(|input| _ = input.cancel());
    dependant
}

/// A task that submits and joins more work, which only a full shutdown may refuse to a worker.
fn follow_up(pool: &PoolHandle, ledger: &Arc<Ledger>) -> impl FnOnce() + Send + use<> {
    let (pool, ledger) = (pool.clone(), ledger.clone());
    move || {
        let is_welcome = PoolHandle::current().is_some()
            && matches!(ledger.ending, Ending::StayOpen | Ending::WindDown);
        let refusal = match pool.task().cancel_with(&CancelToken::current()).submit(|| ()) {
            Ok(child) if below(2) == 0 => child.on_result(drop).join().err().map(|it| it.kind()),
            Ok(child) => return drop(child.then_submit(drop)),
            Err(rejected) => Some(rejected.kind()),
        };
        assert!(!is_welcome || refusal != Some(ErrorKind::ShutDown));
    }
}

fn act(pool: &PoolHandle, lanes: Option<&Lanes>, clock: &ManualClock, ledger: &Arc<Ledger>) {
    let route = |odds| lanes.filter(|_| below(odds) > 0).map(|lanes| (lanes, below(SEQUENCES)));
    let (lane, childs_lane) = (route(4), route(3));
    let sequence = lane.map(|(_, sequence)| sequence);
    let options = lane.map_or_else(|| pool.task(), |(lanes, sequence)| lanes.task(sequence));
    let options = match below(4) {
        0 => options.priority(one_of(&[-1, 1])),
        1 => options.start_within(TICK),
        _ => options,
    };
    let token = (below(4) == 0).then(|| ledger.token.child());
    let options = token.iter().fold(options, TaskBuilder::cancel_with);
    let was_revoked = token.as_ref().is_some_and(CancelToken::is_cancelled);
    let handle = match below(if lanes.is_some() { 21 } else { 18 }) {
        0 | 1 if lane.is_some() => return drop(options.execute(task(ledger, sequence))),
        0 | 1 => return drop(pool.execute(task(ledger, sequence))),
        2 => return clock.jump(TICK),
        // Only a reserve can make these settings invalid.
        3 => {
            return pool
                .reconfigure(randomise)
                .unwrap_or_else(|error| assert!(error.to_string().contains("reserve"), "{error}"));
        }
        4 => return drop(pool.prestart_core_thread()),
        5 => return drop(shuttle::future::block_on(options.run(task(ledger, sequence)))),
        6 => {
            return drop(
                options
                    .scope(|scope| (0..2).for_each(|_| drop(scope.submit(task(ledger, sequence))))),
            );
        }
        7 => {
            let Ok(series) = options.fixed_rate(TICK).start(task(ledger, sequence)) else { return };
            clock.jump(TICK);
            series.cancel();
            series.join();
            return;
        }
        8 => shuttle::future::block_on(options.reserve())
            .ok()
            .map(|permit| permit.submit(task(ledger, sequence))),
        9 => options.schedule(TICK, task(ledger, sequence)).ok().inspect(|_| clock.jump(TICK)),
        10 => {
            // A wait goes only to the plain lane or from the pool's own, so none can form a cycle.
            let childs_lane = childs_lane.filter(|&(_, childs)| lane.is_none() || childs == 0);
            let child = task(ledger, childs_lane.map(|(_, sequence)| sequence));
            let childs_lane = childs_lane.map(|(lanes, sequence)| (lanes.clone(), sequence));
            let (parent, home, is_scoped) = (task(ledger, sequence), pool.clone(), below(2) == 0);
            let nest = move || {
                parent();
                let options =
                    childs_lane.as_ref().map_or_else(|| home.task(), |it| it.0.task(it.1));
                if is_scoped {
                    drop(options.scope(|scope| drop(scope.submit(child))));
                } else {
                    drop(options.submit(child).map(TaskHandle::join));
                }
            };
            options.submit(nest).ok()
        }
        12..=14 => Some(dependant(pool, options, clock, ledger, task(ledger, sequence))),
        15 => {
            // A worker joins it, and so runs it and its inputs.
            let dependant = dependant(pool, options, clock, ledger, task(ledger, sequence));
            return drop(pool.submit(|| drop(dependant.join())).map(TaskHandle::join));
        }
        16 => return drop(pool.submit(follow_up(pool, ledger)).map(TaskHandle::join)),
        17 => return ledger.token.cancel(),
        18 | 19 => return lanes.into_iter().for_each(Lanes::operate),
        20 => {
            // A lane that goes while it is paused and has a task.
            let brief = pool.lane("brief").build().unwrap();
            brief.pause();
            token
                .iter()
                .fold(brief.task(), TaskBuilder::cancel_with)
                .try_submit(task(ledger, None))
                .ok()
        }
        _ => options.submit(task(ledger, sequence)).ok(),
    };
    let Some(handle) = handle else { return };
    let prevented = below(3) == 0 && handle.cancel() == Cancel::Prevented;
    token.iter().filter(|_| below(3) == 0).for_each(CancelToken::cancel);
    let outcome = handle.join();
    assert!(!was_revoked || outcome.is_err(), "a task ran under a cancelled token");
    let is_cancelled = outcome.is_err_and(|error| error.kind() == ErrorKind::Cancelled);
    let is_revoked = token.is_some_and(|token| token.is_cancelled());
    // `cancel_all` reaches only the keyed lane.
    assert!(is_cancelled == prevented || is_cancelled && (is_revoked || sequence > Some(0)));
}

fn scenario() {
    use Ending::*;
    let ending = one_of(&[StayOpen, StayOpen, WindDown, Shutdown, Stop]);
    let other = (below(3) == 0).then(|| on_manual_clock(ThreadPool::builder().threads(1)).0);
    let abroad = other.as_ref().map(|other| other.handle());
    let ledger = Arc::new(Ledger { ending, abroad, ..Ledger::default() });
    let (mut config, flaky) = (Config::default(), below(3) == 0);
    randomise(&mut config);
    let spawner = move |thread: thread::Builder, work| {
        if flaky && below(2) == 0 {
            Err(std::io::Error::other("no thread"))
        } else {
            thread.spawn(work)
        }
    };
    let (pool, clock) = on_manual_clock(ThreadPool::builder().config(config).spawner(spawner));
    // A pool that has lanes takes other paths, so half of the rounds have none.
    let lanes = (below(2) == 0).then(|| Lanes::new(&pool));
    let clients = [(); 3].map(|()| {
        // One client may outlive the lanes, and see the pool go back to its own queue.
        let lanes = lanes.clone().filter(|_| below(5) > 0);
        let (pool, clock, ledger) = (pool.handle(), clock.clone(), ledger.clone());
        thread::spawn(move || (0..3).for_each(|_| act(&pool, lanes.as_ref(), &clock, &ledger)))
    });
    let lanes = lanes.filter(|_| below(2) == 0);
    (0..below(one_of(&[30, 300]))).for_each(|_| thread::yield_now());
    match ending {
        StayOpen => {}
        WindDown => pool.wind_down(),
        Shutdown => pool.shutdown(),
        Stop => drop(pool.shutdown_now()),
    }
    clients.into_iter().for_each(|client| client.join().unwrap());
    assert!(ending == StayOpen || pool.await_termination(Duration::MAX));
    pool.wait_idle();
    let handle = pool.handle();
    pool.close();
    other.into_iter().for_each(ThreadPool::close);

    for stats in lanes.iter().flat_map(|lanes| [lanes.plain.stats(), lanes.keyed.stats()]) {
        let unrun = stats.cancelled + stats.discarded + stats.expired + stats.shed + stats.drained;
        assert_eq!(stats.accepted, stats.completed + unrun, "{stats:?}");
        assert_eq!([stats.active, stats.queued, stats.waiting, stats.keys], [0; 4], "{stats:?}");
    }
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

pub(super) fn explore<S: Scheduler + 'static>(scenario: fn(), scheduler: impl FnOnce(usize) -> S) {
    let rounds = std::env::var("SHUTTLE_ROUNDS").map_or(5_000, |rounds| rounds.parse().unwrap());
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 18;
    config.silence_warnings = true;
    shuttle::Runner::new(scheduler(rounds), config).run(scenario);
}

#[test]
fn under_random_schedules() {
    explore(scenario, |rounds| RandomScheduler::new_from_seed(1, rounds));
}

#[test]
fn under_priority_schedules() {
    explore(scenario, |rounds| PctScheduler::new_from_seed(2, 4, rounds));
}
