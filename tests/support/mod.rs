//! Gates, probes and a watchdog. Tests never sleep to make something happen, and a hang fails.
#![allow(dead_code, reason = "each test binary uses a part of this")]

use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

use shiftwork::{Builder, ErrorKind, PoolHandle, Stats, TaskError, TaskHandle, ThreadPool};

/// After this long, a wait is suspected of being a hang.
const PATIENCE: Duration = Duration::from_secs(40);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const MS: Duration = Duration::from_millis(1);

/// The size of a case: `long` if `LONG_TESTS` is set.
pub fn sized<T>(quick: T, long: T) -> T {
    if std::env::var_os("LONG_TESTS").is_some() { long } else { quick }
}

/// How deep tasks nest. `NESTING_DEPTH` lowers it for a tool that cannot follow calls so deep.
pub fn depth() -> u32 {
    std::env::var("NESTING_DEPTH").map_or(sized(2_000, 10_000), |depth| depth.parse().unwrap())
}

/// Declares tests that fail if they hang.
#[macro_export]
macro_rules! watched {
    ($($(#[$attribute:meta])* fn $name:ident() $body:block)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() {
            $crate::support::watchdog(|| $body);
        }
    )*};
}

pub fn watchdog(test: impl FnOnce() + Send + 'static) {
    watch_steps(|_| test());
}

/// For a long test, which reports each step that it ends.
pub fn watch_steps(test: impl FnOnce(&dyn Fn()) + Send + 'static) {
    let (alive, steps) = mpsc::channel();
    let name = thread::current().name().unwrap_or("test").to_owned();
    let runner = thread::Builder::new().name(name).spawn(move || test(&|| _ = alive.send(())));
    loop {
        let mut step = steps.recv_timeout(PATIENCE);
        let is_late = |step| step == Err(RecvTimeoutError::Timeout);
        if is_late(step) {
            outwork(|| {
                step = steps.recv_timeout(Duration::ZERO);
                !is_late(step)
            });
        }
        assert!(!is_late(step), "the test hung");
        if step.is_err() {
            return runner.unwrap().join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        }
    }
}

/// Tells a hang from slowness, for a wait that is overdue: does far more work than any test has, unless `is_over` first.
/// Whatever slows the test, such as other programs, a sanitizer or an emulator, slows this as much.
fn outwork(mut is_over: impl FnMut() -> bool) -> bool {
    let count = AtomicUsize::new(0);
    let rounds = if std::env::var_os("NO_WATCHDOG").is_some() { u64::MAX } else { 30_000 };
    (0..rounds).any(|_| {
        (0..100_000).for_each(|_| _ = std::hint::black_box(&count).fetch_add(1, SeqCst));
        is_over()
    })
}

/// Waits for something that another thread is bound to do, and returns whether it came.
pub fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < PATIENCE / 2 {
        if condition() {
            return true;
        }
        thread::park_timeout(Duration::from_micros(50));
    }
    outwork(condition)
}

#[track_caller]
pub fn eventually(condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "the condition never came true");
}

/// Holds tasks until it is opened or dropped.
pub type Gate = GateOf<Bolt>;

#[derive(Default)]
pub struct GateOf<L: Latch>(Arc<GateState<L>>);

#[derive(Default)]
struct GateState<L> {
    latch: L,
    arrived: AtomicUsize,
}

pub trait Latch: Default + Send + Sync + 'static {
    fn wait(&self);
    fn open(&self);
}

/// A wait that the library knows nothing of.
#[derive(Default)]
pub struct Bolt(Mutex<bool>, Condvar);

impl Latch for Bolt {
    fn wait(&self) {
        drop(self.1.wait_while(self.0.lock().unwrap(), |open| !*open));
    }

    fn open(&self) {
        *self.0.lock().unwrap() = true;
        self.1.notify_all();
    }
}

impl<L: Latch> GateOf<L> {
    pub fn new() -> Self {
        Self::default()
    }

    /// A task, or hook, that waits at the gate.
    pub fn task(&self) -> impl Fn() + Clone + Send + Sync + use<L> {
        let gate = self.0.clone();
        move || {
            gate.arrived.fetch_add(1, SeqCst);
            gate.latch.wait();
        }
    }

