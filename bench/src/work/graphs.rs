//! Tasks that wait for other tasks. `Peer.java` has the same graphs, and the same sums.

use std::iter::repeat_with;
use std::time::{Duration, Instant};

use shiftwork::{TaskHandle, ThreadPool};
use tokio::sync::oneshot::{self, Receiver};
use tokio::task::spawn_blocking;

use super::runtime::Scheduler;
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
        }
    }

    /// The workload of `Peer.java`.
    pub fn in_java(self) -> String {
        match self {
            Self::Chain { links } => format!("chain {links}"),
            Self::Fan { leaves } => format!("fan {leaves}"),
        }
    }

    fn serially(self) -> u64 {
        match self {
            Self::Chain { links } => (0..links).fold(ROOT, mix),
            Self::Fan { leaves } => (0..leaves).map(|leaf| mix(ROOT, leaf)).fold(0, mix),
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
        }
    }
}

async fn mix_blocking(first: u64, second: u64) -> u64 {
    spawn_blocking(move || mix(first, second)).await.unwrap()
}

fn tokio_root(readers: u64) -> Vec<Receiver<u64>> {
    let (senders, receivers): (Vec<_>, _) =
        repeat_with(oneshot::channel).take(readers as usize).unzip();
    tokio::spawn(async {
        let root = spawn_blocking(|| ROOT).await.unwrap();
        senders.into_iter().for_each(|sender| sender.send(root).unwrap());
    });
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pool_gives_the_sums_of_small_graphs() {
        let sums = [
            (Graph::Chain { links: 3 }, (31 * 31 + 1) * 31 + 2),
            (Graph::Fan { leaves: 3 }, (31 * 31 + 32) * 31 + 33),
        ];
        let pool = ThreadPool::fixed(2);
        for (graph, sum) in sums {
            assert_eq!(graph.serially(), sum, "{graph:?}");
            let last = graph.after(pool.submit(|| ROOT).unwrap(), &pool);
            assert_eq!(last.join().unwrap(), sum, "{graph:?}");
            for scheduler in [Scheduler::CurrentThread, Scheduler::MultiThread { threads: 2 }] {
                assert_eq!(scheduler.runtime(cores()).block_on(graph.in_tokio()), sum, "{graph:?}");
            }
        }
    }
}
