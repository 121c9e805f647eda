//! The parts of one pool, and the questions that take more than one part to answer.

use std::sync::Arc;

use super::dependants::Dependants;
use super::effects::{Effect, Effects};
use super::lanes::Lanes;
use super::lanes::overdue::Watched;
use super::lanes::room::Supply;
use super::lanes::slot::{Leave, Lent};
use super::lifecycle::Lifecycle;
use super::offers::Offers;
use super::running::Running;
use super::set_aside::SetAside;
use super::sizing::Sizing;
use super::stats::{Count, Counters, KeyStats, LaneStats, Stats};
use super::stuck::StuckWatch;
use super::timers::{Alarm, Timers};
use super::timings::Timings;
use super::workers::Workers;
use crate::context::role::PoolId;
use crate::policy::growth::Thresholds;
use crate::settings::{Config, Growth};
use crate::sync;
use crate::task::frame::Interrupt;
use crate::task::route::{FlowId, LaneId};
use crate::time::clock::{Clock, Now, Time};

/// What every task changes comes first. The lock has a cache line to itself, since those who wait for it keep taking that.
#[repr(C, align(64))]
pub(crate) struct State {
    pub now: Now,
    pub effects: Effects,
    counters: Counters,
    pub workers: Workers,
    pub lanes: Lanes,
    pub running: Running,
    pub lifecycle: Lifecycle,
    pub timers: Timers,
    pub alarm: Alarm,
    pub dependants: Dependants,
    pub offers: Offers,
    /// Tasks that have left as `Job`s, and have handles.
    pub jobs: SetAside,
    pub timings: Option<Box<Timings>>,
    pub stuck: Option<StuckWatch>,
    pub sizing: Option<Box<Sizing>>,
    /// How many threads could run at once when the pool was built.
    pub cores: usize,
    config: Config,
    thresholds: Thresholds,
    /// How many more unlocks go by before the invariants that walk everything are checked.
    pub until_audit: usize,
}

impl State {
    pub fn new(config: Config, clock: Clock) -> Self {
        let mut state = Self {
            now: Now::new(clock),
            effects: Effects::default(),
            counters: Counters::default(),
            workers: Workers::default(),
            lanes: Lanes::new(&config),
            running: Running::default(),
            lifecycle: Lifecycle::new(),
            timers: Timers::default(),
            alarm: Alarm::default(),
            dependants: Dependants::default(),
            offers: Offers::default(),
            jobs: SetAside::default(),
            timings: None,
            stuck: None,
            sizing: None,
            cores: sync::cores(),
            thresholds: Thresholds::of(&config, config.max_threads),
            config: config.clone(),
            until_audit: 0,
        };
        state.configure(config);
        state
    }

    // Settings

    #[inline]
    pub fn config(&self) -> &Config {
        &self.config
    }

    #[inline]
    pub fn thresholds(&self) -> Thresholds {
        self.thresholds
    }

    /// The controller keeps what it has learnt unless its bounds change.
    pub fn configure(&mut self, config: Config) {
        let bounds = |config: &Config| (config.core_threads, config.max_threads);
        if config.growth != Growth::Adaptive {
            self.sizing = None;
        } else if self.sizing.is_none() || bounds(&config) != bounds(&self.config) {
            self.sizing = Some(Box::new(Sizing::new(&config, self.workers.threads())));
        }
        self.lanes.inherit(&config, &mut self.effects);
        self.config = config;
        self.set_thresholds();
        self.workers.unpark_idle(&mut self.effects);
    }

    /// To be called when the settings, the controller's target or the lanes' reserves change.
    pub fn set_thresholds(&mut self) {
        let target = self.sizing.as_ref().map_or(usize::MAX, |sizing| sizing.target());
        let max = target.saturating_add(self.lanes.set_apart()).min(self.config.max_threads);
        self.lanes.set_max_threads(max);
        // Busy keys keep their threads when the target falls, and the spare ones must outlast that.
        let held = if max < self.config.max_threads {
            self.lanes.strain().loud_threads.saturating_add(self.lanes.set_apart())
        } else {
            0
        };
        self.thresholds = Thresholds::of(&self.config, max.max(held).min(self.config.max_threads));
        self.workers.allow_retry();
    }

    /// Whether most holds of the lock need the time, which is then best read before taking it.
    pub fn is_timed(&self) -> bool {
        self.timings.is_some() || self.lanes.has_rivals() || self.config.shed_delay.is_some()
    }

    /// Has a helper run destructors, so that they hold up no caller and no task.
    pub fn dispose(&mut self, destructors: impl FnOnce() + Send + 'static) {
        self.lifecycle.begin_callback();
        self.effects.push(Effect::Dispose(Box::new(destructors)));
    }

    // Running in place

    /// What this thread can lend to a task of `flow`. A slot that goes with a resource is lent only to parts, which need none.
    pub fn lent_to(&self, pool: PoolId, flow: FlowId, whole: Option<&Arc<Interrupt>>) -> Lent {
        if whole.is_none() && self.lanes.lane(flow.lane).owns_resources() {
            Lent::Nothing
        } else {
            self.running.lent_to(pool, flow)
        }
    }

