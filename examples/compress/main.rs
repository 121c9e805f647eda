//! Compresses a file, or standard input, to gzip on standard output. The level is `-0` to `-9`, by default `-6`.
//!
//! `cargo run --release --example compress -- [-LEVEL] [FILE] > FILE.gz`

#[path = "../filter/mod.rs"]
mod filter;
mod gzip;

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail, ensure};
use filter::{Filter, console};
use flate2::Crc;
use shiftwork::ThreadPool;

const USAGE: &str = "usage: compress [-0 to -9] [FILE] > FILE.gz";

fn main() {
    compress().unwrap_or_else(|error| console::exit(error));
}

fn compress() -> Result<()> {
    let (level, path) = arguments()?;
    let (filter, input) = Filter::open(path)?;
    ensure!(!io::stdout().is_terminal(), "will not write gzip to a terminal\n{USAGE}");
    let pool = ThreadPool::builder().build()?;

    // The header waits for the first block, so that an unreadable input leaves no output.
    let (mut header, mut crc) = (Some(gzip::HEADER), Crc::new());
    let mut write = |packed: gzip::Packed| {
        header.take().map_or(Ok(()), |header| filter.console.write(&header))?;
        crc.combine(&packed.crc);
        filter.console.write(&packed.bytes)
    };
    pool.pipeline(gzip::blocks(input))
        .parallel(|block| Ok(gzip::pack(block.with_context(|| filter.input_name.clone())?, level)?))
        .in_order(|packed| filter.console.exit_on_error(write(packed)))
        .run()?;
    filter.console.write(&gzip::trailer(&crc))
}

fn arguments() -> Result<(u32, Option<OsString>)> {
    let (mut level, mut path) = (6, None);
    let mut takes_options = true;
    for argument in std::env::args_os().skip(1) {
        match argument.as_encoded_bytes() {
            b"--" if takes_options => takes_options = false,
            [b'-', digit @ b'0'..=b'9'] if takes_options => level = u32::from(digit - b'0'),
            [b'-', _, ..] if takes_options => bail!("unknown option {argument:?}\n{USAGE}"),
            _ => ensure!(path.replace(argument).is_none(), "more than one file\n{USAGE}"),
        }
    }
    Ok((level, path))
}
