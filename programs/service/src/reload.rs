//! Applying an edited settings file to the running service.

use std::path::{Path, PathBuf};

use anyhow::Result;
use shiftwork::{LaneConfig, PoolHandle, ThreadPool};

use crate::lanes::Lanes;
use crate::settings::{self, Settings};
use crate::tenants::TenantSettings;

pub struct Reloader {
    pub path: Option<PathBuf>,
    pub pool: PoolHandle,
    pub lanes: Lanes,
    /// Kept to find the tenants that a new file no longer names.
    pub in_force: Settings,
}

impl Reloader {
    /// Applies all of the file or none of it, and says which.
    pub fn reload(&mut self) {
        let Some(path) = self.path.clone() else {
            return eprintln!("nothing to reload: started without --config");
        };
        match settings::read(Some(&path)).and_then(|new| self.apply(new)) {
            Ok(()) => eprintln!("reloaded {}", path.display()),
            Err(error) => eprintln!("reload failed, settings unchanged: {error:#}"),
        }
    }

    fn apply(&mut self, new: Settings) -> Result<()> {
        let Self { pool, lanes, in_force, .. } = self;
        // Each `reconfigure` is a step of its own, so the whole is tried first on a pool that runs no task.
        let trial = ThreadPool::builder().config(new.pool.clone()).build()?;
        Lanes::new(&trial, &new, Path::new(""))?;

        // Reserves and spare threads fall first and rise last, so that they fit the pool at every step.
        let lower = |config: &mut LaneConfig, new: &LaneConfig| {
            config.reserved_threads = config.reserved_threads.min(new.reserved_threads);
            config.spare_threads = config.spare_threads.min(new.spare_threads);
        };
        lanes.tenants.reconfigure(|config| lower(config, &new.lanes.tenants))?;
        lanes.accounts.reconfigure(|config| lower(config, &new.lanes.accounts))?;
        lanes.statements.reconfigure(|config| lower(config, &new.lanes.statements))?;
        pool.reconfigure(|config| config.clone_from(&new.pool))?;
        lanes.tenants.reconfigure(|config| config.clone_from(&new.lanes.tenants))?;
        lanes.accounts.reconfigure(|config| config.clone_from(&new.lanes.accounts))?;
        lanes.statements.reconfigure(|config| config.clone_from(&new.lanes.statements))?;

        for tenant in in_force.tenants.keys().filter(|tenant| !new.tenants.contains_key(tenant)) {
            lanes.configure_tenant(tenant, &TenantSettings::default())?;
        }
        for (tenant, settings) in &new.tenants {
            lanes.configure_tenant(tenant, settings)?;
        }
        *in_force = new;
        Ok(())
    }
}
