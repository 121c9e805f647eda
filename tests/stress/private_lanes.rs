//! Lanes that one caller makes, uses and drops amid all the other calls. Since nobody else submits
//! to them, their order and their room can be checked exactly.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use fastrand::Rng;
use shiftwork::*;

use crate::lanes::{AnyLane, either, is_job};
use crate::ledger::Ledger;
use crate::settings::{KEYS, moment, random_lane_config};

/// G30: each key's tasks run one at a time, in the order of their submission.
pub fn sequence(pool: &PoolHandle, ledger: &Arc<Ledger>, rng: &mut Rng) {
    let has_keys = rng.bool();
    let mut config = random_lane_config(rng, has_keys);
    *if has_keys { &mut config.max_active_per_key } else { &mut config.max_active } = Some(1);
    let Some(lane) = AnyLane::build(pool, has_keys, config) else { return };
    let latest = Arc::new([(); KEYS].map(|()| Mutex::new(0)));
    let step = |number: usize, key: usize, rng: &mut Rng| {
        let (latest, (record, task)) = (latest.clone(), ledger.task(rng, 0, None));
        let step = move || {
            if !is_job() {
                let mut latest = latest[key].try_lock().expect("G29: two at once");
                assert!(*latest < number, "G30: {number} ran after {latest}");
                thread::yield_now();
                *latest = number;
            }
            task()
        };
        (record, step)
    };
    let mut submitted = Vec::new();
    for number in 1..rng.usize(2..12) {
        let key = if has_keys { rng.usize(..KEYS) } else { 0 };
        let ((record, step), options) = (step(number, key, rng), lane.task(key));
        let handle = match (rng.u8(..7), &lane) {
            (0, _) => record.admitted(options.execute(|| drop(step()))).and(None),
            (1, _) => record.admitted(options.try_submit(step)),
            (2, _) => record.admitted(options.submit_timeout(step, moment(rng))),
            (3, _) => options.try_reserve().ok().map(|permit| permit.submit(step)),
            (4, _) => {
                options.scope(|scope| record.settle(scope.submit(step).join())).ok().and(None)
            }
            (_, AnyLane::Plain(lane)) => record.admitted(lane.submit(step)),
            _ => record.admitted(options.submit(step)),
        };
        submitted.extend(handle.map(|handle| (record, handle)));
    }
    let _kept = rng.bool().then_some(lane);
    rng.shuffle(&mut submitted);
    submitted.into_iter().for_each(|(record, handle)| record.settle(handle.join()));
}

/// G33 and G35: a paused lane takes exactly its capacity, and runs none of it.
pub fn pause(pool: &PoolHandle, ledger: &Arc<Ledger>, rng: &mut Rng, may_wait: bool) {
    let (has_keys, capacity) = (rng.bool(), rng.usize(..5));
    let mut config = random_lane_config(rng, has_keys);
    (config.queue_capacity, config.shed_delay) = (Some(capacity), Some(std::time::Duration::MAX));
    // G43: unless the lane sets both capacities, a lone key gets half.
    let ration = if has_keys { capacity.div_ceil(2) } else { capacity };
    let room = capacity.min(config.queue_capacity_per_key.unwrap_or(ration));
    let Some(lane) = AnyLane::build(pool, has_keys, config) else { return };
    either!(&lane, pause());
    let runs = Arc::new(AtomicUsize::new(0));
    let submit = |_| {
        let (runs, (record, task)) = (runs.clone(), ledger.task(rng, 0, None));
        let counted = move || {
            runs.fetch_add(1, SeqCst);
            task()
        };
        record.admitted(lane.task(0).try_submit(counted)).map(|handle| (record, handle))
    };
    let held: Vec<_> = (0..6).filter_map(submit).collect();
    if may_wait {
        either!(&lane, wait_idle());
    }
    let seen = (held.len(), either!(&lane, stats()).queued, runs.load(SeqCst));
    let cancels = rng.u8(..3) == 0;
    if cancels {
        either!(&lane, cancel_all());
    }
    // A shutdown ends the pause.
    if pool.state() == RunState::Running {
        assert_eq!(seen, (room, room, 0));
        held.iter().filter(|_| cancels).for_each(|(record, _)| record.never_runs());
    }
    let kept = rng.bool().then_some(lane);
    kept.iter().for_each(|lane| either!(lane, resume()));
    held.into_iter().for_each(|(record, handle)| record.settle(handle.join()));
    if let Some(lane) = kept {
        let counted = lane.check_at_rest();
        assert!(counted <= runs.load(SeqCst) as u64);
    }
}
