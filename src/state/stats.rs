//! Counting what becomes of tasks.

use std::time::Duration;

use crate::error::ErrorKind;
use crate::task::work::Ending;

/// A pool's gauges, and its counters since it was built.
///
/// At rest, `accepted` equals `completed + panicked + cancelled + discarded + expired + shed +
/// drained + active + queued`, plus timers and dependants not yet queued. Under load, a task on its way to a worker is in none of these.
///
/// ```
/// let pool = shiftwork::ThreadPool::single();
/// pool.submit(|| ())?.join()?;
/// let stats = pool.stats();
/// assert_eq!((stats.accepted, stats.completed, stats.active), (1, 1, 0));
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Workers alive.
    pub threads: usize,
    /// The most workers that were ever alive at once.
    pub largest_threads: usize,
    /// The most workers allowed now: `max_threads`, or what [`Growth::Adaptive`](crate::Growth::Adaptive) has chosen.
    pub target_threads: usize,
    /// Tasks running on workers. A worker that joins a queued task runs it, so this may exceed `threads`.
    pub active: usize,
    /// Tasks that use the queue's capacity.
    pub queued: usize,
    /// Calls, and timers and dependants that are due, waiting for room.
    pub waiting: usize,
    /// Tasks that the pool took on.
    pub accepted: u64,
    /// Tasks that returned normally, interrupted or not.
    pub completed: u64,
    /// Tasks that panicked.
    pub panicked: u64,
    /// Tasks cancelled before they started, and those that resolved as `InputFailed` or `WouldDeadlock`.
    pub cancelled: u64,
    /// Tasks thrown out by the overflow policy, or because no thread could start.
    pub discarded: u64,
    /// Tasks that did not start in the time allowed.
    pub expired: u64,
    /// Tasks shed under overload.
    pub shed: u64,
    /// Tasks that a shutdown resolved or returned.
    pub drained: u64,
    /// Submissions that ended in an error. They are not in `accepted`.
    pub rejected: u64,
    /// Tasks that their submitter ran. They are in no other counter.
    pub caller_runs: u64,
    /// Calls that found no room, whether they then waited, failed, ran in place or discarded a task.
    pub saturated: u64,
    /// Tasks and pipelines that were interrupted by their [time limits](crate::TaskBuilder::time_limit). Each also has a fate.
    pub overran: u64,
    /// Threads that could not be started.
    pub spawn_failures: u64,
}

impl Stats {
    /// Every counter, by its field's name.
    pub(crate) fn counters(&self) -> [(&'static str, u64); 13] {
        macro_rules! named {
            ($($field:ident),*) => { [$((stringify!($field), self.$field)),*] };
        }
        named![
            accepted,
            completed,
            panicked,
            cancelled,
            discarded,
            expired,
            shed,
            drained,
            rejected,
            caller_runs,
            saturated,
            overran,
            spawn_failures
        ]
    }
}

/// A lane's gauges, and its counters since it was built. They mean what those of [`Stats`] do, which include them.
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let lane = pool.lane("reports").build()?;
/// lane.submit(|| ())?.join()?;
/// assert_eq!((lane.stats().completed, pool.stats().completed), (1, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneStats {
    /// Tasks running on workers.
    pub active: usize,
    /// Tasks that use the lane's capacity, those held back by a limit or a pause included.
    pub queued: usize,
    /// Calls, and timers and dependants that are due, waiting for room.
    pub waiting: usize,
    /// Keys that a task, timer, waiter or permit uses.
    pub keys: usize,
    /// Tasks that the lane took on.
    pub accepted: u64,
    /// Tasks that returned normally, interrupted or not.
    pub completed: u64,
    /// Tasks that panicked.
    pub panicked: u64,
    /// Tasks cancelled before they started, and those that resolved as `InputFailed` or `WouldDeadlock`.
    pub cancelled: u64,
    /// Tasks thrown out by the overflow policy, or because no thread could start.
    pub discarded: u64,
    /// Tasks that did not start in the time allowed.
    pub expired: u64,
    /// Tasks shed under overload.
    pub shed: u64,
    /// Tasks that a shutdown resolved or returned.
    pub drained: u64,
    /// Submissions that ended in an error. They are not in `accepted`.
    pub rejected: u64,
    /// Tasks that their submitter ran. They are in no other counter.
    pub caller_runs: u64,
    /// Calls that found no room, whether they then waited, failed, ran in place or discarded a task.
    pub saturated: u64,
    /// Tasks and pipelines that were interrupted by their [time limits](crate::TaskBuilder::time_limit). Each also has a fate.
    pub overran: u64,
    /// The time that its tasks have run, added up, those still running included.
    pub busy_time: Duration,
}

