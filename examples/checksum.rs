//! Prints the SHA-256 of every regular file under a directory, as `sha256sum` would.
//!
//! `cargo run --release --example checksum -- DIR`

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use shiftwork::{Overflow, ThreadPool, interrupt};
use walkdir::WalkDir;

static FAILED: AtomicBool = AtomicBool::new(false);

fn main() -> anyhow::Result<ExitCode> {
    let root = std::env::args_os().nth(1).context("usage: checksum DIR")?;
    let pool = ThreadPool::builder().queue_capacity(256).overflow(Overflow::Block).build()?;
    let handle = pool.handle();
    ctrlc::set_handler(move || {
        FAILED.store(true, Relaxed);
        drop(handle.shutdown_now());
    })?;
    let progress =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {pos} files")?);

    for entry in WalkDir::new(root) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                let progress = progress.clone();
                let print = move || {
                    io::stdout()
                        .write_all(
                            &line(entry.path())
                                .with_context(|| entry.path().display().to_string())?,
                        )
                        .context("stdout")
                };
                if pool
                    .execute(move || {
                        print().map_or_else(|error| fail(&progress, error), |()| progress.inc(1))
                    })
                    .is_err()
                {
                    break;
                }
            }
            Ok(_) => {}
            Err(error) => fail(&progress, error.into()),
        }
    }
    pool.close();
    progress.finish_and_clear();
    Ok(if FAILED.load(Relaxed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn fail(progress: &ProgressBar, error: anyhow::Error) {
    FAILED.store(true, Relaxed);
    progress.suspend(|| eprintln!("checksum: {error:#}"));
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
