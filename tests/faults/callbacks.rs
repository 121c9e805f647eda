//! Every place where the pool runs user code, against everything that code may do.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use shiftwork::*;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Panic,
    Stats,
    Execute,
    TrySubmit,
    Cancel,
    Reconfigure,
    Shutdown,
    ShutdownNow,
    AwaitTermination,
}

/// Where the code runs. On the pool's threads and in its hooks, waiting for termination is refused.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Inside,
    Anywhere,
}

/// Does the action the first time that it is fired after being armed.
#[derive(Clone, Default)]
struct Trap(Arc<Mutex<Option<Armed>>>);
type Armed = Box<dyn FnOnce() + Send>;

impl Trap {
    fn fire(&self) {
        let armed = self.0.lock().unwrap().take();
        armed.into_iter().for_each(|action| action());
    }

    fn hook(&self) -> impl Fn() + Send + Sync + use<> {
        let trap = self.clone();
        move || trap.fire()
    }

    fn value(&self) -> impl Send + use<> {
        on_drop(self.hook())
    }

    fn capture(&self) -> impl FnOnce() + Send + use<> {
        holding(self.value())
    }

    fn result(&self) -> impl FnOnce() -> Box<dyn Send> + Send + use<> {
        let trap = self.clone();
        move || Box::new(trap.value())
    }

    fn payload(&self) -> impl FnOnce() + Send + use<> {
        let trap = self.clone();
        move || panic::resume_unwind(Box::new(trap.value()))
    }

    /// Makes `future` fire this when it is woken.
    fn watch<F: Future + Unpin>(&self, mut future: F) -> F {
        assert!(poll_with(&mut future, &waker(self.hook())).is_pending());
        future
    }
}

/// The only worker is at the gate, two tasks are queued, and one place is free.
struct Rig {
    pool: PoolHandle,
    gate: Gate,
    trap: Trap,
    done: Log<bool>,
}

impl Rig {
    fn await_action(&self) {
        eventually(|| self.done.len() == 1);
    }

    fn release(&self) {
        self.gate.open();
        self.await_action();
    }

    fn fill(&self, overflow: Overflow) {
        self.pool.reconfigure(|config| config.overflow = overflow).unwrap();
        while self.pool.try_submit(|| ()).is_ok() {}
    }

    /// Submits a task that the next overflow evicts.
    fn lowest(&self) -> TaskBuilder<'_> {
        self.pool.task().priority(-1)
    }

    fn evict(&self) {
        self.fill(Overflow::DiscardOldest);
        self.pool.execute(|| ()).unwrap();
    }

    fn add_thread(&self) {
        self.pool.reconfigure(|config| (config.core_threads, config.max_threads) = (2, 2)).unwrap();
    }

    /// Starts a task that has registered the trap as its interrupt callback.
    fn interruptible(&self) -> TaskHandle<()> {
        let (hook, ready, done) = (self.trap.hook(), Log::new(), self.done.clone());
        let note = ready.task(());
        let task = self.pool.submit(move || {
            let _guard = interrupt::on_request(hook);
            note();
            interrupt::sleep(HOUR).unwrap_err();
            // Dropping the guard early would withdraw the callback.
            eventually(|| done.len() == 1);
        });
        self.gate.open();
        eventually(|| ready.len() > 0);
        task.unwrap()
    }
}

fn act(action: Action, place: Place, pool: &PoolHandle, victim: &Canceller, extra: &Log<()>) {
    match action {
        Action::Panic => {}
        Action::Stats => assert!(pool.stats().accepted >= 3),
        Action::Execute => drop(pool.execute(holding(on_drop(extra.task(()))))),
        Action::TrySubmit => drop(pool.try_submit(holding(on_drop(extra.task(()))))),
        Action::Cancel => _ = victim.cancel(),
        Action::Reconfigure => {
            pool.reconfigure(|config| (config.core_threads, config.max_threads) = (3, 3)).unwrap();
        }
        Action::Shutdown => pool.shutdown(),
        Action::ShutdownNow => drop(pool.shutdown_now()),
        Action::AwaitTermination if place == Place::Inside => {
            assert!(!pool.await_termination(HOUR))
        }
        Action::AwaitTermination => _ = pool.await_termination(Duration::ZERO),
    }
}

