//! Every way to submit keeps to its lane, and the pool reports on them all.

use super::*;

watched!(
    fn every_way_to_submit_waits_for_the_lane_and_is_counted_there() {
        let (pool, log) = (ThreadPool::fixed(4), Log::new());
        let lane = sequences(&pool);
        let (gate, task, key) = (occupy(lane.key(1)), log.task(()), || lane.key(1));
        key().execute(task.clone()).unwrap();
        key().submit(task.clone()).unwrap();
        key().try_submit(task.clone()).unwrap();
        key().submit_timeout(task.clone(), HOUR).unwrap();
        key().schedule(Duration::ZERO, task.clone()).unwrap();
        block_on(key().reserve()).unwrap().submit(task.clone());
        let series =
            key().fixed_delay(HOUR).initial_delay(Duration::ZERO).start(task.clone()).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| block_on(key().run(task.clone())).unwrap());
            scope.spawn(|| block_on(key().try_run(task.clone())).unwrap());
            scope.spawn(|| key().scope(|scope| drop(scope.submit(&task))).unwrap());
            scope.spawn(|| key().map([task.clone()], |task| task()).for_each(Result::unwrap));
            scope.spawn(|| key().invoke_all([task.clone()]).remove(0).unwrap());
            eventually(|| lane.stats().queued == 12);
            assert_eq!(log.len(), 0);
            gate.open();
        });
        lane.wait_idle();
        assert_eq!((log.len(), lane.stats().completed), (12, 13));
        series.cancel();
        assert_eq!(lane.stats().keys, 0);
    }

    fn hooks_and_dumps_cover_lanes_and_their_names_stay_text() {
        let log = Log::new();
        let record = log.task(());
        let pool = ThreadPool::builder().threads(2).after_task(move |_| record()).build().unwrap();
        let lane = pool.lane("two\nlines").max_active(1).build().unwrap();
        let gate = occupy(lane.task());
        lane.task().name("held").execute(|| ()).unwrap();
        let dump = pool.dump();
        assert_eq!((&*dump.lanes[0].name, dump.lanes[0].stats.queued), ("two\nlines", 1));
        let text = dump.to_string();
        assert!(
            text.contains("held") && text.contains("two\\nlines") && !text.contains("two\n"),
            "{text}"
        );
        gate.open();
        pool.wait_idle();
        assert_eq!(log.len(), 2);
    }
);
