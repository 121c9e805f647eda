//! A periodic series: each run is an ordinary timer, which sets the next as it ends.
//!
//! The closure moves from run to run, so two runs cannot overlap.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Instant;

use super::AfterPanic;
use crate::base::clock::Deadline;
use crate::base::contain::{catch, dispose};
use crate::base::error::TaskError;
use crate::base::event::{Event, Watch};
use crate::base::lock::Mutex;
use crate::engine::{Engine, Setting};
use crate::policy::cadence::{Cadence, Timing};
use crate::task::Home;
use crate::task::cell::{Interest, Task, Work};
use crate::task::handle::{self, Cancel};
use crate::task::header::Options;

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
    options: Option<Box<Options>>,
    progress: Mutex<Progress>,
    /// Set when the last run has been counted and the closure dropped.
    pub ended: Arc<Event>,
}

#[derive(Default)]
struct Progress {
    /// The latest run, and the event that says its timer has been set or refused.
    run: Option<(Arc<dyn Task>, Arc<Event>)>,
    /// The first reason given stands.
    end: Option<SeriesEnd>,
}

/// One run, waiting to happen.
pub(super) struct Turn<F> {
    pub task: F,
    pub call: fn(&mut F) -> ControlFlow<()>,
    pub due: Deadline,
    pub series: Arc<Series>,
}

impl Series {
    pub fn new(
        engine: Arc<Engine>,
        cadence: Cadence,
        after_panic: AfterPanic,
        options: Option<Box<Options>>,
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

    fn latest(&self) -> (Arc<dyn Task>, Arc<Event>) {
        self.progress.lock().run.clone().expect("a started series has a run")
    }

    pub fn cancel(&self) -> Cancel {
        if !self.stop(SeriesEnd::Cancelled) {
            return Cancel::TooLate;
        }
        // A run that this misses sees the reason before it calls the task.
        match handle::cancel(&*self.latest().0, &*self.engine) {
            Cancel::Requested => Cancel::Requested,
            _ => Cancel::Prevented,
        }
    }

    /// Blocks until the end. A worker makes the runs itself if no other does.
    pub fn wait(&self) {
        while self.engine.tasks_depend_on_caller() {
            let (run, set) = self.latest();
            set.wait();
            handle::wait(run.header(), &*self.engine);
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

impl<F: Send + 'static> Turn<F> {
    /// Sets this run's timer. A refused run comes back.
    pub fn set(self, setting: Setting) -> Result<(), (Self, TaskError)> {
        let (series, due) = (self.series.clone(), self.due);
        let cell =
            series.engine.make_timer_cell(due, series.options.clone(), self, Interest::Unwanted);
        let was_set = Arc::new(Event::default());
        // Recorded first, since the run may be over, and the next recorded, before `schedule` returns.
        let previous = series.progress.lock().run.replace((cell.clone(), was_set.clone()));
        let outcome = series.engine.schedule(cell.clone(), due, setting).map_err(|error| {
            series.progress.lock().run = previous;
            cell.header().done.set();
            (cell.take_closure(), error)
        });
        was_set.set();
        if outcome.is_ok() && series.reason() == Some(SeriesEnd::Cancelled) {
            handle::cancel(&*cell, &*series.engine);
        }
        outcome
    }

    /// Sets the next run's timer, or ends the series.
    fn pass_on(mut self, started: Option<Instant>) {
        if self.series.reason().is_none() {
            let ended = self.series.engine.clock().now();
            if let Deadline::At(due) = self.due {
                self.due = self.series.cadence.next(Timing {
                    due,
                    started: started.unwrap_or(ended),
                    ended,
                });
            }
            let Err((refused, _)) = self.set(Setting::NextRun) else { return };
            self = refused;
            self.series.stop(SeriesEnd::ShutDown);
        }
        dispose(self.task);
        let waker = Waker::from(self.series.clone());
        if self.series.latest().0.header().done.poll(&mut Watch::default(), &waker).is_ready() {
            waker.wake();
        }
    }
}

impl<F: Send + 'static> Work<()> for Turn<F> {
    fn perform(mut self) {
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
