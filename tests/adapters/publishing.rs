//! `metrics`.

use super::*;

watched!(
    fn gauges_counters_and_histograms_are_labelled_by_pool_whatever_its_name() {
        let scraper =
            metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder().unwrap();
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
