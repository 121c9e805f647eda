//! Tasks that record what becomes of them, and the checks on those records.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use fastrand::Rng;
use shiftwork::*;

use crate::lanes::{self, Lanes, Seat, Standing};
use crate::settings::{Weather, moment};
use crate::support::{boom, eventually, on_drop};
use crate::{calls, resources};

/// Counts itself among the living until it is dropped.
pub struct Alive(Arc<AtomicUsize>);

impl Alive {
    pub fn among(living: &Arc<AtomicUsize>) -> Self {
        living.fetch_add(1, SeqCst);
        Self(living.clone())
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        assert_ne!(self.0.fetch_sub(1, SeqCst), 0, "dropped twice");
    }
}

#[derive(Default)]
pub struct Record {
    runs: AtomicUsize,
    must_not_run: AtomicBool,
    panics: bool,
    closure: Arc<AtomicUsize>,
    result: Arc<AtomicUsize>,
}

pub struct Output(Alive);
pub type Task = Box<dyn FnOnce() -> Output + Send>;

impl Record {
    pub fn never_runs(&self) {
        self.must_not_run.store(true, SeqCst);
    }

    /// Checks what the pool said against what happened.
    pub fn settle(&self, outcome: Result<Output, TaskError>) {
        let seen = (self.runs.load(SeqCst), self.panics);
        let kind = outcome.as_ref().err().map(TaskError::kind);
        assert_eq!(self.closure.load(SeqCst), 0, "G12: captures outlived the outcome {kind:?}");
        match outcome {
            Ok(Output(result)) => {
                assert_eq!(seen, (1, false));
                assert!(Arc::ptr_eq(&result.0, &self.result), "another task's result");
            }
            Err(_) if kind == Some(ErrorKind::Panicked) => assert_eq!(seen, (1, true)),
            Err(_) => self.never_runs(),
        }
    }

    /// Unwraps a submission, checking that a refused closure comes back.
    pub fn admitted<T, F>(&self, outcome: Result<T, Rejected<F>>) -> Option<T> {
        let refused = |rejected: Rejected<F>| {
            let _closure = rejected.into_inner();
            assert_eq!(self.closure.load(SeqCst), 1);
            self.never_runs();
        };
        outcome.map_err(refused).ok()
    }
}

