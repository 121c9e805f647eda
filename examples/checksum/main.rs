//! Prints the SHA-256 of each file, as `sha256sum` would. Given none, or `-`, it reads standard input.
//! A directory stands for the regular files under it, and the links to such files.
//!
//! `cargo run --release --example checksum -- [FILE or DIR]...`

#[path = "../filter/console.rs"]
mod console;
mod line;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use console::Console;
use indicatif::{ProgressBar, ProgressStyle};
use shiftwork::ThreadPool;
use walkdir::{DirEntry, WalkDir};

const USAGE: &str = "usage: checksum [--] [FILE or DIR]...";
const STANDARD_INPUT: &str = "-";

enum Input {
    File(PathBuf),
    /// A pipe or the like. Two names may lead to the same one, so each is read in its turn.
    Stream(PathBuf),
}

enum Output {
    Line(Vec<u8>),
    Unread(PathBuf),
}

fn main() -> ExitCode {
    checksum().unwrap_or_else(|error| console::exit(error))
}

fn checksum() -> Result<ExitCode> {
    let paths = arguments()?;
    let pool = ThreadPool::builder().queue_capacity(256).build()?;
    let style = ProgressStyle::with_template("{spinner} {pos} files")?;
    let console = Console::new(ProgressBar::no_length().with_style(style));

    let outputs = pool.map(paths.into_iter().flat_map(inputs), |input| match input? {
        Input::File(path) => read(&path).map(Output::Line),
        Input::Stream(path) => Ok(Output::Unread(path)),
    });
    let mut status = ExitCode::SUCCESS;
    for output in console.progress.wrap_iter(outputs.window(256)) {
        let line = output?.and_then(|output| match output {
            Output::Line(line) => Ok(line),
            Output::Unread(path) => read(&path),
        });
        match line {
            Ok(line) => console.exit_on_error(console.write(&line))?,
            Err(error) => {
                console.progress.suspend(|| console::report(&error));
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let is_stdin = path.as_os_str() == STANDARD_INPUT;
    let line = if is_stdin { line::line_of(io::stdin(), path) } else { line::line(path) };
    line.with_context(|| path.display().to_string())
}

/// What one argument stands for.
fn inputs(path: PathBuf) -> Box<dyn Iterator<Item = Result<Input>>> {
    let metadata = (path.as_os_str() != STANDARD_INPUT).then(|| path.metadata());
    let input = match metadata {
        Some(Ok(metadata)) if metadata.is_dir() => {
            let entries = WalkDir::new(path).sort_by_file_name().into_iter();
            return Box::new(entries.filter_map(|entry| match entry {
                Ok(entry) => is_wanted(&entry).then(|| Ok(Input::File(entry.into_path()))),
                Err(error) => Some(Err(anyhow!("{error}"))),
            }));
        }
        Some(Ok(metadata)) if metadata.is_file() => Input::File(path),
        _ => Input::Stream(path),
    };
    Box::new([Ok(input)].into_iter())
}

/// A link that leads nowhere is wanted, so that it is reported.
fn is_wanted(entry: &DirEntry) -> bool {
    let kind = entry.file_type();
    kind.is_file() || kind.is_symlink() && entry.path().metadata().map_or(true, |it| it.is_file())
}

fn arguments() -> Result<Vec<PathBuf>> {
    let (mut arguments, mut paths) = (std::env::args_os().skip(1), Vec::new());
    while let Some(argument) = arguments.next() {
        match argument.as_encoded_bytes() {
            b"--" => paths.extend(arguments.by_ref().map(PathBuf::from)),
            [b'-', _, ..] => bail!("unknown option {argument:?}\n{USAGE}"),
            _ => paths.push(argument.into()),
        }
    }
    if paths.is_empty() {
        paths.push(STANDARD_INPUT.into());
    }
    Ok(paths)
}
