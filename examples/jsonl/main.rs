//! Picks top-level fields from JSON lines in a file or on standard input, as `jq -c '{a, b}'` would.
//! It answers each line as it arrives, and stops at the first bad one.
//!
//! `cargo run --release --example jsonl -- FIELD[,FIELD...] [FILE]`

#[path = "../filter/mod.rs"]
mod filter;
mod lines;
mod pick;

use std::ffi::OsString;
use std::io;

use anyhow::{Context, Result, bail, ensure};
use filter::{Filter, console};
use pick::{Fields, Picked};
use shiftwork::ThreadPool;

const USAGE: &str = "usage: jsonl FIELD[,FIELD...] [FILE]";

fn main() {
    pick_fields().unwrap_or_else(|error| console::exit(error));
}

fn pick_fields() -> Result<()> {
    let (fields, path) = arguments()?;
    let (filter, input) = Filter::open(path)?;
    let pool = ThreadPool::builder().build()?;

    let mut next_line = 1;
    let mut write = |picked: io::Result<Picked>| {
        let place = |line| format!("{}: line {line}", filter.input_name);
        let picked = picked.with_context(|| place(next_line))?;
        filter.console.write(&picked.output)?;
        next_line += picked.lines;
        match picked.error {
            Some(error) => bail!("{}: {error}", place(next_line)),
            None => Ok(()),
        }
    };
    pool.pipeline(lines::blocks(input))
        .budget(16 << 20, |block| block.as_ref().map_or(0, Vec::len))
        // Errors go on as values. Failing here would lose the earlier blocks that are not yet written.
        .parallel(|block| Ok(block.map(|block| fields.pick(&block))))
        .in_order(|picked| filter.console.exit_on_error(write(picked)))
        .run()
}

fn arguments() -> Result<(Fields, Option<OsString>)> {
    let mut arguments = std::env::args_os().skip(1);
    let (names, path) = (arguments.next().context(USAGE)?, arguments.next());
    let names = names.to_str().context("a field's name must be UTF-8")?;
    ensure!(!names.starts_with('-'), "unknown option {names:?}\n{USAGE}");
    ensure!(
        !names.split(',').any(|name| name.trim_ascii().is_empty()),
        "a field's name is empty\n{USAGE}"
    );
    ensure!(arguments.next().is_none(), "more than one file\n{USAGE}");
    Ok((Fields::new(names), path))
}