/// Not `Send`, and checks that it dies where it was made.
struct Local(ThreadId, PhantomData<*const ()>, #[expect(dead_code, reason = "a guard")] Alive);

impl Drop for Local {
    fn drop(&mut self) {
        assert_eq!(self.0, thread::current().id());
    }
}

/// Holds no handle but its `lanes` and `connections`, so that a detached pool can lose its last one.
pub struct Ledger {
    pub weather: Weather,
    pub thread_limit: usize,
    pub queue_limit: usize,
    pub lanes: Lanes,
    pub connections: resources::Shared,
    pub runs: AtomicU64,
    pub jobs_run: AtomicU64,
    pub series: AtomicU64,
    /// The most tasks that pipelines may have run.
    pub runners: AtomicU64,
    /// Workers' values and lanes' resources, which must be gone when the pool terminates.
    pub locals: Arc<AtomicUsize>,
    local: WorkerLocal<Local>,
    busy_workers: AtomicUsize,
    records: Mutex<Vec<Arc<Record>>>,
}

thread_local!(static IN_TASK: Cell<bool> = const { Cell::new(false) });

impl Ledger {
    pub fn new(weather: Weather, thread_limit: usize, queue_limit: usize) -> Arc<Self> {
        let locals = Arc::<AtomicUsize>::default();
        let living = locals.clone();
        let local = move || Local(thread::current().id(), PhantomData, Alive::among(&living));
        Arc::new(Self {
            weather,
            thread_limit,
            queue_limit,
            lanes: Lanes::default(),
            connections: resources::Shared::default(),
            runs: 0.into(),
            jobs_run: 0.into(),
            series: 0.into(),
            runners: 0.into(),
            locals,
            local: WorkerLocal::new(local),
            busy_workers: 0.into(),
            records: Mutex::default(),
        })
    }

    fn record(&self, panics: bool) -> (Arc<Record>, Alive) {
        let record = Arc::new(Record { panics, ..Record::default() });
        let capture = Alive::among(&record.closure);
        self.records.lock().unwrap().push(record.clone());
        (record, capture)
    }

    /// A capture that must be dropped by the time of the audit.
    pub fn capture(&self) -> Alive {
        self.record(false).1
    }

    /// A task that may call the pool in turn, up to `depth` levels down.
    pub fn task(
        self: &Arc<Self>,
        rng: &mut Rng,
        depth: u8,
        seat: Option<Seat>,
    ) -> (Arc<Record>, Task) {
        self.task_at(rng, depth, Standing::of_new_task(seat))
    }

    pub fn task_at(
        self: &Arc<Self>,
        rng: &mut Rng,
        depth: u8,
        standing: Standing,
    ) -> (Arc<Record>, Task) {
        let (record, capture) = self.record(rng.u8(..10) == 0);
        let (ledger, own, mut rng) = (self.clone(), record.clone(), rng.fork());
        let task = move || {
            let (_capture, _running) = (capture, standing.enter());
            own.runs.fetch_add(1, SeqCst);
            ledger.runs.fetch_add(1, SeqCst);
            ledger.work(&mut rng, depth, own.panics);
            Output(Alive::among(&own.result))
        };
        (record, Box::new(task))
    }

    /// A task for another pool, which this one's counters and limits do not see.
    pub fn foreign_task(&self, rng: &mut Rng) -> (Arc<Record>, Task) {
        let ((record, capture), time) = (self.record(false), moment(rng));
        let own = record.clone();
        let task = move || {
            let _capture = capture;
            own.runs.fetch_add(1, SeqCst);
            thread::park_timeout(time);
            Output(Alive::among(&own.result))
        };
        (record, Box::new(task))
    }

    pub fn work(self: &Arc<Self>, rng: &mut Rng, depth: u8, panics: bool) {
        let pool = PoolHandle::current();
        let _busy = (pool.is_some() && !IN_TASK.replace(true)).then(|| {
            assert!(self.busy_workers.fetch_add(1, SeqCst) < self.thread_limit, "too many workers");
            on_drop(|| {
                self.busy_workers.fetch_sub(1, SeqCst);
                IN_TASK.set(false);
            })
        });
        let finish = || panics.then(boom);
        match (rng.u8(..12), &pool) {
            (0, _) => thread::yield_now(),
            (1, _) => {
                let capture = self.capture();
                let _guard = interrupt::on_request(move || drop(capture));
                if interrupt::sleep(moment(rng)).is_err() {
                    assert!(interrupt::requested() && interrupt::check().is_err());
                }
            }
            (2, Some(_)) => _ = self.local.with(|_| self.local.with(|_| finish())),
            (3..=5, Some(pool)) if depth > 0 => calls::from_task(pool, self, rng, depth - 1),
            _ => {}
        }
        finish();
    }

    pub fn dispose_of(&self, job: Job, run: bool) {
        assert!(job.priority().abs() <= 2 && job.name().is_none_or(|name| name == "named"));
        if run {
            self.jobs_run.fetch_add(1, SeqCst);
            lanes::run_job(job);
        }
    }

    pub fn check_limits(&self, stats: Stats) {
        assert!(stats.threads <= stats.largest_threads, "{stats:?}");
        assert!(stats.largest_threads <= self.thread_limit, "{stats:?}");
        assert!(stats.queued <= self.queue_limit, "over {}: {stats:?}", self.queue_limit);
    }

    /// Waits for every closure and result to be dropped, then checks each task's fate.
    pub fn audit(&self) {
        loop {
            // A task that is still running may add records.
            let records = std::mem::take(&mut *self.records.lock().unwrap());
            if records.is_empty() {
                return;
            }
            for record in records {
                eventually(|| record.closure.load(SeqCst) + record.result.load(SeqCst) == 0);
                let allowed = usize::from(!record.must_not_run.load(SeqCst));
                assert!(record.runs.load(SeqCst) <= allowed, "G3: a task had two fates");
            }
        }
    }
}