impl LaneStats {
    /// Every counter, by its field's name.
    pub(crate) fn counters(&self) -> [(&'static str, u64); 12] {
        macro_rules! named {
            ($($field:ident),*) => { [$((stringify!($field), self.$field)),*] };
        }
        named![
            accepted,
            completed,
            panicked,
            cancelled,
            discarded,
            expired,
            shed,
            drained,
            rejected,
            caller_runs,
            saturated,
            overran
        ]
    }
}

/// One key's gauges. They mean what those of [`LaneStats`] do.
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let tenants = pool.lane("tenants").build_keyed::<String>()?;
/// tenants.pause();
/// tenants.key("acme".into()).execute(|| ())?;
/// assert_eq!((tenants.key_stats("acme").queued, tenants.key_stats("other").queued), (1, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyStats {
    /// Tasks running on workers.
    pub active: usize,
    /// Tasks that use capacity, those held back by a limit or a pause included.
    pub queued: usize,
    /// Calls, and timers and dependants that are due, waiting for room.
    pub waiting: usize,
}

/// Something that a counter counts.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Count {
    Accepted,
    /// It moves only a gauge.
    Started,
    Ended(Ending),
    /// An accepted task will not run, for this reason.
    Unrun(ErrorKind),
    Rejected,
    CallerRan,
    Saturated,
    Overran,
    SpawnFailure,
}

/// The counters of [`Stats`]. Its gauges are worked out when they are asked for.
#[derive(Default)]
pub(crate) struct Counters(Stats);

impl Counters {
    /// The one place where a counter moves.
    #[inline(always)]
    pub fn add(&mut self, count: Count) {
        let stats = &mut self.0;
        *match count {
            Count::Accepted => &mut stats.accepted,
            Count::Started => return,
            Count::Ended(Ending::Returned) => &mut stats.completed,
            Count::Ended(Ending::Panicked) => &mut stats.panicked,
            Count::Unrun(
                ErrorKind::Cancelled | ErrorKind::WouldDeadlock | ErrorKind::InputFailed,
            ) => &mut stats.cancelled,
            Count::Unrun(ErrorKind::Discarded | ErrorKind::SpawnFailed) => &mut stats.discarded,
            Count::Unrun(ErrorKind::Expired) => &mut stats.expired,
            Count::Unrun(ErrorKind::Shed) => &mut stats.shed,
            Count::Unrun(ErrorKind::ShutDown) => &mut stats.drained,
            Count::Unrun(ErrorKind::Saturated | ErrorKind::Panicked) => {
                unreachable!("not a fate of an unrun task")
            }
            Count::Rejected => &mut stats.rejected,
            Count::CallerRan => &mut stats.caller_runs,
            Count::Saturated => &mut stats.saturated,
            Count::Overran => &mut stats.overran,
            Count::SpawnFailure => &mut stats.spawn_failures,
        } += 1;
    }

    pub fn of_lane(&self) -> LaneStats {
        macro_rules! copied {
            ($($field:ident),*) => { LaneStats { $($field: self.0.$field,)* ..LaneStats::default() } };
        }
        copied![
            accepted,
            completed,
            panicked,
            cancelled,
            discarded,
            expired,
            shed,
            drained,
            rejected,
            caller_runs,
            saturated,
            overran
        ]
    }

    pub fn of_pool(&self) -> Stats {
        self.0
    }
}
