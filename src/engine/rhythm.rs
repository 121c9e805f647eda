//! How a worker waits: for the pool's lock, and for more tasks. It goes by what it has lately run.
//!
//! All of this affects speed, and no guarantee.

use std::mem;
use std::time::Duration;

use super::core::{Engine, Locked};
use super::run::Execution;
use crate::base::config::{Config, Overflow};
use crate::base::flow::LaneId;
use crate::base::parker::Parker;
use crate::base::sync::{MODELLED, MutexGuard};
use crate::base::{spin, yielding};
use crate::policy::flood::Look;
use crate::queue::LONG_QUEUE;
use crate::state::pool::State;

/// So many tasks in a row are a burst, which is likely to go on after a gap in the queue.
const BURST: u64 = if MODELLED { 2 } else { 4 };
/// How long a worker stays awake in such a gap. A wake-up would cost the submitter about as much.
const LINGER: Duration = Duration::from_micros(6);
/// The same after running a graph. Tasks that are attached meanwhile are then released in one run.
const LINGER_IN_GRAPH: Duration = Duration::from_micros(60);
/// After so many tasks in a row, a busy pool lock means that a submitter is in a tight loop.
const STREAM: u64 = 16;
/// How long a worker then lets tasks gather. Coming back for a handful would stall the submitter.
const GATHER: Duration = Duration::from_micros(12);
/// The same in a flood. It sleeps, so that the submitter is sure of a core.
const GATHER_IN_FLOOD: Duration = Duration::from_micros(50);

pub(super) struct Rhythm {
    /// The tasks that it has run, and that count when it last found the queue empty.
    run: u64,
    run_when_dry: u64,
    /// Whether any since then had dependants.
    is_in_graph: bool,
    /// Whether it has run a task since it last slept.
    is_warm: bool,
    /// Whether the queue had room for tasks to gather, at its last look.
    is_queue_long: bool,
    /// Whether it yields its core when it stands aside. That can lose a time slice while a task counts
    /// on this worker, so it is only for partners that take turns: a blocked submitter, or a graph's.
    yields: bool,
    /// Whether another worker was awake when it ran out of tasks.
    has_company: bool,
    /// In a pool that has lanes.
    look: Option<Look>,
}

impl Rhythm {
    pub fn new() -> Self {
        Self {
            run: 0,
            run_when_dry: 0,
            is_in_graph: false,
            is_warm: false,
            is_queue_long: true,
            yields: false,
            has_company: false,
            look: None,
        }
    }

    #[inline(always)]
    pub fn note_task(&mut self) {
        self.run += 1;
    }

    fn streak(&self) -> u64 {
        self.run - self.run_when_dry
    }

