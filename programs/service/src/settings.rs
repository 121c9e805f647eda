//! The settings file: the pool's at the top, a table for each lane, and one for any tenant.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use shiftwork::{Config, LaneConfig};

use crate::tenants::{Tenant, TenantSettings};

#[derive(Deserialize)]
pub struct Settings {
    #[serde(flatten)]
    pub pool: Config,
    #[serde(default)]
    pub lanes: LaneSettings,
    #[serde(default)]
    pub tenants: BTreeMap<Tenant, TenantSettings>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LaneSettings {
    pub tenants: LaneConfig,
    pub accounts: LaneConfig,
    pub statements: LaneConfig,
}

pub fn read(path: Option<&Path>) -> Result<Settings> {
    let Some(path) = path else { return parse(include_str!("../pool.toml")) };
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    parse(&text).with_context(|| format!("cannot parse {}", path.display()))
}

fn parse(text: &str) -> Result<Settings> {
    // Read directly, an error in a flattened field would be blamed on the first line.
    Ok(text.parse::<toml::Table>()?.try_into()?)
}
