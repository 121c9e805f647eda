//! Measures shiftwork beside other pools: `cargo run --release -p shiftwork-bench`.

mod charts;
#[allow(unsafe_code)]
mod heap;
mod java;
mod pools;
mod report;
mod rows;
mod runner;
mod tally;
mod work;

use anyhow::{Context, Result, ensure};
use clap::Parser;

/// Measures shiftwork beside other pools. Every sample runs in a process of its own.
#[derive(Parser)]
struct Arguments {
    /// Run only the rows whose names start with one of these
    rows: Vec<String>,
    /// Samples for each pool on each row
    #[arg(long, default_value = "7")]
    samples: std::num::NonZero<usize>,
    /// Run only the pools whose names start with this
    #[arg(long, default_value = "")]
    only: String,
    /// Draw SVG charts into this folder
    #[arg(long)]
    charts: Option<std::path::PathBuf>,
    /// List the rows and exit
    #[arg(long)]
    list: bool,
    /// Take one sample of the one row given, for this pool, and print it
    #[arg(long, hide = true)]
    sample_of: Option<String>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut rows = rows::all();
    if let Some(name) = &arguments.sample_of {
        let row =
            rows.iter().find(|row| arguments.rows.contains(&row.name)).context("no such row")?;
        return runner::take_sample(row, name);
    }
    for wanted in &arguments.rows {
        ensure!(
            rows.iter().any(|row| row.name.starts_with(wanted)),
            "no row starts with {wanted:?}; see --list"
        );
    }
    rows.retain(|row| {
        arguments.rows.is_empty() || arguments.rows.iter().any(|name| row.name.starts_with(name))
    });
    if arguments.list {
        rows.iter().for_each(|row| println!("{:24} {}", row.name, row.title));
        return Ok(());
    }
    ensure!(!cfg!(debug_assertions), "a debug build measures nothing: run with --release");
    let has_java = java::compile()
        .inspect_err(|error| eprintln!("The JDK's pool is left out: {error:#}"))
        .is_ok();
    for row in &mut rows {
        row.entrants.retain(|entrant| {
            entrant.name.starts_with(&arguments.only) && (has_java || entrant.name != java::NAME)
        });
    }
    let outcomes = runner::run(&rows, arguments.samples.get(), report::print)?;
    arguments.charts.map_or(Ok(()), |folder| charts::draw(&outcomes, &folder))
}
