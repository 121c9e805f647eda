//! Every public call, at random, from many threads.
//!
//! `STRESS_SEED=n` repeats one round's choices, though not its interleaving. For the long run:
//! `checks/long soak --nocapture`.

#[path = "../support/mod.rs"]
mod support;

mod calls;
mod growth;
mod lanes;
mod ledger;
mod pipelines;
mod private_lanes;
mod progress;
mod resources;
mod round;
mod settings;
mod soak;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;
use std::{env, panic, thread};

/// Planned panics skip the panic hook, so each of these is a failure, even if the pool contained it.
static PANICS: AtomicUsize = AtomicUsize::new(0);

/// Panics, threads and memory are counted for the whole process, so the tests take turns.
fn take_turn() -> MutexGuard<'static, ()> {
    static HOOK: Once = Once::new();
    static TURN: Mutex<()> = Mutex::new(());
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANICS.fetch_add(1, SeqCst);
            print(info);
        }));
    });
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `test` under the watchdog, and names the seed if anything panics on any thread.
fn seeded(seed: u64, test: impl FnOnce(u64) + Send + 'static) {
    let _report = support::on_drop(|| {
        if thread::panicking() {
            eprintln!("failed with STRESS_SEED={seed}");
        }
    });
    let before = PANICS.load(SeqCst);
    support::watchdog(move || test(seed));
    assert_eq!(PANICS.load(SeqCst), before, "an unplanned panic was contained");
}

fn variable(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().expect("a whole number"))
}

#[test]
fn random_calls_keep_every_guarantee() {
    let _turn = take_turn();
    for seed in 0..support::sized(40, 5_000) {
        seeded(variable("STRESS_SEED").unwrap_or(seed), round::run);
    }
}

#[test]
fn no_fate_of_a_task_loses_or_duplicates_a_resource() {
    let _turn = take_turn();
    (0..support::sized(25, 1_000))
        .for_each(|seed| seeded(variable("STRESS_SEED").unwrap_or(seed), resources::round));
}

#[test]
#[ignore = "runs for SOAK_SECONDS, 600 by default"]
fn soak() {
    let _turn = take_turn();
    soak::run(Duration::from_secs(variable("SOAK_SECONDS").unwrap_or(600)));
}
