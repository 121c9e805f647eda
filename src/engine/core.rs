//! One pool: its lock, and all that letting go of that entails.

use std::cell::RefCell;
use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::helpers::Helpers;
use super::hooks::Hooks;
use super::reaper::Reaper;
use crate::base::cascade::{self, Towards};
use crate::base::clock::{Clock, Now, Shift};
use crate::base::config::Config;
use crate::base::context::{PoolId, WorkerId};
use crate::base::error::TaskError;
use crate::base::event::{Event, Watchers};
use crate::base::lock::Mutex;
use crate::base::runtime::Runtime;
use crate::base::sync::thread::{self, Builder, JoinHandle};
use crate::base::sync::{AtomicBool, AtomicUsize, MutexGuard, per_thread};
use crate::base::system::Cores;
use crate::base::text::printable;
use crate::base::trace::{Notice, Tracer};
use crate::state::effects::{Dropper, Effect};
use crate::state::head::Head;
use crate::state::lending::{self, Borrower};
use crate::state::lifecycle::RunState;
use crate::state::pool::State;
use crate::state::release;
use crate::state::stuck::StuckWatch;
use crate::state::timings::Timings;
use crate::task::cell::AnyCell;
use crate::task::record::Task;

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
    /// Where the head is while it is lent. This lock is taken after the other, or alone.
    head: CachePadded<Mutex<Option<Head>>>,
    me: Weak<Self>,
    /// Given from above, since a worker's code is built on this file's.
    spawn_worker: SpawnWorker,
    tracer: Tracer,
    helpers: Arc<Helpers>,
    pub id: PoolId,
    pub name: String,
    pub setup: Setup,
    /// Whether `shed_delay` is set, for submitters to read without the lock.
    pub sheds: AtomicBool,
    /// Set by `shutdown_now`: an interrupt for every running task.
    pub stop: Arc<Event>,
    pub terminated: Arc<Event>,
    /// How many `PoolHandle`s exist, the owner's included.
    pub handles: CachePadded<AtomicUsize>,
    /// The counters as they were last published.
    #[cfg(feature = "metrics")]
    pub published: std::sync::Mutex<Vec<u64>>,
    /// The same for each lane, by its number. This lock is taken after the pool's.
    #[cfg(feature = "metrics")]
    pub published_lanes: std::sync::Mutex<std::collections::BTreeMap<u64, Vec<u64>>>,
    /// Those of the thread that built the pool.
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
        let mut state =
            State::new(config.clone(), setup.records_timings.then(|| Box::new(Timings::new())));
        state.stuck = setup.hooks.stuck_after().map(StuckWatch::new);
        let engine = Arc::new_cyclic(|me| Self {
            state: CachePadded::new(Mutex::new(state)),
            head: CachePadded::default(),
            me: me.clone(),
            spawn_worker,
            tracer: Tracer::default(),
            helpers: Helpers::new(format!("{}-helper", printable(&name)), cores, reaper.clone()),
            id,
            name,
            setup,
            sheds: AtomicBool::new(config.shed_delay.is_some()),
            stop: Arc::default(),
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

    pub fn shared(&self) -> Arc<Self> {
        self.me.upgrade().expect("the caller reached the engine through an Arc")
    }

    pub fn weak(&self) -> Weak<Self> {
        self.me.clone()
    }

    pub(super) fn thread_name(&self, suffix: impl std::fmt::Display) -> String {
        format!("{}-{suffix}", printable(&self.name))
    }

    #[inline]
    pub(super) fn lock(&self) -> Locked<'_> {
        self.locked(self.state.lock_briefly())
    }

    /// The lock itself, with the head perhaps lent. A guard of it must go to `unlock` or `locked`.
    #[inline(always)]
    pub(super) fn mutex(&self) -> &Mutex<State> {
        &self.state
    }

    #[inline(always)]
    pub(super) fn lent_head(&self) -> &Mutex<Option<Head>> {
        &self.head
    }

    /// Takes the head back, if it is lent.
    pub(super) fn locked<'a>(&'a self, mut state: MutexGuard<'a, State>) -> Locked<'a> {
        if state.is_shared() {
            state.backlog.lanes.set_time(self.setup.clock.roughly_now());
        }
        if state.is_head_lent() {
            state.take_back_head(&mut self.head.lock_briefly());
        }
        Locked { engine: self, state: Some(state) }
    }

    /// Unlocks a state that is reconciled, calls `first`, and then does the effects.
    #[inline(always)]
    pub(super) fn unlock(&self, state: MutexGuard<'_, State>, first: impl FnOnce()) {
        check(&state);
        if state.effects.is_empty() {
            drop(state);
            first();
        } else {
            let effects = take_effects(state);
            first();
            if !effects.is_empty() {
                self.perform(effects, Performer::Anyone);
            }
        }
    }

    /// Looks at the state, and changes nothing.
    pub fn read<R>(&self, look: impl FnOnce(&State) -> R) -> R {
        look(&self.lock())
    }

    /// Set when the pool is next at rest.
    pub fn watch_for_rest(&self) -> Arc<Event> {
        self.lock().lifecycle.watch_for_rest(self.setup.clock.now())
    }

    /// To be called after work has been submitted.
    #[inline(always)]
    pub(super) fn hold_paused_time(&self) {
        if self.setup.runtime.holds_time() {
            self.setup.runtime.hold_time_until(|| self.watch_for_rest());
        }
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
            cell.inspect(|cell| self.resolve_unrun(&**cell));
        });
    }

    fn resolve_unrun(&self, cell: &dyn AnyCell) {
        let done = &cell.header().done;
        let mut effects = Vec::new();
        let watchers = done.mark_unless_followed().unwrap_or_else(|| {
            let (mut state, watchers) = (self.lock(), done.mark());
            release::input_ended(&mut state, cell, &Now::exactly(&self.setup.clock));
            effects = state.unlock();
            watchers
        });
        if watchers != Watchers::None {
            done.wake();
        }
        if !effects.is_empty() {
            self.perform(effects, Performer::Anyone);
        }
    }

    /// Runs user code on a helper. The caller has told `Lifecycle::begin_callback`.
    pub(super) fn delegate(&self, code: impl FnOnce(&Self) + Send + 'static) {
        let (engine, caller) = (self.shared(), thread::current().id());
        let shift = self.setup.clock.shift();
        self.helpers.run(Box::new(move || {
            let run = || {
                engine.id.call_back(|| code(&engine));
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

    /// Does first what other threads wait for, and last the destructors and hooks, which may be slow.
    #[inline(never)]
    pub(super) fn perform(&self, mut effects: Vec<Effect>, performer: Performer) {
        let mut slow = Vec::new();
        // One thread's start leads to the next. Looping keeps a thousand of them off the stack.
        while !effects.is_empty() {
            let mut spawn = None;
            for effect in std::mem::take(&mut effects) {
                match effect {
                    Effect::Unpark(parker) => parker.unpark(),
                    Effect::Wake(event, Watchers::Threads) => event.wake(),
                    Effect::Abandon(task, error, Dropper::Helper) => {
                        self.delegate(|engine| engine.drop_unrun(task, error));
                    }
                    Effect::Spawn(id) if self.setup.spawner.is_none() => spawn = Some(id),
                    effect if performer == Performer::TimerThread => {
                        self.state.lock().lifecycle.begin_callback();
                        self.delegate(|engine| engine.perform(vec![effect], Performer::Anyone));
                    }
                    Effect::Spawn(id) => spawn = Some(id),
                    Effect::Wake(event, _) => self.id.call_back(|| event.wake()),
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

impl Locked<'_> {
    /// Lets go for a worker. Lends the head if there is a backlog, and returns whether it did.
    /// Calls `first` before it does the effects.
    pub(super) fn lend_and_unlock(mut self, borrower: Borrower, first: impl FnOnce()) -> bool {
        let Some(mut state) = self.state.take() else { return false };
        state.reconcile();
        check(&state);
        let terms = lending::terms(&mut state, borrower, &self.engine.setup.clock);
        terms.inspect(|&terms| state.lend_head(&mut self.engine.head.lock_briefly(), terms));
        self.engine.unlock(state, first);
        terms.is_some()
    }

    /// Reconciles and unlocks. The caller must `perform` the result.
    #[must_use]
    pub(super) fn unlock(mut self) -> Vec<Effect> {
        self.reconcile();
        check(&self);
        self.state.take().map_or(Vec::new(), take_effects)
    }
}

#[inline(always)]
fn check(_state: &State) {
    #[cfg(debug_assertions)]
    if !_state.is_head_lent() {
        crate::state::invariants::check(_state);
    }
}

/// Unlocks and wakes the searcher, and returns the other effects.
#[inline(never)]
fn take_effects(mut state: MutexGuard<'_, State>) -> Vec<Effect> {
    let (searcher, effects) = state.effects.take();
    drop(state);
    searcher.inspect(|parker| parker.unpark());
    effects
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        if let Some(mut state) = self.state.take() {
            state.reconcile();
            self.engine.unlock(state, || ());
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
