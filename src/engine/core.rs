//! One pool: its lock, and all that letting go of that entails.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};
use std::{io, mem};

use crossbeam_utils::CachePadded;

use super::helpers::Helpers;
use super::hooks::Hooks;
use super::reaper::Reaper;
use crate::bridges::runtime::Runtime;
use crate::bridges::trace::{Notice, Tracer};
use crate::context::cascade::{self, Towards};
use crate::context::role::{PoolId, WorkerId};
use crate::context::stack;
use crate::context::system::Cores;
use crate::error::TaskError;
use crate::event::{Event, Watchers};
use crate::settings::Config;
use crate::state::effects::{Dropper, Effect, Effects};
use crate::state::invariants;
use crate::state::lifecycle::RunState;
use crate::state::moves::{reconcile, release};
use crate::state::pool::State;
use crate::state::stuck::StuckWatch;
use crate::state::timings::Timings;
use crate::sync::thread::{self, Builder, JoinHandle};
use crate::sync::{AtomicBool, AtomicUsize, Mutex, MutexGuard, Ordering, per_thread};
use crate::task::cell::AnyCell;
use crate::task::home::Home;
use crate::task::record::Task;
use crate::task::wave::Wave;
use crate::text::printable;
use crate::time::clock::{Clock, Shift};

pub(crate) type Spawner =
    dyn Fn(Builder, Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> + Send + Sync;

/// Starts the thread for a reserved worker, and returns with the outcome recorded.
pub(crate) type SpawnWorker = fn(&Engine, WorkerId) -> Locked<'_>;

/// The settings that are fixed when a pool is built.
#[derive(Default)]
pub(crate) struct Setup {
    pub name: Option<String>,
    pub stack_size: Option<usize>,
    pub spawner: Option<Box<Spawner>>,
    pub hooks: Hooks,
    pub clock: Clock,
    pub runtime: Runtime,
    pub records_timings: bool,
    /// An impossible size makes the timer's thread fail to start.
    #[cfg(test)]
    pub timer_stack: Option<usize>,
}

pub(crate) struct Engine {
    state: CachePadded<Mutex<State>>,
    /// A hint that the next hold of the lock will need the time. No model checker need see it.
    is_timed: std::sync::atomic::AtomicBool,
    /// The size of the latest worker's stack, which a spawner or the environment may have chosen.
    worker_stack: std::sync::atomic::AtomicUsize,
    me: Weak<Self>,
    /// Given from above, since a worker's code is built on this file's.
    spawn_worker: SpawnWorker,
    tracer: Tracer,
    helpers: Arc<Helpers>,
    pub id: PoolId,
    pub name: String,
    pub setup: Setup,
    /// Set by `shutdown_now`.
    pub is_stopped: AtomicBool,
    pub terminated: Arc<Event>,
    /// How many `PoolHandle`s exist, the owner's included.
    pub handles: CachePadded<AtomicUsize>,
    /// The counters as they were last published.
    #[cfg(feature = "metrics")]
    pub published: std::sync::Mutex<Vec<u64>>,
    /// The same for each lane, by its number. This lock is taken after the pool's.
    #[cfg(feature = "metrics")]
    pub published_lanes: std::sync::Mutex<std::collections::BTreeMap<u64, Vec<u64>>>,

    pub(super) cores: Cores,
    pub(super) reaper: Arc<Reaper>,
}

per_thread! {
    static CURRENT: RefCell<Option<Arc<Engine>>> = RefCell::new(None);
}

/// Whose thread does the effects of an unlock.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Performer {
    Anyone,
    /// The timer's thread, which leaves user code to helpers.
    TimerThread,
}

impl Engine {
    /// `config` must be valid.
    pub fn new(config: Config, mut setup: Setup, spawn_worker: SpawnWorker) -> Arc<Self> {
        let (id, cores, reaper) =
            (PoolId::fresh(), Cores::of_this_thread(), Arc::<Reaper>::default());
        let name = setup.name.take().unwrap_or_else(|| format!("pool-{id}"));
        let mut state = State::new(config.clone(), setup.clock.clone());
        state.timings = setup.records_timings.then(|| Box::new(Timings::new()));
        state.stuck = setup.hooks.stuck_after().map(StuckWatch::new);
        let engine = Arc::new_cyclic(|me| Self {
            state: CachePadded::new(Mutex::new(state)),
            is_timed: false.into(),
            worker_stack: setup.stack_size.unwrap_or(stack::USUAL).into(),
            me: me.clone(),
            spawn_worker,
            tracer: Tracer::default(),
            helpers: Helpers::new(
                format!("{}-helper", printable(&name)),
                cores.clone(),
                reaper.clone(),
            ),
            id,
            name,
            setup,
            is_stopped: AtomicBool::new(false),
            terminated: Arc::default(),
            handles: CachePadded::default(),
            #[cfg(feature = "metrics")]
            published: Default::default(),
            #[cfg(feature = "metrics")]
            published_lanes: Default::default(),
            cores,
            reaper,
        });
        config.warnings().into_iter().for_each(|warning| engine.emit(Notice::Ineffective(warning)));
        engine
    }

