//! Prints the SHA-256 of every regular file under a directory, as `sha256sum` would.
//!
//! `cargo run --release --example checksum -- DIR`

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use shiftwork::{RunState, ThreadPool, interrupt};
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
        line(&path).with_context(|| path.display().to_string())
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

/// One file's line of output.
fn line(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), [0; 32 * 1024]);
    while let length @ 1.. = file.read(&mut buffer)? {
        interrupt::check()?;
        hasher.update(&buffer[..length]);
    }
    // `sha256sum` escapes three bytes in a name, and then starts the line with a backslash.
    let raw = path.as_os_str().as_encoded_bytes();
    let name = raw.iter().flat_map(|byte| match byte {
        b'\\' => br"\\",
        b'\n' => br"\n",
        b'\r' => br"\r",
        other => std::slice::from_ref(other),
    });
    let name: Vec<u8> = name.copied().collect();
    let marker = if name == raw { "" } else { "\\" };
    Ok([format!("{marker}{}  ", hex::encode(hasher.finalize())).as_bytes(), &name, b"\n"].concat())
}
