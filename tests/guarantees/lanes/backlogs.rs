//! G12, G29 to G35 while a worker goes from one of a flow's tasks straight to the next.

use super::*;

/// A worker is inside a lane's first task, which it took with `backlog`'s tasks queued behind it.
fn inside_backlog(pool: &PoolHandle, lane: &Lane, backlog: impl FnOnce()) -> Gate {
    let gate = Gate::new();
    lane.pause();
    lane.execute(gate.task()).unwrap();
    backlog();
    // With its threads started and asleep, the pool has no other cause to look at the queue.
    pool.prestart_core_threads().unwrap();
    lane.resume();
    gate.await_arrivals(1);
    gate
}

fn log_each(lane: &Lane, log: &Log<u32>, events: impl IntoIterator<Item = u32>) {
    events.into_iter().for_each(|event| lane.execute(log.task(event)).unwrap());
}

watched!(
    fn a_lane_counts_each_task_of_a_backlog() {
        let pool = ThreadPool::builder().threads(1).on_panic(|_| ()).build().unwrap();
        let [lane, other] = [(); 2].map(|()| pool.lane("counted").build().unwrap());
        let submit = |count| {
            (0..count).for_each(|it| lane.execute(if it % 4 == 0 { boom } else { || () }).unwrap())
        };
        let gate = inside_backlog(&pool, &lane, || submit(100));
        submit(100);
        gate.open();
        pool.wait_idle();
        let LaneStats { accepted, completed, panicked, active, queued, .. } = lane.stats();
        assert_eq!((accepted, completed, panicked, active, queued), (201, 151, 50, 0, 0));
        assert_eq!((other.stats().completed, pool.stats().accepted), (0, 201));
        assert_balanced(pool.stats());
    }

    fn a_newcomer_waits_for_none_of_a_backlog() {
        for is_own_lane in [false, true] {
            let (pool, log) = (ThreadPool::single(), Log::new());
            let [noisy, quiet] = [(); 2].map(|()| pool.lane("tenant").build().unwrap());
            let gate = inside_backlog(&pool, &noisy, || log_each(&noisy, &log, [1; 10]));
            let call = if is_own_lane { pool.task() } else { quiet.task() };
            call.execute(log.task(0)).unwrap();
            gate.open();
            pool.wait_idle();
            assert!(log.events()[..2].contains(&0), "{:?}", log.events());
        }
    }

    fn a_key_has_one_task_while_another_is_yet_to_have_its_first() {
        let ((pool, gate), log) = (blocked(ThreadPool::builder().threads(1)), Log::new());
        let lane = pool.lane("tenants").build_keyed().unwrap();
        for key in [1, 1, 1, 1, -1, -1, -1, -1, 2] {
            lane.key(key).execute(log.task(key)).unwrap();
        }
        gate.open();
        pool.wait_idle();
        assert_eq!(log.events()[..3], [1, -1, 2]);
    }

    fn a_higher_priority_overtakes_a_backlog() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let lane = pool.lane("ranked").build().unwrap();
        let gate = inside_backlog(&pool, &lane, || log_each(&lane, &log, [1, 2]));
        lane.task().priority(1).execute(log.task(0)).unwrap();
        gate.open();
        pool.wait_idle();
        assert_eq!(log.events(), [0, 1, 2]);
    }

    fn a_pause_stops_a_backlog() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let lane = pool.lane("paused").build().unwrap();
        let gate = inside_backlog(&pool, &lane, || log_each(&lane, &log, [1, 2]));
        lane.pause();
        log_each(&lane, &log, [3]);
        gate.open();
        pool.wait_idle();
        assert_eq!((log.len(), lane.stats().queued), (0, 3));
    }

    fn a_backlog_fills_its_lane_exactly_and_then_makes_room() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let lane = pool.lane("bounded").queue_capacity(4).build().unwrap();
        let (gate, last) =
            (inside_backlog(&pool, &lane, || log_each(&lane, &log, [1, 2])), Gate::new());
        lane.execute(last.task()).unwrap();
        log_each(&lane, &log, [3]);
        assert_eq!(failure(lane.try_execute(|| ())), ErrorKind::Saturated);
        gate.open();
        last.await_arrivals(1);
        (0..3).for_each(|_| lane.try_execute(|| ()).unwrap());
        assert_eq!(failure(lane.try_execute(|| ())), ErrorKind::Saturated);
    }

    fn tasks_that_come_after_cancel_all_inherit_no_interrupt() {
        let (pool, log) = (ThreadPool::fixed(2), Log::new());
        let (lane, [cancelled, later]) =
            (pool.lane("cancelled").build().unwrap(), [(); 2].map(|()| Gate::new()));
        let other_worker = later.hold(&pool);
        let first = inside_backlog(&pool, &lane, || log_each(&lane, &Log::new(), [1, 2]));
        lane.cancel_all();
        lane.execute(cancelled.task()).unwrap();
        for log in [(); 2].map(|()| log.clone()) {
            lane.execute(move || log.push(interrupt::requested())).unwrap();
        }
        // The other worker takes the first of the new backlog, and the interrupted one the rest.
        later.open();
        other_worker.join().unwrap();
        cancelled.await_arrivals(1);
        first.open();
        eventually(|| log.len() == 2);
        assert_eq!(log.events(), [false, false]);
    }

    fn a_worker_gives_up_its_slot_when_the_limit_is_lowered_under_a_backlog() {
        let (pool, log) = (ThreadPool::fixed(2), Log::new());
        let lane = pool.lane("shrinking").max_active(2).build().unwrap();
        let second = Gate::new();
        let first = inside_backlog(&pool, &lane, || {
            lane.execute(second.task()).unwrap();
            log_each(&lane, &log, [1, 2, 3]);
        });
        second.await_arrivals(1);
        lane.reconfigure(|config| config.max_active = Some(1)).unwrap();
        second.open();
        eventually(|| lane.stats().completed > 0);
        assert_eq!((log.len(), lane.stats().active), (0, 1));
        first.open();
        pool.wait_idle();
        assert_eq!(log.events(), [1, 2, 3]);
    }

    fn each_task_of_a_backlog_makes_room_for_a_waiter_as_it_starts() {
        let (pool, second) = (ThreadPool::single(), Gate::new());
        let lane = pool.lane("full").queue_capacity(4).overflow(Overflow::Block).build().unwrap();
        thread::scope(|scope| {
            let mut callers = Vec::new();
            let first = inside_backlog(&pool, &lane, || {
                lane.execute(second.task()).unwrap();
                log_each(&lane, &Log::new(), [1, 2]);
                callers.extend([(); 2].map(|()| scope.spawn(|| lane.execute(|| ()).unwrap())));
                eventually(|| lane.stats().waiting == 2);
            });
            first.open();
            callers.into_iter().for_each(|caller| caller.join().unwrap());
        });
    }

    fn a_task_that_only_lengthens_a_backlog_still_retries_a_thread_that_failed_to_start() {
        let outage = Outage::default();
        let pool = outage.afflict(ThreadPool::builder().threads(2)).build().unwrap();
        let lane = sequence(&pool);
        let _gate = occupy(lane.task());
        lane.execute(|| ()).unwrap();
        outage.set(true);
        let stranded = pool.submit(|| ()).unwrap();
        outage.set(false);
        lane.execute(|| ()).unwrap();
        stranded.join().unwrap();
    }
);
