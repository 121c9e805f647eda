//! Random trees of scopes, maps, batches, pipelines and follow-ups, across keys, sequences, pauses,
//! tokens, time limits and two pools. Each task checks what it sees against the plan, and against a
//! model of who is inside each lane and key.
//!
//! A seed fixes the trees, and not the threads' timing. `CROSSINGS_SEEDS=500..9000` chooses others.

mod plan;
#[path = "../support/mod.rs"]
mod support;

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use plan::{Call, Place, Planner, Shape, Share, TOKENS, Task};
use shiftwork::{
    CancelToken, ErrorKind, Executor, KeyedLane, Lane, Overflow, TaskError, TaskHandle, ThreadPool,
    interrupt,
};
use support::{assert_balanced, eventually, sized, watch_steps};

struct Lanes {
    own: Executor,
    keyed: KeyedLane<usize>,
    pair: Lane,
    sequence: Lane,
}

struct World {
    seed: u64,
    lanes: [Lanes; 2],
    tokens: Vec<CancelToken>,
    /// The tasks inside each place, in the order that they came.
    inside: Mutex<BTreeMap<Place, Vec<(ThreadId, usize)>>>,
    /// A lane that is paused, and has been idle since.
    stopped: Mutex<Option<Place>>,
    started: AtomicUsize,
    blocked: AtomicUsize,
    /// Kept here, since a pool would catch a panic.
    faults: Mutex<Vec<String>>,
}

/// What was so when a call was made.
#[derive(Clone, Default)]
struct Origin {
    whole: Option<usize>,
    was_interrupted: bool,
    /// Where order is promised: the highest id that has started. Ids rise as tasks are submitted.
    latest: Option<Arc<AtomicUsize>>,
}

#[derive(Debug, PartialEq)]
enum Failure {
    Item(usize),
    Pool(ErrorKind),
}

impl From<TaskError> for Failure {
    fn from(error: TaskError) -> Self {
        Self::Pool(error.kind())
    }
}

impl World {
    fn check(&self, holds: bool, task: &Task, fault: &str) {
        if !holds {
            let Task { id, place, fate, .. } = task;
            let fault = format!("seed {}: task {id} {fault}: {place:?}, {fate:?}", self.seed);
            eprintln!("{fault}");
            self.faults.lock().unwrap().push(fault);
        }
    }

    fn executor(&self, call: &Call) -> Executor {
        let base = call.place.map_or_else(
            || Executor::current().expect("a task makes the call"),
            |Place { pool, share, key }| match (share, &self.lanes[pool]) {
                (Share::Own, lanes) => lanes.own.clone(),
                (Share::Keyed, lanes) => lanes.keyed.key(key).executor(),
                (Share::Pair, lanes) => lanes.pair.executor(),
                (Share::Sequence, lanes) => lanes.sequence.executor(),
            },
        );
        let mut builder = base.task();
        if let Some(token) = call.token {
            builder = builder.cancel_with(&self.tokens[token]);
        }
        if let Some(limit) = call.time_limit {
            builder = builder.time_limit(limit);
        }
        builder.executor()
    }

    fn is_cancelled(&self, task: &Task) -> bool {
        task.fate.tokens.iter().any(|&token| self.tokens[token].is_cancelled())
    }

    /// G29, G30, G35 and G48.
    fn enter(&self, task: &Task, origin: &Origin) {
        let (place, mut inside) = (task.place, self.inside.lock().unwrap());
        self.check(*self.stopped.lock().unwrap() != Some(place.lane()), task, "broke a pause");
        let here = inside.entry(place).or_default();
        if place.is_sequence() {
            let is_lent =
                |&(thread, id): &_| thread == thread::current().id() && Some(id) == origin.whole;
            self.check(here.last().is_none_or(is_lent), task, "overlapped another");
            let latest = origin.latest.as_ref().map(|it| it.fetch_max(task.id, SeqCst));
            self.check(latest < Some(task.id), task, "was overtaken");
        }
        here.push((thread::current().id(), task.id));
        let in_lane = inside.iter().filter(|(other, _)| other.lane() == place.lane());
        let threads: HashSet<_> = in_lane.flat_map(|(_, it)| it).map(|it| it.0).collect();
        self.check(place.share == Share::Own || threads.len() <= 2, task, "broke a limit");
    }

