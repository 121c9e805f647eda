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

    fn a_lane_earns_no_credit_while_a_worker_stays_with_anothers_backlog() {
        // At least one of these is long after the start of a chunk.
        for alone in [150, 400] {
            let (pool, clock) = on_manual_clock(ThreadPool::builder().threads(2));
            let (gate, log) = (Gate::new(), Log::new());
            let lanes = [(); 2].map(|()| pool.lane("equal").build().unwrap());
            gate.hold(&pool);
            lanes[0].pause();
            (0..600).for_each(|_| lanes[0].execute(lasting(MS, 0, &log)).unwrap());
            lanes[0].resume();
            clock.advance(alone * MS);
            (0..100).for_each(|_| lanes[1].execute(lasting(MS, 1, &log)).unwrap());
            clock.advance(100 * MS);
            let late = log.events().iter().filter(|(who, _)| *who == 1).count();
            assert!((45..=55).contains(&late), "{late}");
            gate.open();
            clock.advance(HOUR);
        }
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

    fn a_new_weight_changes_the_shares() {
        let ((pool, clock, gate), log) = (held_single(), Log::new());
        let lanes = [(); 2].map(|()| pool.lane("equal").build().unwrap());
        for (who, lane) in lanes.iter().enumerate() {
            (0..100).for_each(|_| lane.execute(lasting(MS, who, &log)).unwrap());
        }
        lanes[1].reconfigure(|config| config.weight = 3).unwrap();
        gate.open();
        clock.advance(HOUR);
        assert!((share(&log, 1, 100 * MS) - 0.75).abs() < 0.03, "{}", share(&log, 1, 100 * MS));
    }

    fn a_submit_to_a_lanes_backlog_sheds_all_that_are_late() {
        let (pool, clock, _gate) = held_single();
        let lane = pool.lane("shedding").shed_delay(5 * MS).build().unwrap();
        (0..3).for_each(|_| lane.execute(|| ()).unwrap());
        clock.advance(SECOND);
        lane.execute(|| ()).unwrap();
        assert_eq!((lane.stats().shed, lane.stats().queued), (3, 1));
    }

    fn a_lane_that_never_has_a_backlog_gets_no_more_than_its_share() {
        fn relay(lane: Lane, left: u32, log: Log<(usize, Duration)>) {
            lasting(20 * MS, 1, &log)();
            if left > 0 {
                lane.clone().execute(move || relay(lane, left - 1, log)).unwrap();
            }
        }
        let ((pool, clock, gate), log) = (held_single(), Log::new());
        let [steady, relayed] = [(); 2].map(|()| pool.lane("equal").build().unwrap());
        (0..400).for_each(|_| steady.execute(lasting(MS, 0, &log)).unwrap());
        let seen = log.clone();
        relayed.clone().execute(move || relay(relayed, 20, seen)).unwrap();
        gate.open();
        clock.advance(HOUR);
        assert!((share(&log, 1, 400 * MS) - 0.5).abs() < 0.06, "{}", share(&log, 1, 400 * MS));
    }

    fn a_lane_never_sheds_the_tasks_of_a_scope() {
        let (pool, clock, gate) = held_single();
        let lane = pool.lane("shedding").shed_delay(5 * MS).build().unwrap();
        let ran = lane.task().scope(|scope| {
            let tasks = [(); 3].map(|()| scope.submit(|| ()));
            clock.advance(SECOND);
            gate.open();
            tasks.map(|task| task.join().is_ok())
        });
        assert_eq!(ran.unwrap(), [true; 3]);
    }
);
