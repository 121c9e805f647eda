//! A periodic series: each run is an ordinary timer, which sets the next as it ends.
//!
//! The closure moves from run to run, so two runs cannot overlap.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::base::clock::Time;
use crate::base::contain::{catch, dispose};
use crate::base::event::{Event, Watch};
use crate::base::lock::Mutex;
use crate::engine::core::Engine;
use crate::engine::schedule::{self, Setting};
use crate::policy::cadence::{Cadence, Timing};
use crate::state::waiters::Refused;
use crate::task::cell::{AnyCell, Interest};
use crate::task::home::{self, Cancel, Home};
use crate::task::joiner;
use crate::task::label::Options;
use crate::task::record::Storable;
use crate::task::work::{Call, Tracked};

/// What a periodic series does after a run panics. Either way, the panic goes to `on_panic`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AfterPanic {
    /// Make the next run as planned.
    #[default]
    Continue,
    /// End the series.
    Stop,
}

/// Why a periodic series ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SeriesEnd {
    /// Its handle cancelled it.
    Cancelled,
    /// Its task returned [`ControlFlow::Break`].
    Finished,
    /// A run panicked, under [`AfterPanic::Stop`].
    Panicked,
    /// The pool was shut down.
    ShutDown,
}

pub(super) struct Series {
    pub engine: Arc<Engine>,
    cadence: Cadence,
    after_panic: AfterPanic,
    options: Options,
    progress: Mutex<Progress>,
    /// Set when the last run has been counted and the closure dropped.
    pub ended: Arc<Event>,
}

#[derive(Default)]
struct Progress {
    /// The latest run, and the event that says its timer has been set or refused.
    run: Option<(Arc<dyn AnyCell>, Arc<Event>)>,
    /// The first reason given stands.
    end: Option<SeriesEnd>,
}

/// One run, waiting to happen.
pub(super) struct NextRun<F> {
    pub task: F,
    pub call: fn(&mut F) -> ControlFlow<()>,
    pub due: Time,
    pub series: Arc<Series>,
}

/// A run, as the pool holds it.
pub(super) type Run<F> = Tracked<NextRun<F>, ()>;

impl Series {
    pub fn new(
        engine: Arc<Engine>,
        cadence: Cadence,
        after_panic: AfterPanic,
        options: Options,
    ) -> Arc<Self> {
        Arc::new(Self {
            engine,
            cadence,
            after_panic,
            options,
            progress: Mutex::default(),
            ended: Arc::default(),
        })
    }

    pub fn reason(&self) -> Option<SeriesEnd> {
        self.progress.lock().end
    }

    /// Returns whether this is the reason that stands.
    fn stop(&self, reason: SeriesEnd) -> bool {
        let mut progress = self.progress.lock();
        let first = progress.end.is_none();
        progress.end.get_or_insert(reason);
        first
    }

    fn latest(&self) -> (Arc<dyn AnyCell>, Arc<Event>) {
        self.progress.lock().run.clone().expect("a started series has a run")
    }

    pub fn cancel(&self) -> Cancel {
        if !self.stop(SeriesEnd::Cancelled) {
            return Cancel::TooLate;
        }
        // A run that this misses sees the reason before it calls the task.
        match home::cancel(self.latest().0.header(), &*self.engine) {
            Cancel::Requested => Cancel::Requested,
            _ => Cancel::Prevented,
        }
    }

    /// Blocks until the end. A worker makes the runs itself if no other does.
    pub fn wait(&self) {
        while self.engine.id.tasks_depend_on_caller() {
            let (run, set) = self.latest();
            set.wait();
            joiner::join(run.header(), &*self.engine);
            if self.reason().is_some() && Arc::ptr_eq(&run, &self.latest().0) {
                break;
            }
        }
        self.ended.wait();
    }
}

impl Wake for Series {
    fn wake(self: Arc<Self>) {
        self.ended.set();
    }
}

impl<F: Send + 'static> NextRun<F> {
    /// Sets this run's timer. A refused run comes back.
    pub fn set(self, setting: Setting) -> Result<(), Refused> {
        let (series, due) = (self.series.clone(), self.due);
        let mut options = series.options.clone();
        let work = Tracked::new(self, &options, Interest::Unwanted);
        let cell = work.cell.clone();
        let was_set = Arc::new(Event::default());
        // Recorded first, since the run may be over, and the next recorded, before `schedule` returns.
        let previous = series.progress.lock().run.replace((cell.clone(), was_set.clone()));
        let outcome =
            schedule::schedule(&series.engine, &mut options, Storable::new(work), due, setting);
        if outcome.is_err() {
            series.progress.lock().run = previous;
            cell.header().done.set();
        }
        was_set.set();
        if outcome.is_ok() && series.reason() == Some(SeriesEnd::Cancelled) {
            home::cancel(cell.header(), &*series.engine);
        }
        outcome
    }

    /// Sets the next run's timer, or ends the series.
    fn pass_on(mut self, started: Option<Time>) {
        if self.series.reason().is_none() {
            let ended = self.series.engine.clock().now();
            let run = Timing { due: self.due, started: started.unwrap_or(ended), ended };
            self.due = self.series.cadence.next(run);
            let Err(refused) = self.set(Setting::NextRun) else { return };
            self = refused.task.into_work::<Run<F>>().closure;
            self.series.stop(SeriesEnd::ShutDown);
        }
        dispose(self.task);
        let waker = Waker::from(self.series.clone());
        if self.series.latest().0.header().done.poll(&mut Watch::default(), &waker).is_ready() {
            waker.wake();
        }
    }
}

impl<F: Send + 'static> Call<()> for NextRun<F> {
    fn call(mut self) {
        let started = self.series.engine.clock().now();
        let outcome = match self.series.reason() {
            Some(_) => Ok(ControlFlow::Break(())),
            None => catch(|| (self.call)(&mut self.task)),
        };
        match outcome {
            Ok(ControlFlow::Break(())) => _ = self.series.stop(SeriesEnd::Finished),
            Err(_) if self.series.after_panic == AfterPanic::Stop => {
                _ = self.series.stop(SeriesEnd::Panicked)
            }
            _ => {}
        }
        self.pass_on(Some(started));
        // The pool counts and reports the panic as it does any other.
        if let Err(payload) = outcome {
            resume_unwind(payload);
        }
    }

    /// A run that expired or found no thread is only a missed run. After a cancellation or
    /// shutdown, the next is refused.
    fn forgo(self) {
        self.pass_on(None);
    }
}
