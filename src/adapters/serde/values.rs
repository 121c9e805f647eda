//! Single values, as people type them. Each is read as text, so quotes make no difference.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, DeserializeSeed, Deserializer, Visitor};
use serde::{Serialize, Serializer};

use crate::settings::{Growth, Overflow, WakeOrder};

/// Reads one field's value, and names the field in any error. Null gives `None`.
pub(super) struct Field<P> {
    pub name: &'static str,
    pub parse: P,
}

impl<'de, T, P: Fn(&str) -> Result<T, String>> DeserializeSeed<'de> for Field<P> {
    type Value = Option<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Option<T>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_as_text {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Option<T>, E> {
            self.visit_str(&value.to_string())
        }
    )*};
}

impl<'de, T, P: Fn(&str) -> Result<T, String>> Visitor<'de> for Field<P> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a single value for `{}`", self.name)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<T>, E> {
        (self.parse)(text.trim())
            .map(Some)
            .map_err(|cure| E::custom(format_args!("`{}` cannot be {text:?}: {cure}", self.name)))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_none<E: de::Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Option<T>, D::Error> {
        self.deserialize(inner)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Option<T>, D::Error> {
        self.deserialize(inner)
    }

    visit_as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);
}

pub(super) struct Count(pub usize);

impl Serialize for Count {
    /// TOML's integers stop at `i64::MAX`, so a larger count is written as text.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match i64::try_from(self.0) {
            Ok(count) => serializer.serialize_i64(count),
            Err(_) => serializer.collect_str(&self.0),
        }
    }
}

pub(super) struct Span(pub Duration);

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

pub(super) const OFF: &str = "off";
pub(super) const UNBOUNDED: &str = "unbounded";

/// `most` is the type's largest value. One below `least` is read, and refused with its reason when it is applied.
pub(super) fn whole<T: FromStr + fmt::Display>(text: &str, least: T, most: T) -> Result<T, String> {
    text.parse().map_err(|_| format!("write a whole number from {least} to {most}"))
}

pub(super) fn count(text: &str) -> Result<usize, String> {
    count_from(text, 0)
}

pub(super) fn count_from(text: &str, least: usize) -> Result<usize, String> {
    match text.parse() {
        // A 64-bit program writes this for "no limit", and a 32-bit one must read it so.
        Ok(u64::MAX) => Ok(usize::MAX),
        _ => whole(text, least, usize::MAX),
    }
}

pub(super) fn capacity(text: &str) -> Result<Option<usize>, String> {
    if text.eq_ignore_ascii_case(UNBOUNDED) {
        return Ok(None);
    }
    count(text).map(Some).map_err(|cure| cure + ", or leave it out for an unbounded queue")
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    const CURE: &str = r#"write a number with its unit, such as "30s", "1m 30s" or "500ms""#;
    const RANGE: &str = "it is too long, or finer than a nanosecond";
    // To humantime, a bare "0" is a duration.
    if !text.ends_with(char::is_alphabetic) {
        return Err(CURE.to_owned());
    }
    // To humantime, "5M" is five months.
    if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit == "M") {
        return Err(r#""M" is ambiguous: write "m" for minutes, or "months""#.to_owned());
    }
    // To humantime, "1 30s" is 130 seconds.
    let is_split = |term: &str| {
        term.trim_end_matches(char::is_alphabetic).trim().contains(char::is_whitespace)
    };
    if terms(text).any(is_split) {
        return Err(CURE.to_owned());
    }
    // humantime's own sum panics when a carry overflows the seconds, so it gets one term at a time.
    terms(&text.to_lowercase()).try_fold(
        Duration::ZERO,
        |sum, term| match humantime::parse_duration(term) {
            Ok(term) => sum.checked_add(term).ok_or_else(|| RANGE.to_owned()),
            Err(humantime::DurationError::NumberOverflow) => Err(RANGE.to_owned()),
            Err(_) => Err(CURE.to_owned()),
        },
    )
}

/// `None` is "off".
pub(super) fn delay(text: &str) -> Result<Option<Duration>, String> {
    if text.eq_ignore_ascii_case(OFF) { Ok(None) } else { duration(text).map(Some) }
}

/// Cuts "1m 30s" after each unit.
fn terms(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let unit = text.find(char::is_alphabetic)?;
        let rest = text[unit..].trim_start_matches(char::is_alphabetic);
        let term = &text[..text.len() - rest.len()];
        text = rest;
        Some(term)
    })
}

pub(super) fn switch(text: &str) -> Result<bool, String> {
    Choice(&[
        ("true", true),
        ("false", false),
        ("yes", true),
        ("no", false),
        ("on", true),
        ("off", false),
    ])
    .parse(text)
}

/// The stored word for each value of an enum.
pub(super) struct Choice<T: 'static>(&'static [(&'static str, T)]);

pub(super) const GROWTH: Choice<Growth> = Choice(&[
    ("queue-first", Growth::QueueFirst),
    ("threads-first", Growth::ThreadsFirst),
    ("adaptive", Growth::Adaptive),
]);
pub(super) const OVERFLOW: Choice<Overflow> = Choice(&[
    ("reject", Overflow::Reject),
    ("caller-runs", Overflow::CallerRuns),
    ("discard", Overflow::Discard),
    ("discard-oldest", Overflow::DiscardOldest),
    ("block", Overflow::Block),
]);
pub(super) const WAKE_ORDER: Choice<WakeOrder> =
    Choice(&[("newest", WakeOrder::Newest), ("oldest", WakeOrder::Oldest)]);

impl<T: Copy + PartialEq> Choice<T> {
    pub fn word(&self, value: T) -> &'static str {
        self.0.iter().find(|(_, other)| *other == value).expect("every value has a word").0
    }

    /// Ignores case, and whatever separates the words.
    pub fn parse(&self, text: &str) -> Result<T, String> {
        let bare = |text: &str| text.replace(['-', '_', ' '], "").to_lowercase();
        let found = self.0.iter().find(|(word, _)| bare(word) == bare(text));
        let words = || self.0.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        found.map(|(_, value)| *value).ok_or_else(|| format!("choose from {}", words()))
    }
}