    fn run(self: &Arc<Self>, task: &Task, origin: &Origin) -> usize {
        // G38 and G47.
        let must_know = origin.was_interrupted || self.is_cancelled(task);
        self.check(!must_know || interrupt::requested(), task, "started unaware");
        self.check(!task.has_run.swap(true, SeqCst), task, "ran twice");
        self.enter(task, origin);
        self.started.fetch_add(1, SeqCst);

        task.calls.iter().for_each(|call| self.call(task, call));
        if task.blocks {
            self.blocked.fetch_add(1, SeqCst);
            self.check(interrupt::sleep(Duration::MAX).is_err(), task, "woke for nothing");
            self.blocked.fetch_sub(1, SeqCst);
        } else if task.id % 4 == 0 {
            thread::yield_now();
        }

        let is_spared = task.fate.may_be_interrupted || !interrupt::requested();
        self.check(is_spared, task, "got another's interrupt");
        let mut inside = self.inside.lock().unwrap();
        inside.get_mut(&task.place).unwrap().retain(|&(_, id)| id != task.id);
        task.id
    }

    fn closure(
        self: &Arc<Self>,
        task: &Arc<Task>,
        origin: &Origin,
    ) -> impl FnOnce() -> usize + Send + use<> {
        let (world, task, origin) = (self.clone(), task.clone(), origin.clone());
        move || world.run(&task, &origin)
    }

    fn check_outcome(&self, task: &Task, outcome: Result<usize, TaskError>) {
        match outcome {
            Ok(id) => self.check(id == task.id, task, "gave another's result"),
            Err(error) => {
                let is_due = matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::InputFailed)
                    && self.is_cancelled(task);
                self.check(is_due, task, &format!("failed: {error}"));
            }
        }
    }

    /// `None` if there was no room.
    fn chain(
        self: &Arc<Self>,
        call: &Call,
        first: &Origin,
        may_wait: bool,
    ) -> Option<TaskHandle<usize>> {
        let (executor, none) = (self.executor(call), Origin::default());
        let [first, second, third] = [(0, first), (1, &none), (2, &none)]
            .map(|(index, origin)| self.closure(&call.tasks[index], origin));
        let accepted = if may_wait { executor.submit(first) } else { executor.try_submit(first) };
        let (world, task) = (self.clone(), call.tasks[1].clone());
        match accepted {
            Ok(handle) => Some(handle.then_submit(|_| second()).on_result(move |outcome| {
                world.check_outcome(&task, outcome);
                third()
            })),
            Err(refusal) => {
                let kind = TaskError::from(refusal).kind();
                self.check(kind == ErrorKind::Saturated, &task, "was refused");
                None
            }
        }
    }

    fn call(self: &Arc<Self>, caller: &Task, call: &Call) {
        let (executor, tasks) = (self.executor(call), &call.tasks);
        let was_cancelled = self.is_cancelled(&tasks[0]);
        let origin = Origin {
            whole: Some(caller.id),
            was_interrupted: interrupt::requested(),
            latest: Some(Arc::default()),
        };
        let closures = tasks.iter().map(|task| self.closure(task, &origin));
        match call.shape {
            Shape::Scope { joins_last_first } => {
                let outcome = executor.scope(|scope| {
                    let handles = Vec::from_iter(closures.map(|task| scope.submit(task)));
                    if joins_last_first {
                        for (task, handle) in tasks.iter().zip(handles).rev() {
                            self.check_outcome(task, handle.join());
                        }
                    }
                });
                self.check_outcome(&tasks[0], outcome.map(|()| tasks[0].id));
            }
            Shape::Map { window } => {
                let results = executor.map(closures, |task| task()).window(window);
                tasks.iter().zip(results).for_each(|(task, it)| self.check_outcome(task, it));
            }
            Shape::Batch => {
                let results = executor.invoke_all(closures);
                tasks.iter().zip(results).for_each(|(task, it)| self.check_outcome(task, it));
            }
            Shape::Pipeline { window, fails_at } => {
                let (origin, mut through) = (Origin { latest: None, ..origin.clone() }, Vec::new());
                let outcome = (executor.pipeline(tasks.iter().enumerate()).window(window))
                    .parallel(|(index, task)| {
                        self.run(task, &origin);
                        if Some(index) == fails_at { Err(Failure::Item(index)) } else { Ok(index) }
                    })
                    .in_order(|index| {
                        through.push(index);
                        Ok(())
                    })
                    .run();
                // G41.
                let fails_at = fails_at.filter(|&at| at < tasks.len());
                let expected = Vec::from_iter(0..fails_at.unwrap_or(tasks.len()));
                let is_right = if outcome == Err(Failure::Pool(ErrorKind::Cancelled)) {
                    self.is_cancelled(&tasks[0]) && expected.starts_with(&through)
                } else {
                    outcome.as_ref().err() == fails_at.map(Failure::Item).as_ref()
                        && through == expected
                };
                self.check(is_right, &tasks[0], &format!("passed {through:?}, then {outcome:?}"));
            }
            Shape::Chain => match self.chain(call, &Origin::default(), true) {
                Some(last) => self.check_outcome(&tasks[2], last.join()),
                None => return,
            },
        }
        self.check(!was_cancelled || !tasks[0].has_run.load(SeqCst), &tasks[0], "ran cancelled");
        self.check_all_ran(call);
    }

    fn check_all_ran(&self, call: &Call) {
        for task in &call.tasks {
            self.check(task.fate.may_be_dropped || task.has_run.load(SeqCst), task, "never ran");
        }
    }

    /// Pauses a lane, and calls `meanwhile` once it is idle.
    fn pause<R>(&self, lane: Place, meanwhile: impl FnOnce() -> R) -> R {
        macro_rules! paused {
            ($lane:expr) => {{
                $lane.pause();
                $lane.wait_idle();
                *self.stopped.lock().unwrap() = Some(lane);
                let is_empty =
                    |(place, tasks): (&Place, &Vec<_>)| place.lane() != lane || tasks.is_empty();
                assert!(self.inside.lock().unwrap().iter().all(is_empty), "{lane:?} is not idle");
                let result = meanwhile();
                thread::yield_now();
                *self.stopped.lock().unwrap() = None;
                $lane.resume();
                result
            }};
        }
        match (lane.share, &self.lanes[lane.pool]) {
            (Share::Keyed, lanes) => paused!(lanes.keyed),
            (Share::Pair, lanes) => paused!(lanes.pair),
            (_, lanes) => paused!(lanes.sequence),
        }
    }
}

