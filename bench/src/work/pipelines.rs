//! Reading numbers, working on each in parallel, and taking the results in order.

use std::time::{Duration, Instant};

use pariter::IteratorExt;
use rayon::iter::{ParallelBridge, ParallelIterator};
use shiftwork::{TaskError, ThreadPool};

use super::effort::Effort;
use crate::machine::cores;
use crate::pools::{Pool, Rayon};
use crate::tbb;

/// All of a sample's items take this long on one thread.
const WORK: Duration = Duration::from_millis(600);

#[derive(Clone, Copy, Debug)]
pub enum Way {
    Pipeline,
    /// In a lane with a limit, under a token and with a budget.
    PipelineWithOptions,
    Map,
    /// It keeps no order and no bound.
    ParBridge,
    Pariter {
        window: usize,
    },
    Tbb {
        tokens: usize,
    },
}

/// Against two measurements of bare threads, one on either side.
pub fn stream(way: Way, item: Duration) -> Vec<f64> {
    let (effort, mut items) = (Effort::of(item), WORK.div_duration_f64(item) as u64);
    if matches!(way, Way::Map) {
        items = items.min(100_000);
    }
    let before = effort.ideal_on_all_cores();
    let each = seconds(way, effort, items) / items as f64;
    let ideal = before.midpoint(effort.ideal_on_all_cores());
    vec![each * 1e9, 100.0 * (1.0 - ideal / each)]
}

fn seconds(way: Way, effort: Effort, items: u64) -> f64 {
    let (pool, work) = (ThreadPool::fixed(cores()), move |item| effort.spend_on(item));
    let mut written = 0..items;
    let mut write = |item| assert_eq!(Some(item), written.next());
    let start = Instant::now();
    match way {
        Way::Pipeline | Way::PipelineWithOptions => {
            let lane;
            let pipeline = if let Way::Pipeline = way {
                pool.pipeline(0..items)
            } else {
                lane = pool.lane("stream").max_active(cores()).build().unwrap();
                let task = lane.task().cancel_with(&shiftwork::CancelToken::new());
                task.pipeline(0..items).budget(1 << 20, |_| 100)
            };
            let stages = pipeline.parallel(move |item| Ok::<_, TaskError>(work(item)));
            stages.in_order(|item| Ok(item).map(&mut write)).run().unwrap();
        }
        Way::Map => pool.map(0..items, work).map(Result::unwrap).for_each(write),
        Way::Pariter { window } => (0..items)
            .parallel_map_custom(|options| options.threads(cores()).buffer_size(window), work)
            .for_each(write),
        Way::ParBridge => {
            let count = Rayon::new(cores()).0.install(|| (0..items).par_bridge().map(work).count());
            written.start = count as u64;
        }
        Way::Tbb { tokens } => return tbb::sample(cores(), tokens, items, effort.rounds()),
    }
    assert!(written.is_empty());
    start.elapsed().as_secs_f64()
}
