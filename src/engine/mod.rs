//! The locks and the threads.
//!
//! All of a pool's state is behind one lock, and [`Locked`] is the way to it: whoever holds one
//! sees everything, and letting go of it restores every invariant and then runs the user code that
//! the change called for. Two short cuts carry nearly all the traffic without it:
//!
//! - A submitter that finds *credit* appends to the queue and decides nothing (`admit`).
//! - A busy worker takes its next task from the [`Outlet`], which has a lock of its own (`run`).
//!
//! The state lock is taken before the outlet's, never after. No user code runs under either.

mod admit;
mod context;
mod cpu_meter;
mod crew;
pub(crate) mod dump;
mod helpers;
pub(crate) mod hooks;
#[cfg(debug_assertions)]
mod invariants;
mod keeper;
mod launch;
mod lifecycle;
mod line;
mod locked;
mod overload;
mod permits;
mod reaper;
mod run;
mod settings;
#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod staged;
mod state;
pub(crate) mod stats;
mod step;
mod stuck;
mod timers;
pub(crate) mod timings;
mod tracked;
mod withdraw;
mod worker;

use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

pub(crate) use admit::{Refused, WhenFull};
pub(crate) use launch::Spawner;
pub use lifecycle::RunState;
pub(crate) use permits::Request;
pub(crate) use timers::Setting;

use crate::base::clock::Clock;
use crate::base::config::Config;
use crate::base::contain::Payload;
use crate::base::event::Event;
use crate::base::lock::Mutex;
use crate::base::sync::{AtomicBool, AtomicUsize};
use crate::base::system::Cores;
use crate::base::text::printable;
use crate::base::trace::{self, Notice, Tracer};
use crate::task::header::Header;
use crate::task::{Help, Home};
use context::{Callee, PoolId};
use helpers::Helpers;
use hooks::Hooks;
use locked::{Locked, Outlet};
use reaper::Reaper;
use state::State;
use timings::Timings;

/// The settings that are fixed when a pool is built.
#[derive(Default)]
pub(crate) struct Setup {
    pub name: Option<String>,
    pub stack_size: Option<usize>,
    pub spawner: Option<Box<Spawner>>,
    pub hooks: Hooks,
    pub clock: Clock,
    pub records_timings: bool,
    /// An impossible size makes the timer's thread fail to start.
    #[cfg(test)]
    pub keeper_stack: Option<usize>,
}

pub(crate) struct Engine {
    state: CachePadded<Mutex<State>>,
    outlet: CachePadded<Mutex<Outlet>>,
    me: Weak<Self>,
    id: PoolId,
    name: String,
    setup: Setup,
    /// Whether `shed_delay` is set, for submitters to read without the lock.
    sheds: AtomicBool,
    timings: Option<Box<Mutex<Timings>>>,
    tracer: Tracer,
    /// Those of the thread that built the pool.
    cores: Cores,
    helpers: Arc<Helpers>,
    reaper: Arc<Reaper>,
    /// The counters as they were last published.
    #[cfg(feature = "metrics")]
    published: std::sync::Mutex<Vec<u64>>,
    /// Set by `shutdown_now`: the interrupt of every running task.
    stop: Arc<Event>,
    terminated: Arc<Event>,
    /// How many `PoolHandle`s exist, the owner's included.
    users: CachePadded<AtomicUsize>,
}

impl Engine {
    /// `config` must be valid.
    pub fn new(config: Config, mut setup: Setup) -> Arc<Self> {
        let id = PoolId::fresh();
        let name = setup.name.take().unwrap_or_else(|| format!("pool-{id}"));
        let (cores, reaper, warnings) =
            (Cores::of_this_thread(), Arc::<Reaper>::default(), config.warnings());
        let engine = Arc::new_cyclic(|me| Self {
            helpers: Helpers::new(format!("{}-helper", printable(&name)), cores, reaper.clone()),
            reaper,
            cores,
            sheds: AtomicBool::new(config.shed_delay.is_some()),
            state: CachePadded::new(Mutex::new(State::new(config, &setup))),
            timings: setup.records_timings.then(|| Box::new(Mutex::new(Timings::new()))),
            tracer: Tracer::default(),
            #[cfg(feature = "metrics")]
            published: Default::default(),
            outlet: CachePadded::default(),
            me: me.clone(),
            id,
            name,
            setup,
            stop: Arc::default(),
            terminated: Arc::default(),
            users: CachePadded::default(),
        });
        warnings.into_iter().for_each(|warning| engine.emit(Notice::Ineffective(warning)));
        engine
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn timings(&self) -> Option<Timings> {
        Some(self.timings.as_ref()?.lock().clone())
    }

    #[cfg(feature = "metrics")]
    pub fn published(&self) -> &std::sync::Mutex<Vec<u64>> {
        &self.published
    }

    /// A subscriber is user code, so this is called with no lock held.
    fn emit(&self, notice: Notice) {
        self.call(Callee::Hook, || self.tracer.emit(&self.name, &self.setup.clock, notice));
    }

    fn lock(&self) -> Locked<'_> {
        Locked::new(self, self.state.lock_brief())
    }

    fn shared(&self) -> Arc<Self> {
        self.me.upgrade().expect("the caller reached the engine through an Arc")
    }
}

impl Home for Engine {
    fn withdraw(&self, task: &Header) -> bool {
        self.cancel(task)
    }

    fn help(&self, task: &Header) -> Help {
        self.run_for_joiner(task)
    }

    fn note_panic(&self, name: Option<&str>) {
        if trace::is_on() {
            self.emit(Notice::Panicked { task: name.map(str::to_owned) });
        }
    }

    fn report_panic(&self, name: Option<&str>, payload: Payload) {
        self.call_on_panic(name, payload);
    }

    fn as_callback(&self, code: &mut dyn FnMut()) {
        self.call(Callee::Hook, code);
    }

    fn clock(&self) -> &Clock {
        &self.setup.clock
    }
}