    /// Occupies one more of the pool's workers, and returns once it has.
    pub fn hold(&self, pool: &PoolHandle) -> TaskHandle<()> {
        let before = self.arrived();
        let handle = pool.submit(self.task()).unwrap();
        self.await_arrivals(before + 1);
        handle
    }

    pub fn arrived(&self) -> usize {
        self.0.arrived.load(SeqCst)
    }

    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        eventually(|| self.arrived() >= count);
    }

    pub fn open(&self) {
        self.0.latch.open();
    }
}

impl<L: Latch> Drop for GateOf<L> {
    fn drop(&mut self) {
        self.open();
    }
}

pub fn bounded(threads: usize, capacity: usize) -> Builder {
    ThreadPool::builder().threads(threads).queue_capacity(capacity)
}

/// A pool with one worker waiting at the gate.
pub fn blocked(builder: Builder) -> (ThreadPool, Gate) {
    let (pool, gate) = (builder.build().unwrap(), Gate::new());
    gate.hold(&pool);
    (pool, gate)
}

/// Records events from any thread.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Clone + Send + Sync + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    /// A task, or hook, that records `event`.
    pub fn task(&self, event: T) -> impl Fn() + Clone + Send + Sync + use<T> {
        let log = self.clone();
        move || log.push(event.clone())
    }

    pub fn events(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

/// Runs a closure when dropped.
pub struct OnDrop<F: FnOnce()>(Option<F>);

pub fn on_drop<F: FnOnce()>(action: F) -> OnDrop<F> {
    OnDrop(Some(action))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Never drops `value`, like `mem::forget`, but keeps its address: this leak is the test's, not the pool's.
pub fn forget<T>(value: T) {
    static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    KEPT.lock().unwrap().push(Box::into_raw(Box::new(value)).expose_provenance());
}

/// A task that only owns `capture`.
pub fn holding<T: Send>(capture: T) -> impl FnOnce() + Send {
    move || drop(capture)
}

/// Panics without printing.
pub fn boom() {
    panic::resume_unwind(Box::new("boom"));
}

pub fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

#[track_caller]
pub fn failure<T: Debug>(outcome: Result<T, impl Into<TaskError>>) -> ErrorKind {
    outcome.map_err(Into::into).unwrap_err().kind()
}

/// Makes a pool's thread starts fail on demand.
#[derive(Clone, Default)]
pub struct Outage(Arc<AtomicBool>);

impl Outage {
    pub const ERRNO: i32 = 11;

    pub fn set(&self, failing: bool) {
        self.0.store(failing, SeqCst);
    }

    pub fn afflict(&self, builder: Builder) -> Builder {
        let failing = self.0.clone();
        builder.spawner(move |thread, work| {
            if failing.load(SeqCst) {
                Err(io::Error::from_raw_os_error(Self::ERRNO))
            } else {
                thread.spawn(work)
            }
        })
    }
}

pub fn waker(on_wake: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Calls<F>(F);
    impl<F: Fn()> Wake for Calls<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    Arc::new(Calls(on_wake)).into()
}

pub fn poll_with<F: Future + Unpin>(future: &mut F, waker: &Waker) -> Poll<F::Output> {
    std::pin::Pin::new(future).poll(&mut Context::from_waker(waker))
}

pub fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    poll_with(future, Waker::noop())
}

/// Checks that a pool at rest has accounted for every task.
#[track_caller]
pub fn assert_balanced(stats: Stats) {
    let ended = stats.completed + stats.panicked;
    let unrun = stats.cancelled + stats.discarded + stats.expired + stats.shed + stats.drained;
    assert_eq!(stats.accepted, ended + unrun + (stats.active + stats.queued) as u64, "{stats:?}");
}

/// Follows the `(length, room)` of a container as it empties. Its room must never pass the `limit` for its length,
/// nor shrink before it would, which would cost time. Returns the sizes after each shrinking.
#[track_caller]
pub fn shrinkings(
    sizes: impl IntoIterator<Item = (usize, usize)>,
    limit: impl Fn(usize) -> usize,
) -> Vec<(usize, usize)> {
    let (mut shrinkings, mut before) = (Vec::new(), 0);
    for (length, room) in sizes {
        assert!(room <= limit(length), "{length} have room for {room}");
        if room < before {
            assert!(before > limit(length), "{length} lost room for {before}");
            shrinkings.push((length, room));
        }
        before = room;
    }
    assert!(!shrinkings.is_empty(), "it never shrank");
    shrinkings
}
