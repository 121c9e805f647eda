//! The work of the `compress` and `jsonl` examples, on a made-up log.

#[path = "../../../examples/compress/gzip.rs"]
mod gzip;
#[path = "../../../examples/jsonl/lines.rs"]
mod lines;
#[path = "../../../examples/jsonl/pick.rs"]
mod pick;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use flate2::Crc;
use pariter::IteratorExt;
use shiftwork::ThreadPool;

use crate::machine::cores;

const RECORDS: u64 = 500_000;
const LEVEL: u32 = 6;

/// About 100 MB. Made once, beside the program, and read from the page cache.
fn log() -> PathBuf {
    let path = std::env::current_exe().unwrap().with_file_name("log.jsonl");
    if !path.exists() {
        let words = Vec::from_iter(include_str!("../../../LICENSE-APACHE").split_whitespace());
        let (mut random, draft) = (fastrand::Rng::with_seed(1), path.with_extension("draft"));
        let mut file = BufWriter::new(File::create(&draft).unwrap());
        for time in 0..RECORDS {
            let text = Vec::from_iter((0..15).map(|_| *random.choice(&words).unwrap())).join(" ");
            let record = serde_json::json!({
                "time": time,
                "level": random.choice(["debug", "info", "warn"]),
                "user": { "id": random.u32(..), "scores": [random.f32(), random.f32()] },
                "text": text,
            });
            writeln!(file, "{record}").unwrap();
        }
        file.flush().unwrap();
        fs::rename(draft, &path).unwrap();
    }
    path
}

/// The time that `filter` takes from the log to a file, and that file's size.
fn measure(filter: impl FnOnce(&Path, File) -> io::Result<()>) -> Vec<f64> {
    let input = log();
    let output = input.with_extension("out");
    let file = File::create(&output).unwrap();
    let start = Instant::now();
    filter(&input, file).unwrap();
    vec![start.elapsed().as_secs_f64() * 1e3, fs::metadata(output).unwrap().len() as f64 / 1e6]
}

pub fn compress() -> Vec<f64> {
    measure(|input, mut output| {
        let mut crc = Crc::new();
        output.write_all(&gzip::HEADER)?;
        ThreadPool::fixed(cores())
            .pipeline(gzip::blocks(File::open(input)?))
            .parallel(|block| gzip::pack(block?, LEVEL).map_err(io::Error::other))
            .in_order(|packed| {
                crc.combine(&packed.crc);
                output.write_all(&packed.bytes)
            })
            .run()?;
        output.write_all(&gzip::trailer(&crc))
    })
}

pub fn find_pigz() -> Result<()> {
    Command::new("pigz").arg("--version").output().map(drop).context("cannot run pigz")
}

pub fn pigz() -> Vec<f64> {
    measure(|input, output| {
        let mut pigz = Command::new("pigz");
        pigz.args([format!("-c{LEVEL}"), "-p".into(), cores().to_string()]).arg(input);
        pigz.stdout(output).status().map(|status| assert!(status.success()))
    })
}

#[derive(Clone, Copy)]
pub enum Picker {
    Pipeline,
    OneThread,
    Pariter,
}

pub fn jsonl(picker: Picker) -> Vec<f64> {
    measure(|input, mut output| {
        let (fields, mut records) = (pick::Fields::new("time,level"), 0);
        let fields = &*Box::leak(Box::new(fields));
        let blocks = lines::blocks(File::open(input)?);
        let pick = |block: io::Result<Vec<u8>>| block.map(|block| fields.pick(&block));
        let mut write = |picked: pick::Picked| {
            assert_eq!(picked.error, None);
            records += picked.lines;
            output.write_all(&picked.output)
        };
        match picker {
            Picker::Pipeline => {
                ThreadPool::fixed(cores()).pipeline(blocks).parallel(pick).in_order(write).run()?;
            }
            Picker::OneThread => blocks.map(pick).try_for_each(|picked| write(picked?))?,
            Picker::Pariter => blocks
                .parallel_map_custom(|options| options.threads(cores()), pick)
                .try_for_each(|picked| write(picked?))?,
        }
        assert_eq!(records, RECORDS);
        Ok(())
    })
}
