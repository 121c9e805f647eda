//! The calls. None blocks while it holds a permit or a place in line, so none may deadlock.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures::executor::block_on;
use shiftwork::*;

use crate::lanes::{Standing, Target, either};
use crate::ledger::{Ledger, Output, Record, Task};
use crate::resources::connected;
use crate::settings::{
    KEYS, Rank, moment, pick, random_config, random_key_config, random_lane_config,
};
use crate::support::{HOUR, boom, on_drop, poll, poll_with, waker};
use crate::{pipelines, private_lanes};

type Submitted = (Arc<Record>, TaskHandle<Output>);

struct Caller<'a> {
    pool: &'a PoolHandle,
    ledger: &'a Arc<Ledger>,
    rng: &'a mut Rng,
    depth: u8,
    /// `None` for the pool's own lane.
    target: Option<&'a Target>,
    /// A worker must not await its own pool, because awaiting never runs a task.
    may_await: bool,
}

pub fn from_outside(pool: &PoolHandle, ledger: &Arc<Ledger>, rng: &mut Rng) {
    call(pool, ledger, rng, 2, true);
}

pub fn from_task(pool: &PoolHandle, ledger: &Arc<Ledger>, rng: &mut Rng, depth: u8) {
    call(pool, ledger, rng, depth, false);
}

fn call(pool: &PoolHandle, ledger: &Arc<Ledger>, rng: &mut Rng, depth: u8, may_await: bool) {
    let (target, may_nest) = ledger.lanes.choose(rng).unzip();
    let depth = if may_nest == Some(false) { 0 } else { depth };
    Caller { pool, ledger, rng, depth, target: target.as_ref(), may_await }.call();
}

impl<'a> Caller<'a> {
    fn call(&mut self) {
        match self.rng.u8(..if self.ledger.weather.has_lanes { 37 } else { 29 }) {
            0..=2 => self.execute(),
            3..=7 => self.submit_several().into_iter().for_each(|task| self.finish(task)),
            8 | 9 => self.run(),
            10 => self.permits(),
            11 => self.far_timer(),
            12 => self.periodic(),
            13 => self.scope(),
            14 => self.map(),
            15 => self.batch(),
            16 => self.task_set(),
            17 => self.chain(),
            18 => self.slow_callbacks(),
            19..=21 => self.operate(),
            22..=24 => self.dependants(),
            25 => self.dependant_chain(),
            26 => self.tokens(),
            27 | 28 => self.pipeline(),
            29 => private_lanes::sequence(self.pool, self.ledger, self.rng),
            30 => private_lanes::pause(self.pool, self.ledger, self.rng, self.may_await),
            31..=33 => self.operate_lane(),
            _ => self.connections(),
        }
        self.ledger.check_limits(self.pool.stats());
    }

    fn task(&mut self) -> (Arc<Record>, Task) {
        self.ledger.task(self.rng, self.depth, self.target.map(|target| target.seat.clone()))
    }

    fn parts(&mut self) -> (Vec<Arc<Record>>, Vec<Task>) {
        let standing = Standing::of_new_part(self.target.map(|target| target.seat.clone()));
        (0..self.rng.u8(..6))
            .map(|_| self.ledger.task_at(self.rng, self.depth, standing.clone()))
            .unzip()
    }

    /// Picks one of `all` ways to make a call. The first `direct` of them cannot name a lane.
    fn way(&mut self, direct: u8, all: u8) -> u8 {
        self.rng.u8(if self.target.is_some() { direct } else { 0 }..all)
    }