type Install = fn(Builder, Trap) -> Builder;

fn attempt(action: Action, place: Place, install: Install, trigger: fn(&Rig)) {
    let (trap, done, extra, ran, ended) =
        (Trap::default(), Log::new(), Log::new(), Log::new(), Log::new());
    let builder = bounded(1, 3).on_thread_stop(ended.task(()));
    let (owner, gate) = blocked(install(builder, trap.clone()));
    let bystander = owner.submit(ran.task("bystander")).unwrap();
    let victim = owner.submit(ran.task("victim")).unwrap();
    let (pool, canceller, report, dropped) =
        (owner.handle(), victim.canceller(), done.clone(), extra.clone());
    *trap.0.lock().unwrap() = Some(Box::new(move || {
        // The pool would contain a failed assertion, so it is carried out by hand.
        let call = AssertUnwindSafe(|| act(action, place, &pool, &canceller, &dropped));
        report.push(panic::catch_unwind(call).is_ok());
        (action == Action::Panic).then(boom);
    }));
    let rig = Rig { pool: owner.handle(), gate, trap, done };
    trigger(&rig);
    rig.release();
    assert_eq!(rig.done.events(), [true]);

    for (name, handle) in [("bystander", bystander), ("victim", victim)] {
        let outcome = handle.join().map_err(|error| error.kind());
        assert_eq!(outcome.is_ok(), ran.events().contains(&name));
        match outcome {
            Ok(()) => {}
            Err(ErrorKind::ShutDown) => assert!(owner.state() >= RunState::Stop),
            Err(ErrorKind::Cancelled) => assert_eq!((name, action), ("victim", Action::Cancel)),
            // The action's own task may evict another.
            Err(kind) => assert_eq!((kind, action), (ErrorKind::Discarded, Action::Execute)),
        }
    }
    if owner.state() == RunState::Running {
        owner.submit_timeout(|| (), HOUR).unwrap().join().unwrap();
        assert_eq!(ended.len(), 0, "G10: a worker was lost");
    }
    owner.close();
    assert_eq!(extra.len(), usize::from(matches!(action, Action::Execute | Action::TrySubmit)));
    assert_eq!((rig.pool.state(), rig.pool.stats().threads), (RunState::Terminated, 0));
    assert_balanced(rig.pool.stats());
}

fn with_every_action(place: Place, install: Install, trigger: fn(&Rig)) {
    use Action::*;
    for action in [
        Panic,
        Stats,
        Execute,
        TrySubmit,
        Cancel,
        Reconfigure,
        Shutdown,
        ShutdownNow,
        AwaitTermination,
    ] {
        crate::case(format!("{action:?}"), move || attempt(action, place, install, trigger));
    }
}

macro_rules! hooks {
    ($($name:ident: $install:expr, $trigger:expr;)*) => {$(
        #[test]
        fn $name() {
            with_every_action(Place::Inside, $install, $trigger);
        }
    )*};
}

macro_rules! sites {
    ($($name:ident: $place:ident, $trigger:expr;)*) => {$(
        #[test]
        fn $name() {
            with_every_action(Place::$place, |builder, _| builder, $trigger);
        }
    )*};
}

hooks! {
    before_task: |builder, trap| builder.before_task(move |_| trap.fire()), |_| ();
    after_task: |builder, trap| builder.after_task(move |_| trap.fire()), |_| ();
    on_thread_start: |builder, trap| builder.on_thread_start(trap.hook()), Rig::add_thread;
    on_thread_stop: |builder, trap| builder.on_thread_stop(trap.hook()), |rig| rig.pool.shutdown();
    on_terminated: |builder, trap| builder.on_terminated(trap.hook()), |rig| rig.pool.shutdown();
    on_panic: |builder, trap| builder.on_panic(move |_| trap.fire()), |rig| rig.pool.execute(boom).unwrap();
    on_discard: |builder, trap| builder.on_discard(move |_| trap.fire()), |rig| {
        rig.lowest().execute(|| ()).unwrap();
        rig.evict();
    };
    spawner: |builder, trap| builder.spawner(move |thread, work| {
        trap.fire();
        thread.spawn(work)
    }), Rig::add_thread;
}

