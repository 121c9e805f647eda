//! `serde`, for lanes. The files in `stored/` were written by released formats: never edit them.

use serde::de::DeserializeOwned;

use super::*;

fn read(toml: &str) -> LaneConfig {
    toml::from_str(toml).unwrap()
}

fn error<T: DeserializeOwned + std::fmt::Debug>(field: &str, value: &str) -> String {
    serde_json::from_str::<T>(&format!(r#"{{"{field}": {value}}}"#)).unwrap_err().to_string()
}

#[test]
fn stored_format_1_reads_whole() {
    let pool = ThreadPool::fixed(8);
    let lane = pool.lane("all").weight(4).max_active(6).reserved_threads(2).queue_capacity(256);
    let lane = lane.overflow(Overflow::DiscardOldest).shed_delay(1500 * MS);
    let lane = lane.max_active_per_key(1).queue_capacity_per_key(16);
    let all = lane.build_keyed::<u64>().unwrap().config();
    let off = pool.lane("off").queue_capacity(usize::MAX).shed_delay(Duration::MAX);
    for (text, config) in [
        (include_str!("stored/lane-format-1.toml"), &all),
        (include_str!("stored/lane-format-1-off.toml"), &off.build().unwrap().config()),
    ] {
        assert_eq!(read(text), *config);
        assert!(toml::to_string(config).unwrap().lines().eq(text.lines()));
    }
    let json = include_str!("stored/lane-format-1.json");
    assert_eq!(serde_json::from_str::<LaneConfig>(json).unwrap(), all);
    let yaml = include_str!("stored/lane-format-1.yaml");
    assert_eq!(serde_norway::from_str::<LaneConfig>(yaml).unwrap(), all);
}

#[test]
fn every_config_survives_a_round_trip() {
    use Overflow::*;
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..500 {
        let mut number = || {
            let any = random.usize(..) >> random.u32(0..usize::BITS);
            random.choice([None, Some(0), Some(usize::MAX), Some(any)]).unwrap()
        };
        let mut config = LaneConfig::default();
        config.weight = number().unwrap_or(1) as u32;
        config.reserved_threads = number().unwrap_or(1);
        (config.max_active, config.max_active_per_key) = (number(), number());
        (config.queue_capacity, config.queue_capacity_per_key) = (number(), number());
        config.spare_threads = number().unwrap_or(1);
        let any = Duration::new(random.u64(..) >> random.u32(0..64), random.u32(..1_000_000_000));
        let delays = [Duration::ZERO, Duration::MAX, Duration::MAX - Duration::from_nanos(1), any];
        config.shed_delay = delays.get(random.usize(..=delays.len())).copied();
        let policies = [Reject, CallerRuns, Discard, DiscardOldest, Block];
        config.overflow = policies.get(random.usize(..=policies.len())).copied();

        assert_eq!(read(&toml::to_string(&config).unwrap()), config);
        let json = serde_json::to_string(&config).unwrap();
        assert_eq!(serde_json::from_str::<LaneConfig>(&json).unwrap(), config);
        let yaml = serde_norway::to_string(&config).unwrap();
        assert_eq!(serde_norway::from_str::<LaneConfig>(&yaml).unwrap(), config);
    }
}

#[test]
fn a_missing_or_null_field_has_its_default() {
    assert_eq!(read(""), LaneConfig::default());
    for line in include_str!("stored/lane-format-1.yaml").lines() {
        let (field, _) = line.split_once(' ').unwrap();
        assert_eq!(serde_norway::from_str::<LaneConfig>(field).unwrap(), LaneConfig::default());
    }
}

#[test]
fn values_read_as_people_type_them() {
    let config = read(
        "weight = ' 3 '\nqueue_capacity = 'Unbounded'\nshed_delay = 'OFF'\n\
         overflow = 'CallerRuns'\nqueue_capacity_per_key = 'unbounded'",
    );
    assert_eq!((config.weight, config.overflow), (3, Some(Overflow::CallerRuns)));
    assert_eq!((config.queue_capacity, config.queue_capacity_per_key), (Some(usize::MAX), None));
    assert_eq!(config.shed_delay, Some(Duration::MAX));
}

#[test]
fn spare_threads_are_written_only_if_there_are_any() {
    let config = read("spare_threads = 2");
    assert_eq!(config.spare_threads, 2);
    assert!(toml::to_string(&config).unwrap().contains("spare_threads = 2"));
    assert!(!toml::to_string(&read("spare_threads = 0")).unwrap().contains("spare"));
    assert_eq!(serde_norway::from_str::<LaneConfig>("spare_threads:").unwrap().spare_threads, 0);
}

watched!(
    fn unbounded_keys_beside_a_bounded_lane_let_one_key_fill_it() {
        let (pool, _gate) = blocked(bounded(1, 0));
        for (text, room) in [
            ("queue_capacity = 6", 3),
            ("queue_capacity = 6\nqueue_capacity_per_key = 'unbounded'", 6),
            ("queue_capacity_per_key = 'unbounded'\nqueue_capacity = 6", 6),
        ] {
            let config = read(&toml::to_string(&read(text)).unwrap());
            let lane = pool.lane("tenants").config(config).build_keyed().unwrap();
            assert_eq!((0..9).filter(|_| lane.key(1).try_execute(|| ()).is_ok()).count(), room);
        }
    }
);

#[test]
fn an_error_names_the_field_and_the_cure() {
    for (field, value, cure) in [
        ("max_threads", "4", "`max_active`"),
        ("weight", "4294967296", "to 4294967295"),
        ("weight", "0.5", "whole number"),
        ("weight", r#"1, "weight": 2"#, "duplicate"),
        ("max_active", "-1", "leave it out for no limit"),
        ("reserved_threads", "[1]", "single value"),
        ("spare_threads", "-1", "whole number"),
        ("queue_capacity", "-1", r#""unbounded", or leave it out for the pool's"#),
        ("max_active_per_key", "true", "leave it out for no limit"),
        ("queue_capacity_per_key", "-1", "leave it out for an unbounded queue"),
    ] {
        let message = error::<LaneConfig>(field, value);
        assert!(message.contains(&format!("`{field}`")) && message.contains(cure), "{message}");
    }
    let message = serde_json::from_str::<LaneConfig>("4").unwrap_err().to_string();
    assert!(message.contains("a table of lane settings"), "{message}");
}

#[test]
fn a_bad_policy_or_delay_gets_the_error_that_a_pools_does() {
    for (field, value) in [
        ("overflow", r#""abort""#),
        ("shed_delay", "30"),
        ("shed_delay", r#""5M""#),
        ("shed_delay", r#""18446744073709551615s 1000ms""#),
    ] {
        assert_eq!(error::<LaneConfig>(field, value), error::<Config>(field, value));
    }
}
