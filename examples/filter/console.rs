//! How `checksum`, `compress` and `jsonl` write and end, which is as `gzip` and `sha256sum` do.

use std::io::{self, IsTerminal, Write};
use std::process;

use anyhow::{Context, Error, Result};
use indicatif::ProgressBar;
use signal_hook::consts::SIGINT;
use signal_hook::low_level::emulate_default_handler;

/// Standard output, and a progress bar that is drawn only if standard error is a terminal.
pub struct Console {
    pub progress: ProgressBar,
}

impl Console {
    pub fn new(progress: ProgressBar) -> Self {
        // Cancelling a token would not do: nothing can return while the input blocks.
        if !progress.is_hidden() {
            let bar = progress.clone();
            // This refuses if SIGINT is ignored, as in a script's background job, and so it stays ignored.
            _ = ctrlc::try_set_handler(move || {
                bar.finish_and_clear();
                die_of(SIGINT);
            });
        }
        Self { progress }
    }

    /// Writes to standard output, and flushes it.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut stdout = io::stdout().lock();
        let shares_screen = !self.progress.is_hidden() && stdout.is_terminal();
        let mut write = || stdout.write_all(bytes).and_then(|()| stdout.flush());
        let result = if shares_screen { self.progress.suspend(write) } else { write() };
        result.context("standard output")
    }

    /// For where returning the error would leave the program waiting, as for a quiet input.
    pub fn exit_on_error(&self, result: Result<()>) -> Result<()> {
        result.or_else(|error| {
            self.progress.finish_and_clear();
            exit(error)
        })
    }
}

impl Drop for Console {
    /// The bar would not clear itself, since the Ctrl-C handler keeps a clone for good.
    fn drop(&mut self) {
        self.progress.finish_and_clear();
    }
}

pub fn report(error: &Error) {
    // `eprintln!` would panic if standard error were closed.
    _ = writeln!(io::stderr(), "{}: {error:#}", env!("CARGO_CRATE_NAME"));
}

/// Reports the error and ends the program. A closed pipe needs no message, but is not a success.
pub fn exit(error: Error) -> ! {
    #[cfg(unix)]
    if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) {
        die_of(signal_hook::consts::SIGPIPE);
    }
    report(&error);
    process::exit(1)
}

/// An exit status would not do: a shell leaves its loop only if the signal itself ended the program.
fn die_of(signal: i32) -> ! {
    _ = emulate_default_handler(signal);
    process::exit(128 + signal)
}
