//! The tasks that are running, by the frames that they run in.

use std::panic::Location;
use std::sync::Arc;

use super::effects::{Effect, Effects};
use super::lanes::slot::{Lent, Slot};
use crate::context::role::{PoolId, WorkerId};
use crate::roster::Roster;
use crate::task::frame::{self, FrameId, Interrupt, Urgency};
use crate::task::label::{Kind, Name};
use crate::task::record::{Record, StoredLabel};
use crate::task::route::FlowId;
use crate::time::clock::Time;

/// Whose thread runs a task, and why.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Executant {
    Worker,
    /// A thread that waits for it: a worker, or else one inside the spawner.
    Joiner,
    /// Its submitter. No hook sees it, and it is counted only in `caller_runs`.
    Submitter,
    /// The holder of its `Job`. It is in no flow, so no hook, counter, limit or shutdown sees it.
    Outsider,
    /// Nobody: the frame stands for a pipeline in this flow.
    Whole(FlowId),
}

impl Executant {
    /// Whether hooks, counters and dumps see the task.
    #[inline]
    pub fn is_pools(self) -> bool {
        matches!(self, Self::Worker | Self::Joiner)
    }
}

/// A frame, and what there is to say of its task if it has one. Each task overwrites the last.
#[repr(C)]
pub(crate) struct RunningTask {
    slot: Slot,
    is_running: bool,
    kind: Kind,
    /// Whether `on_stuck` has heard of it.
    pub is_reported: bool,
    executant: Executant,
    pub priority: i32,
    /// With timings on.
    pub started: Option<Time>,
    pub location: Option<&'static Location<'static>>,
    pub name: Option<Name>,
    /// When its time limit runs out.
    deadline: Time,
    interrupt: Arc<Interrupt>,
    pub worker: Option<WorkerId>,
    /// Inner frames have higher numbers.
    pub number: u64,
}

impl RunningTask {
    /// The flow in which it has a slot.
    #[inline]
    pub fn flow(&self) -> Option<FlowId> {
        (self.is_running && self.executant != Executant::Outsider).then_some(self.slot.flow)
    }

    /// The flow whose cancellation reaches it.
    fn reach(&self) -> Option<FlowId> {
        if let Executant::Whole(flow) = self.executant { Some(flow) } else { self.flow() }
    }

    pub fn is_running(&self) -> bool {
        self.is_running
    }

    pub fn interrupt(&self) -> &Arc<Interrupt> {
        &self.interrupt
    }

    fn raise(&self, urgency: Urgency, effects: &mut Effects) {
        if self.interrupt.raise(urgency) {
            effects.push(Effect::Interrupt(self.interrupt.clone()));
        }
    }

    fn is_pools(&self) -> bool {
        self.is_running && self.executant.is_pools()
    }
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct Running {
    frames: Roster<RunningTask>,
    opened: u64,
    /// The frames of joiners.
    joined: usize,
    /// A time no later than any deadline. It stays when its task ends, so that the next needs no new alarm.
    next_deadline: Option<Time>,
}

impl Running {
    pub fn open(
        &mut self,
        executant: Executant,
        worker: Option<WorkerId>,
        interrupt: Arc<Interrupt>,
    ) -> FrameId {
        self.opened += 1;
        self.joined += usize::from(executant == Executant::Joiner);
        self.frames.insert(Box::new(RunningTask {
            slot: Slot::NONE,
            is_running: false,
            kind: Kind::Single,
            deadline: Time::NEVER,
            is_reported: false,
            executant,
            priority: 0,
            started: None,
            location: None,
            name: None,
            interrupt,
            worker,
            number: self.opened,
        }))
    }

    pub fn close(&mut self, id: FrameId) {
        self.joined -= usize::from(self.frames.remove(id).executant == Executant::Joiner);
    }

