//! Picking fields from one block of JSON lines.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

/// What a block gives, up to its first bad record.
#[derive(Default)]
pub struct Picked {
    pub output: Vec<u8>,
    /// How many lines of input that covers, blank ones included.
    pub lines: u64,
    /// What is wrong with the line after those.
    pub error: Option<String>,
}

/// The top-level fields to pick.
pub struct Fields(Vec<Field>);

struct Field {
    name: String,
    /// What comes before its value in the output.
    prefix: String,
}

impl Fields {
    /// From names with commas between them, and any spaces around those. A repeated name counts once.
    pub fn new(names: &str) -> Self {
        let mut fields = Vec::<Field>::new();
        for name in names.split(',').map(str::trim_ascii) {
            if fields.iter().all(|field| field.name != name) {
                let opening = if fields.is_empty() { '{' } else { ',' };
                let prefix = format!("{opening}{}:", serde_json::Value::from(name));
                fields.push(Field { name: name.to_owned(), prefix });
            }
        }
        Self(fields)
    }

    /// Gives an object for each line that is not blank. Values stay as written, and a missing one is `null`.
    pub fn pick(&self, block: &[u8]) -> Picked {
        let (mut picked, mut values) = (Picked::default(), vec![None; self.0.len()]);
        let mut rest = block;
        while !rest.is_empty() {
            let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
            let line = rest[..length].trim_ascii_end();
            if !line.is_empty() {
                if let Err(error) = self.parse(line, &mut values) {
                    return Picked { error: Some(error), ..picked };
                }
                for (field, value) in self.0.iter().zip(&mut values) {
                    picked.output.extend(field.prefix.as_bytes());
                    picked.output.extend(value.take().map_or("null", RawValue::get).as_bytes());
                }
                picked.output.extend(b"}\n");
            }
            picked.lines += 1;
            rest = &rest[length..];
        }
        picked
    }

    fn parse<'a>(&self, line: &'a [u8], values: &mut [Option<&'a RawValue>]) -> Result<(), String> {
        let line = std::str::from_utf8(line)
            .map_err(|error| format!("invalid UTF-8 at column {}", error.valid_up_to() + 1))?;
        let mut parser = serde_json::Deserializer::from_str(line);
        let parsed = parser.deserialize_any(Record { fields: &self.0, values });
        parsed.and_then(|()| parser.end()).map_err(|error| {
            // The parser has seen one line, and so calls it line 1.
            let (message, column) = (error.to_string(), error.column());
            let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
            format!("{reason} at column {}", column.max(1))
        })
    }
}

/// Finds the fields' values in an object, and checks the rest without building it. Of equal keys the last wins.
struct Record<'r, 'a> {
    fields: &'r [Field],
    values: &'r mut [Option<&'a RawValue>],
}

impl<'a> Visitor<'a> for Record<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    /// As in `jq`, every field of `null` is `null`.
    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<(), M::Error> {
        while let Some(position) = object.next_key_seed(Key(self.fields))? {
            match position {
                Some(position) => self.values[position] = Some(object.next_value()?),
                None => _ = object.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

/// Reads a key as its position among the fields, with no allocation.
struct Key<'r>(&'r [Field]);

impl<'a> DeserializeSeed<'a> for Key<'_> {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0.iter().position(|field| field.name == key))
    }
}
