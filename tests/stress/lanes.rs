//! The lanes that a round's callers share, and the checks on their limits.
//!
//! Waits that form a cycle across threads deadlock, as locks do. So lanes have ranks, and a task
//! calls only into a higher rank than its callers', or makes a last call into its own lane and key.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use shiftwork::*;

use crate::settings::{KEYS, random_lane_config};
use crate::support::on_drop;

const RANKS: usize = 3;

/// Makes the same call on a lane of either kind.
macro_rules! either {
    ($lane:expr, $($call:tt)*) => {
        match $lane {
            $crate::lanes::AnyLane::Plain(lane) => lane.$($call)*,
            $crate::lanes::AnyLane::Keyed(lane) => lane.$($call)*,
        }
    };
}
pub(crate) use either;

#[derive(Clone)]
pub enum AnyLane {
    Plain(Lane),
    Keyed(KeyedLane<usize>),
}

impl AnyLane {
    /// `None` if the reserves or the spare threads would leave no thread.
    pub fn build(pool: &PoolHandle, has_keys: bool, config: LaneConfig) -> Option<Self> {
        let reserves = config.reserved_threads + config.spare_threads > 0;
        let builder = pool.lane("lane").config(config);
        let built = match has_keys {
            true => builder.build_keyed().map(Self::Keyed),
            false => builder.build().map(Self::Plain),
        };
        built.inspect_err(|error| assert!(reserves, "{error}")).ok()
    }

    pub fn task(&self, key: usize) -> TaskBuilder<'_> {
        match self {
            Self::Plain(lane) => lane.task(),
            Self::Keyed(lane) => lane.key(key),
        }
    }

    pub fn has_keys(&self) -> bool {
        matches!(self, Self::Keyed(_))
    }

    /// Checks a lane that has no task left, and gives the number that it ran.
    pub fn check_at_rest(&self) -> u64 {
        let stats = either!(self, stats());
        let ended = stats.completed + stats.panicked;
        let unrun = stats.cancelled + stats.discarded + stats.expired + stats.shed + stats.drained;
        assert_eq!(stats.accepted, ended + unrun, "{stats:?}");
        assert_eq!([stats.active, stats.queued, stats.waiting, stats.keys], [0; 4], "{stats:?}");
        ended + stats.caller_runs
    }
}

/// Counts a lane's running tasks. It is no handle, so tasks may keep it.
pub struct Meter {
    rank: usize,
    /// No later limit is above these first ones.
    pub first: LaneConfig,
    in_lane: AtomicUsize,
    in_key: [AtomicUsize; KEYS],
    runs: AtomicU64,
}

/// The lane and key of a task.
#[derive(Clone)]
pub struct Seat(pub Arc<Meter>, pub usize);

/// What a task knows of where it runs.
#[derive(Clone, Default)]
pub struct Standing {
    pub seat: Option<Seat>,
    /// The lowest rank that it may call into.
    floor: usize,
    /// Whether it is a task of a scope, map, batch or pipeline.
    is_part: bool,
}

thread_local! {
    static STACK: RefCell<Vec<Standing>> = const { RefCell::new(Vec::new()) };
    static IS_JOB: Cell<bool> = const { Cell::new(false) };
}

/// A `Job` has left its lane, so no limit applies to it.
pub fn run_job(job: Job) {
    IS_JOB.set(true);
    job.run();
    IS_JOB.set(false);
}

/// To be asked once, as a task starts.
pub fn is_job() -> bool {
    IS_JOB.take()
}

impl Standing {
    fn current() -> Self {
        STACK.with_borrow(|stack| stack.last().cloned().unwrap_or_default())
    }

    /// For a task that this thread is about to submit.
    pub fn of_new_task(seat: Option<Seat>) -> Self {
        let above = seat.as_ref().map_or(0, |seat| seat.0.rank + 1);
        Self { seat, floor: above.max(Self::current().floor), is_part: false }
    }

    pub fn of_new_part(seat: Option<Seat>) -> Self {
        Self { is_part: true, ..Self::of_new_task(seat) }
    }

    /// Counts a task as running until the result is dropped.
    pub fn enter(&self) -> impl Sized + use<> {
        let seat = if is_job() { None } else { self.seat.clone() };
        seat.as_ref().inspect(|seat| _ = seat.0.runs.fetch_add(1, SeqCst));
        self.occupy(seat)
    }