    fn no_options(&self) -> TaskBuilder<'a> {
        self.target.map_or_else(|| self.pool.task(), |target| target.lane.task(target.seat.1))
    }

    fn options(&mut self) -> TaskBuilder<'a> {
        let task = self.no_options();
        match self.rng.u8(..7) {
            4 => task.time_limit(moment(self.rng)),
            0 => task.name("named"),
            1 => task.priority(self.rng.i32(-2..=2)),
            2 => task.start_within(moment(self.rng)),
            3 => task.priority(1).start_within(pick(self.rng, [HOUR, Duration::MAX])),
            _ => task,
        }
    }

    fn execute(&mut self) {
        for _ in 0..pick(self.rng, [1, 1, 3, 12]) {
            let (record, task) = self.task();
            // Small and large closures are stored differently.
            let padding = [0u8; 100];
            match self.way(3, 4) {
                0 | 1 => record.admitted(self.pool.execute(|| drop(task()))),
                2 => record.admitted(self.pool.execute(move || drop((task(), padding)))),
                _ => record.admitted(self.options().execute(|| drop(task()))),
            };
        }
    }

    fn submit(&mut self) -> Option<Submitted> {
        let ((record, task), time, pool) = (self.task(), moment(self.rng), self.pool);
        let outcome = match self.way(7, 12) {
            0 => pool.try_submit(task),
            1 => pool.submit_timeout(task, time),
            2 => pool.schedule(time, task),
            3 => pool.schedule_at(Instant::now() + time, task),
            4..=6 => pool.submit(task),
            7 => self.options().try_submit(task),
            8 => self.options().submit_timeout(task, time),
            9 => self.options().keep_timer_on_shutdown().schedule(time, task),
            _ => self.options().submit(task),
        };
        record.admitted(outcome).map(|handle| (record, handle))
    }

    fn submit_several(&mut self) -> Vec<Submitted> {
        (0..self.rng.u8(1..5)).filter_map(|_| self.submit()).collect()
    }

    fn finish(&mut self, (record, mut handle): Submitted) {
        let prevented = match self.rng.u8(..12) {
            0 => return,
            1 => return drop(handle.cancel_on_drop()),
            2 => handle.cancel() == Cancel::Prevented,
            3 => handle.cancel_if_queued(),
            4 => handle.canceller().cancel_if_queued(),
            5 => {
                // Another task cancels this one while it is being joined.
                let (canceller, target) = (handle.canceller(), record.clone());
                let (_, task) = self.ledger.task(self.rng, 0, None);
                drop(self.pool.task().priority(2).try_submit(move || {
                    if canceller.cancel() == Cancel::Prevented {
                        target.never_runs();
                    }
                    task()
                }));
                false
            }
            6 => {
                assert!(!handle.wait_timeout(moment(self.rng)) || handle.is_finished());
                handle.cancel() == Cancel::Prevented
            }
            7 if self.may_await => return record.settle(block_on(handle)),
            8 => match poll(&mut handle) {
                Poll::Ready(outcome) => return record.settle(outcome),
                Poll::Pending => false,
            },
            _ => false,
        };
        let outcome = handle.join();
        if prevented {
            assert_eq!(outcome.as_ref().err().map(TaskError::kind), Some(ErrorKind::Cancelled));
        }
        record.settle(outcome);
    }

    fn run(&mut self) {
        let (record, task) = self.task();
        let mut future = match self.way(2, 4) {
            0 => self.pool.run(task),
            1 => self.pool.try_run(task),
            2 => self.options().run(task),
            _ => self.options().try_run(task),
        };
        if self.may_await && self.rng.bool() {
            return record.settle(block_on(future));
        }
        let polls = self.rng.u8(..4);
        if polls == 0 {
            record.never_runs();
        }
        for _ in 0..polls {
            if let Poll::Ready(outcome) = poll(&mut future) {
                return record.settle(outcome);
            }
            thread::yield_now();
        }
    }

    fn permits(&mut self) {
        let first = match self.way(2, 4) {
            0 if self.may_await => block_on(self.pool.reserve()).ok(),
            0 | 1 => self.pool.try_reserve().ok(),
            2 if self.may_await => block_on(self.options().reserve()).ok(),
            _ => self.options().try_reserve().ok(),
        };
        let mut second = self.no_options().reserve();
        let polled = poll(&mut second);
        thread::yield_now();
        drop((second, polled));
        if let Some(permit) = first.filter(|_| self.rng.u8(..4) > 0) {
            let (record, task) = self.task();
            self.finish((record, permit.submit(task)));
        }
    }

    fn far_timer(&mut self) {
        let (record, task) = self.task();
        record.never_runs();
        let delay = pick(self.rng, [HOUR, Duration::MAX]);
        let Some(handle) = record.admitted(self.options().schedule(delay, task)) else { return };
        // Only a shutdown clears a timer that is left behind.
        if !self.ledger.weather.shuts_down || self.rng.bool() {
            handle.cancel();
            record.settle(handle.join());
        }
    }

    fn periodic(&mut self) {
        use MissedRuns::*;
        let period = moment(self.rng) + Duration::from_micros(20);
        let series = match self.way(2, 3) {
            0 => self.pool.fixed_rate(period).missed_runs(pick(self.rng, [Skip, CatchUp, Shift])),
            1 => self.pool.fixed_delay(period).name("named").priority(-1),
            _ => self.options().fixed_rate(period).initial_delay(Duration::ZERO),
        };
        let series = series.after_panic(pick(self.rng, [AfterPanic::Continue, AfterPanic::Stop]));
        let (ledger, capture, mut rng) =
            (self.ledger.clone(), self.ledger.capture(), self.rng.fork());
        let over = Arc::new(AtomicBool::new(false));
        let ended = over.clone();
        let standing = Standing::of_new_task(self.target.map(|target| target.seat.clone()));
        let mut run = move || {
            let (_capture, _running) = (&capture, standing.enter());
            ledger.runs.fetch_add(1, SeqCst);
            assert!(!ended.load(SeqCst), "a run after the end");
            (rng.u8(..4) == 0).then(boom);
            if rng.bool() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.ledger.series.fetch_add(1, SeqCst);
        let started = match self.rng.bool() {
            true => series.start(move || _ = run()).ok(),
            false => series.start_until(run).ok(),
        };
        let Some(mut handle) = started else { return };
        handle.wait_timeout(moment(self.rng));
        handle.cancel();
        let end =
            if self.may_await && self.rng.bool() { block_on(&mut handle) } else { handle.join() };
        over.store(true, SeqCst);
        assert!(handle.is_finished() && handle.join() == end);
    }

    fn scope(&mut self) {
        let ((records, tasks), (mapped, inputs)) = (self.parts(), self.parts());
        let options = self.no_options();
        let (count, released, rng) = (tasks.len(), AtomicUsize::new(0), &mut *self.rng);
        let _ = options.scope(|scope| {
            for (record, task) in records.iter().zip(tasks) {
                let borrow = on_drop(|| _ = released.fetch_add(1, SeqCst));
                let task = move || {
                    let _borrow = borrow;
                    task()
                };
                let handle = match rng.u8(..4) {
                    0 => scope.task().name("named").priority(rng.i32(-2..=2)).submit(task),
                    1 => scope.task().start_within(moment(rng)).submit(task),
                    _ => scope.submit(task),
                };
                match rng.u8(..6) {
                    0 => record.settle(handle.join()),
                    1 if handle.cancel() == Cancel::Prevented => record.never_runs(),
                    2 if handle.cancel_if_queued() => record.never_runs(),
                    3 => assert!(!handle.wait_timeout(moment(rng)) || handle.is_finished()),
                    _ => {}
                }
            }
            let outcomes = scope.map(inputs, |task| task()).take(rng.usize(..4));
            outcomes.zip(&mapped).for_each(|(outcome, record)| record.settle(outcome));
        });
        assert_eq!(released.load(SeqCst), count, "G20: a borrow outlived its scope");
    }

    fn map(&mut self) {
        let ((records, tasks), window) = (self.parts(), self.rng.usize(1..4));
        let pulled = AtomicUsize::new(0);
        let input = tasks.into_iter().inspect(|_| _ = pulled.fetch_add(1, SeqCst));
        let map = self.no_options().map(input, |task| task()).window(window);
        if self.rng.bool() {
            return assert_eq!(map.unordered().count(), records.len());
        }
        for (index, outcome) in map.take(self.rng.usize(..8)).enumerate() {
            assert!(pulled.load(SeqCst) <= index + 1 + window);
            records[index].settle(outcome);
        }
    }

    fn pipeline(&mut self) {
        let standing = Standing::of_new_part(self.target.map(|target| target.seat.clone()));
        pipelines::run(self.options(), &standing, self.ledger, self.rng, self.depth);
    }

    fn batch(&mut self) {
        let ((records, tasks), time) = (self.parts(), moment(self.rng));
        let fallible =
            |(index, task): (usize, Task)| move || (index % 3 == 2).then_some(task()).ok_or(());
        let outcomes = match self.way(3, 4) {
            3 => self.no_options().invoke_all(tasks),
            1 => self
                .pool
                .invoke_all_timeout(tasks, time)
                .into_iter()
                .map(TaskHandle::join)
                .collect(),
            2 => {
                if let Err(error) =
                    self.pool.invoke_any(tasks.into_iter().enumerate().map(fallible))
                {
                    assert_eq!((error.timed_out(), error.failures().len()), (false, records.len()));
                }
                return;
            }
            _ => {
                return drop(
                    self.pool.invoke_any_timeout(tasks.into_iter().enumerate().map(fallible), time),
                );
            }
        };
        assert_eq!(outcomes.len(), records.len());
        records.iter().zip(outcomes).for_each(|(record, outcome)| record.settle(outcome));
    }

    fn task_set(&mut self) {
        let mut set: TaskSet<_> = self.submit_several().into_iter().map(|task| task.1).collect();
        while !set.is_empty() {
            let before = set.len();
            let outcome = match self.rng.u8(..8) {
                0 => return,
                1 => {
                    set.cancel_all();
                    None
                }
                2 => set.join_next_timeout(moment(self.rng)),
                3 | 4 if self.may_await => block_on(set.join_next_async()),
                _ => Some(set.join_next().unwrap()),
            };
            assert_eq!(set.len() + usize::from(outcome.is_some()), before);
        }
    }

    /// Tasks that each join, or else cancel, the one before.
    fn chain(&mut self) {
        let (links, mut last) = (if self.rng.u8(..40) == 0 { 3_000 } else { 4 }, None);
        for _ in 0..links {
            let (before, (record, task)) = (last.take(), self.ledger.task(self.rng, 0, None));
            let link = move || {
                before.map(TaskHandle::join);
                task()
            };
            // A timer needs no room, so the chain is whole before its last link is joined.
            let Some(handle) = record.admitted(self.pool.schedule(Duration::ZERO, link)) else {
                return;
            };
            last = Some(handle.cancel_on_drop());
        }
        last.filter(|_| self.rng.bool()).map(TaskHandle::join);
    }

    /// A dependant of a few inputs, some of which are cancelled as it is attached.
    fn dependants(&mut self) {
        let (mut records, mut inputs): (Vec<_>, Vec<_>) = self.submit_several().into_iter().unzip();
        let abroad = (self.rng.u8(..4) == 0).then(ThreadPool::single);
        if let Some(abroad) = &abroad {
            let (record, task) = self.ledger.foreign_task(self.rng);
            inputs.extend(record.admitted(abroad.submit(task)));
            records.push(record);
        }
        let cancellers: Vec<_> = inputs.iter().map(TaskHandle::canceller).collect();
        let (record, task) = self.task();
        let dependant = match self.rng.u8(..3) {
            0 => {
                let inputs: Vec<_> = inputs.into_iter().map(TaskHandle::shared).collect();
                self.options().after((inputs.clone(), inputs)).submit(|(left, right)| {
                    assert!(left.iter().zip(&right).all(|(left, right)| Arc::ptr_eq(left, right)));
                    task()
                })
            }
            way => {
                let arm =
                    |input: TaskHandle<_>| if way == 1 { input.cancel_on_drop() } else { input };
                let inputs: Vec<_> = inputs.into_iter().map(arm).collect();
                self.options().after(inputs).submit(move |values| {
                    records.iter().zip(values).for_each(|(record, value)| record.settle(Ok(value)));
                    task()
                })
            }
        };
        for input in cancellers {
            if self.rng.u8(..8) == 0 && input.cancel() == Cancel::Prevented {
                record.never_runs();
            }
        }
        self.finish((record, dependant));
        abroad.into_iter().for_each(ThreadPool::close);
    }

    /// Dependants that each follow the one before.
    fn dependant_chain(&mut self) {
        let Some(mut last) = self.submit() else { return };
        for _ in 0..if self.rng.u8(..40) == 0 { 3_000 } else { 3 } {
            let ((before, input), (record, task)) = (last, self.ledger.task(self.rng, 0, None));
            let input = if self.rng.bool() { input.cancel_on_drop() } else { input };
            let then = move |outcome| {
                before.settle(outcome);
                task()
            };
            let link = match self.rng.u8(..4) {
                0 => input.on_result(then),
                _ => input.then_submit(|value| then(Ok(value))),
            };
            last = (record, link);
        }
        self.finish(last);
    }

    /// Tasks under a tree of tokens, whose root another thread cancels while they are submitted.
    fn tokens(&mut self) {
        let (root, time) = (CancelToken::current(), moment(self.rng));
        let token = root.child().child();
        let canceller = thread::spawn(move || {
            thread::park_timeout(time);
            root.cancel();
        });
        let mut tasks = Vec::new();
        for _ in 0..self.rng.u8(1..6) {
            let ((record, task), way) = (self.task(), self.rng.u8(..5));
            // Only the token ends a far timer.
            if way == 0 || token.is_cancelled() {
                record.never_runs();
            }
            let options = self.options().cancel_with(&token);
            let handle = match way {
                0 => record.admitted(options.schedule(HOUR, task)),
                1 => record.admitted(options.execute(|| drop(task()))).and(None),
                2 => Some(
                    options.after(Vec::from_iter(self.submit().map(|it| it.1))).submit(|_| task()),
                ),
                _ => record.admitted(options.submit(task)),
            };
            tasks.extend(handle.map(|handle| (record, handle)));
        }
        canceller.join().unwrap();
        tasks.into_iter().for_each(|(record, handle)| record.settle(handle.join()));
    }

    /// A destructor and a waker that take their time, and wait for room in the pool.
    fn slow_callbacks(&mut self) {
        let [destructor, on_wake] = [(); 2].map(|()| {
            let (pool, time) = (self.pool.clone(), moment(self.rng));
            let task = Mutex::new(Some(self.ledger.task(self.rng, 0, None).1));
            move || {
                thread::park_timeout(time);
                task.lock().unwrap().take().map(|task| pool.submit_timeout(task, time));
            }
        });
        let ((record, task), capture) = (self.task(), on_drop(destructor));
        let mut future = self.options().run(move || {
            let _capture = capture;
            task()
        });
        match poll_with(&mut future, &waker(on_wake)) {
            Poll::Ready(outcome) => record.settle(outcome),
            Poll::Pending => thread::park_timeout(moment(self.rng)),
        }
    }

    /// Tasks that each hold a resource.
    fn connections(&mut self) {
        let Some(lane) = self.ledger.connections.lane() else { return };
        let depth = match self.ledger.weather.resources {
            Rank::Outermost if self.may_await => self.depth,
            Rank::Outermost => return,
            Rank::Innermost => 0,
        };
        let (token, mut submitted) = (CancelToken::current().child(), Vec::new());
        for _ in 0..self.rng.u8(1..5) {
            let (record, task) = self.ledger.task(self.rng, depth, None);
            let (task, time) = (connected(task), moment(self.rng));
            let options = match self.rng.u8(..6) {
                0 => lane.task().cancel_with(&token),
                1 => lane.task().start_within(time),
                2 => lane.task().time_limit(time),
                3 => lane.task().priority(self.rng.i32(-2..=2)),
                _ => lane.task(),
            };
            let handle = match self.rng.u8(..6) {
                0 => record.admitted(options.execute(|it| drop(task(it)))).and(None),
                1 if self.may_await => {
                    record.settle(block_on(options.run(task)));
                    None
                }
                1 | 2 => record.admitted(options.try_submit(task)),
                _ => record.admitted(options.submit(task)),
            };
            submitted.extend(handle.map(|handle| (record, handle)));
        }
        match self.rng.u8(..12) {
            0 | 1 => token.cancel(),
            2 => lane.cancel_all(),
            3 => {
                lane.pause();
                thread::park_timeout(moment(self.rng));
                lane.resume();
            }
            4 if self.ledger.weather.shuts_down => self.ledger.connections.close(),
            _ => {}
        }
        submitted.into_iter().for_each(|task| self.finish(task));
    }

    fn operate_lane(&mut self) {
        let Some(Target { lane, seat }) = self.target else {
            // A task that made a lane could keep a detached pool open.
            if self.may_await {
                self.ledger.lanes.replace_one(self.pool, self.rng);
            }
            return;
        };
        match self.rng.u8(..8) {
            0 | 1 => {
                either!(lane, pause());
                thread::park_timeout(moment(self.rng));
                either!(lane, resume());
            }
            2 => either!(lane, cancel_all()),
            3 if self.may_await => either!(lane, wait_idle()),
            4 if self.may_await => block_on(either!(lane, idle())),
            5 => _ = poll(&mut either!(lane, idle())),
            _ => {
                let (mut next, first) =
                    (random_lane_config(self.rng, lane.has_keys()), &seat.0.first);
                let within = |next: Option<usize>, first| next.into_iter().chain(first).min();
                next.max_active = within(next.max_active, first.max_active);
                next.max_active_per_key = within(next.max_active_per_key, first.max_active_per_key);
                let outcome = either!(lane, reconfigure(|config| *config = next.clone()));
                assert!(outcome.is_ok() || next.reserved_threads + next.spare_threads > 0);
            }
        }
        if let crate::lanes::AnyLane::Keyed(lane) = lane {
            let key = self.rng.usize(..KEYS);
            let next = random_key_config(self.rng, seat.0.first.max_active_per_key);
            match self.rng.u8(..4) {
                0 => lane.cancel_key(&key),
                1 => assert!(lane.busiest_keys(usize::MAX).len() <= KEYS),
                _ => lane.configure_key(key, |config| *config = next.clone()).unwrap(),
            }
        }
        assert!(either!(lane, stats()).keys <= KEYS);
    }

    fn operate(&mut self) {
        let (pool, weather, before) = (self.pool, self.ledger.weather, self.pool.state());
        match self.rng.u8(..60) {
            0 if weather.shuts_down => pool.shutdown(),
            1 if weather.shuts_down => {
                pool.shutdown_now()
                    .into_iter()
                    .for_each(|job| self.ledger.dispose_of(job, self.rng.bool()));
            }
            2 if weather.shuts_down => pool.wind_down(),
            3 if self.may_await => pool.wait_idle(),
            4 if self.may_await => match self.rng.bool() {
                true => block_on(pool.idle()),
                false => _ = pool.wait_idle_timeout(moment(self.rng)),
            },
            5..=9 => drop(pool.prestart_core_thread()),
            10..=14 => drop(pool.prestart_core_threads()),
            15..=19 => {
                assert!(
                    !pool.await_termination(moment(self.rng))
                        || pool.state() == RunState::Terminated
                );
                let _ = poll(&mut pool.terminated());
            }
            20.. if weather.reconfigures => {
                let next = random_config(self.rng);
                drop(pool.reconfigure(|config| *config = next.clone()));
            }
            _ => {}
        }
        let config = pool.config();
        assert!(config.core_threads <= config.max_threads && pool.state() >= before);
    }
}
