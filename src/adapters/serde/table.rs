//! Reading a table of settings, in which every field is optional and none is unknown or repeated.

use std::fmt;

use serde::de::{self, Deserializer, MapAccess, Visitor};

use super::values::Field;

pub(super) trait Table: Default {
    /// What the settings are for.
    const SUBJECT: &str;
    const FIELDS: &[&str];

    /// Is called at most once for each of `FIELDS`.
    fn set<'de, A: MapAccess<'de>>(&mut self, entry: Entry<'_, A>) -> Result<(), A::Error>;
}

/// A field whose value comes next.
pub(super) struct Entry<'map, A> {
    pub name: &'static str,
    map: &'map mut A,
}

impl<'de, A: MapAccess<'de>> Entry<'_, A> {
    /// Null gives `None`.
    pub fn read<T>(self, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, A::Error> {
        self.map.next_value_seed(Field { name: self.name, parse })
    }
}

pub(super) fn read<'de, T: Table, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    deserializer.deserialize_map(Reader(T::default()))
}

struct Reader<T>(T);

impl<'de, T: Table> Visitor<'de> for Reader<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a table of {} settings", T::SUBJECT)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<T, A::Error> {
        let mut seen = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            let Some(&name) = T::FIELDS.iter().find(|&&name| name == key) else {
                return Err(de::Error::unknown_field(&key.escape_debug().to_string(), T::FIELDS));
            };
            if seen.contains(&name) {
                return Err(de::Error::duplicate_field(name));
            }
            seen.push(name);
            self.0.set(Entry { name, map: &mut map })?;
        }
        Ok(self.0)
    }
}
