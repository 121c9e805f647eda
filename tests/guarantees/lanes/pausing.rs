//! G35: pausing, cancelling and closing.

use super::*;

fn paused(pool: &PoolHandle) -> Lane {
    let lane = sequence(pool);
    lane.pause();
    lane
}

watched!(
    fn idle_waits_for_tasks_already_taken_and_not_for_paused_ones() {
        let pool = ThreadPool::fixed(2);
        let lane = sequence(&pool);
        let (gate, held) = (occupy(lane.task()), lane.submit(|| ()).unwrap());
        (0..2).for_each(|_| lane.pause());
        let mut waits = [lane.idle(), pool.idle()];
        assert!(waits.iter_mut().all(|wait| poll(wait).is_pending()));
        gate.open();
        waits.into_iter().for_each(block_on);
        pool.wait_idle();
        assert!(!held.is_finished() && lane.stats().queued == 1);
        lane.resume();
        held.join().unwrap();
    }

    fn a_lane_is_idle_while_the_rest_of_the_pool_is_not() {
        let (pool, _gate) = blocked(ThreadPool::builder().threads(2));
        let lane = sequence(&pool);
        lane.execute(|| ()).unwrap();
        lane.wait_idle();
        assert_eq!(lane.stats().completed, 1);
        assert_eq!(failure(pool.submit(move || lane.wait_idle()).unwrap().join()), Panicked);
    }

    fn a_timed_wait_says_whether_the_lane_came_to_rest() {
        let pool = ThreadPool::fixed(2);
        let (lane, keyed) = (sequence(&pool), pool.lane("keyed").build_keyed::<u8>().unwrap());
        let gates = [occupy(lane.task()), occupy(keyed.key(1))];
        assert!(!lane.wait_idle_timeout(MS) && !keyed.wait_idle_timeout(MS));
        drop(gates);
        assert!(lane.wait_idle_timeout(HOUR) && keyed.wait_idle_timeout(HOUR));
    }

    fn dropping_the_last_clone_resumes_it_though_a_future_and_a_timer_remain() {
        let pool = ThreadPool::single();
        let lane = paused(&pool);
        let (clone, call) = (lane.clone(), lane.run(|| 1));
        let (task, timer) = (lane.submit(|| 2).unwrap(), lane.task().schedule(MS, || 3).unwrap());
        drop(lane);
        pool.wait_idle();
        assert!(!task.is_finished());
        drop(clone);
        assert_eq!([block_on(call), task.join(), timer.join()].map(Result::unwrap), [1, 2, 3]);
    }

    fn close_runs_all_that_a_paused_lane_accepted_in_order() {
        let (pool, log) = (ThreadPool::fixed(4), Log::new());
        let lane = paused(&pool);
        (0..20).for_each(|number| lane.execute(log.task(number)).unwrap());
        pool.shutdown();
        lane.pause();
        pool.close();
        assert_eq!(log.events(), Vec::from_iter(0..20));
        assert_eq!(failure(lane.execute(|| ())), ShutDown);
    }

    fn shutdown_now_returns_each_keys_tasks_in_order() {
        let (pool, log) = (ThreadPool::fixed(2), Log::new());
        let lane = sequences(&pool);
        lane.pause();
        (0..9).for_each(|number| lane.key(number % 3).execute(log.task(number)).unwrap());
        pool.shutdown_now().into_iter().for_each(Job::run);
        let mut ran = log.events();
        ran.sort_by_key(|number| number % 3);
        assert_eq!((ran, lane.stats().drained), (vec![0, 3, 6, 1, 4, 7, 2, 5, 8], 9));
    }

    fn cancel_all_reaches_queued_and_running_tasks_and_nothing_else() {
        let (pool, log) = (ThreadPool::fixed(2), Log::new());
        let lane = pool.lane("some").max_active(1).queue_capacity(3).build().unwrap();
        let (gate, other) = (Gate::new(), Gate::new());
        let (wait, record, wait_too) = (gate.task(), log.clone(), other.task());
        lane.execute(move || (wait(), record.push(interrupt::requested())).1).unwrap();
        let bystander = pool.submit(move || (wait_too(), interrupt::requested()).1).unwrap();
        gate.await_arrivals(1);
        lane.execute(|| unreachable!()).unwrap();
        let (queued, permit) =
            (lane.submit(|| ()).unwrap(), block_on(lane.task().reserve()).unwrap());
        let (timer, mut waiter) =
            (lane.task().schedule(HOUR, || ()).unwrap(), lane.run(interrupt::requested));
        assert!(poll(&mut waiter).is_pending());
        lane.cancel_all();
        assert_eq!((failure(queued.join()), lane.stats().cancelled), (Cancelled, 2));
        drop((gate, other));
        let later = permit.submit(interrupt::requested);
        assert_eq!(
            [block_on(waiter), later.join(), bystander.join()].map(Result::unwrap),
            [false; 3]
        );
        assert_eq!((log.events(), timer.is_finished()), (vec![true], false));
    }

    fn a_scope_that_loses_a_task_to_cancel_all_is_an_error() {
        let pool = ThreadPool::single();
        let lane = paused(&pool);
        let outcome = lane.task().scope(|scope| {
            scope.submit(|| ());
            lane.cancel_all();
        });
        assert_eq!(failure(outcome), Cancelled);
    }

    fn a_lane_keeps_a_detached_pool_running() {
        let log = Log::new();
        let pool = ThreadPool::builder().threads(1).on_terminated(log.task(())).build().unwrap();
        let lane = sequence(&pool.detach());
        lane.submit(|| ()).unwrap().join().unwrap();
        drop(lane);
        eventually(|| log.len() == 1);
    }

    fn cancel_all_reaches_a_task_whose_thread_is_still_starting() {
        let starting = Gate::new();
        let pool = ThreadPool::builder().threads(2).on_thread_start(starting.task());
        let pool = pool.build().unwrap();
        let lanes = [(); 2].map(|()| sequence(&pool));
        let [cancelled, other] = lanes.each_ref().map(|lane| lane.submit(|| ()).unwrap());
        starting.await_arrivals(2);
        lanes[0].cancel_all();
        assert_eq!(failure(cancelled.join()), Cancelled);
        starting.open();
        other.join().unwrap();
    }
);