    /// The pool whose worker or helper this thread is.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(|current| current.borrow().clone()).ok()?
    }

    /// Runs `code` on a thread that the pool has started, where `current` finds it.
    pub(super) fn on_own_thread(&self, code: impl FnOnce()) {
        self.id.adopt_thread();
        CURRENT.with(|current| current.replace(Some(self.shared())));
        code();
        CURRENT.with(RefCell::take);
    }

    pub fn of(home: &dyn Home) -> &Self {
        home.as_any().downcast_ref().expect("the only kind of home")
    }

    pub fn shared(&self) -> Arc<Self> {
        self.me.upgrade().expect("the caller reached the engine through an Arc")
    }

    pub fn weak(&self) -> Weak<Self> {
        self.me.clone()
    }

    pub(super) fn worker_stack(&self) -> usize {
        self.worker_stack.load(Ordering::Relaxed)
    }

    pub(super) fn note_worker_stack(&self, size: usize) {
        self.worker_stack.store(size, Ordering::Relaxed);
    }

    pub(super) fn thread_name(&self, suffix: impl std::fmt::Display) -> String {
        format!("{}-{suffix}", printable(&self.name))
    }

    #[inline(always)]
    pub(super) fn lock(&self) -> Locked<'_> {
        // Reading the clock takes about as long as a hold does, so it is done before.
        let was_timed = self.is_timed.load(Ordering::Relaxed);
        let reading = was_timed.then(|| self.setup.clock.now());
        let mut guard = self.state.lock_briefly();
        let state = &mut *guard;
        state.now.begin(reading);
        if state.lanes.has_rivals() {
            state.lanes.set_time(state.now.get());
        }
        if state.is_timed() != was_timed {
            self.is_timed.store(!was_timed, Ordering::Relaxed);
        }
        Locked { engine: self, state: Some(guard) }
    }

    /// Looks at the state, and changes nothing.
    pub fn read<R>(&self, look: impl FnOnce(&State) -> R) -> R {
        look(&self.lock().state.take().expect("just locked"))
    }

    /// Set when the pool is next at rest.
    pub fn watch_for_rest(&self) -> Arc<Event> {
        let state = &mut *self.lock();
        state.lifecycle.watch_for_rest(state.now.get())
    }

    /// A subscriber is user code, so this is called with no lock held.
    pub(super) fn emit(&self, notice: Notice) {
        self.id.call_back(|| self.tracer.emit(&self.name, &self.setup.clock, notice));
    }

    /// Drops a task unrun, and resolves its handle with `error`.
    pub fn drop_unrun(&self, task: Task, error: TaskError) {
        let cell = task.cell();
        self.id.call_back(|| {
            task.abandon(error);
            cell.into_iter().for_each(|cell| self.resolve_unrun(cell));
        });
    }

    fn resolve_unrun(&self, cell: Arc<dyn AnyCell>) {
        if let Some(audience) = cell.header().mark_done_unless_followed() {
            return audience.tell(cell);
        }
        let (mut state, audience) = (self.lock(), cell.header().mark_done());
        release::input_ended(&mut state, cell.header(), Dropper::Cascade);
        state.unlock_and(|| audience.tell(cell));
    }

    /// Runs user code on a helper. The caller has told `Lifecycle::begin_callback`.
    pub(super) fn delegate(&self, code: impl FnOnce(&Self) + Send + 'static) {
        let (engine, caller) = (self.shared(), thread::current().id());
        let shift = self.setup.clock.shift();
        self.helpers.run(Box::new(move || {
            let run = || {
                stack::nest(engine.worker_stack(), || engine.id.call_back(|| code(&engine)));
                engine.lock().lifecycle.end_callback();
            };
            // It runs on the caller's thread if no helper can start.
            if thread::current().id() == caller {
                shift.decline();
                return run();
            }
            shift.begin();
            engine.on_own_thread(run);
            drop(engine);
            Shift::end();
        }));
    }

    #[inline(never)]
    fn do_effects(&self, mut state: MutexGuard<'_, State>, first: impl FnOnce()) {
        let Effects { unpark, key, others } = mem::take(&mut state.effects);
        drop(state);
        unpark.into_iter().for_each(|parker| parker.unpark());
        if others.is_empty() {
            first();
        } else {
            let is_own_work = |effect: &Effect| {
                effect.is_quick()
                    || matches!(effect, Effect::Spawn(_)) && self.setup.spawner.is_none()
            };
            let (own_work, user_code) = others.into_iter().partition(is_own_work);
            self.perform(own_work, Performer::Anyone);
            first();
            self.perform(user_code, Performer::Anyone);
        }
        if key.is_some() {
            self.id.call_back(|| drop(key));
        }
    }

    /// Does first what other threads wait for, and last the destructors and hooks, which may be slow.
    #[inline(never)]
    pub(super) fn perform(&self, mut effects: Vec<Effect>, performer: Performer) {
        let mut slow = Vec::new();
        // One thread's start leads to the next. Looping keeps a thousand of them off the stack.
        while !effects.is_empty() {
            let mut spawn = None;
            for effect in mem::take(&mut effects) {
                match effect {
                    Effect::Unpark(parker) => parker.unpark(),
                    Effect::Wake(event, Watchers::Threads) => event.wake(),
                    Effect::Abandon(task, error, Dropper::Helper) => {
                        self.delegate(|engine| engine.drop_unrun(task, error));
                    }
                    Effect::HoldPausedTime(until) => self.setup.runtime.hold_time_until(until),
                    Effect::Dispose(destructors) => self.delegate(|_| destructors()),
                    Effect::Spawn(id) if self.setup.spawner.is_none() => spawn = Some(id),
                    effect if performer == Performer::TimerThread => {
                        self.state.lock().lifecycle.begin_callback();
                        self.delegate(|engine| engine.perform(vec![effect], Performer::Anyone));
                    }
                    Effect::Spawn(id) => spawn = Some(id),
                    Effect::Wake(event, _) => self.id.call_back(|| event.wake()),
                    Effect::Interrupt(interrupt) => Wave::from_interrupt(interrupt),
                    effect => slow.push(effect),
                }
            }
            effects.extend(spawn.into_iter().flat_map(|id| (self.spawn_worker)(self, id).unlock()));
        }
        let mut terminates = false;
        for effect in slow {
            match effect {
                Effect::Abandon(task, error, Dropper::Cascade) => {
                    let engine = self.shared();
                    cascade::run(Towards::Dependants, move || engine.drop_unrun(task, error));
                }
                Effect::Abandon(task, error, _) => self.drop_unrun(task, error),
                Effect::Emit(notice) => self.emit(notice),
                Effect::Terminate => terminates = true,
                other => self.id.call_back(|| drop(other)),
            }
        }
        if terminates {
            self.terminate();
        }
    }

    fn terminate(&self) {
        self.helpers.close();
        self.setup.hooks.terminated(self.id);
        let mut state = self.lock();
        state.lifecycle.advance(RunState::Terminated);
        // Under the lock, so that `state` and `await_termination` always agree.
        state.effects.set(&self.terminated);
    }
}

