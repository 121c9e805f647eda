//! `Config` in TOML, JSON, YAML or any other format that describes itself. This is stored format 1:
//! whatever it writes, every later release must read.

mod values;

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::base::config::Config;
use values::{Count, Field, GROWTH, OVERFLOW, WAKE_ORDER};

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

#[cfg_attr(docsrs, doc(cfg(feature = "serde")))]
impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let duration = |duration| humantime::format_duration(duration).to_string();
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("core_threads", &Count(self.core_threads))?;
        map.serialize_entry("max_threads", &Count(self.max_threads))?;
        map.serialize_entry("keep_alive", &duration(self.keep_alive))?;
        map.serialize_entry("core_timeout", &self.core_timeout)?;
        if let Some(capacity) = self.queue_capacity {
            map.serialize_entry("queue_capacity", &Count(capacity))?;
        }
        map.serialize_entry("growth", GROWTH.word(self.growth))?;
        map.serialize_entry("overflow", OVERFLOW.word(self.overflow))?;
        map.serialize_entry("wake_order", WAKE_ORDER.word(self.wake_order))?;
        if let Some(delay) = self.shed_delay {
            map.serialize_entry("shed_delay", &duration(delay))?;
        }
        map.end()
    }
}

/// A field that is missing or null has the builder's default. Settings that contradict each other
/// are found by `build` or `reconfigure`.
#[cfg_attr(docsrs, doc(cfg(feature = "serde")))]
impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Settings)
    }
}

struct Settings;

impl<'de> Visitor<'de> for Settings {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of thread pool settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Config, A::Error> {
        let (mut config, mut core, mut max, mut seen) = (Config::default(), None, None, Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            let Some(&name) = FIELDS.iter().find(|&&name| name == key) else {
                return Err(de::Error::unknown_field(&key.escape_debug().to_string(), FIELDS));
            };
            if seen.contains(&name) {
                return Err(de::Error::duplicate_field(name));
            }
            seen.push(name);
            macro_rules! read {
                ($parse:expr) => {
                    map.next_value_seed(Field { name, parse: $parse })?
                };
            }
            match name {
                "core_threads" => core = read!(values::count),
                "max_threads" => max = read!(values::count),
                "keep_alive" => {
                    config.keep_alive = read!(values::duration).unwrap_or(config.keep_alive)
                }
                "core_timeout" => {
                    config.core_timeout = read!(values::switch).unwrap_or(config.core_timeout)
                }
                "queue_capacity" => config.queue_capacity = read!(values::capacity).flatten(),
                "growth" => {
                    config.growth = read!(|text: &str| GROWTH.parse(text)).unwrap_or_default()
                }
                "overflow" => {
                    config.overflow = read!(|text: &str| OVERFLOW.parse(text)).unwrap_or_default()
                }
                "wake_order" => {
                    config.wake_order =
                        read!(|text: &str| WAKE_ORDER.parse(text)).unwrap_or_default()
                }
                _ => config.shed_delay = read!(values::duration),
            }
        }
        Ok(config.with_threads(core, max))
    }
}