/// Returns how many tasks started.
fn round(seed: u64) -> usize {
    let mut planner = Planner::new(seed);
    let pools = [(); 2].map(|()| {
        let capacity = planner.rng.choice([1, 3, usize::MAX]).unwrap();
        let builder = support::bounded(planner.rng.usize(1..5), capacity);
        builder.overflow(Overflow::Block).build().unwrap()
    });
    let lanes = pools.each_ref().map(|pool: &ThreadPool| Lanes {
        own: pool.executor(),
        keyed: pool.lane("keyed").max_active(2).max_active_per_key(1).build_keyed().unwrap(),
        pair: pool.lane("pair").max_active(2).build().unwrap(),
        sequence: pool.lane("sequence").max_active(1).build().unwrap(),
    });
    let mut tokens = Vec::<CancelToken>::new();
    for parent in TOKENS {
        tokens.push(parent.map_or_else(CancelToken::new, |parent| tokens[parent].child()));
    }
    let (inside, stopped, started, blocked, faults) = Default::default();
    let world = Arc::new(World { seed, lanes, tokens, inside, stopped, started, blocked, faults });

    // Each cancellation comes after so many starts, or sooner if a task may be waiting for it.
    let is_over = Arc::new(AtomicBool::new(false));
    let cancellers = Vec::from_iter(planner.cancels.clone().into_iter().map(|token| {
        let (world, is_over, due) = (world.clone(), is_over.clone(), planner.rng.usize(..60));
        thread::spawn(move || {
            eventually(|| {
                world.started.load(SeqCst) >= due
                    || world.blocked.load(SeqCst) > 0
                    || is_over.load(SeqCst)
            });
            world.tokens[token].cancel();
        })
    }));

    let (mut orders, mut roots) = (BTreeMap::<_, Arc<AtomicUsize>>::new(), Vec::new());
    for _ in 0..8 {
        let call = planner.root();
        let latest = Some(orders.entry(call.place).or_default().clone());
        let submit = |may_wait| world.chain(&call, &Origin { latest, ..<_>::default() }, may_wait);
        let last = match planner.pick(|it| it.share != Share::Own) {
            Some(place) if planner.rng.u8(..3) == 0 => world.pause(place.lane(), || submit(false)),
            _ => submit(true),
        };
        roots.extend(last.map(|last| (call, last)));
    }
    for (call, last) in roots {
        world.check_outcome(&call.tasks[2], last.join());
        world.check_all_ran(&call);
    }

    is_over.store(true, SeqCst);
    cancellers.into_iter().for_each(|thread| thread.join().unwrap());
    for pool in pools {
        pool.wait_idle();
        assert_balanced(pool.stats());
        assert_eq!(pool.stats().panicked, 0, "seed {seed}");
    }
    assert_eq!(*world.faults.lock().unwrap(), [""; 0]);
    world.started.load(SeqCst)
}

#[test]
fn random_trees_end_and_keep_their_order_limits_and_cancellations() {
    let range = std::env::var("CROSSINGS_SEEDS").unwrap_or(sized("0..40", "0..2000").into());
    let (first, end) = range.split_once("..").expect("a range such as 0..200");
    let seeds = first.parse().unwrap()..end.parse::<u64>().unwrap();
    watch_steps(move |step| {
        let mut started = 0;
        for seed in seeds.clone() {
            println!("seed {seed}");
            started += round(seed);
            step();
        }
        assert!(started > 40 * seeds.count(), "only {started} tasks started");
    });
}