    /// Whether this thread may run a task of `flow` that it waits for.
    pub fn leave_to_run(
        &self,
        pool: PoolId,
        flow: FlowId,
        whole: Option<&Arc<Interrupt>>,
    ) -> Leave {
        match self.lent_to(pool, flow, whole) {
            Lent::Nothing if self.running.slots_held(pool, flow) >= self.lanes.limit(flow) => {
                Leave::Never
            }
            lent => self.lanes.leave_to_run(flow, lent, whole),
        }
    }

    // Threads and tasks

    /// Tasks that workers have started and not finished.
    pub fn active(&self) -> usize {
        self.workers.busy() + self.running.joined()
    }

    /// Threads without a task, started or not.
    #[inline]
    pub fn vacant(&self) -> usize {
        self.thresholds.max.saturating_sub(self.workers.occupied())
    }

    /// Those that a reserve can count on. A worker that is still in its last task's wakers may never return.
    #[inline]
    pub fn dependable(&self) -> usize {
        self.vacant().saturating_sub(self.workers.returning())
    }

    pub fn supply(&self) -> Supply {
        Supply {
            vacant: self.vacant(),
            free: self.workers.free() + self.workers.coming(),
            startable: self.thresholds.max.saturating_sub(self.workers.threads()),
        }
    }

    /// Queued tasks that need nothing but a worker.
    #[inline]
    pub fn ready(&self) -> usize {
        self.lanes.ready(self.dependable())
    }

    /// Whether more threads than the controller allows would start more tasks.
    pub fn work_waits(&self) -> bool {
        let vacant = self.config.max_threads.saturating_sub(self.workers.occupied());
        let waiters =
            self.lanes.strain().knocking + usize::from(self.lanes.next_to_admit().is_some());
        let is_capped = self.thresholds.max < self.config.max_threads;
        self.lanes.ready(vacant) > self.supply().free
            || is_capped && self.lanes.strain().kept_from_spare > 0
            || waiters > 0 && self.lanes.unreserved(vacant) > 0
    }

    /// Whether it holds no task that has yet to be given to a worker.
    pub fn is_empty(&self) -> bool {
        let Self { lanes, timers, dependants, .. } = self;
        lanes.load().queued
            + lanes.strain().waiting
            + timers.len()
            + dependants.len()
            + dependants.leaving()
            == 0
    }

    /// Whether the pool is shut down, and empty.
    #[inline]
    pub fn is_drained(&self) -> bool {
        !self.lifecycle.is_open() && self.is_empty()
    }

    /// Whether the workers have gone for good. Until then, a running task may set another timer.
    pub fn is_deserted(&self) -> bool {
        self.is_drained() && self.workers.is_empty()
    }

    /// Whether a worker should exit: there are more than max, or a shutdown has nothing left to finish.
    #[inline]
    pub fn has_surplus(&self) -> bool {
        self.workers.threads() > if self.is_drained() { 0 } else { self.thresholds.max }
    }

    // Time

    /// When the timer's thread must next look.
    pub fn next_alarm(&self) -> Time {
        let sample = self.sizing.as_ref().map_or(Time::NEVER, |sizing| sizing.next_sample());
        let stuck = self.stuck.as_ref().map_or(Time::NEVER, StuckWatch::next_look);
        (self.timers.next_due().min(self.next_expiry()))
            .min(self.offers.next_lapse())
            .min(self.running.next_deadline())
            .min(sample)
            .min(stuck)
    }

    #[inline]
    pub fn next_expiry(&self) -> Time {
        Watched::Expiries.earliest(&self.lanes).min(self.workers.earliest_expiry())
    }

    // Counting

    /// Counts something for the pool, and for its lane.
    #[inline]
    pub fn count(&mut self, flow: FlowId, count: Count) {
        self.counters.add(count);
        if flow.lane != FlowId::OWN.lane {
            self.lanes.count(flow, count);
        }
    }

    pub fn stats(&self) -> Stats {
        let supply = self.supply();
        Stats {
            threads: self.workers.alive(),
            largest_threads: self.workers.largest(),
            target_threads: self.thresholds.max,
            active: self.active(),
            queued: self.lanes.load().queued - self.lanes.ready(supply.vacant).min(supply.free),
            waiting: self.lanes.strain().waiting,
            ..self.counters.of_pool()
        }
    }

    pub fn lane_stats(&self, lane: LaneId) -> LaneStats {
        let stats = self.lanes.stats(lane);
        LaneStats { queued: stats.queued - self.about_to_start(lane, usize::MAX), ..stats }
    }

    pub fn key_stats(&self, flow: FlowId) -> KeyStats {
        let (stats, ready) = self.lanes.key_stats(flow);
        KeyStats { queued: stats.queued - self.about_to_start(flow.lane, ready), ..stats }
    }

    /// How many of so many `ready` tasks of a lane are sure of a free worker, and so use no capacity.
    fn about_to_start(&self, lane: LaneId, ready: usize) -> usize {
        let Supply { vacant, free, .. } = self.supply();
        let ready = ready.min(self.lanes.ready_in(lane, vacant));
        ready.min(free.saturating_sub(self.lanes.ready(vacant).saturating_sub(ready)))
    }
}
