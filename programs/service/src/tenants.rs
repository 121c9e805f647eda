//! Tenants: their names, and what the settings file may say about one.

use std::fmt;

use axum::http::{HeaderMap, HeaderValue};
use serde::Deserialize;
use shiftwork::KeyConfig;

/// The value of `X-Tenant`. Requests without it are all one tenant.
#[derive(Clone, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(try_from = "String")]
pub struct Tenant(Option<HeaderValue>);

impl Tenant {
    pub fn of(request: &HeaderMap) -> Self {
        Self(request.get("x-tenant").cloned())
    }
}

/// Refuses a name that no request could have, since its settings would silently do nothing.
impl TryFrom<String> for Tenant {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match HeaderValue::from_bytes(name.as_bytes()) {
            Ok(value) if name.trim_ascii() == name => Ok(Self(Some(value))),
            _ => Err(format!(
                "X-Tenant can never be {name:?}: remove control characters, and spaces at its ends"
            )),
        }
    }
}

/// Quoted and escaped, because clients choose the names.
impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(name) = &self.0 else { return f.write_str("(no X-Tenant)") };
        match std::str::from_utf8(name.as_bytes()) {
            Ok(text) => write!(f, "{text:?}"),
            Err(_) => write!(f, "\"{}\"", name.as_bytes().escape_ascii()),
        }
    }
}

/// One `[tenants.NAME]` table.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of weight, max_active and queue_capacity")]
pub struct TenantSettings {
    weight: Option<u32>,
    max_active: Option<usize>,
    queue_capacity: Option<usize>,
}

impl TenantSettings {
    /// Sets every field, so that a line taken out of the file takes its effect with it.
    pub fn write_to(&self, key: &mut KeyConfig) {
        key.weight = self.weight.unwrap_or(KeyConfig::default().weight);
        key.max_active = self.max_active;
        key.queue_capacity = self.queue_capacity;
    }
}
