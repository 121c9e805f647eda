//! The Prometheus recorder, set up as the dashboard and alerts in `ops/` expect.

use std::time::Duration;

use anyhow::Result;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

const SECONDS: &[f64] =
    &[0.0001, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// Must come before the pool's first task, or its timings go nowhere.
pub fn install() -> Result<PrometheusHandle> {
    let prometheus = PrometheusBuilder::new()
        // Adds the suffixes `_total` and `_seconds`.
        .with_recommended_naming(true)
        // Without buckets it exports summaries, which cannot be added up across processes.
        .set_buckets(SECONDS)?
        .install_recorder()?;

    // The recorder keeps every sample until a scrape or an upkeep, and nobody may be scraping.
    let handle = prometheus.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            handle.run_upkeep();
        }
    });
    Ok(prometheus)
}