    #[inline(always)]
    pub fn begin(&mut self, id: FrameId, slot: Slot, task: &Record, started: Option<Time>) {
        let (frame, label) = (&mut self.frames[id], task.label());
        (frame.slot, frame.is_running, frame.is_reported) = (slot, true, false);
        (frame.priority, frame.kind) = (task.class().priority, task.class().kind);
        (frame.started, frame.deadline) = (started, Time::NEVER);
        frame.location = label.and_then(StoredLabel::location);
        if frame.name.is_some() || task.name().is_some() {
            frame.name = task.name().cloned();
        }
    }

    /// Gives the task's slot, if it has one.
    #[inline(always)]
    pub fn end(&mut self, id: FrameId) -> Option<&Slot> {
        let frame = &mut self.frames[id];
        frame.is_running = false;
        (frame.executant != Executant::Outsider).then_some(&frame.slot)
    }

    pub fn renew_interrupt(&mut self, id: FrameId, interrupt: Arc<Interrupt>) {
        self.frames[id].interrupt = interrupt;
    }

    /// How many tasks are being run by threads that wait for them.
    pub fn joined(&self) -> usize {
        self.joined
    }

    /// The tasks that are the pool's.
    pub fn tasks(&self) -> impl Iterator<Item = &RunningTask> {
        self.frames.iter().map(|(_, task)| task).filter(|task| task.is_pools())
    }

    /// The flow of each task that is running, whoever runs it.
    pub fn flows(&self) -> impl Iterator<Item = FlowId> {
        self.frames.iter().filter_map(|(_, task)| task.flow())
    }

    pub fn tasks_mut(&mut self) -> impl Iterator<Item = &mut RunningTask> {
        self.frames.values_mut().filter(|task| task.is_pools())
    }

    pub fn get(&self, id: FrameId) -> Option<&RunningTask> {
        self.frames.get(id)
    }

    /// Interrupts the tasks that `choose` picks by their flows and kinds.
    pub fn interrupt_if(&self, choose: impl Fn(FlowId, Kind) -> bool, effects: &mut Effects) {
        let is_chosen =
            |task: &RunningTask| task.reach().is_some_and(|flow| choose(flow, task.kind));
        for (_, task) in self.frames.iter().filter(|(_, task)| is_chosen(task)) {
            task.raise(Urgency::Cancelled, effects);
        }
    }

    pub fn set_deadline(&mut self, id: FrameId, deadline: Time) {
        self.frames[id].deadline = deadline;
        self.next_deadline = Some(self.next_deadline().min(deadline));
    }

    pub fn next_deadline(&self) -> Time {
        self.next_deadline.unwrap_or(Time::NEVER)
    }

    /// Interrupts the tasks whose time limits have run out, and gives their flows.
    pub fn interrupt_overrun(&mut self, now: Time, effects: &mut Effects) -> Vec<FlowId> {
        let (mut overrun, mut next) = (Vec::new(), Time::NEVER);
        for task in self.frames.values_mut() {
            let Some(flow) = task.reach() else { continue };
            if task.deadline <= now {
                task.deadline = Time::NEVER;
                task.raise(Urgency::Asked, effects);
                overrun.push(flow);
            }
            next = next.min(task.deadline);
        }
        self.next_deadline = Some(next);
        overrun
    }

    /// How many of a flow's slots the tasks that this thread is inside have.
    pub fn slots_held(&self, pool: PoolId, flow: FlowId) -> usize {
        let mut held = 0;
        frame::any(pool, |id| {
            let task = &self.frames[id];
            held += usize::from(task.flow() == Some(flow) && !task.slot.is_borrowed());
            false
        });
        held
    }

    /// What the tasks that this thread is inside can lend to one of `flow`.
    pub fn lent_to(&self, pool: PoolId, flow: FlowId) -> Lent {
        let mut lent = Lent::Nothing;
        frame::any(pool, |id| {
            match self.frames[id].flow() {
                Some(own) if own == flow => lent = Lent::LaneAndKey,
                Some(own) if own.lane == flow.lane => lent = Lent::Lane,
                _ => {}
            }
            lent == Lent::LaneAndKey
        });
        lent
    }
}
