//! Tasks that wait for other tasks. `Peer.java` has the same graphs, and the same sums.

use std::iter::repeat_with;
use std::time::{Duration, Instant};

use shiftwork::{TaskHandle, ThreadPool};
use tokio::sync::oneshot::{self, Receiver, Sender};
use tokio::task::spawn_blocking;

use super::runtime::Scheduler;
use crate::heap;
use crate::machine::cores;

/// A graph is repeated until this has passed.
const SAMPLE: Duration = Duration::from_millis(250);

/// What a graph's first task gives.
const ROOT: u64 = 1;

#[derive(Clone, Copy, Debug)]
pub enum Graph {
    /// Each link needs the one before.
    Chain { links: u64 },
    /// Each leaf needs the root, and one last task needs every leaf.
    Fan { leaves: u64 },
    /// Each cell of a square needs the one above and the one to its left. At the border, that is the root.
    Wavefront { side: u64 },
}

/// A task's whole work. It is not symmetric, so swapped inputs show in the result.
fn mix(first: u64, second: u64) -> u64 {
    first.wrapping_mul(31).wrapping_add(second)
}

impl Graph {
    /// Without the root, and a fan's last task.
    pub fn tasks(self) -> u64 {
        match self {
            Self::Chain { links: tasks } | Self::Fan { leaves: tasks } => tasks,
            Self::Wavefront { side } => side * side,
        }
    }

    /// The workload of `Peer.java`.
    pub fn in_java(self) -> String {
        match self {
            Self::Chain { links } => format!("chain {links}"),
            Self::Fan { leaves } => format!("fan {leaves}"),
            Self::Wavefront { side } => format!("wavefront {side}"),
        }
    }

    fn serially(self) -> u64 {
        match self {
            Self::Chain { links } => (0..links).fold(ROOT, mix),
            Self::Fan { leaves } => (0..leaves).map(|leaf| mix(ROOT, leaf)).fold(0, mix),
            Self::Wavefront { side } => {
                let (mut row, mut left) = (vec![ROOT; side as usize], ROOT);
                for _ in 0..side {
                    left = ROOT;
                    for cell in &mut row {
                        left = mix(*cell, left);
                        *cell = left;
                    }
                }
                left
            }
        }
    }

    /// Submits all that follows `root`, and returns the last task.
    fn after(self, root: TaskHandle<u64>, pool: &ThreadPool) -> TaskHandle<u64> {
        match self {
            Self::Chain { links } => {
                (0..links).fold(root, |last, link| last.then_submit(move |value| mix(value, link)))
            }
            Self::Fan { leaves } => {
                let root = root.shared();
                let leaf = |leaf| pool.after(root.clone()).submit(move |root| mix(*root, leaf));
                let leaves: Vec<_> = (0..leaves).map(leaf).collect();
                pool.after(leaves).submit(|values| values.into_iter().fold(0, mix))
            }
            Self::Wavefront { side } => {
                let root = root.shared();
                let (mut row, mut left) = (vec![root.clone(); side as usize], root.clone());
                for _ in 0..side {
                    left = root.clone();
                    for cell in &mut row {
                        let inputs = pool.after((cell.clone(), left));
                        left = inputs.submit(|(above, left)| mix(*above, *left)).shared();
                        *cell = left.clone();
                    }
                }
                pool.after(left).submit(|corner| *corner)
            }
        }
    }

    /// An async task for each node awaits its inputs, and then its blocking work.
    ///
    /// A `JoinHandle` has one reader, so a node with several has a one-shot channel to each.
    async fn in_tokio(self) -> u64 {
        match self {
            Self::Chain { links } => {
                let link = |last: tokio::task::JoinHandle<u64>, link| {
                    tokio::spawn(async move { mix_blocking(last.await.unwrap(), link).await })
                };
                (0..links).fold(spawn_blocking(|| ROOT), link).await.unwrap()
            }
            Self::Fan { leaves } => {
                let leaf = |(leaf, root): (u64, Receiver<u64>)| {
                    tokio::spawn(async move { mix_blocking(root.await.unwrap(), leaf).await })
                };
                let leaves: Vec<_> = (0..).zip(tokio_root(leaves)).map(leaf).collect();
                let mut values = Vec::with_capacity(leaves.len());
                for leaf in leaves {
                    values.push(leaf.await.unwrap());
                }
                spawn_blocking(|| values.into_iter().fold(0, mix)).await.unwrap()
            }
            Self::Wavefront { side } => {
                let mut row = tokio_root(2 * side);
                for mut left in row.split_off(side as usize) {
                    for cell in &mut row {
                        let ((down, below), (across, right)) =
                            (oneshot::channel(), oneshot::channel());
                        let (above, beside) = (std::mem::replace(cell, below), left);
                        left = right;
                        tokio::spawn(async move {
                            let value = mix_blocking(above.await.unwrap(), beside.await.unwrap());
                            send_all([down, across], value.await);
                        });
                    }
                }
                row.pop().expect("a square has cells").await.unwrap()
            }
        }
    }
}

