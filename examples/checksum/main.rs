//! Prints the SHA-256 of every regular file under a directory, as `sha256sum` would.
//!
//! `cargo run --release --example checksum -- DIR`

mod line;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use shiftwork::{RunState, ThreadPool};
use walkdir::WalkDir;

fn main() -> Result<ExitCode> {
    let root = std::env::args_os().nth(1).context("usage: checksum DIR")?;
    let pool = ThreadPool::builder().queue_capacity(256).build()?;
    let handle = pool.handle();
    ctrlc::set_handler(move || drop(handle.shutdown_now()))?;
    let progress =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {pos} files")?);

    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    let files =
        entries.filter(|entry| entry.as_ref().map_or(true, |entry| entry.file_type().is_file()));
    let lines = pool.map(files, |entry| {
        let path = entry.map_err(|error| anyhow!("{error}"))?.into_path();
        line::line(&path).with_context(|| path.display().to_string())
    });

    let (mut stdout, mut status) = (io::BufWriter::new(io::stdout()), ExitCode::SUCCESS);
    for line in progress.wrap_iter(lines.window(256)) {
        anyhow::ensure!(pool.state() == RunState::Running, "interrupted");
        match line? {
            Ok(line) => stdout.write_all(&line)?,
            Err(error) => {
                progress.suspend(|| eprintln!("checksum: {error:#}"));
                status = ExitCode::FAILURE;
            }
        }
    }
    stdout.flush()?;
    Ok(status)
}
