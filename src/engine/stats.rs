//! Counting what becomes of tasks.

use super::Engine;
use super::state::State;
use crate::base::error::ErrorKind;
use crate::task::cell::Ending;

/// A pool's gauges, and its counters since it was built.
///
/// At rest, `accepted` equals `completed + panicked + cancelled + discarded + expired + shed +
/// drained + active + queued`, plus timers not yet queued. Under load, a task on its way to a worker is in none of these.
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
    /// Calls, and timers that are due, waiting for room.
    pub waiting: usize,
    /// Tasks that the pool took on.
    pub accepted: u64,
    /// Tasks that returned normally, interrupted or not.
    pub completed: u64,
    /// Tasks that panicked.
    pub panicked: u64,
    /// Tasks cancelled before they started.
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
    /// Threads that could not be started.
    pub spawn_failures: u64,
}

/// The two counters that workers also move without the state lock.
#[derive(Default)]
pub(super) struct Endings {
    returned: u64,
    panicked: u64,
}

impl Endings {
    #[inline]
    pub fn count(&mut self, ending: Ending) {
        match ending {
            Ending::Returned => self.returned += 1,
            Ending::Panicked => self.panicked += 1,
        }
    }
}

impl Stats {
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
            spawn_failures
        ]
    }

    pub(super) fn absorb(&mut self, endings: Endings) {
        self.completed += endings.returned;
        self.panicked += endings.panicked;
    }

    pub(super) fn count_ending(&mut self, ending: Ending) {
        let mut one = Endings::default();
        one.count(ending);
        self.absorb(one);
    }

    /// Counts an accepted task that will not run.
    pub(super) fn count_unrun(&mut self, reason: ErrorKind) {
        *match reason {
            ErrorKind::Cancelled => &mut self.cancelled,
            ErrorKind::Discarded | ErrorKind::SpawnFailed => &mut self.discarded,
            ErrorKind::Expired => &mut self.expired,
            ErrorKind::Shed => &mut self.shed,
            ErrorKind::ShutDown => &mut self.drained,
            ErrorKind::Saturated | ErrorKind::Panicked => {
                unreachable!("not a fate of an unrun task")
            }
        } += 1;
    }
}

impl State {
    pub fn snapshot(&self) -> Stats {
        let load = self.load();
        Stats {
            threads: self.crew.alive(),
            target_threads: self.limits.max,
            active: self.crew.busy() - self.waking + self.nested,
            queued: load.backlog.saturating_sub(load.free + load.coming),
            waiting: self.line.len(),
            ..self.stats
        }
    }
}

impl Engine {
    /// The credit, and whether the queue's head is on loan.
    #[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
    pub fn short_cuts(&self) -> (usize, bool) {
        let state = self.state.lock();
        (state.credit, state.lent)
    }

    pub fn stats(&self) -> Stats {
        self.lock().snapshot()
    }
}
