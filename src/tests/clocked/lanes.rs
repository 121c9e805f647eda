//! G31, G33: shares of time, and shedding, on a live pool. `policy` tests the choices themselves.

use super::*;
use crate::ErrorKind::*;

/// A task that takes `length` of the clock's time, and records that it did.
fn lasting(length: Duration, who: usize, log: &Log<(usize, Duration)>) -> impl FnOnce() + use<> {
    let record = log.task((who, length));
    move || (spend(length), record()).1
}

/// The part of the first `span` that went to `who`.
fn share(log: &Log<(usize, Duration)>, who: usize, span: Duration) -> f64 {
    let (mut total, mut own) = (Duration::ZERO, Duration::ZERO);
    for (runner, length) in log.events() {
        if total < span {
            total += length;
            own += length * u32::from(runner == who);
        }
    }
    own.div_duration_f64(total)
}

fn held_single() -> (ThreadPool, ManualClock, Gate) {
    let ((pool, clock), gate) = (on_manual_clock(ThreadPool::builder().threads(1)), Gate::new());
    gate.hold(&pool);
    (pool, clock, gate)
}

watched!(
    fn lanes_share_time_by_weight_however_long_their_tasks_are() {
        for lengths in [[20 * MS, MS / 5], [MS / 5, 20 * MS]] {
            let ((pool, clock, gate), log) = (held_single(), Log::new());
            for (who, weight) in [1, 3].into_iter().enumerate() {
                let lane = pool.lane("weighted").weight(weight).build().unwrap();
                for _ in 0..SECOND.div_duration_f64(lengths[who]) as usize {
                    lane.execute(lasting(lengths[who], who, &log)).unwrap();
                }
            }
            gate.open();
            clock.advance(HOUR);
            assert!((share(&log, 1, SECOND) - 0.75).abs() < 0.03, "{}", share(&log, 1, SECOND));
        }
    }

    fn a_quiet_key_does_not_wait_behind_a_backlog() {
        let ((pool, clock, gate), log) = (held_single(), Log::new());
        let lane = pool.lane("tenants").build_keyed().unwrap();
        (0..100).for_each(|_| lane.key(0).priority(9).execute(lasting(MS, 0, &log)).unwrap());
        lane.key(1).execute(lasting(MS, 1, &log)).unwrap();
        gate.open();
        clock.advance(HOUR);
        assert!(log.events()[..2].contains(&(1, MS)));
        assert_eq!(lane.stats().busy_time, 101 * MS);
    }

    fn a_pause_earns_no_credit() {
        let ((pool, clock, gate), log) = (held_single(), Log::new());
        let lanes = [(); 2].map(|()| pool.lane("equal").build().unwrap());
        lanes[1].pause();
        (0..100).for_each(|_| lanes[1].execute(lasting(MS, 1, &log)).unwrap());
        (0..100).for_each(|_| lanes[0].execute(lasting(SECOND, 0, &Log::new())).unwrap());
        let resumed = lanes[1].clone();
        lanes[0].execute(move || resumed.resume()).unwrap();
        (0..100).for_each(|_| lanes[0].execute(lasting(MS, 0, &log)).unwrap());
        gate.open();
        clock.advance(HOUR);
        assert!((share(&log, 1, 100 * MS) - 0.5).abs() < 0.05, "{}", share(&log, 1, 100 * MS));
    }

    fn each_lane_sheds_by_its_own_delay_and_time_held_back_counts() {
        let (pool, clock) = on_manual_clock(ThreadPool::builder().threads(1).shed_delay(5 * MS));
        let lanes = [pool.lane("inherits"), pool.lane("never").shed_delay(Duration::MAX)];
        let lanes = lanes.map(|lane| lane.build().unwrap());
        lanes.iter().for_each(Lane::pause);
        let [late, patient] = lanes.each_ref().map(|lane| lane.submit(|| ()).unwrap());
        clock.advance(SECOND);
        pool.submit(|| ()).unwrap().join().unwrap();
        lanes.iter().for_each(Lane::resume);
        assert_eq!((failure(late.join()), patient.join().is_ok()), (Shed, true));
        assert_eq!(lanes.map(|lane| lane.stats().shed), [1, 0]);
    }
);
