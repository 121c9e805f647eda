//! Java's `ThreadPoolExecutor` as an oracle: the same scenarios must go the same way on both pools.
//!
//! `cargo test --test jdk` replays `traces.txt` and needs no Java.
//! `cargo test --test jdk -- --ignored` plays fresh scenarios against Java 17.
//! There, `SHIFTWORK_JDK_SEED` sets the seed, and `SHIFTWORK_JDK_RECORD=1` rewrites `traces.txt`.

#[path = "../support/mod.rs"]
mod support;

mod citations;
mod differences;
mod generate;
mod java;
mod replay;
mod rules;
mod tasks;

use std::{env, fs};

const RECORDED: usize = 300;
const FRESH: usize = 5000;

fn replay_all(traces: &str, count: usize) {
    assert_eq!(traces.lines().count(), count);
    for trace in traces.lines().map(str::to_owned) {
        support::watchdog(move || replay::check(&trace));
    }
}

#[test]
fn recorded_traces_match() {
    replay_all(include_str!("traces.txt"), RECORDED);
}

#[test]
#[ignore = "needs Java"]
fn fresh_traces_match() {
    let seed = env::var("SHIFTWORK_JDK_SEED")
        .map_or_else(|_| fastrand::u64(..), |seed| seed.parse().expect("the seed is a u64"));
    println!("SHIFTWORK_JDK_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let scenarios: String = (0..FRESH).map(|_| generate::scenario(&mut random) + "\n").collect();
    let traces = java::play(&scenarios);
    if env::var_os("SHIFTWORK_JDK_RECORD").is_some() {
        let first: String = traces.split_inclusive('\n').take(RECORDED).collect();
        fs::write(java::directory().join("traces.txt"), first).unwrap();
    }
    replay_all(&traces, FRESH);
}