/// A pool's lock, held.
pub(crate) struct Locked<'a> {
    engine: &'a Engine,
    state: Option<MutexGuard<'a, State>>,
}

impl<'a> Locked<'a> {
    #[inline]
    pub(super) fn engine(&self) -> &'a Engine {
        self.engine
    }

    /// Reconciles, and then unlocks unless there are effects to take first.
    #[inline(never)]
    fn release(&mut self) -> Option<MutexGuard<'a, State>> {
        let mut state = self.state.take()?;
        // Any change may have started work.
        if self.engine.setup.runtime.holds_time_here() && !self.engine.id.has_started_caller() {
            let now = state.now.get();
            let at_rest = state.lifecycle.watch_for_rest(now);
            state.effects.push(Effect::HoldPausedTime(at_rest));
        }
        reconcile::reconcile(&mut state);
        invariants::check(&mut state);
        (!state.effects.is_empty()).then_some(state)
    }

    /// Unlocks, wakes and starts threads, and then calls `first` before any other user code.
    #[inline]
    pub(super) fn unlock_and(mut self, first: impl FnOnce()) {
        self.finish(first);
    }

    #[inline(always)]
    fn finish(&mut self, first: impl FnOnce()) {
        match self.release() {
            None => first(),
            Some(state) => self.engine.do_effects(state, first),
        }
    }

    /// Unlocks. The caller must `perform` the result.
    #[must_use]
    pub(super) fn unlock(mut self) -> Vec<Effect> {
        let Effects { unpark, key, mut others } =
            self.release().map(|mut state| mem::take(&mut state.effects)).unwrap_or_default();
        unpark.into_iter().for_each(|parker| parker.unpark());
        others.extend(key.map(Effect::DropKey));
        others
    }

    /// Unlocks for the time of `code`, which ends by locking again.
    pub(super) fn unlocked<R>(&mut self, code: impl FnOnce() -> (Self, R)) -> R {
        self.finish(|| ());
        let result;
        (*self, result) = code();
        result
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.state.is_some() {
            self.finish(|| ());
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline(always)]
    fn deref(&self) -> &State {
        self.state.as_deref().expect("held until dropped")
    }
}

impl DerefMut for Locked<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_deref_mut().expect("held until dropped")
    }
}
