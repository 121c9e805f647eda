//! The pool's two lanes.

use anyhow::{Context, Result};
use axum::http::HeaderValue;
use shiftwork::{KeyedLane, PoolHandle};

use crate::settings::LaneSettings;

/// Requests that name no tenant share one key.
pub type Tenant = Option<HeaderValue>;
pub type Account = u32;

#[derive(Clone)]
pub struct Lanes {
    pub tenants: KeyedLane<Tenant>,
    pub accounts: KeyedLane<Account>,
}

impl Lanes {
    pub fn new(pool: &PoolHandle, settings: &LaneSettings) -> Result<Self> {
        let tenants = pool.lane("tenants").config(settings.tenants.clone());
        let accounts = pool.lane("accounts").config(settings.accounts.clone());
        Ok(Self {
            tenants: tenants.build_keyed().context("[lanes.tenants] is invalid")?,
            accounts: accounts.build_keyed().context("[lanes.accounts] is invalid")?,
        })
    }
}
