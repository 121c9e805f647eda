//! The fields of a `LaneConfig`. One that is left out may mean "the pool's", so "none" has a word.

use std::time::Duration;

use serde::de::{Deserialize, Deserializer, MapAccess};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::table::{self, Entry, Table};
use super::values::{self, Count, OFF, OVERFLOW, Span, UNBOUNDED};
use crate::settings::LaneConfig;

#[cfg_attr(docsrs, doc(cfg(feature = "serde")))]
impl Serialize for LaneConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("weight", &self.weight)?;
        if let Some(limit) = self.max_active {
            map.serialize_entry("max_active", &Count(limit))?;
        }
        map.serialize_entry("reserved_threads", &Count(self.reserved_threads))?;
        match self.queue_capacity {
            Some(usize::MAX) => map.serialize_entry("queue_capacity", UNBOUNDED)?,
            Some(capacity) => map.serialize_entry("queue_capacity", &Count(capacity))?,
            None => {}
        }
        if let Some(overflow) = self.overflow {
            map.serialize_entry("overflow", OVERFLOW.word(overflow))?;
        }
        match self.shed_delay {
            Some(Duration::MAX) => map.serialize_entry("shed_delay", OFF)?,
            Some(delay) => map.serialize_entry("shed_delay", &Span(delay))?,
            None => {}
        }
        if let Some(limit) = self.max_active_per_key {
            map.serialize_entry("max_active_per_key", &Count(limit))?;
        }
        if let Some(capacity) = self.queue_capacity_per_key {
            map.serialize_entry("queue_capacity_per_key", &Count(capacity))?;
        }
        if self.spare_threads > 0 {
            map.serialize_entry("spare_threads", &Count(self.spare_threads))?;
        }
        map.end()
    }
}

/// A field that is missing or null has its default. `queue_capacity = "unbounded"` is `usize::MAX`,
/// and `shed_delay = "off"` is `Duration::MAX`. Settings that a lane cannot have are found by `build`
/// or `reconfigure`.
///
/// Spellings and errors are those of [`Config`](crate::Config). Beside a bounded `queue_capacity`,
/// `queue_capacity_per_key = "unbounded"` lets one key fill the lane.
#[cfg_attr(docsrs, doc(cfg(feature = "serde")))]
impl<'de> Deserialize<'de> for LaneConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Reading { mut config, has_unbounded_keys } = table::read(deserializer)?;
        // Only beside a bounded lane does that differ from leaving it out.
        if has_unbounded_keys && config.queue_capacity.is_some_and(|it| it != usize::MAX) {
            config.queue_capacity_per_key = Some(usize::MAX);
        }
        Ok(config)
    }
}

#[derive(Default)]
struct Reading {
    config: LaneConfig,
    has_unbounded_keys: bool,
}

impl Table for Reading {
    const SUBJECT: &str = "lane";
    const FIELDS: &[&str] = &[
        "weight",
        "max_active",
        "reserved_threads",
        "queue_capacity",
        "overflow",
        "shed_delay",
        "max_active_per_key",
        "queue_capacity_per_key",
        "spare_threads",
    ];

    fn set<'de, A: MapAccess<'de>>(&mut self, entry: Entry<'_, A>) -> Result<(), A::Error> {
        let config = &mut self.config;
        match entry.name {
            "weight" => config.weight = entry.read(weight)?.unwrap_or(config.weight),
            "max_active" => config.max_active = entry.read(limit)?,
            "reserved_threads" => {
                config.reserved_threads =
                    entry.read(values::count)?.unwrap_or(config.reserved_threads)
            }
            "queue_capacity" => config.queue_capacity = entry.read(capacity)?,
            "overflow" => config.overflow = entry.read(|text| OVERFLOW.parse(text))?,
            "shed_delay" => config.shed_delay = entry.read(shed_delay)?,
            "max_active_per_key" => config.max_active_per_key = entry.read(limit)?,
            "spare_threads" => config.spare_threads = entry.read(values::count)?.unwrap_or(0),
            _ => {
                let capacity = entry.read(values::capacity)?;
                (config.queue_capacity_per_key, self.has_unbounded_keys) =
                    (capacity.flatten(), capacity == Some(None));
            }
        }
        Ok(())
    }
}

fn weight(text: &str) -> Result<u32, String> {
    values::whole(text, 1, u32::MAX)
}

fn limit(text: &str) -> Result<usize, String> {
    values::count_from(text, 1).map_err(|cure| cure + ", or leave it out for no limit")
}

fn capacity(text: &str) -> Result<usize, String> {
    if text.eq_ignore_ascii_case(UNBOUNDED) {
        return Ok(usize::MAX);
    }
    values::count(text)
        .map_err(|cure| format!("{cure} or {UNBOUNDED:?}, or leave it out for the pool's"))
}

fn shed_delay(text: &str) -> Result<Duration, String> {
    Ok(values::delay(text)?.unwrap_or(Duration::MAX))
}
