//! The settings file: the pool's at the top, and a table for each lane.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use shiftwork::{Config, LaneConfig, PoolHandle, ThreadPool};

use crate::lanes::Lanes;

#[derive(Deserialize)]
pub struct Settings {
    #[serde(flatten)]
    pub pool: Config,
    #[serde(default)]
    pub lanes: LaneSettings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LaneSettings {
    pub tenants: LaneConfig,
    pub accounts: LaneConfig,
}

pub fn read(path: Option<&Path>) -> Result<Settings> {
    let Some(path) = path else { return parse(include_str!("../pool.toml")) };
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&text).with_context(|| format!("cannot parse {}", path.display()))
}

fn parse(text: &str) -> Result<Settings> {
    // Read directly, an error in a flattened field would be blamed on the first line.
    let mut settings: Settings = text.parse::<toml::Table>()?.try_into()?;
    let limit = *settings.lanes.accounts.max_active_per_key.get_or_insert(1);
    ensure!(
        limit == 1,
        "`max_active_per_key` must be 1 in [lanes.accounts], to keep deposits in order"
    );
    Ok(settings)
}

/// Applies all of the file or none of it, and says which.
pub fn reload(pool: &PoolHandle, lanes: &Lanes, path: Option<&Path>) {
    let Some(path) = path else { return eprintln!("nothing to reload: started without --config") };
    match read(Some(path)).and_then(|new| apply(pool, lanes, &new)) {
        Ok(()) => eprintln!("reloaded {}", path.display()),
        Err(error) => eprintln!("reload failed, settings unchanged: {error:#}"),
    }
}

fn apply(pool: &PoolHandle, lanes: &Lanes, new: &Settings) -> Result<()> {
    // Each `reconfigure` is a step of its own, so the whole is tried first on a pool that starts no thread.
    let trial = ThreadPool::builder().config(new.pool.clone()).build()?;
    Lanes::new(&trial, &new.lanes)?;

    // Reserves fall first and rise last, so that they fit the pool at every step.
    let lower = |config: &mut LaneConfig, new: &LaneConfig| {
        config.reserved_threads = config.reserved_threads.min(new.reserved_threads);
    };
    lanes.tenants.reconfigure(|config| lower(config, &new.lanes.tenants))?;
    lanes.accounts.reconfigure(|config| lower(config, &new.lanes.accounts))?;
    pool.reconfigure(|config| config.clone_from(&new.pool))?;
    lanes.tenants.reconfigure(|config| config.clone_from(&new.lanes.tenants))?;
    lanes.accounts.reconfigure(|config| config.clone_from(&new.lanes.accounts))?;
    Ok(())
}
