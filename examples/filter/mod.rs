//! What `compress` and `jsonl` share as Unix filters: the input, the output, a progress bar and the exit.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process;

use anyhow::{Context, Error, Result};
use indicatif::{ProgressBar, ProgressStyle};

/// What a shell reports for a program that `SIGINT` has ended.
const INTERRUPTED: i32 = 130;

pub struct Filter {
    pub input_name: String,
    /// Drawn only if standard error is a terminal.
    progress: ProgressBar,
}

impl Filter {
    /// Opens the file or, given none or `-`, standard input.
    pub fn open(path: Option<OsString>) -> Result<(Self, impl Read)> {
        let (input_name, length, input): (_, _, Box<dyn Read>) = match path.filter(|it| it != "-") {
            Some(path) => {
                let name = Path::new(&path).display().to_string();
                let file = File::open(path).with_context(|| name.clone())?;
                let length = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
                (name, length, Box::new(file))
            }
            None => ("standard input".to_owned(), None, Box::new(io::stdin().lock())),
        };
        let (progress, template) = match length {
            Some(length) => (ProgressBar::new(length), "{wide_bar} {bytes}/{total_bytes} {eta}"),
            None => (ProgressBar::no_length(), "{spinner} {bytes} {bytes_per_sec}"),
        };
        progress.set_style(ProgressStyle::with_template(template)?);

        // Cancelling a token would not do: `run` cannot return while the input blocks.
        let bar = progress.clone();
        ctrlc::set_handler(move || {
            bar.finish_and_clear();
            process::exit(INTERRUPTED);
        })?;
        let input = progress.wrap_read(input);
        Ok((Self { input_name, progress }, input))
    }

    /// Writes to standard output, and flushes it.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut stdout = io::stdout().lock();
        let shares_screen = !self.progress.is_hidden() && stdout.is_terminal();
        let mut write = || stdout.write_all(bytes).and_then(|()| stdout.flush());
        let result = if shares_screen { self.progress.suspend(write) } else { write() };
        result.context("standard output")
    }

    /// For the last stage. If it returned the error, a quiet input would keep the program waiting.
    pub fn exit_on_error(&self, result: Result<()>) -> Result<()> {
        result.or_else(|error| {
            self.progress.finish_and_clear();
            exit(error)
        })
    }
}

impl Drop for Filter {
    /// The bar would not clear itself, since the Ctrl-C handler keeps a clone for good.
    fn drop(&mut self) {
        self.progress.finish_and_clear();
    }
}

/// Reports the error and ends the program. A closed pipe only means that its reader has had enough.
pub fn exit(error: Error) -> ! {
    if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) {
        process::exit(0);
    }
    // `eprintln!` would panic if standard error were closed too.
    _ = writeln!(io::stderr(), "{}: {error:#}", env!("CARGO_CRATE_NAME"));
    process::exit(1)
}