async fn mix_blocking(first: u64, second: u64) -> u64 {
    spawn_blocking(move || mix(first, second)).await.unwrap()
}

/// Nobody listens beyond a wavefront's far edges.
fn send_all(senders: impl IntoIterator<Item = Sender<u64>>, value: u64) {
    senders.into_iter().for_each(|sender| _ = sender.send(value));
}

fn tokio_root(readers: u64) -> Vec<Receiver<u64>> {
    let (senders, receivers): (Vec<_>, _) =
        repeat_with(oneshot::channel).take(readers as usize).unzip();
    tokio::spawn(async { send_all(senders, spawn_blocking(|| ROOT).await.unwrap()) });
    receivers
}

/// Nanoseconds for each task, from the first submission to the result, after one untimed run.
fn nanos_each(graph: Graph, evaluate: impl Fn() -> u64) -> f64 {
    let expected = graph.serially();
    assert_eq!(evaluate(), expected);
    let (start, mut tasks) = (Instant::now(), 0);
    while start.elapsed() < SAMPLE {
        assert_eq!(evaluate(), expected);
        tasks += graph.tasks();
    }
    start.elapsed().as_nanos() as f64 / tasks as f64
}

pub fn on_shiftwork(graph: Graph) -> Vec<f64> {
    let pool = ThreadPool::fixed(cores());
    vec![nanos_each(graph, || graph.after(pool.submit(|| ROOT).unwrap(), &pool).join().unwrap())]
}

pub fn on_tokio(graph: Graph, scheduler: Scheduler) -> Vec<f64> {
    let runtime = scheduler.runtime(cores());
    // From inside a task, spawning uses the worker's own queue.
    vec![nanos_each(graph, || runtime.block_on(runtime.spawn(graph.in_tokio())).unwrap())]
}

/// The root waits until the whole graph is submitted, so that every task is pending at once.
fn evaluate_held(graph: Graph, pool: &ThreadPool) -> u64 {
    let (release, released) = crossbeam_channel::bounded(1);
    let last = graph.after(pool.submit(move || released.recv().unwrap()).unwrap(), pool);
    release.send(ROOT).unwrap();
    last.join().unwrap()
}

/// Nanoseconds for each task of each graph, and then bytes at the heap's peak.
pub fn scaling(graphs: [Graph; 2]) -> Vec<f64> {
    let nanos = graphs.map(|graph| {
        let pool = ThreadPool::fixed(cores());
        nanos_each(graph, || evaluate_held(graph, &pool))
    });
    // Counting slows the allocator, so it starts after the timing.
    heap::start_counting();
    let bytes = graphs.map(|graph| {
        let (pool, expected) = (ThreadPool::fixed(cores()), graph.serially());
        let peak = heap::peak_during(|| assert_eq!(evaluate_held(graph, &pool), expected));
        peak / graph.tasks() as f64
    });
    [nanos, bytes].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pool_gives_the_sums_of_small_graphs() {
        let sums = [
            (Graph::Chain { links: 3 }, (31 * 31 + 1) * 31 + 2),
            (Graph::Fan { leaves: 3 }, (31 * 31 + 32) * 31 + 33),
            (Graph::Wavefront { side: 2 }, (31 + 32) * 31 + (32 * 31 + 1)),
        ];
        let pool = ThreadPool::fixed(2);
        for (graph, sum) in sums {
            assert_eq!(graph.serially(), sum, "{graph:?}");
            assert_eq!(evaluate_held(graph, &pool), sum, "{graph:?}");
            for scheduler in [Scheduler::CurrentThread, Scheduler::MultiThread { threads: 2 }] {
                assert_eq!(scheduler.runtime(cores()).block_on(graph.in_tokio()), sum, "{graph:?}");
            }
        }
    }
}
