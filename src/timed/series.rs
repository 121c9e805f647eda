//! A periodic series: each run is an ordinary timer, which sets the next as it ends.
//!
//! The closure moves from run to run, so two runs cannot overlap.

use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::context::contain::{catch, dispose};
use crate::engine::core::Engine;
use crate::engine::schedule::{self, Setting};
use crate::event::{Event, Watch};
use crate::policy::plan::Plan;
use crate::state::lanes::line::Refused;
use crate::sync::Mutex;
use crate::sync::MutexGuard;
use crate::task::cell::{AnyCell, Header, Interest, Place};
use crate::task::home::{self, Cancel, Home};
use crate::task::joiner;
use crate::task::label::Options;
use crate::task::record::Storable;
use crate::task::work::{Call, Tracked};
use crate::time::clock::Time;

/// What a periodic series does after a run panics. Either way, the panic goes to `on_panic`.
///
/// ```
/// use shiftwork::{AfterPanic, SeriesEnd, ThreadPool};
///
/// let pool = ThreadPool::single();
/// let sweeps = pool.fixed_delay(std::time::Duration::from_millis(1)).after_panic(AfterPanic::Stop);
/// assert_eq!(sweeps.start(|| panic!("disk on fire"))?.join(), SeriesEnd::Panicked);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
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
///
/// ```
/// let pool = shiftwork::ThreadPool::single();
/// let sweeps = pool.fixed_delay(std::time::Duration::from_secs(3600)).start(|| ())?;
/// pool.shutdown();
/// assert_eq!(sweeps.join(), shiftwork::SeriesEnd::ShutDown);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SeriesEnd {
    /// Its handle stopped or cancelled it, or its token was cancelled. To go on, start a new series, under
    /// a token that is not cancelled.
    Cancelled,
    /// Its task returned [`ControlFlow::Break`], or `None` to [`repeat`](crate::PoolHandle::repeat).
    /// Nothing went wrong.
    Finished,
    /// A run panicked, under [`AfterPanic::Stop`] or in `repeat`. [`on_panic`](crate::Builder::on_panic)
    /// has the reason. To outlive a panic, choose [`AfterPanic::Continue`], or catch it inside the
    /// `repeat`.
    Panicked,
    /// The pool was shut down. To outlive a graceful shutdown, start the series with
    /// [`keep_timer_on_shutdown`](crate::TaskBuilder::keep_timer_on_shutdown).
    ShutDown,
}

pub(super) struct Series {
    pub engine: Arc<Engine>,
    after_panic: AfterPanic,
    options: Options,
    /// This lock is taken after the pool's, or alone.
    progress: Mutex<Progress>,
    /// Set when the last run has been counted and the closure dropped.
    pub ended: Arc<Event>,
}

struct Progress {
    plan: Plan,
    /// The latest run, and the event that says its timer has been set or refused.
    run: Option<(Arc<dyn AnyCell>, Arc<Event>)>,
    /// Set when the plan changes, for a worker that sleeps until the run is due.
    replanned: Option<Arc<Event>>,
    /// The first reason given stands.
    end: Option<SeriesEnd>,
}

/// Whether a series goes on after a run, and after what delay if the run chooses that.
pub(super) type Verdict = ControlFlow<(), Option<Duration>>;

/// One run, waiting to happen.
pub(super) struct NextRun<F> {
    pub task: F,
    pub call: fn(&mut F) -> Verdict,
    pub series: Arc<Series>,
}

/// A run, as the pool holds it.
pub(super) type Run<F> = Tracked<NextRun<F>, ()>;

impl Series {
    pub fn new(
        engine: Arc<Engine>,
        plan: Plan,
        after_panic: AfterPanic,
        options: Options,
    ) -> Arc<Self> {
        Arc::new(Self {
            engine,
            after_panic,
            options,
            progress: Mutex::new(Progress { plan, run: None, replanned: None, end: None }),
            ended: Arc::default(),
        })
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        let mut progress = self.progress.lock();
        if self.options.is_cancelled() {
            progress.end.get_or_insert(SeriesEnd::Cancelled);
        }
        progress
    }

    pub fn reason(&self) -> Option<SeriesEnd> {
        self.progress().end
    }

    /// Returns whether this is the reason that stands.
    fn end(&self, reason: SeriesEnd) -> bool {
        let mut progress = self.progress();
        let first = progress.end.is_none();
        progress.end.get_or_insert(reason);
        first
    }

