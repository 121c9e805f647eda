//! G36: a worker that waits for a dependant runs it and its inputs.

use super::*;

watched!(
    fn a_lone_worker_runs_the_graph_that_it_joins_and_nothing_else() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let outcome = on_worker(&pool, move |pool| {
            pool.execute(log.task("unrelated")).unwrap();
            let root = pool.submit(|| 1).unwrap().shared();
            let note = log.task("sibling");
            drop(pool.after(root.clone()).submit(move |_| note()));
            let sides = [10, 100].map(|by| pool.after(root.clone()).submit(move |it| *it * by));
            let sum = pool.after(Vec::from(sides)).submit(|sides| sides[0] + sides[1]).shared();
            (*sum.join().unwrap(), log.len())
        });
        assert_eq!(outcome, (110, 0));
    }

    fn it_runs_those_that_wait_for_room_and_timers_that_come_due() {
        let pool = bounded(1, 0).build().unwrap();
        let sum = on_worker(&pool, |pool| {
            let timers = (0..4).map(|n| pool.schedule(n * MS, move || n).unwrap());
            let doubles = Vec::from_iter(timers.map(|timer| timer.then_submit(|n| 2 * n)));
            pool.after(doubles).submit(|all| all.iter().sum::<u32>()).join().unwrap()
        });
        assert_eq!(sum, 12);
    }

    fn it_follows_a_chain_that_goes_back_and_forth_between_pools() {
        let [here, there] = ["here", "there"].map(|name| bounded(1, 1).name(name).build().unwrap());
        for links in [5, 6] {
            let there = there.handle();
            let names = on_worker(&here, move |here| {
                let mut last = here.submit(Vec::new).unwrap();
                for pool in [&there, &here].into_iter().cycle().take(links) {
                    last = pool.after(last).submit(|names| [names, vec![thread_name()]].concat());
                }
                last.join().unwrap()
            });
            assert_eq!(names, ["there-1", "here-1"].repeat(3)[..links]);
        }
    }

    fn it_does_not_walk_every_path_of_a_ladder() {
        let total = on_worker(&ThreadPool::single(), |pool| {
            let mut rung = [(); 2].map(|()| pool.submit(|| 1u64).unwrap().shared());
            for _ in 0..60 {
                let step = |()| pool.after(rung.to_vec()).submit(|it| *it[0] + *it[1]).shared();
                rung = [(); 2].map(step);
            }
            *rung[0].join().unwrap()
        });
        assert_eq!(total, 1 << 60);
    }

    fn it_returns_at_the_first_failure_and_runs_on_result() {
        let kind = on_worker(&ThreadPool::single(), |pool| {
            let inputs = (distant(&pool), pool.submit(boom).unwrap());
            pool.after(inputs).submit(drop).on_result(failure).join().unwrap()
        });
        assert_eq!(kind, InputFailed);
    }

    fn a_task_set_of_dependants_is_run_by_its_worker() {
        let sum = on_worker(&ThreadPool::single(), |pool| {
            let (root, mut set) = (pool.submit(|| 1).unwrap().shared(), TaskSet::new());
            (0..4).for_each(|n| set.insert(pool.after(root.clone()).submit(move |it| *it + n)));
            std::iter::from_fn(|| set.join_next()).map(Result::unwrap).sum::<u32>()
        });
        assert_eq!(sum, 10);
    }

    fn it_runs_those_ahead_of_an_input_in_its_sequence() {
        let events = on_worker(&ThreadPool::single(), |pool| {
            let (lane, log) = (pool.lane("sequence").max_active(1).build().unwrap(), Log::new());
            lane.execute(log.task("ahead")).unwrap();
            let input = lane.submit(log.task("input")).unwrap();
            lane.task().after(input).submit(move |()| log.events()).join().unwrap()
        });
        assert_eq!(events, ["ahead", "input"]);
    }

    fn an_input_or_dependant_in_the_joiners_own_sequence_would_deadlock() {
        let pool = ThreadPool::single();
        let lane = pool.lane("sequence").max_active(1).build().unwrap();
        let (own, home) = (lane.clone(), pool.handle());
        let task = move || {
            let through = own.submit(|| ()).unwrap().then_submit(drop).join().unwrap_err();
            let direct = own.task().after(home.submit(|| ()).unwrap()).submit(drop).join();
            [origin(&through).kind(), failure(direct)]
        };
        assert_eq!(lane.submit(task).unwrap().join().unwrap(), [WouldDeadlock; 2]);
    }

    fn it_waits_for_a_paused_input_and_then_runs_it() {
        let pool = ThreadPool::single();
        let lane = pool.lane("paused").build().unwrap();
        lane.pause();
        let last = lane.submit(|| 1).unwrap().then_submit(|it| it + 1);
        let joiner = pool.submit(|| last.join().unwrap()).unwrap();
        eventually(|| pool.stats().active == 1);
        assert!(!joiner.wait_timeout(MS));
        lane.resume();
        assert_eq!(joiner.join().unwrap(), 2);
    }

    fn it_runs_a_wide_fan_out_and_in() {
        let width = sized(4_000, 20_000);
        let sum = on_worker(&bounded(1, 8).build().unwrap(), move |pool| {
            let root = pool.submit(|| 1).unwrap().shared();
            let fan = Vec::from_iter((0..width).map(|_| pool.after(root.clone()).submit(|it| *it)));
            pool.after(fan).submit(|all| all.iter().sum::<u32>()).join().unwrap()
        });
        assert_eq!(sum, width);
    }
);
