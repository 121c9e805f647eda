//! Ways to run one task at a time for each key, behind one interface.
//!
//! A peer that needs an object for each key gets them made beforehand, in an array.
//! That spares it the map and the clean-up that a real program would need.

use std::collections::VecDeque;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Mutex;

use crate::pools::{Boxed, Pool, Shiftwork, Threadpool};

pub trait Sequences: Sync {
    const NAME: &str;

    /// For the keys below `keys`.
    fn new(workers: usize, keys: usize) -> Self;

    fn execute(&self, key: usize, task: impl FnOnce() + Send + 'static);
}

pub struct Keyed {
    lane: shiftwork::KeyedLane<usize>,
    _pool: Shiftwork,
}

impl Sequences for Keyed {
    const NAME: &str = "shiftwork";

    fn new(workers: usize, _keys: usize) -> Self {
        let pool = Shiftwork::new(workers);
        Self {
            lane: pool.0.lane("keyed").max_active_per_key(1).build_keyed().unwrap(),
            _pool: pool,
        }
    }

    fn execute(&self, key: usize, task: impl FnOnce() + Send + 'static) {
        self.lane.key(key).execute(task).unwrap();
    }
}

/// Each call makes a `String` of its key, as one for a request would.
pub struct KeyedByText {
    lane: shiftwork::KeyedLane<String>,
    names: Vec<String>,
    _pool: Shiftwork,
}

impl Sequences for KeyedByText {
    const NAME: &str = "shiftwork, text keys";

    fn new(workers: usize, keys: usize) -> Self {
        let pool = Shiftwork::new(workers);
        let lane = pool.0.lane("keyed").max_active_per_key(1).build_keyed().unwrap();
        Self { lane, names: (0..keys).map(|key| format!("account-{key}")).collect(), _pool: pool }
    }

    fn execute(&self, key: usize, task: impl FnOnce() + Send + 'static) {
        self.lane.key(self.names[key].clone()).execute(task).unwrap();
    }
}

pub struct Desync(Vec<desync::Desync<()>>);

impl Sequences for Desync {
    const NAME: &str = "desync";

    fn new(workers: usize, keys: usize) -> Self {
        desync::scheduler::scheduler().set_max_threads(workers);
        Self((0..keys).map(|_| desync::Desync::new(())).collect())
    }

    fn execute(&self, key: usize, task: impl FnOnce() + Send + 'static) {
        self.0[key].desync(move |()| task());
    }
}

/// A key's tasks exclude each other, but may take its mutex out of order.
pub struct TokioMutex {
    runtime: tokio::runtime::Runtime,
    mutexes: &'static [tokio::sync::Mutex<()>],
}

impl Sequences for TokioMutex {
    const NAME: &str = "tokio mutex";

    fn new(workers: usize, keys: usize) -> Self {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        Self {
            runtime: builder.worker_threads(workers).max_blocking_threads(workers).build().unwrap(),
            mutexes: Vec::leak((0..keys).map(|_| tokio::sync::Mutex::new(())).collect()),
        }
    }

    fn execute(&self, key: usize, task: impl FnOnce() + Send + 'static) {
        let mutex = &self.mutexes[key];
        self.runtime.spawn(async move {
            let guard = mutex.lock().await;
            tokio::task::spawn_blocking(move || {
                task();
                drop(guard);
            });
        });
    }
}

/// Runs tasks on the runtime's own threads, which is quicker, but only for tasks that never block.
pub struct TokioMutexInline(TokioMutex);

impl Sequences for TokioMutexInline {
    const NAME: &str = "tokio mutex, inline";

    fn new(workers: usize, keys: usize) -> Self {
        Self(TokioMutex::new(workers, keys))
    }

    fn execute(&self, key: usize, task: impl FnOnce() + Send + 'static) {
        let mutex = &self.0.mutexes[key];
        self.0.runtime.spawn(async move {
            let _guard = mutex.lock().await;
            task();
        });
    }
}

/// A key is in the map while a task of the pool drains its queue.
pub struct MapOfQueues {
    pool: Threadpool,
    queues: &'static Mutex<HashMap<usize, VecDeque<Boxed>>>,
}

impl Sequences for MapOfQueues {
    const NAME: &str = "threadpool, map of queues";

    fn new(workers: usize, keys: usize) -> Self {
        let queues = Box::leak(Box::new(Mutex::new(HashMap::with_capacity(keys))));
        Self { pool: Threadpool::new(workers), queues }
    }

    fn execute(&self, key: usize, task: impl FnOnce() + Send + 'static) {
        let queues = self.queues;
        match queues.lock().unwrap().entry(key) {
            Entry::Occupied(mut queue) => return queue.get_mut().push_back(Box::new(task)),
            Entry::Vacant(place) => place.insert(VecDeque::new()),
        };
        // The whole queue at once, to lock the map less often.
        let take_queue = move || match queues.lock().unwrap().entry(key) {
            Entry::Occupied(queue) if queue.get().is_empty() => {
                queue.remove();
                None
            }
            Entry::Occupied(mut queue) => Some(std::mem::take(queue.get_mut())),
            Entry::Vacant(_) => unreachable!("only this task removes the key"),
        };
        self.pool.execute(move || {
            task();
            std::iter::from_fn(take_queue).flatten().for_each(|task| task());
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    fn keeps_order<S: Sequences>() {
        let (sequences, (sender, receiver)) = (S::new(2, 3), mpsc::channel());
        for (number, sender) in std::iter::repeat_n(sender, 3_000).enumerate() {
            sequences.execute(number % 3, move || sender.send(number).unwrap());
        }
        let mut ran = Vec::from_iter(receiver);
        ran.sort_by_key(|number| number % 3);
        assert!(ran.into_iter().eq((0..3).flat_map(|key| (key..3_000).step_by(3))));
    }

    #[test]
    fn the_map_of_queues_keeps_each_key_in_order() {
        keeps_order::<MapOfQueues>();
    }
}
