//! `metrics`.

use std::thread;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use tower::ServiceExt;
use tower::load_shed::LoadShed;
use tower::load_shed::error::Overloaded;

use super::*;

watched!(
    fn timings_reach_a_recorder_that_has_forgotten_them() {
        let pool = bounded(1, 1).name("forgotten").publish_timings().build().unwrap();
        for _ in 0..2 {
            let recorder: &_ = Box::leak(Box::new(PrometheusBuilder::new().build_recorder()));
            forget(recorder);
            let scraper = recorder.handle();
            let install = || std::mem::forget(metrics::set_default_local_recorder(recorder));
            pool.submit(install).unwrap().join().unwrap();
            assert!(
                scraper.render().contains("executor_task_duration_count{pool=\"forgotten\"} 1")
            );
        }
    }

    fn gauges_counters_and_histograms_are_labelled_by_pool_whatever_its_name() {
        let scraper = PrometheusBuilder::new().install_recorder().unwrap();
        let (pool, _gate) = blocked(bounded(1, 1).name("db"));
        pool.execute(|| ()).unwrap();
        pool.execute(|| ()).unwrap_err();
        let odd = ThreadPool::builder().name(HOSTILE).publish_timings().build().unwrap();
        odd.submit(|| ()).unwrap().join().unwrap();
        [&pool, &pool, &odd].iter().for_each(|pool| pool.publish_metrics());

        let text = scraper.render();
        for name in [
            "thread_count",
            "thread_core",
            "thread_limit",
            "queue_size",
            "queue_capacity",
            "task_active",
            "task_rejected",
        ] {
            let line = text.lines().find(|line| {
                line.starts_with(&format!("executor_{name}")) && line.contains(r#"{pool="db"}"#)
            });
            assert!(line.is_some_and(|line| line.ends_with(" 1")), "{name} in {text}");
        }
        for name in ["task_completed", "task_wait", "task_duration"] {
            assert!(
                text.lines().any(|line| line.starts_with(&format!("executor_{name}"))
                    && line.contains("forged")
                    && line.ends_with("} 1")),
                "{text}"
            );
        }
        assert!(text.lines().all(|line| line.is_empty()
            || line.starts_with("# ")
            || line.starts_with("executor_")));
        assert!(!text.contains(['\0', '\x1b']));
    }
);

/// Publishes to `recorder` alone, so that tests do not see each other's pools.
fn publish(pool: &PoolHandle, recorder: &PrometheusRecorder) {
    metrics::with_local_recorder(recorder, || pool.publish_metrics());
}

fn recorder() -> PrometheusRecorder {
    PrometheusBuilder::new().build_recorder()
}

fn read(recorder: &PrometheusRecorder, name: &str) -> f64 {
    let (text, start) = (recorder.handle().render(), format!("executor_{name}{{"));
    let line = text.lines().find(|line| line.starts_with(&start)).expect(name);
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

fn complete(pool: &PoolHandle, tasks: usize) {
    (0..tasks).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
}

watched!(
    fn a_rebuilt_pool_carries_its_counters_on_however_many_threads_publish() {
        let recorder = recorder();
        for (tasks, total) in [(1000, 1000.0), (300, 1300.0), (0, 1300.0)] {
            let pool = bounded(1, 1).name("rebuilt").build().unwrap();
            thread::scope(|threads| {
                for _ in 0..4 {
                    threads.spawn(|| (0..50).for_each(|_| publish(&pool, &recorder)));
                }
                complete(&pool, tasks);
            });
            let handle = pool.handle();
            pool.close();
            publish(&handle, &recorder);
            assert_eq!(read(&recorder, "task_accepted"), total);
            assert_eq!(read(&recorder, "task_completed"), total);
        }
    }
);

watched!(
    fn live_pools_with_one_name_add_up_and_others_stay_apart() {
        let (shared, apart) = (recorder(), recorder());
        let [first, second, other] =
            ["twin", "twin", "other"].map(|name| bounded(1, 1).name(name).build().unwrap());
        for (pool, tasks, total) in [(&first, 5, 5.0), (&second, 3, 8.0), (&first, 1, 9.0)] {
            complete(pool, tasks);
            publish(pool, &shared);
            assert_eq!(read(&shared, "task_accepted"), total);
        }
        complete(&other, 2);
        publish(&other, &apart);
        assert_eq!(read(&apart, "task_accepted"), 2.0);
    }
);

watched!(
    fn every_recorder_gets_the_whole_count_however_late_it_comes() {
        let (early, late) = (recorder(), recorder());
        for tasks in [5, 3] {
            let pool = bounded(1, 1).name("recorded twice").build().unwrap();
            complete(&pool, tasks);
            metrics::with_local_recorder(&metrics::NoopRecorder, || pool.publish_metrics());
            publish(&pool, &early);
        }
        publish(&bounded(1, 1).name("recorded twice").build().unwrap(), &late);
        assert_eq!([&early, &late].map(|recorder| read(recorder, "task_accepted")), [8.0; 2]);
    }
);

watched!(
    fn a_limit_that_stands_for_none_is_infinite() {
        let (recorder, pool) = (recorder(), ThreadPool::cached());
        publish(&pool, &recorder);
        assert_eq!(read(&recorder, "thread_limit"), f64::INFINITY);
        assert_eq!(read(&recorder, "thread_target"), f64::INFINITY);
        for (capacity, expected) in [
            (None, f64::INFINITY),
            (Some(usize::MAX), f64::INFINITY),
            (Some(i32::MAX as usize), f64::INFINITY),
            (Some(1_000_000), 1e6),
            (Some(0), 0.0),
        ] {
            let (recorder, pool) = (self::recorder(), ThreadPool::single());
            pool.reconfigure(|config| config.queue_capacity = capacity).unwrap();
            publish(&pool, &recorder);
            assert_eq!(read(&recorder, "queue_capacity"), expected);
        }
    }
);

watched!(
    fn callers_that_wait_for_room_show() {
        let (recorder, (pool, _gate)) = (recorder(), blocked(bounded(1, 0).name("stuck")));
        let mut calls: Vec<_> = (0..100).map(|_| pool.run(|| ())).collect();
        assert!(calls.iter_mut().all(|call| poll(call).is_pending()));
        publish(&pool, &recorder);
        assert_eq!(read(&recorder, "task_waiting"), 100.0);
        drop(calls);
        publish(&pool, &recorder);
        assert_eq!(read(&recorder, "task_waiting"), 0.0);
        assert_eq!(read(&recorder, "task_saturated"), 100.0);
    }
);

watched!(
    fn calls_that_tower_sheds_show() {
        let (recorder, (pool, _gate)) = (recorder(), blocked(bounded(1, 0).name("shedding")));
        let service = LoadShed::new(pool.service(|()| Ok::<_, tower::BoxError>(())));
        for _ in 0..10 {
            let refusal = futures::executor::block_on(service.clone().oneshot(())).unwrap_err();
            assert!(refusal.is::<Overloaded>());
        }
        publish(&pool, &recorder);
        assert_eq!(read(&recorder, "task_saturated"), 10.0);
    }
);

/// The values of `shiftwork_lane_*` series, for the lane whose label is written as `lane`.
fn read_lane<const N: usize>(
    recorder: &PrometheusRecorder,
    lane: &str,
    names: [&str; N],
) -> [f64; N] {
    let (text, label) = (recorder.handle().render(), format!(",lane=\"{lane}\"}} "));
    names.map(|name| {
        let start = format!("shiftwork_lane_{name}{{pool=");
        let mut lines = text.lines().filter(|line| line.starts_with(&start));
        let (_, value) = lines.find_map(|line| line.split_once(&label)).expect(name);
        assert_ne!(value, "-0");
        value.parse().unwrap()
    })
}

fn complete_in(lane: &Lane, tasks: usize) {
    (0..tasks).for_each(|_| lane.submit(|| ()).unwrap().join().unwrap());
}

fn remove(pool: &PoolHandle, lane: Lane) {
    let lanes = pool.dump().lanes.len();
    drop(lane);
    eventually(|| pool.dump().lanes.len() < lanes);
}

watched!(
    fn a_lane_has_series_of_its_own_and_its_keys_are_in_none() {
        let (recorder, pool) = (recorder(), bounded(4, 2).name("keyed").build().unwrap());
        let lane = pool.lane("tenants").weight(5).max_active(1).reserved_threads(1);
        let lane = lane.queue_capacity(2).queue_capacity_per_key(usize::MAX);
        let (lane, gate) = (lane.build_keyed::<&str>().unwrap(), Gate::new());
        lane.key("secret-a").execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        lane.key("secret-b").execute(|| ()).unwrap();
        lane.key("secret-c").execute(|| ()).unwrap();
        lane.key("secret-c").execute(|| ()).unwrap_err();
        let mut call = lane.key("secret-d").run(|| ());
        assert!(poll(&mut call).is_pending());
        lane.pause();
        publish(&pool, &recorder);

        let load = ["active", "queued", "waiting", "keys", "paused"];
        assert_eq!(read_lane(&recorder, "tenants", load), [1.0, 2.0, 1.0, 4.0, 1.0]);
        let settings = ["weight", "max_active", "reserved_threads", "queue_capacity"];
        assert_eq!(read_lane(&recorder, "tenants", settings), [5.0, 1.0, 1.0, 2.0]);
        let counts = ["accepted", "completed", "rejected", "saturated"];
        assert_eq!(read_lane(&recorder, "tenants", counts), [3.0, 0.0, 1.0, 2.0]);
        assert_eq!(read(&recorder, "queue_size"), 2.0);
        assert!(!recorder.handle().render().contains("secret"));
    }
);

watched!(
    fn a_keyed_lane_publishes_its_spare_threads_and_its_doubled_capacity() {
        let (recorder, pool) = (recorder(), bounded(4, 8).name("spare").build().unwrap());
        let _lane = pool.lane("tenants").spare_threads(3).build_keyed::<u32>().unwrap();
        publish(&pool, &recorder);
        let settings = ["spare_threads", "queue_capacity"];
        assert_eq!(read_lane(&recorder, "tenants", settings), [3.0, 16.0]);
    }
);

watched!(
    fn a_pool_without_lanes_has_no_lane_series() {
        let (recorder, pool) = (recorder(), bounded(1, 1).name("laneless").build().unwrap());
        publish(&pool, &recorder);
        assert!(!recorder.handle().render().contains("shiftwork_lane"));
    }
);

watched!(
    fn a_lanes_name_stays_text() {
        let (recorder, pool) = (recorder(), bounded(1, 1).name("odd lanes").build().unwrap());
        // The last two are printed alike, so they are one series.
        let lanes = [HOSTILE, "\n", r"\n"].map(|name| pool.lane(name).build().unwrap());
        lanes.iter().for_each(|lane| complete_in(lane, 1));
        publish(&pool, &recorder);

        let text = recorder.handle().render();
        let starts = ["# ", "executor_", "shiftwork_lane_"];
        let is_sound = |line: &str| starts.iter().any(|start| line.starts_with(start));
        assert!(text.lines().all(|line| line.is_empty() || is_sound(line)), "{text}");
        assert!(!text.contains(['\0', '\x1b']));
        let accepted = text.lines().filter(|line| line.starts_with("shiftwork_lane_accepted"));
        let mut counts: Vec<_> = accepted
            .map(|line| (line.contains("forged"), line.rsplit(' ').next().unwrap()))
            .collect();
        counts.sort();
        assert_eq!(counts, [(false, "2"), (true, "1")]);
    }
);

watched!(
    fn lanes_with_one_name_add_up_and_others_stay_apart() {
        let (recorder, pool) = (recorder(), bounded(1, 10).name("twin lanes").build().unwrap());
        let lanes = ["twin", "twin", "other"].map(|name| pool.lane(name).build().unwrap());
        for (lane, tasks) in lanes.iter().zip([5, 3, 2]) {
            complete_in(lane, tasks);
            lane.pause();
            lane.execute(|| ()).unwrap();
            publish(&pool, &recorder);
        }
        let names = ["completed", "queued", "queue_capacity", "max_active"];
        assert_eq!(read_lane(&recorder, "twin", names), [8.0, 2.0, 20.0, f64::INFINITY]);
        assert_eq!(read_lane(&recorder, "other", names), [2.0, 1.0, 10.0, f64::INFINITY]);
    }
);

watched!(
    fn a_lane_that_has_gone_keeps_its_counters_and_its_gauges_read_zero() {
        let (early, late) = (recorder(), recorder());
        let pool = bounded(1, 10).name("bereft").build().unwrap();
        let lane = pool.lane("brief").build().unwrap();
        lane.pause();
        lane.execute(|| ()).unwrap();
        let names = ["accepted", "queued", "paused", "weight", "queue_capacity"];
        publish(&pool, &early);
        assert_eq!(read_lane(&early, "brief", names), [1.0, 1.0, 1.0, 1.0, 10.0]);
        remove(&pool, lane);
        for recorder in [&early, &late] {
            publish(&pool, recorder);
            assert_eq!(read_lane(recorder, "brief", names), [1.0, 0.0, 0.0, 0.0, 0.0]);
        }
    }
);

watched!(
    fn a_rebuilt_lane_carries_its_counters_on_however_many_threads_publish() {
        let (shared, mut total) = (recorder(), 0.0);
        for _ in 0..2 {
            let pool = bounded(1, 1).name("relaned").build().unwrap();
            // No publication need come between one lane and the next, which takes its id.
            for tasks in [100, 30, 0, 200] {
                let lane = pool.lane("again").build().unwrap();
                thread::scope(|threads| {
                    for _ in 0..3 {
                        threads.spawn(|| (0..20).for_each(|_| publish(&pool, &shared)));
                    }
                    complete_in(&lane, tasks);
                    publish(&pool, &shared);
                    remove(&pool, lane);
                });
                total += tasks as f64;
                assert_eq!(read_lane(&shared, "again", ["accepted", "completed"]), [total; 2]);
            }
        }
    }
);

watched!(
    fn busy_time_is_in_seconds_and_counts_tasks_still_running() {
        let (recorder, pool) = (recorder(), bounded(8, 8).name("timed lanes").build().unwrap());
        let (lanes, gate) = ([(); 8].map(|()| pool.lane("slow").build().unwrap()), Gate::new());
        lanes.iter().for_each(|lane| lane.execute(gate.task()).unwrap());
        let busy = || lanes.iter().map(|lane| lane.stats().busy_time).sum::<Duration>();
        // Each lane has only a fraction of a second, which must not be rounded away.
        eventually(|| busy() > 1100 * MS);
        publish(&pool, &recorder);
        let [seconds] = read_lane(&recorder, "slow", ["busy"]);
        assert!((1.0..=busy().as_secs_f64()).contains(&seconds), "{seconds}");
    }
);

watched!(
    fn a_task_that_overran_shows_in_the_dump_and_the_metrics_of_its_pool_and_lane() {
        let (recorder, pool) = (recorder(), bounded(1, 1).name("overrunning").build().unwrap());
        let lanes = ["late", "prompt"].map(|name| pool.lane(name).build().unwrap());
        for executor in [pool.executor(), lanes[0].executor()] {
            let task = executor.task().time_limit(MS).submit(|| shiftwork::interrupt::sleep(HOUR));
            assert!(task.unwrap().join().unwrap().is_err());
        }
        lanes[1].task().time_limit(HOUR).submit(|| ()).unwrap().join().unwrap();

        let dump = pool.dump().to_string();
        let line = |start| dump.lines().find(|line| line.starts_with(start)).unwrap();
        assert!(line("tasks:").contains(", 2 overran"), "{dump}");
        assert!(line(r#"lane "late""#).contains(", 1 overran"), "{dump}");
        assert!(!line(r#"lane "prompt""#).contains("overran"), "{dump}");

        publish(&pool, &recorder);
        assert_eq!(read(&recorder, "task_overran"), 2.0);
        let text = recorder.handle().render();
        for (lane, count) in [("late", 1), ("prompt", 0)] {
            let line =
                format!(r#"shiftwork_lane_overran{{pool="overrunning",lane="{lane}"}} {count}"#);
            assert!(text.lines().any(|it| it == line), "{line} in {text}");
        }
    }
);
