//! Fresh seeds for a long time, beside one pool that never closes.

use std::alloc::System;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use fastrand::Rng;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use crate::round::{self, Round};
use crate::settings::{MOST_THREADS, Rank, Weather};
use crate::support::eventually;
use crate::{seeded, variable};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// What the lasting pool may keep for reuse.
const SLACK: isize = 256 << 10;

fn heap() -> isize {
    let stats = HEAP.stats();
    stats.bytes_allocated as isize - stats.bytes_deallocated as isize
}

#[cfg(target_os = "linux")]
fn status(field: &str) -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    value.split_whitespace().next()?.parse().ok()
}

#[cfg(not(target_os = "linux"))]
fn status(_field: &str) -> Option<usize> {
    None
}

pub fn run(length: Duration) {
    let mut rng = variable("SOAK_SEED").map_or_else(Rng::new, Rng::with_seed);
    println!("SOAK_SEED={}", rng.get_seed());
    let weather = Weather {
        reconfigures: true,
        spawns_fail: true,
        shuts_down: false,
        has_lanes: true,
        resources: Rank::Innermost,
    };
    let lasting = Arc::new(Round::new(&mut rng, weather));
    let threads = || status("Threads:").unwrap_or(0);
    // The lasting pool's workers and timer, and one that a sanitizer may start.
    let (most_threads, most_heap) = (threads() + MOST_THREADS + 2, heap() + SLACK);
    let (start, mut rounds) = (Instant::now(), 0u64);
    for tenth in 1..=10 {
        while start.elapsed() < length * tenth / 10 {
            seeded(rng.u64(..), round::run);
            let lasting = lasting.clone();
            seeded(rng.u64(..), move |seed| {
                lasting.wave(&mut Rng::with_seed(seed));
                lasting.rest();
            });
            rounds += 1;
        }
        // Resident memory is only shown, because allocators and sanitizers hold on to freed pages.
        println!(
            "{:>5} s: {rounds} rounds, {} tasks on the lasting pool, {} threads, heap {} B, resident {} kB",
            start.elapsed().as_secs(),
            lasting.ledger.runs.load(SeqCst),
            threads(),
            heap(),
            status("VmRSS:").unwrap_or(0),
        );
        eventually(|| threads() <= most_threads);
        eventually(|| heap() <= most_heap);
    }
    let lasting = Arc::into_inner(lasting).unwrap();
    seeded(rng.u64(..), |seed| lasting.close(&mut Rng::with_seed(seed)));
}
