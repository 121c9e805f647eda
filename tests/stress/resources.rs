//! Every fate of a task, at random, in a lane that owns resources. None may be lost, shared or dropped twice.
//!
//! [`round`] has such a lane alone on a pool, and [`Shared`] has one amid all the other calls.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use shiftwork::{CancelToken, Overflow, PoolHandle, ResourceLane, ThreadPool};

use crate::ledger::{Alive, Output, Task};
use crate::settings::random_lane_config;
use crate::support::{HOUR, assert_balanced, boom, on_drop, poll};

#[derive(Default)]
struct Tally {
    started: AtomicUsize,
    /// What the resources that have been dropped had counted.
    uses: AtomicUsize,
    drops: AtomicUsize,
}

struct Resource {
    tally: Arc<Tally>,
    uses: usize,
    is_in_use: AtomicBool,
}

impl Drop for Resource {
    fn drop(&mut self) {
        assert!(thread::current().name().unwrap().starts_with("owner-"));
        self.tally.uses.fetch_add(self.uses, SeqCst);
        self.tally.drops.fetch_add(1, SeqCst);
    }
}

fn task(lane: &ResourceLane<Resource>, seed: u64) -> impl FnOnce(&mut Resource) + Send + use<> {
    let lane = lane.clone();
    move |resource| {
        assert!(!resource.is_in_use.swap(true, SeqCst));
        resource.uses += 1;
        resource.tally.started.fetch_add(1, SeqCst);
        let mut rng = Rng::with_seed(seed);
        match rng.u8(..6) {
            0 => _ = lane.execute(boxed(&lane, rng.u64(..))),
            1 => thread::yield_now(),
            _ => {}
        }
        resource.is_in_use.store(false, SeqCst);
        if rng.u8(..8) == 0 {
            boom();
        }
    }
}

fn boxed(lane: &ResourceLane<Resource>, seed: u64) -> Box<dyn FnOnce(&mut Resource) + Send> {
    Box::new(task(lane, seed))
}

fn call(lane: &ResourceLane<Resource>, count: usize, rng: &mut Rng) {
    let (token, task) = (CancelToken::new(), task(lane, rng.u64(..)));
    let moment = Duration::from_micros(rng.u64(..200));
    let builder = match rng.u8(..6) {
        0 => lane.task().cancel_with(&token),
        1 => lane.task().start_within(moment),
        2 => lane.task().time_limit(moment),
        3 => lane.task().priority(rng.i32(-1..=1)),
        _ => lane.task(),
    };
    match rng.u8(..16) {
        0..4 => _ = builder.execute(task),
        4..6 => _ = builder.submit(task).map(|handle| handle.join()),
        6..8 => _ = builder.try_submit(task).map(|handle| handle.cancel()),
        8..10 => _ = builder.try_submit(task).map(|handle| handle.then_submit(drop)),
        10..13 => _ = poll(&mut builder.run(task)),
        13 => lane.reconfigure(|config| config.max_active = Some(rng.usize(1..=count))).unwrap(),
        14 => lane.cancel_all(),
        _ => {
            lane.pause();
            _ = builder.try_execute(task);
            lane.resume();
        }
    }
    token.cancel();
}

pub fn round(seed: u64) {
    use Overflow::{Block, CallerRuns, Discard, DiscardOldest, Reject};
    let (mut rng, tally) = (Rng::with_seed(seed), Arc::<Tally>::default());
    let builder = ThreadPool::builder().name("owner").threads(rng.usize(1..=4));
    let builder = builder.on_panic(|_| ());
    let (pool, count) = (builder.build().unwrap(), rng.usize(1..=3));
    let resource = |_| Resource { tally: tally.clone(), uses: 0, is_in_use: false.into() };
    let lane = (pool.lane("resources").queue_capacity(rng.usize(..6)))
        .overflow(rng.choice([Block, CallerRuns, Discard, DiscardOldest, Reject]).unwrap())
        .shed_delay(rng.choice([Duration::ZERO, Duration::MAX]).unwrap())
        .build_with((0..count).map(resource))
        .unwrap();
    thread::scope(|scope| {
        for mut rng in [rng.fork(), rng.fork(), rng.fork()] {
            let lane = &lane;
            scope.spawn(move || (0..100).for_each(|_| call(lane, count, &mut rng)));
        }
        (0..50).for_each(|_| call(&lane, count, &mut rng));
        match rng.u8(..4) {
            0 => assert!(pool.shutdown_now().is_empty()),
            1 => pool.shutdown(),
            _ => {}
        }
    });
    let (handle, _kept) = (pool.handle(), rng.bool().then_some(lane));
    drop(pool);
    assert!(handle.await_termination(HOUR));
    assert_balanced(handle.stats());
    assert_eq!(tally.drops.load(SeqCst), count);
    assert_eq!(tally.uses.load(SeqCst), tally.started.load(SeqCst));
}

pub struct Connection {
    is_in_use: AtomicBool,
    _alive: Alive,
}

/// The lane that a round's callers share, until one of them drops it.
#[derive(Default)]
pub struct Shared(Mutex<Option<ResourceLane<Connection>>>);

impl Shared {
    pub fn open(&self, pool: &PoolHandle, living: &Arc<AtomicUsize>, rng: &mut Rng) {
        let (mut config, count) = (random_lane_config(rng, false), rng.usize(1..=3));
        (config.reserved_threads, config.max_active) =
            (0, config.max_active.map(|it| it.min(count)));
        let connect = |_| Connection { is_in_use: false.into(), _alive: Alive::among(living) };
        let lane = pool.lane("connections").config(config).build_with((0..count).map(connect));
        *self.0.lock().unwrap() = Some(lane.unwrap());
    }

    pub fn lane(&self) -> Option<ResourceLane<Connection>> {
        self.0.lock().unwrap().clone()
    }

    pub fn close(&self) {
        let lane = self.0.lock().unwrap().take();
        drop(lane);
    }
}

/// Has `task` hold a connection for as long as it runs.
pub fn connected(task: Task) -> impl FnOnce(&mut Connection) -> Output + Send {
    |connection| {
        assert!(!connection.is_in_use.swap(true, SeqCst), "G51: two tasks have one resource");
        let _release = on_drop(|| connection.is_in_use.store(false, SeqCst));
        task()
    }
}
