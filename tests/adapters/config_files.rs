//! `serde`. The files in `stored/` were written by released formats: never edit them.

use super::*;

fn read(toml: &str) -> Config {
    toml::from_str(toml).unwrap()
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
