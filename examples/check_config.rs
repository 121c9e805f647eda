//! Reads a pool's settings from a TOML, JSON or YAML file, and prints them or what is wrong.
//!
//! `cargo run --features serde --example check_config -- FILE`

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use shiftwork::{Config, ThreadPool};

fn main() -> Result<()> {
    let path = PathBuf::from(std::env::args_os().nth(1).context("usage: check_config FILE")?);
    let text = std::fs::read_to_string(&path).with_context(|| path.display().to_string())?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let config: Config = match extension.to_str() {
        Some("toml") => toml::from_str(&text)?,
        Some("json") => serde_json::from_str(&text)?,
        Some("yaml" | "yml") => serde_norway::from_str(&text)?,
        _ => bail!("the file's name must end in .toml, .json or .yaml"),
    };
    let config = ThreadPool::builder().config(config).build()?.config();
    println!("{config:#?}");
    for warning in config.warnings() {
        eprintln!("warning: {warning}");
    }
    Ok(())
}
