//! What a pipeline's reader and runners share, behind one lock. It runs no user code.
//!
//! A *runner* is a task that calls stages. At most one is on its way to a worker. [`Board::reconcile`]
//! runs at every unlock, and keeps this true: *if another runner could be launched, nothing can
//! be started, and every tray whose next result could change that has an urgent demand.*

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::link::Link;
use super::pace::Duty;
use super::stage::{AnyBatch, AnyStage};
use super::tray::Demand;
use crate::error::TaskError;
use crate::event::Event;
use crate::policy::window::{Load, Room, Window};
use crate::task::frame::Interrupt;
use crate::task::handle::TaskHandle;
use crate::task::home::TaskRef;

/// Runners are numbered as they are launched.
pub(super) type RunnerId = u64;
type Handles = Vec<(RunnerId, TaskHandle<()>)>;

pub(super) enum Failure<E> {
    Stage(E),
    Pool(TaskError),
    /// This runner's handle has the error.
    Runner(RunnerId),
    /// The iterator or the size function has panicked.
    Reader,
}

/// What the reader waits for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// Room in the window, to read an item.
    Place,
    /// Room for an item of this size, which it has read.
    Fit(usize),
    /// Every item to have left the last stage.
    End,
}

/// Whose thread the reader is on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    /// One that the pool's tasks may be waiting for, so it runs stages too.
    Worker,
    Outsider,
}

/// What the reader does next.
pub(super) enum Advice {
    Proceed(Room),
    /// A worker may proceed once another has this runner. Otherwise it runs it, or waits for the event.
    ProceedIfTaken(Room, TaskRef, Arc<Event>),
    /// A worker meanwhile runs the runner that is on its way.
    Wait(Arc<Event>, Option<TaskRef>),
    /// There is work and no runner, since the pool has refused or dropped this one.
    Stranded(TaskHandle<()>),
    /// The pipeline has failed.
    Stop,
}

/// What to do once the lock is let go.
#[must_use]
pub(super) struct Orders {
    pub launch: Option<RunnerId>,
    pub wake: Option<Arc<Event>>,
}

pub(super) struct Claim<'a, E> {
    pub stage: usize,
    pub batch: Box<dyn AnyBatch<E> + 'a>,
    pub stride: usize,
}

/// The pipeline's parts, from end to end.
pub(super) struct Line<'a, E> {
    /// Passes on what the reader has read.
    pub gather_input: &'a (dyn Fn(Demand) + Sync),
    pub stages: &'a [Box<dyn AnyStage<E> + 'a>],
    pub exit: &'a Link<()>,
}

struct Sleeper {
    need: Need,
    sent: Load,
    event: Arc<Event>,
}

#[derive(Default)]
struct Runners {
    most: usize,
    running: usize,
    /// The one that has been launched and has not started.
    coming: Option<RunnerId>,
    /// One that will never start. No other is launched while a running one can do its work.
    lost: Option<RunnerId>,
    launched: RunnerId,
    /// How many of those have had their handles filed.
    filed: RunnerId,
    handles: Handles,
}

impl Runners {
    fn has_vacancy(&self) -> bool {
        self.coming.is_none() && self.running < self.most
    }

    fn is_launching(&self) -> bool {
        self.filed < self.launched
    }

    fn launch(&mut self) -> RunnerId {
        self.launched += 1;
        *self.coming.insert(self.launched)
    }

    fn coming_task(&self) -> Option<TaskRef> {
        let (_, handle) = self.handles.iter().find(|(id, _)| Some(*id) == self.coming)?;
        Some(TaskRef { cell: handle.any_cell(), home: handle.home().to_arc() })
    }

    fn take_handle(&mut self, id: RunnerId) -> Option<TaskHandle<()>> {
        let index = self.handles.iter().position(|(other, _)| *other == id)?;
        Some(self.handles.swap_remove(index).1)
    }
}

pub(super) struct Board<'a, E> {
    line: Line<'a, E>,
    caller: Caller,
    window: Window,
    runners: Runners,
    sleeper: Option<Sleeper>,
    /// Whether a runner has been filed or started, or has left, since the reader last looked.
    has_news: bool,
    /// No work starts any more.
    is_over: bool,
    failure: Option<Failure<E>>,
    /// The position of the earliest item that has failed. Only those before it go on.
    cut: u64,
    /// Every item before this position has left the last stage. So have those in `left_early`, by where they start and end.
    left_to: u64,
    left_early: BTreeMap<u64, u64>,
}

