//! Where a new task goes: core threads, the queue, extra threads, or nowhere.

use crate::base::config::{Config, Growth};

/// The limits that admission works with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// Below this, a task starts a thread even if others are idle. At least 1.
    core: usize,
    /// Below this, a task starts a thread rather than wait.
    eager: usize,
    pub max: usize,
    capacity: usize,
}

/// What the pool holds now.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    /// Workers alive or being started.
    pub threads: usize,
    /// Workers with no task. The first `free` tasks of the backlog are theirs, and use no capacity.
    pub free: usize,
    /// Threads being started without a task, which will be free.
    pub coming: usize,
    /// Accepted tasks that no worker has taken.
    pub backlog: usize,
}

/// What a lane, or one of its keys, holds now.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level {
    pub capacity: usize,
    /// Queued tasks, and permits.
    pub used: usize,
    pub ready: usize,
}

/// What a task finds in its lane, in a pool that has lanes. There `Load::backlog` counts only ready tasks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaneLoad {
    pub lane: Level,
    pub key: Level,
    /// How many new tasks would be ready.
    pub openings: usize,
    /// Whether the first of those would have a reserved thread.
    pub is_reserved: bool,
}

impl LaneLoad {
    /// Whether there is room with `free` workers, which serve the others of `ready` tasks first,
    /// and with `new` threads started for this lane.
    fn has_room(self, ready: usize, free: usize, new: usize) -> bool {
        [self.lane, self.key].into_iter().all(|level| {
            let workers =
                free.saturating_sub(ready.saturating_sub(level.ready)).saturating_add(new);
            let bound_for_workers = workers.min(level.ready.saturating_add(self.openings));
            level.used < level.capacity.saturating_add(bound_for_workers)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Admission {
    StartThread,
    /// An idle worker or the queue takes it.
    Enqueue,
    Saturated,
}

impl Limits {
    /// `max` is the configured one, or the controller's target.
    pub fn of(config: &Config, max: usize) -> Self {
        let core = config.core_threads.max(1);
        let eager = if config.growth == Growth::QueueFirst { core } else { max };
        Self { core, eager, max, capacity: config.queue_capacity.unwrap_or(usize::MAX) }
    }

    /// The same limits for a pool that cannot start a thread just now.
    pub fn without_new_threads(self) -> Self {
        Self { core: 0, eager: 0, max: 0, ..self }
    }

    /// Decides for a task that arrives behind `claims` others, each promised a unit of room.
    pub fn admit(self, load: Load, claims: usize) -> Admission {
        if self.room(load) <= claims {
            Admission::Saturated
        } else if load.threads < self.core {
            Admission::StartThread
        } else if load.backlog < load.free {
            Admission::Enqueue
        } else if load.threads < self.eager {
            Admission::StartThread
        } else if self.places(load) > 0 {
            Admission::Enqueue
        } else if load.threads < self.max {
            Admission::StartThread
        } else {
            // The only room left is a thread that is coming.
            Admission::Enqueue
        }
    }

    /// `admit`, in a pool that has lanes. A task that is held back starts no thread.
    pub fn admit_to_lane(self, load: Load, lane: LaneLoad) -> Admission {
        let Load { threads, free, coming, backlog: ready } = load;
        let eager = if lane.is_reserved { self.max } else { self.eager };
        let wants_thread = threads < self.core || (ready >= free && threads < eager);
        if !lane.has_room(ready, free + coming, self.max.saturating_sub(threads)) {
            Admission::Saturated
        } else if lane.openings > 0 && wants_thread {
            Admission::StartThread
        } else if lane.has_room(ready, free, 0) || threads >= self.max {
            Admission::Enqueue
        } else {
            Admission::StartThread
        }
    }

    /// Whether a task that finds room in its lane is sure to start no thread.
    #[inline(always)]
    pub fn has_enough_threads(self, threads: usize) -> bool {
        threads >= self.eager
    }

    /// A quicker test for the usual answer of `admit`.
    #[inline(always)]
    pub fn is_sure_to_enqueue(self, load: Load, claims: usize) -> bool {
        let places = if load.threads < self.eager { 0 } else { self.capacity };
        load.threads >= self.core && load.backlog + claims < places.saturating_add(load.free)
    }

    /// How many more tasks the pool can take, in any way.
    pub fn room(self, load: Load) -> usize {
        let startable = self.max.saturating_sub(load.threads);
        self.places(Load { free: load.free + load.coming, ..load }).saturating_add(startable)
    }

    /// How many more tasks idle workers and the queue can take.
    pub fn places(self, load: Load) -> usize {
        self.capacity.saturating_add(load.free).saturating_sub(load.backlog)
    }

    /// Whether a task may be queued past the capacity: one for each worker may.
    pub fn has_overdraft(self, load: Load) -> bool {
        self.places(Load { free: load.free + load.threads, ..load }) > 0
    }

    pub fn with_capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// Whether to start a thread for tasks that are already here: the backlog, or a `stranded`
    /// waiter that has a right to room but found no place.
    pub fn wants_thread(self, load: Load, stranded: bool) -> bool {
        let for_backlog = load.backlog > load.free && load.threads < self.eager;
        for_backlog || (stranded && load.threads < self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arbitrary(random: &mut fastrand::Rng) -> (Limits, Load) {
        let max = random.usize(1..5);
        let config = Config {
            core_threads: random.usize(0..=max),
            max_threads: max,
            queue_capacity: Some(random.usize(0..4)),
            growth: [Growth::QueueFirst, Growth::ThreadsFirst][random.usize(0..2)],
            ..Config::default()
        };
        let threads = random.usize(0..6);
        let free = random.usize(0..=threads);
        (
            Limits::of(&config, max),
            Load { threads, free, coming: random.usize(0..2), backlog: random.usize(0..6) },
        )
    }

    #[test]
    fn the_quick_test_passes_only_tasks_that_would_be_enqueued() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let (limits, mut load) = arbitrary(&mut random);
            let claims = random.usize(0..3);
            while limits.is_sure_to_enqueue(load, claims) {
                assert_eq!(limits.admit(load, claims), Admission::Enqueue, "{limits:?} {load:?}");
                load.backlog += 1;
            }
            if claims == 0 && load.coming == 0 {
                assert_ne!(limits.admit(load, 0), Admission::Enqueue, "{limits:?} {load:?}");
            }
        }
    }

    #[test]
    fn exactly_the_unclaimed_room_is_admitted() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2_000 {
            let (limits, mut load) = arbitrary(&mut random);
            let claims = random.usize(0..3);
            for _ in 0..limits.room(load).saturating_sub(claims) {
                match limits.admit(load, claims) {
                    Admission::StartThread => load.threads += 1,
                    Admission::Enqueue => load.backlog += 1,
                    Admission::Saturated => panic!("refused with room: {limits:?} {load:?}"),
                }
            }
            assert_eq!(limits.admit(load, claims), Admission::Saturated);
        }
    }

    #[test]
    fn the_overdraft_is_one_task_for_each_thread() {
        let limits = Limits::of(&Config::default(), 3).with_capacity(4);
        let allows =
            |backlog| limits.has_overdraft(Load { threads: 3, backlog, ..Load::default() });
        assert_eq!([6, 7].map(allows), [true, false]);
    }

    #[test]
    fn a_stranded_waiter_gets_a_thread_only_below_max() {
        let limits = Limits::of(&Config::default().with_threads(Some(1), Some(2)), 2);
        let wants = |threads| limits.wants_thread(Load { threads, ..Load::default() }, true);
        assert_eq!([1, 2].map(wants), [true, false]);
    }

    #[test]
    fn a_lane_that_holds_nothing_back_admits_as_the_pool_does() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2_000 {
            let (limits, load) = arbitrary(&mut random);
            // Past its capacity, a lane needs a thread for each extra task before it has room.
            let backlog = load.backlog.min(limits.capacity + load.free);
            let load = Load { coming: 0, backlog, ..load };
            let level = Level { capacity: limits.capacity, used: backlog, ready: backlog };
            let lane =
                LaneLoad { lane: level, key: level, openings: usize::MAX, is_reserved: false };
            let expected = limits.admit(load, 0);
            assert_eq!(limits.admit_to_lane(load, lane), expected, "{limits:?} {load:?}");
        }
    }
}
