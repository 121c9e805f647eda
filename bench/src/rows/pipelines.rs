//! Ordered streaming.

use std::time::Duration;

use crate::machine::cores;
use crate::row::{Row, entrant, row};
use crate::work::pipelines::{self, Way};

pub fn rows() -> Vec<Row> {
    [3.0, 30.0].map(|micros| streaming(micros).at_most(3)).into()
}

fn streaming(micros: f64) -> Row {
    let item = Duration::from_secs_f64(micros / 1e6);
    let ways = [
        ("shiftwork", Way::Pipeline),
        ("shiftwork, lane, token and budget", Way::PipelineWithOptions),
        ("shiftwork, map", Way::Map),
        ("rayon par_bridge, unordered", Way::ParBridge),
        ("pariter, window 256", Way::Pariter { window: 256 }),
        ("pariter, window 4,096", Way::Pariter { window: 4_096 }),
        ("oneTBB, 4 tokens a thread", Way::Tbb { tokens: 4 * cores() }),
        ("oneTBB, 4,096 tokens", Way::Tbb { tokens: 4_096 }),
    ];
    row(
        format!("pipeline-{micros}us"),
        format!("Items of {micros} µs through a parallel and an ordered stage"),
        &["ns/item", "% short of ideal"],
        ways.map(|(name, way)| entrant(name, move || pipelines::stream(way, item))).into(),
    )
}
