//! Reads a pool's or a lane's settings from a TOML, JSON or YAML file, and prints them or what is wrong.
//!
//! `cargo run --features serde --example check_config -- [--lane] FILE`

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use shiftwork::ThreadPool;

fn main() -> Result<()> {
    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [path] if path != "--lane" => {
            let config = ThreadPool::builder().config(read(path.as_ref())?).build()?.config();
            println!("{config:#?}");
            for warning in config.warnings() {
                eprintln!("warning: {warning}");
            }
        }
        [flag, path] if flag == "--lane" => {
            // The file does not say where it will be used, so this pool and lane allow the most.
            let pool = ThreadPool::cached();
            let lane = pool.lane("checked").config(read(path.as_ref())?).build_keyed::<()>()?;
            println!("{:#?}", lane.config());
        }
        _ => bail!("usage: check_config [--lane] FILE"),
    }
    Ok(())
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    Ok(match extension.to_str() {
        Some("toml") => toml::from_str(&text)?,
        Some("json") => serde_json::from_str(&text)?,
        Some("yaml" | "yml") => serde_norway::from_str(&text)?,
        _ => bail!("the file's name must end in .toml, .json or .yaml"),
    })
}
