//! Tasks that are due to start and have not: the queues, whatever waits for room in them, and the
//! limits on their waits.

use std::mem;
use std::time::Duration;

use super::flow::Flow;
use super::lane::Spot;
use super::lanes::Lanes;
use super::waiters::{Turn, Waiter, Waiters};
use crate::base::clock::{Now, Time};
use crate::base::config::Config;
use crate::base::flow::{FlowId, LaneId};
use crate::policy::dispatch::{Slot, Start};
use crate::queue::{Limit, Loan, Position, RankedQueue, Segment, Spares, Watchlist};
use crate::task::cell::Header;
use crate::task::label::Label;
use crate::task::record::{Draft, Record, Storable, Task};
use crate::task::work::Tracking;

/// The most tasks that expire or are shed under one hold of the lock, give or take a chunk.
const BATCH: usize = 1_024;

/// A task that has waited too long.
pub(crate) enum Overdue {
    Queued(Task),
    Waiting(Waiter),
}

/// Names a watchlist.
#[derive(Clone, Copy)]
pub(crate) enum Watched {
    Expiries,
    /// Each lane sheds for itself.
    Ages(LaneId),
}

impl Watched {
    pub const OWN_AGES: Self = Self::Ages(FlowId::OWN.lane);

    fn limit(self) -> Limit {
        match self {
            Self::Expiries => Limit::Expiry,
            Self::Ages(_) => Limit::Age,
        }
    }
}

pub(crate) struct Backlog {
    pub lanes: Lanes,
    expiries: Watchlist<Spot>,
    spares: Spares,
    arrivals: u64,
}

/// A task's times, by `Limit`.
type Times = [Option<Time>; 2];
const LIMITS: [Limit; 2] = [Limit::Expiry, Limit::Age];

/// Notes a new task's times in its segment, and keeps those that are the earliest there.
#[inline(always)]
fn lower(segment: &mut Segment, priority: i32, [expiry, age]: Times) -> (Position, Times) {
    let expiry = expiry.filter(|&time| segment.lower(Limit::Expiry, time));
    let age = age.filter(|&time| segment.lower(Limit::Age, time));
    (Position { priority, segment: segment.number() }, [expiry, age])
}

impl Backlog {
    pub fn new(config: &Config) -> Self {
        let (expiries, spares) = Default::default();
        Self { lanes: Lanes::new(config), expiries, spares, arrivals: 0 }
    }

