//! `serde`. The files in `stored/` were written by released formats: never edit them.

use ciborium::Value;
use serde::de::value::{Error, MapDeserializer};
use serde::de::{Deserialize, Deserializer, IntoDeserializer, Visitor};

use super::*;

/// Each field, with a value that is not its default.
const FIELDS: [(&str, &str); 9] = [
    ("core_threads", "999"),
    ("max_threads", "999"),
    ("keep_alive", "5s"),
    ("core_timeout", "true"),
    ("queue_capacity", "7"),
    ("growth", "adaptive"),
    ("overflow", "block"),
    ("wake_order", "oldest"),
    ("shed_delay", "5ms"),
];

fn read(toml: &str) -> Config {
    toml::from_str(toml).unwrap()
}

#[test]
fn a_number_with_a_gap_in_it_is_no_duration() {
    for text in ["1 30s", "1m 2 0s", "1. 5s", "1\t0ms"] {
        let error = toml::from_str::<Config>(&format!("keep_alive = {text:?}")).unwrap_err();
        assert!(error.to_string().contains("with its unit"), "{text}: {error}");
    }
    assert_eq!(read(r#"keep_alive = "1 m 30 s""#).keep_alive, 90_000 * MS);
}

#[test]
fn shedding_can_be_off_and_a_cure_names_the_least_value() {
    assert_eq!(read(r#"shed_delay = "Off""#).shed_delay, None);
    for text in ["weight = -1", "max_active = -1", "max_active_per_key = 1.5"] {
        assert!(toml::from_str::<LaneConfig>(text).unwrap_err().to_string().contains("from 1"));
    }
}

#[test]
fn stored_format_1_reads_whole() {
    let builder = ThreadPool::builder()
        .core_threads(4)
        .max_threads(16)
        .queue_capacity(256)
        .core_timeout(true);
    let builder = builder
        .growth(Growth::ThreadsFirst)
        .overflow(Overflow::CallerRuns)
        .wake_order(WakeOrder::Oldest);
    let expected = builder.keep_alive(90_000 * MS).shed_delay(500 * MS).build().unwrap().config();
    assert_eq!(read(include_str!("stored/format-1.toml")), expected);
    assert_eq!(
        serde_json::from_str::<Config>(include_str!("stored/format-1.json")).unwrap(),
        expected
    );
    assert_eq!(
        serde_norway::from_str::<Config>(include_str!("stored/format-1.yaml")).unwrap(),
        expected
    );
    assert!(
        toml::to_string(&expected)
            .unwrap()
            .lines()
            .eq(include_str!("stored/format-1.toml").lines())
    );

    let largest =
        bounded(usize::MAX, usize::MAX).keep_alive(Duration::MAX).growth(Growth::Adaptive);
    let largest = largest.overflow(Overflow::DiscardOldest).build().unwrap().config();
    assert_eq!(read(include_str!("stored/format-1-largest.toml")), largest);
}

#[test]
fn every_config_survives_a_round_trip() {
    use Overflow::*;
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..300 {
        let mut number = || [0, u64::MAX, random.u64(..) >> random.u32(0..64)][random.usize(0..3)];
        let duration = |seconds, nanos: u64| Duration::new(seconds, nanos.min(999_999_999) as u32);
        let mut config = Config::default();
        (config.core_threads, config.max_threads) = (number() as usize, number() as usize);
        config.keep_alive = duration(number(), number());
        config.queue_capacity = Some(number() as usize).filter(|_| number() > 0);
        config.shed_delay = Some(duration(number(), number())).filter(|_| number() > 0);
        config.core_timeout = random.bool();
        config.growth =
            random.choice([Growth::QueueFirst, Growth::ThreadsFirst, Growth::Adaptive]).unwrap();
        config.overflow =
            random.choice([Reject, CallerRuns, Discard, DiscardOldest, Block]).unwrap();
        config.wake_order = random.choice([WakeOrder::Newest, WakeOrder::Oldest]).unwrap();
        assert_eq!(read(&toml::to_string(&config).unwrap()), config);
        assert_eq!(
            serde_json::from_str::<Config>(&serde_json::to_string(&config).unwrap()).unwrap(),
            config
        );
        assert_eq!(
            serde_norway::from_str::<Config>(&serde_norway::to_string(&config).unwrap()).unwrap(),
            config
        );
    }
}

#[test]
fn missing_fields_default_as_in_the_builder() {
    let (new, built) = (ThreadPool::builder, |builder: Builder| builder.build().unwrap().config());
    assert_eq!(read(""), built(new()));
    assert_eq!(read("core_threads = 9"), built(new().core_threads(9)));
    assert_eq!(read("max_threads = 9"), built(new().max_threads(9)));
    assert_eq!(
        read("max_threads = 9\ngrowth = 'adaptive'"),
        built(new().max_threads(9).growth(Growth::Adaptive))
    );
    for yaml in [
        "",
        "# nothing",
        "queue_capacity:\nkeep_alive: ~",
        "queue_capacity: Unbounded\ncore_timeout: no",
    ] {
        assert_eq!(serde_norway::from_str::<Config>(yaml).unwrap(), built(new()));
    }
}

#[test]
fn values_read_as_people_type_them() {
    for (text, millis) in [
        ("30s", 30_000),
        ("1m 30s", 90_000),
        ("500 ms", 500),
        (" 2 Minutes ", 120_000),
        ("1.5s", 1_500),
        ("0s", 0),
    ] {
        assert_eq!(read(&format!("keep_alive = '{text}'")).keep_alive, millis * MS);
    }
    for text in ["caller-runs", "CallerRuns", "caller_runs", "CALLER_RUNS", "caller runs"] {
        assert_eq!(read(&format!("overflow = '{text}'")).overflow, Overflow::CallerRuns);
    }
    assert_eq!(read("max_threads = '8'").max_threads, 8);
}

#[test]
fn an_error_names_the_field_and_the_cure() {
    let cases = [
        ("max_thread", "4", "`max_threads`"),
        ("keep_alive", "30", "with its unit"),
        ("keep_alive", "0", "with its unit"),
        ("keep_alive", r#""""#, "with its unit"),
        ("keep_alive", r#""1m 30""#, "with its unit"),
        ("keep_alive", r#""1m s""#, "with its unit"),
        ("keep_alive", r#""5M""#, "minutes"),
        ("shed_delay", r#""-5s""#, "with its unit"),
        ("core_threads", "-1", "whole number"),
        ("max_threads", "2.5", "whole number"),
        ("queue_capacity", "-1", "leave it out"),
        ("overflow", r#""abort""#, "reject, caller-runs"),
        ("growth", "[1]", "single value"),
        ("core_timeout", "2", "true, false"),
        ("wake_order", r#""newest", "wake_order": "oldest""#, "duplicate"),
    ];
    for (field, value, cure) in cases {
        let message = serde_json::from_str::<Config>(&format!(r#"{{"{field}": {value}}}"#))
            .unwrap_err()
            .to_string();
        assert!(message.contains(&format!("`{field}`")) && message.contains(cure), "{message}");
    }
}

#[test]
fn a_duration_that_overflows_is_an_error_that_names_the_field() {
    for field in ["keep_alive", "shed_delay"] {
        for text in [
            "18446744073709551615s 1000ms",
            "18446744073709551615s1000000000ns",
            "500ms 18446744073709551615.5s",
            "18446744073709551615s 999999999ns 1ns",
            "18446744073709551615s 1s",
            "18446744073709551616s",
            "999999999999 years",
        ] {
            let error = toml::from_str::<Config>(&format!("{field} = '{text}'")).unwrap_err();
            let message = error.message();
            assert!(message.contains(&format!("`{field}`")), "{message}");
            assert!(message.contains("too long"), "{message}");
        }
    }
    assert_eq!(read("keep_alive = '18446744073709551614s 1000ms'").keep_alive.as_secs(), u64::MAX);
}

#[test]
fn a_null_from_cbor_is_the_default_of_every_field() {
    for (field, _) in FIELDS {
        let mut bytes = Vec::new();
        ciborium::into_writer(&Value::Map(vec![(field.into(), Value::Null)]), &mut bytes).unwrap();
        assert_eq!(ciborium::from_reader::<Config, _>(&bytes[..]).unwrap(), Config::default());
    }
}

/// A value from a format that keeps Rust's wrappers, as RON does.
#[derive(Clone, Copy)]
enum Wrapped {
    Some(&'static str),
    Newtype(&'static str),
}

impl<'de> Deserializer<'de> for Wrapped {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Some(text) => visitor.visit_some(text.into_deserializer()),
            Self::Newtype(text) => visitor.visit_newtype_struct(text.into_deserializer()),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_> for Wrapped {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[test]
fn a_wrapped_value_reads_as_the_bare_one_in_every_field() {
    for (field, text) in FIELDS {
        let bare = read(&format!("{field} = '{text}'"));
        assert_ne!(bare, Config::default());
        for value in [Wrapped::Some(text), Wrapped::Newtype(text)] {
            let table = MapDeserializer::new([(field, value)].into_iter());
            assert_eq!(Config::deserialize(table).unwrap(), bare);
        }
    }
}
