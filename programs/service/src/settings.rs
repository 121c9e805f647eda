//! The pool's settings file.

use std::path::Path;

use anyhow::{Context, Result};
use shiftwork::{Config, PoolHandle};

pub fn read(path: Option<&Path>) -> Result<Config> {
    let Some(path) = path else { return Ok(toml::from_str(include_str!("../pool.toml"))?) };
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    toml::from_str(&text).with_context(|| format!("cannot parse {}", path.display()))
}

/// Applies all of the file or none of it, and says which.
pub fn reload(pool: &PoolHandle, path: Option<&Path>) {
    let Some(path) = path else { return eprintln!("nothing to reload: started without --config") };
    match read(Some(path)).and_then(|new| Ok(pool.reconfigure(|config| config.clone_from(&new))?)) {
        Ok(()) => eprintln!("reloaded {}", path.display()),
        Err(error) => eprintln!("reload failed, settings unchanged: {error:#}"),
    }
}