impl<'a, E> Board<'a, E> {
    pub fn new(line: Line<'a, E>, caller: Caller, window: Window, most: usize) -> Self {
        let runners = Runners { most, ..Runners::default() };
        Self {
            line,
            caller,
            window,
            runners,
            sleeper: None,
            has_news: false,
            is_over: false,
            failure: None,
            cut: u64::MAX,
            left_to: 0,
            left_early: BTreeMap::new(),
        }
    }

    /// Ends the pipeline at once. A failure that does not stand comes back: this one, unless it loses an item.
    pub fn end(&mut self, failure: Failure<E>) -> Option<Failure<E>> {
        self.release();
        let stands = !self.is_over && self.left_to < self.cut;
        (self.is_over, self.has_news) = (true, true);
        if stands { self.failure.replace(failure) } else { Some(failure) }
    }

    /// Records that an item has failed, and stops the work on later ones. The failure of a later item comes back.
    pub fn fail_item(
        &mut self,
        position: u64,
        failure: Failure<E>,
        raised: &mut Vec<Arc<Interrupt>>,
    ) -> Option<Failure<E>> {
        if self.is_over || position > self.cut {
            return Some(failure);
        }
        (self.cut, self.has_news) = (position, true);
        self.line.stages.iter().for_each(|stage| stage.cut(position, raised));
        self.failure.replace(failure)
    }

    // For runners

    /// Keeps a runner's handle, and gives back those that are no longer needed.
    pub fn file(&mut self, id: RunnerId, handle: TaskHandle<()>) -> Handles {
        let Runners { handles, lost, filed, .. } = &mut self.runners;
        let blamed = if let Some(Failure::Runner(id)) = self.failure { Some(id) } else { *lost };
        let is_spent = |(id, it): &(_, TaskHandle<()>)| it.is_finished() && Some(*id) != blamed;
        let spent;
        (spent, *handles) = std::mem::take(handles).into_iter().partition(is_spent);
        handles.push((id, handle));
        (*filed, self.has_news) = (*filed + 1, true);
        spent
    }

    pub fn lose(&mut self, id: RunnerId) {
        (self.runners.coming, self.runners.lost, self.has_news) = (None, Some(id), true);
    }

    pub fn arrive(&mut self) {
        (self.runners.coming, self.has_news) = (None, true);
        self.runners.running += 1;
    }

    pub fn leave(&mut self) {
        (self.runners.lost, self.has_news) = (None, true);
        self.runners.running -= 1;
    }

    pub fn set_most_runners(&mut self, most: usize) {
        self.runners.most = most;
    }

    /// How many of the pool's waiting tasks are surely this pipeline's.
    pub fn own_waiting(&self) -> usize {
        usize::from(self.runners.coming.is_some() && !self.runners.is_launching())
    }

    /// Whether a runner on the reader's thread should let it go back to reading.
    pub fn misses_reader(&self) -> bool {
        self.sleeper.is_none() && (self.runners.running > 1 || self.runners.has_vacancy())
    }

    pub fn has_work(&mut self) -> bool {
        self.find_work(Demand::Relaxed).is_some()
    }

