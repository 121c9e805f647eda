//! The fields of a `Config`.

use serde::de::{Deserialize, Deserializer, MapAccess};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::table::{self, Entry, Table};
use super::values::{self, Count, GROWTH, OVERFLOW, Span, WAKE_ORDER};
use crate::settings::Config;

#[cfg_attr(docsrs, doc(cfg(feature = "serde")))]
impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("core_threads", &Count(self.core_threads))?;
        map.serialize_entry("max_threads", &Count(self.max_threads))?;
        map.serialize_entry("keep_alive", &Span(self.keep_alive))?;
        map.serialize_entry("core_timeout", &self.core_timeout)?;
        if let Some(capacity) = self.queue_capacity {
            map.serialize_entry("queue_capacity", &Count(capacity))?;
        }
        map.serialize_entry("growth", GROWTH.word(self.growth))?;
        map.serialize_entry("overflow", OVERFLOW.word(self.overflow))?;
        map.serialize_entry("wake_order", WAKE_ORDER.word(self.wake_order))?;
        if let Some(delay) = self.shed_delay {
            map.serialize_entry("shed_delay", &Span(delay))?;
        }
        map.end()
    }
}

/// A field that is missing or null has the builder's default. Settings that contradict each other
/// are found by `build` or `reconfigure`.
///
/// A duration is text with units, such as `"1m 30s"`. A choice ignores case and separators, so
/// `"caller-runs"`, `"caller_runs"` and `"CallerRuns"` are the same. A count beyond TOML's integers is
/// written as text. The format must describe itself, so bincode and its like do not work.
#[cfg_attr(docsrs, doc(cfg(feature = "serde")))]
impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Draft { config, core, max } = table::read(deserializer)?;
        Ok(config.with_threads(core, max))
    }
}

/// The default of each thread count depends on other fields, so they are settled last.
#[derive(Default)]
struct Draft {
    config: Config,
    core: Option<usize>,
    max: Option<usize>,
}

impl Table for Draft {
    const SUBJECT: &str = "thread pool";
    const FIELDS: &[&str] = &[
        "core_threads",
        "max_threads",
        "keep_alive",
        "core_timeout",
        "queue_capacity",
        "growth",
        "overflow",
        "wake_order",
        "shed_delay",
    ];

    fn set<'de, A: MapAccess<'de>>(&mut self, entry: Entry<'_, A>) -> Result<(), A::Error> {
        let config = &mut self.config;
        match entry.name {
            "core_threads" => self.core = entry.read(values::count)?,
            "max_threads" => self.max = entry.read(|text| values::count_from(text, 1))?,
            "keep_alive" => {
                config.keep_alive = entry.read(values::duration)?.unwrap_or(config.keep_alive)
            }
            "core_timeout" => {
                config.core_timeout = entry.read(values::switch)?.unwrap_or(config.core_timeout)
            }
            "queue_capacity" => config.queue_capacity = entry.read(values::capacity)?.flatten(),
            "growth" => config.growth = entry.read(|text| GROWTH.parse(text))?.unwrap_or_default(),
            "overflow" => {
                config.overflow = entry.read(|text| OVERFLOW.parse(text))?.unwrap_or_default()
            }
            "wake_order" => {
                config.wake_order = entry.read(|text| WAKE_ORDER.parse(text))?.unwrap_or_default()
            }
            _ => config.shed_delay = entry.read(values::delay)?.flatten(),
        }
        Ok(())
    }
}
