//! G49: follow-ups stay where they began.

use super::*;

type Follow = fn(TaskHandle<()>, Box<dyn FnOnce() + Send>) -> TaskHandle<()>;

const FOLLOWS: [Follow; 2] =
    [|input, task| input.then_submit(|()| task()), |input, task| input.on_result(|_| task())];

fn ended(task: TaskHandle<()>) -> TaskHandle<()> {
    assert!(task.wait_timeout(HOUR));
    task
}

watched!(
    fn a_follow_up_keeps_its_place_in_its_sequence() {
        for follow in FOLLOWS {
            let (pool, log, gate) = (ThreadPool::fixed(3), Log::new(), Gate::new());
            let lane = accounts(&pool);
            let input = lane.key(1).submit(gate.task()).unwrap();
            lane.key(1).execute(log.task("queued")).unwrap();
            let follow_up = follow(input, Box::new(log.task("follow-up")));
            gate.open();
            follow_up.join().unwrap();
            assert_eq!((log.events(), lane.stats().completed), (vec!["queued", "follow-up"], 3));
        }
    }

    fn a_follow_up_of_an_ended_task_has_its_key_and_priority() {
        for follow in FOLLOWS {
            let (pool, log) = (ThreadPool::single(), Log::new());
            let lane = pool.lane("names").build_keyed::<String>().unwrap();
            let input = ended(lane.key("acme".into()).priority(5).submit(|| ()).unwrap());
            let input = ended(follow(input, Box::new(|| ())));
            lane.wait_idle();
            lane.pause();
            lane.key("acme".into()).priority(4).execute(log.task("lower")).unwrap();
            follow(input, Box::new(log.task("follow-up")));
            assert_eq!(lane.key_stats("acme").queued, 2);
            lane.resume();
            lane.wait_idle();
            assert_eq!(log.events(), ["follow-up", "lower"]);
        }
    }

    fn every_kind_of_handle_is_followed_in_its_lane() {
        let pool = ThreadPool::fixed(2);
        let lane = sequence(&pool);
        let inputs = [
            lane.try_submit(|| ()).unwrap().cancel_on_drop(),
            lane.schedule(MS, || ()).unwrap(),
            lane.try_reserve().unwrap().submit(|| ()),
            lane.after(pool.submit(|| ()).unwrap()).submit(|()| ()),
            lane.invoke_all_timeout([|| ()], HOUR).remove(0),
        ];
        inputs.into_iter().for_each(|input| input.then_submit(|()| ()).join().unwrap());
        assert_eq!(lane.stats().completed, 10);
    }

    fn then_submit_takes_the_token_and_on_result_does_not() {
        let (pool, token, started) = (ThreadPool::fixed(2), CancelToken::new(), Log::new());
        let input = || ended(pool.task().cancel_with(&token).submit(|| ()).unwrap());
        let (late, last, sleep) = (input(), input(), sleeper(&started));
        let running = input().then_submit(|()| ()).then_submit(move |()| sleep());
        eventually(|| started.len() == 1);
        token.cancel();
        running.join().unwrap();
        assert_eq!(failure(late.then_submit(|()| ()).join()), Cancelled);
        assert!(!last.on_result(|_| interrupt::requested()).join().unwrap());
    }

    fn then_submit_takes_both_of_an_executors_tokens() {
        for cancelled in 0..2 {
            let (pool, tokens) = (ThreadPool::single(), [(); 2].map(|()| CancelToken::new()));
            let executor = pool.task().cancel_with(&tokens[0]).executor();
            let input = ended(executor.task().cancel_with(&tokens[1]).submit(|| ()).unwrap());
            tokens[cancelled].cancel();
            assert_eq!(failure(input.then_submit(|()| ()).join()), Cancelled);
        }
    }

    fn on_result_hears_of_any_cancellation_of_its_input() {
        type Stop = fn(&CancelToken, &KeyedLane<u32>);
        let stops: [Stop; 3] =
            [|token, _| token.cancel(), |_, lane| lane.cancel_all(), |_, lane| lane.cancel_key(&1)];
        for stop in stops {
            let ((pool, gate), token) = (blocked(bounded(1, 8)), CancelToken::new());
            let lane = accounts(&pool);
            let input = lane.key(1).cancel_with(&token).submit(|| ()).unwrap();
            let report = input.on_result(|result| (failure(result), interrupt::requested()));
            // Once while it waits for its input, and once while it is queued.
            stop(&token, &lane);
            stop(&token, &lane);
            gate.open();
            assert_eq!((report.join().unwrap(), lane.stats().completed), ((Cancelled, false), 1));
        }
    }

    fn cancel_all_does_not_interrupt_a_running_on_result() {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        let (lane, wait) = (accounts(&pool), gate.task());
        let report = lane
            .key(1)
            .submit(|| ())
            .unwrap()
            .on_result(move |_| (wait(), interrupt::requested()).1);
        gate.await_arrivals(1);
        lane.cancel_all();
        lane.cancel_key(&1);
        gate.open();
        assert!(!report.join().unwrap());
    }

    fn a_follow_up_runs_in_the_pools_own_lane_once_its_lane_has_gone() {
        for follow in FOLLOWS {
            let pool = ThreadPool::single();
            let input = ended(accounts(&pool).key(1).submit(|| ()).unwrap());
            pool.wait_idle();
            let successor = accounts(&pool);
            successor.pause();
            follow(input, Box::new(|| ())).join().unwrap();
            assert_eq!(successor.stats().accepted, 0);
        }
    }

    fn a_follow_up_stays_in_a_lane_that_only_its_tasks_hold() {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        let lane = sequence(&pool);
        let input = ended(lane.submit(|| ()).unwrap());
        lane.execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        drop(lane);
        let follow_up = input.then_submit(|()| ());
        assert_eq!((pool.stats().active, pool.stats().queued), (1, 1));
        gate.open();
        follow_up.join().unwrap();
    }

    fn after_is_the_way_to_leave() {
        let (pool, token) = (ThreadPool::fixed(2), CancelToken::new());
        let lane = sequence(&pool);
        let input = || ended(lane.task().cancel_with(&token).submit(|| ()).unwrap());
        let own = lane.clone();
        let write = move |()| own.submit(|| ()).unwrap().join();
        assert_eq!(failure(input().then_submit(write.clone()).join().unwrap()), WouldDeadlock);
        let input = input();
        token.cancel();
        pool.after(input).submit(write).join().unwrap().unwrap();
    }
);
