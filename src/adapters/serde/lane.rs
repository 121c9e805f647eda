//! The fields of a `LaneConfig`. One that is left out may mean "the pool's", so "none" has a word.

use std::time::Duration;

use serde::de::{Deserialize, Deserializer, MapAccess};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::table::{self, Entry, Table};
use super::values::{self, Count, OVERFLOW, Span, UNBOUNDED};
use crate::settings::LaneConfig;

const OFF: &str = "off";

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
        map.end()
    }
}

/// A field that is missing or null has its default. `queue_capacity = "unbounded"` is `usize::MAX`,
/// and `shed_delay = "off"` is `Duration::MAX`. Settings that a lane cannot have are found by `build`
/// or `reconfigure`.
#[cfg_attr(docsrs, doc(cfg(feature = "serde")))]
impl<'de> Deserialize<'de> for LaneConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        table::read(deserializer)
    }
}

impl Table for LaneConfig {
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
    ];

    fn set<'de, A: MapAccess<'de>>(&mut self, entry: Entry<'_, A>) -> Result<(), A::Error> {
        match entry.name {
            "weight" => self.weight = entry.read(weight)?.unwrap_or(self.weight),
            "max_active" => self.max_active = entry.read(limit)?,
            "reserved_threads" => {
                self.reserved_threads = entry.read(values::count)?.unwrap_or(self.reserved_threads)
            }
            "queue_capacity" => self.queue_capacity = entry.read(capacity)?,
            "overflow" => self.overflow = entry.read(|text| OVERFLOW.parse(text))?,
            "shed_delay" => self.shed_delay = entry.read(shed_delay)?,
            "max_active_per_key" => self.max_active_per_key = entry.read(limit)?,
            _ => self.queue_capacity_per_key = entry.read(values::capacity)?.flatten(),
        }
        Ok(())
    }
}

fn weight(text: &str) -> Result<u32, String> {
    values::whole(text, u32::MAX)
}

fn limit(text: &str) -> Result<usize, String> {
    values::count(text).map_err(|cure| cure + ", or leave it out for no limit")
}

fn capacity(text: &str) -> Result<usize, String> {
    if text.eq_ignore_ascii_case(UNBOUNDED) {
        return Ok(usize::MAX);
    }
    values::count(text)
        .map_err(|cure| format!("{cure} or {UNBOUNDED:?}, or leave it out for the pool's"))
}

fn shed_delay(text: &str) -> Result<Duration, String> {
    if text.eq_ignore_ascii_case(OFF) { Ok(Duration::MAX) } else { values::duration(text) }
}