    pub fn claim(&mut self, runner: &Arc<Duty>) -> Option<Claim<'a, E>> {
        let stage = (!runner.is_relieved()).then(|| self.find_work(Demand::Relaxed))??;
        let portion = self.window.portion(stage);
        let batch = self.line.stages[stage].claim(portion, self.runners.most, runner);
        Some(Claim { stage, batch, stride: portion.stride })
    }

    pub fn hand_in(&mut self, claim: Claim<'a, E>, (calls, time): (u32, Duration)) {
        claim.batch.close();
        self.window.record(claim.stage, calls, time);
    }

    /// The last stage that has work, since that frees room soonest. Trays are disturbed only if need be.
    fn find_work(&mut self, demand: Demand) -> Option<usize> {
        if self.is_over {
            return None;
        }
        let stages = self.line.stages;
        let find = || stages.iter().rposition(|stage| stage.has_work(self.cut));
        let found = find().or_else(|| {
            self.gather(demand);
            find()
        });
        found.or_else(|| {
            stages.iter().for_each(|stage| stage.share());
            find()
        })
    }

    fn gather(&self, demand: Demand) {
        let Line { gather_input, stages, .. } = self.line;
        let needs_room = self.sleeper.as_ref().is_some_and(|it| it.need != Need::End);
        let demand_of = |stage: usize| match stages.get(stage).map_or(needs_room, |it| it.is_open())
        {
            true => demand,
            false => Demand::Relaxed,
        };
        gather_input(demand_of(0));
        stages.iter().enumerate().for_each(|(index, stage)| stage.gather(demand_of(index + 1)));
    }

    // For the reader

    pub fn advise(&mut self, need: Need, sent: Load) -> Advice {
        (self.sleeper, self.has_news) = (None, false);
        self.release();
        if self.is_over || self.left_to >= self.cut {
            return Advice::Stop;
        }
        let is_unattended = self.runners.running == 0 && self.has_work();
        let is_launching = self.runners.is_launching();
        if let Some(lost) = self.runners.lost.filter(|_| is_unattended && !is_launching) {
            return Advice::Stranded(self.runners.take_handle(lost).expect("it has been filed"));
        }
        let is_met = self.is_met(need, sent);
        if is_met && !(is_unattended && self.involves_reader()) {
            return Advice::Proceed(self.window.room());
        }
        let event =
            self.sleeper.insert(Sleeper { need, sent, event: Arc::default() }).event.clone();
        match self.runners.coming_task().filter(|_| self.caller == Caller::Worker) {
            Some(runner) if is_met => Advice::ProceedIfTaken(self.window.room(), runner, event),
            runner => Advice::Wait(event, runner),
        }
    }

    /// Launches a runner in the place of one that has stranded the work.
    pub fn relaunch(&mut self) -> RunnerId {
        self.runners.lost = None;
        self.runners.launch()
    }

    /// For a pipeline that has ended. Gives the event to wait for, while a handle has yet to be filed.
    pub fn watch_launch(&mut self) -> Option<Arc<Event>> {
        let sleeper = Sleeper { need: Need::End, sent: Load::default(), event: Arc::default() };
        (self.is_over, self.has_news) = (true, false);
        self.sleeper = Some(sleeper).filter(|_| self.runners.is_launching());
        self.sleeper.as_ref().map(|it| it.event.clone())
    }

    /// The failure, and the runners' handles.
    pub fn conclude(&mut self) -> (Option<Failure<E>>, Handles) {
        (self.failure.take(), std::mem::take(&mut self.runners.handles))
    }

    /// Whether it falls to the reader to act, when there is work and no runner.
    fn involves_reader(&self) -> bool {
        self.caller == Caller::Worker || self.runners.lost.is_some()
    }

    fn release(&mut self) {
        for stretch in self.line.exit.drain() {
            self.left_early.insert(stretch.start, stretch.end());
            let left = stretch.items.iter().map(|item| Load::of_item(item.size));
            self.window.release(left.fold(Load::default(), |sum, item| sum + item));
        }
        while let Some(end) = self.left_early.remove(&self.left_to) {
            self.left_to = end;
        }
    }

    fn is_met(&self, need: Need, sent: Load) -> bool {
        match need {
            // Nothing more is read, and the reader waits for the earlier items.
            _ if self.cut != u64::MAX => self.left_to >= self.cut,
            Need::Place => self.window.room().has_place(sent),
            Need::Fit(size) => self.window.room().fits(sent, size),
            Need::End => self.window.is_empty(sent),
        }
    }

    pub fn reconcile(&mut self) -> Orders {
        let mut launch = None;
        if self.runners.has_vacancy() {
            match (self.find_work(Demand::Urgent), self.runners.lost) {
                (Some(_), None) => launch = Some(self.runners.launch()),
                (None, Some(_)) if self.runners.running == 0 => self.runners.lost = None,
                _ => {}
            }
        }
        self.release();
        if self.involves_reader() && self.runners.running == 0 {
            // The reader must come here before it reads on.
            (self.line.gather_input)(Demand::Urgent);
        }
        let wakes = self.sleeper.as_ref().is_some_and(|sleeper| self.should_wake(sleeper));
        Orders { launch, wake: self.sleeper.take_if(|_| wakes).map(|sleeper| sleeper.event) }
    }

    fn should_wake(&self, &Sleeper { need, sent, .. }: &Sleeper) -> bool {
        let is_involved = self.involves_reader();
        if self.is_over || self.runners.running == 0 && is_involved {
            return self.has_news;
        }
        // Waking it for each free place would cost more than a quick item.
        let is_worth_it = || {
            need == Need::End
                || self.cut != u64::MAX
                || self.runners.has_vacancy()
                || self.runners.running == 0
                || self.window.has_ample_room(sent)
        };
        is_involved && self.has_news || self.is_met(need, sent) && is_worth_it()
    }
}