    fn latest(&self) -> (Arc<dyn AnyCell>, Arc<Event>) {
        self.progress.lock().run.clone().expect("a started series has a run")
    }

    /// Ends the series, and leaves a run in progress alone.
    pub fn stop(&self) -> Cancel {
        if !self.end(SeriesEnd::Cancelled) {
            return Cancel::TooLate;
        }
        // A run that this misses sees the reason before it calls the task.
        let (run, _) = self.latest();
        let is_running = !home::prevent(run.header(), &*self.engine)
            && run.header().place() == Place::Started
            && !run.header().is_done();
        if is_running { Cancel::Requested } else { Cancel::Prevented }
    }

    pub fn cancel(&self) -> Cancel {
        let outcome = self.stop();
        let (run, _) = self.latest();
        // Also after an earlier `stop`.
        let interrupts =
            self.reason() == Some(SeriesEnd::Cancelled) && !run.header().was_interrupted();
        if interrupts && self.engine.interrupt(run.header()) { Cancel::Requested } else { outcome }
    }

    /// Changes the plan, and moves the waiting run to suit.
    pub fn replan(&self, change: impl FnOnce(&mut Plan, Time)) {
        change(&mut self.progress().plan, self.engine.clock().now());
        self.move_timer(self.latest().0.header());
    }

    fn move_timer(&self, run: &Header) {
        let due = || self.progress.lock().plan.due();
        schedule::move_timer(&self.engine, run, self.options.start_within, due);
        let replanned = self.progress.lock().replanned.take();
        replanned.inspect(|event| event.set());
    }

    /// Blocks until the end. A worker makes the runs itself if no other does.
    pub fn wait(&self) {
        while self.engine.id.tasks_depend_on_caller() {
            let (run, set) = self.latest();
            set.wait();
            let replanned = self.progress.lock().replanned.get_or_insert_default().clone();
            joiner::join_until(run.header(), &*self.engine, &replanned);
            let has_ended = run.header().is_done() && self.reason().is_some();
            if has_ended && Arc::ptr_eq(&run, &self.latest().0) {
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
        let series = self.series.clone();
        let due = series.progress().plan.due();
        let mut options = series.options.clone();
        let work = Tracked::new(self, &options, Interest::Unwanted);
        let cell = work.promise.cell().clone();
        let was_set = Arc::new(Event::default());
        // Recorded first, since the run may be over, and the next recorded, before `schedule` returns.
        let previous = series.progress.lock().run.replace((cell.clone(), was_set.clone()));
        let outcome =
            schedule::schedule(&series.engine, &mut options, Storable::new(work), due, setting);
        if outcome.is_err() {
            series.progress.lock().run = previous;
            cell.header().mark_done().tell(cell.clone());
        }
        was_set.set();
        // The handle could not reach the run while it was being set.
        if outcome.is_ok() && series.reason() == Some(SeriesEnd::Cancelled) {
            home::prevent(cell.header(), &*series.engine);
        } else if series.progress().plan.due() != due {
            series.move_timer(cell.header());
        }
        outcome
    }

    /// Sets the next run's timer, or ends the series.
    fn pass_on(mut self, choice: Option<Duration>) {
        if self.series.reason().is_none() {
            self.series.progress().plan.end_run(choice, self.series.engine.clock().now());
            let Err(refused) = self.set(Setting::NextRun) else { return };
            self = refused.task.into_work::<Run<F>>().closure;
            self.series.end(SeriesEnd::ShutDown);
        }
        dispose(self.task);
        let waker = Waker::from(self.series.clone());
        if self.series.latest().0.header().ended().poll(&mut Watch::default(), &waker).is_ready() {
            waker.wake();
        }
    }
}

impl<F: Send + 'static> Call<()> for NextRun<F> {
    fn call(mut self) {
        self.series.progress().plan.begin_run(self.series.engine.clock().now());
        let outcome = match self.series.reason() {
            Some(_) => Ok(ControlFlow::Break(())),
            None => catch(|| (self.call)(&mut self.task)),
        };
        match outcome {
            Ok(ControlFlow::Break(())) => _ = self.series.end(SeriesEnd::Finished),
            Err(_) if self.series.after_panic == AfterPanic::Stop => {
                _ = self.series.end(SeriesEnd::Panicked)
            }
            _ => {}
        }
        self.pass_on(outcome.as_ref().ok().and_then(|verdict| verdict.continue_value()?));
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
