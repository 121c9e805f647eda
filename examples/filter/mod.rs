//! What `compress` and `jsonl` share as Unix filters: one input, and a console that shows how much is read.

pub mod console;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use console::Console;
use indicatif::{ProgressBar, ProgressStyle};

pub struct Filter {
    pub input_name: String,
    pub console: Console,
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
        let input = progress.wrap_read(input);
        Ok((Self { input_name, console: Console::new(progress) }, input))
    }
}
