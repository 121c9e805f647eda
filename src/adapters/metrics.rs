//! Gauges, counters and histograms for the `metrics` facade, named after OpenTelemetry's executor convention.

use std::sync::OnceLock;

use metrics::{
    Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};

use crate::base::text::printable;
use crate::pool::{Builder, PoolHandle};

impl PoolHandle {
    /// Writes the pool's gauges and counters to the `metrics` recorder, labelled `pool`.
    ///
    /// The facade has no gauges that read themselves, so call this before each scrape, or on a timer.
    /// The names start with `executor.thread`, `executor.queue` and `executor.task`.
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
        let (stats, config, labels) =
            (self.stats(), self.config(), [("pool", printable(self.name()))]);
        let gauges = [
            ("executor.thread.count", "Workers alive", stats.threads as f64),
            (
                "executor.thread.core",
                "Threads that stay when there is no work",
                config.core_threads as f64,
            ),
            ("executor.thread.limit", "The configured most threads", config.max_threads as f64),
            ("executor.thread.target", "The most threads allowed now", stats.target_threads as f64),
            ("executor.task.active", "Tasks running", stats.active as f64),
            ("executor.queue.size", "Tasks queued", stats.queued as f64),
            (
                "executor.queue.capacity",
                "The most tasks that may be queued",
                config.queue_capacity.map_or(f64::INFINITY, |most| most as f64),
            ),
        ];
        for (name, help, value) in gauges {
            describe_gauge!(name, help);
            gauge!(name, &labels).set(value);
        }
        for (what, count) in stats.counters() {
            let name = format!(
                "executor.{}.{what}",
                if what == "spawn_failures" { "thread" } else { "task" }
            );
            describe_counter!(
                name.clone(),
                format!("The pool's count of: {}", what.replace('_', " "))
            );
            counter!(name, &labels).absolute(count);
        }
    }
}

impl Builder {
    /// [Records timings](Self::record_timings), and also sends each to the global `metrics`
    /// recorder, as the histograms `executor.task.wait` and `executor.task.duration`, in seconds.
    ///
    /// The recorder must be installed before the pool's first task.
    #[cfg_attr(docsrs, doc(cfg(feature = "metrics")))]
    pub fn publish_timings(mut self) -> Self {
        let histograms = OnceLock::new();
        self.setup.hooks.on_times = Some(Box::new(move |pool, times| {
            let register = |(name, help): (&'static str, &'static str)| {
                describe_histogram!(name, Unit::Seconds, help);
                histogram!(name, "pool" => printable(pool))
            };
            let [wait, duration] = histograms.get_or_init(|| {
                [
                    ("executor.task.wait", "From submission to start"),
                    ("executor.task.duration", "From start to end"),
                ]
                .map(register)
            });
            wait.record(times.queue_wait);
            duration.record(times.run_time);
        }));
        self.record_timings()
    }
}
