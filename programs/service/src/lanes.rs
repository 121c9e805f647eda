//! The pool's three lanes.

use std::path::Path;

use anyhow::{Context, Result};
use shiftwork::{KeyedLane, PoolHandle, ResourceLane};

use crate::link::{Link, Role};
use crate::settings::Settings;
use crate::tenants::{Tenant, TenantSettings};

const READERS: usize = 4;

#[derive(Clone)]
pub struct Lanes {
    pub tenants: KeyedLane<Tenant>,
    /// The ledger's one writer.
    pub accounts: ResourceLane<Link>,
    /// The ledger's readers.
    pub statements: ResourceLane<Link>,
}

impl Lanes {
    /// Opens no file: each connection is made by the first task that needs it.
    pub fn new(pool: &PoolHandle, settings: &Settings, ledger: &Path) -> Result<Self> {
        let tenants = pool.lane("tenants").config(settings.lanes.tenants.clone());
        let accounts = pool.lane("accounts").config(settings.lanes.accounts.clone());
        let statements = pool.lane("statements").config(settings.lanes.statements.clone());
        let writer = [Link::new(ledger, Role::Writer)];
        let readers = (0..READERS).map(|_| Link::new(ledger, Role::Reader));
        let lanes = Self {
            tenants: tenants.build_keyed().context("[lanes.tenants] is invalid")?,
            accounts: accounts.build_with(writer).context("[lanes.accounts] is invalid")?,
            statements: statements.build_with(readers).context("[lanes.statements] is invalid")?,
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
