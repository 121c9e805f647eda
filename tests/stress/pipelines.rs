//! A pipeline whose stages do what any task may, and which may fail or be cancelled on the way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use fastrand::Rng;
use shiftwork::*;

use crate::lanes::Standing;
use crate::ledger::{Alive, Ledger};
use crate::settings::{MOST_THREADS, pick};

struct Item {
    number: usize,
    rng: Rng,
    _alive: Alive,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    None,
    Error,
    Panic,
    Cancel,
}

/// The pool never gives it to a pipeline, so it marks a stage's own error.
const PLANNED: ErrorKind = ErrorKind::InputFailed;

pub fn run(task: TaskBuilder, standing: &Standing, ledger: &Arc<Ledger>, rng: &mut Rng, depth: u8) {
    let (items, window) = (pick(rng, [0, 1, 5, 12, 200]), pick(rng, [1, 2, 5, 100]));
    let mishap = pick(rng, [Mishap::Error, Mishap::Panic, Mishap::Cancel]);
    let (mishap, at) =
        if items > 0 && rng.bool() { (mishap, rng.usize(..items)) } else { (Mishap::None, items) };
    let (living, written, token) = (Arc::default(), AtomicUsize::new(0), CancelToken::new());
    // A task is launched only for an item that waits, so nearly each is matched by a call.
    ledger.runners.fetch_add(MOST_THREADS as u64 + 1, SeqCst);
    let visit = |mut item: Item| {
        let _running = standing.enter_stage();
        ledger.runners.fetch_add(1, SeqCst);
        if item.rng.usize(..items) < 2 {
            ledger.work(&mut item.rng, depth, false);
        }
        Ok::<_, TaskError>(item)
    };

    let mut seeds = rng.fork();
    let input = (0..items).map(|number| {
        assert!(number - written.load(SeqCst) < window, "G40: the window is full");
        Item { number, rng: seeds.fork(), _alive: Alive::among(&living) }
    });
    let pipeline = task.cancel_with(&token).pipeline(input).window(window);
    let mut stages =
        pipeline.budget(pick(rng, [0, 4, usize::MAX]), |it| it.number % 3).parallel(|item| {
            let mut item = visit(item)?;
            match mishap {
                _ if item.number != at => {}
                Mishap::Error => return Err(PLANNED.into()),
                Mishap::Panic => ledger.work(&mut item.rng, 0, true),
                Mishap::Cancel | Mishap::None => token.cancel(),
            }
            Ok(item)
        });
    for _ in 0..rng.u8(..3) {
        stages = if rng.bool() { stages.parallel(visit) } else { stages.in_order(visit) };
    }
    let last = stages.in_order(|item| {
        assert_eq!(visit(item)?.number, written.fetch_add(1, SeqCst), "G41: a gap");
        Ok(())
    });
    let outcome = last.run().map_err(|error| error.kind());

    assert_eq!(living.load(SeqCst), 0, "G41: an item outlived the run");
    let written = written.into_inner();
    assert!(written <= at, "{written} items left, in spite of {mishap:?} at {at}");
    match outcome {
        Ok(()) => assert_eq!((written, mishap), (items, Mishap::None)),
        Err(PLANNED) => assert_eq!(mishap, Mishap::Error),
        Err(ErrorKind::Panicked) => assert_eq!(mishap, Mishap::Panic),
        Err(ErrorKind::Cancelled) => assert!(mishap == Mishap::Cancel || standing.seat.is_some()),
        Err(ErrorKind::WouldDeadlock) => assert!(standing.seat.is_some()),
        Err(ErrorKind::SpawnFailed) => assert!(ledger.weather.spawns_fail),
        Err(kind) => assert!(matches!(kind, ErrorKind::ShutDown | ErrorKind::Expired), "{kind:?}"),
    }
}
