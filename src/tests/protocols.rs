//! Loom models of the shipped code: every interleaving up to a few preemptions, with weak memory.
//! A lost wake-up shows as a deadlock.

use std::sync::Arc;
use std::time::Duration;

use super::on_manual_clock;
use crate::base::event::Event;
use crate::base::sync::{AtomicUsize, Ordering::Relaxed, thread};
use crate::*;

/// `LOOM_MAX_PREEMPTIONS` overrides the bound.
fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.max_branches = 20_000;
    model.check(body);
}

fn threads(count: usize) -> Builder {
    ThreadPool::builder().threads(count)
}

fn prestarted(builder: Builder) -> ThreadPool {
    let (pool, _) = on_manual_clock(builder);
    pool.prestart_core_threads().unwrap();
    pool
}

/// A task that blocks, and the task that frees it.
fn dependent_pair() -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let event = Arc::new(Event::default());
    let setter = event.clone();
    (move || event.wait(), move || setter.set())
}

#[test]
fn wake_up_reaches_a_worker_on_its_way_to_sleep() {
    model(3, || {
        let pool = prestarted(threads(1));
        for number in 0..2 {
            assert_eq!(pool.submit(move || number).unwrap().join().unwrap(), number);
        }
    });
}

#[test]
fn searcher_wakes_a_successor_before_it_blocks() {
    model(2, || {
        let pool = prestarted(threads(2));
        let (blocks, frees) = dependent_pair();
        let blocked = pool.submit(blocks).unwrap();
        pool.execute(frees).unwrap();
        blocked.join().unwrap();
    });
}

#[test]
fn idle_worker_is_claimed_only_once() {
    model(2, || {
        let pool = prestarted(threads(2).core_threads(1).growth(Growth::ThreadsFirst));
        let (blocks, frees) = dependent_pair();
        let blocked = pool.submit(blocks).unwrap();
        pool.execute(frees).unwrap();
        blocked.join().unwrap();
    });
}

#[test]
fn hand_off_finds_the_worker_free_once_its_handle_resolves() {
    model(3, || {
        let (pool, _) = on_manual_clock(threads(1).queue_capacity(0));
        for done in 1..=2 {
            pool.submit(|| ()).unwrap().join().unwrap();
            assert_eq!(pool.stats().completed, done);
        }
    });
}

#[test]
fn last_worker_retiring_strands_no_task() {
    model(2, || {
        let (pool, _) = on_manual_clock(threads(1).core_threads(0).keep_alive(Duration::ZERO));
        let ran = Arc::new(AtomicUsize::new(0));
        let count = |ran: Arc<AtomicUsize>| pool.submit(move || ran.fetch_add(1, Relaxed)).unwrap();
        let (first, second) = (count(ran.clone()), count(ran.clone()));
        assert_eq!((second.join().unwrap(), first.join().unwrap()), (1, 0));
    });
}

#[test]
fn shutdown_against_submit_gives_one_fate() {
    model(2, || {
        let pool = prestarted(threads(1));
        let handle = pool.handle();
        let submitter =
            thread::spawn(move || handle.submit(|| ()).map(TaskHandle::join).map_err(|_| ()));
        let returned = pool.shutdown_now().len();
        let fate = submitter.join().unwrap();
        assert_eq!(matches!(fate, Ok(Err(_))), returned == 1);
        pool.close();
    });
}