    /// Tasks in all queues, those that free workers are about to take included.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len_of(FlowId::OWN) + self.lanes.others().queued
    }

    #[inline(always)]
    pub fn waiting(&self) -> usize {
        self.waiters(FlowId::OWN).len() + self.lanes.others().waiting
    }

    #[inline(always)]
    pub fn permits(&self) -> usize {
        self.permits_of(FlowId::OWN) + self.lanes.others().permits
    }

    #[inline(always)]
    pub fn len_of(&self, flow: FlowId) -> usize {
        self.lanes.flow(flow).queue.len()
    }

    pub fn len_of_lane(&self, lane: LaneId) -> usize {
        if self.lanes.is_shared() { self.lanes.lane(lane).contents().queued } else { self.len() }
    }

    #[inline(always)]
    pub fn permits_of(&self, flow: FlowId) -> usize {
        self.lanes.flow(flow).permits
    }

    #[inline(always)]
    pub fn waiters(&self, flow: FlowId) -> &Waiters {
        &self.lanes.flow(flow).waiters
    }

    #[inline(always)]
    pub fn would_overtake(&self, flow: FlowId, priority: i32) -> bool {
        self.lanes.flow(flow).queue.would_overtake(priority)
    }

    /// A flow's queued tasks, in the order of service.
    pub fn iter(&self, flow: FlowId) -> impl Iterator<Item = &Record> {
        self.lanes.flow(flow).queue.iter()
    }

    /// Changes a flow that is in use, and files it.
    #[inline(always)]
    fn edit<R>(&mut self, id: FlowId, change: impl FnOnce(&mut Flow, &mut Spares) -> R) -> R {
        let result = change(self.lanes.flow_mut(id).expect("a flow in use"), &mut self.spares);
        self.lanes.file(id);
        result
    }

    // The head

    #[inline(always)]
    pub fn would_overtake_loan(&self, flow: FlowId, priority: i32) -> bool {
        self.lanes.flow(flow).queue.would_overtake_loan(priority)
    }

    /// Takes out a flow's next tasks. Until `take_back`, only `push` is allowed, behind them.
    pub fn lend(&mut self, flow: FlowId) -> Loan {
        self.lanes.flow_mut(flow).expect("a flow in use").queue.lend()
    }

    pub fn take_back(&mut self, flow: FlowId, loan: Loan) {
        self.edit(flow, |flow, spares| flow.queue.take_back(loan, spares));
    }

    // Queues

    #[inline(always)]
    pub fn push<W: Tracking>(
        &mut self,
        flow: FlowId,
        label: Option<&mut Label>,
        work: Storable<W>,
    ) {
        self.push_filed(flow, label, work);
        self.lanes.file(flow);
    }

    /// `push`, for a task that is filed already, or need not be.
    #[inline(always)]
    pub fn push_filed<W: Tracking>(
        &mut self,
        flow: FlowId,
        label: Option<&mut Label>,
        work: Storable<W>,
    ) {
        let (priority, times) = label.as_ref().map_or((0, [None; 2]), |label| {
            (label.class.priority, [label.expiry, label.since.filter(|_| label.class.may_be_shed)])
        });
        let draft = Draft::new(label, work);
        if !flow.is_own() {
            draft.header().inspect(|header| header.set_flow(flow));
        }
        let queue = &mut self.lanes.flow_mut(flow).expect("a flow in use").queue;
        let (at, times) = lower(queue.push(priority, draft, &mut self.spares), priority, times);
        self.watch(Spot::Queue(flow, at), times);
    }

    pub fn push_task(&mut self, flow: FlowId, task: Task) {
        let (times, priority) = (LIMITS.map(|limit| limit.of(&task)), task.class().priority);
        let (at, times) = self
            .edit(flow, |flow, spares| lower(flow.queue.push_task(task, spares), priority, times));
        self.watch(Spot::Queue(flow, at), times);
    }

    /// Moves a flow's next task into the empty `task`. Its queue must not be empty.
    #[inline(always)]
    pub fn pop_into(&mut self, flow: FlowId, task: &mut Task) {
        self.edit(flow, |flow, spares| flow.queue.pop_into(task, spares));
    }

    pub fn pop(&mut self, flow: FlowId) -> Option<Task> {
        let mut task = (self.len_of(flow) > 0).then(Task::default)?;
        self.pop_into(flow, &mut task);
        Some(task)
    }

    /// Takes a slot for a flow's next task, which must then be popped or admitted.
    #[inline]
    pub fn take_slot(&mut self, flow: FlowId, start: Start) -> Slot {
        self.lanes.start(flow, start)
    }

    pub fn remove(&mut self, task: &Header) -> Option<Task> {
        self.edit(task.flow(), |flow, spares| flow.queue.remove(task, spares))
    }

    /// Removes what `DiscardOldest` throws out for a task of `priority`, which means nothing to other keys.
    pub fn evict(&mut self, flow: FlowId, priority: i32) -> Option<(FlowId, Task)> {
        let from = self.lanes.fullest_for(flow);
        let ceiling = if from == flow { priority } else { i32::MAX };
        Some((from, self.edit(from, |flow, spares| flow.queue.evict(ceiling, spares))?))
    }

    // Waiters and permits

    pub fn add_waiter(&mut self, flow: FlowId, waiter: Waiter) -> Turn {
        let times = LIMITS.map(|limit| limit.of(waiter.task()?));
        self.arrivals += 1;
        let arrival = self.arrivals;
        let turn = self.edit(flow, |flow, _| flow.waiters.push(arrival, waiter));
        self.watch(Spot::Waiter(flow, turn), times);
        turn
    }

    /// The flow may have gone, if the waiter has.
    pub fn remove_waiter(&mut self, flow: FlowId, turn: Turn) -> Option<Waiter> {
        self.lanes.flow_mut(flow)?.waiters.remove(turn).inspect(|_| self.lanes.file(flow))
    }

    pub fn add_permit(&mut self, flow: FlowId) {
        self.edit(flow, |flow, _| flow.permits += 1);
    }

    pub fn remove_permit(&mut self, flow: FlowId) {
        self.edit(flow, |flow, _| flow.permits -= 1);
    }

    // Limits on waits

    fn watchlist(&mut self, watched: Watched) -> &mut Watchlist<Spot> {
        match watched {
            Watched::Expiries => &mut self.expiries,
            Watched::Ages(lane) => &mut self.lanes.lane_mut(lane).ages,
        }
    }

    fn queue(&mut self, flow: FlowId) -> Option<&mut RankedQueue> {
        self.lanes.flow_mut(flow).map(|flow| &mut flow.queue)
    }

    fn has_waiter(&mut self, flow: FlowId, turn: Turn) -> bool {
        self.lanes.flow_mut(flow).is_some_and(|flow| flow.waiters.get(turn).is_some())
    }

    #[inline(always)]
    fn watch(&mut self, spot: Spot, times: Times) {
        if let [Some(_), _] | [_, Some(_)] = times {
            self.add_to_watchlists(spot, times);
        }
    }

    fn add_to_watchlists(&mut self, spot: Spot, times: Times) {
        let (Spot::Queue(flow, _) | Spot::Waiter(flow, _)) = spot;
        for (watched, time) in [Watched::Expiries, Watched::Ages(flow.lane)].into_iter().zip(times)
        {
            if time.is_some_and(|time| self.watchlist(watched).push(time, spot)) {
                let mut list = mem::take(self.watchlist(watched));
                list.purge(|time, spot| match spot {
                    Spot::Queue(flow, at) => self.queue(flow).is_some_and(|queue| {
                        queue.lent() == Some(at)
                            || queue
                                .segment(at)
                                .is_some_and(|it| it.earliest(watched.limit()) == time)
                    }),
                    Spot::Waiter(flow, turn) => self.has_waiter(flow, turn),
                });
                *self.watchlist(watched) = list;
            }
        }
    }

    /// A time no later than the earliest of any task's.
    #[inline(always)]
    pub fn earliest(&self, watched: Watched) -> Time {
        match watched {
            Watched::Expiries => self.expiries.first(),
            Watched::Ages(lane) => self.lanes.lane(lane).ages.first(),
        }
    }

    /// Takes the first entry off a watchlist until it is one that is exact, or after `cutoff`.
    fn first_by(&mut self, watched: Watched, cutoff: Time) -> Option<(Time, Spot)> {
        let limit = watched.limit();
        while self.earliest(watched) <= cutoff {
            let (time, spot) = self.watchlist(watched).pop()?;
            let exact = match spot {
                Spot::Queue(flow, at) => (self.queue(flow).and_then(|queue| queue.segment(at)))
                    .filter(|segment| segment.earliest(limit) == time)
                    .map_or(Time::NEVER, |segment| segment.refresh(limit)),
                Spot::Waiter(flow, turn) if self.has_waiter(flow, turn) => time,
                Spot::Waiter(..) => Time::NEVER,
            };
            if exact == time {
                return Some((time, spot));
            }
            self.rewatch(watched, exact, spot);
        }
        None
    }

    fn rewatch(&mut self, watched: Watched, time: Time, spot: Spot) {
        if time != Time::NEVER {
            _ = self.watchlist(watched).push(time, spot);
        }
    }

    /// Removes a batch of the tasks whose time is `cutoff` or before. Any others are still `earliest`.
    pub fn take_overdue(&mut self, watched: Watched, cutoff: Time) -> Vec<(FlowId, Overdue)> {
        let (mut overdue, limit) = (Vec::new(), watched.limit());
        while overdue.len() < BATCH {
            match self.first_by(watched, cutoff) {
                None => break,
                Some((_, Spot::Waiter(flow, turn))) => {
                    overdue.extend(
                        self.remove_waiter(flow, turn).map(|it| (flow, Overdue::Waiting(it))),
                    );
                }
                Some((_, spot @ Spot::Queue(id, at))) => {
                    // Tasks are in order of age, so the first that is young enough ends the search.
                    let choose = |task: &Record| match limit.of(task) {
                        Some(time) if time > cutoff && limit == Limit::Age => None,
                        time => Some(time.is_some_and(|time| time <= cutoff)),
                    };
                    let next = self.edit(id, |Flow { queue, .. }, spares| {
                        let tasks = queue.extract(at, choose, spares);
                        overdue.extend(tasks.into_iter().map(|task| (id, Overdue::Queued(task))));
                        queue.segment(at).map(|segment| segment.refresh(limit))
                    });
                    self.rewatch(watched, next.unwrap_or(Time::NEVER), spot);
                }
            }
        }
        overdue
    }

    /// Whether a lane should shed, now, and if so the tasks submitted by what time.
    #[inline(always)]
    pub fn shedding_cutoff(&mut self, lane: LaneId, now: &Now) -> Option<Time> {
        let ages = Watched::Ages(lane);
        if self.earliest(ages) == Time::NEVER {
            return None;
        }
        let target = self.lanes.room(lane).shed_delay?;
        let cutoff = now.get() - target - Duration::from_nanos(1);
        if self.earliest(ages) > cutoff {
            return None;
        }
        let (oldest, spot) = self.first_by(ages, cutoff)?;
        self.rewatch(ages, oldest, spot);
        self.lanes.lane_mut(lane).shedder.observe(target, oldest, now.get()).then_some(cutoff)
    }

    // Giving memory back

    /// Once nothing is left, forgets the times of tasks that have gone, which would cost later ones a clock read.
    #[inline]
    pub fn forget_times(&mut self) {
        for watched in [Watched::Expiries, Watched::OWN_AGES] {
            if self.earliest(watched) != Time::NEVER && self.len() + self.waiting() == 0 {
                self.forget(watched);
            }
        }
    }

    fn forget(&mut self, watched: Watched) {
        _ = self.first_by(watched, Time::NEVER);
        self.watchlist(watched).purge(|_, _| false);
    }

    /// Removes the keys and lanes that have no use.
    pub fn tidy(&mut self) {
        while let Some(empty) = self.lanes.tidy(&mut self.spares) {
            self.forget(Watched::Ages(empty));
        }
    }

    #[inline]
    pub fn needs_trimming(&self) -> bool {
        self.spares.needs_trimming() || self.lanes.needs_trimming()
    }

    /// Gives back the memory that was kept for a burst. Under the lock, so that `wait_idle` finds it gone.
    pub fn trim(&mut self) {
        self.forget_times();
        self.lanes.trim();
        if self.spares.needs_trimming() {
            self.spares.trim();
        }
    }
}
