//! Gauges, counters and histograms for the `metrics` facade, named after OpenTelemetry's executor convention.

mod lanes;
mod limits;
mod totals;

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use metrics::{
    Key, Label, Level, Metadata, Unit, counter, describe_counter, describe_gauge,
    describe_histogram, gauge, with_recorder,
};

use self::limits::limit;
use crate::pool::{Builder, PoolHandle};
use crate::text::printable;

/// The counters of all the pools ever published under each name. They are kept here, and not sent
/// as increments, so that every recorder gets the whole count.
static TOTALS: Mutex<BTreeMap<String, Vec<u64>>> = Mutex::new(BTreeMap::new());

impl PoolHandle {
    /// Writes the pool's gauges and counters to the `metrics` recorder, labelled `pool`.
    ///
    /// The facade has no gauges that read themselves, so call this before each scrape, or on a timer.
    /// The names start with `executor.thread`, `executor.queue` and `executor.task`.
    ///
    /// Pools with one name share their counters, so a rebuilt pool carries on from what the last
    /// one published. Publish once more after closing a pool, to count its last tasks.
    ///
    /// Those series include every lane's tasks. Each lane also has its own, which start with
    /// `shiftwork.lane` and add the label `lane`. Lanes with one name are summed. When the last has
    /// gone, the name's gauges read zero and its counters stay as they were last published.
    ///
    /// What a lane did between its last publication and its going counts only in the pool's series.
    /// `executor.queue.capacity` bounds each lane separately. The rate of `shiftwork.lane.busy` is the mean
    /// number of threads that the lane uses. With its recommended naming, Prometheus shows that as
    /// `shiftwork_lane_busy_seconds_total`.
    ///
    /// To compare with OpenTelemetry's `jvm.executor.*`, add `panicked` to `completed`. Its `rejected` is
    /// nearest to `saturated`, which also counts calls that waited, and not those refused after a shutdown.
    ///
    /// ```
    /// let scraper = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder()?;
    /// let pool = shiftwork::ThreadPool::builder().name("db").publish_timings().build()?;
    /// pool.publish_metrics();
    /// assert!(scraper.render().contains(r#"executor_queue_size{pool="db"} 0"#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg_attr(docsrs, doc(cfg(feature = "metrics")))]
    pub fn publish_metrics(&self) {
        let (stats, config) = (self.stats(), self.config());
        let labels = [("pool", printable(self.name()))];
        let gauges = [
            ("executor.thread.count", "Workers alive", stats.threads as f64),
            (
                "executor.thread.core",
                "Threads that stay when there is no work",
                limit(config.core_threads),
            ),
            ("executor.thread.limit", "The configured most threads", limit(config.max_threads)),
            ("executor.thread.target", "The most threads allowed now", limit(stats.target_threads)),
            ("executor.task.active", "Tasks running", stats.active as f64),
            (
                "executor.task.waiting",
                "Calls and due timers waiting for room",
                stats.waiting as f64,
            ),
            ("executor.queue.size", "Tasks queued", stats.queued as f64),
            (
                "executor.queue.capacity",
                "The most tasks that may be queued",
                config.queue_capacity.map_or(f64::INFINITY, limit),
            ),
        ];
        for (name, help, value) in gauges {
            describe_gauge!(name, help);
            gauge!(name, &labels).set(value);
        }
        let counters = stats.counters();
        let totals = self.add_to_totals(&counters.map(|(_, count)| count));
        for ((what, _), total) in counters.into_iter().zip(totals) {
            let name = format!(
                "executor.{}.{what}",
                if what == "spawn_failures" { "thread" } else { "task" }
            );
            describe_counter!(
                name.clone(),
                format!("The pool's count of: {}", what.replace('_', " "))
            );
            counter!(name, &labels).absolute(total);
        }
        lanes::publish(&self.engine);
    }

    /// Adds what is new in `counts` to the totals for the pool's name, and returns those.
    fn add_to_totals(&self, counts: &[u64]) -> Vec<u64> {
        let mut by_name = TOTALS.lock().unwrap_or_else(PoisonError::into_inner);
        let mut published = self.engine.published.lock().unwrap_or_else(PoisonError::into_inner);
        let sums = by_name.entry(self.name().to_owned()).or_default();
        totals::add(sums, &totals::catch_up(&mut published, counts));
        sums.clone()
    }
}

impl Builder {
    /// [Records timings](Self::record_timings), and also sends each to the global `metrics`
    /// recorder, as the histograms `executor.task.wait` and `executor.task.duration`, in seconds.
    ///
    /// The recorder must be installed before the pool's first task.
    #[cfg_attr(docsrs, doc(cfg(feature = "metrics")))]
    pub fn publish_timings(mut self) -> Self {
        const ORIGIN: Metadata<'_> = Metadata::new(module_path!(), Level::INFO, None);
        let keys = OnceLock::new();
        self.setup.hooks.on_times = Some(Box::new(move |pool, times| {
            let describe = |(name, help): (&'static str, &'static str)| {
                describe_histogram!(name, Unit::Seconds, help);
                Key::from_parts(name, vec![Label::new("pool", printable(pool))])
            };
            let keys = keys.get_or_init(|| {
                [
                    ("executor.task.wait", "From submission to start"),
                    ("executor.task.duration", "From start to end"),
                ]
                .map(describe)
            });
            // No handle is kept, since an exporter forgets a histogram that has been idle.
            for (key, nanos) in keys.iter().zip([times.queue_wait, times.run_time]) {
                with_recorder(|recorder| recorder.register_histogram(key, &ORIGIN))
                    .record(Duration::from_nanos(nanos));
            }
        }));
        self.record_timings()
    }
}