sites! {
    capture_by_execute: Inside, |rig| rig.pool.execute(rig.trap.capture()).unwrap();
    capture_by_submit: Inside, |rig| drop(rig.pool.submit(rig.trap.capture()).unwrap());
    capture_by_cancel: Anywhere, |rig| assert!(rig.pool.submit(rig.trap.capture()).unwrap().cancel_if_queued());
    capture_by_timer_cancel: Anywhere, |rig| _ = rig.pool.schedule(HOUR, rig.trap.capture()).unwrap().cancel();
    capture_by_series_cancel: Anywhere, |rig| {
        let value = rig.trap.value();
        rig.pool.fixed_rate(HOUR).start(move || _ = std::hint::black_box(&value)).unwrap().cancel();
    };
    capture_by_dropped_run: Anywhere, |rig| assert!(poll(&mut rig.pool.run(rig.trap.capture())).is_pending());
    capture_by_dropped_waiter: Anywhere, |rig| {
        rig.fill(Overflow::Reject);
        assert!(poll(&mut rig.pool.run(rig.trap.capture())).is_pending());
    };
    capture_by_caller_runs: Anywhere, |rig| {
        rig.fill(Overflow::CallerRuns);
        rig.pool.execute(rig.trap.capture()).unwrap();
    };
    capture_by_discard: Anywhere, |rig| {
        rig.fill(Overflow::Discard);
        rig.pool.execute(rig.trap.capture()).unwrap();
    };
    capture_by_eviction: Anywhere, |rig| {
        rig.lowest().execute(rig.trap.capture()).unwrap();
        rig.evict();
    };
    capture_by_expiry: Anywhere, |rig| {
        drop(rig.pool.task().start_within(MS).submit(rig.trap.capture()));
        rig.await_action();
    };
    capture_by_shutdown: Anywhere, |rig| {
        rig.pool.schedule(HOUR, rig.trap.capture()).unwrap();
        rig.pool.shutdown();
    };
    capture_by_shutdown_now_in_a_scope: Anywhere, |rig| {
        let outcome = rig.pool.scope(|scope| {
            scope.submit(rig.trap.capture());
            rig.pool.shutdown_now();
        });
        assert_eq!(failure(outcome), ErrorKind::ShutDown);
    };
    capture_by_late_permit: Anywhere, |rig| {
        let permit = rig.pool.try_reserve().unwrap();
        rig.pool.shutdown();
        assert_eq!(failure(permit.submit(rig.trap.capture()).join()), ErrorKind::ShutDown);
    };
    capture_by_job_drop: Anywhere, |rig| {
        rig.pool.execute(rig.trap.capture()).unwrap();
        rig.pool.shutdown_now();
    };
    capture_by_job_run: Anywhere, |rig| {
        rig.pool.execute(rig.trap.capture()).unwrap();
        rig.pool.shutdown_now().into_iter().for_each(Job::run);
    };
    capture_by_job_cancel: Anywhere, |rig| {
        let task = rig.pool.submit(rig.trap.capture()).unwrap();
        let _jobs = rig.pool.shutdown_now();
        assert!(task.cancel_if_queued());
    };
    result_by_worker: Inside, |rig| drop(rig.pool.submit(rig.trap.result()).unwrap());
    result_by_handle: Anywhere, |rig| drop_when_finished(rig, rig.pool.submit(rig.trap.result()).unwrap());
    result_by_job_run: Anywhere, |rig| {
        rig.pool.submit(rig.trap.result()).unwrap();
        rig.pool.shutdown_now().into_iter().for_each(Job::run);
    };
    result_by_scope: Anywhere, |rig| drop(rig.pool.scope(|scope| {
        scope.submit(rig.trap.result());
        rig.gate.open();
    }));
    payload_by_execute: Inside, |rig| rig.pool.execute(rig.trap.payload()).unwrap();
    payload_by_worker: Inside, |rig| drop(rig.pool.submit(rig.trap.payload()).unwrap());
    payload_by_handle: Anywhere, |rig| drop_when_finished(rig, rig.pool.submit(rig.trap.payload()).unwrap());
    payload_by_caller_runs: Anywhere, |rig| {
        rig.fill(Overflow::CallerRuns);
        rig.pool.execute(rig.trap.payload()).unwrap();
    };
    payload_by_job_run: Anywhere, |rig| {
        rig.pool.execute(rig.trap.payload()).unwrap();
        rig.pool.shutdown_now().into_iter().for_each(Job::run);
    };
    worker_local_by_exit: Inside, |rig| {
        let trap = rig.trap.clone();
        let local = WorkerLocal::new(move || trap.value());
        let kept = local.clone();
        rig.pool.execute(move || kept.with(|_| ())).unwrap();
        rig.pool.shutdown();
        rig.release();
    };
    waker_by_completion: Inside, |rig| {
        let _task = rig.trap.watch(rig.pool.submit(|| ()).unwrap());
        rig.release();
    };
    waker_by_cancel: Anywhere, |rig| _ = rig.trap.watch(rig.pool.submit(|| ()).unwrap()).cancel();
    waker_by_eviction: Anywhere, |rig| {
        let _task = rig.trap.watch(rig.lowest().submit(|| ()).unwrap());
        rig.evict();
    };
    waker_by_expiry: Anywhere, |rig| {
        let mut task = rig.pool.task().start_within(5 * MS).submit(|| ()).unwrap();
        // On a slow machine the task expires before the poll.
        if poll_with(&mut task, &waker(rig.trap.hook())).is_ready() {
            let _ = panic::catch_unwind(AssertUnwindSafe(rig.trap.hook()));
        }
        rig.await_action();
    };
    waker_by_job_drop: Anywhere, |rig| {
        let _task = rig.trap.watch(rig.pool.submit(|| ()).unwrap());
        rig.pool.shutdown_now();
    };
    waker_by_room: Inside, |rig| {
        rig.fill(Overflow::Reject);
        let _waiter = rig.trap.watch(rig.pool.reserve());
        rig.release();
    };
    waker_by_returned_permit: Anywhere, |rig| {
        let permit = rig.pool.try_reserve().unwrap();
        let _waiter = rig.trap.watch(rig.pool.reserve());
        drop(permit);
    };
    waker_by_shutdown: Anywhere, |rig| {
        rig.fill(Overflow::Reject);
        let _waiter = rig.trap.watch(rig.pool.run(|| ()));
        rig.pool.shutdown();
    };
    waker_by_termination: Anywhere, |rig| {
        let _end = rig.trap.watch(rig.pool.terminated());
        rig.pool.shutdown();
        rig.release();
    };
    interrupt_by_cancel: Anywhere, |rig| assert_eq!(rig.interruptible().cancel(), Cancel::Requested);
    interrupt_by_shutdown_now: Anywhere, |rig| {
        let _task = rig.interruptible();
        rig.pool.shutdown_now();
    };
}