    /// As `enter`, for a call of a pipeline's stage, which is only a part of a task.
    pub fn enter_stage(&self) -> impl Sized + use<> {
        self.occupy(self.seat.clone())
    }

    fn occupy(&self, seat: Option<Seat>) -> impl Sized + use<> {
        let counted = seat.clone().map(|seat| seat.take(self.is_part));
        let floor = self.floor.max(Self::current().floor);
        STACK.with_borrow_mut(|stack| stack.push(Self { seat, floor, ..*self }));
        let leave = |stack: &mut Vec<Self>| {
            stack.pop();
            // The soak would count what a long chain leaves here against the pool.
            if stack.is_empty() {
                stack.shrink_to(8);
            }
        };
        (counted, on_drop(move || STACK.with_borrow_mut(leave)))
    }
}

impl Seat {
    fn take(self, is_part: bool) -> impl Sized {
        let Self(meter, key) = self;
        let beneath: Vec<_> = STACK.with_borrow(|stack| {
            let seats = stack.iter().filter_map(|standing| standing.seat.as_ref());
            seats.filter(|seat| Arc::ptr_eq(&seat.0, &meter)).map(|seat| seat.1).collect()
        });
        let take = |count: &AtomicUsize, limit: Option<usize>, is_held: bool| {
            // G34, G48: a task beneath this one lends its slot. The only one is lent to parts alone.
            let slots = usize::from(!is_held || limit == Some(1) && !is_part);
            let running = count.fetch_add(slots, SeqCst) + slots;
            assert!(limit.is_none_or(|limit| running <= limit), "G29: {running} of {limit:?}");
            slots
        };
        let of_lane = take(&meter.in_lane, meter.first.max_active, !beneath.is_empty());
        let of_key =
            take(&meter.in_key[key], meter.first.max_active_per_key, beneath.contains(&key));
        on_drop(move || {
            meter.in_lane.fetch_sub(of_lane, SeqCst);
            meter.in_key[key].fetch_sub(of_key, SeqCst);
        })
    }
}

/// Where a call sends its tasks.
#[derive(Clone)]
pub struct Target {
    pub lane: AnyLane,
    pub seat: Seat,
}

impl Target {
    pub fn check_at_rest(&self) {
        let (runs, counted) = (self.seat.0.runs.load(SeqCst), self.lane.check_at_rest());
        assert!(runs <= counted, "{runs} runs, and {counted} counted");
    }
}

/// At most one lane of each rank.
#[derive(Default)]
pub struct Lanes(Mutex<[Option<Target>; RANKS]>);

impl Lanes {
    /// Drops one rank's lane, perhaps while it is in use, and perhaps makes another.
    pub fn replace_one(&self, pool: &PoolHandle, rng: &mut Rng) {
        let (rank, has_keys) = (rng.usize(..RANKS), rng.bool());
        let first = random_lane_config(rng, has_keys);
        let lane = (rng.u8(..4) > 0).then(|| AnyLane::build(pool, has_keys, first.clone()));
        let (in_lane, in_key, runs) = Default::default();
        let seat = Seat(Arc::new(Meter { rank, first, in_lane, in_key, runs }), 0);
        let new = lane.flatten().map(|lane| Target { lane, seat });
        let old = std::mem::replace(&mut self.0.lock().unwrap()[rank], new);
        drop(old);
    }

    pub fn all(&self) -> Vec<Target> {
        self.0.lock().unwrap().iter().flatten().cloned().collect()
    }

    pub fn clear(&self) {
        let lanes = std::mem::take(&mut *self.0.lock().unwrap());
        drop(lanes);
    }

    /// A lane that this thread may wait for, and whether the new tasks may make calls in turn.
    pub fn choose(&self, rng: &mut Rng) -> Option<(Target, bool)> {
        let (rank, here) = (rng.usize(..=RANKS), Standing::current());
        let mut target = self.0.lock().unwrap().get(rank)?.clone()?;
        if rank >= here.floor {
            target.seat.1 = if target.lane.has_keys() { rng.usize(..KEYS) } else { 0 };
            return Some((target, true));
        }
        let seat = here.seat.filter(|seat| Arc::ptr_eq(&seat.0, &target.seat.0))?;
        (rank + 1 == here.floor).then_some((Target { seat, ..target }, false))
    }
}
