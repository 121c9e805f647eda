//! Ordered streaming.

use std::time::Duration;

use crate::machine::{Machine, cores};
use crate::row::{Row, entrant, row};
use crate::work::filters::{self, Picker};
use crate::work::pipelines::{self, Way};

pub fn rows() -> Vec<Row> {
    let busy = Machine::Busy { threads: cores() };
    vec![
        streaming("pipeline", 0.3),
        streaming("pipeline", 3.0),
        streaming("pipeline", 30.0),
        streaming("pipeline", 3000.0),
        streaming("busy-pipeline", 3.0).on(busy).at_most(3),
        row(
            "pipeline-memory",
            "Peak heap of a pipeline",
            &["KiB for 100,000 items", "KiB for 10 million", "KiB for 1 MiB items, budget 3 MiB"],
            vec![entrant("shiftwork", pipelines::memory)],
        )
        .once(),
        row(
            "pipeline-idle",
            "A pipeline that waits a second for input",
            &["µs of CPU"],
            vec![entrant("shiftwork", pipelines::idle)],
        )
        .once(),
        row(
            "compress",
            "Compressing 100 MB of JSON lines to gzip, at level 6",
            &["ms", "MB written"],
            vec![entrant("shiftwork", filters::compress), entrant("pigz", filters::pigz)],
        )
        .at_most(3),
        row(
            "jsonl",
            "Picking two fields from 100 MB of JSON lines",
            &["ms"],
            vec![
                entrant("shiftwork", || filters::jsonl(Picker::Pipeline)),
                entrant("one thread", || filters::jsonl(Picker::OneThread)),
                entrant("pariter", || filters::jsonl(Picker::Pariter)),
            ],
        ),
    ]
}

fn streaming(name: &str, micros: f64) -> Row {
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
        format!("{name}-{micros}us"),
        format!("Items of {micros} µs through a parallel and an ordered stage"),
        &["ns/item", "% short of ideal"],
        ways.map(|(name, way)| entrant(name, move || pipelines::stream(way, item))).into(),
    )
}