fn drop_when_finished<T>(rig: &Rig, task: TaskHandle<T>) {
    rig.gate.open();
    assert!(task.wait_timeout(HOUR));
    // The value is the caller's by now, so its panic may reach the caller.
    let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(task)));
}

crate::watched! {
    fn an_expiring_timer_does_not_take_the_worker_that_a_permit_holds() {
        let pool = bounded(1, 0).build().unwrap();
        // The worker and the timer's thread race to expire the task, so try many times.
        for _ in 0..100 {
            let (own, queued) = (pool.handle(), Log::new());
            let (log, (send, permit)) = (queued.clone(), std::sync::mpsc::channel::<Permit>());
            let capture = on_drop(move || {
                // No permit comes if the timer expired first.
                permit.try_iter().for_each(|permit| drop(permit.submit(|| ())));
                log.push(own.stats().queued);
            });
            pool.task().start_within(Duration::ZERO).schedule(2 * MS, holding(capture)).unwrap();
            // A worker that goes to sleep after the timer was set wakes for it.
            pool.submit_timeout(|| (), HOUR).unwrap().join().unwrap();
            drop(pool.try_reserve().map(|permit| send.send(permit).is_ok()));
            eventually(|| queued.len() == 1);
            assert_eq!(queued.events(), [0], "G2: the capacity is 0");
            drop(send);
            pool.wait_idle();
        }
    }
}
