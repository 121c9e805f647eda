//! The pool's two lanes.

use anyhow::{Context, Result};
use shiftwork::{KeyedLane, PoolHandle};

use crate::settings::Settings;
use crate::tenants::{Tenant, TenantSettings};

pub type Account = u32;

#[derive(Clone)]
pub struct Lanes {
    pub tenants: KeyedLane<Tenant>,
    pub accounts: KeyedLane<Account>,
}

impl Lanes {
    pub fn new(pool: &PoolHandle, settings: &Settings) -> Result<Self> {
        let tenants = pool.lane("tenants").config(settings.lanes.tenants.clone());
        let accounts = pool.lane("accounts").config(settings.lanes.accounts.clone());
        let lanes = Self {
            tenants: tenants.build_keyed().context("[lanes.tenants] is invalid")?,
            accounts: accounts.build_keyed().context("[lanes.accounts] is invalid")?,
        };
        for (tenant, settings) in &settings.tenants {
            lanes.configure_tenant(tenant, settings)?;
        }
        Ok(lanes)
    }

    pub fn configure_tenant(&self, tenant: &Tenant, settings: &TenantSettings) -> Result<()> {
        self.tenants
            .configure_key(tenant.clone(), |key| settings.write_to(key))
            .with_context(|| format!("[tenants.{tenant}] is invalid"))
    }
}
