//! Tasks that are ready to start and have not: the queue, whatever waits for room in it, and the
//! limits on their waits.

use std::time::Duration;

use super::effects::{Effect, Effects};
use super::waiters::{Turn, Waiter, Waiters};
use crate::base::clock::{Now, Time};
use crate::policy::shedding::Shedder;
use crate::queue::{Limit, Loan, Position, RankedQueue, Segment, Spares, Watchlist};
use crate::task::cell::Header;
use crate::task::label::Label;
use crate::task::record::{Draft, Record, Storable, Task};
use crate::task::work::Tracking;

/// The most tasks that expire or are shed under one hold of the lock, give or take a chunk.
const BATCH: usize = 1_024;

/// Where to look when a time on a watchlist comes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spot {
    Queue(Position),
    Waiter(Turn),
}

/// A task that has waited too long.
pub(crate) enum Overdue {
    Queued(Task),
    Waiting(Waiter),
}

#[derive(Default)]
pub(crate) struct Backlog {
    queue: RankedQueue,
    waiters: Waiters,
    /// Units of room that `Permit`s hold.
    permits: usize,
    /// By `Limit`.
    watchlists: [Watchlist<Spot>; 2],
    shedder: Shedder,
    spares: Spares,
    arrivals: u64,
}

/// A task's times, by `Limit`.
type Times = [Option<Time>; 2];
const LIMITS: [Limit; 2] = [Limit::Expiry, Limit::Age];

/// Notes a new task's times in its segment, and keeps those that are the earliest there.
#[inline(always)]
fn lower(segment: &mut Segment, priority: i32, [expiry, age]: Times) -> (Spot, Times) {
    let expiry = expiry.filter(|&time| segment.lower(Limit::Expiry, time));
    let age = age.filter(|&time| segment.lower(Limit::Age, time));
    (Spot::Queue(Position { priority, segment: segment.number() }), [expiry, age])
}

impl Backlog {
    /// Tasks in the queue, those that free workers are about to take included.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    #[inline(always)]
    pub fn waiting(&self) -> usize {
        self.waiters.len()
    }

    #[inline(always)]
    pub fn permits(&self) -> usize {
        self.permits
    }

    #[inline(always)]
    pub fn would_overtake(&self, priority: i32) -> bool {
        self.queue.would_overtake(priority)
    }

    #[inline(always)]
    pub fn would_overtake_loan(&self, priority: i32) -> bool {
        self.queue.lent().is_some_and(|lent| priority > lent.priority)
    }

    /// Takes out the next tasks. Until `take_back`, only `push` is allowed, behind them.
    pub fn lend(&mut self) -> Loan {
        self.queue.lend()
    }

    pub fn take_back(&mut self, loan: Loan) {
        self.queue.take_back(loan, &mut self.spares);
    }

    #[inline(always)]
    pub fn push<W: Tracking>(&mut self, label: Option<&mut Label>, work: Storable<W>) {
        let (priority, times) = label.as_ref().map_or((0, [None; 2]), |label| {
            (label.class.priority, [label.expiry, label.since.filter(|_| label.class.may_be_shed)])
        });
        let segment = self.queue.push(priority, Draft::new(label, work), &mut self.spares);
        if let (spot, times @ ([Some(_), _] | [_, Some(_)])) = lower(segment, priority, times) {
            self.watch(spot, times);
        }
    }

    pub fn push_task(&mut self, task: Task) {
        let (times, priority) = (LIMITS.map(|limit| limit.of(&task)), task.class().priority);
        let (spot, times) = lower(self.queue.push_task(task, &mut self.spares), priority, times);
        self.watch(spot, times);
    }

    /// Moves the next task into the empty `task`. The queue must not be empty.
    #[inline(always)]
    pub fn pop_into(&mut self, task: &mut Task) {
        self.queue.pop_into(task, &mut self.spares);
    }

    pub fn pop(&mut self) -> Option<Task> {
        let mut task = (self.len() > 0).then(Task::default)?;
        self.pop_into(&mut task);
        Some(task)
    }

    pub fn remove(&mut self, task: &Header) -> Option<Task> {
        self.queue.remove(task, &mut self.spares)
    }

    /// Removes what `DiscardOldest` throws out for a task of `priority`.
    pub fn evict(&mut self, priority: i32) -> Option<Task> {
        self.queue.evict(priority, &mut self.spares)
    }

