//! Each pool behind one interface, used as its own docs advise.
//!
//! Pools without a result handle get a one-shot channel for each task.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use futures_lite::future::block_on;

/// The keep-alive of `blocking`, which cannot be set.
const KEEP_ALIVE: Duration = Duration::from_millis(500);

pub trait Pool: Sync + Sized {
    const NAME: &str;

    fn new(workers: usize) -> Self;

    /// With threads that retire after half a second, if the pool has such a thing.
    fn elastic(max: usize) -> Self {
        Self::new(max)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Executes a stream of tasks. It may wait for them.
    fn execute_all(&self, tasks: impl Iterator<Item: FnOnce() + Send + 'static>) {
        tasks.for_each(|task| self.execute(task));
    }

    /// Returns the way to wait for the result.
    fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> impl FnOnce() -> T {
        let (sender, receiver) = oneshot::channel();
        self.execute(move || drop(sender.send(task())));
        move || receiver.recv().unwrap()
    }

    /// Submits and waits at once, in the pool's quickest way.
    fn call<T: Send + 'static>(&self, task: impl FnOnce() -> T + Send + 'static) -> T {
        self.submit(task)()
    }
}

pub struct Shiftwork(pub shiftwork::ThreadPool);

impl Shiftwork {
    pub fn bounded(workers: usize, capacity: usize) -> Self {
        let builder = shiftwork::ThreadPool::builder().threads(workers).queue_capacity(capacity);
        Self(builder.overflow(shiftwork::Overflow::Block).build().unwrap())
    }
}

impl Pool for Shiftwork {
    const NAME: &str = "shiftwork";

    fn new(workers: usize) -> Self {
        Self(shiftwork::ThreadPool::fixed(workers))
    }

    fn elastic(max: usize) -> Self {
        let pool = shiftwork::ThreadPool::elastic(max);
        pool.reconfigure(|config| config.keep_alive = KEEP_ALIVE).unwrap();
        Self(pool)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task).unwrap();
    }

    fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> impl FnOnce() -> T {
        let handle = self.0.submit(task).unwrap();
        move || handle.join().unwrap()
    }
}

/// A lane, with the pool that it is a share of.
pub struct InLane {
    lane: shiftwork::Lane,
    _pool: Shiftwork,
}

impl InLane {
    pub fn of(lane: shiftwork::Lane, pool: Shiftwork) -> Self {
        Self { lane, _pool: pool }
    }
}

impl Pool for InLane {
    const NAME: &str = "shiftwork";

    /// The pool has threads to spare, so that it is the lane's limit that holds tasks back.
    fn new(workers: usize) -> Self {
        let pool = Shiftwork::new(2 * workers);
        Self::of(pool.0.lane("limited").max_active(workers).build().unwrap(), pool)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.lane.execute(task).unwrap();
    }
}

pub struct Threadpool(threadpool::ThreadPool);

impl Pool for Threadpool {
    const NAME: &str = "threadpool";

    fn new(workers: usize) -> Self {
        Self(threadpool::ThreadPool::new(workers))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task);
    }
}

pub struct Rayon(pub rayon::ThreadPool);

impl Pool for Rayon {
    const NAME: &str = "rayon";

    fn new(workers: usize) -> Self {
        Self(rayon::ThreadPoolBuilder::new().num_threads(workers).build().unwrap())
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn(task);
    }

    fn call<T: Send + 'static>(&self, task: impl FnOnce() -> T + Send + 'static) -> T {
        self.0.install(task)
    }
}

pub struct Tokio(pub tokio::runtime::Runtime);

impl Pool for Tokio {
    const NAME: &str = "tokio";

    fn new(workers: usize) -> Self {
        Self(
            tokio::runtime::Builder::new_current_thread()
                .max_blocking_threads(workers)
                .build()
                .unwrap(),
        )
    }

    fn elastic(max: usize) -> Self {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        Self(builder.max_blocking_threads(max).thread_keep_alive(KEEP_ALIVE).build().unwrap())
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn_blocking(task);
    }

    fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> impl FnOnce() -> T {
        let handle = self.0.spawn_blocking(task);
        move || block_on(handle).unwrap()
    }
}

pub struct Blocking;

impl Pool for Blocking {
    const NAME: &str = "blocking";

    fn new(workers: usize) -> Self {
        blocking::set_max_blocking_threads(workers.try_into().unwrap());
        Self
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        blocking::unblock(task).detach();
    }

    fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> impl FnOnce() -> T {
        let handle = blocking::unblock(task);
        move || block_on(handle)
    }
}

/// Dropping a task's future cancels it, so this pool has no way to fire and forget.
pub struct Affinitypool(affinitypool::Threadpool);

impl Pool for Affinitypool {
    const NAME: &str = "affinitypool";

    fn new(workers: usize) -> Self {
        Self(affinitypool::Threadpool::new(workers))
    }

    /// Leaks the task, so rows that time or weigh many tasks must not use it.
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        std::mem::forget(self.0.spawn(task));
    }

    /// Keeps the futures and awaits them in order, as its docs do.
    fn execute_all(&self, tasks: impl Iterator<Item: FnOnce() + Send + 'static>) {
        /// Enough to keep the workers fed, and few enough that the allocator reuses memory.
        const IN_FLIGHT: usize = 8_192;
        let mut futures = VecDeque::with_capacity(IN_FLIGHT.min(tasks.size_hint().0));
        block_on(async {
            for task in tasks {
                futures.push_back(self.0.spawn(task));
                if futures.len() == IN_FLIGHT {
                    futures.pop_front().unwrap().await;
                }
            }
            for future in futures {
                future.await;
            }
        });
    }

    fn submit<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> impl FnOnce() -> T {
        let future = self.0.spawn(task);
        move || block_on(future)
    }
}

pub type Boxed = Box<dyn FnOnce() + Send>;

/// Plain threads that read boxed closures from a channel.
pub struct Crossbeam(crossbeam_channel::Sender<Boxed>);

impl Crossbeam {
    pub fn on(
        channel: (crossbeam_channel::Sender<Boxed>, crossbeam_channel::Receiver<Boxed>),
        workers: usize,
    ) -> Self {
        for receiver in std::iter::repeat_n(channel.1, workers) {
            thread::spawn(move || receiver.into_iter().for_each(|task| task()));
        }
        Self(channel.0)
    }
}

impl Pool for Crossbeam {
    const NAME: &str = "crossbeam";

    fn new(workers: usize) -> Self {
        Self::on(crossbeam_channel::unbounded(), workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(task)).unwrap();
    }

    /// Crossbeam's own channel spins before it sleeps, which suits a reply that is about to come.
    fn call<T: Send + 'static>(&self, task: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.execute(move || drop(sender.send(task())));
        receiver.recv().unwrap()
    }
}

/// Plain threads that share the receiver of a bounded channel from `std`.
pub struct StdChannel(mpsc::SyncSender<Boxed>);

impl StdChannel {
    pub const NAME: &str = "std channel";

    pub fn bounded(workers: usize, capacity: usize) -> Self {
        let (sender, receiver) = mpsc::sync_channel::<Boxed>(capacity);
        for receiver in std::iter::repeat_n(Arc::new(Mutex::new(receiver)), workers) {
            let next = move || receiver.lock().unwrap().recv().ok();
            thread::spawn(move || std::iter::from_fn(next).for_each(|task| task()));
        }
        Self(sender)
    }

    pub fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(task)).unwrap();
    }
}
