//! `metrics`.

use std::thread;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use tower::ServiceExt;
use tower::load_shed::LoadShed;
use tower::load_shed::error::Overloaded;

use super::*;

watched!(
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
