//! Measures shiftwork beside other pools: `cargo run --release -p shiftwork-bench`.

mod archive;
mod arguments;
mod awaited;
mod charts;
mod connections;
#[allow(unsafe_code)]
mod heap;
mod hosts;
mod java;
mod machine;
mod outcome;
mod pools;
mod report;
mod row;
mod rows;
mod runner;
mod sequences;
mod spread;
mod tally;
mod tbb;
mod work;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use archive::Archive;
use arguments::Arguments;
use outcome::Outcome;
use report::Layout;
use row::Row;

const NOTHING_LEFT: &str = "no row has a pool left; check --only and --skip";

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(name) = &arguments.sample_of {
        let row = rows::all().into_iter().find(|row| arguments.rows.contains(&row.name));
        return runner::take_sample(&row.context("no such row")?, name);
    }
    if arguments.list {
        chosen_rows(&arguments)?.iter().for_each(|row| println!("{:30} {}", row.name, row.title));
        return Ok(());
    }
    let layout = if arguments.summary { Layout::Summary } else { Layout::Full };
    let outcomes = match &arguments.from {
        Some(file) => recall(&arguments, file, layout)?,
        None => measure(&arguments, layout)?,
    };
    arguments.charts.map_or(Ok(()), |folder| charts::draw(&outcomes, &folder))
}

fn chosen_rows(arguments: &Arguments) -> Result<Vec<Row>> {
    let mut rows = rows::all();
    arguments.check_rows(rows.iter().map(|row| &row.name))?;
    for row in &mut rows {
        row.entrants.retain(|entrant| arguments.wants_pool(entrant.name));
    }
    rows.retain(|row| arguments.wants_row(&row.name) && !row.entrants.is_empty());
    Ok(rows)
}

fn measure(arguments: &Arguments, layout: Layout) -> Result<Vec<Outcome>> {
    let mut rows = chosen_rows(arguments)?;
    ensure!(!cfg!(debug_assertions), "a debug build measures nothing: run with --release");
    build_or_leave_out(&mut rows, "The JDK", java::runs, java::compile);
    build_or_leave_out(&mut rows, "oneTBB", tbb::runs, tbb::compile);
    ensure!(!rows.is_empty(), NOTHING_LEFT);
    let mut archive = arguments.json.as_deref().map(Archive::open).transpose()?;
    layout.print_heading();
    runner::run(&rows, arguments.samples.get(), |outcome| {
        layout.print(outcome);
        archive.as_mut().map_or(Ok(()), |archive| archive.append(outcome))
    })
}

/// For a peer in another language, whose tools may be missing.
fn build_or_leave_out(
    rows: &mut Vec<Row>,
    peer: &str,
    runs: fn(&str) -> bool,
    build: fn() -> Result<()>,
) {
    let is_needed = rows.iter().flat_map(|row| &row.entrants).any(|entrant| runs(entrant.name));
    if let Some(Err(error)) = is_needed.then(build) {
        eprintln!("{peer} is left out: {error:#}");
        rows.iter_mut().for_each(|row| row.entrants.retain(|entrant| !runs(entrant.name)));
        rows.retain(|row| !row.entrants.is_empty());
    }
}

fn recall(arguments: &Arguments, file: &Path, layout: Layout) -> Result<Vec<Outcome>> {
    let mut outcomes = archive::read(file)?;
    arguments.check_rows(outcomes.iter().map(|outcome| &outcome.name))?;
    for outcome in &mut outcomes {
        outcome.scores.retain(|score| arguments.wants_pool(&score.entrant));
    }
    outcomes.retain(|outcome| arguments.wants_row(&outcome.name) && !outcome.scores.is_empty());
    ensure!(!outcomes.is_empty(), NOTHING_LEFT);
    layout.print_heading();
    outcomes.iter().for_each(|outcome| layout.print(outcome));
    Ok(outcomes)
}