    /// Takes the pool's lock, to report the task that has just run.
    #[inline(always)]
    pub fn lock<'a>(&mut self, engine: &'a Engine, ended: &Execution) -> Locked<'a> {
        self.is_in_graph |= ended.has_dependants();
        let guard = engine.mutex().try_lock().unwrap_or_else(|| self.lock_in_turn(engine, ended));
        let state = engine.locked(guard);
        self.look = ended.held().map(|flow| self.look_at(&state, flow.lane));
        let capacity = self.look.map(|look| look.capacity).or(state.config().queue_capacity);
        self.is_queue_long = capacity.is_none_or(|most| most >= LONG_QUEUE);
        state
    }

    fn lock_in_turn<'a>(&self, engine: &'a Engine, ended: &Execution) -> MutexGuard<'a, State> {
        // In a graph, every task ends here, and so the workers are tight loops too.
        if ended.has_dependants() {
            return engine.mutex().lock_hot_awake();
        }
        let is_flood =
            |look: Look| look.calls_for_gathering(engine.setup.clock.roughly_now(), self.run);
        // So long a pause must not keep a handle from resolving.
        if !ended.has_handle() && self.look.is_some_and(is_flood) {
            std::thread::sleep(GATHER_IN_FLOOD);
        } else if self.streak() >= STREAM && self.is_queue_long {
            self.stand_aside(GATHER);
        }
        engine.mutex().lock_briefly()
    }

    fn look_at(&self, state: &State, lane: LaneId) -> Look {
        let (lanes, room) = (&state.backlog.lanes, state.backlog.lanes.room(lane));
        Look {
            time: lanes.time(),
            run: self.run,
            flooded: state.flooded,
            tasks: state.backlog.len(),
            flows: lanes.rivals(lane),
            capacity: room.capacity.min(room.key_capacity),
        }
    }

    /// Notes that the queue is empty. Gives the time for which to stay awake, if more tasks are likely.
    pub fn run_dry(&mut self, config: &Config) -> Option<Duration> {
        let (streak, is_in_graph) = (self.streak(), mem::take(&mut self.is_in_graph));
        self.run_when_dry = self.run;
        self.is_warm |= streak > 0;
        let blocks = config.queue_capacity.is_some() && config.overflow == Overflow::Block;
        self.yields = is_in_graph || blocks;
        (streak >= BURST).then_some(if is_in_graph { LINGER_IN_GRAPH } else { LINGER })
    }

    /// To be called once the worker is `Idle`.
    pub fn note_company(&mut self, state: &State) {
        self.has_company = state.workers.occupied() > 0 || state.workers.has_searcher();
    }

    pub fn stand_aside(&self, time: Duration) {
        if self.yields { spin::stand_aside(time) } else { spin::pause_for(time) }
    }

    /// Spins before a sleep, if it has just been at work. Returns whether the wake-up came.
    pub fn catches_wake_up(&mut self, parker: &Parker) -> bool {
        let is_warm = mem::take(&mut self.is_warm);
        if is_warm && self.yields && self.has_company {
            // A thread that this one has preempted would otherwise wait for the spin to end.
            yielding::try_for(Duration::ZERO);
        }
        is_warm && spin::briefly(|| parker.is_notified())
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::ThreadPool;
    use crate::state::staged::{config, staged};
    use crate::state::workers::Phase;
    use crate::support::bounded;
    use crate::task::record::Task;

    #[test]
    fn a_worker_lingers_only_after_a_burst() {
        let mut rhythm = Rhythm::new();
        let lingers = [BURST, 0, BURST - 1, BURST + 1].map(|tasks| {
            (0..tasks).for_each(|_| rhythm.note_task());
            rhythm.run_dry(&Config::default())
        });
        assert_eq!(lingers, [Some(LINGER), None, None, Some(LINGER)]);
    }

    #[test]
    fn a_worker_yields_its_core_only_where_submitters_block() {
        let yields = |(queue_capacity, overflow)| {
            let mut rhythm = Rhythm::new();
            rhythm.run_dry(&Config { queue_capacity, overflow, ..Config::default() });
            rhythm.yields
        };
        let pools =
            [(Some(9), Overflow::Block), (Some(9), Overflow::Reject), (None, Overflow::Block)];
        assert_eq!(pools.map(yields), [true, false, false]);
    }

    #[test]
    fn a_worker_lingers_longer_and_yields_after_any_task_of_a_graph() {
        let (pool, ended) = (ThreadPool::fixed(1), Execution::new(Task::default(), None));
        let after = [false, true].map(|is_in_graph| {
            let mut rhythm = Rhythm { run: BURST, is_in_graph, ..Rhythm::new() };
            drop(rhythm.lock(&pool.engine, &ended));
            (rhythm.run_dry(&Config::default()), rhythm.yields)
        });
        assert_eq!(after, [(Some(LINGER), false), (Some(LINGER_IN_GRAPH), true)]);
    }

    #[test]
    fn tasks_may_gather_only_in_a_long_queue() {
        let is_long = [LONG_QUEUE - 1, LONG_QUEUE].map(|capacity| {
            let (pool, mut rhythm) = (bounded(1, capacity).build().unwrap(), Rhythm::new());
            drop(rhythm.lock(&pool.engine, &Execution::new(Task::default(), None)));
            rhythm.is_queue_long
        });
        assert_eq!(is_long, [false, true]);
    }

    #[test]
    fn a_worker_spins_for_a_wake_up_once_after_work() {
        let (mut rhythm, parker) = (Rhythm::new(), Parker::default());
        parker.unpark();
        let catches = [0, 1, 0].map(|tasks| {
            (0..tasks).for_each(|_| rhythm.note_task());
            (0..2).for_each(|_| _ = rhythm.run_dry(&Config::default()));
            rhythm.catches_wake_up(&parker)
        });
        assert_eq!(catches, [false, true, false]);
    }

    #[test]
    fn only_a_worker_that_is_awake_is_company() {
        let company = [Phase::Idle, Phase::Searching, Phase::Busy].map(|other| {
            let mut rhythm = Rhythm::new();
            rhythm.note_company(&staged(config(2, 2), [Phase::Idle, other], 0));
            rhythm.has_company
        });
        assert_eq!(company, [false, true, true]);
    }
}