    /// The queued tasks, in the order of service.
    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.queue.iter()
    }

    pub fn add_waiter(&mut self, waiter: Waiter) -> Turn {
        let times = LIMITS.map(|limit| limit.of(waiter.task()?));
        self.arrivals += 1;
        let turn = self.waiters.push(self.arrivals, waiter);
        self.watch(Spot::Waiter(turn), times);
        turn
    }

    pub fn waiters(&self) -> &Waiters {
        &self.waiters
    }

    pub fn remove_waiter(&mut self, turn: Turn) -> Option<Waiter> {
        self.waiters.remove(turn)
    }

    pub fn add_permit(&mut self) {
        self.permits += 1;
    }

    pub fn remove_permit(&mut self) {
        self.permits -= 1;
    }

    fn watch(&mut self, spot: Spot, times: Times) {
        for limit in LIMITS {
            let Self { queue, waiters, watchlists, .. } = self;
            let list = &mut watchlists[limit as usize];
            if times[limit as usize].is_some_and(|time| list.push(time, spot)) {
                list.purge(|time, spot| match spot {
                    Spot::Queue(at) if queue.lent() == Some(at) => true,
                    Spot::Queue(at) => {
                        queue.segment(at).is_some_and(|it| it.earliest(limit) == time)
                    }
                    Spot::Waiter(turn) => waiters.get(turn).is_some(),
                });
            }
        }
    }

    /// A time no later than the earliest of any task's.
    #[inline(always)]
    pub fn earliest(&self, limit: Limit) -> Time {
        self.watchlists[limit as usize].first()
    }

    /// Takes the first entry off a watchlist until it is one that is exact, or after `cutoff`.
    fn first_by(&mut self, limit: Limit, cutoff: Time) -> Option<(Time, Spot)> {
        while self.earliest(limit) <= cutoff {
            let (time, spot) = self.watchlists[limit as usize].pop()?;
            let exact = match spot {
                Spot::Queue(at) => (self.queue.segment(at))
                    .filter(|segment| segment.earliest(limit) == time)
                    .map_or(Time::NEVER, |segment| segment.refresh(limit)),
                Spot::Waiter(turn) => self.waiters.get(turn).map_or(Time::NEVER, |_| time),
            };
            if exact == time {
                return Some((time, spot));
            }
            self.rewatch(limit, exact, spot);
        }
        None
    }

    fn rewatch(&mut self, limit: Limit, time: Time, spot: Spot) {
        if time != Time::NEVER {
            _ = self.watchlists[limit as usize].push(time, spot);
        }
    }

    /// Removes a batch of the tasks whose time is `cutoff` or before. Any others are still `earliest`.
    pub fn take_overdue(&mut self, limit: Limit, cutoff: Time) -> Vec<Overdue> {
        let mut overdue = Vec::new();
        while overdue.len() < BATCH {
            match self.first_by(limit, cutoff) {
                None => break,
                Some((_, Spot::Waiter(turn))) => {
                    overdue.extend(self.waiters.remove(turn).map(Overdue::Waiting));
                }
                Some((_, spot @ Spot::Queue(at))) => {
                    // Tasks are in order of age, so the first that is young enough ends the search.
                    let choose = |task: &Record| match limit.of(task) {
                        Some(time) if time > cutoff && limit == Limit::Age => None,
                        time => Some(time.is_some_and(|time| time <= cutoff)),
                    };
                    let tasks = self.queue.extract(at, choose, &mut self.spares);
                    overdue.extend(tasks.into_iter().map(Overdue::Queued));
                    let next = self.queue.segment(at).map(|segment| segment.refresh(limit));
                    self.rewatch(limit, next.unwrap_or(Time::NEVER), spot);
                }
            }
        }
        overdue
    }

    /// Whether to shed, now, and if so the tasks submitted by what time.
    #[inline(always)]
    pub fn shedding_cutoff(&mut self, target: Duration, now: &Now) -> Option<Time> {
        if self.earliest(Limit::Age) == Time::NEVER {
            return None;
        }
        let cutoff = now.get() - target - Duration::from_nanos(1);
        if self.earliest(Limit::Age) > cutoff {
            return None;
        }
        let (oldest, spot) = self.first_by(Limit::Age, cutoff)?;
        self.rewatch(Limit::Age, oldest, spot);
        self.shedder.observe(target, oldest, now.get()).then_some(cutoff)
    }

    pub fn forget_overload(&mut self) {
        self.shedder = Shedder::default();
    }

    /// Once nothing is left, forgets the times of tasks that have gone, which would cost later ones a clock read.
    #[inline]
    pub fn forget_times(&mut self) {
        for limit in LIMITS {
            if self.earliest(limit) != Time::NEVER && self.len() + self.waiting() == 0 {
                _ = self.first_by(limit, Time::NEVER);
                self.watchlists[limit as usize].purge(|_, _| false);
            }
        }
    }

    #[inline]
    pub fn needs_trimming(&self) -> bool {
        self.spares.needs_trimming()
    }

    /// Gives back the memory that was kept for a burst.
    pub fn trim(&mut self, effects: &mut Effects) {
        self.forget_times();
        if self.needs_trimming() {
            effects.push(Effect::Free(Box::new(self.spares.trim())));
        }
    }
}
